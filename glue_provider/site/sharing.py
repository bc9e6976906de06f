"""Sharing out the room on the nodes: each member in turn starts all the jobs that their caps allow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from glue_provider.model import Doubt, Owner, Scope
from glue_provider.site.allowances import Allowance, Allowances, Spending
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import Conditions
from glue_provider.site.lots import Lot
from glue_provider.site.room import Room
from glue_provider.site.room_left import OpenLots, RoomLeft


class Applicant(NamedTuple):
    """A cohort that may submit to a queue, with its conditions and the room for its reference job there."""

    cohort: Cohort
    conditions: Conditions
    room: Room

    @property
    def hindrance(self) -> str:
        """Why its reference job would not start, whatever room there is."""
        return self.conditions.refusal or self.conditions.job.blocker


class Stop(NamedTuple):
    """An allowance that kept a member from starting a further job."""

    allowance: Allowance
    others: Sequence[Allowance] = ()  # all that the member is under


@dataclass
class ShareOut:
    """How many jobs start, and what stood in the way of more."""

    jobs: int = 0
    fills_nodes: bool = False
    starters: list[Applicant] = field(default_factory=list)  # those that start a job
    without_turn: list[Applicant] = field(default_factory=list)  # those with a hindrance, or with no room
    doubts: list[Doubt] = field(default_factory=list)  # for which applicants were left out
    stops: list[Stop] = field(default_factory=list)


def share_out(applicants: Iterable[Applicant], allowances: Allowances, ignore_doubts: bool = False) -> ShareOut:
    """With `ignore_doubts`, what cannot be counted stops no job."""
    result, room_left = ShareOut(), RoomLeft()
    turns = _Turns(room_left, allowances, Spending(ignore_doubts), result.stops)
    for applicant in applicants:
        if applicant.hindrance or not applicant.room.jobs:
            result.without_turn.append(applicant)
            continue
        wanted = room_left.in_room(applicant.room)
        if not wanted:
            continue
        if applicant.conditions.doubts and not ignore_doubts:
            result.doubts += applicant.conditions.doubts
        elif started := turns.start_cohort(applicant, wanted):
            room_left.take_from_room(applicant.room, started)
            result.jobs += started
            result.fills_nodes |= started == wanted
            result.starters.append(applicant)
    return result


@dataclass
class _Turns:
    """A method that starts jobs starts up to `wanted` of them, and returns their number."""

    room_left: RoomLeft
    allowances: Allowances
    spending: Spending
    stops: list[Stop]

    def start_cohort(self, applicant: Applicant, wanted: int) -> int:
        cohort, conditions, room = applicant
        started = 0
        for member in cohort.members:
            # If a shared cap and the member's own are both reached, the first one is named.
            shared_first = sorted(conditions.caps_on(member), key=lambda cap: cap.scope is Scope.USER)
            allowances = self.allowances.of(shared_first, member.owner)
            more, stopped_by = self._start_member(member.owner, allowances, room, wanted - started)
            started += more
            if started == wanted:
                break
            if stopped_by:
                self.stops.append(Stop(stopped_by, allowances))
                is_on_whole_cohort = not stopped_by.share and stopped_by.cap in conditions.caps
                if is_on_whole_cohort and not self._allows_any_job(stopped_by, room):
                    break
        return started

    def _allows_any_job(self, allowance: Allowance, room: Room) -> bool:
        return any(self.spending.allowed([allowance], lot, 1)[0] for lot in room.lots if self.room_left.in_lot(lot))

    def _start_member(
        self, owner: Owner, allowances: Sequence[Allowance], room: Room, wanted: int
    ) -> tuple[int, Optional[Allowance]]:
        """Also returns the member's allowance that stops the next job, if one does."""
        lots = self.room_left.lots_open_to(owner, room)
        started = 0
        for lot in lots.in_order(self.spending.nodes_counted_by(allowances)):
            fitting, of_lot = self._try_lot(lot, lots, owner, wanted - started)
            if not fitting:
                continue
            jobs, stopped_by = self.spending.allowed(allowances, lot, fitting)
            if jobs:
                self.spending.spend([*of_lot, *allowances], lot, jobs)
                self.room_left.take_from_lot(lot, jobs)
                started += jobs
            # The scheduler would offer the next job the same node, so a smaller one further on does not help.
            if stopped_by or started == wanted:
                return started, stopped_by
        return started, None

    def _try_lot(self, lot: Lot, lots: OpenLots, owner: Owner, wanted: int) -> tuple[int, list[Allowance]]:
        """Return how many jobs fit under the lot's own caps, and their allowances. Close it if nobody's job can."""
        fitting = min(self.room_left.in_lot(lot), wanted)
        if not fitting:
            lots.close(lot)
            return 0, []
        of_lot = self.allowances.of_lot(lot, owner)
        fitting, reached = self.spending.allowed(of_lot, lot, fitting)
        if reached:
            self.stops.append(Stop(reached))
            stops_others_too = reached.cap.scope is not Scope.USER or reached.cap.limit == 0
            if stops_others_too and not fitting:
                lots.close(lot)
        return fitting, of_lot
