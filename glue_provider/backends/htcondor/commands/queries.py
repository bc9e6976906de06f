"""Each command that we run. All but condor_config_val print one row for each ad, with the columns that we name."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from glue_provider.backends.htcondor.commands.expressions import ad_with, is_true, safe_text, unevaluated
from glue_provider.backends.htcondor.settings.options import CondorOptions

COLUMNS_OPTION = "-af:t"  # the expressions follow, and their values are printed with tabs between them
SUBMITTER_COLUMN = safe_text("AccountingGroup ?: AcctGroup")
SCHEDD_COLUMN = safe_text('ifThenElse(JobStatus =?= 1, split(GlobalJobId, "#")[0], undefined)')
# What a recording calls the answers that we derive from ads. They are no commands of HTCondor's.
VERDICTS = "matching"  # on the idle jobs
USUAL_JOBS = "usual-jobs"
REFERENCE_MATCHES = "reference-jobs"

# A partitionable slot shows its size and what is left, so its dynamic slots add nothing. A backfill slot offers
# another slot's CPUs a second time. The collector lists absent slots only if the constraint names Absent.
_PRIMARY_SLOTS = "DynamicSlot =!= true && BackfillSlot =!= true && (Absent =?= true || true)"

# Without -allusers, condor_q lists only our own jobs. Of several -name options, it follows only one.
_CONDOR_Q = ("condor_q", "-global", "-allusers")
_JOB_ID = 'strcat(ClusterId, ".", ProcId)'


class AdQuery(NamedTuple):
    command: tuple[str, ...]
    columns: Mapping[str, str]  # expressions, by the names that we give to them

    @property
    def argv(self) -> tuple[str, ...]:
        return (*self.command, COLUMNS_OPTION, *self.columns.values())


def _as_they_are(*expressions: str) -> dict[str, str]:
    return {expression: expression for expression in expressions}


# TotalJobAds counts jobs in every state.
JOB_COUNTS = AdQuery(("condor_status", "-schedd"), _as_they_are("Name", "TotalJobAds"))

# The collector has only the users who are active, so we ask the negotiator.
ACCOUNTS = AdQuery(
    ("condor_userprio", "-negotiator", "-allusers", "-constraint", "IsAccountingGroup =?= true || Ceiling >= 0"),
    {
        "Name": safe_text("Name"),  # users choose the names of submitters
        **_as_they_are("IsAccountingGroup", "SubtreeQuota", "SurplusPolicy", "Ceiling", "WeightedResourcesUsed"),
    },
)

# The negotiator counts the use of concurrency limits from the claimed slots too, but only at the start of a cycle.
CONCURRENCY_USE = AdQuery(
    ("condor_status", "-constraint", "ConcurrencyLimits =!= undefined"), {"limits": safe_text("ConcurrencyLimits")}
)
CONCURRENCY_LIMITS = ("condor_config_val", "-negotiator", "-expand", "-dump", "_LIMIT$|CONCURRENCY_LIMIT_DEFAULT")

LOCAL_FOLDERS = ("condor_config_val", "-expand", "-dump", "^(SPOOL|EXECUTE)$")


def parameters(schedd_address: str, name_pattern: str) -> tuple[str, ...]:
    return ("condor_config_val", "-address", schedd_address, "-schedd", "-expand", "-dump", name_pattern)


CYCLE_COLUMNS = _as_they_are("LastNegotiationCyclePeriod0", "LastNegotiationCyclePeriod1")


def daemons(options: CondorOptions) -> AdQuery:
    columns = _as_they_are(
        "MyType", "Name", "Machine", "MyAddress", "CondorVersion", "LastHeardFrom", "StatsLifetime",
        "StatsLastUpdateTime", "MaxJobsRunning", "TotalRunningJobs", "ShadowsRunning", "CurbMatchmaking",
    )  # fmt: skip
    # condor_q passes over an expression that does not parse, so we let this command check those of the queues.
    checks = {key: syntax_check(expression) for key, expression in options.expressions.items()}
    kinds = 'stringListMember(MyType, "Scheduler,Negotiator,Collector")'
    return AdQuery(("condor_status", "-any", "-constraint", kinds), {**columns, **checks, **CYCLE_COLUMNS})


def syntax_check(expression: str) -> str:
    return f"false && ({expression})"


def slots(options: CondorOptions) -> AdQuery:
    plain = _as_they_are(
        "Name", "Machine", "MyAddress", "SlotType", "State", "Absent", "Offline", "Draining", "LastHeardFrom",
        "DaemonStartTime", "Cpus", "Memory", "Disk", "GPUs", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotDisk",
        "TotalSlotGPUs", "NumDynamicSlots", "TotalMemory", "TotalVirtualMemory", "TotalLoadAvg", "Arch", "OpSys",
    )  # fmt: skip
    columns = {
        **plain,
        "GPU model": safe_text("GPUs_DeviceName"),
        "DrainReason": safe_text("DrainReason"),
        "Requirements": is_true("Requirements"),
        "Start": is_true("Start"),
        "START text": unevaluated("Start"),
        "START needs": "unresolved(Start)",  # the attributes that it uses and the slot does not have
        "SlotWeight": unevaluated("SlotWeight"),
        **{name: unevaluated(name) for name in ("ConsumptionCpus", "ConsumptionMemory", "ConsumptionDisk")},
        **{in_queue(queue.name): is_true(queue.slots) for queue in options.queues if queue.slots},
    }
    return AdQuery(("condor_status", "-constraint", _PRIMARY_SLOTS), columns)


def in_queue(queue: str) -> str:
    """The name of the column that says whether a slot or a job fits the queue's expression."""
    return f"queue {queue}"


def queue_finder(options: CondorOptions) -> Callable[[Mapping[str, str]], str]:
    """It gives a job's queue from the cells of its row."""
    queues = {in_queue(queue.name): queue.name for queue in options.queues if queue.jobs}
    for_other_jobs = options.queue_for_other_jobs
    return lambda job: next((queue for column, queue in queues.items() if job[column] == "true"), for_other_jobs)


IDLE_JOB_COLUMNS = {
    "schedd": SCHEDD_COLUMN,
    "id": _JOB_ID,
    "autocluster": "int(AutoClusterId)",  # a schedd gives the same number to the jobs that match alike
    "disk": "int(RequestDisk)",
    "slots": "int(ifThenElse(JobUniverse =?= 11, MaxHosts, 1))",  # 11: the parallel universe
    "idle since": "int(EnteredCurrentStatus)",
}
REFILL_COLUMNS = {"has no max_idle": "JobMaterializeMaxIdle =?= undefined"}


def jobs(options: CondorOptions) -> AdQuery:
    times = {"submitted": "int(JobMaterializeDate ?: QDate)", "started": "int(JobStartDate)"}
    return AdQuery((*_CONDOR_Q, "-stream-results"), {**_job_columns(options), **times, **IDLE_JOB_COLUMNS})


def factories(options: CondorOptions) -> AdQuery:
    """For clusters whose jobs the schedd makes a few at a time."""
    columns = {
        **_job_columns(options),
        "unmade jobs": "int(TotalSubmitProcs - max({0, JobMaterializeNextProcId}))",
        "pause code": "int(ifThenElse(HoldReasonCode =?= 15, 1, JobMaterializePaused))",  # 15: submitted on hold
    }
    return AdQuery((*_CONDOR_Q, "-factory"), {**columns, **REFILL_COLUMNS})


def job_ads(ids: Iterable[str], attributes: Iterable[str]) -> AdQuery:
    """Of the idle jobs with these IDs, on any schedd."""
    columns = {"user": "Owner", "schedd": SCHEDD_COLUMN, "id": _JOB_ID, "ad": ad_with(attributes)}
    return AdQuery((*_CONDOR_Q, "-constraint", f"JobStatus =?= 1 && {_has_one_of(ids)}"), columns)


def running_job_ads(ids: Iterable[str], attributes: Iterable[str], options: CondorOptions) -> AdQuery:
    columns = {
        "user": "Owner",
        "id": _JOB_ID,
        "is parallel": "JobUniverse =?= 11",
        "submitter": SUBMITTER_COLUMN,
        **_queue_columns(options),
        "ad": ad_with(attributes),
    }
    constraint = f"(JobStatus =?= 2 || JobStatus =?= 6) && {_has_one_of(ids)}"
    return AdQuery((*_CONDOR_Q, "-stream-results", "-constraint", constraint), columns)


def _has_one_of(ids: Iterable[str]) -> str:
    """A schedd tests every job, so the IDs are not a plain list."""
    table = "; ".join(f"job_{each.replace('.', '_')} = true" for each in sorted(set(ids)))
    return f'[{table}][strcat("job_", ClusterId, "_", ProcId)] =?= true'


def slot_ads(attributes: Iterable[str]) -> AdQuery:
    return AdQuery(("condor_status", "-constraint", _PRIMARY_SLOTS), {"Name": "Name", "ad": ad_with(attributes)})


def _job_columns(options: CondorOptions) -> dict[str, str]:
    """A user can set each attribute except Owner to any expression, so each is printed as a number or as safe text."""
    return {
        "user": "Owner",
        "status": "int(JobStatus)",
        "universe": "int(JobUniverse)",
        # A request can refer to the machine, and is then undefined even while the job runs.
        "cpus": "int(ifThenElse(JobStatus =?= 1, RequestCpus, CpusProvisioned ?: RequestCpus))",
        "gpus": "int(RequestGPUs)",
        "is deferred": is_true("DeferralTime > time()"),
        "has concurrency limit": "ConcurrencyLimits =!= undefined",
        "submitter": SUBMITTER_COLUMN,
        **_queue_columns(options),
        "memory": "int(RequestMemory)",
    }


def _queue_columns(options: CondorOptions) -> dict[str, str]:
    return {in_queue(queue.name): is_true(queue.jobs) for queue in options.queues if queue.jobs}
