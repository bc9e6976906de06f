"""Whose waiting jobs go before a new job."""

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.queues.definitions import LsfQueue

_USUAL_DELAY = 2  # seconds of NEW_JOB_SCHED_DELAY


def goes_before(waiting: LsfQueue, new: LsfQueue, cluster: LsfCluster) -> bool:
    """Whether the jobs that wait in one queue can take room before a new job of the other starts."""
    if not new.outranks(waiting):
        return True
    # While the new job must pause, jobs of any priority fill the hosts.
    if new.schedule_delay > _USUAL_DELAY or cluster.accept_interval(new) > cluster.accept_interval(waiting):
        return True
    return _shares_its_order(waiting) and _shares_its_order(new)


def _shares_its_order(queue: LsfQueue) -> bool:
    """IBM's LSF can order the jobs of several queues together."""
    return queue.has_policy("APS_PRIORITY") or not queue.settings.keys().isdisjoint(("FAIRSHARE_QUEUES", "QUEUE_GROUP"))
