"""Trackable resources (TRES): what Slurm's limits count, and their names in the model."""

import re
from collections.abc import Mapping
from functools import lru_cache

from glue_provider.backends.shared.units import megabytes
from glue_provider.backends.slurm.commands import scontrol
from glue_provider.model import CPUS, GPUS, MEMORY, NODES

CPU, MEM, NODE, BILLING, GPU = "cpu", "mem", "node", "billing", "gres/gpu"
RESOURCES = {CPU: CPUS, MEM: MEMORY, NODE: NODES, BILLING: "billing units", GPU: GPUS}

Tres = Mapping[str, int]  # by Slurm's names; memory in MB

# 96, 1.50K or 0.25G
_SCALED = re.compile(r"(\d{0,20}\.?\d+)([KMGTP]?)", re.ASCII)


def resource_of(name: str) -> str:
    """The model's name. Others, such as license/matlab, keep Slurm's."""
    return RESOURCES.get(name, name)


def minutes_of(name: str) -> str:
    """The model's name for what a budget counts."""
    return f"{name} minutes"


@lru_cache(maxsize=4096)
def amount(name: str, text: str) -> int:
    """Large counts are printed with K, M or G, in steps of 1024."""
    if text.isascii() and text.isdigit():
        return int(text)
    if name == MEM:
        return megabytes(text)
    number, power = _split(text)
    return int(number * 1024**power)


def amounts(text: str) -> dict[str, int]:
    """From `cpu=16,mem=62.50G`. The controller writes N for no limit."""
    return {name: amount(name, each) for name, each in scontrol.pairs(text).items() if each != "N"}


def memory_in(text: str) -> int:
    """From `cpu=16,mem=62.50G,node=1`; 0 if it has none."""
    return amount(MEM, f",{text}".partition(",mem=")[2].partition(",")[0] or "0")


def weights(text: str) -> dict[str, float]:
    """From `CPU=1.0,Mem=0.25G`, which makes 1 GB cost as much as a quarter of a CPU."""
    found = {}
    for name, weight in scontrol.pairs(text).items():
        number, power = _split(weight.upper())
        if power and name.lower() == MEM:
            power -= 2  # memory is counted in MB
        found[name.lower()] = number / 1024**power
    return found


def billing(job: Tres, weights: Mapping[str, float], priority_flags: frozenset[str]) -> int:
    if not weights:
        return job[CPU]
    costs = {name: number * weights.get(name, 0) for name, number in job.items()}
    if "max_tres_gres" in priority_flags:
        gpus = costs.pop(GPU, 0)
        return int(max(costs.values()) + gpus)
    return int(max(costs.values()) if "max_tres" in priority_flags else sum(costs.values()))


def _split(text: str) -> tuple[float, int]:
    """A number, and the power of 1024 that its letter stands for."""
    match = _SCALED.fullmatch(text)
    if not match:
        raise ValueError(f"{text[:40]!r} is not an amount")
    return float(match[1]), " KMGTP".index(match[2] or " ")
