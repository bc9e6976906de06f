"""Why a job waits. HTCondor does not say, so we tell from its request and from the slots that it matches."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Optional

from glue_provider.backends.htcondor.jobs.idle import CondorJob
from glue_provider.backends.htcondor.jobs.verdicts import MatchVerdict, Outlook
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts, Obstacle

TOO_LARGE = ("larger than any slot", Obstacle.NOT_DUE)


class _SlotSizes:
    """Of many slots. Memory differs from slot to slot, so we keep only the most for each number of CPUs and GPUs."""

    def __init__(self, sizes: Iterable[Amounts]) -> None:
        self._most_memory: dict[tuple[int, int], int] = {}
        for size in sizes:
            key = (size[CPUS], size[GPUS])
            self._most_memory[key] = max(self._most_memory.get(key, 0), size[MEMORY])

    def one_holds(self, asks: Amounts) -> bool:
        return any(
            asks[CPUS] <= cpus and asks[GPUS] <= gpus and asks[MEMORY] <= memory
            for (cpus, gpus), memory in self._most_memory.items()
        )


class CondorObstacles:
    def __init__(self, slots: Sequence[CondorSlot], at_limit: Collection[str]) -> None:
        """`at_limit` has the accounting groups and the users that can start no more jobs."""
        idle = [slot for slot in slots if slot.idle_cpus]
        self._whole = _SlotSizes(slot.size for slot in slots)
        self._idle = _SlotSizes(slot.left for slot in idle)
        self._at_limit = at_limit
        self._open_to_all = cache(
            lambda queue: _SlotSizes(slot.left for slot in idle if queue in slot.queues and not slot.start.needs)
        )

    def of(
        self, job: CondorJob, verdict: Optional[MatchVerdict] = None, reference_job: Optional[Amounts] = None
    ) -> tuple[str, Obstacle]:
        """Without a verdict, the job is taken to match every slot that is large enough. `reference_job` is its VO's."""
        asks = {CPUS: job.cpus, GPUS: job.gpus, MEMORY: job.memory}
        if not self._whole.one_holds(asks):
            return TOO_LARGE
        if job.is_deferred:
            return "deferred", Obstacle.NOT_DUE
        if verdict and verdict.outlook is Outlook.NEVER:
            return "matches no slot", Obstacle.NOT_DUE
        if job.user in self._at_limit or job.group in self._at_limit:
            return "quota or ceiling reached", Obstacle.OWN_LIMIT
        if job.has_concurrency_limit:
            return "has a concurrency limit", Obstacle.OWN_LIMIT
        if self._idle.one_holds(asks) and (verdict is None or verdict.outlook is not Outlook.LATER):
            return "not matched yet", Obstacle.RESOURCES
        # HTCondor keeps no room for a large job, so a smaller one that fits now passes it.
        is_passed = reference_job is not None and self._open_to_all(job.queue).one_holds(reference_job)
        return "no slot has room", Obstacle.NOT_DUE if is_passed else Obstacle.RESOURCES
