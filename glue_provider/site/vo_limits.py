"""The limits of a VO whose members can each have other ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from glue_provider.model import JOBS, LIMIT_NAMES, UNLIMITED, Cap, Counted, CpuRules, Limits, Measure, Scope, Sourced
from glue_provider.site.census import Ability, Census, ability_under, take_census, typical_member
from glue_provider.site.limits import bounds_of, under_cpu_rules
from glue_provider.site.sharing import Applicant

_JOINT_LIMITS = {"running_jobs": (Counted.RUNNING, Counted.STARTED), "total_jobs": (Counted.TOTAL,)}
_NOT_A_VOS_OWN = (Scope.USER, Scope.SITE)


class _Voter(NamedTuple):
    applicant: Applicant
    limits: Limits  # of its cohort
    census: Census
    ability: Ability


class VoLimits:
    """A VO has the limits of its typical member: one privileged or restricted user does not speak for it."""

    def __init__(self) -> None:
        self._take_census = cache(take_census)
        self._typical_member = cache(typical_member)
        self._joint: dict[object, Sourced] = {}

    def of(self, applicants: Sequence[Applicant], cpu_rules: CpuRules) -> Limits:
        # Members who cannot run jobs here, or cannot even submit them, speak for their VO only if no other member can.
        everyone = [self._voter(applicant) for applicant in applicants]
        most_able = max(voter.ability for voter in everyone)
        voters = [voter for voter in everyone if voter.ability is most_able]
        alike: dict[Limits, list[Census]] = defaultdict(list)
        for voter in voters:
            alike[voter.limits].append(voter.census)
        votes: Counter[Limits] = Counter()
        for limits, censuses in alike.items():
            typical = self._typical_member(tuple(censuses))
            votes[limits.tightened(under_cpu_rules(typical.bounds, cpu_rules))] += typical.members
        chosen = min(votes, key=lambda each: (-votes[each], _looseness(each)))
        speakers = [voter.applicant for voter in voters]
        return chosen.tightened({name: self._joint_limit(speakers, kinds) for name, kinds in _JOINT_LIMITS.items()})

    def _voter(self, applicant: Applicant) -> _Voter:
        limits = _limits_of_cohort(applicant)
        census = self._take_census(applicant.cohort, applicant.conditions.profile_caps)
        ability = min(ability_under(limits.running_jobs, limits.total_jobs), census.ability)
        return _Voter(applicant, limits, census, ability)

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


def _looseness(limits: Limits) -> list[tuple[bool, float]]:
    """Settles a tied vote by the first limit that differs: a number comes first, then UNKNOWN, then UNLIMITED."""
    values = [limits.sourced(name).value for name in LIMIT_NAMES]
    return [(limit is UNLIMITED, limit if isinstance(limit, int) else math.inf) for limit in values]
