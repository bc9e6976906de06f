"""The contenders. Each is shown every listing, and gives the estimated and the worst wait for a queue and a group."""

import math
from collections import Counter, defaultdict, deque

from glue_provider.backends.shared.tally import Tallies
from glue_provider.config import Config
from glue_provider.model import (
    CPUS,
    Capacity,
    Hardware,
    JobKind,
    JobState,
    Limits,
    Node,
    NodeState,
    Owner,
    Place,
    Queue,
    ReferenceJob,
    Snapshot,
)
from glue_provider.site.builder import survey
from glue_provider.site.waits import History

HOUR, DAY = 3600, 86400
_EPOCH = 1_700_000_000  # a log counts its seconds from 0


class Ours:
    """The product's own tallies and site view, for a cluster of one large node."""

    def __init__(self, log, vos, learns=True, sees_starts=True):
        self._log, self._learns, self._sees_starts = log, learns, sees_starts
        self._config = Config.from_mapping({"ce": {"host": "ce.example.org"}, "vos": {vo: {} for vo in vos}})
        self._history = History()
        self._queues = {}

    def see(self, now, waiting, running):
        result = survey(self._snapshot(_EPOCH + now, waiting, running), self._config, now, history=self._history)
        self._queues = result.queue_views
        if self._learns:
            self._history = result.history

    def estimate(self, queue, vo):
        offer = self._queues[queue].vos[vo] if vo else self._queues[queue].offer
        return offer.estimated_wait, offer.worst_wait

    def _snapshot(self, now, waiting, running):
        counters = Tallies(now)
        for state, jobs in ((JobState.WAITING, waiting), (JobState.RUNNING, running)):
            for job in jobs:
                counter = counters[JobKind((job.queue,), Owner(job.user, job.group), state)]
                counter.add(1, job.cpus)
                if state is JobState.WAITING:
                    counter.add_times(_EPOCH + job.submitted)
                else:
                    counter.add_times(_EPOCH + job.submitted, _EPOCH + job.started if self._sees_starts else None)
        cpus = self._log.cpus
        free = cpus - sum(job.cpus for job in running)
        node = Node("wn", NodeState.UP, Capacity(cpus, free, cpus, free), Hardware(cpus), cpus - free)
        job = ReferenceJob([Place(["wn"], left={CPUS: free}, takes={CPUS: 1}, size={CPUS: cpus})])
        queues = tuple(
            Queue(name, True, True, "the log", {"wn": node.capacity}, job, Limits(wall_time=wall_time))
            for name, wall_time in self._log.wall_times.items()
        )
        return Snapshot("log", "1", now, queues, (node,), counters.results(), queues_yield=True)


class OsgGip:
    """The formula of OSG's Generic Information Provider, with its defaults."""

    def __init__(self, log):
        self._wall_times = log.wall_times
        self._waiting = self._running = ()

    def see(self, now, waiting, running):
        self._waiting, self._running = waiting, running

    def estimate(self, queue, vo):
        waiting, running = (
            len([job for job in jobs if job.queue == queue and vo in (None, job.group)])
            for jobs in (self._waiting, self._running)
        )
        if running + waiting < 10:
            return (HOUR if running and waiting else 60), DAY
        estimated = min(int(4 * HOUR / (running + 10) * waiting), DAY)
        job_time = self._wall_times[queue] if self._wall_times[queue] >= 4 * HOUR else 8 * HOUR
        return estimated, max(min(int(job_time / (running + 1) * waiting), 30 * DAY), 2 * estimated)


class LcgScheduler:
    """The formula of lcg-info-dynamic-scheduler's BasicEstimator, with its defaults. It does not tell VOs apart."""

    _JOBS_KEPT = 1000

    def __init__(self):
        self._slots, self._run_times, self._values = {}, {}, {}

    def see(self, now, waiting, running):
        queued = Counter(job.queue for job in waiting)
        by_queue = defaultdict(list)
        for job in running:
            by_queue[job.queue].append(job)
        slots, run_times, self._values = {}, {}, {}  # it forgets a queue in which nothing runs
        for queue, jobs in by_queue.items():
            slots[queue] = len(jobs) if queued[queue] else self._slots.get(queue, len(jobs))
            run_times[queue] = self._latest_run_times(self._run_times.get(queue, []), jobs, now)
            if len(jobs) >= slots[queue]:
                rounds = math.ceil(queued[queue] / slots[queue] + 1)
                times = [seconds for _, seconds in run_times[queue]]
                self._values[queue] = rounds * (sum(times) // len(times)), rounds * max(times)
        self._slots, self._run_times = slots, run_times

    def estimate(self, queue, vo):
        return self._values.get(queue, (0, 0))

    def _latest_run_times(self, earlier, jobs, now):
        """Running jobs take the place of the first kept record that is not older than they are."""
        fresh = deque(sorted(((job.started, job.number), now - job.started) for job in jobs))
        kept = [fresh.popleft() if fresh and record[0] >= fresh[0][0] else record for record in earlier]
        return [*kept, *fresh][-self._JOBS_KEPT :]


class AlwaysZero:
    def see(self, now, waiting, running):
        pass

    def estimate(self, queue, vo):
        return 0, 0
