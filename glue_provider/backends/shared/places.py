"""What fits on a place, and merging those that are alike, so that the site view counts each kind of node once."""

from collections.abc import Hashable, Iterable
from typing import Optional

from glue_provider.model import Amounts, Place


def times_that_fit(left: Amounts, takes: Amounts) -> int:
    return min(amount // takes[resource] for resource, amount in left.items() if takes.get(resource))


def pieces_that_fit(place: Place) -> int:
    """On each of its nodes, before bookings and caps."""
    return 0 if place.obstacle else times_that_fit(place.left, place.takes)


def merged(places: Iterable[Place]) -> list[Place]:
    """Each stands where the first of its nodes stood. So it is not for places whose order the scheduler fixes."""
    alike: dict[Hashable, list[Place]] = {}
    for place in places:
        alike.setdefault(_likeness(place), []).append(place)
    return [same[0]._replace(nodes=[node for place in same for node in place.nodes]) for same in alike.values()]


def _likeness(place: Place) -> Hashable:
    """All of it but its nodes."""
    amounts = map(_pairs, (place.left, place.takes, place.size, place.takes_once))
    bookings = ((booking._replace(takes=None), _pairs(booking.takes)) for booking in place.bookings)
    rules = (place.obstacle, place.asleep, place.caps, place.pools, place.doubts, place.one_user)
    return (*amounts, *bookings, *rules, place.part)


def _pairs(amounts: Optional[Amounts]) -> Hashable:
    return None if amounts is None else tuple(amounts.items())
