"""Jobs by queue, VO and owner, and how much of each cap they use."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Optional

from glue_provider.common.figures import total
from glue_provider.model import CPUS, GPUS, JOBS, Cap, JobState, JobTally, Names, Owner, Snapshot
from glue_provider.site.view import JobCounts
from glue_provider.site.vos import VoMap

_UseByShare = dict[str, Optional[int]]  # None: the listing does not say


class Ledger:
    def __init__(self, snapshot: Snapshot, vos: VoMap) -> None:
        self._snapshot = snapshot
        self._use: dict[object, _UseByShare] = {}
        self.tallies: list[JobTally] = []
        self.by_owner: dict[Owner, list[JobTally]] = defaultdict(list)
        self.by_vo: dict[str, list[JobTally]] = defaultdict(list)  # "" has the local jobs
        self._by_queue: dict[str, list[JobTally]] = defaultdict(list)
        self._by_queue_and_vo: dict[tuple[str, str], list[JobTally]] = defaultdict(list)
        for tally in snapshot.jobs:
            owner = tally.kind.owner
            vo = vos.vo_of(owner)
            if vo and not owner.group:
                tally = tally._replace(kind=tally.kind._replace(owner=vos.with_group(owner)))
            self.tallies.append(tally)
            self.by_owner[tally.kind.owner].append(tally)
            self.by_vo[vo].append(tally)
            for queue in tally.kind.queues:
                self._by_queue[queue].append(tally)
                self._by_queue_and_vo[queue, vo].append(tally)

    def in_queues(self, queues: Iterable[str], vo: Optional[str] = None) -> list[JobTally]:
        """Of one VO, or of everyone."""
        if vo is None:
            return [tally for queue in queues for tally in self._by_queue.get(queue, ())]
        return [tally for queue in queues for tally in self._by_queue_and_vo.get((queue, vo), ())]

    def used(self, cap: Cap, owner: Owner) -> Optional[int]:
        """How much of the share that `owner` draws on is in use. None if we cannot tell."""
        if cap.used_by is not None:
            return cap.used_by.get(cap.share_of(owner), 0)
        if cap.used is not None:
            return cap.used
        if self._snapshot.jobs_hidden:
            return self._used_by_totals(cap)
        counted_jobs = (cap.measure, cap.queues, cap.qos, cap.owners, cap.exempt, cap.scope, cap.each)
        if counted_jobs not in self._use:
            self._use[counted_jobs] = self._use_by_share(cap)
        return self._use[counted_jobs].get(cap.share_of(owner), 0)

    def _use_by_share(self, cap: Cap) -> _UseByShare:
        resource = cap.measure.resource
        is_listed = resource in (JOBS, CPUS, GPUS) or resource in self._snapshot.tallied
        amounts = defaultdict(list)
        for tally in self._candidates(cap):
            if cap.counts(tally.kind):
                amounts[cap.share_of(tally.kind.owner)].append(tally.amount(resource) if is_listed else None)
        return {share: total(of_share) for share, of_share in amounts.items()}

    def _candidates(self, cap: Cap) -> Iterable[JobTally]:
        """All the jobs that can count towards a cap, each once. A site can have thousands of caps."""
        if cap.owners is not None:
            return [tally for owner in self._owners_among(cap.owners) for tally in self.by_owner[owner]]
        if cap.queues is not None and len(cap.queues) == 1 and not cap.qos:
            return self.in_queues(cap.queues)
        return self.tallies

    def _owners_among(self, names: Names) -> set[Owner]:
        """The owners of jobs whose user, group or account has any of these names."""
        return {owner for name in names.all() for owner in self._owners_by_name.get(name, ())}

    @cached_property
    def _owners_by_name(self) -> dict[str, list[Owner]]:
        """By the name of their user, of their group and of their account."""
        owners = defaultdict(list)
        for owner in self.by_owner:
            for name in owner:
                owners[name].append(owner)
        return owners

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
    by_state: dict[JobState, list[JobTally]] = defaultdict(list)
    for tally in tallies:
        by_state[tally.kind.state].append(tally)
    running, waiting = by_state[JobState.RUNNING], by_state[JobState.WAITING]
    return JobCounts(
        running=sum(tally.jobs for tally in running),
        waiting=sum(tally.jobs for tally in waiting),
        suspended=sum(tally.jobs for tally in by_state[JobState.SUSPENDED]),
        used_slots=total(tally.cpus for tally in running),
        requested_slots=total(tally.cpus for tally in waiting),
    )


def summed(parts: Collection[JobCounts]) -> JobCounts:
    return JobCounts(
        running=total(part.running for part in parts),
        waiting=total(part.waiting for part in parts),
        suspended=total(part.suspended for part in parts),
        used_slots=total(part.used_slots for part in parts),
        requested_slots=total(part.requested_slots for part in parts),
    )
