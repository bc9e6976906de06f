"""The idle jobs, in groups that match alike. One job of each group is its sample, which the matcher gets."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.nodes import DISK
from glue_provider.backends.shared.tally import TallyBuilder
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts, JobKind

_MOST_SAMPLES = 2000
_MOST_SAMPLES_OF_A_USER = 100
_BITS_OF_A_RANGE = 3  # 2000 MB is in the range from 1792 to 2047


class CondorJob(NamedTuple):
    queue: str
    user: str
    group: str  # its accounting group, if the negotiator knows it
    is_own_submitter: bool  # it names no accounting group at all
    cpus: int
    gpus: int
    memory: int
    disk: int
    has_unknown_size: bool  # a request gives no number without a slot
    is_parallel: bool
    is_deferred: bool
    has_concurrency_limit: bool


class JobSample(NamedTuple):
    user: str
    schedd: str
    id: str  # such as 12.0


@dataclass(eq=False)
class IdleGroup:
    job: CondorJob  # the first
    sample: Optional[JobSample]
    tally: TallyBuilder
    slots_wanted: int = 0  # one for each job, and more for a parallel job or for jobs that are not yet made
    idle_since: float = math.inf

    @property
    def least_and_most(self) -> tuple[Amounts, Amounts]:
        """What its jobs ask for, by the listing."""
        job = self.job
        memory, disk = ((each, each) if self.sample else _range_of(each) for each in (job.memory, job.disk))
        least, most = ({CPUS: job.cpus, MEMORY: memory[end], GPUS: job.gpus, DISK: disk[end]} for end in (0, 1))
        return least, most


class IdleJobs:
    def __init__(self) -> None:
        self._groups: dict[Hashable, IdleGroup] = {}
        self._samples_by_user: Counter[str] = Counter()
        self._samples = 0
        self._by_request: dict[CondorJob, list[IdleGroup]] = {}

    def groups(self) -> list[IdleGroup]:
        return list(self._groups.values())

    def group_of(
        self, job: CondorJob, kind: JobKind, sample: Optional[JobSample], autocluster: Optional[int]
    ) -> IdleGroup:
        """`sample` names this job. It has no autocluster until its schedd has negotiated, and is alone until then."""
        if sample:
            key = (job, sample) if autocluster is None else (job, sample.schedd, autocluster)
            if key in self._groups:
                return self._groups[key]
            if self._samples < _MOST_SAMPLES and self._samples_by_user[job.user] < _MOST_SAMPLES_OF_A_USER:
                self._samples += 1
                self._samples_by_user[job.user] += 1
                return self._add(key, IdleGroup(job, sample, TallyBuilder(kind)))
        # Each of a million jobs can ask for another amount, so the rest are grouped by ranges.
        rough = (_roughly(job), _range_of(job.disk), kind)
        return self._groups.get(rough) or self._add(rough, IdleGroup(job, None, TallyBuilder(kind)))

    def add_successors(self, job: CondorJob, number: int) -> None:
        """Under `max_idle`, the schedd makes a further job whenever one starts."""
        for group in self._by_request.get(_roughly(job), ()):
            group.slots_wanted += number

    def _add(self, key: Hashable, group: IdleGroup) -> IdleGroup:
        self._groups[key] = group
        self._by_request.setdefault(_roughly(group.job), []).append(group)
        return group


def _roughly(job: CondorJob) -> CondorJob:
    return job._replace(memory=_range_of(job.memory)[0], disk=0)


def _range_of(amount: int) -> tuple[int, int]:
    width = 1 << max(amount.bit_length() - _BITS_OF_A_RANGE, 0)
    least = amount - amount % width
    return least, least + width - 1
