"""The site view: all that is published, computed once. None means unknown.

It is stored between runs. Fields that are not compared hold reasons, which can name users, and are not stored.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Optional

from glue_provider.model import Hardware, Limits, Load, SchedulingPolicy


class Status(str, Enum):
    PRODUCTION = "Production"
    QUEUEING = "Queueing"
    DRAINING = "Draining"
    CLOSED = "Closed"

    @classmethod
    def of(cls, accepts_jobs: bool, starts_jobs: bool) -> "Status":
        if accepts_jobs:
            return cls.PRODUCTION if starts_jobs else cls.QUEUEING
        return cls.DRAINING if starts_jobs else cls.CLOSED

    @property
    def accepts_jobs(self) -> bool:
        return self in (Status.PRODUCTION, Status.QUEUEING)

    @property
    def starts_jobs(self) -> bool:
        return self in (Status.PRODUCTION, Status.DRAINING)


class Reason(NamedTuple):
    """One thing that decided a figure."""

    text: str
    nodes: tuple[str, ...] = ()  # those that it is about


Reasons = tuple[Reason, ...]


@dataclass(frozen=True)
class JobCounts:
    running: Optional[int] = None
    waiting: Optional[int] = None
    suspended: Optional[int] = None
    used_slots: Optional[int] = None
    requested_slots: Optional[int] = None
    in_gateway: Optional[int] = None  # they have not reached the scheduler, and are not among `waiting`
    local_running: Optional[int] = None  # of `running`, those that belong to no VO
    local_waiting: Optional[int] = None


class JobSource(str, Enum):
    CONFIGURATION = "configuration"
    USUAL = "usual"
    GATEWAY = "gateway"  # what the gateway makes of a job that asks for nothing
    DEFAULTS = "defaults"  # it asks for nothing


@dataclass(frozen=True)
class JobSummary:
    """A reference job."""

    source: JobSource
    cpus: Optional[int]
    memory: Optional[int]
    gpus: int
    wall_time: Optional[int]
    origin: str = field(default="", compare=False)  # the source in words
    wants: tuple[str, ...] = field(default=(), compare=False)  # as in ReferenceJob


@dataclass(frozen=True)
class Offer:
    """What a queue offers, to everyone or to one VO."""

    status: Status
    limits: Limits
    jobs: JobCounts = JobCounts()
    free_slots: Optional[int] = 0  # in jobs, however many CPUs each has
    estimated_wait: Optional[int] = None
    worst_wait: Optional[int] = None
    job: Optional[JobSummary] = None  # for which those three figures are
    # For "status", "free_slots", "estimated_wait" and "worst_wait". Each limit has its own source.
    reasons: Mapping[str, Reasons] = field(default_factory=dict, compare=False)


class Maintenance(NamedTuple):
    """A reservation that takes all of a queue's nodes out of service. Its times are by the scheduler's clock."""

    name: str
    start: float
    end: Optional[float]


@dataclass(frozen=True)
class QueueView:
    name: str
    offer: Offer
    vos: dict[str, Offer]  # those that it admits
    total_cpus: int
    free_cpus: int
    slots: int
    subclusters: tuple[str, ...]
    priority: Optional[int]
    preemptable: Optional[bool]
    maintenance: tuple[Maintenance, ...] = ()
    free_gpus: Optional[int] = None
    job_gpus: Optional[int] = None  # the most that one job can have on one node
    min_wall_time: Optional[int] = None
    scheduling_policy: Optional[SchedulingPolicy] = None
    admits_everyone: Optional[bool] = None
    access: Mapping[str, Reasons] = field(default_factory=dict, compare=False)  # for each VO, admitted or not


class HostView(NamedTuple):
    name: str
    hostname: str  # as the scheduler has it, or empty
    hardware: Hardware
    cpus: int
    slots: int
    in_service: Optional[bool]
    busy: Optional[bool]
    load: Load
    free_memory: Optional[int]
    free_gpus: Optional[int] = None
    free_slots: Optional[int] = None
    working_slots: Optional[int] = None  # those that run a job now, or could


@dataclass(frozen=True)
class Subcluster:
    name: str
    hardware: Hardware  # what a job can count on at any of its hosts
    hosts: tuple[HostView, ...]


@dataclass(frozen=True)
class SiteView:
    product: str
    version: str
    read_at: float  # by this machine's clock
    queues: tuple[QueueView, ...]
    subclusters: tuple[Subcluster, ...]
    jobs: JobCounts  # each job once
    vo_slots: Optional[int]  # of the used slots, those that VOs have
    local_slots: Optional[int] = None  # those that other jobs, of any queue, have on the published nodes
    clock_offset: float = 0  # the scheduler's time minus read_at; in a replay, it goes back to the recording
    grid_jobs: JobCounts = JobCounts()  # of `jobs`, those that VOs have
