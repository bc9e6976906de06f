"""A queue's hosts, and the slots that it may have on each under its JL/H and JL/P."""

from collections.abc import Mapping
from typing import NamedTuple

from glue_provider.backends.lsf.commands import name_lists
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.nodes.likeness import HostLikeness
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq
from glue_provider.model import Capacity, Node


class SlotsOnHost(NamedTuple):
    """The slots that one queue may have on one host."""

    slots: int
    left: int


def slots_of(queue: LsfQueue, cluster: LsfCluster, likeness: HostLikeness) -> dict[str, SlotsOnHost]:
    """For each host of the queue, in the order of their names."""
    names = name_lists.resolve(queue.words("HOSTS"), cluster.host_groups).among(cluster.hosts)
    names = [name for name in names if cluster.hosts[name].is_node]
    selection, values = cluster.requirements[queue.name].selection, cluster.values
    hosts = [cluster.hosts[name] for name in likeness.selectable(names, selection, values.of_submit_host)]
    if not queue.limits_each_host:
        return {host.name: SlotsOnHost(host.slots, host.slots) for host in hosts}
    # bqueues can count slots that bjobs hides, shows under a group's name, or no longer has. Each of them can
    # cost one free slot, on any host that has other slots in use.
    by_host = cluster.jobs.by_host
    unlocated = max(queue.use.started - by_host.located_slots[queue.name], 0) if queue.use else 0
    found = {}
    for host in hosts:
        slots = _slots_allowed(queue, host)
        own = min(by_host.slots_of_queue[queue.name][host.name], host.batch.taken)
        left = max(slots - own, 0)
        free = min(left, host.unused_slots)
        at_worst = max(left - min(unlocated, host.batch.taken - own), 0)
        if at_worst < free:
            unlocated -= free - at_worst
            left = at_worst
        found[host.name] = SlotsOnHost(slots, left)
    return found


def _slots_allowed(queue: LsfQueue, host: LsfHost) -> int:
    slots = host.slots
    if isinstance(queue.slots_per_host, int):
        slots = min(slots, queue.slots_per_host)
    if queue.slots_per_cpu is not None:
        slots = min(slots, host.slots_for(queue.slots_per_cpu))
    return slots


def capacities(allowed: Mapping[str, SlotsOnHost], nodes: Mapping[str, Node]) -> dict[str, Capacity]:
    found = {}
    for name, (slots, left) in allowed.items():
        whole = nodes[name].capacity
        found[name] = Capacity(whole.cpus, whole.free_cpus, slots, min(whole.free_slots, left))
    return found


def largest_job(requirements: ResReq, allowed: Mapping[str, SlotsOnHost], cluster: LsfCluster) -> int:
    """The most slots that one job could have on idle hosts."""
    sizes = []
    for name, (slots, _) in allowed.items():
        limits = (slots, cluster.hosts[name].batch.slots_per_user, requirements.slots_per_host)
        sizes.append(min(limit for limit in limits if limit is not None))
    return max(sizes, default=0) if requirements.on_one_host else sum(sizes)


def is_too_small(queue: LsfQueue, host: LsfHost, span: int) -> bool:
    """Whether the host, or a limit of the queue, has fewer than `span` slots. Here JL/P is not rounded up."""
    per_cpu = None if queue.slots_per_cpu is None else queue.slots_per_cpu * host.processors
    limits = (host.slots, per_cpu, queue.slots_per_host, queue.limits.running_jobs, queue.limits.user_running_jobs)
    return any(limit < span for limit in limits if isinstance(limit, (int, float)))
