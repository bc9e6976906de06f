"""The jobs of all schedds, added up as they stream.

A user can set every attribute here except Owner, to any expression. So HTCondor prints each as a number or as safe
text, and a value that makes no sense gets a default: it changes only that job.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.accounting import Accounting
from glue_provider.backends.htcondor.listing import OddRows, amount, as_columns, is_true, safe_text, text
from glue_provider.backends.htcondor.obstacles import Obstacles, WaitingJob
from glue_provider.backends.htcondor.settings import Settings
from glue_provider.backends.htcondor.slots import Slot
from glue_provider.backends.shared.tally import Tallies, TallyBuilder
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.model import CPUS, GPUS, MEMORY, JobKind, JobState, JobTally, Obstacle, Owner
from glue_provider.runner import Output, Runner

# Without -allusers, condor_q lists only our own jobs. Of several -name options, it follows only one.
_CONDOR_Q = ("condor_q", "-global", "-allusers")
GROUP_COLUMN = safe_text("AccountingGroup ?: AcctGroup")
_COLUMNS = (
    "Owner",
    "int(JobStatus)",
    "int(JobUniverse)",
    # A request can refer to the machine, and is then undefined even while the job runs.
    "int(ifThenElse(JobStatus =?= 1, RequestCpus, CpusProvisioned ?: RequestCpus))",
    "int(RequestGPUs)",
    is_true("DeferralTime > time()"),
    "ConcurrencyLimits =!= undefined",
    GROUP_COLUMN,
)
# These differ from job to job, so they come last.
_MEMORY_COLUMN = "int(RequestMemory)"
_TIME_COLUMNS = ("int(JobMaterializeDate ?: QDate)", "int(JobStartDate)")
_FACTORY_COLUMNS = (
    "int(TotalSubmitProcs - max({0, JobMaterializeNextProcId}))",
    "int(ifThenElse(HoldReasonCode =?= 15, 1, JobMaterializePaused))",  # 15: submitted on hold
)

_STATES = {
    "1": JobState.WAITING,
    "2": JobState.RUNNING,
    "5": JobState.HELD,
    "6": JobState.RUNNING,  # it is sending its output
    "7": JobState.SUSPENDED,
}
_UNIVERSES_WITHOUT_SLOT = ("7", "9", "12")  # scheduler (DAGMan), grid and local
_FACTORY_STATES = {"undefined": JobState.WAITING, "0": JobState.WAITING, "1": JobState.HELD}  # by its pause code
_MOST_UNMADE_JOBS = 1_000_000  # for each user
_LARGEST_REQUEST = 1024  # CPUs or GPUs that count for a job that has not started
_OLDEST_BELIEVABLE_SECONDS = 365 * 86400
_CLOCK_MARGIN_SECONDS = 300
_REMEMBERED_KINDS = 2048
_NO_JOBS = "All queues are empty"


def command(settings: Settings) -> tuple[str, ...]:
    return (*_CONDOR_Q, "-stream-results", *as_columns((*_kind_columns(settings), *_TIME_COLUMNS)))


def factory_command(settings: Settings) -> tuple[str, ...]:
    """For clusters whose jobs the schedd makes a few at a time."""
    return (*_CONDOR_Q, "-factory", *as_columns((*_kind_columns(settings), *_FACTORY_COLUMNS)))


def _kind_columns(settings: Settings) -> tuple[str, ...]:
    return (*_COLUMNS, *(is_true(queue.jobs) for queue in settings.queues if queue.jobs), _MEMORY_COLUMN)


class _Description(NamedTuple):
    """What alike jobs share."""

    user: str
    counter: Optional[TallyBuilder]  # None: the job uses no slot, now or later
    cpus: int = 0
    gpus: int = 0
    group: str = ""  # the accounting group, if the negotiator knows it


class JobCensus:
    def __init__(
        self, runner: Runner, settings: Settings, slots: Sequence[Slot], accounting: Accounting, obstacles: Obstacles
    ) -> None:
        self.jobs_by_user: Counter[str] = Counter()  # all that a schedd holds, which its limits count
        self.users_by_group: dict[str, set[str]] = {}
        self.cpus_by_group: Counter[str] = Counter()  # of started jobs
        self._runner = runner
        self._settings = settings
        self._accounting = accounting
        self._obstacles = obstacles
        self._most_cpus = max(slot.size[CPUS] for slot in slots)
        self._most_gpus = max(slot.size[GPUS] for slot in slots)
        self._queues = [queue.name for queue in settings.queues if queue.jobs]
        self._counters = Tallies(runner.now)

    def tallies(self) -> tuple[JobTally, ...]:
        return tuple(tally for tally in self._counters.results() if tally.jobs)

    def read_jobs(self, output: Output, notices: list[Notice]) -> None:
        earliest, latest = self._runner.now - _OLDEST_BELIEVABLE_SECONDS, self._runner.now + _CLOCK_MARGIN_SECONDS
        for job, submitted_cell, started_cell in self._rows(output, notices):
            self.jobs_by_user[job.user] += 1
            counter = job.counter
            if counter is None:
                continue
            counter.add(1, job.cpus, job.gpus)
            state = counter.kind.state
            if job.group and state in (JobState.RUNNING, JobState.SUSPENDED):
                self.cpus_by_group[job.group] += job.cpus
            submitted, started = _time(submitted_cell), _time(started_cell)
            if not earliest <= submitted <= latest:
                continue
            if state is JobState.RUNNING and submitted <= started <= latest:
                counter.add_times(submitted, started)
            elif state is JobState.WAITING and not started:  # one that has run before did not wait all that time
                counter.add_times(submitted)

    def read_factories(self, output: Output, notices: list[Notice]) -> None:
        unmade_by_user: Counter[str] = Counter()
        for job, unmade_cell, pause_code in self._rows(output, notices, is_factory=True):
            if job.counter is None or pause_code not in _FACTORY_STATES:
                continue
            unmade = min(amount(unmade_cell) or 0, _MOST_UNMADE_JOBS - unmade_by_user[job.user])
            unmade_by_user[job.user] += unmade
            state = _FACTORY_STATES[pause_code]
            kind = job.counter.kind._replace(state=state, reason="not yet materialized", obstacle=Obstacle.OWN_LIMIT)
            self._counters[kind].add(unmade, job.cpus, job.gpus)

    def _rows(
        self, output: Output, notices: list[Notice], is_factory: bool = False
    ) -> Iterator[tuple[_Description, str, str]]:
        """Each job, with its last two cells."""

        @lru_cache(maxsize=_REMEMBERED_KINDS)
        def described(cells: str, memory: int) -> _Description:
            return self._describe(cells.split("\t"), memory, is_factory)

        odd_rows, some_were_read = OddRows(output), False
        for line in output.lines():
            try:
                common, memory, last_but_one, last = line.rsplit("\t", 3)
                job = described(common, self._obstacles.alike_memory(int(memory) if memory.isdecimal() else 0))
            except ValueError:
                if line and line != _NO_JOBS:
                    odd_rows.add(line)
                continue
            some_were_read = True
            yield job, last_but_one, last
        # The exit status is that of the last schedd only.
        for line in output.stderr.splitlines():
            if line.startswith("-- "):  # -- Failed to fetch ads from: <192.0.2.7:9618?...> : ce2.example.org
                problem, schedd = line[3:].partition(":")[0], line.rpartition(" : ")[2]
                raise SchedulerError(f"`condor_q` got no jobs from the schedd on {schedd} ({problem})")
        odd_rows.report(notices, some_were_read)

    def _describe(self, cells: Sequence[str], memory: int, is_factory: bool) -> _Description:
        user, status, universe, cpus_cell, gpus_cell, deferred, limited, submitter, *in_queue = cells
        if len(in_queue) != len(self._queues):
            raise ValueError("the number of columns is wrong")
        state = JobState.WAITING if is_factory else _STATES.get(status)
        if state is None or universe in _UNIVERSES_WITHOUT_SLOT:
            return _Description(user, None)

        cpus, gpus = amount(cpus_cell) or 1, amount(gpus_cell) or 0
        group = self._accounting.group_of(text(submitter))
        if group:
            self.users_by_group.setdefault(group, set()).add(user)
        fitting = (name for name, cell in zip(self._queues, in_queue) if cell == "true")
        queue = next(fitting, self._settings.queue_for_other_jobs)
        reason, obstacle = "", Obstacle.RESOURCES
        if state is JobState.WAITING:
            asks = {CPUS: cpus, GPUS: gpus, MEMORY: memory}
            job = WaitingJob(queue, user, group, asks, deferred == "true", limited == "true")
            reason, obstacle = self._obstacles.of(job)

        account = group if self._settings.trust_accounting_groups else ""
        owner = Owner(user, self._runner.people.primary_group(user), account)
        kind = JobKind((queue,), owner, state, reason=reason, obstacle=obstacle)
        if state in (JobState.WAITING, JobState.HELD):
            cpus, gpus = min(cpus, _LARGEST_REQUEST), min(gpus, _LARGEST_REQUEST)
        else:
            cpus, gpus = min(cpus, self._most_cpus), min(gpus, self._most_gpus)
        return _Description(user, self._counters[kind], cpus, gpus, group)


def _time(cell: str) -> int:
    """0 for none."""
    return int(cell) if len(cell) == 10 and cell.isdecimal() else 0
