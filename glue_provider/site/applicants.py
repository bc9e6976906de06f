"""Who may submit to one queue, with the job of each and the room for it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Optional

from glue_provider.config import QueueOverride
from glue_provider.model import UNKNOWN, Doubt, JobRequest, Limits, Queue, ReferenceJob
from glue_provider.site import routing
from glue_provider.site.allowances import Allowances
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import Conditions, conditions_in
from glue_provider.site.free_slots import FreeSlots, count_free_slots, most_of
from glue_provider.site.rivals.ahead import AheadOfQueue
from glue_provider.site.room import RoomFinder
from glue_provider.site.shared import SharedByQueues
from glue_provider.site.sharing import Applicant


@dataclass(frozen=True, eq=False)
class _Count:
    """What is left after the waiting jobs, for those whose reference jobs ask for the same."""

    ahead: AheadOfQueue
    allowances: Allowances


class QueueApplicants:
    def __init__(
        self, queue: Queue, override: QueueOverride, site: SharedByQueues, settle: Callable[[Limits], Limits]
    ) -> None:
        """`settle` gives the limits as they are published."""
        self._queue = queue
        self._override = override
        self._site = site
        self._settle = settle
        self._finder = RoomFinder(site.snapshot.taken_at, override.harmless_settings)
        self._counts: dict[JobRequest, _Count] = {}

    def free_slots(self, applicants: Iterable[Applicant]) -> FreeSlots:
        """Those with the same job share out the room. Of different jobs, the one of which most would start counts."""
        by_job: dict[_Count, list[Applicant]] = {}
        for applicant in applicants:
            by_job.setdefault(self._count_for(applicant.cohort.vo), []).append(applicant)
        return most_of([count_free_slots(same, count.allowances) for count, same in by_job.items()])

    def _count_for(self, vo: str) -> _Count:
        queue, job = self._queue, self._queue.job_of(vo)
        if job.choice.request not in self._counts:
            ahead = self._site.rivals.ahead_of(queue, job, self._finder)
            allowances = Allowances(self._site.ledger, queue.first_choices, ahead.cap_use)
            self._counts[job.choice.request] = _Count(ahead, allowances)
        return self._counts[job.choice.request]

    def among(self, cohorts: Iterable[Cohort], ignore_access: bool = False) -> list[Applicant]:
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
        asked, setting, usual, _ = conditions.job.choice
        if conditions.job.refusal or not any(asked):
            return conditions.job
        # Other jobs get past the gateway, so only the scheduler's limits can stop them.
        limits = self._settle(conditions.limits) if setting else conditions.limits
        # A limit on memory can be on each process, and jobs like this one have started under it.
        memory = None if usual and (asked.cpus or 1) > 1 else asked.memory
        for key, name, amount in (
            ("cpus", "job_slots", asked.cpus),
            ("memory_mb", "memory", memory),
            ("wall_minutes", "wall_time", asked.wall_time),
        ):
            limit, source = limits.sourced(name)
            if amount is not None and isinstance(limit, int) and amount > limit:
                whose = "usual" if usual else "configured" if setting else "gateway's"
                return replace(conditions.job, refusal=f"the {whose} job.{key} is more than {source} allows")
        return conditions.job

    def _doubts_left(self, conditions: Conditions) -> tuple[Doubt, ...]:
        """Those that the configuration does not settle."""
        gateway = conditions.job.choice.gateway
        added = (
            [Doubt(f"{gateway.source} adds {name} to each job", name) for name in gateway.uncounted] if gateway else []
        )
        doubts = [each for each in (*conditions.doubts, *added) if each.setting not in self._override.harmless_settings]
        if conditions.job.choice.usual:
            doubts = [each for each in doubts if not each.at_submission]
        for name in ("running_jobs", "total_jobs"):
            limit, cause = conditions.limits.sourced(name)
            has_own_doubt = any(cause.startswith(doubt.cause) for doubt in conditions.doubts)
            if limit is UNKNOWN and name not in self._override.limits and not (doubts or has_own_doubt):
                doubts.append(Doubt(cause or "a limit on jobs is unknown"))
        return tuple(doubts)

    def anyone(self, of_vos: list[Applicant]) -> list[Applicant]:
        """The VOs, the local users, and unless the scheduler knows everyone, someone whom no list names."""
        population = self._site.population
        known = of_vos + self.among(population.locals)
        if self._site.snapshot.members_complete:
            return known
        admits_somebody = all(access.allow is None or access.allow.all() for access in self._queue.access_lists)
        admits_only_unknown_people = admits_somebody and not known
        unnamed = self.among([population.unnamed], ignore_access=admits_only_unknown_people)
        # What holds back the jobs of a VO, and that we cannot see, may well hold back a stranger's.
        if of_vos and self._count_for("").ahead.blockers:
            return known
        # Under a cap on each person, only those whom we can find count: there may be no others.
        if of_vos and any(map(_has_per_user_cap, unnamed)):
            return known
        return known + unnamed


def _has_per_user_cap(applicant: Applicant) -> bool:
    caps = [cap for member in applicant.cohort.members for cap in applicant.conditions.caps_on(member)]
    on_nodes = [cap for lot in applicant.room.lots for cap in lot.caps]
    return any(cap.is_on_each for cap in (*caps, *on_nodes))
