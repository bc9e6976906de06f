"""A queue's policy. A limit is a number, unlimited or unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any, NamedTuple, Optional, Union


class Bound(str, Enum):
    UNLIMITED = "unlimited"
    UNKNOWN = "unknown"


UNLIMITED = Bound.UNLIMITED
UNKNOWN = Bound.UNKNOWN
Limit = Union[int, Bound]


def tightest(*limits: Limit) -> Limit:
    """The limit that results when all of these apply."""
    if UNKNOWN in limits:
        return UNKNOWN
    return min((limit for limit in limits if isinstance(limit, int)), default=UNLIMITED)


def is_tighter(limit: Limit, other: Limit) -> bool:
    """Whether `limit` changes the result, if it applies on top of `other`."""
    if isinstance(limit, int) and isinstance(other, int):
        return limit < other
    return limit is not UNLIMITED and other is not UNKNOWN


def first_number(*limits: Limit) -> Optional[int]:
    for limit in limits:
        if isinstance(limit, int):
            return limit
    return None


class Sourced(NamedTuple):
    value: Limit
    source: str  # the setting, in the scheduler's words; for UNKNOWN, the cause


NO_LIMIT = Sourced(UNLIMITED, "")


class CpuRules(NamedTuple):
    """What the CPUs that a job may have in a queue mean for its size."""

    step: int = 1  # each job is given a multiple of this
    memory_for_each: Sourced = NO_LIMIT  # the most

    def usable(self, cpus: Limit) -> Limit:
        return cpus - cpus % self.step if isinstance(cpus, int) else cpus

    def memory_with(self, cpus: Limit) -> Sourced:
        each, source = self.memory_for_each
        if isinstance(each, int) and isinstance(cpus, int):
            return Sourced(each * cpus, source)
        return Sourced(UNLIMITED if UNLIMITED in (each, cpus) else UNKNOWN, source)


@dataclass(frozen=True)
class Limits:
    """An UNLIMITED default means that there is no default."""

    wall_time: Limit = UNLIMITED
    default_wall_time: Limit = UNLIMITED
    cpu_time: Limit = UNLIMITED
    default_cpu_time: Limit = UNLIMITED
    running_jobs: Limit = UNLIMITED
    waiting_jobs: Limit = UNLIMITED
    total_jobs: Limit = UNLIMITED
    user_running_jobs: Limit = UNLIMITED
    job_slots: Limit = UNLIMITED
    memory: Limit = UNLIMITED
    virtual_memory: Limit = UNLIMITED
    sources: Mapping[str, str] = field(default_factory=dict, compare=False)  # by the names above

    @classmethod
    def of(cls, found: Mapping[str, tuple[Limit, str]]) -> "Limits":
        return cls().updated(found)

    def sourced(self, name: str) -> Sourced:
        return Sourced(getattr(self, name), self.sources.get(name, ""))

    def updated(self, changes: Mapping[str, tuple[Limit, str]]) -> "Limits":
        if not changes:
            return self
        values: dict[str, Any] = {**vars(self), "sources": dict(self.sources)}
        for name, (value, source) in changes.items():
            values[name], values["sources"][name] = value, source
        return Limits(**values)

    def tightened(self, bounds: Mapping[str, tuple[Limit, str]]) -> "Limits":
        """With those of `bounds` that are tighter than the limits here."""
        changes = {}
        for name, (bound, source) in bounds.items():
            if is_tighter(bound, getattr(self, name)):
                changes[name] = (bound, source)
        return self.updated(changes)


LIMIT_NAMES = tuple(each.name for each in fields(Limits) if each.compare)
