"""Starting the rivals that fit now, in one order of jobs and nodes."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from glue_provider.model import JOBS, Amounts, Cap, Place, Plan, Rival
from glue_provider.site.allowances import Allowances, CapUse, Spending
from glue_provider.site.lots import Lot
from glue_provider.site.rivals.claims import Claim, parts_overlap


class NodeOrder(Enum):
    """How a scheduler chooses among the nodes on which a job fits."""

    AS_LISTED = "as listed"
    FULLEST_FIRST = "fullest first"
    EMPTIEST_FIRST = "emptiest first"


class StartResult(NamedTuple):
    taken: Sequence[Claim]
    still_waiting: Sequence[Rival]
    cap_use: CapUse  # by the jobs that start
    started: int


class _Spot(NamedTuple):
    """One node of a rival's place. The first two fields sort it among the others."""

    rank: tuple[bool, int]
    position: int
    node: str
    place: Place


class _Demand(NamedTuple):
    smallest_job: Lot
    largest_job: Lot
    room_when_untouched: Sequence[tuple[Place, int]]  # pieces on each node, where there is room for any


class RivalStarter:
    """We do not know which nodes the rivals will get, so they take the `wanted` ones before any other."""

    def __init__(
        self, order: NodeOrder, wanted: Set[str], allowances: Allowances, caps_on: Callable[[Rival], Sequence[Cap]]
    ) -> None:
        self._order = order
        self._weight_of_room = {NodeOrder.AS_LISTED: 0, NodeOrder.FULLEST_FIRST: 1, NodeOrder.EMPTIEST_FIRST: -1}[order]
        self._wanted = wanted
        self._allowances = allowances
        self._caps_on = caps_on
        self._spending = Spending(ignore_doubts=True)
        self._taken: dict[str, dict[str, Counter[str]]] = {}  # by node and part

    def run(self, rivals: Sequence[Rival], now: float) -> StartResult:
        claims: list[Claim] = []
        started, still_waiting = 0, []
        # A rival that seems to start on one of these may have to wait too, so its plans do not lapse.
        closed = {node for rival in rivals if not rival.places for node in _perhaps_closed_by(rival, now)}
        for rival in rivals:
            jobs, pieces = self._start(rival) if rival.places else (0, [])
            started += jobs
            claims += (Claim(rival.queue, plan) for plan in _as_plans(pieces, now))
            if jobs < rival.jobs or any(spot.node in closed for spot, _ in pieces):
                still_waiting.append(rival)
                closed.update(_perhaps_closed_by(rival, now) if rival.places else ())
        return StartResult(claims, still_waiting, self._allowances.use_by(self._spending), started)

    def _start(self, rival: Rival) -> tuple[int, list[tuple[_Spot, int]]]:
        """Return how many jobs start, and the number of their pieces on each spot."""
        allowances = self._allowances.of(self._caps_on(rival), rival.owner)
        binding = () if rival.exceeds_caps else allowances
        smallest_job, largest_job, room_when_untouched = _demand_of(rival)
        allowed, _ = self._spending.allowed(binding, smallest_job, rival.jobs)
        if not allowed:
            return 0, []
        most_pieces = allowed * rival.pieces
        spots: list[_Spot] = []
        room = 0
        for place, untouched in room_when_untouched:
            for node in self._candidates(place, most_pieces):
                if fitting := self._fitting(node, place) if node in self._taken else untouched:
                    spots.append(_Spot(self._rank(node, fitting), len(spots), node, place))
                    room += fitting
        jobs = min(allowed, room // rival.pieces)
        self._spending.spend(allowances, largest_job, jobs)
        pieces = self._fill(spots, jobs * rival.pieces, rival.spreads and self._order is NodeOrder.AS_LISTED)
        for spot, number in pieces:
            lot = Lot(
                number, {**spot.place.takes, JOBS: 1}, node=spot.node, caps=spot.place.caps, pools=spot.place.pools
            )
            self._spending.spend(self._allowances.of_lot(lot, rival.owner), lot, number)
        return jobs, pieces

    def _candidates(self, place: Place, pieces: int) -> Sequence[str]:
        """The nodes that no rival has touched are alike, so a few jobs need to look at only a few of them."""
        if len(place.nodes) <= pieces:
            return place.nodes
        untouched = [node for node in place.nodes if node not in self._taken]
        chosen = set(sorted(untouched, key=self._wanted.__contains__, reverse=True)[:pieces])
        return [node for node in place.nodes if node in chosen or node in self._taken]

    def _fill(self, spots: list[_Spot], pieces: int, in_turn: bool) -> list[tuple[_Spot, int]]:
        by_position = {spot.position: spot for spot in spots}
        placed: Counter[int] = Counter()
        heapq.heapify(spots)
        while pieces and spots:
            spot = heapq.heappop(spots)
            fitting = self._fitting(spot.node, spot.place)
            # To spread very many pieces, it places several at a time, and fewer towards the end.
            spreads = in_turn or self._order is NodeOrder.EMPTIEST_FIRST
            step = max(pieces // (2 * len(by_position)), 1) if spreads else pieces
            number = min(fitting, step)
            if not number:
                continue
            taken = self._taken.setdefault(spot.node, {}).setdefault(spot.place.part, Counter())
            taken.update(_times(spot.place.takes, number))
            placed[spot.position] += number
            pieces -= number
            if number < fitting:
                rank = (spot.rank[0], placed[spot.position]) if in_turn else self._rank(spot.node, fitting - number)
                heapq.heappush(spots, spot._replace(rank=rank))
        return [(by_position[position], number) for position, number in placed.items()]

    def _fitting(self, node: str, place: Place) -> int:
        """How many further pieces the node has room for."""
        taken = [each for part, each in self._taken.get(node, {}).items() if parts_overlap(part, place.part)]
        return _pieces_beside(taken, place)

    def _rank(self, node: str, fitting: int) -> tuple[bool, int]:
        return node not in self._wanted, fitting * self._weight_of_room


@lru_cache(maxsize=1024)
def _demand_of(rival: Rival) -> _Demand:
    """A rival is started many times: in each order, and for each reference job."""
    room = [(place, _pieces_beside([], place)) for place in rival.places if not place.obstacle]
    return _Demand(_one_job(rival, min), _one_job(rival, max), [(place, pieces) for place, pieces in room if pieces])


def _pieces_beside(taken: Sequence[Counter[str]], place: Place) -> int:
    fitting = []
    for resource, left in place.left.items():
        if takes := place.takes.get(resource):
            for each in taken:
                left -= each.get(resource, 0)
            fitting.append(left // takes)
    return max(min(fitting, default=0), 0)


def _perhaps_closed_by(rival: Rival, now: float) -> Iterator[str]:
    """The nodes that it closes from now, or of which we do not know whether it does."""
    for plan in rival.plans:
        if plan.takes is None and (plan.start <= now or rival.most_nodes):
            yield from plan.nodes


def _one_job(rival: Rival, choose: Callable[[list[int]], int]) -> Lot:
    """What caps charge for it. That can differ from node to node, so `choose` is min or max."""
    charges = [{**place.takes_once, **place.takes} for place in rival.places]
    resources = set().union(*charges)
    takes = {resource: choose([each.get(resource, 0) for each in charges]) for resource in resources}
    return Lot(rival.jobs, {**_times(takes, rival.pieces), JOBS: 1})


def _as_plans(pieces: Sequence[tuple[_Spot, int]], now: float) -> Iterator[Plan]:
    """One for all the nodes of which the same is taken."""
    alike: dict[object, list[tuple[_Spot, int]]] = defaultdict(list)
    for spot, number in pieces:
        likeness = (spot.place.part, spot.place.one_user, *_times(spot.place.takes, number).items())
        alike[likeness].append((spot, number))
    for same in alike.values():
        (_, _, _, place), number = same[0]
        takes = None if place.one_user else _times(place.takes, number)
        yield Plan([spot.node for spot, _ in same], now, takes=takes, part=place.part)


def _times(amounts: Amounts, number: int) -> dict[str, int]:
    return {resource: amount * number for resource, amount in amounts.items()}
