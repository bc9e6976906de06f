"""What a reference job asks for, after LSF has merged its request with the queue's RES_REQ."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands import name_lists
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.nodes.likeness import HostLikeness
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq, Rusage
from glue_provider.backends.lsf.queues.selection import SelectCondition
from glue_provider.backends.lsf.queues.slots import SlotsOnHost, largest_job
from glue_provider.backends.lsf.reference_job.options import BsubOptions, bsub_options
from glue_provider.model import JobChoice, JobRequest

USUAL_JOB = "usual_job"  # in harmless_settings
_HOSTS_SHOWN = 5


class LsfAskedJob(NamedTuple):
    request: JobRequest
    slots: int
    requirements: ResReq
    hosts: Mapping[str, SlotsOnHost]  # those of the queue that it can use, whatever their load
    options: Optional[BsubOptions] = None  # of a usual job

    @property
    def is_exclusive(self) -> bool:
        return self.options is not None and self.options.is_exclusive

    @property
    def project(self) -> str:
        """Empty unless a limit names it."""
        return self.options.project if self.options else ""

    @property
    def condition(self) -> str:
        """As it may be shown."""
        return "the usual job's select[]" if self.options else f"select[{self.requirements.selection.text}]"


def asked_job(
    choice: JobChoice, queue: LsfQueue, slots: Mapping[str, SlotsOnHost], cluster: LsfCluster, likeness: HostLikeness
) -> LsfAskedJob:
    """`slots` has all the hosts of the queue."""
    if choice.usual:
        return _usual_job(choice.usual.request, queue, slots, cluster, likeness)
    request, requirements = choice.request, cluster.requirements[queue.name]
    if request.memory:
        requirements = replace(requirements, reserved={**requirements.reserved, "mem": Rusage(request.memory)})
    # A gateway asks for one slot, which a queue with a minimum refuses whatever its default is.
    default_slots = queue.job_limits.default_slots if queue.job_limits.minimum_slots == 1 else 1
    return LsfAskedJob(request, request.cpus or default_slots, requirements, slots)


def wants_of(job: LsfAskedJob, queue: LsfQueue, cluster: LsfCluster) -> tuple[str, ...]:
    """What a usual job adds to its queue's requirements, in the site's own names."""
    if not job.options:
        return ()
    own, of_queue = job.requirements, cluster.requirements[queue.name]
    conditions = sorted(filter(cluster.values.is_defined, own.selection.names - of_queue.selection.names - {"type"}))
    hosts = [name for name in map(name_lists.name_in, job.options.hosts) if _is_host_or_group(name, cluster)]
    wants = (
        own.span_section,
        *(f"a condition on {name}" for name in conditions),
        *(f"{each.amount:g} {name}" for name, each in sorted(own.reserved.items()) if name != "mem"),
        hosts and f"hosts {', '.join(hosts[:_HOSTS_SHOWN])}{' and others' if hosts[_HOSTS_SHOWN:] else ''}",
        job.is_exclusive and "hosts of its own",
        job.project in cluster.lsb_resources.projects and f"project {job.project}",
    )
    return tuple(each for each in wants if isinstance(each, str) and each)


def _usual_job(
    request: JobRequest, queue: LsfQueue, slots: Mapping[str, SlotsOnHost], cluster: LsfCluster, likeness: HostLikeness
) -> LsfAskedJob:
    options, values = bsub_options(request), cluster.values
    requirements = _merged(options, cluster.requirements[queue.name], cluster)
    names = name_lists.resolve(options.hosts, cluster.host_groups).among(slots) if options.hosts else slots
    hosts = {name: slots[name] for name in likeness.selectable(names, requirements.selection, values.of_submit_host)}
    size = request.cpus or 1
    if options.most_slots:  # it takes as many as it can get
        limits = (options.most_slots, largest_job(requirements, hosts, cluster), queue.limits.job_slots)
        size = max(size, min(limit for limit in limits if isinstance(limit, int)))
    return LsfAskedJob(request, size, requirements, hosts, options)


def _merged(options: BsubOptions, of_queue: ResReq, cluster: LsfCluster) -> ResReq:
    """The job has the queue's RES_REQ from when it was submitted, but that can have changed since.

    Both conditions must hold. The job's own amounts and span[] replace the queue's.
    """
    own = options.requirements
    reserved = {name: each for name, each in own.reserved.items() if cluster.values.is_defined(name)}
    if len(reserved) < len(own.reserved):
        options.uncounted.append("a resource that no command shows")
    if not all(_is_host_or_group(name_lists.name_in(word), cluster) or word == "others" for word in options.hosts):
        options.uncounted.append("hosts that no command shows")
    try:
        selection = SelectCondition(" && ".join(f"({each.selection.text or 1})" for each in (own, of_queue)))
    except ValueError:
        selection = of_queue.selection
        options.uncounted.append("a select[] that is too long")
    with_span = own if own.span_section else of_queue
    return replace(
        of_queue,
        selection=selection,
        reserved={**of_queue.reserved, **reserved},
        on_one_host=with_span.on_one_host,
        slots_per_host=with_span.slots_per_host,
        # With `select[a, b]`, all the hosts of a job must meet the same alternative.
        wants_alike_hosts=own.wants_alike_hosts or of_queue.wants_alike_hosts or "," in own.selection.text,
    )


def _is_host_or_group(name: str, cluster: LsfCluster) -> bool:
    return name in cluster.hosts or name in cluster.host_groups
