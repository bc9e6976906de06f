"""How many reference jobs the nodes have room for, before any cap."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Optional

from glue_provider.common.text import counted, utc
from glue_provider.model import (
    CPUS,
    GPUS,
    JOBS,
    NODES,
    NOTHING,
    Amounts,
    Booking,
    Cap,
    Doubt,
    Owner,
    Place,
    ReferenceJob,
    Scope,
)
from glue_provider.site.view import Reason, Reasons

_PLURALS = (CPUS, GPUS, NODES, "cores", "slots")  # a site can name a resource of its own anything


class Spot(NamedTuple):
    """Where a lot is. Lots for different jobs that have the same spot compete for it."""

    nodes: str = ""  # all their names in one text, which is quick to compare
    part: int = 0  # a node can be in several lots for one job


@dataclass(frozen=True, eq=False)
class Lot:
    """Room for jobs that all take the same. Nodes with caps of their own are a lot each."""

    jobs: int
    takes: Amounts  # with the job itself, under JOBS
    node: str = ""
    caps: tuple[Cap, ...] = ()
    pools: tuple[Cap, ...] = ()
    takes_once: Amounts = field(default_factory=dict)
    one_user: bool = False
    spot: Spot = field(default_factory=Spot)


class Opening(NamedTuple):
    """The first moment at which bookings let a job start."""

    time: float  # math.inf: never
    source: str = ""


@dataclass(eq=False)
class Room:
    jobs: int = 0
    lots: list[Lot] = field(default_factory=list)
    lots_charged_once: dict[str, list[Lot]] = field(default_factory=dict)  # those with `takes_once`, by node
    ready_nodes: set[str] = field(default_factory=set)  # awake, and with room
    opening: Optional[Opening] = None  # None: no booking is in the way of every node
    too_large: bool = False  # the job would fit on no node, even an idle one
    uses_reservation: bool = False  # of its own people
    doubts: set[Doubt] = field(default_factory=set)  # for which nodes were left out
    reasons: Reasons = ()

    def standing_of(self, owner: Owner) -> tuple[Optional[str], ...]:
        """Equal for people whom the same caps of the lots bind, and who share those that are not on each user."""
        return tuple(_share(cap, owner) if cap.binds(owner) else None for cap in self._kinds_of_cap)

    @cached_property
    def _kinds_of_cap(self) -> list[Cap]:
        caps = (cap for lot in self.lots for cap in (*lot.caps, *lot.pools))
        return list({(cap.scope, cap.each, cap.owners, cap.exempt): cap for cap in caps}.values())


def _share(cap: Cap, owner: Owner) -> str:
    return "" if cap.scope is Scope.USER else cap.share_of(owner)


class RoomFinder:
    def __init__(self, now: float, harmless_settings: Collection[str]) -> None:
        self._now = now
        self._harmless = harmless_settings
        self._bookings: dict[int, list[Booking]] = {}
        self._rooms: dict[object, Room] = {}
        self._jobs: set[ReferenceJob] = set()  # kept alive, since their places are told apart by id()

    def room(self, job: ReferenceJob, owner: Owner) -> Room:
        self._jobs.add(job)
        if id(job.places) not in self._bookings:
            shared = {id(each): each for place in job.places for each in place.bookings if any(each.open_to)}
            self._bookings[id(job.places)] = list(shared.values())
        bookings = (*self._bookings[id(job.places)], *job.bookings)
        own = frozenset(each.source for each in bookings if each.open_to.cover(owner))
        key = (id(job.places), job.wall_time, job.pieces, job.origin, own, *map(id, job.bookings))
        if key not in self._rooms:
            self._rooms[key] = self._count(job, own)
        return self._rooms[key]

    def _count(self, job: ReferenceJob, own_bookings: frozenset[str]) -> Room:
        duration = job.wall_time if isinstance(job.wall_time, int) else math.inf
        room = Room(too_large=bool(job.places))
        left_out: dict[str, list[str]] = defaultdict(list)
        with_room: list[tuple[Place, int]] = []
        openings, at_once = [], Opening(self._now)
        for place in job.places:
            bookings = [each for each in (*place.bookings, *job.bookings) if each.end > self._now]
            foreign = [each for each in bookings if each.source not in own_bookings]
            fits_idle_node = _fits(place.size, place.takes)
            if fits_idle_node:
                room.too_large = False
            if fits_idle_node and not place.obstacle:
                openings.append(_opening(place, foreign, self._now, duration) if foreign else at_once)
                room.uses_reservation |= len(foreign) < len(bookings)
            in_the_way = [each for each in foreign if each.start < self._now + duration]
            jobs, why_not = _jobs_on_one_node(place, in_the_way)
            doubts = [doubt for doubt in place.doubts if doubt.setting not in self._harmless]
            if jobs and doubts:
                room.doubts.update(doubts)
                jobs, why_not = 0, f"{doubts[0].cause}, which we cannot count"
            if jobs:
                with_room.append((place, jobs))
            else:
                left_out[why_not] += place.nodes

        room.lots = _lots(with_room) if job.pieces == 1 else _lots_for_pieces(with_room, job.pieces)
        room.jobs = sum(lot.jobs for lot in room.lots)
        for lot in room.lots:
            if lot.takes_once:
                room.lots_charged_once.setdefault(lot.node, []).append(lot)
        room.ready_nodes.update(*(place.nodes for place, _ in with_room if not place.asleep))
        first = min(openings, default=None)
        room.opening = first if first and first.time > self._now else None
        usable = len(room.ready_nodes.union(*(place.nodes for place, _ in with_room if place.asleep)))
        room.reasons = (
            *_description(job),
            Reason(f"the nodes have room for {counted(room.jobs, 'such job')}, on {counted(usable, 'node')}"),
            *(Reason(f"left out because {why}", nodes) for why, nodes in left_out.items()),
        )
        return room


def _jobs_on_one_node(place: Place, bookings: Sequence[Booking]) -> tuple[int, str]:
    """With the cause, if it is none."""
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
        booked, latest = _most_booked(bookings, resource) if bookings else (0, None)
        if latest and left - booked < needed:
            return 0, _in_the_way(latest)
        fitting = (left - booked) // needed
        jobs = fitting if jobs is None else min(jobs, fitting)
    return (0, "it is not known what the node has free") if jobs is None else (jobs, "")


def _most_booked(bookings: Sequence[Booking], resource: str) -> tuple[int, Optional[Booking]]:
    """Bookings that follow one another can use the same cores, so only those that overlap add up."""
    most, latest = 0, None
    for booking in bookings:
        at_its_start = (other for other in bookings if other.start <= booking.start < other.end)
        booked = sum((other.takes or NOTHING).get(resource, 0) for other in at_its_start)
        if booked > most:
            most, latest = booked, booking
    return most, latest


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


class _Part(NamedTuple):
    """Some of the nodes of a place."""

    place: Place
    nodes: Sequence[str]
    jobs_each: int


def _lots(with_room: Iterable[tuple[Place, int]]) -> list[Lot]:
    lots = []
    lots_at: Counter[str] = Counter()
    for parts in _parts_by_lot(with_room):
        place = parts[0].place
        jobs = sum(part.jobs_each * len(part.nodes) for part in parts)
        names = " ".join(sorted(chain.from_iterable(part.nodes for part in parts)))
        spot = Spot(names, lots_at[names])
        lots_at[names] += 1
        node = names if _has_own_rules(place) else ""
        takes = {**place.takes, JOBS: 1}
        lots.append(Lot(jobs, takes, node, place.caps, place.pools, place.takes_once, place.one_user, spot))
    return lots


def _parts_by_lot(with_room: Iterable[tuple[Place, int]]) -> Iterable[list[_Part]]:
    """A node with rules of its own is a lot. The others are joined if a job takes the same on them."""
    found: dict[object, list[_Part]] = defaultdict(list)
    for place, jobs_each in with_room:
        if _has_own_rules(place):
            for node in place.nodes:
                found[id(place), node].append(_Part(place, [node], jobs_each))
        else:
            found[tuple(place.takes.items()), place.pools].append(_Part(place, place.nodes, jobs_each))
    return found.values()


def _has_own_rules(place: Place) -> bool:
    """Whether each of its nodes must be counted apart."""
    return bool(place.caps or place.takes_once or place.one_user)


def _lots_for_pieces(with_room: Iterable[tuple[Place, int]], pieces: int) -> list[Lot]:
    """We do not know where the pieces would go, so each is charged as the largest, and a node's caps bind everyone."""
    room = 0
    largest: dict[str, int] = {}
    pools: dict[Cap, None] = {}
    for place, fitting in with_room:
        for cap in place.caps:
            used = max(cap.used_by.values(), default=0) if cap.used_by else cap.used or 0
            fitting = min(fitting, max(cap.limit - used, 0) // max(place.takes.get(cap.measure.resource, 1), 1))
        pools.update(dict.fromkeys(place.pools))
        room += fitting * len(place.nodes)
        for resource, amount in {**place.takes_once, **place.takes}.items():
            largest[resource] = max(largest.get(resource, 0), amount)
    takes = {resource: amount * pieces for resource, amount in largest.items()}
    return [Lot(room // pieces, {**takes, JOBS: 1}, pools=tuple(pools))]


def _description(job: ReferenceJob) -> Reasons:
    if not job.places:
        return ()
    sizes = []
    for resource in job.places[0].takes:
        amounts = [place.takes.get(resource, 0) * job.pieces for place in job.places]
        least, most = min(amounts), max(amounts)
        if most:
            name = resource.removesuffix("s") if most == 1 and resource in _PLURALS else resource
            sizes.append(f"{least:,} {name}" if least == most else f"{least:,} to {most:,} {name}")
    duration = f" for {counted(job.wall_time // 60, 'minute')}" if isinstance(job.wall_time, int) else ""
    origin = f" ({job.origin})" if job.origin else ""
    return (Reason(f"the reference job takes {', '.join(sizes) or 'no resources'}{duration}{origin}"),)
