"""The slots that each host offers to a queue, under the queue's JL/H and JL/P and the limits on users there."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from glue_provider.backends.lsf.commands import name_lists
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.busers import STARTED_SLOTS
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.reference_job.conditions import could_ever_suit
from glue_provider.model import Cap, Capacity, Node, Scope


class SlotsOnHost(NamedTuple):
    """The slots that one queue may have on one host."""

    slots: int
    left: int


def hosts_of(queue: LsfQueue, cluster: LsfCluster) -> list[LsfHost]:
    names = name_lists.resolve(queue.words("HOSTS"), cluster.host_groups).among(cluster.hosts)
    return list(could_ever_suit((cluster.hosts[name] for name in names), queue, cluster))


def allowances(queue: LsfQueue, hosts: Sequence[LsfHost], cluster: LsfCluster) -> dict[str, SlotsOnHost]:
    if not queue.limits_each_host:
        return {host.name: SlotsOnHost(host.slots, host.slots) for host in hosts}
    # bqueues can count slots that bjobs hides, shows under a group's name, or no longer has. Each of them can
    # cost one free slot, on any host that has other slots in use.
    unlocated = max(queue.use.started - cluster.host_use.located[queue.name], 0) if queue.use else 0
    found = {}
    for host in hosts:
        slots = _slots_allowed(queue, host)
        own = min(cluster.host_use.by_queue[queue.name][host.name], host.batch.taken)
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
        slots = min(slots, _slots_for(queue.slots_per_cpu, host))
    return slots


def _slots_for(per_cpu: float, host: LsfHost) -> int:
    return math.ceil(round(per_cpu * host.processors, 6))


def capacities(allowed: Mapping[str, SlotsOnHost], nodes: Mapping[str, Node]) -> dict[str, Capacity]:
    found = {}
    for name, (slots, left) in allowed.items():
        whole = nodes[name].capacity
        found[name] = Capacity(whole.cpus, whole.free_cpus, slots, min(whole.free_slots, left))
    return found


def caps_on(host: LsfHost, cluster: LsfCluster, span: int) -> Iterator[Cap]:
    """The host's JL/U, and the JL/P of users and groups. One that is below `span` lets nothing start."""
    used_by: Mapping[str, int] = cluster.host_use.by_host.get(host.name, {})
    if host.batch.slots_per_user is not None:
        slots = host.batch.slots_per_user if host.batch.slots_per_user >= span else 0
        yield Cap(Scope.USER, STARTED_SLOTS, slots, f"host {host.name}", "JL/U", used_by=used_by)
    for limit in cluster.per_cpu_limits:
        slots = _slots_for(limit.amount, host) if limit.amount * host.processors >= span else 0
        if slots < host.slots:
            yield limit.cap(slots, f"slots on {host.name} (JL/P {limit.amount:g})", used_by)


def is_too_small(queue: LsfQueue, host: LsfHost, span: int) -> bool:
    """Whether the host, or a limit of the queue, has fewer than `span` slots. Here JL/P is not rounded up."""
    per_cpu = None if queue.slots_per_cpu is None else queue.slots_per_cpu * host.processors
    limits = (host.slots, per_cpu, queue.slots_per_host, queue.limits.running_jobs, queue.limits.user_running_jobs)
    return any(limit < span for limit in limits if isinstance(limit, (int, float)))
