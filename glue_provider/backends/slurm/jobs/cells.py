"""What the cells of a job's row say about its request."""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import gres, scontrol, squeue
from glue_provider.backends.slurm.commands.squeue import SqueueRow

_NAME = r"[\w.:=+/@-]+"
_ANY_OF = rf"{_NAME}(?:\|{_NAME})*"  # intel|amd
_CHOICE = rf"(?:{_NAME}|\({_ANY_OF}\))"
_FEATURES = re.compile(rf"{_ANY_OF}|{_CHOICE}(?:[&,]{_CHOICE})*")  # el9&(intel|amd)
_LICENCE = re.compile(r"([\w.@-]+)(?:[:*=](\d{1,9}))?")

Features = tuple[frozenset[str], ...]  # a node must have one of each set


class NodeShape(NamedTuple):
    """What a job's nodes must have at least. 0 where the job does not say."""

    sockets: int = 0
    cores: int = 0  # on each socket
    threads: int = 0  # on each core


def text_in(cell: str) -> str:
    return "" if cell in scontrol.NOTHING else cell


def leading_number(text: str) -> int:
    """A waiting job can ask for a range, such as 2-4 nodes."""
    first = text.partition("-")[0]
    return int(first) if first.isdecimal() else 1


def gpus_of(row: SqueueRow) -> Optional[int]:
    """tres-alloc has GPUs only if AccountingStorageTRES names them. The other columns have the request."""
    if row.tres_alloc == squeue.UNKNOWN:
        return None
    return gres.gpus_of_job(row.tres_alloc) or gpus_asked(row)


def gpus_asked(row: SqueueRow) -> int:
    return (
        gres.gpus_of_job(row.tres_per_job)
        or gres.gpus_of_job(row.tres_per_node) * leading_number(row.NumNodes)
        or gres.gpus_of_job(row.tres_per_socket) * leading_number(row.NumNodes) * (shape_of(row).sockets or 1)
        or gres.gpus_of_job(row.tres_per_task) * leading_number(row.NumTasks)
    )


def gres_on_each_node(row: SqueueRow) -> tuple[tuple[str, int], ...]:
    """Models of GPU, and resources that are no GPUs."""
    nodes = max(leading_number(row.NumNodes), 1)
    in_all: Counter[str] = Counter()
    for cell, times in (
        (row.tres_per_job, 1),
        (row.tres_per_node, nodes),
        (row.tres_per_task, leading_number(row.NumTasks)),
    ):
        if text_in(cell):
            in_all |= Counter({name: amount * times for name, amount in gres.asked_for(cell).items()})
    return tuple(sorted((name, math.ceil(amount / nodes)) for name, amount in in_all.items()))


def features_in(text: str) -> Optional[Features]:
    """None for an expression with counts, square brackets or deeper parentheses."""
    if text in scontrol.NOTHING:
        return ()
    if not _FEATURES.fullmatch(text):
        return None
    return tuple(frozenset(choice.strip("()").split("|")) for choice in re.split("[&,]", text))


def licences_in(text: str) -> Optional[Counter[str]]:
    """From `matlab:2,ansys@server`. None for a choice between licences."""
    found: Counter[str] = Counter()
    for item in re.split("[,;]", text) if text_in(text) else ():
        match = _LICENCE.fullmatch(item)
        if not match:
            return None
        found[match[1].lower()] += int(match[2] or 1)
    return found


@lru_cache(maxsize=1024)
def seconds_of(text: str) -> Optional[float]:
    """A job without a time limit of its own shows NOT_SET or Partition_Limit."""
    try:
        limit = scontrol.time_limit(text)
    except ValueError:
        return None
    return limit if isinstance(limit, int) else math.inf


def shape_of(row: SqueueRow) -> NodeShape:
    return _shape_in(row.SCT)


@lru_cache(maxsize=256)
def _shape_in(text: str) -> NodeShape:
    return NodeShape(*(int(part) if part.isdecimal() else 0 for part in text.split(":")[:3]))


def is_placed_by_socket(row: SqueueRow) -> bool:
    """No command shows which sockets of a node are free."""
    shape = shape_of(row)
    return shape.sockets > 1 or shape.cores > 1 or bool(text_in(row.tres_per_socket))


def threads_of(row: SqueueRow) -> int:
    """That it uses of each core; 0 for all."""
    by_tasks = int(row.NTPerCore) if row.NTPerCore.isdecimal() and row.cpus_per_task == "1" else 0
    return min(filter(None, (shape_of(row).threads, by_tasks)), default=0)
