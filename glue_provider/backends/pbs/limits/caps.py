"""The caps of each queue: its own and the server's, without those that name one user.

A cap gets a use here only where the plain sum of the listed jobs is not what PBS counts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.rules import LimitRules, PbsLimits
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.pbs.reservations import PbsReservations, VnodeClaim
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.model import Cap, Counted, Measure, Scope


class PbsQueueCaps:
    def __init__(self, limits: PbsLimits, reservations: PbsReservations, jobs: PbsJobs, now: float) -> None:
        self._limits = limits
        self._jobs = jobs
        self._now = now
        self._claims = [each for each in reservations.claims if not each.is_assigned]
        self._of_server = cache(self._server_caps)

    def of(self, queue: PbsRecord, demand: PbsDemand) -> tuple[Cap, ...]:
        own = self._caps_of(self._limits.queues[queue.name])
        if is_routing(queue):
            of_server = (for_routed_job(cap, demand) for cap in self._caps_of(self._limits.server))
            return (*on_entry(own), *of_server)
        end = demand.end_if_started(self._now)
        return (*own, *self._of_server(end))

    def _server_caps(self, end: float) -> list[Cap]:
        """For a job that would run until `end`."""
        claims = [claim for claim in self._claims if claim.start < end]
        return [_with_reservations(cap, claims) for cap in self._caps_of(self._limits.server)]

    def _caps_of(self, rules: LimitRules) -> Iterator[Cap]:
        jobs = self._jobs
        for cap in rules.unnamed_caps:
            is_counted_by_records = cap.setting == "max_queuable" and cap.queues and not jobs.hidden
            yield replace(cap, used=jobs.counted_by_server[rules.record.name]) if is_counted_by_records else cap
        for group in rules.names_with_caps("g"):
            yield from rules.caps_naming("g", group)
        for cap in rules.project_caps():
            yield cap if jobs.hidden else with_use(cap, use_by_share(cap, jobs.in_default_project))


def _with_reservations(cap: Cap, claims: Sequence[VnodeClaim]) -> Cap:
    """The scheduler keeps the server's resources for the reservations that a new job would run into."""
    if cap.scope is not Scope.SITE or not cap.setting.startswith("resources_available."):
        return cap
    reserved = sum(claim.total.get(cap.measure.resource, 0) for claim in claims)
    if not reserved:
        return cap
    return (
        replace(cap, limit=max(cap.limit - reserved, 0)) if cap.used is None else replace(cap, used=cap.used + reserved)
    )


def on_entry(caps: Iterable[Cap]) -> list[Cap]:
    """Of a routing queue's own caps. A job that is routed at once does not stay there, and does not run there."""
    refusing = (cap for cap in caps if cap.measure.counted.refuses_jobs)
    return [replace(cap, measure=Measure(Counted.QUEUED, cap.measure.resource)) for cap in refusing]


def for_routed_job(cap: Cap, demand: PbsDemand) -> Cap:
    """The server checks its limits on queued resources again at the destination, when it already counts the job."""
    needed = resources.amounts_taken(demand.resources).get(cap.measure.resource, 0)
    if not cap.measure.counted.refuses_jobs or not needed:
        return cap
    return replace(cap, limit=max(cap.limit - needed, 0), setting=f"{cap.setting} (less one job that is being routed)")
