"""The limits of a VO whose members can each have other ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple

from glue_provider.model import (
    JOBS,
    LIMIT_NAMES,
    UNLIMITED,
    Cap,
    Counted,
    CpuRules,
    Limit,
    Limits,
    Measure,
    Profile,
    Scope,
    Sourced,
)
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import CapFilter
from glue_provider.site.limits import Bounds, bounded_by, bounds_of, under_cpu_rules
from glue_provider.site.sharing import Applicant

_JOINT_LIMITS = {"running_jobs": (Counted.RUNNING, Counted.STARTED), "total_jobs": (Counted.TOTAL,)}
_NOT_A_VOS_OWN = (Scope.USER, Scope.SITE)
_SETTING_AND_LIMIT = attrgetter("setting", "limit")
_VALUES_OF = attrgetter(*LIMIT_NAMES)

_Values = tuple[Limit, ...]  # in the order of LIMIT_NAMES
_Numbers = tuple[tuple[str, int], ...]  # caps without their holders


class _Ability(IntEnum):
    NOTHING = 0
    SUBMIT = 1
    RUN = 2


@dataclass(eq=False)
class _Census:
    """How many of a cohort's members have which bounds from the caps of their profiles."""

    members: Counter[_Values]
    bounds: dict[_Values, Bounds]
    ability: _Ability  # of the most able. The others are left out.


class _Typical(NamedTuple):
    bounds: Bounds
    members: int  # for whom it speaks


class VoLimits:
    """A VO has the limits of its typical member: one privileged or restricted user does not speak for it."""

    def __init__(self) -> None:
        self._censuses: dict[tuple[Cohort, CapFilter], _Census] = {}
        self._typical: dict[tuple[_Census, ...], _Typical] = {}
        self._joint: dict[object, Sourced] = {}

    def of(self, applicants: Sequence[Applicant], cpu_rules: CpuRules) -> Limits:
        # Members who cannot run jobs here, or cannot even submit them, speak for their VO only if no other member can.
        abilities = [self._ability(applicant) for applicant in applicants]
        most_able = max(abilities)
        speakers = [applicant for applicant, ability in zip(applicants, abilities) if ability is most_able]
        alike: dict[Limits, list[_Census]] = defaultdict(list)
        for applicant in speakers:
            alike[_limits_of_cohort(applicant)].append(self._census(applicant))
        votes: Counter[Limits] = Counter()
        for limits, censuses in alike.items():
            typical = self._typical_member(tuple(censuses))
            votes[limits.tightened(under_cpu_rules(typical.bounds, cpu_rules))] += typical.members
        chosen = min(votes, key=lambda each: (-votes[each], _looseness(_VALUES_OF(each))))
        return chosen.tightened({name: self._joint_limit(speakers, kinds) for name, kinds in _JOINT_LIMITS.items()})

    def _ability(self, applicant: Applicant) -> _Ability:
        return min(_ability_under(_VALUES_OF(_limits_of_cohort(applicant))), self._census(applicant).ability)

    def _census(self, applicant: Applicant) -> _Census:
        key = (applicant.cohort, applicant.conditions.profile_caps)
        if key not in self._censuses:
            self._censuses[key] = _take_census(*key)
        return self._censuses[key]

    def _typical_member(self, censuses: tuple[_Census, ...]) -> _Typical:
        if censuses not in self._typical:
            members: Counter[_Values] = Counter()
            for census in censuses:
                members.update(census.members)
            chosen = min(members, key=lambda each: (-members[each], _looseness(each)))
            bounds = next(census.bounds[chosen] for census in censuses if chosen in census.members)
            self._typical[censuses] = _Typical(bounds, sum(members.values()))
        return self._typical[censuses]

    def _joint_limit(self, applicants: Sequence[Applicant], kinds: Sequence[Counted]) -> Sourced:
        measures = [Measure(kind, JOBS) for kind in kinds]

        def relevant(caps: Iterable[Cap]) -> list[Cap]:
            return [cap for cap in caps if cap.measure in measures and cap.scope not in _NOT_A_VOS_OWN]

        def allowances_of_each_team() -> Iterator[list[tuple[Cap, str]]]:
            for cohort, conditions, _ in applicants:
                of_cohort = relevant(conditions.caps)
                for team in cohort.teams:
                    caps = of_cohort + relevant(conditions.profile_caps.in_force(team.shared_caps))
                    yield [(cap, cap.share_of(team.example)) for cap in caps]

        key = (
            kinds,
            *((each.cohort, each.conditions.profile_caps, *relevant(each.conditions.caps)) for each in applicants),
        )
        if key not in self._joint:
            self._joint[key] = _most_jobs_together(allowances_of_each_team())
        return self._joint[key]


def _limits_of_cohort(applicant: Applicant) -> Limits:
    """Before the caps of each member's profile."""
    limits, bounds = applicant.conditions.limits, bounds_of(applicant.conditions.caps)
    if "user_running_jobs" in bounds:  # a user's own limit can be above the queue's usual one
        limits = limits.updated({"user_running_jobs": bounds["user_running_jobs"]})
    return limits.tightened(bounds)


def _take_census(cohort: Cohort, caps: CapFilter) -> _Census:
    votes: Counter[_Values] = Counter()
    bounds_with: dict[_Values, Bounds] = {}
    for example, members in _members_by_numbers(cohort, caps):
        bounds = bounds_of(example)
        values = tuple(bounds[name].value if name in bounds else UNLIMITED for name in LIMIT_NAMES)
        votes[values] += members
        bounds_with[values] = bounds
    ability = max(map(_ability_under, votes))
    most_able = Counter({values: votes[values] for values in votes if _ability_under(values) is ability})
    return _Census(most_able, bounds_with, ability)


def _ability_under(values: _Values) -> _Ability:
    limits = dict(zip(LIMIT_NAMES, values))
    if limits["total_jobs"] == 0:
        return _Ability.NOTHING
    return _Ability.SUBMIT if limits["running_jobs"] == 0 else _Ability.RUN


def _members_by_numbers(cohort: Cohort, caps: CapFilter) -> Iterator[tuple[list[Cap], int]]:
    """Thousands of members can have the same few numbers in their caps. Gives one's caps, and how many they are."""
    shared_caps: dict[_Numbers, list[Cap]] = {}
    profiles: dict[_Numbers, list[Profile]] = defaultdict(list)
    for team in cohort.teams:
        shared = [cap for cap in caps.in_force(team.shared_caps) if bounded_by(cap)]
        numbers = _numbers_in(shared)
        shared_caps.setdefault(numbers, shared)
        profiles[numbers] += team.members.values()
    for numbers, shared in shared_caps.items():
        own_caps: dict[_Numbers, list[Cap]] = {}
        members: Counter[_Numbers] = Counter()
        for profile, users in Counter(profiles[numbers]).items():
            own = caps.in_force(profile.own_caps)
            own_numbers = _numbers_in(own)
            own_caps.setdefault(own_numbers, own)
            members[own_numbers] += users
        yield from ((shared + own, members[own_numbers]) for own_numbers, own in own_caps.items())


def _numbers_in(caps: Iterable[Cap]) -> _Numbers:
    return tuple(map(_SETTING_AND_LIMIT, caps))


def _most_jobs_together(teams: Iterable[Sequence[tuple[Cap, str]]]) -> Sourced:
    """Each team is given by the allowances that it draws on. It takes what it can, and uses them up."""
    left: dict[tuple[Cap, str], int] = {}
    total = 0
    sources: dict[str, None] = {}
    for allowances in teams:
        if not allowances:
            return Sourced(UNLIMITED, "")
        before = [left.get(allowance, allowance[0].limit) for allowance in allowances]
        jobs = min(before)
        smallest, _ = allowances[before.index(jobs)]
        for allowance, amount in zip(allowances, before):
            left[allowance] = amount - jobs
        total += jobs
        sources[smallest.source] = None
    named = list(sources)
    return Sourced(total, " and ".join(named) if len(named) < 4 else f"the sum of {len(named)} limits like {named[0]}")


def _looseness(values: _Values) -> list[tuple[bool, float]]:
    """Settles a tied vote, so that the order in which a scheduler lists its users does not."""
    return [(limit is UNLIMITED, limit if isinstance(limit, int) else math.inf) for limit in values]
