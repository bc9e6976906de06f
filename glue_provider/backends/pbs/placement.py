"""Which vnodes a queue's jobs can run on."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from glue_provider.backends.pbs.listing import Record
from glue_provider.backends.pbs.nodes import Vnode, combined
from glue_provider.model import Capacity

_AMOUNT = re.compile(r"[\d.:]+(?:[kmgtp]?[bw])?", re.IGNORECASE)


def offers(queue: Record, server: Record, vnodes: Sequence[Vnode], torque: bool) -> dict[str, Capacity]:
    return _by_host(_torque_nodes(queue, server, vnodes) if torque else _openpbs_vnodes(queue, server, vnodes))


def reserved(names: Sequence[str], vnodes: Sequence[Vnode]) -> dict[str, Capacity]:
    """A reservation's vnodes. What is free on them lies outside the reservation."""
    wanted = set(names)
    hosts = _by_host(vnode for vnode in vnodes if vnode.record.name in wanted)
    return {host: capacity._replace(free_cpus=0, free_slots=0) for host, capacity in hosts.items()}


def _by_host(vnodes: Iterable[Vnode]) -> dict[str, Capacity]:
    parts: dict[str, list[Capacity]] = {}
    for vnode in vnodes:
        parts.setdefault(vnode.host, []).append(vnode.node.capacity)
    return {host: combined(capacities) for host, capacities in parts.items()}


def _openpbs_vnodes(queue: Record, server: Record, vnodes: Sequence[Vnode]) -> list[Vnode]:
    own = [vnode for vnode in vnodes if vnode.record.get("queue") == queue.name]
    if not own and not queue.is_true("hasnodes"):
        own = [vnode for vnode in vnodes if "queue" not in vnode.record]
    partition = _partition(queue)
    own = [vnode for vnode in own if _partition(vnode.record) == partition]
    for resource, value in _chunk(queue, server, vnodes).items():
        if resource == "ngpus" and value != "0":
            with_gpus = {vnode.host for vnode in vnodes if vnode.node.hardware.gpus}
            own = [vnode for vnode in own if vnode.host in with_gpus]
        elif resource.lower() == "qlist" or not _AMOUNT.fullmatch(value):
            own = [vnode for vnode in own if _provides(vnode.record, resource, value)]
    # A parent without CPUs matches any queue that asks for nothing, and does not make its host a member.
    working = {vnode.host for vnode in vnodes if vnode.node.capacity.cpus}
    return [vnode for vnode in own if vnode.node.capacity.cpus or vnode.host not in working]


def _chunk(queue: Record, server: Record, vnodes: Sequence[Vnode]) -> dict[str, str]:
    """What a job that selects nothing asks of a vnode."""

    def under(prefix: str, record: Record) -> dict[str, str]:
        return {key.removeprefix(prefix): value for key, value in record.items() if key.startswith(prefix)}

    # Most job-wide defaults are no resources of vnodes.
    defaults = {
        resource: value
        for resource, value in under("resources_default.", queue).items()
        if any(f"resources_available.{resource}" in vnode.record for vnode in vnodes)
    }
    return {**under("default_chunk.", server), **defaults, **under("default_chunk.", queue)}


def _partition(record: Record) -> str:
    return record.get("partition", "pbs-default")


def _provides(vnode: Record, resource: str, wanted: str) -> bool:
    available = vnode.names(f"resources_available.{resource}")
    if wanted.lower() in ("true", "false"):
        return (wanted.lower() == "true") == vnode.is_true(f"resources_available.{resource}")
    return wanted in available


def _torque_nodes(queue: Record, server: Record, vnodes: Sequence[Vnode]) -> list[Vnode]:
    key = "resources_default.neednodes"
    # `2:ppn=4:fast#shared` needs the property `fast`.
    words = queue.get(key, server.get(key, "")).partition("#")[0].split("+")
    choices = [{word for word in part.split(":") if word and "=" not in word and not word.isdigit()} for part in words]
    nodes = [vnode for vnode in vnodes if any(each - {vnode.host} <= vnode.node.properties for each in choices)]
    # Maui and Moab take a list of submit hosts that is switched off for the queue's own hosts.
    entries = [] if queue.is_true("acl_host_enable") else queue.names("acl_hosts")
    listed = _hosts_named([entry.lstrip("+") for entry in entries if entry[0] != "-"], vnodes)
    # One that names no node is what it seems to be.
    return [vnode for vnode in nodes if vnode.host in listed] if listed else nodes


def _hosts_named(entries: list[str], vnodes: Sequence[Vnode]) -> set[str]:
    """Either side can leave out the domain."""
    if not entries:
        return set()
    hosts = [vnode.host for vnode in vnodes]
    names = {entry.lower() for entry in entries}
    short = {name.partition(".")[0] for name in names}
    named = {host for host in hosts if host.lower() in names or host.lower() in short}
    named.update(host for host in hosts if host.lower().partition(".")[0] in names)
    return named.union(*(fnmatch.filter(hosts, entry) for entry in entries if "*" in entry))
