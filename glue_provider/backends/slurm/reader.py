"""Slurm's answers, put together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.base import Request
from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.backends.shared.members import unix_owners, users_on_access_lists, with_members
from glue_provider.backends.shared.notices import Notices
from glue_provider.backends.slurm.commands import argv, squeue, tres
from glue_provider.backends.slurm.doubts import cluster_doubts
from glue_provider.backends.slurm.jobs.listing import SlurmJobs
from glue_provider.backends.slurm.jobs.priorities import with_priorities
from glue_provider.backends.slurm.jobs.running import SlurmRunningRequests
from glue_provider.backends.slurm.limits.accounting import AccountingQuery
from glue_provider.backends.slurm.limits.accounts import AccountTree
from glue_provider.backends.slurm.limits.caps import CapMaker
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.default_accounts import non_default_accounts
from glue_provider.backends.slurm.limits.licences import read_licences
from glue_provider.backends.slurm.limits.members import SlurmMembers
from glue_provider.backends.slurm.limits.records import Associations, SlurmAccounting
from glue_provider.backends.slurm.limits.relative import in_absolute_figures
from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.limits.usage import Usage, read_usage
from glue_provider.backends.slurm.nodes import SlurmNode, read_nodes, with_gpus_of_jobs
from glue_provider.backends.slurm.queues.access import SlurmAccess
from glue_provider.backends.slurm.queues.builder import SlurmQueueBuilder
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition, read_partitions
from glue_provider.backends.slurm.reference_job.asked import PlacesByRequest, further_resources
from glue_provider.backends.slurm.reference_job.builder import SlurmJobBuilder
from glue_provider.backends.slurm.reference_job.occupancy import SlurmOccupancy
from glue_provider.backends.slurm.reference_job.options import JobOptions
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.backends.slurm.reference_job.size import JobSizing
from glue_provider.backends.slurm.reservations import NOT_KNOWN, SlurmReservations, read_reservations
from glue_provider.backends.slurm.rivals.builder import SlurmRivals
from glue_provider.backends.slurm.rivals.waiting import SlurmWaitingJobs
from glue_provider.backends.slurm.settings import Privacy, SlurmConf, read_conf
from glue_provider.model import Detail, Details, Doubt, JobState, JobTally, Overtaking, Owner, Queue, Snapshot
from glue_provider.runner import Output, Runner


class _SlurmAnswers(NamedTuple):
    """All that Slurm says, except for its jobs."""

    conf: SlurmConf
    privacy: Privacy
    partitions: list[Partition]
    nodes: list[SlurmNode]
    reservations: SlurmReservations
    accounting: SlurmAccounting
    non_default_accounts: set[tuple[str, str]]


def read(runner: Runner, request: Request) -> Snapshot:
    notices = Notices()
    conf_output, reservation_output = runner.start(*argv.CONF), runner.start(*argv.RESERVATIONS, optional=True)
    conf = conf_output.parse(read_conf)
    # squeue takes longest, so the rest is done meanwhile.
    job_output = runner.start(*squeue.command(runner.secret, conf.release))
    answers = _ask(runner, request, conf, reservation_output, notices)

    waiting = SlurmWaitingJobs(conf, _nodes_of_working_partitions(answers), runner.now)
    gpu_partitions = [name for node in answers.nodes if node.resources.gpus for name in node.partitions]
    chooser = JobChooser(request, runner.now, conf.enforces_associations)
    jobs = SlurmJobs(runner, gpu_partitions, waiting, _running_requests(runner, request, answers, chooser, notices))
    job_output.parse(jobs.read, notices)
    answers = answers._replace(
        nodes=[with_gpus_of_jobs(each, jobs.gpus_by_node[each.node.name]) for each in answers.nodes]
    )
    nodes = tuple(each.node for each in answers.nodes)
    tallies = jobs.tallies.results()
    jobs.tallies.clear()  # a large site needs the memory back
    jobs_hidden = answers.privacy.hides_jobs(tallies, nodes)
    if jobs_hidden:
        notices.append(answers.privacy.notice_on_jobs())
    details = Details(jobs.throttles.results())
    if Detail.WAITING in request.details:
        details = with_priorities(details, runner, conf, notices)

    occupancy = SlurmOccupancy(answers.partitions, answers.nodes, None if jobs_hidden else jobs.allocations)
    limits = _cluster_limits(answers, occupancy, chooser, waiting, runner, notices)
    queues, members, terms = _queues_and_members(answers, limits, occupancy, chooser, tallies, runner, request)
    rivals = SlurmRivals(waiting, terms, queues, runner.now)
    snapshot = Snapshot(
        product="slurm",
        version=conf.version,
        taken_at=runner.now,
        queues=tuple(map(rivals.with_backfill_caps, queues)),
        nodes=nodes,
        jobs=() if jobs_hidden else tallies,
        rivals=tuple(rivals.rivals(request.vo_of)),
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
        usual_jobs=chooser.to_remember(),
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
    non_default = set()
    if conf.enforces_limits and accounting.associations and not accounting.notices:  # slurmdbd has answered
        non_default = non_default_accounts(accounting.associations, runner, request.vo_of, notices)
    return _SlurmAnswers(conf, privacy, partitions, nodes, reservations, accounting, non_default)


def _running_requests(
    runner: Runner, request: Request, answers: _SlurmAnswers, chooser: JobChooser, notices: Notices
) -> SlurmRunningRequests:
    conf = answers.conf
    exclusions: Optional[dict[str, str]] = {}
    could_learn = any(vo.job is None for vo in request.vos) and any(each.node.used_cpus for each in answers.nodes)
    if could_learn and conf.release < squeue.FIRST_WITH_EXCLUDED_NODES:
        output = runner.start(*squeue.command_for_exclusions(runner.secret), optional=True)
        exclusions = notices.attempt(output, "no usual job is learned now", squeue.exclusions, runner.secret)
    return SlurmRunningRequests(chooser, conf, answers.partitions, answers.nodes, exclusions)


def _cluster_limits(
    answers: _SlurmAnswers,
    occupancy: SlurmOccupancy,
    chooser: JobChooser,
    waiting: SlurmWaitingJobs,
    runner: Runner,
    notices: Notices,
) -> ClusterLimits:
    """What the reference jobs take decides which further commands are needed."""
    conf, partitions = answers.conf, answers.partitions
    names = [partition.name for partition in partitions]
    requests = {each.request for name in names for each in (chooser.for_anyone(name), *chooser.for_vos(name).values())}
    further = {name for each in requests for name in further_resources(JobOptions.of(each))}
    licences = None
    if any(JobOptions.of(each).licences for each in requests):
        output, reserved = runner.start(*argv.LICENCES, optional=True), answers.reservations.licences
        licences = notices.attempt(output, "licences are unknown", read_licences, reserved, waiting.licences)

    billing_is_cpus = not any(partition.billing_weights for partition in partitions)
    usage = Usage()
    if conf.enforces_limits:
        taken = {tres.CPU, tres.NODE, tres.BILLING, tres.MEM, *further}
        takes_nodes = any(each.sharing.unit is AllocationUnit.NODE for each in partitions)
        if takes_nodes or any(each.gpus or JobOptions.of(each).exclusive for each in requests):
            taken.add(tres.GPU)
        listed = {tres.CPU, tres.NODE, tres.BILLING} if billing_is_cpus else {tres.CPU, tres.NODE}
        usage = read_usage(runner, answers.accounting, taken, taken - listed, notices)
    caps = CapMaker(usage, occupancy, conf, billing_is_cpus, further)
    return ClusterLimits(conf, answers.accounting, partitions, caps, licences or {})


def _queues_and_members(
    answers: _SlurmAnswers,
    limits: ClusterLimits,
    occupancy: SlurmOccupancy,
    chooser: JobChooser,
    tallies: Sequence[JobTally],
    runner: Runner,
    request: Request,
) -> tuple[tuple[Queue, ...], SlurmMembers, list[PartitionTerms]]:
    tree = AccountTree((answers.accounting.associations or Associations()).accounts)
    access = SlurmAccess(answers.conf, tree, runner.people)
    all_terms = []
    for partition in answers.partitions:
        nodes = [node for node in answers.nodes if partition.name in node.partitions]
        choice = chooser.for_anyone(partition.name)
        sizing = JobSizing(partition, choice.request, answers.conf, nodes)
        places = PartitionPlaces(partition, nodes, sizing, occupancy, access.names_of)
        by_request = PlacesByRequest(places, limits)
        for_anyone = SlurmJobBuilder(choice, by_request.of(choice.request) if choice.gateway else places, limits)
        terms = PartitionTerms(places, for_anyone, request.queues.override(partition.name), limits)
        for vo, choice in chooser.for_vos(partition.name).items():
            terms.add_vo(vo, SlurmJobBuilder(choice, by_request.of(choice.request), limits))
        all_terms.append(terms)

    listed_qos = defaultdict(set)
    for tally in tallies:
        if request.details or tally.kind.state is JobState.WAITING:
            for name in tally.kind.queues:
                listed_qos[name].add(tally.kind.qos)
    # This machine may not know a member's group, which their jobs show.
    owners = {tally.kind.owner for tally in tallies}
    by_jobs = {(owner.user, owner.account): request.vo_of(owner) for owner in owners}

    def vo_of(owner: Owner) -> str:
        return request.vo_of(owner) or by_jobs.get((owner.user, owner.account), "")

    members = SlurmMembers(limits, tree, all_terms, answers.non_default_accounts, listed_qos, runner.people, vo_of)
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


def _doubts(answers: _SlurmAnswers) -> Iterator[Doubt]:
    yield from cluster_doubts(answers.conf)
    if not answers.reservations.is_complete:
        yield Doubt("there could be a reservation that we cannot see", "reservations")
