"""The jobs that the scheduler will try to start, sorted into kinds while they stream."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import Attributes, PbsJobRecord
from glue_provider.backends.pbs.commands.records import number, timestamp
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.jobs.comments import read_comment
from glue_provider.backends.pbs.jobs.projects import project_of
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT, PbsLimits
from glue_provider.model import Obstacle, Owner

# So that memory stays flat, whatever users submit. Further jobs are sorted only by their rough size.
_MOST_KINDS = 20_000
_MOST_SHAPES = 2_000
_MOST_ROUGH_LABELS = 20
_MOST_ESTIMATES = 2_000
SOME_LIMIT, _SOME_SHORTAGE = "A limit has been reached", "Not enough room"  # their reasons
_SUSPENDED_BY_HAND = "43"  # a substate; the scheduler resumes only the jobs that it has suspended itself

_Labels = tuple[tuple[str, str], ...]


class JobShape(NamedTuple):
    resources: tuple[tuple[str, str], ...]  # its Resource_List, with the wall time only if a limit counts that
    suspended_on: str = ""  # its exec_vnode, where it must resume
    is_rough: bool = False  # the job asks for at least this on some host


class TopJobEstimate(NamedTuple):
    """When and where the scheduler planned to start a top job. It stays on the job after the plan is given up."""

    job: str
    start: float
    exec_vnode: str
    written: Optional[float]  # the job's mtime; each cycle writes the estimate again


class PbsWaitingKind(NamedTuple):
    queue: str
    owner: Owner
    shape: JobShape
    reason: str  # the scheduler's
    is_new: bool  # the scheduler has not yet looked at it
    project: str = DEFAULT_PROJECT  # the same for all, unless projects have limits
    estimate: Optional[TopJobEstimate] = None


@dataclass
class WaitingSums:
    first_job: str
    jobs: int = 0
    first_submitted: float = math.inf
    shortest_wall_time: float = math.inf


class PbsWaitingJobs:
    def __init__(self, queues: Collection[str], limits: PbsLimits) -> None:
        """`queues` are those whose jobs the scheduler starts."""
        self.kinds: dict[PbsWaitingKind, WaitingSums] = {}  # in the order of the listing
        self.has_seen_estimates = False  # on any job, so the site has top jobs
        self.last_withdrawn = -math.inf  # the latest change to a top job that is now held, or whose queue is stopped
        self.queues = queues
        self._limits_wall_time = "walltime" in limits.capped_resources.values()
        self._limits_projects = limits.limits_projects
        self._estimates = 0
        self._shapes: dict[JobShape, JobShape] = {}
        self._labels: set[_Labels] = set()
        self._array: Optional[PbsJobRecord] = None  # its tasks follow it in the listing

    def note(self, job: PbsJobRecord) -> None:
        """For every record."""
        attributes = job.attributes
        if "[]" in job.id:
            self._array = job
        if "estimated.start_time" not in attributes:
            return
        self.has_seen_estimates = True
        is_withdrawn = attributes["job_state"] in "HW" or attributes.get("queue") not in self.queues
        if is_withdrawn and attributes["job_state"] != "R":
            self.last_withdrawn = max(self.last_withdrawn, timestamp(attributes.get("mtime", "")) or math.inf)

    def add(self, job: PbsJobRecord, owner: Owner, reason: str) -> None:
        """For a job that is in one of `queues`, and is queued and not held, or suspended."""
        attributes = job.attributes
        queue, is_suspended = attributes.get("queue", ""), attributes["job_state"] == "S"
        if is_suspended and attributes.get("substate") == _SUSPENDED_BY_HAND:
            return
        asked = job.resource_list()
        wall_time = resources.wall_time_in(asked)
        if not self._limits_wall_time:
            asked.pop("walltime", None)
        shape = JobShape(tuple(asked.items()), attributes.get("exec_vnode", "") if is_suspended else "")
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes.setdefault(shape, shape)
        # The scheduler sees an array as one job. Once that has begun, it gets no more comments.
        whole = job if is_suspended else self._array_of(job) or job
        kind = PbsWaitingKind(
            queue=queue,
            owner=owner,
            shape=self._shapes.get(shape, shape),
            reason=reason,
            is_new=not reason and whole.attributes["job_state"] != "B",
            project=project_of(whole.attributes) if self._limits_projects else DEFAULT_PROJECT,
            estimate=_estimate(whole.id, whole.attributes),
        )
        if kind not in self.kinds and not self._has_room_for(kind):
            is_at_limit = read_comment(attributes.get("comment", "")).obstacle is Obstacle.OWN_LIMIT
            rough_reason = SOME_LIMIT if is_at_limit else reason and _SOME_SHORTAGE
            kind = PbsWaitingKind(
                queue, Owner(), _rough_shape(asked, self._rough_labels(asked)), rough_reason, kind.is_new
            )
        if kind not in self.kinds:
            self.kinds[kind] = WaitingSums(job.id)
        sums = self.kinds[kind]
        sums.jobs += 1
        sums.shortest_wall_time = min(sums.shortest_wall_time, wall_time)
        if sums.jobs == 1:  # jobs are listed by rising number
            sums.first_submitted = timestamp(attributes.get("etime") or attributes.get("qtime", "")) or math.inf

    def _rough_labels(self, asked: ResourceList) -> _Labels:
        labels = _labels_of(asked)
        if len(self._labels) < _MOST_ROUGH_LABELS:
            self._labels.add(labels)
        return labels if labels in self._labels else ()

    def _has_room_for(self, kind: PbsWaitingKind) -> bool:
        if not kind.estimate:
            return len(self.kinds) < _MOST_KINDS and kind.shape in self._shapes
        self._estimates += 1
        if self._estimates > _MOST_ESTIMATES:
            self.last_withdrawn = math.inf  # so that no plan counts as up to date
        return self._estimates <= _MOST_ESTIMATES

    def forget_reasons(self) -> None:
        """If some may be forged."""
        kinds, self.kinds = self.kinds, {}
        for kind, sums in kinds.items():
            known = self.kinds.setdefault(kind._replace(reason=""), sums)
            if known is not sums:
                known.jobs += sums.jobs
                known.shortest_wall_time = min(known.shortest_wall_time, sums.shortest_wall_time)

    def _array_of(self, job: PbsJobRecord) -> Optional[PbsJobRecord]:
        is_its_task = self._array and "[" in job.id and job.id.partition("[")[0] == self._array.id.partition("[")[0]
        return self._array if is_its_task else None


def _rough_shape(asked: ResourceList, labels: _Labels) -> JobShape:
    """Its average CPUs, memory and GPUs for each host, rounded down to a power of two."""
    hosts = max(number(asked.get("nodect", "")) or 1, 1)
    in_all = (resources.quantity(name, asked.get(name, "")) for name in ("ncpus", "mem", "ngpus"))
    each = (int(found.amount / hosts) if found else 0 for found in in_all)
    cpus, memory, gpus = (1 << amount.bit_length() >> 1 for amount in each)
    amounts = (("ncpus", str(cpus)), ("mem", f"{memory}mb"), *([("ngpus", str(gpus))] if gpus else []))
    select = ":".join(f"{name}={value}" for name, value in (*amounts, *labels))
    return JobShape((*amounts, ("select", select)), is_rough=True)


def _labels_of(asked: ResourceList) -> _Labels:
    """What every host of the job must have besides amounts, such as `arch=linux`."""
    chunks = [resources.settings_in(text).items() for text in asked.get("select", "").split("+")]
    in_all_chunks = (pair for pair in chunks[0] if all(pair in chunk for chunk in chunks))
    return tuple(pair for pair in in_all_chunks if not resources.quantity(*pair))


def _estimate(job: str, attributes: Attributes) -> Optional[TopJobEstimate]:
    if not attributes.get("estimated.exec_vnode"):
        return None
    start = timestamp(attributes.get("estimated.start_time", "")) or 0
    return TopJobEstimate(job, start, attributes["estimated.exec_vnode"], timestamp(attributes.get("mtime", "")))
