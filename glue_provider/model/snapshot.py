"""One look at a batch system: its queues, nodes, jobs and people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Optional

from glue_provider.common.notices import Notice
from glue_provider.model.caps import Cap
from glue_provider.model.details import Details
from glue_provider.model.jobs import JobTally, JobTotals
from glue_provider.model.limits import CpuRules, Limits
from glue_provider.model.members import Member
from glue_provider.model.nodes import Capacity, Node, Reservation
from glue_provider.model.people import AccessList, Owner, PeopleGaps
from glue_provider.model.placement import Doubt, ReferenceJob
from glue_provider.model.requests import UsualJobs
from glue_provider.model.rivals import Rival


class SchedulingPolicy(str, Enum):
    """What decides the order in which a queue's jobs start."""

    FAIR_SHARE = "fairshare"
    FIRST_IN_FIRST_OUT = "fifo"


@dataclass(frozen=True, eq=False)
class Queue:
    name: str
    accepts_jobs: bool
    starts_jobs: bool
    state_source: str  # the settings behind those two, such as State=UP
    nodes: Mapping[str, Capacity]
    job: ReferenceJob  # for anyone who has none in `vo_jobs`
    limits: Limits = field(default_factory=Limits)
    cpu_rules: CpuRules = field(default=CpuRules())
    caps: tuple[Cap, ...] = ()  # each for those whom it binds
    doubts: tuple[Doubt, ...] = ()
    access_lists: tuple[AccessList, ...] = ()
    # The nodes that the scheduler is certain to try first, if a cap on nodes already counts them. None: all.
    first_choices: Optional[frozenset[str]] = None
    priority: Optional[int] = None
    preemptable: Optional[bool] = None
    scheduling_policy: Optional[SchedulingPolicy] = None  # None: another one, or the scheduler does not show it
    min_wall_time: Optional[int] = None  # a job that asks for less is refused
    time_factor: float = 1  # by which the scheduler multiplies the time that a job uses on the queue's fastest node
    ordinary: bool = True  # False for routing, reservation and housekeeping queues
    routes_to: tuple[str, ...] = ()
    only_by_route: bool = False  # it accepts jobs from routing queues, but not from people
    vo_jobs: Mapping[str, ReferenceJob] = field(default_factory=dict)  # by VO
    totals: Optional[JobTotals] = None  # the scheduler's own count, for when jobs are hidden

    @cached_property
    def capacity(self) -> Capacity:
        """Of all its nodes together."""
        return Capacity(*map(sum, zip(*self.nodes.values())))

    @property
    def all_jobs(self) -> list[ReferenceJob]:
        return [self.job, *self.vo_jobs.values()]

    def job_of(self, vo: str) -> ReferenceJob:
        return self.vo_jobs.get(vo, self.job)

    def caps_on(self, owner: Owner) -> list[Cap]:
        """Those that bind this owner, in their order."""
        positions = {position for name in (None, *owner) for position in self._positions_of_caps.get(name, ())}
        return [self.caps[position] for position in sorted(positions) if self.caps[position].binds(owner)]

    @cached_property
    def _positions_of_caps(self) -> dict[Optional[str], list[int]]:
        """By the names of their owners, since there can be one for each of thousands of groups. None is anyone."""
        positions: dict[Optional[str], list[int]] = {}
        for position, cap in enumerate(self.caps):
            for name in [None] if cap.owners is None else cap.owners.all():
                positions.setdefault(name, []).append(position)
        return positions


class Overtaking(Enum):
    """When a job can start before one that is ahead of it."""

    NEVER = "never"
    WITHOUT_DELAY = "without delay"  # the scheduler can keep room for the first job
    ALWAYS = "always"


@dataclass(frozen=True)
class Snapshot:
    product: str
    version: str
    taken_at: float
    queues: tuple[Queue, ...]
    nodes: tuple[Node, ...]
    jobs: tuple[JobTally, ...]
    tallied: frozenset[str] = frozenset()  # the resources that `jobs` add up, besides CPUs and GPUs
    rivals: tuple[Rival, ...] = ()  # in the order in which the scheduler looks at them, as far as we know it
    queues_yield: bool = False  # a job that waits keeps its nodes from new jobs in queues of no higher priority
    overtaking: Overtaking = Overtaking.WITHOUT_DELAY
    jobs_hidden: bool = False
    members: tuple[Member, ...] = ()  # people whom the scheduler knows, with jobs or without
    # What others would get if they exist: a user whom only a limit names, anyone in an account, or anyone at all.
    other_people: tuple[Member, ...] = ()
    members_complete: bool = False  # nobody else can submit
    people_gaps: PeopleGaps = field(default=PeopleGaps())
    reservations: Optional[tuple[Reservation, ...]] = None  # None: not known
    details: Details = field(default=Details())
    notices: tuple[Notice, ...] = ()
    memo: Mapping[str, str] = field(default_factory=dict)  # handed back to the backend on its next run
    usual_jobs: UsualJobs = field(default_factory=dict)  # likewise

    def owners(self) -> set[Owner]:
        """All who are members or have jobs."""
        return {member.owner for member in self.members} | {tally.kind.owner for tally in self.jobs}

    def member(self, owner: Owner) -> Member:
        """With the terms and caps of this user in this account, else of the user, of the account, or of anyone."""
        for key in ((owner.user, owner.account), (owner.user, ""), ("", owner.account), ("", "")):
            if known := self._by_user_and_account.get(key):
                return Member(owner, known.terms, known.caps)
        return Member(owner)

    @cached_property
    def _by_user_and_account(self) -> dict[tuple[str, str], Member]:
        return {(each.owner.user, each.owner.account): each for each in (*self.other_people, *self.members)}
