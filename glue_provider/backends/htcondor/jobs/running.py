"""A sample of each VO's running jobs in each queue. Fetching the ads of all would take too long on a large pool."""

import heapq
import re
import zlib
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from glue_provider.backends.shared.job_choice import FEWEST_JOBS
from glue_provider.model import Owner

_MOST_SAMPLES = 200  # of one VO in one queue
_JOB_ID = re.compile(r"\d{1,10}\.\d{1,10}", re.ASCII)


class QueueAndVo(NamedTuple):
    queue: str
    vo: str  # empty for anyone


class RunningSample(NamedTuple):
    queue: str
    vo: str
    owner: Owner
    id: str


class RunningJobs:
    def __init__(self, vo_of: Callable[[Owner], str]) -> None:
        self._vo_of = vo_of
        self._heaps: dict[tuple[str, str], list[tuple[int, str, Owner]]] = defaultdict(list)

    def add(self, queue: str, owner: Owner, job_id: str) -> None:
        """The lot falls by the job's ID, so the next run takes nearly the same jobs."""
        if vo := self._vo_of(owner):
            heap, entry = self._heaps[queue, vo], (zlib.crc32(job_id.encode()), job_id, owner)
            if len(heap) < _MOST_SAMPLES:
                heapq.heappush(heap, entry)
            else:
                heapq.heappushpop(heap, entry)

    def samples(self) -> dict[QueueAndVo, list[RunningSample]]:
        """Of the VOs that run enough jobs to have a usual one."""
        return {
            QueueAndVo(*key): [
                RunningSample(*key, owner, each) for _, each, owner in sorted(heap) if _JOB_ID.fullmatch(each)
            ]
            for key, heap in self._heaps.items()
            if len(heap) >= FEWEST_JOBS
        }
