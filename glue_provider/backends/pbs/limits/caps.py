"""The caps of each queue, without those that name one user, and the caps that follow from what a job asks for.

A cap gets a use here only where the plain sum of the listed jobs is not what PBS counts.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT, LimitRules, PbsLimits
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.model import Cap, Counted, Measure


class PbsQueueCaps:
    def __init__(self, limits: PbsLimits, reservations: PbsReservations, jobs: PbsJobs, now: float) -> None:
        self._limits = limits
        self._jobs = jobs
        self._now = now
        self._claims = [each for each in reservations.claims if not each.is_assigned]
        self._of_server = tuple(self._caps_of(limits.server))
        self._unnamed_projects: dict[str, int] = {}
        self._of_project = cache(self._project_caps)

    def of_queue(self, queue: PbsRecord) -> tuple[Cap, ...]:
        own = self._caps_of(self._limits.queues[queue.name])
        return (*(on_entry(own) if is_routing(queue) else own), *self._of_server)

    def of_job(self, queue: PbsRecord, demand: PbsDemand) -> tuple[Cap, ...]:
        """Those of its project, and those of the server that are tighter for a routed job."""
        if not is_routing(queue):
            return self.of_project(queue.name, demand.project)
        own, of_server = (self._of_project(rules, demand.project) for rules in self._limits.on_queue(queue.name))
        return (*on_entry(own), *when_routed((*self._of_server, *of_server), demand))

    def of_project(self, queue: str, project: str) -> tuple[Cap, ...]:
        return tuple(cap for rules in self._limits.on_queue(queue) for cap in self._of_project(rules, project))

    def less_reservations(self, demand: PbsDemand) -> Iterator[Cap]:
        """The scheduler keeps the server's resources for the reservations that a new job would run into."""
        claims = [claim for claim in self._claims if claim.start < demand.end_if_started(self._now)]
        for cap in self._limits.server.unnamed_caps:
            reserved = sum(claim.total.get(cap.measure.resource, 0) for claim in claims)
            if reserved and cap.setting.startswith("resources_available."):
                yield replace(cap, limit=max(cap.limit - reserved, 0))

    def name_of(self, project: str) -> str:
        """A user can have typed it, so it is shown only if a limit names it."""
        if project == DEFAULT_PROJECT or project in self._limits.named_projects:
            return f"project {project}"
        return f"unnamed project {self._unnamed_projects.setdefault(project, len(self._unnamed_projects) + 1)}"

    def _project_caps(self, rules: LimitRules, project: str) -> list[Cap]:
        caps, jobs = rules.project_caps(project, self.name_of(project)), self._jobs
        return [cap if jobs.hidden else with_use(cap, use_by_share(cap, jobs.by_project.of(project))) for cap in caps]

    def _caps_of(self, rules: LimitRules) -> Iterator[Cap]:
        jobs = self._jobs
        for cap in rules.unnamed_caps:
            is_counted_by_records = cap.setting == "max_queuable" and cap.queues and not jobs.hidden
            yield replace(cap, used=jobs.counted_by_server[rules.record.name]) if is_counted_by_records else cap
        for group in rules.names_with_caps("g"):
            yield from rules.caps_naming("g", group)


def on_entry(caps: Iterable[Cap]) -> list[Cap]:
    """Of a routing queue's own caps. A job that is routed at once does not stay there, and does not run there."""
    refusing = (cap for cap in caps if cap.measure.counted.refuses_jobs)
    return [replace(cap, measure=Measure(Counted.QUEUED, cap.measure.resource)) for cap in refusing]


def when_routed(caps: Iterable[Cap], demand: PbsDemand) -> Iterator[Cap]:
    """The server checks its limits on queued resources again at the destination, when it already counts the job."""
    taken = resources.amounts_taken(demand.resources)
    for cap in caps:
        if cap.measure.counted.refuses_jobs and (needed := taken.get(cap.measure.resource)):
            setting = f"{cap.setting} (less one job that is being routed)"
            yield replace(cap, limit=max(cap.limit - needed, 0), setting=setting)
