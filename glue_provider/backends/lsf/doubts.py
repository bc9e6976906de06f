"""Which settings of queues and of lsb.params could hold back a job without our counting them.

A setting is counted elsewhere, harmless, or uncounted. One that we have never seen is uncounted if its name
suggests that it limits jobs.
"""

import re
from collections.abc import Iterator

from glue_provider.backends.lsf.commands import tables
from glue_provider.backends.lsf.commands.running import LsfCommands, read_listing
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq
from glue_provider.backends.lsf.settings import PENDING_LIMITS, SOON_SECONDS, LsfParameters
from glue_provider.backends.shared.doubts import SettingNames, doubt_about
from glue_provider.common.free_text import if_plain
from glue_provider.model import UNKNOWN, Doubt

# Only IBM's LSF has these commands. We do not count what they list.
UNCOUNTED_LISTINGS = {"bresources -g": "guaranteed resource pools", "bhpart": "host partitions"}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COUNTED_IN_QUEUES = {
    *_names("USERS HOSTS RES_REQ USER_SHARES RUN_WINDOW RUN_WINDOWS DISPATCH_WINDOW DISPATCH_WINDOWS"),
    *("DEFAULT LIMITS", "MAXIMUM LIMITS", "DEFAULT HOST SPECIFICATION", "SCHEDULING POLICIES"),
    *_names("RESRSV_LIMIT HOSTLIMIT_PER_JOB"),  # reference_job/doubts.py doubts these for the jobs that they concern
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
# One of the words in the name, such as MAX in MAX_NEW_JOBS.
_LIMITING_WORD = r"(?i:(.*[ _/])?(MAX|MAXIMUM|MIN|MINIMUM|REQ|SLOTS?|QUOTA|POOL|WINDOWS?|GPUS?|JL|.*LIMITS?)([ _/].*)?)"
_QUEUE_SETTINGS = SettingNames(
    of_limits=re.compile(f"({'|'.join([*_UNCOUNTED_IN_QUEUES, _LIMITING_WORD])})$"),
    known=COUNTED_IN_QUEUES | _HARMLESS_IN_QUEUES,
    switched_off=(),
)

_KNOWN_POLICIES = _names("""
    FAIRSHARE FAIRSAHRE ONLY_INTERACTIVE IGNORE_DEADLINE NO_INTERACTIVE BACKFILL EXCLUSIVE PREEMPTIVE PREEMPTABLE
    APS_PRIORITY ROUND_ROBIN
""")  # FAIRSAHRE is volclava's spelling

# These give every job an application profile, a job group or a service class, which have limits of their own.
_UNCOUNTED_PARAMETERS = _names("DEFAULT_APPLICATION DEFAULT_JOBGROUP ENABLE_DEFAULT_EGO_SLA")
# Such as MAX_RUN_JOBS or USER_SLOT_LIMIT, but not MAX_SBD_FAIL or MAX_JOB_ARRAY_SIZE.
_LIMITING_PARAMETER = r"MAX_(\w+_)?(JOBS|SLOTS|TASKS)(_\w+)?|(\w+_)?(JOB|SLOT|TASK)S?_LIMIT"
PARAMETERS = SettingNames(
    of_limits=re.compile(f"({'|'.join([*_UNCOUNTED_PARAMETERS, _LIMITING_PARAMETER])})$"),
    known=PENDING_LIMITS,
    switched_off=("", "n", "no", "false", "-", "2147483647"),
)


def doubts_about_queue(queue: LsfQueue, requirements: ResReq) -> Iterator[Doubt]:
    settings = {**dict.fromkeys(queue.job_limits.other_names, ""), **queue.settings}
    yield from _QUEUE_SETTINGS.doubts(f"queue {queue.name}", settings)
    policies = re.sub(r"\[.*?\]", " ", queue.settings.get("SCHEDULING POLICIES", ""))  # EXCLUSIVE[rack]
    for policy in policies.split():
        if policy.rstrip(":") not in _KNOWN_POLICIES:
            yield Doubt(f"queue {queue.name} has the scheduling policy {policy}", policy)
    for column, text in queue.unreadable.items():
        yield Doubt(f"queue {queue.name} shows its {column} as {text[:80]!r}", column)
    for part in requirements.uncounted:
        yield Doubt(f"the RES_REQ of queue {queue.name} has {part[:80]}", "RES_REQ")
    if queue.limits.job_slots is UNKNOWN:
        yield Doubt(f"queue {queue.name} has a PROCLIMIT in an unknown form", "PROCLIMIT")
    if queue.schedule_delay > SOON_SECONDS:
        cause = f"queue {queue.name} holds each new job for {queue.schedule_delay} seconds"
        yield Doubt(cause, "NEW_JOB_SCHED_DELAY")


def doubts_about_parameters(parameters: LsfParameters) -> Iterator[Doubt]:
    for name in PENDING_LIMITS:
        text = parameters.values.get(name, "-")
        if tables.limit_or_unknown(text) is UNKNOWN:
            yield doubt_about("lsb.params", name, if_plain(text))
    yield from PARAMETERS.doubts("lsb.params", parameters.values)


def ask_for_uncounted_limits(commands: LsfCommands) -> Iterator[Doubt]:
    for command, what in UNCOUNTED_LISTINGS.items():
        if commands.read_limits(command, what, read_listing):
            yield Doubt(f"`{command}` lists {what}", command.split()[0])
