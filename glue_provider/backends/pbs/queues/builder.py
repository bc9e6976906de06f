"""One queue, with its rules and its reference job."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.backends.base import Request
from glue_provider.backends.pbs import doubts as settings
from glue_provider.backends.pbs.commands import records as listing
from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.jobs.comments import DEDICATED_PREFIX
from glue_provider.backends.pbs.jobs.tallies import Needs, PbsJobs
from glue_provider.backends.pbs.limits import caps as cap_use
from glue_provider.backends.pbs.limits import rules as limits
from glue_provider.backends.pbs.limits.rules import LimitRules
from glue_provider.backends.pbs.nodes import vnodes as nodes
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.queues.access import AclReader
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, smallest_job
from glue_provider.backends.pbs.reference_job.places import VnodePlaces
from glue_provider.backends.pbs.reservations import PbsReservations, VnodeClaim
from glue_provider.backends.pbs.settings.schedulers import DEFAULT_PARTITION, partition_of
from glue_provider.backends.pbs.settings.setup import Dialect, PbsSetup
from glue_provider.common.notices import Notice
from glue_provider.model import (
    CPUS,
    GPUS,
    JOBS,
    UNLIMITED,
    AccessList,
    Cap,
    Counted,
    Doubt,
    JobRequest,
    JobTally,
    JobTotals,
    Measure,
    Queue,
    ReferenceJob,
)
from glue_provider.runner.people import People

_PRIME_PREFIXES = {"p_": "primetime_prefix", "np_": "nonprimetime_prefix"}


def is_routing(queue: PbsRecord) -> bool:
    return queue.get("queue_type", "").lower().startswith("r")  # a new queue has no type yet


def totals_of(record: PbsRecord) -> Optional[JobTotals]:
    counts = listing.state_counts(record)
    if not counts.keys() >= {"Running", "Exiting", "Queued", "Waiting", "Held"}:
        return None
    return JobTotals(counts["Running"] + counts["Exiting"], counts["Queued"] + counts["Waiting"], counts["Held"])


class Policy:
    """What the settings say, before any job is read."""

    def __init__(self, setup: PbsSetup, dialect: Dialect, request: Request) -> None:
        self.setup = setup
        self.dialect = dialect
        self.request = request
        self.server_rules = LimitRules(setup.server, is_server=True)
        self.rules = {name: LimitRules(queue, is_server=False) for name, queue in setup.queues.items()}
        self.demands = {
            name: dialect.demand(queue, request.job_in(name), setup) for name, queue in setup.queues.items()
        }
        levels = (self.server_rules, *self.rules.values())
        self.limits_projects = any(cap for rules in levels for cap in rules.project_caps())
        # PBS's name for each, besides those that every tally has
        self.capped_resources = {
            resource: name
            for rules in levels
            for resource, name in rules.resources.items()
            if resource not in (JOBS, CPUS, GPUS)
        }

    def needs(self, slots_on_nodes: Mapping[str, int]) -> Needs:
        return Needs(self.capped_resources, self.limits_projects, bool(self.request.details), slots_on_nodes)


class PbsQueueBuilder:
    def __init__(
        self, policy: Policy, booked: PbsReservations, jobs: PbsJobs, jobs_hidden: bool, people: People, now: float
    ) -> None:
        self._policy = policy
        self._setup = setup = policy.setup
        self._dialect = dialect = policy.dialect
        self._booked = booked
        self._jobs = jobs
        self._jobs_hidden = jobs_hidden
        started = (queue for queue in setup.queues.values() if queue.is_true("started") and not is_routing(queue))
        self._hidden_jobs_wait = jobs_hidden and any(listing.state_counts(queue).get("Queued") for queue in started)
        self._now = now
        self._claims = [*booked.claims, *jobs.comments.top_jobs()]
        occupancy = None if jobs_hidden else jobs.occupancy
        self._placement = VnodePlaces(
            setup.vnodes, self._claims, booked.understood, occupancy, dialect.nodes_show_their_use
        )
        self._access = AclReader(setup.server, policy.request.submit_hosts, people, dialect.names_host)
        self._server_access = dialect.server_access(setup, self._access)
        self._server_users = [self._access.users(setup.server)] if setup.server.is_true("acl_user_enable") else []
        self._server_caps = list(self._caps_of(policy.server_rules))
        self._server_caps_by_claims: dict[int, list[Cap]] = {}
        self._tallies: dict[str, list[JobTally]] = defaultdict(list)  # by queue
        for tally in jobs.tallies:
            self._tallies[tally.kind.queues[0]].append(tally)
        self._vnodes: dict[object, list[Vnode]] = {}
        self._jobs_by_request: dict[tuple[str, JobRequest], ReferenceJob] = {}

    def queue(self, record: PbsRecord) -> Queue:
        name, policy = record.name, self._policy
        demand = policy.demands[name]
        stopped_by = self._setup.scheduling.why_stopped(record, self._setup.server)
        switches = f"enabled = {record.is_true('enabled')}, started = {record.is_true('started')}"
        capacities = nodes.capacities(self._vnodes_of(record, demand))
        if name in self._booked.queues:  # what is free on its vnodes lies outside the reservation
            capacities = {host: each._replace(free_cpus=0, free_slots=0) for host, each in capacities.items()}
        own_limits = limits.limits_of(policy.rules[name], policy.server_rules, capacities)
        if is_routing(record):  # there, max_running is about jobs that are being moved
            own_limits = replace(own_limits, running_jobs=UNLIMITED)
        asked = policy.request.job_in(name)
        return Queue(
            name=name,
            accepts_jobs=record.is_true("enabled"),
            starts_jobs=record.is_true("started") and (is_routing(record) or not stopped_by),
            state_source=f"{switches}, and {stopped_by}" if stopped_by else switches,
            nodes=capacities,
            job=self._reference_job(record, asked),
            limits=own_limits,
            caps=tuple(self._caps(record, demand)),
            doubts=tuple(self._doubts(record, demand)),
            access_lists=tuple(self._access_lists(record)),
            priority=listing.number(record.get("Priority", "")),
            ordinary=not is_routing(record) and name not in self._booked.queues,
            routes_to=self._destinations(record),
            only_by_route=record.is_true("from_route_only"),
            routed_jobs={each.name: self._reference_job(each, asked) for each in self._reached_from(record)},
            totals=totals_of(record),
        )

    def notices(self, queues: Sequence[Queue]) -> Iterator[Notice]:
        for rules in (self._policy.server_rules, *self._policy.rules.values()):
            yield from rules.notices()
        for record in self._setup.queues.values():
            if self._waits_for_dedicated_time(record):
                yield Notice(
                    "uncounted-setting",
                    f"queue {record.name} has no free slots, because PBS keeps a queue whose name starts with "
                    f"'{DEDICATED_PREFIX}' for dedicated time",
                    f"if sched_config has another dedicated_prefix, add 'dedicated_prefix' to "
                    f"queues.overrides.{record.name}.harmless_settings",
                )
        entrances = [self._setup.queues[queue.name] for queue in queues if not queue.only_by_route]
        if entrances and all(self._lists_of_hosts(record) for record in entrances):
            yield Notice(
                "gateway-refused",
                f"acl_hosts lets no queue accept jobs from {', '.join(self._access.gateways)}, so no VO is admitted",
                "if PBS knows the gateway by another name, add 'acl_hosts' to queues.overrides.QUEUE.harmless_settings",
            )

    def _is_harmless(self, setting: str, queue: PbsRecord) -> bool:
        return setting in self._policy.request.queues.override(queue.name).harmless_settings

    def _destinations(self, record: PbsRecord) -> tuple[str, ...]:
        """One on another server keeps its `@server`."""
        if not is_routing(record):
            return ()
        found = []
        for destination in record.names("route_destinations"):
            queue, _, server = destination.partition("@")
            found.append(destination if server and not self._access.is_the_server(server.partition(":")[0]) else queue)
        return tuple(found)

    def _reached_from(self, record: PbsRecord) -> list[PbsRecord]:
        queues = self._setup.queues
        reached = [record.name]
        for name in reached:
            reached += [each for each in self._destinations(queues[name]) if each in queues and each not in reached]
        return [queues[name] for name in reached[1:]]

    def _vnodes_of(self, record: PbsRecord, demand: PbsDemand) -> list[Vnode]:
        if is_routing(record):
            return []
        if record.name in self._booked.queues:
            names = self._booked.vnodes_of(record.name)
            return [vnode for vnode in self._setup.vnodes if vnode.name in names]
        key = (record.name, *demand.resources.items())
        if key not in self._vnodes:
            self._vnodes[key] = self._dialect.vnodes_for(record, demand, self._setup)
        return self._vnodes[key]

    def _reference_job(self, record: PbsRecord, asked: JobRequest) -> ReferenceJob:
        """A job loses the defaults of a routing queue when it leaves, so only `asked` comes with it."""
        key = (record.name, asked)
        if key not in self._jobs_by_request:
            demand = self._dialect.demand(record, asked, self._setup)
            # Each piece takes its share of what the job as a whole takes of the caps.
            whole = resources.amounts_taken(demand.resources)
            capped = self._policy.capped_resources.keys() & whole.keys()
            shares = {resource: math.ceil(whole[resource] / demand.pieces) for resource in sorted(capped)}
            takes = {**demand.chunk, **{name: max(share, demand.chunk.get(name, 0)) for name, share in shares.items()}}
            self._jobs_by_request[key] = ReferenceJob(
                places=self._placement.places(self._vnodes_of(record, demand), demand, takes),
                wall_time=demand.wall_time,
                pieces=demand.pieces,
                origin="as configured, with the queue's defaults" if any(asked) else "by the queue's defaults",
                refusal=demand.refusal,
                blocker=self._blocker(record, demand),
                smallest=smallest_job(record, demand),
            )
        return self._jobs_by_request[key]

    def _blocker(self, record: PbsRecord, demand: PbsDemand) -> str:
        if is_routing(record):
            return ""
        if record.name in self._booked.queues:
            return "the queue belongs to a reservation"
        if self._waits_for_dedicated_time(record):
            return f"a queue whose name starts with '{DEDICATED_PREFIX}' starts jobs only in dedicated time"
        levels = (self._policy.rules[record.name], self._policy.server_rules)
        for rules in levels:
            for name, available in rules.record.under("resources_available").items():
                wanted = demand.resources.get(name)
                if wanted and not resources.quantity(name, wanted) and not resources.provides(available, wanted):
                    return f"the job gets a value of {name} that is not in resources_available.{name} of {rules.holder}"
        return self._jobs.comments.blocker(record.name, demand, any(rules.limits_people for rules in levels))

    def _waits_for_dedicated_time(self, record: PbsRecord) -> bool:
        has_such_a_name = record.name.startswith(DEDICATED_PREFIX) and not self._setup.scheduling.is_external
        return has_such_a_name and not is_routing(record) and not self._is_harmless("dedicated_prefix", record)

    def _caps_of(self, rules: LimitRules) -> Iterator[Cap]:
        for cap in rules.caps:
            if cap.setting == "max_queuable" and cap.queues and not self._jobs_hidden:
                yield replace(cap, used=self._jobs.counted_by_server[rules.record.name])
            else:
                yield cap
        for cap in rules.project_caps():
            yield cap if self._jobs_hidden else replace(cap, used=self._jobs.used_by_default_project(cap))

    def _caps(self, record: PbsRecord, demand: PbsDemand) -> list[Cap]:
        own = list(self._caps_of(self._policy.rules[record.name]))
        if not is_routing(record):
            coming = [each for each in self._claims if not each.is_assigned and each.start < self._end_of(demand)]
            tallies = None if self._jobs_hidden else self._tallies[record.name]
            own = cap_use.with_claims(own, coming, tallies)
            if tallies is not None:
                own = [cap_use.with_use_by_user(cap, tallies) for cap in own]
            return [*own, *self._server_caps_with(coming)]
        # A job that is routed at once does not stay in the routing queue, and does not run there.
        on_entry = [cap for cap in own if cap.measure.counted.refuses_jobs]
        job = resources.amounts_taken(demand.resources)
        return [
            *(replace(cap, measure=Measure(Counted.QUEUED, cap.measure.resource)) for cap in on_entry),
            *(cap_use.for_routed_job(cap, job) for cap in self._server_caps),
        ]

    def _server_caps_with(self, coming: Sequence[VnodeClaim]) -> list[Cap]:
        """`coming` has the claims that start first, so queues with the same number of them have the same ones."""
        if len(coming) not in self._server_caps_by_claims:
            tallies = None if self._jobs_hidden else self._jobs.tallies
            self._server_caps_by_claims[len(coming)] = cap_use.with_claims(self._server_caps, coming, tallies)
        return self._server_caps_by_claims[len(coming)]

    def _end_of(self, demand: PbsDemand) -> float:
        return self._now + demand.wall_time if isinstance(demand.wall_time, int) else math.inf

    def _doubts(self, record: PbsRecord, demand: PbsDemand) -> Iterator[Doubt]:
        setup = self._setup
        for rules in (self._policy.rules[record.name], self._policy.server_rules):
            yield from rules.doubts()
            yield from settings.doubts_about(
                rules.record, "the server" if rules.record is setup.server else rules.holder
            )
        yield from self._server_access.doubts
        if is_routing(record):
            return
        yield from demand.doubts
        yield from self._jobs.comments.doubts(demand)
        yield from (claim.doubt for claim in self._claims if claim.doubt and claim.start < self._end_of(demand))
        if setup.scheduling.is_external:
            return
        if scheduler := setup.scheduling.scheduler_of(record):
            yield from settings.doubts_about(scheduler, f"scheduler {scheduler.name}")
        elif partition_of(record) != DEFAULT_PARTITION and setup.scheduling.schedulers is None:
            yield Doubt(f"we do not know whether a scheduler serves partition {partition_of(record)}", "partition")
        for prefix, setting in _PRIME_PREFIXES.items():
            if record.name.startswith(prefix):
                yield Doubt(f"queue {record.name} starts jobs only at certain hours, by its prefix {prefix}", setting)
        if self._hidden_jobs_wait:
            yield Doubt("the scheduler may be keeping nodes for a waiting job that is hidden from us")
        depth = record.get("backfill_depth", setup.server.get("backfill_depth"))
        if depth == "0" and self._jobs.comments.a_job_waits_unplanned:
            yield Doubt(
                "a job waits, and with backfill_depth = 0 strict ordering would let none pass", "backfill_depth"
            )

    def _lists_of_hosts(self, record: PbsRecord) -> list[AccessList]:
        if self._is_harmless("acl_hosts", record):
            return []
        own = [self._access.closed_to(gateway, record) for gateway in self._access.refused_gateways(record)]
        return [*self._server_access.lists, *own]

    def _access_lists(self, record: PbsRecord) -> list[AccessList]:
        people = self._dialect.people_lists(record, self._setup.server, self._access)
        return [*self._lists_of_hosts(record), *self._server_users, *people]
