"""How long the reference job may run on each host, and the windows and reservations that it must not run into."""

from collections.abc import Iterable, Sequence
from typing import Optional

from glue_provider.backends.lsf.commands import windows
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.loads import number
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.reference_job.asked import LsfAskedJob
from glue_provider.model import UNKNOWN, UNLIMITED, Booking, Doubt, Limit


class LsfJobTime:
    """LSF scales a time limit by CPU factors: a host that is half as fast as the reference host gets twice the time."""

    def __init__(self, queue: LsfQueue, hosts: Sequence[LsfHost], cluster: LsfCluster, job: LsfAskedJob) -> None:
        asked = job.request.wall_time
        self._queue, self._cluster = queue, cluster
        self._now = cluster.now.timestamp()
        self._limit = _time_limit(queue, job.slots) if asked is None else asked
        asks_for_run_limit = asked is not None and not (job.options and job.options.is_cpu_time)
        self._has_run_limit = asks_for_run_limit or isinstance(queue.limits.wall_time, int)
        self._reference = reference_factor(queue, cluster)
        # The time that a job asks for holds on its submit host, unless the queue names another.
        # That of a usual job has already been converted.
        if asked is not None and self._reference and not (_named_reference(queue) or job.options):
            self._reference = number(cluster.values.of_submit_host.get("cpuf")) or self._reference
        elif asked is None and _is_scaled_to_unknown_host(queue, cluster) and self._limit is not UNLIMITED:
            self._limit = UNKNOWN
        # LSF starts a job without a time limit at any time, and suspends it when the window closes.
        self._looks_ahead = self._limit is not UNLIMITED and not queue.has_policy("IGNORE_DEADLINE")

        self.wall_time = self._limit  # on the fastest host
        if isinstance(self._limit, int):
            self.wall_time = min((self._seconds_on(host, self._limit) for host in hosts), default=self._limit)
        self.doubts: list[Doubt] = []
        self.refusal = ""
        self.closed_windows = (*self._closed("RUN_WINDOW", self._looks_ahead), *self._closed("DISPATCH_WINDOW", False))

    def bookings_on(self, host: LsfHost) -> tuple[Booking, ...]:
        bookings = self._cluster.reservations.bookings.get(host.name, ())
        return tuple(each for each in bookings if self._looks_ahead or each.start <= self._now)

    def obstacle_on(self, host: LsfHost) -> str:
        """On a slower host the job lasts longer than `wall_time`, so it can run into what a fast host escapes."""
        if not isinstance(self._limit, int) or not isinstance(self.wall_time, int):
            return ""
        seconds = self._seconds_on(host, self._limit)
        for booking in (*self.closed_windows, *self.bookings_on(host)):
            if self._now + self.wall_time <= booking.start < self._now + seconds:
                return (
                    f"the host's CPU factor gives the job {seconds // 60:,} minutes, which runs into {booking.source}"
                )
        return ""

    def run_limit_on(self, host: LsfHost) -> Optional[int]:
        """None if it has none. A limit on CPU time does not let a job backfill."""
        if not isinstance(self._limit, int) or not self._has_run_limit:
            return None
        return self._seconds_on(host, self._limit)

    def _seconds_on(self, host: LsfHost, limit: int) -> int:
        factor = host.static.cpu_factor
        return round(limit * self._reference / factor) if self._reference and factor else limit

    def _closed(self, setting: str, looks_ahead: bool) -> list[Booking]:
        text = self._queue.settings.get(setting) or self._queue.settings.get(f"{setting}S", "")
        try:
            closed = windows.closed_periods(text, self._cluster.now)
        except ValueError:
            self.doubts.append(Doubt(f"queue {self._queue.name} has {setting} {text[:80]}", setting))
            return []
        open_seconds = [later.start - earlier.end for earlier, later in zip(closed, closed[1:])]
        if looks_ahead and open_seconds and isinstance(self.wall_time, int) and self.wall_time > max(open_seconds):
            self.refusal = f"its {self.wall_time // 60:,} minutes do not fit into {setting} {text}"
        source = f"the time outside {setting} {text}"
        return [Booking(source, start, end) for start, end in closed if looks_ahead or start <= self._now]


def _time_limit(queue: LsfQueue, slots: int) -> Limit:
    """What a job gets that asks for no time. Without a run limit, LSF goes by its CPU time."""
    limits = queue.limits
    for limit in (limits.default_wall_time, limits.wall_time):
        if limit is not UNLIMITED:
            return limit
    for limit in (limits.default_cpu_time, limits.cpu_time):
        if limit is not UNLIMITED:
            return limit // slots if isinstance(limit, int) else limit
    return UNLIMITED


def _named_reference(queue: LsfQueue) -> str:
    return queue.settings.get("DEFAULT HOST SPECIFICATION", "")


def reference_factor(queue: LsfQueue, cluster: LsfCluster) -> Optional[float]:
    """The CPU factor of the host on which the queue's times hold as printed. None if they are not scaled."""
    if cluster.parameters.is_on("ABS_RUNLIMIT"):
        return None
    if cluster.product.is_ibm or queue.job_limits.reference_host:
        return cluster.values.cpu_factor(queue.job_limits.reference_host)
    # volclava always scales, and never prints `of HOST`.
    return cluster.values.cpu_factor(_named_reference(queue)) or cluster.highest_cpu_factor


def _is_scaled_to_unknown_host(queue: LsfQueue, cluster: LsfCluster) -> bool:
    name = queue.job_limits.reference_host
    return bool(name) and not cluster.parameters.is_on("ABS_RUNLIMIT") and cluster.values.cpu_factor(name) is None


def has_unknown_times(queue: LsfQueue, cluster: LsfCluster) -> bool:
    """Whether its times are scaled by a factor that we do not know."""
    return _time_limit(queue, 1) is not UNLIMITED and _is_scaled_to_unknown_host(queue, cluster)


def time_factor(queue: LsfQueue, hosts: Iterable[LsfHost], cluster: LsfCluster) -> float:
    """How many times faster than the reference host the queue's fastest host is."""
    reference = reference_factor(queue, cluster)
    fastest = max((host.static.cpu_factor or 0 for host in hosts if host.slots), default=0)
    return fastest / reference if reference and fastest else 1
