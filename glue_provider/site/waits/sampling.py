"""Learning how long jobs wait, from one run to the next.

The tallies name no jobs. They give the submission time of each user's first and last job, and by that time
we recognise a job in later runs.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Optional

from glue_provider.model import JobState, JobTally, Obstacle
from glue_provider.site.waits.history import NO_VO, QueueHistory, Sample
from glue_provider.site.waits.scale import DAY, HOUR, MINUTE, level_of, seconds_at

_PAUSE = 10 * MINUTE  # between two picks from one user's jobs
_MOST_USERS_A_RUN = 20
_MOST_WAITING_OF_A_USER = 10
_GIVE_UP_AFTER = 30 * DAY
_LONGEST_GAP = 2 * HOUR  # between two runs, if a start is known only to lie between them

_User = tuple[str, int]  # the VO, and a checksum of the name


class Sampler:
    """For one queue."""

    def __init__(self, tallies_by_vo: Mapping[str, Sequence[JobTally]], now: float, last_run: float) -> None:
        self._tallies_by_vo = tallies_by_vo
        self._now = now
        self._last_run = last_run

    def updated(self, history: QueueHistory, most_waiting: int) -> QueueHistory:
        """Picks some of the jobs that were submitted since the last run, and notes the waits of those that started."""
        if not history.forecasts:
            return history._replace(waiting=())
        newcomers = self._newcomers(history)
        followed = [(each.vo, each.user) for each in history.waiting]
        tallies = self._tallies_of([*newcomers, *followed])
        room = max(most_waiting - len(history.waiting), 0)
        picked = list(self._pick(newcomers, tallies, history))[:room]
        waiting, started = [], list(history.started)
        for sample in (*history.waiting, *picked):
            own = tallies[sample.vo, sample.user]
            holder = self._tally_with(sample, own)
            if holder is None or holder.kind.state is JobState.RUNNING:
                wait = self._wait(sample, own)
                if wait is not None:
                    started.append(sample._replace(wait=round(wait)))
            elif _is_due(holder) and self._now - sample.submitted < _GIVE_UP_AFTER:
                is_limited = holder.kind.obstacle is Obstacle.OWN_LIMIT
                waiting.append(sample._replace(limited=sample.limited or is_limited))
        # A job that waited for its own user's limit says nothing about anyone else's, even in the same VO.
        useful = (each for each in started if each.forecast.situation.at_limit or not each.limited)
        return QueueHistory(history.forecasts, tuple(waiting), tuple(useful))

    def _newcomers(self, history: QueueHistory) -> list[_User]:
        """The users from whose new jobs we pick in this run."""
        last_run, now = self._last_run, self._now
        active = {
            (vo, _checksum(tally.kind.owner.user))
            for vo, tallies in self._tallies_by_vo.items()
            for tally in tallies
            if tally.last_submitted and last_run < tally.last_submitted <= now and tally.kind.owner.user
        }
        samples = (*history.waiting, *history.started)
        resting = {(each.vo, each.user) for each in samples if abs(now - each.submitted) < _PAUSE}
        followed = Counter((each.vo, each.user) for each in history.waiting)
        resting.update(user for user, jobs in followed.items() if jobs >= _MOST_WAITING_OF_A_USER)
        # In an order that changes from run to run, so that a large site hears from all its users in time.
        shuffler = _checksum(str(last_run))
        return sorted(active - resting, key=lambda user: (user[1] ^ shuffler, user))[:_MOST_USERS_A_RUN]

    def _tallies_of(self, users: Iterable[_User]) -> dict[_User, list[JobTally]]:
        found: dict[_User, list[JobTally]] = {user: [] for user in users}
        for vo in {vo for vo, _ in found}:
            for tally in self._tallies_by_vo.get(vo, ()):
                user = (vo, _checksum(tally.kind.owner.user))
                if user in found:
                    found[user].append(tally)
        return found

    def _pick(
        self, users: Sequence[_User], tallies: Mapping[_User, Sequence[JobTally]], history: QueueHistory
    ) -> Iterator[Sample]:
        """The first and the last new job of each user."""
        for vo, user in users:
            known = {each for tally in tallies[vo, user] for each in (tally.first_submitted, tally.last_submitted)}
            times = sorted(each for each in known if each and self._last_run < each <= self._now)
            forecast = history.forecasts.get(vo) or history.forecasts[NO_VO]
            if times:
                yield Sample(user, vo, times[0], forecast)
            if len(times) > 1:
                yield Sample(user, vo, times[-1], forecast, ends_burst=True)

    def _tally_with(self, sample: Sample, tallies: Sequence[JobTally]) -> Optional[JobTally]:
        """The tally that the job is in, or is likely to be in. None if it has started or left."""
        running_first = sorted(tallies, key=lambda tally: tally.kind.state is not JobState.RUNNING)
        for tally in running_first:
            if sample.submitted in (tally.first_submitted, tally.last_submitted):
                return tally
        for tally in running_first:
            if not (tally.first_submitted and tally.last_submitted) or tally.last_submitted < sample.submitted:
                continue
            # A user's jobs start roughly in order, so this one has started if a later one runs.
            if tally.kind.state is JobState.RUNNING or tally.first_submitted < sample.submitted:
                return tally
        return None

    def _wait(self, sample: Sample, tallies: Sequence[JobTally]) -> Optional[float]:
        """Of a job that no longer waits. None if we cannot tell."""
        running = [tally for tally in tallies if tally.kind.state is JobState.RUNNING]
        for tally in running:
            if tally.first_submitted == sample.submitted and tally.first_started:
                return tally.first_started - sample.submitted
            if tally.last_submitted == sample.submitted and tally.last_started:
                return tally.last_started - sample.submitted
        may_be_cancelled = not running
        if may_be_cancelled or not 0 < self._now - self._last_run <= _LONGEST_GAP:
            return None
        at_least, at_most = self._last_run - sample.submitted, self._now - sample.submitted
        return seconds_at((level_of(at_least) + level_of(at_most)) / 2)


def _is_due(tally: JobTally) -> bool:
    return tally.kind.state is JobState.WAITING and tally.kind.obstacle is not Obstacle.NOT_DUE


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))
