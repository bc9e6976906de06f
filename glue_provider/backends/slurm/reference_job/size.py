"""What Slurm gives the reference job on a node, after its defaults and its rounding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import billing, tres
from glue_provider.backends.slurm.nodes import NodeResources, SlurmNode
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import NOTHING, JobRequest


class Grant(NamedTuple):
    """`cores` are blocked on the node. The others are what limits count."""

    cores: int
    cpus: int
    memory: int  # 0 where Slurm does not count it
    gpus: int
    billing: int
    further: tuple[tuple[str, int], ...] = ()  # models of GPU, other GRES and licences, by their names in limits

    @property
    def tres(self) -> Mapping[str, int]:
        return {
            tres.CPU: self.cpus,
            tres.MEM: self.memory,
            tres.NODE: 1,
            tres.GPU: self.gpus,
            tres.BILLING: self.billing,
            **dict(self.further),
        }


class JobSizing:
    """The reference job's size on each of its nodes, in one partition."""

    def __init__(
        self,
        partition: Partition,
        request: JobRequest,
        conf: SlurmConf,
        nodes: Sequence[SlurmNode],
        further: tres.Tres = NOTHING,
        threads_per_core: int = 0,
    ) -> None:
        """`further` is as in Grant. `threads_per_core` is 0 if the job uses all of them."""
        self.further = further
        self.threads_per_core = threads_per_core
        self.gpus = request.gpus or 0
        # Slurm's guess of what a job asks for if nothing sets its memory
        self.first_node_memory = nodes[0].resources.memory if nodes else 0
        self._partition = partition
        self._request = request
        self._priority_flags = conf.words("PriorityFlags")

    @property
    def memory_per_node(self) -> Optional[int]:
        """None if the job's memory goes by its CPUs, or if nothing sets it."""
        if self._request.memory:
            return self._request.memory
        if self.gpus and self._partition.memory_per_gpu:
            return self.gpus * self._partition.memory_per_gpu
        default = self._partition.default_memory.per_node
        return default if isinstance(default, int) else None

    @property
    def memory_per_cpu(self) -> Optional[int]:
        default = self._partition.default_memory.per_cpu
        if self.memory_per_node or not isinstance(default, int):
            return None
        return _divide_up(default, self._cpus_for(default))

    @property
    def cpus(self) -> int:
        """Before rounding. A job with more memory than MaxMemPerCPU allows is given further CPUs."""
        cpus = max(self._request.cpus or 1, self.gpus * self._partition.cpus_per_gpu)
        if self.memory_per_node:
            return max(cpus, self._cpus_for(self.memory_per_node))
        default = self._partition.default_memory.per_cpu
        if isinstance(default, int):
            return cpus * self._cpus_for(default)
        return max(cpus, self._cpus_for(self.first_node_memory))

    @property
    def origin(self) -> str:
        clauses = []
        if self._partition.sharing.unit is not AllocationUnit.CPU:
            clauses.append(
                f"{self._partition.sharing.unit_source} gives it whole {self._partition.sharing.unit.value}s"
            )
        if self.takes_all_memory:
            clauses.append("with no DefMemPerCPU or DefMemPerNode, it gets all the memory of a node")
        return "; ".join(clauses)

    @property
    def takes_all_memory(self) -> bool:
        return self._partition.sharing.counts_memory and not (self.memory_per_node or self.memory_per_cpu)

    def memory_asked(self, cpus: int, node_memory: int) -> int:
        return self.memory_per_node or (self.memory_per_cpu or 0) * cpus or node_memory

    def billing(self, cpus: int, memory: int, gpus: int) -> int:
        job = {tres.CPU: cpus, tres.MEM: memory, tres.NODE: 1, tres.GPU: gpus, **self.further}
        return billing.cost(job, self._partition.billing_weights, self._priority_flags)

    def grant(self, node: NodeResources) -> Grant:
        unit = self._partition.sharing.unit
        cores, gpus, further = node.cores_for(self.cpus, self.threads_per_core), self.gpus, self.further
        if unit is AllocationUnit.SOCKET:
            cores_per_socket = max(_divide_up(node.cores, node.sockets), 1)
            cores = _divide_up(cores, cores_per_socket) * cores_per_socket
        elif unit is AllocationUnit.NODE:
            cores, gpus = max(cores, node.cores), max(gpus, node.gpus)
            further = {name: max(amount, node.size_of(name)) for name, amount in further.items()}
        cpus = self.cpus if unit is AllocationUnit.CPU else cores * node.cpus_per_core
        memory = self.memory_asked(cpus, node.memory) if self._partition.sharing.counts_memory else 0
        return Grant(cores, cpus, memory, gpus, self.billing(cpus, memory, gpus), tuple(further.items()))

    def _cpus_for(self, memory: int) -> int:
        most = self._partition.max_memory.per_cpu
        return _divide_up(memory, most) if isinstance(most, int) else 1


def _divide_up(number: int, divisor: int) -> int:
    return -(-number // divisor)
