"""Collecting the waiting jobs while squeue streams, with what it shows of backfill's plans."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from glue_provider.backends.shared.rivals import MOST_KINDS
from glue_provider.backends.slurm.commands import scontrol, squeue
from glue_provider.backends.slurm.commands.squeue import SqueueRow
from glue_provider.backends.slurm.jobs.arrays import throttle_of
from glue_provider.backends.slurm.jobs.cells import licences_in, seconds_of, text_in
from glue_provider.backends.slurm.jobs.states import JobStatus, is_at_a_limit
from glue_provider.backends.slurm.rivals.backfill import Backfill, BackfillWork
from glue_provider.backends.slurm.rivals.ends import JobEnds, nodes_in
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
    found_no_room: bool  # Slurm has tried it
    qos: str = ""


@dataclass
class JobsOfKind:
    jobs: int = 0
    unshown_plans: int = 0  # at most
    earliest_start: float = math.inf  # of those plans
    first_eligible: float = math.inf
    highest_rank: Rank = (0, 0)


class ShownPlan(NamedTuple):
    start: float
    rank: Rank


@dataclass
class WaitingInPartition:
    """The jobs that are due."""

    kinds: dict[WaitingKind, JobsOfKind] = field(default_factory=lambda: defaultdict(JobsOfKind))
    first_plans: dict[str, ShownPlan] = field(default_factory=dict)  # by range of nodes
    shown_plans: Counter[Owner] = field(default_factory=Counter)
    stops_main_scheduler: bool = False

    def jobs_like(self, kind: WaitingKind) -> JobsOfKind:
        """The kinds get rougher as they get more, so that their number is limited."""
        if kind not in self.kinds and len(self.kinds) >= MOST_KINDS:
            kind = WaitingKind(Owner(), kind.request and kind.request.roughly(), found_no_room=True)
        if kind not in self.kinds and len(self.kinds) >= 2 * MOST_KINDS:
            kind = WaitingKind(Owner(), None, found_no_room=True)
        return self.kinds[kind]


class _BackfillOutlook(NamedTuple):
    """What backfill has made of one row, in one of its partitions."""

    start: Optional[float]  # that squeue shows
    has_plan: bool  # squeue shows its nodes
    tasks: int  # that can get a plan
    unshown_plans: int
    earliest_start: float


class SlurmWaitingJobs:
    def __init__(self, conf: SlurmConf, nodes_of: Mapping[str, Set[str]], now: float) -> None:
        """`nodes_of` has the partitions that start jobs."""
        self.backfill = Backfill(conf)
        self.ends = JobEnds(now)
        self.in_partition: dict[str, WaitingInPartition] = defaultdict(WaitingInPartition)
        self.work: dict[str, BackfillWork] = defaultdict(BackfillWork)
        self.licences: Counter[str] = Counter()  # that jobs which are due ask for
        self._nodes_of = nodes_of
        self._release = conf.release
        self._now = now

    def add(self, row: SqueueRow, partitions: Sequence[str], owner: Owner, status: JobStatus, jobs: int) -> None:
        if _NOT_ELIGIBLE.match(status.reason) and row.SchedNodes in scontrol.NOTHING:
            return
        may_run = min(jobs, throttle_of(row.JobArrayID) or jobs)
        # Before 23.02.4, backfill also makes plans for the tasks beyond an array's throttle.
        tasks = may_run if self._release > (23, 2) else jobs
        working = [name for name in partitions if name in self._nodes_of]
        if working and text_in(row.Licenses) and (status.obstacle is Obstacle.RESOURCES or status.reason == "Licenses"):
            for licence, number in (licences_in(row.Licenses) or {}).items():
                self.licences[licence] += number * may_run
        planned_in = self._with_shown_plan(row, working)
        for name in working:
            outlook = self._outlook(row, tasks, is_only_partition=planned_in == [name])
            if outlook.start or not _NOT_TESTED.match(status.reason):
                self._add_work(self.work[name], row, owner, outlook)
            # Once neither scheduler gets past the jobs of a partition, further ones change nothing.
            waiting = self.in_partition[name]
            is_closed = waiting.stops_main_scheduler and self.backfill.stops_before_new_jobs(self.work[name])
            if not is_closed and self._is_due(row, status, outlook):
                self._add_due(waiting, row, owner, status, may_run, outlook)

    def _with_shown_plan(self, row: SqueueRow, partitions: list[str]) -> list[str]:
        """Those of the job's partitions for which its start time and planned nodes can be meant."""
        if len(partitions) == 1 or row.SchedNodes in scontrol.NOTHING:
            return partitions
        planned = set(nodes_in(row.SchedNodes))
        return [name for name in partitions if planned <= self._nodes_of[name]]

    def _outlook(self, row: SqueueRow, jobs: int, is_only_partition: bool) -> _BackfillOutlook:
        """There is one start time and one list of nodes for a whole array, and for all the partitions of a job."""
        start, tasks = scontrol.timestamp(row.StartTime) or None, min(jobs, self.backfill.tasks_tested)
        has_plan = start is not None and row.SchedNodes not in scontrol.NOTHING
        is_only_an_estimate = start is not None and start > self._now and row.SchedNodes != squeue.UNKNOWN
        if is_only_partition and has_plan:
            unshown_plans = tasks - 1
        else:
            unshown_plans = 0 if is_only_partition and jobs == 1 and is_only_an_estimate else tasks
        # Before 23.02, an array shows the start of the last task that has a plan.
        earliest = self._now if start is None or (jobs > 1 and self._release < (23, 2)) else start
        return _BackfillOutlook(start, has_plan, tasks, unshown_plans, earliest)

    def _add_work(self, work: BackfillWork, row: SqueueRow, owner: Owner, outlook: _BackfillOutlook) -> None:
        backfill = self.backfill
        is_planned = outlook.start is not None and outlook.earliest_start <= self._now + backfill.window
        tests = min(outlook.tasks if is_planned else 1, backfill.tests_for_each_owner - work.tests_by_owner[owner])
        if tests <= 0:
            return
        work.tests_by_owner[owner] += tests
        work.first_tests += 1
        if tests > 1:
            work.further_tests += tests - 1
            work.shortest_task = min(work.shortest_task, seconds_of(row.TimeLimit) or 0)
        if is_planned and outlook.unshown_plans:
            work.unshown_plans += 1
        elif is_planned:  # it rounds a start down, and an end up
            work.moments.add(outlook.earliest_start // backfill.resolution)
            end = scontrol.timestamp(row.EndTime) or math.inf
            if end <= self._now + backfill.window:
                work.moments.add(math.ceil(end / backfill.resolution))

    def _is_due(self, row: SqueueRow, status: JobStatus, outlook: _BackfillOutlook) -> bool:
        """A plan counts, whatever reason its job shows."""
        if outlook.has_plan or (outlook.start and row.SchedNodes == squeue.UNKNOWN):
            return True
        return self.backfill.stops_at_limits if is_at_a_limit(status.reason) else status.obstacle is Obstacle.RESOURCES

    def _add_due(
        self,
        waiting: WaitingInPartition,
        row: SqueueRow,
        owner: Owner,
        status: JobStatus,
        jobs: int,
        outlook: _BackfillOutlook,
    ) -> None:
        rank = (int(row.PriorityLong), -int(_JOB_NUMBER.findall(row.JobArrayID)[0] or 0))
        if outlook.start and outlook.has_plan:
            plan = ShownPlan(outlook.start, rank)
            waiting.first_plans[row.SchedNodes] = min(plan, waiting.first_plans.get(row.SchedNodes, plan))
            waiting.shown_plans[owner] += 1
        request = request_of(row, self._release)
        found_no_room = (outlook.start or 0) > self._now or status.reason not in _NOT_YET_TRIED
        if request is None or (found_no_room and not (request.needs.required or request.needs.reservation)):
            waiting.stops_main_scheduler = True
        same = waiting.jobs_like(WaitingKind(owner, request, found_no_room, row.QOS.lower()))
        same.jobs += jobs
        same.highest_rank = max(same.highest_rank, rank)
        same.first_eligible = min(same.first_eligible, scontrol.timestamp(row.EligibleTime) or self._now)
        if outlook.unshown_plans:
            same.unshown_plans += outlook.unshown_plans
            same.earliest_start = min(same.earliest_start, outlook.earliest_start)
