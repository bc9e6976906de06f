"""The published figures in Prometheus's text format. An unknown figure has no sample, and no label names a user."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.common.notices import Notice
from glue_provider.common.text import printable
from glue_provider.model import Node, first_number
from glue_provider.output.reports.nodes import STATES, state_of
from glue_provider.site.view import Offer, QueueView, SiteView, Status

Labels = Mapping[str, str]
Samples = Iterable[tuple[Labels, Optional[float]]]


class MeasuredRun(NamedTuple):
    views: Mapping[str, SiteView]  # what each gateway publishes, by host
    nodes: Optional[Sequence[Node]]  # None in an outage
    notices: Sequence[Notice]
    is_outage: bool
    last_read_at: Optional[float]  # when the scheduler last answered
    now: float


_OF_OFFERS: Mapping[str, tuple[str, Callable[[Offer], Optional[int]]]] = {
    "running_jobs": ("Jobs that run", lambda offer: offer.jobs.running),
    "waiting_jobs": ("Jobs that wait", lambda offer: offer.jobs.waiting),
    "used_slots": ("Slots of the jobs that run", lambda offer: offer.jobs.used_slots),
    "free_slots": ("Reference jobs that would start now", lambda offer: offer.free_slots),
    "estimated_response_seconds": ("The estimated wait of a new job", lambda offer: offer.estimated_wait),
    "worst_response_seconds": ("The worst wait of a new job", lambda offer: offer.worst_wait),
    "max_wall_seconds": ("The longest wall time of a job", lambda offer: first_number(offer.limits.wall_time)),
    "max_running_jobs": ("The limit on running jobs", lambda offer: first_number(offer.limits.running_jobs)),
}
_OF_QUEUES: Mapping[str, tuple[str, Callable[[QueueView], Optional[int]]]] = {
    "cpus": ("CPUs on the queue's nodes. Queues can share nodes.", lambda queue: queue.total_cpus),
    "free_cpus": ("Idle CPUs on the queue's nodes that are in service.", lambda queue: queue.free_cpus),
    "free_gpus": ("Idle GPUs on the queue's nodes that are in service.", lambda queue: queue.free_gpus),
}


def as_prometheus(run: MeasuredRun) -> str:
    queues = [({"ce": host, "queue": each.name}, each) for host, view in run.views.items() for each in view.queues]
    lines = list(_of_the_run(run))
    for name, (meaning, figure) in _OF_QUEUES.items():
        lines += _gauge(f"queue_{name}", meaning, ((labels, figure(queue)) for labels, queue in queues))
    # VOs have metrics of their own, so that a sum counts no job twice.
    lines += _of_offers("queue", "in a queue", [(labels, queue.offer) for labels, queue in queues])
    by_vo = [({**labels, "vo": vo}, offer) for labels, queue in queues for vo, offer in queue.vos.items()]
    lines += _of_offers("vo", "for one VO in a queue", by_vo)
    return "".join(f"{line}\n" for line in lines)


def _of_the_run(run: MeasuredRun) -> Iterator[str]:
    yield from _gauge("outage", "1 if the scheduler did not answer in this run.", [({}, int(run.is_outage))])
    yield from _gauge("run_timestamp_seconds", "When these metrics were written.", [({}, round(run.now))])
    age = None if run.last_read_at is None else round(max(run.now - run.last_read_at, 0))
    yield from _gauge("data_age_seconds", "How long before this run the scheduler last answered.", [({}, age)])
    codes = Counter(notice.code for notice in run.notices)
    yield from _gauge("notices", "Warnings of this run.", (({"code": code}, codes[code]) for code in sorted(codes)))
    if run.nodes is not None:
        states = Counter(map(state_of, run.nodes))
        yield from _gauge("nodes", "Nodes in each state.", (({"state": state}, states[state]) for state in STATES))


def _of_offers(prefix: str, where: str, offers: Sequence[tuple[Labels, Offer]]) -> Iterator[str]:
    statuses = (
        ({**labels, "status": status.value}, int(offer.status is status))
        for labels, offer in offers
        for status in Status
    )
    yield from _gauge(f"{prefix}_status", f"1 for the published status {where}, and 0 for the others.", statuses)
    for name, (meaning, figure) in _OF_OFFERS.items():
        yield from _gauge(
            f"{prefix}_{name}", f"{meaning}, {where}.", ((labels, figure(each)) for labels, each in offers)
        )


def _gauge(name: str, meaning: str, samples: Samples) -> list[str]:
    name = f"glue_provider_{name}"
    lines = [f"{name}{_labels(labels)} {value}" for labels, value in samples if value is not None]
    return [f"# HELP {name} {meaning}", f"# TYPE {name} gauge", *lines] if lines else []


def _labels(labels: Labels) -> str:
    escaped = {name: printable(value).replace("\\", "\\\\").replace('"', '\\"') for name, value in labels.items()}
    return "{" + ",".join(f'{name}="{value}"' for name, value in escaped.items()) + "}" if labels else ""
