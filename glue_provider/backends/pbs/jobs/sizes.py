"""What one job has, or asks for."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import Attributes
from glue_provider.backends.pbs.commands.records import number
from glue_provider.backends.pbs.settings.product import PbsProduct
from glue_provider.common.nodesets import range_size
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts

_SLOTS_ON_HOST = re.compile(r"([^+/]{1,255})/([0-9]{1,6}(?:[-,][0-9]{1,6})*)")  # `wn1/0-1,3-4` in `exec_host`
GPU_MODES = frozenset({"shared", "default", "exclusive", "exclusive_process", "exclusive_thread", "reseterr"})


class TorqueNodeRequest(NamedTuple):
    """One part of a Torque request such as `2:ppn=4:gpus=1:fast+wn5:ppn=8#shared`."""

    nodes: int
    slots_each: int
    gpus_each: int
    names: frozenset[str]  # of properties, or of a node


def size_of(job: Attributes, product: PbsProduct) -> Amounts:
    """Its CPUs and GPUs."""
    cpus = number(job.get("Resource_List.ncpus", ""))
    if not product.is_torque:
        gpus = number(job.get("Resource_List.ngpus", ""))
        return {CPUS: 1 if cpus is None else max(cpus, 0), GPUS: max(gpus or 0, 0)}
    if "exec_host" in job and job["job_state"] in "RESU":
        return {CPUS: sum(_slots_by_host(job).values()) or 1, GPUS: len(_hosts_of_gpus(job))}
    requests = node_requests(job.get("Resource_List.nodes", ""))
    return {
        CPUS: max(slots_in(requests), number(job.get("Resource_List.procs", "")) or 1, cpus or 1),
        GPUS: sum(each.nodes * each.gpus_each for each in requests),
    }


def use_of_torque_nodes(job: Attributes) -> Mapping[str, Amounts]:
    """The memory and GPUs that a running job has of each node. Torque's nodes do not show these."""
    slots = _slots_by_host(job)
    mem, pmem = job.get("Resource_List.mem", ""), job.get("Resource_List.pmem", "")
    memory_each = memory_per_slot(mem, pmem, sum(slots.values()))
    use = {host: {MEMORY: math.ceil(memory_each * own), GPUS: 0} for host, own in slots.items()}
    for host in _hosts_of_gpus(job):
        use.setdefault(host, {MEMORY: 0, GPUS: 0})[GPUS] += 1
    return use


@lru_cache(maxsize=1024)
def node_requests(text: str) -> tuple[TorqueNodeRequest, ...]:
    requests = []
    for part in filter(None, text.partition("#")[0].split("+")):
        words = part.split(":")
        settings = resources.settings_in(part)
        names = {word for word in words if word and "=" not in word and not word.isdigit()}
        figures = [number(each) or 0 for each in (words[0], settings.get("ppn", ""), settings.get("gpus", ""))]
        if figures[2]:  # the GPUs' mode can follow their number
            names -= GPU_MODES
        requests.append(TorqueNodeRequest(max(figures[0], 1), max(figures[1], 1), max(figures[2], 0), frozenset(names)))
    return tuple(requests)


def slots_in(requests: Iterable[TorqueNodeRequest]) -> int:
    return sum(each.nodes * each.slots_each for each in requests)


def memory_per_slot(mem: str, pmem: str, slots: int) -> float:
    """`mem` is for the whole job, and `pmem` for each of its processes."""
    whole, each = resources.quantity("mem", mem), resources.quantity("pmem", pmem)
    return max(whole.amount / max(slots, 1) if whole else 0, each.amount if each else 0)


def _slots_by_host(job: Attributes) -> Mapping[str, int]:
    slots: Counter[str] = Counter()
    for part in job.get("exec_host", "").split("+"):
        if match := _SLOTS_ON_HOST.fullmatch(part):
            try:
                slots[match[1]] += range_size(match[2])
            except ValueError:  # a range that runs backwards is a user's imitation
                continue
    return slots


def _hosts_of_gpus(job: Attributes) -> list[str]:
    """A host for each GPU, from `gpu01-gpu/0+gpu01-gpu/1`."""
    return [part.rpartition("-gpu/")[0] for part in job.get("exec_gpus", "").split("+") if part]
