"""GPUs, in Slurm's lists of generic resources (GRES)."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from glue_provider.backends.shared.units import count

# gpu:a100:2(S:0,1) or shard:l4:5(4/4,1/4): the brackets can hold commas.
_ITEM = re.compile(r"([^,(]+)(?:\(([^)]*)\))?")
# gres/gpu=2 in allocations. In requests gres/gpu:a100:2, gres:gpu:2 or gpu, by release.
_GPUS_OF_JOB = re.compile(r"(?:^|,)(?:gres[/:])?gpu(?::(?!\d+(?:,|$))[^:=,]+)?(?:[:=](\d+))?(?=,|$)", re.ASCII)
_PARTS_OF_GPUS = ("shard", "mps")


class _Item(NamedTuple):
    kind: str
    model: str
    number: int
    detail: str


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


def _items(gres: str) -> Iterator[_Item]:
    for text, detail in _ITEM.findall(gres.replace("(null)", "")):
        kind, *parts = (part for part in text.split(":") if part != "no_consume")
        if kind == "gpu" or kind in _PARTS_OF_GPUS:
            number = count(parts.pop()) if parts and parts[-1].isdigit() else 1
            yield _Item(kind, parts[0] if parts else "", number, detail)
