"""Which QOS and association records apply to whom, and who may use a partition at all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.backends.base import Request
from glue_provider.backends.slurm import tres
from glue_provider.backends.slurm.accounting import Accounting, Qos
from glue_provider.backends.slurm.accounts import AccountTree
from glue_provider.backends.slurm.caps import KINDS, CapMaker
from glue_provider.backends.slurm.config import Config
from glue_provider.backends.slurm.holders import Holder
from glue_provider.backends.slurm.partitions import Partition
from glue_provider.backends.slurm.people import Group, Hindrances, PeopleSorter, Standings
from glue_provider.backends.slurm.places import Layout
from glue_provider.backends.slurm.rules import Rule
from glue_provider.backends.slurm.terms import Book, PartitionTerms, Standing, refused_terms, unknown_terms
from glue_provider.model import (
    UNKNOWN,
    UNLIMITED,
    AccessList,
    JobKind,
    Names,
    Owner,
    Profile,
    Profiles,
    Scope,
    Sourced,
    Terms,
)

_TIMES = ("wall_time", "cpu_time")
_NO_ASSOCIATION = refused_terms("with no association in the partition")


class Policy:
    def __init__(
        self,
        layouts: Mapping[Partition, Layout],
        accounting: Accounting,
        tree: AccountTree,
        caps: CapMaker,
        config: Config,
        request: Request,
        hindrances: Hindrances,
    ) -> None:
        self._names_everyone = tree.names_everyone(config)
        self._config = config
        self._tree = tree
        self._is_known = accounting.qos is not None and accounting.associations is not None
        self._qos_is_known = accounting.qos is not None
        self._book = _book(list(layouts), accounting, caps, config)
        self._partitions = {
            partition.name: PartitionTerms(
                partition,
                layout,
                request.job_in(partition.name),
                request.queues.override(partition.name).harmless_settings,
                self._book,
            )
            for partition, layout in layouts.items()
        }
        self._groups: dict[Standings, Group] = {}
        self._profiles = self._sort_people(PeopleSorter(tree, self._book, list(layouts), hindrances, self._group_of))

    def profiles(self, named_qos: Iterable[JobKind]) -> Profiles:
        """`named_qos` are jobs whose own QOS a report shows."""
        if self._config.enforces_limits and not self._is_known:
            return Profiles.by_user({"": Profile(dict.fromkeys(self._partitions, unknown_terms()))})
        if not (self._config.enforces_limits or (self._book.enforces_qos and self._is_known)):
            return Profiles()
        group_with = {id(group.terms): group for group in self._groups.values()}
        for kind in named_qos:
            profile = self._profiles.by_account.get(kind.owner.account, {}).get(kind.owner.user)
            group = group_with[id(profile.terms)] if profile else None
            for queue in kind.queues:
                if group is None or queue not in self._partitions or (queue, kind.qos) in group.qos_terms:
                    continue
                if standing := _standing_in(queue, group.standings):
                    group.qos_terms[queue, kind.qos] = self._partitions[queue].of(standing, kind.qos)
        return self._profiles

    def for_anyone(self, partition: Partition) -> Terms:
        """What holds for everyone in a partition."""
        terms = self._partitions[partition.name].for_anyone()
        if not self._config.enforces_limits or terms.limits is None:
            return terms
        if partition.qos and not self._qos_is_known:
            return unknown_terms()
        if not self._is_known:
            cause = Sourced(UNKNOWN, "the association limits could not be read")
            unset = {name: cause for name in _TIMES if terms.limits.sourced(name).value is UNLIMITED}
            return replace(terms, limits=terms.limits.updated(unset))
        return replace(terms, limits=terms.limits.tightened(self._times_common_to_all_jobs(partition)))

    def access_lists(self, partition: Partition) -> Iterator[AccessList]:
        if account_list := self._account_list(partition):
            yield account_list
        if not self._names_everyone:
            return
        # Slurm refuses those with no association here, or none with a QOS that the partition takes.
        usable: set[str] = set()
        for standing, accounts in self._standings_in(partition):
            if not standing.allowed_qos or self._partitions[partition.name].usable_qos(standing):
                usable |= accounts
        yield AccessList("the associations, with their QOS lists", allow=Names(accounts=frozenset(usable)))

    def _sort_people(self, sorter: PeopleSorter) -> Profiles:
        by_account = {account: sorter.profiles(account, users) for account, users in self._tree.users.items()}
        if self._book.qos:
            for account in ("", *self._tree.accounts):
                by_account.setdefault(account, {})[""] = sorter.stand_in(account)
        return Profiles(by_account, sorter.account_caps())

    def _group_of(self, standings: Standings) -> Group:
        group = self._groups.get(standings)
        if group is None:
            terms = {name: self._terms_in(name, standings) for name in self._partitions}
            group = self._groups[standings] = Group(standings, terms, {}, set())
        return group

    def _terms_in(self, partition: str, standings: Standings) -> Terms:
        standing = _standing_in(partition, standings)
        if standing is None and self._names_everyone:
            return _NO_ASSOCIATION
        return self._partitions[partition].of(standing or Standing())

    def _standings_in(self, partition: Partition) -> Iterator[tuple[Standing, set[str]]]:
        """With the accounts in which some user has each."""
        for standings, group in self._groups.items():
            if group.accounts and (standing := _standing_in(partition.name, standings)):
                yield standing, group.accounts

    def _times_common_to_all_jobs(self, partition: Partition) -> dict[str, Sourced]:
        """A time limit that no user can escape, under any QOS, is the queue's own."""
        access, terms = self._account_list(partition), self._partitions[partition.name]
        everyones = []
        for standing, accounts in self._standings_in(partition):
            if access is None or any(access.admits(Owner(account=account)) for account in accounts):
                everyones += [terms.of(standing, qos.name).limits for qos in terms.usable_qos(standing)]
        common = {}
        for name in _TIMES:
            values = [limits.sourced(name).value for limits in everyones if limits]
            numbers = [value for value in values if isinstance(value, int)]
            if numbers and len(numbers) == len(values):
                common[name] = Sourced(max(numbers), "every QOS or association")
            elif UNKNOWN in values and UNLIMITED not in values:
                common[name] = Sourced(UNKNOWN, "a QOS or association limit could not be read")
        return common

    def _account_list(self, partition: Partition) -> Optional[AccessList]:
        def covered(accounts: Sequence[str]) -> Names:
            covers_children = self._config.release >= (23, 2)
            return Names(accounts=self._tree.with_children(accounts) if covers_children else frozenset(accounts))

        if "Accounts" in partition.allowed:
            allowed = partition.allowed["Accounts"]
            return AccessList(f"AllowAccounts={','.join(allowed)}", allow=covered(allowed))
        if denied := partition.denied["Accounts"]:
            return AccessList(f"DenyAccounts={','.join(denied)}", deny=covered(denied))
        return None


def _standing_in(partition: str, standings: Standings) -> Optional[Standing]:
    by_partition = dict(standings)
    return by_partition.get(partition) or by_partition.get("")


def _book(partitions: Sequence[Partition], accounting: Accounting, caps: CapMaker, config: Config) -> Book:
    every_qos = accounting.qos or {}
    qos_rules, settings = {}, set()
    if config.enforces_limits:
        qos_rules = {name: _rules_of_qos(qos, partitions) for name, qos in every_qos.items()}
        settings = accounting.settings_in_use
    on_totals = [(name, resource) for name, resource in settings if name in KINDS and resource in tres.RESOURCES]
    with_associations = accounting.associations.partitions if accounting.associations else set()
    return Book(
        qos=every_qos,
        qos_rules=qos_rules,
        caps=caps,
        capped=frozenset(resource for name, resource in on_totals if not KINDS[name].in_minutes),
        budgeted=tuple(sorted({resource for name, resource in on_totals if KINDS[name].in_minutes})),
        safe=config.keeps_budgets_safe,
        enforces_qos=bool(config.words("AccountingStorageEnforce") & {"qos", "all"}),
        ordinary_partitions=[partition.name for partition in partitions if partition.name not in with_associations],
    )


def _rules_of_qos(qos: Qos, partitions: Sequence[Partition]) -> list[Rule]:
    under_it = frozenset(partition.name for partition in partitions if partition.qos == qos.name)
    holder = Holder(f"QOS {qos.name}", Scope.QOS, (qos.name,), queues=under_it, qos=qos.name)
    return [Rule(holder, *limit) for limit in qos.record.limits]
