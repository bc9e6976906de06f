"""What a batch system says about itself, in no scheduler's words. Seconds and MB throughout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, Flag
from typing import NamedTuple, Optional, Union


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


@dataclass(frozen=True)
class Limits:
    """A queue's policy. An UNLIMITED default means that there is no default."""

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


class Owner(NamedTuple):
    """Whom a job runs as. A part that is not known is empty."""

    user: str = ""
    group: str = ""
    account: str = ""


class JobState(str, Enum):
    RUNNING = "running"
    WAITING = "waiting"
    HELD = "held"
    SUSPENDED = "suspended"


class Obstacle(str, Enum):
    """What keeps a waiting job from starting."""

    RESOURCES = "resources"  # it is ahead of any new job
    OWN_LIMIT = "own limit"  # it is ahead of its own people's new jobs only
    NOT_DUE = "not due"  # a dependency, a start time or an impossible request: its age says nothing


class JobKind(NamedTuple):
    """What jobs must share to be tallied together."""

    queues: tuple[str, ...]
    owner: Owner
    state: JobState
    qos: str = ""
    reason: str = ""
    obstacle: Obstacle = Obstacle.RESOURCES


@dataclass(frozen=True)
class JobTally:
    kind: JobKind
    jobs: int
    cpus: Optional[int] = None
    gpus: Optional[int] = None
    mean_age: Optional[float] = None
    greatest_age: Optional[float] = None
    recent_starts: int = 0
    recent_waiting: float = 0  # how long those recent starters had waited, added up
    priorities: Optional[tuple[int, int]] = None


class Measure(Enum):
    """What a cap counts: a figure of JobTally, over the jobs in some states."""

    RUNNING_JOBS = ("jobs", frozenset({JobState.RUNNING}))
    STARTED_JOBS = ("jobs", frozenset({JobState.RUNNING, JobState.SUSPENDED}))
    WAITING_JOBS = ("jobs", frozenset({JobState.WAITING}))
    TOTAL_JOBS = ("jobs", frozenset(JobState))
    RUNNING_CPUS = ("cpus", frozenset({JobState.RUNNING}))
    STARTED_CPUS = ("cpus", frozenset({JobState.RUNNING, JobState.SUSPENDED}))
    RUNNING_GPUS = ("gpus", frozenset({JobState.RUNNING}))

    def __init__(self, figure: str, states: frozenset[JobState]) -> None:
        self.figure = figure
        self.states = states

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ").replace("cpus", "CPUs").replace("gpus", "GPUs")


class Scope(str, Enum):
    SITE = "site"
    QUEUE = "queue"
    QOS = "qos"
    GROUP = "group"
    ACCOUNT = "account"
    USER = "user"  # each user has the cap to themselves


@dataclass(frozen=True)
class Names:
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    accounts: frozenset[str] = frozenset()

    def cover(self, owner: Owner) -> bool:
        return owner.user in self.users or owner.group in self.groups or owner.account in self.accounts


@dataclass(frozen=True)
class Cap:
    """A limit on what may be in the system at once, and which jobs count towards it.

    Those are the jobs of `owners` (None: anyone's) that are in one of `queues` (None: any) or have `qos`.
    """

    scope: Scope
    measure: Measure
    limit: int
    source: str
    queues: Optional[frozenset[str]] = None
    qos: Optional[str] = None
    owners: Optional[Names] = None
    used: Optional[int] = None  # where the scheduler keeps the count itself


@dataclass(frozen=True, eq=False)
class Terms:
    """What one owner gets in one queue, on top of the queue's own caps."""

    limits: Limits
    caps: tuple[Cap, ...] = ()
    complete: bool = True  # False: there may be caps that we cannot see


@dataclass(frozen=True)
class Gate:
    """One access list. A job must pass all the gates of its queue."""

    allow: Optional[Names] = None  # None: everyone
    deny: Names = Names()
    denies_whole_groups: bool = False  # the denied users are a group's members, not single people


class Capacity(NamedTuple):
    """What a node offers, in all or to one queue. Nothing is free on a node that cannot take a job."""

    cpus: int = 0
    free_cpus: int = 0
    slots: int = 0
    free_slots: int = 0


class Hardware(NamedTuple):
    logical_cpus: Optional[int] = None
    sockets: Optional[int] = None
    memory: Optional[int] = None
    system_memory: int = 0  # the part of `memory` that is kept from jobs
    virtual_memory: Optional[int] = None
    architecture: Optional[str] = None
    os_family: Optional[str] = None
    gpus: Optional[int] = None
    gpu_models: tuple[tuple[str, int], ...] = ()


class Load(NamedTuple):
    last_1: Optional[float] = None
    last_5: Optional[float] = None
    last_15: Optional[float] = None


class NodeState(str, Enum):
    UP = "up"
    ASLEEP = "asleep"  # powered down, and woken on demand
    RESERVED = "reserved"
    OFFLINE = "offline"
    DOWN = "down"

    @property
    def in_service(self) -> bool:
        return self in (NodeState.UP, NodeState.ASLEEP)


@dataclass(frozen=True)
class Node:
    name: str
    state: NodeState
    capacity: Capacity
    hardware: Hardware
    used_cpus: int = 0
    reserved_cpus: int = 0  # idle, on a node that is in service
    used_gpus: Optional[int] = None
    hostname: str = ""
    load: Load = field(default=Load())
    free_memory: Optional[int] = None
    properties: frozenset[str] = frozenset()
    reason: str = ""


class JobTotals(NamedTuple):
    running: int
    waiting: int
    held: int


@dataclass(frozen=True, eq=False)
class Queue:
    name: str
    accepts_jobs: bool
    starts_jobs: bool
    nodes: Mapping[str, Capacity]
    limits: Limits = Limits()
    limit_sources: Mapping[str, str] = field(default_factory=dict)  # by field of Limits
    caps: tuple[Cap, ...] = ()
    gates: tuple[Gate, ...] = ()
    priority: Optional[int] = None
    preemptable: Optional[bool] = None
    ordinary: bool = True  # False for routing, reservation and housekeeping queues
    routes_to: tuple[str, ...] = ()
    totals: Optional[JobTotals] = None  # the scheduler's own count, for when jobs are hidden


@dataclass(frozen=True)
class Reservation:
    name: str
    active: bool
    start: Optional[float]
    end: Optional[float]
    nodes: tuple[str, ...]
    owners: tuple[str, ...]
    cpus: Optional[int] = None


class Throttle(NamedTuple):
    """An array job's own limit on its running tasks."""

    user: str
    array: str
    limit: int
    running: int


class FairShare(NamedTuple):
    name: str
    within: str
    shares: Optional[float]
    factor: Optional[float]


class Detail(Flag):
    """What only some reports ask for, since it costs further commands or memory."""

    NONE = 0
    ARRAYS = 1
    WAITING = 2
    ALL = ARRAYS | WAITING


@dataclass(frozen=True)
class Details:
    throttles: tuple[Throttle, ...] = ()
    fair_shares: tuple[FairShare, ...] = ()
    # The lowest and highest value of each priority factor, by user and factor.
    priority_factors: Mapping[str, Mapping[str, tuple[float, float]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Snapshot:
    product: str
    version: str
    taken_at: float
    queues: tuple[Queue, ...]
    nodes: tuple[Node, ...]
    jobs: tuple[JobTally, ...]
    terms: Callable[[Queue, Owner], Terms]
    qos_terms: Optional[Callable[[Queue, Owner, str], Terms]] = None  # for jobs that name a QOS themselves
    queues_yield: bool = False  # a job that waits keeps its nodes from new jobs in queues of no higher priority
    jobs_hidden: bool = False
    members: tuple[Owner, ...] = ()  # people whom the scheduler knows, with jobs or without
    members_complete: bool = False  # nobody else can submit
    reservations: Optional[tuple[Reservation, ...]] = None  # None: not known
    details: Details = Details()
    warnings: tuple[str, ...] = ()
    memo: Mapping[str, str] = field(default_factory=dict)  # handed back to the backend on its next run
