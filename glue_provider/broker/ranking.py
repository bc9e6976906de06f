"""Which CE comes first. Nothing here depends on the GLUE version, except the ID, which decides last."""

import math
from enum import IntEnum
from typing import NamedTuple

from glue_provider.broker.listing import Listing
from glue_provider.broker.matching import PRODUCTION


class StartOutlook(IntEnum):
    AT_ONCE = 0
    ROOM_BUT_NO_ESTIMATE = 1
    WAITS_OR_UNKNOWN = 2


class Rank(NamedTuple):
    """The lowest is the best."""

    is_out_of_production: bool
    outlook: StartOutlook
    wait: float
    minus_free_slots: int
    is_stale: bool
    names: tuple[str, ...]


def rank(listing: Listing) -> Rank:
    """What is unknown comes after what is known."""
    ce = listing.candidate
    return Rank(
        is_out_of_production=ce.status != PRODUCTION,
        outlook=_outlook(listing),
        wait=math.inf if ce.response_time is None else ce.response_time,
        minus_free_slots=1 if ce.free_slots is None else -ce.free_slots,
        is_stale=not ce.fresh,
        names=(ce.site or "", ce.submission_url or "", ce.queue or "", ce.ce),
    )


def _outlook(listing: Listing) -> StartOutlook:
    ce = listing.published
    # Some providers estimate 0 for any queue in which nothing runs, also when nothing can start.
    if ce.response_time == 0 and ce.free_slots != 0:
        return StartOutlook.AT_ONCE
    if ce.response_time is None and listing.has_room:
        return StartOutlook.ROOM_BUT_NO_ESTIMATE
    return StartOutlook.WAITS_OR_UNKNOWN
