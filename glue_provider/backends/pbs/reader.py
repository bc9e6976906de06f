"""A PBS server's answers, put together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands import job_records
from glue_provider.backends.pbs.commands import records as listing
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.jobs.comments import SchedulerComments
from glue_provider.backends.pbs.jobs.forgeries import PbsForgeryCheck, SecondSources
from glue_provider.backends.pbs.jobs.on_vnodes import JobsOnVnodes
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.caps import with_own_limits
from glue_provider.backends.pbs.nodes import vnodes as nodes
from glue_provider.backends.pbs.nodes.openpbs import OpenPbs
from glue_provider.backends.pbs.queues.builder import PbsQueueBuilder, Policy, is_routing, totals_of
from glue_provider.backends.pbs.reference_job.torque import Torque
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.settings.setup import Dialect, JobListing, PbsSetup
from glue_provider.backends.shared.members import unix_owners, users_on_access_lists
from glue_provider.backends.shared.notices import Notices
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import JOBS_HIDDEN, Notice
from glue_provider.common.text import counted
from glue_provider.model import GPUS, Details, Member, Node, Queue, Snapshot
from glue_provider.runner import CommandFailed, Output, Runner

OPENPBS, TORQUE = OpenPbs(), Torque()

_PLAIN_LISTING = JobListing(("qstat", "-f", "-t"), escapes_text=False)  # for a qstat that knows no other options
_BAD_OPTION_STATUS = 2


class _Listed(NamedTuple):
    jobs: PbsJobs
    command: str
    notices: list[Notice]


def dialect_of(server: PbsRecord) -> Dialect:
    return OPENPBS if "Begun" in server["state_count"] else TORQUE


def read(runner: Runner, request: Request) -> Snapshot:
    server_output, queue_output = runner.start("qstat", "-Bf"), runner.start("qstat", "-Qf")
    server = server_output.parse(_read_server)
    dialect = dialect_of(server)
    job_output = runner.start(*dialect.job_listing.command)
    node_output = runner.start(*dialect.node_command)

    notices = Notices()
    records = queue_output.parse(_read_queues)
    vnodes = node_output.parse(nodes.read_vnodes, dialect.vnode, notices)
    scheduling = dialect.read_scheduling(runner, notices)
    setup = PbsSetup(server, records, vnodes, nodes.resources_offered(vnodes), scheduling)
    policy = Policy(setup, dialect, request)
    booked = PbsReservations({} if scheduling.is_external else records, vnodes, runner.now)
    notices += booked.add(scheduling.reservations or ())

    try:
        listed = job_output.parse(_read_jobs, dialect.job_listing, policy, booked, runner)
    except CommandFailed as failure:
        if failure.status != _BAD_OPTION_STATUS:
            raise
        job_output = runner.start(*_PLAIN_LISTING.command)
        listed = job_output.parse(_read_jobs, _PLAIN_LISTING, policy, booked, runner)
    jobs = listed.jobs
    jobs_hidden = _jobs_are_hidden(setup, listed, runner)

    reader = PbsQueueBuilder(policy, booked, jobs, jobs_hidden, runner.people, runner.now)
    queues = tuple(reader.queue(record) for record in records.values())
    notices += [*listed.notices, *_job_notices(listed, jobs_hidden, runner), *reader.notices(queues)]
    hosts = nodes.hosts(vnodes)
    if not dialect.nodes_show_their_use and not jobs_hidden:
        hosts = tuple(_with_gpus_in_use(host, jobs.occupancy) for host in hosts)
    return Snapshot(
        product=dialect.product,
        version=server["pbs_version"],
        taken_at=runner.now,
        queues=queues,
        nodes=hosts,
        jobs=() if jobs_hidden else with_own_limits(jobs.tallies, {queue.name: queue.caps for queue in queues}),
        tallied=frozenset(policy.capped_resources),
        jobs_hidden=jobs_hidden,
        members=tuple(map(Member, unix_owners(users_on_access_lists(queues) | _refused_users(queues), runner.people))),
        reservations=None if scheduling.reservations is None else booked.for_reports(),
        details=Details(tuple(jobs.throttles.values())),
        notices=tuple(notices),
    )


def _read_server(output: Output) -> PbsRecord:
    servers = listing.records(output, "Server: ", required="pbs_version")
    if not servers:
        raise ValueError("it is empty")
    if totals_of(servers[0]) is None:
        raise KeyError("state_count")
    return servers[0]


def _read_queues(output: Output) -> dict[str, PbsRecord]:
    records = listing.records(output, "Queue: ", required="state_count")
    if not records:
        raise ValueError("it lists no queue")
    return {record.name: record for record in records}


def _read_jobs(output: Output, form: JobListing, policy: Policy, booked: PbsReservations, runner: Runner) -> _Listed:
    setup, dialect = policy.setup, policy.dialect
    slots_on_nodes: Counter[str] = Counter()
    for vnode in setup.vnodes:
        slots_on_nodes.update(vnode.jobs)
    demands = {name: demand for name, demand in policy.demands.items() if not is_routing(setup.queues[name])}
    comments = SchedulerComments(
        {name: each for name, each in demands.items() if name not in booked.queues}, runner.now
    )
    jobs = PbsJobs(runner, dialect, policy.needs(slots_on_nodes), comments, JobsOnVnodes(setup.vnodes, booked, dialect))
    records = job_records.job_records(output)
    if form.escapes_text:
        jobs.add_all(records)
        return _Listed(jobs, output.name, [])
    check = PbsForgeryCheck(SecondSources(setup.server, list(setup.queues.values()), slots_on_nodes, dialect), runner)
    jobs.add_all(check.genuine(records))
    if not check.waiting_jobs_add_up():  # one forged comment could take away all the free slots
        jobs.comments = SchedulerComments({}, runner.now)
    return _Listed(jobs, output.name, list(check.notices(output.name)))


def _jobs_are_hidden(setup: PbsSetup, listed: _Listed, runner: Runner) -> bool:
    server, jobs = setup.server, listed.jobs
    total = sum(totals_of(server) or ())
    if not server.is_true("query_other_jobs"):
        only_ours = all(tally.kind.owner.user == runner.people.me for tally in jobs.tallies)
        return only_ours and total > sum(jobs.counted_by_server.values())
    # The server's counters can drift, so the queues must agree. One or two jobs can have ended since they counted.
    total = min(total, sum(sum(totals_of(queue) or ()) for queue in setup.queues.values()))
    if total > 2 and not jobs.records:
        raise SchedulerError(f"{listed.command} printed nothing, though the server has {total} jobs")
    return False


def _job_notices(listed: _Listed, jobs_hidden: bool, runner: Runner) -> Iterator[Notice]:
    if jobs_hidden:
        yield Notice(
            JOBS_HIDDEN,
            f"the server hides other people's jobs from the account {runner.people.me}, "
            "so each queue's job counts come from its state_count, and each VO's are unknown",
            "set query_other_jobs = True on the server, or make that account an operator",
        )
    if unknown := listed.jobs.in_unknown_states:
        yield Notice("odd-row", f"{counted(unknown, 'job')} left out, because {listed.command} gives an unknown state")


def _with_gpus_in_use(host: Node, occupancy: JobsOnVnodes) -> Node:
    return host._replace(used_gpus=occupancy.used.get(host.name, Counter())[GPUS])


def _refused_users(queues: Sequence[Queue]) -> set[str]:
    return {user for queue in queues for access in queue.access_lists for user in access.deny.users}
