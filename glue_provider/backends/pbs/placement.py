"""Which vnodes a queue's jobs can run on."""

import fnmatch
from collections.abc import Sequence

from glue_provider.backends.pbs.listing import Record
from glue_provider.backends.pbs.nodes import Vnode, combined
from glue_provider.model import Capacity

_CONSUMABLE = frozenset({"ncpus", "mem", "vmem", "ngpus", "mpiprocs", "ompthreads"})


def offers(queue: Record, server: Record, vnodes: Sequence[Vnode], torque: bool) -> dict[str, Capacity]:
    """By host."""
    parts: dict[str, list[Capacity]] = {}
    for vnode in _torque_nodes(queue, server, vnodes) if torque else _openpbs_vnodes(queue, server, vnodes):
        parts.setdefault(vnode.host, []).append(vnode.node.capacity)
    return {host: combined(capacities) for host, capacities in parts.items()}


def _openpbs_vnodes(queue: Record, server: Record, vnodes: Sequence[Vnode]) -> list[Vnode]:
    own = [vnode for vnode in vnodes if vnode.record.get("queue") == queue.name]
    if not own and not queue.is_true("hasnodes"):
        own = [vnode for vnode in vnodes if "queue" not in vnode.record]
    partition = _partition(queue)
    own = [vnode for vnode in own if _partition(vnode.record) == partition]
    for key, value in {**server, **queue}.items():
        resource = key.removeprefix("default_chunk.")
        if resource != key and resource not in _CONSUMABLE and not value[:1].isdigit():
            own = [vnode for vnode in own if _provides(vnode.record, resource, value)]
    # A parent without CPUs matches any queue that asks for nothing, and does not make its host a member.
    working = {vnode.host for vnode in vnodes if vnode.node.capacity.cpus}
    return [vnode for vnode in own if vnode.node.capacity.cpus or vnode.host not in working]


def _partition(record: Record) -> str:
    return record.get("partition", "pbs-default")


def _provides(vnode: Record, resource: str, wanted: str) -> bool:
    available = vnode.names(f"resources_available.{resource}")
    if wanted.lower() in ("true", "false"):
        return (wanted.lower() == "true") == vnode.is_true(f"resources_available.{resource}")
    return wanted in available


def _torque_nodes(queue: Record, server: Record, vnodes: Sequence[Vnode]) -> list[Vnode]:
    key = "resources_default.neednodes"
    needed = {name for name in queue.get(key, server.get(key, "")).split(":") if name and not name.isdigit()}
    nodes = [vnode for vnode in vnodes if needed <= vnode.node.properties | {vnode.host}]
    # Maui and Moab take a list of submit hosts that is switched off for the queue's own hosts.
    listed = [] if queue.is_true("acl_host_enable") else queue.names("acl_hosts")
    if not listed:
        return nodes
    names = {name.lstrip("+") for name in listed}
    names |= {name.partition(".")[0] for name in names}
    for pattern in [name for name in names if "*" in name and name != "*"]:
        names.update(fnmatch.filter((vnode.host for vnode in nodes), pattern))
    return [vnode for vnode in nodes if vnode.host in names or vnode.host.partition(".")[0] in names]
