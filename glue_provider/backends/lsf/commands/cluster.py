"""All that the commands said, from which the queues and the members are built."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Optional

from glue_provider.backends.lsf.commands.name_lists import Groups, name_in
from glue_provider.backends.lsf.jobs.asking import LsfJobs
from glue_provider.backends.lsf.jobs.waiting import LsfWaitingJobs
from glue_provider.backends.lsf.limits.busers import BusersLimits
from glue_provider.backends.lsf.limits.lsb_resources import LsbResources
from glue_provider.backends.lsf.limits.projects import ProjectUse
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.nodes.reserving import ReservingMethods
from glue_provider.backends.lsf.nodes.resources import LsfResources
from glue_provider.backends.lsf.nodes.values import HostValues
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq, SizeUnit, read_requirements
from glue_provider.backends.lsf.reservations import LsfReservations
from glue_provider.backends.lsf.settings import SOON_SECONDS, LsfParameters, LsfProduct
from glue_provider.common.notices import JOBS_HIDDEN, Notice
from glue_provider.common.text import counted
from glue_provider.model import Doubt, Throttle


@dataclass(frozen=True)
class LsfCluster:
    product: LsfProduct
    now: datetime
    parameters: LsfParameters
    queues: Mapping[str, LsfQueue]
    unit: SizeUnit  # of the sizes in RES_REQ
    job_unit: SizeUnit  # of the sizes in `bjobs -UF`
    requirements: Mapping[str, ResReq]  # by queue
    hosts: Mapping[str, LsfHost]  # also those that are no nodes
    host_groups: Groups
    resources: LsfResources
    reserving: ReservingMethods
    values: HostValues
    reservations: LsfReservations
    jobs: LsfJobs
    throttles: tuple[Throttle, ...]
    user_groups: Groups
    divided_groups: Optional[Groups]  # the members who get a part of each group's share; None: unknown
    busers: BusersLimits
    lsb_resources: LsbResources
    project_use: ProjectUse
    doubts: Sequence[Doubt]  # for all queues
    waiting: LsfWaitingJobs = field(default_factory=LsfWaitingJobs)

    @cached_property
    def highest_cpu_factor(self) -> Optional[float]:
        return max(filter(None, (host.static.cpu_factor for host in self.hosts.values())), default=None)

    @cached_property
    def contested_resources(self) -> frozenset[str]:
        """Those that waiting jobs may reserve."""
        if not self.waiting:
            return frozenset()
        of_queues = [
            self.requirements[name]
            for name, queue in self.queues.items()
            if queue.has_waiting_jobs or self._hides_amounts
        ]
        pooled = [pool.name for pool in self.resources.pools or () if self._hides_amounts]
        return frozenset({"mem", *pooled}).union(*(each.reserved for each in (*self._of_waiting_jobs, *of_queues)))

    def contested_with(self, reserved: Iterable[str]) -> frozenset[str]:
        """Likewise, for a reference job that reserves these. A job that hides its amounts may reserve them too."""
        return self.contested_resources.union(reserved) if self._hides_amounts else self.contested_resources

    @cached_property
    def _of_waiting_jobs(self) -> list[ResReq]:
        texts = {each.request.requirement for each in self.waiting.kinds}
        texts.update(each.request.requirement for each in self.waiting.reservations)
        return [read_requirements(text, self.job_unit) for text in texts]

    @cached_property
    def _hides_amounts(self) -> bool:
        return bool(self.waiting.undescribed) or any(each.hides_amounts for each in self._of_waiting_jobs)

    def accept_interval(self, queue: LsfQueue) -> int:
        """The seconds that a host lets pass after a new job, before it takes one of this queue."""
        if queue.accept_interval is not None:
            return queue.accept_interval
        # volclava prints every interval except that of one cycle, whatever lsb.params has.
        if self.product.is_volclava and "MBD_SLEEP_TIME" in self.parameters.values:
            return self.parameters.cycle
        return self.parameters.accept_interval

    def sure_starts(self, queue: LsfQueue, is_idle: bool) -> int:
        """The jobs that a host accepts soon, at the least. A cycle can come just before the interval is over."""
        interval = self.accept_interval(queue)
        seconds = SOON_SECONDS + interval if is_idle else SOON_SECONDS
        return max(seconds // (interval + self.parameters.cycle), 1)

    def disagreements(self, me: str) -> Iterator[Notice]:
        """Where one command lacks what another names, as when it was cut between two rows."""
        if self.jobs.are_hidden:
            message = f"`bqueues` counts jobs that `bjobs` does not show to {me}, so job counts are unknown"
            yield Notice(JOBS_HIDDEN, message, "lower SECURE_JOB_INFO_LEVEL, or make that account an LSF administrator")
        undescribed = [name for name, host in self.hosts.items() if host.is_working and not host.static.values]
        if undescribed:
            lacking = f"{counted(len(undescribed), 'host')} that `bhosts` lists, such as {undescribed[0]}"
            yield Notice("hosts-undescribed", f"`lshosts -w` lacks {lacking}, so their CPUs are unknown")
        words = (word for queue in self.queues.values() for word in queue.words("HOSTS"))
        used_groups = {name_in(word) for word in words if word.endswith("/")}
        for group in sorted(used_groups - self.host_groups.keys()):
            message = f"a queue uses the host group {group}, but `bmgroup -r -w` does not list it"
            yield Notice("host-group-missing", message, "name its hosts in queues.overrides.QUEUE.nodes")
