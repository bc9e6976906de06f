"""What our own count says of each kind of waiting job: whether limits and hosts have room for it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.jobs.waiting import JobShape, PbsWaitingJobs, PbsWaitingKind
from glue_provider.backends.pbs.limits.caps import PbsQueueCaps
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.limits.use import RunningJobsUse
from glue_provider.backends.pbs.rivals.hosts import RivalHosts
from glue_provider.backends.pbs.rivals.reasons import WaitCause, cause_of
from glue_provider.backends.pbs.rivals.requests import WaitingRequest, request_of
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.rivals import MOST_KINDS
from glue_provider.model import Cap, Counted, Owner, Place, Plan

_SHORTER_TIMES = ("min_walltime", "soft_walltime")

# The places of each kind of chunk. None if there were too many kinds of job to look at.
RoomOfKinds = Mapping[PbsWaitingKind, Optional[list[list[Place]]]]


class _CapRoom(NamedTuple):
    resource: str
    limit: int
    left: int


class KindsOfRival:
    def __init__(
        self,
        setup: PbsSetup,
        limits: PbsLimits,
        caps: PbsQueueCaps,
        waiting: PbsWaitingJobs,
        running: RunningJobsUse,
        hosts: RivalHosts,
        now: float,
    ) -> None:
        self.hosts = hosts
        self._limits = limits
        self._caps = caps
        self._waiting = waiting
        self._now = now
        self._use_of = cache(running.of)
        self._cap_room = cache(self._find_cap_room)
        self._request = cache(lambda queue, shape: request_of(shape, setup.queues[queue], setup))
        self._cause = cache(lambda queue, reason: cause_of(reason, queue, setup, limits))
        self._may_fit = cache(lambda queue, shape: hosts.may_fit(queue, self._request(queue, shape)))
        self._usable = cache(lambda queue, shape, without: hosts.usable(queue, self._request(queue, shape), without))

    def request(self, kind: PbsWaitingKind) -> WaitingRequest:
        return self._request(kind.queue, kind.shape)

    def cause(self, kind: PbsWaitingKind) -> WaitCause:
        return self._cause(kind.queue, kind.reason)

    def usable_hosts(self, kind: PbsWaitingKind, without: frozenset[str] = frozenset()) -> frozenset[str]:
        return self._usable(kind.queue, kind.shape, without)

    def could_ever_run(self, kind: PbsWaitingKind) -> bool:
        total = self.request(kind).total
        caps = self._cap_room(kind.queue, kind.owner, kind.project)
        return all(total.get(cap.resource, 0) <= cap.limit for cap in caps) and bool(self.usable_hosts(kind))

    def jobs_allowed(self, kind: PbsWaitingKind) -> int:
        """How many of them the limits on running jobs would let start."""
        total, allowed = self.request(kind).total, self._waiting.kinds[kind].jobs
        for cap in self._cap_room(kind.queue, kind.owner, kind.project):
            if needed := total.get(cap.resource):
                allowed = min(allowed, max(cap.left, 0) // needed)
        return allowed

    def project_caps(self, kind: PbsWaitingKind) -> tuple[Cap, ...]:
        return self._caps.of_project(kind.queue, kind.project)

    def may_start(self, kind: PbsWaitingKind) -> bool:
        """By a quick look at the hosts."""
        return self._may_fit(kind.queue, kind.shape) and self.jobs_allowed(kind) > 0

    def with_room(self, kinds: Sequence[PbsWaitingKind], plans: Mapping[PbsWaitingKind, Sequence[Plan]]) -> RoomOfKinds:
        """Those that could start now, and delay none of these plans."""
        of_all = _by_host(plans)
        keys = {kind: (kind.queue, kind.shape, self._end_if_started(kind)) for kind in kinds}
        if len(set(keys.values())) > MOST_KINDS:  # a working scheduler does not leave so many
            return dict.fromkeys(kinds)
        found: dict[tuple[str, JobShape, float], list[list[Place]]] = {}  # many kinds differ only in their owner
        room = {}
        for kind, key in keys.items():
            queue, _, until = key
            if kind in plans:
                of_others = _by_host({other: own for other, own in plans.items() if other != kind})
                room[kind] = self.hosts.with_room(queue, self.request(kind), until, of_others)
                continue
            if key not in found:
                found[key] = self.hosts.with_room(queue, self.request(kind), until, of_all)
            room[kind] = found[key]
        return {kind: places for kind, places in room.items() if places}

    def _end_if_started(self, kind: PbsWaitingKind) -> float:
        """The scheduler may plan with a shorter time than the wall time."""
        shorter = (resources.quantity(name, value) for name, value in kind.shape.resources if name in _SHORTER_TIMES)
        times = [self._waiting.kinds[kind].shortest_wall_time, *(each.amount for each in shorter if each)]
        return self._now + min(times)

    def _find_cap_room(self, queue: str, owner: Owner, project: str) -> list[_CapRoom]:
        caps = (cap for rules in self._limits.on_queue(queue) for cap in rules.caps_on(owner))
        use = [(cap, self._use_of(cap)[cap.share_of(owner)]) for cap in caps if cap.measure.counted is Counted.RUNNING]
        of_project = self._caps.of_project(queue, project)
        use += [(cap, cap.used or 0) for cap in of_project if cap.measure.counted is Counted.RUNNING]
        return [_CapRoom(cap.measure.resource, cap.limit, cap.limit - used) for cap, used in use]


def _by_host(plans: Mapping[PbsWaitingKind, Sequence[Plan]]) -> dict[str, list[Plan]]:
    found = defaultdict(list)
    for plan in (plan for own in plans.values() for plan in own):
        for host in plan.nodes:
            found[host].append(plan)
    return found
