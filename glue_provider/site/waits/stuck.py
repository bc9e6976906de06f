"""Jobs that wait for a reason of their own, where the scheduler does not say so.

A job that waits for long beside idle nodes does not wait for them. But it could also be that the scheduler has
stopped, so the jobs must all be one user's, or a later job must have started in the last hour.
"""

from collections.abc import Iterable, Sequence, Set

from glue_provider.model import JobState, JobTally, Obstacle, Overtaking, Queue, Snapshot
from glue_provider.site.ledger import Ledger
from glue_provider.site.waits.clock import Clock
from glue_provider.site.waits.history import NO_HISTORY, History
from glue_provider.site.waits.scale import HOUR, MINUTE

_MANY_CYCLES = 10 * MINUTE


class StuckJobs:
    def __init__(self, snapshot: Snapshot, ledger: Ledger, clock: Clock, history: History) -> None:
        self._ledger = ledger
        self._clock = clock
        self._history = history
        self._overtaking = snapshot.overtaking
        self._out_of_service = {node.name for node in snapshot.nodes if not node.state.in_service}
        self._users: dict[str, set[str]] = {}  # by queue

    def users_in(self, queue: Queue) -> set[str]:
        if queue.name not in self._users:
            self._users[queue.name] = self._find_users(queue)
        return self._users[queue.name]

    def _find_users(self, queue: Queue) -> set[str]:
        now = self._clock.now
        waiting = self._clock.believed(filter(needs_nodes, self._ledger.in_queues((queue.name, *queue.routes_to))))
        if not self._would_have_started(waiting, queue):
            return set()
        old = [tally for tally in waiting if (tally.first_submitted or now) < now - _MANY_CYCLES]
        users = {tally.kind.owner.user for tally in old}
        if len(users) == 1:
            return users
        started = self._history.queues.get(queue.name, NO_HISTORY).started
        just_started = (sample for sample in started if sample.submitted + sample.wait > now - HOUR)
        overtaken_until = max((sample.submitted for sample in just_started), default=0)
        return {tally.kind.owner.user for tally in old if (tally.last_submitted or now) < overtaken_until}

    def _would_have_started(self, waiting: Sequence[JobTally], queue: Queue) -> bool:
        """Whether it is not for lack of room that these jobs wait, and a new job could pass them."""
        if not waiting or self._overtaking is Overtaking.NEVER:
            return False
        working = [capacity for name, capacity in queue.nodes.items() if name not in self._out_of_service]
        free_cpus = sum(capacity.free_cpus for capacity in working)
        if self._overtaking is Overtaking.ALWAYS and sum(tally.cpus or tally.jobs for tally in waiting) <= free_cpus:
            return True
        return 0 < free_cpus == sum(capacity.cpus for capacity in working)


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
