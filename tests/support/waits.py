"""A made-up cluster on which the estimator runs again and again.

A user's name is their VO's and a number. Without the number, the job is in a tally that names no user.
"""

from typing import NamedTuple, Optional

from glue_provider.backends.shared.tally import Tallies
from glue_provider.config.settings import vo_named
from glue_provider.model import Capacity, JobKind, JobState, Limits, Obstacle, Owner, Queue, ReferenceJob, Snapshot
from glue_provider.site.ledger import Ledger
from glue_provider.site.view import JobCounts, Status
from glue_provider.site.vos import VoMap
from glue_provider.site.waits import Estimator, History, Prospect
from glue_provider.state import codec

NOW = 1_800_000_000
VOS = ("atlas", "cms")


class Job(NamedTuple):
    user: str
    state: JobState
    submitted: float
    started: Optional[float] = None
    obstacle: Obstacle = Obstacle.RESOURCES
    queue: str = "grid"


def waiting(user, age, obstacle=Obstacle.RESOURCES):
    return Job(user, JobState.WAITING, NOW - age, obstacle=obstacle)


def running(user, age, waited=0):
    return Job(user, JobState.RUNNING, NOW - age, None if waited is None else NOW - age + waited)


class Site:
    def __init__(self, wall_time=3600, priorities=None):
        self.now, self.history = NOW, History()
        self._limits = Limits(wall_time=wall_time)
        self._priorities = priorities or {"grid": 0}

    @property
    def waits(self):
        """Those that were recorded in the queue `grid`."""
        return [sample.wait for sample in self.history.queues["grid"].started]

    def run(self, jobs, after=0, free=50, cpus=100, totals=None, for_atlas=None):
        """The response times of the queue `grid`, by VO. `for_atlas` changes fields of that VO's Prospect."""
        self.now += after
        nodes = {"wn": Capacity(cpus, free, cpus, free)}
        queues = tuple(
            Queue(name, True, True, "", nodes, ReferenceJob(), priority=priority)
            for name, priority in self._priorities.items()
        )
        tallies = self._tallies(jobs)
        snapshot = Snapshot("test", "1", self.now, queues, (), tallies, queues_yield=True, jobs_hidden=bool(totals))
        estimator = Estimator(snapshot, Ledger(snapshot, VoMap([vo_named(vo) for vo in VOS])), self.history)
        prospect = Prospect(
            queue=queues[0],
            vo=None,
            status=Status.PRODUCTION,
            limits=self._limits,
            jobs=JobCounts(totals.running, totals.waiting) if totals else JobCounts(0, 0),
            free_slots=free,
            has_ready_slot=free > 0,
            ready_nodes={"wn"} if free else set(),
            unused_nodes={"wn"} if free else set(),
            opening=None,
            refusal="",
        )
        prospects = [prospect, prospect._replace(vo="atlas", **for_atlas or {}), prospect._replace(vo="cms")]
        published = {each.vo: estimator.estimate(each) for each in prospects}
        self.history = codec.decode(History, codec.encode(estimator.history()))
        return published

    def teach(self, wait, users=("atlas1", "atlas2", "atlas3"), beside=(), **facts):
        """Each user in turn submits a job that waits so long, while the jobs `beside` are there too."""
        for user in users:
            self.run(beside, after=600, **facts)
            job = Job(user, JobState.WAITING, self.now + 1)
            if wait:
                self.run([*beside, job], after=1, **facts)
            started = job._replace(state=JobState.RUNNING, started=job.submitted + wait)
            self.run([*beside, started], after=wait + 1, **facts)

    def _tallies(self, jobs):
        counters = Tallies(self.now)
        for job in jobs:
            vo = job.user.rstrip("0123456789")
            owner = Owner("" if job.user == vo else job.user, vo)
            counter = counters[JobKind((job.queue,), owner, job.state, obstacle=job.obstacle)]
            counter.add(1, 1)
            if job.state is JobState.RUNNING:
                counter.add_times(job.submitted, job.started)
            else:
                counter.add_times(job.submitted)
        return counters.results()
