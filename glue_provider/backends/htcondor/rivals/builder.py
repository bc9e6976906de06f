"""The idle jobs that would take room in the next negotiation cycle.

HTCondor keeps no room for a job that does not fit, so there are no plans. It shares the room by the users' priorities
and not by arrival, but we do not count on a new job's share: every idle job is ahead of every queue.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.jobs.idle import CondorJob, IdleGroup
from glue_provider.backends.htcondor.jobs.listing import CondorJobs
from glue_provider.backends.htcondor.jobs.verdicts import LimitsInUse, MatchVerdict
from glue_provider.backends.htcondor.limits.headroom import Headroom
from glue_provider.backends.htcondor.rivals.room import RivalRoom, RivalRooms
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.shared.rivals import WaitingKinds
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts, Owner, Plan, Rival

_SHORTEST_CYCLE_SECONDS = 30
_BLOCKER = "its own jobs have waited for more than two negotiation cycles, although they match a slot that has room"


class _CondorRivalKind(NamedTuple):
    queue: str
    owner: Owner
    room: RivalRoom


class _RivalBounds(NamedTuple):
    """What is left under the limits that some jobs share."""

    accounting_group: str
    cpus: Optional[int]  # under quotas and ceilings
    concurrency_limits: Optional[LimitsInUse]  # None if it could name any
    jobs: Optional[int]  # under those


class RivalUse(NamedTuple):
    """The most that the rivals can take of the limits that they share with a new job."""

    cpus_by_group: Mapping[str, int]
    by_limit: Mapping[Optional[int], float]  # by the number of a concurrency limit; None for any

    def of_limit(self, number: int) -> float:
        return self.by_limit.get(number, 0) + self.by_limit.get(None, 0)


def rivals(
    jobs: CondorJobs, pool: CondorPool, reference_job: Callable[[str, Owner], Amounts], now: float
) -> tuple[tuple[Rival, ...], RivalUse]:
    """`reference_job` gives what that of an owner asks for in a queue."""
    slots, daemons, queues = pool.slots, pool.daemons, frozenset(pool.slots_by_queue)
    rooms = RivalRooms(slots, pool.parameters)
    headroom = Headroom(pool.accounting, jobs)
    overdue_before = now - 2 * max(daemons.cycle_seconds, _SHORTEST_CYCLE_SECONDS)
    gateway_schedds = {schedd.name for schedd in daemons.gateway_schedds}
    wanted: Counter[tuple[_CondorRivalKind, _RivalBounds]] = Counter()
    passed_over: set[tuple[str, Owner]] = set()  # with the queue
    queues_of = cache(lambda numbers: frozenset().union(*(slots[number].queues for number in numbers)))
    for group in jobs.idle:
        job, verdict = group.job, jobs.verdicts.get(group.sample)
        kind = _CondorRivalKind(job.queue, group.tally.kind.owner, rooms.of(group, verdict))
        bounds = _RivalBounds(
            job.group, headroom.cpus(job), _limits_of(job, verdict), verdict.most_jobs if verdict else None
        )
        wanted[kind, bounds] += group.slots_wanted
        is_at_the_gateway = group.sample is None or group.sample.schedd in gateway_schedds
        if group.idle_since < overdue_before and is_at_the_gateway and _most_starts(1, kind.room, bounds):
            # A queue is only our view of the slots, so the job speaks for each queue that has a slot that it matches.
            # One that we only assume to match says nothing. But a failure of the matcher must not lift the blocker.
            sure = [each.slots for each in verdict.requests if not each.is_assumed] if verdict else []
            matched = frozenset().union(*map(queues_of, sure)) if verdict else queues
            passed_over.update(
                (queue, kind.owner)
                for queue in matched
                if _is_no_harder_to_start(group, reference_job(queue, kind.owner))
            )

    kinds: WaitingKinds[_CondorRivalKind] = WaitingKinds()
    cpus_by_group: Counter[str] = Counter()
    by_limit: dict[Optional[int], float] = defaultdict(float)
    for (kind, bounds), number in wanted.items():
        if starts := _most_starts(number, kind.room, bounds):
            kinds.add(kind.queue, kind, starts)
            fitting = min(starts, kind.room.most_jobs)
            cpus_by_group[bounds.accounting_group] += fitting * kind.room.most_cpus
            for limit, each in [(None, 1.0)] if bounds.concurrency_limits is None else bounds.concurrency_limits:
                by_limit[limit] += fitting * each

    found = [
        Rival(kind.queue, queues, kind.owner, number, kind.room.places, spreads=True, exceeds_caps=True)
        for kind, number in kinds.jobs.items()
    ]
    found += (Rival(queue, queues, owner, blocker=_BLOCKER) for queue, owner in sorted(passed_over))
    everywhere = Plan({slot.host for slot in slots}, now)
    found += (Rival(queue, queues, plans=[everywhere]) for queue in sorted(kinds.crowded))
    return tuple(found), RivalUse(cpus_by_group, by_limit)


def _limits_of(job: CondorJob, verdict: Optional[MatchVerdict]) -> Optional[LimitsInUse]:
    if verdict and verdict.requests:
        return verdict.limits
    return None if job.has_concurrency_limit else ()


def _most_starts(jobs: int, room: RivalRoom, bounds: _RivalBounds) -> int:
    """We do not know which kind of job gets the rest of a limit, so each kind can have all of it."""
    if not room.places or bounds.cpus == 0:
        return 0
    if bounds.cpus is not None:
        # The last match can exceed the limit, since the schedd goes on to fill that partitionable slot.
        jobs = min(jobs, math.ceil(bounds.cpus / room.fewest_cpus) - 1 + room.most_on_one_slot)
    return jobs if bounds.jobs is None else min(jobs, bounds.jobs)


def _is_no_harder_to_start(group: IdleGroup, asks: Amounts) -> bool:
    job = group.job
    is_no_larger = job.cpus <= asks[CPUS] and job.memory <= asks[MEMORY] and job.gpus <= asks[GPUS]
    return is_no_larger and not (job.is_deferred or job.has_concurrency_limit or job.is_parallel)
