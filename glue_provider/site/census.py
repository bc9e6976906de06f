"""Counting which limits the members of a cohort have from the caps of their profiles."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple, Union

from glue_provider.model import Bound, Cap, Profile
from glue_provider.site.cohorts import Cohort
from glue_provider.site.conditions import CapFilter
from glue_provider.site.limits import Bounds, bounded_by, bounds_of


class _Values(NamedTuple):
    """All the bounds that caps can set, without their sources. The first that differs makes one set the stricter."""

    running_jobs: float = math.inf
    total_jobs: float = math.inf
    user_running_jobs: float = math.inf
    job_slots: float = math.inf
    memory: float = math.inf


class Ability(IntEnum):
    NOTHING = 0
    SUBMIT = 1
    RUN = 2


@dataclass(eq=False)
class Census:
    ability: Ability  # of the most able members. The others are left out.
    members: Counter[_Values]
    examples: dict[_Values, tuple[list[Cap], Profile]]  # the shared caps and the profile of one such member
    caps: CapFilter


class Typical(NamedTuple):
    bounds: Bounds
    members: int  # for whom it speaks


def ability_under(running_jobs: Union[float, Bound], total_jobs: Union[float, Bound]) -> Ability:
    if total_jobs == 0:
        return Ability.NOTHING
    return Ability.SUBMIT if running_jobs == 0 else Ability.RUN


def take_census(cohort: Cohort, caps: CapFilter) -> Census:
    @cache
    def own_values(profile: Profile) -> _Values:
        return _values_under(caps.in_force(profile.own_caps))

    shared_caps: dict[_Values, list[Cap]] = {}
    profiles: dict[_Values, list[Profile]] = defaultdict(list)
    for team in cohort.teams:
        shared = caps.in_force(team.shared_caps)
        shared_values = _values_under(shared)
        shared_caps.setdefault(shared_values, shared)
        profiles[shared_values] += team.members.values()

    members: Counter[_Values] = Counter()
    examples = {}
    for shared_values, shared in shared_caps.items():
        for profile, users in Counter(profiles[shared_values]).items():
            values = _Values._make(map(min, shared_values, own_values(profile)))
            members[values] += users
            examples[values] = (shared, profile)
    abilities = {values: ability_under(values.running_jobs, values.total_jobs) for values in members}
    best = max(abilities.values())
    return Census(best, Counter({each: members[each] for each in members if abilities[each] is best}), examples, caps)


def typical_member(censuses: Sequence[Census]) -> Typical:
    """A tie goes to the stricter bounds."""
    members: Counter[_Values] = Counter()
    for census in censuses:
        members.update(census.members)
    most = max(members.values())
    chosen = min(values for values, number in members.items() if number == most)
    census = next(census for census in censuses if chosen in census.members)
    shared, profile = census.examples[chosen]
    return Typical(bounds_of(shared + census.caps.in_force(profile.own_caps)), sum(members.values()))


def _values_under(caps: Iterable[Cap]) -> _Values:
    """As `bounds_of`, but it does not build the sources, which only the typical member needs."""
    values: dict[str, float] = {}
    for cap in caps:
        for name in bounded_by(cap):
            values[name] = min(values.get(name, math.inf), cap.limit)
    return _Values(**values)
