"""What a job's state and reason in squeue mean."""

import re
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.model import JobState, Obstacle

STATES: dict[str, Optional[JobState]] = {
    name: state
    for state, names in (
        (JobState.WAITING, "PD PENDING RQ REQUEUED RF REQUEUE_FED EX EXPEDITING"),
        (JobState.RUNNING, "R RUNNING CF CONFIGURING CG COMPLETING RS RESIZING SI SIGNALING SO STAGE_OUT"),
        (JobState.SUSPENDED, "S SUSPENDED ST STOPPED"),
        (JobState.HELD, "SE SPECIAL_EXIT RH REQUEUE_HOLD RD RESV_DEL_HOLD"),
        (None, "CD COMPLETED CA CANCELLED F FAILED TO TIMEOUT NF NODE_FAIL PR PREEMPTED BF BOOT_FAIL"),
        (None, "DL DEADLINE OOM OUT_OF_MEMORY RV REVOKED"),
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
# AssocGrpWallLimit, QOSGrpCPURunMinutesLimit: the plain columns of sacctmgr do not show these limits.
_UNLISTED_BUDGET = re.compile("(Assoc|QOS)Grp(Wall|.*RunMinutes)")
# JobHeldUser, JobHoldMaxRequeue
_HOLD = re.compile("JobHeld|JobHold|BadConstr")
# The second word of `QOSGrpJobsLimit,JobHeldAdmin`, but not the nodes in `UnavailableNodes:wn1,wn2`.
_FURTHER_REASON = re.compile(r",([A-Z][A-Za-z]+)(?=,|$)")
_MOST_URGENT_FIRST = (Obstacle.RESOURCES, Obstacle.OWN_LIMIT, Obstacle.NOT_DUE)


class Situation(NamedTuple):
    state: JobState
    reason: str = ""
    obstacle: Obstacle = Obstacle.RESOURCES


def situation(state_name: str, reason: str, has_priority: bool) -> Optional[Situation]:
    """None for a job that has ended. One in a state that we do not know is like a held one: it is in no count."""
    state = STATES.get(state_name, JobState.HELD)
    if state is None:
        return None
    if state in (JobState.RUNNING, JobState.SUSPENDED):
        return Situation(state)
    # squeue folds an array's tasks into one line, with one priority and all their reasons.
    first = reason.partition(",")[0]
    reasons = [each for each in _FURTHER_REASON.findall(reason) if not _HOLD.match(each)]
    if has_priority:
        reasons.insert(0, first)
    if state is JobState.HELD or not reasons:
        state, reasons = JobState.HELD, [first]
    chosen = min(reasons, key=lambda each: _MOST_URGENT_FIRST.index(_obstacle(each)))
    return Situation(state, "" if chosen == "None" else chosen, _obstacle(chosen))


@lru_cache(maxsize=1024)
def waits_for_budget(reason: str) -> bool:
    return bool(reason and _UNLISTED_BUDGET.match(reason))


def _obstacle(reason: str) -> Obstacle:
    if _NOT_DUE.match(reason):
        return Obstacle.NOT_DUE
    if _OWN_LIMIT.match(reason) and not _SHARED_LIMIT.match(reason):
        return Obstacle.OWN_LIMIT
    return Obstacle.RESOURCES
