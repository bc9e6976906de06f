"""What is published when the scheduler does not answer."""

from dataclasses import replace

from glue_provider.model import Load
from glue_provider.site.view import HostView, JobCounts, Offer, SiteView, Status

_CLOCK_SLACK = 60  # a state from further in the future has an unknown age


def within_grace(view: SiteView, grace: float, now: float) -> bool:
    return grace > 0 and -_CLOCK_SLACK <= now - view.read_at <= grace


def closed_offer(offer: Offer) -> Offer:
    return Offer(Status.CLOSED, offer.limits)


def closed(view: SiteView, now: float) -> SiteView:
    """The same entities, with nothing that could attract a job. That they are closed is true now."""
    queues = tuple(
        replace(
            queue,
            offer=closed_offer(queue.offer),
            vos={vo: closed_offer(offer) for vo, offer in queue.vos.items()},
            free_cpus=0,
            free_gpus=None if queue.job_gpus is None else 0,
        )
        for queue in view.queues
    )
    subclusters = tuple(replace(each, hosts=tuple(map(_only_hardware, each.hosts))) for each in view.subclusters)
    return replace(without_totals(view), read_at=now, queues=queues, subclusters=subclusters)


def without_totals(view: SiteView) -> SiteView:
    return replace(view, jobs=JobCounts(), grid_jobs=JobCounts(), vo_slots=None, local_slots=None)


def _only_hardware(host: HostView) -> HostView:
    return host._replace(
        in_service=None, busy=None, load=Load(), free_memory=None, free_gpus=None, free_slots=None, working_slots=None
    )
