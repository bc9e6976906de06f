"""`scontrol show partition`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import NamedTuple, Optional, TypeVar

from glue_provider.backends.shared.odd_rows import read_each
from glue_provider.backends.shared.units import count
from glue_provider.backends.slurm.commands import billing, scontrol, tres
from glue_provider.backends.slurm.doubts import partition_doubts
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.common.notices import Notice
from glue_provider.model import UNKNOWN, UNLIMITED, Doubt, Limit
from glue_provider.runner import Output

T = TypeVar("T")

# NO, EXCLUSIVE, YES:4 or FORCE:2
_OVERSUBSCRIBE = re.compile(r"(NO|EXCLUSIVE|YES|FORCE)(?::(\d+))?", re.ASCII)
_USUAL_JOBS_PER_CORE = 4
_ACCESS_KINDS = ("Groups", "Accounts", "Qos")
_FOR_SOME_JOBS = ("JobDefaults", "TRES")  # those with GPUs, and those under a Relative QOS


class AllocationUnit(Enum):
    """What a job's CPUs are rounded up to."""

    CPU = "CPU"  # it blocks whole cores all the same, but limits count only the CPUs that it asked for
    CORE = "core"
    SOCKET = "socket"
    NODE = "node"


class MemorySetting(NamedTuple):
    """Slurm has one of the two at most."""

    per_node: Limit = UNLIMITED
    per_cpu: Limit = UNLIMITED


class NodeSharing(NamedTuple):
    """How a partition divides nodes among jobs."""

    unit: AllocationUnit
    unit_source: str
    counts_memory: bool
    is_forced: bool  # OverSubscribe=FORCE
    jobs_per_core: int  # the number after YES or FORCE
    takes_turns: bool  # gang scheduling: the jobs on one core do not run at the same time
    one_user_per_node: bool
    least_loaded_first: bool
    can_preempt: bool  # the cluster has any kind of preemption

    @property
    def overlaps_other_partitions(self) -> bool:
        """Whether its jobs also start on the cores of another partition that forces sharing."""
        return (
            self.is_forced
            and not (self.can_preempt or self.takes_turns)
            and self.unit in (AllocationUnit.CPU, AllocationUnit.CORE)
        )

    @property
    def running_jobs_per_core(self) -> int:
        """Of jobs that do not ask to share."""
        return (
            self.jobs_per_core
            if self.is_forced and not self.takes_turns and self.unit is not AllocationUnit.NODE
            else 1
        )


@dataclass(frozen=True, eq=False)
class Partition:
    name: str
    state: str
    qos: Optional[str]  # in lower case, like all names of a QOS
    max_time: Limit
    default_time: Limit
    min_nodes: int
    max_nodes: Limit
    max_cpus_per_node: Limit
    max_cpus_per_socket: Limit
    max_memory: MemorySetting
    default_memory: MemorySetting
    cpus_per_gpu: int  # the defaults; 0 where none is set
    memory_per_gpu: int
    billing_weights: billing.Weights
    totals: tres.Tres
    sharing: NodeSharing
    priority: int
    preemptable: bool
    closed_by: str  # the setting that keeps it for root, or for jobs in reservations
    allowed: Mapping[str, Sequence[str]]  # by Groups, Accounts and Qos; absent for everyone
    denied: Mapping[str, Sequence[str]]
    doubts: tuple[Doubt, ...]  # for every job
    unreadable: Mapping[str, Doubt]  # by setting

    @property
    def accepts_jobs(self) -> bool:
        return self.state in ("UP", "DOWN")

    @property
    def starts_jobs(self) -> bool:
        return self.state in ("UP", "DRAIN")

    @property
    def limits_cpus_per_node(self) -> bool:
        return isinstance(self.max_cpus_per_node, int) or isinstance(self.max_cpus_per_socket, int)


def read_partitions(
    output: Output, conf: SlurmConf, submit_hosts: Sequence[str], notices: list[Notice]
) -> list[Partition]:
    records = list(scontrol.records(output, "PartitionName=", "No partitions", ragged=True))
    # A line without its end is whole only if it reaches past the last value that every partition has.
    if output.cut_short and records and " TRES=" not in records[-1]:
        raise ValueError("it ends in the middle of a line")
    partitions = read_each(output, records, lambda text: _partition(text, conf, submit_hosts), notices, "partition")
    return list({partition.name: partition for partition in partitions}.values())


def _partition(record: str, conf: SlurmConf, submit_hosts: Sequence[str]) -> Partition:
    fields = scontrol.fields(record)
    unreadable = {}

    def read(name: str, reader: Callable[[str], T], otherwise: T, source: scontrol.Fields = fields) -> T:
        """A value that cannot be read costs the free slots, and not the partition."""
        try:
            return reader(source.get(name, ""))
        except ValueError:
            cause = f"partition {fields['PartitionName']} has the unreadable {name}={source.get(name, '')}"
            unreadable[name] = Doubt(cause, name)
            return otherwise

    def limit(name: str, reader: Callable[[str], Limit], source: scontrol.Fields = fields) -> Limit:
        otherwise: Limit = UNKNOWN
        return read(name, reader, otherwise, source)

    def memory(prefix: str) -> MemorySetting:
        """In a partition, UNLIMITED only means that the cluster's setting applies. So does 0."""
        for source in (fields, conf.fields):
            per_node = limit(f"{prefix}MemPerNode", scontrol.number_limit, source) or UNLIMITED
            per_cpu = limit(f"{prefix}MemPerCPU", scontrol.number_limit, source) or UNLIMITED
            if (per_node, per_cpu) != (UNLIMITED, UNLIMITED):
                return MemorySetting(per_node, per_cpu)
        return MemorySetting()

    for required in ("MaxTime", "MinNodes", "OverSubscribe", "PriorityTier"):
        if required not in fields:
            raise KeyError(required)
    job_defaults: dict[str, int] = {}
    for source in (conf.fields, fields):
        job_defaults = read("JobDefaults", partial(_with_job_defaults, job_defaults), job_defaults, source)
    return Partition(
        name=fields["PartitionName"],
        state=fields["State"],
        qos=None if fields["QoS"] in scontrol.NOTHING else fields["QoS"].lower(),
        max_time=limit("MaxTime", scontrol.time_limit),
        default_time=limit("DefaultTime", scontrol.time_limit),
        min_nodes=read("MinNodes", count, 1),
        max_nodes=limit("MaxNodes", scontrol.number_limit),
        max_cpus_per_node=limit("MaxCPUsPerNode", scontrol.number_limit),
        max_cpus_per_socket=limit("MaxCPUsPerSocket", scontrol.number_limit),
        max_memory=memory("Max"),
        default_memory=memory("Def"),
        cpus_per_gpu=job_defaults.get("defcpupergpu", 0),
        memory_per_gpu=job_defaults.get("defmempergpu", 0),
        billing_weights=billing.weights(fields.get("TRESBillingWeights", "")),
        totals=read("TRES", tres.amounts, {}),
        sharing=_sharing(fields, conf, read("OverSubscribe", _oversubscription, ("NO", 1))),
        priority=count(fields["PriorityTier"]),
        preemptable=bool(set(fields["PreemptMode"].split(",")) - {"OFF", "GANG"}),
        closed_by=next((f"{name}=YES" for name in ("RootOnly", "ReqResv") if fields[name] == "YES"), ""),
        allowed={
            kind: _names(kind, fields[f"Allow{kind}"])
            for kind in _ACCESS_KINDS
            if fields.get(f"Allow{kind}", "ALL") != "ALL"
        },
        denied={kind: _names(kind, fields.get(f"Deny{kind}", "")) for kind in _ACCESS_KINDS},
        doubts=(
            *partition_doubts(fields, submit_hosts),
            *(doubt for name, doubt in unreadable.items() if name not in _FOR_SOME_JOBS),
        ),
        unreadable=unreadable,
    )


def _names(kind: str, text: str) -> list[str]:
    """Slurm ignores the case of a QOS. For accounts, that depends on the release."""
    return [name.lower() if kind == "Qos" else name for name in scontrol.names(text)]


def _with_job_defaults(earlier: dict[str, int], text: str) -> dict[str, int]:
    return earlier | {name.lower(): count(value) for name, value in scontrol.pairs(text).items()}


def _oversubscription(text: str) -> tuple[str, int]:
    """The mode, and the jobs on each core."""
    match = _OVERSUBSCRIBE.fullmatch(text)
    if not match:
        raise ValueError("it is not a known mode")
    return match[1], int(match[2] or _USUAL_JOBS_PER_CORE) if match[1] in ("YES", "FORCE") else 1


def _sharing(fields: scontrol.Fields, conf: SlurmConf, oversubscription: tuple[str, int]) -> NodeSharing:
    mode, jobs_per_core = oversubscription
    parameters = conf.get("SelectTypeParameters").upper()
    own_parameters = fields.get("SelectTypeParameters", "").upper()
    # Slurm ignores a partition's own parameters unless the cluster hands out cores or sockets.
    if own_parameters not in scontrol.NOTHING and re.search("CR_(CORE|SOCKET)(_MEMORY)?(,|$)", parameters):
        parameters = own_parameters
    unit, unit_source = _unit(fields, conf, parameters)
    return NodeSharing(
        unit=unit,
        unit_source=unit_source,
        counts_memory="_MEMORY" in parameters,
        is_forced=mode == "FORCE",
        jobs_per_core=jobs_per_core,
        takes_turns="gang" in conf.words("PreemptMode") or "GANG" in fields["PreemptMode"],
        one_user_per_node=fields.get("ExclusiveUser") == "YES" or fields.get("Exclusive") == "USER",
        can_preempt=conf.get("PreemptType") not in {"preempt/none", *scontrol.NOTHING},
        least_loaded_first=fields.get("LLN") == "YES" or "cr_lln" in conf.words("SelectTypeParameters"),
    )


def _unit(fields: scontrol.Fields, conf: SlurmConf, parameters: str) -> tuple[AllocationUnit, str]:
    """With the setting that decides it."""
    exclusive = ("OverSubscribe=EXCLUSIVE", "Exclusive=NODE", "Exclusive=TOPO", "ExclusiveTopo=YES")
    for setting in exclusive:
        name, _, value = setting.partition("=")
        if fields.get(name) == value:
            return AllocationUnit.NODE, setting
    if conf.get("SelectType") == "select/linear":
        return AllocationUnit.NODE, "select/linear"
    if "CR_SOCKET" in parameters:
        return AllocationUnit.SOCKET, "CR_Socket"
    return (AllocationUnit.CPU, "CR_CPU") if "CR_CPU" in parameters else (AllocationUnit.CORE, "CR_Core")
