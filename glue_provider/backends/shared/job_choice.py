"""Which job a queue is judged by, for each VO.

It is the first of these that exists: the queue's configured job, the VO's configured job, the VO's usual job, the
gateway's default job, and a job that asks for nothing.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Optional, TypeVar

from glue_provider.backends.base import Request
from glue_provider.config import Vo
from glue_provider.model import JobChoice, JobRequest, Owner, UsualJob, UsualJobs

FEWEST_JOBS = 10  # of one kind, to make it usual
REMEMBERED_SECONDS = 7 * 86400
LONGEST_OPTIONS = 1 << 15  # characters; a usual job with more is not remembered

_Job = TypeVar("_Job")


class JobChooser:
    """Add all the running jobs first, and then ask."""

    def __init__(self, request: Request, now: float, checks_accounts: bool = True) -> None:
        """`checks_accounts` is false if the scheduler lets a job name any account."""
        self._request = request
        self._checks_accounts = checks_accounts
        self._now = now
        self._running: dict[tuple[str, str], Counter[JobRequest]] = defaultdict(Counter)  # by queue and VO
        self._by_account_alone: dict[tuple[str, str], Counter[JobRequest]] = defaultdict(Counter)

    def learns_from(self, owner: Owner) -> bool:
        """Whether it is worth working out what a job of this owner asked for."""
        return bool(self._request.vo_of(owner))

    def add_running(self, queue: str, owner: Owner, asked: JobRequest, jobs: int = 1) -> None:
        """Jobs are of one kind if they differ only in memory and wall time."""
        if vo := self._request.vo_of(owner):
            is_member = self._checks_accounts or not is_by_account_alone(owner, self._request.vo_of)
            (self._running if is_member else self._by_account_alone)[queue, vo][asked] += jobs

    def for_anyone(self, queue: str) -> JobChoice:
        configured = self._request.queues.override(queue).job
        return self._through_gateway(queue, "", configured, f"queues.overrides.{queue}.job")

    def for_vos(self, queue: str) -> dict[str, JobChoice]:
        """Of the VOs that have a job of their own."""
        for_anyone = self.for_anyone(queue)
        choices = {vo.name: self._for_vo(queue, vo) for vo in self._request.vos}
        return {vo: choice for vo, choice in choices.items() if choice != for_anyone}

    def without_usual(self, queue: str, vo: Vo) -> JobChoice:
        if (of_queue := self._request.queues.override(queue).job) is not None:
            return self._through_gateway(queue, vo.name, of_queue, f"queues.overrides.{queue}.job")
        return self._through_gateway(queue, vo.name, vo.job, f"vos.{vo.name}.job")

    def _for_vo(self, queue: str, vo: Vo) -> JobChoice:
        choice = self.without_usual(queue, vo)
        usual = None if choice.setting else self._usual.get(queue, {}).get(vo.name)
        return JobChoice(usual.request, usual=usual) if usual else choice

    def _through_gateway(self, queue: str, vo: str, configured: Optional[JobRequest], setting: str) -> JobChoice:
        """The gateway adds its defaults and its requirements to a configured job too."""
        gateway = self._request.gateway_job(queue, vo)
        if configured is None:
            return JobChoice(gateway.request, gateway=gateway) if gateway else JobChoice()
        return JobChoice(_on_top_of(gateway.request, configured) if gateway else configured, setting, gateway=gateway)

    def to_remember(self) -> UsualJobs:
        """At most one short entry for each queue and VO, so no user can make the state grow."""
        return {
            queue: {vo: usual for vo, usual in by_vo.items() if _length(usual.request) <= LONGEST_OPTIONS}
            for queue, by_vo in self._usual.items()
        }

    @cached_property
    def _usual(self) -> UsualJobs:
        found: dict[str, dict[str, UsualJob]] = defaultdict(dict)
        for queue, by_vo in self._request.usual_jobs.items():
            for vo, usual in by_vo.items():
                if abs(self._now - usual.seen_at) <= REMEMBERED_SECONDS:
                    found[queue][vo] = usual
        # Anyone can have sent these. They speak only for a VO that we know in no other way.
        with_members = {vo for _, vo in self._running}
        self._running.update({key: jobs for key, jobs in self._by_account_alone.items() if key[1] not in with_members})
        self._by_account_alone.clear()
        while self._running:  # a large site needs the memory back
            (queue, vo), requests = self._running.popitem()
            if commonest := _commonest(requests, self._now):
                found[queue][vo] = commonest
        return found


def is_by_account_alone(owner: Owner, vo_of: Callable[[Owner], str]) -> bool:
    """Whether the job would not be its VO's without the account that it names."""
    return vo_of(Owner(owner.user, owner.group)) != vo_of(owner)


def _on_top_of(default: JobRequest, configured: JobRequest) -> JobRequest:
    cpus, follows_cpus = configured.cpus or default.cpus, default.memory_follows_cpus and not configured.memory
    memory = (default.memory or 0) // (default.cpus or 1) * (cpus or 1) if follows_cpus else default.memory
    gpus = default.gpus if configured.gpus is None else configured.gpus
    wall_time = configured.wall_time or default.wall_time
    return JobRequest(cpus, configured.memory or memory, gpus, wall_time, default.options, follows_cpus)


def _commonest(requests: Mapping[JobRequest, int], now: float) -> Optional[UsualJob]:
    kinds: dict[JobRequest, Counter[JobRequest]] = defaultdict(Counter)
    for asked, jobs in requests.items():
        kinds[asked._replace(memory=None, memory_follows_cpus=False, wall_time=None)][asked] = jobs
    jobs_of = {kind: sum(same.values()) for kind, same in kinds.items()}
    # Of two kinds that are equally common, fewer of the larger one start. The order of the listing must not matter.
    kind = max(kinds, key=lambda each: (jobs_of[each], each.gpus or 0, each.cpus or 0, each.options))
    if jobs_of[kind] < FEWEST_JOBS:
        return None
    of_kind = list(kinds[kind].elements())
    # Not every job shows that its memory is fixed, so one that does speaks for the others.
    by_memory = ninth_in_ten(of_kind, lambda asked: (asked.memory or 0, not asked.memory_follows_cpus))
    by_time = ninth_in_ten(of_kind, lambda asked: asked.wall_time or math.inf)
    return UsualJob(by_memory._replace(wall_time=by_time.wall_time), jobs_of[kind], now)


def ninth_in_ten(jobs: Sequence[_Job], size: Callable[[_Job], Any]) -> _Job:
    """The smallest job that nine in ten of the jobs do not exceed."""
    return sorted(jobs, key=size, reverse=True)[len(jobs) // 10]


def _length(request: JobRequest) -> int:
    return sum(len(name) + len(text) for name, text in request.options)
