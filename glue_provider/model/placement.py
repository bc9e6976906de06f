"""The reference job, and where it could run. A backend describes these; the site view does the counting."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Optional

from glue_provider.model.caps import Cap
from glue_provider.model.limits import UNLIMITED, Limit
from glue_provider.model.people import Names
from glue_provider.model.requests import JobChoice, JobRequest
from glue_provider.model.resources import NOTHING, Amounts


class Doubt(NamedTuple):
    """Something that could keep the reference job from starting, and that we cannot count."""

    cause: str  # a clause, such as "partition grid has AllocNodes=login1"
    # Its name in queues.overrides.QUEUE.harmless_settings. Empty for a failure that has a notice of its own.
    setting: str = ""
    # It changes or refuses jobs when they are submitted, as a plugin does. A usual job has already passed it.
    at_submission: bool = False


class Booking(NamedTuple):
    """A time that a new job must not run into: a reservation, or a closed window. It can have begun."""

    source: str  # such as "reservation upgrade"
    start: float
    end: float  # math.inf if it has none
    takes: Optional[Amounts] = None  # of each node; None for all of it
    open_to: Names = Names()  # those whose ordinary jobs can use it
    is_fixed: bool = True  # False for a plan that moves when jobs end early; it sets no earliest start


def most_booked(bookings: Sequence[Booking], resource: str) -> tuple[int, Optional[Booking]]:
    """Bookings that follow one another can use the same cores, so only those that overlap add up."""
    most, latest = 0, None
    for booking in bookings:
        at_its_start = (other for other in bookings if other.start <= booking.start < other.end)
        booked = sum((other.takes or NOTHING).get(resource, 0) for other in at_its_start)
        if booked > most:
            most, latest = booked, booking
    return most, latest


class Place(NamedTuple):
    """Nodes that are alike to the reference job. A node with several parts (vnodes) can be in several places."""

    nodes: Sequence[str]
    left: Amounts  # on each node, before bookings; a resource that is not named does not run out
    takes: Amounts  # by one job, of the node and of any cap
    size: Amounts = NOTHING  # what each node would have left with no job on it
    obstacle: str = ""  # why no job starts here whatever is left, such as "the node is down"
    asleep: bool = False  # a job here waits for the node to boot
    bookings: tuple[Booking, ...] = ()
    caps: tuple[Cap, ...] = ()  # each node has these to itself; they carry their own use
    pools: tuple[Cap, ...] = ()  # likewise, but all the nodes that have one share it
    takes_once: Amounts = NOTHING  # of any cap, by the first job on each node
    doubts: tuple[Doubt, ...] = ()
    one_user: bool = False  # a node goes to one user at a time
    part: str = ""  # of each node, such as a slot or a vnode, if waiting jobs can take one part and leave another


@dataclass(frozen=True)
class ReferenceJob:
    """The job by which a queue is judged, as the scheduler would really run it."""

    # In the order in which they fill. If that is unknown, the largest `takes` comes first.
    places: Sequence[Place] = field(default=(), hash=False)
    wall_time: Limit = UNLIMITED
    pieces: int = 1  # it needs that many times a place's `takes`, on any nodes
    on_separate_nodes: bool = False  # no two pieces of one job share a node
    origin: str = ""  # a clause on where its size comes from, such as "CR_Core gives it a whole core"
    bookings: tuple[Booking, ...] = field(default=(), hash=False)  # of all places
    refusal: str = ""  # why it can never start, as the queue is set up
    blocker: str = ""  # why it would not start now, whatever we count
    smallest: Optional[JobRequest] = None  # what to ask for at least, where a job that asks for nothing is too small
    missing_default: str = ""  # the setting for lack of which it takes a whole node, such as a default for memory
    choice: JobChoice = field(default=JobChoice())
    # What it asks for besides its size, such as "QOS long". Only names that the scheduler's admin has defined.
    wants: tuple[str, ...] = ()
    caps: tuple[Cap, ...] = ()  # those that it is under because of what it asks for
    doubts: tuple[Doubt, ...] = ()  # likewise
    # In a routing queue: the job as it would be in each queue that this one leads to.
    routed: Mapping[str, "ReferenceJob"] = field(default_factory=dict, hash=False)

    @property
    def duration(self) -> float:
        """For how long the scheduler must find room."""
        return self.wall_time if isinstance(self.wall_time, int) else math.inf

    def all_bookings(self) -> list[Booking]:
        of_places = (booking for place in self.places for booking in place.bookings)
        where_routed = (booking for job in self.routed.values() for booking in job.all_bookings())
        return [*self.bookings, *of_places, *where_routed]

    def on_nodes(self, nodes: Container[str]) -> "ReferenceJob":
        """The same job, if it may use only these."""
        places = (place._replace(nodes=[name for name in place.nodes if name in nodes]) for place in self.places)
        return replace(self, places=[place for place in places if place.nodes])
