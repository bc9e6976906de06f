"""Limits that name one user, such as `max_run = [u:alice=5]`. They belong to that member, and not to the queues."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.caps import on_entry, when_routed
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.queues.states import is_routing
from glue_provider.backends.pbs.reference_job.choices import PbsJobChoices
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.model import Cap, JobTally, Member, Owner
from glue_provider.runner.people import People


def named_users(limits: PbsLimits, choices: PbsJobChoices, jobs: PbsJobs, people: People) -> tuple[Member, ...]:
    """A limit outlives its user's account, so these need not exist."""
    caps: dict[str, list[Cap]] = defaultdict(list)
    for rules in limits.all:
        for user in rules.names_with_caps("u"):
            own = rules.caps_naming("u", user)
            caps[user] += on_entry(own) if is_routing(rules.record) else own
    for user, cap in _server_caps_when_routed(limits, choices, jobs, people):
        caps[user].append(cap)
    return tuple(Member(Owner(user), caps=tuple(own)) for user, own in caps.items())


def _server_caps_when_routed(
    limits: PbsLimits, choices: PbsJobChoices, jobs: PbsJobs, people: People
) -> Iterator[tuple[str, Cap]]:
    """Those that are tighter for a routed job. Each applies in one routing queue, but counts the jobs of all queues."""
    routing = [name for name, rules in limits.queues.items() if is_routing(rules.record)]
    tallies: dict[str, list[JobTally]] = defaultdict(list)
    for tally in jobs.tallies:
        tallies[tally.kind.owner.user].append(tally)
    for queue in routing:
        users = limits.server.names_with_caps("u")
        groups = people.primary_groups(users) if choices.for_vos[queue] else {}
        for user in users:
            demand = choices.demand(queue, choices.request_of(queue, Owner(user, groups.get(user, ""))))
            for cap in when_routed(limits.server.caps_naming("u", user), demand):
                in_queue = replace(cap, queues=frozenset({queue}))
                yield user, in_queue if jobs.hidden else with_use(in_queue, use_by_share(cap, tallies[user]))
