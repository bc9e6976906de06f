"""The waiting jobs in the model's terms."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Optional

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands.records import number
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.jobs.waiting import PbsWaitingKind, WaitingSums
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.rivals.cycles import SchedulerCycles
from glue_provider.backends.pbs.rivals.hosts import as_rival_places, is_countable
from glue_provider.backends.pbs.rivals.kinds import KindsOfRival, RoomOfKinds
from glue_provider.backends.pbs.rivals.next_cycle import could_be_top_job, plans_are_up_to_date
from glue_provider.backends.pbs.rivals.ordering import StrictOrdering, priority_of
from glue_provider.backends.pbs.rivals.reasons import WaitCause
from glue_provider.backends.pbs.rivals.top_jobs import current_top_jobs, plans_of
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.rivals import MOST_KINDS
from glue_provider.model import Place, Plan, Rival

_USUAL_EXPRESS_PRIORITY = 150


class PbsRivals:
    def __init__(
        self,
        setup: PbsSetup,
        reservations: PbsReservations,
        jobs: PbsJobs,
        kinds: KindsOfRival,
        cycles: SchedulerCycles,
        request: Request,
        now: float,
    ) -> None:
        self._setup = setup
        self._reservations = reservations
        self._jobs = jobs
        self._waiting = jobs.waiting.kinds
        self._kinds = kinds
        self._may_start = [kind for kind in self._waiting if kinds.may_start(kind)]
        self._now = now
        # A job of any queue can start between two new jobs, since each submission starts a cycle.
        self._everywhere = frozenset(setup.queues)
        self._cycles = cycles
        self._ordering = StrictOrdering(setup.started_queues - reservations.queues, setup, request)
        self._top_jobs = current_top_jobs(jobs, self._ordering, setup, now)
        self._plans = plans_of(self._top_jobs, setup, reservations, jobs)

    def rivals(self) -> Iterator[Rival]:
        return self._on_torque() if self._setup.product.is_torque else self._on_openpbs()

    def fitting(self) -> dict[PbsWaitingKind, WaitingSums]:
        """The jobs for whose wait we see no reason."""
        has_bookings = bool(self._plans or self._reservations.claims)
        kinds = [kind for kind in self._may_start if not (has_bookings and self._kinds.cause(kind) is WaitCause.PLANS)]
        return {kind: self._waiting[kind] for kind in kinds}

    def _on_torque(self) -> Iterator[Rival]:
        """Maui and Moab show nothing here. They may reserve any node for any job, and need not backfill."""
        kinds = self._kinds
        due = [kind for kind in self._waiting if kinds.could_ever_run(kind) and kinds.jobs_allowed(kind)]
        return self._with_unshown_plans(self._starting({}), due, self._now)

    def _on_openpbs(self) -> Iterator[Rival]:
        yield from self._strict_ordering()
        plans_hold = plans_are_up_to_date(self._jobs.waiting, self._top_jobs, self._kinds, self._ordering, self._cycles)
        starting = self._starting(self._plans if plans_hold else {})
        if plans_hold and not starting.keys().isdisjoint(self._plans):  # a top job leaves its place to the next
            plans_hold, starting = False, self._starting({})
        if plans_hold:
            yield from (self._keeping(kind, plans) for kind, plans in self._plans.items())
            yield from self._with_unshown_plans(starting, [], self._now)
        else:
            due = [
                kind
                for kind in self._waiting
                if kind in self._plans or could_be_top_job(kind, self._kinds, self._ordering)
            ]
            start = self._first_room(starting)
            yield from self._with_unshown_plans(starting, due, start)
            waiting = (kind for kind in due if kind not in starting)
            yield from (self._keeping(kind, [Plan((), start)]) for kind in islice(waiting, MOST_KINDS))
        preempting = (kind for kind in self._waiting if kind not in starting and self._may_preempt(kind))
        yield from self._booking_all({kind: self._kinds.usable_hosts(kind) for kind in preempting}, self._now)

    def _starting(self, plans: Mapping[PbsWaitingKind, Sequence[Plan]]) -> RoomOfKinds:
        """Without the jobs of which the scheduler has said something that still holds."""
        lasting = {WaitCause.UNSEEN, WaitCause.OWN_LIMIT, *([WaitCause.PLANS] if plans else [])}
        kinds = [kind for kind in self._may_start if self._kinds.cause(kind) not in lasting]
        return self._kinds.with_room(kinds, plans)

    def _first_room(self, starting: RoomOfKinds) -> float:
        """No job that must wait now can start before some room is given back."""
        ends = [
            self._jobs.on_vnodes.first_end,
            *(self._now + self._waiting[kind].shortest_wall_time for kind in starting),
            *(claim.end for claim in self._reservations.claims),
            *(job.start for job in self._top_jobs),
        ]
        return max(min(ends), self._now)

    def _may_preempt(self, kind: PbsWaitingKind) -> bool:
        """It would then take the free CPUs of its hosts as well."""
        if not kind.is_new:
            return False
        queue = self._setup.queues[kind.queue]
        scheduler = self._setup.schedulers.scheduler_of(queue)
        express = number(scheduler.get("preempt_queue_prio", "")) if scheduler else None
        return priority_of(queue) >= (_USUAL_EXPRESS_PRIORITY if express is None else express)

    def _with_unshown_plans(
        self, starting: RoomOfKinds, due: Sequence[PbsWaitingKind], start: float
    ) -> Iterator[Rival]:
        """Each of the `due` jobs may get a plan on any of its hosts, from `start`, unless it starts now."""
        could_use = {kind: self._kinds.usable_hosts(kind) for kind in due}
        uncounted = {}
        for position, kind in enumerate(sorted(starting, key=self._usual_rank)):
            request, places = self._kinds.request(kind), starting[kind]
            if places is None or position >= MOST_KINDS:
                uncounted[kind] = self._kinds.usable_hosts(kind)
            elif kind.shape.is_rough or not is_countable(request, places):
                uncounted[kind] = frozenset(host for of_chunk in places for place in of_chunk for host in place.nodes)
            elif kind in could_use and self._has_loose_chunks(kind):  # for these we can tell whether they start
                plan = Plan(could_use.pop(kind), start)
                yield replace(self._that_starts(kind, places[0]), plans=[plan], most_nodes=self._most_hosts([kind]))
            else:
                yield self._that_starts(kind, places[0])
        yield from self._booking_all(uncounted, self._now)
        for rival in self._booking_all(could_use, start):
            yield replace(rival, most_nodes=self._most_hosts([kind for kind in could_use if kind.queue == rival.queue]))

    def _has_loose_chunks(self, kind: PbsWaitingKind) -> bool:
        """Whether each of its chunks can go wherever it fits, whatever the others do."""
        [part] = self._kinds.request(kind).parts
        is_grouped = self._setup.server.is_true("node_group_enable") or "group=" in dict(kind.shape.resources).get(
            "place", ""
        )
        return part.pieces == 1 or not (part.one_piece_per_host or is_grouped or self._setup.product.is_torque)

    def _usual_rank(self, kind: PbsWaitingKind) -> tuple[bool, int]:
        return not kind.shape.suspended_on, -priority_of(self._setup.queues[kind.queue])

    def _that_starts(self, kind: PbsWaitingKind, places: Sequence[Place]) -> Rival:
        request, sums = self._kinds.request(kind), self._waiting[kind]
        # OpenPBS also plans for the jobs that a limit holds back, so there the plans lapse only if all start.
        jobs = self._kinds.jobs_allowed(kind) if self._setup.product.is_torque else sums.jobs
        return Rival(
            queue=kind.queue,
            ahead_of=self._everywhere,
            owner=kind.owner,
            jobs=jobs,
            places=as_rival_places(request, places, f"job {sums.first_job}", jobs),
            pieces=request.parts[0].pieces,
            caps=self._kinds.project_caps(kind),
        )

    def _booking_all(self, hosts: Mapping[PbsWaitingKind, frozenset[str]], start: float) -> Iterator[Rival]:
        """One rival for each queue, since thousands of kinds can have the same hosts."""
        by_queue: dict[str, set[frozenset[str]]] = defaultdict(set)
        for kind, own in hosts.items():
            by_queue[kind.queue].add(own)
        for queue, choices in by_queue.items():
            yield Rival(queue, self._everywhere, plans=[Plan(frozenset().union(*choices), start)])

    def _most_hosts(self, kinds: Sequence[PbsWaitingKind]) -> Optional[int]:
        """That the top jobs among these kinds of one queue can take. None if that is not known."""
        if self._setup.product.is_torque or any(kind.shape.is_rough for kind in kinds):
            return None
        depth = self._ordering.depth_in(kinds[0].queue)
        of_suspended, of_others = 0, []
        for kind in kinds:
            pieces, jobs = sum(part.pieces for part in self._kinds.request(kind).parts), self._waiting[kind].jobs
            if kind.shape.suspended_on:
                of_suspended += pieces * jobs
            else:
                of_others += [pieces] * min(jobs, depth)
        return of_suspended + sum(heapq.nlargest(depth, of_others))

    def _keeping(self, kind: PbsWaitingKind, plans: Sequence[Plan]) -> Rival:
        keeps, caps = self._kinds.request(kind).total, self._kinds.project_caps(kind)
        return Rival(kind.queue, self._everywhere, kind.owner, plans=plans, keeps=keeps, caps=caps)

    def _strict_ordering(self) -> Iterator[Rival]:
        is_confirmed: dict[str, bool] = defaultdict(bool)
        for kind in self._waiting:
            is_confirmed[kind.queue] |= self._kinds.cause(kind) is WaitCause.ORDER
        for queue, confirmed in is_confirmed.items():
            if blocked := self._ordering.blocked_by(queue, confirmed):
                hosts = frozenset().union(*map(self._kinds.hosts.of_queue, blocked))
                yield Rival(queue, blocked, plans=[Plan(hosts, self._now)])
