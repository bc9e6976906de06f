"""What each host has left for a queue's reference job."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.loads import number
from glue_provider.backends.lsf.limits.host_caps import LsfHostCaps
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.nodes.likeness import HostLikeness
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.slots import SlotsOnHost, is_too_small
from glue_provider.backends.lsf.reference_job.conditions import HostConditions
from glue_provider.backends.lsf.reference_job.size import LsfJobSize
from glue_provider.backends.lsf.reference_job.timing import LsfJobTime
from glue_provider.backends.lsf.rivals import names
from glue_provider.backends.lsf.rivals.reserved import ReservedSlots
from glue_provider.backends.lsf.settings import SOON_SECONDS
from glue_provider.backends.shared.places import pieces_that_fit
from glue_provider.common.text import counted
from glue_provider.model import CPUS, MEMORY, Cap, Doubt, Place

_UNDER_CONDITIONS = "places under the job's requirements"


class SharedByJobs(NamedTuple):
    """What is worked out once for all reference jobs."""

    likeness: HostLikeness
    host_caps: LsfHostCaps
    reserved: ReservedSlots


@dataclass(frozen=True)
class LsfPlaceBuilder:
    queue: LsfQueue
    cluster: LsfCluster
    size: LsfJobSize
    time: LsfJobTime
    conditions: HostConditions
    shared: SharedByJobs

    def places(self, hosts: Mapping[str, SlotsOnHost]) -> list[Place]:
        like = self.shared.likeness.by_state(frozenset({*self.conditions.resources, *self.size.reserved}))
        alike: dict[Hashable, list[str]] = defaultdict(list)
        for name, slots in hosts.items():
            has_caps = self.cluster.hosts[name].unused_slots and self._caps_on(name)
            pools = self.shared.host_caps.pools_of(name, self.queue.name)
            alike[name if has_caps else (like[name], slots, pools)].append(name)
        return [
            self._place(self.cluster.hosts[nodes[0]], hosts[nodes[0]])._replace(nodes=nodes) for nodes in alike.values()
        ]

    def _caps_on(self, host: str) -> tuple[Cap, ...]:
        return self.shared.host_caps.on(host, self.queue.name, self.size.span)

    def _place(self, host: LsfHost, slots: SlotsOnHost) -> Place:
        place = self._with_amounts(host, slots)._replace(obstacle=self._obstacle(host))
        most = min(place.left[CPUS], slots.left) // self.size.piece_slots
        if place.obstacle or not most:
            return place

        verdict = self.conditions.judge(host, self._reserved_by_piece(host), most)
        if not verdict.jobs:
            return place._replace(obstacle=verdict.obstacle)
        place = _limited(place, _UNDER_CONDITIONS, verdict.jobs)
        place = _limited(place, names.STARTS, self._starts_soon(host), is_contested=bool(self.cluster.waiting))
        for resource in self._contested_conditions(host):
            place = _limited(place, resource, verdict.jobs, is_contested=True)
        caps, pools = self._caps_on(host.name), self.shared.host_caps.pools_of(host.name, self.queue.name)
        doubts = [verdict.doubt, self.cluster.reservations.doubts.get(host.name)]
        is_use_hidden = (caps and host.batch.taken) or any(cap.is_on_each for cap in pools)
        if is_use_hidden and self.cluster.jobs.are_hidden:
            doubts.append(Doubt("hosts limit each user's slots, and the users' jobs are hidden"))
        return place._replace(caps=caps, pools=pools, doubts=tuple(filter(None, doubts)))

    def _with_amounts(self, host: LsfHost, slots: SlotsOnHost) -> Place:
        piece_slots = self.size.piece_slots
        room = self.shared.reserved.room_on(host, self.queue, self.time.run_limit_on(host))
        room = max(room - self.size.spare_slots, 0)
        left, takes, size = {CPUS: room}, {CPUS: piece_slots}, {CPUS: host.slots}
        if self.queue.limits_each_host:
            own = names.slots_of_queue(self.queue.name)
            left[own], takes[own], size[own] = max(slots.left - self.size.spare_slots, 0), piece_slots, slots.slots
        if self.size.is_exclusive:
            left[names.IDLE_HOSTS], takes[names.IDLE_HOSTS] = int(not host.batch.taken), 1
            if self.cluster.product.is_ibm:  # its limits can count all the slots of the host
                takes[CPUS] = max(host.slots, piece_slots)
        if "mem" in self.size.reserved:
            takes[MEMORY] = math.ceil(self.size.amount("mem", piece_slots))
            if (free := number(self.cluster.values.current(host, "mem"))) is not None:
                left[MEMORY] = max(int(free), 0)
            if host.static.hardware.memory:
                size[MEMORY] = host.static.hardware.memory
        return Place([host.name], left, takes, size, bookings=self.time.bookings_on(host))

    def _obstacle(self, host: LsfHost) -> str:
        span = self.size.span
        if host.status not in ("ok", "closed_Full"):
            return f"the host is {host.status}"
        if "unavail" in host.measured.status:
            return "`lsload` has no load for the host"
        if span and host.slots and is_too_small(self.queue, host, span):
            return f"span[] needs {counted(span, 'slot')} on a host, which the limits do not allow"
        if host.batch.suspended_by_system and self._yields_to_suspended_jobs(host):
            return "a job that LSF has suspended there (SSUSP) comes first"
        return self.time.obstacle_on(host)

    def _yields_to_suspended_jobs(self, host: LsfHost) -> bool:
        """To those of a queue with the same or a higher priority, unless they wait for their run window."""
        queues = self.cluster.jobs.by_host.suspended_slots.get(host.name)
        if not queues:
            return True
        others = filter(None, map(self.cluster.queues.get, queues))
        return any(not self.queue.outranks(other) and "Inact_W" not in other.status for other in others)

    def _starts_soon(self, host: LsfHost) -> Optional[int]:
        """A host waits JOB_ACCEPT_INTERVAL between two jobs. One with jobs may have taken the last just now."""
        interval = self.cluster.accept_interval(self.queue)
        if not interval:
            return None
        if host.batch.taken and interval > SOON_SECONDS:
            return 0
        return self.cluster.sure_starts(self.queue, is_idle=not host.batch.taken)

    def _contested_conditions(self, host: LsfHost) -> Iterator[str]:
        """One for each resource of the host that waiting jobs reserve, and on which the job's conditions depend."""
        own = self._reserved_by_piece(host)
        watched = {*self.conditions.resources, *self.cluster.resources.load_of(host.name).thresholds}
        watched.update(own.keys() - {"mem"})  # memory has an amount of its own
        pooled = self.cluster.resources.pooled_on.get(host.name, set())
        for name in sorted((watched & self.cluster.contested_with(own)) - pooled):
            yield names.places_under_conditions(name, own.get(name, 0))

    def _reserved_by_piece(self, host: LsfHost) -> Mapping[str, float]:
        """Of the host's own resources. Those that it shares must be there, but are counted in their pool."""
        slots, pooled = self.size.piece_slots, self.cluster.resources.pooled_on.get(host.name, ())
        takes = {name: 0 if name in pooled else self.size.amount(name, slots) for name in self.size.reserved}
        if "slots" in self.conditions.resources:
            takes["slots"] = slots
        return takes


def _limited(place: Place, resource: str, pieces: Optional[int], is_contested: bool = False) -> Place:
    """With a further resource of which each piece takes 1, if it can run out before the others."""
    if pieces is None or (pieces >= pieces_that_fit(place) and not is_contested):
        return place
    return place._replace(left={**place.left, resource: pieces}, takes={**place.takes, resource: 1})
