"""`scontrol show node`."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.shared.odd_rows import read_each
from glue_provider.backends.shared.units import count, load_average, megabytes
from glue_provider.backends.slurm.commands import gres, scontrol
from glue_provider.backends.slurm.doubts import node_doubts
from glue_provider.backends.slurm.reservations import ReservedPart
from glue_provider.common.notices import Notice
from glue_provider.model import Capacity, Doubt, Hardware, Load, Node, NodeState
from glue_provider.runner import Output

# ... AveWatts=0 Reason=bad disk [root@1798215597] Comment=ticket 7
_FREE_TEXT = re.compile(r" (?:Reason|Comment|Extra)=")
_REASON = re.compile(r" Reason=(.*?)(?: \[[^\s\[]+@[^\s\]]+\]| (?:Comment|Extra)=|$)", re.MULTILINE)

# Until 21.08 some flags were marks after the state, as in IDLE~.
_MARKS = {
    "*": "NOT_RESPONDING", "~": "POWERED_DOWN", "#": "POWERING_UP", "%": "POWERING_DOWN", "-": "PLANNED",
    "$": "MAINTENANCE", "@": "REBOOT_REQUESTED",
}  # fmt: skip
_HARMLESS = frozenset({"", "CLOUD", "DYNAMIC", "DYNAMIC_NORM", "DYNAMIC_FUTURE"})
_WORKING = frozenset({"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "RESERVED"})
_ASLEEP = frozenset({"POWERED_DOWN", "POWER", "POWERING_UP", "POWER_UP"})
_DOWN = frozenset({"DOWN", "NOT_RESPONDING", "UNKNOWN", "FAIL", "FAILING", "ERROR", "INVALID_REG", "INVAL"})
_IN_MAINTENANCE = frozenset({"MAINT", "MAINTENANCE"})


class NodeResources(NamedTuple):
    """All about a node that decides whether a job fits. Many nodes have the same."""

    cpus: int
    cpus_per_core: int
    sockets: int
    memory: int
    gpus: int
    used_cpus: int
    used_memory: int  # suspended jobs keep theirs
    used_gpus: int
    further: tuple[gres.NodeGres, ...]
    disk: int
    weight: int
    is_full: bool  # by its state, whatever the figures say
    asleep: bool
    obstacle: str
    holds: tuple[ReservedPart, ...]
    doubts: tuple[Doubt, ...]

    @property
    def cores(self) -> int:
        return self.cpus // self.cpus_per_core

    @property
    def used_cores(self) -> int:
        return self.cores if self.is_full else min(self.cores_for(self.used_cpus), self.cores)

    def cores_for(self, cpus: int, threads_per_core: int = 0) -> int:
        """A job can use fewer threads of each core than there are. 0 stands for all."""
        return -(-cpus // min(threads_per_core or self.cpus_per_core, self.cpus_per_core))

    def size_of(self, name: str) -> int:
        """Of one of the `further` resources."""
        return sum(each.size for each in self.further if each.name == name)


class SlurmNode(NamedTuple):
    node: Node
    partitions: Sequence[str]
    resources: NodeResources


def read_nodes(output: Output, holds: Mapping[str, tuple[ReservedPart, ...]], notices: list[Notice]) -> list[SlurmNode]:
    records = scontrol.records(output, "NodeName=", "No nodes")
    nodes = read_each(output, records, lambda text: _node(text, holds), notices, "node")
    return list({each.node.name: each for each in nodes if each}.values())


def with_gpus_of_jobs(listed: SlurmNode, gpus: int) -> SlurmNode:
    """GresUsed can miss the GPUs of jobs that named no model. Those could be of any model."""
    resources = listed.resources
    missed = min(gpus, resources.gpus) - resources.used_gpus
    if missed <= 0:
        return listed
    used = resources.used_gpus + missed
    further = tuple(
        each._replace(used=each.used + missed) if each.used is not None and gres.is_gpu_model(each.name) else each
        for each in resources.further
    )
    node = listed.node._replace(used_gpus=used)
    return listed._replace(node=node, resources=resources._replace(used_gpus=used, further=further))


def split_reason(record: str) -> tuple[str, str]:
    """The record up to its free text, and the admin's reason for taking the node out of service."""
    free_text = _FREE_TEXT.search(record)
    if not free_text:
        return record, ""
    given = _REASON.match(record, free_text.start())
    return record[: free_text.start()], given[1] if given and given[1] not in scontrol.NOTHING else ""


def _node(record: str, holds: Mapping[str, tuple[ReservedPart, ...]]) -> Optional[SlurmNode]:
    """None for a node that does not exist yet."""
    record, reason = split_reason(record)
    fields = scontrol.fields(record)
    flags = _flags(fields["State"])
    if "FUTURE" in flags:
        return None
    hardware = _hardware(fields)
    used_gpus = _used_gpus(fields, hardware.gpus or 0)
    resources = _resources(fields, hardware, used_gpus, holds.get(fields["NodeName"], ()))

    state, held_cpus = _state(flags), _held_cpus(resources, flags)
    if state.in_service and 0 < resources.cpus <= held_cpus:
        state = NodeState.RESERVED
    idle_cpus = max(resources.cpus - resources.used_cpus, 0) if state.in_service else 0
    reserved_cpus = min(held_cpus, idle_cpus)
    free_cpus = 0 if resources.obstacle or resources.is_full else idle_cpus - reserved_cpus
    is_reporting = state is not NodeState.DOWN and not resources.asleep and "Arch" in fields
    free_memory = fields.get("FreeMem", "")
    node = Node(
        name=fields["NodeName"],
        hostname=fields.get("NodeHostName", ""),
        state=state,
        capacity=Capacity(resources.cpus, free_cpus, resources.cpus, free_cpus),
        hardware=hardware,
        used_cpus=resources.used_cpus,
        reserved_cpus=reserved_cpus,
        used_gpus=used_gpus,
        load=Load(last_5=load_average(fields.get("CPULoad", ""))) if is_reporting else Load(),
        free_memory=int(free_memory) if is_reporting and free_memory.isdigit() else None,
        properties=frozenset(scontrol.names(fields.get("AvailableFeatures", ""))),
        reason=reason,
    )
    return SlurmNode(node, scontrol.names(fields.get("Partitions", "")), resources)


def _hardware(fields: scontrol.Fields) -> Hardware:
    cpus, sockets, memory = count(fields["CPUTot"]), count(fields["Sockets"]), count(fields["RealMemory"])
    models = gres.gpus_by_model(fields.get("Gres", ""))
    return Hardware(
        logical_cpus=cpus,
        # A node declared by its CPUs alone is given a socket for each.
        sockets=None if sockets == cpus and cpus != 1 else sockets,
        # 1 MB is what a node gets when slurm.conf does not say.
        memory=None if memory == 1 else memory,
        system_memory=megabytes(fields.get("MemSpecLimit") or "0"),
        architecture=fields.get("Arch") or None,
        os_family="linux" if fields.get("OS") == "Linux" else None,
        gpus=sum(number for _, number in models),
        gpu_models=tuple((model, number) for model, number in models if model),
    )


def _resources(
    fields: scontrol.Fields, hardware: Hardware, used_gpus: Optional[int], holds: tuple[ReservedPart, ...]
) -> NodeResources:
    flags = _flags(fields["State"])
    all_cpus, sockets = hardware.logical_cpus or 0, max(count(fields["Sockets"]), 1)
    # With CPUs= set to the number of cores, Slurm's CPUs are cores and not threads.
    cpus_are_cores = all_cpus == sockets * count(fields.get("CoresPerSocket", "0"))
    cpus_per_core = 1 if cpus_are_cores else max(count(fields["ThreadsPerCore"]), 1)
    if "CPUEfctv" in fields:
        cpus = count(fields["CPUEfctv"])
    else:
        cpus = max(all_cpus - count(fields.get("CoreSpecCount", "0")) * cpus_per_core, 0)
    used_cpus = count(fields["CPUAlloc"])
    gpus = hardware.gpus or 0
    if used_gpus is None:
        used_gpus = gpus if used_cpus else 0
    return NodeResources(
        cpus=cpus,
        cpus_per_core=cpus_per_core,
        sockets=sockets,
        memory=max((hardware.memory or 1) - hardware.system_memory, 0),
        gpus=gpus,
        used_cpus=used_cpus,
        used_memory=count(fields.get("AllocMem", "0")),
        used_gpus=used_gpus,
        further=gres.of_node(fields.get("Gres", ""), fields.get("GresUsed", ""), used_gpus),
        disk=count(fields.get("TmpDisk", "0")),
        weight=count(fields.get("Weight", "1")),
        is_full="ALLOCATED" in flags,
        asleep=not flags.isdisjoint(_ASLEEP),
        obstacle=_obstacle(fields, flags, holds),
        holds=holds,
        doubts=node_doubts(fields),
    )


def _obstacle(fields: scontrol.Fields, flags: frozenset[str], holds: Sequence[ReservedPart]) -> str:
    """Why no new job starts on this node. A reservation that we know of is not named here: it has an end."""
    if any(hold.is_active for hold in holds):
        flags = flags - _IN_MAINTENANCE - {"RESERVED"} or frozenset({"IDLE"})
    if not _state(flags).in_service or "RESERVED" in flags:
        return f"the node has State={fields['State']}"
    if "COMPLETING" in flags:
        return "a job is still ending on the node"
    if fields["CPUAlloc"] != "0":
        for key in ("Owner", "MCS_label"):
            if fields.get(key, "") not in scontrol.NOTHING:
                return f"the node is kept for one {key}"
    return ""


def _held_cpus(resources: NodeResources, flags: frozenset[str]) -> int:
    """By reservations that have begun."""
    active = [hold.cores for hold in resources.holds if hold.is_active]
    if not active:  # the flag alone means a reservation that is hidden from us
        return resources.cpus if "RESERVED" in flags else 0
    return sum(resources.cpus if cores is None else cores * resources.cpus_per_core for cores in active)


def _used_gpus(fields: scontrol.Fields, gpus: int) -> Optional[int]:
    if not gpus:
        return 0
    used = fields.get("GresUsed", "")
    return None if used in scontrol.NOTHING else gres.gpus_in_use(used, gpus)


@lru_cache(maxsize=1024)
def _flags(state: str) -> frozenset[str]:
    flags = {flag for mark, flag in _MARKS.items() if mark in state}
    flags.update(state.translate(dict.fromkeys(map(ord, _MARKS))).split("+"))
    if "POWERING_UP" in flags:  # it cannot respond yet, and takes jobs all the same
        flags.discard("NOT_RESPONDING")
    # A node reboots or powers down only once it is idle, and takes jobs until then. With ASAP it is drained too.
    if flags & {"MIXED", "ALLOCATED"}:
        flags -= {"REBOOT_REQUESTED", "REBOOT", "POWER_DOWN"}
    return frozenset(flags - _HARMLESS)


def _state(flags: frozenset[str]) -> NodeState:
    if flags & _DOWN or not flags:
        return NodeState.DOWN
    if flags - _WORKING - _ASLEEP:  # drained, in maintenance, or a flag that we do not know
        return NodeState.OFFLINE
    return NodeState.ASLEEP if flags & _ASLEEP else NodeState.UP
