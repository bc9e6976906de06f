"""What only the job listing tells about vnodes: whose jobs they run, and what those will free before a reservation."""

from collections import Counter, defaultdict

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import PbsJobRecord
from glue_provider.backends.pbs.commands.records import short_id, timestamp
from glue_provider.backends.pbs.jobs.sizes import use_of_torque_nodes
from glue_provider.backends.pbs.reservations import PbsReservations
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.model import Owner


class JobsOnVnodes:
    """Its size follows the number of vnodes and of their slots, and not the number of jobs."""

    def __init__(self, setup: PbsSetup, reservations: PbsReservations) -> None:
        self.users: dict[str, Counter[str]] = defaultdict(Counter)  # jobs, on vnodes that limit them
        self.groups: dict[str, Counter[str]] = defaultdict(Counter)
        self.used: dict[str, Counter[str]] = defaultdict(Counter)  # where the vnodes do not show their use
        self.freed: dict[tuple[str, float], Counter[str]] = defaultdict(Counter)  # by vnode and a claim's start
        self._is_torque = setup.product.is_torque
        self._reservation_queues = reservations.queues
        self._starts: dict[str, set[float]] = defaultdict(set)
        for claim in reservations.claims:
            for name in claim.by_vnode:
                self._starts[name].add(claim.start)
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
        if self._is_torque:
            for name, amounts in use_of_torque_nodes(job.attributes).items():
                self.used[name].update(amounts)
        # A job inside a reservation gives nothing back to the vnode when it ends.
        if self._starts and job.attributes.get("queue") not in self._reservation_queues:
            self._add_end(job)

    def _add_end(self, job: PbsJobRecord) -> None:
        exec_vnode = job.attributes.get("exec_vnode", "")
        started = timestamp(job.attributes.get("stime", ""))
        wall_time = resources.quantity("walltime", job.attributes.get("Resource_List.walltime", ""))
        if started is None or wall_time is None:
            return
        for name, amounts in resources.by_vnode(exec_vnode).items():
            for start in self._starts.get(name, ()):
                if started + wall_time.amount <= start:
                    self.freed[name, start].update(amounts)
