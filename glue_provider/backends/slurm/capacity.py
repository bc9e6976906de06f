"""What a partition's nodes offer to its jobs. A free slot is room for a job that asks for nothing."""

from collections.abc import Mapping, Sequence
from typing import Optional

from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.partitions import Partition
from glue_provider.model import Capacity, Node


def slots(partition: Partition, node: Node) -> int:
    most = node.capacity.slots
    if isinstance(partition.max_cpus_per_node, int):
        most = min(most, partition.max_cpus_per_node)
    if isinstance(partition.max_cpus_per_socket, int) and node.hardware.sockets:
        most = min(most, partition.max_cpus_per_socket * node.hardware.sockets)
    return most


def offers(
    partition: Partition, nodes: Sequence[SlurmNode], booked: Mapping[str, Optional[int]], running_cpus: Optional[int]
) -> dict[str, Capacity]:
    """`booked` has the cores (None: all) of reservations that would begin before a new job ends."""
    takes_small_jobs = not partition.private and partition.min_nodes <= 1
    offered = {}
    for node, _, threads, spare_memory in nodes:
        cpus, free_cpus, _, free = node.capacity
        most = slots(partition, node)
        if most < cpus:
            # Slurm does not say whose jobs use a node: suppose this partition's, as far as it has any.
            own_use = node.used_cpus if running_cpus is None else min(node.used_cpus, running_cpus)
            free = min(free, most - own_use)
        if spare_memory is not None and partition.default_memory:
            free = min(free, spare_memory // partition.default_memory)
        cores = booked.get(node.name, 0)
        if cores != 0:
            free = 0 if cores is None or partition.whole_nodes else min(free, free_cpus - cores * threads)
        if partition.needs_idle_nodes and (node.used_cpus or node.reserved_cpus):
            free = free_cpus = 0
        if partition.whole_nodes:
            free = min(free, 1)
        offered[node.name] = Capacity(cpus, free_cpus, most, max(free, 0) if takes_small_jobs else 0)
    return offered
