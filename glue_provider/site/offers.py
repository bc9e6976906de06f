"""What one queue offers, to everyone and to each VO."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.config import QueueOverride
from glue_provider.model import (
    UNKNOWN,
    UNLIMITED,
    JobTally,
    Limit,
    Limits,
    Measure,
    Node,
    NodeState,
    Obstacle,
    Owner,
    Queue,
    Snapshot,
    Terms,
    tightest,
)
from glue_provider.site import estimates
from glue_provider.site.estimates import Backlog
from glue_provider.site.ledger import Ledger, Users, count_jobs, joint_limit
from glue_provider.site.view import JobCounts, Offer, Status
from glue_provider.site.vos import Roster, VoMap

_DUE = (Obstacle.RESOURCES, Obstacle.OWN_LIMIT)


class QueueOffers:
    def __init__(
        self, queue: Queue, override: QueueOverride, snapshot: Snapshot, nodes: Mapping[str, Node], ledger: Ledger
    ) -> None:
        self._queue = queue
        self._override = override
        self._snapshot = snapshot
        self._ledger = ledger
        names = (queue.name, *queue.routes_to)
        self._tallies = [tally for name in names for tally in ledger.by_queue.get(name, ())]
        self._has_nodes = False
        ready = set()
        self._largest_memory = free_slots = 0
        for name, offer in queue.nodes.items():
            node = nodes[name]
            free_slots += offer.free_slots
            self._has_nodes = self._has_nodes or (offer.slots > 0 and node.state.in_service)
            if offer.free_slots > 0 and node.state is NodeState.UP:
                ready.add(name)
            if offer.slots and node.hardware.memory:
                self._largest_memory = max(self._largest_memory, node.hardware.memory - node.hardware.system_memory)
        self._awake = bool(ready)
        self._competition = self._tallies
        if not Backlog.of(self._tallies, [Obstacle.RESOURCES]).waiting:
            self._competition = self._tallies + ledger.ahead_of(queue, ready)
        self._at_most = ledger.room(queue.caps, free_slots)
        counted = UNKNOWN not in (queue.limits.running_jobs, queue.limits.total_jobs)
        if self._at_most and not (counted and snapshot.terms(queue, Owner()).complete):
            self._at_most = None
        self._free_slots = free_slots

    def for_everyone(self) -> Offer:
        jobs, backlog = count_jobs(self._tallies), Backlog.of(self._competition, _DUE)
        if self._snapshot.jobs_hidden:
            totals = self._queue.totals
            jobs = JobCounts(totals.running, totals.waiting) if totals else JobCounts()
            backlog = Backlog(totals.waiting if totals else 0)
        return self._offer(self._queue.limits, jobs, self._at_most, backlog)

    def for_vos(self, rosters: Mapping[str, Roster], vos: VoMap) -> dict[str, Offer]:
        by_vo: dict[str, list[JobTally]] = defaultdict(list)
        for tally in self._tallies if rosters else ():
            by_vo[vos.vo_of(tally.kind.owner)].append(tally)
        contested = Backlog.of(self._competition, [Obstacle.RESOURCES])
        return {
            vo: self._for_vo(roster, by_vo[vo], contested)
            for vo, roster in sorted(rosters.items())
            if (all(map(roster.passes, self._queue.gates)) if self._override.vos is None else vo in self._override.vos)
        }

    def _for_vo(self, roster: Roster, tallies: Sequence[JobTally], contested: Backlog) -> Offer:
        submitters, all_known = roster.submitters(self._queue.gates)
        users: dict[Terms, list[str]] = defaultdict(list)
        for owner in submitters:
            users[self._snapshot.terms(self._queue, owner)].append(owner.user)
        # Members who can run nothing here speak for their VO only if no other member can.
        able = {terms: names for terms, names in users.items() if 0 not in _job_limits(terms)}
        users = able or users
        free_slots = self._ledger.room_for(
            users, self._free_slots if self._at_most is None else self._at_most, all_known
        )
        if free_slots and self._at_most is None:
            free_slots = None
        jobs, own = count_jobs(tallies), Backlog.of(tallies, _DUE)
        if self._snapshot.jobs_hidden:
            is_empty = self._queue.totals is not None and not any(self._queue.totals)
            jobs = JobCounts(0, 0) if is_empty else JobCounts()
        # Its own jobs say most about a VO's prospects; without any, those that compete for the nodes do.
        return self._offer(self._vo_limits(users), jobs, free_slots, own if own.waiting else contested)

    def _vo_limits(self, users: Users) -> Limits:
        """Those of its typical member: one privileged or restricted user does not speak for a VO."""
        votes: Counter[Limits] = Counter()
        for terms, names in users.items():
            votes[terms.limits] += len(names)
        limits = max(votes, key=lambda each: (votes[each], -_rank(each.wall_time), -_rank(each.cpu_time)))
        running = joint_limit(users, (Measure.RUNNING_JOBS, Measure.STARTED_JOBS))
        total = joint_limit(users, (Measure.TOTAL_JOBS,))
        return replace(
            limits,
            running_jobs=tightest(limits.running_jobs, UNLIMITED if running is None else running),
            total_jobs=tightest(limits.total_jobs, UNLIMITED if total is None else total),
        )

    def _offer(self, limits: Limits, jobs: JobCounts, free_slots: Optional[int], backlog: Backlog) -> Offer:
        limits = self._settled(limits)
        accepts = self._queue.accepts_jobs and limits.total_jobs != 0
        starts = self._queue.starts_jobs and self._has_nodes and limits.running_jobs != 0
        status = Status(self._override.status) if self._override.status else Status.of(accepts, starts)
        if not (starts and status.starts_jobs) or limits.total_jobs == 0:
            free_slots = 0
        if jobs.waiting is None:
            return Offer(status, limits, jobs, free_slots)
        waits = estimates.waits(
            status,
            free_slots != 0,
            self._awake and free_slots is not None,
            backlog,
            jobs.running or 0,
            limits.wall_time,
        )
        return Offer(status, limits, jobs, free_slots, *waits)

    def _settled(self, limits: Limits) -> Limits:
        """Apply the configuration, and what follows for one limit from another."""
        for name, configured in self._override.limits.items():
            own = getattr(limits, name)
            is_the_queues = own in (getattr(self._queue.limits, name), UNKNOWN)
            limits = replace(limits, **{name: configured if is_the_queues else tightest(own, configured)})
        memory = limits.memory
        if self._largest_memory > 0:
            memory = tightest(memory, self._largest_memory)
        return replace(
            limits,
            default_wall_time=_default(limits.default_wall_time, limits.wall_time),
            default_cpu_time=_default(limits.default_cpu_time, limits.cpu_time),
            running_jobs=_within(limits.running_jobs, limits.total_jobs),
            waiting_jobs=tightest(limits.waiting_jobs, limits.total_jobs),
            user_running_jobs=_within(limits.user_running_jobs, limits.running_jobs),
            memory=memory,
        )


def _job_limits(terms: Terms) -> tuple[Limit, Limit]:
    return terms.limits.running_jobs, terms.limits.total_jobs


def _default(default: Limit, ceiling: Limit) -> Limit:
    """What a job gets when it asks for nothing."""
    return ceiling if default is UNKNOWN else tightest(default, ceiling)


def _within(limit: Limit, outer: Limit) -> Limit:
    """A limit that is set cannot be reached beyond an outer one."""
    return min(limit, outer) if isinstance(limit, int) and isinstance(outer, int) else limit


def _rank(limit: Limit) -> float:
    return limit if isinstance(limit, int) else float("inf")
