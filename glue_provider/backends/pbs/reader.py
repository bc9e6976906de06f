"""A PBS server's answers, put together."""

from collections.abc import Sequence

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands import programs
from glue_provider.backends.pbs.jobs.essentials import EssentialResources
from glue_provider.backends.pbs.jobs.listing import read_jobs
from glue_provider.backends.pbs.limits.caps import PbsQueueCaps
from glue_provider.backends.pbs.limits.members import named_users
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.limits.use import RunningJobsUse, with_own_limits
from glue_provider.backends.pbs.nodes.hosts import hosts_of
from glue_provider.backends.pbs.nodes.listing import read_vnodes
from glue_provider.backends.pbs.queues.access import PbsAccess
from glue_provider.backends.pbs.queues.builder import PbsQueueBuilder
from glue_provider.backends.pbs.queues.routes import PbsRoutes
from glue_provider.backends.pbs.reference_job.builder import PbsReferenceJobs
from glue_provider.backends.pbs.reference_job.choices import PbsJobChoices
from glue_provider.backends.pbs.reference_job.places import VnodePlaces
from glue_provider.backends.pbs.reservations import read_reservations
from glue_provider.backends.pbs.rivals.builder import PbsRivals
from glue_provider.backends.pbs.rivals.cycles import SchedulerCycles
from glue_provider.backends.pbs.rivals.hosts import RivalHosts
from glue_provider.backends.pbs.rivals.kinds import KindsOfRival
from glue_provider.backends.pbs.rivals.last_word import LastWord
from glue_provider.backends.pbs.settings.product import product_of
from glue_provider.backends.pbs.settings.schedulers import read_schedulers
from glue_provider.backends.pbs.settings.setup import PbsSetup, read_queues, read_server
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.backends.shared.members import unix_owners, users_on_access_lists, with_members
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import GPUS, Details, Queue, Snapshot
from glue_provider.runner import Runner


def read(runner: Runner, request: Request) -> Snapshot:
    server_output, queue_output = runner.start(*programs.SERVER), runner.start(*programs.QUEUES)
    server = server_output.parse(read_server)
    product = product_of(server)
    job_output = runner.start(*programs.job_command(product))
    node_output = runner.start(*programs.node_command(product))

    notices = Notices()
    records = queue_output.parse(read_queues)
    vnodes = node_output.parse(read_vnodes, product, notices)
    optional = programs.start_optional(runner, product)
    setup = PbsSetup(product, server, records, vnodes, read_schedulers(optional, notices))
    reservations = read_reservations(optional.reservations, setup, runner.now, notices)
    limits = PbsLimits(setup)
    essentials = EssentialResources(setup, limits)
    jobs = job_output.parse(read_jobs, setup, limits, reservations, essentials, runner, request, notices)

    access = PbsAccess(setup, request, runner.people)
    routes = PbsRoutes(setup, access.reader.is_the_server)
    chooser = JobChooser(request, runner.now, checks_accounts=False)
    jobs.requests.teach(chooser, routes)
    choices = PbsJobChoices(chooser, setup, essentials, request)

    running = RunningJobsUse(jobs)
    places = VnodePlaces(setup, reservations, jobs)
    caps = PbsQueueCaps(limits, reservations, jobs, runner.now)
    kinds = KindsOfRival(setup, limits, caps, jobs.waiting, running, RivalHosts(setup, places), runner.now)
    cycles = SchedulerCycles(setup, jobs, runner.now)
    rivals = PbsRivals(setup, reservations, jobs, kinds, cycles, request, runner.now)
    last_word = LastWord({} if jobs.hidden else rivals.fitting(), kinds, cycles, choices, essentials, runner.now)

    reference_jobs = PbsReferenceJobs(
        setup, limits, reservations, jobs, places, caps, last_word, choices, request, runner.now
    )
    builder = PbsQueueBuilder(setup, limits, reservations, caps, access, routes, choices, reference_jobs)
    queues = tuple(map(builder.queue, records.values()))
    notices += builder.notices()
    hosts = hosts_of(vnodes)
    if product.is_torque and not jobs.hidden:
        hosts = tuple(host._replace(used_gpus=jobs.on_vnodes.used[host.name][GPUS]) for host in hosts)
    snapshot = Snapshot(
        product=product.name,
        version=product.version,
        taken_at=runner.now,
        queues=queues,
        nodes=hosts,
        jobs=() if jobs.hidden else with_own_limits(jobs.tallies, limits, running),
        tallied=frozenset(limits.capped_resources),
        rivals=() if jobs.hidden else (*rivals.rivals(), *last_word.rivals()),
        jobs_hidden=jobs.hidden,
        other_people=named_users(limits, choices, jobs, runner.people),
        reservations=reservations.for_reports(),
        details=Details(tuple(jobs.throttles.values())),
        notices=tuple(notices),
        usual_jobs=chooser.to_remember(),
    )
    return with_members(snapshot, unix_owners(users_on_access_lists(queues) | _refused_users(queues), runner.people))


def _refused_users(queues: Sequence[Queue]) -> set[str]:
    return {user for queue in queues for access in queue.access_lists for user in access.deny.users}
