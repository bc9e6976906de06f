"""What the running jobs of each VO asked for, from which its usual job is chosen.

No size or time makes a kind of job, since a gateway sets `vmem`, `pmem` and `cput` anew for each job, just like `mem`
and `walltime`. So a kind gets, for each of them, the value that nine in ten of its jobs do not exceed.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import IMITATES, PbsJobRecord
from glue_provider.backends.pbs.commands.records import short_id
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.jobs.essentials import EssentialResources, JobKindAndSizes, Pairs
from glue_provider.backends.pbs.jobs.sizes import size_of, slots_in
from glue_provider.backends.pbs.queues.routes import PbsRoutes
from glue_provider.backends.pbs.reference_job.chunks import chunks_in, default_chunk_of, parts_of
from glue_provider.backends.pbs.reference_job.demand import PROJECT
from glue_provider.backends.pbs.reference_job.torque import nodes_asked, takes_whole_nodes, torque_parts
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.job_choice import FEWEST_JOBS, JobChooser, is_by_account_alone, ninth_in_ten
from glue_provider.model import CPUS, GPUS, MEMORY, JobRequest, Owner

_SizesByJob = dict[str, tuple[Pairs, ...]]


class _Kind(NamedTuple):
    vo: str
    is_by_account_alone: bool  # anyone can name the VO's account
    project: str
    parts: tuple[tuple[int, Pairs], ...]


class PbsRunningRequests:
    """Its size follows the number of jobs that the nodes list."""

    def __init__(self, setup: PbsSetup, essentials: EssentialResources, vo_of: Callable[[Owner], str]) -> None:
        self._setup = setup
        self._essentials = essentials
        self._vo_of = vo_of
        self._sizes: dict[str, dict[_Kind, _SizesByJob]] = defaultdict(dict)  # by queue
        self._owners: dict[_Kind, Owner] = {}  # one of each kind
        self._unseen = set(setup.slots_by_job)
        self._seen_twice: set[str] = set()  # one of the two records is an imitation

    def add(self, job: PbsJobRecord, owner: Owner, project: Optional[str]) -> None:
        """For a job in state R. `project` is None if it is not known."""
        name, queue = short_id(job.id), job.attributes.get("queue", "")
        if name not in self._unseen:
            self._seen_twice.update([name] if name in self._setup.slots_by_job else [])
            return
        self._unseen.remove(name)
        vo = self._vo_of(owner)
        if not vo or project is None or queue not in self._setup.queues:
            return
        asked = job.resource_list()
        if self._is_whole(job, asked):
            parts, sizes = self._essentials.of(queue, asked)
            kind = _Kind(vo, is_by_account_alone(owner, self._vo_of), project, parts)
            self._sizes[queue].setdefault(kind, {})[name] = sizes
            self._owners[kind] = owner

    def teach(self, chooser: JobChooser, routes: PbsRoutes) -> None:
        """A routing queue learns from the jobs of all its destinations together."""
        for queue in self._setup.queues:
            by_kind: dict[_Kind, list[tuple[Pairs, ...]]] = defaultdict(list)
            for name in (queue, *routes.reached_from(queue)):
                for kind, by_job in self._sizes[name].items():
                    by_kind[kind] += (own for job, own in by_job.items() if job not in self._seen_twice)
            for kind, sizes in by_kind.items():
                if len(sizes) >= FEWEST_JOBS:
                    asked = JobKindAndSizes(kind.parts, tuple(map(_nine_in_ten, zip(*sizes)))).resource_list()
                    chooser.add_running(queue, self._owners[kind], self._request(queue, kind, asked), len(sizes))
        self._sizes.clear()
        self._owners.clear()

    def _is_whole(self, job: PbsJobRecord, asked: ResourceList) -> bool:
        """Whether we see all that it asked for. With Torque's `-L`, a job has more than its Resource_List says."""
        if IMITATES in job.marks or not asked:
            return False
        if not self._setup.product.is_torque or takes_whole_nodes(asked, self._setup.server):
            return True
        has, requests = size_of(job.attributes, self._setup.product), nodes_asked(asked)
        return has[CPUS] <= slots_in(requests) and has[GPUS] <= sum(each.nodes * each.gpus_each for each in requests)

    def _request(self, queue: str, kind: _Kind, asked: ResourceList) -> JobRequest:
        setup = self._setup
        if setup.product.is_torque:
            parts = torque_parts(nodes_asked(asked), asked, setup.server)
        else:
            parts = parts_of(chunks_in(asked["select"], default_chunk_of(setup.queues[queue], setup.server)), (), setup)
        cpus, memory, gpus = (
            sum(part.chunk.get(name, 0) * part.pieces for part in parts) for name in (CPUS, MEMORY, GPUS)
        )
        wall_time = resources.wall_time_in(asked)
        options = (*asked.items(), (PROJECT, kind.project))
        return JobRequest(
            cpus or 1, memory or None, gpus or None, int(wall_time) if wall_time < math.inf else None, options
        )


def _nine_in_ten(of_each_job: Sequence[Pairs]) -> Pairs:
    """A job without a size needs the least, and one without a wall time can run for ever."""
    jobs, found = [dict(pairs) for pairs in of_each_job], []
    for name in sorted(set().union(*jobs)):
        value = ninth_in_ten([job.get(name, "") for job in jobs], partial(_amount, name))
        if resources.quantity(name, value):
            found.append((name, value))
    return tuple(found)


def _amount(name: str, value: str) -> tuple[float, str]:
    """The text decides between equal amounts, so that the order of the listing does not."""
    if found := resources.quantity(name, value):
        return found.amount, value
    return math.inf if name == "walltime" else 0, value
