"""Taking out of a queue's view the figures that rest on people whom the user database does not have."""

from dataclasses import replace
from typing import Optional

from glue_provider.config import QueueOverride
from glue_provider.model import PeopleGaps, Queue
from glue_provider.site.view import JobCounts, Offer, QueueView, Reason

_UNKNOWN = (Reason("it is unknown: the user database does not have the people on whom it depends"),)
_AS_BEFORE = (Reason("it is as in the last run, since the user database has lost the people on whom it depends"),)


def without_guesses(
    view: QueueView, queue: Queue, override: QueueOverride, gaps: PeopleGaps, earlier: Optional[QueueView]
) -> QueueView:
    lists = [names for access in queue.access_lists for names in (access.allow, access.deny) if names]
    is_access_unknown = any(not gaps.gone_groups.isdisjoint(names.groups) for names in lists)
    lost = [vo for vo in view.access if is_access_unknown or vo in gaps.lost_vos | gaps.uncounted_vos]
    if not lost:
        return view

    offers, access = dict(view.vos), dict(view.access)
    if earlier:
        for vo in lost:
            offer = offers.get(vo, replace(view.offer, jobs=JobCounts()))
            if vo in earlier.vos:
                offer = replace(offer, limits=earlier.vos[vo].limits)
            if override.vos is None:
                access[vo] = _AS_BEFORE
            offers.pop(vo, None)
            if vo in (earlier.vos if override.vos is None else override.vos):
                offers[vo] = offer
    sound = [offer for vo, offer in offers.items() if vo not in lost]
    for vo in offers.keys() & lost:
        offers[vo] = _unknown(offers[vo], has_counts=vo not in gaps.uncounted_vos)
    everyone = _best_of(sound, view.offer) if view.offer.free_slots else view.offer
    return replace(view, offer=everyone, vos=dict(sorted(offers.items())), access=access)


def _unknown(offer: Offer, has_counts: bool = True) -> Offer:
    """No free slots is never too high, so that stays."""
    reasons = {**offer.reasons, "estimated_wait": _UNKNOWN, "worst_wait": _UNKNOWN}
    if offer.free_slots:
        offer, reasons["free_slots"] = replace(offer, free_slots=None), _UNKNOWN
    jobs = offer.jobs if has_counts else JobCounts()
    return replace(offer, jobs=jobs, estimated_wait=None, worst_wait=None, reasons=reasons)


def _best_of(sound: list[Offer], everyone: Offer) -> Offer:
    """What anyone could start is at least what one of the other VOs could."""
    best = max(sound, key=lambda offer: offer.free_slots or 0, default=None)
    if best is None or not best.free_slots:
        return _unknown(everyone)
    reasons = {**best.reasons, "status": everyone.reasons["status"]}
    return replace(best, status=everyone.status, limits=everyone.limits, jobs=everyone.jobs, reasons=reasons)
