"""Sharing out the room on the nodes: each member in turn starts all the jobs that their caps allow."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.common.text import counted
from glue_provider.model import NODES, Cap, Owner, Scope
from glue_provider.site.allowances import Allowance, Allowances, Spending
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import Conditions
from glue_provider.site.lots import Lot, LotPosition
from glue_provider.site.room import Room

_NO_ROOM = "no node has room for the reference job"
_ROUNDING_ERROR = 5e-7
_CAPS_NAMED = 5  # in the causes

_OpenLots = OrderedDict[Lot, None]  # a plain dict is slow to find its first key after many removals


class Applicant(NamedTuple):
    """A cohort that may submit to a queue."""

    cohort: Cohort
    conditions: Conditions
    room: Room

    @property
    def obstacle(self) -> str:
        """Why its reference job would not start, whatever room there is."""
        return self.conditions.refusal or self.conditions.job.blocker


class ShareOut:
    def __init__(self, applicants: Sequence[Applicant], allowances: Allowances, ignore_doubts: bool = False) -> None:
        """With `ignore_doubts`, what cannot be counted stops no job."""
        self.jobs = 0
        self.starters: list[Applicant] = []  # those that would start a job
        self._allowances = allowances
        self._ignore_doubts = ignore_doubts
        self._spending = Spending(ignore_doubts)
        self._open_lots: dict[object, _OpenLots] = {}
        # Cohorts with different jobs use the same nodes. So what is left is a fraction: of all, and of each lot.
        self._left_of_all = 1.0
        self._left_of_lot: dict[LotPosition, float] = {}
        self._fills_nodes = False
        self._obstacles: list[str] = []
        self._doubts: list[str] = []
        self._stops: list[tuple[Allowance, Sequence[Allowance]]] = []  # each with all that its member is under
        for applicant in applicants:
            self._give_turn_to(applicant)

    def causes(self) -> list[str]:
        """What kept the number from being higher."""
        if self._fills_nodes:
            return ["that is all the room on the nodes"]
        reached = [allowance for allowance in self._deciding_allowances() if allowance.is_known]
        named = [allowance.in_words() for allowance in reached[:_CAPS_NAMED]]
        if len(reached) > _CAPS_NAMED:
            named.append(f"{counted(len(reached) - _CAPS_NAMED, 'further limit')} would be reached")
        obstacles = list(dict.fromkeys(self._obstacles))
        if self.jobs:  # what stops some people matters less than what limits those who can start jobs
            return [*named, *obstacles] or ["only these are certain to start"]
        return [*obstacles, *named] or [_NO_ROOM]

    def doubts(self) -> list[str]:
        """What could not be counted."""
        hidden = [allowance.cap for allowance in self._deciding_allowances() if not allowance.is_known]
        of_use = [f"the scheduler does not show how much of {cap.source}={cap.limit} is in use" for cap in hidden]
        return list(dict.fromkeys([*self._doubts, *of_use]))

    def _give_turn_to(self, applicant: Applicant) -> None:
        room, doubts = applicant.room, applicant.conditions.doubts
        wanted = _whole_jobs(self._left_of_all, room.jobs)
        if applicant.obstacle or not room.jobs:
            self._note_obstacle(applicant)
        elif wanted and doubts and not self._ignore_doubts:
            self._doubts += [doubt.cause for doubt in doubts]
        elif wanted and (started := self._start_cohort(applicant, wanted)):
            self.jobs += started
            self.starters.append(applicant)
            self._fills_nodes |= started == wanted
            self._left_of_all -= started / room.jobs

    def _start_cohort(self, applicant: Applicant, wanted: int) -> int:
        cohort, conditions, room = applicant
        started = 0
        for member in cohort.members:
            allowances = self._allowances.of(conditions.caps_on(member), member.owner)
            more, stopped_by = self._start_member(member.owner, allowances, room, wanted - started)
            started += more
            if started == wanted:
                break
            if stopped_by:
                self._stops.append((stopped_by, allowances))
                stops_whole_cohort = not stopped_by.share and stopped_by.cap in conditions.caps
                if stops_whole_cohort:
                    break
        return started

    def _start_member(
        self, owner: Owner, allowances: list[Allowance], room: Room, wanted: int
    ) -> tuple[int, Optional[Allowance]]:
        """How many jobs start, and the allowance that stops the next one, if one does."""
        lots = self._lots_open_to(owner, room)
        started, stopped_by = 0, None
        closed = []  # to the next members too
        for lot in self._in_order_of_use(lots, room, allowances):
            fitting = min(_whole_jobs(self._left_of_lot.get(lot.position, 1.0), lot.jobs), wanted - started)
            if not fitting:
                closed.append(lot)
                continue
            of_lot = self._allowances_of_lot(lot, owner)
            fitting, reached = self._spending.allowed(of_lot, lot, fitting)
            if reached:
                self._stops.append((reached, ()))
                if not fitting and _stops_others_too(reached.cap):
                    closed.append(lot)
            if not fitting:
                continue
            jobs, stopped_by = self._spending.allowed(allowances, lot, fitting)
            if jobs:
                self._take(lot, jobs, [*of_lot, *allowances])
                started += jobs
            # The scheduler would offer the next job the same node, so a smaller one further on does not help.
            if stopped_by or started == wanted:
                break
        for lot in closed:
            del lots[lot]
        return started, stopped_by

    def _take(self, lot: Lot, jobs: int, allowances: Iterable[Allowance]) -> None:
        self._spending.spend(allowances, lot, jobs)
        left = self._left_of_lot.get(lot.position, 1.0) - jobs / lot.jobs
        self._left_of_lot[lot.position] = 0 if lot.one_user else left

    def _lots_open_to(self, owner: Owner, room: Room) -> _OpenLots:
        """People who are under the same caps of the lots share one list, so that each lot is found closed once."""
        key = (room, *(_share_in_common(cap, owner) for cap in room.kinds_of_cap))
        if key not in self._open_lots:
            self._open_lots[key] = OrderedDict.fromkeys(room.lots)
        return self._open_lots[key]

    def _in_order_of_use(self, lots: _OpenLots, room: Room, allowances: Iterable[Allowance]) -> Iterator[Lot]:
        """Under a cap on nodes, a scheduler first uses those that the cap already counts."""
        of_each_cap = [self._spending.nodes_of(each) for each in allowances if each.resource == NODES]
        already_counted = set.intersection(*of_each_cap) if of_each_cap else set()
        first = [lot for node in sorted(already_counted) for lot in room.lots_by_node.get(node, ()) if lot.takes_once]
        yield from (lot for lot in first if lot in lots)
        yield from (lot for lot in lots if not (lot.takes_once and lot.node in already_counted))

    def _allowances_of_lot(self, lot: Lot, owner: Owner) -> list[Allowance]:
        of_node = self._allowances.of([cap for cap in lot.caps if cap.binds(owner)], owner, lot.node)
        return of_node + self._allowances.of([cap for cap in lot.pools if cap.binds(owner)], owner)

    def _note_obstacle(self, applicant: Applicant) -> None:
        """An admin who removes the obstacle should not be surprised by a cap that is reached too."""
        self._obstacles.append(applicant.obstacle or _NO_ROOM)
        member = applicant.cohort.members[0]
        shared = [cap for cap in applicant.conditions.caps_on(member) if cap.limit and cap.scope is not Scope.USER]
        self._stops += [(each, ()) for each in self._allowances.of(shared, member.owner) if each.left <= 0]

    def _deciding_allowances(self) -> list[Allowance]:
        """Where a shared cap is reached, it does not matter who reached a cap of their own on the way."""
        shared = {allowance for allowance, _ in self._stops if allowance.cap.scope is not Scope.USER}
        deciding = (allowance for allowance, others in self._stops if allowance in shared or shared.isdisjoint(others))
        return list(dict.fromkeys(deciding))


def _whole_jobs(fraction: float, jobs: int) -> int:
    return int(fraction * jobs + _ROUNDING_ERROR) if fraction > 0 else 0


def _stops_others_too(reached: Cap) -> bool:
    return reached.scope is not Scope.USER or reached.limit == 0


def _share_in_common(cap: Cap, owner: Owner) -> Optional[str]:
    """None for someone whom the cap does not bind."""
    if not cap.binds(owner):
        return None
    return "" if cap.scope is Scope.USER else cap.share_of(owner)
