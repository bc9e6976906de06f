"""The slots of a queue's reference job, and the resources that it reserves."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq, Rusage
from glue_provider.model import JobRequest


class LsfJobSize(NamedTuple):
    slots: int
    pieces: int  # each lies on one host
    needs_distinct_hosts: bool
    span: int  # the slots that every limit must allow for the job to start; 0 if there is no such rule
    reserved: Mapping[str, Rusage]
    reserves_per_job: bool  # where rusage[] does not say

    @property
    def piece_slots(self) -> int:
        return math.ceil(self.slots / self.pieces)

    def amount(self, resource: str, slots: int) -> float:
        """What `slots` slots of one job reserve."""
        amount, per = self.reserved[resource]
        is_per_job = per in ("job", "host") or (not per and self.reserves_per_job)
        return amount if is_per_job else amount * slots


def job_size(queue: LsfQueue, cluster: LsfCluster, asked: JobRequest) -> LsfJobSize:
    requirements, is_ibm = cluster.requirements[queue.name], cluster.product.is_ibm
    # A gateway asks for one slot, which a queue with a minimum refuses whatever its default is.
    slots = asked.cpus or (queue.job_limits.default_slots if queue.job_limits.minimum_slots == 1 else 1)
    pieces = _pieces(slots, requirements)
    span = slots if requirements.on_one_host else requirements.slots_per_host or 0
    return LsfJobSize(
        slots=slots,
        pieces=pieces,
        needs_distinct_hosts=pieces > 1 and requirements.slots_per_host is not None,
        # volclava wants every limit to allow a whole span[], even for a job that is smaller than the ptile.
        span=0 if is_ibm else span,
        reserved={**requirements.reserved, "mem": Rusage(asked.memory)} if asked.memory else requirements.reserved,
        reserves_per_job=reserves_per_job(cluster),
    )


def reserves_per_job(cluster: LsfCluster) -> bool:
    """Where we cannot tell whether each slot reserves the amount, it does."""
    return not cluster.product.is_ibm and cluster.parameters.is_on("RESOURCE_RESERVE_PER_TASK") is False


def _pieces(slots: int, requirements: ResReq) -> int:
    return 1 if requirements.on_one_host else math.ceil(slots / (requirements.slots_per_host or 1))
