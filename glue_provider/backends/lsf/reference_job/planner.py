"""A queue's reference job: the slots and resources that it takes, and what each host has left for it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.doubts import SOON_SECONDS
from glue_provider.backends.lsf.nodes.hosts import FIXED_VALUES, LsfHost
from glue_provider.backends.lsf.nodes.resources import LsfSharedResource
from glue_provider.backends.lsf.queues import slots
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq, Rusage
from glue_provider.backends.lsf.queues.slots import SlotsOnHost
from glue_provider.backends.lsf.reference_job.conditions import HostConditions
from glue_provider.backends.lsf.reference_job.timing import LsfJobTime
from glue_provider.common.text import counted
from glue_provider.model import (
    CPUS,
    JOBS,
    MEMORY,
    UNKNOWN,
    Cap,
    Counted,
    Doubt,
    JobRequest,
    Measure,
    Place,
    ReferenceJob,
    Scope,
)

_QUEUE_SLOTS = "slots under the queue's JL/H or JL/P"
_STARTS = "job starts in the next minute"
_SUITABLE = "places under the queue's RES_REQ"
_STARTED_JOBS = Measure(Counted.STARTED, JOBS)


class LsfJobSize(NamedTuple):
    """A job is made of pieces, each of which lies on one host."""

    slots: int
    pieces: int
    needs_distinct_hosts: bool = False

    @property
    def piece_slots(self) -> int:
        return math.ceil(self.slots / self.pieces)


class LsfJobPlanner:
    def __init__(
        self,
        queue: LsfQueue,
        hosts: Sequence[LsfHost],
        allowances: Mapping[str, SlotsOnHost],
        cluster: LsfCluster,
        asked: JobRequest,
    ) -> None:
        self._queue, self._hosts, self._allowances, self._cluster, self._asked = (
            queue,
            hosts,
            allowances,
            cluster,
            asked,
        )
        self._requirements = cluster.requirements[queue.name]
        # A gateway asks for one slot, which a queue with a minimum refuses whatever its default is.
        default_slots = queue.job_limits.default_slots if queue.job_limits.minimum_slots == 1 else 1
        self._shape = _shape(asked.cpus or default_slots, self._requirements)
        # volclava wants every limit to allow a whole span[], even for a job that is smaller than the ptile.
        self._span = 0
        if not cluster.product.is_ibm:
            self._span = self._shape.slots if self._requirements.on_one_host else self._requirements.slots_per_host or 0
        self.reserved = dict(self._requirements.reserved)
        if asked.memory:
            self.reserved["mem"] = Rusage(asked.memory)
        self.suitability = HostConditions(queue, hosts, cluster)
        self._timing = LsfJobTime(queue, hosts, cluster, asked.wall_time, self._shape.slots)
        self._pools: dict[int, Cap] = {}  # by the id of the shared resource
        self._shared_by_host: dict[str, list[LsfSharedResource]] = {}
        for shared in cluster.resources.shared or ():
            names = list(cluster.hosts) if shared.hosts in (["ALL"], ["all"]) else shared.hosts
            if shared.name in self.reserved and len(names) > 1:
                for name in names:
                    self._shared_by_host.setdefault(name, []).append(shared)

    def job(self) -> ReferenceJob:
        places = [self._place(alike[0])._replace(nodes=[host.name for host in alike]) for alike in self._alike_hosts()]
        if self._shape.needs_distinct_hosts:
            spread = _spread_cap(places, self._shape)
            places = [place._replace(pools=(*place.pools, spread)) for place in places]
        minimum = self._queue.job_limits.minimum_slots
        return ReferenceJob(
            places=_merged(places),
            wall_time=self._timing.wall_time,
            pieces=self._shape.pieces,
            origin=self._origin(),
            bookings=self._timing.closed_windows,
            refusal=self._refusal(),
            smallest=JobRequest(cpus=minimum) if minimum > 1 else None,
        )

    def caps(self) -> Iterator[Cap]:
        for limit in self._cluster.slot_limits:
            if limit.amount < self._span:
                yield limit.cap(0, f"usable slots (MAX {limit.amount:g} is less than span[] needs)", {})

    def doubts(self) -> Iterator[Doubt]:
        name, settings, asked = self._queue.name, self._queue.settings, self._asked
        yield from self._timing.doubts
        for part in self._requirements.uncounted:
            yield Doubt(f"the RES_REQ of queue {name} has {part[:80]}", "RES_REQ")
        if self._queue.limits.job_slots is UNKNOWN:
            yield Doubt(f"queue {name} has a PROCLIMIT in an unknown form", "PROCLIMIT")
        if asked.gpus:
            yield Doubt(f"the reference job of queue {name} asks for GPUs", "gpus")
        if "RESRSV_LIMIT" in settings and asked.memory:
            yield Doubt(f"queue {name} has RESRSV_LIMIT {settings['RESRSV_LIMIT'][:80]}", "RESRSV_LIMIT")
        if self._shape.pieces > 1 and self._requirements.wants_alike_hosts:
            yield Doubt(f"the RES_REQ of queue {name} has same[]", "RES_REQ")
        if self._shape.pieces > 1 and "HOSTLIMIT_PER_JOB" in {*settings, *self._queue.job_limits.other_names}:
            yield Doubt(f"queue {name} has HOSTLIMIT_PER_JOB", "HOSTLIMIT_PER_JOB")
        if self._cluster.resources.shared is None and not self.reserved.keys() <= loads.BUILT_IN:
            yield Doubt(f"jobs in {name} reserve a resource that hosts may share", "RES_REQ")

    def _refusal(self) -> str:
        minimum, slots = self._queue.job_limits.minimum_slots, self._shape.slots
        if slots < minimum:
            return f"it has {counted(slots, 'slot')}, and the minimum of PROCLIMIT is {minimum}"
        ceiling = self._requirements.reserved.get("mem")
        is_ceiling = "RESRSV_LIMIT" not in self._queue.settings
        if ceiling and is_ceiling and (self._asked.memory or 0) > ceiling.amount:
            return f"it asks for more memory than the queue's rusage[mem={ceiling.amount:g}]"
        if slots > 1 and slots > largest_job(self._requirements, self._hosts, self._allowances):
            return f"the queue's hosts cannot hold a job with {slots} slots"
        return self._timing.refusal

    def _origin(self) -> str:
        clauses = []
        if self._shape.slots > 1 and not self._asked.cpus:
            clauses.append(f"the default of PROCLIMIT is {self._shape.slots}")
        if "RES_REQ" in self._queue.settings:
            clauses.append(f"RES_REQ is {self._queue.settings['RES_REQ']}")
        return "; ".join(clauses)

    def _alike_hosts(self) -> Iterable[list[LsfHost]]:
        names = {*self._requirements.selection.names, *self._queue.thresholds.values, *self.reserved}
        if "hname" in names or not names <= FIXED_VALUES | self._cluster.booleans:
            return ([host] for host in self._hosts)
        alike = defaultdict(list)
        for host in self._hosts:
            alike[self._cluster.likeness[host.name], self._allowances[host.name]].append(host)
        return alike.values()

    def _place(self, host: LsfHost) -> Place:
        piece_slots, allowance = self._shape.piece_slots, self._allowances[host.name]
        left, takes, size = {CPUS: host.unused_slots}, {CPUS: piece_slots}, {CPUS: host.slots}
        if self._queue.limits_each_host:
            left[_QUEUE_SLOTS], takes[_QUEUE_SLOTS], size[_QUEUE_SLOTS] = allowance.left, piece_slots, allowance.slots
        if "mem" in self.reserved:
            takes[MEMORY] = math.ceil(self._amount("mem", piece_slots))
            if host.static.hardware.memory:
                size[MEMORY] = host.static.hardware.memory
        place = Place([host.name], left, takes, size, self._obstacle(host), bookings=self._timing.bookings_on(host))
        most = min(host.unused_slots, allowance.left) // piece_slots
        if place.obstacle or not most:
            return place

        verdict = self.suitability.judge(host, self._piece_takes(host), most)
        if not verdict.jobs:
            return place._replace(obstacle=verdict.obstacle)
        if verdict.jobs < most:
            resource = MEMORY if self.reserved.keys() == {"mem"} else _SUITABLE
            left[resource] = verdict.jobs * takes.setdefault(resource, 1)
        starts = self._starts_soon(host)
        if starts is not None and starts < most:
            left[_STARTS], takes[_STARTS] = starts, 1
        caps = tuple(slots.caps_on(host, self._cluster, self._span))
        doubts = [verdict.doubt, self._cluster.reservations.doubts.get(host.name)]
        if caps and host.batch.taken and self._cluster.jobs_hidden:
            doubts.append(Doubt("hosts limit each user's slots, and the users' jobs are hidden"))
        pools = tuple(self._pool(shared, host) for shared in self._shared_by_host.get(host.name, ()))
        return place._replace(caps=caps, pools=pools, doubts=tuple(filter(None, doubts)))

    def _obstacle(self, host: LsfHost) -> str:
        if host.status not in ("ok", "closed_Full"):
            return f"the host is {host.status}"
        if "unavail" in host.measured.status:
            return "`lsload` has no load for the host"
        if self._span and host.slots and slots.is_too_small(self._queue, host, self._span):
            return f"span[] needs {counted(self._span, 'slot')} on a host, which the limits do not allow"
        if host.batch.suspended_by_system and self._yields_to_suspended_jobs(host):
            return "a job that LSF has suspended there (SSUSP) comes first"
        return self._timing.obstacle_on(host)

    def _yields_to_suspended_jobs(self, host: LsfHost) -> bool:
        """To those of a queue with the same or a higher priority, unless they wait for their run window."""
        names = self._cluster.host_use.suspended.get(host.name)
        if not names:
            return True
        for other in filter(None, map(self._cluster.queues.get, names)):
            if not self._queue.outranks(other) and "Inact_W" not in other.status:
                return True
        return False

    def _starts_soon(self, host: LsfHost) -> Optional[int]:
        """A host waits JOB_ACCEPT_INTERVAL between two jobs. One with jobs may have taken the last just now."""
        interval = self._queue.accept_interval
        if interval is None:
            interval = self._cluster.parameters.accept_interval
        if not interval:
            return None
        return SOON_SECONDS // interval if host.batch.taken else math.ceil(SOON_SECONDS / interval)

    def _amount(self, resource: str, slots: int) -> float:
        """What `slots` slots of one job reserve. Where we cannot tell whether each slot counts, it does."""
        amount, per = self.reserved[resource]
        is_per_job = self._cluster.parameters.is_on("RESOURCE_RESERVE_PER_TASK") is False
        if per in ("job", "host") or (not per and is_per_job and not self._cluster.product.is_ibm):
            return amount
        return amount * slots

    def _piece_takes(self, host: LsfHost) -> dict[str, float]:
        """Of the host's own resources. Those that it shares must be there, but are counted in their pool."""
        pooled = {shared.name for shared in self._shared_by_host.get(host.name, ())}
        takes = {name: 0 if name in pooled else self._amount(name, self._shape.piece_slots) for name in self.reserved}
        if "slots" in self._requirements.selection.names:
            takes["slots"] = self._shape.piece_slots
        return takes

    def _pool(self, shared: LsfSharedResource, host: LsfHost) -> Cap:
        if id(shared) not in self._pools:
            amount = self._amount(shared.name, self._shape.slots)
            most = sum(each.unused_slots for each in self._hosts)
            if self._cluster.decreases(shared.name) is not False:
                most = min(most, int((loads.number(shared.left) or 0) / amount))
            # A condition such as select[lic>2] can stop jobs before the resource runs out.
            if shared.name in self._requirements.selection.names | self._queue.thresholds.values.keys():
                most = self.suitability.judge(host, {shared.name: amount}, most).jobs
            holder = f"resource {shared.name} of {host.name} and other hosts ({amount:g} for each job)"
            self._pools[id(shared)] = Cap(Scope.SITE, _STARTED_JOBS, most, holder, "new jobs allowed", used=0)
        return self._pools[id(shared)]


def _shape(slots: int, requirements: ResReq) -> LsfJobSize:
    tile = requirements.slots_per_host
    if requirements.on_one_host or slots <= (tile or 1):
        return LsfJobSize(slots, pieces=1)
    if tile:
        return LsfJobSize(slots, math.ceil(slots / tile), needs_distinct_hosts=True)
    return LsfJobSize(slots, pieces=slots)


def _spread_cap(places: Sequence[Place], shape: LsfJobSize) -> Cap:
    """Jobs start until fewer hosts have room than a job needs. At worst, the roomiest hosts are those left over."""
    usable = [place for place in places if not place.obstacle]
    pieces_by_host = []
    for place in usable:
        pieces_by_host += [min(left // place.takes[name] for name, left in place.left.items())] * len(place.nodes)
    room = sorted(filter(None, pieces_by_host))
    certain = room[: max(len(room) - shape.pieces + 1, 0)]
    needs_every_host = len(room) == shape.pieces
    jobs = room[0] if needs_every_host else math.ceil(sum(certain) / shape.pieces)
    return Cap(Scope.QUEUE, _STARTED_JOBS, jobs, "span[ptile], which needs several hosts,", "new jobs allowed", used=0)


def _merged(places: Sequence[Place]) -> list[Place]:
    """One place for the hosts that are alike."""
    names: dict[object, list[str]] = {}
    merged = []
    for place in places:
        amounts = (tuple(each.items()) for each in (place.left, place.takes, place.size))
        key = (*amounts, place.obstacle, repr(place.bookings), place.caps, place.pools, place.doubts)
        if key not in names:
            names[key] = []
            merged.append(place._replace(nodes=names[key]))
        names[key] += place.nodes
    return merged


def largest_job(requirements: ResReq, hosts: Sequence[LsfHost], allowances: Mapping[str, SlotsOnHost]) -> int:
    """The most slots that one job could have on idle hosts."""
    sizes = []
    for host in hosts:
        limits = (allowances[host.name].slots, host.batch.slots_per_user, requirements.slots_per_host)
        sizes.append(min(limit for limit in limits if limit is not None))
    return max(sizes, default=0) if requirements.on_one_host else sum(sizes)
