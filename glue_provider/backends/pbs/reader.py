"""A PBS server's answers, put together."""

from collections.abc import Sequence

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands import programs
from glue_provider.backends.pbs.jobs.listing import read_jobs
from glue_provider.backends.pbs.limits.members import named_users
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.limits.use import RunningJobsUse, with_own_limits
from glue_provider.backends.pbs.nodes.hosts import hosts_of
from glue_provider.backends.pbs.nodes.listing import read_vnodes
from glue_provider.backends.pbs.queues.builder import PbsQueueBuilder
from glue_provider.backends.pbs.reference_job.builder import demand_in
from glue_provider.backends.pbs.reference_job.places import VnodePlaces
from glue_provider.backends.pbs.reservations import read_reservations
from glue_provider.backends.pbs.rivals.builder import PbsRivals
from glue_provider.backends.pbs.rivals.hosts import RivalHosts
from glue_provider.backends.pbs.rivals.kinds import KindsOfRival
from glue_provider.backends.pbs.settings.product import product_of
from glue_provider.backends.pbs.settings.schedulers import read_schedulers
from glue_provider.backends.pbs.settings.setup import PbsSetup, read_queues, read_server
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
    demands = {name: demand_in(record, request.job_in(name), setup) for name, record in records.items()}
    jobs = job_output.parse(read_jobs, setup, limits, reservations, runner, request, notices)

    running = RunningJobsUse(jobs)
    places = VnodePlaces(setup, reservations, jobs)
    builder = PbsQueueBuilder(setup, limits, reservations, jobs, places, runner, request)
    queues = tuple(builder.queue(record, demands[name]) for name, record in records.items())
    notices += builder.notices()
    hosts = hosts_of(vnodes)
    if product.is_torque and not jobs.hidden:
        hosts = tuple(host._replace(used_gpus=jobs.on_vnodes.used[host.name][GPUS]) for host in hosts)
    kinds = KindsOfRival(setup, limits, jobs.waiting, running, RivalHosts(setup, places), runner.now)
    rivals = PbsRivals(setup, reservations, jobs, kinds, request, runner.now).rivals(demands)
    snapshot = Snapshot(
        product=product.name,
        version=product.version,
        taken_at=runner.now,
        queues=queues,
        nodes=hosts,
        jobs=() if jobs.hidden else with_own_limits(jobs.tallies, limits, running),
        tallied=frozenset(limits.capped_resources),
        rivals=() if jobs.hidden else tuple(rivals),
        jobs_hidden=jobs.hidden,
        other_people=named_users(limits, demands, jobs),
        reservations=reservations.for_reports(),
        details=Details(tuple(jobs.throttles.values())),
        notices=tuple(notices),
    )
    return with_members(snapshot, unix_owners(users_on_access_lists(queues) | _refused_users(queues), runner.people))


def _refused_users(queues: Sequence[Queue]) -> set[str]:
    return {user for queue in queues for access in queue.access_lists for user in access.deny.users}
