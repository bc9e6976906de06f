"""Each queue in the model's terms."""

from collections.abc import Iterator
from dataclasses import replace

from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.doubts import queue_doubts
from glue_provider.backends.pbs.jobs.comments import DEDICATED_PREFIX
from glue_provider.backends.pbs.limits.caps import PbsQueueCaps
from glue_provider.backends.pbs.limits.published import limits_of, min_wall_time
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.nodes.hosts import capacities
from glue_provider.backends.pbs.queues.access import PbsAccess
from glue_provider.backends.pbs.queues.routes import PbsRoutes
from glue_provider.backends.pbs.queues.states import is_routing, totals_of
from glue_provider.backends.pbs.reference_job.builder import PbsReferenceJobs
from glue_provider.backends.pbs.reference_job.choices import PbsJobChoices
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.notices import Notice
from glue_provider.model import UNLIMITED, JobChoice, Queue, ReferenceJob


class PbsQueueBuilder:
    def __init__(
        self,
        setup: PbsSetup,
        limits: PbsLimits,
        reservations: PbsReservations,
        caps: PbsQueueCaps,
        access: PbsAccess,
        routes: PbsRoutes,
        choices: PbsJobChoices,
        reference_jobs: PbsReferenceJobs,
    ) -> None:
        self._setup = setup
        self._limits = limits
        self._reservations = reservations
        self._caps = caps
        self._access = access
        self._routes = routes
        self._choices = choices
        self._reference_jobs = reference_jobs

    def queue(self, record: PbsRecord) -> Queue:
        name, setup = record.name, self._setup
        stopped_by = setup.schedulers.why_stopped(record, setup.server)
        switches = f"enabled = {record.is_true('enabled')}, started = {record.is_true('started')}"
        for_anyone = self._choices.for_anyone[name]
        nodes = capacities(self._reference_jobs.vnodes_for(record, for_anyone.request))
        if name in self._reservations.queues:  # what is free on its vnodes lies outside the reservation
            nodes = {host: each._replace(free_cpus=0, free_slots=0) for host, each in nodes.items()}
        own_rules, server_rules = self._limits.on_queue(name)
        limits = limits_of(own_rules, server_rules, nodes)
        if is_routing(record):  # there, max_running is about jobs that are being moved
            limits = replace(limits, running_jobs=UNLIMITED)
        return Queue(
            name=name,
            accepts_jobs=record.is_true("enabled"),
            starts_jobs=record.is_true("started") and (is_routing(record) or not stopped_by),
            state_source=f"{switches}, and {stopped_by}" if stopped_by else switches,
            nodes=nodes,
            job=self._job(record, for_anyone),
            vo_jobs={vo: self._job(record, choice) for vo, choice in self._choices.for_vos[name].items()},
            limits=limits,
            caps=self._caps.of_queue(record),
            doubts=(*queue_doubts(record, setup, self._limits), *self._access.doubts),
            access_lists=self._access.lists_of(record),
            priority=number(record.get("Priority", "")),
            min_wall_time=min_wall_time(own_rules),
            ordinary=not is_routing(record) and name not in self._reservations.queues,
            routes_to=self._routes.destinations(name),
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

    def _job(self, record: PbsRecord, choice: JobChoice) -> ReferenceJob:
        job_in, queues = self._reference_jobs.job_in, self._setup.queues
        routed = {name: job_in(queues[name], choice) for name in self._routes.reached_from(record.name)}
        return replace(job_in(record, choice), routed=routed)
