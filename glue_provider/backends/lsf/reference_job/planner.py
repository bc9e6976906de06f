"""A queue's reference job, put together from its size, its time and its places."""

from collections.abc import Iterator, Mapping

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.host_caps import LsfHostCaps
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.slots import SlotsOnHost, largest_job
from glue_provider.backends.lsf.reference_job.conditions import HostConditions
from glue_provider.backends.lsf.reference_job.places import LsfPlaceBuilder
from glue_provider.backends.lsf.reference_job.pools import with_pools
from glue_provider.backends.lsf.reference_job.size import job_size
from glue_provider.backends.lsf.reference_job.timing import LsfJobTime
from glue_provider.backends.lsf.rivals.reserved import ReservedSlots
from glue_provider.backends.shared.doubts import doubt_about
from glue_provider.backends.shared.places import merged
from glue_provider.common.text import counted
from glue_provider.model import UNKNOWN, Doubt, JobRequest, ReferenceJob


class LsfJobPlanner:
    def __init__(
        self, queue: LsfQueue, slots: Mapping[str, SlotsOnHost], cluster: LsfCluster, asked: JobRequest
    ) -> None:
        """`slots` has all the hosts of the queue."""
        self.size = job_size(queue, cluster, asked)
        self._queue, self._slots, self._cluster, self._asked = queue, slots, cluster, asked
        self._requirements = cluster.requirements[queue.name]
        self._hosts = [cluster.hosts[name] for name in slots]
        self._time = LsfJobTime(queue, self._hosts, cluster, asked.wall_time, self.size.slots)

    def job(self, host_caps: LsfHostCaps, reserved: ReservedSlots) -> ReferenceJob:
        conditions = HostConditions(self._queue, self._hosts, self._cluster)
        builder = LsfPlaceBuilder(self._queue, self._cluster, self.size, self._time, conditions, host_caps, reserved)
        places = {host.name: builder.place(host, self._slots[host.name]) for host in self._hosts}
        minimum = self._queue.job_limits.minimum_slots
        return ReferenceJob(
            places=merged(with_pools(places, self.size, conditions, self._cluster)),
            wall_time=self._time.wall_time,
            pieces=self.size.pieces,
            origin=self._origin(),
            bookings=self._time.closed_windows,
            refusal=self._refusal(),
            smallest=JobRequest(cpus=minimum) if minimum > 1 else None,
        )

    def doubts(self) -> Iterator[Doubt]:
        """About the settings that we cannot count for this job."""
        name, settings, asked = self._queue.name, self._queue.settings, self._asked
        yield from self._time.doubts
        for part in self._requirements.uncounted:
            yield Doubt(f"the RES_REQ of queue {name} has {part[:80]}", "RES_REQ")
        if self._queue.limits.job_slots is UNKNOWN:
            yield Doubt(f"queue {name} has a PROCLIMIT in an unknown form", "PROCLIMIT")
        if asked.gpus:
            yield Doubt(f"the reference job of queue {name} asks for GPUs", "gpus")
        if "RESRSV_LIMIT" in settings and asked.memory:
            yield doubt_about(f"queue {name}", "RESRSV_LIMIT", settings["RESRSV_LIMIT"][:80])
        if self.size.pieces > 1 and self._requirements.wants_alike_hosts:
            yield Doubt(f"the RES_REQ of queue {name} has same[]", "RES_REQ")
        if self.size.pieces > 1 and "HOSTLIMIT_PER_JOB" in {*settings, *self._queue.job_limits.other_names}:
            yield doubt_about(f"queue {name}", "HOSTLIMIT_PER_JOB", "")
        if self._cluster.resources.pools is None and not self.size.reserved.keys() <= loads.BUILT_IN:
            yield Doubt(f"jobs in {name} reserve a resource that hosts may share", "RES_REQ")
        watched = {*self._requirements.selection.names, *self._queue.thresholds} - self.size.reserved.keys()
        pooled = {pool.name for pool in self._cluster.resources.pools or ()}
        for resource in sorted(watched & pooled & self._cluster.contested_resources):
            yield Doubt(f"queue {name} has a condition on {resource}, which waiting jobs reserve", "RES_REQ")

    def _refusal(self) -> str:
        minimum, slots = self._queue.job_limits.minimum_slots, self.size.slots
        if slots < minimum:
            return f"it has {counted(slots, 'slot')}, and the minimum of PROCLIMIT is {minimum}"
        ceiling = self._requirements.reserved.get("mem")
        is_ceiling = "RESRSV_LIMIT" not in self._queue.settings
        if ceiling and is_ceiling and (self._asked.memory or 0) > ceiling.amount:
            return f"it asks for more memory than the queue's rusage[mem={ceiling.amount:g}]"
        if slots > 1 and slots > largest_job(self._queue, self._slots, self._cluster):
            return f"the queue's hosts cannot hold a job with {slots} slots"
        return self._time.refusal

    def _origin(self) -> str:
        clauses = []
        if self.size.slots > 1 and not self._asked.cpus:
            clauses.append(f"the default of PROCLIMIT is {self.size.slots}")
        if "RES_REQ" in self._queue.settings:
            clauses.append(f"RES_REQ is {self._queue.settings['RES_REQ']}")
        return "; ".join(clauses)
