"""The slots that wide jobs have reserved. `bhosts` counts them as taken, but some other jobs can use them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.jobs.long_listing import LsfRequest
from glue_provider.backends.lsf.jobs.waiting import SlotReservation
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.rivals.needs import NeedsFinder
from glue_provider.backends.lsf.rivals.order import goes_before
from glue_provider.backends.lsf.settings import SOON_SECONDS


class _HeldSlots(NamedTuple):
    queue: LsfQueue
    slots: int
    idle_until: Optional[float]  # None: the job may start at any time


class ReservedSlots:
    def __init__(self, cluster: LsfCluster, needs: NeedsFinder) -> None:
        self._cluster, self._needs = cluster, needs
        reservations = [each for each in cluster.waiting.reservations if each.source.queue in cluster.queues]
        claimed: Counter[str] = Counter()
        for each in reservations:
            claimed.update(each.slots)
        # A job's text can imitate a reservation, but it cannot change RSV.
        confirmed = {name for name, host in cluster.hosts.items() if claimed[name] <= host.batch.reserved}

        self.to_come: list[tuple[SlotReservation, int]] = []  # the unused slots that each can take in the next cycle
        self._on_host: dict[str, list[_HeldSlots]] = defaultdict(list)
        for each in reservations:
            held = each.slots if confirmed.issuperset(each.slots) else {}
            further = self.further_slots(each.source.queue, each.request, held)
            # It can also give up what it holds, and start or reserve on other hosts.
            self.to_come.append((each, max(further, self.further_slots(each.source.queue, each.request, {}))))
            # With further slots, the job can start earlier than LSF has last worked out.
            idle_until = None if further else each.start
            for host, slots in held.items():
                self._on_host[host].append(_HeldSlots(cluster.queues[each.source.queue], slots, idle_until))

    def further_slots(self, queue: str, request: LsfRequest, held: Mapping[str, int]) -> int:
        """The most that a job can add to those it holds, by starting or by reserving them."""
        needs = self._needs.of(queue, request)
        hosts = self._needs.hosts(queue, request)
        if not held and (len(hosts) < needs.hosts_needed or sum(host.slots for host in hosts) < request.slots):
            return 0  # LSF reserves nothing for a job that can never start
        room = sorted((host.unused_slots + held.get(host.name, 0) for host in hosts), reverse=True)
        if needs.span and request.slots == request.most_slots:
            room = [min(slots, needs.span) for slots in room[: needs.hosts_needed]]
        return max(min(sum(room), request.most_slots) - sum(held.values()), 0)

    def room_on(self, host: LsfHost, queue: LsfQueue, seconds: Optional[int]) -> int:
        """The slots for a job that runs so long on this host. None is a job without a run limit."""
        if host.name not in self._on_host:
            return host.unused_slots
        usable = (each for each in self._on_host[host.name] if self._yields(each, queue, seconds))
        return host.slots_with(sum(each.slots for each in usable))

    def _yields(self, held: _HeldSlots, queue: LsfQueue, seconds: Optional[int]) -> bool:
        # volclava gives up all reservations when a cycle begins, and makes them again when their job has its turn.
        if self._cluster.product.is_volclava and not goes_before(held.queue, queue, self._cluster):
            return True
        if not queue.has_policy("BACKFILL") or seconds is None or held.idle_until is None:
            return False
        return self._cluster.now.timestamp() + SOON_SECONDS + seconds <= held.idle_until
