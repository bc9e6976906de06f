"""What the VOs' running jobs asked for. squeue shows some of it only as Slurm has granted it."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.backends.slurm.commands import gres, squeue, tres
from glue_provider.backends.slurm.commands.squeue import SqueueRow
from glue_provider.backends.slurm.jobs.cells import (
    gpus_asked,
    gres_on_each_node,
    is_placed_by_socket,
    leading_number,
    seconds_of,
    shape_of,
    text_in,
    threads_of,
)
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.backends.slurm.reference_job.admission import FOR_EVER
from glue_provider.backends.slurm.reference_job.fit import round_up
from glue_provider.backends.slurm.reference_job.options import EXCLUSIVE, YES, JobOptions
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import JobRequest, Owner

_STATES = ("RUNNING", "CONFIGURING")  # a job that is ending has given back some of what it had
# These differ from job to job. Without them, most jobs of a site have one of a few rows.
_NOT_OF_LAYOUT = dict.fromkeys(
    (
        "JobArrayID", "UserName", "GroupID", "Account", "SubmitTime", "EligibleTime", "StartTime", "EndTime",
        "TimeLimit", "PriorityLong", "NodeList", "SchedNodes", "ExcNodes", "tres_alloc", "MinMemory",
    ),
    "",
)  # fmt: skip


class _Layout(NamedTuple):
    nodes: int
    cpus: int  # on each of them
    gpus: int
    takes_nodes: bool
    options: tuple[tuple[str, str], ...]


class SlurmRunningRequests:
    """Tells the chooser of each job."""

    def __init__(
        self,
        chooser: JobChooser,
        conf: SlurmConf,
        partitions: Sequence[Partition],
        nodes: Sequence[SlurmNode],
        exclusions: Optional[Mapping[str, str]],
    ) -> None:
        """`exclusions` is for releases whose listing lacks them. If it is None there, nothing can be learned."""
        self._chooser = chooser
        self._release = conf.release
        self._exclusions = exclusions
        self._has_task_per_core = "cr_one_task_per_core" in conf.words("SelectTypeParameters")
        self._units = {partition.name: partition.sharing.unit for partition in partitions}
        self._cpus_per_core = {each.node.name: each.resources.cpus_per_core for each in nodes}
        self._most_cpus_per_core = max(self._cpus_per_core.values(), default=1)
        self._magnetic = {hold.name for each in nodes for hold in each.resources.holds if any(hold.attracted)}
        self._layout = lru_cache(maxsize=1024)(self._work_out_layout)

    def add(self, row: SqueueRow, owner: Owner) -> None:
        shows_request = row.State in _STATES and row.ReqNodes != squeue.UNKNOWN and self._exclusions is not None
        if shows_request and row.Partition in self._units and self._chooser.learns_from(owner):
            with contextlib.suppress(ValueError):  # the job still counts as running
                self._chooser.add_running(row.Partition, owner, self._request(row))

    def _request(self, row: SqueueRow) -> JobRequest:
        cpus_per_core = self._cpus_per_core.get(row.NodeList, self._most_cpus_per_core)
        layout = self._layout(row._replace(**_NOT_OF_LAYOUT), cpus_per_core, self._excluded(row))
        least_memory, in_all = tres.amount(tres.MEM, row.MinMemory), tres.memory_in(row.tres_alloc)
        # Only the total shows whether MinMemory is for each CPU. For a job that has one CPU, it may be.
        follows_cpus = bool(least_memory) and math.isclose(in_all, least_memory * int(row.NumCPUs), rel_tol=0.01)
        if layout.takes_nodes and least_memory:  # the total can leave out threads that the job does not use
            follows_cpus |= in_all >= 2 * least_memory * layout.nodes
        memory = least_memory * layout.cpus if follows_cpus else max(math.ceil(in_all / layout.nodes), least_memory)
        # Memory for each GPU shows only in the total.
        takes_all_memory = not least_memory and not (layout.gpus and in_all)
        seconds = seconds_of(row.TimeLimit)
        return JobRequest(
            cpus=layout.cpus * layout.nodes,
            memory=None if takes_all_memory else memory,
            gpus=layout.gpus,
            wall_time=None if seconds is None else int(min(seconds, FOR_EVER * 60)),
            options=_own_options(row.Account, row.QOS, takes_all_memory, "+" in row.JobArrayID) + layout.options,
            memory_follows_cpus=follows_cpus,
        )

    def _work_out_layout(self, row: SqueueRow, cpus_per_core: int, excluded: str) -> _Layout:
        nodes, exclusive = max(int(row.NumNodes), 1), squeue.exclusive_of(row, self._release)
        threads = threads_of(row) or int(self._has_task_per_core and row.cpus_per_task == "1")
        of_tasks = leading_number(row.NumTasks) * leading_number(row.cpus_per_task) / nodes
        of_gpus = min(gres.gpus_of_job(row.cpus_per_tres) * gpus_asked(row), int(row.NumCPUs)) / nodes
        cpus = max(math.ceil(of_tasks), math.ceil(of_gpus), int(row.MinCpus), 1)
        takes_nodes = exclusive in ("NODE", "TOPO") or self._units[row.Partition] is AllocationUnit.NODE
        if not takes_nodes and self._units[row.Partition] is not AllocationUnit.SOCKET:
            used_of_core = min(threads or cpus_per_core, cpus_per_core)
            granted = math.ceil(int(row.NumCPUs) / nodes / cpus_per_core) * used_of_core
            if granted > round_up(cpus, used_of_core):  # it has asked for them in another way, such as --ntasks-per-gpu
                cpus = granted
        options = JobOptions(
            nodes=str(nodes),
            is_uneven=YES if nodes > 1 and int(row.MinCpus) < of_tasks else "",
            threads_per_core=str(threads or ""),
            needs_threads=YES if shape_of(row).threads > 1 else "",
            is_placed_by_socket=YES if is_placed_by_socket(row) else "",
            exclusive=exclusive if exclusive in EXCLUSIVE else "",
            features=text_in(row.Feature),
            gres=",".join(f"{name}={amount}" for name, amount in gres_on_each_node(row)),
            licences=text_in(row.Licenses),
            disk=str(tres.amount(tres.MEM, row.MinTmpDisk) or ""),
            required=text_in(row.ReqNodes),
            excluded=excluded,
            # A magnetic reservation takes jobs that did not ask for it.
            reservation="" if row.Reservation in self._magnetic else text_in(row.Reservation),
        )
        return _Layout(nodes, cpus, gpus_asked(row), takes_nodes, options.as_pairs())

    def _excluded(self, row: SqueueRow) -> str:
        if self._release >= squeue.FIRST_WITH_EXCLUDED_NODES:
            return text_in(row.ExcNodes)
        return text_in((self._exclusions or {}).get(row.ExcNodes, ""))


@lru_cache(maxsize=4096)
def _own_options(account: str, qos: str, takes_all_memory: bool, is_heterogeneous: bool) -> tuple[tuple[str, str], ...]:
    all_memory, heterogeneous = (YES if flag else "" for flag in (takes_all_memory, is_heterogeneous))
    account, qos = text_in(account).lower(), text_in(qos).lower()
    return JobOptions(account, qos, all_memory=all_memory, is_heterogeneous=heterogeneous).as_pairs()
