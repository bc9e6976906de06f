"""The hosts that a waiting job could use, and those on which it fits now.

Where we cannot be exact, the job fits too easily: a rival that does not really start only makes the figure lower.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from glue_provider.backends.pbs.nodes.vnodes import Vnode, by_host, takes_more_work
from glue_provider.backends.pbs.reference_job.demand import NodeWishes, PbsDemand, VnodeSharing
from glue_provider.backends.pbs.reference_job.openpbs import OF_ONE_HOST, has_label, openpbs_vnodes
from glue_provider.backends.pbs.reference_job.places import WHOLE_NODES, VnodePlaces
from glue_provider.backends.pbs.reference_job.torque import torque_vnodes
from glue_provider.backends.pbs.rivals.requests import WaitingRequest
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.places import merged
from glue_provider.model import CPUS, Amounts, Booking, Place, Plan, most_booked

# A job that shares its host takes one of these, and a job that does not takes all. So neither joins the other.
_SHARES, _ALL_SHARES = "shares of the host", 1_000_000

_RoomOn = Callable[[tuple[Vnode, ...], VnodeSharing], Place]


class _HostGroups:
    """The hosts in service among some vnodes. A site has few sizes of host, and a busy one has few with room."""

    def __init__(self, vnodes: Sequence[Vnode], sharing: VnodeSharing, room_on: _RoomOn) -> None:
        hosts = by_host(vnode for vnode in vnodes if vnode.node.state.in_service)
        self.with_room = merged(
            room_on(tuple(parts), sharing) for parts in hosts.values() if any(takes_more_work(v.record) for v in parts)
        )
        # By the number of free CPUs: the most that such a host has left of each resource
        self.most_room: dict[int, dict[str, int]] = {}
        for place in self.with_room:
            most = self.most_room.setdefault(place.left[CPUS], {})
            most.update({resource: max(left, most.get(resource, 0)) for resource, left in place.left.items()})
        self.has_pools = any(place.pools for place in self.with_room)
        self.by_size: dict[tuple[tuple[str, int], ...], list[str]] = defaultdict(list)
        for host, parts in hosts.items():
            size = parts[0].size if len(parts) == 1 else sum((Counter(each.size) for each in parts), Counter())
            self.by_size[tuple(size.items())].append(host)


class RivalHosts:
    def __init__(self, setup: PbsSetup, places: VnodePlaces) -> None:
        self._setup = setup
        self._room_on = cache(places.room_for_any_job)
        self.of_queue = cache(self._hosts_of_queue)
        self._vnodes = cache(self._find_vnodes)
        self._groups_of = cache(lambda vnodes, sharing: _HostGroups(vnodes, sharing, self._room_on))
        self._groups = cache(lambda queue, wishes, sharing: self._groups_of(self._vnodes(queue, wishes), sharing))
        self._large_enough = cache(self._hosts_of_sizes)

    def usable(self, queue: str, request: WaitingRequest, without: frozenset[str] = frozenset()) -> frozenset[str]:
        """The hosts in service that are large enough for a chunk. None, if they are too few for the job."""
        found = []
        for part in request.parts:
            groups, pieces, sizes = self._groups(queue, part.of_nodes, part.sharing), 0, []
            for size, hosts in groups.by_size.items():
                if fitting := _pieces_in(dict(size), part):
                    pieces += fitting * (len(set(hosts) - without) if without else len(hosts))
                    sizes.append(size)
            if pieces < part.pieces:
                return frozenset()
            found.append(self._large_enough(groups, tuple(sizes)))
        return found[0] if len(found) == 1 else frozenset().union(*found)

    def may_fit(self, queue: str, request: WaitingRequest) -> bool:
        """A quick look, which leaves out most of the jobs that `with_room` would."""
        for part in request.parts:
            groups = self._groups(queue, part.of_nodes, part.sharing)
            if not groups.has_pools and not any(_pieces_in(room, part) for room in groups.most_room.values()):
                return False
        return True

    def with_room(
        self, queue: str, request: WaitingRequest, until: float, plans: Mapping[str, Sequence[Plan]]
    ) -> list[list[Place]]:
        """For each kind of chunk, the places where one could run from now to `until`. None, if the job does not fit.

        `plans` are by host.
        """
        found = []
        for part in request.parts:
            places = [
                place
                for place in self._groups(queue, part.of_nodes, part.sharing).with_room
                if _pieces_in(place.left, part)
            ]
            places = [each for place in places for each in _before_bookings(place, until, plans)]
            places = [place for place in places if _pieces_in(place.left, part)]
            if sum(_pieces_in(place.left, part) * len(place.nodes) for place in places) < part.pieces:
                return []
            found.append(places)
        if len(found) > 1:
            free_cpus = {host: place.left[CPUS] for places in found for place in places for host in place.nodes}
            if sum(free_cpus.values()) < request.total[CPUS]:
                return []
        return found

    def _hosts_of_queue(self, queue: str) -> frozenset[str]:
        """All that any job of the queue could use."""
        return frozenset(vnode.host for vnode in self._vnodes(queue, NodeWishes()))

    def _find_vnodes(self, name: str, wishes: NodeWishes) -> tuple[Vnode, ...]:
        queue = self._setup.queues[name]
        if self._setup.product.is_torque:
            # If no node has these properties, they mean something to the scheduler that we do not know.
            return tuple(torque_vnodes(queue, wishes, self._setup) or torque_vnodes(queue, NodeWishes(), self._setup))
        # Jobs can name thousands of different hosts, so those are picked from one list.
        named = [label for label in wishes.labels if label[0] in OF_ONE_HOST]
        if not named:
            return tuple(openpbs_vnodes(queue, wishes, self._setup))
        vnodes = self._vnodes(name, NodeWishes(tuple(label for label in wishes.labels if label not in named)))
        return tuple(vnode for vnode in vnodes if all(has_label(vnode, *label) for label in named))

    def _hosts_of_sizes(self, groups: _HostGroups, sizes: Sequence[tuple[tuple[str, int], ...]]) -> frozenset[str]:
        return frozenset(host for size in sizes for host in groups.by_size[size])


def is_countable(request: WaitingRequest, places: Sequence[Sequence[Place]]) -> bool:
    """Whether the job is so many like pieces. Those of an exclusive job may share a host with each other."""
    first = request.parts[0]
    joins_pieces = first.pieces > 1 and not first.one_piece_per_host and any(each.one_user for each in places[0])
    return len(request.parts) == 1 and not joins_pieces


def as_rival_places(request: WaitingRequest, places: Sequence[Place], name: str, jobs: int) -> list[Place]:
    """For `jobs` countable jobs. No other rival has the same `name`."""
    [part] = request.parts
    of_caps = {resource: -(-amount // part.pieces) for resource, amount in request.total.items()}
    takes, left = {**of_caps, **part.chunk, WHOLE_NODES: 1}, {_SHARES: _ALL_SHARES}
    if part.one_piece_per_host:
        takes[f"pieces of {name}"], left[f"pieces of {name}"] = 1, jobs
    return [
        place._replace(left={**place.left, **left}, takes={**takes, _SHARES: _ALL_SHARES if place.one_user else 1})
        for place in places
    ]


def _pieces_in(room: Amounts, part: PbsDemand) -> int:
    """Of one job. A resource that is not named can be one that the host shares with others."""
    most = 1 if part.one_piece_per_host else part.pieces
    for resource, amount in part.chunk.items():
        if amount and resource in room:
            most = min(most, room[resource] // amount)
    return max(most, 0)


def _before_bookings(place: Place, until: float, plans: Mapping[str, Sequence[Plan]]) -> Iterator[Place]:
    """Without the room that a job which runs to `until` must leave to reservations and top jobs."""
    unplanned = [host for host in place.nodes if host not in plans] if plans else place.nodes
    if unplanned:
        yield _without(place._replace(nodes=unplanned), until, place.bookings)
    if len(unplanned) < len(place.nodes):
        for host in filter(plans.__contains__, place.nodes):
            # A plan for the whole of one vnode leaves the host's others.
            known = (plan for plan in plans[host] if plan.takes is not None or not plan.part)
            bookings = [Booking("", plan.start, plan.end, plan.takes) for plan in known]
            yield _without(place._replace(nodes=[host]), until, [*place.bookings, *bookings])


def _without(place: Place, until: float, bookings: Sequence[Booking]) -> Place:
    in_the_way = [each for each in bookings if each.start < until]
    if not in_the_way:
        return place
    if any(each.takes is None for each in in_the_way):
        return place._replace(left=dict.fromkeys(place.left, 0))
    return place._replace(left={name: left - most_booked(in_the_way, name)[0] for name, left in place.left.items()})
