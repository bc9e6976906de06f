"""Collecting the waiting jobs while squeue streams, with what it shows of backfill's plans."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.shared.rivals import WaitingKinds
from glue_provider.backends.slurm.commands import scontrol, squeue
from glue_provider.backends.slurm.commands.squeue import SqueueRow
from glue_provider.backends.slurm.jobs.arrays import throttle_of
from glue_provider.backends.slurm.jobs.states import JobStatus, is_at_a_limit
from glue_provider.backends.slurm.rivals.backfill import Backfill, BackfillWork
from glue_provider.backends.slurm.rivals.request import SlurmRequest, request_of
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import Obstacle, Owner

_NOT_ELIGIBLE = re.compile("Dependency|BeginTime|JobArrayTaskLimit")
# Backfill skips these before it counts a job as tested.
_NOT_TESTED = re.compile(r"Licenses|Partition|\w*(Grp|Max)Jobs")
_NOT_YET_TRIED = ("", "Priority")
_JOB_NUMBER = re.compile(r"\d{0,12}")

Rank = tuple[int, int]  # within a tier, the higher one goes first


class WaitingKind(NamedTuple):
    owner: Owner
    request: Optional[SlurmRequest]  # None: not known
    is_due: bool  # otherwise it waits for a limit that other people share
    found_no_room: bool  # Slurm has tried it
    shows_all_plans: bool  # backfill keeps nothing for it but its SchedNodes, if it has any


class ShownPlan(NamedTuple):
    start: float
    rank: Rank


class WaitingInPartition:
    def __init__(self) -> None:
        self.kinds: WaitingKinds[WaitingKind] = WaitingKinds()
        self.highest_rank: dict[WaitingKind, Rank] = {}
        self.first_start: dict[WaitingKind, float] = {}  # that Slurm expects; 0 if it does not say of some job
        self.hidden_plans: Counter[WaitingKind] = Counter()  # at most
        self.plans: dict[str, ShownPlan] = {}  # the first for each range of nodes

    def add(self, partition: str, kind: WaitingKind, jobs: int, eligible: float, rank: Rank, start: float) -> None:
        self.kinds.add(partition, kind, eligible, jobs)
        if kind in self.kinds.jobs:
            self.highest_rank[kind] = max(rank, self.highest_rank.get(kind, rank))
            self.first_start[kind] = min(start, self.first_start.get(kind, start))


class SlurmWaitingJobs:
    def __init__(self, conf: SlurmConf, now: float) -> None:
        self.in_partition: dict[str, WaitingInPartition] = defaultdict(WaitingInPartition)
        self.work: dict[str, BackfillWork] = defaultdict(BackfillWork)
        self.first_ends: dict[str, float] = {}  # of the started jobs on each range of nodes
        self.backfill = Backfill(conf)
        self._release = conf.release
        self._now = now

    def add_started(self, row: SqueueRow) -> None:
        end = math.inf if row.EndTime == "NONE" else scontrol.timestamp(row.EndTime) or self._now
        if end <= self.first_ends.get(row.NodeList, math.inf):
            self.first_ends[row.NodeList] = end

    def add(self, row: SqueueRow, partitions: Sequence[str], owner: Owner, status: JobStatus, jobs: int) -> None:
        if _NOT_ELIGIBLE.match(status.reason) and row.SchedNodes in scontrol.NOTHING:
            return
        jobs = min(jobs, throttle_of(row.JobArrayID) or jobs)
        tests, start = min(jobs, self.backfill.tasks_tested), scontrol.timestamp(row.StartTime) or 0
        # There is one start time and one list of nodes for a whole array, and for all the partitions of a job.
        is_one_job = jobs == 1 and len(partitions) == 1
        # Before 23.02, an array shows the start of the last task that has a plan.
        earliest = min(start, self._now) if jobs > 1 and self._release < (23, 2) else start
        for name in partitions:
            if start or not _NOT_TESTED.match(status.reason):
                self._add_work(self.work[name], row, earliest, tests, is_one_job)
            waiting = self.in_partition[name]
            if waiting.kinds.crowded:
                continue
            rank = (int(row.PriorityLong), -int(_JOB_NUMBER.findall(row.JobArrayID)[0] or 0))
            if _has_plan(row, start):  # whatever reason the job shows
                plan = ShownPlan(start, rank)
                waiting.plans[row.SchedNodes] = min(plan, waiting.plans.get(row.SchedNodes, plan))
            if kind := self._kind(row, owner, status, start, is_one_job):
                eligible = scontrol.timestamp(row.EligibleTime) or self._now
                waiting.add(name, kind, jobs, eligible, rank, earliest)
                if not kind.shows_all_plans and not waiting.kinds.crowded:
                    waiting.hidden_plans[kind] += tests - (1 if _has_plan(row, start) and len(partitions) == 1 else 0)

    def _add_work(self, work: BackfillWork, row: SqueueRow, start: float, tests: int, is_one_job: bool) -> None:
        work.tests[row.UserName] += tests
        if not start or start > self._now + self.backfill.window:
            return
        if not is_one_job or row.SchedNodes == squeue.UNKNOWN:
            work.hidden_plans += tests
            return
        # It rounds a start down, and an end up.
        end, resolution = scontrol.timestamp(row.EndTime) or math.inf, self.backfill.resolution
        work.moments.add(start // resolution)
        if end <= self._now + self.backfill.window:
            work.moments.add(math.ceil(end / resolution))

    def _kind(
        self, row: SqueueRow, owner: Owner, status: JobStatus, start: float, is_one_job: bool
    ) -> Optional[WaitingKind]:
        """None for a job that says nothing about the start of others."""
        is_unknown = row.SchedNodes == squeue.UNKNOWN
        if _has_plan(row, start) or (start and is_unknown):
            is_due = True
        elif is_at_a_limit(status.reason):
            is_due = self.backfill.stops_at_limits
        else:
            is_due = status.obstacle is Obstacle.RESOURCES
        if not is_due and status.obstacle is not Obstacle.RESOURCES:
            return None
        return WaitingKind(
            owner=owner,
            request=request_of(row, self._release),
            is_due=is_due,
            found_no_room=start > self._now or status.reason not in _NOT_YET_TRIED,
            shows_all_plans=is_one_job and (_has_plan(row, start) or (start > self._now and not is_unknown)),
        )


def _has_plan(row: SqueueRow, start: float) -> bool:
    return bool(start) and row.SchedNodes not in scontrol.NOTHING
