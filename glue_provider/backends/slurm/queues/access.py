"""Who may use a partition, and whose jobs a reservation attracts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Optional

from glue_provider.backends.slurm.limits.accounts import AccountTree
from glue_provider.backends.slurm.queues.partitions import Partition
from glue_provider.backends.slurm.reservations import Attracted
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import AccessList, Names
from glue_provider.runner.people import People


class SlurmAccess:
    def __init__(self, conf: SlurmConf, tree: AccountTree, people: People) -> None:
        self._conf = conf
        self._tree = tree
        self._people = people

    def lists_of(self, partition: Partition) -> Iterator[AccessList]:
        if partition.closed_by:
            yield AccessList(partition.closed_by, allow=Names())
        if "Groups" in partition.allowed:
            groups = partition.allowed["Groups"]
            yield AccessList(f"AllowGroups={','.join(groups)}", allow=Names(self._users_in(groups), frozenset(groups)))
        if account_list := self.account_list(partition):
            yield account_list

    def account_list(self, partition: Partition) -> Optional[AccessList]:
        if "Accounts" in partition.allowed:
            allowed = partition.allowed["Accounts"]
            return AccessList(f"AllowAccounts={','.join(allowed)}", allow=self._covered_by(allowed))
        if denied := partition.denied["Accounts"]:
            return AccessList(f"DenyAccounts={','.join(denied)}", deny=self._covered_by(denied))
        return None

    def names_of(self, attracted: Attracted) -> Names:
        users, groups, accounts = map(frozenset, attracted)
        if self._conf.enforces_associations:
            accounts = self._tree.with_children(accounts)
        return Names(users | self._users_in(groups), groups, accounts)

    def _covered_by(self, accounts: Sequence[str]) -> Names:
        covers_children = self._conf.release >= (23, 2)
        return Names(accounts=self._tree.with_children(accounts) if covers_children else frozenset(accounts))

    def _users_in(self, groups: Iterable[str]) -> frozenset[str]:
        return frozenset(user for group in groups for user in self._people.members(group))
