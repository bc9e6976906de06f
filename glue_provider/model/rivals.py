"""The waiting jobs that go before a new job. A backend describes them; the site view takes their room away."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple, Optional

from glue_provider.model.caps import Cap
from glue_provider.model.people import Owner
from glue_provider.model.placement import Place
from glue_provider.model.resources import Amounts


class Plan(NamedTuple):
    """Room that the scheduler keeps for waiting jobs. A new job can use it only if it ends before `start`.

    If the scheduler does not show where, the plan has all the nodes that the jobs could use, from the earliest time at
    which they could start. If no job may pass them, it has all the nodes of the blocked queues, from now.
    """

    nodes: Collection[str]
    start: float
    end: float = inf
    takes: Optional[Amounts] = None  # of each node; None for all of it
    part: str = ""  # as in Place


@dataclass(frozen=True, eq=False)
class Rival:
    """Waiting jobs of one kind that are due: not held, dependent or deferred. Their queue starts jobs."""

    queue: str  # in which they wait
    ahead_of: frozenset[str]  # the queues whose new jobs the scheduler looks at after them
    owner: Owner = field(default=Owner())  # those that start use up this owner's caps
    jobs: int = 1
    # Where one piece of a job could start now; nothing if it is known that they must wait. A place needs only its
    # nodes, part, `left` and `takes`, and the caps that a job uses up there. `takes` must name all that the job takes
    # away from any reference job, in that job's words. Only what is in `left` can stop the rival.
    places: Sequence[Place] = ()
    pieces: int = 1
    spreads: bool = False  # the scheduler gives one job to each node in turn, in the order of the places
    caps: Optional[tuple[Cap, ...]] = None  # as in ReferenceJob; None: those of the queue's job for anyone
    exceeds_caps: bool = False  # the jobs use caps up, but are not stopped by them
    plans: Sequence[Plan] = ()  # they lapse if all the jobs start now
    most_nodes: Optional[int] = None  # if the plans say only where whole nodes could be kept: how many at most
    keeps: Amounts = field(default_factory=dict)  # of its owner's caps, from the start of its first plan
    # The scheduler's last word: why no new job of the same VO would start in their queue, whatever we count.
    blocker: str = ""
    qos: str = ""  # as in JobKind
