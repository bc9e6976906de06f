"""The estimates that still hold, as plans. OpenPBS leaves an estimate on a job that is no longer a top job."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.jobs.waiting import PbsWaitingKind
from glue_provider.backends.pbs.limits.vnodes import pools_of
from glue_provider.backends.pbs.nodes.vnodes import Vnode, by_host, part_name
from glue_provider.backends.pbs.reference_job.places import WHOLE_NODES
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.rivals.ordering import StrictOrdering, priority_of
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.model import Amounts, Plan

_LONGEST_CYCLE = 1200  # the default of sched_cycle_length


class TopJob(NamedTuple):
    kind: PbsWaitingKind
    start: float
    end: float
    exec_vnode: str
    written: float  # -math.inf if that is not shown
    priority: int  # of its queue


def current_top_jobs(jobs: PbsJobs, ordering: StrictOrdering, setup: PbsSetup, now: float) -> list[TopJob]:
    """By their start."""
    by_queues: dict[frozenset[str], list[TopJob]] = defaultdict(list)
    for kind, sums in jobs.waiting.kinds.items():
        if kind.estimate:
            _, start, exec_vnode, written = kind.estimate
            start, priority = max(start, now), priority_of(setup.queues[kind.queue])
            job = TopJob(
                kind, start, start + max(sums.shortest_wall_time, 1), exec_vnode, written or -math.inf, priority
            )
            by_queues[ordering.shares_depth(kind.queue)].append(job)
    current = []
    for group in by_queues.values():
        depth = ordering.depth_in(group[0].kind.queue)
        newest = sorted(group, key=lambda job: -job.written)[:depth]
        # A suspended job is planned for whatever the depth.
        current += [job for job in group if job.kind.shape.suspended_on or not _is_displaced(job, newest, depth)]
    return sorted(current, key=lambda job: job.start)


def _is_displaced(job: TopJob, newest: Sequence[TopJob], depth: int) -> bool:
    """Any change to a job sets its mtime, so a few seconds alone prove nothing."""

    def came_after(other: TopJob) -> bool:
        return other.written > job.written + (0 if other.priority > job.priority else _LONGEST_CYCLE)

    return len(newest) == depth and all(map(came_after, newest))


class _Share(NamedTuple):
    """What a top job is to get of one vnode."""

    job: TopJob
    amounts: Amounts


def plans_of(
    top_jobs: Sequence[TopJob], setup: PbsSetup, reservations: PbsReservations, jobs: PbsJobs
) -> Mapping[PbsWaitingKind, list[Plan]]:
    shares: dict[str, list[_Share]] = defaultdict(list)
    for job in top_jobs:
        for name, of_vnode in resources.by_vnode(job.exec_vnode).items():
            shares[name].append(_Share(job, of_vnode))
    plans: dict[PbsWaitingKind, list[Plan]] = {job.kind: [] for job in top_jobs}
    if not shares:
        return plans
    hosts, pools = by_host(setup.vnodes), pools_of(setup.vnodes, {})
    reserved = {name for claim in reservations.claims for name in claim.by_vnode}
    for vnode in setup.vnodes:
        own = shares.get(vnode.name, ())
        part = part_name(vnode, hosts[vnode.host])
        # On a vnode with a reservation, that is taken to get what running jobs free.
        takes = [each.amounts for each in own] if vnode.name in reserved else _beyond_what_is_freed(own, vnode, jobs)
        for (job, amounts), taken in zip(own, takes):
            sharing = f"{dict(job.kind.shape.resources).get('place', '')} {vnode.record.get('sharing', '')}"
            is_exclusive = "excl" in sharing and "ignore_excl" not in sharing
            plan = Plan([vnode.host], job.start, job.end, None if is_exclusive else {**taken, WHOLE_NODES: 1}, part)
            plans[job.kind].append(plan._replace(part="") if is_exclusive and "exclhost" in sharing else plan)
            if shared := [cap for resource, cap in pools.get(vnode.name, {}).items() if amounts.get(resource)]:
                sharers = {each.host for each in setup.vnodes if shared[0] in pools.get(each.name, {}).values()}
                plans[job.kind].append(Plan(sharers, job.start, job.end))
    # A job whose vnodes we could not read still keeps room under limits.
    return {job.kind: plans[job.kind] or [Plan((), job.start, job.end)] for job in top_jobs}


def _beyond_what_is_freed(shares: Sequence[_Share], vnode: Vnode, jobs: PbsJobs) -> Iterator[Amounts]:
    """What each share takes of the room that is free now. It first takes what running jobs will have given back."""
    lent: list[tuple[float, Counter[str]]] = []  # to the earlier shares, until they end
    for job, amounts in shares:
        freed = jobs.on_vnodes.freed_on(vnode, job.start)
        for end, part in lent:
            if end > job.start:
                freed -= part
        lent.append((job.end, Counter(amounts) & freed))
        yield Counter(amounts) - freed
