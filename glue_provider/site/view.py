"""The site view. It is stored between runs, so it holds no user's name. None means unknown."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Optional

from glue_provider.model import Hardware, Limits, Load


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


@dataclass(frozen=True)
class JobCounts:
    running: Optional[int] = None
    waiting: Optional[int] = None
    suspended: Optional[int] = None
    used_slots: Optional[int] = None
    requested_slots: Optional[int] = None


@dataclass(frozen=True)
class Offer:
    """What a queue offers, to everyone or to one VO."""

    status: Status
    limits: Limits
    jobs: JobCounts = JobCounts()
    free_slots: Optional[int] = 0
    estimated_wait: Optional[int] = None
    worst_wait: Optional[int] = None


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


class Host(NamedTuple):
    name: str
    hostname: str  # as the scheduler has it, or empty
    hardware: Hardware
    cpus: int
    slots: int
    in_service: Optional[bool]
    busy: Optional[bool]
    load: Load
    free_memory: Optional[int]


@dataclass(frozen=True)
class Subcluster:
    name: str
    hardware: Hardware  # what a job can count on at any of its hosts
    hosts: tuple[Host, ...]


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
