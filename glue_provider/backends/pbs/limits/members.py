"""Limits that name one user, such as `max_run = [u:alice=5]`. They belong to that member, and not to the queues."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.caps import for_routed_job, on_entry
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.model import Cap, JobTally, Member, Owner


def named_users(limits: PbsLimits, demands: Mapping[str, PbsDemand], jobs: PbsJobs) -> tuple[Member, ...]:
    """A limit outlives its user's account, so these need not exist. `demands` has those of all queues."""
    caps: dict[str, list[Cap]] = defaultdict(list)
    for rules in limits.all:
        for user in rules.names_with_caps("u"):
            own = rules.caps_naming("u", user)
            caps[user] += on_entry(own) if is_routing(rules.record) else own
    for user, cap in _server_caps_when_routed(limits, demands, jobs):
        caps[user].append(cap)
    return tuple(Member(Owner(user), caps=tuple(own)) for user, own in caps.items())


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
