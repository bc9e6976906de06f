"""The value that the scheduler uses for a resource on a host. Several commands each show a part."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Optional

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.commands.loads import Value, Values
from glue_provider.backends.lsf.nodes.hosts import FIXED_VALUES, LsfHost, StaticHost
from glue_provider.backends.lsf.nodes.resources import LsfResources
from glue_provider.backends.lsf.queues.res_req import ResReq
from glue_provider.backends.lsf.settings import LsfProduct
from glue_provider.common.nodesets import short_name


class HostValues:
    def __init__(
        self,
        product: LsfProduct,
        described: Mapping[str, StaticHost],
        resources: LsfResources,
        requirements: Iterable[ResReq],
        gateways: Sequence[str],
    ) -> None:
        """`described` has all the hosts of `lshosts`, also those that only submit."""
        self._product, self._resources = product, resources
        self._largest_reservations = _largest_reservations(requirements)
        self._cpu_factors = {
            host.values.get(key): host.cpu_factor for host in described.values() for key in ("hname", "model")
        }
        self.of_submit_host = _common_to_gateways(gateways, described)
        self.booleans = {name.lstrip("!") for host in described.values() for name in host.resources}
        self.booleans.update(name for name, kind in resources.kinds.items() if kind.is_boolean)

    def fixed(self, host: LsfHost, name: str) -> Optional[Value]:
        """Of a resource that does not change with the load."""
        if name == "ncpus" and not self._product.is_ibm and host.cpus:
            return host.processors
        if name in host.static.values:
            return host.static.values[name]
        if name in self.booleans and host.static.values:
            return 0 if host.static.resources.isdisjoint((name, f"!{name}")) else 1
        return None

    def current(self, host: LsfHost, name: str) -> Optional[Value]:
        """Of any resource, after what running jobs have reserved. None if no command shows it."""
        fixed = self.fixed(host, name)
        if fixed is not None:
            return fixed
        if name == "slots":
            return host.unused_slots
        if self._is_text(name):
            return self._text(host, name)
        return self._load(host, name)

    def lacks(self, host: LsfHost, name: str) -> bool:
        """Whether the host is known not to have this resource."""
        if name in self.booleans:
            return self.fixed(host, name) == 0
        if self._is_text(name):
            return self.current(host, name) is None
        return name in self._resources.load_of(host.name).undefined

    def is_defined(self, name: str) -> bool:
        """Whether LSF or its admin has defined a resource of this name."""
        return any(name in names for names in (loads.BUILT_IN, FIXED_VALUES, self.booleans, self._resources.kinds))

    def decreases(self, resource: str) -> Optional[bool]:
        """Whether jobs lower its value. None if we do not know."""
        if resource in loads.BUILT_IN:
            return resource in loads.DECREASING
        kind = self._resources.kinds.get(resource)
        return kind.decreases if kind else None

    def cpu_factor(self, host_or_model: str) -> Optional[float]:
        return self._cpu_factors.get(host_or_model)

    def _load(self, host: LsfHost, name: str) -> Optional[Value]:
        of_bhosts, measured = self._resources.load_of(host.name), host.measured.values.get(name)
        if name in of_bhosts.undefined:
            return None
        if name in of_bhosts.values:
            scheduled = of_bhosts.values[name]
            # An idle scheduler is slow to notice that memory or disk space has been taken.
            if name in loads.SIZES and isinstance(scheduled, float) and isinstance(measured, float):
                return min(scheduled, measured)
            return scheduled
        if measured is None or isinstance(measured, str):
            return measured
        # lsload does not subtract what running jobs have reserved, so each is taken to reserve the most.
        reserved = host.batch.taken * self._largest_reservations.get(name, 0)
        return measured - reserved if self.decreases(name) else measured + reserved

    def _is_text(self, name: str) -> bool:
        kind = self._resources.kinds.get(name)
        return kind is not None and kind.is_text and self._resources.texts is not None

    def _text(self, host: LsfHost, name: str) -> Optional[Value]:
        if name == "status":
            return host.measured.status.lstrip("-") or None
        texts = self._resources.texts or {}
        return {**texts.get("ALL", {}), **texts.get(host.name, {})}.get(name)


def _largest_reservations(requirements: Iterable[ResReq]) -> dict[str, float]:
    largest: dict[str, float] = {}
    for of_queue in requirements:
        for name, reserved in of_queue.reserved.items():
            largest[name] = max(largest.get(name, 0), reserved.amount)
    return largest


def _common_to_gateways(gateways: Sequence[str], described: Mapping[str, StaticHost]) -> Values:
    """Empty if LSF knows one of them by another name."""
    by_short_name = {short_name(name): host.values for name, host in described.items()}
    first, *others = [by_short_name.get(short_name(name), {}) for name in gateways] or [{}]
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}
