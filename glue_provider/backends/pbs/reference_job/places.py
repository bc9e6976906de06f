"""Describing a queue's vnodes as places for its reference job."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.doubts import vnode_doubts
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.limits.rules import VNODE_RUN_LIMITS
from glue_provider.backends.pbs.limits.vnodes import pools_of, run_limits_of
from glue_provider.backends.pbs.nodes.vnodes import Vnode, by_host, part_name, takes_more_work
from glue_provider.backends.pbs.reference_job.demand import SHARING_OF_VNODES, PbsDemand, VnodeSharing
from glue_provider.backends.pbs.reservations import PbsReservations, VnodeClaim
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.places import merged, times_that_fit
from glue_provider.model import CPUS, NOTHING, Amounts, Booking, Doubt, NodeState, Place

WHOLE_NODES = "whole nodes"  # for a job that shares its node with no other


class JobPiece(NamedTuple):
    """All that decides where one piece of a job fits. Amounts are pairs, so that it can be the key of a cache."""

    of_host: tuple[tuple[str, int], ...]
    is_one_of_several: bool
    sharing: VnodeSharing

    @property
    def chunk(self) -> Amounts:
        return dict(self.of_host)


class VnodePlaces:
    def __init__(self, setup: PbsSetup, reservations: PbsReservations, jobs: PbsJobs) -> None:
        self._hosts = by_host(setup.vnodes)
        self._jobs = None if jobs.hidden else jobs.on_vnodes
        self._offered = list(dict.fromkeys([CPUS, *(resource for vnode in setup.vnodes for resource in vnode.size)]))
        self._use_is_hidden = jobs.hidden and setup.product.is_torque
        self._claims: dict[str, list[VnodeClaim]] = defaultdict(list)
        for claim in reservations.claims:
            for name in self._vnodes_taken_by(claim, setup.vnodes):
                self._claims[name].append(claim)
        estimates = (kind.estimate for kind in jobs.waiting.kinds if kind.estimate)
        self._planned = {name for estimate in estimates for name in resources.by_vnode(estimate.exec_vnode)}
        self._pools = pools_of(setup.vnodes, self._claims)
        self._doubts = {vnode: tuple(vnode_doubts(vnode, reservations)) for vnode in setup.vnodes}
        self._rooms = cache(self._find_rooms)

    def places(self, vnodes: Sequence[Vnode], piece: JobPiece, takes: tuple[tuple[str, int], ...]) -> list[Place]:
        """`takes` is what the piece takes of its host and of the caps."""
        whole_hosts = tuple(vnode for vnode in vnodes if len(self._hosts[vnode.host]) == 1)
        parts_of_hosts = tuple(vnode for vnode in vnodes if len(self._hosts[vnode.host]) > 1)
        # What a host of one vnode has left does not depend on the size of the job, so the jobs of all VOs share that.
        of_any_size = piece._replace(of_host=tuple((resource, 1) for resource, _ in piece.of_host))
        shared, exclusive = dict(takes), {**dict(takes), WHOLE_NODES: 1}
        rooms = (*self._rooms(whole_hosts, of_any_size), *self._rooms(parts_of_hosts, piece))
        return [room._replace(takes=exclusive if WHOLE_NODES in room.left else shared) for room in rooms]

    def room_for_any_job(self, parts: Sequence[Vnode], asked: VnodeSharing) -> Place:
        """What these vnodes of one host have left together. It has `one_user` if the job would not share them."""
        is_exclusive = {vnode: _sharing(vnode, asked) is not VnodeSharing.SHARED for vnode in parts}
        pools = {name: cap for vnode in parts for name, cap in self._pools.get(vnode.name, {}).items()}
        left = {resource: 0 for resource in self._offered if resource not in pools or resource == CPUS}
        bookings = []
        for vnode in parts:
            used = self._used(vnode)
            if not takes_more_work(vnode.record) or (is_exclusive[vnode] and (vnode.jobs or used.get(CPUS))):
                continue
            own = {resource: max(vnode.size.get(resource, 0) - used.get(resource, 0), 0) for resource in left}
            left = {resource: amount + own[resource] for resource, amount in left.items()}
            for booking in self._bookings([vnode], is_exclusive[vnode]):  # none takes from the host's other vnodes
                takes = own if booking.takes is None else Counter(booking.takes) & Counter(own)
                bookings.append(booking._replace(takes=takes))
        return Place(
            nodes=(parts[0].host,),
            left=left,
            takes={},
            bookings=tuple(bookings),
            caps=tuple(cap for vnode in parts for cap in run_limits_of(vnode, self._jobs)),
            pools=tuple(pools.values()),
            one_user=any(is_exclusive.values()),
        )

    def _find_rooms(self, vnodes: Sequence[Vnode], piece: JobPiece) -> list[Place]:
        """Places without their `takes`."""
        units = (unit for parts in by_host(vnodes).values() for unit in self._units(parts, piece))
        return merged(self._place(unit, piece) for unit in units)

    def _units(self, parts: list[Vnode], piece: JobPiece) -> list[list[Vnode]]:
        """The scheduler splits a chunk over the vnodes of a host, so they count together unless one has rules."""
        if len(parts) == 1:
            return [parts]
        sharings = {_sharing(vnode, piece.sharing) for vnode in parts}
        working = [vnode for vnode in parts if vnode.size.get(CPUS)]
        needs_several = not any(self._is_large_enough(vnode, piece.chunk) for vnode in working)
        if needs_several or VnodeSharing.OWN_HOST in sharings:
            return [parts]
        has_rules = VnodeSharing.OWN_VNODE in sharings or any(
            vnode.name in self._claims
            or vnode.name in self._planned
            or self._doubts[vnode]
            or vnode.name in self._pools
            or not VNODE_RUN_LIMITS.keys().isdisjoint(vnode.record)
            for vnode in working
        )
        return [[vnode] for vnode in working] if has_rules else [parts]

    def _is_large_enough(self, vnode: Vnode, chunk: Amounts) -> bool:
        pooled = self._pools.get(vnode.name, {})
        return all(resource in pooled or vnode.size.get(resource, 0) >= amount for resource, amount in chunk.items())

    def _place(self, unit: list[Vnode], piece: JobPiece) -> Place:
        host = (unit[0].host,)
        usable = [vnode for vnode in unit if not self._obstacle(vnode, piece)]
        if not any(vnode.size.get(CPUS) for vnode in usable):
            obstacles = filter(None, (self._obstacle(vnode, piece) for vnode in reversed(unit)))
            size = {resource: sum(vnode.size.get(resource, 0) for vnode in unit) for resource in piece.chunk}
            # A node that has never reported has no size, which is not the same as being too small.
            known = {resource: amount for resource, amount in size.items() if amount}
            return Place(host, {}, NOTHING, known, next(obstacles, "the node has no CPUs"))

        pools = {
            cap: None
            for vnode in usable
            for name, cap in self._pools.get(vnode.name, {}).items()
            if name in piece.chunk
        }
        pooled = {cap.measure.resource for cap in pools}
        own = [resource for resource in piece.chunk if resource not in pooled or resource == CPUS]
        size = {resource: sum(vnode.size.get(resource, 0) for vnode in usable) for resource in own}
        left = dict.fromkeys(own, 0)
        for vnode in usable:
            for resource, amount in self._left(vnode, own, piece.chunk, is_alone=len(unit) == 1).items():
                left[resource] += amount

        sharings = {_sharing(vnode, piece.sharing) for vnode in usable}
        neighbours = self._hosts[unit[0].host] if VnodeSharing.OWN_HOST in sharings else usable
        is_exclusive = sharings != {VnodeSharing.SHARED}
        if is_exclusive:
            is_idle = not any(vnode.jobs or self._used(vnode).get(CPUS) for vnode in neighbours)
            size[WHOLE_NODES], left[WHOLE_NODES] = 1, 1 if is_idle else 0
        doubts = [doubt for vnode in usable for doubt in self._doubts[vnode]]
        if self._use_is_hidden and len(own) > 1 and any(vnode.jobs for vnode in usable):
            doubts.append(Doubt("the jobs are hidden, and the node does not show what they use besides CPUs"))
        return Place(
            nodes=host,
            left=left,
            takes=NOTHING,
            size=size,
            bookings=tuple(self._bookings(neighbours, is_exclusive)),
            caps=tuple(cap for vnode in usable for cap in run_limits_of(vnode, self._jobs)),
            pools=tuple(pools),
            doubts=tuple(doubts),
            part=part_name(unit[0], self._hosts[unit[0].host]) if len(unit) == 1 else "",
        )

    def _obstacle(self, vnode: Vnode, piece: JobPiece) -> str:
        state = vnode.node.state
        if state is NodeState.RESERVED and any(claim.is_assigned for claim in self._claims.get(vnode.name, ())):
            return ""  # its booking keeps jobs away, and says until when
        if not state.in_service:
            return f"the node is {state.value}"
        if piece.is_one_of_several and vnode.record.is_true("no_multinode_jobs"):
            return "the node has no_multinode_jobs = True"
        return ""

    def _used(self, vnode: Vnode) -> Amounts:
        """Without the reservations that have begun, which are bookings."""
        by_jobs = self._jobs.used.get(vnode.name) if self._jobs else None
        used = Counter(vnode.used)
        used.update(by_jobs)
        for claim in self._claims.get(vnode.name, ()):
            if claim.is_assigned:
                used -= Counter(claim.by_vnode.get(vnode.name, {}))
        return used

    def _left(self, vnode: Vnode, wanted: Sequence[str], chunk: Amounts, is_alone: bool) -> dict[str, int]:
        used = self._used(vnode)
        left = {resource: max(vnode.size.get(resource, 0) - used.get(resource, 0), 0) for resource in wanted}
        if not takes_more_work(vnode.record):
            return dict.fromkeys(wanted, 0)
        if is_alone or not vnode.size.get(CPUS):
            return left
        # Once its CPUs are taken, the rest of a vnode is of no use to its neighbours.
        most_jobs = math.ceil(left[CPUS] / chunk[CPUS])
        return {resource: min(amount, most_jobs * chunk[resource]) for resource, amount in left.items()}

    def _bookings(self, vnodes: Sequence[Vnode], job_is_exclusive: bool) -> Iterator[Booking]:
        for vnode in vnodes:
            for claim in self._claims.get(vnode.name, ()):
                takes: Optional[Amounts] = None
                if not job_is_exclusive and not _takes_whole(claim, vnode):
                    # What running jobs will have freed by then need not come from what is free now.
                    freed = self._jobs.freed_on(vnode, claim.start) if self._jobs else None
                    is_only_claim = len(self._claims[vnode.name]) == 1 and not claim.is_assigned
                    takes = Counter(claim.by_vnode[vnode.name]) - Counter(freed if is_only_claim else None)
                yield Booking(claim.source, claim.start, claim.end, takes)

    def _vnodes_taken_by(self, claim: VnodeClaim, vnodes: Sequence[Vnode]) -> set[str]:
        if "exclhost" not in claim.place:
            return set(claim.by_vnode)
        hosts = {vnode.host for vnode in vnodes if vnode.name in claim.by_vnode}
        return {vnode.name for host in hosts for vnode in self._hosts[host]}


def with_pieces_joined(demand: PbsDemand, vnodes: Sequence[Vnode]) -> PbsDemand:
    """The pieces of a job that has its nodes to itself still share them with each other."""
    if demand.pieces == 1 or demand.one_piece_per_host:
        return demand
    if any(_sharing(vnode, demand.sharing) is VnodeSharing.SHARED for vnode in vnodes):
        return demand
    sizes = ({resource: vnode.size.get(resource, 0) for resource in demand.chunk} for vnode in vnodes)
    on_each = min(filter(None, (times_that_fit(size, demand.chunk) for size in sizes)), default=1)
    pieces = math.ceil(demand.pieces / on_each)
    joined = math.ceil(demand.pieces / pieces)
    return demand._replace(pieces=pieces, chunk={resource: each * joined for resource, each in demand.chunk.items()})


def _sharing(vnode: Vnode, asked: VnodeSharing) -> VnodeSharing:
    own, can_change = SHARING_OF_VNODES.get(vnode.record.get("sharing", ""), SHARING_OF_VNODES["default_shared"])
    if own is VnodeSharing.OWN_VNODE and asked is VnodeSharing.OWN_HOST:
        return VnodeSharing.OWN_HOST
    return asked if can_change and asked is not VnodeSharing.AS_THE_NODE_SAYS else own


def _takes_whole(claim: VnodeClaim, vnode: Vnode) -> bool:
    sharing = vnode.record.get("sharing", "")
    if vnode.name not in claim.by_vnode or (claim.is_assigned and vnode.node.state is NodeState.RESERVED):
        return True
    return sharing != "ignore_excl" and ("excl" in claim.place or "excl" in sharing)
