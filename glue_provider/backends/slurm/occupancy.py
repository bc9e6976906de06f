"""Whose jobs are on which node. That matters under MaxCPUsPerNode, OverSubscribe and caps on nodes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.holders import ByHolder, Holder
from glue_provider.backends.slurm.listing import Allocation
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.partitions import Partition, Unit
from glue_provider.common import nodesets
from glue_provider.model import JobState, JobTally


class Company(NamedTuple):
    """The running jobs on one node, as one partition sees them."""

    own_cores: tuple[int, ...] = ()  # of each of its own jobs
    has_others: bool = False
    obstacle: str = ""


ALONE = Company()


def placement_matters(partition: Partition) -> bool:
    sharing = partition.sharing
    return partition.limits_cpus_per_node or sharing.is_forced or sharing.jobs_per_core > 1


class Occupancy:
    """Without `allocations`, it supposes the worst that the `tallies` allow. Those are None if jobs are hidden."""

    def __init__(
        self,
        partitions: Sequence[Partition],
        nodes: Sequence[SlurmNode],
        allocations: Optional[Mapping[Allocation, int]],
        tallies: Optional[Sequence[JobTally]],
    ) -> None:
        self._partitions = {partition.name: partition for partition in partitions}
        self._nodes = nodes
        self._allocations = allocations
        self._jobs = ByHolder(allocations or ())
        self._tallies = tallies
        self.matters = any(map(placement_matters, partitions))

    def company(self, node: SlurmNode, partition: Partition) -> Company:
        if not node.shape.used_cpus:
            return ALONE
        cores_by_partition = self._cores_by_node.get(node.node.name) or self._worst_case(node)
        others = [self._partitions[name] for name in cores_by_partition if name != partition.name]
        obstacles = (_conflict(partition, other) for other in others)
        obstacle = next(filter(None, obstacles), "")
        if not (obstacle or placement_matters(partition)):
            return ALONE
        return Company(tuple(cores_by_partition.get(partition.name, ())), bool(others), obstacle)

    def nodes_in_use(self, holder: Holder, each: str) -> Optional[dict[str, frozenset[str]]]:
        """By the jobs that count towards the caps of `holder`: by `user` or `account`, or else under ""."""
        if self._allocations is None:
            return None
        found: dict[str, set[str]] = defaultdict(set)
        for job in self._jobs.of(holder):
            if holder.covers(job.qos, [job.partition]):
                found[getattr(job, each) if each else ""].update(_expand(job.nodes))
        return {who: frozenset(nodes) for who, nodes in found.items()}

    @cached_property
    def first_choices(self) -> frozenset[str]:
        """Slurm prefers a node that a cap already covers, but only if no other node has a lower Weight."""
        lowest: dict[str, int] = {}
        for _, partitions, shape in self._nodes:
            for name in partitions:
                lowest[name] = min(lowest.get(name, shape.weight), shape.weight)
        return frozenset(
            node.name for node, partitions, shape in self._nodes if all(shape.weight == lowest[n] for n in partitions)
        )

    @cached_property
    def _cores_by_node(self) -> dict[str, dict[str, list[int]]]:
        """For each partition there, the cores of each job."""
        shapes = {each.node.name: each.shape for each in self._nodes}
        found: dict[str, dict[str, list[int]]] = {}
        for job, jobs in (self._allocations or {}).items():
            if not job.is_running or job.partition not in self._partitions:
                continue
            nodes = _expand(job.nodes)
            most_on_one = job.cpus - len(nodes) + 1  # squeue does not say how a job's CPUs are spread
            for node in filter(shapes.__contains__, nodes):
                cores = min(shapes[node].cores_for(most_on_one), shapes[node].used_cores)
                found.setdefault(node, {}).setdefault(job.partition, []).extend([cores] * jobs)
        return found

    def _worst_case(self, node: SlurmNode) -> dict[str, list[int]]:
        """Any partition of the node that has running jobs could have them here."""
        found = {}
        for name in filter(self._partitions.__contains__, node.partitions):
            sharing = self._partitions[name].sharing
            cores = node.shape.used_cores * sharing.running_jobs_per_core
            if self._tallies is not None:
                cpus = self._running_cpus[name]
                cores = min(cores, cpus if sharing.unit is Unit.CPU else node.shape.cores_for(cpus))
            if cores:
                found[name] = [1] * cores
        return found

    @cached_property
    def _running_cpus(self) -> Counter[str]:
        cpus: Counter[str] = Counter()
        for tally in self._tallies or ():
            if tally.kind.state is JobState.RUNNING:
                cpus[tally.kind.queues[0]] += tally.cpus or 0
        return cpus


def _conflict(partition: Partition, other: Partition) -> str:
    """Slurm does not mix jobs that share their cores with jobs that do not."""
    conflicts = not other.sharing.is_forced if partition.sharing.is_forced else other.sharing.jobs_per_core > 1
    return f"the node runs jobs of partition {other.name}, which has another OverSubscribe" if conflicts else ""


def _expand(node_range: str) -> Sequence[str]:
    if "[" in node_range or "," in node_range:
        return nodesets.expand(node_range)
    return (node_range,) if node_range else ()
