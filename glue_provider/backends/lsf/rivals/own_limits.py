"""Whether a waiting job is at a limit of its user or its queue.

A site can have thousands of such users. Without them, few kinds of job are left.
"""

from collections import Counter

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.jobs.waiting import UserInQueue
from glue_provider.model import Counted


class OwnLimits:
    def __init__(self, cluster: LsfCluster) -> None:
        self._cluster = cluster
        self._in_queue: Counter[UserInQueue] = Counter()  # the slots of started jobs
        of_user: Counter[str] = Counter()
        for tally in cluster.jobs.tallies:
            if tally.kind.state in Counted.STARTED.states:
                self._in_queue[UserInQueue(tally.kind.owner.user, tally.kind.queues[0])] += tally.cpus or 0
                of_user[tally.kind.owner.user] += tally.cpus or 0
        self._of_user = of_user
        # `busers` also counts reserved slots, which volclava hands out anew in each cycle.
        self._left_in_group = {
            group: row.limits["MAX"] - sum(of_user[user] for user in cluster.busers.groups[group].among(of_user))
            for group, row in cluster.busers.group_rows.items()
            if "MAX" in row.limits
        }

    def stop(self, source: UserInQueue, slots: int) -> bool:
        """Whether a job of this size can neither start nor reserve slots."""
        if not self._cluster.queues[source.queue].reserves_slots:
            return self._are_reached(source, slots)
        # Only the queue's MAX lets a job of volclava reserve fewer slots than it needs. IBM's other limits may too.
        return self._are_reached(source, 1) or (self._cluster.product.is_volclava and self._is_too_wide(source, slots))

    def _are_reached(self, source: UserInQueue, slots: int) -> bool:
        queue, row = self._cluster.queues[source.queue], self._cluster.busers.row_of(source.user)
        limits = (
            (row.limits.get("MAX"), row.use.started),
            (queue.limits.user_running_jobs, self._in_queue[source]),
            (queue.limits.running_jobs, queue.use.started if queue.use else 0),
        )
        return any(isinstance(limit, int) and used + slots > limit for limit, used in limits)

    def _is_too_wide(self, source: UserInQueue, slots: int) -> bool:
        busers = self._cluster.busers
        limits = (
            (busers.row_of(source.user).limits.get("MAX"), self._of_user[source.user]),
            (self._cluster.queues[source.queue].limits.user_running_jobs, self._in_queue[source]),
        )
        return any(isinstance(limit, int) and used + slots > limit for limit, used in limits) or any(
            left < slots and busers.groups[group].among({source.user}) for group, left in self._left_in_group.items()
        )
