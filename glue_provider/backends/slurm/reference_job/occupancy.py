"""Whose jobs are on which node. That matters under MaxCPUsPerNode, OverSubscribe and caps on nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import squeue
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.common import nodesets
from glue_provider.model import Cap, JobKind, JobState


class Allocation(NamedTuple):
    """Where a job that has started is."""

    kind: JobKind
    nodes: str  # a range, such as wn[01-04]
    cpus: int
    threads_per_core: int  # that it uses; 0 for all


class JobsOnNode(NamedTuple):
    """The running jobs on one node, as one partition sees them."""

    own_cores: tuple[int, ...] = ()  # of each of its own jobs
    has_others: bool = False
    obstacle: str = ""


class SlurmOccupancy:
    """Where we do not see the jobs on a busy node, it supposes the worst."""

    def __init__(
        self, partitions: Sequence[Partition], nodes: Sequence[SlurmNode], jobs: Optional[Mapping[Allocation, int]]
    ) -> None:
        """`jobs` is None if they are hidden."""
        self._partitions = {partition.name: partition for partition in partitions}
        self._nodes = nodes
        self._jobs = jobs
        self._matters = any(map(_placement_matters, partitions))

    def jobs_on(self, node: SlurmNode, partition: Partition) -> JobsOnNode:
        """No jobs, if it is enough to know how many of the node's CPUs are in use."""
        if not (self._matters and node.resources.used_cpus):
            return JobsOnNode()
        cores_by_partition = self._cores_by_node.get(node.node.name) or self._worst_case(node)
        others = [self._partitions[name] for name in cores_by_partition if name != partition.name]
        obstacles = (_conflict(partition, other) for other in others)
        obstacle = next(filter(None, obstacles), "")
        if not (obstacle or _placement_matters(partition)):
            return JobsOnNode()
        return JobsOnNode(tuple(cores_by_partition.get(partition.name, ())), bool(others), obstacle)

    def nodes_in_use(self, cap: Cap) -> Optional[dict[str, frozenset[str]]]:
        """By the jobs that count towards it, for each share. None if that is not known."""
        if self._jobs is None:
            return None
        candidates: Iterable[Allocation] = self._jobs
        if cap.owners is not None:
            candidates = (job for account in cap.owners.accounts for job in self._by_account.get(account, ()))
        found: dict[str, set[str]] = defaultdict(set)
        for job in candidates:
            if cap.counts(job.kind):
                if job.nodes == squeue.UNKNOWN:
                    return None
                found[cap.share_of(job.kind.owner)].update(nodesets.expand(job.nodes))
        return {share: frozenset(nodes) for share, nodes in found.items()}

    @cached_property
    def _by_account(self) -> dict[str, list[Allocation]]:
        jobs = defaultdict(list)
        for job in self._jobs or ():
            jobs[job.kind.owner.account].append(job)
        return jobs

    @cached_property
    def _running(self) -> dict[Allocation, int]:
        return {job: number for job, number in (self._jobs or {}).items() if job.kind.state is JobState.RUNNING}

    @cached_property
    def _cores_by_node(self) -> dict[str, dict[str, list[int]]]:
        """For each partition there, the cores of each job."""
        resources = {each.node.name: each.resources for each in self._nodes}
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for job, number in self._running.items():
            partition, nodes = job.kind.queues[0], nodesets.expand(job.nodes)
            # Under CR_CPU, a job's CPUs do not include the threads that it leaves idle.
            counts_threads = (
                partition in self._partitions and self._partitions[partition].sharing.unit is AllocationUnit.CPU
            )
            threads = job.threads_per_core if counts_threads else 0
            most_on_one = job.cpus - len(nodes) + 1  # squeue does not say how a job's CPUs are spread
            for node in nodes:
                if node in resources and partition in self._partitions:
                    cores = min(resources[node].cores_for(most_on_one, threads), resources[node].used_cores)
                    found[node][partition] += [cores] * number
        return found

    def _worst_case(self, node: SlurmNode) -> dict[str, list[int]]:
        """Any partition of the node that has running jobs could have them here."""
        found = {}
        for partition in filter(None, map(self._partitions.get, node.partitions)):
            sharing = partition.sharing
            cores = node.resources.used_cores * sharing.running_jobs_per_core
            if self._jobs is not None:
                cpus = self._running_cpus[partition.name]
                cores = min(cores, cpus if sharing.unit is AllocationUnit.CPU else node.resources.cores_for(cpus))
            if cores:
                found[partition.name] = [1] * cores
        return found

    @cached_property
    def _running_cpus(self) -> Counter[str]:
        cpus: Counter[str] = Counter()
        for job, number in self._running.items():
            cpus[job.kind.queues[0]] += job.cpus * number
        return cpus


def _placement_matters(partition: Partition) -> bool:
    sharing = partition.sharing
    return partition.limits_cpus_per_node or sharing.is_forced or sharing.jobs_per_core > 1


def _conflict(partition: Partition, other: Partition) -> str:
    """Slurm does not mix jobs that share their cores with jobs that do not."""
    conflicts = not other.sharing.is_forced if partition.sharing.is_forced else other.sharing.jobs_per_core > 1
    return f"the node runs jobs of partition {other.name}, which has another OverSubscribe" if conflicts else ""
