"""The rivals, from the waiting jobs of each partition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.queues.partitions import Partition
from glue_provider.backends.slurm.rivals.nodes import FirstEnds, RivalNodes, nodes_in
from glue_provider.backends.slurm.rivals.request import NodeNeeds, SlurmRequest
from glue_provider.backends.slurm.rivals.waiting import Rank, SlurmWaitingJobs, WaitingKind
from glue_provider.model import Place, Plan, Queue, Rival

_CYCLES_TO_BE_SURE = 3  # backfill can skip a cycle, and the next one takes time


class _KeptNode(NamedTuple):
    start: float
    order: tuple[int, Rank]  # of the job that it is kept for: its tier and its rank


class SlurmRivals:
    def __init__(
        self, waiting: SlurmWaitingJobs, all_terms: Sequence[PartitionTerms], queues: Sequence[Queue], now: float
    ) -> None:
        self._waiting = waiting
        self._backfill = waiting.backfill
        self._now = now
        self._queues = {queue.name: queue for queue in queues}
        self._terms = {terms.partition.name: terms for terms in all_terms}
        self._nodes = {name: RivalNodes(terms, now) for name, terms in self._terms.items()}
        working = [terms.partition for terms in all_terms if terms.partition.starts_jobs]
        highest_first = sorted(working, key=lambda partition: -partition.priority)
        self._with_jobs = [partition for partition in highest_first if partition.name in waiting.in_partition]
        self._unreached = self._backfill.unreached(working, waiting.work)
        self._kept = self._kept_nodes()
        self._ends = FirstEnds(waiting.first_ends)
        self._places = cache(self._find_places)
        self._possible_plans = cache(self._find_possible_plans)

    def rivals(self) -> tuple[Rival, ...]:
        self._add_ends_of_jobs_that_fit()
        return tuple(rival for partition in self._with_jobs for rival in self._in_partition(partition))

    def with_backfill_caps(self, queue: Queue) -> Queue:
        """They matter where a waiting job can stop the main scheduler."""
        stopping = (
            self._queues[partition.name]
            for partition in self._with_jobs
            if queue.name in self._behind(partition) and self._due_kinds(partition)
        )
        caps = tuple(self._backfill.caps_in(queue.name, self._waiting.work))
        if caps and any(not other.nodes.keys().isdisjoint(queue.nodes) for other in stopping):
            return replace(queue, caps=queue.caps + caps)
        return queue

    def _in_partition(self, partition: Partition) -> Iterator[Rival]:
        name, behind = partition.name, self._behind(partition)
        if self._waiting.in_partition[name].kinds.crowded:
            yield Rival(name, behind, plans=self._all_nodes(name))
            return
        if unreached := behind & self._unreached:
            yield from self._for_main_scheduler(partition, unreached)
        if reached := behind - self._unreached:
            yield from self._for_backfill(partition, reached)
        for kind in self._waiting.in_partition[name].kinds.jobs:
            if blocker := self._last_word(name, kind):
                yield Rival(name, frozenset({name}), kind.owner, blocker=blocker)

    def _for_main_scheduler(self, partition: Partition, ahead_of: frozenset[str]) -> Iterator[Rival]:
        """A job that waits closes its partition, or else the nodes that it names."""
        name, kinds = partition.name, self._due_kinds(partition)
        all_nodes = self._all_nodes(name)
        if any(not _required_nodes(kind) and not _may_start_now(kind) for kind in kinds):
            yield Rival(name, ahead_of, plans=all_nodes)
            return
        for kind in kinds:
            required = _required_nodes(kind)
            plans = [Plan(required, self._now)] if required else all_nodes
            yield from self._of_kind(partition, kind, Rival(name, ahead_of, plans=plans))

    def _for_backfill(self, partition: Partition, ahead_of: frozenset[str]) -> Iterator[Rival]:
        name, waiting = partition.name, self._waiting.in_partition[partition.name]
        shown = [Plan(nodes_in(nodes), plan.start - self._backfill.margin) for nodes, plan in waiting.plans.items()]
        yield Rival(name, ahead_of, plans=shown)
        for kind in self._due_kinds(partition):
            yield from self._of_kind(partition, kind, self._hidden_plans(name, kind, ahead_of))

    def _hidden_plans(self, name: str, kind: WaitingKind, ahead_of: frozenset[str]) -> Rival:
        waiting, request = self._waiting.in_partition[name], kind.request
        if kind.shows_all_plans:
            return Rival(name, ahead_of)
        if request is None:
            start = waiting.first_start[kind] - self._backfill.margin
            return Rival(name, ahead_of, plans=[Plan(self._queues[name].nodes, start)])
        plans = self._possible_plans(name, request.needs, waiting.first_start[kind])
        most_nodes = None if request.most_nodes is None else request.most_nodes * waiting.hidden_plans[kind]
        return Rival(name, ahead_of, plans=plans, most_nodes=most_nodes)

    def _of_kind(self, partition: Partition, kind: WaitingKind, if_they_wait: Rival) -> Iterator[Rival]:
        """`if_they_wait` has the plans that hold if some of the jobs do not start now."""
        places = self._places(partition, kind)
        rival = replace(
            if_they_wait,
            owner=kind.owner,
            jobs=self._waiting.in_partition[partition.name].kinds.jobs[kind],
            places=places,
            pieces=kind.request.pieces if kind.request else 1,
        )
        if _may_start_now(kind) and not any(place.bookings for place in places):
            yield rival
        else:  # we cannot be sure that they start where they seem to fit, so their plans never lapse
            yield replace(rival, plans=())
            yield if_they_wait

    def _find_places(self, partition: Partition, kind: WaitingKind) -> Sequence[Place]:
        """Even if Slurm found no room for a job, another may have ended since then."""
        request = kind.request
        if request is None or (kind.found_no_room and not request.is_plain):
            return ()
        order = (partition.priority, self._waiting.in_partition[partition.name].highest_rank[kind])
        kept_from = {node: kept.start for node, kept in self._kept.items() if kept.order > order}
        return self._nodes[partition.name].places(request, kept_from)

    def _find_possible_plans(self, name: str, needs: NodeNeeds, not_before: float) -> Sequence[Plan]:
        return self._nodes[name].possible_plans(needs, not_before, self._ends, self._backfill)

    def _add_ends_of_jobs_that_fit(self) -> None:
        """They will be running by the next cycle, and backfill can book their nodes for others."""
        for partition in self._with_jobs:
            if self._behind(partition) - self._unreached:
                for kind in self._due_kinds(partition):
                    nodes = (node for place in self._places(partition, kind) for node in place.nodes)
                    self._ends.add(nodes, self._now + (kind.request.seconds if kind.request else 0))

    def _kept_nodes(self) -> Mapping[str, _KeptNode]:
        """The first plan that squeue shows on each node."""
        kept: dict[str, _KeptNode] = {}
        for partition in self._with_jobs if self._backfill.is_on else ():
            for nodes, plan in self._waiting.in_partition[partition.name].plans.items():
                this = _KeptNode(plan.start, (partition.priority, plan.rank))
                for node in nodes_in(nodes):
                    kept[node] = min(this, kept.get(node, this))
        return kept

    def _last_word(self, name: str, kind: WaitingKind) -> str:
        waited = self._now - self._waiting.in_partition[name].kinds.first_submitted[kind]
        if (
            kind.request
            and waited > _CYCLES_TO_BE_SURE * self._backfill.cycle
            and self._is_no_larger(name, kind.request)
        ):
            return "Slurm has not started the VO's waiting jobs, although they ask for no more than the reference job"
        return ""

    def _is_no_larger(self, name: str, request: SlurmRequest) -> bool:
        """Than the reference job of the partition."""
        sizing = self._terms[name].places.sizing
        memory = (request.memory or 0) * (request.cpus if request.is_memory_per_cpu else 1)
        return (
            request.is_plain
            and request.needs._replace(gpus=0) == NodeNeeds()
            and not (request.is_exclusive or request.excludes_other_users)
            and request.cpus <= sizing.cpus
            and request.needs.gpus <= sizing.gpus
            and memory <= sizing.memory_asked(sizing.cpus, sizing.first_node_memory)
            and request.seconds <= self._queues[name].job.duration
        )

    def _due_kinds(self, partition: Partition) -> list[WaitingKind]:
        waiting = self._waiting.in_partition[partition.name]
        due = [kind for kind in waiting.kinds.jobs if kind.is_due]
        return sorted(due, key=waiting.highest_rank.__getitem__, reverse=True)

    def _behind(self, partition: Partition) -> frozenset[str]:
        behind = (terms for terms in self._terms.values() if self._backfill.goes_first(partition, terms.partition))
        return frozenset(terms.partition.name for terms in behind)

    def _all_nodes(self, name: str) -> list[Plan]:
        return [Plan(self._queues[name].nodes, self._now)]


def _may_start_now(kind: WaitingKind) -> bool:
    """Whether we can tell by ourselves that the jobs start if they fit."""
    return kind.request is not None and kind.request.is_plain and not kind.found_no_room


def _required_nodes(kind: WaitingKind) -> list[str]:
    """If the job names all the nodes that it needs."""
    nodes = nodes_in(kind.request.needs.required) if kind.request else []
    return nodes if kind.request and len(nodes) >= kind.request.nodes else []
