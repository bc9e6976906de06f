"""What a partition's nodes have left for its reference job."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import tres
from glue_provider.backends.slurm.nodes import Shape, SlurmNode
from glue_provider.backends.slurm.occupancy import ALONE, Company, Occupancy
from glue_provider.backends.slurm.partitions import Partition, Unit
from glue_provider.backends.slurm.reference import Grant, Sizing
from glue_provider.backends.slurm.reservations import Hold, Magnet
from glue_provider.model import (
    CPUS,
    GPUS,
    MEMORY,
    NODES,
    NOTHING,
    Amounts,
    Booking,
    Capacity,
    CpuRules,
    Doubt,
    Names,
    Place,
    Sourced,
)

CORES = "cores"
ALLOWED_CPUS = "CPUs under the partition's limit"

_CPUS_PER_CORE = attrgetter("shape.cpus_per_core")


class Space(NamedTuple):
    """One resource of a node."""

    resource: str
    taken: int  # by each job
    left: int
    size: int  # left with no job on the node


class _Room(NamedTuple):
    grant: Grant
    spaces: tuple[Space, ...]
    jobs_per_core: int
    obstacle: str
    asleep: bool
    holds: tuple[Hold, ...]
    doubts: tuple[Doubt, ...]
    weight: int


@dataclass(frozen=True, eq=False)
class _Fit:
    """How the job fits on a node. Alike nodes have the same one, which is quick to tell."""

    room: _Room

    @cached_property
    def jobs(self) -> int:
        return 0 if self.room.obstacle else min(space.left // space.taken for space in self.room.spaces)

    @cached_property
    def amounts(self) -> tuple[Amounts, Amounts, Amounts]:
        """What a job takes, what is left, and what an idle node has."""
        taken, left, size = {}, {}, {}
        for space in self.room.spaces:
            taken[space.resource], left[space.resource], size[space.resource] = space.taken, space.left, space.size
        return taken, left, size


class Fitter:
    """Works each node out once for all the partitions that have the same sizing."""

    def __init__(self, sizing: Sizing) -> None:
        self.sizing = sizing
        self._by_shape: dict[object, tuple[_Fit, Capacity]] = {}
        self._fits: dict[_Room, _Fit] = {}
        self._grants: dict[tuple[int, ...], Grant] = {}

    def fit(self, node: SlurmNode, company: Company) -> tuple[_Fit, Capacity]:
        # Nodes that are alike in all that matters share one Shape.
        key = id(node.shape) if company is ALONE else (id(node.shape), company)
        found = self._by_shape.get(key)
        if found is None:
            room = self._room(node.shape, company)
            found = self._by_shape[key] = self._fits.setdefault(room, _Fit(room)), self._capacity(node)
        return found

    def _capacity(self, node: SlurmNode) -> Capacity:
        cpus, free_cpus, _, _ = node.node.capacity
        sharing = self.sizing.sharing
        needs_idle_node = sharing.unit is Unit.NODE or sharing.one_user_per_node
        if needs_idle_node and (node.node.used_cpus or node.node.reserved_cpus):
            free_cpus = 0
        slots = self._allowed_cpus(node.shape)
        return Capacity(cpus, free_cpus, slots, min(free_cpus, slots))

    def _allowed_cpus(self, node: Shape) -> int:
        cpus, per_node, per_socket = node.cpus, self.sizing.max_cpus_per_node, self.sizing.max_cpus_per_socket
        if isinstance(per_node, int):
            cpus = min(cpus, per_node)
        if isinstance(per_socket, int):
            cpus = min(cpus, per_socket * node.sockets)
        return cpus

    def _room(self, node: Shape, company: Company) -> _Room:
        hardware = (node.cpus, node.cpus_per_core, node.sockets, node.memory, node.gpus)
        if hardware not in self._grants:
            self._grants[hardware] = self.sizing.grant(node)
        grant = self._grants[hardware]
        sharing = self.sizing.sharing
        if not company.has_others:
            layers = sharing.running_jobs_per_core
            cores = _cores(node, grant, company, layers)
        elif sharing.overlaps_other_partitions and not node.holds and self._allowed_cpus(node) == node.cpus:
            layers = sharing.running_jobs_per_core
            cores = _cores_in_layers(node, grant, _in_the_way(company, grant), layers)
        else:
            layers = 1
            cores = _cores(node, grant, company, layers)
        spaces = [cores]
        if self._allowed_cpus(node) < node.cpus:
            spaces.append(self._under_limit(node, grant, company, layers))
        if grant.memory:
            # What is left over, or beyond the needs of the cores, would only tell alike nodes apart.
            jobs = min(max(node.memory - node.used_memory, 0) // grant.memory, cores.left // cores.taken + 1)
            spaces.append(Space(MEMORY, grant.memory, jobs * grant.memory, node.memory))
        if grant.gpus:
            spaces.append(Space(GPUS, grant.gpus, node.gpus - node.used_gpus, node.gpus))
        obstacle = node.obstacle or company.obstacle or self._obstacle(node)
        return _Room(grant, tuple(spaces), layers, obstacle, node.asleep, node.holds, node.doubts, node.weight)

    def _under_limit(self, node: Shape, grant: Grant, company: Company, layers: int) -> Space:
        taken = grant.cores * node.cpus_per_core
        allowed = self._allowed_cpus(node)
        if isinstance(self.sizing.max_cpus_per_socket, int):
            per_socket = self.sizing.max_cpus_per_socket
            allowed = min(allowed, (per_socket - per_socket % node.cpus_per_core) * node.sockets)
        elif self.sizing.sharing.unit is not Unit.NODE:
            allowed += taken - self.sizing.cpus  # Slurm tests the last job before it rounds that up
        if layers == 1:
            used = min(sum(company.own_cores), node.used_cores) * node.cpus_per_core
            return Space(ALLOWED_CPUS, taken, max(allowed - used, 0), allowed)
        size = allowed // taken * taken * layers
        return Space(ALLOWED_CPUS, taken, max(size - _in_the_way(company, grant) * node.cpus_per_core, 0), size)

    def _obstacle(self, node: Shape) -> str:
        if self.sizing.sharing.one_user_per_node and node.used_cpus:
            return "the partition gives each node to one user, and this one is in use"
        if self.sizing.memory_asked(1, 0) > node.memory:  # even where Slurm does not count it
            return "the node has less memory than the job asks for"
        return ""


def _cores(node: Shape, grant: Grant, company: Company, layers: int) -> Space:
    if layers == 1:
        return Space(CORES, grant.cores, node.cores - node.used_cores, node.cores)
    return _cores_in_layers(node, grant, max(_in_the_way(company, grant), node.used_cores), layers)


def _cores_in_layers(node: Shape, grant: Grant, used: int, layers: int) -> Space:
    """Under OverSubscribe=FORCE:n, Slurm fills the node's cores n times over."""
    size = node.cores // grant.cores * grant.cores * layers
    return Space(CORES, grant.cores, max(size - used, 0), size)


def _in_the_way(company: Company, grant: Grant) -> int:
    """The cores of the partition's jobs. We do not know in which layer each is, so each is rounded up."""
    return sum(_round_up(cores, grant.cores) for cores in company.own_cores)


def _round_up(number: int, step: int) -> int:
    return number + -number % step


class Layout:
    """The nodes of one partition, sorted into places."""

    def __init__(
        self,
        partition: Partition,
        nodes: Sequence[SlurmNode],
        fitter: Fitter,
        occupancy: Occupancy,
        attracted_by: Callable[[Magnet], Names],
    ) -> None:
        self.sizing = fitter.sizing
        self.capacities: dict[str, Capacity] = {}
        alike: dict[_Fit, list[str]] = defaultdict(list)
        for node in nodes:
            name = node.node.name
            company = occupancy.company(node, partition) if occupancy.matters else ALONE
            fit, self.capacities[name] = fitter.fit(node, company)
            alike[fit].append(name)
        self._alike = alike
        self._attracted_by = attracted_by
        self._places: dict[int, list[Place]] = {}
        # What the job could be given now, or else at all.
        self.grants = list(dict.fromkeys(fit.room.grant for fit in alike if fit.jobs))
        self.all_grants = list(dict.fromkeys(fit.room.grant for fit in alike))
        whole_cores = self.sizing.sharing.unit is not Unit.CPU
        cpu_step = min(map(_CPUS_PER_CORE, nodes), default=1) if whole_cores else 1
        self.cpu_rules = CpuRules(cpu_step, Sourced(partition.max_memory.per_cpu, "MaxMemPerCPU"))

    def places(self, capped: Collection[str], budgeted: Collection[str], minutes: int) -> list[Place]:
        """Each job takes the resources `capped`, and `minutes` of the `budgeted` ones."""
        key = minutes if budgeted else 0
        if key not in self._places:
            counts_nodes = tres.NODE in capped
            # No one order is the worst for both a cap on nodes and a cap on CPUs, so each job pays the most.
            charges = {
                grant: _charges(self.grants if counts_nodes and self.grants else [grant], capped, budgeted, minutes)
                for grant in self.all_grants
            }
            places = []
            for fit in sorted(self._alike, key=lambda each: _filling_order(each, counts_nodes)):
                places.append(self._place(fit, charges[fit.room.grant], counts_nodes))
            self._places[key] = places
        return self._places[key]

    def _place(self, fit: _Fit, charges: Amounts, counts_nodes: bool) -> Place:
        room = fit.room
        taken, left, size = fit.amounts
        return Place(
            self._alike[fit],
            left,
            {**charges, **taken},
            size,
            obstacle=room.obstacle,
            asleep=room.asleep,
            bookings=tuple(self._booking(hold, room) for hold in room.holds),
            takes_once={NODES: 1} if counts_nodes else NOTHING,
            one_user=self.sizing.sharing.one_user_per_node,
            doubts=room.doubts,
        )

    def _booking(self, hold: Hold, room: _Room) -> Booking:
        takes: Optional[dict[str, int]] = None
        if hold.cores is not None:
            cores = hold.cores
            if room.jobs_per_core > 1 or self.sizing.sharing.unit is Unit.SOCKET:
                cores = _round_up(cores, room.grant.cores) * room.jobs_per_core
            takes = {CORES: cores}
        return Booking(f"reservation {hold.name}", hold.start, hold.end, takes, self._attracted_by(hold.magnet))


def _filling_order(fit: _Fit, counts_nodes: bool) -> tuple[int, ...]:
    """Slurm takes nodes of a lower Weight first. For the rest we suppose the order in which fewest jobs start."""
    grant = fit.room.grant
    room = fit.jobs if counts_nodes else 0
    return (fit.room.weight, room, -grant.billing, -grant.cpus, -grant.memory, -grant.gpus)


def _charges(
    grants: Sequence[Grant], capped: Collection[str], budgeted: Collection[str], minutes: int
) -> dict[str, int]:
    """What caps count, for the largest of these grants."""

    def most(name: str) -> int:
        return max(grant.tres[name] for grant in grants)

    charges = {CPUS: most(tres.CPU)}
    if tres.BILLING in capped:
        charges[tres.RESOURCES[tres.BILLING]] = most(tres.BILLING)
    for name in budgeted:
        charges[tres.minutes_of(name)] = most(name) * minutes
    return charges
