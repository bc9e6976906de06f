"""TRESBillingWeights, and what a job costs by them."""

import re
from collections.abc import Mapping
from typing import Optional

from glue_provider.backends.slurm.commands import scontrol, tres

Weights = Mapping[str, Optional[float]]  # by resource; None for a weight that cannot be read

# scontrol prints a weight as the admin wrote it. Slurm reads it with strtod(), and then one letter as its unit.
_HEXADECIMAL = r"0x(?:[\da-f]+(?:\.[\da-f]*)?|\.[\da-f]+)(?:p[+-]?\d{1,2})?"
_DECIMAL = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_WEIGHT = re.compile(rf"\+?(?:({_HEXADECIMAL})|({_DECIMAL}))(?:([kmgtp]).*)?", re.ASCII)
_COUNTED_IN_MB = (tres.MEM, "bb")
_LARGEST = 2**64  # Slurm cannot count a job that costs more
_OF_NODES = (tres.CPU, tres.MEM, tres.NODE)


def weights(text: str) -> Weights:
    """From `CPU=1.0,Mem=0.25G`, which makes 1 GB cost as much as a quarter of a CPU."""
    items = (item.lower().partition("=") for item in scontrol.names(text) if item)
    return {name: _weight(name, weight) for name, _, weight in items}


def cost(job: tres.Tres, weights: Weights, priority_flags: frozenset[str]) -> int:
    if not weights:
        return job[tres.CPU]
    costs = {name: number * (weights.get(name) or 0) for name, number in job.items()}
    if priority_flags.isdisjoint({"max_tres", "max_tres_gres"}):
        return int(sum(costs.values()))
    # Of the node's resources only the dearest counts. Others, such as licences, are always added.
    has_gres = "max_tres_gres" not in priority_flags
    of_node = [name for name in costs if name in _OF_NODES or (has_gres and name.startswith("gres/"))]
    return int(max(map(costs.pop, of_node)) + sum(costs.values()))


def _weight(resource: str, text: str) -> Optional[float]:
    match = _WEIGHT.fullmatch(text)
    if not match or len(text) > 100:
        return None
    hexadecimal, decimal, unit = match.groups()
    number = float.fromhex(hexadecimal) if hexadecimal else float(decimal)
    # A unit below the resource's own changes nothing.
    steps = " kmgtp".index(unit or " ") - (2 if resource.partition("/")[0] in _COUNTED_IN_MB else 0)
    return number / (1 << 10 * max(steps, 0)) if number < _LARGEST else None
