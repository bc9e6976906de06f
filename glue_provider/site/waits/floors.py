"""What we know outranks what we learned: the least that an estimate can be."""

from collections.abc import Iterator
from typing import NamedTuple

from glue_provider.common.text import utc
from glue_provider.site.view import Status
from glue_provider.site.waits.prospect import Prospect
from glue_provider.site.waits.scale import DAY, MINUTE
from glue_provider.site.waits.wording import in_words

_LATEST_OPENING = 3650 * DAY  # GLUE's numbers have 32 bits
_WITH_A_FREE_SLOT = 10


class Floor(NamedTuple):
    seconds: float
    cause: str


def highest_floor(prospect: Prospect, stalled_for: float, now: float) -> Floor:
    """For a job that would not start now. `stalled_for` is how long jobs have waited while none has started."""
    return max(_floors(prospect, stalled_for, now), key=lambda floor: floor.seconds)


def _floors(prospect: Prospect, stalled_for: float, now: float) -> Iterator[Floor]:
    if prospect.has_ready_slot:
        yield Floor(_WITH_A_FREE_SLOT, "a slot may be free, but other jobs are waiting too")
    else:
        yield Floor(MINUTE, "no slot is known to be ready for the job")
    if prospect.status is not Status.PRODUCTION:
        yield Floor(DAY, f"the status is {prospect.status.value}")
    if prospect.refusal:
        yield Floor(DAY, f"the reference job cannot start: {prospect.refusal}")
    if stalled_for:
        yield Floor(min(stalled_for, DAY), f"jobs are waiting, and none has started for {in_words(stalled_for)}")
    if prospect.opening:
        end, source = prospect.opening
        if end - now <= _LATEST_OPENING:
            yield Floor(end - now, f"the job cannot start before {utc(end)}, because of {source}")
        else:
            yield Floor(_LATEST_OPENING, f"the job cannot start because of {source}, which has no end in sight")
