"""What the scheduler says about waiting jobs. Only that shows dedicated time and prime time."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from glue_provider.backends.pbs.commands.job_records import PbsJobRecord
from glue_provider.backends.pbs.commands.resources import wall_time_in
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.common.free_text import LEFT_OUT
from glue_provider.model import Doubt, Obstacle

ARRAY_LIMIT = "the array's own limit"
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


class ClosedTimes:
    """The times at which `sched_config` keeps jobs from starting."""

    def __init__(self) -> None:
        self._on_all_queues = ""
        self._on_queue: dict[str, str] = {}
        self._boundaries: dict[str, _TimeBoundary] = {}  # by the setting behind each

    def add(self, job: PbsJobRecord, reason: str) -> None:
        """For a waiting job."""
        if not reason.startswith((*_OF_THE_QUEUE, *_OF_A_BOUNDARY)):
            return
        queue, evidence = job.attributes.get("queue", ""), f"the scheduler says of job {job.id}: {reason}"
        if reason.startswith("Dedicated time") and not queue.startswith(DEDICATED_PREFIX):
            self._on_all_queues = self._on_all_queues or evidence
        elif reason.startswith(_OF_THE_QUEUE):
            self._on_queue.setdefault(queue, evidence)
        else:
            setting = next(name for start, name in _BOUNDARIES.items() if reason.startswith(start))
            boundary = _TimeBoundary(wall_time_in(job.resource_list()), evidence)
            self._boundaries[setting] = min(boundary, self._boundaries.get(setting, boundary))

    def blocker(self, queue: str, demand: PbsDemand) -> str:
        wall_time = wall_time_in(demand.resources)
        crossed = (each.evidence for each in self._boundaries.values() if each.wall_time <= wall_time)
        return self._on_queue.get(queue) or self._on_all_queues or next(crossed, "")

    def doubts(self, demand: PbsDemand) -> Iterator[Doubt]:
        """A longer job would cross the boundary. We do not know when it is."""
        for setting, boundary in self._boundaries.items():
            if boundary.wall_time > wall_time_in(demand.resources):
                yield Doubt(boundary.evidence, setting)
