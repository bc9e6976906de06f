"""What running jobs use of a cap, and which waiting jobs are at their own limit."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.shared.cap_use import use_by_share
from glue_provider.model import Cap, Counted, JobState, JobTally, Names, Obstacle, Owner, Scope


class RunningJobsUse:
    """For caps on running jobs. A site can have thousands of them, and most are on a few jobs each."""

    def __init__(self, jobs: PbsJobs) -> None:
        self._tallies: dict[tuple[str, Owner], list[JobTally]] = defaultdict(list)  # an empty name stands for any
        for tally in jobs.tallies:
            if tally.kind.state is JobState.RUNNING:
                user, group, _ = tally.kind.owner
                for key in itertools.product({"", *tally.kind.queues}, {Owner(), Owner(user), Owner(group=group)}):
                    self._tallies[key].append(tally)

    def of(self, cap: Cap) -> Counter[str]:
        """By `Cap.share_of`. PBS's caps name one queue at most, and one user or group."""
        users, groups, _ = cap.owners or Names()
        queue, user, group = (min(names or (), default="") for names in (cap.queues, users, groups))
        return use_by_share(cap, self._tallies.get((queue, Owner(user, group)), ()))


def with_own_limits(tallies: Sequence[JobTally], limits: PbsLimits, running: RunningJobsUse) -> tuple[JobTally, ...]:
    """Mark the jobs that wait for their own user's or group's limit.

    The tasks of an array that has begun have no comment to say so, and neither has any job under Maui.
    """
    use_of = cache(running.of)

    def is_at_own_limit(tally: JobTally) -> bool:
        kind, [queue] = tally.kind, tally.kind.queues
        if kind.state is not JobState.WAITING or kind.obstacle is not Obstacle.RESOURCES or queue not in limits.queues:
            return False
        levels = [limits.server] if is_routing(limits.queues[queue].record) else limits.on_queue(queue)
        return any(
            tally.amount(cap.measure.resource) and use_of(cap)[cap.share_of(kind.owner)] >= cap.limit
            for rules in levels
            for cap in rules.caps_on(kind.owner)
            if cap.scope in (Scope.USER, Scope.GROUP) and cap.measure.counted is Counted.RUNNING
        )

    return tuple(
        tally._replace(kind=tally.kind._replace(obstacle=Obstacle.OWN_LIMIT)) if is_at_own_limit(tally) else tally
        for tally in tallies
    )
