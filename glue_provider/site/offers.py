"""What one queue offers, to everyone and to each VO."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Optional

from glue_provider.config import QueueOverride
from glue_provider.model import UNKNOWN, Doubt, JobRequest, Limits, Queue, ReferenceJob, Snapshot
from glue_provider.site import routing
from glue_provider.site.allowances import Allowances
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import Conditions, conditions_in
from glue_provider.site.equipment import Inventory
from glue_provider.site.free_slots import FreeSlots, count_free_slots, most_of
from glue_provider.site.ledger import Ledger, count_jobs
from glue_provider.site.limits import Equipment, bounds_of, settled
from glue_provider.site.members import Population
from glue_provider.site.rivals.ahead import AheadOfQueue, SiteRivals
from glue_provider.site.room import Room, RoomFinder
from glue_provider.site.sharing import Applicant
from glue_provider.site.status import QueueStatus, queue_status
from glue_provider.site.view import JobCounts, Offer, Reason, Reasons
from glue_provider.site.vo_limits import VoLimits
from glue_provider.site.waits import Estimator, Prospect


class SharedByQueues(NamedTuple):
    """What is worked out once for the whole site."""

    snapshot: Snapshot
    inventory: Inventory
    queues: Mapping[str, Queue]  # as configured; a routing queue without its destinations
    population: Population
    ledger: Ledger
    rivals: SiteRivals
    estimator: Estimator
    vo_limits: VoLimits


class QueueOffers(NamedTuple):
    everyone: Offer
    vos: dict[str, Offer]  # of those that it admits
    access: dict[str, Reasons]  # for each VO, admitted or not
    doubts: list[Doubt]  # those that cost a figure, or lowered it
    refusal: str  # why the reference job can never start, if that is so for everyone


@dataclass(frozen=True, eq=False)
class _Count:
    """What is left after the waiting jobs, for those whose reference jobs ask for the same."""

    ahead: AheadOfQueue
    allowances: Allowances


class OfferMaker:
    """Works out the offers of one queue: to everyone, and to each VO that it admits."""

    def __init__(self, queue: Queue, override: QueueOverride, site: SharedByQueues) -> None:
        self._queue = queue
        self._override = override
        self._site = site
        self._finder = RoomFinder(site.snapshot.taken_at, override.harmless_settings)
        self._counts: dict[JobRequest, _Count] = {}
        usable = [name for name, capacity in queue.nodes.items() if capacity.slots]
        self._has_nodes = site.inventory.is_any_in_service(usable)
        self._equipment = Equipment(queue.capacity.slots, site.inventory.largest_memory(usable))
        self._limits = _for_everyone(queue)

    def offers(self) -> QueueOffers:
        access, of_vos = {}, {}
        for vo, members in self._site.population.vos.items():
            is_admitted, access[vo] = self._access_of(vo)
            if is_admitted:
                known = self._applicants(members.cohorts)
                of_vos[vo] = known or self._applicants(members.stand_ins, ignore_access=True)
        anyone = self._anyone([applicant for of_vo in of_vos.values() for applicant in of_vo])
        everyone = self._offer(None, self._limits, anyone)  # the estimator needs this one first
        vos = {
            vo: self._offer(vo, self._site.vo_limits.of(own, self._queue.cpu_rules), own) for vo, own in of_vos.items()
        }
        return QueueOffers(everyone, vos, access, _doubts_that_matter(anyone), _refusal(anyone))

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

    def _count_for(self, vo: str) -> _Count:
        queue, job = self._queue, self._queue.job_of(vo)
        if job.choice.request not in self._counts:
            ahead = self._site.rivals.ahead_of(queue, job, self._finder)
            allowances = Allowances(self._site.ledger, queue.first_choices, ahead.cap_use)
            self._counts[job.choice.request] = _Count(ahead, allowances)
        return self._counts[job.choice.request]

    def _applicants(self, cohorts: Iterable[Cohort], ignore_access: bool = False) -> list[Applicant]:
        """Those of the cohorts that the queue admits."""
        applicants = []
        for cohort in cohorts:
            if conditions := self._conditions(cohort, ignore_access):
                job, ahead = self._checked_job(conditions), self._count_for(cohort.vo).ahead
                if cohort.vo in ahead.blockers and not job.blocker:
                    job = replace(job, blocker=ahead.blockers[cohort.vo])
                conditions = conditions._replace(job=job, doubts=self._doubts_left(conditions) + ahead.doubts)
                applicants.append(Applicant(cohort, conditions, ahead.rooms.room(job, cohort.example)))
        return applicants

    def _conditions(self, cohort: Cohort, ignore_access: bool) -> Optional[Conditions]:
        """None if the cohort is not admitted."""
        queue, site = self._queue, self._site
        if routing.has_routes(queue, site.queues):
            return routing.conditions_through(queue, cohort, site.queues, ignore_access, site.ledger)
        if ignore_access or all(access.admits(cohort.example) for access in queue.access_lists):
            return conditions_in(queue, cohort.example, cohort.terms.get(queue.name), queue.job_of(cohort.vo))
        return None

    def _checked_job(self, conditions: Conditions) -> ReferenceJob:
        """Refused, if it asks for more than a limit allows."""
        asked, _, usual = conditions.job.choice
        if conditions.job.refusal or not any(asked):
            return conditions.job
        # A usual job has got past the gateway, so only the scheduler's limits can stop it.
        limits = conditions.limits if usual else self._settle(conditions.limits)
        for key, name, amount in (
            ("cpus", "job_slots", asked.cpus),
            ("memory_mb", "memory", asked.memory),
            ("wall_minutes", "wall_time", asked.wall_time),
        ):
            limit, source = limits.sourced(name)
            if amount is not None and isinstance(limit, int) and amount > limit:
                whose = "usual" if usual else "configured"
                return replace(conditions.job, refusal=f"the {whose} job.{key} is more than {source} allows")
        return conditions.job

    def _doubts_left(self, conditions: Conditions) -> tuple[Doubt, ...]:
        """Those that the configuration does not settle."""
        doubts = [each for each in conditions.doubts if each.setting not in self._override.harmless_settings]
        if conditions.job.choice.usual:
            doubts = [each for each in doubts if not each.at_submission]
        for name in ("running_jobs", "total_jobs"):
            limit, cause = conditions.limits.sourced(name)
            has_own_doubt = any(cause.startswith(doubt.cause) for doubt in conditions.doubts)
            if limit is UNKNOWN and name not in self._override.limits and not (doubts or has_own_doubt):
                doubts.append(Doubt(cause or "a limit on jobs is unknown"))
        return tuple(doubts)

    def _anyone(self, of_vos: list[Applicant]) -> list[Applicant]:
        """The VOs, the local users, and unless the scheduler knows everyone, someone whom no list names."""
        population = self._site.population
        known = of_vos + self._applicants(population.locals)
        if self._site.snapshot.members_complete:
            return known
        admits_somebody = all(access.allow is None or access.allow.all() for access in self._queue.access_lists)
        admits_only_unknown_people = admits_somebody and not known
        unnamed = self._applicants([population.unnamed], ignore_access=admits_only_unknown_people)
        # What holds back the jobs of a VO, and that we cannot see, may well hold back a stranger's.
        if of_vos and self._count_for("").ahead.blockers:
            return known
        # Under a cap on each person, only those whom we can find count: there may be no others.
        if of_vos and any(map(_has_per_user_cap, unnamed)):
            return known
        return known + unnamed

    def _offer(self, vo: Optional[str], limits: Limits, applicants: Sequence[Applicant]) -> Offer:
        limits = self._settle(limits)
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
        return Offer(status.published, limits, jobs, free_slots.jobs, waits.estimated, waits.worst, reasons)

    def _settle(self, limits: Limits) -> Limits:
        return settled(limits, self._limits, self._override.limits, self._equipment)

    def _free_slots(self, status: QueueStatus, applicants: Sequence[Applicant]) -> FreeSlots:
        if not applicants:
            return FreeSlots(0, (Reason("0 free slots: the access lists admit nobody"),))
        by_job: dict[_Count, list[Applicant]] = {}
        for applicant in applicants:
            by_job.setdefault(self._count_for(applicant.cohort.vo), []).append(applicant)
        counted = most_of([count_free_slots(same, count.allowances) for count, same in by_job.items()])
        if not status.why_no_job_starts:
            return counted
        reasons = tuple(Reason(f"0 free slots: {cause}") for cause in status.why_no_job_starts)
        # An admin who opens the queue should know if that will not be enough.
        return FreeSlots(0, reasons + counted.reasons if counted.jobs == 0 else reasons)

    def _job_counts(self, vo: Optional[str]) -> JobCounts:
        totals = self._queue.totals
        if not self._site.snapshot.jobs_hidden:
            return count_jobs(self._site.ledger.in_queues((self._queue.name, *self._queue.routes_to), vo))
        # The scheduler's totals do not say whose jobs they are, unless there are none.
        if totals is not None and (vo is None or not any(totals)):
            return JobCounts(totals.running, totals.waiting)
        return JobCounts()


def _for_everyone(queue: Queue) -> Limits:
    """No job can be larger than a cap that nobody escapes."""
    bounds = bounds_of(cap for cap in queue.caps if cap.owners is None and not any(cap.exempt))
    return queue.limits.tightened(bounds)


def _ready_nodes(rooms: Iterable[Room]) -> frozenset[str]:
    """Of the largest."""
    largest = max(rooms, key=lambda room: room.jobs, default=None)
    return largest.ready_nodes if largest else frozenset()


def _has_per_user_cap(applicant: Applicant) -> bool:
    caps = [cap for member in applicant.cohort.members for cap in applicant.conditions.caps_on(member)]
    on_nodes = [cap for lot in applicant.room.lots for cap in lot.caps]
    return any(cap.is_on_each for cap in (*caps, *on_nodes))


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
        if room.jobs and not conditions.refusal:
            doubts += conditions.doubts
        doubts += sorted(room.doubts)
    return list(dict.fromkeys(doubts))
