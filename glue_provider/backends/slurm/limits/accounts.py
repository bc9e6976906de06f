"""The tree of accounts, and what each hands down to its users."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from glue_provider.backends.slurm.limits.records import LimitRecord, Setting, SlurmAccount, UnreadLimit
from glue_provider.backends.slurm.limits.rules import Holder, Rule
from glue_provider.model import Names, Scope


class InheritedLimits(NamedTuple):
    """From an account and those above it, the nearest first."""

    shared: tuple[Rule, ...]  # a Grp limit binds at every level
    defaults: tuple[Setting, ...]  # any other holds for each user who does not set it
    unread: tuple[UnreadLimit, ...]
    record: LimitRecord  # the account's own, for its QOS list


class AccountTree:
    def __init__(self, accounts: Mapping[str, SlurmAccount]) -> None:
        self._accounts = accounts
        below = defaultdict(set)
        for name in accounts:
            for ancestor in self._lineage(name):
                below[ancestor.name].add(name)
        self._below = {name: frozenset(names) for name, names in below.items()}  # each includes itself

    def with_children(self, accounts: Iterable[str]) -> frozenset[str]:
        """Slurm looks these names up among its associations, and so ignores their case."""
        return frozenset(child for name in map(str.lower, accounts) for child in self._below.get(name, (name,)))

    def inherited_in(self, account: str) -> InheritedLimits:
        lineage = self._lineage(account)
        limits = [(level, limit) for level in lineage for limit in level.record.limits]
        return InheritedLimits(
            shared=tuple(Rule(self._holder(level), *limit) for level, limit in limits if limit.is_shared),
            defaults=tuple(limit for _, limit in limits if not limit.is_shared),
            unread=tuple(limit for level in lineage for limit in level.record.unread),
            record=lineage[0].record if lineage else LimitRecord(),
        )

    def _holder(self, account: SlurmAccount) -> Holder:
        label, key = f"account {account.name}", (account.name, "")
        if not account.parent:
            return Holder(label, Scope.SITE, key)
        return Holder(label, Scope.ACCOUNT, key, owners=Names(accounts=self._below[account.name]))

    def _lineage(self, name: str) -> list[SlurmAccount]:
        """The account, and those above it."""
        lineage: dict[str, SlurmAccount] = {}
        while name in self._accounts and name not in lineage:
            lineage[name] = self._accounts[name]
            name = lineage[name].parent
        return list(lineage.values())
