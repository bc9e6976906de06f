"""The room that the rivals leave for a reference job."""

from bisect import bisect_left
from dataclasses import replace
from functools import cache

from glue_provider.model import Owner, ReferenceJob
from glue_provider.site.rivals.claims import Claims
from glue_provider.site.rivals.plans import KeptRoom
from glue_provider.site.rivals.starts import StartResult
from glue_provider.site.room import Room, RoomFinder
from glue_provider.site.view import Reason


class RoomBehindRivals:
    """For one queue."""

    def __init__(self, finder: RoomFinder, rivals: StartResult, now: float) -> None:
        self._finder = finder
        self._now = now
        self._kept = KeptRoom(rivals.still_waiting, now)
        certain = [*rivals.taken, *self._kept.certain]
        self._claims = claims = Claims(certain)
        self._starts = sorted([*(claim.plan.start for claim in certain), *self._kept.possible_starts()])
        self._claimed_places = cache(lambda job: claims.applied_to(job.places))
        self._rooms: dict[tuple[Room, int], Room] = {}

    def room(self, job: ReferenceJob, owner: Owner) -> Room:
        whole = self._finder.room(job, owner)
        # A site can have thousands of wall times. Those that run into the same claims leave the same room.
        claims_met = bisect_left(self._starts, self._now + job.duration)
        if not (whole.jobs and claims_met):
            return whole
        if (whole, claims_met) not in self._rooms:
            self._rooms[whole, claims_met] = self._work_out(job, owner, whole)
        return self._rooms[whole, claims_met]

    def _work_out(self, job: ReferenceJob, owner: Owner, whole: Room) -> Room:
        end = self._now + job.duration
        job = replace(job, places=self._claimed_places(ReferenceJob(job.places)))
        left = self._finder.work_out(job, owner)
        queues = self._claims.queues_on(whole.pieces_on, before=end)
        if possible := self._kept.at_worst(left.pieces_on, before=end):
            at_worst = self._finder.work_out(replace(job, places=Claims(possible).applied_to(job.places)), owner)
            left = replace(at_worst, at_best=left)
            queues |= {claim.queue for claim in possible}
        if left.jobs == whole.jobs:
            return replace(left, reasons=whole.reasons)
        where = f"queue{'s' if len(queues) > 1 else ''} {', '.join(sorted(queues))}"
        loss = Reason(
            f"jobs that wait in {where} go first, and take the room of {whole.jobs - left.jobs:,} of them",
            tuple(node for node, pieces in whole.pieces_on.items() if left.pieces_on.get(node, 0) < pieces),
        )
        in_all, *left_out = whole.reasons
        return replace(left, reasons=(in_all, loss, *left_out), before_rivals=whole)
