"""`scontrol show node`."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import gres, scontrol
from glue_provider.backends.slurm.doubts import node_doubts
from glue_provider.backends.slurm.reservations import Hold
from glue_provider.backends.units import count, load_average, megabytes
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

_HARDWARE_KEYS = ("CPUTot", "Sockets", "RealMemory", "MemSpecLimit", "Arch", "OS", "Gres")
STATUS_KEYS = (
    *_HARDWARE_KEYS, "State", "CoresPerSocket", "ThreadsPerCore", "CPUEfctv", "CoreSpecCount", "Weight", "Owner",
    "MCS_label",
)  # fmt: skip
USE_KEYS = ("CPUAlloc", "AllocMem", "GresUsed")
# ` FreeMem=21744`, for the values that differ from node to node. The rest of a record is the same for many.
_OWN_VALUE = re.compile(
    r" (CPUAlloc|CPULoad|GresUsed|NodeAddr|NodeHostName|AllocMem|FreeMem|BootTime|SlurmdStartTime|LastBusyTime"
    r"|AllocTRES|CurrentWatts|AveWatts)=(\S*)"
)


class Shape(NamedTuple):
    """All about a node that decides whether a job fits. Many nodes have the same shape."""

    cpus: int
    cpus_per_core: int
    sockets: int
    memory: int
    gpus: int
    used_cpus: int
    used_memory: int  # suspended jobs keep theirs
    used_gpus: int
    weight: int
    is_full: bool  # by its state, whatever the figures say
    asleep: bool
    obstacle: str
    holds: tuple[Hold, ...]
    doubts: tuple[Doubt, ...]

    @property
    def cores(self) -> int:
        return self.cpus // self.cpus_per_core

    @property
    def used_cores(self) -> int:
        return self.cores if self.is_full else min(self.cores_for(self.used_cpus), self.cores)

    def cores_for(self, cpus: int) -> int:
        return -(-cpus // self.cpus_per_core)


class SlurmNode(NamedTuple):
    node: Node
    partitions: Sequence[str]
    shape: Shape


def read_nodes(output: Output, holds: Mapping[str, tuple[Hold, ...]], notices: list[Notice]) -> list[SlurmNode]:
    records = scontrol.records(output, "NodeName=", "No nodes")
    nodes = scontrol.read_each(records, lambda text: _node(text, holds), "node", notices)
    return list({each.node.name: each for each in nodes if each}.values())


def split_reason(record: str) -> tuple[str, str]:
    """The record up to its free text, and the admin's reason for taking the node out of service."""
    free_text = _FREE_TEXT.search(record)
    if not free_text:
        return record, ""
    given = _REASON.match(record, free_text.start())
    return record[: free_text.start()], given[1] if given and given[1] not in scontrol.NOTHING else ""


def _node(record: str, holds: Mapping[str, tuple[Hold, ...]]) -> Optional[SlurmNode]:
    """None for a node that does not exist yet."""
    record, reason = split_reason(record)
    first_word, _, record = record.replace("\n", " ").partition(" ")
    name = first_word.removeprefix("NodeName=").strip()
    pieces = _OWN_VALUE.split(f" {record}")
    # The pieces are: text, key, value, text, ... Going backwards, the first value of a key is the one that stays.
    own = dict(zip(pieces[-3::-3], pieces[-2::-3]))
    kind = _kind("".join(pieces[::3]))
    if kind is None:
        return None

    status = _status(kind.settings, tuple(map(own.get, USE_KEYS)), holds.get(name, ()), kind.doubts)
    free_memory = own.get("FreeMem", "") if status.is_reporting else ""
    node = Node(
        name=name,
        hostname=own.get("NodeHostName", ""),
        state=status.state,
        capacity=status.capacity,
        hardware=status.hardware,
        used_cpus=status.shape.used_cpus,
        reserved_cpus=status.reserved_cpus,
        used_gpus=status.used_gpus,
        load=Load(None, load_average(own.get("CPULoad", ""))) if status.is_reporting else Load(),
        free_memory=int(free_memory) if free_memory.isdigit() else None,
        properties=kind.properties,
        reason=reason,
    )
    return SlurmNode(node, kind.partitions, status.shape)


class _Kind(NamedTuple):
    """What a node's record says, besides its own values."""

    settings: str  # the fields that decide its status
    doubts: tuple[Doubt, ...]
    properties: frozenset[str]
    partitions: tuple[str, ...]


@lru_cache(maxsize=4096)
def _kind(text: str) -> Optional[_Kind]:
    fields = scontrol.fields(text)
    if "FUTURE" in _flags(fields["State"]):
        return None
    return _Kind(
        settings=" ".join(f"{key}={fields[key]}" for key in STATUS_KEYS if key in fields),
        doubts=node_doubts(fields),
        properties=frozenset(scontrol.names(fields.get("AvailableFeatures", ""))),
        partitions=tuple(scontrol.names(fields.get("Partitions", ""))),
    )


class _Status(NamedTuple):
    """What many nodes have in common."""

    state: NodeState
    capacity: Capacity
    hardware: Hardware
    shape: Shape
    reserved_cpus: int
    used_gpus: Optional[int]
    is_reporting: bool


@lru_cache(maxsize=4096)
def _status(
    settings: str, use: tuple[Optional[str], ...], holds: tuple[Hold, ...], doubts: tuple[Doubt, ...]
) -> _Status:
    """`use` has the values of USE_KEYS."""
    fields = scontrol.fields(settings)
    fields.update((key, value) for key, value in zip(USE_KEYS, use) if value is not None)
    flags = _flags(fields["State"])
    hardware = _hardware(*map(fields.get, _HARDWARE_KEYS))
    used_gpus = _used_gpus(fields, hardware.gpus or 0)
    shape = _shape(fields, hardware, used_gpus, holds, doubts)
    state = _state(flags)
    held_cpus = _held_cpus(shape, flags)
    if state.in_service and 0 < shape.cpus <= held_cpus:
        state = NodeState.RESERVED
    idle = max(shape.cpus - shape.used_cpus, 0)
    reserved = min(held_cpus, idle) if state.in_service else 0
    free = idle - reserved if state.in_service and not (shape.obstacle or shape.is_full) else 0
    is_reporting = state is not NodeState.DOWN and not shape.asleep and "Arch" in fields
    capacity = Capacity(shape.cpus, free, shape.cpus, free)
    return _Status(state, capacity, hardware, shape, reserved, used_gpus, is_reporting)


@lru_cache(maxsize=1024)
def _hardware(
    cpus: Optional[str],
    sockets: Optional[str],
    memory: Optional[str],
    system_memory: Optional[str],
    architecture: Optional[str],
    system: Optional[str],
    resources: Optional[str],
) -> Hardware:
    if cpus is None or sockets is None or memory is None:
        raise KeyError("CPUTot, Sockets or RealMemory")
    models = gres.gpus_by_model(resources or "")
    return Hardware(
        logical_cpus=count(cpus),
        # A node declared by its CPUs alone is given a socket for each.
        sockets=None if sockets == cpus != "1" else count(sockets),
        # 1 MB is what a node gets when slurm.conf does not say.
        memory=None if memory == "1" else count(memory),
        system_memory=megabytes(system_memory or "0"),
        architecture=architecture or None,
        os_family="linux" if system == "Linux" else None,
        gpus=sum(number for _, number in models),
        gpu_models=tuple((model, number) for model, number in models if model),
    )


def _shape(
    fields: scontrol.Fields,
    hardware: Hardware,
    used_gpus: Optional[int],
    holds: tuple[Hold, ...],
    doubts: tuple[Doubt, ...],
) -> Shape:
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
    return Shape(
        cpus=cpus,
        cpus_per_core=cpus_per_core,
        sockets=sockets,
        memory=max((hardware.memory or 1) - hardware.system_memory, 0),
        gpus=gpus,
        used_cpus=used_cpus,
        used_memory=count(fields.get("AllocMem", "0")),
        used_gpus=used_gpus,
        weight=count(fields.get("Weight", "1")),
        is_full="ALLOCATED" in flags,
        asleep=not flags.isdisjoint(_ASLEEP),
        obstacle=_obstacle(fields, flags, holds),
        holds=holds,
        doubts=doubts,
    )


def _obstacle(fields: scontrol.Fields, flags: frozenset[str], holds: Sequence[Hold]) -> str:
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


def _held_cpus(shape: Shape, flags: frozenset[str]) -> int:
    """By reservations that have begun."""
    active = [hold.cores for hold in shape.holds if hold.is_active]
    if not active:  # the flag alone means a reservation that is hidden from us
        return shape.cpus if "RESERVED" in flags else 0
    return sum(shape.cpus if cores is None else cores * shape.cpus_per_core for cores in active)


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
    # A node reboots only once it is idle, and takes jobs until then. `reboot ASAP` drains it too.
    if flags & {"MIXED", "ALLOCATED"}:
        flags -= {"REBOOT_REQUESTED", "REBOOT"}
    return frozenset(flags - _HARMLESS)


@lru_cache(maxsize=1024)
def _state(flags: frozenset[str]) -> NodeState:
    if flags & _DOWN or not flags:
        return NodeState.DOWN
    if flags - _WORKING - _ASLEEP:  # drained, in maintenance, or a flag that we do not know
        return NodeState.OFFLINE
    return NodeState.ASLEEP if flags & _ASLEEP else NodeState.UP
