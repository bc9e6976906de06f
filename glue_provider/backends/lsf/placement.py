"""What each host offers to a queue."""

import math
from collections.abc import Mapping

from glue_provider.backends.lsf import membership
from glue_provider.backends.lsf.membership import Groups
from glue_provider.backends.lsf.queues import LsfQueue
from glue_provider.model import UNLIMITED, Capacity, Node, tightest


def limits_hosts(queue: LsfQueue) -> bool:
    return queue.slots_per_host is not UNLIMITED or queue.slots_per_cpu is not None


def offers(
    queue: LsfQueue, nodes: Mapping[str, Node], groups: Groups, own_slots: Mapping[str, int]
) -> dict[str, Capacity]:
    """`own_slots` has what the queue's listed jobs use on each host."""
    allowed = membership.resolve(queue.hosts, groups)
    names = sorted(nodes.keys() - allowed.excluded if allowed.everyone else allowed.named & nodes.keys())
    if not limits_hosts(queue):
        return {name: nodes[name].capacity for name in names}
    # Slots that bjobs hides, or shows under a condensed group's name, can be on any host.
    elsewhere = max(queue.slots_in_use - sum(slots for host, slots in own_slots.items() if host in nodes), 0)
    return {name: _limited(queue, nodes[name], own_slots.get(name, 0) + elsewhere) for name in names}


def _limited(queue: LsfQueue, node: Node, own: int) -> Capacity:
    capacity = node.capacity
    slots = int(tightest(capacity.slots, queue.slots_per_host))
    if queue.slots_per_cpu is not None and (capacity.cpus or not queue.slots_per_cpu):
        slots = min(slots, math.ceil(round(queue.slots_per_cpu * capacity.cpus, 6)))
    free = min(capacity.free_slots, slots - min(own, node.used_cpus))
    return capacity._replace(slots=slots, free_slots=max(free, 0))
