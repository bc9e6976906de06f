"""Dividing the room on the nodes into lots: parts in which all jobs take the same, under the same caps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from glue_provider.model import JOBS, Amounts, Cap, Place

# The nodes of a lot, and a number, since a node can be in several. Lots for different jobs compete for one position.
LotPosition = tuple[frozenset[str], int]


class RoomOnNodes(NamedTuple):
    place: Place
    jobs_each: int


@dataclass(frozen=True, eq=False)
class Lot:
    """A node with rules of its own is a lot by itself. The others are joined if a job takes the same on them."""

    jobs: int
    takes: Amounts  # with the job itself, under JOBS
    position: LotPosition = (frozenset(), 0)
    node: str = ""  # if it is a lot by itself
    caps: tuple[Cap, ...] = ()
    pools: tuple[Cap, ...] = ()
    takes_once: Amounts = field(default_factory=dict)
    one_user: bool = False


def lots_for_whole_jobs(rooms: Iterable[RoomOnNodes]) -> list[Lot]:
    """In the order of the places. `rooms` has those without room too, so that other jobs get the same positions."""
    lots = []
    lots_on: Counter[frozenset[str]] = Counter()
    for parts in _parts_of_each_lot(rooms):
        place = parts[0].place
        nodes = frozenset(node for part in parts for node in part.place.nodes)
        lot = Lot(
            jobs=sum(part.jobs_each * len(part.place.nodes) for part in parts),
            takes={**place.takes, JOBS: 1},
            position=(nodes, lots_on[nodes]),
            node=place.nodes[0] if _has_own_rules(place) else "",
            caps=place.caps,
            pools=place.pools,
            takes_once=place.takes_once,
            one_user=place.one_user,
        )
        lots_on[nodes] += 1
        if lot.jobs:
            lots.append(lot)
    return lots


def _parts_of_each_lot(rooms: Iterable[RoomOnNodes]) -> Iterator[Sequence[RoomOnNodes]]:
    """Only places that follow one another are joined, since under a cap the order decides how many jobs start."""
    for _, alike in groupby(rooms, lambda room: _likeness(room.place)):
        parts = list(alike)
        if not _has_own_rules(parts[0].place):
            yield parts
            continue
        for place, jobs_each in parts:
            if jobs_each:
                yield from ([RoomOnNodes(place._replace(nodes=[node]), jobs_each)] for node in place.nodes)


def _likeness(place: Place) -> object:
    """Bookings are a part of it, since they can close a place to one cohort's job and leave it open to another's."""
    return _has_own_rules(place), place.takes, place.pools, place.bookings


def _has_own_rules(place: Place) -> bool:
    return bool(place.caps or place.takes_once or place.one_user)


def lot_for_pieces(rooms: Iterable[RoomOnNodes], pieces: int, on_separate_nodes: bool) -> Lot:
    """We do not know where the pieces would go, so each is charged as the largest, and a node's caps bind everyone."""
    room_on: Counter[str] = Counter()
    largest: dict[str, int] = {}
    pools: dict[Cap, None] = {}
    for place, fitting in rooms:
        for cap in place.caps:
            used = max(cap.used_by.values()) if cap.used_by else cap.used or 0
            fitting = min(fitting, max(cap.limit - used, 0) // max(place.takes.get(cap.measure.resource, 1), 1))
        pools.update(dict.fromkeys(place.pools))
        room_on.update(dict.fromkeys(place.nodes, fitting))
        for resource, amount in {**place.takes_once, **place.takes}.items():
            largest[resource] = max(largest.get(resource, 0), amount)
    takes = {resource: amount * pieces for resource, amount in largest.items()}
    room = sum(room_on.values())
    if on_separate_nodes:  # at worst, the room that no job can use is on the emptiest nodes
        room -= sum(max(fitting - 1, 0) for _, fitting in room_on.most_common(pieces - 1))
        if len(room_on) >= pieces:  # but jobs go on starting until one of the `pieces` emptiest is full
            room = max(room, room_on.most_common(pieces)[-1][1] * pieces)
    return Lot(room // pieces, {**takes, JOBS: 1}, pools=tuple(pools))
