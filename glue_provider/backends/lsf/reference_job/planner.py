"""A queue's reference job, put together from its size, its time and its places."""

import math
from collections.abc import Iterator

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.queue_caps import span_caps
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.slots import largest_job
from glue_provider.backends.lsf.reference_job.asked import LsfAskedJob, wants_of
from glue_provider.backends.lsf.reference_job.conditions import HostConditions
from glue_provider.backends.lsf.reference_job.doubts import doubts_about_job
from glue_provider.backends.lsf.reference_job.places import LsfPlaceBuilder, SharedByJobs
from glue_provider.backends.lsf.reference_job.pools import with_pools
from glue_provider.backends.lsf.reference_job.size import LsfJobSize, job_size
from glue_provider.backends.lsf.reference_job.timing import LsfJobTime
from glue_provider.backends.shared.places import merged, pieces_that_fit
from glue_provider.common.text import counted
from glue_provider.model import Cap, JobRequest, Place, ReferenceJob


class LsfJobPlanner:
    def __init__(self, queue: LsfQueue, cluster: LsfCluster, asked: LsfAskedJob, shared: SharedByJobs) -> None:
        self.asked, self._queue, self._cluster = asked, queue, cluster
        hosts = [cluster.hosts[name] for name in asked.hosts]
        self._time = LsfJobTime(queue, hosts, cluster, asked)
        conditions = HostConditions(queue, hosts, cluster, asked)
        ways = [
            (size, LsfPlaceBuilder(queue, cluster, size, self._time, conditions, shared).places(asked.hosts))
            for size in job_size(asked, cluster).ways_to_count()
        ]
        self.size, places = max(ways, key=lambda way: _jobs_that_fit(*way))
        self._places = merged(with_pools(places, self.size, conditions, cluster))

    def job(self) -> ReferenceJob:
        queue, cluster, asked, size = self._queue, self._cluster, self.asked, self.size
        minimum = queue.job_limits.minimum_slots
        return ReferenceJob(
            places=self._places,
            wall_time=self._time.wall_time,
            pieces=size.pieces,
            on_separate_nodes=size.needs_distinct_hosts,
            origin=self._origin(),
            bookings=self._time.closed_windows,
            refusal=self._refusal(),
            smallest=JobRequest(cpus=minimum) if minimum > 1 else None,
            wants=wants_of(asked, queue, cluster),
            caps=tuple(self._caps()),
            doubts=(*self._time.doubts, *doubts_about_job(asked, size, queue, cluster)),
        )

    def _caps(self) -> Iterator[Cap]:
        queue, cluster, size = self._queue, self._cluster, self.size
        yield from cluster.lsb_resources.project_caps(queue.name, self.asked.project, cluster.project_use)
        if size.span > size.slots:
            yield from span_caps(size.span, cluster.busers)

    def _refusal(self) -> str:
        queue, asked, slots = self._queue, self.asked, self.size.slots
        if slots < queue.job_limits.minimum_slots:
            return f"it has {counted(slots, 'slot')}, and the minimum of PROCLIMIT is {queue.job_limits.minimum_slots}"
        if asked.is_exclusive and not queue.has_policy("EXCLUSIVE"):
            return "it is exclusive, and the queue does not allow that"
        ceiling = self._cluster.requirements[queue.name].reserved.get("mem")
        is_ceiling = "RESRSV_LIMIT" not in queue.settings
        if ceiling and is_ceiling and (asked.request.memory or 0) > math.ceil(ceiling.amount):
            return f"it asks for more memory than the queue's rusage[mem={ceiling.amount:g}]"
        if asked.options and not asked.hosts:
            return "no host of the queue suits it"
        if slots > 1 and slots > largest_job(asked.requirements, asked.hosts, self._cluster):
            return f"the queue's hosts cannot hold a job with {slots} slots"
        return self._time.refusal

    def _origin(self) -> str:
        clauses = []
        if self.size.slots > 1 and not self.asked.request.cpus:
            clauses.append(f"the default of PROCLIMIT is {self.size.slots}")
        if "RES_REQ" in self._queue.settings:
            clauses.append(f"RES_REQ is {self._queue.settings['RES_REQ']}")
        return "; ".join(clauses)


def _jobs_that_fit(size: LsfJobSize, places: list[Place]) -> int:
    return sum(pieces_that_fit(place) * len(place.nodes) for place in places) // size.pieces
