"""What one listing says about the jobs that a new job would have to wait for."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Optional

from glue_provider.model import JobState, JobTally, Obstacle


class Blocked(NamedTuple):
    """A waiting job is blocked if no job that was submitted after it is running. The others have been overtaken."""

    users: int = 0
    age: float = 0  # the median, over those users, of the age of their oldest blocked job


class _Running(NamedTuple):
    submitted: float = -math.inf
    wait: float = 0
    user: str = ""


class Backlog:
    """The jobs of one queue, or of one VO in it. Jobs that are held or not yet due are left out."""

    def __init__(self, now: float, tallies: Iterable[JobTally] = ()) -> None:
        self._now = now
        self.running: list[JobTally] = []
        self.waiting: list[JobTally] = []  # for resources
        self.limited: list[JobTally] = []  # for a limit of their own user or VO
        self.last_start = -math.inf  # if none is known
        self.oldest_age: float = 0
        self._newest_running = _Running()
        by_obstacle = {Obstacle.RESOURCES: self.waiting, Obstacle.OWN_LIMIT: self.limited}
        for tally in tallies:
            kind = tally.kind
            if kind.state is JobState.RUNNING:
                self.running.append(tally)
            elif kind.state is JobState.WAITING and kind.obstacle in by_obstacle and tally.jobs:
                by_obstacle[kind.obstacle].append(tally)
        self._find_extremes()

    def include(self, part: "Backlog") -> None:
        self.running += part.running
        self.waiting += part.waiting
        self.limited += part.limited
        self.last_start = max(self.last_start, part.last_start)
        self.oldest_age = max(self.oldest_age, part.oldest_age)
        self._newest_running = max(self._newest_running, part._newest_running)

    def jobs(self, with_limited: bool = False) -> int:
        return sum([tally.jobs for tally in self._counted(with_limited)])

    def blocked(self, with_limited: bool = False) -> Blocked:
        """Jobs without a submission time count as just submitted."""
        now, overtaken_until = self._now, self._newest_running.submitted
        since: dict[str, float] = {}
        for tally in self._counted(with_limited):
            last = tally.last_submitted or now
            # The tasks of an array share one time, and those that run have not overtaken the rest.
            if last >= overtaken_until:
                first, user = tally.first_submitted or now, tally.kind.owner.user
                submitted = first if first >= overtaken_until else last
                since[user] = min(submitted, since.get(user, submitted))
        if not since:
            return Blocked()
        median = sorted(since.values())[len(since) // 2]  # of two users, the one who has waited less
        return Blocked(len(since), max(now - median, 0))

    def newest_wait(self) -> float:
        """How long the most recently submitted running job waited, unless it may have waited for its own limit."""
        return 0 if self._newest_running.user in _users(self.limited) else self._newest_running.wait

    def are_all_users_limited(self) -> bool:
        return bool(self.limited) and _users(self.running + self.waiting) <= _users(self.limited)

    def _counted(self, with_limited: bool) -> Sequence[JobTally]:
        return self.waiting + self.limited if with_limited else self.waiting

    def _find_extremes(self) -> None:
        submissions = [tally.first_submitted for tally in self.waiting + self.limited if tally.first_submitted]
        if submissions:
            self.oldest_age = max(self._now - min(submissions), 0)
        newest: Optional[JobTally] = None
        newest_submitted = last_start = -math.inf
        for tally in self.running:
            if tally.last_submitted and tally.last_submitted > newest_submitted:
                newest, newest_submitted = tally, tally.last_submitted
            if tally.first_started and tally.first_started > last_start:
                last_start = tally.first_started
            if tally.last_started and tally.last_started > last_start:
                last_start = tally.last_started
        self.last_start = last_start
        if newest:
            wait = newest.last_started - newest_submitted if newest.last_started else 0
            self._newest_running = _Running(newest_submitted, wait, newest.kind.owner.user)


def _users(tallies: Iterable[JobTally]) -> set[str]:
    return {tally.kind.owner.user for tally in tallies}
