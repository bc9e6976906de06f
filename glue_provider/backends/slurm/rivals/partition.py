"""The rivals that wait in one partition."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.jobs.cells import features_in
from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.rivals.ends import nodes_in
from glue_provider.backends.slurm.rivals.nodes import RivalNodes, jobs_that_fit
from glue_provider.backends.slurm.rivals.request import NodeNeeds, SlurmRequest
from glue_provider.backends.slurm.rivals.waiting import Rank, SlurmWaitingJobs, WaitingKind
from glue_provider.model import Owner, Plan, Queue, Rival

_CYCLES_TO_BE_SURE = 3  # backfill can skip a cycle, and the next one takes time
_LAST_WORD = "Slurm has not started the VO's waiting jobs, although they ask for no more than the reference job"


class KeptNode(NamedTuple):
    start: float
    order: tuple[int, Rank]  # of the job that it is kept for: its tier and its rank


class _Start(NamedTuple):
    """Jobs that seem to fit now."""

    rival: Rival
    is_sure: bool  # if they fit, they start. Otherwise they take their room, and their plans hold too.


class PartitionRivals:
    def __init__(
        self, terms: PartitionTerms, queue: Queue, jobs: SlurmWaitingJobs, kept: Mapping[str, KeptNode], now: float
    ) -> None:
        self._terms = terms
        self._queue = queue
        self._waiting = jobs.in_partition[queue.name]
        self._backfill = jobs.backfill
        self._ends = jobs.ends
        self._kept = kept
        self._now = now
        self._nodes = RivalNodes(terms, jobs.ends, jobs.backfill, now)
        by_rank = sorted(self._waiting.kinds.items(), key=lambda item: item[1].highest_rank, reverse=True)
        self._kinds = dict(by_rank)

    @cached_property
    def _starts(self) -> dict[WaitingKind, _Start]:
        """Even if Slurm found no room for a job, another may have ended since then."""
        starts = ((kind, self._start_of(kind, kind.request)) for kind in self._kinds if kind.request)
        return {kind: start for kind, start in starts if start}

    def note_possible_ends(self) -> None:
        """The jobs that fit will be running by the next cycle, and backfill can book their nodes for others."""
        for kind, (rival, _) in self._starts.items():
            seconds = (kind.request and kind.request.seconds) or 0
            self._ends.add_possible((node for place in rival.places for node in place.nodes), self._now + seconds)

    def under_main_scheduler(self, ahead_of: frozenset[str]) -> Iterator[Rival]:
        """For the queues whose new jobs backfill does not reach. If it is on, that rests on an estimate of its work."""
        all_nodes = list(self._queue.nodes)
        closing = Rival(self._queue.name, ahead_of, most_nodes=len(all_nodes) if self._backfill.is_on else None)
        closed = set(all_nodes if self._waiting.stops_main_scheduler else ())
        for kind in () if closed else self._kinds:
            nodes, start = self._nodes.closed_by(kind.request) or all_nodes, self._starts.get(kind)
            if start and start.is_sure:
                plans = [Plan(nodes, self._now)]
                yield replace(start.rival, ahead_of=ahead_of, plans=plans, most_nodes=closing.most_nodes)
                continue
            closed.update(nodes)
            if start:
                yield replace(start.rival, ahead_of=ahead_of)
        yield replace(closing, plans=[Plan(sorted(closed), self._now)])

    def under_backfill(self, ahead_of: frozenset[str]) -> Iterator[Rival]:
        name, margin = self._queue.name, self._backfill.margin
        shown = [Plan(nodes_in(nodes), plan.start - margin) for nodes, plan in self._waiting.first_plans.items()]
        yield Rival(name, ahead_of, plans=shown)
        unshown: Counter[tuple[Optional[NodeNeeds], float]] = Counter()  # the most nodes, by needs and earliest start
        for kind, most_nodes in self._most_unshown_nodes():
            start, where = self._starts.get(kind), (_needs(kind), self._kinds[kind].earliest_start)
            if start and start.is_sure:
                plans = self._possible_plans(*where) if most_nodes else ()
                yield replace(start.rival, ahead_of=ahead_of, plans=plans, most_nodes=most_nodes)
                continue
            unshown[where] += most_nodes
            if start:
                yield replace(start.rival, ahead_of=ahead_of)
        for where, most_nodes in (+unshown).items():
            yield Rival(name, ahead_of, plans=self._possible_plans(*where), most_nodes=most_nodes)

    def last_words(self, vo_of: Callable[[Owner], str]) -> Iterator[Rival]:
        for kind in self._kinds:
            if (
                kind.request
                and not self._is_new(kind)
                and self._is_no_larger_than_reference(kind.request, vo_of(kind.owner))
            ):
                yield Rival(self._queue.name, frozenset({self._queue.name}), kind.owner, blocker=_LAST_WORD)

    def _start_of(self, kind: WaitingKind, request: SlurmRequest) -> Optional[_Start]:
        if kind.found_no_room and not request.is_understood:
            return None
        same = self._kinds[kind]
        order = (self._terms.partition.priority, same.highest_rank)
        kept_from = {node: kept.start for node, kept in self._kept.items() if kept.order > order}
        rival = Rival(self._queue.name, frozenset(), kind.owner, same.jobs, qos=kind.qos)
        places = self._nodes.places(request, kept_from)
        may_spread = request.tasks > request.nodes and self._is_new(kind) and not kind.found_no_room
        if may_spread and sum(map(jobs_that_fit, places)) < same.jobs * request.nodes:
            spread = request.spread_out(self._nodes.most_cpus_per_core)
            if small_places := self._nodes.places(spread, kept_from):
                return _Start(replace(rival, places=small_places, pieces=spread.tasks), is_sure=False)
        if not places:
            return None
        is_simple = request.is_understood and request.nodes == 1 and not any(place.bookings for place in places)
        return _Start(replace(rival, places=places, pieces=request.nodes), is_simple and not kind.found_no_room)

    def _most_unshown_nodes(self) -> Iterator[tuple[WaitingKind, int]]:
        """For each kind: how many nodes backfill can keep for it, besides those that squeue shows."""
        backfill, shown = self._backfill, self._waiting.shown_plans
        in_all = sum(shown.values())
        for kind, same in self._kinds.items():
            plans = min(same.unshown_plans, backfill.plans_in_each_partition - in_all)
            if kind.owner != Owner():
                plans = min(plans, backfill.tests_for_each_owner - shown[kind.owner])
            if self._now + backfill.cycle - same.first_eligible < backfill.least_age_for_a_plan:
                plans = 0
            each = (kind.request and kind.request.most_nodes) or len(self._queue.nodes)
            yield kind, max(plans, 0) * each

    def _possible_plans(self, needs: Optional[NodeNeeds], earliest_start: float) -> Sequence[Plan]:
        if needs is None:
            return [Plan(self._queue.nodes, earliest_start - self._backfill.margin)]
        return self._nodes.possible_plans(needs, earliest_start)

    def _is_new(self, kind: WaitingKind) -> bool:
        return self._now - self._kinds[kind].first_eligible <= _CYCLES_TO_BE_SURE * self._backfill.cycle

    def _is_no_larger_than_reference(self, request: SlurmRequest, vo: str) -> bool:
        reference, needs = self._terms.for_vo(vo).job_builder, request.needs
        sizing, options = reference.places.sizing, reference.options
        takes_memory = request.takes_all_memory and self._terms.partition.sharing.counts_memory
        memory = sizing.first_node_memory if takes_memory else needs.memory
        return (
            request.is_understood
            and needs
            == NodeNeeds(needs.cpus, needs.memory, needs.gpus, features=needs.features, excluded=needs.excluded)
            and needs.excluded in ("", options.excluded)
            and set(needs.features) <= set(features_in(options.features) or ())
            and request.exclusive in ("", options.exclusive)
            and request.threads_per_core in (0, sizing.threads_per_core)
            and needs.cpus <= sizing.cpus
            and needs.gpus <= sizing.gpus
            and memory <= sizing.memory_asked(sizing.cpus, sizing.first_node_memory)
            and (request.seconds or 0) <= self._queue.job_of(vo).duration
        )


def _needs(kind: WaitingKind) -> Optional[NodeNeeds]:
    """With the least that a node must have, if the job's tasks can be spread."""
    request = kind.request
    if request is None:
        return None
    return request.spread_out(cpus_per_core=1).needs if request.tasks > request.nodes else request.needs
