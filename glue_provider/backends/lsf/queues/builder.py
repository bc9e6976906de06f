"""What each queue offers, in the model's terms."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.base import Request
from glue_provider.backends.lsf import doubts
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.name_lists import Groups
from glue_provider.backends.lsf.limits.busers import STARTED_SLOTS
from glue_provider.backends.lsf.limits.lsb_resources import ResourceLimits
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.queues import access, slots
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import UNIT_SETTING
from glue_provider.backends.lsf.queues.slots import SlotsOnHost
from glue_provider.backends.lsf.reference_job import timing
from glue_provider.backends.lsf.reference_job.planner import LsfJobPlanner, largest_job
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted
from glue_provider.model import UNKNOWN, UNLIMITED, Cap, Doubt, JobTotals, Limits, Node, Queue, Scope
from glue_provider.runner.people import People

_CPU_FACTORS = "cpuf"  # in harmless_settings
_SMALLEST_USUAL_MB = 256


class SiteRules(NamedTuple):
    """What holds for all queues."""

    user_groups: Groups
    divided_groups: Optional[Groups]  # the members who get a part of the group's share; None: unknown
    resource_limits: ResourceLimits
    caps: Sequence[Cap]
    doubts: Sequence[Doubt]


class LsfQueueBuilder:
    def __init__(
        self, cluster: LsfCluster, rules: SiteRules, nodes: Mapping[str, Node], request: Request, people: People
    ) -> None:
        self._cluster, self._rules, self._nodes, self._request, self._people = cluster, rules, nodes, request, people
        self._scaled_queues: list[str] = []
        self._assumed: set[str] = set()

    def build(self, queue: LsfQueue) -> Queue:
        cluster, rules = self._cluster, self._rules
        hosts = slots.hosts_of(queue, cluster)
        allowances = slots.allowances(queue, hosts, cluster)
        planner = LsfJobPlanner(queue, hosts, allowances, cluster, self._request.job_in(queue.name))
        job = planner.job()
        self._assumed |= planner.suitability.assumed
        is_known = _CPU_FACTORS in self._request.queues.override(queue.name).harmless_settings
        if not is_known and timing.has_scaled_times(queue, hosts, cluster):
            self._scaled_queues.append(queue.name)

        opening, _, activity = queue.status.partition(":")
        is_for_batch_jobs = not queue.has_policy("ONLY_INTERACTIVE")
        # A preemptive queue can displace those below it without their saying so.
        threatened = any(other.has_policy("PREEMPTIVE") and other.outranks(queue) for other in cluster.queues.values())
        return Queue(
            name=queue.name,
            accepts_jobs=opening == "Open" and is_for_batch_jobs,
            starts_jobs=activity.startswith("Active"),
            state_source=f"STATUS {queue.status}" + ("" if is_for_batch_jobs else ", ONLY_INTERACTIVE"),
            nodes=slots.capacities(allowances, self._nodes),
            job=job,
            limits=self._limits(queue, hosts, allowances),
            caps=(*_own_caps(queue, cluster), *planner.caps(), *rules.caps, *rules.resource_limits.caps(queue.name)),
            doubts=(
                *rules.doubts,
                *rules.resource_limits.doubts(queue.name, reserves_resources=bool(planner.reserved)),
                *doubts.doubts_about_queue(queue),
                *access.doubts_about_access(queue, rules.user_groups, rules.divided_groups),
                *planner.doubts(),
                *self._doubts_about_unit(queue, hosts),
            ),
            access_lists=tuple(access.access_lists(queue, rules.user_groups, rules.divided_groups or {}, self._people)),
            priority=queue.priority,
            preemptable=queue.has_policy("PREEMPTABLE") or (None if threatened else False),
            ordinary=queue.name != "lost_and_found",
            totals=JobTotals(0, 0, 0) if queue.use and not any(queue.use) else None,
        )

    def notices(self) -> Iterator[Notice]:
        """About the queues that were built."""
        for queue in self._cluster.queues.values():
            causes = [cause for limit, cause in queue.job_limits.by_field.values() if limit is UNKNOWN]
            if causes:
                yield Notice("odd-row", f"in queue {queue.name}, {causes[0]}, so that limit is unknown")
        if self._scaled_queues:
            first, *others = self._scaled_queues
            queues = f"{first} and {counted(len(others), 'other queue')}" if others else first
            yield Notice(
                "times-scaled",
                f"LSF scales the time limits of {queues} by each host's CPU factor, so a job on a fast host "
                "can get less time than is published",
                f"to accept that, add '{_CPU_FACTORS}' to queues.overrides.QUEUE.harmless_settings",
            )
        if self._assumed:
            yield Notice(
                "recording-incomplete",
                f"the recording does not show {', '.join(sorted(self._assumed))}, so free slots are counted as if "
                "every host met those conditions",
                "record the cluster again",
            )

    def _limits(self, queue: LsfQueue, hosts: Sequence[LsfHost], allowances: Mapping[str, SlotsOnHost]) -> Limits:
        """A limit on a job's slots is lowered to what the hosts can hold. A queue without any keeps none."""
        requirements, limits = self._cluster.requirements[queue.name], queue.limits
        largest = largest_job(requirements, hosts, allowances)
        if limits.running_jobs is UNKNOWN or limits.user_running_jobs is UNKNOWN:
            return limits.updated({"job_slots": (UNKNOWN, "MAX or JL/U cannot be read")})
        has_limit = {limits.job_slots, limits.running_jobs, limits.user_running_jobs} != {UNLIMITED}
        if largest and (has_limit or largest < sum(host.slots for host in hosts)):
            return limits.tightened({"job_slots": (largest, "the slots that one job can get on the queue's hosts")})
        return limits

    def _doubts_about_unit(self, queue: LsfQueue, hosts: Sequence[LsfHost]) -> Iterator[Doubt]:
        """No command shows the unit of `rusage[mem=4]`. A small number that the hosts could hold in GB may be GB."""
        if UNIT_SETTING in self._request.batch.env or UNIT_SETTING in self._cluster.parameters.values:
            return
        largest = max((host.static.hardware.memory or 0 for host in hosts), default=0)
        for size in self._cluster.requirements[queue.name].bare_sizes:
            if 0 < size < _SMALLEST_USUAL_MB and size * 1024 <= largest:
                cause = f"the size {size:g} in the RES_REQ of queue {queue.name} may not be in MB"
                yield Doubt(f"{cause} (batch.env can give {UNIT_SETTING})", UNIT_SETTING)
                return


def _own_caps(queue: LsfQueue, cluster: LsfCluster) -> Iterator[Cap]:
    own, limits = frozenset({queue.name}), queue.limits
    if isinstance(limits.user_running_jobs, int):
        used_by: Optional[Mapping[str, int]] = None if cluster.jobs_hidden else cluster.started_slots[queue.name]
        if cluster.jobs_hidden and cluster.user_rows and queue.use:  # at worst, a user's slots are all in this queue
            used_by = {user: min(row.use.started, queue.use.started) for user, row in cluster.user_rows.items()}
        yield Cap(Scope.USER, STARTED_SLOTS, limits.user_running_jobs, "queue", "JL/U", own, used_by=used_by)
    if isinstance(limits.running_jobs, int):
        used = queue.use.started if queue.use else None
        yield Cap(Scope.QUEUE, STARTED_SLOTS, limits.running_jobs, "queue", "MAX", own, used=used)
