"""Where a piece of a waiting job could start now, and what it takes there.

`bhosts` shows memory and licences as they were in the last cycle, and jobs may have ended since. So only amounts that
cannot be too small may stop a rival.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.loads import number
from glue_provider.backends.lsf.limits.host_caps import LsfHostCaps
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.nodes.resources import LsfSharedResource
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.slots import SlotsOnHost
from glue_provider.backends.lsf.reference_job.size import LsfJobSize
from glue_provider.backends.lsf.rivals import names
from glue_provider.backends.lsf.rivals.needs import LsfNeeds
from glue_provider.backends.lsf.rivals.reserved import ReservedSlots
from glue_provider.backends.lsf.settings import SOON_SECONDS
from glue_provider.model import CPUS, MEMORY, Cap, Place

# Like CPUs, but an exclusive job takes them all, and no cap counts them.
_UNSHARED_SLOTS = "slots that no exclusive job has"


class RivalPiece(NamedTuple):
    slots: int
    is_whole_job: bool  # so that it needs one start of its host, and all its memory there
    is_exclusive: bool = False


class _RoomOnHost(NamedTuple):
    """All in which hosts differ for the waiting jobs of one queue."""

    free: int
    left_in_queue: int  # under its JL/H and JL/P
    slots: int
    memory: Optional[int]
    caps: tuple[Cap, ...]
    shared_caps: tuple[Cap, ...]
    pools: tuple[int, ...]  # by their index in LsfResources.pools


class RivalPlaceFinder:
    def __init__(
        self,
        cluster: LsfCluster,
        slots: Mapping[str, Mapping[str, SlotsOnHost]],
        reserved: ReservedSlots,
        host_caps: LsfHostCaps,
        reference_sizes: Iterable[LsfJobSize],
    ) -> None:
        self._cluster, self._slots, self._reserved, self._host_caps = cluster, slots, reserved, host_caps
        self._working_hosts = {name for name, host in cluster.hosts.items() if host.is_working and host.slots}
        self._rooms = cache(self._find_rooms)
        self._sizes_with: dict[str, list[LsfJobSize]] = defaultdict(list)  # the reference jobs, by what they reserve
        for size in reference_sizes:
            for name in size.reserved:
                if size not in self._sizes_with[name]:
                    self._sizes_with[name].append(size)

    def places(self, queue: LsfQueue, hosts: Iterable[LsfHost], needs: LsfNeeds, piece: RivalPiece) -> list[Place]:
        size = LsfJobSize(needs.slots, 1, needs.slots, False, 0, self._cluster.reserving.applied_to(needs.reserved))
        amounts = {name: size.amount(name, piece.slots) for name in needs.reserved}
        rooms = self._rooms(queue.name)
        alike: dict[_RoomOnHost, list[str]] = defaultdict(list)
        for host in hosts:
            if (room := rooms.get(host.name)) and min(room.free, room.left_in_queue) >= piece.slots:
                alike[room].append(host.name)
        places = [self._place(queue, nodes, room, amounts, needs.hides_amounts, piece) for room, nodes in alike.items()]
        return [*self._with_sure_starts(queue, places), *places]

    def _with_sure_starts(self, queue: LsfQueue, places: list[Place]) -> Iterator[Place]:
        """Hosts accept jobs in turns. So the starts that a new job counts on go first, on all hosts."""
        limited = [place for place in places if names.STARTS in place.left]
        numbers = {self._cluster.sure_starts(queue, is_idle) for is_idle in (False, True)} if limited else ()
        for starts in sorted(numbers):
            for place in limited:
                if starts < place.left[names.STARTS]:
                    yield place._replace(left={**place.left, names.STARTS: starts})

    def hosts_with_room(self, queue: str) -> int:
        return sum(room.left_in_queue > 0 for room in self._rooms(queue).values())

    def most_jobs(self, needs: LsfNeeds) -> Optional[int]:
        """For which the shared resources could be enough. None if it reserves none."""
        bounds = []
        for name, reserved in needs.reserved.items():
            pools = [pool for pool in self._cluster.resources.pools or () if pool.name == name]
            figures = [number(value) for pool in pools for value in (pool.left, pool.reserved)]
            covers_all = len(pools) == 1 and self._working_hosts.issubset(pools[0].hosts)
            if covers_all and None not in figures and self._cluster.values.decreases(name):
                left, when_last_counted = (figure or 0 for figure in figures)
                freed = max(when_last_counted - self._cluster.waiting.in_use.get(name, 0), 0)
                bounds.append(int((left + freed) / reserved.amount))
        return min(bounds, default=None)

    def _find_rooms(self, name: str) -> dict[str, _RoomOnHost]:
        queue, rooms = self._cluster.queues[name], {}
        pools = [set(pool.hosts) for pool in self._cluster.resources.pools or ()]
        for host in map(self._cluster.hosts.__getitem__, self._slots[name]):
            # A waiting job can have any run limit, so it may be short enough to backfill.
            if free := self._reserved.room_on(host, queue, seconds=0):
                rooms[host.name] = _RoomOnHost(
                    free=free,
                    left_in_queue=self._slots[name][host.name].left if queue.limits_each_host else free,
                    slots=host.slots,
                    memory=host.static.hardware.memory,
                    caps=self._host_caps.on(host.name, name, 0),
                    shared_caps=self._host_caps.pools_of(host.name, name),
                    pools=tuple(index for index, members in enumerate(pools) if host.name in members),
                )
        return rooms

    def _place(
        self,
        queue: LsfQueue,
        nodes: list[str],
        room: _RoomOnHost,
        amounts: Mapping[str, float],
        hides_amounts: bool,
        piece: RivalPiece,
    ) -> Place:
        left = {CPUS: room.free, _UNSHARED_SLOTS: room.free}
        takes = {CPUS: piece.slots, _UNSHARED_SLOTS: room.slots if piece.is_exclusive else piece.slots, names.STARTS: 1}
        takes[names.IDLE_HOSTS] = 1
        if queue.limits_each_host:
            left[names.slots_of_queue(queue.name)] = room.left_in_queue
            takes[names.slots_of_queue(queue.name)] = piece.slots
        if piece.is_whole_job and (interval := self._cluster.accept_interval(queue)):
            left[names.STARTS] = math.ceil(SOON_SECONDS / interval)
        pools = {
            pool.name: pool for index, pool in enumerate(self._cluster.resources.pools or ()) if index in room.pools
        }
        if hides_amounts:
            amounts = {**amounts, **self._all_amounts(room, pools)}
        pool_caps = list(room.shared_caps)
        for name, amount in amounts.items():
            if name in pools:
                shares = self._shares_taken(name, amount)
                takes.update(shares)
                pool_caps += (names.pool_cap(pools[name], each, 0) for each in shares)
            else:
                takes.update(self._taken_of_host(name, amount, room.slots))
        # With `one_user`, an exclusive job leaves nothing of its host to a new job.
        return Place(nodes, left, takes, caps=room.caps, pools=tuple(pool_caps), one_user=piece.is_exclusive)

    def _all_amounts(self, room: _RoomOnHost, pools: Mapping[str, LsfSharedResource]) -> dict[str, float]:
        """Enough to leave no reference job anything that it reserves, on the host or in its pools."""
        amounts = {
            name: room.slots * max(size.amount(name, size.slots) for size in sizes)
            for name, sizes in self._sizes_with.items()
            if sizes
        }
        amounts.update({name: max(number(pool.left) or 0, 1) for name, pool in pools.items()})
        return {**amounts, "mem": room.memory} if room.memory else amounts

    def _shares_taken(self, resource: str, amount: float) -> dict[str, int]:
        """What a reservation of a shared resource takes away from each kind of reference job."""
        return {
            names.shares_of_pool(resource, size): math.ceil(amount / size.amount(resource, size.slots) * size.pieces)
            for size in self._sizes_with[resource]
        }

    def _taken_of_host(self, resource: str, amount: float, slots: int) -> dict[str, int]:
        """Likewise, for a resource of the host's own."""
        takes = {names.places_under_conditions(resource, 0): slots}
        for size in self._sizes_with[resource]:
            of_reference = size.amount(resource, size.piece_slots)
            takes[names.places_under_conditions(resource, of_reference)] = math.ceil(amount / of_reference)
        if resource == "mem":
            takes[MEMORY] = math.ceil(amount)
        return takes
