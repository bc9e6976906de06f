"""The waiting jobs that are due, added up by what they ask for.

The long listing only describes jobs. How many jobs and slots wait is taken from `bjobs -w`, `bqueues` and `busers`.
Whatever the descriptions do not explain is kept apart, and later counts in the way that leaves least room.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.running import BJOBS_LONG, LsfCommands
from glue_provider.backends.lsf.jobs.asking import LsfJobs
from glue_provider.backends.lsf.jobs.ids import ListedIds
from glue_provider.backends.lsf.jobs.long_listing import DescribedJob, LongEntry, LsfRequest, read_entries, time_of
from glue_provider.backends.lsf.jobs.pending import Hindrance, hindrance_of
from glue_provider.backends.lsf.jobs.requests import KeptRequests
from glue_provider.backends.lsf.limits.busers import BusersRow
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import SizeUnit, read_requirements
from glue_provider.backends.lsf.settings import LsfProduct
from glue_provider.common.notices import Notice
from glue_provider.model import Counted, JobState, JobTally, Throttle
from glue_provider.runner import Output

_LOSS = "waiting jobs are taken to use all the room that they could, and no usual job is learned"


class UserInQueue(NamedTuple):
    user: str
    queue: str


class LsfWaitingKind(NamedTuple):
    source: UserInQueue
    request: LsfRequest
    hindrance: Hindrance
    unseen_on: int  # as in DescribedJob


class SlotReservation(NamedTuple):
    """The slots that one waiting job has collected so far."""

    source: UserInQueue
    request: LsfRequest
    slots: Mapping[str, int]  # by host
    start: Optional[float]  # when LSF expects the job to start


@dataclass
class LsfWaitingJobs:
    kinds: Counter[LsfWaitingKind] = field(default_factory=Counter)  # in LSF's order; they have reserved nothing
    reservations: list[SlotReservation] = field(default_factory=list)
    undescribed: Counter[UserInQueue] = field(default_factory=Counter)  # jobs
    stuck: list[UserInQueue] = field(default_factory=list)  # with an undescribed job whose hindrance is UNSEEN
    spare_slots: Counter[str] = field(default_factory=Counter)  # by queue: counted in PEND, but of no known job
    in_use: dict[str, float] = field(default_factory=dict)  # the least that running jobs reserve of each resource

    def __bool__(self) -> bool:
        return bool(self.kinds or self.reservations or self.undescribed or self.spare_slots)


class WaitingJobsReader:
    def __init__(
        self,
        product: LsfProduct,
        now: datetime,
        cycle: int,
        unit: SizeUnit,
        throttles: Iterable[Throttle],
        on_job: Callable[[int, DescribedJob], None],
    ) -> None:
        """`on_job` gets each described job with its ID, so that the listing is read only once."""
        self.is_believed = False  # the listing as a whole
        self._on_job = on_job
        self._product, self._now, self._cycle, self._unit = product, now, cycle, unit
        self._found = LsfWaitingJobs()
        self._requests = KeptRequests(unit)
        self._jobs: Counter[UserInQueue] = Counter()  # that are described, due or not
        self._slots: Counter[UserInQueue] = Counter()  # theirs, as PEND counts them
        self._unseen: Counter[UserInQueue] = Counter()  # those among them with that hindrance
        self._is_empty = True
        self._room_in_array: Counter[int] = Counter()
        for each in throttles:
            if each.array.isdecimal():  # a name can imitate a row, so the highest limit counts
                self._room_in_array[int(each.array)] = max(self._room_in_array[int(each.array)], each.limit)

    def ask(
        self, commands: LsfCommands, jobs: LsfJobs, queues: Sequence[LsfQueue], users: Mapping[str, BusersRow]
    ) -> LsfWaitingJobs:
        self.is_believed = bool(commands.attempt(BJOBS_LONG, _LOSS, self._read, jobs.ids, commands.notices))
        waiting = [tally for tally in jobs.tallies if tally.kind.state in Counted.QUEUED.states]
        if not self.is_believed:
            self._found, self._is_empty = LsfWaitingJobs(), False
            for described in (self._jobs, self._slots, self._unseen):
                described.clear()
        self._forget(self._jobs.keys() - _jobs_by_source(waiting).keys())
        self._doubt_sizes(queues, users)
        self._add_the_rest(waiting, queues)
        if not self._is_empty:
            self._add_unexplained_reservations(queues)
        return self._found

    def _read(self, output: Output, listed: ListedIds, notices: list[Notice]) -> bool:
        repeated = None
        for entry in read_entries(output, listed):
            self._is_empty = False
            if entry.is_repeated:
                repeated = entry.id
            elif entry.job:
                self._on_job(entry.id, entry.job)
                (self._add_pending if entry.job.is_pending else self._add_started)(entry, entry.job)
        if repeated is not None:
            message = f"`{BJOBS_LONG}` shows job {repeated} too often, so {_LOSS}"
            notices.append(Notice("forged-row", message, "if this lasts, look for a job whose text imitates that one"))
        return repeated is None

    def _add_started(self, entry: LongEntry, job: DescribedJob) -> None:
        if entry.id in self._room_in_array:
            self._room_in_array[entry.id] -= 1
        if job.status == "RUN":
            for name, amount in _lasting_reservations(job.request.requirement, self._unit):
                self._found.in_use[name] = self._found.in_use.get(name, 0) + amount

    def _add_pending(self, entry: LongEntry, job: DescribedJob) -> None:
        source, request = UserInQueue(sys.intern(job.user), sys.intern(job.queue)), job.request
        is_due = self._is_due(entry, job)
        reserved = dict(job.reserved) if is_due else {}
        if is_due:
            kept = self._requests.kept(request, source.user)
            if kept is None:
                return  # it stays without a description
            if kept != request and job.hindrance is Hindrance.NO_HOST_SUITS:
                job = job._replace(hindrance=Hindrance.SEEN)  # its lost select[] may be about a load
            request = kept
        self._jobs[source] += 1
        self._unseen[source] += job.hindrance is Hindrance.UNSEEN
        self._slots[source] += max(self._counted_slots(request) - sum(reserved.values()), 0)
        if reserved:
            start = time_of(job.planned_start, self._now)
            self._found.reservations.append(SlotReservation(source, request, reserved, start))
        elif is_due:
            self._found.kinds[LsfWaitingKind(source, request, self._hindrance(job), job.unseen_on)] += 1

    def _is_due(self, entry: LongEntry, job: DescribedJob) -> bool:
        if job.hindrance is Hindrance.NOT_DUE:
            return False
        # Only volclava removes the newlines with which a name could make up a limit. Elsewhere the reason must agree.
        if entry.id in self._room_in_array and (self._product.is_volclava or job.hindrance is Hindrance.ARRAY_LIMIT):
            self._room_in_array[entry.id] -= 1  # tasks may have ended since the last cycle
            return self._room_in_array[entry.id] >= 0
        return True

    def _hindrance(self, job: DescribedJob) -> Hindrance:
        if job.hindrance is Hindrance.UNSEEN:
            submitted = time_of(job.submitted, self._now)
            is_new = submitted is not None and 0 <= self._now.timestamp() - submitted <= self._cycle
            return Hindrance.SEEN if is_new else Hindrance.UNSEEN
        return Hindrance.SEEN if job.hindrance is Hindrance.ARRAY_LIMIT else job.hindrance

    def _doubt_sizes(self, queues: Sequence[LsfQueue], users: Mapping[str, BusersRow]) -> None:
        """Descriptions can have more slots than LSF has counted, since a job is newer or its text imitates a size.

        Only a job with one slot can do that. As many as could have done it also count as jobs without a description.
        """
        of_user: Counter[str] = Counter()
        for source, slots in self._slots.items():
            of_user[source.user] += slots
        of_queue = self._slots_by_queue()
        in_queue = {queue.name: of_queue[queue.name] - queue.use.pending for queue in queues if queue.use}
        for source, sizes in self._wide_jobs().items():
            row = users.get(source.user)
            surplus = (
                of_user[source.user] - row.use.pending if row and row.is_readable else in_queue.get(source.queue, 0)
            )
            for size, jobs in sorted(sizes.items()):
                if (doubted := min(jobs, surplus // (size - 1))) > 0:
                    surplus -= doubted * (size - 1)
                    self._slots[source] -= doubted * (size - 1)
                    self._found.undescribed[source] += doubted

    def _wide_jobs(self) -> dict[UserInQueue, Counter[int]]:
        """The number of due jobs of each size above 1."""
        sizes: dict[UserInQueue, Counter[int]] = defaultdict(Counter)
        kinds = [(kind.source, kind.request, jobs) for kind, jobs in self._found.kinds.items()]
        for source, request, jobs in (*kinds, *((each.source, each.request, 1) for each in self._found.reservations)):
            if (size := self._counted_slots(request)) > 1:
                sizes[source][size] += jobs
        return sizes

    def _counted_slots(self, request: LsfRequest) -> int:
        return request.slots if self._product.is_ibm else request.most_slots

    def _forget(self, sources: set[UserInQueue]) -> None:
        found = self._found
        found.kinds = Counter({kind: jobs for kind, jobs in found.kinds.items() if kind.source not in sources})
        found.reservations = [each for each in found.reservations if each.source not in sources]
        for source in sources:
            del self._jobs[source], self._slots[source]

    def _add_the_rest(self, waiting: Sequence[JobTally], queues: Sequence[LsfQueue]) -> None:
        """Jobs come and go between two commands. Only those that are missing count as undescribed."""
        missing = _jobs_by_source(waiting) - self._jobs
        self._found.undescribed += missing & _jobs_by_source(filter(self._may_start, waiting))
        unseen = _jobs_by_source(tally for tally in waiting if _hindrance_of(tally) is Hindrance.UNSEEN)
        self._found.stuck = list(missing & (unseen - self._unseen))
        explained = self._slots_by_queue()
        for source, jobs in missing.items():
            explained[source.queue] += jobs
        # Spare slots are those of wide jobs without a description, or of jobs that started after `bqueues`.
        of_held_jobs = {source.queue for source in missing} - {source.queue for source in self._found.undescribed}
        for queue in queues:
            if queue.use and queue.use.pending > explained[queue.name] and queue.name not in of_held_jobs:
                self._found.spare_slots[queue.name] = queue.use.pending - explained[queue.name]

    def _add_unexplained_reservations(self, queues: Sequence[LsfQueue]) -> None:
        """PEND leaves out the slots that an undescribed job has reserved, but it can take as many elsewhere."""
        reserved = Counter({queue.name: queue.use.reserved for queue in queues if queue.use})
        for each in self._found.reservations:
            reserved[each.source.queue] -= sum(each.slots.values())
        with_undescribed = {source.queue for source in self._found.undescribed}
        self._found.spare_slots += Counter({queue: reserved[queue] for queue in sorted(with_undescribed)})

    def _may_start(self, tally: JobTally) -> bool:
        hindrance = _hindrance_of(tally)
        if hindrance is Hindrance.NOT_DUE:
            return False
        if not self._is_empty:
            return True
        # With no listing at all there is only LSF's word, that it has looked at a job and found too little room.
        lacks_room = any(words in tally.kind.reason.lower() for words in ("limit", "not enough"))
        return not (lacks_room or hindrance is Hindrance.NO_HOST_SUITS)

    def _slots_by_queue(self) -> Counter[str]:
        slots: Counter[str] = Counter()
        for source, number in self._slots.items():
            slots[source.queue] += number
        return slots


def _hindrance_of(tally: JobTally) -> Hindrance:
    """By its reason in `bjobs -p`."""
    if tally.kind.state is JobState.HELD:
        return Hindrance.NOT_DUE
    return hindrance_of((tally.kind.reason.lower(),) if tally.kind.reason else ())


def _source_of(tally: JobTally) -> UserInQueue:
    return UserInQueue(tally.kind.owner.user, tally.kind.queues[0])


def _jobs_by_source(tallies: Iterable[JobTally]) -> Counter[UserInQueue]:
    jobs: Counter[UserInQueue] = Counter()
    for tally in tallies:
        jobs[_source_of(tally)] += tally.jobs
    return jobs


@lru_cache(maxsize=1024)
def _lasting_reservations(requirement: str, unit: SizeUnit) -> list[tuple[str, float]]:
    if "rusage" not in requirement or "duration" in requirement:
        return []
    return [(name, each.amount) for name, each in read_requirements(requirement, unit).reserved.items()]
