"""What we cannot count for one reference job, because of what it asks for."""

from collections.abc import Iterator, Mapping

from glue_provider.backends.lsf.commands import loads
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.limits.resource_limit import ResourceLimit
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import SMALLEST_USUAL_MB, UNIT_SETTING
from glue_provider.backends.lsf.reference_job.asked import USUAL_JOB, LsfAskedJob
from glue_provider.backends.lsf.reference_job.size import LsfJobSize
from glue_provider.backends.shared.doubts import doubt_about
from glue_provider.model import Doubt


def doubts_about_job(job: LsfAskedJob, size: LsfJobSize, queue: LsfQueue, cluster: LsfCluster) -> Iterator[Doubt]:
    name, settings, resources = queue.name, queue.settings, cluster.resources
    yield from (doubt for limit, doubt in doubts_of_limits(job, name, cluster) if limit.is_on_everyone)
    yield from _doubts_about_unit(job, queue, cluster)
    if job.request.gpus:
        yield Doubt(f"the reference job of queue {name} asks for GPUs", "gpus")
    # A usual job was within this limit when LSF accepted it.
    if "RESRSV_LIMIT" in settings and job.request.memory and not job.options:
        yield doubt_about(f"queue {name}", "RESRSV_LIMIT", settings["RESRSV_LIMIT"][:80])
    if size.pieces > 1 and cluster.requirements[name].wants_alike_hosts:
        yield Doubt(f"the RES_REQ of queue {name} has same[]", "RES_REQ")
    elif size.pieces > 1 and job.requirements.wants_alike_hosts:
        yield Doubt(f"a usual job in queue {name} has a need for hosts that are alike", USUAL_JOB)
    if size.pieces > 1 and "HOSTLIMIT_PER_JOB" in {*settings, *queue.job_limits.other_names}:
        yield doubt_about(f"queue {name}", "HOSTLIMIT_PER_JOB", "")
    if resources.pools is None and not size.reserved.keys() <= loads.BUILT_IN:
        yield Doubt(f"jobs in {name} reserve a resource that hosts may share", "RES_REQ")
    watched = {*job.requirements.selection.names, *queue.thresholds} - size.reserved.keys()
    pooled = {pool.name for pool in resources.pools or ()}
    for resource in sorted(watched & pooled & cluster.contested_resources):
        yield Doubt(f"jobs in {name} have a condition on {resource}, which waiting jobs reserve", "RES_REQ")
    if job.options:
        yield from (Doubt(f"a usual job in queue {name} has {what}", USUAL_JOB) for what in job.options.uncounted)
        if size.reserved and not resources.by_host:
            yield Doubt("only `bhosts -l` shows what the running jobs have reserved")


def doubts_of_limits(job: LsfAskedJob, queue: str, cluster: LsfCluster) -> Iterator[tuple[ResourceLimit, Doubt]]:
    project = job.project if job.options else None
    return cluster.lsb_resources.doubts(queue, job.hosts, job.requirements.reserved, project)


def _doubts_about_unit(job: LsfAskedJob, queue: LsfQueue, cluster: LsfCluster) -> Iterator[Doubt]:
    """No command shows the unit of `rusage[mem=4]`. A small number that the hosts could hold in GB may be GB."""
    if not cluster.unit.is_assumed:
        return
    sizes: Mapping[float, str] = dict.fromkeys(job.requirements.bare_sizes, f"the RES_REQ of queue {queue.name}")
    if job.options and job.request.memory and cluster.job_unit.is_assumed:
        sizes = {job.request.memory: f"a usual job in queue {queue.name}", **sizes}
    small = [size for size in sizes if 0 < size < SMALLEST_USUAL_MB]
    memories = (cluster.hosts[name].static.hardware.memory or 0 for name in job.hosts)
    if small and min(small) * 1024 <= max(memories, default=0):
        cause = f"the size {min(small):g} in {sizes[min(small)]} may not be in MB"
        yield Doubt(f"{cause} (batch.env can give {UNIT_SETTING})", UNIT_SETTING)
