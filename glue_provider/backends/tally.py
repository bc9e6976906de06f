"""Adding jobs up as they stream, so that memory does not grow with their number."""

import math
from typing import Optional

from glue_provider.model import NOTHING, JobKind, JobTally

_NO_LOWEST, _NO_HIGHEST = math.inf, -math.inf  # shared, where each counter would make its own


class Counter:
    """The running totals for one kind of job."""

    __slots__ = (
        "cpus", "dated", "first_started", "first_submitted", "gpus", "highest", "jobs", "kind", "knows_cpus",
        "last_started", "last_submitted", "lowest", "others", "submitted",
    )  # fmt: skip

    def __init__(self, kind: JobKind) -> None:
        self.kind = kind
        self.jobs = self.cpus = self.dated = 0
        self.knows_cpus = True
        self.gpus: Optional[int] = 0
        self.others: Optional[dict[str, int]] = None
        self.submitted: float = 0  # the sum, over the `dated` jobs
        self.first_submitted = self.lowest = _NO_LOWEST
        self.last_submitted = self.highest = _NO_HIGHEST
        self.first_started: Optional[float] = None
        self.last_started: Optional[float] = None

    def add(self, jobs: int, cpus_each: Optional[int], gpus_each: Optional[int] = None) -> None:
        self.jobs += jobs
        if cpus_each is None:
            self.knows_cpus = False
        else:
            self.cpus += jobs * cpus_each
        if gpus_each != 0:
            self.add_gpus(jobs, gpus_each)

    def add_gpus(self, jobs: int, each: Optional[int]) -> None:
        self.gpus = None if each is None or self.gpus is None else self.gpus + jobs * each

    def add_resource(self, resource: str, amount: int) -> None:
        """Of one in Snapshot.tallied."""
        if self.others is None:
            self.others = {}
        self.others[resource] = self.others.get(resource, 0) + amount

    def add_waiting_since(self, submitted: float, jobs: int = 1) -> None:
        self.dated += jobs
        self.submitted += submitted * jobs
        if submitted < self.first_submitted:
            self.first_submitted = submitted
        if submitted > self.last_submitted:
            self.last_submitted = submitted

    def add_times(self, submitted: float, started: Optional[float]) -> None:
        """Keeps those of the first and the last job, and no ages. `started` is None if it is not known."""
        if submitted <= self.first_submitted:
            self.first_started = _earlier(started, self.first_started) if submitted == self.first_submitted else started
            self.first_submitted = submitted
        if submitted >= self.last_submitted:
            self.last_started = _earlier(started, self.last_started) if submitted == self.last_submitted else started
            self.last_submitted = submitted

    def add_priority(self, priority: int) -> None:
        if priority < self.lowest:
            self.lowest = priority
        if priority > self.highest:
            self.highest = priority

    def result(self, now: float) -> JobTally:
        has_times = self.first_submitted <= self.last_submitted
        mean_age = greatest_age = None
        if self.dated:
            mean_age, greatest_age = max(now - self.submitted / self.dated, 0), max(now - self.first_submitted, 0)
        return JobTally(  # by position, which is faster
            self.kind,
            self.jobs,
            self.cpus if self.knows_cpus else None,
            self.gpus,
            mean_age,
            greatest_age,
            self.first_submitted if has_times else None,
            self.first_started,
            self.last_submitted if has_times else None,
            self.last_started,
            (int(self.lowest), int(self.highest)) if self.lowest <= self.highest else None,
            self.others or NOTHING,
        )


class Counters(dict[JobKind, Counter]):
    def __init__(self, now: float) -> None:
        super().__init__()
        self.now = now

    def __missing__(self, kind: JobKind) -> Counter:
        counter = self[kind] = Counter(kind)
        return counter

    def results(self) -> tuple[JobTally, ...]:
        return tuple(counter.result(self.now) for counter in self.values())


def _earlier(one: Optional[float], other: Optional[float]) -> Optional[float]:
    """Of the starts of two jobs that were submitted together, so that the order of the listing does not matter."""
    if one is None or other is None:
        return other if one is None else one
    return one if one < other else other
