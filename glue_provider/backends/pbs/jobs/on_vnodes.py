"""What only the job listing tells about vnodes: whose jobs they run, and what those will free at what time."""

import math
from collections import Counter, defaultdict
from functools import lru_cache
from typing import NamedTuple

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import Attributes, PbsJobRecord
from glue_provider.backends.pbs.commands.records import short_id, timestamp
from glue_provider.backends.pbs.jobs.sizes import use_of_torque_nodes
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.model import Owner


class _JobEnd(NamedTuple):
    time: float
    exec_vnode: str


class JobsOnVnodes:
    """Its size follows the number of vnodes and of their slots, and not the number of jobs."""

    def __init__(self, setup: PbsSetup, reservations: PbsReservations) -> None:
        self.users: dict[str, Counter[str]] = defaultdict(Counter)  # jobs, on vnodes that limit them
        self.groups: dict[str, Counter[str]] = defaultdict(Counter)
        self.used: dict[str, Counter[str]] = defaultdict(Counter)  # where the vnodes do not show their use
        self.last_start = -math.inf
        self.first_end = math.inf  # as the scheduler expects it
        self._setup = setup
        self._reservation_queues = reservations.queues
        self._ends: dict[str, _JobEnd] = {}  # by job
        self._by_vnode = lru_cache(maxsize=64)(resources.by_vnode)  # a wide job is looked up for each of its vnodes
        self._limiting: dict[str, list[str]] = defaultdict(list)  # by job
        for vnode in setup.vnodes:
            if "max_user_run" in vnode.record or "max_group_run" in vnode.record:
                for job in vnode.jobs:
                    self._limiting[job].append(vnode.name)

    def add(self, job: PbsJobRecord, owner: Owner, is_running: bool) -> None:
        for name in self._limiting.get(short_id(job.id), ()):
            self.users[name][owner.user] += 1
            self.groups[name][owner.group] += 1
        if not is_running:
            return
        if self._setup.product.is_torque:
            for name, amounts in use_of_torque_nodes(job.attributes).items():
                self.used[name].update(amounts)
        # A job inside a reservation gives nothing back to the vnode when it ends.
        elif job.attributes.get("queue") not in self._reservation_queues:
            self._add_times(short_id(job.id), job.attributes)

    def freed_on(self, vnode: Vnode, moment: float) -> Counter[str]:
        """What its running jobs will have given back by then."""
        freed: Counter[str] = Counter()
        for job in vnode.jobs:
            if job in self._ends and self._ends[job].time <= moment:
                freed.update(self._by_vnode(self._ends[job].exec_vnode).get(vnode.name))
        return freed

    def _add_times(self, job: str, attributes: Attributes) -> None:
        started = timestamp(attributes.get("stime", ""))
        if started is None:
            self.first_end = -math.inf
            return
        self.last_start = max(self.last_start, started)
        if soft := resources.quantity("walltime", attributes.get("Resource_List.soft_walltime", "")):
            self.first_end = min(self.first_end, started + soft.amount)
        if hard := resources.quantity("walltime", attributes.get("Resource_List.walltime", "")):
            self.first_end = min(self.first_end, started + hard.amount)
            if job in self._setup.slots_by_job:
                self._ends[job] = _JobEnd(started + hard.amount, attributes.get("exec_vnode", ""))
