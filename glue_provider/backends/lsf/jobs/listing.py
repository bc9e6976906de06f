"""Adding up the rows of `bjobs -w`. Each is a job or an array task; the other commands count slots."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.jobs import pending
from glue_provider.backends.lsf.jobs.by_host import JobsByHost
from glue_provider.backends.lsf.jobs.ids import ListedIds
from glue_provider.backends.lsf.jobs.rows import BjobsRow, read_rows, slots_by_host, submit_time
from glue_provider.backends.shared.odd_rows import OddRows
from glue_provider.backends.shared.tally import Tallies, TallyBuilder
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import Counted, JobKind, JobState, JobTally, Owner
from glue_provider.runner import Output, Runner

_RUNNING = ("RUN", "UNKWN", "PROV")
_STATES = {
    **dict.fromkeys(_RUNNING, JobState.RUNNING),
    **dict.fromkeys(("PEND", "WAIT"), JobState.WAITING),
    **dict.fromkeys(("USUSP", "SSUSP"), JobState.SUSPENDED),
    "PSUSP": JobState.HELD,
}
_FINISHED = ("DONE", "EXIT", "ZOMBI")
_STARTED = Counted.STARTED.states
_NOT_STARTED = ("PEND", "PSUSP")
_SUSPECTS_KEPT = 3
_DAY = 86400


class SlotCountKey(NamedTuple):
    """What both `busers` and `bqueues` keep a count of."""

    user: str
    queue: str
    is_started: bool


@dataclass(eq=False)
class LsfJob:
    __slots__ = ("hosts", "id", "key", "references", "slots", "status", "submitted", "tally")

    id: str
    key: SlotCountKey
    status: str
    tally: TallyBuilder
    hosts: str  # EXEC_HOST; empty for a job that has not started
    slots: int  # 1 for a job that has not started, whose slots are not shown
    submitted: Optional[float]
    references: int  # as the latest row, and in suspects; its time goes into the tally when there is none left


class SuspectRow(NamedTuple):
    """A row that could be part of the name of the job before it."""

    suspicion: float
    place: int  # in the listing, to settle ties
    job: LsfJob
    before: LsfJob


@dataclass
class RowsWithKey:
    slots: int = 0
    tallies: list[TallyBuilder] = field(default_factory=list)
    suspects: list[SuspectRow] = field(default_factory=list)  # a heap


class LsfJobListing:
    """The jobs, added up as they stream.

    A name with a date, a newline and a whole row in it looks exactly like two jobs. forgeries.py finds the surplus
    afterwards. So that it can name the job and undo its false date, a few rows with each key are held back.
    """

    def __init__(
        self, runner: Runner, reasons: pending.LsfPendingReasons, by_host: JobsByHost, vo_of: Callable[[Owner], str]
    ) -> None:
        self.rows: dict[SlotCountKey, RowsWithKey] = defaultdict(RowsWithKey)
        self.ids = ListedIds()
        self.running_ids: dict[str, ListedIds] = defaultdict(ListedIds)  # by VO
        self.first: Optional[LsfJob] = None
        self._runner = runner
        self._reasons = reasons
        self._by_host = by_host
        self._vo_of = vo_of
        self._tallies = Tallies(runner.now)

    def read(self, output: Output, notices: list[Notice]) -> None:
        odd_rows = OddRows(output, "row")
        before: Optional[LsfJob] = None
        for place, row in enumerate(read_rows(output)):
            self.ids.add(row.job)
            if oddity := _oddity(row, before):
                odd_rows.add(row.job, oddity)
            if row.status not in _STATES:
                if before:  # this row can be the end of its name, and hold its true date
                    before.submitted = None
                continue
            job = self._add(row)
            if before:
                self._keep_if_suspect(job, before, place)
                self._release(before)
            else:
                self.first = job
            before = job
        if before:
            self._release(before)
        odd_rows.report(notices, some_were_read=True)  # no job's name or state may cause an outage

    def remove(self, suspect: SuspectRow) -> None:
        self._count(suspect.job, -1)
        self.ids.take(suspect.job.id)
        suspect.job.submitted = suspect.before.submitted = None

    def tallies(self) -> tuple[JobTally, ...]:
        """This comes last: it frees the rows."""
        for rows in self.rows.values():
            while rows.suspects:
                self._dismiss(rows.suspects.pop())
        self.rows.clear()
        return tuple(each for each in self._tallies.results() if each.jobs > 0)

    def _add(self, row: BjobsRow) -> LsfJob:
        owner, state = Owner(row.user, self._runner.people.primary_group(row.user)), _STATES[row.status]
        reason = self._reasons.of(row.job) if row.status in _NOT_STARTED else ""
        tally = self._tallies[JobKind((row.queue,), owner, state, "", reason, pending.obstacle_of(reason))]
        key = SlotCountKey(row.user, row.queue, is_started=state in _STARTED)
        hosts = ":".join(row.hosts) if key.is_started else ""
        slots = sum(slots_by_host(hosts).values()) if key.is_started else 1
        if row.status == "RUN" and (vo := self._vo_of(owner)):
            self.running_ids[vo].add(row.job)

        rows = self.rows[key]
        if not tally.jobs:
            rows.tallies.append(tally)
        if row.status != "WAIT":  # a member of a chunk, which the other commands do not count as pending
            rows.slots += slots
        job = LsfJob(row.job, key, row.status, tally, hosts, slots, submit_time(row, self._runner.now), references=1)
        self._count(job, 1)
        return job

    def _count(self, job: LsfJob, times: int) -> None:
        job.tally.add(times, job.slots if job.key.is_started else None)
        if job.key.is_started:
            self._by_host.add(job.tally.kind, job.status, job.hosts, times)

    def _keep_if_suspect(self, job: LsfJob, before: LsfJob, place: int) -> None:
        """A forged row is likely to differ from the one before it, or to follow a false, early date."""
        suspicion = 0.0 if job.key == before.key else _DAY
        if job.submitted and before.submitted:
            suspicion += job.submitted - before.submitted
        suspects = self.rows[job.key].suspects
        if len(suspects) == _SUSPECTS_KEPT:
            if suspicion <= suspects[0].suspicion:
                return
            self._dismiss(heapq.heappop(suspects))
        heapq.heappush(suspects, SuspectRow(suspicion, place, job, before))
        job.references += 1
        before.references += 1

    def _dismiss(self, suspect: SuspectRow) -> None:
        self._release(suspect.job)
        self._release(suspect.before)

    def _release(self, job: LsfJob) -> None:
        job.references -= 1
        if job.references or job.submitted is None:
            return
        if job.status in _RUNNING or not job.key.is_started:
            job.tally.add_times(job.submitted)


def has_started(status: str) -> bool:
    return _STATES.get(status) in _STARTED


def _oddity(row: BjobsRow, before: Optional[LsfJob]) -> str:
    if row.status not in _STATES and row.status not in _FINISHED:
        place = f", listed after job {excerpt(before.id)}," if before else ""
        return f"that job{place} is in the unknown state {excerpt(row.status)} and is left out"
    if row.has_stray_line:
        return "the name of that job seems to contain a date and a newline"
    return ""
