"""Which limit wins.

Slurm asks the partition's QOS, the job's QOS, the user's association and then its parents. The first that sets
a limit decides, not the smallest. The partition's own limits apply on top.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import scontrol
from glue_provider.backends.slurm.accounting import Accounting, Association, LimitTable, Qos
from glue_provider.backends.slurm.partitions import Partition
from glue_provider.model import (
    UNKNOWN,
    UNLIMITED,
    Cap,
    Gate,
    Limit,
    Limits,
    Measure,
    Names,
    Owner,
    Queue,
    Scope,
    Terms,
    tightest,
)

_FALLBACK_QOS = "normal"
_NO_QOS: Sequence[Optional[Qos]] = (None,)
_CAPS = {  # a limit's name: what it counts, and for whom if not for everyone under its holder
    "GrpJobs": (Measure.STARTED_JOBS, None),
    "GrpSubmit": (Measure.TOTAL_JOBS, None),
    "GrpTRES cpu": (Measure.STARTED_CPUS, None),
    "GrpTRES gres/gpu": (Measure.RUNNING_GPUS, None),
    "MaxJobsPU": (Measure.STARTED_JOBS, Scope.USER),
    "MaxSubmitPU": (Measure.TOTAL_JOBS, Scope.USER),
    "MaxTRESPU cpu": (Measure.STARTED_CPUS, Scope.USER),
    "MaxTRESPU gres/gpu": (Measure.RUNNING_GPUS, Scope.USER),
    "MaxJobsPA": (Measure.STARTED_JOBS, Scope.ACCOUNT),
    "MaxSubmitPA": (Measure.TOTAL_JOBS, Scope.ACCOUNT),
    "MaxTRESPA cpu": (Measure.STARTED_CPUS, Scope.ACCOUNT),
}
_UNKNOWN_LIMITS = Limits(
    wall_time=UNKNOWN, default_wall_time=UNKNOWN, cpu_time=UNKNOWN, running_jobs=UNKNOWN, waiting_jobs=UNKNOWN,
    total_jobs=UNKNOWN, user_running_jobs=UNKNOWN, job_slots=UNKNOWN, memory=UNKNOWN,
)  # fmt: skip


class _Holder(NamedTuple):
    """A QOS or an association, and the jobs that its caps count."""

    label: str
    limits: LimitTable
    scope: Scope
    queues: Optional[frozenset[str]] = None
    qos: Optional[str] = None
    owners: Optional[Names] = None


class Policy:
    def __init__(self, partitions: Sequence[Partition], accounting: Accounting, config: scontrol.Fields) -> None:
        enforced = set(scontrol.names(config["AccountingStorageEnforce"]))
        self._binds = bool(enforced & {"limits", "safe", "all"})
        self.members_complete = bool(accounting.associations) and bool(enforced - {"none", "nojobs", "nosteps"})
        self._lists_cover_children = _release(config["SLURM_VERSION"]) >= (23, 2)
        self._partitions = {partition.name: partition for partition in partitions}
        self._node_cpus: dict[str, list[int]] = {}
        self._qos = accounting.qos
        self._associations_known = accounting.associations is not None
        associations = accounting.associations or ()
        self._accounts = {each.account: each for each in associations if not each.user}
        self._users = {(each.user, each.account, each.partition): each for each in associations if each.user}
        self._below: dict[str, set[str]] = {}
        for account in self._accounts:
            for ancestor in self._lineage(account):
                self._below.setdefault(ancestor.account, set()).add(account)
        # Thousands of pool accounts share a handful of profiles, and so their terms.
        self._profiles = {key: replace(each, user="") for key, each in self._users.items()}
        self._distinct_profiles = list(dict.fromkeys(self._profiles.values()))
        self._terms: dict[tuple[str, Association], Terms] = {}

    def members(self) -> list[tuple[str, str]]:
        """Users with their accounts."""
        return list(dict.fromkeys((user, account) for user, account, _ in self._users))

    def queue_policy(self, partition: Partition, node_cpus: list[int]) -> tuple[Terms, dict[str, str]]:
        """What holds for everyone in a partition, and where each limit comes from."""
        self._node_cpus[partition.name] = sorted(node_cpus, reverse=True)
        if self._binds and partition.qos and partition.qos not in (self._qos or {}):
            return Terms(_UNKNOWN_LIMITS, complete=False), {}
        holders = self._qos_holders(partition, None)
        limits, sources = self._limits(partition, holders)
        # A time limit that nobody can escape is the queue's, wherever it is set.
        everyone = [
            self._limits(partition, self._holders(partition, profile, qos), qos)[0]
            for profile in self._profiles_in(partition)
            for qos in self._usable_qos(partition, profile) or _NO_QOS
        ]
        for name in ("wall_time", "cpu_time"):
            ceilings = [getattr(each, name) for each in everyone]
            if ceilings and all(isinstance(ceiling, int) for ceiling in ceilings):
                ceiling = tightest(max(ceilings), getattr(limits, name))
                if ceiling != getattr(limits, name):
                    limits = replace(limits, **{name: ceiling})
                    sources[name] = "every QOS or association"
        caps = tuple(cap for cap in _caps(holders, "") if cap.scope is Scope.QOS)
        return Terms(limits, caps), sources

    def terms(self, queue: Queue, owner: Owner) -> Terms:
        if not self._binds:
            return Terms(queue.limits)
        if self._qos is None or not self._associations_known:
            return Terms(_UNKNOWN_LIMITS, complete=False)
        profile = (
            self._profiles.get((owner.user, owner.account, queue.name))
            or self._profiles.get((owner.user, owner.account, ""))
            or Association(owner.account, "", "", "", ())
        )
        key = (queue.name, profile)
        if key not in self._terms:
            partition = self._partitions[queue.name]
            qos = next(iter(self._usable_qos(partition, profile)), None)
            holders = self._holders(partition, profile, qos)
            self._terms[key] = Terms(self._limits(partition, holders, qos)[0], tuple(_caps(holders, profile.account)))
        return self._terms[key]

    def account_gates(self, partition: Partition) -> Iterator[Gate]:
        if "Accounts" in partition.allowed:
            yield Gate(allow=self._listed(partition.allowed["Accounts"]))
        elif partition.denied["Accounts"]:
            yield Gate(deny=self._listed(partition.denied["Accounts"]))
        if self.members_complete:
            # No association here, or none with a QOS that the partition takes.
            usable = {
                profile.account
                for profile in self._profiles_in(partition)
                if not profile.allowed_qos or self._usable_qos(partition, profile)
            }
            shut_out = frozenset(profile.account for profile in self._distinct_profiles) - usable
            if shut_out:
                yield Gate(deny=Names(accounts=shut_out))

    def _listed(self, accounts: Iterable[str]) -> Names:
        listed = set(accounts)
        if self._lists_cover_children:
            listed = listed.union(*(self._below.get(account, ()) for account in listed))
        return Names(accounts=frozenset(listed))

    def _profiles_in(self, partition: Partition) -> list[Association]:
        return [profile for profile in self._distinct_profiles if profile.partition in ("", partition.name)]

    def _lineage(self, account: str) -> list[Association]:
        lineage: dict[str, Association] = {}
        while account in self._accounts and account not in lineage:
            lineage[account] = self._accounts[account]
            account = lineage[account].parent
        return list(lineage.values())

    def _usable_qos(self, partition: Partition, profile: Association) -> list[Qos]:
        """The default comes first."""
        source = profile if profile.allowed_qos else self._accounts.get(profile.account, profile)
        preferred = source.default_qos or _FALLBACK_QOS
        names = sorted(source.allowed_qos or [preferred], key=lambda name: name != preferred)
        allowed = partition.allowed.get("Qos", names)
        known = self._qos or {}
        return [known[n] for n in names if n in known and n in allowed and n not in partition.denied["Qos"]]

    def _qos_holders(self, partition: Partition, job_qos: Optional[Qos]) -> list[_Holder]:
        if not self._binds:
            return []
        order = [(self._qos or {}).get(partition.qos or ""), job_qos]
        if job_qos and "OverPartQOS" in job_qos.flags:
            order.reverse()
        return [
            _Holder(f"QOS {qos.name}", qos.limits, Scope.QOS, self._partitions_under(qos), qos.name)
            for qos in order
            if qos
        ]

    def _partitions_under(self, qos: Qos) -> frozenset[str]:
        return frozenset(name for name, partition in self._partitions.items() if partition.qos == qos.name)

    def _holders(self, partition: Partition, profile: Association, job_qos: Optional[Qos]) -> list[_Holder]:
        if not self._binds:
            return []
        own = Names(accounts=frozenset({profile.account}))
        where = frozenset({profile.partition}) if profile.partition else None
        holders = self._qos_holders(partition, job_qos)
        holders.append(_Holder("association", profile.limits, Scope.USER, where, owners=own))
        for account in self._lineage(profile.account):
            below = Names(accounts=frozenset(self._below[account.account]))
            scope = Scope.ACCOUNT if account.parent else Scope.SITE
            holders.append(_Holder(f"account {account.account}", account.limits, scope, owners=below))
        return holders

    def _limits(
        self, partition: Partition, holders: Sequence[_Holder], job_qos: Optional[Qos] = None
    ) -> tuple[Limits, dict[str, str]]:
        first: dict[str, tuple[Limit, str]] = {}
        for holder in holders:
            for name, limit in holder.limits:
                # An association's Grp limits are shared with other queues: they are caps, not this queue's policy.
                if holder.scope is Scope.QOS or not name.startswith("Grp"):
                    first.setdefault(name, (limit * 60 if "Mins" in name else limit, f"{holder.label} {name}"))

        def found(*names: str) -> list[tuple[Limit, str]]:
            return [first[name] for name in names if name in first]

        above_max_time = job_qos is not None and "PartitionTimeLimit" in job_qos.flags and self._binds
        cpus = self._node_cpus[partition.name]
        node_limit = tightest(partition.max_nodes, *(limit for limit, _ in found("MaxTRES node")))
        per_node = tightest(partition.max_cpus_per_node, *(limit for limit, _ in found("MaxTRESPerNode cpu")))
        shape: Limit = UNLIMITED
        if cpus and (node_limit, per_node) != (UNLIMITED, UNLIMITED):
            largest = cpus[:node_limit] if isinstance(node_limit, int) else cpus
            shape = sum(min(each, per_node) if isinstance(per_node, int) else each for each in largest)
        memory_by_cpus: Limit = UNLIMITED
        if cpus and isinstance(partition.max_memory_per_cpu, int):
            job_cpus = tightest(cpus[0], per_node, *(limit for limit, _ in found("MaxTRES cpu")))
            memory_by_cpus = partition.max_memory_per_cpu * int(job_cpus)

        candidates: dict[str, list[tuple[Limit, str]]] = {
            "wall_time": [*found("MaxWall"), (UNLIMITED if above_max_time else partition.max_time, "MaxTime")],
            "default_wall_time": [
                (partition.default_time, "DefaultTime")
                if partition.default_time is not UNLIMITED or not above_max_time
                else (partition.max_time, "MaxTime")
            ],
            "cpu_time": found("MaxTRESMins cpu"),
            "running_jobs": found("GrpJobs"),
            "total_jobs": found("GrpSubmit"),
            "user_running_jobs": found("MaxJobsPU"),
            "job_slots": [*found("MaxTRES cpu"), (shape, "MaxNodes and MaxCPUsPerNode")],
            "memory": [
                *found("MaxTRES mem", "MaxTRESPerNode mem"),
                (partition.max_memory_per_node, "MaxMemPerNode"),
                (memory_by_cpus, "MaxMemPerCPU"),
            ],
        }
        winners = {
            name: min(numbers)
            for name, options in candidates.items()
            if (numbers := [option for option in options if isinstance(option[0], int)])
        }
        limits = Limits(**{name: limit for name, (limit, _) in winners.items()})
        return limits, {name: source for name, (_, source) in winners.items()}


def _caps(holders: Sequence[_Holder], account: str) -> Iterator[Cap]:
    decided: set[str] = set()
    own = Names(accounts=frozenset({account}))
    for holder in holders:
        for name, limit in holder.limits:
            if name not in _CAPS or name in decided:
                continue
            measure, scope = _CAPS[name]
            # Unless a QOS sets it, a Grp limit binds at every level of the account tree.
            if holder.scope is Scope.QOS or scope:
                decided.add(name)
            owners = own if scope is Scope.ACCOUNT or (scope and holder.owners) else holder.owners
            source = f"{holder.label} {name}"
            yield Cap(scope or holder.scope, measure, limit, source, holder.queues, holder.qos, owners)


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])
