"""Limits on what may be in the system at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.model.jobs import JobKind, JobState
from glue_provider.model.people import Names, Owner


class Counted(str, Enum):
    """Which jobs count towards a cap."""

    RUNNING = "running"
    STARTED = "started"
    WAITING = "waiting"
    QUEUED = "queued"
    TOTAL = "total"

    @property
    def states(self) -> frozenset[JobState]:
        return _STATES[self]

    @property
    def refuses_jobs(self) -> bool:
        """Whether a job over the cap is refused. Otherwise it waits."""
        return JobState.WAITING in _STATES[self]


_STATES = {
    Counted.RUNNING: frozenset({JobState.RUNNING}),
    Counted.STARTED: frozenset({JobState.RUNNING, JobState.SUSPENDED}),
    Counted.WAITING: frozenset({JobState.WAITING}),
    Counted.QUEUED: frozenset({JobState.WAITING, JobState.HELD}),
    Counted.TOTAL: frozenset(JobState),
}


class Measure(NamedTuple):
    counted: Counted
    resource: str

    @property
    def label(self) -> str:
        return f"{self.counted.value} {self.resource}"


class Scope(str, Enum):
    SITE = "site"
    QUEUE = "queue"
    QOS = "qos"
    GROUP = "group"
    ACCOUNT = "account"
    USER = "user"  # each user has the cap to themselves


@dataclass(frozen=True)
class Cap:
    """A limit on one resource, for the jobs of `owners` that are in one of `queues` or have `qos`.

    Caps that are equal, or differ only in their limit, count the same use: all who are under them use them up together.
    But a cap on each user, group or account has one *share* for each of them, and each share has the whole limit.

    The tallies show how much of a cap is in use. A backend gives `used` or `used_by` only where they do not.
    """

    scope: Scope
    measure: Measure
    limit: int
    holder: str  # where it is set, such as "account lhcb"
    setting: str  # in the scheduler's words, such as GrpJobs
    queues: Optional[frozenset[str]] = None  # None: any
    qos: Optional[str] = field(default=None, hash=False)
    owners: Optional[Names] = None  # None: anyone
    exempt: Names = field(default=Names(), hash=False)  # those who have a limit of their own in its place
    each: bool = field(default=False, hash=False)  # each group, or each account, has the cap to itself
    reason: str = field(default="", compare=False)  # the JobKind.reason of a job that waits for it, if we know it
    used: Optional[int] = field(default=None, hash=False)
    used_by: Optional[Mapping[str, int]] = field(default=None, hash=False)  # by share
    # By share, for a cap on nodes: the nodes that it already counts, so that a further job there costs nothing.
    nodes_in_use: Mapping[str, frozenset[str]] = field(default_factory=dict, hash=False)

    @property
    def source(self) -> str:
        return f"{self.holder} {self.setting}".strip()

    @property
    def is_on_each(self) -> bool:
        return self.each or self.scope is Scope.USER

    @property
    def is_shared_by_all(self) -> bool:
        return self.owners is None and not self.is_on_each and not any(self.exempt)

    @cached_property
    def without_limit(self) -> "Cap":
        """The same for all caps that count the same use."""
        return replace(self, limit=0)

    def binds(self, owner: Owner) -> bool:
        return (self.owners is None or self.owners.cover(owner)) and not self.exempt.cover(owner)

    def counts(self, kind: JobKind) -> bool:
        """Whether such jobs use it up."""
        is_in_its_queues = self.queues is None or kind.qos == self.qos or not self.queues.isdisjoint(kind.queues)
        return kind.state in self.measure.counted.states and is_in_its_queues and self.binds(kind.owner)

    def share_of(self, owner: Owner) -> str:
        """The user, group or account whose own allowance this owner's jobs use. Empty if all share one."""
        if self.scope is Scope.USER:
            return owner.user or f"of {owner.group or owner.account or 'any group'}"
        if not self.each:
            return ""
        return owner.group if self.scope is Scope.GROUP else owner.account
