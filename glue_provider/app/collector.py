"""Reading the scheduler, live or from a recording, and applying the outage policy."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider import backends
from glue_provider.app import roll_call
from glue_provider.app.unmatched import unmatched_patterns
from glue_provider.app.users import with_further_members
from glue_provider.backends import Backend, Request
from glue_provider.backends.installation import Installation
from glue_provider.common.errors import GlueProviderError, SchedulerError, UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.text import did_you_mean
from glue_provider.config.settings import DEFAULT_STATE_DIR, Config
from glue_provider.model import Detail, Snapshot
from glue_provider.runner import Runner
from glue_provider.runner.deadline import Deadline, TimedOut
from glue_provider.runner.known_people import KnownPeople
from glue_provider.runner.live import LiveRunner
from glue_provider.site import edits, outage, subclusters
from glue_provider.site.builder import Survey, survey
from glue_provider.site.health import Health
from glue_provider.site.view import SiteView
from glue_provider.site.vos import Patterns, VoMap
from glue_provider.state.contents import StoredState
from glue_provider.state.settings import config_of, settings_of
from glue_provider.state.store import StateStore, load_without_config

OTHER_CLUSTER = "outage-other-cluster"  # a notice's code

_Wrap = Callable[[Runner, Backend], Runner]


class NoScheduler(UsageError):
    pass


class Reading(NamedTuple):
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


class Outcome(NamedTuple):
    """What to publish now."""

    view: Optional[SiteView]  # None: nothing
    notices: tuple[Notice, ...] = ()
    outage: Optional[Notice] = None
    reading: Optional[Reading] = None  # of a good run
    last_read_at: Optional[float] = None  # when the scheduler last answered
    healths: Sequence[Health] = ()  # the last ones, if the settings come from the state and so have no probes


class Collector:
    def __init__(
        self, config: Config, replay: Optional[Path] = None, read_only: bool = False, mistake: str = ""
    ) -> None:
        """With a `mistake`, in the file or of our own, every outcome is an outage."""
        self.config = config
        self.replay = replay
        self.mistake = mistake
        self._read_only = read_only
        variables = backends.inherited(name for backend in backends.BACKENDS.values() for name in backend.inherited)
        self.store = StateStore(config, DEFAULT_STATE_DIR, bool(replay), variables)

    @classmethod
    def after_mistake(cls, path: Optional[Path], mistake: str, replay: Optional[Path] = None) -> Optional["Collector"]:
        """For a configuration file that cannot be loaded. None if it has never had a good run."""
        state = load_without_config(path, DEFAULT_STATE_DIR, is_replay=bool(replay))
        if state is None or state.settings is None:
            return None
        collector = cls(Config.from_mapping(state.settings, path), replay, mistake=mistake)
        collector.store.in_memory = state
        return collector

    def read(self, details: Detail = Detail.NONE, wrap: Optional[_Wrap] = None, every_queue: bool = False) -> Reading:
        """Look once, and change nothing. `every_queue` adds the unpublished ones. Raises SchedulerError."""
        deadline = Deadline(self.config.batch.timeout)
        return self._read(self.store.load_as_published(deadline), deadline, details, wrap, every_queue)

    def inspect(self, backend: Optional[Backend] = None) -> Installation:
        """How this scheduler, or else the likeliest one, is set up here. It may be down. Raises GlueProviderError."""
        deadline = Deadline(self.config.batch.timeout)
        for candidate, runner in self._candidates(deadline):
            if backend in (None, candidate):
                inspect = partial(candidate.inspect, runner, backends.environment(candidate, self.config.batch))
                with runner:
                    return deadline.run(f"inspecting {candidate.title}", inspect)
        raise NoScheduler("there is no scheduler on this machine")

    def outcome(self) -> Outcome:
        """Look once, and fall back on the last good state if that fails."""
        deadline = Deadline(self.config.batch.timeout)
        stored = self.store.load_as_published(deadline) if self._read_only else self.store.load(deadline)
        if self.mistake:
            has_probes = any(ce.probe for ce in self.config.gateways)
            healths = (
                stored.healths if stored and not has_probes and stored.settings == settings_of(self.config) else ()
            )
            return self._during_outage(self.mistake, stored)._replace(healths=healths)
        try:
            reading = self._read(stored, deadline)
        except (SchedulerError, NoScheduler) as failure:
            if stored is None:
                self._raise_if_misconfigured(failure)
                if earlier := self.store.load_last_of_file(deadline):
                    return self._with_other_cluster_closed(str(failure), earlier)
            return self._during_outage(str(failure), stored)
        if not reading.view.queues:
            self._raise_if_include_is_mistyped(reading, deadline)
        return Outcome(reading.view, reading.notices, reading=reading, last_read_at=reading.view.read_at)

    def keep(self, reading: Reading, healths: Sequence[Health]) -> list[Notice]:
        """Make this the last good run. Call it once its output is made: a state that gives none would be no use."""
        state = self.store.in_memory = StoredState(
            backend=reading.backend.name,
            view=reading.view,
            memo=dict(reading.snapshot.memo),
            history=reading.survey.history,
            settings=settings_of(self.config),
            publisher=self.store.key.publisher,
            healths=tuple(healths),
            people=reading.people,
        )
        seconds_left = reading.view.read_at + self.config.batch.timeout - time.time()
        return [] if self._read_only else self.store.save(state, Deadline(seconds_left))

    def configured(self, config: Config, mistake: Optional[str] = None) -> "Collector":
        """One for other settings. An empty `mistake` says that the file has been fixed."""
        other = Collector(config, self.replay, self._read_only, self.mistake if mistake is None else mistake)
        if self.asks_same_cluster(other):
            other.store.in_memory = self.store.in_memory
        return other

    def asks_same_cluster(self, other: "Collector") -> bool:
        return other.store.key.cluster == self.store.key.cluster

    def _raise_if_misconfigured(self, failure: GlueProviderError) -> None:
        """A scheduler that has never answered, and whose commands are not there, is a mistake and not an outage."""
        bin_dir = self.config.batch.bin_dir
        if bin_dir and not isinstance(failure, TimedOut) and not os.path.isdir(bin_dir):
            raise NoScheduler(f"batch.bin_dir names {bin_dir}, which is not a directory") from failure
        if isinstance(failure, NoScheduler):
            raise failure

    def _raise_if_include_is_mistyped(self, reading: Reading, deadline: Deadline) -> None:
        """An edit of queues.include that leaves no queue would remove the site."""
        include = self.config.queues.include
        names = [queue.name for queue in reading.snapshot.queues]
        if not include or any(name in Patterns(include) for name in names):
            return
        earlier = self.store.load_last_of_file(deadline)
        if earlier and earlier.view.queues and config_of(earlier, self.config).queues.include != include:
            hint = did_you_mean(include[0], names)
            raise UsageError(f"{self.config.path}: queues.include matches none of the scheduler's queues{hint}")

    def _during_outage(self, problem: str, stored: Optional[StoredState]) -> Outcome:
        if stored is None or stored.publisher != self.store.key.publisher:
            return Outcome(None, outage=Notice("outage-no-state", f"{problem}; there is no earlier state to publish"))
        if not self._read_only:
            self.store.copy_from_earlier_folder()
        view = edits.for_outage(stored.view, config_of(stored, self.config), self.config)
        now = time.time()
        if outage.within_grace(view, self.config.grace, now):
            message = f"{problem}; publishing the state of {max(now - view.read_at, 0):.0f} s ago"
            return Outcome(view, outage=Notice("outage-last-state", message), last_read_at=view.read_at)
        message = f"{problem}; publishing every queue as Closed"
        return Outcome(outage.closed(view, now), outage=Notice("outage-closed", message), last_read_at=view.read_at)

    def _with_other_cluster_closed(self, problem: str, earlier: StoredState) -> Outcome:
        """A typo in `batch` must not remove the site. But the cluster may really be another, so nothing is offered."""
        view = edits.for_outage(earlier.view, config_of(earlier, self.config), self.config)
        notice = Notice(
            OTHER_CLUSTER,
            f"{problem}; the last good run had other settings for the scheduler, so its queues are published as Closed",
            "check batch.system, batch.cluster, batch.bin_dir and batch.env",
        )
        return Outcome(outage.closed(view, time.time()), outage=notice, last_read_at=view.read_at)

    def _read(
        self,
        stored: Optional[StoredState],
        deadline: Deadline,
        details: Detail = Detail.NONE,
        wrap: Optional[_Wrap] = None,
        every_queue: bool = False,
    ) -> Reading:
        read_at = time.time()
        hosts = [gateway.host for gateway in self.config.gateways]
        vos = VoMap(self.config.vos)
        failures = []
        for backend, runner in self._candidates(deadline):
            own = stored if stored and stored.backend == backend.name else None
            request = Request(
                details,
                self.config.batch,
                self.config.queues,
                hosts,
                memo=own.memo if own else {},
                stand_in=vos.stand_in,
                name_decides_vo=vos.name_decides,
            )
            try:
                with wrap(runner, backend) if wrap else runner as source:
                    ask = partial(self._ask, backend, source, request, own.people if own else KnownPeople())
                    answer = deadline.run(f"reading {backend.title} and looking up its users and groups", ask)
            except SchedulerError as failure:
                if own:  # the site's scheduler is down: another one's commands must not speak for it
                    raise
                failures.append(failure)
                continue
            count = partial(self._count, backend, answer, own, read_at, every_queue)
            return deadline.run(f"reading {backend.title} and counting its free slots", count)
        if failures:
            raise failures[0]
        raise NoScheduler(f"found no commands of {backends.titles()}; put them on PATH, or set batch.bin_dir")

    def _ask(self, backend: Backend, runner: Runner, request: Request, known: KnownPeople) -> roll_call.Checked:
        people, vos = runner.people, self.config.vos
        people.fall_back_on(known)
        snapshot = with_further_members(backend.read(runner, request), vos, people)
        snapshot, known = roll_call.checked(snapshot, vos, people, known)
        notices = (*snapshot.notices, *unmatched_patterns(snapshot, self.config, people, is_replay=bool(self.replay)))
        return roll_call.Checked(replace(snapshot, notices=notices), known)

    def _count(
        self,
        backend: Backend,
        answer: roll_call.Checked,
        stored: Optional[StoredState],
        read_at: float,
        every_queue: bool,
    ) -> Reading:
        earlier = edits.for_next_run(stored.view, config_of(stored, self.config), self.config) if stored else None
        snapshot = subclusters.with_remembered_hardware(answer.snapshot, earlier)
        history = stored.history if stored else None
        counted = survey(snapshot, self.config, read_at, earlier, every_queue, history)
        return Reading(backend, snapshot, counted, answer.known)

    def _candidates(self, deadline: Deadline) -> list[tuple[Backend, Runner]]:
        """The schedulers that this may be, the likeliest first."""
        batch = self.config.batch
        if self.replay:
            return [_replayed(self.replay, batch.system)]
        installed = deadline.run("looking for the scheduler's commands", lambda: backends.installed(batch))
        return [(backend, LiveRunner(backends.environment(backend, batch), deadline)) for backend in installed]


def _replayed(folder: Path, system: str) -> tuple[Backend, Runner]:
    from glue_provider.runner.replay import Replay  # a live run has no use for it

    replay = Replay(folder)
    for backend in backends.BACKENDS.values():
        if replay.scheduler in backend.products and system in ("auto", backend.name):
            return backend, replay
    raise UsageError(f"{folder} is a recording of {replay.scheduler}, but batch.system is {system}")
