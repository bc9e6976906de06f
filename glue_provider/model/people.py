"""Whose jobs these are, and who may submit."""

from typing import NamedTuple, Optional


class Owner(NamedTuple):
    """Whom a job runs as. A part that is not known is empty."""

    user: str = ""
    group: str = ""
    account: str = ""


class Names(NamedTuple):
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    accounts: frozenset[str] = frozenset()

    def all(self) -> frozenset[str]:
        return self.users | self.groups | self.accounts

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
