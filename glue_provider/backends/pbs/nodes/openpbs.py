"""A vnode from OpenPBS's record."""

import re
from collections import Counter
from collections.abc import Mapping

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.nodes.vnodes import Vnode, architecture_in, reason_for, state_of, takes_more_work
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts, Capacity, Hardware, Node

_JOB_IN_SLOT = re.compile(r"(?=[^\s,])([^\s,./]*)[^\s,]*")  # `9[2]` in `9[2].server/0`


def openpbs_vnode(record: PbsRecord) -> Vnode:
    """Raises ValueError or KeyError for a record that cannot be read."""
    # `@other` points at a vnode that holds the resource, and where it is counted.
    own = {name: value for name, value in record.under("resources_available").items() if value[:1] != "@"}
    for name, value in own.items():
        if resources.is_always_an_amount(name) and not resources.quantity(name, value):
            raise ValueError(f"resources_available.{name} is {value[:40]!r}")
    size = resources.amounts_offered(own)
    assigned = {name: value for name, value in record.under("resources_assigned").items() if name in own}
    used = resources.amounts_taken(assigned)
    host = own.get("host", record.name)
    return Vnode(host, _node(record, size, used), record, size, used, _slots_by_job(record))


def _node(record: PbsRecord, size: Amounts, used: Amounts) -> Node:
    state = state_of(record)
    cpus, used_cpus = size.get(CPUS, 0), used.get(CPUS, 0)
    is_held_whole = used_cpus > 0 and record.get("sharing", "").startswith("force_excl")
    free = max(cpus - used_cpus, 0) if takes_more_work(record) and not is_held_whole else 0
    system = record.get("resources_available.arch", "")
    return Node(
        name=record.name,
        hostname=record.get("Mom", "").partition(",")[0],
        state=state,
        capacity=Capacity(cpus, free, cpus, free),
        hardware=Hardware(
            logical_cpus=cpus or None,
            memory=size.get(MEMORY) or None,
            virtual_memory=size.get("MB of vmem") or None,
            architecture=architecture_in(system),
            os_family="linux" if system.startswith("linux") else None,
            gpus=size.get(GPUS, 0),
        ),
        used_cpus=used_cpus,
        used_gpus=used.get(GPUS, 0),
        properties=frozenset(record.names("resources_available.Qlist")),
        reason=reason_for(record, state),
    )


def _slots_by_job(record: PbsRecord) -> Mapping[str, int]:
    """From `jobs = 13.server/0, 13.server/1, 9[2].server/2`."""
    return Counter(_JOB_IN_SLOT.findall(record.get("jobs", "")))
