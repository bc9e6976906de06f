"""The limits that are published: the scheduler's, a VO's share of them, and the configuration's."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from glue_provider.model import (
    CPUS,
    JOBS,
    MEMORY,
    UNKNOWN,
    UNLIMITED,
    Cap,
    Counted,
    Limit,
    Limits,
    Scope,
    Sourced,
    is_tighter,
)
from glue_provider.site.cohorts import Cohort
from glue_provider.site.sharing import Applicant

CONFIGURATION = "configuration"

_JOINT_LIMITS = {"running_jobs": (Counted.RUNNING, Counted.STARTED), "total_jobs": (Counted.TOTAL,)}
_SIZE_LIMITS = {CPUS: "job_slots", MEMORY: "memory"}
_SETTING_AND_LIMIT = attrgetter("setting", "limit")

Bounds = Mapping[str, Sourced]  # by the names of Limits


def bounds_of(caps: Iterable[Cap]) -> dict[str, Sourced]:
    """What caps mean for one person's jobs. For example, no job can be larger than a cap on all of them."""
    found: dict[str, Sourced] = {}
    for cap in caps:
        for name in _bounded_by(cap):
            if name not in found or is_tighter(cap.limit, found[name].value):
                found[name] = Sourced(cap.limit, cap.source)
    return found


def _bounded_by(cap: Cap) -> list[str]:
    """The names of the limits."""
    kind, resource = cap.measure
    names = []
    if cap.limit == 0 and resource in (JOBS, CPUS) and cap.scope is not Scope.SITE:
        names.append("total_jobs" if kind.refuses_jobs else "running_jobs")
    if resource == JOBS and cap.scope is Scope.USER and not kind.refuses_jobs:
        names.append("user_running_jobs")
    if resource in _SIZE_LIMITS:
        names.append(_SIZE_LIMITS[resource])
    return names


class _Typical(NamedTuple):
    bounds: Bounds
    members: int  # how many can run jobs, or all if none can


class VoLimits:
    """A VO has the limits of its typical member: one privileged or restricted user does not speak for it."""

    def __init__(self) -> None:
        self._typical: dict[tuple[Cohort, frozenset[str]], _Typical] = {}
        self._joint: dict[object, Sourced] = {}

    def of(self, applicants: Sequence[Applicant]) -> Limits:
        personal = [(each, self._personal_limits(each)) for each in applicants]
        # Members who can run nothing here speak for their VO only if no other member can.
        able = [(each, limits) for each, limits in personal if 0 not in (limits.running_jobs, limits.total_jobs)]
        speakers = able or personal
        votes: Counter[Limits] = Counter()
        for applicant, limits in speakers:
            votes[limits] += self._typical_member(applicant).members
        chosen = max(votes, key=lambda each: (votes[each], -_rank(each.wall_time), -_rank(each.cpu_time)))
        together = [applicant for applicant, _ in speakers]
        return chosen.tightened({name: self._joint_limit(together, kinds) for name, kinds in _JOINT_LIMITS.items()})

    def _personal_limits(self, applicant: Applicant) -> Limits:
        conditions = applicant.conditions
        limits = conditions.limits
        bounds = bounds_of(conditions.caps)
        if "user_running_jobs" in bounds:  # a user's own limit can be above the queue's usual one
            limits = limits.updated({"user_running_jobs": bounds["user_running_jobs"]})
        return limits.tightened(bounds).tightened(self._typical_member(applicant).bounds)

    def _typical_member(self, applicant: Applicant) -> _Typical:
        cohort, conditions, _ = applicant
        key = (cohort, conditions.outranks)
        if key not in self._typical:
            self._typical[key] = _most_common_bounds(applicant)
        return self._typical[key]

    def _joint_limit(self, applicants: Sequence[Applicant], kinds: Sequence[Counted]) -> Sourced:
        def relevant(caps: Iterable[Cap]) -> tuple[Cap, ...]:
            on_jobs = (cap for cap in caps if cap.measure.resource == JOBS and cap.measure.counted in kinds)
            return tuple(cap for cap in on_jobs if cap.scope not in (Scope.USER, Scope.SITE))

        def allowances_of_each_team() -> Iterator[list[tuple[Cap, str]]]:
            for cohort, conditions, _ in applicants:
                for team in cohort.teams:
                    caps = relevant([*conditions.caps, *conditions.in_force(team.shared_caps)])
                    yield [(cap, cap.share_of(team.example)) for cap in caps]

        key = (kinds, *((each.cohort, each.conditions.outranks, relevant(each.conditions.caps)) for each in applicants))
        if key not in self._joint:
            self._joint[key] = _most_jobs_together(allowances_of_each_team())
        return self._joint[key]


def _most_common_bounds(applicant: Applicant) -> _Typical:
    conditions = applicant.conditions
    # Thousands of members can have the same few numbers, so each set of numbers is worked out once.
    members: dict[object, int] = {}
    examples: dict[object, list[Cap]] = {}
    for team in applicant.cohort.teams:
        shared = [cap for cap in conditions.in_force(team.shared_caps) if _bounded_by(cap)]
        shared_numbers = tuple(map(_SETTING_AND_LIMIT, shared))
        for _, own_caps in team.members:
            numbers = (shared_numbers, *map(_SETTING_AND_LIMIT, own_caps))
            if numbers in members:
                members[numbers] += 1
            else:
                members[numbers] = 1
                examples[numbers] = [*shared, *conditions.in_force(own_caps)]
    votes: Counter[tuple[tuple[str, Limit], ...]] = Counter()
    bounds_with = {}
    for key, caps in examples.items():
        bounds = bounds_of(caps)
        values = tuple((name, bound.value) for name, bound in bounds.items())
        votes[values] += members[key]
        bounds_with[values] = bounds
    able = [each for each in votes if bounds_with[each].keys().isdisjoint(_JOINT_LIMITS)] or list(votes)
    chosen = max(able, key=lambda each: (votes[each], len(each), -sum(_rank(value) for _, value in each)))
    return _Typical(bounds_with[chosen], sum(votes[each] for each in able))


def _most_jobs_together(teams: Iterable[Sequence[tuple[Cap, str]]]) -> Sourced:
    """Each team is given by the allowances that it draws on. It takes what it can, and uses them up."""
    left: dict[tuple[Cap, str], int] = {}
    total = 0
    sources: dict[str, None] = {}
    for allowances in teams:
        if not allowances:
            return Sourced(UNLIMITED, "")
        for allowance in allowances:
            left.setdefault(allowance, allowance[0].limit)
        smallest = min(allowances, key=left.__getitem__)
        jobs = left[smallest]
        for allowance in set(allowances):
            left[allowance] -= jobs
        total += jobs
        sources[smallest[0].source] = None
    named = list(sources)
    return Sourced(total, " and ".join(named) if len(named) < 4 else f"the sum of {len(named)} limits like {named[0]}")


class Equipment(NamedTuple):
    """Of a queue's nodes. 0 is unknown."""

    slots: int
    largest_memory: int


def settled(limits: Limits, queue_limits: Limits, configured: Mapping[str, Limit], equipment: Equipment) -> Limits:
    """Apply the configuration, the size of the nodes, and what follows for one limit from another."""
    for name, value in configured.items():
        # The configuration replaces what the queue says. A VO's own, tighter limit still holds.
        is_the_queues = getattr(limits, name) in (getattr(queue_limits, name), UNKNOWN)
        change = {name: Sourced(value, CONFIGURATION)}
        limits = limits.updated(change) if is_the_queues else limits.tightened(change)
    if equipment.largest_memory > 0:
        limits = limits.tightened({"memory": (equipment.largest_memory, "the largest node")})
    # GLUE 1.3 says "no limit" where none is set, but a number must be a size that can run.
    if equipment.slots and isinstance(limits.job_slots, int) and "job_slots" not in configured:
        limits = limits.tightened({"job_slots": (equipment.slots, "the slots of all the queue's nodes")})

    changes: dict[str, Sourced] = {}
    for default, ceiling in (("default_wall_time", "wall_time"), ("default_cpu_time", "cpu_time")):
        own, most = limits.sourced(default), limits.sourced(ceiling)
        if own.value is UNKNOWN or is_tighter(most.value, own.value):
            changes[default] = Sourced(most.value, _derived("the maximum", most))
    for inner, outer, words in (
        ("running_jobs", "total_jobs", "the limit on all jobs"),
        ("user_running_jobs", "running_jobs", "the limit on running jobs"),
    ):
        own, most = limits.sourced(inner), limits.sourced(outer)
        if isinstance(own.value, int) and isinstance(most.value, int) and most.value < own.value:
            changes[inner] = Sourced(most.value, _derived(words, most))
    total = limits.sourced("total_jobs")
    if is_tighter(total.value, limits.waiting_jobs):
        changes["waiting_jobs"] = Sourced(total.value, _derived("the limit on all jobs", total))
    return limits.updated(changes)


def _derived(words: str, origin: Sourced) -> str:
    return f"{words} ({origin.source})" if isinstance(origin.value, int) else origin.source


def _rank(limit: Limit) -> float:
    return limit if isinstance(limit, int) else math.inf
