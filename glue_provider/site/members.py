"""The people of each VO, as far as we can find them, and whether an access list admits them."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from glue_provider.model import AccessList, Names, Owner, Snapshot
from glue_provider.site.cohorts import Cohort, CohortSorter
from glue_provider.site.vos import Patterns, VoMap, VoPatterns


class VoMembers(NamedTuple):
    cohorts: Sequence[Cohort]
    stand_ins: Sequence[Cohort]  # one person in each of its groups, for when we can name no member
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
        self._snapshot = snapshot
        self._sorter = CohortSorter(snapshot.queues)
        people, on_lists = _people_by_vo(snapshot, vos), _named_on_access_lists(snapshot, vos)
        self.vos = {
            vo: self._members(vo, patterns, people.get(vo, ()), on_lists.get(vo, ()))
            for vo, patterns in sorted(vos.patterns.items())
        }
        self.locals = self._cohorts(people.get("", ()))
        [self.unnamed] = self._cohorts([Owner()])

    def _members(self, vo: str, patterns: VoPatterns, people: Sequence[Owner], on_lists: Sequence[Owner]) -> VoMembers:
        nobody_else = self._snapshot.members_complete
        groups = _distinct(patterns.groups.literals, (owner.group for owner in chain(people, on_lists))) or [vo]
        accounts = _distinct(owner.account for owner in people)
        if not (nobody_else and accounts):
            listed_accounts = (owner.account for owner in on_lists)
            accounts = _distinct(accounts, patterns.accounts.literals, listed_accounts, [vo], groups)
        users = _distinct((owner.user for owner in people), patterns.users.literals)
        has_open_patterns = any(each.open_ended for each in patterns)
        is_list_of_users = not (patterns.groups.literals or patterns.accounts.literals or has_open_patterns)
        return VoMembers(
            cohorts=self._cohorts(people, vo),
            stand_ins=self._cohorts([Owner("", group, accounts[0]) for group in groups], vo),
            names=Names(frozenset(users), frozenset(groups), frozenset(accounts)),
            user_patterns=patterns.users,
            complete=bool(people) and (nobody_else or (is_list_of_users and len(people) >= len(users))),
        )

    def _cohorts(self, owners: Iterable[Owner], vo: str = "") -> list[Cohort]:
        return self._sorter.sort(map(self._snapshot.member, dict.fromkeys(owners)), vo)


def _people_by_vo(snapshot: Snapshot, vos: VoMap) -> dict[str, list[Owner]]:
    with_jobs = {tally.kind.owner for tally in snapshot.jobs}
    job_owners = sorted(each for each in with_jobs if each.user and each.user not in snapshot.people_gaps.gone_users)
    group_of_jobs = {owner.user: owner.group for owner in job_owners}
    people = [
        owner if owner.group else owner._replace(group=group_of_jobs.get(owner.user, ""))
        for owner, _, _ in snapshot.members
    ]
    if not snapshot.members_complete:
        people += job_owners
    # A VO that no listed member's primary group leads to can still have jobs, submitted under its group.
    return {**vos.sort(job_owners), **vos.sort(dict.fromkeys(people))}


def _named_on_access_lists(snapshot: Snapshot, vos: VoMap) -> dict[str, list[Owner]]:
    """A VO that is given by patterns, and has no job now, is still known by the groups and accounts there."""
    lists = {access.allow for queue in snapshot.queues for access in queue.access_lists if access.allow}
    groups = sorted(set().union(*(names.groups for names in lists)))
    accounts = sorted(set().union(*(names.accounts for names in lists)))
    named: dict[str, list[Owner]] = {}
    for owner in [*(Owner(account=name) for name in accounts), *(Owner(group=name) for name in groups)]:
        named.setdefault(vos.vo_of(owner), []).append(owner)
    return named


def _distinct(*sources: Iterable[str]) -> list[str]:
    return list(filter(None, dict.fromkeys(chain(*sources))))
