"""Sharing the room on the nodes out among people, each under their own caps."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.common.text import counted
from glue_provider.model import NODES, Owner, Scope
from glue_provider.site.allowances import Allowance, Allowances
from glue_provider.site.cohorts import Cohort, Team
from glue_provider.site.conditions import Conditions
from glue_provider.site.room import Lot, Room, Spot

ALL_THE_ROOM = "that is all the room on the nodes"
_NO_ROOM = "no node has room for the reference job"
_TOLERANCE = 5e-7
_CAPS_NAMED = 5  # in the causes

_Lots = OrderedDict[Lot, None]  # a plain dict would be slow to find the first after many removals


class Applicant(NamedTuple):
    """A cohort that may submit to a queue."""

    cohort: Cohort
    conditions: Conditions
    room: Room

    @property
    def obstacle(self) -> str:
        """Why its reference job would not start, whatever room there is."""
        return self.conditions.refusal or self.conditions.job.blocker


class Count(NamedTuple):
    jobs: int
    causes: Sequence[str]  # what kept the number from being higher
    doubts: Sequence[str]  # what could not be counted
    starters: Sequence[int]  # the applicants that would start a job, by their place in the list
    fills_nodes: bool


def share_out(applicants: Sequence[Applicant], allowances: Allowances, hopeful: bool) -> Count:
    """Let each person in turn start all that they can. If `hopeful`, what cannot be counted stops no job."""
    return _ShareOut(allowances, hopeful).run(applicants)


def _whole_jobs(fraction: float, jobs: int) -> int:
    """Rounded down, except for the error of floating point."""
    return int(fraction * jobs + _TOLERANCE) if fraction > 0 else 0


def _stops_others_too(reached: Allowance) -> bool:
    return reached.cap.scope is not Scope.USER or not reached.cap.limit


class _ShareOut:
    def __init__(self, allowances: Allowances, hopeful: bool) -> None:
        self._allowances = allowances
        self._hopeful = hopeful
        self._taken: dict[Allowance, int] = {}
        self._nodes_taken: dict[Allowance, set[str]] = {}
        self._open_lots: dict[tuple[Room, object], _Lots] = {}  # those not yet found full, or closed by a cap
        self._fraction_left: dict[Spot, float] = {}  # whichever cohort used the rest
        self._obstacles: dict[str, None] = {}
        self._reached: dict[Allowance, None] = {}
        self._doubts: dict[str, None] = {}

    def run(self, applicants: Sequence[Applicant]) -> Count:
        jobs, starters, fills_nodes = 0, [], False
        # Cohorts with different jobs use the same nodes, so each uses up its fraction of them.
        fraction_left = 1.0
        for place, applicant in enumerate(applicants):
            conditions, room = applicant.conditions, applicant.room
            wanted = _whole_jobs(fraction_left, room.jobs)
            if applicant.obstacle or not room.jobs:
                self._note_what_else_is_in_the_way(applicant)
            elif wanted and conditions.doubts and not self._hopeful:
                self._doubts.update(dict.fromkeys(doubt.cause for doubt in conditions.doubts))
            elif wanted and (started := self._start_cohort(applicant, wanted)):
                jobs += started
                starters.append(place)
                fills_nodes |= started == wanted
                fraction_left -= started / room.jobs
        causes = [ALL_THE_ROOM] if fills_nodes else self._causes(jobs)
        return Count(jobs, causes, list(self._doubts), starters, fills_nodes)

    def _causes(self, jobs: int) -> list[str]:
        reached = list(self._reached)
        named = [allowance.in_words() for allowance in reached[:_CAPS_NAMED]]
        if len(reached) > _CAPS_NAMED:
            named.append(f"{counted(len(reached) - _CAPS_NAMED, 'further limit')} would be reached")
        # What stops some people matters less than what limits those who can start jobs.
        causes = [*named, *self._obstacles] if jobs else [*self._obstacles, *named]
        return causes or ["only these are certain to start" if jobs else _NO_ROOM]

    def _note_what_else_is_in_the_way(self, applicant: Applicant) -> None:
        """An admin who removes the obstacle should not be surprised by a cap that is reached too."""
        self._obstacles[applicant.obstacle or _NO_ROOM] = None
        conditions, team = applicant.conditions, applicant.cohort.teams[0]
        caps = (*conditions.caps, *conditions.profile_caps.in_force(team.shared_caps))
        shared = [cap for cap in caps if cap.limit and cap.scope is not Scope.USER]
        self._note_reached(each for each in self._allowances.of(shared, team.example) if each.left <= 0)

    def _start_cohort(self, applicant: Applicant, wanted: int) -> int:
        room = applicant.room
        started = 0
        for team in applicant.cohort.teams:
            more, stopped_by = self._start_team(team, applicant.conditions, room, wanted - started)
            started += more
            stops_all = stopped_by and not stopped_by.share and stopped_by.cap in applicant.conditions.caps
            if started == wanted or stops_all:
                break
        return started

    def _start_team(
        self, team: Team, conditions: Conditions, room: Room, wanted: int
    ) -> tuple[int, Optional[Allowance]]:
        """With the shared allowance that stopped them, if one did."""
        caps = [*conditions.caps, *conditions.profile_caps.in_force(team.shared_caps)]
        on_each_user = [cap for cap in caps if cap.scope is Scope.USER]
        shared = self._allowances.of([cap for cap in caps if cap.scope is not Scope.USER], team.example)
        started, reached_own = 0, []
        for user, profile in team.members.items():
            owner = Owner(user, team.example.group, team.example.account)
            own = self._allowances.of([*on_each_user, *conditions.profile_caps.in_force(profile.own_caps)], owner)
            more, stopped_by = self._start_member(owner, shared + own, room, wanted - started)
            started += more
            if started == wanted:
                return started, None
            if stopped_by and stopped_by in own:
                reached_own.append(stopped_by)
            elif stopped_by:  # it decides, so it does not matter who reached their own on the way
                self._note_reached([stopped_by])
                return started, stopped_by
        self._note_reached(reached_own)
        return started, None

    def _start_member(
        self, owner: Owner, allowances: list[Allowance], room: Room, wanted: int
    ) -> tuple[int, Optional[Allowance]]:
        lots = self._lots_open_to(owner, room)
        started, stopped_by, closed = 0, None, []
        for lot in self._nodes_in_use_first(room, lots, allowances) if room.lots_charged_once else lots:
            fraction_left = self._fraction_left.get(lot.spot, 1.0)
            fitting = _whole_jobs(fraction_left, lot.jobs)
            if not fitting:
                closed.append(lot)
                continue
            jobs = min(fitting, wanted - started)
            of_lot = self._allowances_of_lot(lot, owner) if lot.caps or lot.pools else []
            if of_lot:
                jobs, tightest = self._allowed(of_lot, lot, jobs)
                if tightest:
                    self._note_reached([tightest])
                    if not jobs and _stops_others_too(tightest):
                        closed.append(lot)
            if jobs:
                jobs, stopped_by = self._allowed(allowances, lot, jobs)
            if jobs:
                self._use(of_lot + allowances, lot, jobs)
                started += jobs
                self._fraction_left[lot.spot] = 0 if lot.one_user else fraction_left - jobs / lot.jobs
            # The scheduler would offer the next job the same node, so a smaller one further on does not help.
            if stopped_by or started == wanted:
                break
        for lot in closed:
            del lots[lot]
        return started, stopped_by

    def _lots_open_to(self, owner: Owner, room: Room) -> _Lots:
        key = (room, room.standing_of(owner))
        if key not in self._open_lots:
            self._open_lots[key] = OrderedDict.fromkeys(lot for lot in room.lots if lot.jobs)
        return self._open_lots[key]

    def _allowances_of_lot(self, lot: Lot, owner: Owner) -> list[Allowance]:
        of_node = self._allowances.of((cap for cap in lot.caps if cap.binds(owner)), owner, lot.node)
        return of_node + self._allowances.of((cap for cap in lot.pools if cap.binds(owner)), owner)

    def _allowed(self, allowances: Iterable[Allowance], lot: Lot, wanted: int) -> tuple[int, Optional[Allowance]]:
        """How many of the `wanted` jobs these allow, and the one that allows fewest if that is not all."""
        tightest = None
        for allowance in allowances:
            each_job = lot.takes.get(allowance.resource, 0)
            once = self._once(allowance, lot) if allowance.resource in lot.takes_once else 0
            if not each_job and not once:
                continue
            left = allowance.left - self._taken.get(allowance, 0) - once
            if left < each_job or not (allowance.is_known or self._hopeful):
                return 0, allowance
            if each_job and allowance.is_used_up and left // each_job < wanted:
                wanted, tightest = left // each_job, allowance
        return wanted, tightest

    def _use(self, allowances: Iterable[Allowance], lot: Lot, jobs: int) -> None:
        for allowance in allowances:
            if allowance.is_used_up:
                amount = jobs * lot.takes.get(allowance.resource, 0)
                if allowance.resource in lot.takes_once:
                    amount += self._once(allowance, lot)
                    self._nodes_of(allowance).add(lot.node)
                self._taken[allowance] = self._taken.get(allowance, 0) + amount

    def _once(self, allowance: Allowance, lot: Lot) -> int:
        """What the next job on this node takes on top, for being the first there."""
        return 0 if lot.node in self._nodes_of(allowance) else lot.takes_once[allowance.resource]

    def _nodes_of(self, allowance: Allowance) -> set[str]:
        """Those that it is already charged for."""
        if allowance not in self._nodes_taken:
            self._nodes_taken[allowance] = set(allowance.cap.nodes_in_use.get(allowance.share, ()))
        return self._nodes_taken[allowance]

    def _nodes_in_use_first(self, room: Room, lots: _Lots, allowances: Iterable[Allowance]) -> Iterator[Lot]:
        """Under a cap on nodes, a scheduler first uses those that are already counted."""
        of_each = [self._nodes_of(allowance) for allowance in allowances if allowance.resource == NODES]
        counted_by_all = set.intersection(*of_each) if of_each else set()
        for node in sorted(room.lots_charged_once.keys() & counted_by_all):
            for lot in room.lots_charged_once[node]:
                if lot in lots:
                    yield lot
        for lot in lots:
            if lot.node not in counted_by_all:
                yield lot

    def _note_reached(self, allowances: Iterable[Allowance]) -> None:
        for allowance in allowances:
            if allowance.is_known:
                self._reached[allowance] = None
            else:
                cap = allowance.cap
                self._doubts[f"the scheduler does not show how much of {cap.source}={cap.limit} is in use"] = None
