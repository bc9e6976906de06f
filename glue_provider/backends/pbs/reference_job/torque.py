"""What a new job gets from Torque, and the nodes that it may use."""

import fnmatch
import math
from collections.abc import Iterator, Sequence

from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.jobs.sizes import TorqueNodeRequest, memory_per_slot, node_requests, slots_in
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.reference_job.demand import (
    NodeWishes,
    PbsDemand,
    SourcedResources,
    VnodeSharing,
    with_like_pieces,
)
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.nodesets import short_name
from glue_provider.model import CPUS, GPUS, MEMORY, Doubt, JobRequest

_TYPES_OF_THE_JOB = frozenset({"batch", "rerunable", "fault_intolerant"})  # for disallowed_types
EXCLUSIVE_POLICIES = frozenset({"singlejob", "singletask", "singleuser", "singlegroup", "singleaccount", "uniqueuser"})


def torque_demand(queue: PbsRecord, asked: JobRequest, setup: PbsSetup) -> PbsDemand:
    server = setup.server
    job = SourcedResources.asked(asked)
    if asked.options:
        _add_totals(job, nodes_asked(job.values))
    elif asked.cpus:
        job.add({"procct": str(asked.cpus), "nodect": "1"}, job.sources["ncpus"])
    # The server holds only what a job asks for against the limits, and then adds the defaults.
    refusal = job.breach(queue, server) or _why_refused(queue)
    job.add(queue.under("resources_default"), f"queue {queue.name}'s resources_default")
    job.add(server.under("resources_default"), "the server's resources_default")
    requests = nodes_asked(job.values) if asked.options else _as_configured(nodes_asked(job.values), asked)
    parts, doubts = torque_parts(requests, job.values, server), []
    like = with_like_pieces(parts)
    if like is None:
        like = parts[0]
        doubts.append(Doubt(f"{job.sources['nodes']} asks for different kinds of node", "nodes"))
    _add_totals(job, requests)
    if not refusal and queue.is_true("enabled") and (breach := job.breach(queue, server)):
        doubts.append(
            Doubt(f"{breach} (Torque accepts such a job, but its scheduler may hold it)", "resources_default")
        )
    return like._replace(
        resources=job.values,
        of_nodes=NodeWishes(
            specs=tuple(job.values.get(name, "") for name in ("neednodes", "nodes", "feature")),
            on_gpu_hosts=any(each.gpus_each for each in node_requests(job.values.get("nodes", ""))),
        ),
        one_piece_per_host=like.pieces > 1 and "procs" not in job.values,
        wants=tuple(_wanted_of_nodes(job.values, setup)),
        refusal=refusal,
        doubts=(*doubts, *job.doubts()),
    )


def nodes_asked(asked: ResourceList) -> Sequence[TorqueNodeRequest]:
    """By `nodes`, unless `procs` or `ncpus` asks for more. A job's `procs` can run anywhere."""
    requests = node_requests(asked.get("nodes", "1")) or node_requests("1")
    procs, cpus = (number(asked.get(name, "")) or 0 for name in ("procs", "ncpus"))
    if max(procs, cpus) <= slots_in(requests):
        return requests
    nodes, slots = (procs, 1) if procs >= cpus else (1, cpus)
    return [requests[0]._replace(nodes=nodes, slots_each=slots)]


def torque_parts(requests: Sequence[TorqueNodeRequest], asked: ResourceList, server: PbsRecord) -> list[PbsDemand]:
    memory = memory_per_slot(asked.get("mem", ""), asked.get("pmem", ""), slots_in(requests))
    parts = []
    for each in requests:
        chunk = {CPUS: each.slots_each, MEMORY: math.ceil(memory * each.slots_each), GPUS: each.gpus_each}
        parts.append(
            PbsDemand(
                resources={},
                chunk={resource: amount for resource, amount in chunk.items() if amount},
                of_nodes=NodeWishes(specs=(":".join(sorted(each.names)),)),
                pieces=each.nodes,
                sharing=VnodeSharing.OWN_HOST if takes_whole_nodes(asked, server) else VnodeSharing.SHARED,
            )
        )
    return parts


def takes_whole_nodes(asked: ResourceList, server: PbsRecord) -> bool:
    """At worst, for a policy such as `singleuser`."""
    return asked.get("naccesspolicy", "").lower() in EXCLUSIVE_POLICIES or server.is_true("job_exclusive_on_use")


def torque_vnodes(queue: PbsRecord, wishes: NodeWishes, setup: PbsSetup) -> list[Vnode]:
    chosen = list(setup.vnodes)
    for request in (*wishes.specs, ":".join(queue.names("features_required"))):
        choices = [part.names for part in node_requests(request)]
        if any(choices):
            chosen = [each for each in chosen if any(names - {each.host} <= each.node.properties for names in choices)]
    if wishes.on_gpu_hosts:
        chosen = [vnode for vnode in chosen if vnode.size[GPUS]]
    # Maui and Moab take a list of submit hosts that is switched off for the queue's own hosts.
    entries = [] if queue.is_true("acl_host_enable") else queue.names("acl_hosts")
    listed = _hosts_named([entry.lstrip("+") for entry in entries if entry[0] != "-"], setup.vnodes)
    # One that names no node is what it seems to be.
    return [vnode for vnode in chosen if vnode.host in listed] if listed else chosen


def _why_refused(queue: PbsRecord) -> str:
    if types := _TYPES_OF_THE_JOB.intersection(queue.names("disallowed_types")):
        return f"queue {queue.name} has disallowed_types = {min(types)}"
    return f"queue {queue.name} has ghost_queue = True" if queue.is_true("ghost_queue") else ""


def _as_configured(requests: Sequence[TorqueNodeRequest], asked: JobRequest) -> Sequence[TorqueNodeRequest]:
    if asked.cpus:
        requests = [requests[0]._replace(nodes=1, slots_each=asked.cpus)]
    return requests if asked.gpus is None else [each._replace(gpus_each=asked.gpus) for each in requests]


def _add_totals(job: SourcedResources, requests: Sequence[TorqueNodeRequest]) -> None:
    nodes = sum(each.nodes for each in node_requests(job.values.get("nodes", ""))) or 1
    job.add({"procct": str(slots_in(requests)), "nodect": str(nodes)}, "its request for nodes")


def _wanted_of_nodes(asked: ResourceList, setup: PbsSetup) -> Iterator[str]:
    """A user can have typed a name, so it is shown only if a node has it."""
    texts = (asked.get(resource, "") for resource in ("nodes", "feature"))
    for name in sorted({name for text in texts for each in node_requests(text) for name in each.names}):
        if any(name in vnode.node.properties for vnode in setup.vnodes):
            yield f"property {name}"
        else:
            yield f"node {name}" if any(name == vnode.host for vnode in setup.vnodes) else "a property that no node has"


def _hosts_named(entries: list[str], vnodes: Sequence[Vnode]) -> set[str]:
    """Either side can leave out the domain."""
    if not entries:
        return set()
    hosts = [vnode.host for vnode in vnodes]
    names = {entry.lower() for entry in entries}
    short = {short_name(name) for name in names}
    named = {host for host in hosts if host.lower() in names or host.lower() in short}
    named.update(host for host in hosts if short_name(host) in names)
    return named.union(*(fnmatch.filter(hosts, entry) for entry in entries if "*" in entry))
