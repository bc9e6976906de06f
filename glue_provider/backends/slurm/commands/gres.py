"""Slurm's lists of generic resources (GRES), such as GPUs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import tres

# gpu:a100:2(S:0,1) or shard:l4:5(4/4,1/4): the brackets can hold commas.
_ITEM = re.compile(r"([^,(]+)(?:\(([^)]*)\))?")
# gres/gpu=2 in allocations. In requests gres/gpu:a100:2, gres:gpu:2 or gpu, by release.
_GPUS_OF_JOB = re.compile(r"(?:^|,)(?:gres[/:])?gpu(?::(?!\d+(?:,|$))[^:=,]+)?(?:[:=](\d+))?(?=,|$)", re.ASCII)
_AMOUNT = re.compile(r"\d{1,20}[KMGTP]?", re.ASCII | re.IGNORECASE)
_PREFIX = re.compile("(?:^|(?<=,))gres[/:]")
_PARTS_OF_GPUS = ("shard", "mps")


class NodeGres(NamedTuple):
    """One model of GPU, or a resource that is no GPU."""

    name: str  # as in limits: gres/gpu:a100 or gres/scratch
    size: int
    used: Optional[int]  # None: jobs do not use it up


class _Item(NamedTuple):
    kind: str
    model: str
    number: int
    detail: str
    is_used_up: bool


def gpus_by_model(gres: str) -> tuple[tuple[str, int], ...]:
    """From `gpu:a100:2(S:0,1),gpu:1,scratch:100G`."""
    found: dict[str, int] = {}
    for item in _items(gres):
        if item.kind == "gpu" and item.number:
            found[item.model] = found.get(item.model, 0) + item.number
    return tuple(sorted(found.items()))


def gpus_in_use(gres_used: str, gpus: int) -> int:
    """A GPU is in use as soon as a job has a part of it. `shard:l4:5(4/4,1/4,0/4)` has the use of each GPU."""
    used = 0
    for item in _items(gres_used):
        if item.kind in _PARTS_OF_GPUS and item.detail[:1].isdigit():
            used += len([part for part in item.detail.split(",") if not part.startswith("0/")])
        elif item.kind == "gpu" or item.kind in _PARTS_OF_GPUS:
            used += item.number  # each part could be on a GPU of its own
    return min(used, gpus)


@lru_cache(maxsize=1024)
def gpus_of_job(tres: str) -> int:
    """An allocation lists all its GPUs first, and then each model again."""
    numbers = [int(number or 1) for number in _GPUS_OF_JOB.findall(tres)]
    return numbers[0] if "gres/gpu=" in tres else sum(numbers)


@lru_cache(maxsize=1024)
def of_node(gres: str, gres_used: str, used_gpus: int) -> tuple[NodeGres, ...]:
    """GPUs that are in use without a model could be of any model."""
    sizes, used = _amounts(_items(gres)), _amounts(_items(gres_used))
    lasting = _amounts(item for item in _items(gres) if not item.is_used_up)
    of_any_model = max(used_gpus - sum(number for name, number in used.items() if is_gpu_model(name)), 0)
    return tuple(
        NodeGres(name, size, None if name in lasting else used[name] + (of_any_model if is_gpu_model(name) else 0))
        for name, size in sizes.items()
    )


def asked_for(request: str) -> Counter[str]:
    """By the names of NodeGres, from `gres:gpu:a100:1,gres/scratch=5G,cpu=4`."""
    items = _items(_PREFIX.sub("", request).replace("=", ":"))
    return _amounts(item for item in items if item.kind != tres.CPU)


def is_gpu_model(name: str) -> bool:
    return name.startswith(f"{tres.GPU}:")


def is_part_of_gpu(name: str) -> bool:
    return name.removeprefix("gres/").partition(":")[0] in _PARTS_OF_GPUS


def _amounts(items: Iterable[_Item]) -> Counter[str]:
    found: Counter[str] = Counter()
    for item in items:
        if item.kind != "gpu":
            found[f"gres/{item.kind}".lower()] += item.number
        if item.model:
            found[f"gres/{item.kind}:{item.model}".lower()] += item.number
    return found


def _items(gres: str) -> Iterator[_Item]:
    for text, detail in _ITEM.findall(gres.replace("(null)", "").replace("N/A", "")):
        kind, *words = text.split(":")
        parts = [word for word in words if word != "no_consume"]
        number = tres.amount(kind, parts.pop().upper()) if parts and _AMOUNT.fullmatch(parts[-1]) else 1
        yield _Item(kind, parts[0] if parts else "", number, detail, is_used_up="no_consume" not in words)
