"""The caps that hold for everyone in a queue: its own, those of lsb.params, and those that follow from span[]."""

from collections.abc import Iterator
from typing import Optional

from glue_provider.backends.lsf.commands import tables
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.busers import STARTED_SLOTS, BusersLimits, BusersRow
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.settings import PENDING_LIMITS
from glue_provider.backends.shared.cap_use import with_use
from glue_provider.model import CPUS, JOBS, Cap, Counted, Measure, Names, Scope


def caps_of_queue(queue: LsfQueue, cluster: LsfCluster) -> Iterator[Cap]:
    """Its JL/U and MAX."""
    own, limits = frozenset({queue.name}), queue.limits
    if isinstance(limits.user_running_jobs, int):
        cap = Cap(Scope.USER, STARTED_SLOTS, limits.user_running_jobs, "queue", "JL/U", own)
        if cluster.jobs.are_hidden and cluster.busers.was_read and queue.use:
            # At worst, a user's slots are all in this queue.
            rows = cluster.busers.user_rows
            cap = with_use(cap, {user: min(row.use.started, queue.use.started) for user, row in rows.items()})
        yield cap
    if isinstance(limits.running_jobs, int):
        used = queue.use.started if queue.use else None
        yield Cap(Scope.QUEUE, STARTED_SLOTS, limits.running_jobs, "queue", "MAX", own, used=used)


def pending_caps(cluster: LsfCluster) -> Iterator[Cap]:
    """The whole cluster refuses new jobs while one of these caps is reached."""
    counts = [queue.use for queue in cluster.queues.values()]
    pending_slots = None if None in counts else sum(use.pending for use in counts if use)
    for name in PENDING_LIMITS:
        limit = tables.limit_or_unknown(cluster.parameters.values.get(name, "-"))
        if isinstance(limit, int):
            counts_slots = name == "MAX_PEND_SLOTS" or cluster.product.counts_pending_slots_as_jobs
            # With fewer slots waiting than the limit there are fewer jobs too, even if bjobs hides them.
            is_far_below = pending_slots is not None and pending_slots < limit
            used = pending_slots if counts_slots or is_far_below else None
            measure = Measure(Counted.QUEUED, CPUS if counts_slots else JOBS)
            yield Cap(Scope.SITE, measure, limit, "the cluster", name, used=used)


def span_caps(span: int, busers: BusersLimits) -> Iterator[Cap]:
    """A MAX of a user or a group that is less than `span` lets no such job start."""

    def is_too_low(row: BusersRow) -> bool:
        return row.limits.get("MAX", span) < span

    def cap(scope: Scope, holder: str, owners: Optional[Names], exempt: Names) -> Cap:
        setting = f"usable slots (MAX is less than the {span} that span[] needs)"
        return with_use(Cap(scope, STARTED_SLOTS, 0, holder, setting, owners=owners, exempt=exempt), {})

    if users := frozenset(user for user, row in busers.user_rows.items() if is_too_low(row)):
        yield cap(Scope.USER, "user", Names(users), Names())
    if is_too_low(busers.default):
        yield cap(Scope.USER, "user", None, Names(frozenset(busers.user_rows)))
    for group, row in busers.group_rows.items():
        if is_too_low(row):
            yield cap(Scope.GROUP, f"group {group}", *busers.groups[group].owners_and_exempt())
