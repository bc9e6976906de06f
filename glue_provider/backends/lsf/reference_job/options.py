"""A running job's request as a JobRequest, and back. A remembered job must not need anything else."""

import math
import re
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.jobs.long_listing import LsfRequest
from glue_provider.backends.lsf.jobs.running_details import UNCOUNTED_OPTIONS, RunningDetails
from glue_provider.backends.lsf.queues.res_req import ResReq, Rusage, SizeUnit, read_requirements
from glue_provider.model import JobRequest

_IN_MB = SizeUnit("MB", applies_to_maxima=False)
# Many jobs have `select[mem>4000] rusage[mem=4000]`. They are of one kind, whatever the amount is.
_OWN_MEMORY = "$memory"
_MEMORY_CONDITION = re.compile(r"(\bmem *>=? *)([\d.]+)")
_UNREAD_REQUIREMENT = "a part of `bsub -R` that we do not read"

Options = tuple[tuple[str, str], ...]


class BsubOptions(NamedTuple):
    """Those of a usual job. A user typed them, so only `uncounted` may be shown."""

    requirements: ResReq
    most_slots: int
    hosts: tuple[str, ...]
    is_exclusive: bool
    is_cpu_time: bool  # its time is a limit on CPU time, for each slot
    project: str
    uncounted: list[str]


def memory_and_options(
    request: LsfRequest, details: RunningDetails, project: str, unit: SizeUnit
) -> tuple[Optional[int], Options]:
    memory, of_requirement = _split(request.requirement, unit)
    options = {
        "most_slots": str(request.most_slots) if request.most_slots > request.slots else "",
        "hosts": " ".join(sorted(request.hosts)),
        "exclusive": "yes" if request.is_exclusive else "",
        "cpu_time": "yes" if details.is_cpu_time else "",
        "project": project,
        "uncounted": "".join(details.uncounted),
    }
    return memory, tuple((name, text) for name, text in (*of_requirement, *options.items()) if text)


def bsub_options(asked: JobRequest) -> BsubOptions:
    text = asked.option("requirement").replace(_OWN_MEMORY, str(asked.memory))
    requirements = read_requirements(text, _IN_MB)
    if asked.memory:
        requirements.reserved["mem"] = Rusage(asked.memory, asked.option("memory_per"))
    hosts = tuple(asked.option("hosts").split())
    uncounted = [name for option, name in UNCOUNTED_OPTIONS.items() if option in asked.option("uncounted")]
    if asked.option("unread") or requirements.uncounted:
        uncounted.append(_UNREAD_REQUIREMENT)
    if any("!" in host for host in hosts):
        uncounted.append("a first host")
    return BsubOptions(
        requirements=requirements,
        most_slots=int(asked.option("most_slots") or 0),
        hosts=hosts,
        is_exclusive=bool(asked.option("exclusive")),
        is_cpu_time=bool(asked.option("cpu_time")),
        project=asked.option("project"),
        uncounted=uncounted,
    )


@lru_cache(maxsize=1024)
def _split(requirement: str, unit: SizeUnit) -> tuple[Optional[int], Options]:
    """Into its memory, and the rest with all sizes in MB."""
    own = read_requirements(requirement, unit)
    if "{" in requirement:  # each part of a compound requirement has its own sections
        return None, (("unread", "yes"),)
    memory = own.reserved.pop("mem", Rusage(0))
    condition = _MEMORY_CONDITION.sub(
        lambda found: found[1] + _OWN_MEMORY if memory.amount and found[2] == f"{memory.amount:.10g}" else found[0],
        own.selection.text,
    )
    amounts = [f"{name}={amount:f}{per and '/'}{per}" for name, (amount, per) in sorted(own.reserved.items())]
    sections = (
        f"select[{condition}]" if condition else "",
        f"rusage[{':'.join(amounts)}]" if amounts else "",
        own.span_section,
        "same[]" if own.wants_alike_hosts else "",
    )
    return math.ceil(memory.amount) or None, (
        ("requirement", " ".join(filter(None, sections))),
        ("memory_per", memory.per),
        ("unread", "yes" if own.uncounted else ""),
    )
