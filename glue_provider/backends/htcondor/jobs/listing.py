"""The jobs of all schedds, added up as they stream.

A user can set almost every attribute of a job. A value that makes no sense gets a default: it changes only that job.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.rows import Cells, amount, cells_of, text
from glue_provider.backends.htcondor.jobs.idle import CondorJob, IdleGroup, IdleJobs, JobSample
from glue_provider.backends.htcondor.jobs.obstacles import TOO_LARGE, CondorObstacles
from glue_provider.backends.htcondor.jobs.running import RunningJobs
from glue_provider.backends.htcondor.jobs.verdicts import MatchVerdict, ask_for_verdicts
from glue_provider.backends.htcondor.limits.concurrency import ConcurrencyLimits
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.shared.notices import Notices
from glue_provider.backends.shared.odd_rows import OddRows
from glue_provider.backends.shared.tally import Tallies, TallyBuilder
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.model import CPUS, GPUS, Amounts, Counted, JobKind, JobState, JobTally, Obstacle, Owner
from glue_provider.runner import Output, Runner

_STATES = {
    "1": JobState.WAITING,
    "2": JobState.RUNNING,
    "5": JobState.HELD,
    "6": JobState.RUNNING,  # it is sending its output
    "7": JobState.SUSPENDED,
}
_UNIVERSES_WITHOUT_SLOT = ("7", "9", "12")  # scheduler (DAGMan), grid and local
_PARALLEL_UNIVERSE = "11"
_FACTORY_STATES = {"undefined": JobState.WAITING, "0": JobState.WAITING, "1": JobState.HELD}  # by its pause code
_MOST_UNMADE_JOBS = 1_000_000  # for each user
_LARGEST_REQUEST = 1024  # CPUs or GPUs that count for a job that has not started
_OLDEST_BELIEVABLE_SECONDS = 365 * 86400
_CLOCK_MARGIN_SECONDS = 300
_NO_JOBS = "All queues are empty"


OwnerInGroup = tuple[Owner, str, bool]  # with the accounting group if the negotiator knows it, and whether jobs started


class CondorJobs(NamedTuple):
    """The tallies, and what limits need that the tallies do not show."""

    tallies: tuple[JobTally, ...]
    submitted_by_user: Mapping[str, int]  # all that a schedd has, also those that have ended or use no slot
    idle_by_user_and_schedd: Mapping[tuple[str, str], int]  # the schedd is empty if it is not known
    # By accounting group. The tallies have that only if the configuration trusts it.
    started_cpus_by_group: Mapping[str, int]
    oversized_cpus_by_group: Mapping[str, int]  # of the idle jobs that are larger than any slot
    idle: Sequence[IdleGroup]  # the tallies have these jobs too
    verdicts: Mapping[Optional[JobSample], MatchVerdict]


class CondorJobReader:
    """`read` comes first. The reference jobs follow from what it finds, and `jobs` needs those."""

    def __init__(self, runner: Runner, pool: CondorPool, vo_of: Callable[[Owner], str]) -> None:
        self.running = RunningJobs(vo_of)
        self.listed: Counter[OwnerInGroup] = Counter()
        self._runner = runner
        self._options = pool.options
        self._schedds = {schedd.name for schedd in pool.daemons.schedds}
        self._slots = pool.slots
        self._accounting = pool.accounting
        self._obstacles = CondorObstacles(pool.slots, set(pool.accounting.at_limit()))
        self._most_cpus = max(slot.size[CPUS] for slot in pool.slots)
        self._most_gpus = max(slot.size[GPUS] for slot in pool.slots)
        self._queue_of = queries.queue_finder(pool.options)
        self._tallies = Tallies(runner.now)
        self._idle = IdleJobs()
        self._submitted_by_user: Counter[str] = Counter()
        self._idle_by_user_and_schedd: Counter[tuple[str, str]] = Counter()
        self._oversized_cpus_by_group: Counter[str] = Counter()
        self._started_cpus_by_group: Counter[str] = Counter()

    def read(self, notices: Notices) -> None:
        job_output = self._runner.start(*queries.jobs(self._options).argv)
        factory_output = self._runner.start(*queries.factories(self._options).argv)
        job_output.parse(self._read_jobs, notices)
        factory_output.parse(self._read_factories, notices)

    def jobs(
        self, reference_job: Callable[[str, Owner], Amounts], limits: ConcurrencyLimits, notices: Notices
    ) -> CondorJobs:
        """`reference_job` gives what that of an owner asks for in a queue."""
        idle = self._idle.groups()
        samples = {group.sample: group.job for group in idle if group.sample}
        verdicts = ask_for_verdicts(samples, self._slots, limits, self._runner, notices)
        for group in idle:
            asks = reference_job(group.job.queue, group.tally.kind.owner)
            reason, obstacle = self._obstacles.of(group.job, verdicts.get(group.sample), asks)
            self._tallies[group.tally.kind._replace(reason=reason, obstacle=obstacle)].absorb(group.tally)
        return CondorJobs(
            self._tallies.results(),
            self._submitted_by_user,
            self._idle_by_user_and_schedd,
            self._started_cpus_by_group,
            self._oversized_cpus_by_group,
            idle,
            verdicts,
        )

    def _read_jobs(self, output: Output, notices: list[Notice]) -> None:
        for row in _rows(output, queries.jobs(self._options), notices):
            self._submitted_by_user[row["user"]] += 1
            state = _STATES.get(row["status"])
            if state is None or row["universe"] in _UNIVERSES_WITHOUT_SLOT:
                continue
            job = self._job(row)
            if state is JobState.WAITING:
                tally = self._tally_for_idle(job, row)
            else:
                tally = self._tallies[JobKind((job.queue,), self._owner(job), state)]
            if state is JobState.RUNNING:
                self.running.add(job.queue, tally.kind.owner, row["id"])
            self._add(tally, job, 1)
            self._add_times(tally, amount(row["submitted"]) or 0, amount(row["started"]) or 0)

    def _tally_for_idle(self, job: CondorJob, row: Cells) -> TallyBuilder:
        schedd = row["schedd"] if row["schedd"] in self._schedds else ""
        self._idle_by_user_and_schedd[job.user, schedd] += 1
        reason, obstacle = self._obstacles.of(job)
        kind = JobKind((job.queue,), self._owner(job), JobState.WAITING, reason=reason, obstacle=obstacle)
        if (reason, obstacle) == TOO_LARGE:
            self._oversized_cpus_by_group[job.group] += job.cpus
            return self._tallies[kind]
        sample = JobSample(job.user, schedd, row["id"]) if schedd else None
        group = self._idle.group_of(job, kind, sample, amount(row["autocluster"]))
        group.slots_wanted += min(amount(row["slots"]) or 1, _LARGEST_REQUEST)
        group.idle_since = min(group.idle_since, amount(row["idle since"]) or math.inf)
        return group.tally

    def _read_factories(self, output: Output, notices: list[Notice]) -> None:
        unmade_by_user: Counter[str] = Counter()
        for row in _rows(output, queries.factories(self._options), notices):
            state = _FACTORY_STATES.get(row["pause code"])
            unmade = min(amount(row["unmade jobs"]) or 0, _MOST_UNMADE_JOBS - unmade_by_user[row["user"]])
            if state is None or not unmade or row["universe"] in _UNIVERSES_WITHOUT_SLOT:
                continue
            job = self._job(row)
            unmade_by_user[job.user] += unmade
            kind = JobKind(
                (job.queue,), self._owner(job), state, reason="not yet materialized", obstacle=Obstacle.OWN_LIMIT
            )
            self._add(self._tallies[kind], job, unmade)
            if state is JobState.WAITING and row["has no max_idle"] != "true":
                self._idle.add_successors(job, unmade)

    def _job(self, row: Cells) -> CondorJob:
        return CondorJob(
            queue=self._queue_of(row),
            user=row["user"],
            group=self._accounting.group_of(text(row["submitter"])),
            is_own_submitter=not text(row["submitter"]),
            cpus=amount(row["cpus"]) or 1,
            gpus=amount(row["gpus"]) or 0,
            memory=amount(row["memory"]) or 0,
            disk=math.ceil((amount(row.get("disk", "")) or 0) / 1024),
            has_unknown_size="undefined" in (row["cpus"], row["memory"]),
            is_parallel=row["universe"] == _PARALLEL_UNIVERSE,
            is_deferred=row["is deferred"] == "true",
            has_concurrency_limit=row["has concurrency limit"] == "true",
        )

    def _owner(self, job: CondorJob) -> Owner:
        account = job.group if self._options.trust_accounting_groups else ""
        return Owner(job.user, self._runner.people.primary_group(job.user), account)

    def _add(self, tally: TallyBuilder, job: CondorJob, jobs: int) -> None:
        has_started = tally.kind.state in Counted.STARTED.states
        cpus = min(job.cpus, self._most_cpus if has_started else _LARGEST_REQUEST)
        gpus = min(job.gpus, self._most_gpus if has_started else _LARGEST_REQUEST)
        tally.add(jobs, cpus, gpus)
        self.listed[tally.kind.owner, job.group, has_started] += jobs
        if has_started:
            self._started_cpus_by_group[job.group] += jobs * cpus

    def _add_times(self, tally: TallyBuilder, submitted: int, started: int) -> None:
        """0 is no time."""
        earliest, latest = self._runner.now - _OLDEST_BELIEVABLE_SECONDS, self._runner.now + _CLOCK_MARGIN_SECONDS
        if not earliest <= submitted <= latest:
            return
        if tally.kind.state is JobState.RUNNING and submitted <= started <= latest:
            tally.add_times(submitted, started)
        elif tally.kind.state is JobState.WAITING and not started:  # one that has run before did not wait all that time
            tally.add_times(submitted)


def _rows(output: Output, query: queries.AdQuery, notices: list[Notice]) -> Iterator[Cells]:
    odd_rows, some_were_read = OddRows(output), False
    for line in output.lines():
        if line in ("", _NO_JOBS):
            continue
        try:
            row = cells_of(line, query.columns)
        except ValueError as error:
            odd_rows.add(line.partition("\t")[0], str(error))  # the later cells hold what users have typed
            continue
        some_were_read = True
        yield row
    # The exit status is that of the last schedd only.
    for line in output.stderr.splitlines():
        if line.startswith("-- "):  # -- Failed to fetch ads from: <192.0.2.7:9618?...> : ce2.example.org
            problem, schedd = line[3:].partition(":")[0], line.rpartition(" : ")[2]
            raise SchedulerError(f"`condor_q` got no jobs from the schedd on {schedd} ({problem})")
    odd_rows.report(notices, some_were_read)
