"""A reference job in figures and in words. Neither has any text that a user typed."""

import re
from typing import Optional

from glue_provider.common.text import counted, utc
from glue_provider.model import CPUS, GPUS, MEMORY, JobChoice, ReferenceJob
from glue_provider.site.view import JobSource, JobSummary, Reason, Reasons

# Only our own words, since a site can give a resource of its own any name.
_PLURAL = re.compile(r"(?<!\S)(CPU|GPU|node|host|core|slot|unit)s(?!\S)")


def summary_of(job: ReferenceJob) -> JobSummary:
    """What it asks for, or else the least that the scheduler gives it."""
    asked = job.choice.request
    return JobSummary(
        source=_source(job.choice),
        cpus=cpus_of(job),
        memory=asked.memory or _least(job, MEMORY),
        gpus=asked.gpus or _least(job, GPUS) or 0,
        wall_time=job.wall_time if isinstance(job.wall_time, int) else None,
        origin=_origin(job.choice),
        wants=job.wants,
    )


def cpus_of(job: ReferenceJob) -> Optional[int]:
    return job.choice.request.cpus or _least(job, CPUS)


def description_of(job: ReferenceJob) -> Reasons:
    origin = Reason(f"the reference job is {_origin(job.choice)}")
    wants = [Reason(f"the reference job asks for {', '.join(job.wants)}")] if job.wants else []
    return (origin, *_size_of(job), *wants)


def _least(job: ReferenceJob, resource: str) -> Optional[int]:
    return min((place.takes.get(resource, 0) for place in job.places), default=0) * job.pieces or None


def _source(choice: JobChoice) -> JobSource:
    if choice.usual:
        return JobSource.USUAL
    if choice.setting:
        return JobSource.CONFIGURATION
    return JobSource.GATEWAY if choice.gateway else JobSource.DEFAULTS


def _origin(choice: JobChoice) -> str:
    if choice.usual:
        return f"the VO's usual job: {counted(choice.usual.jobs, 'such job')} ran at {utc(choice.usual.seen_at)}"
    asked = f"the one in {choice.setting}" if choice.setting else "a job that asks for nothing"
    return f"{asked}, as {choice.gateway.source} submits it" if choice.gateway else asked


def _size_of(job: ReferenceJob) -> Reasons:
    if not job.places:
        return ()
    sizes = []
    for resource in job.places[0].takes:
        amounts = [place.takes.get(resource, 0) * job.pieces for place in job.places]
        least, most = min(amounts), max(amounts)
        if most:
            name = _PLURAL.sub(r"\1", resource, count=1) if most == 1 else resource
            sizes.append(f"{least:,} {name}" if least == most else f"{least:,} to {most:,} {name}")
    duration = f" for {counted(job.wall_time // 60, 'minute')}" if isinstance(job.wall_time, int) else ""
    origin = f" ({job.origin})" if job.origin else ""
    return (Reason(f"the reference job takes {', '.join(sizes) or 'no resources'}{duration}{origin}"),)
