"""`scontrol show partition`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Optional

from glue_provider.backends.shared.odd_rows import read_each
from glue_provider.backends.shared.units import count
from glue_provider.backends.slurm.commands import scontrol, tres
from glue_provider.backends.slurm.doubts import partition_doubts
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.common.notices import Notice
from glue_provider.model import UNKNOWN, UNLIMITED, Doubt, Limit
from glue_provider.runner import Output

# NO, EXCLUSIVE, YES:4 or FORCE:2
_OVERSUBSCRIBE = re.compile(r"(NO|EXCLUSIVE|YES|FORCE)(?::(\d+))?", re.ASCII)
_USUAL_JOBS_PER_CORE = 4
_ACCESS_KINDS = ("Groups", "Accounts", "Qos")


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
    qos: Optional[str]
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
    billing_weights: Mapping[str, float]
    totals: tres.Tres
    sharing: NodeSharing
    priority: int
    preemptable: bool
    closed_by: str  # the setting that keeps it for root, or for jobs in reservations
    allowed: Mapping[str, Sequence[str]]  # by Groups, Accounts and Qos; absent for everyone
    denied: Mapping[str, Sequence[str]]
    doubts: tuple[Doubt, ...]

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
    doubts = list(partition_doubts(fields, submit_hosts))

    def limit(name: str, reader: Callable[[str], Limit], source: scontrol.Fields = fields) -> Limit:
        try:
            return reader(source.get(name, ""))
        except ValueError:
            doubts.append(Doubt(f"partition {fields['PartitionName']} has the unreadable {name}={source[name]}", name))
            return UNKNOWN

    def memory(prefix: str) -> MemorySetting:
        """In a partition, UNLIMITED only means that the cluster's setting applies. So does 0."""
        for source in (fields, conf.fields):
            per_node = limit(f"{prefix}MemPerNode", scontrol.number_limit, source) or UNLIMITED
            per_cpu = limit(f"{prefix}MemPerCPU", scontrol.number_limit, source) or UNLIMITED
            if (per_node, per_cpu) != (UNLIMITED, UNLIMITED):
                return MemorySetting(per_node, per_cpu)
        return MemorySetting()

    job_defaults = {**scontrol.pairs(conf.get("JobDefaults")), **scontrol.pairs(fields.get("JobDefaults", ""))}
    job_defaults = {name.lower(): value for name, value in job_defaults.items()}
    if "MaxTime" not in fields:
        raise KeyError("MaxTime")
    return Partition(
        name=fields["PartitionName"],
        state=fields["State"],
        qos=None if fields["QoS"] in scontrol.NOTHING else fields["QoS"],
        max_time=limit("MaxTime", scontrol.time_limit),
        default_time=limit("DefaultTime", scontrol.time_limit),
        min_nodes=count(fields["MinNodes"]),
        max_nodes=limit("MaxNodes", scontrol.number_limit),
        max_cpus_per_node=limit("MaxCPUsPerNode", scontrol.number_limit),
        max_cpus_per_socket=limit("MaxCPUsPerSocket", scontrol.number_limit),
        max_memory=memory("Max"),
        default_memory=memory("Def"),
        cpus_per_gpu=count(job_defaults.get("defcpupergpu", "0")),
        memory_per_gpu=count(job_defaults.get("defmempergpu", "0")),
        billing_weights=tres.weights(fields.get("TRESBillingWeights", "")),
        totals=tres.amounts(fields.get("TRES", "")),
        sharing=_sharing(fields, conf),
        priority=count(fields["PriorityTier"]),
        preemptable=bool(set(fields["PreemptMode"].split(",")) - {"OFF", "GANG"}),
        closed_by=next((f"{name}=YES" for name in ("RootOnly", "ReqResv") if fields[name] == "YES"), ""),
        allowed={
            kind: scontrol.names(fields[f"Allow{kind}"])
            for kind in _ACCESS_KINDS
            if fields.get(f"Allow{kind}", "ALL") != "ALL"
        },
        denied={kind: scontrol.names(fields.get(f"Deny{kind}", "")) for kind in _ACCESS_KINDS},
        doubts=tuple(doubts),
    )


def _sharing(fields: scontrol.Fields, conf: SlurmConf) -> NodeSharing:
    match = _OVERSUBSCRIBE.fullmatch(fields["OverSubscribe"])
    if not match:
        raise ValueError(f"OverSubscribe={fields['OverSubscribe']} is not known")
    mode, number = match.groups()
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
        jobs_per_core=int(number or _USUAL_JOBS_PER_CORE) if mode in ("YES", "FORCE") else 1,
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
