"""The figures of a GLUE 2 share. None marks an attribute that must not be published."""

from collections.abc import Sequence
from typing import Optional

from glue_provider.config import Ce, QueueOverride
from glue_provider.glue import dirac
from glue_provider.glue.values import Attributes, Fields, prefixed
from glue_provider.model import UNLIMITED, Limits, first_number
from glue_provider.site.view import JobCounts, JobSummary, Offer, QueueView


def state(offer: Offer) -> Attributes:
    free_slots = _free_slots(offer)
    attributes = prefixed(
        "GLUE2ComputingShare",
        ServingState=offer.status.value.lower(),
        EstimatedAverageWaitingTime=offer.estimated_wait,
        EstimatedWorstWaitingTime=offer.worst_wait,
        FreeSlots=free_slots,
        FreeSlotsWithDuration=_with_duration(free_slots, offer),
        UsedSlots=offer.jobs.used_slots,
        RequestedSlots=offer.jobs.requested_slots,
        LocalRunningJobs=offer.jobs.local_running,
        LocalWaitingJobs=offer.jobs.local_waiting,
    )
    return {**attributes, **job_counts("GLUE2ComputingShare", offer.jobs)}


def _free_slots(offer: Offer) -> Optional[int]:
    """The slots of the reference jobs that would start."""
    if not offer.free_slots:
        return offer.free_slots
    return offer.free_slots * offer.job.cpus if offer.job and offer.job.cpus else None


def _with_duration(slots: Optional[int], offer: Offer) -> Optional[str]:
    """Room was found for as long as the reference job lasts. Readers take slots without a time to have no limit."""
    if not slots:
        return None if slots is None else "0"
    longest = first_number(offer.limits.wall_time)
    asked = offer.job.wall_time if offer.job else None
    seconds = _at_most(asked or longest, longest)
    if seconds is not None:
        return f"{slots}:{seconds}"
    return str(slots) if offer.limits.wall_time is UNLIMITED else None


def reference_job_info(job: Optional[JobSummary]) -> Fields:
    """For OtherInfo. With it, a reader can turn the free slots into jobs."""
    return {
        "ReferenceJobCPUs": job.cpus if job else None,
        "ReferenceJobMemoryMB": job.memory if job else None,
        "ReferenceJobGPUs": job.gpus if job else None,
        "ReferenceJobWallTime": job.wall_time if job else None,
    }


def queue_policy(queue: QueueView) -> Attributes:
    """What is the same for all VOs, and only some schedulers show."""
    order = queue.scheduling_policy
    return prefixed("GLUE2ComputingShare", MinWallTime=queue.min_wall_time, SchedulingPolicy=order and order.value)


def job_counts(prefix: str, jobs: JobCounts) -> Attributes:
    running, waiting = jobs.running, jobs.waiting
    total = (
        None
        if running is None or waiting is None
        else running + waiting + (jobs.suspended or 0) + (jobs.in_gateway or 0)
    )
    return prefixed(
        prefix,
        TotalJobs=total,
        RunningJobs=running,
        WaitingJobs=waiting,
        SuspendedJobs=jobs.suspended,
        PreLRMSWaitingJobs=jobs.in_gateway,
    )


def policy(limits: Limits, queue: QueueView, ce: Ce) -> Attributes:
    """Readers replace a missing CPU time or job size by a small default, so those get their natural bounds."""
    # Schedulers limit the CPU time of a whole job. One slot can have all of that, but no more than the wall time.
    of_one_slot = _at_most(first_number(limits.cpu_time, limits.wall_time), first_number(limits.wall_time))
    cpu_time = dirac.safe_cpu_time(of_one_slot, ce)
    default_cpu_time = first_number(limits.default_cpu_time, limits.default_wall_time)
    return prefixed(
        "GLUE2ComputingShare",
        MaxWallTime=first_number(limits.wall_time),
        MaxMultiSlotWallTime=first_number(limits.wall_time),
        DefaultWallTime=first_number(limits.default_wall_time),
        MaxCPUTime=cpu_time,
        MaxTotalCPUTime=first_number(limits.cpu_time),
        DefaultCPUTime=_at_most(default_cpu_time, cpu_time),
        MaxTotalJobs=first_number(limits.total_jobs),
        MaxRunningJobs=first_number(limits.running_jobs),
        MaxWaitingJobs=first_number(limits.waiting_jobs),
        MaxUserRunningJobs=first_number(limits.user_running_jobs),
        MaxSlotsPerJob=(queue.slots or None) if limits.job_slots is UNLIMITED else first_number(limits.job_slots),
        MaxMainMemory=first_number(limits.memory),
        MaxVirtualMemory=first_number(limits.virtual_memory),
        Preemption=queue.preemptable,
    )


def memory(limits: Limits, override: QueueOverride, node_sizes: Sequence[Optional[int]]) -> Attributes:
    """The figures that EGI requires and no scheduler states. `node_sizes` has each subcluster's virtual memory."""
    main, virtual = first_number(limits.memory), first_number(limits.virtual_memory)
    if limits.virtual_memory is UNLIMITED and node_sizes and all(node_sizes):
        virtual = max(size or 0 for size in (*node_sizes, main))
    guaranteed = override.guaranteed_memory_mb or (override.job and override.job.memory) or 0  # 0 promises nothing
    guaranteed_main = _at_most(_at_most(guaranteed, main), virtual)
    return prefixed(
        "GLUE2ComputingShare",
        MaxVirtualMemory=virtual,
        GuaranteedMainMemory=None if main is None else guaranteed_main,
        GuaranteedVirtualMemory=None if virtual is None else guaranteed_main,
    )


def _at_most(number: Optional[int], ceiling: Optional[int]) -> Optional[int]:
    return number if number is None or ceiling is None else min(number, ceiling)
