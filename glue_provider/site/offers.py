"""What one queue offers, to everyone and to each VO."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Optional

from glue_provider.config import QueueOverride
from glue_provider.model import Doubt, Limits, Queue
from glue_provider.site import routing
from glue_provider.site.applicants import QueueApplicants
from glue_provider.site.free_slots import FreeSlots
from glue_provider.site.job_summary import description_of, summary_of
from glue_provider.site.ledger import count_jobs
from glue_provider.site.limits import Equipment, bounds_of, settled
from glue_provider.site.room import Room
from glue_provider.site.shared import SharedByQueues
from glue_provider.site.sharing import Applicant
from glue_provider.site.status import QueueStatus, queue_status
from glue_provider.site.time_scaling import NO_SCALING, TimeScaling, in_real_time
from glue_provider.site.view import JobCounts, Offer, Reason, Reasons
from glue_provider.site.waits import Prospect


class QueueOffers(NamedTuple):
    everyone: Offer
    vos: dict[str, Offer]  # of those that it admits
    access: dict[str, Reasons]  # for each VO, admitted or not
    doubts: list[Doubt]  # those that cost a figure, or lowered it
    refusal: str  # why the reference job can never start, if that is so for everyone
    admits_everyone: bool


class OfferMaker:
    """Works out the offers of one queue: to everyone, and to each VO that it admits."""

    def __init__(self, queue: Queue, override: QueueOverride, site: SharedByQueues, scaling: TimeScaling) -> None:
        self._queue = queue
        self._override = override
        self._site = site
        usable = [name for name, capacity in queue.nodes.items() if capacity.slots]
        self._has_nodes = site.inventory.is_any_in_service(usable)
        self._equipment = Equipment(queue.capacity.slots, site.inventory.largest_memory(usable))
        self._limits = _for_everyone(queue)
        self._scaling = scaling.at_least(queue.time_factor)
        # By the scheduler's clock, as jobs ask for time. A method would keep every queue's applicants in memory.
        self._settle = partial(
            settled, queue_limits=self._limits, configured=override.limits, equipment=self._equipment
        )
        self._applicants = QueueApplicants(queue, override, site, self._settle)

    def offers(self) -> QueueOffers:
        access, of_vos = {}, {}
        for vo, members in self._site.population.vos.items():
            is_admitted, access[vo] = self._access_of(vo)
            if is_admitted:
                known = self._applicants.among(members.cohorts)
                of_vos[vo] = known or self._applicants.among(members.stand_ins, ignore_access=True)
        anyone = self._applicants.anyone([applicant for of_vo in of_vos.values() for applicant in of_vo])
        everyone = self._offer(None, self._limits, anyone)  # the estimator needs this one first
        vos = {
            vo: self._offer(vo, self._site.vo_limits.of(own, self._queue.cpu_rules), own) for vo, own in of_vos.items()
        }
        doubts = _doubts_that_matter(anyone)
        has_only_usual_jobs = bool(vos) and all(self._queue.job_of(vo).choice.usual for vo in vos)
        if has_only_usual_jobs and everyone.free_slots is not None:  # a doubt about other jobs has then cost nothing
            doubts = [doubt for doubt in doubts if not doubt.at_submission]
        return QueueOffers(everyone, vos, access, doubts, _refusal(anyone), self._admits_everyone())

    def _settle_in_real_time(self, limits: Limits) -> Limits:
        """Configured times are published as they are written."""
        own, of_queue = in_real_time(limits, self._scaling), in_real_time(self._limits, self._scaling)
        return settled(own, of_queue, self._override.limits, self._equipment)

    def _admits_everyone(self) -> bool:
        has_configured_access = self._override.vos is not None or bool(self._override.rules)
        return not has_configured_access and routing.admits_everyone(self._queue, self._site.queues)

    def _access_of(self, vo: str) -> tuple[bool, Reasons]:
        if self._override.vos is not None:
            is_listed = vo in self._override.vos
            verdict = "is admitted: it is" if is_listed else "is not admitted: it is not"
            return is_listed, (Reason(f"{vo} {verdict} in queues.overrides.{self._queue.name}.vos"),)
        closed_by = routing.closed_to(self._queue, self._site.population.vos[vo], self._site.queues)
        if closed_by:
            return False, tuple(Reason(f"{vo} is not admitted: {source}") for source in closed_by)
        passed = [Reason(f"{vo} is admitted: it passes {access.source}") for access in self._queue.access_lists]
        return True, tuple(passed) or (Reason(f"{vo} is admitted: the queue has no access list"),)

    def _offer(self, vo: Optional[str], of_scheduler: Limits, applicants: Sequence[Applicant]) -> Offer:
        limits = self._settle(of_scheduler)
        has_usable_nodes = self._has_nodes or any(each.room.uses_reservation for each in applicants)
        status = queue_status(self._queue, self._override, limits, has_usable_nodes)
        free_slots = self._free_slots(status, applicants)
        jobs = self._job_counts(vo)
        # Free slots assume the worst of plans that are not shown. An estimate does not.
        is_in_doubt = not free_slots.at_once and any(each.room.at_best for each in applicants)
        with_most_room = [each._replace(room=each.room.at_best or each.room) for each in applicants]
        at_best = self._free_slots(status, with_most_room) if is_in_doubt else free_slots
        openings = [each.room.opening for each in applicants]
        waits = self._site.estimator.estimate(
            Prospect(
                queue=self._queue,
                vo=vo,
                status=status.published,
                limits=limits,
                jobs=jobs,
                free_slots=at_best.jobs,
                has_ready_slot=at_best.at_once,
                ready_nodes=_ready_nodes(each.room for each in with_most_room),
                unused_nodes=_ready_nodes(each.room.before_rivals or each.room for each in applicants),
                opening=None if None in openings else min(filter(None, openings), default=None),
                refusal=_refusal(applicants),
                may_be_crowded_out=is_in_doubt,
            )
        )
        reasons = {
            "status": status.reasons,
            "free_slots": free_slots.reasons,
            "estimated_wait": waits.estimated_reasons,
            "worst_wait": waits.worst_reasons,
        }
        return Offer(
            status.published,
            limits if self._scaling == NO_SCALING else self._settle_in_real_time(of_scheduler),
            self._with_local_jobs(jobs, vo),
            free_slots.jobs,
            waits.estimated,
            waits.worst,
            summary_of(free_slots.job),
            reasons,
        )

    def _free_slots(self, status: QueueStatus, applicants: Sequence[Applicant]) -> FreeSlots:
        if not applicants:
            return FreeSlots(0, (Reason("0 free slots: the access lists admit nobody"),), self._queue.job)
        counted = self._applicants.free_slots(applicants)
        if not status.why_no_job_starts:
            return counted
        reasons = tuple(Reason(f"0 free slots: {cause}") for cause in status.why_no_job_starts)
        # An admin who opens the queue should know if that will not be enough.
        return FreeSlots(
            0, reasons + (counted.reasons if counted.jobs == 0 else description_of(counted.job)), counted.job
        )

    def _job_counts(self, vo: Optional[str]) -> JobCounts:
        totals = self._queue.totals
        if not self._site.snapshot.jobs_hidden:
            return count_jobs(self._site.ledger.in_queues((self._queue.name, *self._queue.routes_to), vo))
        # The scheduler's totals do not say whose jobs they are, unless there are none.
        if totals is not None and (vo is None or not any(totals)):
            return JobCounts(totals.running, totals.waiting)
        return JobCounts()

    def _with_local_jobs(self, jobs: JobCounts, vo: Optional[str]) -> JobCounts:
        """A job is local if it belongs to no VO, so a VO's own counts contain none."""
        if jobs.running is None:
            return jobs
        if vo is not None:
            return replace(jobs, local_running=0, local_waiting=0)
        if not self._site.population.vos or self._site.snapshot.people_gaps.uncounted_vos:
            return jobs
        local = self._job_counts("")
        return replace(jobs, local_running=local.running, local_waiting=local.waiting)


def _for_everyone(queue: Queue) -> Limits:
    """No job can be larger than a cap that nobody escapes."""
    caps = (*queue.caps, *queue.job.caps)
    bounds = bounds_of(cap for cap in caps if cap.owners is None and not any(cap.exempt))
    return queue.limits.tightened(bounds)


def _ready_nodes(rooms: Iterable[Room]) -> frozenset[str]:
    """Of the largest."""
    largest = max(rooms, key=lambda room: room.jobs, default=None)
    return largest.ready_nodes if largest else frozenset()


def _refusal(applicants: Sequence[Applicant]) -> str:
    """Why the reference job can never start, if that is so for all these people."""
    causes = [
        each.conditions.job.refusal or ("it is larger than any node" if each.room.too_large else "")
        for each in applicants
    ]
    return causes[0] if causes and all(causes) else ""


def _doubts_that_matter(applicants: Iterable[Applicant]) -> list[Doubt]:
    doubts: list[Doubt] = []
    for _, conditions, room in applicants:
        if not conditions.refusal:  # a plugin can also make a job smaller, so that it finds room
            doubts += (doubt for doubt in conditions.doubts if room.jobs or doubt.at_submission)
        doubts += sorted(room.doubts)
    return list(dict.fromkeys(doubts))
