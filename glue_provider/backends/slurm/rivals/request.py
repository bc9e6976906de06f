"""What a waiting job asks for."""

import math
import re
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import gres, scontrol, squeue, tres
from glue_provider.backends.slurm.commands.squeue import SqueueRow

_ALL_OF = re.compile(r"[\w.:=-]+(?:[&,][\w.:=-]+)*")  # el9&avx2
_ANY_OF = re.compile(r"[\w.:=-]+(?:\|[\w.:=-]+)+")  # intel|amd
_GPUS_OR_CPUS = re.compile(r"(?:gres[/:])?gpu(?::(?P<model>[A-Za-z][\w.-]*))?(?:[:=]\d+)?|cpu[:=]\d+")


class NodeNeeds(NamedTuple):
    """Which nodes can ever run one piece of the job."""

    cpus: int = 1
    memory: int = 0
    gpus: int = 0
    gpu_model: str = ""
    features: tuple[frozenset[str], ...] = ()  # a node must have one of each set
    required: str = ""  # a range of nodes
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
    is_exclusive: bool
    excludes_other_users: bool
    is_understood: bool  # it asks for nothing else that could make it wait

    def spread_out(self, cpus_per_core: int) -> "SlurmRequest":
        """With the needs of the smallest part that can be on a node by itself. `tasks` is the number of parts."""
        parts = max(min(self.tasks, self.nodes * self.needs.cpus // cpus_per_core), self.nodes)
        share = self.nodes / parts
        cpus, memory, gpus = (math.ceil(each * share) for each in (self.needs.cpus, self.needs.memory, self.needs.gpus))
        needs = self.needs._replace(cpus=cpus, memory=memory, gpus=gpus, is_on_several=True)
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
    least_memory, memory = tres.amount(tres.MEM, row.MinMemory), tres.amounts(row.tres_alloc).get(tres.MEM, 0)
    resources = [each for each in (row.tres_per_job, row.tres_per_node, row.tres_per_task) if _text(each)]
    known_resources = [match for match in map(_GPUS_OR_CPUS.fullmatch, resources) if match]
    features, exclusive = _features(row.Feature), squeue.exclusive_of(row, release)
    gpus = gpus_of(row) or 0
    takes_all_memory = not least_memory and not (gpus and memory)  # memory for each GPU shows only in the total
    needs = NodeNeeds(
        cpus=max(math.ceil(cpus / nodes), least_cpus),
        memory=0 if takes_all_memory else math.ceil(memory / nodes),
        gpus=math.ceil(gpus / nodes),
        gpu_model=next((match["model"] for match in known_resources if match["model"]), ""),
        features=features or (),
        required=_text(row.ReqNodes),
        reservation=_text(row.Reservation),
        is_on_several=nodes > 1,
        can_wait_on_idle_nodes=bool(_text(row.Licenses)) or "+" in row.JobArrayID,  # 9+1 is a part of job 9
    )
    asks_for_more = needs.gpu_model or needs.reservation or needs.can_wait_on_idle_nodes
    return SlurmRequest(
        needs=needs,
        nodes=nodes,
        tasks=tasks,
        most_nodes=None if exclusive == "TOPO" else max(tasks, leading_number(row.MaxNodes)),
        # Only the total shows whether MinMemory is for each CPU. For a job of one CPU, we suppose that it is.
        memory_per_cpu=least_memory if math.isclose(memory, least_memory * cpus, rel_tol=0.01) else 0,
        takes_all_memory=takes_all_memory,
        threads_per_core=int(row.Threads) if row.Threads.isdecimal() else 0,
        seconds=seconds_of(row.TimeLimit),
        is_exclusive=exclusive in ("NODE", "TOPO"),
        excludes_other_users=exclusive in ("USER", "MCS"),
        is_understood=features is not None and len(known_resources) == len(resources) and not asks_for_more,
    )


def _text(cell: str) -> str:
    return "" if cell in scontrol.NOTHING else cell


def leading_number(text: str) -> int:
    """A waiting job can ask for a range, such as 2-4 nodes."""
    first = text.partition("-")[0]
    return int(first) if first.isdecimal() else 1


def gpus_of(row: SqueueRow) -> Optional[int]:
    """tres-alloc has GPUs only if AccountingStorageTRES names them. The other columns have the request."""
    if row.tres_alloc == squeue.UNKNOWN:
        return None
    in_all = gres.gpus_of_job(row.tres_alloc) or gres.gpus_of_job(row.tres_per_job)
    on_nodes = gres.gpus_of_job(row.tres_per_node) * leading_number(row.NumNodes)
    return in_all or on_nodes or gres.gpus_of_job(row.tres_per_task) * leading_number(row.NumTasks)


def _features(text: str) -> Optional[tuple[frozenset[str], ...]]:
    """None for an expression with counts or brackets."""
    if text in scontrol.NOTHING:
        return ()
    if _ALL_OF.fullmatch(text):
        return tuple(frozenset({name}) for name in re.split("[&,]", text))
    return (frozenset(text.split("|")),) if _ANY_OF.fullmatch(text) else None


def seconds_of(text: str) -> Optional[float]:
    """A job without a time limit of its own shows NOT_SET or Partition_Limit."""
    try:
        limit = scontrol.time_limit(text)
    except ValueError:
        return None
    return limit if isinstance(limit, int) else math.inf
