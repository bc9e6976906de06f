"""What is left of the scheduler's offers for jobs that come through a gateway which we have read."""

import math
from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import Optional

from glue_provider.common.text import counted
from glue_provider.config import Config, QueueOverride
from glue_provider.config.completion import named_queues
from glue_provider.model import EVERY, UNKNOWN, Gateway, GatewayCap, Limits, Passage
from glue_provider.site.limits import Bounds, Equipment, settled
from glue_provider.site.view import JobCounts, Offer, QueueView, Reason, SiteView, Status
from glue_provider.site.waits.scale import DAY, MINUTE


def through_gateway(view: SiteView, gateway: Gateway, config: Config) -> SiteView:
    named = named_queues(config)
    offered = (each for each in view.queues if gateway.queues is None or each.name in (*gateway.queues, *named))
    maker = _QueueAtGateway(view, gateway, config)
    waiting = None if gateway.backlog is None else sum(each.jobs for each in gateway.backlog)
    return replace(view, queues=tuple(map(maker.queue, offered)), jobs=_with_waiting(view.jobs, waiting))


class _QueueAtGateway:
    def __init__(self, view: SiteView, gateway: Gateway, config: Config) -> None:
        self._gateway = gateway
        self._config = config
        self._counted_as = _first_with_same_accounts(config)
        self._jobs_of_vo: Counter[str] = Counter()  # in the scheduler and in the gateway
        for queue in view.queues:
            for vo, offer in queue.vos.items():
                self._jobs_of_vo[vo] += (
                    (offer.jobs.running or 0) + (offer.jobs.waiting or 0) + (offer.jobs.suspended or 0)
                )
        for each in gateway.backlog or ():
            self._jobs_of_vo[each.vo] += each.jobs

    def queue(self, queue: QueueView) -> QueueView:
        override = self._config.queues.override(queue.name)
        vos, access = {}, dict(queue.access)
        for vo in sorted(self._counted_as):
            counted_as, passage = self._counted_as[vo], self._passage(queue.name, vo)
            if passage.refused_by and override.vos is None:
                access[vo] = (Reason(f"{vo} is not admitted: {passage.refused_by}"),)
            elif offer := queue.vos.get(counted_as if override.vos is None else vo):
                waiting = self._waiting(queue.name, [counted_as])
                vos[vo] = _through(offer, passage, override, waiting, self._jobs_of_vo[counted_as])
        anyone = self._passage(queue.name, EVERY)
        waiting = self._waiting(queue.name, {"", *(self._counted_as[vo] for vo in vos)})
        if vos:  # only they get through the gateway, so the queue as a whole offers what the best of them gets
            best = min(vos, key=lambda vo: _best_first(vos[vo]))
            # Where anyone's job has no route, there is no limit for anyone. A count of jobs is each route's own.
            of_times = anyone.limits or self._gateway.passage(queue.name, best).limits
            bounds = {name: bound for name, bound in of_times.items() if name != "running_jobs"}
            limits = _limited(queue.offer.limits, bounds, override)
            offer = replace(vos[best], limits=limits, jobs=_with_waiting(queue.offer.jobs, waiting))
        else:
            offer = _through(queue.offer, anyone, override, waiting, 0)
        min_wall_time = max(filter(None, (queue.min_wall_time, anyone.min_wall_time)), default=None)
        return replace(queue, offer=offer, vos=vos, access=access, min_wall_time=min_wall_time)

    def _passage(self, queue: str, vo: str) -> Passage:
        """If the gateway's jobs cannot be listed, every job of a VO is taken to count against its caps."""
        passage = self._gateway.passage(queue, vo)
        if self._gateway.backlog is not None:
            return passage
        used = sum(self._jobs_of_vo.values())
        caps = (cap if cap.counts_jobs_of_vo else cap._replace(left=max(cap.left - used, 0)) for cap in passage.caps)
        return passage._replace(caps=tuple(caps))

    def _waiting(self, queue: str, vos: Container[str]) -> Optional[int]:
        if self._gateway.backlog is None:
            return None
        return sum(each.jobs for each in self._gateway.backlog if each.queue in (EVERY, queue) and each.vo in vos)


def _first_with_same_accounts(config: Config) -> dict[str, str]:
    """For each VO. The scheduler cannot tell apart the VOs that a gateway maps to the same accounts."""
    first: dict[object, str] = {}
    return {
        vo.name: first.setdefault(frozenset(vo.users) if vo.has_gateway_users and not vo.groups else vo.name, vo.name)
        for vo in config.vos
    }


def _with_waiting(jobs: JobCounts, in_gateway: Optional[int]) -> JobCounts:
    return jobs if jobs.waiting is None else replace(jobs, in_gateway=in_gateway)


def _through(offer: Offer, passage: Passage, override: QueueOverride, waiting: Optional[int], own_jobs: int) -> Offer:
    offer = replace(
        offer, limits=_limited(offer.limits, passage.limits, override), jobs=_with_waiting(offer.jobs, waiting)
    )
    for cap in passage.caps:
        left = max(cap.left - own_jobs, 0) if cap.counts_jobs_of_vo else cap.left
        offer = with_fewer_slots(offer, left, f"{cap.source} would be reached", _wait_at(cap, offer, waiting or 0))
    if cause := passage.closed_by or passage.stopped_by:
        offer = with_fewer_slots(offer, 0, cause, DAY)
        status = Status.of(
            offer.status.accepts_jobs and not passage.closed_by, offer.status.starts_jobs and not passage.stopped_by
        )
        if status is not offer.status and not override.status:
            offer = replace(offer, status=status, reasons={**offer.reasons, "status": (Reason(cause),)})
    return offer


def _limited(limits: Limits, of_gateway: Bounds, override: QueueOverride) -> Limits:
    """The scheduler enforces its own limit too, so a gateway can only lower it."""
    bounds = {name: bound for name, bound in of_gateway.items() if name not in override.limits}
    # A gateway's default time is what the job asks the scheduler for. HTCondor has no time limit of its own.
    replacing = {
        name: bound
        for name, bound in bounds.items()
        if name == "default_wall_time" or (getattr(limits, name) is UNKNOWN and name != "running_jobs")
    }
    limits = limits.updated(replacing).tightened(bounds)
    return settled(limits, limits, {}, Equipment(0, 0)) if bounds else limits


def _wait_at(cap: GatewayCap, offer: Offer, waiting: int) -> int:
    """Until enough jobs have ended for those that wait and one more, if they end evenly."""
    duration = offer.limits.default_wall_time if isinstance(offer.limits.default_wall_time, int) else DAY
    return min(max(math.ceil(duration * (waiting + 1) / (cap.limit + 1)), MINUTE), 10 * DAY) if cap.limit else DAY


def with_fewer_slots(offer: Offer, most: int, cause: str, wait_if_none: int = MINUTE) -> Offer:
    """A figure that is not known stays so, unless it must be 0."""
    if most > 0 and (offer.free_slots is None or offer.free_slots <= most):
        return offer
    of_scheduler = offer.reasons.get("free_slots", ())
    if offer.free_slots != most:
        of_scheduler = (
            tuple(each._replace(text=f"in the scheduler, {each.text}") for each in of_scheduler[:1]) + of_scheduler[1:]
        )
    reasons = {**offer.reasons, "free_slots": (Reason(f"{counted(most, 'free slot')}: {cause}"), *of_scheduler)}
    offer = replace(offer, free_slots=most, reasons=reasons)
    if most or offer.estimated_wait is None or offer.estimated_wait >= wait_if_none:
        return offer
    worst = max(offer.worst_wait or 0, min(2 * wait_if_none, 11 * DAY))
    because = (Reason(f"the job would wait behind the gateway: {cause}"),)
    reasons = {**reasons, "estimated_wait": because, "worst_wait": because}
    return replace(offer, estimated_wait=wait_if_none, worst_wait=worst, reasons=reasons)


def _best_first(offer: Offer) -> tuple[float, ...]:
    """An unknown number of free slots could be more than 0."""
    wait = math.inf if offer.estimated_wait is None else offer.estimated_wait
    return list(Status).index(offer.status), -(offer.free_slots or 0), offer.free_slots is not None, wait
