"""What a waiting job asks for."""

import math
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import squeue, tres
from glue_provider.backends.slurm.commands.squeue import SqueueRow
from glue_provider.backends.slurm.jobs.cells import (
    Features,
    features_in,
    gpus_of,
    gres_on_each_node,
    is_placed_by_socket,
    leading_number,
    seconds_of,
    text_in,
    threads_of,
)
from glue_provider.backends.slurm.reference_job.options import EXCLUSIVE


class NodeNeeds(NamedTuple):
    """Which nodes can ever run one piece of the job."""

    cpus: int = 1
    memory: int = 0
    gpus: int = 0
    further: tuple[tuple[str, int], ...] = ()  # as NodeGres names them
    features: Features = ()
    required: str = ""  # a range of nodes
    excluded: str = ""  # likewise; squeue shows it from 24.05
    reservation: str = ""
    is_on_several: bool = False
    can_wait_on_idle_nodes: bool = False  # for example, for a licence


class SlurmRequest(NamedTuple):
    needs: NodeNeeds
    nodes: int  # at least
    tasks: int  # that Slurm may be free to spread over more nodes; squeue does not say
    most_nodes: Optional[int]  # None: not known
    memory_per_cpu: int  # 0 if it asks for memory in another way
    takes_all_memory: bool
    threads_per_core: int  # 0 for all
    seconds: Optional[float]  # None: its partition or QOS will decide
    exclusive: str  # as in JobOptions
    is_understood: bool  # it asks for nothing else that could make it wait

    def spread_out(self, cpus_per_core: int) -> "SlurmRequest":
        """With the needs of the smallest part that can be on a node by itself. `tasks` is the number of parts."""
        parts = max(min(self.tasks, self.nodes * self.needs.cpus // cpus_per_core), self.nodes)
        share = self.nodes / parts
        cpus, memory, gpus = (math.ceil(each * share) for each in (self.needs.cpus, self.needs.memory, self.needs.gpus))
        further = tuple((name, math.ceil(amount * share)) for name, amount in self.needs.further)
        needs = self.needs._replace(cpus=cpus, memory=memory, gpus=gpus, further=further, is_on_several=True)
        return self._replace(needs=needs, tasks=parts)

    def roughly(self) -> "SlurmRequest":
        """For when there are too many kinds of job. We do not try to start it, so it can take any suitable node."""
        needs = self.needs._replace(memory=0, can_wait_on_idle_nodes=True)
        return self._replace(needs=needs, memory_per_cpu=0, seconds=None, is_understood=False)


def request_of(row: SqueueRow, release: tuple[int, ...]) -> Optional[SlurmRequest]:
    """None if a part of it is unknown, or cannot be read."""
    try:
        return None if row.ReqNodes == squeue.UNKNOWN else _request(row, release)
    except ValueError:
        return None


def _request(row: SqueueRow, release: tuple[int, ...]) -> SlurmRequest:
    cpus, nodes = int(row.NumCPUs), max(leading_number(row.NumNodes), 1)
    least_cpus = max(leading_number(row.MinCpus), 1)
    tasks = max(min(leading_number(row.NumTasks), cpus // least_cpus), nodes)
    least_memory, memory = tres.amount(tres.MEM, row.MinMemory), tres.memory_in(row.tres_alloc)
    features, exclusive = features_in(row.Feature), squeue.exclusive_of(row, release)
    gpus = gpus_of(row) or 0
    takes_all_memory = not least_memory and not (gpus and memory)  # memory for each GPU shows only in the total
    needs = NodeNeeds(
        cpus=max(math.ceil(cpus / nodes), least_cpus),
        memory=0 if takes_all_memory else math.ceil(memory / nodes),
        gpus=math.ceil(gpus / nodes),
        further=gres_on_each_node(row),
        features=features or (),
        required=text_in(row.ReqNodes),
        excluded=text_in(row.ExcNodes) if release >= squeue.FIRST_WITH_EXCLUDED_NODES else "",
        reservation=text_in(row.Reservation),
        is_on_several=nodes > 1,
        can_wait_on_idle_nodes=bool(text_in(row.Licenses)) or "+" in row.JobArrayID,  # 9+1 is a part of job 9
    )
    asks_for_more = needs.further or needs.reservation or needs.can_wait_on_idle_nodes or is_placed_by_socket(row)
    return SlurmRequest(
        needs=needs,
        nodes=nodes,
        tasks=tasks,
        most_nodes=None if exclusive == "TOPO" else max(tasks, leading_number(row.MaxNodes)),
        # Only the total shows whether MinMemory is for each CPU. For a job of one CPU, we suppose that it is.
        memory_per_cpu=least_memory if math.isclose(memory, least_memory * cpus, rel_tol=0.01) else 0,
        takes_all_memory=takes_all_memory,
        threads_per_core=threads_of(row),
        seconds=seconds_of(row.TimeLimit),
        exclusive=exclusive if exclusive in EXCLUSIVE else "",
        is_understood=features is not None and not asks_for_more,
    )
