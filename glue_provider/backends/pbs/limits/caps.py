"""How the scheduler charges jobs to limits, where the plain sum of the listed jobs does not tell."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.backends.pbs.reservations import VnodeClaim
from glue_provider.model import JOBS, Amounts, Cap, Counted, JobKind, JobState, JobTally, Obstacle, Owner, Scope


class _CapIndex:
    """Finds the caps on an owner without going through the thousands that can name other people."""

    def __init__(self, caps: Iterable[Cap]) -> None:
        self._unnamed: list[Cap] = []
        self._by_user: dict[str, list[Cap]] = defaultdict(list)
        self._by_group: dict[str, list[Cap]] = defaultdict(list)
        for cap in caps:
            if cap.owners is None:
                self._unnamed.append(cap)
                continue
            for user in cap.owners.users:
                self._by_user[user].append(cap)
            for group in cap.owners.groups:
                self._by_group[group].append(cap)

    def binding(self, owner: Owner) -> list[Cap]:
        unnamed = [cap for cap in self._unnamed if not cap.exempt.cover(owner)]
        return [*unnamed, *self._by_user.get(owner.user, ()), *self._by_group.get(owner.group, ())]


def with_claims(caps: Sequence[Cap], coming: Sequence[VnodeClaim], tallies: Optional[Iterable[JobTally]]) -> list[Cap]:
    """The scheduler keeps room under a limit for the reservations and top jobs that a new job would run into.

    `tallies` are those of the queues that these caps cover, or None if the jobs are hidden.
    """
    planned = _planned_use({cap: None for cap in caps if cap.measure.counted is Counted.RUNNING}, coming)
    changed = {cap: replace(cap, used=cap.used + use[""]) for cap, use in planned.items() if cap.used is not None}
    uncounted = [cap for cap in planned if cap.used is None]
    if uncounted and tallies is not None:
        index = _CapIndex(uncounted)
        for tally in _running(tallies):
            for cap in index.binding(tally.kind.owner):
                planned[cap][cap.share_of(tally.kind.owner)] += tally.amount(cap.measure.resource) or 0
        changed.update({cap: replace(cap, used_by=planned[cap]) for cap in uncounted})
    return [changed.get(cap, cap) for cap in caps]


def _planned_use(caps: Collection[Cap], coming: Iterable[VnodeClaim]) -> dict[Cap, Counter[str]]:
    """By share, for the caps that some claim is under."""
    index = _CapIndex(caps)
    on_reservations = [cap for cap in caps if cap.queues is None and cap.setting.startswith("resources_available.")]
    planned: dict[Cap, Counter[str]] = defaultdict(Counter)
    for claim in coming:
        if claim.job is None:
            for cap in on_reservations:
                planned[cap][""] += claim.total.get(cap.measure.resource, 0)
            continue
        for cap in index.binding(claim.job.owner):
            if cap.queues is None or claim.job.queues[0] in cap.queues:
                resource = cap.measure.resource
                planned[cap][cap.share_of(claim.job.owner)] += 1 if resource == JOBS else claim.total.get(resource, 0)
    return planned


def with_use_by_user(cap: Cap, tallies: Iterable[JobTally]) -> Cap:
    """For a queue's cap on each user. One pass over the queue's jobs is quicker than a search for each user's."""
    if cap.scope is not Scope.USER or cap.owners is not None or cap.used_by is not None:
        return cap
    states = cap.measure.counted.states
    used: dict[str, int] = defaultdict(int)
    for tally in tallies:
        if tally.kind.state in states:
            used[tally.kind.owner.user] += tally.amount(cap.measure.resource) or 0
    return replace(cap, used_by=dict(used))


def for_routed_job(cap: Cap, job: Amounts) -> Cap:
    """The server checks its limits on queued resources again at the destination, when it already counts the job."""
    needed = job.get(cap.measure.resource, 0)
    if not cap.measure.counted.refuses_jobs or not needed:
        return cap
    return replace(cap, limit=max(cap.limit - needed, 0), setting=f"{cap.setting} (less one job that is being routed)")


def with_own_limits(tallies: Sequence[JobTally], caps_by_queue: Mapping[str, Sequence[Cap]]) -> tuple[JobTally, ...]:
    """Mark the jobs that wait for their own user's or group's limit.

    The tasks of an array that has begun have no comment to say so, and neither has any job under Maui.
    """
    personal = {queue: _CapIndex(filter(_limits_people, caps)) for queue, caps in caps_by_queue.items()}

    def caps_on(kind: JobKind) -> list[Cap]:
        index = personal.get(kind.queues[0])
        return index.binding(kind.owner) if index else []

    used: dict[tuple[str, str, str], int] = defaultdict(int)  # by the cap's holder and setting, and the share
    for tally in _running(tallies):
        for cap in caps_on(tally.kind):
            used[cap.holder, cap.setting, cap.share_of(tally.kind.owner)] += tally.amount(cap.measure.resource) or 0

    def is_at_own_limit(tally: JobTally) -> bool:
        kind = tally.kind
        if kind.state is not JobState.WAITING or kind.obstacle is not Obstacle.RESOURCES:
            return False
        for cap in caps_on(kind):
            is_reached = used.get((cap.holder, cap.setting, cap.share_of(kind.owner)), 0) >= cap.limit
            if is_reached and tally.amount(cap.measure.resource):
                return True
        return False

    return tuple(
        tally._replace(kind=tally.kind._replace(obstacle=Obstacle.OWN_LIMIT)) if is_at_own_limit(tally) else tally
        for tally in tallies
    )


def _running(tallies: Iterable[JobTally]) -> Iterator[JobTally]:
    return (tally for tally in tallies if tally.kind.state is JobState.RUNNING)


def _limits_people(cap: Cap) -> bool:
    return cap.scope in (Scope.USER, Scope.GROUP) and cap.measure.counted is Counted.RUNNING
