"""The reference job to suggest for a queue in which a job that asks for nothing is the wrong measure."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Optional

from glue_provider.common.notices import Notice
from glue_provider.model import JobRequest, Node, Queue
from glue_provider.site.builder import Survey


class Suggestion(NamedTuple):
    request: JobRequest
    reason: str


def suggested_job(queue: Queue, nodes: Mapping[str, Node]) -> Optional[Suggestion]:
    request, reasons = JobRequest(), []
    if queue.job.smallest:
        request = queue.job.smallest
        reasons.append("it refuses smaller jobs")
    if not request.gpus and _is_for_gpus(queue, nodes):
        request = request._replace(gpus=1)
        reasons.append("its nodes have GPUs")
    return Suggestion(request, ", and ".join(reasons)) if reasons else None


def missing_defaults(survey: Survey) -> Iterator[Notice]:
    """For the published queues in which someone's reference job takes a whole node only for lack of a default."""
    queues_by_setting: dict[str, list[str]] = defaultdict(list)
    for view in survey.view.queues:
        jobs = map(survey.queues[view.name].job_of, view.vos or [""])
        for setting in {job.missing_default for job in jobs if job.missing_default}:
            queues_by_setting[setting].append(view.name)
    for setting, names in queues_by_setting.items():
        yield Notice(
            "no-default-memory",
            f"in {', '.join(names)}, a job that asks for no memory takes a whole node, because no default memory is "
            "set; a VO without a usual job therefore gets one free slot for each empty node",
            f"set {setting} or ARC's defaultmemory; or, if a VO's jobs ask for memory, set vos.NAME.job.memory_mb",
        )


def _is_for_gpus(queue: Queue, nodes: Mapping[str, Node]) -> bool:
    """All of its nodes have GPUs, or some have and its name says so."""
    gpus = [nodes[name].hardware.gpus for name in queue.nodes if name in nodes]
    known = [number for number in gpus if number is not None]  # a node that is down may not say
    if not any(known):
        return False
    return all(known) or "gpu" in queue.name.lower()


def as_yaml(request: JobRequest) -> str:
    """Such as {cpus: 8, gpus: 1}."""
    minutes = math.ceil(request.wall_time / 60) if request.wall_time else None
    keys = {"cpus": request.cpus, "memory_mb": request.memory, "gpus": request.gpus, "wall_minutes": minutes}
    return "{" + ", ".join(f"{key}: {value}" for key, value in keys.items() if value) + "}"
