"""Ads go in, and reference jobs come out."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor import doubts
from glue_provider.backends.htcondor.commands.matcher import JobAsks
from glue_provider.backends.htcondor.jobs.running import QueueAndVo
from glue_provider.backends.htcondor.limits.concurrency import ConcurrencyLimits
from glue_provider.backends.htcondor.limits.quotas import GroupQuotas
from glue_provider.backends.htcondor.nodes import DISK
from glue_provider.backends.htcondor.reference_job.ads import is_written, submitter_in
from glue_provider.backends.htcondor.reference_job.candidates import AdToMatch
from glue_provider.backends.htcondor.reference_job.matches import AdMatches, ask_for_matches
from glue_provider.backends.htcondor.reference_job.places import JobToPlace, SlotRooms, matches_nowhere
from glue_provider.backends.htcondor.rivals.builder import RivalUse
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.backends.shared.notices import Notices
from glue_provider.config import QueueOverride
from glue_provider.config.settings import Queues
from glue_provider.model import CPUS, GPUS, MEMORY, UNKNOWN, Cap, Doubt, JobChoice, Limit, Place, ReferenceJob
from glue_provider.runner import Runner

_NOT_MATCHED = Doubt("HTCondor has not matched the VO's own job")
_LIMITS_UNKNOWN = Doubt("the negotiator did not give the job's concurrency limits", "ConcurrencyLimits")


class SharedLimits(NamedTuple):
    """What a job is under because of its ad."""

    quotas: GroupQuotas
    concurrency: ConcurrencyLimits
    by_rivals: RivalUse


class MatchedJobs(NamedTuple):
    jobs: Mapping[QueueAndVo, ReferenceJob]
    accepting: frozenset[str]  # the names of the slots that match one of them


def reference_jobs(
    candidates: Mapping[QueueAndVo, AdToMatch],
    pool: CondorPool,
    limits: SharedLimits,
    overrides: Queues,
    runner: Runner,
    notices: Notices,
) -> MatchedJobs:
    """HTCondor matches all the ads at once, wherever they come from."""
    matches = ask_for_matches(candidates, pool, limits.concurrency, runner, notices)
    maker = _JobMaker(pool, limits, overrides)
    jobs = {key: maker.job(key.queue, each, matches.get(each.name)) for key, each in candidates.items()}
    positions = {numbers for each in matches.values() for (asks, _), numbers in each.slots if not asks.is_assumed}
    return MatchedJobs(jobs, frozenset(pool.slots[number].name for numbers in positions for number in numbers))


class _JobMaker:
    def __init__(self, pool: CondorPool, limits: SharedLimits, overrides: Queues) -> None:
        self._pool = pool
        self._limits = limits
        self._overrides = overrides
        self._rooms = SlotRooms(pool.parameters)
        self._places = cache(self._find_places)  # VOs can share them
        self._surplus_cap = cache(limits.quotas.surplus_cap)
        curbed = [schedd.name for schedd in pool.daemons.gateway_schedds if schedd.is_curbed]
        self._blocker = f"CURB_MATCHMAKING is true on the schedd {curbed[0]}" if curbed else ""

    def job(self, queue: str, candidate: AdToMatch, matches: Optional[AdMatches]) -> ReferenceJob:
        choice, size, ad, _ = candidate
        group = self._pool.accounting.group_of(submitter_in(ad))
        asks = JobAsks(size.asks[CPUS], size.asks[MEMORY], size.asks[GPUS], size.asks[DISK], "")
        if matches and matches.slots:  # this has the disk of a real job too
            asks = matches.slots[0][0].asks
        on_slots = JobToPlace(asks, matches and matches.slots, self._pool.needs.difference(ad), not is_written(ad))
        places = self._places(queue, on_slots, self._surplus_cap(group))
        is_refused = matches is not None and not matches.may_match_later and matches_nowhere(places)
        limits = (matches and matches.limits) or ()
        wants = [f"accounting group {group}"] if group else []
        return ReferenceJob(
            places,
            wall_time=_wall_time(choice, self._overrides.override(queue)),
            origin=size.origin,
            refusal="it matches no slot, because of START or its own Requirements" if is_refused else "",
            blocker=self._blocker,
            choice=choice,
            wants=(*wants, *dict.fromkeys(limit.in_words for limit in limits)),
            caps=(
                *self._limits.quotas.caps(group),
                *(limit.as_cap(self._limits.by_rivals.of_limit(limit.number)) for limit in limits),
            ),
            doubts=(*size.doubts, *self._doubts(candidate, matches, group)),
        )

    def _find_places(self, queue: str, job: JobToPlace, surplus: Optional[Cap]) -> list[Place]:
        """The surplus changes from minute to minute. As a cap of the job, it would become a published limit."""
        places = self._rooms.places(self._pool.slots_by_queue[queue], job)
        return [place._replace(pools=(surplus,)) for place in places] if surplus else places

    def _doubts(self, candidate: AdToMatch, matches: Optional[AdMatches], group: str) -> Iterator[Doubt]:
        ad = candidate.ad
        if matches is None and (not ad or not is_written(ad) or "concurrencylimits" in ad):
            yield _NOT_MATCHED
        if matches and matches.limits is None:
            yield _LIMITS_UNKNOWN
        if not group:
            yield from doubts.group_doubts(self._pool.parameters, self._pool.accounting)


def _wall_time(choice: JobChoice, override: QueueOverride) -> Limit:
    limits = override.limits
    return choice.request.wall_time or limits.get("default_wall_time") or limits.get("wall_time", UNKNOWN)
