"""All that the commands said, for the modules that work out what each queue offers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Optional

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.commands.loads import Value, Values
from glue_provider.backends.lsf.commands.name_lists import Groups
from glue_provider.backends.lsf.jobs.listing import SlotsByHost
from glue_provider.backends.lsf.limits.busers import STARTED_SLOTS, BusersRow, UserLimit
from glue_provider.backends.lsf.nodes.hosts import LsfHost, StaticHost
from glue_provider.backends.lsf.nodes.resources import LsfResources
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq
from glue_provider.backends.lsf.reservations import LsfReservations
from glue_provider.backends.lsf.settings import LsfParameters, LsfProduct
from glue_provider.model import JobTally


@dataclass(frozen=True)
class LsfCluster:
    product: LsfProduct
    now: datetime
    queues: Mapping[str, LsfQueue]
    requirements: Mapping[str, ResReq]  # by queue
    hosts: Mapping[str, LsfHost]
    described_hosts: Mapping[str, StaticHost]  # also those that only submit
    host_groups: Groups
    gateways: Sequence[str]
    parameters: LsfParameters
    resources: LsfResources
    reservations: LsfReservations
    per_cpu_limits: Sequence[UserLimit]  # JL/P
    slot_limits: Sequence[UserLimit]  # MAX
    host_use: SlotsByHost
    tallies: Sequence[JobTally]
    jobs_hidden: bool
    user_rows: Optional[Mapping[str, BusersRow]]

    @cached_property
    def submit_host(self) -> Values:
        """What the gateways have in common. Empty if LSF knows one of them by another name."""
        by_short_name = {_short(name): host.values for name, host in self.described_hosts.items()}
        first, *others = [by_short_name.get(_short(name), {}) for name in self.gateways] or [{}]
        return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}

    @cached_property
    def booleans(self) -> frozenset[str]:
        on_hosts = {name.lstrip("!") for host in self.described_hosts.values() for name in host.resources}
        declared = {name for name, kind in self.resources.kinds.items() if kind.is_boolean}
        return frozenset(on_hosts | declared)

    @cached_property
    def likeness(self) -> dict[str, int]:
        """Hosts have the same number if only their names and loads differ."""
        numbers: dict[object, int] = {}
        found = {}
        for name, host in self.hosts.items():
            fixed_values = tuple(value for key, value in host.static.values.items() if key != "hname")
            key: object = (host.batch, host.measured.status, host.static.resources, fixed_values)
            has_user_limits = host.batch.slots_per_user is not None or self.per_cpu_limits
            is_booked = name in self.reservations.bookings or name in self.reservations.doubts
            if has_user_limits or is_booked or host.batch.suspended_by_system:
                key = name
            found[name] = numbers.setdefault(key, len(numbers))
        return found

    @cached_property
    def started_slots(self) -> Mapping[str, Counter[str]]:
        """By queue, and then by user."""
        slots: dict[str, Counter[str]] = defaultdict(Counter)
        states = STARTED_SLOTS.counted.states
        for tally in self.tallies:
            if tally.kind.state in states:
                slots[tally.kind.queues[0]][tally.kind.owner.user] += tally.cpus or 0
        return slots

    def decreases(self, resource: str) -> Optional[bool]:
        """Whether jobs lower its value. None if we do not know."""
        if resource in loads.BUILT_IN:
            return resource in loads.DECREASING
        kind = self.resources.kinds.get(resource)
        return kind.decreases if kind else None

    def fixed_value(self, host: LsfHost, name: str) -> Optional[Value]:
        """Of a resource that does not change with the load."""
        if name == "ncpus" and not self.product.is_ibm and host.cpus:
            return host.processors
        if name in host.static.values:
            return host.static.values[name]
        if name in self.booleans and host.static.values:
            return 0 if host.static.resources.isdisjoint((name, f"!{name}")) else 1
        return None

    def value(self, host: LsfHost, name: str) -> Optional[Value]:
        fixed = self.fixed_value(host, name)
        if fixed is not None:
            return fixed
        if name == "slots":
            return host.unused_slots
        if self._is_text(name):
            return self._text(host, name)
        measured = host.measured.values.get(name)
        if host.name in self.resources.by_host:
            scheduled = self.resources.by_host[host.name].values.get(name)
            # An idle scheduler is slow to notice that memory or disk space has been taken.
            if name in loads.SIZES and isinstance(scheduled, float) and isinstance(measured, float):
                return min(scheduled, measured)
            return scheduled
        # lsload does not subtract what running jobs have reserved, so each is taken to reserve the most.
        if measured is None or isinstance(measured, str):
            return measured
        reserved = host.batch.taken * self._largest_reservations.get(name, 0)
        return measured - reserved if self.decreases(name) else measured + reserved

    def lacks(self, host: LsfHost, name: str) -> bool:
        """Whether the host is known not to have this resource."""
        if name in self.booleans:
            return self.fixed_value(host, name) == 0
        if self._is_text(name):
            return self.value(host, name) is None
        return host.name in self.resources.by_host and name in self.resources.by_host[host.name].undefined

    def _is_text(self, name: str) -> bool:
        kind = self.resources.kinds.get(name)
        return kind is not None and kind.is_text and self.resources.texts is not None

    def _text(self, host: LsfHost, name: str) -> Optional[Value]:
        if name == "status":
            return host.measured.status.lstrip("-") or None
        texts = self.resources.texts or {}
        return {**texts.get("ALL", {}), **texts.get(host.name, {})}.get(name)

    def cpu_factor(self, host_or_model: str) -> Optional[float]:
        return self._cpu_factors.get(host_or_model)

    @cached_property
    def highest_cpu_factor(self) -> Optional[float]:
        return max(filter(None, (host.static.cpu_factor for host in self.hosts.values())), default=None)

    @cached_property
    def _cpu_factors(self) -> dict[Optional[Value], Optional[float]]:
        described = self.described_hosts.values()
        return {host.values.get(key): host.cpu_factor for host in described for key in ("hname", "model")}

    @cached_property
    def _largest_reservations(self) -> dict[str, float]:
        largest: dict[str, float] = {}
        for requirements in self.requirements.values():
            for name, reserved in requirements.reserved.items():
                largest[name] = max(largest.get(name, 0), reserved.amount)
        return largest


def _short(host: str) -> str:
    return host.partition(".")[0].lower()
