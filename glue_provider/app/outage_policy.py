"""What a run publishes when it has no new reading, and which failures are the admin's mistake instead."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.app.reading import SchedulerReading
from glue_provider.app.schedulers import NoScheduler
from glue_provider.common.errors import GlueProviderError, UsageError
from glue_provider.common.notices import Notice
from glue_provider.common.text import did_you_mean
from glue_provider.config import Config
from glue_provider.config.completion import completed
from glue_provider.config.origins import file_with
from glue_provider.runner.deadline import Deadline, TimedOut
from glue_provider.site import edits, outage
from glue_provider.site.gateway_nodes import with_node_facts
from glue_provider.site.health import Health
from glue_provider.site.view import SiteView
from glue_provider.site.vos import Patterns
from glue_provider.state.contents import StoredState
from glue_provider.state.settings import config_of, settings_of
from glue_provider.state.store import StateStore

OTHER_CLUSTER = "outage-other-cluster"  # a notice's code


class RunOutcome(NamedTuple):
    """What to publish now."""

    view: Optional[SiteView]  # None: nothing
    config: Config  # completed by the gateways
    notices: tuple[Notice, ...] = ()
    outage: Optional[Notice] = None
    reading: Optional[SchedulerReading] = None  # of a good run
    last_read_at: Optional[float] = None  # when the scheduler last answered
    healths: Sequence[Health] = ()  # the last ones, if the settings come from the state and so have no probes


class OutagePolicy:
    def __init__(self, store: StateStore, read_only: bool) -> None:
        self._store = store
        self._config = store.config
        self._read_only = read_only

    def after_failure(
        self, failure: GlueProviderError, stored: Optional[StoredState], deadline: Deadline
    ) -> RunOutcome:
        """The scheduler did not answer. Raises NoScheduler if it cannot have been set up."""
        if stored is None:
            _raise_if_misconfigured(failure, self._config)
            if earlier := self._store.load_last_of_file(deadline):
                return self._other_cluster_closed(str(failure), earlier)
        return self._last_state(str(failure), stored)

    def after_mistake(self, mistake: str, stored: Optional[StoredState]) -> RunOutcome:
        """The scheduler was not asked, because of a mistake in the file or a fault of our own."""
        outcome = self._last_state(mistake, stored)
        has_probes = any(ce.probe for ce in self._config.gateways)
        if stored and not has_probes and stored.settings == settings_of(self._config):
            return outcome._replace(healths=stored.healths)
        return outcome

    def raise_if_include_is_mistyped(self, reading: SchedulerReading, deadline: Deadline) -> None:
        """An edit of queues.include that leaves no queue would remove the site."""
        include = self._config.queues.include
        names = [queue.name for queue in reading.snapshot.queues]
        if reading.view.queues or not include or any(name in Patterns(include) for name in names):
            return
        earlier = self._store.load_last_of_file(deadline)
        if earlier and earlier.view.queues and config_of(earlier, self._config).queues.include != include:
            hint = did_you_mean(include[0], names)
            file = file_with(self._config, "queues.include")
            raise UsageError(f"{file}: queues.include matches none of the scheduler's queues{hint}")

    def _last_state(self, problem: str, stored: Optional[StoredState]) -> RunOutcome:
        """Within outage.grace it is published as it was, and after that as Closed."""
        if stored is None or stored.publisher != self._store.key.publisher:
            message = f"{problem}; there is no earlier state to publish"
            return RunOutcome(None, self._config, outage=Notice("outage-no-state", message))
        if not self._read_only:
            self._store.copy_from_earlier_folder()
        now = time.time()
        if outage.within_grace(stored.view, self._config.grace, now):
            message = f"{problem}; publishing the state of {max(now - stored.view.read_at, 0):.0f} s ago"
            return self._as_it_was(stored, Notice("outage-last-state", message))
        return self._closed(stored, Notice("outage-closed", f"{problem}; publishing every queue as Closed"))

    def _other_cluster_closed(self, problem: str, earlier: StoredState) -> RunOutcome:
        """A typo in `batch` must not remove the site. But the cluster may really be another, so nothing is offered."""
        notice = Notice(
            OTHER_CLUSTER,
            f"{problem}; the last good run had other settings for the scheduler, so its queues are published as Closed",
            "check batch.system, batch.cluster, batch.bin_dir and batch.env",
        )
        return self._closed(earlier, notice)

    def _as_it_was(self, stored: StoredState, notice: Notice) -> RunOutcome:
        old, new = (completed(each, stored.gateways) for each in (config_of(stored, self._config), self._config))
        view = edits.for_outage(stored.view, old, new)
        return RunOutcome(view, with_node_facts(new, view), outage=notice, last_read_at=view.read_at)

    def _closed(self, stored: StoredState, notice: Notice) -> RunOutcome:
        gateways = tuple(each._replace(health="unknown", health_remark=None) for each in stored.gateways)
        outcome = self._as_it_was(replace(stored, gateways=gateways), notice)
        return outcome._replace(view=outcome.view and outage.closed(outcome.view, time.time()))


def _raise_if_misconfigured(failure: GlueProviderError, config: Config) -> None:
    """A scheduler that has never answered, and whose commands are not there, is a mistake and not an outage."""
    bin_dir = config.batch.bin_dir
    if bin_dir and not isinstance(failure, TimedOut) and not os.path.isdir(bin_dir):
        raise NoScheduler(f"batch.bin_dir names {bin_dir}, which is not a directory") from failure
    if isinstance(failure, NoScheduler):
        raise failure
