"""Each queue in the model's terms."""

from collections.abc import Iterator
from dataclasses import replace

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.doubts import queue_doubts
from glue_provider.backends.pbs.jobs.comments import DEDICATED_PREFIX
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.caps import PbsQueueCaps
from glue_provider.backends.pbs.limits.published import limits_of
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.nodes.hosts import capacities
from glue_provider.backends.pbs.queues.access import PbsAccess
from glue_provider.backends.pbs.queues.states import is_routing, totals_of
from glue_provider.backends.pbs.reference_job.builder import PbsReferenceJobs
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.pbs.reference_job.places import VnodePlaces
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.common.notices import Notice
from glue_provider.model import UNLIMITED, Queue
from glue_provider.runner import Runner


class PbsQueueBuilder:
    def __init__(
        self,
        setup: PbsSetup,
        limits: PbsLimits,
        reservations: PbsReservations,
        jobs: PbsJobs,
        places: VnodePlaces,
        runner: Runner,
        request: Request,
    ) -> None:
        self._setup = setup
        self._limits = limits
        self._reservations = reservations
        self._jobs = jobs
        self._request = request
        self._now = runner.now
        self._caps = PbsQueueCaps(limits, reservations, jobs, runner.now)
        self._reference_jobs = PbsReferenceJobs(setup, limits, reservations, jobs, places, request)
        self._access = PbsAccess(setup, request, runner.people)

    def queue(self, record: PbsRecord, demand: PbsDemand) -> Queue:
        name, setup = record.name, self._setup
        stopped_by = setup.schedulers.why_stopped(record, setup.server)
        switches = f"enabled = {record.is_true('enabled')}, started = {record.is_true('started')}"
        nodes = capacities(self._reference_jobs.vnodes_for(record, demand))
        if name in self._reservations.queues:  # what is free on its vnodes lies outside the reservation
            nodes = {host: each._replace(free_cpus=0, free_slots=0) for host, each in nodes.items()}
        limits = limits_of(*self._limits.on_queue(name), nodes)
        if is_routing(record):  # there, max_running is about jobs that are being moved
            limits = replace(limits, running_jobs=UNLIMITED)
        doubts = queue_doubts(record, demand, setup, self._limits, self._reservations, self._jobs, self._now)
        choice = JobChooser(self._request, 0).for_anyone(name)
        asked = choice.request
        routed = {
            each.name: replace(self._reference_jobs.job_in(each, asked), choice=choice)
            for each in self._reached_from(record)
        }
        return Queue(
            name=name,
            accepts_jobs=record.is_true("enabled"),
            starts_jobs=record.is_true("started") and (is_routing(record) or not stopped_by),
            state_source=f"{switches}, and {stopped_by}" if stopped_by else switches,
            nodes=nodes,
            job=replace(self._reference_jobs.job_in(record, asked), routed=routed, choice=choice),
            limits=limits,
            caps=self._caps.of(record, demand),
            doubts=(*doubts, *self._access.doubts),
            access_lists=self._access.lists_of(record),
            priority=number(record.get("Priority", "")),
            ordinary=not is_routing(record) and name not in self._reservations.queues,
            routes_to=self._destinations(record),
            only_by_route=record.is_true("from_route_only"),
            totals=totals_of(record),
        )

    def notices(self) -> Iterator[Notice]:
        for rules in self._limits.all:
            yield from rules.notices()
        for record in filter(self._reference_jobs.waits_for_dedicated_time, self._setup.queues.values()):
            yield Notice(
                "uncounted-setting",
                f"queue {record.name} has no free slots, because PBS keeps a queue whose name starts with "
                f"'{DEDICATED_PREFIX}' for dedicated time",
                f"if sched_config has another dedicated_prefix, add 'dedicated_prefix' to "
                f"queues.overrides.{record.name}.harmless_settings",
            )
        yield from self._access.notices()

    def _destinations(self, record: PbsRecord) -> tuple[str, ...]:
        """One on another server keeps its `@server`."""
        if not is_routing(record):
            return ()
        found = []
        for destination in record.names("route_destinations"):
            queue, _, server = destination.partition("@")
            found.append(
                destination if server and not self._access.reader.is_the_server(server.partition(":")[0]) else queue
            )
        return tuple(found)

    def _reached_from(self, record: PbsRecord) -> list[PbsRecord]:
        queues = self._setup.queues
        reached = [record.name]
        for name in reached:
            reached += [each for each in self._destinations(queues[name]) if each in queues and each not in reached]
        return [queues[name] for name in reached[1:]]
