"""The routes, and what each makes of a new job. The router's own tool works that out, and submits nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands.ads import ClassAd
from glue_provider.backends.htcondor.commands.expressions import STRING, quoted
from glue_provider.backends.htcondor.commands.rows import amount
from glue_provider.common.errors import SchedulerError
from glue_provider.gateways.base import GatewayCommands
from glue_provider.gateways.htcondor_ce.jobs import Sender
from glue_provider.gateways.htcondor_ce.settings import CeSettings
from glue_provider.runner import Output

_ROUTER = "condor_ce_job_router_info"
_TRANSFORMER = "condor_ce_transform_ads"
_ROUTE = re.compile(r'^Route \d+\nName +: "(.*)"\n((?:\w+ *:.*\n)+)', re.MULTILINE)
_FIELD = re.compile(r"^(\w+) *: ?(.*)$", re.MULTILINE)
_ATTRIBUTE = re.compile(r"^([A-Za-z_]\w*) = (.+)$", re.MULTILINE)
_SCHEDULERS = ("slurm", "pbs", "lsf")
# As a grid job arrives when it asks for nothing.
_NEW_JOB = {
    "MyType": '"Job"', "ProcId": "0", "JobUniverse": "5", "JobStatus": "1", "JobPrio": "0", "Requirements": "true",
    "RequestCpus": "1", "RequestMemory": "1", "RequestDisk": "DiskUsage", "DiskUsage": "1", "ImageSize": "1",
    "ExecutableSize": "1", "NumJobStarts": "0", "QDate": "time()", "EnteredCurrentStatus": "time()",
}  # fmt: skip


class CeRoute(NamedTuple):
    name: str
    scheduler: str  # the name of its backend; empty if it leads somewhere else
    most_jobs: Optional[int]
    most_idle: Optional[int]


class RoutedJob(NamedTuple):
    route: CeRoute
    ad: ClassAd

    def text(self, attribute: str) -> str:
        found = STRING.fullmatch(self.ad.get(attribute, ""))
        return found[1] if found else ""

    def number(self, attribute: str) -> Optional[int]:
        return amount(self.ad.get(attribute, ""))

    @property
    def queue(self) -> str:
        """Empty if it names none."""
        return "" if self.route.scheduler == "htcondor" else self.text("batchqueue").partition("@")[0]


def read_routes(commands: GatewayCommands) -> list[CeRoute]:
    """In the order in which the router tries them."""
    return commands.start(_ROUTER, "-config").parse(_routes)


def _routes(output: Output) -> list[CeRoute]:
    routes = []
    for name, lines in _ROUTE.findall(output.text()):
        fields = dict(_FIELD.findall(lines))
        target = fields.get("GridResource", "").lower().split()  # such as `batch slurm`
        scheduler = "htcondor" if fields["Universe"] == "5" else next((s for s in _SCHEDULERS if s in target[:2]), "")
        routes.append(CeRoute(name, scheduler, amount(fields["MaxJobs"]), amount(fields["MaxIdleJobs"])))
    return routes


def routed_jobs(
    senders: Mapping[str, Sender], routes: Sequence[CeRoute], settings: CeSettings, commands: GatewayCommands
) -> dict[str, list[RoutedJob]]:
    """By VO: its job on each route that takes it. The tool shows only the first, so it gets one route at a time."""
    ads = [_new_job(sender, number, settings) for number, sender in enumerate(senders.values(), start=1)]
    if names := settings.get("JOB_TRANSFORM_NAMES"):
        ads = _transformed(ads, names, commands)
    on_routes = [_on_route(route, dict(enumerate(ads, start=1)), commands) for route in routes]
    return {vo: [jobs[number] for jobs in on_routes if number in jobs] for number, vo in enumerate(senders, start=1)}


def _on_route(route: CeRoute, ads: Mapping[int, str], commands: GatewayCommands) -> dict[int, RoutedJob]:
    """By the number of the ad. The tool does not see the real jobs, but our ads alone can fill a small route."""
    only_this = {"_CONDOR_JOB_ROUTER_ROUTE_NAMES": route.name, "_CONDOR_JOB_ROUTER_MAX_JOBS": "-1"}
    output = commands.start(_ROUTER, "-route-jobs", "-", "-jobads", "-", stdin=list(ads.values()), variables=only_this)
    routed = output.parse(lambda answer: dict(_routed(answer, route)))
    others = {number: ad for number, ad in ads.items() if number not in routed}
    was_filled = routed and len(routed) in (route.most_jobs, route.most_idle)
    return {**routed, **_on_route(route, others, commands)} if was_filled and others else routed


def _new_job(sender: Sender, number: int, settings: CeSettings) -> str:
    texts = {
        "Owner": sender.user,
        "User": f"{sender.user}@{settings.get('UID_DOMAIN', '')}",
        **dict(sender.credentials),
    }
    ad = {**_NEW_JOB, "ClusterId": str(number), **{name: quoted(text) for name, text in texts.items()}}
    return "".join(f"{name} = {expression}\n" for name, expression in ad.items()) + "\n"


def _transformed(ads: list[str], names: str, commands: GatewayCommands) -> list[str]:
    """As the CE's own schedd changes a job before the router sees it."""
    output = commands.start(_TRANSFORMER, "-jobtransforms", names, "-in", "-", stdin=ads)
    printed = b"".join(output.chunks()).decode(errors="replace")  # its exit status can be 1 when all is well
    transformed = [f"{ad}\n\n" for ad in printed.split("\n\n") if ad.strip()]
    if len(transformed) != len(ads):
        raise SchedulerError(f"{output.name} did not apply the CE's JOB_TRANSFORM_NAMES")
    return transformed


def _routed(output: Output, route: CeRoute) -> Iterator[tuple[int, RoutedJob]]:
    for block in output.text().split("\n\n"):
        job = RoutedJob(route, {name.lower(): expression for name, expression in _ATTRIBUTE.findall(block)})
        if job.text("routename") == route.name:
            yield int(job.text("routedfromjobid").partition(".")[0]), job
