"""Where a request fits now, and from when backfill could book each node for it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Optional

from glue_provider.backends.shared.places import pieces_that_fit
from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.reference_job.admission import FOR_EVER
from glue_provider.backends.slurm.reference_job.fit import CORES
from glue_provider.backends.slurm.reference_job.options import as_asked, has_all
from glue_provider.backends.slurm.reference_job.size import JobSizing
from glue_provider.backends.slurm.rivals.backfill import Backfill
from glue_provider.backends.slurm.rivals.ends import JobEnds, nodes_in
from glue_provider.backends.slurm.rivals.request import NodeNeeds, SlurmRequest
from glue_provider.model import Booking, JobRequest, Place, Plan


class RivalNodes:
    """Of one partition."""

    def __init__(self, terms: PartitionTerms, ends: JobEnds, backfill: Backfill, now: float) -> None:
        self._partition = terms.partition
        self._own = terms.places
        self._limits = terms.cluster
        self._ends = ends
        self._backfill = backfill
        self._now = now
        self._shares_cpus = terms.partition.sharing.jobs_per_core > 1
        self.most_cpus_per_core = max((node.resources.cpus_per_core for node in terms.places.nodes), default=1)
        self.possible_plans = cache(self._find_possible_plans)
        self._suitable = cache(self._find_suitable)

    def places(self, request: SlurmRequest, kept_from: Mapping[str, float]) -> list[Place]:
        """`kept_from` says from when nodes are kept for jobs that go before this one."""
        needs, seconds = request.needs, request.seconds or 0  # a job that may be short can start anywhere
        nodes = [
            node
            for node in self._suitable(needs)
            if self._may_have_room(node, needs) and kept_from.get(node.node.name, math.inf) >= self._now + seconds
        ]
        if len(nodes) < request.nodes:
            return []
        threads = max(node.resources.cpus_per_core for node in nodes)
        cpus = needs.cpus * math.ceil(threads / (request.threads_per_core or threads))
        size = JobRequest(cpus, None if request.memory_per_cpu else needs.memory or None, needs.gpus)
        partition = as_asked(self._partition, request.exclusive, request.memory_per_cpu, request.takes_all_memory)
        limits = self._limits
        sizing = JobSizing(partition, size, limits.conf, nodes, dict(needs.further))
        own = self._own.for_another_job(partition, nodes, sizing)
        places = own.places(limits.capped, limits.budgeted, int(min(seconds / 60, FOR_EVER)))
        usable = list(filter(_may_fit, (_until(self._now + seconds, place) for place in places)))
        return usable if sum(len(place.nodes) for place in usable) >= request.nodes else []

    def closed_by(self, request: Optional[SlurmRequest]) -> Optional[list[str]]:
        """The nodes on which the main scheduler starts no further job while this one waits. None for all."""
        if request is None:
            return None
        required = nodes_in(request.needs.required)
        return required if len(required) >= request.nodes else self._reserved(request.needs.reservation) or None

    def _find_possible_plans(self, needs: NodeNeeds, not_before: float) -> list[Plan]:
        """For jobs whose plans squeue does not show. One on several nodes can have idle ones kept for it."""
        chances = {node.node.name: self._first_chance(node, needs) for node in self._suitable(needs)}
        first_of_all, backfill = min(chances.values(), default=math.inf), self._backfill
        by_start = defaultdict(list)
        for name, chance in chances.items():
            start = max(first_of_all if needs.is_on_several else chance, not_before)
            if start <= self._now + backfill.window + backfill.margin:
                by_start[start].append(name)
        return [Plan(nodes, start - backfill.margin) for start, nodes in by_start.items()]

    def _first_chance(self, node: SlurmNode, needs: NodeNeeds) -> float:
        name = node.node.name
        first = self._now if needs.can_wait_on_idle_nodes else self._ends.first_on(name)
        if self._shares_cpus or self._partition.sharing.can_preempt:
            return first
        return max(first, self._ends.time_of_use(name, node.resources.cpus - needs.cpus))

    def _find_suitable(self, needs: NodeNeeds) -> Sequence[SlurmNode]:
        required = () if needs.is_on_several else nodes_in(needs.required)
        allowed = frozenset(required or self._reserved(needs.reservation))
        excluded = frozenset(nodes_in(needs.excluded))
        suitable = (node for node in self._own.nodes if _suits(node, needs) and node.node.name not in excluded)
        return [node for node in suitable if not allowed or node.node.name in allowed]

    def _reserved(self, reservation: str) -> list[str]:
        """Its nodes, if its jobs can use no others."""
        holds = ((node, hold) for node in self._own.nodes for hold in node.resources.holds) if reservation else ()
        return [node.node.name for node, hold in holds if hold.name == reservation and not hold.is_flexible]

    def _may_have_room(self, node: SlurmNode, needs: NodeNeeds) -> bool:
        """A quick test, since on a busy cluster few nodes pass it."""
        return self._shares_cpus or node.resources.cpus - node.resources.used_cpus >= needs.cpus


def jobs_that_fit(place: Place) -> int:
    return len(place.nodes) * pieces_that_fit(place)


def _suits(node: SlurmNode, needs: NodeNeeds) -> bool:
    resources = node.resources
    return (
        resources.cpus >= needs.cpus
        and resources.memory >= needs.memory
        and resources.gpus >= needs.gpus
        and has_all(node, needs.features, needs.further)
    )


def _until(end: float, place: Place) -> Place:
    """With only the reservations that begin before then."""
    return place._replace(bookings=tuple(each for each in place.bookings if each.start < end))


def _may_fit(place: Place) -> bool:
    """A reservation of some cores can have those that are in use now, and a magnetic one may be open to the job."""
    closed = (each for each in place.bookings if not any(each.open_to))
    if place.obstacle or any(not _leaves_cores(booking, place) for booking in closed):
        return False
    return jobs_that_fit(place) > 0


def _leaves_cores(booking: Booking, place: Place) -> bool:
    return booking.takes is not None and place.size[CORES] - booking.takes[CORES] >= place.takes[CORES]
