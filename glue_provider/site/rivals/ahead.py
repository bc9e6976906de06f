"""The rivals of each queue, and the worst that they can do to it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple, Optional

from glue_provider.model import CPUS, Cap, Doubt, Obstacle, Owner, Queue, ReferenceJob, Rival, Snapshot
from glue_provider.site.allowances import Allowances, CapShare, CapUse, cap_share
from glue_provider.site.conditions import caps_on_listed_jobs
from glue_provider.site.ledger import Ledger
from glue_provider.site.rivals.at_caps import use_by_jobs_at_caps
from glue_provider.site.rivals.behind import RoomBehindRivals
from glue_provider.site.rivals.starts import NodeOrder, RivalStarter, StartResult
from glue_provider.site.room import RoomFinder
from glue_provider.site.vos import VoMap

_HIDDEN = Doubt("the scheduler hides the waiting jobs that go first")


class AheadOfQueue(NamedTuple):
    rooms: RoomBehindRivals
    cap_use: CapUse
    blockers: Mapping[str, str]  # by VO; "" is for those in no VO
    doubts: tuple[Doubt, ...]


class SiteRivals:
    def __init__(self, snapshot: Snapshot, ledger: Ledger, vos: VoMap) -> None:
        self._snapshot = snapshot
        self._vos = vos
        self._queues = {queue.name: queue for queue in snapshot.queues}
        self._rivals = [replace(rival, owner=vos.with_group(rival.owner)) for rival in snapshot.rivals]
        self._allowances = Allowances(ledger)
        self._known_caps = cache(self._find_caps)
        limited = (each for each in ledger.tallies if each.kind.obstacle is Obstacle.OWN_LIMIT and each.kind.reason)
        self._use_at_caps = use_by_jobs_at_caps(limited, self._allowances, self._find_caps)
        self._result = lru_cache(maxsize=24)(self._start_rivals)  # many queues have the same rivals and nodes

    def ahead_of(self, queue: Queue, job: ReferenceJob, finder: RoomFinder) -> AheadOfQueue:
        names, now = {queue.name, *queue.routes_to}, self._snapshot.taken_at
        rivals = [rival for rival in self._rivals if not rival.ahead_of.isdisjoint(names)]
        blocked = (rival for rival in reversed(rivals) if rival.blocker and rival.queue in names)
        worst, rooms = self._worst_result(job, rivals, finder)
        by_rivals = Counter(worst.cap_use) + self._kept_of_caps(rivals, before=now + job.duration)
        changed = {share: amount + self._use_at_caps.get(share, 0) for share, amount in by_rivals.items()}
        return AheadOfQueue(
            rooms=rooms,
            cap_use={**self._use_at_caps, **changed},
            blockers={self._vos.vo_of(rival.owner): rival.blocker for rival in blocked},
            doubts=(_HIDDEN,) if self._has_hidden_rivals(queue) else (),
        )

    def _worst_result(
        self, job: ReferenceJob, rivals: Sequence[Rival], finder: RoomFinder
    ) -> tuple[StartResult, RoomBehindRivals]:
        """The scheduler does not show in which order it takes jobs and nodes, so we try those that are in use."""
        none_starts = StartResult((), rivals, {}, 0)
        rooms = RoomBehindRivals(finder, none_starts, self._snapshot.taken_at)
        if not any(rival.places for rival in rivals):
            return none_starts, rooms
        wanted = frozenset(rooms.room(job, Owner()).pieces_on)
        tried = []
        for result in self._results(rivals, wanted):
            rooms = RoomBehindRivals(finder, result, self._snapshot.taken_at)
            tried.append((rooms.room(job, Owner()).jobs, -result.started, result, rooms))
            if not tried[-1][0]:
                break
        _, _, result, rooms = min(tried, key=lambda each: each[:2])
        return result, rooms

    def _results(self, rivals: Sequence[Rival], wanted: frozenset[str]) -> Iterator[StartResult]:
        """Fair shares can change the order of the jobs. If not all fit, wide ones leave least room by going first."""
        as_listed, widest_first = tuple(rivals), tuple(sorted(rivals, key=_width, reverse=True))
        for node_order in NodeOrder:
            result = self._result(as_listed, node_order, wanted)
            yield result
            if any(rival.places for rival in result.still_waiting):
                yield self._result(widest_first, node_order, wanted)

    def _kept_of_caps(self, rivals: Sequence[Rival], before: float) -> Counter[CapShare]:
        kept: Counter[CapShare] = Counter()
        for rival in rivals:
            if rival.keeps and any(plan.start < before for plan in rival.plans):
                caps = self._caps_on(rival)
                shares = {cap_share(cap, rival.owner): cap.measure.resource for cap in caps}
                kept.update({share: rival.keeps.get(resource, 0) for share, resource in shares.items()})
        return kept

    def _start_rivals(self, rivals: tuple[Rival, ...], order: NodeOrder, wanted: frozenset[str]) -> StartResult:
        return RivalStarter(order, wanted, self._allowances, self._caps_on).run(rivals, self._snapshot.taken_at)

    def _caps_on(self, rival: Rival) -> list[Cap]:
        return self._known_caps(rival.queue, rival.owner, rival.qos, rival.caps)

    def _find_caps(self, queue: str, owner: Owner, qos: str, job_caps: Optional[tuple[Cap, ...]] = None) -> list[Cap]:
        """Those that a job uses up by starting. A cap on submitted jobs already counts it."""
        if queue not in self._queues:
            return []
        caps = caps_on_listed_jobs(self._queues[queue], self._snapshot.member(owner), qos, job_caps)
        return [cap for cap in caps if not cap.measure.counted.refuses_jobs]

    def _has_hidden_rivals(self, queue: Queue) -> bool:
        if not self._snapshot.jobs_hidden:
            return False
        near = (
            each for each in self._snapshot.queues if each.routes_to or not each.nodes.keys().isdisjoint(queue.nodes)
        )
        return any(each.starts_jobs and (each.totals is None or each.totals.waiting) for each in near)


def _width(rival: Rival) -> int:
    return rival.places[0].takes.get(CPUS, 0) * rival.pieces if rival.places else 0
