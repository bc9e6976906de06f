"""Whether the next cycle will keep the room that the estimates show, and no other."""

from collections.abc import Sequence

from glue_provider.backends.pbs.jobs.waiting import PbsWaitingJobs, PbsWaitingKind
from glue_provider.backends.pbs.rivals.cycles import SchedulerCycles
from glue_provider.backends.pbs.rivals.kinds import KindsOfRival
from glue_provider.backends.pbs.rivals.ordering import StrictOrdering
from glue_provider.backends.pbs.rivals.reasons import WaitCause
from glue_provider.backends.pbs.rivals.top_jobs import TopJob


def could_be_top_job(kind: PbsWaitingKind, kinds: KindsOfRival, ordering: StrictOrdering) -> bool:
    has_depth = ordering.depth_in(kind.queue) > 0 or bool(kind.shape.suspended_on)
    return has_depth and kinds.could_ever_run(kind)


def plans_are_up_to_date(
    waiting: PbsWaitingJobs,
    top_jobs: Sequence[TopJob],
    kinds: KindsOfRival,
    ordering: StrictOrdering,
    cycles: SchedulerCycles,
) -> bool:
    def is_news(kind: PbsWaitingKind) -> bool:
        """The scheduler has yet to find out when such a job could start."""
        if kind.is_new or (kind.reason and kinds.cause(kind) is WaitCause.NONE):
            return True
        return bool(cycles.returned_hosts) and not kinds.usable_hosts(kind, without=cycles.returned_hosts)

    def is_outdated(job: TopJob) -> bool:
        has_other_choices = not cycles.changed_after(job.written).isdisjoint(kinds.usable_hosts(job.kind))
        return has_other_choices or job.written <= waiting.last_withdrawn

    def has_vacancy(queue: str) -> bool:
        queues = ordering.shares_depth(queue)
        return sum(job.kind.queue in queues for job in top_jobs) < ordering.depth_in(queue)

    candidates = [kind for kind in waiting.kinds if could_be_top_job(kind, kinds, ordering)]
    if not waiting.has_seen_estimates:
        # If the scheduler has passed a job over without an estimate, it has no top jobs.
        return not candidates or not all(map(is_news, candidates))
    if any(map(is_outdated, top_jobs)) or any(map(is_news, candidates)):
        return False
    planned = {job.kind for job in top_jobs}
    return not any(map(has_vacancy, {kind.queue for kind in candidates if kind not in planned}))
