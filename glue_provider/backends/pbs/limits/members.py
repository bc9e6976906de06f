"""Limits that name one user, such as `max_run = [u:alice=5]`. They belong to that member, and not to the queues."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.caps import for_routed_job, on_entry
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.limits.use import RunningJobsUse
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.pbs.reservations import VnodeClaim
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.model import Cap, Counted, JobTally, Member, Owner, Terms


def named_users(
    limits: PbsLimits, demands: Mapping[str, PbsDemand], jobs: PbsJobs, running: RunningJobsUse, now: float
) -> tuple[Member, ...]:
    """A limit outlives its user's account, so these need not exist. `demands` has those of all queues."""
    caps: dict[str, list[Cap]] = defaultdict(list)
    for rules in limits.all:
        for user in rules.names_with_caps("u"):
            own = rules.caps_naming("u", user)
            caps[user] += on_entry(own) if is_routing(rules.record) else own
    for user, cap in _server_caps_when_routed(limits, demands, jobs):
        caps[user].append(cap)

    top_jobs: dict[str, list[VnodeClaim]] = defaultdict(list)
    for claim in jobs.comments.top_jobs():
        if claim.job:
            top_jobs[claim.job.kind.owner.user].append(claim)

    def terms_of(user: str) -> Iterator[Terms]:
        """For the queues whose reference job would run into one of the user's own top jobs."""
        for queue, demand in demands.items():
            claims = [claim for claim in top_jobs[user] if claim.start < demand.end_if_started(now)]
            named = (cap for rules in limits.on_queue(queue) for cap in rules.caps_naming("u", user))
            usual = tuple(cap for cap in named if cap.measure.counted is Counted.RUNNING)
            with_claims = tuple(running.with_claims(cap, claims) for cap in usual)
            if with_claims != usual and not is_routing(limits.queues[queue].record):
                yield Terms(queue, caps=with_claims, outranks=frozenset(cap.setting for cap in usual))

    return tuple(
        Member(Owner(user), frozenset(terms_of(user) if user in top_jobs else ()), tuple(own))
        for user, own in caps.items()
    )


def _server_caps_when_routed(
    limits: PbsLimits, demands: Mapping[str, PbsDemand], jobs: PbsJobs
) -> Iterator[tuple[str, Cap]]:
    """Those that are tighter for a routed job. Each applies in one routing queue, but counts the jobs of all queues."""
    routing = {name: demand for name, demand in demands.items() if is_routing(limits.queues[name].record)}
    tallies: dict[str, list[JobTally]] = defaultdict(list)
    for tally in jobs.tallies:
        tallies[tally.kind.owner.user].append(tally)
    for user in limits.server.names_with_caps("u"):
        for cap, (queue, demand) in itertools.product(limits.server.caps_naming("u", user), routing.items()):
            if (tighter := for_routed_job(cap, demand)) != cap:
                in_queue = replace(tighter, queues=frozenset({queue}))
                yield user, in_queue if jobs.hidden else with_use(in_queue, use_by_share(cap, tallies[user]))
