"""Slurm's answers, put together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from glue_provider.backends.base import Request
from glue_provider.backends.shared.members import unix_owners, users_on_access_lists, with_members
from glue_provider.backends.shared.notices import Notices
from glue_provider.backends.slurm.commands import argv, squeue, tres
from glue_provider.backends.slurm.doubts import cluster_doubts
from glue_provider.backends.slurm.jobs.listing import SlurmJobs
from glue_provider.backends.slurm.jobs.priorities import with_priorities
from glue_provider.backends.slurm.limits.accounting import AccountingQuery
from glue_provider.backends.slurm.limits.accounts import AccountTree
from glue_provider.backends.slurm.limits.caps import CapMaker
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.default_accounts import non_default_accounts
from glue_provider.backends.slurm.limits.members import SlurmMembers
from glue_provider.backends.slurm.limits.records import Associations, SlurmAccounting
from glue_provider.backends.slurm.limits.relative import in_absolute_figures
from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.limits.usage import Usage, read_usage
from glue_provider.backends.slurm.nodes import SlurmNode, read_nodes
from glue_provider.backends.slurm.queues.access import SlurmAccess
from glue_provider.backends.slurm.queues.builder import SlurmQueueBuilder
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition, read_partitions
from glue_provider.backends.slurm.reference_job.occupancy import SlurmOccupancy
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.backends.slurm.reference_job.size import JobSizing
from glue_provider.backends.slurm.reservations import NOT_KNOWN, SlurmReservations, read_reservations
from glue_provider.backends.slurm.rivals.builder import SlurmRivals
from glue_provider.backends.slurm.rivals.waiting import SlurmWaitingJobs
from glue_provider.backends.slurm.settings import Privacy, SlurmConf, read_conf
from glue_provider.model import Detail, Details, Doubt, JobTally, Overtaking, Queue, Snapshot
from glue_provider.runner import Output, Runner


class _SlurmAnswers(NamedTuple):
    """All that Slurm says, except for its jobs."""

    conf: SlurmConf
    privacy: Privacy
    partitions: list[Partition]
    nodes: list[SlurmNode]
    reservations: SlurmReservations
    accounting: SlurmAccounting
    usage: Usage
    non_default_accounts: set[tuple[str, str]]


def read(runner: Runner, request: Request) -> Snapshot:
    notices = Notices()
    conf_output, reservation_output = runner.start(*argv.CONF), runner.start(*argv.RESERVATIONS, optional=True)
    conf = conf_output.parse(read_conf)
    # squeue takes longest, so the rest is done meanwhile.
    job_output = runner.start(*squeue.command(runner.secret, conf.release))
    answers = _ask(runner, request, conf, reservation_output, notices)
    nodes = tuple(each.node for each in answers.nodes)

    waiting = SlurmWaitingJobs(conf, _nodes_of_working_partitions(answers), runner.now)
    gpu_partitions = [name for node in answers.nodes if node.resources.gpus for name in node.partitions]
    jobs = SlurmJobs(runner, gpu_partitions, waiting)
    job_output.parse(jobs.read, notices)
    tallies = jobs.tallies.results()
    jobs_hidden = answers.privacy.hides_jobs(tallies, nodes)
    if jobs_hidden:
        notices.append(answers.privacy.notice_on_jobs())
    details = Details(jobs.throttles.results())
    if Detail.WAITING in request.details:
        details = with_priorities(details, runner, conf, notices)

    occupancy = SlurmOccupancy(answers.partitions, answers.nodes, None if jobs_hidden else jobs.allocations)
    queues, members, terms = _queues_and_members(
        answers, occupancy, tallies if request.details else (), runner, request
    )
    rivals = SlurmRivals(waiting, terms, queues, runner.now)
    snapshot = Snapshot(
        product="slurm",
        version=conf.version,
        taken_at=runner.now,
        queues=tuple(map(rivals.with_backfill_caps, queues)),
        nodes=nodes,
        jobs=() if jobs_hidden else tallies,
        rivals=tuple(rivals.rivals()),
        queues_yield=True,
        overtaking=Overtaking.NEVER if conf.keeps_order else Overtaking.WITHOUT_DELAY,
        jobs_hidden=jobs_hidden,
        members=members.listed,
        other_people=members.others,
        members_complete=members.are_complete,
        reservations=answers.reservations.listed,
        details=details,
        notices=(*notices, *answers.accounting.notices),
        memo=answers.accounting.memo,
    )
    if members.listed:
        return snapshot
    return with_members(snapshot, unix_owners(users_on_access_lists(queues), runner.people))


def _ask(
    runner: Runner, request: Request, conf: SlurmConf, reservation_output: Output, notices: Notices
) -> _SlurmAnswers:
    # Two at a time. Each command parses slurm.conf, and on a small machine more would slow squeue down.
    partition_output, node_output = runner.start(*argv.PARTITIONS), runner.start(*argv.NODES)
    query = AccountingQuery(runner, conf) if conf.has_slurmdbd else None

    privacy = Privacy(conf, runner.people.me, request.batch.sees_all_jobs)
    partitions = partition_output.parse(read_partitions, conf, request.submit_hosts, notices)
    reservations = _reservations(reservation_output, runner.now, privacy, notices)
    nodes = node_output.parse(read_nodes, reservations.holds, notices)
    accounting = in_absolute_figures(query.finish(request.memo) if query else SlurmAccounting(), partitions, nodes)
    usage, non_default = Usage(), set()
    if conf.enforces_limits:
        usage = read_usage(runner, accounting, *_resources_of_jobs(partitions, request), notices)
        if accounting.associations and not accounting.notices:  # slurmdbd has answered
            non_default = non_default_accounts(accounting.associations, runner, request.vo_of, notices)
    return _SlurmAnswers(conf, privacy, partitions, nodes, reservations, accounting, usage, non_default)


def _queues_and_members(
    answers: _SlurmAnswers, occupancy: SlurmOccupancy, reported: Iterable[JobTally], runner: Runner, request: Request
) -> tuple[tuple[Queue, ...], SlurmMembers, list[PartitionTerms]]:
    conf, partitions = answers.conf, answers.partitions
    tree = AccountTree((answers.accounting.associations or Associations()).accounts)
    access = SlurmAccess(conf, tree, runner.people)
    caps = CapMaker(answers.usage, occupancy, conf, _billing_is_cpus(partitions))
    limits = ClusterLimits(conf, answers.accounting, partitions, caps)

    all_terms = []
    for partition in partitions:
        nodes = [node for node in answers.nodes if partition.name in node.partitions]
        sizing = JobSizing(partition, request.job_in(partition.name), conf, nodes)
        places = PartitionPlaces(partition, nodes, sizing, occupancy, access.names_of)
        all_terms.append(PartitionTerms(partition, places, request.queues.override(partition.name), limits))

    qos_of_jobs = defaultdict(set)
    for tally in reported:
        for name in tally.kind.queues:
            qos_of_jobs[name].add(tally.kind.qos)
    members = SlurmMembers(limits, tree, all_terms, answers.non_default_accounts, qos_of_jobs, runner.people)
    builder = SlurmQueueBuilder(limits, members, access, list(_doubts(answers)))
    return tuple(map(builder.queue, all_terms)), members, all_terms


def _nodes_of_working_partitions(answers: _SlurmAnswers) -> dict[str, set[str]]:
    working = (partition.name for partition in answers.partitions if partition.starts_jobs)
    return {name: {each.node.name for each in answers.nodes if name in each.partitions} for name in working}


def _reservations(output: Output, now: float, privacy: Privacy, notices: Notices) -> SlurmReservations:
    found = notices.attempt(output, "reservations are unknown", read_reservations, now, notices)
    if found and privacy.hides_reservations:
        notices.append(privacy.notice_on_reservations())
        return found._replace(listed=None, is_complete=False)
    return found or NOT_KNOWN


def _resources_of_jobs(partitions: Sequence[Partition], request: Request) -> tuple[set[str], set[str]]:
    """Those that reference jobs take, and those of them whose use squeue does not show."""
    taken = {tres.CPU, tres.NODE, tres.BILLING, tres.MEM}
    if any(each.sharing.unit is AllocationUnit.NODE or request.job_in(each.name).gpus for each in partitions):
        taken.add(tres.GPU)
    listed = {tres.CPU, tres.NODE, tres.BILLING} if _billing_is_cpus(partitions) else {tres.CPU, tres.NODE}
    return taken, taken - listed


def _billing_is_cpus(partitions: Sequence[Partition]) -> bool:
    return not any(partition.billing_weights for partition in partitions)


def _doubts(answers: _SlurmAnswers) -> Iterator[Doubt]:
    yield from cluster_doubts(answers.conf)
    if not answers.reservations.is_complete:
        yield Doubt("there could be a reservation that we cannot see", "reservations")
