"""The people of each VO, as far as we can find them, and whether an access list admits them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from glue_provider.model import AccessList, Names, Owner, Owners, Snapshot
from glue_provider.site.cohorts import Cohort, CohortSorter
from glue_provider.site.vos import Patterns, VoMap, VoPatterns

_GROUP, _ACCOUNT = attrgetter("group"), attrgetter("account")


class VoMembers(NamedTuple):
    cohorts: Sequence[Cohort]
    stand_ins: Sequence[Cohort]  # for when we can name no member
    names: Names
    user_patterns: Patterns
    complete: bool  # there are no further members

    def pass_list(self, access: AccessList) -> bool:
        names, deny = self.names, access.deny
        pairs = [(names.groups, deny.groups), (names.accounts, deny.accounts)]
        # That everyone whom we happen to know is banned says nothing of the others.
        if self.complete or access.denies_whole_groups:
            pairs.append((names.users, deny.users))
        if any(own and own <= denied for own, denied in pairs):
            return False
        if access.allow is None:
            return True
        is_named = any(not own.isdisjoint(allowed) for own, allowed in zip(names, access.allow))
        return is_named or any(user in self.user_patterns for user in access.allow.users)


class Population:
    """Everyone whom the scheduler's answers name."""

    def __init__(self, snapshot: Snapshot, vos: VoMap) -> None:
        sorter = CohortSorter(snapshot)
        people = defaultdict(Owners, _people_by_vo(snapshot, vos))
        on_lists = _named_on_access_lists(snapshot, vos)
        self.vos = {
            vo: _members(vo, patterns, people[vo], on_lists.get(vo, ()), snapshot.members_complete, sorter)
            for vo, patterns in sorted(vos.patterns.items())
        }
        self.locals = sorter.sort(people[""])
        [self.stranger] = sorter.sort(Owners([Owner()]))


def _people_by_vo(snapshot: Snapshot, vos: VoMap) -> dict[str, Owners]:
    @cache  # a large site that names all its members does not need them
    def job_owners() -> list[Owner]:
        owners = {tally.kind.owner for tally in snapshot.jobs}
        return sorted(owner for owner in owners if owner.user and owner.user not in snapshot.people_gaps.gone_users)

    members = snapshot.members
    if members.lacks_groups:
        members = members.with_groups({owner.user: owner.group for owner in job_owners()})
    if not snapshot.members_complete:
        members |= Owners(job_owners())
    people = vos.sort(members)
    # A VO that no listed member's primary group leads to can still have jobs, submitted under its group.
    if not people.keys() >= vos.patterns.keys():
        people = {**vos.sort(Owners(job_owners())), **people}
    return people


def _named_on_access_lists(snapshot: Snapshot, vos: VoMap) -> dict[str, list[Owner]]:
    """A VO that is given by patterns, and has no job now, is still known by the groups and accounts there."""
    lists = {access.allow for queue in snapshot.queues for access in queue.access_lists if access.allow}
    groups = sorted(set().union(*(names.groups for names in lists)))
    accounts = sorted(set().union(*(names.accounts for names in lists)))
    named: dict[str, list[Owner]] = {}
    for owner in [*(Owner(account=name) for name in accounts), *(Owner(group=name) for name in groups)]:
        named.setdefault(vos.vo_of(owner), []).append(owner)
    return named


def _members(
    vo: str, patterns: VoPatterns, people: Owners, on_lists: Sequence[Owner], nobody_else: bool, sorter: CohortSorter
) -> VoMembers:
    cohorts = sorter.sort(people)
    one_of_each_team = [team.example for cohort in cohorts for team in cohort.teams]
    groups = _distinct(patterns.groups.literals, map(_GROUP, chain(one_of_each_team, on_lists))) or [vo]
    accounts = _distinct(map(_ACCOUNT, one_of_each_team))
    if not (nobody_else and accounts):
        accounts = _distinct(accounts, patterns.accounts.literals, (each.account for each in on_lists), [vo], groups)
    users = people.users().union(patterns.users.literals) - {""}
    is_list_of_users = not (patterns.groups.literals or patterns.accounts.literals) and not any(
        each.open_ended for each in patterns
    )
    return VoMembers(
        cohorts=cohorts,
        stand_ins=sorter.sort(Owners(Owner("", group, accounts[0]) for group in groups)),
        names=Names(users, frozenset(groups), frozenset(accounts)),
        user_patterns=patterns.users,
        complete=bool(people) and (nobody_else or (is_list_of_users and len(people) >= len(users))),
    )


def _distinct(*sources: Iterable[str]) -> list[str]:
    return list(filter(None, dict.fromkeys(chain(*sources))))
