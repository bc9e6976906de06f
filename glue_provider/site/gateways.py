"""What each gateway publishes now: the site view, with its own rules, its downtimes and its health applied.

This comes after the view is stored, so it also applies to a stored view during an outage.
"""

import math
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.config import Ce, Config, Downtime
from glue_provider.site import downtimes
from glue_provider.site.downtimes import Interruption
from glue_provider.site.gateway_offers import through_gateway
from glue_provider.site.health import NOT_PROBED, Health
from glue_provider.site.view import Offer, QueueView, Reason, Reasons, SiteView, Status

_LONGEST_WAIT = 3650 * 86400  # GLUE's numbers have 32 bits


class GatewayView(NamedTuple):
    ce: Ce
    health: Health
    view: SiteView
    site: SiteView  # with all the queues, which other gateways may offer
    downtime: Optional[Downtime]  # the one to announce


def gateway_view(view: SiteView, config: Config, ce: Ce, now: float, health: Health = NOT_PROBED) -> GatewayView:
    planned = [*config.downtimes, *ce.downtimes]
    site, judge = view, f"the probe of {ce.host}"
    if ce.facts:
        view = through_gateway(view, ce.facts, config)
        if health == NOT_PROBED or ce.facts.health == "critical":
            health, judge = Health(ce.facts.health, ce.facts.health_remark), f"the gateway {ce.host}"
    elif any(vo.is_listed for vo in config.vos):
        view = _with_only(view, {vo.name for vo in config.vos if vo.is_listed})
    queues = []
    for queue in view.queues:
        if interruption := downtimes.interruption(queue, planned, now, view.clock_offset):
            queue = _interrupted(queue, interruption)
        is_down_as_planned = interruption is not None and interruption.status is Status.CLOSED
        if health.state == "critical" and not is_down_as_planned:
            cause = f"{judge} is critical" + (f" ({health.remark})" if health.remark else "")
            queue = _interrupted(queue, Interruption(Status.CLOSED, cause, seconds_left=None))
        queues.append(queue)
    announced = downtimes.announcement(view, planned, now)
    return GatewayView(ce, health, replace(view, queues=tuple(queues)), site, announced)


def _with_only(view: SiteView, vos: Container[str]) -> SiteView:
    """The VOs of another gateway need not be this one's."""
    queues = (replace(each, vos={vo: offer for vo, offer in each.vos.items() if vo in vos}) for each in view.queues)
    return replace(view, queues=tuple(queues))


def _interrupted(queue: QueueView, interruption: Interruption) -> QueueView:
    vos = {vo: _interrupted_offer(offer, interruption) for vo, offer in queue.vos.items()}
    queue = replace(queue, offer=_interrupted_offer(queue.offer, interruption), vos=vos)
    if interruption.status is Status.DRAINING:
        return queue
    return replace(queue, free_cpus=0, free_gpus=None if queue.job_gpus is None else 0)


def _interrupted_offer(offer: Offer, interruption: Interruption) -> Offer:
    cause = Reason(interruption.cause)
    reasons = {**offer.reasons, "status": (cause,), "free_slots": (cause,)}
    if not offer.status.starts_jobs:
        reasons["status"] += offer.reasons.get("status", ())

    def wait(figure: str, seconds: Optional[int]) -> tuple[Optional[int], Reasons]:
        if interruption.seconds_left is None:
            return None, (Reason(f"it is unknown: {interruption.cause}"),)
        until_end = min(math.ceil(interruption.seconds_left), _LONGEST_WAIT)
        if seconds is None or seconds > until_end:
            return seconds, offer.reasons.get(figure, ())
        return until_end, (Reason(f"no job is accepted before the end: {interruption.cause}"),)

    estimated, reasons["estimated_wait"] = wait("estimated_wait", offer.estimated_wait)
    worst, reasons["worst_wait"] = wait("worst_wait", offer.worst_wait)
    status = Status.of(accepts_jobs=False, starts_jobs=interruption.status.starts_jobs and offer.status.starts_jobs)
    return replace(offer, status=status, free_slots=0, estimated_wait=estimated, worst_wait=worst, reasons=reasons)
