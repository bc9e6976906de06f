"""How much of a limit on projects is in use. Only the long listing shows a job's project."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Mapping

from glue_provider.backends.lsf.jobs.long_listing import DescribedJob
from glue_provider.backends.lsf.jobs.pending import Hindrance
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.model import CPUS, JOBS


class ProjectUse:
    """Waiting jobs count too, since they go first."""

    def __init__(self, queues: Mapping[str, LsfQueue], named: Container[str]) -> None:
        """`named` has the projects that limits name."""
        self._queues, self._named = queues, named
        self._amounts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by queue and project
        self._described_slots: Counter[str] = Counter()  # by queue

    def add(self, job: DescribedJob) -> None:
        if not job.project or job.queue not in self._queues:
            return
        self._described_slots[job.queue] += job.request.slots
        if job.project in self._named and job.hindrance is not Hindrance.NOT_DUE:
            self._amounts[job.queue, job.project].update({CPUS: job.request.most_slots, JOBS: 1})

    def of(self, projects: Collection[str], queues: Collection[str], resource: str) -> int:
        """Each slot that no description explains can be a job of these projects."""
        used = 0
        for name in queues:
            use = self._queues[name].use
            used += max(use.started + use.pending - self._described_slots[name], 0) if use else 0
            used += sum(self._amounts[name, project][resource] for project in projects)
        return used
