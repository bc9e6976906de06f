"""Vnodes, added up by host."""

from collections.abc import Iterable, Sequence
from typing import Optional

from glue_provider.backends.pbs.nodes.vnodes import Vnode, by_host
from glue_provider.model import Capacity, Node, NodeState

_BEST_FIRST = list(NodeState)


def hosts_of(vnodes: Iterable[Vnode]) -> tuple[Node, ...]:
    return tuple(_host(host, [vnode.node for vnode in parts]) for host, parts in by_host(vnodes).items())


def capacities(vnodes: Iterable[Vnode]) -> dict[str, Capacity]:
    return {host: _capacity([vnode.node for vnode in parts]) for host, parts in by_host(vnodes).items()}


def _capacity(parts: Sequence[Node]) -> Capacity:
    if len(parts) == 1:  # a new one for each node in each queue would fill the memory
        return parts[0].capacity
    return Capacity(*map(sum, zip(*(part.capacity for part in parts))))


def _host(host: str, parts: list[Node]) -> Node:
    if len(parts) == 1:
        return parts[0]._replace(name=host)
    # The parent vnode often has no CPUs, and then its state says nothing about the work that the host can do.
    working = [part for part in parts if part.capacity.cpus] or parts
    state = min((part.state for part in working), key=_BEST_FIRST.index)

    def total(figure: str) -> Optional[int]:
        return sum(getattr(part.hardware, figure) or 0 for part in parts) or None

    return working[0]._replace(
        name=host,
        state=state,
        capacity=_capacity(parts),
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
