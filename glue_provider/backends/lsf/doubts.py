"""Which settings of queues and of lsb.params could hold back a job without our counting them.

A setting is counted elsewhere, harmless, or uncounted. One that we have never seen is uncounted if its name
suggests that it limits jobs.
"""

import re
from collections.abc import Iterator, Mapping

from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.common.free_text import if_plain
from glue_provider.model import Doubt

# A job that starts within this time counts as starting now.
SOON_SECONDS = 60


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COUNTED_IN_QUEUES = {
    *_names("USERS HOSTS RES_REQ USER_SHARES RUN_WINDOW RUN_WINDOWS DISPATCH_WINDOW DISPATCH_WINDOWS"),
    *("DEFAULT LIMITS", "MAXIMUM LIMITS", "DEFAULT HOST SPECIFICATION", "SCHEDULING POLICIES"),
    *_names("RESRSV_LIMIT HOSTLIMIT_PER_JOB"),  # reference_job.py doubts these for the jobs that they concern
}
# Harmless settings whose names look like limits. They end or reorder jobs, or their effect is in the hosts' RSV.
_HARMLESS_IN_QUEUES = {
    *_names("""
        FILELIMIT DATALIMIT STACKLIMIT CORELIMIT PROCESSLIMIT THREADLIMIT PEND_TIME_LIMIT ELIGIBLE_PEND_TIME_LIMIT
        MAX_JOB_PREEMPT MAX_JOB_REQUEUE MAX_PREEXEC_RETRY LOCAL_MAX_PREEXEC_RETRY LOCAL_MAX_PREEXEC_RETRY_ACTION
        REMOTE_MAX_PREEXEC_RETRY MAX_TOTAL_TIME_PREEMPT MAX_RSCHED_TIME MAX_PROTOCOL_INSTANCES IMPT_JOBLIMIT
        IMPT_TASKLIMIT SLOT_RESERVE RESOURCE_RESERVE SLA_GUARANTEES_IGNORE
    """),
    *("Maximum slot reservation time", "Maximum resource reservation time"),
}
_UNCOUNTED_IN_QUEUES = _names("""
    SLOT_POOL SLOT_SHARE MAX_SLOTS_IN_POOL CHUNK_JOB_SIZE JOB_SIZE_LIST GPU_REQ NETWORK_REQ CSM_REQ
    DEFAULT_EXTSCHED MANDATORY_EXTSCHED INTERRUPTIBLE_BACKFILL
""")
_LIMITING_WORDS = _names("MAX MAXIMUM MIN MINIMUM REQ SLOT SLOTS QUOTA POOL WINDOW WINDOWS GPU GPUS JL")

_KNOWN_POLICIES = _names("""
    FAIRSHARE FAIRSAHRE ONLY_INTERACTIVE IGNORE_DEADLINE NO_INTERACTIVE BACKFILL EXCLUSIVE PREEMPTIVE PREEMPTABLE
    APS_PRIORITY ROUND_ROBIN
""")  # FAIRSAHRE is volclava's spelling

_COUNTED_PARAMETERS = _names("MAX_PEND_JOBS MAX_PEND_SLOTS")
# These give every job an application profile, a job group or a service class, which have limits of their own.
_UNCOUNTED_PARAMETERS = _names("DEFAULT_APPLICATION DEFAULT_JOBGROUP ENABLE_DEFAULT_EGO_SLA")
# Such as MAX_RUN_JOBS or USER_SLOT_LIMIT, but not MAX_SBD_FAIL or MAX_JOB_ARRAY_SIZE.
_LIMITING_PARAMETER = re.compile(r"MAX_(\w+_)?(JOBS|SLOTS|TASKS)(_\w+)?|(\w+_)?(JOB|SLOT|TASK)S?_LIMIT")
_SWITCHED_OFF = _names("N NO FALSE - 2147483647") | {""}


def doubts_about_queue(queue: LsfQueue) -> Iterator[Doubt]:
    for name, value in {**dict.fromkeys(queue.job_limits.other_names, ""), **queue.settings}.items():
        if name in COUNTED_IN_QUEUES or name in _HARMLESS_IN_QUEUES:
            continue
        if name in _UNCOUNTED_IN_QUEUES or _looks_like_a_limit(name):
            yield Doubt(f"queue {queue.name} has {name} {if_plain(value)}".strip(), name)
    policies = re.sub(r"\[.*?\]", " ", queue.settings.get("SCHEDULING POLICIES", ""))  # EXCLUSIVE[rack]
    for policy in policies.split():
        if policy.rstrip(":") not in _KNOWN_POLICIES:
            yield Doubt(f"queue {queue.name} has the scheduling policy {policy}", policy)
    for column, text in queue.unreadable.items():
        yield Doubt(f"queue {queue.name} shows its {column} as {text[:80]!r}", column)
    if queue.schedule_delay > SOON_SECONDS:
        cause = f"queue {queue.name} holds each new job for {queue.schedule_delay} seconds"
        yield Doubt(cause, "NEW_JOB_SCHED_DELAY")


def _looks_like_a_limit(name: str) -> bool:
    words = re.split("[ _/]", name.upper())
    return any(word in _LIMITING_WORDS or word.endswith(("LIMIT", "LIMITS")) for word in words)


def doubts_about_parameters(parameters: Mapping[str, str]) -> Iterator[Doubt]:
    for name, value in parameters.items():
        if could_limit(name) and name not in _COUNTED_PARAMETERS and value.upper() not in _SWITCHED_OFF:
            yield Doubt(f"lsb.params has {name}={if_plain(value)}", name)


def could_limit(parameter: str) -> bool:
    return parameter in _UNCOUNTED_PARAMETERS or _LIMITING_PARAMETER.fullmatch(parameter) is not None
