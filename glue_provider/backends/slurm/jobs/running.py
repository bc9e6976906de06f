"""What the VOs' running jobs asked for. squeue shows some of it only as Slurm has granted it."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Optional

from glue_provider.backends.shared.job_choice import JobChooser
from glue_provider.backends.slurm.commands import squeue, tres
from glue_provider.backends.slurm.commands.squeue import SqueueRow
from glue_provider.backends.slurm.jobs.cells import (
    gpus_asked,
    gres_on_each_node,
    leading_number,
    seconds_of,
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


class RunningRequests:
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

    def add(self, row: SqueueRow, owner: Owner) -> None:
        shows_request = row.State in _STATES and row.ReqNodes != squeue.UNKNOWN and self._exclusions is not None
        if shows_request and row.Partition in self._units and self._chooser.learns_from(owner):
            with contextlib.suppress(ValueError):  # the job still counts as running
                self._chooser.add_running(row.Partition, owner, self._request(row))

    def _request(self, row: SqueueRow) -> JobRequest:
        nodes, granted = max(int(row.NumNodes), 1), int(row.NumCPUs)
        exclusive = squeue.exclusive_of(row, self._release)
        threads = self._threads_per_core(row)
        cpus = self._cpus_on_each_node(row, nodes, threads, takes_nodes=exclusive in ("NODE", "TOPO"))
        least_memory, in_all = tres.amount(tres.MEM, row.MinMemory), tres.amounts(row.tres_alloc).get(tres.MEM, 0)
        gpus = gpus_asked(row)
        takes_all_memory = not least_memory and not (gpus and in_all)  # memory for each GPU shows only in the total
        # Only the total shows whether MinMemory is for each CPU. For a job that has one CPU, it may be.
        follows_cpus = bool(least_memory) and math.isclose(in_all, least_memory * granted, rel_tol=0.01)
        memory = least_memory * cpus if follows_cpus else max(math.ceil(in_all / nodes), least_memory)
        seconds = seconds_of(row.TimeLimit)
        options = JobOptions(
            account=text_in(row.Account),
            qos=text_in(row.QOS),
            nodes=str(nodes),
            is_uneven=YES if nodes > 1 and int(row.MinCpus) < _tasks_cpus(row) / nodes else "",
            threads_per_core=str(threads or ""),
            exclusive=exclusive if exclusive in EXCLUSIVE else "",
            all_memory=YES if takes_all_memory else "",
            features=text_in(row.Feature),
            gres=",".join(f"{name}={amount}" for name, amount in gres_on_each_node(row)),
            licences=text_in(row.Licenses),
            disk=str(tres.amount(tres.MEM, row.MinTmpDisk) or ""),
            required=text_in(row.ReqNodes),
            excluded=self._excluded(row),
            # A magnetic reservation takes jobs that did not ask for it.
            reservation="" if row.Reservation in self._magnetic else text_in(row.Reservation),
            is_heterogeneous=YES if "+" in row.JobArrayID else "",
        )
        return JobRequest(
            cpus=cpus * nodes,
            memory=None if takes_all_memory else memory,
            gpus=gpus,
            wall_time=None if seconds is None else int(min(seconds, FOR_EVER * 60)),
            options=options.as_pairs(),
            memory_follows_cpus=follows_cpus,
        )

    def _threads_per_core(self, row: SqueueRow) -> int:
        """0 for all."""
        if self._has_task_per_core and row.cpus_per_task == "1":
            return 1
        return threads_of(row)

    def _cpus_on_each_node(self, row: SqueueRow, nodes: int, threads: int, takes_nodes: bool) -> int:
        """Those of its tasks. If it was granted more than rounding explains, it has asked for them in another way."""
        asked = max(math.ceil(_tasks_cpus(row) / nodes), int(row.MinCpus), 1)
        if takes_nodes or self._units[row.Partition] in (AllocationUnit.NODE, AllocationUnit.SOCKET):
            return asked
        per_core = self._cpus_per_core.get(row.NodeList, self._most_cpus_per_core)
        used_of_core = min(threads or per_core, per_core)
        granted = math.ceil(int(row.NumCPUs) / nodes / per_core) * used_of_core
        return granted if granted > round_up(asked, used_of_core) else asked

    def _excluded(self, row: SqueueRow) -> str:
        if self._release >= squeue.FIRST_WITH_EXCLUDED_NODES:
            return text_in(row.ExcNodes)
        return text_in((self._exclusions or {}).get(row.ExcNodes, ""))


def _tasks_cpus(row: SqueueRow) -> int:
    return leading_number(row.NumTasks) * leading_number(row.cpus_per_task)
