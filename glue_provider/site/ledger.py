"""Jobs by queue, VO and user, and how much room the scheduler's caps leave."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.model import Cap, JobState, JobTally, Limits, Measure, Obstacle, Queue, Scope, Snapshot, Terms
from glue_provider.site.view import JobCounts
from glue_provider.site.vos import VoMap

Users = Mapping[Terms, Sequence[str]]  # a VO's users, grouped by the terms that they get


class Ledger:
    def __init__(self, snapshot: Snapshot, vos: VoMap) -> None:
        self._snapshot = snapshot
        self._used: dict[Cap, Optional[int]] = {}
        self.tallies: list[JobTally] = []
        self.by_queue: dict[str, list[JobTally]] = defaultdict(list)
        self.by_user: dict[str, list[JobTally]] = defaultdict(list)
        self._waiting_for_nodes: dict[str, list[JobTally]] = defaultdict(list)
        self._by_group: dict[str, list[JobTally]] = defaultdict(list)
        self._by_account: dict[str, list[JobTally]] = defaultdict(list)
        for tally in snapshot.jobs:
            owner = vos.with_group(tally.kind.owner)
            if owner != tally.kind.owner:
                tally = replace(tally, kind=tally.kind._replace(owner=owner))
            self.tallies.append(tally)
            self.by_user[owner.user].append(tally)
            self._by_group[owner.group].append(tally)
            self._by_account[owner.account].append(tally)
            for queue in tally.kind.queues:
                self.by_queue[queue].append(tally)
                if (tally.kind.state, tally.kind.obstacle) == (JobState.WAITING, Obstacle.RESOURCES):
                    self._waiting_for_nodes[queue].append(tally)

    def ahead_of(self, queue: Queue, free_nodes: set[str]) -> list[JobTally]:
        """The jobs that wait in other queues, if they have first claim on all of these nodes."""
        claims, unclaimed = [], free_nodes
        for other in self._snapshot.queues if self._snapshot.queues_yield else ():
            if other.name != queue.name and other.starts_jobs and (other.priority or 0) >= (queue.priority or 0):
                waiting = self._waiting_for_nodes.get(other.name)
                if waiting and not other.nodes.keys().isdisjoint(free_nodes):
                    claims += waiting
                    unclaimed = unclaimed.difference(other.nodes)
        return [] if unclaimed else claims

    def used(self, cap: Cap, user: str = "") -> Optional[int]:
        """None where the jobs that count are hidden. `user` is whom a cap of Scope.USER is on."""
        if cap.used is not None:
            return cap.used
        if self._snapshot.jobs_hidden:
            return self._used_by_totals(cap)
        if cap.scope is Scope.USER:
            return _used(cap, self.by_user.get(user, ()))
        if cap not in self._used:
            self._used[cap] = _used(cap, self._candidates(cap))
        return self._used[cap]

    def room(self, caps: Iterable[Cap], at_most: int) -> Optional[int]:
        """How many of `at_most` single-slot jobs these shared caps would let start."""
        return self.room_for({Terms(Limits(), tuple(caps)): [""]}, at_most, each_user=False)

    def room_for(self, users: Users, at_most: int, each_user: bool) -> Optional[int]:
        """The same for a set of people. Caps on each user bound it only if these are all the users."""
        unknown = []

        def left(cap: Cap, user: str) -> float:
            if cap.measure is Measure.RUNNING_GPUS or (cap.scope is Scope.USER and not each_user):
                return math.inf
            used = self.used(cap, user)
            if used is None:
                if cap.scope is not Scope.SITE:
                    unknown.append(cap)
                return cap.limit
            if cap.measure is Measure.WAITING_JOBS:  # a job that starts at once does not wait
                return math.inf if used < cap.limit else 0
            return max(cap.limit - used, 0)

        room = int(_share_out(users, at_most, left))
        return None if room and (unknown or not all(terms.complete for terms in users)) else room

    def _candidates(self, cap: Cap) -> Iterable[JobTally]:
        owners = cap.owners
        if owners is None:
            return self.tallies
        indexed = ((self.by_user, owners.users), (self._by_group, owners.groups), (self._by_account, owners.accounts))
        return {id(t): t for index, names in indexed for name in names for t in index.get(name, ())}.values()

    def _used_by_totals(self, cap: Cap) -> Optional[int]:
        totals = [queue.totals for queue in self._snapshot.queues if cap.queues is None or queue.name in cap.queues]
        known = [each for each in totals if each is not None]
        if len(known) < len(totals) or cap.qos:
            return None
        states = (JobState.RUNNING, JobState.WAITING, JobState.HELD)
        jobs = sum(number for each in known for state, number in zip(states, each) if state in cap.measure.states)
        everyone = cap.owners is None and cap.scope is not Scope.USER
        return jobs if not jobs or (everyone and cap.measure.figure == "jobs") else None


def joint_limit(users: Users, measures: Sequence[Measure]) -> Optional[int]:
    """The most that these people may have together, by the caps that they share; None for no limit."""

    def size(cap: Cap, _: str) -> float:
        return cap.limit if cap.measure in measures and cap.scope not in (Scope.USER, Scope.SITE) else math.inf

    total = _share_out(users, math.inf, size)
    return None if total == math.inf else int(total)


def count_jobs(tallies: Iterable[JobTally]) -> JobCounts:
    jobs = dict.fromkeys(JobState, 0)
    cpus: dict[JobState, Optional[int]] = dict.fromkeys(JobState, 0)
    for tally in tallies:
        state = tally.kind.state
        jobs[state] += tally.jobs
        so_far = cpus[state]
        cpus[state] = None if so_far is None or tally.cpus is None else so_far + tally.cpus
    return JobCounts(
        running=jobs[JobState.RUNNING],
        waiting=jobs[JobState.WAITING],
        suspended=jobs[JobState.SUSPENDED],
        used_slots=cpus[JobState.RUNNING],
        requested_slots=cpus[JobState.WAITING],
    )


def _share_out(users: Users, at_most: float, left: Callable[[Cap, str], float]) -> float:
    """Let each group of users in turn take what it can. A shared cap is used up by all who are under it."""
    shared: dict[Cap, float] = {}
    personal: dict[tuple[Cap, str], float] = {}  # one user can be in several groups, under the same cap
    total: float = 0
    for terms, names in users.items():
        own = [cap for cap in terms.caps if cap.scope is Scope.USER]
        common = {cap for cap in terms.caps if cap.scope is not Scope.USER}
        shared.update({cap: left(cap, "") for cap in common if cap not in shared})
        available = min([at_most - total, *(shared[cap] for cap in common)])
        taken: float = 0
        for user in names:
            if taken >= available:
                break
            share = min([available - taken, *(left(cap, user) - personal.get((cap, user), 0) for cap in own)])
            for cap in own:
                personal[cap, user] = personal.get((cap, user), 0) + share
            taken += share
        total += taken
        if total >= at_most:
            break
        for cap in common:
            shared[cap] -= taken
    return total


def _used(cap: Cap, tallies: Iterable[JobTally]) -> int:
    used = 0
    for tally in tallies:
        kind = tally.kind
        if (
            kind.state in cap.measure.states
            and (cap.queues is None or kind.qos == cap.qos or not cap.queues.isdisjoint(kind.queues))
            and (cap.owners is None or cap.owners.cover(kind.owner))
        ):
            used += getattr(tally, cap.measure.figure) or 0
    return used
