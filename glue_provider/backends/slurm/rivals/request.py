"""What a waiting job asks for."""

import math
import re
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import gres, scontrol, squeue, tres
from glue_provider.backends.slurm.commands.squeue import SqueueRow

_ALL_OF = re.compile(r"[\w.:=-]+(?:[&,][\w.:=-]+)*")  # el9&avx2
_ANY_OF = re.compile(r"[\w.:=-]+(?:\|[\w.:=-]+)+")  # intel|amd
_ONLY_GPUS = re.compile(r"(?:gres[/:])?gpu(?:[:=]\d+)?|cpu[:=]\d+")  # of any model


class NodeNeeds(NamedTuple):
    """Which nodes can ever run the job."""

    gpus: int = 0
    features: tuple[frozenset[str], ...] = ()  # a node must have one of each set
    required: str = ""  # a range of nodes
    is_on_several: bool = False


class SlurmRequest(NamedTuple):
    """The amounts are those of one piece: a node of the job, or a task if Slurm can spread them."""

    pieces: int
    cpus: int
    memory: Optional[int]  # None: the partition's default
    is_memory_per_cpu: bool
    seconds: float
    nodes: int  # at least
    most_nodes: Optional[int]  # that are kept for it; None if that is not known
    needs: NodeNeeds
    is_exclusive: bool
    excludes_other_users: bool
    is_plain: bool  # it asks for nothing else that could make it wait


def request_of(row: SqueueRow, release: tuple[int, ...]) -> Optional[SlurmRequest]:
    """None if a part of it is unknown, or cannot be read."""
    try:
        return None if row.ReqNodes == squeue.UNKNOWN else _request(row, release)
    except ValueError:
        return None


def _request(row: SqueueRow, release: tuple[int, ...]) -> SlurmRequest:
    cpus, nodes, tasks = int(row.NumCPUs), max(leading_number(row.NumNodes), 1), leading_number(row.NumTasks)
    can_spread = tasks > nodes and row.MaxNodes != str(nodes)
    pieces = tasks if can_spread else nodes
    memory, is_per_cpu = _memory(row, cpus, pieces)
    features = _features(row.Feature)
    required = "" if row.ReqNodes in scontrol.NOTHING else row.ReqNodes
    exclusive = squeue.exclusive_of(row, release)
    others = (row.tres_per_job, row.tres_per_node, row.tres_per_task, row.Licenses, row.Reservation)
    asks_for_more = any(each not in scontrol.NOTHING and not _ONLY_GPUS.fullmatch(each) for each in others)
    is_heterogeneous = "+" in row.JobArrayID
    return SlurmRequest(
        pieces=pieces,
        cpus=max(math.ceil(cpus / pieces), 1),
        memory=memory,
        is_memory_per_cpu=is_per_cpu,
        seconds=_seconds(row.TimeLimit),
        nodes=nodes,
        most_nodes=None if exclusive == "TOPO" else max(pieces, leading_number(row.MaxNodes)),
        needs=NodeNeeds(math.ceil((gpus_of(row) or 0) / pieces), features or (), required, is_on_several=pieces > 1),
        is_exclusive=exclusive in ("NODE", "TOPO"),
        excludes_other_users=exclusive in ("USER", "MCS"),
        is_plain=nodes == 1 and features is not None and not (asks_for_more or is_heterogeneous),
    )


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


def _memory(row: SqueueRow, cpus: int, pieces: int) -> tuple[Optional[int], bool]:
    """Only the total shows whether MinMemory is for each CPU. For a job of one CPU, we suppose that it is."""
    least, total = tres.amount(tres.MEM, row.MinMemory), tres.amounts(row.tres_alloc).get(tres.MEM, 0)
    if least and math.isclose(total, least * cpus, rel_tol=0.01):
        return least, True
    return math.ceil(total / pieces) or None, False


def _features(text: str) -> Optional[tuple[frozenset[str], ...]]:
    """None for an expression with counts or brackets."""
    if text in scontrol.NOTHING:
        return ()
    if _ALL_OF.fullmatch(text):
        return tuple(frozenset({name}) for name in re.split("[&,]", text))
    return (frozenset(text.split("|")),) if _ANY_OF.fullmatch(text) else None


def _seconds(text: str) -> float:
    """A job without a time limit of its own shows NOT_SET or Partition_Limit. It is taken to be short."""
    if not text[:1].isdigit() and text != "UNLIMITED":
        return 0
    limit = scontrol.time_limit(text)
    return limit if isinstance(limit, int) else math.inf
