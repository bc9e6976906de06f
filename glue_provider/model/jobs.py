"""Jobs, added up by kind."""

from enum import Enum
from typing import NamedTuple, Optional

from glue_provider.model.people import Owner
from glue_provider.model.resources import CPUS, GPUS, JOBS, NOTHING, Amounts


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
    obstacle: Obstacle = Obstacle.RESOURCES  # only for waiting jobs


class JobTally(NamedTuple):
    kind: JobKind
    jobs: int
    cpus: Optional[int] = None
    gpus: Optional[int] = None
    mean_age: Optional[float] = None
    greatest_age: Optional[float] = None
    # The first and the last of these jobs by submission time, and when each of the two started.
    first_submitted: Optional[float] = None
    first_started: Optional[float] = None
    last_submitted: Optional[float] = None
    last_started: Optional[float] = None
    priorities: Optional[tuple[int, int]] = None
    others: Amounts = NOTHING  # of the resources in Snapshot.tallied

    def amount(self, resource: str) -> Optional[int]:
        """What these jobs have or ask for together. None if the listing does not say."""
        if resource == JOBS:
            return self.jobs
        if resource == CPUS:
            return self.cpus
        if resource == GPUS:
            return self.gpus
        return self.others.get(resource, 0)


class JobTotals(NamedTuple):
    running: int
    waiting: int
    held: int
