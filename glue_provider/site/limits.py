"""The limits that are published: the scheduler's, what its caps imply, and the configuration's."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from glue_provider.model import CPUS, JOBS, MEMORY, UNKNOWN, Cap, CpuRules, Limit, Limits, Scope, Sourced, is_tighter

CONFIGURATION = "configuration"

_SIZE_LIMITS = {CPUS: "job_slots", MEMORY: "memory"}

Bounds = Mapping[str, Sourced]  # by the names of Limits


def bounds_of(caps: Iterable[Cap]) -> dict[str, Sourced]:
    """What caps mean for one person's jobs. For example, no job can be larger than a cap on all of them."""
    found: dict[str, Sourced] = {}
    for cap in caps:
        for name in _bounded_by(cap):
            if name not in found or is_tighter(cap.limit, found[name].value):
                found[name] = Sourced(cap.limit, cap.source)
    return found


def under_cpu_rules(bounds: Bounds, rules: CpuRules) -> Bounds:
    """A cap on CPUs allows a job whole steps only, and the memory that goes with those."""
    if "job_slots" not in bounds:
        return bounds
    cap, source = bounds["job_slots"]
    cpus = rules.usable(cap)
    found = {**bounds, "job_slots": Sourced(cpus, source)}
    memory = rules.memory_with(cpus)
    if "memory" not in bounds or is_tighter(memory.value, bounds["memory"].value):
        found["memory"] = memory
    return found


def _bounded_by(cap: Cap) -> list[str]:
    """The names of the limits."""
    kind, resource = cap.measure
    names = []
    if cap.limit == 0 and resource in (JOBS, CPUS) and cap.scope is not Scope.SITE:
        names.append("total_jobs" if kind.refuses_jobs else "running_jobs")
    if resource == JOBS and cap.scope is Scope.USER and not kind.refuses_jobs:
        names.append("user_running_jobs")
    if resource in _SIZE_LIMITS:
        names.append(_SIZE_LIMITS[resource])
    return names


class Equipment(NamedTuple):
    """Of a queue's nodes. 0 is unknown."""

    slots: int
    largest_memory: int


def settled(limits: Limits, queue_limits: Limits, configured: Mapping[str, Limit], equipment: Equipment) -> Limits:
    """Apply the configuration, the size of the nodes, and what follows for one limit from another."""
    for name, value in configured.items():
        # The configuration replaces what the queue says. A VO's own, tighter limit still holds.
        is_the_queues = getattr(limits, name) in (getattr(queue_limits, name), UNKNOWN)
        change = {name: Sourced(value, CONFIGURATION)}
        limits = limits.updated(change) if is_the_queues else limits.tightened(change)
    if equipment.largest_memory > 0:
        limits = limits.tightened({"memory": (equipment.largest_memory, "the largest node")})
    # GLUE 1.3 says "no limit" where none is set, but a number must be a size that can run.
    if equipment.slots and isinstance(limits.job_slots, int) and "job_slots" not in configured:
        limits = limits.tightened({"job_slots": (equipment.slots, "the slots of all the queue's nodes")})

    changes: dict[str, Sourced] = {}
    for default, ceiling in (("default_wall_time", "wall_time"), ("default_cpu_time", "cpu_time")):
        own, most = limits.sourced(default), limits.sourced(ceiling)
        if own.value is UNKNOWN or is_tighter(most.value, own.value):
            changes[default] = Sourced(most.value, _derived("the maximum", most))
    for inner, outer, words in (
        ("running_jobs", "total_jobs", "the limit on all jobs"),
        ("user_running_jobs", "running_jobs", "the limit on running jobs"),
    ):
        own, most = limits.sourced(inner), limits.sourced(outer)
        if isinstance(own.value, int) and isinstance(most.value, int) and most.value < own.value:
            changes[inner] = Sourced(most.value, _derived(words, most))
    total = limits.sourced("total_jobs")
    if is_tighter(total.value, limits.waiting_jobs):
        changes["waiting_jobs"] = Sourced(total.value, _derived("the limit on all jobs", total))
    return limits.updated(changes)


def _derived(words: str, origin: Sourced) -> str:
    return f"{words} ({origin.source})" if isinstance(origin.value, int) else origin.source
