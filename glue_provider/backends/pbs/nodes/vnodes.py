"""`pbsnodes`. Jobs are placed on vnodes, of which an OpenPBS host can have several and a Torque host has one."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Optional

from glue_provider.backends.pbs.commands import records as listing
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import Amounts, Capacity, Node, NodeState
from glue_provider.runner import CommandFailed, Output

_FULL = frozenset({"job-busy", "job-exclusive", "job-sharing", "busy"})
_RESERVED = frozenset({"resv-exclusive", "reserve"})
_DOWN = frozenset({"down", "state-unknown", "stale", "unresolvable", "unknown"})
_ARCHITECTURE = re.compile(r"(?:\b|_)(x86_64|aarch64|ppc64le|ppc64|i[3-6]86|riscv64|s390x)\b")  # linux_x86_64
_BEST_FIRST = list(NodeState)


@dataclass(frozen=True, eq=False)
class Vnode:
    host: str
    node: Node  # this vnode's own part
    record: PbsRecord
    size: Amounts
    used: Amounts
    jobs: Mapping[str, int]  # the slots of each job here, by its short ID

    @property
    def name(self) -> str:
        return self.record.name


def read_vnodes(output: Output, vnode_from: Callable[[PbsRecord], Vnode], notices: list[Notice]) -> list[Vnode]:
    try:
        records = listing.records(output, "", required="state")
    except CommandFailed:
        if re.search(r"no node list|node list is empty", output.stderr, re.IGNORECASE):
            return []
        raise
    if not records:
        raise ValueError("it is empty")
    vnodes, problems = [], []
    for record in records:
        try:
            vnodes.append(vnode_from(record))
        except KeyError as missing:
            problems.append(f"node {excerpt(record.name)} has no {missing}")
        except ValueError as error:
            problems.append(f"for node {excerpt(record.name)}, {error}")
    if not vnodes:
        raise ValueError(problems[0])
    if problems:
        message = f"{len(problems)} of the nodes in {output.name} cannot be read and are left out: {problems[0]}"
        notices.append(Notice("odd-row", message, "check that node's settings"))
    return vnodes


def state_of(record: PbsRecord) -> NodeState:
    flags = set(record["state"].lower().replace(",", " ").split())
    if flags & _DOWN or not flags:
        return NodeState.DOWN
    if flags - _FULL - _RESERVED - {"free"} or record.get("power_state", "Running") != "Running":
        return NodeState.OFFLINE
    return NodeState.RESERVED if flags & _RESERVED else NodeState.UP


def takes_more_work(record: PbsRecord) -> bool:
    """`free` only means "not full"."""
    return record["state"].lower() == "free" and record.get("power_state", "Running") == "Running"


def reason_for(record: PbsRecord, state: NodeState) -> str:
    return "" if state.in_service else record.get("comment") or record.get("note") or record["state"]


def architecture_in(text: str) -> Optional[str]:
    match = _ARCHITECTURE.search(text)
    return match[1] if match else None


def resources_offered(vnodes: Iterable[Vnode]) -> frozenset[str]:
    prefix = "resources_available."
    settings: set[str] = set().union(*(vnode.record for vnode in vnodes))
    return frozenset(setting.removeprefix(prefix) for setting in settings if setting.startswith(prefix))


def by_host(vnodes: Iterable[Vnode]) -> dict[str, list[Vnode]]:
    parts: dict[str, list[Vnode]] = {}
    for vnode in vnodes:
        parts.setdefault(vnode.host, []).append(vnode)
    return parts


def hosts(vnodes: Iterable[Vnode]) -> tuple[Node, ...]:
    return tuple(_merged(host, [vnode.node for vnode in parts]) for host, parts in by_host(vnodes).items())


def capacities(vnodes: Iterable[Vnode]) -> dict[str, Capacity]:
    return {host: _combined([vnode.node for vnode in parts]) for host, parts in by_host(vnodes).items()}


def _combined(parts: Sequence[Node]) -> Capacity:
    if len(parts) == 1:
        return parts[0].capacity
    return Capacity(*map(sum, zip(*(part.capacity for part in parts))))


def _merged(host: str, parts: list[Node]) -> Node:
    if len(parts) == 1:
        return parts[0] if parts[0].name == host else parts[0]._replace(name=host)
    # The parent vnode often has no CPUs, and then its state says nothing about the work that the host can do.
    working = [part for part in parts if part.capacity.cpus] or parts
    state = min((part.state for part in working), key=_BEST_FIRST.index)

    def total(figure: str) -> Optional[int]:
        return sum(getattr(part.hardware, figure) or 0 for part in parts) or None

    return working[0]._replace(
        name=host,
        state=state,
        capacity=_combined(parts),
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
