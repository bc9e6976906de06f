"""What a gateway says about itself, as plain data in no gateway's words."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Optional

from glue_provider.model.limits import Sourced
from glue_provider.model.requests import GatewayJob

EVERY = ""  # in place of a queue or a VO: each one that is not named


class GatewayCap(NamedTuple):
    """A bound on the jobs that the gateway has in the scheduler at once."""

    source: str  # in the gateway's words, such as "MaxJobs=100 of the route atlas"
    limit: int
    left: int  # for new jobs, behind those that wait in the gateway
    counts_jobs_of_vo: bool = False  # the VO's jobs in the scheduler have still to be taken from `left`


class Passage(NamedTuple):
    """What the gateway does with one VO's jobs for one queue. Each text is a cause, or empty."""

    job: Optional[GatewayJob] = None
    limits: Mapping[str, Sourced] = {}  # by the names of Limits
    caps: tuple[GatewayCap, ...] = ()
    refused_by: str = ""  # the VO may not use the queue
    closed_by: str = ""  # it takes no new jobs for now
    stopped_by: str = ""  # it takes jobs, but does not pass them on
    min_wall_time: Optional[int] = None


class GatewayBacklog(NamedTuple):
    """Jobs that have not reached the scheduler."""

    queue: str  # EVERY if it is not known
    vo: str  # empty for jobs of no known VO
    jobs: int
    passing: int  # those of them that no cap of the gateway holds back


class GatewayVo(NamedTuple):
    users: tuple[str, ...] = ()  # the Unix accounts to which the gateway maps it
    is_complete: bool = False  # there are no others


class Gateway(NamedTuple):
    """None is a fact that it does not give."""

    kind: str  # as in ce.gateway
    listed_as: str  # the host under which our configuration has it
    source: str  # the file or the command from which it was read
    host: str
    names_itself: bool = False  # our configuration gave no host
    port: Optional[int] = None
    url: Optional[str] = None
    version: Optional[str] = None
    gridftp: Optional[bool] = None
    quality_level: Optional[str] = None
    site_name: Optional[str] = None
    batch: Mapping[str, Any] = {}  # where its scheduler is, in the keys of our section `batch`
    vos: Mapping[str, GatewayVo] = {}
    queues: Optional[tuple[str, ...]] = None  # those that it offers; None: a job can name any
    vo_queues: Mapping[str, str] = {}  # where it sends a job that names no queue
    passages: Mapping[str, Mapping[str, Passage]] = {}  # by queue and VO
    backlog: Optional[tuple[GatewayBacklog, ...]] = None
    nodes: Mapping[str, Mapping[str, Any]] = {}  # by queue, in the keys of our section `node_defaults`
    health: str = "unknown"  # or ok, warning or critical
    health_remark: Optional[str] = None
    ldap_port: Optional[int] = None  # on which it may run an LDAP server of its own
    map_files: tuple[str, ...] = ()  # those that we could read

    def passage(self, queue: str, vo: str) -> Passage:
        by_vo = self.passages.get(queue) or self.passages.get(EVERY, {})
        return by_vo.get(vo) or by_vo.get(EVERY, Passage())

    def with_jobs(self, change: Callable[[GatewayJob], Optional[GatewayJob]]) -> "Gateway":
        passages = {
            queue: {vo: each._replace(job=each.job and change(each.job)) for vo, each in by_vo.items()}
            for queue, by_vo in self.passages.items()
        }
        return self._replace(passages=passages)
