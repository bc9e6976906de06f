"""The caps that belong to hosts: a host's JL/U, the JL/P of users and groups, and the limits of lsb.resources."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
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
        self._on = cache(self._find_caps)  # a host is in several queues
        self._on_each: dict[str, list[Cap]] = defaultdict(list)  # by host, without their use
        self._pools: dict[str, list[Cap]] = defaultdict(list)  # by host
        for limit in cluster.lsb_resources.on_hosts:
            hosts = cluster.hosts if limit.hosts is None else limit.hosts
            for cap in limit.caps():
                is_on_each = "PER_HOST" in limit.section
                by_host, kept = (self._on_each, cap) if is_on_each else (self._pools, self._with_use(cap, hosts))
                for host in hosts:
                    by_host[host].append(kept)

    def on(self, host: str, queue: str, span: int) -> tuple[Cap, ...]:
        """Each with its use on that host. A limit that is below `span` lets nothing start."""
        return _in_queue(self._on(host, span), queue)

    def pools_of(self, host: str, queue: str) -> tuple[Cap, ...]:
        """The caps that it shares with other hosts."""
        return _in_queue(self._pools.get(host, ()), queue)

    def _find_caps(self, host: str, span: int) -> tuple[Cap, ...]:
        return tuple(self._with_use(cap, [host]) for cap in self._caps(self._cluster.hosts[host], span))

    def _with_use(self, cap: Cap, hosts: Iterable[str]) -> Cap:
        use: Counter[str] = Counter()
        for host in hosts:
            tallies = self._cluster.jobs.by_host.tallies_on(host)
            use.update(use_by_share(cap, tallies))
            if cap.queues is not None:  # of lsb.resources: slots that no listed job explains can be under it
                use[""] += max(self._cluster.hosts[host].batch.taken - sum(each.cpus or 0 for each in tallies), 0)
        return with_use(cap, use)

    def _caps(self, host: LsfHost, span: int) -> Iterator[Cap]:
        for cap in self._on_each.get(host.name, ()):
            is_too_low = cap.measure == STARTED_SLOTS and cap.limit < span
            yield replace(cap, limit=0 if is_too_low else cap.limit, setting=f"{cap.setting} on {host.name}")
        if host.batch.slots_per_user is not None:
            slots = host.batch.slots_per_user if host.batch.slots_per_user >= span else 0
            yield Cap(Scope.USER, STARTED_SLOTS, slots, f"host {host.name}", "JL/U")
        for per_cpu, scope, holder, owners, exempt in self._per_cpu_limits:
            slots = host.slots_for(per_cpu) if per_cpu * host.processors >= span else 0
            if slots < host.slots:
                setting = f"slots on {host.name} (JL/P {per_cpu:g})"
                yield Cap(scope, STARTED_SLOTS, slots, holder, setting, owners=owners, exempt=exempt)


def _in_queue(caps: Sequence[Cap], queue: str) -> tuple[Cap, ...]:
    return tuple(cap for cap in caps if cap.queues is None or queue in cap.queues) if caps else ()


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
