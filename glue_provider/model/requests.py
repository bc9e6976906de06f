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


class GatewayJob(NamedTuple):
    """What a gateway submits for a job that asks for nothing."""

    source: str  # such as "the route atlas"
    request: JobRequest = JobRequest()
    # The backend moves these three into the request, or into `uncounted`.
    requirements: Mapping[str, str] = {}  # in the scheduler's language, by the gateway's setting
    account: str = ""
    takes_node: bool = False
    ad: Mapping[str, str] = {}  # for HTCondor: the whole job, by attribute names in lower case
    uncounted: tuple[str, ...] = ()  # settings that could hold the job back, and that we cannot count

    def __hash__(self) -> int:
        return hash((self.source, self.request))


class JobChoice(NamedTuple):
    """With no setting, usual job or gateway, it is the job that asks for nothing."""

    request: JobRequest = JobRequest()
    setting: str = ""  # the key of the configuration that gives it, such as vos.atlas.job
    usual: Optional[UsualJob] = None
    gateway: Optional[GatewayJob] = None  # it gives what the setting leaves open
