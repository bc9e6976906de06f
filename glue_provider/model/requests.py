"""What a reference job asks for, and why that job was chosen."""

from collections.abc import Mapping
from typing import NamedTuple, Optional


class JobRequest(NamedTuple):
    """None leaves a figure to the scheduler."""

    cpus: Optional[int] = None
    memory: Optional[int] = None
    gpus: Optional[int] = None
    wall_time: Optional[int] = None
    # The rest of a real job's request, by names that its backend chooses. A user typed it, so it is never shown.
    options: tuple[tuple[str, str], ...] = ()
    memory_follows_cpus: bool = False  # it may be asked for each CPU, and then grows if the scheduler rounds CPUs up

    def option(self, name: str) -> str:
        return dict(self.options).get(name, "")


class UsualJob(NamedTuple):
    """The commonest kind among a VO's running jobs in one queue."""

    request: JobRequest
    jobs: int  # of that kind
    seen_at: float  # when those were running, by the scheduler's clock


UsualJobs = Mapping[str, Mapping[str, UsualJob]]  # by queue and VO


class JobChoice(NamedTuple):
    """With neither a setting nor a usual job, it is the job that asks for nothing."""

    request: JobRequest = JobRequest()
    setting: str = ""  # the key of the configuration that gives it, such as vos.atlas.job
    usual: Optional[UsualJob] = None
