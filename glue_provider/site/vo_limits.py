"""The limits of a VO whose members can each have other ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from glue_provider.model import (
    JOBS,
    LIMIT_NAMES,
    NO_LIMIT,
    UNKNOWN,
    UNLIMITED,
    Cap,
    Counted,
    CpuRules,
    Limit,
    Limits,
    Owner,
    Scope,
    Sourced,
)
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import CapFilter, Conditions
from glue_provider.site.limits import Bounds, bounds_of, under_cpu_rules
from glue_provider.site.sharing import Applicant

_JOINT_LIMITS = {"running_jobs": (Counted.RUNNING, Counted.STARTED), "total_jobs": (Counted.TOTAL,)}

_Ability = tuple[bool, bool]  # whether a member can submit jobs, and whether they can run


class _JointCaps(NamedTuple):
    """The caps on jobs that some users of one group and account share."""

    owner: Owner  # without a user
    ability: _Ability  # under their own caps
    caps: tuple[Cap, ...]


class _MemberCaps(NamedTuple):
    """What the own caps of a cohort's members come to."""

    bounds: list[tuple[Bounds, int]]  # each with the number of members who have them
    joint: list[_JointCaps]


class _Voters(NamedTuple):
    """The members of one cohort."""

    applicant: Applicant
    members_with: Counter[Limits]  # how many have each set of limits


class VoLimits:
    """A VO has the limits of its typical member: one privileged or restricted user does not speak for it."""

    def __init__(self) -> None:
        self._sum_up = cache(_sum_up)

    def of(self, applicants: Sequence[Applicant], cpu_rules: CpuRules) -> Limits:
        voters = _most_able([_Voters(each, self._limits_of_members(each, cpu_rules)) for each in applicants])
        limits = _typical_limits(voters)
        ability = _ability(limits.total_jobs, limits.running_jobs)
        for name, kinds in _JOINT_LIMITS.items():
            limits = limits.tightened({name: _most_jobs_together(self._joint_caps(voters, ability, kinds))})
        return limits

    def _limits_of_members(self, applicant: Applicant, cpu_rules: CpuRules) -> Counter[Limits]:
        members_with: Counter[Limits] = Counter()
        for bounds, members in self._member_caps(applicant).bounds:
            members_with[_limits_of_member(applicant.conditions, under_cpu_rules(bounds, cpu_rules))] += members
        return members_with

    def _joint_caps(
        self, voters: Iterable[_Voters], ability: _Ability, kinds: Sequence[Counted]
    ) -> Iterator[list[tuple[Cap, str]]]:
        """For each group and account with members of this ability, in each queue: its caps, each with its share."""
        for applicant, _ in voters:
            in_each_queue = _joint_caps_by_queue(applicant, kinds)
            for owner, own_ability, caps in self._member_caps(applicant).joint:
                if own_ability >= ability:
                    own = [cap for cap in caps if cap.measure.counted in kinds]
                    for of_cohort in in_each_queue:
                        yield [(cap, cap.share_of(owner)) for cap in (*of_cohort, *own)]

    def _member_caps(self, applicant: Applicant) -> _MemberCaps:
        """All queues that no member's cap names have the same, so the members are gone through once for those."""
        cohort, cap_filter = applicant.cohort, applicant.conditions.cap_filter
        return self._sum_up(cohort, cap_filter._replace(queues=cap_filter.queues & cohort.capped_queues))


def _sum_up(cohort: Cohort, cap_filter: CapFilter) -> _MemberCaps:
    members_with: Counter[tuple[tuple[str, Sourced], ...]] = Counter()
    joint: dict[_JointCaps, None] = {}
    for member in cohort.members:
        caps = cap_filter.in_force(member)
        bounds = bounds_of(caps)
        members_with[tuple(bounds.items())] += 1
        ability = _ability(bounds.get("total_jobs", NO_LIMIT).value, bounds.get("running_jobs", NO_LIMIT).value)
        joint[_JointCaps(member.owner._replace(user=""), ability, tuple(filter(_is_joint, caps)))] = None
    return _MemberCaps([(dict(bounds), members) for bounds, members in members_with.items()], list(joint))


def _joint_caps_by_queue(applicant: Applicant, kinds: Sequence[Counted]) -> list[list[Cap]]:
    """A routing queue holds what all the queues behind it hold, and also keeps the jobs that they have no room for."""
    conditions = applicant.conditions
    joint = [cap for cap in conditions.caps if _is_joint(cap) and cap.measure.counted in kinds]
    if not conditions.reachable:
        return [joint]
    of_server = [cap for cap in joint if cap.queues is None]
    found = []
    for queue in conditions.reachable:
        own = [cap for cap in queue.caps_on(applicant.cohort.example) if _is_joint(cap) and cap.queues is not None]
        if not queue.routes_to:
            found.append([*of_server, *(cap for cap in own if cap.measure.counted in kinds)])
        elif Counted.TOTAL in kinds:  # all its own jobs wait
            found.append([*of_server, *(cap for cap in own if cap.measure.counted.refuses_jobs)])
    return found


def _is_joint(cap: Cap) -> bool:
    return cap.measure.resource == JOBS and cap.scope not in (Scope.USER, Scope.SITE)


def _limits_of_member(conditions: Conditions, own_bounds: Bounds) -> Limits:
    limits, bounds = conditions.limits, bounds_of(conditions.caps)
    # A cap on the user can be above the queue's usual one, which it then replaces.
    if "user_running_jobs" in bounds:
        limits = limits.updated({"user_running_jobs": bounds["user_running_jobs"]})
    elif "user_running_jobs" in own_bounds and limits.user_running_jobs is not UNKNOWN:
        limits = limits.updated({"user_running_jobs": own_bounds["user_running_jobs"]})
    return limits.tightened(bounds).tightened(own_bounds)


def _most_able(everyone: Sequence[_Voters]) -> list[_Voters]:
    """Members who cannot run jobs here, or cannot even submit them, speak for their VO only if no other member can."""
    abilities = {each: _ability(each.total_jobs, each.running_jobs) for _, limits in everyone for each in limits}
    best = max(abilities.values())
    found = []
    for applicant, members_with in everyone:
        if able := {limits: members for limits, members in members_with.items() if abilities[limits] == best}:
            found.append(_Voters(applicant, Counter(able)))
    return found


def _ability(total_jobs: Limit, running_jobs: Limit) -> _Ability:
    return total_jobs != 0, total_jobs != 0 and running_jobs != 0


def _typical_limits(everyone: Iterable[_Voters]) -> Limits:
    """Members with the same terms first agree on one set of limits, and then vote together.

    Otherwise 100 members whose own caps all differ would lose against 2 members with a special wall time.
    """
    with_same_terms: dict[Limits, Counter[Limits]] = defaultdict(Counter)
    for applicant, members_with in everyone:
        with_same_terms[_limits_of_member(applicant.conditions, {})].update(members_with)
    votes: Counter[Limits] = Counter()
    for members_with in with_same_terms.values():
        votes[_winner(members_with)] += sum(members_with.values())
    return _winner(votes)


def _winner(votes: Counter[Limits]) -> Limits:
    most = max(votes.values())
    return min((limits for limits, number in votes.items() if number == most), key=_looseness)


def _looseness(limits: Limits) -> list[tuple[bool, float]]:
    """Settles a tied vote by the first limit that differs: a number comes first, then UNKNOWN, then UNLIMITED."""
    values = [limits.sourced(name).value for name in LIMIT_NAMES]
    return [(limit is UNLIMITED, limit if isinstance(limit, int) else math.inf) for limit in values]


def _most_jobs_together(caps_of_each: Iterable[Sequence[tuple[Cap, str]]]) -> Sourced:
    """Each group or account in turn takes as many jobs as its caps allow, and so uses them up."""
    left: dict[tuple[Cap, str], int] = {}
    total = 0
    sources: dict[str, None] = {}
    for shares in caps_of_each:
        if not shares:
            return NO_LIMIT
        before = [left.get((cap, share), cap.limit) for cap, share in shares]
        jobs = min(before)
        smallest, _ = shares[before.index(jobs)]
        for share, amount in zip(shares, before):
            left[share] = amount - jobs
        total += jobs
        sources[smallest.source] = None
    named = list(sources)
    return Sourced(total, " and ".join(named) if len(named) < 4 else f"the sum of {len(named)} limits like {named[0]}")
