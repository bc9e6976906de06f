"""Whose jobs these are, and who may submit."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, Optional


class Owner(NamedTuple):
    """Whom a job runs as. A part that is not known is empty."""

    user: str = ""
    group: str = ""
    account: str = ""


class Owners:
    """A set of owners. It is kept by group and account, so that thousands of users need no object each."""

    def __init__(self, owners: Iterable[Owner] = ()) -> None:
        self._users: dict[tuple[str, str], dict[str, None]] = {}
        for user, group, account in owners:
            self.add([user], group, account)

    def __iter__(self) -> Iterator[Owner]:
        return (Owner(user, group, account) for users, group, account in self.parts() for user in users)

    def __len__(self) -> int:
        return sum(map(len, self._users.values()))

    def __or__(self, other: "Owners") -> "Owners":
        both = Owners()
        for part in (*self.parts(), *other.parts()):
            both.add(*part)
        return both

    def add(self, users: Iterable[str], group: str, account: str) -> None:
        self._users.setdefault((group, account), {}).update(dict.fromkeys(users))

    def add_with_groups(self, users: Iterable[str], group_of: Callable[[str], str], account: str = "") -> None:
        for group, in_group in groupby(users, group_of):
            self.add(in_group, group, account)

    def parts(self) -> Iterator[tuple[Collection[str], str, str]]:
        """The users, with the group and the account that they have in common."""
        return ((users, group, account) for (group, account), users in self._users.items())

    def users(self) -> frozenset[str]:
        return frozenset().union(*self._users.values())

    @property
    def lacks_groups(self) -> bool:
        return not all(group for group, _ in self._users)

    def with_groups(self, groups: Mapping[str, str]) -> "Owners":
        """`groups` is by user, for those whose group is not known."""
        completed = Owners()
        for users, group, account in self.parts():
            if group:
                completed.add(users, group, account)
            else:
                completed.add_with_groups(users, lambda user: groups.get(user, ""), account)
        return completed


class Names(NamedTuple):
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    accounts: frozenset[str] = frozenset()

    def cover(self, owner: Owner) -> bool:
        return owner.user in self.users or owner.group in self.groups or owner.account in self.accounts


class AccessList(NamedTuple):
    """A job must pass all the access lists of its queue."""

    source: str  # in the scheduler's words, such as AllowAccounts=atlas
    allow: Optional[Names] = None  # None: everyone
    deny: Names = Names()
    denies_whole_groups: bool = False  # the denied users are a group's members, not single people

    def admits(self, owner: Owner) -> bool:
        return not self.deny.cover(owner) and (self.allow is None or self.allow.cover(owner))


class PeopleGaps(NamedTuple):
    """What this machine's user database cannot tell us."""

    gone_users: frozenset[str] = frozenset()  # it had them before; their jobs have the groups that it gave then
    gone_groups: frozenset[str] = frozenset()  # it had them before, with members whom we now do not know
    lost_vos: frozenset[str] = frozenset()  # it has lost most of the accounts that we knew of them
    uncounted_vos: frozenset[str] = frozenset()  # jobs of unknown owners may be theirs
