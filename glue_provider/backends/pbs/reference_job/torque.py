"""Torque 2.5 to 6. It leaves reservations, and much of the policy, to Maui or Moab, which we do not ask."""

import fnmatch
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import records as listing
from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import Attributes
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.nodes import vnodes as nodes
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.queues import access
from glue_provider.backends.pbs.queues.access import AclReader
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, SourcedResources, VnodeSharing
from glue_provider.backends.pbs.settings.schedulers import PbsSchedulers
from glue_provider.backends.pbs.settings.setup import Access, Dialect, JobListing, PbsSetup
from glue_provider.backends.shared.notices import Notices
from glue_provider.backends.shared.units import count, load_average
from glue_provider.common.nodesets import expand, range_size
from glue_provider.common.text import excerpt
from glue_provider.model import (
    CPUS,
    GPUS,
    MEMORY,
    AccessList,
    Amounts,
    Capacity,
    Doubt,
    Hardware,
    JobRequest,
    Load,
    Node,
    NodeState,
)
from glue_provider.runner import Runner

GPU_MODEL = re.compile(r"gpu_product_name=([^;,]+)")
# `physmem=16384000kb` in the MoM's status line. A message there can hold commas and equals signs.
_STATUS_ITEM = re.compile(r"(?:^|,)(ncpus|physmem|totmem|uname|loadave)=([^,]*)")
_SLOTS_OF_JOB = re.compile(r"(?:^|,) *(\d+(?:[-,]\d+)*)/([^,]*)")  # `0-1,3-4/4.server` in a node's `jobs`
_SLOTS_ON_HOST = re.compile(r"([^+/]{1,255})/([0-9]{1,6}(?:[-,][0-9]{1,6})*)")  # `wn1/0-1,3-4` in `exec_host`
_TYPES_OF_THE_JOB = frozenset({"batch", "rerunable", "fault_intolerant"})  # for disallowed_types

_slots_in = lru_cache(maxsize=4096)(range_size)  # all nodes number their slots alike


class _NodeRequest(NamedTuple):
    """One part of a request such as `2:ppn=4:gpus=1:fast+wn5:ppn=8#shared`."""

    nodes: int
    slots_each: int
    gpus_each: int
    names: frozenset[str]  # of properties, or of a node


class Torque(Dialect):
    product = "torque"
    job_listing = JobListing(("qstat", "-f", "-1", "-t"), escapes_text=False)
    node_command = ("pbsnodes", "-a")
    forgeable_groups = ("group_list",)
    nodes_show_their_use = False

    def vnode(self, record: PbsRecord) -> Vnode:
        jobs: Counter[str] = Counter()
        for slots, job in _SLOTS_OF_JOB.findall(record.get("jobs", "")):
            jobs[listing.short_id(job)] += _slots_in(slots)
        node = _node(record, used=sum(jobs.values()))
        size = {CPUS: node.capacity.slots, MEMORY: node.hardware.memory or 0, GPUS: node.hardware.gpus or 0}
        return Vnode(record.name, node, record, size, {CPUS: node.used_cpus}, jobs)

    def read_scheduling(self, runner: Runner, notices: Notices) -> PbsSchedulers:
        return PbsSchedulers(is_external=True)

    def demand(self, queue: PbsRecord, asked: JobRequest, setup: PbsSetup) -> PbsDemand:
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
            on_gpu_hosts=any(each.gpus_each for each in _node_requests(job.values.get("nodes", ""))),
            pieces=wanted.nodes,
            one_piece_per_host=wanted.nodes > 1 and "procs" not in job.values,
            sharing=VnodeSharing.OWN_HOST
            if is_exclusive or server.is_true("job_exclusive_on_use")
            else VnodeSharing.SHARED,
            refusal=refusal,
            doubts=(*doubts, *job.doubts()),
        )

    def vnodes_for(self, queue: PbsRecord, demand: PbsDemand, setup: PbsSetup) -> list[Vnode]:
        chosen = list(setup.vnodes)
        features = ":".join([*queue.names("features_required"), demand.resources.get("feature", "")])
        for request in (demand.resources.get("neednodes", ""), demand.resources.get("nodes", ""), features):
            choices = [part.names for part in _node_requests(request)]
            if any(choices):
                chosen = [
                    each for each in chosen if any(names - {each.host} <= each.node.properties for names in choices)
                ]
        if demand.on_gpu_hosts:
            chosen = [vnode for vnode in chosen if vnode.size[GPUS]]
        # Maui and Moab take a list of submit hosts that is switched off for the queue's own hosts.
        entries = [] if queue.is_true("acl_host_enable") else queue.names("acl_hosts")
        listed = _hosts_named([entry.lstrip("+") for entry in entries if entry[0] != "-"], setup.vnodes)
        # One that names no node is what it seems to be.
        return [vnode for vnode in chosen if vnode.host in listed] if listed else chosen

    def names_host(self, entry: str, host: str) -> bool:
        """An entry can have wildcards and ranges anywhere, as in `ce[01-04].*`."""
        try:
            return any(fnmatch.fnmatchcase(host, pattern) for pattern in expand(entry))
        except ValueError:
            return False

    def server_access(self, setup: PbsSetup, reader: AclReader) -> Access:
        """The server also trusts its nodes and the hosts in files that we cannot read."""
        server = setup.server
        trusted = [server.name, *server.names("submit_hosts")]
        for gateway in reader.refused_gateways(server):
            if not any(reader.names_host(entry, gateway) for entry in trusted):
                return Access([], [Doubt(f"the server's acl_hosts does not name the gateway {gateway}", "acl_hosts")])
        return Access([], [])

    def people_lists(self, queue: PbsRecord, server: PbsRecord, reader: AclReader) -> list[AccessList]:
        def is_set(setting: str) -> bool:
            return (queue if setting in queue else server).is_true(setting)

        lists = [reader.users(queue)] if queue.is_true("acl_user_enable") else []
        if queue.is_true("acl_group_enable"):
            lists.append(reader.groups(queue, any_group_counts=is_set("acl_group_sloppy")))
        return [access.either(*lists)] if len(lists) == 2 and is_set("acl_logic_or") else lists

    def is_counted_by_server(self, job: str, has_started: bool) -> bool:
        return True

    def size_of(self, job: Attributes) -> Amounts:
        if "exec_host" in job and job["job_state"] in "RESU":
            return {CPUS: sum(_slots_by_host(job["exec_host"]).values()) or 1, GPUS: len(_hosts_of_gpus(job))}
        return _size_asked(
            job.get("Resource_List.nodes", ""), job.get("Resource_List.procs", ""), job.get("Resource_List.ncpus", "")
        )

    def use_of_nodes(self, job: Attributes) -> Mapping[str, Amounts]:
        mem, pmem = job.get("Resource_List.mem"), job.get("Resource_List.pmem")
        if mem is None and pmem is None and "exec_gpus" not in job:
            return {}
        slots = _slots_by_host(job.get("exec_host", ""))
        memory_each = _memory_per_slot(mem or "", pmem or "", sum(slots.values()))
        use = {host: {MEMORY: math.ceil(memory_each * own), GPUS: 0} for host, own in slots.items()}
        for host in _hosts_of_gpus(job):
            use.setdefault(host, {MEMORY: 0, GPUS: 0})[GPUS] += 1
        return use


def status_items(status: str) -> dict[str, str]:
    return dict(_STATUS_ITEM.findall(status))


def _node(record: PbsRecord, used: int) -> Node:
    state = nodes.state_of(record)
    status = status_items(record.get("status", ""))
    slots = count(record["np"])
    measured = listing.number(status.get("ncpus", "")) or 0
    cpus = min(slots, measured) if measured > 0 else slots
    memory, virtual = (_reported_size(status.get(key, "")) for key in ("physmem", "totmem"))
    models = GPU_MODEL.findall(record.get("gpu_status", ""))
    if nodes.takes_more_work(record):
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
            architecture=nodes.architecture_in(status.get("uname", "")),
            os_family="linux" if status.get("uname", "").startswith("Linux") else None,
            gpus=count(record.get("gpus", "0")),
            gpu_models=tuple((model, models.count(model)) for model in sorted(set(models))),
        ),
        used_cpus=used,
        # A node that is down keeps its last status line.
        load=Load() if state is NodeState.DOWN else Load(last_1=load_average(status.get("loadave", ""))),
        properties=frozenset(record.names("properties")),
        reason=nodes.reason_for(record, state),
    )


def _reported_size(text: str) -> Optional[int]:
    """A MoM that cannot measure something reports `? ` and an error number."""
    try:
        return resources.size(text) or None
    except ValueError:
        return None


def _why_refused(queue: PbsRecord) -> str:
    if types := _TYPES_OF_THE_JOB.intersection(queue.names("disallowed_types")):
        return f"queue {queue.name} has disallowed_types = {min(types)}"
    return f"queue {queue.name} has ghost_queue = True" if queue.is_true("ghost_queue") else ""


@lru_cache(maxsize=1024)
def _node_requests(text: str) -> tuple[_NodeRequest, ...]:
    requests = []
    for part in filter(None, text.partition("#")[0].split("+")):
        words = part.split(":")
        settings = resources.settings_in(part)
        names = {word for word in words if word and "=" not in word and not word.isdigit()}
        figures = [listing.number(each) or 0 for each in (words[0], settings.get("ppn", ""), settings.get("gpus", ""))]
        if figures[2]:  # the GPUs' mode can follow their number
            names -= {"shared", "default", "exclusive", "exclusive_process", "exclusive_thread", "reseterr"}
        requests.append(_NodeRequest(max(figures[0], 1), max(figures[1], 1), max(figures[2], 0), frozenset(names)))
    return tuple(requests)


@lru_cache(maxsize=1024)
def _size_asked(nodes: str, procs: str, ncpus: str) -> Amounts:
    requests = _node_requests(nodes)
    slots = sum(each.nodes * each.slots_each for each in requests)
    return {
        CPUS: max(slots, listing.number(procs) or 1, listing.number(ncpus) or 1),
        GPUS: sum(each.nodes * each.gpus_each for each in requests),
    }


def _nodes_wanted(job: SourcedResources, asked: JobRequest) -> tuple[_NodeRequest, list[Doubt]]:
    first, *others = _node_requests(job.values.get("nodes", "1")) or _node_requests("1")
    doubts = []
    if asked.cpus:
        first = first._replace(nodes=1, slots_each=asked.cpus)
    elif others:
        doubts.append(Doubt(f"{job.sources['nodes']} sets nodes to {excerpt(job.values['nodes'])}", "nodes"))
    elif (procs := listing.number(job.values.get("procs", "")) or 0) > first.nodes * first.slots_each:
        first = first._replace(nodes=procs, slots_each=1)
    elif first.nodes == 1:
        first = first._replace(slots_each=max(first.slots_each, listing.number(job.values.get("ncpus", "")) or 1))
    return first if asked.gpus is None else first._replace(gpus_each=asked.gpus), doubts


def _memory_for(values: ResourceList, wanted: _NodeRequest) -> int:
    per_slot = _memory_per_slot(values.get("mem", ""), values.get("pmem", ""), wanted.nodes * wanted.slots_each)
    return math.ceil(per_slot * wanted.slots_each)


def _memory_per_slot(mem: str, pmem: str, slots: int) -> float:
    """`mem` is for the whole job, and `pmem` for each of its processes."""
    whole, each = resources.quantity("mem", mem), resources.quantity("pmem", pmem)
    return max(whole.amount / max(slots, 1) if whole else 0, each.amount if each else 0)


@lru_cache(maxsize=1)  # a job's size and its use of nodes both need it
def _slots_by_host(exec_host: str) -> Mapping[str, int]:
    slots: dict[str, int] = {}
    for part in exec_host.split("+"):
        if match := _SLOTS_ON_HOST.fullmatch(part):
            try:
                slots[match[1]] = slots.get(match[1], 0) + _slots_in(match[2])
            except ValueError:  # a range that runs backwards is a user's imitation
                continue
    return slots


def _hosts_of_gpus(job: Attributes) -> list[str]:
    """A host for each GPU, from `gpu01-gpu/0+gpu01-gpu/1`."""
    if "exec_gpus" not in job:
        return []
    return [part.rpartition("-gpu/")[0] for part in job["exec_gpus"].split("+") if part]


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
