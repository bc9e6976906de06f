"""An LSF cluster's answers, put together."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Optional

from glue_provider.backends.base import Request, listed_users
from glue_provider.backends.lsf import hosts, jobs, membership, reservations, tables
from glue_provider.backends.lsf.queues import LsfQueue, read_queues
from glue_provider.backends.optional import Warnings
from glue_provider.model import (
    Cap,
    Capacity,
    Details,
    Gate,
    JobTally,
    JobTotals,
    Measure,
    Names,
    Node,
    Owner,
    Queue,
    Scope,
    Snapshot,
    Terms,
    tightest,
)
from glue_provider.runner import Output, Runner

Groups = Mapping[str, Sequence[str]]


def read(runner: Runner, request: Request) -> Snapshot:
    version, from_ibm = runner.start("lsid").parse(read_identity)
    job_output = runner.start("bjobs", "-u", "all", "-w")
    queue_output = runner.start("bqueues", "-l")
    # Without -X, IBM's bhosts prints one row for a condensed group; the others refuse the option.
    expand = ("-X",) if from_ibm and runner.offers("bhosts", "-w", "-X") else ()
    batch_output = runner.start("bhosts", "-w", *expand)
    static_output, load_output = runner.start("lshosts", "-w"), runner.start("lsload", "-w")
    host_group_output, user_group_output = (runner.start(name, "-r", "-w") for name in ("bmgroup", "bugroup"))
    limit_output = runner.start("busers", "all", optional=True)

    warnings = Warnings()
    described = queue_output.parse(read_queues)
    batch = batch_output.parse(hosts.read_batch_hosts)
    static = static_output.parse(hosts.read_static_hosts)
    loads = load_output.parse(hosts.read_loads)
    host_groups = host_group_output.parse(tables.groups, "HOSTS")
    user_groups = user_group_output.parse(tables.groups, "USERS")
    reasons, details = _details(runner, warnings, described) if request.details else ({}, Details())
    tallies = job_output.parse(jobs.read_jobs, runner, reasons)
    slot_limits = warnings.attempt(limit_output, "limits on users and groups are unknown", _read_slot_limits)
    booked = _reservations(runner, warnings)

    nodes = hosts.join(batch, static, loads, booked.idle_slots if booked else {})
    jobs_hidden = _jobs_are_hidden(described, tallies, runner)
    if jobs_hidden:
        warnings.append(
            f"bqueues counts jobs that bjobs does not show to {runner.people.me}, so job counts are unknown; "
            "lower SECURE_JOB_INFO_LEVEL, or make that account an administrator"
        )
    by_name = {node.name: node for node in nodes}
    queues = tuple(_queue(queue, by_name, host_groups, user_groups, runner) for queue in described)
    return Snapshot(
        product="lsf",
        version=version,
        taken_at=runner.now,
        queues=queues,
        nodes=tuple(nodes),
        jobs=() if jobs_hidden else tallies,
        terms=_UserLimits(slot_limits or {}, user_groups).terms,
        jobs_hidden=jobs_hidden,
        members=listed_users(queues, runner, membership.resolve(user_groups, user_groups).named),
        reservations=booked.listed if booked else None,
        details=details,
        warnings=tuple(warnings),
    )


def read_identity(output: Output) -> tuple[str, bool]:
    """The version, and whether this is IBM's. A second line can hold the version of a suite."""
    text = output.text()
    banner = re.search(r"^.*(LSF|lava).*?(\d+(?:\.\d+)+)", text, re.MULTILINE | re.IGNORECASE)
    if not banner or "My cluster name is" not in text:
        raise ValueError("it does not name a version and a cluster")
    return banner[2], "lava" not in banner[0].lower()


def _read_slot_limits(output: Output) -> dict[str, Optional[int]]:
    rows = tables.rows(output, ["USER/GROUP", "MAX", "NJOBS"])
    limits = {row["USER/GROUP"].rstrip("/"): tables.slot_limit(row["MAX"]) for row in rows}
    return {name: limit if isinstance(limit, int) else None for name, limit in limits.items()}


def _reservations(runner: Runner, warnings: Warnings) -> Optional[reservations.Reservations]:
    if not runner.offers("brsvs"):
        return reservations.Reservations((), {})
    now = datetime.fromtimestamp(runner.now, runner.zone)
    output = runner.start("brsvs", optional=True)
    return warnings.attempt(output, "reservations are unknown", reservations.read_reservations, now)


def _details(runner: Runner, warnings: Warnings, queues: Sequence[LsfQueue]) -> tuple[jobs.Reasons, Details]:
    pending, arrays = (runner.start("bjobs", "-u", "all", option, "-w", optional=True) for option in ("-p", "-A"))
    reasons = warnings.attempt(pending, "why jobs wait is unknown", jobs.read_reasons)
    throttles = warnings.attempt(arrays, "array limits are unknown", jobs.read_throttles)
    return reasons or {}, Details(throttles or (), tuple(share for queue in queues for share in queue.fair_shares))


def _jobs_are_hidden(queues: Sequence[LsfQueue], tallies: Sequence[JobTally], runner: Runner) -> bool:
    if any(tally.kind.owner.user != runner.people.me for tally in tallies):
        return False
    # Our own waiting jobs may take any number of slots, so with some of those only started slots can tell.
    in_use = sum(queue.slots_in_use for queue in queues)
    ours_wait = any(tally.cpus is None for tally in tallies)
    others_wait = not ours_wait and any(queue.slots_pending for queue in queues)
    return others_wait or in_use > sum(tally.cpus or 0 for tally in tallies)


def _queue(
    queue: LsfQueue, nodes: Mapping[str, Node], host_groups: Groups, user_groups: Groups, runner: Runner
) -> Queue:
    allowed = membership.resolve(queue.hosts, host_groups)
    names = (nodes.keys() if allowed.everyone else allowed.named & nodes.keys()) - allowed.excluded
    caps = []
    if isinstance(queue.limits.running_jobs, int):
        own = frozenset({queue.name})
        limit, used = queue.limits.running_jobs, queue.slots_in_use
        caps.append(Cap(Scope.QUEUE, Measure.STARTED_CPUS, limit, "queue MAX", own, used=used))
    return Queue(
        name=queue.name,
        accepts_jobs=queue.accepts_jobs,
        starts_jobs=queue.starts_jobs,
        nodes={name: _offer(queue, nodes[name]) for name in sorted(names)},
        limits=queue.limits,
        limit_sources=queue.limit_sources,
        caps=tuple(caps),
        gates=tuple(_gates(queue.users, user_groups, runner)),
        priority=queue.priority,
        preemptable=queue.preemptable,
        ordinary=queue.name != "lost_and_found",
        totals=None if queue.slots_in_use or queue.slots_pending else JobTotals(0, 0, 0),
    )


def _offer(queue: LsfQueue, node: Node) -> Capacity:
    slots = int(tightest(node.capacity.slots, queue.slots_per_host))
    if queue.slots_per_cpu and node.capacity.cpus:
        slots = min(slots, max(int(queue.slots_per_cpu * node.capacity.cpus), 1))
    if slots == node.capacity.slots:
        return node.capacity
    # bhosts does not say whose jobs use a host: suppose this queue's, as far as it has any.
    free = min(node.capacity.free_slots, slots - min(node.used_cpus, queue.slots_in_use))
    return node.capacity._replace(slots=slots, free_slots=max(free, 0))


def _gates(words: Sequence[str], groups: Groups, runner: Runner) -> Iterator[Gate]:
    # A group that LSF does not define is a Unix group.
    unix_groups = {word.strip("~/,"): word for word in words if "/" in word and word.strip("~/,") not in groups}
    known = {**groups, **{name: runner.people.members(name) for name in unix_groups}}
    shut_out = frozenset(name for name, word in unix_groups.items() if word.startswith("~"))
    members = membership.resolve(words, known)
    if not members.everyone:
        yield Gate(allow=Names(members.named, frozenset(unix_groups) - shut_out))
    if members.excluded or shut_out:
        by_group = any(word.startswith("~") and word.strip("~/,") in known for word in words)
        yield Gate(deny=Names(members.excluded, shut_out), denies_whole_groups=by_group)


class _UserLimits:
    """The slot limits of lsb.users, which hold across queues, and a queue's own on each user."""

    def __init__(self, limits: Mapping[str, Optional[int]], groups: Groups) -> None:
        self._limits = limits
        self._group_caps = [
            Cap(Scope.GROUP, Measure.STARTED_CPUS, limit, f"group {name} MAX", owners=Names(members.named))
            for name in groups
            if (limit := limits.get(name)) is not None and not (members := membership.resolve([name], groups)).everyone
        ]

    def terms(self, queue: Queue, owner: Owner) -> Terms:
        caps = [cap for cap in self._group_caps if cap.owners and cap.owners.cover(owner)]
        own = self._limits.get(owner.user, self._limits.get("default"))
        if own is not None:
            caps.append(Cap(Scope.USER, Measure.STARTED_CPUS, own, "user MAX"))
        per_user = queue.limits.user_running_jobs
        if isinstance(per_user, int):
            caps.append(Cap(Scope.USER, Measure.STARTED_CPUS, per_user, "queue JL/U", frozenset({queue.name})))
        return Terms(queue.limits, tuple(caps))
