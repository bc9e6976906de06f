"""Sorting people into cohorts, so that thousands of pool accounts are judged as a few."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from glue_provider.model import Cap, Names, Owner, Owners, Profile, Queue, Snapshot, Terms


class Team(NamedTuple):
    """Members of one group and one account, who share the same caps."""

    shared_caps: Sequence[Cap]
    example: Owner
    members: dict[str, Profile]  # by user


@dataclass(eq=False)
class Cohort:
    """People whom every queue treats alike, except for the caps of their profiles."""

    example: Owner
    terms: Mapping[str, Terms]
    teams: list[Team] = field(default_factory=list)


class CohortSorter:
    def __init__(self, snapshot: Snapshot) -> None:
        self._profiles = snapshot.profiles
        # A number for each profile. It is the same for those that differ only in their own caps.
        numbers: dict[object, int] = {}
        self._kinds = {
            profile: numbers.setdefault((id(profile.terms), *map(id, profile.group_caps)), len(numbers))
            for profile in snapshot.profiles.distinct()
        }
        # People are alike if the same lists name their user, their group and their account.
        lists = list(dict.fromkeys(_lists_of_names(snapshot.queues, self._kinds)))
        self._lists_with_user = _memberships(names.users for names in lists)
        self._lists_with_group = _memberships(names.groups for names in lists)
        self._lists_with_account = _memberships(names.accounts for names in lists)

    def sort(self, people: Owners) -> list[Cohort]:
        cohorts: dict[object, Cohort] = {}
        for users, group, account in people.parts():
            for team in self._teams(users, group, account):
                user = team.example.user
                terms = team.members[user].terms
                likeness = (
                    id(terms),
                    self._lists_with_user.get(user),
                    self._lists_with_group.get(group),
                    self._lists_with_account.get(account),
                )
                if likeness not in cohorts:
                    cohorts[likeness] = Cohort(team.example, terms)
                cohorts[likeness].teams.append(team)
        return list(cohorts.values())

    def _teams(self, users: Collection[str], group: str, account: str) -> Iterable[Team]:
        teams: dict[object, Team] = {}
        for user, profile in zip(users, self._profiles.of_each(users, account)):
            key = (self._kinds.get(profile), self._lists_with_user.get(user))
            if key not in teams:
                teams[key] = Team(self._profiles.shared_caps(profile, account), Owner(user, group, account), {})
            teams[key].members[user] = profile
        return teams.values()


def _lists_of_names(queues: Iterable[Queue], profiles: Iterable[Profile]) -> Iterator[Names]:
    """All by which a queue can tell people apart."""
    tables = {id(profile.terms): profile.terms for profile in profiles}
    jobs = {terms.job for table in tables.values() for terms in table.values() if terms.job}
    for queue in queues:
        jobs.update((queue.job, *queue.routed_jobs.values()))
        yield from _named_by(queue)
    for job in jobs:
        yield from (booking.open_to for booking in job.bookings)
    for places in {id(job.places): job.places for job in jobs}.values():
        yield from (booking.open_to for place in places for booking in place.bookings)


def _named_by(queue: Queue) -> Iterator[Names]:
    for access in queue.access_lists:
        yield access.deny
        if access.allow is not None:
            yield access.allow
    for cap in queue.caps:
        yield cap.exempt
        if cap.owners is not None:
            yield cap.owners


def _memberships(lists: Iterable[frozenset[str]]) -> dict[str, int]:
    """A number for each name. Names that are in the same lists have the same number."""
    places = defaultdict(list)
    for place, names in enumerate(lists):
        for name in names:
            places[name].append(place)
    numbers: dict[tuple[int, ...], int] = {}
    return {name: numbers.setdefault(tuple(found), len(numbers)) for name, found in places.items()}
