"""A vnode from Torque's record."""

import re
from collections import Counter
from typing import Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord, number, short_id
from glue_provider.backends.pbs.nodes.vnodes import Vnode, architecture_in, reason_for, state_of, takes_more_work
from glue_provider.backends.shared.units import count, load_average
from glue_provider.common.nodesets import range_size
from glue_provider.model import CPUS, GPUS, MEMORY, Capacity, Hardware, Load, Node, NodeState

GPU_MODEL = re.compile(r"gpu_product_name=([^;,]+)")
# `physmem=16384000kb` in the MoM's status line. A message there can hold commas and equals signs.
_STATUS_ITEM = re.compile(r"(?:^|,)(ncpus|physmem|totmem|uname|loadave)=([^,]*)")
_SLOTS_OF_JOB = re.compile(r"(?:^|,) *(\d+(?:[-,]\d+)*)/([^,]*)")  # `0-1,3-4/4.server` in a node's `jobs`


def torque_vnode(record: PbsRecord) -> Vnode:
    """Raises ValueError or KeyError for a record that cannot be read."""
    jobs: Counter[str] = Counter()
    for slots, job in _SLOTS_OF_JOB.findall(record.get("jobs", "")):
        jobs[short_id(job)] += range_size(slots)
    node = _node(record, used=sum(jobs.values()))
    size = {CPUS: node.capacity.slots, MEMORY: node.hardware.memory or 0, GPUS: node.hardware.gpus or 0}
    return Vnode(record.name, node, record, size, {CPUS: node.used_cpus}, jobs)


def status_items(status: str) -> dict[str, str]:
    return dict(_STATUS_ITEM.findall(status))


def _node(record: PbsRecord, used: int) -> Node:
    state = state_of(record)
    status = status_items(record.get("status", ""))
    slots = count(record["np"])
    measured = number(status.get("ncpus", "")) or 0
    cpus = min(slots, measured) if measured > 0 else slots
    memory, virtual = (_reported_size(status.get(key, "")) for key in ("physmem", "totmem"))
    models = GPU_MODEL.findall(record.get("gpu_status", ""))
    if takes_more_work(record):
        capacity = Capacity(cpus, max(cpus - used, 0), slots, max(slots - used, 0))
    else:
        capacity = Capacity(cpus, 0, slots, 0)
    return Node(
        name=record.name,
        state=state,
        capacity=capacity,
        hardware=Hardware(
            logical_cpus=cpus if memory else None,
            sockets=count(record.get("total_sockets", "0")) or None,
            memory=memory,
            virtual_memory=virtual,
            architecture=architecture_in(status.get("uname", "")),
            os_family="linux" if status.get("uname", "").startswith("Linux") else None,
            gpus=count(record.get("gpus", "0")),
            gpu_models=tuple((model, models.count(model)) for model in sorted(set(models))),
        ),
        used_cpus=used,
        # A node that is down keeps its last status line.
        load=Load() if state is NodeState.DOWN else Load(last_1=load_average(status.get("loadave", ""))),
        properties=frozenset(record.names("properties")),
        reason=reason_for(record, state),
    )


def _reported_size(text: str) -> Optional[int]:
    """A MoM that cannot measure something reports `? ` and an error number."""
    try:
        return resources.size(text) or None
    except ValueError:
        return None
