"""What is left of the room on the nodes, while one count gives it to one member after another."""

from collections import OrderedDict
from collections.abc import Iterator, Set
from fractions import Fraction
from typing import Optional

from glue_provider.model import Cap, Owner, Scope
from glue_provider.site.lots import Lot, LotPosition
from glue_provider.site.room import Room

_ALL = Fraction(1)


class OpenLots:
    """The lots of one room that may still take a job. Without it, each member would try every full lot again."""

    def __init__(self, room: Room) -> None:
        self._room = room
        self._open = OrderedDict.fromkeys(room.lots)  # a plain dict is slow to find its first key after many removals
        self._closed: list[Lot] = []

    def close(self, lot: Lot) -> None:
        """The next call of `in_order` leaves it out."""
        self._closed.append(lot)

    def in_order(self, counted_nodes: Set[str]) -> Iterator[Lot]:
        """Under a cap on nodes, a scheduler first uses those that the cap already counts."""
        while self._closed:
            del self._open[self._closed.pop()]
        first = [lot for node in sorted(counted_nodes) for lot in self._room.lots_by_node.get(node, ())]
        yield from (lot for lot in first if lot in self._open)
        yield from (lot for lot in self._open if lot.node not in counted_nodes)


class RoomLeft:
    """Cohorts can have different jobs for the same nodes, so what is left is kept as a fraction.

    For example, the nodes have room for 8 small jobs or 2 large ones. After 4 small jobs, half is left: 1 large job.
    """

    def __init__(self) -> None:
        self._of_all = _ALL
        self._of_lot: dict[LotPosition, Fraction] = {}
        self._open_lots: dict[object, OpenLots] = {}

    def in_room(self, room: Room) -> int:
        return _whole_jobs(self._of_all, room.jobs)

    def in_lot(self, lot: Lot) -> int:
        return _whole_jobs(self._of_lot.get(lot.position, _ALL), lot.jobs)

    def take_from_room(self, room: Room, jobs: int) -> None:
        self._of_all -= Fraction(jobs, room.jobs)

    def take_from_lot(self, lot: Lot, jobs: int) -> None:
        left = self._of_lot.get(lot.position, _ALL) - Fraction(jobs, lot.jobs)
        self._of_lot[lot.position] = Fraction(0) if lot.one_user else left

    def lots_open_to(self, owner: Owner, room: Room) -> OpenLots:
        """People who are under the same caps of the lots get the same object."""
        key = (room, *(_share_in_common(cap, owner) for cap in room.kinds_of_cap))
        if key not in self._open_lots:
            self._open_lots[key] = OpenLots(room)
        return self._open_lots[key]


def _whole_jobs(fraction: Fraction, jobs: int) -> int:
    return jobs * fraction.numerator // fraction.denominator


def _share_in_common(cap: Cap, owner: Owner) -> Optional[str]:
    """The group or account with which the owner shares the cap. None if the cap does not bind the owner."""
    if not cap.binds(owner):
        return None
    return "" if cap.scope is Scope.USER else cap.share_of(owner)
