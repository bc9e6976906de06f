"""Whose jobs squeue lists, and how many each has."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.job_forms import Form
from glue_provider.model import Owner, Owners
from glue_provider.runner.people import People

_NOBODY = Owner()


class Folding(NamedTuple):
    """How to tally jobs by VO. Request describes the fields."""

    stand_in: Callable[[Owner], Owner]
    name_decides_vo: Callable[[str, str], bool]


class PersonalUse:
    """What one person has under one QOS, in partitions that caps treat alike."""

    __slots__ = (
        "_owner", "account", "group", "jobs", "qos", "queues", "stand_in", "started_cpus", "started_jobs", "user",
    )  # fmt: skip

    def __init__(self, user: str, group: str, account: str, qos: str, queues: tuple[str, ...]) -> None:
        self.user, self.group, self.account = user, group, account
        self.qos, self.queues = qos, queues
        self.jobs = self.started_jobs = self.started_cpus = 0
        self.stand_in = _NOBODY
        self._owner: Optional[Owner] = None

    @property
    def owner(self) -> Owner:
        """Most people of a large site never need one."""
        if self._owner is None:
            self._owner = Owner(self.user, self.group, self.account)
        return self._owner


class _Affiliation(NamedTuple):
    """Thousands of users have a few of these."""

    group: str
    account: str
    stand_in: Optional[Owner]  # None if it depends on the user


class PersonReader:
    def __init__(self, form: Form, unix: People, folding: Optional[Folding]) -> None:
        self._separator = form.separator
        self._unix = unix
        self._folding = folding
        self._affiliations: dict[str, _Affiliation] = {}

    def person(self, columns: str, qos: str, queues: tuple[str, ...]) -> PersonalUse:
        """From `cms001|cms|physics`: the user, the group and the account."""
        user, _, rest = columns.partition(self._separator)
        group, account, stand_in = self._affiliations.get(rest) or self._new_affiliation(rest)
        person = PersonalUse(user, group, account, qos, queues)
        if self._folding:
            person.stand_in = stand_in or self._folding.stand_in(person.owner)
        return person

    def _new_affiliation(self, columns: str) -> _Affiliation:
        group, _, account = columns.partition(self._separator)
        if group.isdecimal():  # we asked for the number, or squeue did not find the name
            group = self._unix.group_name(int(group))
        group, account = sys.intern(group), "" if account == "(null)" else sys.intern(account)
        stand_in = None
        if self._folding and not self._folding.name_decides_vo(group, account):
            stand_in = self._folding.stand_in(Owner("", group, account))
        found = self._affiliations[columns] = _Affiliation(group, account, stand_in)
        return found


def owners_of(people: Iterable[PersonalUse]) -> Owners:
    users: dict[tuple[str, str], list[str]] = defaultdict(list)
    for person in people:
        users[person.group, person.account].append(person.user)
    owners = Owners()
    for (group, account), names in users.items():
        owners.add(names, group, account)
    return owners
