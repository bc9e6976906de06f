"""Which of a listing's times can be believed."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Optional

from glue_provider.model import JobTally
from glue_provider.site.waits.scale import DAY, MINUTE

_OLDEST_BELIEVED = 90 * DAY
_SKEW = 5 * MINUTE  # jobs keep arriving while the scheduler is being read


class Clock(NamedTuple):
    now: float
    last_activity: float  # the latest submission or start, which is by the scheduler's clock and not by ours

    @classmethod
    def of(cls, tallies: Sequence[JobTally], taken_at: float, last_run: float) -> "Clock":
        """If the times of two users are ahead of our clock, then it is our clock that is wrong."""
        witnesses = _latest_of_two_users(tallies)
        confirmed = min(witnesses, default=taken_at)
        now = taken_at
        if confirmed > taken_at + _SKEW:
            now = last_run if confirmed < last_run < confirmed + DAY else confirmed
        believed = [moment for moment in witnesses if -_SKEW <= now - moment <= _OLDEST_BELIEVED]
        return cls(now, max(believed, default=now))

    def believed(self, tallies: Iterable[JobTally]) -> list[JobTally]:
        """The same tallies, without the times that cannot be true."""
        earliest, latest = self.now - _OLDEST_BELIEVED, self.now + _SKEW
        result = []
        for tally in tallies:
            first, last = tally.first_submitted, tally.last_submitted
            is_sound = (
                first is None
                or last is None
                or (
                    earliest <= first <= (tally.first_started or first) <= latest
                    and last <= (tally.last_started or last) <= latest
                )
            )
            result.append(tally if is_sound else _mended(tally, earliest, latest))
        return result


def _mended(tally: JobTally, earliest: float, latest: float) -> JobTally:
    """If only one of its two jobs has a possible submission time, that job stands for both."""
    jobs: list[tuple[Optional[float], Optional[float]]] = []
    for submitted, started in (tally.first_submitted, tally.first_started), (tally.last_submitted, tally.last_started):
        if submitted is not None and earliest <= submitted <= latest:
            jobs.append((submitted, started if started and submitted <= started <= latest else None))
    first_submitted, first_started = jobs[0] if jobs else (None, None)
    last_submitted, last_started = jobs[-1] if jobs else (None, None)
    return tally._replace(
        first_submitted=first_submitted,
        first_started=first_started,
        last_submitted=last_submitted,
        last_started=last_started,
    )


def _latest_of_two_users(tallies: Sequence[JobTally]) -> list[float]:
    """The two latest submissions or starts. Where there is only one user, the latest and the earliest."""
    moments = [tally.last_started or tally.last_submitted or 0 for tally in tallies]
    latest = max(moments, default=0)
    if not latest:
        return []
    user = tallies[moments.index(latest)].kind.owner.user
    of_others: float = 0
    for moment, tally in zip(moments, tallies):
        if moment > of_others and tally.kind.owner.user != user:
            of_others = moment
    return [latest, of_others or min(tally.first_submitted or math.inf for tally in tallies)]
