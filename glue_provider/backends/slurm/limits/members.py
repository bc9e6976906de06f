"""Each user of each account, as a member.

Most of a user's rules are plain caps. The others shape the terms, which are worked out once for equal settings.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Optional

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.limits.accounts import AccountTree
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.records import (
    BUDGETS,
    CAP_KINDS,
    Associations,
    LimitRecord,
    Setting,
    UserRecords,
)
from glue_provider.backends.slurm.limits.rules import OWN_ASSOCIATION, Holder, Rule
from glue_provider.backends.slurm.limits.terms import AssociationSettings, PartitionTerms
from glue_provider.model import Cap, Member, Names, Owner, Scope, Terms
from glue_provider.runner.people import People

_SettingsByPartition = tuple[tuple[str, AssociationSettings], ...]  # "" stands for all the other partitions


class SlurmMembers:
    def __init__(
        self,
        limits: ClusterLimits,
        tree: AccountTree,
        partitions: Sequence[PartitionTerms],
        non_default_accounts: Collection[tuple[str, str]],
        listed_qos: Mapping[str, Collection[str]],
        people: People,
        vo_of: Callable[[Owner], str],
    ) -> None:
        """`listed_qos` has, by partition, the QOS of the jobs whose caps are needed."""
        associations = limits.accounting.associations or Associations()
        self.are_complete = limits.conf.enforces_associations and bool(associations.accounts or associations.users)
        self._limits = limits
        self._partitions = partitions
        self._non_default_accounts = non_default_accounts
        self._listed_qos = listed_qos
        self._vo_of = vo_of
        # The accounts that reference jobs name: under "" for anyone, and by VO for those with a job of their own.
        self._named_accounts = {
            vo: {partition.for_vo(vo).job_builder.options.account for partition in partitions}
            for vo in {"", *(vo for partition in partitions for vo in partition.of_vos)}
        }
        self._associations_of = Counter(user for (_, user, _), _ in associations.all() if user)
        self._inherited_in = cache(tree.inherited_in)
        self._own_holder = cache(_own_holder)
        self._sorted = cache(limits.sort_rules)
        self._terms_under = cache(self._work_out_terms)

        members, groups = [], people.primary_groups(self._associations_of)
        self._accounts_with: dict[_SettingsByPartition, set[str]] = defaultdict(set)
        for (account, user), records in associations.users.items():
            settings, caps = self._settings_and_caps(account, user, records)
            self._accounts_with[settings].add(account)
            owner = Owner(user, groups[user], account)
            members.append(Member(owner, self._terms_of(owner, settings), caps))
        self.listed = tuple(members)
        self.others = tuple(self._someone_in(account) for account in ("", *associations.accounts))

    def settings_in(self, partition: str) -> Iterator[tuple[AssociationSettings, set[str]]]:
        """Those that users have there, each with the accounts of those users."""
        for by_partition, accounts in self._accounts_with.items():
            if settings := _settings_in(partition, dict(by_partition)):
                yield settings, accounts

    def _someone_in(self, account: str) -> Member:
        """A user who has no limits of their own."""
        settings, caps = self._settings_and_caps(account, "", {"": LimitRecord()})
        has_terms = bool(self._limits.qos) or not self._limits.accounting.is_known
        terms = self._terms_of(Owner(group=account, account=account), settings) if has_terms else frozenset()
        return Member(Owner(account=account), terms, caps)

    def _terms_of(self, owner: Owner, settings: _SettingsByPartition) -> frozenset[Terms]:
        """The VO and the account are left out where they change nothing, so that many members get the same."""
        vo = self._vo_of(owner)
        vo = vo if vo in self._named_accounts else ""
        return self._terms_under(settings, vo, owner.account if owner.account in self._named_accounts[vo] else "")

    def _settings_and_caps(
        self, account: str, user: str, records: UserRecords
    ) -> tuple[_SettingsByPartition, tuple[Cap, ...]]:
        inherited = self._inherited_in(account)
        of_account = self._sorted(inherited.shared)
        by_partition, caps = [], of_account.caps
        for partition, record in records.items():
            holder = self._holder(account, user, partition, records)
            own = self._sorted(_own_rules(holder, (*record.limits, *inherited.defaults)))
            with_qos_list = record if record.allowed_qos else inherited.record
            settings = AssociationSettings(
                allowed_qos=with_qos_list.allowed_qos,
                default_qos=with_qos_list.default_qos,
                rules=own.shaping + of_account.shaping,
                unread=record.unread + inherited.unread if self._limits.are_enforced else (),
                gets_job=(account, user) not in self._non_default_accounts,
            )
            by_partition.append((partition, settings))
            caps = own.caps + caps
        return tuple(by_partition), caps

    def _holder(self, account: str, user: str, partition: str, records: UserRecords) -> Holder:
        """Of one association of a user. It names the account and the user only if the use of its caps needs them."""
        is_looked_up = any(map(_has_use_in_controller, records[partition].limits))
        if not (is_looked_up or partition or self._associations_of[user] > 1):
            return OWN_ASSOCIATION
        queues = None
        if partition or len(records) > 1:
            names = (each.partition.name for each in self._partitions)
            queues = frozenset(name for name in names if _key_of(name, records) == partition)
        return self._own_holder(account, user if is_looked_up else "", partition, queues)

    def _work_out_terms(self, by_partition: _SettingsByPartition, vo: str, account: str) -> frozenset[Terms]:
        conf, is_known = self._limits.conf, self._limits.accounting.is_known
        if conf.enforces_limits and not is_known:
            return frozenset(partition.unknown() for partition in self._partitions)
        if not (is_known and (conf.enforces_limits or conf.enforces_qos)):
            return frozenset()
        all_settings = dict(by_partition)
        return frozenset(self._terms_in(partition.for_vo(vo), all_settings, account) for partition in self._partitions)

    def _terms_in(
        self, partition: PartitionTerms, all_settings: Mapping[str, AssociationSettings], account: str
    ) -> Terms:
        name = partition.partition.name
        settings = _settings_in(name, all_settings)
        if settings is None and self.are_complete:
            return partition.refused("a user with no association in the partition")
        settings = settings or AssociationSettings()
        if partition.job_builder.choice.usual or partition.job_builder.options.account:
            settings = settings._replace(gets_job=account == partition.job_builder.options.account)
        return partition.of(settings, self._listed_qos.get(name, ()))


def _settings_in(partition: str, by_partition: Mapping[str, AssociationSettings]) -> Optional[AssociationSettings]:
    return by_partition.get(_key_of(partition, by_partition))


def _key_of(partition: str, associations: Container[str]) -> str:
    """Which of a user's associations holds in a partition."""
    return partition.lower() if partition.lower() in associations else ""


def _own_holder(account: str, user: str, partition: str, queues: Optional[frozenset[str]]) -> Holder:
    owners = Names(accounts=frozenset({account}))
    return Holder("association", Scope.USER, (account, partition), user, queues, owners=owners)


def _has_use_in_controller(limit: Setting) -> bool:
    """Whether we may need the controller's figure, since squeue does not show the use."""
    return limit.name in BUDGETS or (limit.name == "GrpTRES" and limit.resource not in (tres.CPU, tres.NODE))


def _own_rules(holder: Holder, nearest_first: Iterable[Setting]) -> tuple[Rule, ...]:
    """The nearest value of each limit counts. For a limit on one job, it does not matter whose it is."""
    rules: dict[tuple[str, str], Rule] = {}
    for limit in nearest_first:
        is_on_all_jobs = limit.is_shared or limit.name in CAP_KINDS
        rules.setdefault((limit.name, limit.resource), Rule(holder if is_on_all_jobs else OWN_ASSOCIATION, *limit))
    return tuple(rules.values())
