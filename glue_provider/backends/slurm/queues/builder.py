"""A partition as a Queue, with what holds for everyone in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from glue_provider.backends.slurm.limits.caps import caps_of_cluster
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.members import SlurmMembers
from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.queues.access import SlurmAccess
from glue_provider.model import UNKNOWN, UNLIMITED, AccessList, Doubt, Limits, Names, Owner, Queue, Sourced, Terms

_TIMES = ("wall_time", "cpu_time")


class SlurmQueueBuilder:
    def __init__(
        self, limits: ClusterLimits, members: SlurmMembers, access: SlurmAccess, doubts: Sequence[Doubt]
    ) -> None:
        """`doubts` are those about the whole cluster."""
        self._limits = limits
        self._members = members
        self._access = access
        self._doubts = doubts

    def queue(self, terms: PartitionTerms) -> Queue:
        partition, for_anyone = terms.partition, self._for_anyone(terms)
        return Queue(
            name=partition.name,
            accepts_jobs=partition.accepts_jobs,
            starts_jobs=partition.starts_jobs,
            state_source=f"State={partition.state}",
            nodes=terms.places.capacities,
            job=terms.job(),
            vo_jobs={vo: of_vo.job() for vo, of_vo in terms.of_vos.items()},
            limits=for_anyone.limits or Limits(),
            cpu_rules=terms.places.cpu_rules,
            caps=(*for_anyone.caps, *caps_of_cluster(self._limits.conf)),
            doubts=(*self._doubts, *partition.doubts, *for_anyone.doubts),
            access_lists=(*self._access.lists_of(partition), *self._list_of_associations(terms)),
            first_choices=terms.places.first_choices,
            priority=partition.priority,
            preemptable=partition.preemptable,
            scheduling_policy=self._limits.conf.scheduling_policy,
        )

    def _for_anyone(self, terms: PartitionTerms) -> Terms:
        for_anyone, accounting = terms.for_anyone(), self._limits.accounting
        limits = for_anyone.limits
        if not self._limits.conf.enforces_limits or limits is None:
            return for_anyone
        if terms.partition.qos and accounting.qos is None:
            return terms.unknown()
        if not accounting.is_known:
            cause = Sourced(UNKNOWN, "the association limits could not be read")
            unset = {name: cause for name in _TIMES if limits.sourced(name).value is UNLIMITED}
            return replace(for_anyone, limits=limits.updated(unset))
        return replace(for_anyone, limits=limits.tightened(self._times_common_to_all_jobs(terms)))

    def _times_common_to_all_jobs(self, terms: PartitionTerms) -> dict[str, Sourced]:
        """A time limit that no user can escape, under any QOS, is the queue's own."""
        access = self._access.account_list(terms.partition)
        everyones = []
        for settings, accounts in self._members.settings_in(terms.partition.name):
            if access is None or any(access.admits(Owner(account=account)) for account in accounts):
                everyones += [terms.under(qos, settings).limits for qos in terms.usable_qos(settings)]
        common = {}
        for name in _TIMES:
            values = [limits.sourced(name).value for limits in everyones if limits]
            numbers = [value for value in values if isinstance(value, int)]
            if numbers and len(numbers) == len(values):
                common[name] = Sourced(max(numbers), "every QOS or association")
            elif UNKNOWN in values and UNLIMITED not in values:
                common[name] = Sourced(UNKNOWN, "a QOS or association limit could not be read")
        return common

    def _list_of_associations(self, terms: PartitionTerms) -> Iterator[AccessList]:
        """Slurm refuses those with no association here, or none with a QOS that the partition takes."""
        if self._members.are_complete:
            usable: set[str] = set()
            for settings, accounts in self._members.settings_in(terms.partition.name):
                if not settings.allowed_qos or terms.usable_qos(settings):
                    usable |= accounts
            yield AccessList("the associations, with their QOS lists", allow=Names(accounts=frozenset(usable)))
