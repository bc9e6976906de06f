"""The figures of a GLUE 2 share. None marks an attribute that must not be published."""

from collections.abc import Sequence
from typing import Optional

from glue_provider.config import Ce, QueueOverride
from glue_provider.glue import dirac
from glue_provider.glue.values import Attributes, prefixed
from glue_provider.model import UNLIMITED, Limits, first_number
from glue_provider.site.view import JobCounts, Offer, QueueView


def state(offer: Offer) -> Attributes:
    attributes = prefixed(
        "GLUE2ComputingShare",
        ServingState=offer.status.value.lower(),
        EstimatedAverageWaitingTime=offer.estimated_wait,
        EstimatedWorstWaitingTime=offer.worst_wait,
        FreeSlots=offer.free_slots,
        UsedSlots=offer.jobs.used_slots,
        RequestedSlots=offer.jobs.requested_slots,
    )
    return {**attributes, **job_counts("GLUE2ComputingShare", offer.jobs)}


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
    # Schedulers limit the CPU time of a whole job. Without a limit, one slot can use as much as the wall time.
    cpu_time = dirac.safe_cpu_time(first_number(limits.cpu_time, limits.wall_time), ce)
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
