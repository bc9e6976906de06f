"""Trackable resources (TRES): what Slurm's limits count, and their names in the model."""

import re
from collections.abc import Mapping
from functools import lru_cache

from glue_provider.backends.shared.units import megabytes
from glue_provider.backends.slurm.commands import scontrol
from glue_provider.model import CPUS, GPUS, MEMORY, NODES

CPU, MEM, NODE, BILLING, GPU = "cpu", "mem", "node", "billing", "gres/gpu"
RESOURCES = {CPU: CPUS, MEM: MEMORY, NODE: NODES, BILLING: "billing units", GPU: GPUS}

Tres = Mapping[str, int]  # by Slurm's names, in lower case; memory in MB

# 96 or 1.50K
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
    match = _SCALED.fullmatch(text)
    if not match:
        raise ValueError(f"{text[:40]!r} is not an amount")
    return int(float(match[1]) * 1024 ** " KMGTP".index(match[2] or " "))


def amounts(text: str) -> dict[str, int]:
    """From `cpu=16,mem=62.50G`. The controller writes N for no limit."""
    return {name.lower(): amount(name.lower(), each) for name, each in scontrol.pairs(text).items() if each != "N"}


def memory_in(text: str) -> int:
    """From `cpu=16,mem=62.50G,node=1`; 0 if it has none."""
    return amount(MEM, f",{text}".partition(",mem=")[2].partition(",")[0] or "0")
