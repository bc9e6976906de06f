"""Jobs that wait for a reason of their own, where the scheduler does not say so.

A job that waits for long beside idle nodes does not wait for them. But it could also be that the scheduler has
stopped, so the jobs must all be one user's, or a later job must have been seen to start.
"""

from collections.abc import Iterable, Set

from glue_provider.model import JobState, JobTally, Obstacle, Queue, Snapshot
from glue_provider.site.ledger import Ledger
from glue_provider.site.waits.clock import Clock
from glue_provider.site.waits.history import NO_HISTORY, History
from glue_provider.site.waits.scale import MINUTE

_MANY_CYCLES = 10 * MINUTE


class StuckJobs:
    def __init__(self, snapshot: Snapshot, ledger: Ledger, clock: Clock, history: History) -> None:
        self._ledger = ledger
        self._clock = clock
        self._history = history
        self._out_of_service = {node.name for node in snapshot.nodes if not node.state.in_service}

    def users_in(self, queue: Queue) -> set[str]:
        working = [capacity for name, capacity in queue.nodes.items() if name not in self._out_of_service]
        if not working or any(capacity.free_cpus < capacity.cpus for capacity in working):
            return set()
        now = self._clock.now
        waiting = self._clock.believed(filter(needs_nodes, self._ledger.in_queues((queue.name, *queue.routes_to))))
        old = [tally for tally in waiting if (tally.first_submitted or now) < now - _MANY_CYCLES]
        users = {tally.kind.owner.user for tally in old}
        if len(users) == 1:
            return users
        started = self._history.queues.get(queue.name, NO_HISTORY).started
        overtaken_until = max((sample.submitted for sample in started), default=0)
        return {tally.kind.owner.user for tally in old if (tally.last_submitted or now) < overtaken_until}


def set_aside(tallies: Iterable[JobTally], users: Set[str]) -> list[JobTally]:
    """The same tallies, with the waiting jobs of these users as not due."""
    result = []
    for tally in tallies:
        if tally.kind.owner.user in users and needs_nodes(tally):
            tally = tally._replace(kind=tally.kind._replace(obstacle=Obstacle.NOT_DUE))
        result.append(tally)
    return result


def needs_nodes(tally: JobTally) -> bool:
    return tally.kind.state is JobState.WAITING and tally.kind.obstacle is Obstacle.RESOURCES
