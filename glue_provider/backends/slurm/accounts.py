"""The tree of accounts, and the rules that each user has from it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.associations import Account, Associations, Record, Setting
from glue_provider.backends.slurm.config import Config
from glue_provider.backends.slurm.holders import Holder
from glue_provider.backends.slurm.rules import Rule
from glue_provider.model import Names, Scope

# Of a user who has one association only, and of any limit on one job. All such users share it.
THE_ASSOCIATION = Holder("association", Scope.USER)
_ON_JOBS_OF_ONE_USER = ("MaxJobs", "MaxSubmit")


class Heritage(NamedTuple):
    """What an account and those above it hand down to its users."""

    shared: tuple[Rule, ...] = ()  # a Grp limit binds at every level
    defaults: tuple[Setting, ...] = ()  # any other holds for each user who does not set it
    unreadable: str = ""  # a limit that we could not read
    record: Record = Record()  # the account's own, for its QOS list


NO_HERITAGE = Heritage()


class AccountTree:
    def __init__(self, associations: Associations) -> None:
        self.accounts, self.users = associations.accounts, associations.users
        self.with_several = _users_with_several(associations)

        lineages = {name: self._lineage(name) for name in self.accounts}
        self._below: dict[str, list[str]] = defaultdict(list)
        for name, lineage in lineages.items():
            for ancestor in lineage:
                self._below[ancestor].append(name)
        self.heritages: dict[str, Heritage] = {}
        for name in sorted(lineages, key=lambda name: len(lineages[name])):  # parents first
            account = self.accounts[name]
            self.heritages[name] = self._heritage(account, self.heritages.get(account.parent, NO_HERITAGE))

    def names_everyone(self, config: Config) -> bool:
        """Whether nobody else can submit."""
        return config.enforces_associations and bool(self.accounts or self.users)

    def with_children(self, accounts: Iterable[str]) -> frozenset[str]:
        return frozenset(child for account in accounts for child in self._below.get(account, (account,)))

    def _heritage(self, account: Account, of_parent: Heritage) -> Heritage:
        shared, defaults = _shared_and_others(account.record.limits)
        rules: tuple[Rule, ...] = ()
        if shared:
            holder = self._holder(account)
            rules = tuple(Rule(holder, *limit) for limit in shared)
        unreadable = account.record.unreadable or of_parent.unreadable
        return Heritage(rules + of_parent.shared, defaults + of_parent.defaults, unreadable, account.record)

    def _holder(self, account: Account) -> Holder:
        label, key = f"account {account.name}", (account.name, "")
        if not account.parent:
            return Holder(label, Scope.SITE, key)
        return Holder(label, Scope.ACCOUNT, key, owners=Names(accounts=frozenset(self._below[account.name])))

    def _lineage(self, account: str) -> list[str]:
        """The account, and those above it."""
        lineage: list[str] = []
        while account in self.accounts and account not in lineage:
            lineage.append(account)
            account = self.accounts[account].parent
        return lineage


def _users_with_several(associations: Associations) -> set[str]:
    """Those who have more than one association."""
    seen: set[str] = set()
    found: set[str] = set()
    has_partitions = bool(associations.partitions)
    for users in associations.users.values():
        found.update(seen.intersection(users))
        seen.update(users)
        if has_partitions:
            found.update(user for user, records in users.items() if len(records) > 1)
    return found


def own_holder(user: str, account: str, partition: str, queues: Optional[frozenset[str]]) -> Holder:
    """For an association that must be told apart from others."""
    owners = Names(accounts=frozenset({account}))
    return Holder("association", Scope.USER, (account, partition), user, queues, owners=owners)


def own_rules(holder: Holder, record: Record, defaults: tuple[Setting, ...]) -> list[Rule]:
    return [
        Rule(holder if is_on_all_jobs else THE_ASSOCIATION, *limit)
        for limit, is_on_all_jobs in _own_limits(record.limits + defaults)
    ]


@lru_cache(maxsize=1024)
def _own_limits(nearest_first: tuple[Setting, ...]) -> list[tuple[Setting, bool]]:
    """Each with whether it is on all the user's jobs together."""
    limits: dict[tuple[str, str], Setting] = {}
    for limit in nearest_first:
        limits.setdefault((limit.name, limit.resource), limit)
    return [(limit, limit.is_shared or limit.name in _ON_JOBS_OF_ONE_USER) for limit in limits.values()]


@lru_cache(maxsize=1024)
def _shared_and_others(limits: tuple[Setting, ...]) -> tuple[tuple[Setting, ...], tuple[Setting, ...]]:
    shared = tuple(limit for limit in limits if limit.is_shared)
    others = tuple(limit for limit in limits if not limit.is_shared)
    return shared, others
