"""What a real job asks for besides CPUs, memory, GPUs and time, and what that means for a partition and its nodes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.jobs.cells import Features, features_in
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, MemorySetting, Partition
from glue_provider.backends.slurm.rivals.ends import nodes_in
from glue_provider.model import JobRequest

EXCLUSIVE = ("NODE", "TOPO", "USER", "MCS")  # what a job can keep to itself
YES = "yes"


class JobOptions(NamedTuple):
    """All are text, and empty if the job does not set them. The state keeps them under these names."""

    account: str = ""
    qos: str = ""
    nodes: str = ""  # their number
    is_uneven: str = ""  # Slurm decides how many of its CPUs are on each of its nodes
    threads_per_core: str = ""
    needs_threads: str = ""  # nodes with fewer on each core will not do
    is_placed_by_socket: str = ""
    exclusive: str = ""  # one of EXCLUSIVE
    all_memory: str = ""
    features: str = ""
    gres: str = ""  # on each node, such as gres/gpu:a100=1,gres/scratch=50
    licences: str = ""
    disk: str = ""  # MB that a node must have
    required: str = ""  # a range of nodes
    excluded: str = ""  # likewise
    reservation: str = ""
    is_heterogeneous: str = ""

    @classmethod
    def of(cls, request: JobRequest) -> "JobOptions":
        return cls._make(map(request.option, cls._fields))

    def as_pairs(self) -> tuple[tuple[str, str], ...]:
        """For JobRequest.options."""
        return tuple(pair for pair in zip(self._fields, self) if pair[1])

    @property
    def number_of_nodes(self) -> int:
        return int(self.nodes or 1)

    def suitable(self, nodes: Sequence[SlurmNode]) -> Sequence[SlurmNode]:
        """Those on which the job could ever run, if they are large enough."""
        if not (self.features or self.gres or self.disk or self.required or self.excluded or self.needs_threads):
            return nodes
        features, further = features_in(self.features) or (), tres.amounts(self.gres).items()
        required, excluded, disk = set(nodes_in(self.required)), set(nodes_in(self.excluded)), int(self.disk or 0)
        threads = int(self.threads_per_core) if self.needs_threads else 1
        return [
            node
            for node in nodes
            if has_all(node, features, further)
            and node.resources.disk >= disk
            and node.resources.cpus_per_core >= threads
            and node.node.name not in excluded
            and (node.node.name in required or not self.required)
        ]


def has_all(node: SlurmNode, features: Features, further: Iterable[tuple[str, int]]) -> bool:
    has_features = all(not choices.isdisjoint(node.node.properties) for choices in features)
    return has_features and all(node.resources.size_of(name) >= amount for name, amount in further)


def as_asked(partition: Partition, exclusive: str, memory_per_cpu: int, all_memory: bool) -> Partition:
    """The partition, as if these options of a job were its settings."""
    sharing = partition.sharing
    if exclusive in ("NODE", "TOPO") and sharing.unit is not AllocationUnit.NODE:
        sharing = sharing._replace(unit=AllocationUnit.NODE, unit_source="--exclusive")
    if exclusive in ("USER", "MCS"):
        sharing = sharing._replace(one_user_per_node=True)
    if memory_per_cpu or all_memory:
        memory = MemorySetting() if all_memory else MemorySetting(per_cpu=memory_per_cpu)
        partition = replace(partition, default_memory=memory, memory_per_gpu=0)
    return replace(partition, sharing=sharing)
