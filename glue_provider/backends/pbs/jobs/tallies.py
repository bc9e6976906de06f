"""`qstat -f`, tallied record by record."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import IMITATES, Attributes, PbsJobRecord
from glue_provider.backends.pbs.commands.records import first_name, number, short_id, timestamp
from glue_provider.backends.pbs.jobs.comments import ARRAY_LIMIT, ClosedTimes, PbsComment, read_comment
from glue_provider.backends.pbs.jobs.on_vnodes import JobsOnVnodes
from glue_provider.backends.pbs.jobs.projects import JobsByProject, project_of
from glue_provider.backends.pbs.jobs.running import PbsRunningRequests
from glue_provider.backends.pbs.jobs.sizes import size_of
from glue_provider.backends.pbs.jobs.waiting import PbsWaitingJobs
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.queues.states import is_counted_by_server
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.odd_rows import OddRows
from glue_provider.backends.shared.tally import Tallies, TallyBuilder
from glue_provider.common.free_text import LEFT_OUT
from glue_provider.model import CPUS, GPUS, Counted, JobKind, JobState, JobTally, Obstacle, Owner, Throttle
from glue_provider.runner import Runner

_STATES: dict[str, Optional[JobState]] = {
    **dict.fromkeys("RE", JobState.RUNNING),
    **dict.fromkeys("QW", JobState.WAITING),
    **dict.fromkeys("SU", JobState.SUSPENDED),
    **dict.fromkeys("HT", JobState.HELD),
    **dict.fromkeys("CFXMB"),
}
_STARTED = Counted.STARTED.states
_RUNNING_TASKS = re.compile(r"Running:([0-9]{1,9})")  # in `Queued:3 Running:1 Exiting:0 Expired:0`


@dataclass
class PbsJobs:
    """All that the listing tells."""

    closed_times: ClosedTimes
    waiting: PbsWaitingJobs
    on_vnodes: JobsOnVnodes
    requests: PbsRunningRequests
    by_project: JobsByProject  # only if a limit needs them
    tallies: tuple[JobTally, ...] = ()
    counted_by_server: Counter[str] = field(default_factory=Counter)  # by queue
    throttles: dict[str, Throttle] = field(default_factory=dict)  # by array
    records: int = 0  # finished jobs and array parents too
    hidden: bool = False  # the listing has only our own jobs


class PbsJobAdder:
    def __init__(self, jobs: PbsJobs, setup: PbsSetup, limits: PbsLimits, runner: Runner, with_details: bool) -> None:
        """It adds to `jobs`."""
        self._jobs = jobs
        self._setup = setup
        self._limits = limits
        self._with_details = with_details
        self._people = runner.people
        self._all = Tallies(runner.now)
        self._owner = cache(self._owner_with_group)  # a user can have thousands of tallies
        self._throttled_array = ""  # an array's tasks follow it in the listing

    def add_all(self, records: Iterable[PbsJobRecord], odd_rows: OddRows) -> None:
        for job in records:
            self._jobs.records += 1
            letter = job.attributes["job_state"].strip()
            if letter in _STATES:
                self._add(job, letter)
            else:
                odd_rows.add(job.id, "its state is unknown")
        self._jobs.tallies = self._all.results()
        self._all.clear()

    def _add(self, job: PbsJobRecord, letter: str) -> None:
        attributes, state = job.attributes, _STATES[letter]
        self._jobs.waiting.note(job)
        if "[" in job.id:
            self._note_array(job, state)
        if (state or letter == "B") and is_counted_by_server(job.id, state in _STARTED, self._setup.product):
            self._jobs.counted_by_server[attributes.get("queue", "")] += 1
        if state is None or "[]" in job.id:  # an array is listed beside its tasks
            return
        if state is JobState.WAITING and attributes.get("Hold_Types", "n") != "n":  # the tasks of a held array say Q
            state = JobState.HELD
        kind = self._kind(job, state)
        tally = self._all[kind]
        self._add_size(job, state, tally)
        _add_times(attributes, state, tally)
        if self._with_details and (priority := number(attributes.get("Priority", ""))) is not None:
            tally.add_priority(priority)
        project = project_of(attributes)
        if self._limits.limits_projects:
            self._add_size(job, state, self._jobs.by_project.tally_for(project, kind.queues[0], state))
        if letter == "R":
            is_known = project != LEFT_OUT or not self._limits.limits_projects  # older recordings left it out
            self._jobs.requests.add(job, kind.owner, project if is_known else None)
        if letter in "QS" and state is not JobState.HELD:
            self._add_waiting(job, kind)
        if state in _STARTED:
            self._jobs.on_vnodes.add(job, kind.owner, state is JobState.RUNNING)

    def _kind(self, job: PbsJobRecord, state: JobState) -> JobKind:
        attributes = job.attributes
        group = attributes.get("egroup") or first_name(attributes.get("group_list", ""))
        owner = self._owner(first_name(attributes.get("Job_Owner", "")), group, attributes.get("Account_Name", ""))
        reason, obstacle = "", Obstacle.RESOURCES
        if state is JobState.HELD:
            reason = f"held ({attributes.get('Hold_Types', 'u')})"
        elif state is JobState.WAITING:
            reason, obstacle = self._why_it_waits(job)
        return JobKind((attributes.get("queue", ""),), owner, state, "", reason, obstacle)

    def _owner_with_group(self, user: str, group: str, account: str) -> Owner:
        return Owner(user, group or self._people.primary_group(user), account)

    def _why_it_waits(self, job: PbsJobRecord) -> PbsComment:
        if job.attributes["job_state"] == "W":
            return PbsComment("start time", Obstacle.NOT_DUE)
        if "[" in job.id and job.id.partition("[")[0] == self._throttled_array:
            return PbsComment(ARRAY_LIMIT, Obstacle.OWN_LIMIT)
        return read_comment(job.attributes.get("comment", ""))

    def _add_waiting(self, job: PbsJobRecord, kind: JobKind) -> None:
        reason = kind.reason or read_comment(job.attributes.get("comment", "")).reason
        if IMITATES in job.marks:
            reason = ""
        if job.attributes.get("queue") in self._jobs.waiting.queues:
            self._jobs.closed_times.add(job, reason)
            self._jobs.waiting.add(job, kind.owner, reason)

    def _add_size(self, job: PbsJobRecord, state: JobState, tally: TallyBuilder) -> None:
        size = size_of(job.attributes, self._setup.product)
        cpus = size[CPUS]
        if state is JobState.RUNNING and "exec_host" not in job.attributes:  # its owner's text has hidden that
            cpus = self._setup.slots_by_job.get(short_id(job.id), cpus)
        tally.add(1, cpus, size[GPUS])
        for resource, name in self._limits.capped_resources.items():
            if found := resources.quantity(name, job.attributes.get(f"Resource_List.{name}", "")):
                tally.add_resource(resource, max(math.ceil(found.amount), 0))

    def _note_array(self, job: PbsJobRecord, state: Optional[JobState]) -> None:
        attributes, throttles = job.attributes, self._jobs.throttles
        array = job.id.partition("[")[0]
        limit = number(attributes.get("max_run_subjobs") or attributes.get("job_array_request", "").partition("%")[2])
        running = _RUNNING_TASKS.search(attributes.get("array_state_count", ""))
        if limit is not None and running and int(running[1]) >= limit:
            self._throttled_array = array
        if not self._with_details:
            return
        if limit is not None and array not in throttles:
            throttles[array] = Throttle(first_name(attributes.get("Job_Owner", "")), array, limit, 0)
        if array in throttles and state is JobState.RUNNING and "[]" not in job.id:
            throttles[array] = throttles[array]._replace(running=throttles[array].running + 1)


def _add_times(job: Attributes, state: JobState, tally: TallyBuilder) -> None:
    # `etime` is when the job's holds, dependencies and start time let it go.
    submitted = timestamp(job.get("etime") or job.get("qtime", ""))
    if not submitted:
        return
    if state is not JobState.RUNNING:
        tally.add_times(submitted)
    elif started := timestamp(job.get("stime") or job.get("start_time", "")):
        tally.add_times(submitted, started)
