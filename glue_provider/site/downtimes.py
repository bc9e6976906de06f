"""What planned downtimes and maintenance reservations mean for a queue at a given time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.common.text import utc
from glue_provider.config import Downtime
from glue_provider.model import Limit
from glue_provider.site.view import JobSource, QueueView, SiteView, Status

_DRAIN_WITHOUT_LIMIT = 86400  # for a queue with no known wall time limit; DIRAC assumes the same


class Interruption(NamedTuple):
    """Why a queue takes no jobs now."""

    status: Status  # Draining or Closed
    cause: str
    seconds_left: Optional[float]  # None: the end is not known


class _Period(NamedTuple):
    """Times are by this machine's clock."""

    name: str
    drain_start: float
    start: float
    end: Optional[float]

    def covers(self, moment: float) -> bool:
        return self.drain_start <= moment and (self.end is None or moment < self.end)


def interruption(
    queue: QueueView, downtimes: Sequence[Downtime], now: float, clock_offset: float
) -> Optional[Interruption]:
    periods = [*_planned(queue, downtimes), *_reserved(queue, clock_offset)]
    current = [period for period in periods if period.covers(now)]
    if not current:
        return None
    first = min(current, key=lambda period: period.start)
    reopening = _reopening(periods, now)
    seconds_left = None if reopening is None else reopening - now
    if first.start <= now:
        return Interruption(Status.CLOSED, f"{first.name} is in progress", seconds_left)
    return Interruption(Status.DRAINING, f"the queue is draining for {first.name}", seconds_left)


def announcement(view: SiteView, downtimes: Sequence[Downtime], now: float) -> Optional[Downtime]:
    """The one downtime that an endpoint can publish: the current or next one, of all queues if there is such a one."""
    queues_by_times: dict[tuple[float, Optional[float]], list[str]] = {}
    for queue in view.queues:
        for reservation in queue.maintenance:
            if reservation.end is None or now + view.clock_offset < reservation.end:
                queues_by_times.setdefault((reservation.start, reservation.end), []).append(queue.name)
    of_all_queues = [downtime for downtime in downtimes if downtime.end is None or now < downtime.end]
    of_some_queues = []
    # A reservation's name is not published, because a scheduler can make it from a user's name.
    for (start, end), names in queues_by_times.items():
        if len(set(names)) == len(view.queues):
            of_all_queues.append(Downtime(start, end, "Maintenance of all nodes"))
        else:
            of_some_queues.append(Downtime(start, end, f"Maintenance of these queues only: {', '.join(names)}"))
    return min(of_all_queues or of_some_queues, key=lambda downtime: downtime.start, default=None)


def _planned(queue: QueueView, downtimes: Sequence[Downtime]) -> Iterator[_Period]:
    for downtime in downtimes:
        name = f"the downtime {_times(downtime.start, downtime.end)}"
        if downtime.reason:
            name += f" ({downtime.reason})"
        drain = downtime.drain
        if drain is None:
            drain = _longest(offer.limits.wall_time for offer in (queue.offer, *queue.vos.values()))
        yield _Period(name, downtime.start - drain, downtime.start, downtime.end)


def _reserved(queue: QueueView, clock_offset: float) -> Iterator[_Period]:
    """The scheduler itself holds back the jobs that do not fit, so the queue is open while a reference job fits."""
    for reservation in queue.maintenance:
        name = f"the maintenance reservation {reservation.name} {_times(reservation.start, reservation.end)}"
        drain = _shortest_job(queue)
        start = reservation.start - clock_offset
        end = None if reservation.end is None else reservation.end - clock_offset
        yield _Period(name, start - drain, start, end)


def _shortest_job(queue: QueueView) -> int:
    offers = (queue.offer, *queue.vos.values())
    by_default = _longest(offer.limits.default_wall_time for offer in offers)
    own_jobs = (offer.job if offer.job and offer.job.source is not JobSource.DEFAULTS else None for offer in offers)
    return min(job.wall_time if job and job.wall_time else by_default for job in own_jobs)


def _longest(wall_times: Iterable[Limit]) -> int:
    return max(limit if isinstance(limit, int) else _DRAIN_WITHOUT_LIMIT for limit in wall_times)


def _reopening(periods: Sequence[_Period], now: float) -> Optional[float]:
    """The first time at which the queue takes jobs again. One downtime can end while the queue drains for the next."""
    moment = now
    for period in sorted(periods, key=lambda period: period.drain_start):
        if period.covers(moment):
            if period.end is None:
                return None
            moment = period.end
    return moment


def _times(start: float, end: Optional[float]) -> str:
    return f"from {utc(start)}" if end is None else f"from {utc(start)} to {utc(end)}"
