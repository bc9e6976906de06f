"""The route that a VO's next job takes, and the room on it. A job takes the first route that matches and has room."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Optional

from glue_provider.gateways.htcondor_ce.jobs import CeJobs
from glue_provider.gateways.htcondor_ce.routing import CeRoute, RoutedJob
from glue_provider.model import EVERY, GatewayBacklog, GatewayCap, GatewayJob, JobRequest, Passage, Sourced

# What the grid manager passes on to Slurm, PBS or LSF.
_PASSED_ON = (
    "RequestCpus", "RequestMemory", "RequestGpus", "BatchRuntime", "BatchQueue", "BatchProject", "BatchExtraSubmitArgs",
    "CERequirements", "WholeNodes",
)  # fmt: skip


class RouteUse:
    """First let the jobs that wait in the CE take their routes, and then ask for the passages."""

    def __init__(self, jobs: CeJobs) -> None:
        self._jobs = jobs
        self._added: Counter[str] = Counter()  # by route

    def send(self, vo: str, waiting: int, on_routes: Sequence[RoutedJob]) -> Iterator[GatewayBacklog]:
        for job in on_routes:
            if passing := int(min(waiting, self._room(job.route))):
                self._added[job.route.name] += passing
                waiting -= passing
                yield GatewayBacklog(job.queue, vo, passing, passing if job.route.scheduler else 0)
        if waiting:
            yield GatewayBacklog(on_routes[0].queue if on_routes else EVERY, vo, waiting, 0)

    def has_room_for(self, jobs: int, on_routes: Sequence[RoutedJob]) -> bool:
        return jobs <= sum(self._room(job.route) for job in on_routes)

    def next_job(self, on_routes: Sequence[RoutedJob]) -> RoutedJob:
        return next((job for job in on_routes if self._room(job.route)), on_routes[0])

    def passage(self, vo: str, on_routes: Sequence[RoutedJob], max_minutes: Optional[int]) -> Passage:
        if not on_routes:
            return Passage(stopped_by="no route of the job router takes its jobs")
        first = self.next_job(on_routes)
        if not first.route.scheduler:
            return Passage(stopped_by=f"the route {first.route.name} sends its jobs to another system")
        # Further routes add their room as long as they make the same job.
        with_room = [job for job in on_routes if self._room(job.route)]
        alike = list(takewhile(lambda job: _likeness(job) == _likeness(first), with_room))
        caps = self._cap([job.route for job in alike or on_routes])
        return Passage(_as_submitted(first, vo), dict(_limits(first, on_routes, max_minutes)), tuple(caps))

    def _room(self, route: CeRoute) -> float:
        """A job that starts makes room for the next idle one, so that limit matters only once it is reached."""
        if self._is_at_idle_limit(route):
            return 0
        if route.most_jobs is None:
            return math.inf
        return max(route.most_jobs - self._jobs.on_route[route.name] - self._added[route.name], 0)

    def _is_at_idle_limit(self, route: CeRoute) -> bool:
        idle = self._jobs.idle_on_route[route.name] + self._added[route.name]
        return route.most_idle is not None and idle >= route.most_idle

    def _cap(self, routes: Sequence[CeRoute]) -> Iterator[GatewayCap]:
        left = sum(map(self._room, routes))
        if left < math.inf:
            settings = [
                ("MaxIdleJobs", route.most_idle) if self._is_at_idle_limit(route) else ("MaxJobs", route.most_jobs)
                for route in routes
            ]
            words = (f"{name}={limit} of the route {route.name}" for (name, limit), route in zip(settings, routes))
            yield GatewayCap(" and ".join(words), sum(limit or 0 for _, limit in settings), int(left))


def _likeness(job: RoutedJob) -> Mapping[str, str]:
    return {name: expression for name, expression in job.ad.items() if name != "routename"}


def _limits(
    job: RoutedJob, on_routes: Sequence[RoutedJob], max_minutes: Optional[int]
) -> Iterator[tuple[str, Sourced]]:
    runtime = Sourced(job.number("batchruntime") or 0, f"the time that the route {job.route.name} gives a job")
    if job.number("batchruntime"):
        yield "default_wall_time", runtime
    if max_minutes:
        is_longer = (job.number("batchruntime") or 0) > max_minutes * 60
        yield "wall_time", runtime if is_longer else Sourced(max_minutes * 60, "ROUTED_JOB_MAX_TIME of the CE")
    if all(each.route.most_jobs is not None for each in on_routes):
        names = " and ".join(each.route.name for each in on_routes)
        yield (
            "running_jobs",
            Sourced(sum(each.route.most_jobs or 0 for each in on_routes), f"MaxJobs of the route {names}"),
        )


def _as_submitted(job: RoutedJob, vo: str) -> GatewayJob:
    source = f"the route {job.route.name}"
    request = JobRequest(job.number("requestcpus"), job.number("requestmemory"), job.number("requestgpus"))
    if job.route.scheduler == "htcondor":
        return GatewayJob(source, request._replace(options=(("routed job of", vo),)), ad=job.ad)
    cpus = max(request.cpus or 1, job.number("remote_nodenumber") or 1, job.number("nodenumber") or 1)
    arguments = job.text("batchextrasubmitargs")
    # The site's own script turns these into options, and we cannot see how.
    has_script = job.text("cerequirements") not in ("", "CondorCE")
    return GatewayJob(
        source,
        request._replace(cpus=cpus, wall_time=job.number("batchruntime")),
        requirements={"BatchExtraSubmitArgs": arguments} if arguments else {},
        account=job.text("batchproject"),
        takes_node=job.ad.get("wholenodes", "").lower() == "true",
        uncounted=(*(["CERequirements"] if has_script else []), *filter(job.is_expression, _PASSED_ON)),
    )
