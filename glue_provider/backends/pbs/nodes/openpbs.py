"""OpenPBS and PBS Pro."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Optional

from glue_provider.backends.pbs import reservations
from glue_provider.backends.pbs.commands import records as listing
from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.job_records import Attributes
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.nodes import vnodes as nodes
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.queues.access import AclReader
from glue_provider.backends.pbs.reference_job import openpbs as chunks
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.pbs.settings import schedulers as scheduling
from glue_provider.backends.pbs.settings.schedulers import PbsSchedulers, partition_of
from glue_provider.backends.pbs.settings.setup import Access, Dialect, JobListing, PbsSetup
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import CPUS, GPUS, MEMORY, AccessList, Amounts, Capacity, Doubt, Hardware, JobRequest, Node
from glue_provider.runner import Runner

_JOB_IN_SLOT = re.compile(r"(?=[^\s,])([^\s,./]*)[^\s,]*")  # `9[2]` in `9[2].server/0`


class OpenPbs(Dialect):
    product = "pbs"
    job_listing = JobListing(("qstat", "-f", "-w", "-t"), escapes_text=True)
    node_command = ("pbsnodes", "-av")
    forgeable_groups = ("egroup", "group_list")
    nodes_show_their_use = True

    def vnode(self, record: PbsRecord) -> Vnode:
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

    def read_scheduling(self, runner: Runner, notices: Notices) -> PbsSchedulers:
        booked = runner.start("pbs_rstat", "-f", optional=True)
        # Recordings from before we asked qmgr do not hold its answers. Most sites need neither of them.
        commands = {"Sched": ("qmgr", "-c", "list sched"), "Resource": ("qmgr", "-c", "list resource")}
        outputs = {kind: runner.start(*argv, optional=True) for kind, argv in commands.items() if runner.offers(*argv)}

        def listed(kind: str, loss: str) -> Optional[list[PbsRecord]]:
            return notices.attempt(outputs[kind], loss, scheduling.read_qmgr_list, kind) if kind in outputs else None

        definitions = listed("Resource", "we guess from the nodes what kind each resource is")
        return PbsSchedulers(
            schedulers=listed("Sched", "we do not know whether the schedulers run"),
            definitions=None if definitions is None else {each.name: each for each in definitions},
            reservations=notices.attempt(booked, "reservations are unknown", reservations.read_records),
        )

    def demand(self, queue: PbsRecord, asked: JobRequest, setup: PbsSetup) -> PbsDemand:
        return chunks.demand(queue, asked, setup)

    def vnodes_for(self, queue: PbsRecord, demand: PbsDemand, setup: PbsSetup) -> list[Vnode]:
        own = [vnode for vnode in setup.vnodes if vnode.record.get("queue") == queue.name]
        if not own and not queue.is_true("hasnodes"):
            own = [vnode for vnode in setup.vnodes if "queue" not in vnode.record]
        partition = partition_of(queue)
        for resource, wanted in demand.labels.items():
            key = f"resources_available.{resource}"
            own = [vnode for vnode in own if resources.provides(vnode.record.get(key, ""), wanted)]
        own = [vnode for vnode in own if partition_of(vnode.record) == partition]
        if demand.on_gpu_hosts:
            with_gpus = {vnode.host for vnode in setup.vnodes if vnode.size.get(GPUS)}
            own = [vnode for vnode in own if vnode.host in with_gpus]
        # A parent without CPUs matches any queue that asks for nothing, and does not make its host a member.
        members = {vnode.host for vnode in own if vnode.size.get(CPUS)}
        working = {vnode.host for vnode in setup.vnodes if vnode.size.get(CPUS)}
        return [vnode for vnode in own if vnode.host in members or vnode.host not in working]

    def names_host(self, entry: str, host: str) -> bool:
        """Only a first `*` is a wildcard, as in `*.example.org`."""
        return host.endswith(entry[1:]) if entry.startswith("*") else entry == host

    def server_access(self, setup: PbsSetup, reader: AclReader) -> Access:
        server = setup.server
        refused = [gateway for gateway in reader.refused_gateways(server) if not reader.is_the_server(gateway)]
        if server.is_true("acl_host_moms_enable"):
            hosts = {vnode.host for vnode in setup.vnodes}
            refused = [gateway for gateway in refused if not any(reader.names_host(each, gateway) for each in hosts)]
        if refused and any("/" in entry for entry in server.names("acl_hosts")):
            return Access(
                [], [Doubt(f"the server's acl_hosts has subnets, and does not name {refused[0]}", "acl_hosts")]
            )
        return Access([reader.closed_to(gateway, server) for gateway in refused], [])

    def people_lists(self, queue: PbsRecord, server: PbsRecord, reader: AclReader) -> list[AccessList]:
        lists = [reader.users(queue)] if queue.is_true("acl_user_enable") else []
        if queue.is_true("acl_group_enable"):
            lists.append(reader.groups(queue, any_group_counts=True))
        return lists

    def is_counted_by_server(self, job: str, has_started: bool) -> bool:
        """An array counts as one job, and its tasks count only once they have started."""
        return has_started or "[" not in job or "[]" in job

    def size_of(self, job: Attributes) -> Amounts:
        return _size(job.get("Resource_List.ncpus", ""), job.get("Resource_List.ngpus", ""))


@lru_cache(maxsize=1024)
def _size(ncpus: str, ngpus: str) -> Amounts:
    cpus, gpus = listing.number(ncpus), listing.number(ngpus)
    return {CPUS: 1 if cpus is None else max(cpus, 0), GPUS: max(gpus or 0, 0)}


def _node(record: PbsRecord, size: Amounts, used: Amounts) -> Node:
    state = nodes.state_of(record)
    cpus, used_cpus = size.get(CPUS, 0), used.get(CPUS, 0)
    is_held_whole = used_cpus > 0 and record.get("sharing", "").startswith("force_excl")
    free = max(cpus - used_cpus, 0) if nodes.takes_more_work(record) and not is_held_whole else 0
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
            architecture=nodes.architecture_in(system),
            os_family="linux" if system.startswith("linux") else None,
            gpus=size.get(GPUS, 0),
        ),
        used_cpus=used_cpus,
        used_gpus=used.get(GPUS, 0),
        properties=frozenset(record.names("resources_available.Qlist")),
        reason=nodes.reason_for(record, state),
    )


def _slots_by_job(record: PbsRecord) -> Mapping[str, int]:
    """From `jobs = 13.server/0, 13.server/1, 9[2].server/2`."""
    return Counter(_JOB_IN_SLOT.findall(record.get("jobs", "")))
