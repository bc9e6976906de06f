"""Describing a queue's vnodes as places for its reference job."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from glue_provider.backends.pbs import doubts as settings
from glue_provider.backends.pbs import reservations
from glue_provider.backends.pbs.commands import records as listing
from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.jobs.on_vnodes import JobsOnVnodes
from glue_provider.backends.pbs.nodes import vnodes as nodes
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, VnodeSharing
from glue_provider.backends.pbs.reservations import VnodeClaim
from glue_provider.common.text import excerpt
from glue_provider.model import CPUS, JOBS, Amounts, Booking, Cap, Counted, Doubt, Measure, NodeState, Place, Scope

_WHOLE = "whole nodes"  # for a job that shares its node with no other
_HOSTS = "separate hosts"  # for the pieces of a job that must not share a host
_RUN_LIMITS = {"max_running": Scope.SITE, "max_user_run": Scope.USER, "max_group_run": Scope.GROUP}
# What a vnode does by itself, and whether a job's own wish can change that
_SHARING: Mapping[str, tuple[VnodeSharing, bool]] = {
    "default_shared": (VnodeSharing.SHARED, True),
    "default_excl": (VnodeSharing.OWN_VNODE, True),
    "default_exclhost": (VnodeSharing.OWN_HOST, True),
    "ignore_excl": (VnodeSharing.SHARED, False),
    "force_excl": (VnodeSharing.OWN_VNODE, False),
    "force_exclhost": (VnodeSharing.OWN_HOST, False),
}


class VnodePlaces:
    def __init__(
        self,
        vnodes: Sequence[Vnode],
        claims: Sequence[VnodeClaim],
        known_reservations: set[str],
        occupancy: Optional[JobsOnVnodes],
        nodes_show_their_use: bool,
    ) -> None:
        """`occupancy` is None if the jobs are hidden from us."""
        self._hosts = nodes.by_host(vnodes)
        self._known_reservations = known_reservations
        self._occupancy = occupancy
        self._use_is_hidden = occupancy is None and not nodes_show_their_use
        self._claims: dict[str, list[VnodeClaim]] = defaultdict(list)
        for claim in claims:
            for name in self._vnodes_taken_by(claim, vnodes):
                self._claims[name].append(claim)
        self._pools = self._find_pools(vnodes)
        self._own_doubts = {vnode: doubts for vnode in vnodes if (doubts := tuple(self._doubts_about(vnode)))}
        self._places: dict[object, list[Place]] = {}
        # Queues overlap, and often have the same job as the queue before. Only that job's places are kept.
        self._last_job: object = None
        self._on_hosts: dict[tuple[Vnode, ...], list[tuple[Place, object]]] = {}

    def places(self, vnodes: Sequence[Vnode], demand: PbsDemand, takes: Amounts) -> list[Place]:
        """`takes` is what one piece takes, of its node and of the caps."""
        job = (*demand.chunk.items(), *takes.items(), demand.pieces, demand.one_piece_per_host, demand.sharing)
        key = (*vnodes, job)
        if key not in self._places:
            if job != self._last_job:
                self._last_job, self._on_hosts = job, {}
            alike: dict[object, list[str]] = {}
            places = []
            for host, parts in nodes.by_host(vnodes).items():
                for place, likeness in self._places_on_host(parts, demand, takes):
                    if likeness not in alike:
                        alike[likeness] = []
                        places.append(place._replace(nodes=alike[likeness]))
                    alike[likeness].append(host)
            self._places[key] = places
        return self._places[key]

    def _places_on_host(self, parts: list[Vnode], demand: PbsDemand, takes: Amounts) -> list[tuple[Place, object]]:
        """Each with its likeness."""
        key = tuple(parts)
        if key not in self._on_hosts:
            places = [self._place(unit, demand, takes) for unit in self._units(parts, demand)]
            self._on_hosts[key] = [(place, _likeness(place)) for place in places]
        return self._on_hosts[key]

    def _units(self, parts: list[Vnode], demand: PbsDemand) -> list[list[Vnode]]:
        """The scheduler splits a chunk over the vnodes of a host, so they count together unless one has rules."""
        if len(parts) == 1:
            return [parts]
        sharings = {_sharing(vnode, demand) for vnode in parts}
        working = [vnode for vnode in parts if vnode.size.get(CPUS)]
        needs_several = not any(self._is_large_enough(vnode, demand.chunk) for vnode in working)
        if needs_several or VnodeSharing.OWN_HOST in sharings or demand.one_piece_per_host:
            return [parts]
        has_rules = VnodeSharing.OWN_VNODE in sharings or any(
            vnode.name in self._claims
            or vnode in self._own_doubts
            or vnode.name in self._pools
            or not _RUN_LIMITS.keys().isdisjoint(vnode.record)
            for vnode in working
        )
        return [[vnode] for vnode in working] if has_rules else [parts]

    def _is_large_enough(self, vnode: Vnode, chunk: Amounts) -> bool:
        pooled = self._pools.get(vnode.name, {})
        return all(resource in pooled or vnode.size.get(resource, 0) >= amount for resource, amount in chunk.items())

    def _place(self, unit: list[Vnode], demand: PbsDemand, takes: Amounts) -> Place:
        usable = [vnode for vnode in unit if not self._obstacle(vnode, demand)]
        if not any(vnode.size.get(CPUS) for vnode in usable):
            obstacles = filter(None, (self._obstacle(vnode, demand) for vnode in reversed(unit)))
            size = {resource: sum(vnode.size.get(resource, 0) for vnode in unit) for resource in demand.chunk}
            # A node that has never reported has no size, which is not the same as being too small.
            known = {resource: amount for resource, amount in size.items() if amount}
            return Place((), {}, takes, known, next(obstacles, "the node has no CPUs"))

        pools = {
            cap: None
            for vnode in usable
            for name, cap in self._pools.get(vnode.name, {}).items()
            if name in demand.chunk
        }
        pooled = {cap.measure.resource for cap in pools}
        own = [resource for resource in demand.chunk if resource not in pooled or resource == CPUS]
        size = {resource: sum(vnode.size.get(resource, 0) for vnode in usable) for resource in own}
        left = dict.fromkeys(own, 0)
        for vnode in usable:
            for resource, amount in self._left(vnode, own, demand.chunk, is_alone=len(unit) == 1).items():
                left[resource] += amount

        sharings = {_sharing(vnode, demand) for vnode in usable}
        neighbours = self._hosts[unit[0].host] if VnodeSharing.OWN_HOST in sharings else usable
        is_exclusive = sharings != {VnodeSharing.SHARED}
        if is_exclusive:
            is_idle = not any(vnode.jobs or self._used(vnode).get(CPUS) for vnode in neighbours)
            takes, size[_WHOLE], left[_WHOLE] = {**takes, _WHOLE: 1}, 1, 1 if is_idle else 0
        if demand.one_piece_per_host:
            takes, size[_HOSTS], left[_HOSTS] = {**takes, _HOSTS: 1}, 1, 1
        doubts = [doubt for vnode in usable for doubt in self._own_doubts.get(vnode, ())]
        if self._use_is_hidden and len(own) > 1 and any(vnode.jobs for vnode in usable):
            doubts.append(Doubt("the jobs are hidden, and the node does not show what they use besides CPUs"))
        return Place(
            nodes=(),
            left=left,
            takes=takes,
            size=size,
            bookings=tuple(self._bookings(neighbours, is_exclusive)),
            caps=tuple(cap for vnode in usable for cap in self._run_limits(vnode)),
            pools=tuple(pools),
            doubts=tuple(doubts),
        )

    def _obstacle(self, vnode: Vnode, demand: PbsDemand) -> str:
        state = vnode.node.state
        if state is NodeState.RESERVED and any(claim.is_assigned for claim in self._claims.get(vnode.name, ())):
            return ""  # its booking keeps jobs away, and says until when
        if not state.in_service:
            return f"the node is {state.value}"
        if demand.pieces > 1 and vnode.record.is_true("no_multinode_jobs"):
            return "the node has no_multinode_jobs = True"
        return ""

    def _used(self, vnode: Vnode) -> Amounts:
        """Without the reservations that have begun, which are bookings."""
        by_jobs = self._occupancy.used.get(vnode.name) if self._occupancy else None
        if by_jobs is None and vnode.name not in self._claims:
            return vnode.used
        used = Counter(vnode.used)
        used.update(by_jobs)
        for claim in self._claims.get(vnode.name, ()):
            if claim.is_assigned:
                used -= Counter(claim.by_vnode.get(vnode.name, {}))
        return used

    def _left(self, vnode: Vnode, wanted: Sequence[str], chunk: Amounts, is_alone: bool) -> dict[str, int]:
        used = self._used(vnode)
        left = {resource: max(vnode.size.get(resource, 0) - used.get(resource, 0), 0) for resource in wanted}
        if not nodes.takes_more_work(vnode.record):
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
                    freed = self._occupancy.freed.get((vnode.name, claim.start)) if self._occupancy else None
                    is_only_claim = len(self._claims[vnode.name]) == 1 and not claim.is_assigned
                    takes = Counter(claim.by_vnode[vnode.name]) - Counter(freed if is_only_claim else None)
                yield Booking(claim.source, claim.start, claim.end, takes, is_fixed=claim.job is None)

    def _vnodes_taken_by(self, claim: VnodeClaim, vnodes: Sequence[Vnode]) -> set[str]:
        if "exclhost" not in claim.place:
            return set(claim.by_vnode)
        hosts = {vnode.host for vnode in vnodes if vnode.name in claim.by_vnode}
        return {vnode.name for host in hosts for vnode in self._hosts[host]}

    def _run_limits(self, vnode: Vnode) -> Iterator[Cap]:
        for setting, scope in _RUN_LIMITS.items():
            limit = listing.number(vnode.record.get(setting, ""))
            if limit is None:
                continue
            used_by = None
            if self._occupancy and scope is not Scope.SITE:
                used_by = (self._occupancy.users if scope is Scope.USER else self._occupancy.groups)[vnode.name]
                if sum(used_by.values()) < len(vnode.jobs):  # we do not know whose the others are
                    used_by = None
            measure, each = Measure(Counted.RUNNING, JOBS), scope is Scope.GROUP
            used = len(vnode.jobs) if used_by is None else None
            yield Cap(scope, measure, limit, f"node {vnode.name}", setting, each=each, used=used, used_by=used_by)

    def _find_pools(self, vnodes: Sequence[Vnode]) -> dict[str, dict[str, Cap]]:
        """With `resources_available.mem = @fat01`, a vnode shares the memory of fat01. By vnode and resource."""
        by_name = {vnode.name: vnode for vnode in vnodes}
        pools: dict[str, dict[str, Cap]] = {}
        for vnode in vnodes:
            for setting, value in vnode.record.items():
                holder = by_name.get(value[1:]) if value.startswith("@") else None
                if holder is None or not setting.startswith("resources_available."):
                    continue
                if found := resources.quantity(setting.partition(".")[2], holder.record.get(setting, "")):
                    name = found.resource
                    coming = [claim for claim in self._claims.get(holder.name, ()) if not claim.is_assigned]
                    used = holder.used.get(name, 0) + sum(claim.total.get(name, 0) for claim in coming)
                    measure = Measure(Counted.RUNNING, name)
                    cap = Cap(Scope.SITE, measure, holder.size[name], f"node {holder.name}", setting, used=used)
                    for member in (vnode, holder):
                        pools.setdefault(member.name, {})[name] = cap
        return pools

    def _doubts_about(self, vnode: Vnode) -> Iterator[Doubt]:
        record = vnode.record
        yield from settings.doubts_about(record, "a node")
        for setting in _RUN_LIMITS:
            if setting in record and listing.number(record[setting]) is None:
                yield Doubt(f"a node has {setting} = {excerpt(record[setting])}", setting)
        if record.get("ntype", "PBS").lower() not in ("pbs", "cluster"):
            yield Doubt(f"a node has ntype = {excerpt(record['ntype'])}", "ntype")
        if record.get("sharing", "default_shared") not in _SHARING:
            yield Doubt(f"a node has sharing = {excerpt(record['sharing'])}", "sharing")
        for name in reservations.names_on(vnode):
            if name not in self._known_reservations:
                yield Doubt(f"a node is in reservation {name}, whose times `pbs_rstat -f` did not give", "resv")


def _sharing(vnode: Vnode, demand: PbsDemand) -> VnodeSharing:
    own, can_change = _SHARING.get(vnode.record.get("sharing", ""), _SHARING["default_shared"])
    if own is VnodeSharing.OWN_VNODE and demand.sharing is VnodeSharing.OWN_HOST:
        return VnodeSharing.OWN_HOST
    return demand.sharing if can_change and demand.sharing is not VnodeSharing.AS_THE_NODE_SAYS else own


def _takes_whole(claim: VnodeClaim, vnode: Vnode) -> bool:
    sharing = vnode.record.get("sharing", "")
    if vnode.name not in claim.by_vnode or (claim.is_assigned and vnode.node.state is NodeState.RESERVED):
        return True
    return sharing != "ignore_excl" and ("excl" in claim.place or "excl" in sharing)


def _likeness(place: Place) -> object:
    bookings = [
        (each.source, each.start, None if each.takes is None else tuple(each.takes.items())) for each in place.bookings
    ]
    amounts = (tuple(each.items()) for each in (place.left, place.takes, place.size))
    return (*amounts, place.obstacle, *bookings, place.caps, place.pools, place.doubts)
