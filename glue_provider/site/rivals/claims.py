"""The room that rivals take now or that is kept for them, as bookings on the places of a reference job."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from glue_provider.model import Booking, Place, Plan


class Claim(NamedTuple):
    queue: str  # in which the jobs wait
    plan: Plan


class Claims:
    def __init__(self, claims: Iterable[Claim]) -> None:
        self._claims = sorted(claims, key=lambda claim: claim.plan.start)
        self._on_node: dict[str, list[int]] = defaultdict(list)  # each by its number
        booked_whole: set[str] = set()
        for number, (_, plan) in enumerate(self._claims):
            # After a claim on the whole node, a later one changes nothing.
            nodes = [node for node in plan.nodes if node not in booked_whole]
            for node in nodes:
                self._on_node[node].append(number)
            if plan.takes is None and not plan.part:
                booked_whole.update(nodes)

    def queues_on(self, nodes: Iterable[str], before: float) -> set[str]:
        """The queues whose jobs have a claim on these nodes."""
        claims = (self._claims[number] for node in nodes for number in self._on_node.get(node, ()))
        return {queue for queue, plan in claims if plan.start < before}

    def applied_to(self, places: Sequence[Place]) -> list[Place]:
        return [each for place in places for each in self._divided(place)]

    def _divided(self, place: Place) -> Iterator[Place]:
        """Into places whose nodes have the same claims."""
        nodes_by_claims: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for node in place.nodes:
            nodes_by_claims[tuple(self._on_node.get(node, ()))].append(node)
        for numbers, nodes in nodes_by_claims.items():
            claims = (self._claims[number] for number in numbers)
            bookings = (_booking(claim, place) for claim in claims if parts_overlap(claim.plan.part, place.part))
            yield place._replace(nodes=nodes, bookings=(*place.bookings, *bookings))


def parts_overlap(one: str, other: str) -> bool:
    """No name stands for the whole node."""
    return one == other or not one or not other


def _booking(claim: Claim, place: Place) -> Booking:
    queue, plan = claim
    takes = None if place.one_user else plan.takes
    end = math.inf if takes is None else plan.end
    return Booking(f"the room for jobs that wait in queue {queue}", plan.start, end, takes, is_fixed=False)
