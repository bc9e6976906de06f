"""Which waiting jobs are rivals, and of which queues."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.jobs.long_listing import LsfRequest
from glue_provider.backends.lsf.jobs.pending import Hindrance
from glue_provider.backends.lsf.jobs.waiting import LsfWaitingKind
from glue_provider.backends.lsf.reference_job.asked import LsfAskedJob
from glue_provider.backends.lsf.rivals.needs import NeedsFinder
from glue_provider.backends.lsf.rivals.order import goes_before
from glue_provider.backends.lsf.rivals.own_limits import OwnLimits
from glue_provider.backends.lsf.rivals.places import RivalPiece, RivalPlaceFinder
from glue_provider.backends.lsf.rivals.reserved import ReservedSlots
from glue_provider.backends.shared.places import pieces_that_fit
from glue_provider.backends.shared.rivals import WaitingKinds
from glue_provider.model import Owner, Place, Plan, Rival
from glue_provider.runner.people import People

_BLOCKER = "its own jobs wait in this queue, for a reason that we cannot count (see `bjobs -p`)"
_ONE_SLOT = RivalPiece(1, is_whole_job=False)


class _RivalShape(NamedTuple):
    """How a job is cut up for the count. Where it can take any free slot, each slot counts as a job of its own."""

    queue: str
    request: LsfRequest
    piece: RivalPiece
    pieces: int = 1
    hides_amounts: bool = False


class LsfRivalBuilder:
    def __init__(
        self,
        cluster: LsfCluster,
        needs: NeedsFinder,
        reserved: ReservedSlots,
        places: RivalPlaceFinder,
        reference_job: Callable[[str, Owner], LsfAskedJob],
        people: People,
    ) -> None:
        """`reference_job` gives the one by which a queue is judged for an owner's VO."""
        self._cluster, self._needs, self._reserved, self._finder = cluster, needs, reserved, places
        self._reference_job, self._people = reference_job, people
        self._queues = {name: queue for name, queue in cluster.queues.items() if queue.starts_jobs}
        self._kinds: WaitingKinds[tuple[str, _RivalShape]] = WaitingKinds()  # each with its user
        self._shapes = cache(self._find_shapes)
        self._places = cache(self._find_places)
        self._ahead_of = cache(self._find_queues_behind)
        self._own_limits = OwnLimits(cluster)

    def rivals(self) -> tuple[Rival, ...]:
        for user, shape, jobs in self._wanted():
            if self._is_open(shape.queue) and jobs and self._places(shape):
                self._kinds.add(shape.queue, (user, shape), jobs)
        in_order = sorted(self._kinds.jobs.items(), key=lambda each: -(self._queues[each[0][1].queue].priority or 0))
        starting = (self._rival(user, shape, jobs) for (user, shape), jobs in in_order)
        return (*starting, *map(self._whole_queue, sorted(self._kinds.crowded)), *self._blockers())

    def _wanted(self) -> Iterator[tuple[str, _RivalShape, int]]:
        """Each with its user and its number of jobs."""
        waiting = self._cluster.waiting
        for reservation, slots in self._reserved.to_come:
            user, queue = reservation.source
            yield user, _RivalShape(queue, reservation.request, _ONE_SLOT), slots
        for kind, jobs in waiting.kinds.items():
            if self._is_open(kind.source.queue) and self._could_start(kind):
                for shape, times in self._shapes(kind.source.queue, kind.request):
                    yield kind.source.user, shape, jobs * times
        for source, jobs in waiting.undescribed.items():
            if self._is_open(source.queue) and not self._own_limits.stop(source, slots=1):
                if self._queues[source.queue].has_policy("EXCLUSIVE"):
                    yield source.user, _RivalShape(source.queue, LsfRequest(), RivalPiece(1, False, True)), jobs
                piece = RivalPiece(1, is_whole_job=source.queue not in waiting.spare_slots)
                yield source.user, _RivalShape(source.queue, LsfRequest(), piece, hides_amounts=True), jobs
        with_undescribed = {source.queue for source in waiting.undescribed}
        for queue, slots in waiting.spare_slots.items():
            yield "", _RivalShape(queue, LsfRequest(), _ONE_SLOT, hides_amounts=queue in with_undescribed), slots

    def _is_open(self, queue: str) -> bool:
        """Whether its jobs still need a look. A crowded queue takes all its hosts."""
        return queue in self._queues and queue not in self._kinds.crowded

    def _could_start(self, kind: LsfWaitingKind) -> bool:
        source, request, hindrance, _ = kind
        # A condition on a load can come true as soon as a job ends.
        waits_for_load = not self._needs.of(source.queue, request).selection.names.isdisjoint(loads.BUILT_IN)
        if hindrance is Hindrance.NO_HOST_SUITS and not waits_for_load:
            return False
        return not self._own_limits.stop(source, request.slots)

    def _find_shapes(self, queue: str, request: LsfRequest) -> list[tuple[_RivalShape, int]]:
        """Each with how many times one job counts."""
        needs, shapes = self._needs.of(queue, request), []
        if request.is_exclusive and self._queues[queue].has_policy("EXCLUSIVE"):
            smallest = min((host.slots for host in self._needs.hosts(queue, request)), default=1)
            hosts = math.ceil(request.most_slots / (needs.span or smallest))
            piece = RivalPiece(max(request.slots // hosts, 1), is_whole_job=False, is_exclusive=True)
            shapes.append((_RivalShape(queue, request, piece), hosts))
            if request.is_surely_exclusive and not self._queues[queue].reserves_slots:
                return shapes
        if request.most_slots > request.slots:
            return [*shapes, (_RivalShape(queue, request, _ONE_SLOT), request.most_slots)]
        if self._queues[queue].reserves_slots and request.slots > 1:
            return [*shapes, (_RivalShape(queue, request, _ONE_SLOT), self._reserved.further_slots(queue, request, {}))]
        slots = needs.span if needs.span and request.slots % needs.span == 0 else 1
        piece = RivalPiece(slots, is_whole_job=slots == request.slots)
        return [*shapes, (_RivalShape(queue, request, piece, pieces=request.slots // slots), 1)]

    def _find_places(self, shape: _RivalShape) -> list[Place]:
        """Nothing, if no such job fits now."""
        needs = self._needs.of(shape.queue, shape.request)
        if self._finder.most_jobs(needs) == 0:
            return []
        needs = needs._replace(hides_amounts=needs.hides_amounts or shape.hides_amounts)
        hosts = self._needs.hosts(shape.queue, shape.request)
        places = self._finder.places(self._queues[shape.queue], hosts, needs, shape.piece)
        room = 0
        for place in places:
            # With span[], each piece needs another host.
            room += len(place.nodes) * (1 if shape.piece.slots == needs.span else pieces_that_fit(place))
        return places if room >= shape.pieces else []

    def _rival(self, user: str, shape: _RivalShape, jobs: int) -> Rival:
        most_jobs = self._finder.most_jobs(self._needs.of(shape.queue, shape.request))
        if most_jobs is not None:
            is_cut_up = shape.piece.slots * shape.pieces < shape.request.most_slots
            jobs = min(jobs, most_jobs * (shape.request.most_slots if is_cut_up else 1))
        return Rival(
            queue=shape.queue,
            ahead_of=self._ahead_of(shape.queue),
            owner=self._owner(user),
            jobs=jobs,
            places=self._places(shape),
            pieces=shape.pieces,
            exceeds_caps=not user,  # the slots of several users
        )

    def _whole_queue(self, queue: str) -> Rival:
        hosts = [host.name for host in self._needs.hosts(queue, LsfRequest())]
        return Rival(queue, self._ahead_of(queue), plans=[Plan(hosts, self._cluster.now.timestamp())])

    def _blockers(self) -> Iterator[Rival]:
        waiting = self._cluster.waiting
        kinds = (kind for kind in waiting.kinds if kind.hindrance is Hindrance.UNSEEN)
        sources = (kind.source for kind in kinds if kind.source.queue in self._queues and self._is_last_word(kind))
        for user, queue in dict.fromkeys((*sources, *waiting.stuck)):
            if queue in self._queues:
                yield Rival(queue, frozenset({queue}), self._owner(user), blocker=_BLOCKER)

    def _is_last_word(self, kind: LsfWaitingKind) -> bool:
        """A reason that is about a few hosts says nothing about the others."""
        is_about_a_few = 0 < kind.unseen_on < self._finder.hosts_with_room(kind.source.queue)
        return not is_about_a_few and self._is_plain(kind)

    def _is_plain(self, kind: LsfWaitingKind) -> bool:
        """Whether it asks for no more than the reference job of its VO."""
        (user, queue), request = kind.source, kind.request
        needs, reference = self._needs.of(queue, request), self._reference_job(queue, self._owner(user))
        reserved, hosts = reference.requirements.reserved, reference.options.hosts if reference.options else ()
        return (
            request.slots <= reference.slots
            and (not request.hosts or set(request.hosts) == set(hosts))
            and (not request.is_exclusive or reference.is_exclusive)
            and needs.selection.names <= {"type", *reference.requirements.selection.names}
            and all(name in reserved and each.amount <= reserved[name].amount for name, each in needs.reserved.items())
        )

    def _find_queues_behind(self, queue: str) -> frozenset[str]:
        queues = self._cluster.queues
        return frozenset(name for name, other in queues.items() if goes_before(queues[queue], other, self._cluster))

    def _owner(self, user: str) -> Owner:
        return Owner(user, self._people.primary_group(user)) if user else Owner()
