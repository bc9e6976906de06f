"""How long a new job would wait. docs/attributes.md gives the formula."""

from collections.abc import Iterable
from typing import NamedTuple

from glue_provider.model import JobState, JobTally, Limit, Obstacle
from glue_provider.site.view import Status

SHORTEST = 60
_DAY = 86400
LONGEST = 30 * _DAY


class Backlog(NamedTuple):
    """The jobs that a new one would queue behind, and how the latest starters fared."""

    waiting: int = 0
    mean_age: float = 0
    greatest_age: float = 0
    recent_starts: int = 0
    recent_mean_wait: float = 0

    @classmethod
    def of(cls, tallies: Iterable[JobTally], obstacles: Iterable[Obstacle]) -> "Backlog":
        counted = tuple(obstacles)
        waiting = starts = 0
        ages = greatest = waited = 0.0
        for tally in tallies:
            starts += tally.recent_starts
            waited += tally.recent_waiting
            if tally.kind.state is JobState.WAITING and tally.kind.obstacle in counted:
                waiting += tally.jobs
                ages += (tally.mean_age or 0) * tally.jobs
                greatest = max(greatest, tally.greatest_age or 0)
        return cls(waiting, ages / max(waiting, 1), greatest, starts, waited / max(starts, 1))


def waits(status: Status, has_room: bool, awake: bool, backlog: Backlog, running: int, wall: Limit) -> tuple[int, int]:
    """The estimated and the worst wait. Brokers rank on the first, so it is 0 only if a job would start now."""
    if status is Status.PRODUCTION and has_room and awake and not backlog.waiting:
        return 0, 0
    longest_job = wall if isinstance(wall, int) else _DAY
    signs = [SHORTEST, backlog.mean_age, backlog.recent_mean_wait]
    if not has_room:
        # Running jobs are half-way on average. Starts within the hour show a faster turnover than that.
        seconds_per_start = longest_job / 2 / max(running, 1)
        if backlog.recent_starts:
            seconds_per_start = min(seconds_per_start, 3600 / backlog.recent_starts)
        signs.append((backlog.waiting + 1) * seconds_per_start)
    if status is not Status.PRODUCTION:
        signs.append(_DAY)
    estimate = min(max(signs), LONGEST)
    worst = min(
        max(2 * estimate, backlog.greatest_age, 0 if has_room and not backlog.waiting else longest_job), 2 * LONGEST
    )
    return round(estimate), round(worst)
