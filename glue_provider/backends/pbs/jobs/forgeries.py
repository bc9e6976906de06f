"""Holding the job listing against the server's counts, the nodes' lists of jobs and the user database.

A record is left out only if it looks forged and the server's count has no room for it. A user can make another's job
look out of order, so that alone leaves nothing out. It only names the job in a notice.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands.job_records import (
    AFTER_CUT,
    AFTER_TEXT,
    HAS_HEAD,
    IMITATES,
    WHOLE,
    PbsJobRecord,
)
from glue_provider.backends.pbs.commands.records import first_name, number, short_id, timestamp
from glue_provider.backends.pbs.queues.states import is_counted_by_server, state_counts
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted
from glue_provider.runner import Runner

# The counter in `state_count` that has the jobs of each state
_COUNTERS = {**dict.fromkeys("RSUE", "Running"), **dict.fromkeys("QWHT", "Queued")}
_SUMS = {"Running": ("Running", "Exiting"), "Queued": ("Queued", "Waiting", "Held", "Transit")}
_MOST_SET_ASIDE = 500  # for each counter, so that memory stays flat
_JOBS_NAMED = 5
_RACE_SECONDS = 120  # the commands do not see the server at the same moment


class _StateCounter(NamedTuple):
    queue: str
    name: str


class _SuspectJob(NamedTuple):
    job: PbsJobRecord
    inside: str  # the job whose text it would be part of


class PbsForgeryCheck:
    """For listings that print a user's newlines as they are."""

    def __init__(self, setup: PbsSetup, runner: Runner) -> None:
        self._product = setup.product
        self._slots_on_nodes = setup.slots_by_job
        self._runner = runner
        self._next_number = number(setup.server.get("next_job_number", ""))
        self._room: Counter[_StateCounter] = Counter()  # the server's count, less the records that we believe
        for queue in setup.queues.values():
            counts = state_counts(queue)
            for name, states in _SUMS.items():
                self._room[_StateCounter(queue.name, name)] = sum(counts.get(state, 0) for state in states)
        self._set_aside: dict[_StateCounter, list[_SuspectJob]] = defaultdict(list)
        self._out_of_order: dict[_StateCounter, str] = {}
        self._unmatched = dict(setup.slots_by_job)
        self._has_seen_whole_records = False
        self._before_any_text: Counter[_StateCounter] = Counter()  # records that cannot be forged
        self._left_out = 0
        self._forgers: dict[str, None] = {}
        self._imitators: dict[str, None] = {}

    def genuine(self, jobs: Iterable[PbsJobRecord]) -> Iterator[PbsJobRecord]:
        """Those in doubt come last, when we know whether the server has counted them."""
        last: Optional[PbsJobRecord] = None  # the last one that we believed
        before_last = ""
        for job in jobs:
            self._check_own_text(job)
            counter = self._counter_of(job)
            self._has_seen_whole_records |= WHOLE in job.marks
            if last and self._signs_of_forgery(job):
                if counter:
                    yield from self._put_aside(counter, _SuspectJob(job, last.id))
                elif "[" in job.id and job.attributes["job_state"] in _COUNTERS:
                    yield from self._if_its_array_is_known(job, last)
                continue
            self._takes_its_place_on_nodes(job)
            if counter and not self._has_just_changed(job):
                self._room[counter] -= 1
                if AFTER_TEXT not in job.marks:
                    self._before_any_text[counter] += 1
            if last and AFTER_TEXT in job.marks:
                self._check_order(job, last, before_last)
            before_last, last = last.id if last else "", job
            yield job
        for counter in list(self._set_aside):
            yield from self._settle(counter)
        for counter, forger in self._out_of_order.items():
            if self._room[counter] < 0:
                _remember(forger, self._imitators)

    def waiting_jobs_add_up(self) -> bool:
        """Whether the server has counted all the waiting jobs that we let through and that could be forged."""
        waiting = (counter for counter in self._room if counter.name == "Queued")
        return all(self._room[counter] + self._before_any_text[counter] >= 0 for counter in waiting)

    def notices(self, command: str) -> Iterator[Notice]:
        remedy = "look at that job with `qstat -f`, and ask its owner"
        if self._left_out:
            message = (
                f"the text of job {', '.join(self._forgers)} imitates other jobs in {command}, "
                f"so we left out {counted(self._left_out, 'record')} that the server has not counted"
            )
            yield Notice("forged-record", message, remedy)
        if imitators := [job for job in self._imitators if job not in self._forgers]:
            message = f"the text of job {', '.join(imitators)} seems to imitate lines of {command}"
            yield Notice("forged-record", f"{message}, so the job counts can be a little off", remedy)

    def _counter_of(self, job: PbsJobRecord) -> Optional[_StateCounter]:
        name = _COUNTERS.get(job.attributes["job_state"])
        if name is None or not is_counted_by_server(job.id, name == "Running", self._product):
            return None
        return _StateCounter(job.attributes.get("queue", ""), name)

    def _signs_of_forgery(self, job: PbsJobRecord) -> int:
        """How many there are."""
        if AFTER_TEXT not in job.marks and AFTER_CUT not in job.marks:
            return 0
        is_running = job.attributes["job_state"] == "R"
        runs_nowhere = is_running and short_id(job.id) not in self._slots_on_nodes
        has_unused_number = self._next_number is not None and _job_number(job.id) >= self._next_number
        signs = [AFTER_CUT in job.marks]
        if (runs_nowhere or has_unused_number) and not self._has_just_changed(job):
            signs += [runs_nowhere, has_unused_number]
        return signs.count(True)

    def _has_just_changed(self, job: PbsJobRecord) -> bool:
        """Whether it came or started while our commands ran. The server and the nodes may not have had it yet."""
        attributes = job.attributes
        time = timestamp(attributes.get("stime") or attributes.get("start_time") or attributes.get("qtime", ""))
        return time is not None and -1 <= time - self._runner.now <= _RACE_SECONDS

    def _put_aside(self, counter: _StateCounter, suspect: _SuspectJob) -> Iterator[PbsJobRecord]:
        if counter not in self._room:  # there is no such queue
            self._leave_out([suspect])
            return
        self._set_aside[counter].append(suspect)
        if len(self._set_aside[counter]) == _MOST_SET_ASIDE:
            yield from self._settle(counter)

    def _settle(self, counter: _StateCounter) -> Iterator[PbsJobRecord]:
        suspects = self._set_aside.pop(counter)
        others = []
        for suspect in suspects:
            # Old servers end every record with the submit arguments, so there a cut record means nothing.
            is_from_old_server = not self._has_seen_whole_records and HAS_HEAD in suspect.job.marks
            if self._takes_its_place_on_nodes(suspect.job) or is_from_old_server:
                self._room[counter] -= 1
                yield suspect.job
            else:
                others.append(suspect)
        # A forged record comes before the real one that its forger can make look suspect.
        others.reverse()
        others.sort(key=lambda each: self._signs_of_forgery(each.job))
        believed = others[: max(self._room[counter], 0)]
        self._room[counter] -= len(believed)
        yield from (each.job for each in believed)
        self._leave_out(others[len(believed) :])

    def _takes_its_place_on_nodes(self, job: PbsJobRecord) -> bool:
        """Whether the nodes list this job, and no other record has had its ID."""
        return job.attributes["job_state"] == "R" and self._unmatched.pop(short_id(job.id), None) is not None

    def _if_its_array_is_known(self, task: PbsJobRecord, last: PbsJobRecord) -> Iterator[PbsJobRecord]:
        """The server does not count this task, but it lists it after its array or another of its tasks."""
        if _job_number(task.id) == _job_number(last.id):
            yield task
        else:
            self._leave_out([_SuspectJob(task, last.id)])

    def _leave_out(self, suspects: Sequence[_SuspectJob]) -> None:
        self._left_out += len(suspects)
        for suspect in suspects:
            _remember(suspect.inside, self._forgers)

    def _check_order(self, job: PbsJobRecord, last: PbsJobRecord, before_last: str) -> None:
        """Jobs are listed by rising number, unless one was moved. Either of the two can be the forged one."""
        if _job_number(job.id) > _job_number(last.id) or ("[" in job.id and job.id != last.id):
            return
        if before_last and _job_number(before_last) < _job_number(job.id) and job.id != last.id:
            odd_one, forger = last, before_last
        else:
            odd_one, forger = job, last.id
        counter = self._counter_of(odd_one)
        if counter in self._room and counter is not None:
            self._out_of_order[counter] = forger

    def _check_own_text(self, job: PbsJobRecord) -> None:
        """A group must be one of the owner's, where a user's text could have named it."""
        if HAS_HEAD in job.marks:
            people = self._runner.people
            user = first_name(job.attributes.get("Job_Owner", ""))
            for key in ("group_list",) if self._product.is_torque else ("egroup", "group_list"):
                group = first_name(job.attributes.get(key, ""))
                if group and people.primary_group(user) not in ("", group) and user not in people.members(group):
                    del job.attributes[key]
                    job.marks.add(IMITATES)
        job.attributes.pop("estimated.exec_vnode", None)  # it follows the arguments, and nothing can confirm it
        if IMITATES in job.marks:
            _remember(job.id, self._imitators)


def _remember(job: str, jobs: dict[str, None]) -> None:
    if len(jobs) < _JOBS_NAMED:
        jobs[job] = None


def _job_number(job: str) -> int:
    return int(job[: len(job) - len(job.lstrip("0123456789"))])
