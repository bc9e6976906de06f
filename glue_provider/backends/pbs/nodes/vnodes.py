"""Jobs are placed on vnodes, of which an OpenPBS host can have several and a Torque host has one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Optional

from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.model import Amounts, Node, NodeState

_FULL = frozenset({"job-busy", "job-exclusive", "job-sharing", "busy"})
_RESERVED = frozenset({"resv-exclusive", "reserve"})
_DOWN = frozenset({"down", "state-unknown", "stale", "unresolvable", "unknown"})
_ARCHITECTURE = re.compile(r"(?:\b|_)(x86_64|aarch64|ppc64le|ppc64|i[3-6]86|riscv64|s390x)\b")  # linux_x86_64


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


def part_name(vnode: Vnode, of_its_host: Sequence[Vnode]) -> str:
    """For a Place or a Plan. It is the same on hosts that are alike, so that their places can be merged."""
    return str(of_its_host.index(vnode)) if len(of_its_host) > 1 else ""


def by_host(vnodes: Iterable[Vnode]) -> dict[str, list[Vnode]]:
    parts: dict[str, list[Vnode]] = {}
    for vnode in vnodes:
        parts.setdefault(vnode.host, []).append(vnode)
    return parts
