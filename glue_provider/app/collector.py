"""The runs of one configuration: load the state, read the scheduler or apply the outage policy, keep the state."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from glue_provider.app import schedulers
from glue_provider.app.outage_policy import OutagePolicy, RunOutcome
from glue_provider.app.reading import RunnerWrapper, SchedulerReading, read_scheduler
from glue_provider.backends import Backend
from glue_provider.backends.shared.installation import Installation
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.config.settings import DEFAULT_STATE_DIR, Config
from glue_provider.model import Detail
from glue_provider.runner.deadline import Deadline
from glue_provider.site.health import Health
from glue_provider.state.contents import StoredState
from glue_provider.state.settings import settings_of
from glue_provider.state.store import StateStore, load_without_config


class Collector:
    def __init__(
        self, config: Config, replay: Optional[Path] = None, read_only: bool = False, mistake: str = ""
    ) -> None:
        """With a `mistake`, in the file or of our own, every outcome is an outage."""
        self.config = config
        self.replay = replay
        self.mistake = mistake
        self.store = StateStore(config, DEFAULT_STATE_DIR, bool(replay), schedulers.inherited_variables())
        self._read_only = read_only

    @classmethod
    def after_mistake(cls, path: Optional[Path], mistake: str, replay: Optional[Path] = None) -> Optional["Collector"]:
        """For a configuration file that cannot be loaded. None if it has never had a good run."""
        state = load_without_config(path, DEFAULT_STATE_DIR, is_replay=bool(replay))
        if state is None or state.settings is None:
            return None
        collector = cls(Config.from_mapping(state.settings, path), replay, mistake=mistake)
        collector.store.in_memory = state
        return collector

    def outcome(self) -> RunOutcome:
        """Look once, and fall back on the last good state if that fails."""
        deadline = Deadline(self.config.batch.timeout)
        stored = self.store.load_as_published(deadline) if self._read_only else self.store.load(deadline)
        policy = OutagePolicy(self.store, self._read_only)
        if self.mistake:
            return policy.after_mistake(self.mistake, stored)
        try:
            reading = read_scheduler(self.config, self.replay, stored, deadline)
        except (SchedulerError, schedulers.NoScheduler) as failure:
            return policy.after_failure(failure, stored, deadline)
        policy.raise_if_include_is_mistyped(reading, deadline)
        return RunOutcome(
            reading.view, reading.config, reading.notices, reading=reading, last_read_at=reading.view.read_at
        )

    def keep(self, reading: SchedulerReading, healths: Sequence[Health]) -> list[Notice]:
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
            usual_jobs=reading.snapshot.usual_jobs,
            gateways=tuple(each.with_jobs(lambda job: None) for each in reading.gateways),  # an outage counts nothing
        )
        seconds_left = reading.view.read_at + self.config.batch.timeout - time.time()
        return [] if self._read_only else self.store.save(state, Deadline(seconds_left))

    def read(
        self, details: Detail = Detail.NONE, wrap: Optional[RunnerWrapper] = None, every_queue: bool = False
    ) -> SchedulerReading:
        """Look once, and change nothing. `every_queue` adds the unpublished ones. Raises SchedulerError."""
        deadline = Deadline(self.config.batch.timeout)
        stored = self.store.load_as_published(deadline)
        return read_scheduler(self.config, self.replay, stored, deadline, details, wrap, every_queue)

    def inspect(self, backend: Optional[Backend] = None) -> Installation:
        return schedulers.inspect(self.config.batch, self.replay, backend)

    def configured(self, config: Config, mistake: Optional[str] = None) -> "Collector":
        """One for other settings. An empty `mistake` says that the file has been fixed."""
        other = Collector(config, self.replay, self._read_only, self.mistake if mistake is None else mistake)
        if self.asks_same_cluster(other):
            other.store.in_memory = self.store.in_memory
        return other

    def asks_same_cluster(self, other: "Collector") -> bool:
        return other.store.key.cluster == self.store.key.cluster
