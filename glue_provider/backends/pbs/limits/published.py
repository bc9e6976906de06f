"""A queue's limits on one job, and on the number of its jobs."""

from collections.abc import Callable, Iterator, Mapping
from typing import Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.limits.rules import LimitRules
from glue_provider.backends.shared.units import count
from glue_provider.common.text import excerpt
from glue_provider.model import NODES, UNKNOWN, Capacity, Limits, Sourced

# A limit on each process (pcput, pmem, pvmem) ends a job of one process just as a limit on the job does.
_JOB_LIMITS: dict[str, tuple[Callable[[str], int], tuple[str, ...]]] = {
    "wall_time": (resources.seconds, ("resources_max.walltime",)),
    "default_wall_time": (resources.seconds, ("resources_default.walltime",)),
    "cpu_time": (resources.seconds, ("resources_max.cput", "resources_max.pcput")),
    "default_cpu_time": (resources.seconds, ("resources_default.cput", "resources_default.pcput")),
    "job_slots": (count, ("resources_max.procct", "resources_max.ncpus")),
    "memory": (resources.size, ("resources_max.mem", "resources_max.pmem")),
    "virtual_memory": (resources.size, ("resources_max.vmem", "resources_max.pvmem")),
}


def limits_of(queue: LimitRules, server: LimitRules, nodes: Mapping[str, Capacity]) -> Limits:
    limits = Limits.of(queue.limits_on_jobs())
    for name, (read, settings) in _JOB_LIMITS.items():
        for setting in settings:
            if found := _own_or_inherited(setting, read, queue, server):
                limits = limits.tightened({name: found})
    # The server's limit on a user covers all queues together, and so each of them.
    if on_each_user := server.limits_on_jobs().get("user_running_jobs"):
        limits = limits.tightened({"user_running_jobs": on_each_user})
    for most_nodes, source in _limits_on_nodes(queue, server):
        largest = sorted((capacity.slots for capacity in nodes.values()), reverse=True)
        if most_nodes is UNKNOWN:
            limits = limits.tightened({"job_slots": (UNKNOWN, source)})
        elif isinstance(most_nodes, int) and any(largest):
            slots = sum(largest[:most_nodes])
            limits = limits.tightened({"job_slots": (slots, f"{source} = {most_nodes}, on the largest nodes")})
    return limits


def min_wall_time(queue: LimitRules) -> Optional[int]:
    try:
        return resources.seconds(queue.record["resources_min.walltime"])
    except (KeyError, ValueError):
        return None


def _limits_on_nodes(queue: LimitRules, server: LimitRules) -> Iterator[Sourced]:
    if found := _own_or_inherited("resources_max.nodect", count, queue, server):
        yield found
    for cap in (*queue.unnamed_caps, *server.unnamed_caps):
        is_inescapable = not any(cap.exempt)
        if cap.measure.resource == NODES and is_inescapable and cap.setting != "resources_available.nodect":
            yield Sourced(cap.limit, cap.source)


def _own_or_inherited(
    setting: str, read: Callable[[str], int], queue: LimitRules, server: LimitRules
) -> Optional[Sourced]:
    """A queue's value replaces the server's, even when it is larger."""
    rules = queue if setting in queue.record else server
    if setting not in rules.record:
        return None
    value = rules.record[setting]
    try:
        return Sourced(read(value), f"{rules.holder} {setting}")
    except ValueError:
        return Sourced(UNKNOWN, f"{rules.holder} has {setting} = {excerpt(value)}, which cannot be read")
