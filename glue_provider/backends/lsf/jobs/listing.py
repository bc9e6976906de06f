"""Adding up the rows of `bjobs -w`. Each is a job or an array task; the other commands count slots."""

import heapq
import sys
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.jobs import pending
from glue_provider.backends.lsf.jobs.rows import BjobsRow, read_rows, slots_by_host, slots_in, submit_time
from glue_provider.backends.shared import tally
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, excerpt
from glue_provider.model import JobKind, JobState, JobTally, Owner
from glue_provider.runner import Output, Runner

_RUNNING = ("RUN", "UNKWN", "PROV")
_STATES = {
    **dict.fromkeys(_RUNNING, JobState.RUNNING),
    **dict.fromkeys(("PEND", "WAIT"), JobState.WAITING),
    **dict.fromkeys(("USUSP", "SSUSP"), JobState.SUSPENDED),
    "PSUSP": JobState.HELD,
}
_FINISHED = ("DONE", "EXIT", "ZOMBI")
_STARTED = (JobState.RUNNING, JobState.SUSPENDED)
_NOT_STARTED = ("PEND", "PSUSP")
_SUSPECTS_KEPT = 3
_DAY = 86400


class UserInQueue(NamedTuple):
    """What both `busers` and `bqueues` keep a count of."""

    user: str
    queue: str
    is_started: bool


@dataclass(eq=False)
class LsfJob:
    __slots__ = ("counter", "heading", "holders", "hosts", "id", "slots", "status", "submitted")

    id: str
    heading: UserInQueue
    status: str
    counter: tally.TallyBuilder
    hosts: str  # empty unless SlotsByHost needs them
    slots: int  # 1 for a job that has not started, whose slots are not shown
    submitted: Optional[float]
    holders: int  # its time goes into the tally once nothing holds it back


class SuspectJob(NamedTuple):
    """A row that could be part of the name of the job before it."""

    suspicion: float
    place: int  # in the listing, to settle ties
    job: LsfJob
    before: LsfJob


class RowsOfUser:
    """The rows under one heading."""

    __slots__ = ("counters", "heading", "slots", "suspects")

    def __init__(self, heading: UserInQueue) -> None:
        self.heading = heading
        self.slots = 0
        self.counters: list[tally.TallyBuilder] = []
        self.suspects: list[SuspectJob] = []  # a heap


class SlotsByHost:
    """Where started jobs are, for the limits that hold on each host."""

    def __init__(self, hosts: Container[str], queues: Container[str], by_user: bool) -> None:
        """`queues` are those whose slots on each host are wanted."""
        self._hosts, self._queues, self._wants_users = hosts, queues, by_user
        self.by_queue: dict[str, Counter[str]] = defaultdict(Counter)  # then by host
        self.located: Counter[str] = Counter()  # by queue: slots that are not shown under a name such as a host group's
        self.by_host: dict[str, Counter[str]] = defaultdict(Counter)  # then by user
        self.suspended: dict[str, Counter[str]] = defaultdict(Counter)  # SSUSP, by host and then by queue

    def needs_hosts(self, queue: str, status: str) -> bool:
        return self._wants_users or queue in self._queues or status == "SSUSP"

    def add(self, job: LsfJob, times: int = 1) -> None:
        if not job.hosts:
            return
        user, queue, _ = job.heading
        for host, slots in slots_by_host(job.hosts):
            if host in self._hosts or host.startswith("lost_and_f"):  # the name can be cut
                self.located[queue] += slots * times
            if host not in self._hosts:
                continue
            self.by_queue[queue][host] += slots * times
            if self._wants_users:
                self.by_host[host][user] += slots * times
            if job.status == "SSUSP":
                self.suspended[host][queue] += slots * times


class LsfJobListing:
    """The jobs, added up as they stream.

    A name with a date, a newline and a whole row in it looks exactly like two jobs. forgeries.py finds the surplus
    afterwards. So that it can name the job and undo its false date, a few rows of each heading are held back.
    """

    def __init__(self, runner: Runner, reasons: pending.LsfPendingReasons, host_use: SlotsByHost) -> None:
        self.host_use = host_use
        self.rows: dict[UserInQueue, RowsOfUser] = {}
        self.first: Optional[LsfJob] = None
        self._runner = runner
        self._reasons = reasons
        self._counters = tally.Tallies(runner.now)
        self._owners: dict[str, Owner] = {}  # each is shared by all its tallies
        self._queues: dict[str, tuple[str]] = {}  # likewise

    def read(self, output: Output, notices: list[Notice]) -> None:
        odd_rows, first_odd = 0, ""
        before: Optional[LsfJob] = None
        for place, row in enumerate(read_rows(output)):
            if oddity := _oddity(row, before):
                odd_rows, first_odd = odd_rows + 1, first_odd or oddity
            if row.status not in _STATES:
                if before:  # this row can be the end of its name, and hold its true date
                    before.submitted = None
                continue
            job = self._add(row)
            if before:
                self._consider(job, before, place)
                self._release(before)
            else:
                self.first = job
            before = job
        if before:
            self._release(before)
        if odd_rows:
            notices.append(Notice("odd-row", f"{output.name} has {counted(odd_rows, 'odd row')}: {first_odd}"))

    def remove(self, suspect: SuspectJob) -> None:
        job = suspect.job
        job.counter.add(-1, job.slots if job.heading.is_started else None)
        self.host_use.add(job, -1)
        job.submitted = suspect.before.submitted = None

    def tallies(self) -> tuple[JobTally, ...]:
        """This comes last: it frees the rows."""
        for rows in self.rows.values():
            while rows.suspects:
                self._dismiss(rows.suspects.pop())
        self.rows.clear()
        tallies = tuple(each for each in self._counters.results() if each.jobs > 0)
        self._counters.clear()
        return tallies

    def _add(self, row: BjobsRow) -> LsfJob:
        owner = self._owners.get(row.user)
        if owner is None:
            owner = self._owners[row.user] = Owner(row.user, self._runner.people.primary_group(row.user))
        queues, state = self._queues.setdefault(row.queue, (row.queue,)), _STATES[row.status]
        reason = self._reasons.of(row.job) if row.status in _NOT_STARTED else ""
        counter = self._counters[JobKind(queues, owner, state, "", reason, pending.obstacle_of(reason))]
        is_started = state in _STARTED
        heading = UserInQueue(owner.user, queues[0], is_started)
        rows = self.rows.get(heading)
        if rows is None:
            rows = self.rows[heading] = RowsOfUser(heading)
        if not counter.jobs:
            rows.counters.append(counter)

        hosts, slots = "", 1
        if is_started:
            hosts = ":".join(row.hosts)
            slots = slots_in(hosts)
        counter.add(1, slots if is_started else None)
        if row.status != "WAIT":  # a member of a chunk, which the other commands do not count as pending
            rows.slots += slots
        kept_hosts = hosts if hosts and self.host_use.needs_hosts(row.queue, row.status) else ""
        submitted = submit_time(row, self._runner.now)
        job = LsfJob(row.job, rows.heading, sys.intern(row.status), counter, kept_hosts, slots, submitted, holders=1)
        self.host_use.add(job)
        return job

    def _consider(self, job: LsfJob, before: LsfJob, place: int) -> None:
        """A forged row is likely to differ from the one before it, or to follow a false, early date."""
        suspicion = 0.0 if job.heading == before.heading else _DAY
        if job.submitted and before.submitted:
            suspicion += job.submitted - before.submitted
        suspects = self.rows[job.heading].suspects
        if len(suspects) == _SUSPECTS_KEPT:
            if suspicion <= suspects[0].suspicion:
                return
            self._dismiss(heapq.heappop(suspects))
        heapq.heappush(suspects, SuspectJob(suspicion, place, job, before))
        job.holders += 1
        before.holders += 1

    def _dismiss(self, suspect: SuspectJob) -> None:
        self._release(suspect.job)
        self._release(suspect.before)

    def _release(self, job: LsfJob) -> None:
        job.holders -= 1
        if job.holders or job.submitted is None:
            return
        if job.status in _RUNNING:
            job.counter.add_times(job.submitted, None)
        elif not job.heading.is_started:
            job.counter.add_times(job.submitted)


def has_started(status: str) -> bool:
    return _STATES.get(status) in _STARTED


def _oddity(row: BjobsRow, before: Optional[LsfJob]) -> str:
    if row.status not in _STATES and row.status not in _FINISHED:
        place = f", listed after job {excerpt(before.id)}," if before else ""
        return f"job {excerpt(row.job)}{place} is in the unknown state {excerpt(row.status)} and is left out"
    if row.has_stray_line:
        return f"the name of job {excerpt(row.job)} seems to contain a date and a newline"
    return ""
