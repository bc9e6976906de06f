"""Learning each VO's usual jobs from the long listing.

Any user's text can imitate a job there. So a description counts for a VO only if `bjobs -w` shows a running job of that
VO with the same ID, and only if the descriptions have no more slots than the VO's running jobs.
"""

from collections import Counter, defaultdict
from collections.abc import Set
from typing import NamedTuple, Optional

from glue_provider.backends.base import Request
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.jobs.asking import LsfJobs
from glue_provider.backends.lsf.jobs.long_listing import DescribedJob
from glue_provider.backends.lsf.jobs.running_details import RunningDetails
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.reference_job.options import Options, memory_and_options
from glue_provider.backends.lsf.reference_job.timing import reference_factor
from glue_provider.backends.shared.job_choice import FEWEST_JOBS, JobChooser
from glue_provider.model import JobRequest, JobState, Owner

_MOST_KINDS_OF_USER = 200
_FRESH_SECONDS = 3600
_ROUNDING = 1.1  # `lshosts` rounds the CPU factors


class VoInQueue(NamedTuple):
    vo: str
    queue: str


class LsfJobChoices(NamedTuple):
    chooser: JobChooser
    unknown: Set[VoInQueue] = frozenset()  # these may have a usual job, but the listing failed or is imitated


def could_have_usual_job(jobs: LsfJobs, request: Request) -> dict[VoInQueue, int]:
    """The VOs with enough running jobs in a queue, and no configured job. Each has the slots of those jobs."""
    running: Counter[VoInQueue] = Counter()
    slots: Counter[VoInQueue] = Counter()
    for tally in jobs.tallies:
        if tally.kind.state is JobState.RUNNING:
            key = VoInQueue(request.vo_of(tally.kind.owner), tally.kind.queues[0])
            running[key] += tally.jobs
            slots[key] += tally.cpus or 0
    vos = {vo.name for vo in request.vos if vo.job is None}
    return {
        key: slots[key]
        for key, number in running.items()
        if number >= FEWEST_JOBS and key.vo in vos and request.queues.override(key.queue).job is None
    }


def has_learned_lately(request: Request, now: float) -> bool:
    remembered = (usual for by_vo in request.usual_jobs.values() for usual in by_vo.values())
    return any(0 <= now - usual.seen_at < _FRESH_SECONDS for usual in remembered)


class LsfJobLearner:
    def __init__(self, cluster: LsfCluster, request: Request) -> None:
        self._cluster, self._request = cluster, request
        self._listed_slots = could_have_usual_job(cluster.jobs, request)
        self._requests: dict[VoInQueue, Counter[JobRequest]] = defaultdict(Counter)
        # A name in the long listing can be made up, so it is never looked up in the user database.
        self._owners = {tally.kind.owner.user: tally.kind.owner for tally in cluster.jobs.tallies}
        self._one_owner: dict[VoInQueue, Owner] = {}
        self._kinds_of_user: dict[str, dict[Options, Options]] = defaultdict(dict)  # equal ones are stored once

    def add(self, job_id: int, job: DescribedJob) -> None:
        owner = self._owners.get(job.user)
        if not (job.running and owner and job.queue in self._cluster.queues):
            return
        key = VoInQueue(self._request.vo_of(owner), job.queue)
        if key not in self._listed_slots or not self._cluster.jobs.running_ids[key.vo].take(str(job_id)):
            return
        # Jobs are of one kind whatever their project is, unless a limit tells them apart.
        project = job.project if job.project in self._cluster.lsb_resources.projects else ""
        memory, options = memory_and_options(job.request, job.running, project, self._cluster.job_unit)
        kinds = self._kinds_of_user[job.user]
        if options in kinds or len(kinds) < _MOST_KINDS_OF_USER:
            seconds = self._seconds(self._cluster.queues[job.queue], job.running, job.request.slots)
            asked = JobRequest(job.request.slots, memory, wall_time=seconds, options=kinds.setdefault(options, options))
            self._requests[key][asked] += 1
            self._one_owner[key] = owner

    def choices(self, is_believed: bool) -> LsfJobChoices:
        """`is_believed` is about the whole listing."""
        chooser, unknown = JobChooser(self._request, self._cluster.now.timestamp()), set()
        for key, listed_slots in self._listed_slots.items():
            requests = self._requests[key]
            if not is_believed or sum((asked.cpus or 0) * jobs for asked, jobs in requests.items()) > listed_slots:
                unknown.add(key)
                continue
            for asked, jobs in requests.items():
                chooser.add_running(key.queue, self._one_owner[key], asked, jobs)
        return LsfJobChoices(chooser, unknown)

    def _seconds(self, queue: LsfQueue, details: RunningDetails, slots: int) -> Optional[int]:
        """On the host for which the queue's times are given. None if the job may have asked for no time."""
        limits, seconds = queue.limits, details.seconds
        if seconds is None:
            return None
        most = limits.cpu_time if details.is_cpu_time else limits.wall_time
        reference = reference_factor(queue, self._cluster)
        factor = self._cluster.values.cpu_factor(details.time_host)
        # volclava prints the queue's own limit as it is, and any other as it holds on the job's host.
        if seconds != most and reference and factor:
            seconds = max(round(seconds * factor / reference / 60), 1) * 60
        if details.is_cpu_time:
            return max(seconds // slots, 1)
        if not isinstance(most, int) or seconds < most:
            return seconds
        is_comparable = bool(reference and factor) or not (reference or queue.job_limits.reference_host)
        if is_comparable and seconds > most * _ROUNDING:
            return seconds  # the queue's limit has been lowered since, so it refuses such jobs
        has_lower_default = isinstance(limits.default_wall_time, int) and limits.default_wall_time < most
        return most if has_lower_default else None
