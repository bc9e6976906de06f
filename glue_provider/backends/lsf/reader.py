"""An LSF cluster's answers, put together."""

from dataclasses import replace
from datetime import datetime

from glue_provider.backends.base import Request
from glue_provider.backends.lsf import doubts
from glue_provider.backends.lsf.commands import tables
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.running import BJOBS, BJOBS_LONG, LsfCommands, bhosts, busers
from glue_provider.backends.lsf.jobs.asking import ask_for_jobs, ask_for_throttles
from glue_provider.backends.lsf.jobs.long_listing import DescribedJob
from glue_provider.backends.lsf.jobs.waiting import WaitingJobsReader
from glue_provider.backends.lsf.limits.blimits import read_sections
from glue_provider.backends.lsf.limits.busers import BusersLimits, read_user_rows
from glue_provider.backends.lsf.limits.lsb_resources import LsbResources
from glue_provider.backends.lsf.limits.members import members_and_others
from glue_provider.backends.lsf.limits.projects import ProjectUse
from glue_provider.backends.lsf.limits.resource_limit import ResourceLimitReader
from glue_provider.backends.lsf.nodes import hosts
from glue_provider.backends.lsf.nodes.reserving import ask_for_methods
from glue_provider.backends.lsf.nodes.resources import ask_for_resources, resources_named
from glue_provider.backends.lsf.nodes.values import HostValues
from glue_provider.backends.lsf.queues.access import ask_for_divided_groups
from glue_provider.backends.lsf.queues.builder import LsfQueueBuilder
from glue_provider.backends.lsf.queues.definitions import read_queues
from glue_provider.backends.lsf.queues.res_req import read_requirements, size_unit, unit_of_jobs
from glue_provider.backends.lsf.reference_job.learning import (
    LsfJobChoices,
    LsfJobLearner,
    could_have_usual_job,
    has_learned_lately,
)
from glue_provider.backends.lsf.reservations import ask_for_reservations
from glue_provider.backends.lsf.settings import DEFAULT_PROJECT, LsfParameters, read_parameters, read_product
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.backends.shared.members import unix_owners, users_on_access_lists, with_members
from glue_provider.model import Detail, Details, Snapshot
from glue_provider.runner import Runner


def read(runner: Runner, request: Request) -> Snapshot:
    commands = LsfCommands(runner)
    cluster, reads_requests = _ask_for_cluster(commands, runner, request)
    choices = LsfJobChoices(JobChooser(request, runner.now))
    if reads_requests and not cluster.jobs.are_hidden:
        cluster, choices = _read_requests(commands, cluster, LsfJobLearner(cluster, request))

    workers = (host for host in cluster.hosts.values() if host.is_node)
    nodes = {host.name: hosts.node_of(host, cluster.reservations.idle_slots[host.name]) for host in workers}
    builder = LsfQueueBuilder(cluster, nodes, request, runner.people, choices)
    queues = tuple(map(builder.build, cluster.queues.values()))
    fair_shares = tuple(share for queue in cluster.queues.values() for share in queue.fair_shares)
    members, other_people = members_and_others(cluster, builder.user_doubts(), runner.people)
    snapshot = Snapshot(
        product="lsf",
        version=cluster.product.version,
        taken_at=runner.now,
        queues=queues,
        nodes=tuple(nodes.values()),
        jobs=cluster.jobs.tallies,
        jobs_hidden=cluster.jobs.are_hidden,
        rivals=builder.rivals(),
        usual_jobs=choices.chooser.to_remember(),
        members=members,
        other_people=other_people,
        reservations=tuple(cluster.reservations.listed) if cluster.reservations.are_known else None,
        details=Details(cluster.throttles, fair_shares),
        notices=(*commands.notices, *cluster.disagreements(runner.people.me), *builder.notices()),
    )
    return with_members(snapshot, unix_owners(users_on_access_lists(queues), runner.people))


def _ask_for_cluster(commands: LsfCommands, runner: Runner, request: Request) -> tuple[LsfCluster, bool]:
    """All but the long listing of jobs, and whether that has been asked for."""
    notices, now = commands.notices, datetime.fromtimestamp(runner.now, runner.zone)
    product = commands.read("lsid", read_product)
    commands.start("bqueues -l", "lshosts -w", "lsload -w", "bmgroup -r -w", "bugroup -r -w")
    commands.start_optional(busers(product), "bparams -l", "brsvs", "blimits -c", *doubts.UNCOUNTED_LISTINGS)

    # The counts come before the jobs, so that a job that ends meanwhile does not look forged. They also come before
    # the hosts, so that a job that starts meanwhile is at worst counted twice.
    queues = commands.read("bqueues -l", read_queues)
    user_rows = commands.attempt(busers(product), "limits on users and groups are unknown", read_user_rows, notices)
    commands.start(bhosts(product))

    batch = commands.read(bhosts(product), hosts.read_batch_hosts, notices)
    # The long listing is costly. On a site that is full, waiting jobs change nothing, and a recent usual job will do.
    has_room = any(host.status == "ok" or host.reserved for host in batch.values())
    jobs_wait = any(queue.has_waiting_jobs for queue in queues)
    reads_requests = request.details == Detail.ALL or (has_room and jobs_wait)
    commands.start(BJOBS)
    if reads_requests:
        commands.start_optional(BJOBS_LONG)  # at once, so that the two list the same jobs
    described = commands.read("lshosts -w", hosts.read_static_hosts, notices)
    measured = commands.read("lsload -w", hosts.read_measured_hosts, notices)
    host_groups = commands.read("bmgroup -r -w", tables.groups, "HOSTS")
    user_groups = commands.read("bugroup -r -w", tables.groups, "USERS")
    jobs = ask_for_jobs(commands, runner, queues, batch, user_rows, request)
    if not reads_requests and (has_room or not has_learned_lately(request, runner.now)):
        reads_requests = bool(could_have_usual_job(jobs, request))

    sections = commands.read_limits("blimits -c", "the limits of lsb.resources", read_sections) or []
    limit_reader = ResourceLimitReader([queue.name for queue in queues], batch, host_groups, user_groups, runner.people)
    limits = [limit_reader.read(section) for section in sections]
    parameters = commands.read_limits("bparams -l", "the settings of lsb.params", read_parameters) or LsfParameters()
    reservations = ask_for_reservations(commands, now)
    site_doubts = [*doubts.doubts_about_parameters(parameters), *doubts.ask_for_uncounted_limits(commands)]

    # The queues decide which further commands are needed.
    unit = size_unit(request.batch.env, parameters, product)
    requirements = {queue.name: read_requirements(queue.settings.get("RES_REQ", ""), unit) for queue in queues}
    named = resources_named(queues, requirements, request)
    remembers_jobs = any(request.usual_jobs.values())
    resources = ask_for_resources(commands, named, batch, keeps_all=reads_requests or (has_room and remembers_jobs))
    needs_throttles = (reads_requests and jobs_wait) or Detail.ARRAYS in request.details
    throttles = ask_for_throttles(commands) if needs_throttles else ()
    divided_groups = ask_for_divided_groups(commands, queues, user_groups)
    cluster = LsfCluster(
        product=product,
        now=now,
        parameters=parameters,
        queues={queue.name: queue for queue in queues},
        unit=unit,
        job_unit=unit_of_jobs(unit, product),
        requirements=requirements,
        hosts=hosts.join(batch, described, measured, product),
        host_groups=host_groups,
        resources=resources,
        reserving=ask_for_methods(commands, product, parameters),
        values=HostValues(product, described, resources, requirements.values(), request.submit_hosts),
        reservations=reservations,
        jobs=jobs,
        throttles=throttles,
        user_groups=user_groups,
        divided_groups=divided_groups,
        busers=BusersLimits(user_rows, user_groups),
        lsb_resources=LsbResources(limits, parameters.values.get(DEFAULT_PROJECT, "")),
        project_use=ProjectUse({queue.name: queue for queue in queues}, ()),
        doubts=[*site_doubts, *commands.doubts],
    )
    return cluster, reads_requests


def _read_requests(
    commands: LsfCommands, cluster: LsfCluster, learner: LsfJobLearner
) -> tuple[LsfCluster, LsfJobChoices]:
    """One pass over the long listing gives the waiting jobs, the usual ones, and what projects use."""
    project_use = ProjectUse(cluster.queues, cluster.lsb_resources.projects)

    def add(job_id: int, job: DescribedJob) -> None:
        learner.add(job_id, job)
        project_use.add(job)

    reader = WaitingJobsReader(
        cluster.product, cluster.now, cluster.parameters.cycle, cluster.job_unit, cluster.throttles, add
    )
    waiting = reader.ask(commands, cluster.jobs, list(cluster.queues.values()), cluster.busers.user_rows)
    if reader.is_believed:
        cluster = replace(cluster, project_use=project_use)
    return replace(cluster, waiting=waiting), learner.choices(reader.is_believed)
