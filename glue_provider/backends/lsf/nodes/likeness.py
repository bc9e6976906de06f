"""Which hosts are alike. Each VO's job is tried on a queue's hosts, and one host can stand for many."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.loads import Values
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.queues.selection import SelectCondition


class HostLikeness:
    def __init__(self, cluster: LsfCluster) -> None:
        self._cluster = cluster
        self._pools_on: dict[str, list[int]] = defaultdict(list)
        for index, pool in enumerate(cluster.resources.pools or ()):
            for host in pool.hosts:
                self._pools_on[host].append(index)
        self._by_fixed_values = cache(self._find_by_fixed_values)
        self.by_state = cache(self._find_by_state)

    def selectable(self, names: Iterable[str], selection: SelectCondition, local: Values) -> list[str]:
        """Without those that select[] rules out whatever their load. `local` has the values of the submit host."""
        like = self._by_fixed_values(frozenset(selection.names))
        could_be_selected = cache(lambda name: self._could_be_selected(self._cluster.hosts[name], selection, local))
        return [name for name in names if could_be_selected(like[name])]

    def _could_be_selected(self, host: LsfHost, selection: SelectCondition, local: Values) -> bool:
        values = self._cluster.values
        fixed = {name: value for name in selection.names if (value := values.fixed(host, name)) is not None}
        lacking = {name for name in selection.names & values.booleans if values.lacks(host, name)}
        return selection.holds(fixed, lacking, local) is not False

    def _find_by_fixed_values(self, resources: frozenset[str]) -> dict[str, str]:
        """For each host, the first one with the same fixed values of these resources."""
        values = self._cluster.values
        first: dict[Hashable, str] = {}
        return {
            name: first.setdefault(tuple(values.fixed(host, each) for each in resources), name)
            for name, host in self._cluster.hosts.items()
        }

    def _find_by_state(self, resources: frozenset[str]) -> dict[str, str]:
        """For each host, the first one that is the same to any job that depends on no other resources than these."""
        values = self._cluster.values
        first: dict[Hashable, str] = {}
        return {
            name: first.setdefault((self._state(host), *(values.current(host, each) for each in resources)), name)
            for name, host in self._cluster.hosts.items()
        }

    def _state(self, host: LsfHost) -> Hashable:
        reservations, static = self._cluster.reservations, host.static
        is_booked = host.name in reservations.bookings or host.name in reservations.doubts
        if is_booked or host.batch.reserved or host.batch.suspended_by_system:
            return host.name
        load = self._cluster.resources.load_of(host.name)
        return (
            (host.batch, host.measured.status, host.processors),
            (static.hardware, static.resources, static.cpu_factor, static.values.get("type")),
            (load.undefined, *load.thresholds.items(), *self._pools_on[host.name]),
        )
