"""Jobs by queue, VO and user, and how much of each cap they use."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Optional

from glue_provider.common.figures import total
from glue_provider.model import CPUS, GPUS, JOBS, Cap, JobState, JobTally, Owner, Scope, Snapshot
from glue_provider.site.view import JobCounts
from glue_provider.site.vos import VoMap

_Index = Mapping[str, Sequence[JobTally]]
_NO_JOBS = dict.fromkeys(JobState, 0)


class Ledger:
    def __init__(self, snapshot: Snapshot, vos: VoMap) -> None:
        self._snapshot = snapshot
        self._used: dict[tuple[Cap, str], Optional[int]] = {}
        self._counts: dict[tuple[str, str], JobCounts] = {}
        self._countable = snapshot.tallied | {JOBS, CPUS, GPUS}
        self.tallies: list[JobTally] = []
        self.by_queue: dict[str, list[JobTally]] = defaultdict(list)
        self.by_vo: dict[str, list[JobTally]] = defaultdict(list)  # "" has the local jobs
        self.by_queue_and_vo: dict[tuple[str, str], list[JobTally]] = defaultdict(list)
        for tally in snapshot.jobs:
            owner = tally.kind.owner
            vo = vos.vo_of(owner)
            if vo and not owner.group:
                tally = tally._replace(kind=tally.kind._replace(owner=vos.with_group(owner)))
            self.tallies.append(tally)
            self.by_vo[vo].append(tally)
            for queue in tally.kind.queues:
                self.by_queue[queue].append(tally)
                self.by_queue_and_vo[queue, vo].append(tally)

    def in_queues(self, queues: Iterable[str], vo: Optional[str] = None) -> list[JobTally]:
        """Of one VO, or of everyone."""
        if vo is None:
            return [tally for queue in queues for tally in self.by_queue.get(queue, ())]
        return [tally for queue in queues for tally in self.by_queue_and_vo.get((queue, vo), ())]

    def job_counts(self, queues: Iterable[str], vo: Optional[str] = None) -> JobCounts:
        """Likewise."""
        keys = [(queue, each) for queue in queues for each in (self.by_vo if vo is None else [vo])]
        for key in keys:
            if key not in self._counts:
                self._counts[key] = count_jobs(self.by_queue_and_vo.get(key, ()))
        return summed([self._counts[key] for key in keys])

    def used(self, cap: Cap, owner: Owner) -> Optional[int]:
        """How much of the allowance that `owner` draws on is in use. None if we cannot tell."""
        share = cap.share_of(owner)
        if cap.used_by is not None:
            return cap.used_by.get(share, 0)
        if cap.used is not None:
            return cap.used
        key = (cap, share)
        if key not in self._used:
            hidden = self._snapshot.jobs_hidden
            self._used[key] = self._used_by_totals(cap) if hidden else self._used_by_jobs(cap, share)
        return self._used[key]

    @cached_property
    def by_user(self) -> _Index:
        return self._indexed_by(attrgetter("kind.owner.user"))

    @cached_property
    def _by_group(self) -> _Index:
        return self._indexed_by(attrgetter("kind.owner.group"))

    @cached_property
    def _by_account(self) -> _Index:
        return self._indexed_by(attrgetter("kind.owner.account"))

    @cached_property
    def _by_qos(self) -> _Index:
        return self._indexed_by(attrgetter("kind.qos"))

    def _indexed_by(self, key: Callable[[JobTally], str]) -> _Index:
        index = defaultdict(list)
        for tally in self.tallies:
            index[key(tally)].append(tally)
        return index

    def _used_by_jobs(self, cap: Cap, share: str) -> Optional[int]:
        states, resource = cap.measure.counted.states, cap.measure.resource
        used = 0
        for tally in self._candidates(cap, share):
            kind = tally.kind
            if kind.state not in states or (cap.owners is not None and not cap.owners.cover(kind.owner)):
                continue
            if cap.queues is None or kind.qos == cap.qos or not cap.queues.isdisjoint(kind.queues):
                amount = tally.amount(resource)
                if amount is None or resource not in self._countable:
                    return None
                used += amount
        return used

    def _candidates(self, cap: Cap, share: str) -> Iterable[JobTally]:
        """All the jobs that can count towards a cap, each once, and few others."""
        if cap.scope is Scope.USER:
            return self.by_user.get(share, ())
        if cap.each:
            return (self._by_group if cap.scope is Scope.GROUP else self._by_account).get(share, ())
        parts: list[Sequence[JobTally]] = []
        if cap.owners is not None:
            parts += [self.by_user.get(name, ()) for name in cap.owners.users]
            parts += [self._by_group.get(name, ()) for name in cap.owners.groups]
            parts += [self._by_account.get(name, ()) for name in cap.owners.accounts]
        elif cap.queues is not None:
            parts += [self.by_queue.get(name, ()) for name in cap.queues]
            if cap.qos:
                parts.append(self._by_qos.get(cap.qos, ()))
        else:
            return self.tallies
        return parts[0] if len(parts) == 1 else {id(tally): tally for part in parts for tally in part}.values()

    def _used_by_totals(self, cap: Cap) -> Optional[int]:
        """The scheduler's own totals count jobs, and do not say whose they are."""
        totals = [queue.totals for queue in self._snapshot.queues if cap.queues is None or queue.name in cap.queues]
        known = [each for each in totals if each is not None]
        if len(known) < len(totals) or cap.qos:
            return None
        states = (JobState.RUNNING, JobState.WAITING, JobState.HELD)
        counted = cap.measure.counted.states
        jobs = sum(number for each in known for state, number in zip(states, each) if state in counted)
        return jobs if not jobs or (cap.is_shared_by_all and cap.measure.resource == JOBS) else None


def count_jobs(tallies: Iterable[JobTally]) -> JobCounts:
    jobs = _NO_JOBS.copy()
    cpus: dict[JobState, Optional[int]] = dict(_NO_JOBS)
    for tally in tallies:
        state = tally.kind.state
        jobs[state] += tally.jobs
        so_far = cpus[state]
        cpus[state] = None if so_far is None or tally.cpus is None else so_far + tally.cpus
    return JobCounts(
        running=jobs[JobState.RUNNING],
        waiting=jobs[JobState.WAITING],
        suspended=jobs[JobState.SUSPENDED],
        used_slots=cpus[JobState.RUNNING],
        requested_slots=cpus[JobState.WAITING],
    )


def summed(parts: Collection[JobCounts]) -> JobCounts:
    return JobCounts(
        running=total(part.running for part in parts),
        waiting=total(part.waiting for part in parts),
        suspended=total(part.suspended for part in parts),
        used_slots=total(part.used_slots for part in parts),
        requested_slots=total(part.requested_slots for part in parts),
    )
