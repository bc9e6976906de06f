"""Where a request fits now, and from when backfill could book each node for it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

from glue_provider.backends.slurm.commands import squeue
from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, MemorySetting, Partition
from glue_provider.backends.slurm.reference_job.admission import FOR_EVER
from glue_provider.backends.slurm.reference_job.size import JobSizing
from glue_provider.backends.slurm.rivals.backfill import Backfill
from glue_provider.backends.slurm.rivals.request import NodeNeeds, SlurmRequest
from glue_provider.common import nodesets
from glue_provider.model import JobRequest, Place, Plan


class FirstEnds:
    """When a job could first end on each node. Before then, backfill finds no new room there."""

    def __init__(self, by_range: Mapping[str, float]) -> None:
        self._by_range = by_range
        self._on_unknown_nodes = by_range.get(squeue.UNKNOWN, math.inf)

    def on(self, node: str) -> float:
        return min(self._by_node.get(node, math.inf), self._on_unknown_nodes)

    def add(self, nodes: Iterable[str], end: float) -> None:
        for node in nodes:
            self._by_node[node] = min(end, self._by_node.get(node, end))

    @cached_property
    def _by_node(self) -> dict[str, float]:
        latest_first = sorted(self._by_range.items(), key=lambda item: item[1], reverse=True)
        return {node: end for nodes, end in latest_first for node in nodes_in(nodes)}


class RivalNodes:
    """Of one partition."""

    def __init__(self, terms: PartitionTerms, now: float) -> None:
        self._partition = terms.partition
        self._own = terms.places
        self._limits = terms.cluster
        self._now = now
        self._suitable = cache(self._find_suitable)

    def places(self, request: SlurmRequest, kept_from: Mapping[str, float]) -> list[Place]:
        """`kept_from` says from when nodes are kept for jobs that go before this one."""
        end = self._now + request.seconds
        nodes = [
            node
            for node in self._suitable(request.needs)
            if self._may_have_room(node, request) and kept_from.get(node.node.name, math.inf) >= end
        ]
        if len(nodes) < request.nodes:
            return []
        partition = self._as_asked(request)
        memory = None if request.is_memory_per_cpu else request.memory
        sizing = JobSizing(partition, JobRequest(request.cpus, memory, request.needs.gpus), self._limits.conf, nodes)
        minutes = int(min(request.seconds / 60, FOR_EVER))
        places = self._own.for_another_job(partition, nodes, sizing).places(
            self._limits.capped, self._limits.budgeted, minutes
        )
        usable = [place for place in places if _has_room(place) and not _is_reserved_before(place, end)]
        return usable if sum(len(place.nodes) for place in usable) >= request.nodes else []

    def possible_plans(self, needs: NodeNeeds, not_before: float, ends: FirstEnds, backfill: Backfill) -> list[Plan]:
        """For jobs whose plans squeue does not show. One on several nodes can have idle ones kept for it."""
        names = [node.node.name for node in self._suitable(needs)]
        first_of_all = min(map(ends.on, names), default=math.inf)
        by_start = defaultdict(list)
        for name in names:
            start = max(first_of_all if needs.is_on_several else ends.on(name), not_before)
            if start <= self._now + backfill.window + backfill.margin:
                by_start[start].append(name)
        return [Plan(nodes, start - backfill.margin) for start, nodes in by_start.items()]

    def _find_suitable(self, needs: NodeNeeds) -> Sequence[SlurmNode]:
        required = frozenset(nodes_in(needs.required))
        return [
            node
            for node in self._own.nodes
            if node.resources.gpus >= needs.gpus
            and (not required or needs.is_on_several or node.node.name in required)
            and all(not choices.isdisjoint(node.node.properties) for choices in needs.features)
        ]

    def _may_have_room(self, node: SlurmNode, request: SlurmRequest) -> bool:
        """A quick test, since on a busy cluster few nodes pass it."""
        resources = node.resources
        return self._partition.sharing.jobs_per_core > 1 or resources.cpus - resources.used_cpus >= request.cpus

    def _as_asked(self, request: SlurmRequest) -> Partition:
        """The partition, as if the job's options were its settings."""
        partition, sharing = self._partition, self._partition.sharing
        if request.is_exclusive:
            sharing = sharing._replace(unit=AllocationUnit.NODE)
        if request.excludes_other_users:
            sharing = sharing._replace(one_user_per_node=True)
        if request.memory and request.is_memory_per_cpu:
            partition = replace(partition, default_memory=MemorySetting(per_cpu=request.memory), memory_per_gpu=0)
        return replace(partition, sharing=sharing)


def nodes_in(text: str) -> list[str]:
    """None, if the text is no range. A job that is ending can have anything there."""
    try:
        return nodesets.expand(text)
    except ValueError:
        return []


def _has_room(place: Place) -> bool:
    return not place.obstacle and all(left >= place.takes[resource] for resource, left in place.left.items())


def _is_reserved_before(place: Place, end: float) -> bool:
    return any(each.start < end and each.takes is None and not any(each.open_to) for each in place.bookings)
