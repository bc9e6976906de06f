"""`qstat -f`, tallied record by record."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import records as listing
from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import IMITATES, Attributes, PbsJobRecord
from glue_provider.backends.pbs.jobs.comments import PbsComment, SchedulerComments, read_comment
from glue_provider.backends.pbs.jobs.on_vnodes import JobsOnVnodes
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT
from glue_provider.backends.pbs.settings.setup import Dialect
from glue_provider.backends.shared import tally
from glue_provider.model import CPUS, GPUS, JOBS, Cap, JobKind, JobState, JobTally, Obstacle, Owner, Throttle
from glue_provider.runner import Runner

# Looking an Enum's member up is slow, and these are needed for every job.
_RUNNING, _WAITING, _HELD = JobState.RUNNING, JobState.WAITING, JobState.HELD
_STARTED = (JobState.RUNNING, JobState.SUSPENDED)
_RESOURCES = Obstacle.RESOURCES

_STATES: dict[str, Optional[JobState]] = {
    **dict.fromkeys("RE", JobState.RUNNING),
    **dict.fromkeys("QW", JobState.WAITING),
    **dict.fromkeys("SU", JobState.SUSPENDED),
    **dict.fromkeys("HT", JobState.HELD),
    **dict.fromkeys("CFXMB"),
}
_RUNNING_TASKS = re.compile(r"Running:([0-9]{1,9})")  # in `Queued:3 Running:1 Exiting:0 Expired:0`


class Needs(NamedTuple):
    """What this site's limits, and the command that runs, need to know about jobs."""

    resources: Mapping[str, str]  # PBS's name for each resource to add up, besides CPUs and GPUs
    projects: bool
    details: bool
    slots_on_nodes: Mapping[str, int]  # by short job ID


class PbsJobs:
    def __init__(
        self, runner: Runner, dialect: Dialect, needs: Needs, comments: SchedulerComments, occupancy: JobsOnVnodes
    ) -> None:
        self.comments = comments
        self.occupancy = occupancy
        self.tallies: tuple[JobTally, ...] = ()
        self.records = 0  # finished jobs and array parents too
        self.counted_by_server: Counter[str] = Counter()  # by queue
        self.in_unknown_states = 0
        self.throttles: dict[str, Throttle] = {}
        self._people = runner.people
        self._dialect = dialect
        self._needs = needs
        self._counters = tally.Tallies(runner.now)
        self._in_default_project: dict[tuple[str, JobState], Counter[str]] = defaultdict(Counter)
        self._owners: dict[tuple[str, str, str], Owner] = {}  # each is shared by all its tallies
        self._queues: dict[str, tuple[str]] = {}  # likewise
        self._throttled_array = ""  # an array's tasks follow it in the listing

    def add_all(self, jobs: Iterable[PbsJobRecord]) -> None:
        for job in jobs:
            self._add(job)
        self.tallies = self._counters.results()
        self._counters.clear()

    def used_by_default_project(self, cap: Cap) -> int:
        return sum(
            amounts[cap.measure.resource]
            for (queue, state), amounts in self._in_default_project.items()
            if state in cap.measure.counted.states and (cap.queues is None or queue in cap.queues)
        )

    def _add(self, job: PbsJobRecord) -> None:
        attributes = job.attributes
        self.records += 1
        letter = attributes["job_state"].strip()
        state = _STATES.get(letter)
        if "[" in job.id:
            self._note_array(job, state)
        if letter not in _STATES:  # no outage: a user who can imitate a record could then close the site
            self.in_unknown_states += 1
        has_started = state in _STARTED
        if (state or letter == "B") and self._dialect.is_counted_by_server(job.id, has_started):
            self.counted_by_server[attributes.get("queue", "")] += 1
        if state is None or "[]" in job.id:  # an array is listed beside its tasks
            return
        if state is _WAITING and attributes.get("Hold_Types", "n") != "n":  # the tasks of a held array say Q
            state = _HELD
        kind = self._kind(job, state)
        counter = self._counters[kind]
        self._add_size(job, kind, counter)
        _add_times(attributes, state, counter)
        if has_started:
            self.occupancy.add(job, kind.owner, state is _RUNNING)
        if self._needs.details and (priority := listing.number(attributes.get("Priority", ""))) is not None:
            counter.add_priority(priority)

    def _kind(self, job: PbsJobRecord, state: JobState) -> JobKind:
        attributes = job.attributes
        owner, queue = self._owner(attributes), attributes.get("queue", "")
        reason, obstacle = "", _RESOURCES
        if state is _HELD:
            reason = f"held ({attributes.get('Hold_Types', 'u')})"
        elif state is _WAITING:
            reason, obstacle = self._why_it_waits(job, owner)
        queues = self._queues.setdefault(queue, (queue,))
        return JobKind(queues, owner, state, "", reason if self._needs.details else "", obstacle)

    def _owner(self, job: Attributes) -> Owner:
        user = listing.first_name(job.get("Job_Owner", ""))
        group = job.get("egroup", "")
        if not group and "group_list" in job:
            group = listing.first_name(job["group_list"])
        account = job.get("Account_Name", "")
        owner = self._owners.get((user, group, account))
        if owner is None:
            owner = self._owners[user, group, account] = Owner(user, group or self._people.primary_group(user), account)
        return owner

    def _why_it_waits(self, job: PbsJobRecord, owner: Owner) -> PbsComment:
        if job.attributes["job_state"] == "W":
            return PbsComment("start time", Obstacle.NOT_DUE)
        if "[" in job.id and job.id.partition("[")[0] == self._throttled_array:
            return PbsComment("the array's own limit", Obstacle.OWN_LIMIT)
        comment = read_comment(job.attributes.get("comment", ""))
        if IMITATES not in job.marks:
            self.comments.add(job, owner, comment)
        return comment

    def _add_size(self, job: PbsJobRecord, kind: JobKind, counter: tally.TallyBuilder) -> None:
        size = self._dialect.size_of(job.attributes)
        if kind.state is _RUNNING and "exec_host" not in job.attributes:  # its owner's text has hidden that
            size = {**size, CPUS: self._needs.slots_on_nodes.get(listing.short_id(job.id), size[CPUS])}
        counter.add(1, size[CPUS], size[GPUS])
        others: dict[str, int] = {}
        for resource, name in self._needs.resources.items():
            if found := resources.quantity(name, job.attributes.get(f"Resource_List.{name}", "")):
                others[resource] = max(math.ceil(found.amount), 0)
                counter.add_resource(resource, others[resource])
        if self._needs.projects and (job.attributes.get("project") or DEFAULT_PROJECT) == DEFAULT_PROJECT:
            self._in_default_project[kind.queues[0], kind.state].update({JOBS: 1, **size, **others})

    def _note_array(self, job: PbsJobRecord, state: Optional[JobState]) -> None:
        attributes = job.attributes
        array = job.id.partition("[")[0]
        limit = listing.number(
            attributes.get("max_run_subjobs") or attributes.get("job_array_request", "").partition("%")[2]
        )
        running = _RUNNING_TASKS.search(attributes.get("array_state_count", ""))
        if limit is not None and running and int(running[1]) >= limit:
            self._throttled_array = array
        if not self._needs.details:
            return
        if limit is not None and array not in self.throttles:
            self.throttles[array] = Throttle(listing.first_name(attributes.get("Job_Owner", "")), array, limit, 0)
        if array in self.throttles and state is _RUNNING and "[]" not in job.id:
            self.throttles[array] = self.throttles[array]._replace(running=self.throttles[array].running + 1)


def _add_times(job: Attributes, state: JobState, counter: tally.TallyBuilder) -> None:
    # `etime` is when the job's holds, dependencies and start time let it go.
    submitted = listing.timestamp(job.get("etime") or job.get("qtime", ""))
    if not submitted:
        return
    if state is not _RUNNING:
        counter.add_times(submitted)
    elif started := listing.timestamp(job.get("stime") or job.get("start_time", "")):
        counter.add_times(submitted, started)
