"""What a job's state and reason in squeue mean."""

import re
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.model import JobState, Obstacle

STATES: dict[str, Optional[JobState]] = {
    name: state
    for state, names in (
        (JobState.WAITING, "PENDING REQUEUED REQUEUE_FED EXPEDITING"),
        (JobState.RUNNING, "RUNNING CONFIGURING COMPLETING RESIZING SIGNALING STAGE_OUT"),
        (JobState.SUSPENDED, "SUSPENDED STOPPED"),
        (JobState.HELD, "SPECIAL_EXIT REQUEUE_HOLD RESV_DEL_HOLD"),
        (None, "COMPLETED CANCELLED FAILED TIMEOUT NODE_FAIL PREEMPTED BOOT_FAIL"),
        (None, "DEADLINE OUT_OF_MEMORY REVOKED"),
    )
    for name in names.split()
}

# These jobs hold nobody up: they wait for something that a new job does not need, or can never start.
_NOT_DUE = re.compile(
    "Dependency|BeginTime|JobArrayTaskLimit|Reservation|Licenses|BurstBuffer|FedJobLock|NvidiaImexChannels"
    "|ReqNodeNotAvail"  # it would run into a maintenance, or needs nodes that are down
    "|Partition(Time|Node)Limit|PartitionConfig|BadConstr|Invalid|MaxMemPerLimit"
    "|(QOS|Account)NotAllowed|Job's (QOS|account) not permitted"
    "|QOSMin|(QOS|Assoc)Max.*Per(Job|Node)"  # QOSMinCpuNotSatisfied, QOSMaxWallDurationPerJobLimit
)
# AssocGrpCpuLimit, QOSMaxJobsPerUserLimit, MaxCpuPerAccount
_OWN_LIMIT = re.compile("Assoc|QOS|Max")
# QOSGrpMemLimit, QOSGrpWallLimit: everyone in the QOS is short of something that we may be unable to count.
_SHARED_LIMIT = re.compile("QOSGrp(?!Jobs|SubmitJobs|CpuLimit|GRES)")
# JobHeldUser, JobHoldMaxRequeue
_HOLD = re.compile("JobHeld|JobHold|BadConstr")
# The second word of `QOSGrpJobsLimit,JobHeldAdmin`, but not the nodes in `UnavailableNodes:wn1,wn2`.
_FURTHER_REASON = re.compile(r",([A-Z][A-Za-z]+)(?=,|$)")
_MOST_URGENT_FIRST = (Obstacle.RESOURCES, Obstacle.OWN_LIMIT, Obstacle.NOT_DUE)


class JobStatus(NamedTuple):
    state: JobState
    reason: str = ""
    obstacle: Obstacle = Obstacle.RESOURCES


@lru_cache(maxsize=1024)
def status_of(state_name: str, reason: str, has_priority: bool) -> Optional[JobStatus]:
    """None for a job that has ended. One in a state that we do not know is like a held one: it is in no count."""
    state = STATES.get(state_name, JobState.HELD)
    if state is None:
        return None
    if state in (JobState.RUNNING, JobState.SUSPENDED):
        return JobStatus(state)
    # squeue folds an array's tasks into one line, with one priority and all their reasons.
    first = reason.partition(",")[0]
    reasons = [each for each in _FURTHER_REASON.findall(reason) if not _HOLD.match(each)]
    if has_priority:
        reasons.insert(0, first)
    if state is JobState.HELD or not reasons:
        state, reasons = JobState.HELD, [first]
    chosen = min(reasons, key=lambda each: _MOST_URGENT_FIRST.index(_obstacle(each)))
    return JobStatus(state, "" if chosen == "None" else chosen, _obstacle(chosen))


def is_at_a_limit(reason: str) -> bool:
    return bool(_OWN_LIMIT.match(reason) and not _NOT_DUE.match(reason))


def _obstacle(reason: str) -> Obstacle:
    if _NOT_DUE.match(reason):
        return Obstacle.NOT_DUE
    if _OWN_LIMIT.match(reason) and not _SHARED_LIMIT.match(reason):
        return Obstacle.OWN_LIMIT
    return Obstacle.RESOURCES
