"""What a new job gets from Torque, and the nodes that it may use."""

import fnmatch
import math
from collections.abc import Sequence

from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.jobs.sizes import TorqueNodeRequest, memory_per_slot, node_requests
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, SourcedResources, VnodeSharing
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.nodesets import short_name
from glue_provider.common.text import excerpt
from glue_provider.model import CPUS, GPUS, MEMORY, Doubt, JobRequest

_TYPES_OF_THE_JOB = frozenset({"batch", "rerunable", "fault_intolerant"})  # for disallowed_types


def torque_demand(queue: PbsRecord, asked: JobRequest, setup: PbsSetup) -> PbsDemand:
    server = setup.server
    job = SourcedResources.asked(asked)
    if "ncpus" in job.values:
        job.add({"procct": job.values["ncpus"], "nodect": "1"}, job.sources["ncpus"])
    # The server holds only what a job asks for against the limits, and then adds the defaults.
    refusal = job.breach(queue, server) or _why_refused(queue)
    job.add(queue.under("resources_default"), f"queue {queue.name}'s resources_default")
    job.add(server.under("resources_default"), "the server's resources_default")
    wanted, doubts = _nodes_wanted(job, asked)
    chunk = {CPUS: wanted.slots_each, MEMORY: _memory_for(job.values, wanted), GPUS: wanted.gpus_each}
    totals = {"procct": wanted.nodes * wanted.slots_each, "nodect": wanted.nodes}
    job.add({name: str(total) for name, total in totals.items()}, "its request for nodes")
    if not refusal and queue.is_true("enabled") and (breach := job.breach(queue, server)):
        doubts.append(
            Doubt(f"{breach} (Torque accepts such a job, but its scheduler may hold it)", "resources_default")
        )
    is_exclusive = job.values.get("naccesspolicy", "").lower() in ("singlejob", "singletask", "singleuser")
    return PbsDemand(
        resources=job.values,
        chunk={resource: amount for resource, amount in chunk.items() if amount},
        labels={},
        on_gpu_hosts=any(each.gpus_each for each in node_requests(job.values.get("nodes", ""))),
        pieces=wanted.nodes,
        one_piece_per_host=wanted.nodes > 1 and "procs" not in job.values,
        sharing=VnodeSharing.OWN_HOST
        if is_exclusive or server.is_true("job_exclusive_on_use")
        else VnodeSharing.SHARED,
        refusal=refusal,
        doubts=(*doubts, *job.doubts()),
    )


def torque_vnodes(queue: PbsRecord, demand: PbsDemand, setup: PbsSetup) -> list[Vnode]:
    chosen = list(setup.vnodes)
    features = ":".join([*queue.names("features_required"), demand.resources.get("feature", "")])
    for request in (demand.resources.get("neednodes", ""), demand.resources.get("nodes", ""), features):
        choices = [part.names for part in node_requests(request)]
        if any(choices):
            chosen = [each for each in chosen if any(names - {each.host} <= each.node.properties for names in choices)]
    if demand.on_gpu_hosts:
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


def _nodes_wanted(job: SourcedResources, asked: JobRequest) -> tuple[TorqueNodeRequest, list[Doubt]]:
    first, *others = node_requests(job.values.get("nodes", "1")) or node_requests("1")
    doubts = []
    if asked.cpus:
        first = first._replace(nodes=1, slots_each=asked.cpus)
    elif others:
        doubts.append(Doubt(f"{job.sources['nodes']} sets nodes to {excerpt(job.values['nodes'])}", "nodes"))
    elif (procs := number(job.values.get("procs", "")) or 0) > first.nodes * first.slots_each:
        first = first._replace(nodes=procs, slots_each=1)
    elif first.nodes == 1:
        first = first._replace(slots_each=max(first.slots_each, number(job.values.get("ncpus", "")) or 1))
    return first if asked.gpus is None else first._replace(gpus_each=asked.gpus), doubts


def _memory_for(values: ResourceList, wanted: TorqueNodeRequest) -> int:
    per_slot = memory_per_slot(values.get("mem", ""), values.get("pmem", ""), wanted.nodes * wanted.slots_each)
    return math.ceil(per_slot * wanted.slots_each)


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
