"""A queue's memory and GPUs, and the times at which all its nodes are in maintenance."""

from collections.abc import Iterable, Sequence
from typing import Optional

from glue_provider.common.figures import total
from glue_provider.model import GPUS, Node, Queue, Snapshot
from glue_provider.site.view import Maintenance


def free_gpus(node: Node, free_cpus: int) -> Optional[int]:
    """Without a CPU to go with it, a GPU cannot be had."""
    if not node.hardware.gpus or not free_cpus:
        return 0
    if node.used_gpus is None:
        return None if node.used_cpus else node.hardware.gpus
    return max(node.hardware.gpus - node.used_gpus, 0)


class Inventory:
    """What the nodes have. Each is looked at once, however many queues it is in."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._with_gpus = {node.name: node for node in nodes if node.hardware.gpus}
        self._memory = {
            node.name: node.hardware.memory - node.hardware.system_memory if node.hardware.memory else 0
            for node in nodes
        }

    def is_any_in_service(self, names: Iterable[str]) -> bool:
        return any(self._nodes[name].state.in_service for name in names)

    def largest_memory(self, names: Iterable[str]) -> int:
        """That jobs can have. 0 if it is not known."""
        return max(map(self._memory.__getitem__, names), default=0)

    def gpus_of(self, queue: Queue) -> tuple[Optional[int], Optional[int]]:
        """How many are free, and the most that one job can have on one node. None for a queue without GPUs."""
        nodes = [self._with_gpus[name] for name in self._with_gpus.keys() & queue.nodes.keys()]
        if not nodes:
            return None, None
        caps = [cap.limit for cap in queue.caps if cap.measure.resource == GPUS and cap.owners is None]
        most = min([max(node.hardware.gpus or 0 for node in nodes), *caps])
        return total(free_gpus(node, queue.nodes[node.name].free_cpus) for node in nodes), most


def maintenance(queue: Queue, snapshot: Snapshot) -> tuple[Maintenance, ...]:
    return tuple(
        Maintenance(each.name, each.start or snapshot.taken_at, each.end)
        for each in snapshot.reservations or ()
        if each.is_maintenance and queue.nodes and queue.nodes.keys() <= set(each.nodes)
    )
