"""The jobs that wait in other queues for the same nodes."""

from collections.abc import Set
from functools import cached_property

from glue_provider.model import JobTally, Queue, Snapshot
from glue_provider.site.ledger import Ledger
from glue_provider.site.waits.backlog import Backlog, Blocked
from glue_provider.site.waits.clock import Clock
from glue_provider.site.waits.stuck import StuckJobs, needs_nodes, set_aside


class Competition:
    def __init__(self, snapshot: Snapshot, ledger: Ledger, clock: Clock, stuck: StuckJobs) -> None:
        self._snapshot = snapshot
        self._ledger = ledger
        self._clock = clock
        self._stuck = stuck
        self._blocked: dict[str, Blocked] = {}

    def ahead_of(self, queue: Queue, free_nodes: Set[str]) -> list[Blocked]:
        """One for each other queue with waiting jobs, if together they have a claim on all of these nodes.

        A new job may well pass those of a queue with the same priority, so they do not count as blocking it.
        """
        if not (self._snapshot.queues_yield and free_nodes):
            return []
        rivals, unclaimed = [], set(free_nodes)
        for other in self._with_waiting_jobs:
            lead = (other.priority or 0) - (queue.priority or 0)
            if other.name != queue.name and lead >= 0 and not other.nodes.keys().isdisjoint(free_nodes):
                rivals.append(self._blocked_in(other) if lead else Blocked())
                unclaimed = {node for node in unclaimed if node not in other.nodes}
        return [] if unclaimed else rivals

    @cached_property
    def _with_waiting_jobs(self) -> list[Queue]:
        working = (queue for queue in self._snapshot.queues if queue.starts_jobs)
        return [queue for queue in working if any(map(needs_nodes, self._jobs_in(queue)))]

    def _blocked_in(self, queue: Queue) -> Blocked:
        if queue.name not in self._blocked:
            tallies = self._clock.believed(self._jobs_in(queue))
            self._blocked[queue.name] = Backlog(self._clock.now, tallies).blocked()
        return self._blocked[queue.name]

    def _jobs_in(self, queue: Queue) -> list[JobTally]:
        return set_aside(self._ledger.in_queues([queue.name]), self._stuck.users_in(queue))
