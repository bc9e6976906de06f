"""`pbsnodes`. Jobs are placed on vnodes, of which an OpenPBS host can have several and a Torque host has one."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.backends.pbs import listing
from glue_provider.backends.pbs.listing import Record
from glue_provider.backends.units import count, load_average
from glue_provider.model import Capacity, Hardware, Load, Node, NodeState
from glue_provider.runner import CommandFailed, Output

_FULL = frozenset({"job-busy", "job-exclusive", "job-sharing", "busy"})
_RESERVED = frozenset({"resv-exclusive", "reserve"})
_DOWN = frozenset({"down", "state-unknown", "stale", "unresolvable", "unknown"})
_ARCHITECTURE = re.compile(r"\b(x86_64|aarch64|ppc64le|ppc64|i[3-6]86|riscv64|s390x)\b")
_BEST_FIRST = list(NodeState)


class Vnode(NamedTuple):
    host: str
    node: Node  # this vnode's own part
    record: Record


def read_vnodes(output: Output, torque: bool) -> list[Vnode]:
    try:
        records = listing.records(output, "", required="state")
    except CommandFailed:
        if re.search(r"no node list|node list is empty", output.stderr, re.IGNORECASE):
            return []
        raise
    if not records:
        raise ValueError("it is empty")
    return [_torque_node(record) if torque else _openpbs_vnode(record) for record in records]


def hosts(vnodes: Sequence[Vnode]) -> list[Node]:
    parts: dict[str, list[Node]] = {}
    for vnode in vnodes:
        parts.setdefault(vnode.host, []).append(vnode.node)
    return [_merged(host, nodes) for host, nodes in parts.items()]


def combined(capacities: Sequence[Capacity]) -> Capacity:
    return capacities[0] if len(capacities) == 1 else Capacity(*map(sum, zip(*capacities)))


def _state(record: Record) -> tuple[NodeState, bool]:
    """The state, and whether the node takes more work. `free` only means "not full"."""
    flags = {flag.lower() for flag in record.names("state")}
    if flags & _DOWN or not flags:
        return NodeState.DOWN, False
    if flags - _FULL - _RESERVED - {"free"} or record.get("power_state", "Running") != "Running":
        return NodeState.OFFLINE, False
    return (NodeState.RESERVED, False) if flags & _RESERVED else (NodeState.UP, flags == {"free"})


def _reason(record: Record, state: NodeState) -> str:
    return "" if state.in_service else record.get("comment") or record.get("note") or record["state"]


def _openpbs_vnode(record: Record) -> Vnode:
    def own(resource: str, kind: str = "available") -> Optional[str]:
        # `@other` points at a vnode that holds the resource, and where it is counted.
        value = record.get(f"resources_{kind}.{resource}")
        return None if value is None or value.startswith("@") else value

    def assigned(resource: str) -> int:
        return max(int(own(resource, "assigned") or 0), 0) if own(resource) else 0

    state, has_room = _state(record)
    cpus, used = count(own("ncpus") or "0"), assigned("ncpus")
    memory, virtual = (listing.size(text) if (text := own(name)) else None for name in ("mem", "vmem"))
    held_whole = used > 0 and record.get("sharing", "").startswith("force_excl")
    free = max(cpus - used, 0) if has_room and not held_whole else 0
    system = record.get("resources_available.arch", "")
    architecture = _ARCHITECTURE.search(system.replace("linux_", "linux "))
    node = Node(
        name=record.name,
        hostname=record.get("Mom", "").partition(",")[0],
        state=state,
        capacity=Capacity(cpus, free, cpus, free),
        hardware=Hardware(
            logical_cpus=cpus or None,
            memory=memory or None,
            virtual_memory=virtual or None,
            architecture=architecture[0] if architecture else None,
            os_family="linux" if system.startswith("linux") else None,
            gpus=count(own("ngpus") or "0"),
        ),
        used_cpus=used,
        used_gpus=assigned("ngpus"),
        properties=frozenset(record.names("resources_available.Qlist")),
        reason=_reason(record, state),
    )
    return Vnode(record.get("resources_available.host", record.name), node, record)


def _torque_node(record: Record) -> Vnode:
    state, has_room = _state(record)
    # A message in the middle can hold commas and equals signs; the MoM's own items have plain values.
    items = re.findall(r"(?:^|,)(\w+)=([^,]*)", record.get("status", ""))
    status = dict(items)
    slots = count(record["np"])
    used = sum(map(listing.slots_in, re.findall(r"(?:^|,) *(\d+(?:[-,]\d+)*)/", record.get("jobs", ""))))
    cpus = min(slots, int(status["ncpus"])) if re.fullmatch(r"[1-9][0-9]{0,6}", status.get("ncpus", "")) else slots
    memory, virtual = (_reported_size(status.get(key, "")) for key in ("physmem", "totmem"))
    architecture = _ARCHITECTURE.search(status.get("uname", ""))
    models = re.findall(r"gpu_product_name=([^;,]+)", record.get("gpu_status", ""))
    node = Node(
        name=record.name,
        state=state,
        capacity=Capacity(cpus, max(cpus - used, 0) * has_room, slots, max(slots - used, 0) * has_room),
        hardware=Hardware(
            logical_cpus=cpus if memory else None,
            sockets=count(record.get("total_sockets", "0")) or None,
            memory=memory,
            virtual_memory=virtual,
            architecture=architecture[0] if architecture else None,
            os_family="linux" if status.get("uname", "").startswith("Linux") else None,
            gpus=count(record.get("gpus", "0")),
            gpu_models=tuple((model, models.count(model)) for model in sorted(set(models))),
        ),
        used_cpus=used,
        # A node that is down keeps its last status line.
        load=Load() if state is NodeState.DOWN else Load(last_1=load_average(status.get("loadave", ""))),
        properties=frozenset(record.names("properties")),
        reason=_reason(record, state),
    )
    return Vnode(record.name, node, record)


def _reported_size(text: str) -> Optional[int]:
    """A MoM that cannot measure something reports `? ` and an error number."""
    try:
        return listing.size(text) or None
    except ValueError:
        return None


def _merged(host: str, parts: list[Node]) -> Node:
    if len(parts) == 1:
        return replace(parts[0], name=host)
    # The parent vnode often has no CPUs, and then its state says nothing about the work that the host can do.
    working = [part for part in parts if part.capacity.cpus] or parts
    state = min((part.state for part in working), key=_BEST_FIRST.index)

    def total(figure: str) -> Optional[int]:
        return sum(getattr(part.hardware, figure) or 0 for part in parts) or None

    return replace(
        working[0],
        name=host,
        state=state,
        capacity=combined([part.capacity for part in parts]),
        hardware=working[0].hardware._replace(
            logical_cpus=total("logical_cpus"),
            memory=total("memory"),
            virtual_memory=total("virtual_memory"),
            gpus=total("gpus") or 0,
        ),
        used_cpus=sum(part.used_cpus for part in parts),
        used_gpus=sum(part.used_gpus or 0 for part in parts),
        properties=frozenset().union(*(part.properties for part in parts)),
        reason=next((part.reason for part in working if part.reason), ""),
    )
