"""What `bjobs -UF` shows of a running job besides its request: its time limit and further options.

Thu Dec 31 12:29:37: Started 4 Task(s) on Host(s) <4*wn03>, Allocated 4 Slot(s) on Host(s) <4*wn03>;

 CPULIMIT                 RUNLIMIT
 600.0 min                2880.0 min
"""

import re
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.queues.job_limits import LsfJobLimits, read_job_limits

# IBM's options that have limits or hosts of their own, each after the text that shows it.
UNCOUNTED_OPTIONS = {
    ", Application <": "an application profile",
    ", Service Class <": "a service class",
    ", Job Group <": "a job group",
    ", License Project <": "a licence project",
    ", Reservation <": "an advance reservation",
    ":gmodel=": "a GPU model",
}
_TIME_LIMITS = re.compile(r"\n( [A-Z ]{0,80}(?:RUN|CPU)LIMIT[A-Z ]{0,80}\n.{0,200})")
_FIRST_HOST = re.compile(r": (?:[ \d\[\]]{3,14})?(?:[Ss]tarted|[Dd]ispatched) [^<\n]{0,60}<(?:\d+\*)?([^\s<>]{1,256})>")


class RunningDetails(NamedTuple):
    seconds: Optional[int]  # its run limit, or else its limit on CPU time
    is_cpu_time: bool
    time_host: str  # on which that time holds as printed
    uncounted: tuple[str, ...]  # keys of UNCOUNTED_OPTIONS


def running_details(text: str) -> Optional[RunningDetails]:
    """None if its time limit cannot be read."""
    limits = _limits("\n".join(_TIME_LIMITS.findall(text)))
    limit = limits.by_field.get("wall_time") or limits.by_field.get("cpu_time")
    seconds = limit[0] if limit else None
    if seconds is not None and not isinstance(seconds, int):
        return None
    host = _FIRST_HOST.search(text)
    return RunningDetails(
        seconds=seconds,
        is_cpu_time=seconds is not None and "wall_time" not in limits.by_field,
        time_host=limits.reference_host or (host[1] if host else ""),
        uncounted=tuple(option for option in UNCOUNTED_OPTIONS if option in text),
    )


@lru_cache(maxsize=256)
def _limits(lines: str) -> LsfJobLimits:
    return read_job_limits(lines)
