"""One look at the site: gateways and configuration -> Request -> Snapshot -> site view. It changes nothing."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider import backends
from glue_provider.app import roll_call
from glue_provider.app.gateways import about_gateways, look_at_gateways
from glue_provider.app.schedulers import NoScheduler, candidates
from glue_provider.app.unmatched import unmatched_patterns
from glue_provider.app.users import with_further_members
from glue_provider.backends import Backend, Request
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.config import Config
from glue_provider.config.completion import completed
from glue_provider.model import Detail, Gateway, GatewayJob, Snapshot
from glue_provider.runner import Runner
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.known_people import KnownPeople
from glue_provider.site import edits, subclusters
from glue_provider.site.builder import Survey, survey
from glue_provider.site.gateway_backlog import behind_backlog
from glue_provider.site.gateway_nodes import with_node_facts
from glue_provider.site.view import SiteView
from glue_provider.site.vos import VoMap
from glue_provider.state.contents import StoredState
from glue_provider.state.settings import config_of

RunnerWrapper = Callable[[Runner, Backend], Runner]  # for example, to record the answers


class SchedulerReading(NamedTuple):
    backend: Backend
    snapshot: Snapshot
    survey: Survey
    people: KnownPeople  # for the next run
    config: Config  # completed by the gateways
    gateways: tuple[Gateway, ...]

    @property
    def view(self) -> SiteView:
        return self.survey.view

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self.survey.notices


def read_scheduler(
    own_config: Config,
    replay: Optional[Path],
    stored: Optional[StoredState],
    deadline: Deadline,
    details: Detail = Detail.NONE,
    wrap: Optional[RunnerWrapper] = None,
    every_queue: bool = False,
) -> SchedulerReading:
    """From the gateways, and the first scheduler that answers. Raises SchedulerError or NoScheduler."""
    read_at = time.time()
    # The gateways come first. A job that reaches the scheduler meanwhile then counts twice, rather than not at all.
    found = look_at_gateways(own_config, replay, stored.gateways if stored else (), deadline)
    config = completed(own_config, found.gateways)
    failures = []
    for backend, runner in candidates(config.batch, replay, deadline):
        last = stored if stored and stored.backend == backend.name else None
        gateways = tuple(each.with_jobs(backend.gateway_job) for each in found.gateways)
        request = _request(config, own_config, gateways, details, last)
        try:
            with wrap(runner, backend) if wrap else runner as source:
                ask = partial(_snapshot, backend, source, request, config, last, is_replay=bool(replay))
                snapshot, people = deadline.run(f"reading {backend.title} and looking up its users and groups", ask)
        except SchedulerError as failure:
            if last:  # the site's scheduler is down: another one's commands must not speak for it
                raise
            failures.append(failure)
            continue
        snapshot = replace(snapshot, notices=(*found.notices, *about_gateways(config, snapshot)))
        earlier = edits.for_next_run(last.view, config_of(last, own_config), config) if last else None
        count = partial(_site_view, snapshot, config, earlier, last, read_at, every_queue)
        snapshot, counted = deadline.run(f"reading {backend.title} and counting its free slots", count)
        return SchedulerReading(backend, snapshot, counted, people, with_node_facts(config, counted.view), gateways)
    if failures:
        raise failures[0]
    raise NoScheduler(f"found no commands of {backends.titles()}; put them on PATH, or set batch.bin_dir")


def _request(
    config: Config, own_config: Config, gateways: Sequence[Gateway], details: Detail, last: Optional[StoredState]
) -> Request:
    """Step 1: what the backend needs to know of the configuration, the gateways and the last run."""

    def gateway_job(queue: str, vo: str) -> Optional[GatewayJob]:
        return next(filter(None, (gateway.passage(queue, vo).job for gateway in gateways)), None)

    return Request(
        details=details,
        batch=config.batch,
        queues=config.queues,
        submit_hosts=[ce.host for ce in own_config.gateways],  # a gateway can call itself by an alias
        memo=last.memo if last else {},
        usual_jobs=last.usual_jobs if last else {},
        vos=config.vos,
        vo_of=VoMap(config.vos).vo_of,
        gateway_job=gateway_job,
    )


def _snapshot(
    backend: Backend, runner: Runner, request: Request, config: Config, last: Optional[StoredState], is_replay: bool
) -> tuple[Snapshot, KnownPeople]:
    """Step 2: the backend runs the scheduler's commands, and the user database adds the members of each VO."""
    known = last.people if last else KnownPeople()
    runner.people.fall_back_on(known)
    snapshot = backend.read(runner, request)
    snapshot = with_further_members(snapshot, config.vos, runner.people)
    snapshot, known = roll_call.checked(snapshot, config.vos, runner.people, known)
    unmatched = unmatched_patterns(snapshot, config, runner.people, is_replay=is_replay)
    return replace(snapshot, notices=(*snapshot.notices, *unmatched)), known


def _site_view(
    snapshot: Snapshot,
    config: Config,
    earlier: Optional[SiteView],
    last: Optional[StoredState],
    read_at: float,
    every_queue: bool,
) -> tuple[Snapshot, Survey]:
    """Step 3: nodes that are down get the hardware that was last seen, and every figure is counted."""
    snapshot = subclusters.with_remembered_hardware(snapshot, earlier)
    backlog = [each for ce in config.gateways if ce.facts for each in ce.facts.backlog or ()]
    history = last.history if last else None
    return snapshot, behind_backlog(
        snapshot, backlog, lambda each: survey(each, config, read_at, earlier, every_queue, history)
    )
