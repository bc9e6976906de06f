"""The slots of a queue's reference job, and the resources that it reserves."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.queues.res_req import Rusage
from glue_provider.backends.lsf.reference_job.asked import LsfAskedJob


class LsfJobSize(NamedTuple):
    slots: int
    pieces: int  # each lies on one host
    piece_slots: int
    needs_distinct_hosts: bool
    span: int  # the slots that every limit must allow for the job to start; 0 if there is no such rule
    reserved: Mapping[str, Rusage]  # each with its method
    is_exclusive: bool = False
    spare_slots: int = 0  # that a host must have free besides those of a piece

    def amount(self, resource: str, slots: int) -> float:
        """What `slots` slots of one job reserve."""
        amount, per = self.reserved[resource]
        if per == "host":
            return amount * math.ceil(slots / self.piece_slots)
        return amount if per == "job" else amount * slots

    def ways_to_count(self) -> list["LsfJobSize"]:
        """Each gives a number of jobs that is certain.

        A job without span[] fills one host after the other. So at least those jobs start that would fit on one host
        each. That can be more than with a piece for each slot, which pays again for what a job takes once on a host.
        """
        if self.pieces > 1 and not self.needs_distinct_hosts:
            return [self, self._replace(pieces=1, piece_slots=self.slots)]
        return [self]


def job_size(job: LsfAskedJob, cluster: LsfCluster) -> LsfJobSize:
    slots, requirements = job.slots, job.requirements
    span = slots if requirements.on_one_host else requirements.slots_per_host or 0
    piece_slots = min(span or _slots_without_span(job), slots)
    pieces = math.ceil(slots / piece_slots)
    return LsfJobSize(
        slots=slots,
        pieces=pieces,
        piece_slots=piece_slots,
        needs_distinct_hosts=pieces > 1 and requirements.slots_per_host is not None,
        # volclava wants every limit to allow a whole span[], even for a job that is smaller than the ptile.
        span=0 if cluster.product.is_ibm else span,
        reserved=cluster.reserving.applied_to(requirements.reserved),
        is_exclusive=job.is_exclusive,
        # volclava tries only as many hosts as the job needs. If none has a whole ptile free, it can pick a fuller one.
        spare_slots=span - piece_slots if span and slots > 1 and not cluster.product.is_ibm else 0,
    )


def _slots_without_span(job: LsfAskedJob) -> int:
    """Each slot can lie anywhere. But an exclusive job fills one host after the other, at worst the smallest."""
    return min((each.slots for each in job.hosts.values() if each.slots), default=1) if job.is_exclusive else 1
