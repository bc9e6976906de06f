"""Each user's rules, split in two: those that shape the terms, which many users share, and plain caps."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import tres
from glue_provider.backends.slurm.accounts import NO_HERITAGE, THE_ASSOCIATION, AccountTree, own_holder, own_rules
from glue_provider.backends.slurm.associations import Record, Records, Setting
from glue_provider.backends.slurm.caps import KINDS
from glue_provider.backends.slurm.holders import SOME_ASSOCIATION
from glue_provider.backends.slurm.partitions import Partition
from glue_provider.backends.slurm.rules import Rule
from glue_provider.backends.slurm.terms import Book, Standing
from glue_provider.model import UNLIMITED, Cap, Doubt, Profile, Terms

Caps = tuple[Cap, ...]
Standings = tuple[tuple[str, Standing], ...]  # by partition; "" stands for all the others


class Hindrances(NamedTuple):
    """What stands in some people's way, besides their limits."""

    doubts: Mapping[str, Doubt]  # by account
    passed_over: Collection[tuple[str, str]]  # users, each with an account that is not their default


class _Split(NamedTuple):
    shaping: tuple[Rule, ...]
    caps: Caps


class Group(NamedTuple):
    """People who have the same terms in every partition."""

    standings: Standings
    terms: dict[str, Terms]
    qos_terms: dict[tuple[str, str], Terms]  # by partition and QOS, as far as jobs have named them
    accounts: set[str]  # of the users among them


_Sorted = tuple[Group, Profile]


class _Legacy(NamedTuple):
    """What an account hands down to its users, except for caps. Many accounts hand down the same."""

    shaping: tuple[Rule, ...]
    defaults: tuple[Setting, ...]
    allowed_qos: Optional[tuple[str, ...]]
    default_qos: str
    unreadable: str
    doubt: Optional[Doubt]


class _Account(NamedTuple):
    caps: Caps
    legacy: _Legacy
    plain_users: dict[int, _Sorted]  # by the id() of their records; accounts with the same legacy share this


class PeopleSorter:
    def __init__(
        self,
        tree: AccountTree,
        book: Book,
        partitions: Sequence[Partition],
        hindrances: Hindrances,
        group_of: Callable[[Standings], Group],
    ) -> None:
        self._tree = tree
        self._book = book
        self._hindrances = hindrances
        self._group_of = group_of
        self._partitions = frozenset(partition.name for partition in partitions)
        every_qos = book.qos.values()
        denies_on_limit = any("DenyOnLimit" in qos.flags for qos in every_qos)
        self._has_limit_factor = any(qos.limit_factor is not None for qos in every_qos)
        self._budgets_set_times = denies_on_limit and any(each.default_time is UNLIMITED for each in partitions)
        self._tests_uncounted_memory = denies_on_limit and not all(each.sharing.counts_memory for each in partitions)
        self._holder = cache(own_holder)
        self._accounts: dict[str, _Account] = {}
        self._plain_users: dict[_Legacy, dict[int, _Sorted]] = {}
        self._stand_ins: dict[_Legacy, Profile] = {}

    def profiles(self, account: str, users: Mapping[str, Records]) -> dict[str, Profile]:
        """By user. Also adds the account to their groups."""
        _, legacy, plain_users = self._account(account)
        with_several = self._tree.with_several
        profiles = {}
        for user, records in users.items():
            found = None if user in with_several else plain_users.get(id(records))
            if found is None:
                # A plain user has one association, for all partitions, and is never passed over. No name matters.
                is_plain = user not in with_several and "" in records and not self._needs_own_holder(records[""])
                found = self._work_out(user, account, records, legacy, is_plain)
                if is_plain:
                    plain_users[id(records)] = found
            group, profiles[user] = found
            group.accounts.add(account)
        return profiles

    def stand_in(self, account: str) -> Profile:
        """For members of whom we know only the account, or nothing."""
        legacy = self._account(account).legacy
        if legacy not in self._stand_ins:
            _, profile = self._work_out("", account, {"": Record()}, legacy, is_plain=True)
            self._stand_ins[legacy] = Profile(profile.terms, profile.own_caps)
        return self._stand_ins[legacy]

    def account_caps(self) -> dict[str, Caps]:
        """Of the accounts of those who have been sorted."""
        return {name: account.caps for name, account in self._accounts.items()}

    def _account(self, name: str) -> _Account:
        if name in self._accounts:
            return self._accounts[name]
        heritage = self._tree.heritages.get(name, NO_HERITAGE)
        shaping, caps = self._split(heritage.shared)
        record, doubt = heritage.record, self._hindrances.doubts.get(name)
        legacy = _Legacy(shaping, heritage.defaults, record.allowed_qos, record.default_qos, heritage.unreadable, doubt)
        account = self._accounts[name] = _Account(caps, legacy, self._plain_users.setdefault(legacy, {}))
        return account

    def _work_out(self, user: str, account: str, records: Records, legacy: _Legacy, is_plain: bool) -> _Sorted:
        is_passed_over = (user, account) in self._hindrances.passed_over
        by_partition = any(records)  # a key is not ""
        standings = []
        caps: Caps = ()
        for partition, record in records.items():
            if is_plain:
                own = self._split(own_rules(THE_ASSOCIATION, record, legacy.defaults))
            else:
                own = self._of_one_user(user, account, partition, records, legacy.defaults)
            caps = own.caps + caps
            lists = record if record.allowed_qos else legacy
            unreadable = (record.unreadable or legacy.unreadable) if self._book.qos_rules else ""
            rules = own.shaping + legacy.shaping
            standing = Standing(
                lists.allowed_qos, lists.default_qos, rules, unreadable, legacy.doubt, is_passed_over, by_partition
            )
            standings.append((partition, standing))
        group = self._group_of(tuple(standings))
        return group, Profile(group.terms, caps, (), group.qos_terms)

    def _of_one_user(
        self, user: str, account: str, partition: str, records: Records, defaults: tuple[Setting, ...]
    ) -> _Split:
        queues = None
        if partition or len(records) > 1:
            queues = frozenset({partition}) if partition else self._partitions.difference(records)
        record = records[partition]
        holder = self._holder(user if self._needs_own_holder(record) else "", account, partition, queues)
        return self._split(own_rules(holder, record, defaults))

    def _needs_own_holder(self, record: Record) -> bool:
        return any(map(self._book.caps.is_counted_by_association, record.limits))

    def _split(self, rules: Iterable[Rule]) -> _Split:
        if not self._book.qos_rules:  # Slurm enforces no limits
            return _Split((), ())
        shaping, caps = [], []
        for rule in rules:
            if rule.name == "GrpTRESMins" and self._book.caps.spent(rule) is None:  # all that is left is a doubt
                shaping.append(rule._replace(holder=SOME_ASSOCIATION, value=sys.maxsize))
            elif self._shapes_terms(rule):
                shaping.append(rule)
            elif cap := self._book.caps.cap(rule):
                caps.append(cap)
                if rule.name == "GrpTRES" and rule.resource == tres.NODE:  # it also bounds the size of one job
                    shaping.append(rule._replace(holder=SOME_ASSOCIATION))
        return _Split(tuple(dict.fromkeys(shaping)), tuple(caps))

    def _shapes_terms(self, rule: Rule) -> bool:
        """False for a cap that changes neither the job nor the limits."""
        if rule.name not in KINDS or not rule.value:
            return True
        if rule.resource.startswith(f"{tres.GPU}:"):
            return True
        if rule.name == "GrpTRES":
            return self._has_limit_factor or (self._tests_uncounted_memory and rule.resource != tres.CPU)
        return KINDS[rule.name].in_minutes and self._budgets_set_times
