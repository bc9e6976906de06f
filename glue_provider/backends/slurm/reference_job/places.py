"""The nodes of one partition, as places for its reference job."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import Optional

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.nodes import NodeResources, SlurmNode
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.backends.slurm.reference_job.fit import CORES, Fit, allowed_cpus, fit_on, round_up
from glue_provider.backends.slurm.reference_job.occupancy import JobsOnNode, SlurmOccupancy
from glue_provider.backends.slurm.reference_job.size import Grant, JobSizing
from glue_provider.backends.slurm.reservations import Attracted, ReservedPart
from glue_provider.model import CPUS, NODES, NOTHING, Amounts, Booking, Capacity, CpuRules, Names, Place, Sourced


class PartitionPlaces:
    def __init__(
        self,
        partition: Partition,
        nodes: Sequence[SlurmNode],
        sizing: JobSizing,
        occupancy: SlurmOccupancy,
        names_of: Callable[[Attracted], Names],
    ) -> None:
        self.sizing = sizing
        self.nodes = nodes
        self.partition = partition
        self._occupancy = occupancy
        self._names_of = names_of
        self._places = cache(self._work_out_places)
        alike: dict[tuple[NodeResources, JobsOnNode], list[str]] = defaultdict(list)
        for node in nodes:
            alike[node.resources, occupancy.jobs_on(node, partition)].append(node.node.name)
        self._fits = [(fit_on(node, running, partition, sizing), names) for (node, running), names in alike.items()]
        # What the job could be given now, or else at all.
        self.grants = list(dict.fromkeys(fit.grant for fit, _ in self._fits if fit.jobs))
        self.all_grants = list(dict.fromkeys(fit.grant for fit, _ in self._fits))
        # The resources that it takes on every node.
        self.taken = {name for name in tres.RESOURCES if all(grant.tres[name] for grant in self.all_grants)}
        self.taken.update(sizing.further)
        whole_cores = partition.sharing.unit is not AllocationUnit.CPU
        cpu_step = min((node.resources.cpus_per_core for node in nodes), default=1) if whole_cores else 1
        self.cpu_rules = CpuRules(cpu_step, Sourced(partition.max_memory.per_cpu, "MaxMemPerCPU"))

    @cached_property
    def capacities(self) -> dict[str, Capacity]:
        return {node.node.name: self._capacity(node) for node in self.nodes}

    @cached_property
    def first_choices(self) -> frozenset[str]:
        return _first_choices(self.nodes)

    def places(
        self, capped: frozenset[str] = frozenset(), budgeted: tuple[str, ...] = (), minutes: int = 0
    ) -> list[Place]:
        """Each job takes the resources `capped`, and `minutes` of the `budgeted` ones."""
        return self._places(capped, budgeted, minutes if budgeted else 0)

    def for_another_job(self, partition: Partition, nodes: Sequence[SlurmNode], sizing: JobSizing) -> "PartitionPlaces":
        return PartitionPlaces(partition, nodes, sizing, self._occupancy, self._names_of)

    def _work_out_places(self, capped: frozenset[str], budgeted: tuple[str, ...], minutes: int) -> list[Place]:
        counts_nodes = tres.NODE in capped
        # No one order is the worst for both a cap on nodes and a cap on CPUs, so each job pays the most.
        charges = {
            grant: _charges(self.grants if counts_nodes and self.grants else [grant], capped, budgeted, minutes)
            for grant in self.all_grants
        }
        in_order = sorted(self._fits, key=lambda pair: _filling_order(pair[0], counts_nodes))
        return [self._place(fit, names, charges[fit.grant], counts_nodes) for fit, names in in_order]

    def _capacity(self, node: SlurmNode) -> Capacity:
        cpus, free_cpus, _, _ = node.node.capacity
        sharing = self.partition.sharing
        needs_idle_node = sharing.unit is AllocationUnit.NODE or sharing.one_user_per_node
        if needs_idle_node and (node.node.used_cpus or node.node.reserved_cpus):
            free_cpus = 0
        slots = allowed_cpus(node.resources, self.partition)
        return Capacity(cpus, free_cpus, slots, min(free_cpus, slots))

    def _place(self, fit: Fit, names: Sequence[str], charges: Amounts, counts_nodes: bool) -> Place:
        return Place(
            nodes=names,
            left={space.resource: space.left for space in fit.spaces},
            takes={**charges, **{space.resource: space.taken for space in fit.spaces}},
            size={space.resource: space.size for space in fit.spaces},
            obstacle=fit.obstacle,
            asleep=fit.node.asleep,
            bookings=tuple(self._booking(hold, fit) for hold in fit.node.holds),
            takes_once={NODES: 1} if counts_nodes else NOTHING,
            one_user=self.partition.sharing.one_user_per_node,
            doubts=fit.node.doubts,
        )

    def _booking(self, hold: ReservedPart, fit: Fit) -> Booking:
        takes: Optional[dict[str, int]] = None
        if hold.cores is not None:
            cores = hold.cores
            if fit.layers > 1 or self.partition.sharing.unit is AllocationUnit.SOCKET:
                cores = round_up(cores, fit.grant.cores) * fit.layers
            takes = {CORES: cores}
        return Booking(f"reservation {hold.name}", hold.start, hold.end, takes, self._names_of(hold.attracted))


def _first_choices(nodes: Sequence[SlurmNode]) -> frozenset[str]:
    """Slurm prefers a node that a cap already counts only to others of its kind, or to those of a higher Weight."""
    lowest = min((node.resources.weight for node in nodes), default=0)
    first = [node for node in nodes if node.resources.weight == lowest]
    kinds = {
        (own.cpus, own.cpus_per_core, own.sockets, own.memory, own.gpus, node.properties) for node, _, own in first
    }
    return frozenset(each.node.name for each in first) if len(kinds) == 1 else frozenset()


def _filling_order(fit: Fit, counts_nodes: bool) -> tuple[int, ...]:
    """Slurm takes nodes of a lower Weight first. For the rest we suppose the order in which fewest jobs start."""
    grant = fit.grant
    room = fit.jobs if counts_nodes else 0
    return (fit.node.weight, room, -grant.billing, -grant.cpus, -grant.memory, -grant.gpus)


def _charges(
    grants: Sequence[Grant], capped: Collection[str], budgeted: Collection[str], minutes: int
) -> dict[str, int]:
    """What caps count, for the largest of these grants."""

    def most(name: str) -> int:
        return max(grant.tres.get(name, 0) for grant in grants)

    charges = {CPUS: most(tres.CPU), **{name: most(name) for name, _ in grants[0].further}}
    if tres.BILLING in capped:
        charges[tres.RESOURCES[tres.BILLING]] = most(tres.BILLING)
    for name in budgeted:
        charges[tres.minutes_of(name)] = most(name) * minutes
    return charges
