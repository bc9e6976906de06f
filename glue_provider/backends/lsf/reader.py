"""An LSF cluster's answers, put together."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Optional

from glue_provider.backends.base import Request
from glue_provider.backends.lsf.commands import name_lists, tables
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.running import LsfCommands, or_else
from glue_provider.backends.lsf.doubts import doubts_about_parameters
from glue_provider.backends.lsf.jobs import forgeries, pending
from glue_provider.backends.lsf.jobs.listing import LsfJobListing, SlotsByHost
from glue_provider.backends.lsf.limits import busers
from glue_provider.backends.lsf.limits.lsb_resources import ResourceLimits, read_listing, read_resource_limits
from glue_provider.backends.lsf.nodes import hosts
from glue_provider.backends.lsf.nodes.resources import read_resources
from glue_provider.backends.lsf.queues import access
from glue_provider.backends.lsf.queues.builder import LsfQueueBuilder, SiteRules
from glue_provider.backends.lsf.queues.definitions import LsfQueue, SlotCounts, read_queues, read_use
from glue_provider.backends.lsf.queues.res_req import UNIT_SETTING, ResReq, SizeUnit, read_requirements
from glue_provider.backends.lsf.reservations import LsfReservations, read_reservations
from glue_provider.backends.lsf.settings import LsfParameters, LsfProduct, pending_caps, read_parameters, read_product
from glue_provider.backends.shared.members import unix_owners, users_on_access_lists, with_members
from glue_provider.common.notices import JOBS_HIDDEN, Notice
from glue_provider.common.text import counted
from glue_provider.model import Detail, Details, Doubt, Member, Owner, Snapshot
from glue_provider.runner import Runner

_JOBS, _REASONS, _ARRAYS = "bjobs -u all -w", "bjobs -u all -p -w", "bjobs -u all -A -w"
# Only IBM's LSF has these. We do not count what they list.
_UNCOUNTED_LISTINGS = {"bresources -g": "guaranteed resource pools", "bhpart": "host partitions"}


def read(runner: Runner, request: Request) -> Snapshot:
    commands = LsfCommands(runner)
    notices = commands.notices
    product = commands.read("lsid", read_product)
    # Without -X, IBM's bhosts prints one row for a condensed group. The others refuse the option.
    expands_groups = product.is_ibm and commands.offers("bhosts -w -X")
    bhosts = "bhosts -w -X" if expands_groups else "bhosts -w"
    commands.start("bqueues -l", bhosts, "lshosts -w", "lsload -w", "bmgroup -r -w", "bugroup -r -w")
    commands.start_optional("busers -w all", "bparams -l", "brsvs", "blimits -c", *_UNCOUNTED_LISTINGS)

    # The counts come before the jobs, so that a job that ends meanwhile does not look forged.
    queues = commands.read("bqueues -l", read_queues)
    user_rows = _user_rows(commands)
    commands.start(_JOBS)
    reasons = _reasons(commands, queues, request.details)

    batch = _batch_hosts(commands, expands_groups)
    described = commands.read("lshosts -w", hosts.read_static_hosts, notices)
    measured = commands.read("lsload -w", hosts.read_measured_hosts, notices)
    all_hosts = hosts.join(batch, described, measured, product)
    host_groups = commands.read("bmgroup -r -w", tables.groups, "HOSTS")
    user_groups = commands.read("bugroup -r -w", tables.groups, "USERS")
    user_limits = busers.UserLimits(user_rows or {}, user_groups)
    per_cpu_limits = user_limits.in_column("JL/P")

    limited_queues = {queue.name for queue in queues if queue.limits_each_host}
    limits_users = bool(per_cpu_limits) or any(host.slots_per_user is not None for host in batch.values())
    listing = LsfJobListing(runner, reasons, SlotsByHost(all_hosts, limited_queues, limits_users))
    commands.read(_JOBS, listing.read, notices)
    jobs_hidden = _jobs_are_hidden(queues, listing, runner.people.me)
    forged = forgeries.remove_forged_rows(listing, queues, user_rows, lambda: _use_of_queues(commands))
    tallies = () if jobs_hidden else listing.tallies()

    now = datetime.fromtimestamp(runner.now, runner.zone)
    parameters = commands.read_limits("bparams -l", "the settings of lsb.params", read_parameters) or LsfParameters()
    reservations = commands.read_limits("brsvs", "reservations", read_reservations, now)
    unit = _unit(request, parameters, product)
    requirements = {queue.name: read_requirements(queue.settings.get("RES_REQ", ""), unit) for queue in queues}
    cluster = LsfCluster(
        product=product,
        now=now,
        queues={queue.name: queue for queue in queues},
        requirements=requirements,
        hosts=all_hosts,
        described_hosts=described,
        host_groups=host_groups,
        gateways=request.submit_hosts,
        parameters=parameters,
        resources=read_resources(commands, _resources_named(queues, requirements, request), request.details),
        reservations=reservations or LsfReservations(),
        per_cpu_limits=per_cpu_limits,
        slot_limits=user_limits.in_column("MAX"),
        host_use=listing.host_use,
        tallies=tallies,
        jobs_hidden=jobs_hidden,
        user_rows=user_rows,
    )
    nodes = {name: hosts.node_of(host, cluster.reservations.idle_slots[name]) for name, host in all_hosts.items()}
    builder = LsfQueueBuilder(cluster, _site_rules(commands, cluster, user_groups), nodes, request, runner.people)
    offered = tuple(map(builder.build, queues))
    details = _details(commands, queues, request.details)

    if user_rows is None:
        named = unix_owners(user_limits.users_in_groups, runner.people)
        everyone = [Member(owner, busers.unknown_limits(list(cluster.queues))) for owner in (Owner(), *named)]
    else:
        everyone = user_limits.members(list(cluster.queues), tallies, runner.people)
    notices.extend(filter(None, [forged, *_gaps(cluster, runner.people.me), *builder.notices()]))
    snapshot = Snapshot(
        product="lsf",
        version=product.version,
        taken_at=runner.now,
        queues=offered,
        nodes=tuple(nodes.values()),
        jobs=tallies,
        jobs_hidden=jobs_hidden,
        members=tuple(member for member in everyone if member.owner.user),
        other_people=tuple(member for member in everyone if not member.owner.user),
        reservations=None if reservations is None and commands.offers("brsvs") else tuple(cluster.reservations.listed),
        details=details,
        notices=tuple(notices),
    )
    return with_members(snapshot, unix_owners(users_on_access_lists(offered), runner.people))


def _batch_hosts(commands: LsfCommands, expands_groups: bool) -> dict[str, hosts.BatchHost]:
    def plain() -> dict[str, hosts.BatchHost]:
        return commands.read("bhosts -w", hosts.read_batch_hosts, commands.notices)

    if not expands_groups:
        return plain()
    return commands.read("bhosts -w -X", or_else(hosts.read_batch_hosts, plain), commands.notices)


def _user_rows(commands: LsfCommands) -> Optional[dict[str, busers.BusersRow]]:
    """With -w, busers also shows the limits on waiting jobs."""
    loss = "limits on users and groups are unknown"

    def plain() -> Optional[dict[str, busers.BusersRow]]:
        return commands.attempt("busers all", loss, busers.read_user_rows, commands.notices)

    if not commands.offers("busers -w all"):
        return plain()
    parser = or_else(busers.read_user_rows, plain) if commands.offers("busers all") else busers.read_user_rows
    return commands.attempt("busers -w all", loss, parser, commands.notices)


def _reasons(commands: LsfCommands, queues: Sequence[LsfQueue], wanted: Detail) -> pending.LsfPendingReasons:
    has_waiting_jobs = any(queue.use is None or queue.use.pending for queue in queues)
    if Detail.WAITING in wanted or (has_waiting_jobs and commands.offers(_REASONS)):
        return (
            commands.attempt(_REASONS, "why jobs wait is unknown", pending.read_reasons) or pending.LsfPendingReasons()
        )
    return pending.LsfPendingReasons()


def _use_of_queues(commands: LsfCommands) -> Mapping[str, SlotCounts]:
    if not commands.offers("bqueues -w"):
        return {}
    return commands.attempt("bqueues -w", "jobs that have just started may be left out", read_use) or {}


def _jobs_are_hidden(queues: Sequence[LsfQueue], listing: LsfJobListing, me: str) -> bool:
    if any(heading.user != me for heading in listing.rows):
        return False
    counts = [queue.use for queue in queues if queue.use]
    own_started = sum(rows.slots for heading, rows in listing.rows.items() if heading.is_started)
    # Our own waiting jobs may take any number of slots, so with some of those only started slots can tell.
    ours_wait = any(not heading.is_started for heading in listing.rows)
    others_wait = not ours_wait and any(use.pending for use in counts)
    return others_wait or sum(use.started for use in counts) > own_started


def _unit(request: Request, parameters: LsfParameters, product: LsfProduct) -> SizeUnit:
    name = request.batch.env.get(UNIT_SETTING) or parameters.values.get(UNIT_SETTING, "")
    return SizeUnit(name if re.fullmatch("[KMGTPE]B?", name.upper()) else "MB", applies_to_maxima=product.is_ibm)


def _resources_named(queues: Sequence[LsfQueue], requirements: Mapping[str, ResReq], request: Request) -> set[str]:
    """By conditions and reservations, apart from what `lshosts -w` shows."""
    names: set[str] = set()
    for queue in queues:
        own = requirements[queue.name]
        names.update(own.selection.names, own.reserved, queue.thresholds.values)
        if request.job_in(queue.name).memory:
            names.add("mem")
    return names - hosts.FIXED_VALUES


def _site_rules(commands: LsfCommands, cluster: LsfCluster, user_groups: name_lists.Groups) -> SiteRules:
    counts = [queue.use for queue in cluster.queues.values()]
    pending_slots = None if None in counts else sum(use.pending for use in counts if use)
    caps, doubts = pending_caps(cluster.parameters, cluster.product, pending_slots)
    doubts += doubts_about_parameters(cluster.parameters.values)
    sections = commands.read_limits("blimits -c", "the limits of lsb.resources", read_resource_limits)
    for command, what in _UNCOUNTED_LISTINGS.items():
        if commands.read_limits(command, what, read_listing):
            doubts.append(Doubt(f"`{command}` lists {what}", command.split()[0]))
    divided_groups: Optional[name_lists.Groups] = {}
    is_needed = any(access.depends_on_shares_of_groups(queue, user_groups) for queue in cluster.queues.values())
    if is_needed and commands.offers("bugroup -l"):
        divided_groups = commands.attempt("bugroup -l", "shares within groups are unknown", access.read_divided_groups)
    resource_limits = ResourceLimits(sections or (), list(cluster.queues), user_groups)
    return SiteRules(user_groups, divided_groups, resource_limits, caps, [*doubts, *commands.doubts])


def _details(commands: LsfCommands, queues: Sequence[LsfQueue], wanted: Detail) -> Details:
    throttles = None
    if Detail.ARRAYS in wanted:
        throttles = commands.attempt(_ARRAYS, "array limits are unknown", pending.read_throttles)
    shares = (share for queue in queues for share in queue.fair_shares)
    return Details(throttles or (), tuple(shares))


def _gaps(cluster: LsfCluster, me: str) -> Iterator[Notice]:
    """Where the commands disagree, as they do when one of them was cut between two rows."""
    if cluster.jobs_hidden:
        message = f"`bqueues` counts jobs that `bjobs` does not show to {me}, so job counts are unknown"
        yield Notice(JOBS_HIDDEN, message, "lower SECURE_JOB_INFO_LEVEL, or make that account an LSF administrator")
    undescribed = [name for name, host in cluster.hosts.items() if host.is_working and not host.static.values]
    if undescribed:
        lacking = f"{counted(len(undescribed), 'host')} that `bhosts` lists, such as {undescribed[0]}"
        yield Notice("hosts-undescribed", f"`lshosts -w` lacks {lacking}, so their CPUs are unknown")
    words = (word for queue in cluster.queues.values() for word in queue.words("HOSTS"))
    for group in sorted(
        {name_lists.name_in(word) for word in words if word.endswith("/")} - cluster.host_groups.keys()
    ):
        message = f"a queue uses the host group {group}, but `bmgroup -r -w` does not list it"
        yield Notice("host-group-missing", message, "name its hosts in queues.overrides.QUEUE.nodes")
