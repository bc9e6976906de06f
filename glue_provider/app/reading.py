"""One look at the scheduler: configuration -> Request -> Snapshot -> site view. It changes nothing."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider import backends
from glue_provider.app import roll_call
from glue_provider.app.schedulers import NoScheduler, candidates
from glue_provider.app.unmatched import unmatched_patterns
from glue_provider.app.users import with_further_members
from glue_provider.backends import Backend, Request
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.config import Config
from glue_provider.model import Detail, Snapshot
from glue_provider.runner import Runner
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.known_people import KnownPeople
from glue_provider.site import edits, subclusters
from glue_provider.site.builder import Survey, survey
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

    @property
    def view(self) -> SiteView:
        return self.survey.view

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self.survey.notices


def read_scheduler(
    config: Config,
    replay: Optional[Path],
    stored: Optional[StoredState],
    deadline: Deadline,
    details: Detail = Detail.NONE,
    wrap: Optional[RunnerWrapper] = None,
    every_queue: bool = False,
) -> SchedulerReading:
    """From the first scheduler that answers. Raises SchedulerError or NoScheduler."""
    read_at = time.time()
    failures = []
    for backend, runner in candidates(config.batch, replay, deadline):
        last = stored if stored and stored.backend == backend.name else None
        request = _request(config, details, last)
        try:
            with wrap(runner, backend) if wrap else runner as source:
                ask = partial(_snapshot, backend, source, request, config, last, is_replay=bool(replay))
                snapshot, people = deadline.run(f"reading {backend.title} and looking up its users and groups", ask)
        except SchedulerError as failure:
            if last:  # the site's scheduler is down: another one's commands must not speak for it
                raise
            failures.append(failure)
            continue
        count = partial(_site_view, snapshot, config, last, read_at, every_queue)
        snapshot, counted = deadline.run(f"reading {backend.title} and counting its free slots", count)
        return SchedulerReading(backend, snapshot, counted, people)
    if failures:
        raise failures[0]
    raise NoScheduler(f"found no commands of {backends.titles()}; put them on PATH, or set batch.bin_dir")


def _request(config: Config, details: Detail, last: Optional[StoredState]) -> Request:
    """Step 1: what the backend needs to know of the configuration and of the last run."""
    return Request(
        details=details,
        batch=config.batch,
        queues=config.queues,
        submit_hosts=[gateway.host for gateway in config.gateways],
        memo=last.memo if last else {},
        usual_jobs=last.usual_jobs if last else {},
        vos=config.vos,
        vo_of=VoMap(config.vos).vo_of,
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
    snapshot: Snapshot, config: Config, last: Optional[StoredState], read_at: float, every_queue: bool
) -> tuple[Snapshot, Survey]:
    """Step 3: nodes that are down get the hardware that was last seen, and every figure is counted."""
    earlier = edits.for_next_run(last.view, config_of(last, config), config) if last else None
    snapshot = subclusters.with_remembered_hardware(snapshot, earlier)
    return snapshot, survey(snapshot, config, read_at, earlier, every_queue, last.history if last else None)
