"""Adding jobs up as they stream, so that memory does not grow with their number."""

import math
from typing import Optional

from glue_provider.model import NOTHING, JobKind, JobTally


class TallyBuilder:
    """The sums so far for one kind of job."""

    # A large site has 100,000 of these.
    __slots__ = ("cpus", "dated_jobs", "first", "gpus", "jobs", "kind", "last", "others", "priorities", "submissions")

    def __init__(self, kind: JobKind) -> None:
        self.kind = kind
        self.jobs = 0
        self.cpus: Optional[int] = 0
        self.gpus: Optional[int] = 0
        self.others = NOTHING
        self.priorities: Optional[tuple[int, int]] = None
        self.dated_jobs = 0
        self.submissions: float = 0  # the sum of their times
        # When the first and the last job were submitted, and when they started (math.inf if they have not).
        self.first = self.last = (math.inf, math.inf)

    def add(self, jobs: int, cpus_each: Optional[int], gpus_each: Optional[int] = None) -> None:
        """None is unknown, and makes the sum unknown."""
        self.jobs += jobs
        self.cpus = None if cpus_each is None or self.cpus is None else self.cpus + jobs * cpus_each
        self.gpus = None if gpus_each is None or self.gpus is None else self.gpus + jobs * gpus_each

    def add_resource(self, resource: str, amount: int) -> None:
        """For a resource besides CPUs and GPUs. The backend must name it in Snapshot.tallied."""
        self.others = {**self.others, resource: self.others.get(resource, 0) + amount}

    def add_times(self, submitted: float, started: Optional[float] = None, jobs: int = 1) -> None:
        """Of jobs that were submitted together, the earliest start counts, whatever the order of the listing."""
        times = (submitted, math.inf if started is None else started)
        self.first = min(self.first, times)
        if not self.dated_jobs or submitted > self.last[0]:
            self.last = times
        elif submitted == self.last[0]:
            self.last = min(self.last, times)
        self.dated_jobs += jobs
        self.submissions += submitted * jobs

    def absorb(self, other: "TallyBuilder") -> None:
        """Add the jobs of another tally, with their CPUs, GPUs and times."""
        self.jobs += other.jobs
        self.cpus = None if self.cpus is None or other.cpus is None else self.cpus + other.cpus
        self.gpus = None if self.gpus is None or other.gpus is None else self.gpus + other.gpus
        if other.dated_jobs:
            self.add_times(*other.last, jobs=0)
            self.first = min(self.first, other.first)
            self.dated_jobs += other.dated_jobs
            self.submissions += other.submissions

    def add_priority(self, priority: int) -> None:
        lowest, highest = self.priorities or (priority, priority)
        self.priorities = (min(lowest, priority), max(highest, priority))

    def result(self, now: float) -> JobTally:
        if not self.dated_jobs:
            return JobTally(self.kind, self.jobs, self.cpus, self.gpus, priorities=self.priorities, others=self.others)
        (first_submitted, first_started), (last_submitted, last_started) = self.first, self.last
        return JobTally(
            kind=self.kind,
            jobs=self.jobs,
            cpus=self.cpus,
            gpus=self.gpus,
            mean_age=max(now - self.submissions / self.dated_jobs, 0),
            greatest_age=max(now - first_submitted, 0),
            first_submitted=first_submitted,
            first_started=first_started if first_started < math.inf else None,
            last_submitted=last_submitted,
            last_started=last_started if last_started < math.inf else None,
            priorities=self.priorities,
            others=self.others,
        )


class Tallies(dict[JobKind, TallyBuilder]):
    """`tallies[kind].add(...)` adds jobs."""

    def __init__(self, now: float) -> None:
        super().__init__()
        self._now = now

    def __missing__(self, kind: JobKind) -> TallyBuilder:
        builder = self[kind] = TallyBuilder(kind)
        return builder

    def results(self) -> tuple[JobTally, ...]:
        return tuple(builder.result(self._now) for builder in self.values())
