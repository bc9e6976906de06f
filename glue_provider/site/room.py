"""How many reference jobs the nodes have room for, before any cap."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Optional

from glue_provider.common.text import counted, utc
from glue_provider.model import Amounts, Booking, Cap, Doubt, Owner, Place, ReferenceJob, most_booked
from glue_provider.site.lots import Lot, RoomOnNodes, lot_for_pieces, lots_for_whole_jobs
from glue_provider.site.view import Reason, Reasons


class Opening(NamedTuple):
    """The first moment at which bookings let a job start."""

    time: float  # math.inf: never
    source: str = ""


@dataclass(frozen=True, eq=False)
class Room:
    jobs: int
    lots: Sequence[Lot]
    pieces_on: Mapping[str, int]  # for each node with room
    ready_nodes: frozenset[str]  # of those, the ones that are awake
    opening: Optional[Opening]  # None: no booking is in the way of every node
    too_large: bool  # the job would fit on no node, even an idle one
    uses_reservation: bool  # of its own people
    doubts: frozenset[Doubt]  # for which nodes were left out
    reasons: Reasons
    before_rivals: Optional["Room"] = None  # if waiting jobs have taken some of it
    at_best: Optional["Room"] = None  # if some is left out only because it could be kept for them

    @cached_property
    def lots_by_node(self) -> dict[str, list[Lot]]:
        lots = defaultdict(list)
        for lot in self.lots:
            lots[lot.node].append(lot)
        return lots

    @cached_property
    def kinds_of_cap(self) -> list[Cap]:
        """One cap of the lots for each way in which their caps tell people apart."""
        caps = (cap for lot in self.lots for cap in (*lot.caps, *lot.pools))
        return list({(cap.scope, cap.each, cap.owners, cap.exempt): cap for cap in caps}.values())


class RoomFinder:
    """For one queue. Jobs that have the same places, and meet the same bookings, get the same Room."""

    def __init__(self, now: float, harmless_settings: Collection[str]) -> None:
        self._now = now
        self._harmless = harmless_settings
        self._bookings_of = cache(ReferenceJob.all_bookings)
        self._rooms: dict[object, Room] = {}

    def room(self, job: ReferenceJob, owner: Owner) -> Room:
        # Its refusal, blocker and origin do not change its room. Its wall time does so only if there are bookings.
        essentials = ReferenceJob(
            job.places, pieces=job.pieces, on_separate_nodes=job.on_separate_nodes, bookings=job.bookings
        )
        bookings = self._bookings_of(essentials)
        own_bookings = frozenset(each.source for each in bookings if each.open_to.cover(owner))
        key = (essentials, own_bookings, job.wall_time if bookings else None)
        if key not in self._rooms:
            self._rooms[key] = self.work_out(job, owner)
        return self._rooms[key]

    def work_out(self, job: ReferenceJob, owner: Owner) -> Room:
        """Without the cache."""
        duration = job.duration
        rooms: list[RoomOnNodes] = []
        left_out: dict[str, list[str]] = defaultdict(list)  # nodes, by the cause
        doubts: set[Doubt] = set()
        openings, uses_reservation = [], False
        for place in job.places:
            bookings = [each for each in (*place.bookings, *job.bookings) if each.end > self._now]
            foreign = [each for each in bookings if not each.open_to.cover(owner)]
            if _fits(place.size, place.takes) and not place.obstacle:
                openings.append(_opening(place, foreign, self._now, duration))
                uses_reservation |= len(foreign) < len(bookings)
            jobs, why_not = _jobs_on_one_node(place, [each for each in foreign if each.start < self._now + duration])
            unsettled = [doubt for doubt in place.doubts if doubt.setting not in self._harmless]
            if jobs and unsettled:
                doubts.update(unsettled)
                jobs, why_not = 0, f"{unsettled[0].cause}, which we cannot count"
            if not jobs:
                left_out[why_not] += place.nodes
            rooms.append(RoomOnNodes(place, jobs))

        with_room = [each for each in rooms if each.jobs_each]
        if job.pieces == 1:
            lots = lots_for_whole_jobs(rooms)
        else:
            lots = [lot_for_pieces(with_room, job.pieces, job.on_separate_nodes)]
        jobs = sum(lot.jobs for lot in lots)
        pieces_on: Counter[str] = Counter()
        for place, pieces in with_room:
            for node in place.nodes:
                pieces_on[node] += pieces
        first = min(openings, default=None)
        return Room(
            jobs=jobs,
            lots=lots,
            pieces_on=pieces_on,
            ready_nodes=frozenset(node for place, _ in with_room if not place.asleep for node in place.nodes),
            opening=first if first and first.time > self._now else None,
            too_large=bool(job.places) and not any(_fits(place.size, place.takes) for place in job.places),
            uses_reservation=uses_reservation,
            doubts=frozenset(doubts),
            reasons=(
                Reason(f"the nodes have room for {counted(jobs, 'such job')}, on {counted(len(pieces_on), 'node')}"),
                *(Reason(f"left out because {why}", tuple(nodes)) for why, nodes in left_out.items()),
            ),
        )


def _jobs_on_one_node(place: Place, bookings: Sequence[Booking]) -> tuple[int, str]:
    """Return how many jobs fit on one node of the place, and the cause if none does."""
    if place.obstacle:
        return 0, place.obstacle
    for booking in bookings:
        if booking.takes is None:
            return 0, _in_the_way(booking)
    jobs = None
    for resource, left in place.left.items():
        needed = place.takes.get(resource, 0)
        if not needed:
            continue
        if left < needed:
            return 0, f"too few {resource} are free"
        booked, latest = most_booked(bookings, resource)
        if latest and left - booked < needed:
            return 0, _in_the_way(latest)
        fitting = (left - booked) // needed
        jobs = fitting if jobs is None else min(jobs, fitting)
    return (0, "it is not known what the node has free") if jobs is None else (jobs, "")


def _in_the_way(booking: Booking) -> str:
    until = f" until {utc(booking.end)}" if booking.end < math.inf else ""
    return f"the job would run into {booking.source}, from {utc(booking.start)}{until}"


def _fits(size: Amounts, takes: Amounts) -> bool:
    return all(amount >= takes.get(resource, 0) for resource, amount in size.items())


def _opening(place: Place, bookings: Iterable[Booking], now: float, duration: float) -> Opening:
    """When a job could start here if no other job were in its way."""
    opening = Opening(now)
    for booking in sorted((each for each in bookings if each.is_fixed), key=lambda each: each.start):
        if booking.takes is not None:
            rest = {resource: amount - booking.takes.get(resource, 0) for resource, amount in place.size.items()}
            if _fits(rest, place.takes):
                continue
        if booking.start < opening.time + duration and booking.end > opening.time:
            opening = Opening(booking.end, booking.source)
    return opening
