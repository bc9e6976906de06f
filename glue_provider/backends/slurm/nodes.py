"""`scontrol show node`."""

import re
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import scontrol
from glue_provider.backends.slurm.reservations import Reservations
from glue_provider.backends.units import count, load_average, megabytes
from glue_provider.model import Capacity, Hardware, Load, Node, NodeState
from glue_provider.runner import Output

_FREE_TEXT = re.compile(r" (?:Reason|Comment|Extra)=")
_REASON = re.compile(r" Reason=(.*?)(?: \[[^\s\[]+@[^\s\]]+\]| (?:Comment|Extra)=|$)", re.MULTILINE)
# Until 21.08 some flags were marks after the state.
_MARKS = {"*": "NOT_RESPONDING", "~": "POWERED_DOWN", "#": "POWERING_UP", "%": "POWERING_DOWN", "-": "PLANNED"}
_WORKING = frozenset({"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "RESERVED"})
_TAKEN = ("ALLOCATED", "COMPLETING")
_HARMLESS = frozenset({"", "CLOUD", "DYNAMIC", "DYNAMIC_NORM", "DYNAMIC_FUTURE"})
_ASLEEP = frozenset({"POWERED_DOWN", "POWER", "POWERING_UP"})
_DOWN = frozenset({"DOWN", "NOT_RESPONDING", "UNKNOWN", "FAIL", "FAILING", "ERROR", "INVALID_REG", "INVAL"})


class SlurmNode(NamedTuple):
    node: Node
    partitions: list[str]
    threads_per_core: int
    spare_memory: Optional[int]  # None where Slurm does not count memory


def read_nodes(output: Output, reservations: Reservations, counts_memory: bool) -> list[SlurmNode]:
    nodes = {}
    for record in scontrol.records(output, "NodeName=", "No nodes"):
        free_text = _FREE_TEXT.search(record)
        fields = scontrol.fields(record[: free_text.start()] if free_text else record)
        if "FUTURE" not in _flags(fields["State"]):
            reason = free_text and _REASON.match(record, free_text.start())
            nodes[fields["NodeName"]] = _node(fields, reason[1] if reason else "", reservations, counts_memory)
    return list(nodes.values())


def _node(fields: scontrol.Fields, reason: str, reservations: Reservations, counts_memory: bool) -> SlurmNode:
    name = fields["NodeName"]
    threads = count(fields["ThreadsPerCore"])
    hardware = _hardware(fields)
    if "CPUEfctv" in fields:
        cpus = count(fields["CPUEfctv"])
    else:
        cpus = max(count(fields["CPUTot"]) - count(fields.get("CoreSpecCount", "0")) * threads, 0)
    used = count(fields["CPUAlloc"])
    idle = max(cpus - used, 0)

    flags = _flags(fields["State"])
    state = _state(flags)
    # The flag alone means a reservation that we may not see; 20.11 has no flag on a busy node.
    held_cores = reservations.held_cores.get(name, None if "RESERVED" in flags else 0)
    if state.in_service and (held_cores is None or 0 < cpus <= held_cores * threads):
        state = NodeState.RESERVED
    reserved = min((held_cores or 0) * threads, idle) if state.in_service else 0
    owned = used > 0 and any(fields.get(key, "") not in scontrol.NOTHING for key in ("Owner", "MCS_label"))
    # Slurm starts nothing on a node until the jobs that are ending there have gone.
    free = idle - reserved if state.in_service and not owned and flags.isdisjoint(_TAKEN) else 0
    spare_memory = None
    if counts_memory:  # suspended jobs keep theirs
        spare_memory = max(count(fields["RealMemory"]) - hardware.system_memory - count(fields.get("AllocMem", "0")), 0)

    reporting = state is not NodeState.DOWN and not flags & _ASLEEP and "Arch" in fields
    free_memory = fields.get("FreeMem", "")
    node = Node(
        name=name,
        hostname=fields.get("NodeHostName", ""),
        state=state,
        capacity=Capacity(cpus, free, cpus, 0 if spare_memory == 0 else free),
        hardware=hardware,
        used_cpus=used,
        reserved_cpus=reserved,
        used_gpus=_used_gpus(fields) if hardware.gpus else 0,
        load=Load(last_5=load_average(fields.get("CPULoad", ""))) if reporting else Load(),
        free_memory=int(free_memory) if reporting and free_memory.isdigit() else None,
        properties=_features(fields.get("AvailableFeatures", "")),
        reason="" if reason in scontrol.NOTHING else reason,
    )
    return SlurmNode(node, scontrol.names(fields.get("Partitions", "")), threads, spare_memory)


def _hardware(fields: scontrol.Fields) -> Hardware:
    models = _gpus(fields.get("Gres", ""))
    return Hardware(
        logical_cpus=count(fields["CPUTot"]),
        # A node declared by its CPUs alone is given a socket for each.
        sockets=None if fields["Sockets"] == fields["CPUTot"] != "1" else count(fields["Sockets"]),
        # 1 MB is what a node gets when slurm.conf does not say.
        memory=None if fields["RealMemory"] == "1" else count(fields["RealMemory"]),
        system_memory=megabytes(fields.get("MemSpecLimit", "0")),
        architecture=fields.get("Arch") or None,
        os_family="linux" if fields.get("OS") == "Linux" else None,
        gpus=sum(number for _, number in models),
        gpu_models=tuple(model for model in models if model[0]),
    )


def _used_gpus(fields: scontrol.Fields) -> Optional[int]:
    if fields.get("GresUsed", "") in scontrol.NOTHING:
        return None
    return sum(number for _, number in _gpus(fields["GresUsed"]))


@lru_cache(maxsize=1024)
def _gpus(gres: str) -> tuple[tuple[str, int], ...]:
    """Models and numbers from `gpu:a100:2(S:0,1),gpu:1,scratch:100G`."""
    found: dict[str, int] = {}
    for item in re.sub(r"\([^)]*\)", "", gres).split(","):
        kind, *parts = (part for part in item.split(":") if part != "no_consume")
        if kind == "gpu":
            number = count(parts.pop()) if parts and parts[-1].isdigit() else 1
            model = parts[0] if parts else ""
            found[model] = found.get(model, 0) + number
    return tuple(sorted(pair for pair in found.items() if pair[1]))


@lru_cache(maxsize=1024)
def _features(text: str) -> frozenset[str]:
    return frozenset(scontrol.names(text))


@lru_cache(maxsize=1024)
def _flags(state: str) -> frozenset[str]:
    marks = {flag for mark, flag in _MARKS.items() if mark in state}
    return frozenset(re.sub(r"[-*~#%]", "", state).split("+")) - _HARMLESS | marks


def _state(flags: frozenset[str]) -> NodeState:
    if flags & _DOWN or not flags:
        return NodeState.DOWN
    if flags - _WORKING - _ASLEEP:  # drained, in maintenance, or a flag that we do not know
        return NodeState.OFFLINE
    return NodeState.ASLEEP if flags & _ASLEEP else NodeState.UP
