"""Jobs, added up by project, for the limits on projects."""

from collections import defaultdict
from functools import cache

from glue_provider.backends.pbs.commands.job_records import Attributes
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT, PbsLimits
from glue_provider.backends.shared.tally import Tallies, TallyBuilder
from glue_provider.model import JobKind, JobState, JobTally, Owner

_MOST_PROJECTS = 2_000  # with jobs that do not run. A user can invent any number.
_ALL_OTHERS = ""


def project_of(job: Attributes) -> str:
    return job.get("project") or DEFAULT_PROJECT


class JobsByProject:
    def __init__(self, limits: PbsLimits, now: float) -> None:
        self._tallies: dict[str, Tallies] = defaultdict(lambda: Tallies(now))
        self._apart = {DEFAULT_PROJECT, *limits.named_projects}
        self._most = len(self._apart) + _MOST_PROJECTS
        self.of = cache(self._of)

    def tally_for(self, project: str, queue: str, state: JobState) -> TallyBuilder:
        if len(self._apart) < self._most:
            self._apart.add(project)
        if project not in self._apart and state is not JobState.RUNNING:
            project = _ALL_OTHERS
        return self._tallies[project][JobKind((queue,), Owner(), state)]

    def _of(self, project: str) -> list[JobTally]:
        """With the jobs that could be the project's, if there were too many projects to tell."""
        names = [project] if project in self._apart else [project, _ALL_OTHERS]
        return [tally for name in names for tally in self._tallies[name].results()]
