"""Each queue, in the model's terms."""

from collections.abc import Iterator, Mapping
from typing import Optional

from glue_provider.backends.base import Request
from glue_provider.backends.lsf import doubts
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.host_caps import LsfHostCaps
from glue_provider.backends.lsf.limits.queue_caps import caps_of_queue, pending_caps
from glue_provider.backends.lsf.limits.user_doubts import UserDoubts
from glue_provider.backends.lsf.nodes.likeness import HostLikeness
from glue_provider.backends.lsf.queues import access
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.slots import SlotsOnHost, capacities, largest_job, slots_of
from glue_provider.backends.lsf.reference_job.asked import LsfAskedJob
from glue_provider.backends.lsf.reference_job.by_vo import JobsOfQueue
from glue_provider.backends.lsf.reference_job.doubts import doubts_of_limits
from glue_provider.backends.lsf.reference_job.learning import LsfJobChoices
from glue_provider.backends.lsf.reference_job.places import SharedByJobs
from glue_provider.backends.lsf.reference_job.timing import has_unknown_times, time_factor
from glue_provider.backends.lsf.rivals.builder import LsfRivalBuilder
from glue_provider.backends.lsf.rivals.needs import NeedsFinder
from glue_provider.backends.lsf.rivals.places import RivalPlaceFinder
from glue_provider.backends.lsf.rivals.reserved import ReservedSlots
from glue_provider.backends.shared.odd_rows import odd_row_notice
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted
from glue_provider.model import UNKNOWN, UNLIMITED, JobTotals, Limits, Node, Owner, Queue, Rival, SchedulingPolicy
from glue_provider.runner.people import People

_CPU_FACTORS = "cpuf"  # in harmless_settings


class LsfQueueBuilder:
    def __init__(
        self, cluster: LsfCluster, nodes: Mapping[str, Node], request: Request, people: People, choices: LsfJobChoices
    ) -> None:
        self._cluster, self._nodes, self._request, self._people = cluster, nodes, request, people
        likeness = HostLikeness(cluster)
        self._slots = {name: slots_of(queue, cluster, likeness) for name, queue in cluster.queues.items()}
        self._host_caps = LsfHostCaps(cluster)
        self._needs = NeedsFinder(cluster, self._slots, likeness)
        self._reserved = ReservedSlots(cluster, self._needs)
        shared = SharedByJobs(likeness, self._host_caps, self._reserved)
        self._jobs = {
            name: JobsOfQueue(queue, self._slots[name], cluster, choices, shared)
            for name, queue in cluster.queues.items()
        }
        self._pending_caps = list(pending_caps(cluster))
        self._preemptive_queues = [queue for queue in cluster.queues.values() if queue.has_policy("PREEMPTIVE")]

    def build(self, queue: LsfQueue) -> Queue:
        cluster, slots = self._cluster, self._slots[queue.name]
        for_anyone, vo_jobs = self._jobs[queue.name].build()
        is_for_batch_jobs = not queue.has_policy("ONLY_INTERACTIVE")
        return Queue(
            name=queue.name,
            accepts_jobs=queue.status.partition(":")[0] == "Open" and is_for_batch_jobs,
            starts_jobs=queue.starts_jobs,
            state_source=f"STATUS {queue.status}" + ("" if is_for_batch_jobs else ", ONLY_INTERACTIVE"),
            nodes=capacities(slots, self._nodes),
            job=for_anyone,
            vo_jobs=vo_jobs,
            limits=self._limits(queue, slots),
            caps=(
                *caps_of_queue(queue, cluster),
                *self._pending_caps,
                *cluster.lsb_resources.caps_by_queue.get(queue.name, ()),
            ),
            doubts=(
                *cluster.doubts,
                *doubts.doubts_about_queue(queue, cluster.requirements[queue.name]),
                *access.doubts_about_access(queue, cluster.user_groups, cluster.divided_groups),
            ),
            access_lists=tuple(
                access.access_lists(queue, cluster.user_groups, cluster.divided_groups or {}, self._people)
            ),
            priority=queue.priority,
            preemptable=self._is_preemptable(queue),
            scheduling_policy=_scheduling_policy(queue),
            time_factor=time_factor(queue, (cluster.hosts[name] for name in slots), cluster),
            ordinary=queue.name != "lost_and_found",
            totals=JobTotals(0, 0, 0) if queue.use and not any(queue.use) else None,
        )

    def rivals(self) -> tuple[Rival, ...]:
        def reference_job(queue: str, owner: Owner) -> LsfAskedJob:
            return self._jobs[queue].asked_by(self._request.vo_of(owner))

        sizes = (size for jobs in self._jobs.values() for size in jobs.sizes())
        cluster, reserved = self._cluster, self._reserved
        places = RivalPlaceFinder(cluster, self._slots, reserved, self._host_caps, sizes)
        return LsfRivalBuilder(cluster, self._needs, reserved, places, reference_job, self._people).rivals()

    def user_doubts(self) -> UserDoubts:
        """About any of a queue's reference jobs."""
        cluster, vos = self._cluster, ("", *(vo.name for vo in self._request.vos))
        by_queue = {
            queue: [doubt for vo in vos for doubt in doubts_of_limits(jobs.asked_by(vo), queue, cluster)]
            for queue, jobs in self._jobs.items()
        }
        job_owners = (tally.kind.owner for tally in cluster.jobs.tallies)
        return UserDoubts(by_queue, job_owners, self._people, self._request.vo_of)

    def notices(self) -> Iterator[Notice]:
        """About the queues' limits."""
        for queue in self._cluster.queues.values():
            causes = [cause for limit, cause in queue.job_limits.by_field.values() if limit is UNKNOWN]
            if causes:
                yield odd_row_notice(f"in queue {queue.name}, {causes[0]}, so that limit is unknown")
        scaled = [name for name, queue in self._cluster.queues.items() if self._warns_of_scaled_times(queue)]
        if scaled:
            first, *others = scaled
            queues = f"{first} and {counted(len(others), 'other queue')}" if others else first
            yield Notice(
                "times-scaled",
                f"the time limits of {queues} are for a host or model whose CPU factor LSF does not show, "
                "so a job on a fast host can get less time than is published",
                f"to accept that, add '{_CPU_FACTORS}' to queues.overrides.QUEUE.harmless_settings",
            )

    def _warns_of_scaled_times(self, queue: LsfQueue) -> bool:
        if _CPU_FACTORS in self._request.queues.override(queue.name).harmless_settings:
            return False
        return has_unknown_times(queue, self._cluster)

    def _limits(self, queue: LsfQueue, slots: Mapping[str, SlotsOnHost]) -> Limits:
        """A limit on a job's slots is lowered to what the hosts can hold. A queue without any keeps none."""
        limits, largest = queue.limits, largest_job(self._cluster.requirements[queue.name], slots, self._cluster)
        if limits.running_jobs is UNKNOWN or limits.user_running_jobs is UNKNOWN:
            return limits.updated({"job_slots": (UNKNOWN, "MAX or JL/U cannot be read")})
        has_limit = {limits.job_slots, limits.running_jobs, limits.user_running_jobs} != {UNLIMITED}
        if largest and (has_limit or largest < sum(self._cluster.hosts[name].slots for name in slots)):
            return limits.tightened({"job_slots": (largest, "the slots that one job can get on the queue's hosts")})
        return limits

    def _is_preemptable(self, queue: LsfQueue) -> Optional[bool]:
        """A preemptive queue can displace those below it without their saying so. It is then unknown."""
        if queue.has_policy("PREEMPTABLE"):
            return True
        return None if any(other.outranks(queue) for other in self._preemptive_queues) else False


def _scheduling_policy(queue: LsfQueue) -> Optional[SchedulingPolicy]:
    """A queue without fair share of its own can be under that of a host partition, so it need not be FIFO."""
    spellings = ("FAIRSHARE", "FAIRSAHRE")  # the second is volclava's
    return SchedulingPolicy.FAIR_SHARE if any(map(queue.has_policy, spellings)) else None
