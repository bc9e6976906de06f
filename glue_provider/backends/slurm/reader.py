"""Slurm's answers, put together."""

from collections.abc import Iterator

from glue_provider.backends.base import Request, listed_users
from glue_provider.backends.optional import Notices
from glue_provider.backends.slurm import jobs, priorities, reservations, tres
from glue_provider.backends.slurm.accounting import Accounting, AccountingQuery
from glue_provider.backends.slurm.accounts import AccountTree
from glue_provider.backends.slurm.associations import Associations
from glue_provider.backends.slurm.caps import CapMaker
from glue_provider.backends.slurm.commands import Question
from glue_provider.backends.slurm.config import Config, read_config
from glue_provider.backends.slurm.default_accounts import passed_over
from glue_provider.backends.slurm.doubts import cluster_doubts, doubts_from_reasons
from glue_provider.backends.slurm.headcount import Headcount
from glue_provider.backends.slurm.job_owners import Folding, owners_of
from glue_provider.backends.slurm.listing import Wanted
from glue_provider.backends.slurm.nodes import SlurmNode, read_nodes
from glue_provider.backends.slurm.occupancy import Occupancy, placement_matters
from glue_provider.backends.slurm.partitions import Partition, Unit, read_partitions
from glue_provider.backends.slurm.people import Hindrances
from glue_provider.backends.slurm.places import Fitter, Layout
from glue_provider.backends.slurm.policy import Policy
from glue_provider.backends.slurm.privacy import Privacy
from glue_provider.backends.slurm.reference import Sizing
from glue_provider.backends.slurm.relative import in_absolute_figures
from glue_provider.backends.slurm.usage import Usage, read_usage
from glue_provider.model import (
    JOBS,
    AccessList,
    Cap,
    Counted,
    Detail,
    Details,
    Doubt,
    Limits,
    Measure,
    Names,
    Overtaking,
    Owners,
    Queue,
    ReferenceJob,
    Scope,
    Snapshot,
)
from glue_provider.runner import Output, Runner


def read(runner: Runner, request: Request, job_question: Question) -> Snapshot:
    """`job_question` is read last: the rest is done while squeue works."""
    cluster = _Cluster(runner, request)
    notices, tree = cluster.notices, cluster.tree
    members = Owners()
    for account, users in tree.users.items():
        members.add_with_groups(users, runner.people.primary_group, account)
    nodes = tuple(each.node for each in cluster.nodes)
    wanted = cluster.wanted_of_jobs()
    occupancy = Occupancy(cluster.partitions, cluster.nodes, None, None)
    layouts = None if wanted.allocations else cluster.layouts(occupancy)  # otherwise they depend on the jobs

    listing = job_question.parse(jobs.read_jobs, runner, wanted)
    notices += listing.notices
    jobs_hidden = cluster.privacy.hides_jobs(listing.tallies, nodes)
    if jobs_hidden:
        notices.append(cluster.privacy.notice_on_jobs())
    else:
        occupancy = Occupancy(cluster.partitions, cluster.nodes, listing.allocations, listing.tallies)

    layouts = layouts or cluster.layouts(occupancy)
    headcount = Headcount(listing.people) if listing.people and not jobs_hidden else None
    caps = CapMaker(cluster.usage, occupancy, headcount, cluster.config.keeps_budgets_safe, cluster.billing_is_cpus)
    doubts = doubts_from_reasons(tally.kind for tally in listing.tallies) if cluster.accounting.lacks_budgets else {}
    policy = Policy(
        layouts, cluster.accounting, tree, caps, cluster.config, request, Hindrances(doubts, cluster.passed_over)
    )
    queues = tuple(cluster.queue(partition, layout, policy) for partition, layout in layouts.items())
    details = Details(listing.throttles)
    if Detail.WAITING in request.details:
        details = priorities.with_priorities(details, runner, cluster.config, notices)
    return Snapshot(
        product="slurm",
        version=cluster.config.version,
        taken_at=runner.now,
        queues=queues,
        nodes=nodes,
        jobs=() if jobs_hidden else listing.tallies,
        profiles=policy.profiles([tally.kind for tally in listing.tallies] if request.details else []),
        queues_yield=True,
        overtaking=Overtaking.NEVER if cluster.config.keeps_order else Overtaking.WITHOUT_DELAY,
        jobs_hidden=jobs_hidden,
        members=_with_job_owners(members or listed_users(queues, runner), listing, cluster.names_everyone),
        members_complete=cluster.names_everyone,
        reservations=cluster.reservations.listed,
        details=details,
        notices=(*notices, *cluster.accounting.notices),
        memo=cluster.accounting.memo,
    )


def _with_job_owners(members: Owners, listing: jobs.Jobs, is_complete: bool) -> Owners:
    """The site view learns people and their groups from the tallies too, so add what those have lost."""
    if not listing.people:
        return members
    if members.lacks_groups:
        members = members.with_groups({person.user: person.group for person in listing.people})
    return members if is_complete else members | owners_of(listing.people)


class _Cluster:
    """All that Slurm says, except for its jobs."""

    def __init__(self, runner: Runner, request: Request) -> None:
        self._runner = runner
        self._request = request
        self.notices = notices = Notices()

        # Two at a time. Each command parses slurm.conf, and on a small machine more would slow squeue down.
        config_output = runner.start("scontrol", "show", "config")
        reservation_output = runner.start("scontrol", "-o", "show", "reservation", optional=True)
        self.config = config = config_output.parse(read_config)
        partition_output = runner.start("scontrol", "-a", "-o", "show", "partition")
        node_output = runner.start("scontrol", "-a", "-o", "-d", "show", "node")

        query = AccountingQuery(runner, config) if config.has_slurmdbd else None
        self.privacy = Privacy(config, runner.people.me, request.batch.sees_all_jobs)
        self.partitions = partition_output.parse(read_partitions, config, request.submit_hosts, notices)
        self.billing_is_cpus = not any(partition.billing_weights for partition in self.partitions)
        self.reservations = self._read_reservations(reservation_output)
        self.nodes = node_output.parse(read_nodes, self.reservations.holds, notices)
        accounting = query.finish(request.memo) if query else Accounting()
        self.accounting = in_absolute_figures(accounting, self.partitions, self.nodes)
        self.tree = AccountTree(self.accounting.associations or Associations())
        self.names_everyone = self.tree.names_everyone(config)
        self.usage = self._read_usage()
        self.passed_over: set[tuple[str, str]] = set()
        if config.enforces_limits and not self.accounting.notices:  # slurmdbd has answered
            self.passed_over = passed_over(self.tree, runner, request.stand_in, notices)

        self._nodes_of: dict[str, list[SlurmNode]] = {partition.name: [] for partition in self.partitions}
        for node in self.nodes:
            for name in node.partitions:
                self._nodes_of.setdefault(name, []).append(node)
        self._doubts = tuple(cluster_doubts(config))
        if not self.reservations.is_complete:
            self._doubts += (Doubt("there could be a reservation that we cannot see", "reservations"),)

    def wanted_of_jobs(self) -> Wanted:
        caps_nodes = any(resource == tres.NODE for _, resource in self.accounting.settings_in_use)
        # A cap whose use we lack is still known to be unused if its people have no jobs. That takes their tallies.
        keeps_owners = bool(self._request.details) or not self.usage.is_complete
        return Wanted(
            details=bool(self._request.details),
            allocations=caps_nodes or any(map(placement_matters, self.partitions)),
            caps_nodes=caps_nodes,
            gpu_partitions=frozenset(name for node in self.nodes if node.shape.gpus for name in node.partitions),
            capped_partitions=self._partitions_with_personal_caps(),
            folding=None if keeps_owners else Folding(self._request.stand_in, self._request.name_decides_vo),
        )

    def layouts(self, occupancy: Occupancy) -> dict[Partition, Layout]:
        fitters: dict[Sizing, Fitter] = {}
        layouts = {}
        for partition in self.partitions:
            nodes = self._nodes_of[partition.name]
            sizing = Sizing.of(partition, self._request.job_in(partition.name), self.config, nodes)
            fitter = fitters.setdefault(sizing, Fitter(sizing))
            layouts[partition] = Layout(partition, nodes, fitter, occupancy, self._attracted_by)
        return layouts

    def queue(self, partition: Partition, layout: Layout, policy: Policy) -> Queue:
        terms = policy.for_anyone(partition)
        return Queue(
            name=partition.name,
            accepts_jobs=partition.accepts_jobs,
            starts_jobs=partition.starts_jobs,
            state_source=f"State={partition.state}",
            nodes=layout.capacities,
            job=terms.job or ReferenceJob(layout.places((), (), 0)),
            limits=terms.limits or Limits(),
            cpu_rules=layout.cpu_rules,
            caps=(*terms.caps, *_max_job_count(self.config)),
            doubts=(*self._doubts, *partition.doubts, *terms.doubts),
            access_lists=(*self._lists_of_people(partition), *policy.access_lists(partition)),
            priority=partition.priority,
            preemptable=partition.preemptable,
        )

    def _partitions_with_personal_caps(self) -> frozenset[str]:
        if self.accounting.associations and self.accounting.associations.partitions:
            return frozenset(self._nodes_of)
        with_such_caps = {
            name
            for name, qos in (self.accounting.qos or {}).items()
            if any(limit.name.endswith(("PU", "PA")) for limit in qos.record.limits)
        }
        return frozenset(partition.name for partition in self.partitions if partition.qos in with_such_caps)

    def _read_reservations(self, output: Output) -> reservations.Reservations:
        loss = "reservations are unknown"
        found = self.notices.attempt(output, loss, reservations.read_reservations, self._runner.now, self.notices)
        if found and self.privacy.hides_reservations:
            self.notices.append(self.privacy.notice_on_reservations())
            return found._replace(listed=None, is_complete=False)
        return found or reservations.NOT_KNOWN

    def _read_usage(self) -> Usage:
        if not self.config.enforces_limits:
            return Usage()
        taken = {tres.CPU, tres.NODE, tres.BILLING, tres.MEM}
        for partition in self.partitions:
            if partition.sharing.unit is Unit.NODE or self._request.job_in(partition.name).gpus:
                taken.add(tres.GPU)
        listed = {tres.CPU, tres.NODE, tres.BILLING} if self.billing_is_cpus else {tres.CPU, tres.NODE}
        return read_usage(self._runner, self.accounting, taken, taken - listed, self.notices)

    def _attracted_by(self, magnet: reservations.Magnet) -> Names:
        accounts = frozenset(magnet.accounts)
        if self.config.enforces_associations:
            accounts = self.tree.with_children(accounts)
        users = frozenset(magnet.users).union(*map(self._runner.people.members, magnet.groups))
        return Names(users, frozenset(magnet.groups), accounts)

    def _lists_of_people(self, partition: Partition) -> Iterator[AccessList]:
        if partition.closed_by:
            yield AccessList(partition.closed_by, allow=Names())
        if "Groups" in partition.allowed:
            groups = partition.allowed["Groups"]
            users = frozenset(user for group in groups for user in self._runner.people.members(group))
            yield AccessList(f"AllowGroups={','.join(groups)}", allow=Names(users, frozenset(groups)))


def _max_job_count(config: Config) -> Iterator[Cap]:
    if config.get("MaxJobCount").isdigit():
        limit = int(config.get("MaxJobCount"))
        if config.release < (25, 5):  # the job that would reach the count is refused
            limit -= 1
        yield Cap(Scope.SITE, Measure(Counted.TOTAL, JOBS), limit, "", "MaxJobCount")
