"""The caps that users and groups have on each host: the host's JL/U, and their own JL/P."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.busers import STARTED_SLOTS, BusersLimits
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.model import Cap, Names, Scope


class PerCpuLimit(NamedTuple):
    """A JL/P of `busers`."""

    slots_per_cpu: float
    scope: Scope
    holder: str
    owners: Optional[Names]  # None: anyone
    exempt: Names = Names()


class LsfHostCaps:
    def __init__(self, cluster: LsfCluster) -> None:
        self._cluster = cluster
        self._per_cpu_limits = list(_per_cpu_limits(cluster.busers))
        self.on = cache(self._on)  # a host is in several queues

    def _on(self, host: str, span: int) -> tuple[Cap, ...]:
        """Each with its use on that host. A limit that is below `span` lets nothing start."""
        caps = list(self._caps(self._cluster.hosts[host], span))
        tallies = self._cluster.jobs.by_host.tallies_on(host)
        return tuple(with_use(cap, use_by_share(cap, tallies)) for cap in caps)

    def _caps(self, host: LsfHost, span: int) -> Iterator[Cap]:
        if host.batch.slots_per_user is not None:
            slots = host.batch.slots_per_user if host.batch.slots_per_user >= span else 0
            yield Cap(Scope.USER, STARTED_SLOTS, slots, f"host {host.name}", "JL/U")
        for per_cpu, scope, holder, owners, exempt in self._per_cpu_limits:
            slots = host.slots_for(per_cpu) if per_cpu * host.processors >= span else 0
            if slots < host.slots:
                setting = f"slots on {host.name} (JL/P {per_cpu:g})"
                yield Cap(scope, STARTED_SLOTS, slots, holder, setting, owners=owners, exempt=exempt)


def _per_cpu_limits(busers: BusersLimits) -> Iterator[PerCpuLimit]:
    """Users who have the same number get one limit, since each limit gives a cap on every host."""
    users_with = defaultdict(set)
    for user, row in busers.user_rows.items():
        if row.slots_per_cpu is not None:
            users_with[row.slots_per_cpu].add(user)
    for slots_per_cpu, users in users_with.items():
        yield PerCpuLimit(slots_per_cpu, Scope.USER, "user", Names(frozenset(users)))
    if busers.default.slots_per_cpu is not None:
        yield PerCpuLimit(busers.default.slots_per_cpu, Scope.USER, "user", None, Names(frozenset(busers.user_rows)))
    for group, row in busers.group_rows.items():
        if row.slots_per_cpu is not None:
            owners, exempt = busers.groups[group].owners_and_exempt()
            yield PerCpuLimit(row.slots_per_cpu, Scope.GROUP, f"group {group}", owners, exempt)
