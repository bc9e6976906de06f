"""Jobs that wait in a gateway go before a new job. We take them to be like their VO's reference job."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Optional

from glue_provider.common.text import counted
from glue_provider.model import EVERY, GatewayBacklog, Owner, Rival, Snapshot
from glue_provider.site.builder import Survey
from glue_provider.site.gateway_offers import with_fewer_slots
from glue_provider.site.view import Offer, QueueView

_Starts = Mapping[tuple[str, str], int]  # by queue and VO


def behind_backlog(
    snapshot: Snapshot, backlog: Iterable[GatewayBacklog], count: Callable[[Snapshot], Survey]
) -> Survey:
    """A first count shows how many of those jobs would start. A second one gives them their room."""
    first = count(snapshot)
    starts = _starts(first, backlog)
    if not starts:
        return first
    second = count(replace(snapshot, rivals=(*snapshot.rivals, *_rivals(starts, first, snapshot))))
    views = {name: _behind_own(view, first.queue_views[name], starts) for name, view in second.queue_views.items()}
    published = tuple(views[queue.name] for queue in second.view.queues)
    return second._replace(view=replace(second.view, queues=published), queue_views=views)


def _starts(survey: Survey, backlog: Iterable[GatewayBacklog]) -> _Starts:
    passing: Counter[tuple[str, str]] = Counter()
    for each in backlog:
        for queue in survey.view.queues:
            if each.queue in (EVERY, queue.name):
                passing[queue.name, each.vo] += each.passing
    starts = {}
    for (name, vo), jobs in passing.items():
        offer = _offer_to(vo, survey.queue_views[name])
        if offer and (number := jobs if offer.free_slots is None else min(jobs, offer.free_slots)):
            starts[name, vo] = number
    return starts


def _offer_to(vo: str, queue: QueueView) -> Optional[Offer]:
    return queue.vos.get(vo) if vo else queue.offer


def _rivals(starts: _Starts, survey: Survey, snapshot: Snapshot) -> Iterator[Rival]:
    every_queue = frozenset(queue.name for queue in snapshot.queues)
    members = survey.vos.sort(sorted(snapshot.owners()))
    for (name, vo), jobs in starts.items():
        job = survey.queues[name].job_of(vo)
        places = [place for each in (job.routed.values() or [job]) for place in each.places]
        owner = members[vo][0] if vo and vo in members else Owner()
        yield Rival(name, every_queue, owner, jobs, places, job.pieces, caps=job.caps, exceeds_caps=True)


def _behind_own(queue: QueueView, before: QueueView, starts: _Starts) -> QueueView:
    """Whichever of a VO's users they belong to, and whichever cap binds, its jobs take that many of its own slots."""
    vos = dict(queue.vos)
    for vo, offer in before.vos.items():
        if (jobs := starts.get((queue.name, vo))) and offer.free_slots is not None:
            cause = f"that is left after {counted(jobs, 'job')} of the VO in the gateway"
            vos[vo] = with_fewer_slots(vos[vo], offer.free_slots - jobs, cause)
    return replace(queue, vos=vos)
