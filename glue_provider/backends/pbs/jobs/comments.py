"""What the scheduler says about waiting jobs. It knows policy that no command prints, so it outranks our count."""

import heapq
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import PbsJobRecord
from glue_provider.backends.pbs.commands.records import timestamp
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, VnodeSharing
from glue_provider.backends.pbs.reservations import VnodeClaim
from glue_provider.common.free_text import LEFT_OUT
from glue_provider.model import CPUS, GPUS, Doubt, JobKind, JobState, JobTally, Obstacle, Owner

DEDICATED_PREFIX = "ded"
# "User has reached queue short running job limit", "would exceed group cms's limit on resource ncpus in complex"
_OWN_LIMIT = re.compile(r"\b(user|group|project|subjobs)\b.*\blimit|\blimit.*\b(user|group|project)\b", re.IGNORECASE)
# The job is too long for the time that is left, or needs one host or a licence. Other jobs pass it.
_OWN_REQUEST = re.compile(
    r"Job would (conflict with reservation|interfere with a|cross dedicated)|Job will cross into"
    r"|Not enough total nodes|Specified \S+ does not exist|Insufficient amount of resource: (host|vnode)$"
    r"|Insufficient amount of (server|queue) resource: (?!(ncpus|mem|nodect)$)"
)
# "Project dark has reached queue short running job limit", "would exceed project dark's limit on resource ncpus"
_PROJECT_NAME = re.compile(r"(?<!-)\b([Pp]roject) (?!has |limit ).+? (?=has |limit )")
_BOUNDARIES = {"Job would cross dedicated time": "dedicated_time", "Job will cross into": "backfill_prime"}
_OF_A_BOUNDARY = tuple(_BOUNDARIES)
_OF_THE_QUEUE = ("Dedicated time conflict", "Job will run in")  # ... primetime only
_KNOWN_FROM_SETTINGS = ("Queue not started", "Queue not an execution", "Node has reached", "Number of concurrently")
_MOST_TOP_JOBS = 500


class PbsComment(NamedTuple):
    reason: str  # empty if the scheduler has given none
    obstacle: Obstacle


class _TimeBoundary(NamedTuple):
    wall_time: float  # of the shortest job that would cross it
    evidence: str


def schedulers_words(comment: str) -> str:
    """Of `Not Running: Insufficient amount of resource: ncpus (R: 10 A: 9 T: 10)`, all but what the job asked for."""
    if not comment.startswith(("Not Running: ", "Can Never Run: ")):
        return ""
    return _PROJECT_NAME.sub(rf"\1 {LEFT_OUT} ", comment[:300].partition(" (")[0])


def read_comment(text: str) -> PbsComment:
    return _comment(schedulers_words(text))


@lru_cache(maxsize=4096)
def _comment(words: str) -> PbsComment:
    verdict, _, reason = words.partition(": ")
    reason = reason.rstrip(". ")[:100]
    if verdict == "Can Never Run" or _OWN_REQUEST.match(reason):
        return PbsComment(reason, Obstacle.NOT_DUE)
    return PbsComment(reason, Obstacle.OWN_LIMIT if _OWN_LIMIT.search(reason) else Obstacle.RESOURCES)


class SchedulerComments:
    def __init__(self, demands: Mapping[str, PbsDemand], now: float) -> None:
        self._demands = demands
        self._now = now
        self._on_all_queues = ""
        self._on_queue: dict[str, str] = {}
        self._on_own_limit: dict[str, str] = {}
        self._boundaries: dict[str, _TimeBoundary] = {}  # by the setting behind each
        self._top_jobs: list[tuple[float, int, VnodeClaim]] = []  # a heap, with the latest start on top
        self._top_jobs_seen = 0
        self.a_job_waits_unplanned = False  # for resources, with no start time from the scheduler

    def add(self, job: PbsJobRecord, owner: Owner, comment: PbsComment) -> None:
        """For a waiting job."""
        attributes = job.attributes
        if attributes.get("estimated.exec_vnode"):
            self._add_top_job(job, owner)
        elif not self.a_job_waits_unplanned and attributes.get("comment", "").startswith("Not Running"):
            self.a_job_waits_unplanned = comment.reason.startswith(("Insufficient", "Not enough"))
        queue, reason = attributes.get("queue", ""), comment.reason
        if not reason or queue not in self._demands or reason.startswith(_KNOWN_FROM_SETTINGS):
            return
        evidence = f"the scheduler says of job {job.id}: {reason}"
        is_dedicated_time = reason.startswith("Dedicated time") and not queue.startswith(DEDICATED_PREFIX)
        if is_dedicated_time or reason.startswith("Job would break strict"):
            self._on_all_queues = self._on_all_queues or evidence
        elif reason.startswith(_OF_THE_QUEUE):
            self._on_queue.setdefault(queue, evidence)
        elif reason.startswith(_OF_A_BOUNDARY):
            setting = next(name for start, name in _BOUNDARIES.items() if reason.startswith(start))
            boundary = _TimeBoundary(_wall_time(job.resource_list()), evidence)
            self._boundaries[setting] = min(boundary, self._boundaries.get(setting, boundary))
        else:
            found = self._on_own_limit if comment.obstacle is Obstacle.OWN_LIMIT else self._on_queue
            if queue not in found and _asks_for_no_more(job, self._demands[queue]):
                found[queue] = f"{evidence}, and that job asks for no more than the reference job"

    def blocker(self, queue: str, demand: PbsDemand, has_limits_on_people: bool) -> str:
        """A limit on one user or group stops everyone only if it is one that we cannot see."""
        crossed = (
            each.evidence for each in self._boundaries.values() if each.wall_time <= _wall_time(demand.resources)
        )
        unseen_limit = "" if has_limits_on_people else self._on_own_limit.get(queue, "")
        return self._on_queue.get(queue) or self._on_all_queues or next(crossed, "") or unseen_limit

    def doubts(self, demand: PbsDemand) -> Iterator[Doubt]:
        """A longer job would cross the boundary. We do not know when it is."""
        for setting, boundary in self._boundaries.items():
            if boundary.wall_time > _wall_time(demand.resources):
                yield Doubt(boundary.evidence, setting)

    def top_jobs(self) -> list[VnodeClaim]:
        """The scheduler keeps vnodes for these jobs, and starts no other job that would delay them."""
        return [claim for _, _, claim in sorted(self._top_jobs, reverse=True)]

    def _add_top_job(self, job: PbsJobRecord, owner: Owner) -> None:
        planned = timestamp(job.attributes.get("estimated.start_time", ""))
        start = max(planned or 0, self._now)
        asked = job.resource_list()
        total = resources.amounts_taken(asked)
        kind = JobKind((job.attributes.get("queue", ""),), owner, JobState.RUNNING)
        claim = VnodeClaim(
            source=f"the planned run of job {job.id}",
            start=start,
            end=start + max(_wall_time(asked), 1),
            by_vnode=resources.by_vnode(job.attributes["estimated.exec_vnode"]),
            total=total,
            place=asked.get("place", ""),
            job=JobTally(kind, 1, total.get(CPUS, 0), total.get(GPUS, 0), others=total),
        )
        self._top_jobs_seen += 1
        heapq.heappush(self._top_jobs, (-start, -self._top_jobs_seen, claim))
        if len(self._top_jobs) > _MOST_TOP_JOBS:
            heapq.heappop(self._top_jobs)


def _wall_time(values: ResourceList) -> float:
    found = resources.quantity("walltime", values.get("walltime") or values.get("max_walltime", ""))
    return found.amount if found else math.inf


def _asks_for_no_more(job: PbsJobRecord, demand: PbsDemand) -> bool:
    asked = job.resource_list()
    if not asked or _wall_time(asked) > _wall_time(demand.resources):
        return False
    asked.pop("walltime", None)
    place = asked.pop("place", "")
    if "group=" in place or ("excl" in place and demand.sharing not in (VnodeSharing.OWN_VNODE, VnodeSharing.OWN_HOST)):
        return False
    for name in ("nodes", "neednodes"):
        if asked.get(name) in ("1", "1:ppn=1"):
            del asked[name]
    select = asked.pop("select", "")
    # Jobs of several chunks can be compared only if they have the same shape.
    has_same_shape = select == demand.resources.get("select", "") and place == demand.resources.get("place", "free")
    if (demand.pieces > 1 or asked.get("nodect", "1") != "1") and not has_same_shape:
        return False
    known = {**demand.resources, **demand.labels}
    pairs = (*asked.items(), *resources.settings_in(select).items())
    return all(_is_within(name, value, known.get(name)) for name, value in pairs)


def _is_within(resource: str, value: str, reference: Optional[str]) -> bool:
    if reference is None or value == reference:
        return value == reference
    own, most = resources.quantity(resource, value), resources.quantity(resource, reference)
    return own is not None and most is not None and own.amount <= most.amount
