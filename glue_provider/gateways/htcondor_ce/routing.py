"""The routes, and what each makes of a new job. The router's own tool works that out, and submits nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands.ads import ClassAd
from glue_provider.backends.htcondor.commands.expressions import STRING, quoted
from glue_provider.backends.htcondor.commands.rows import amount
from glue_provider.backends.htcondor.settings.parameters import rules_in_use
from glue_provider.common.errors import SchedulerError
from glue_provider.gateways.base import GatewayCommands, without_complaint
from glue_provider.gateways.htcondor_ce.jobs import Sender
from glue_provider.gateways.htcondor_ce.settings import CeSettings
from glue_provider.runner import Output

_ROUTER = "condor_ce_job_router_info"
_TRANSFORMER = "condor_ce_transform_ads"
_ROUTE = re.compile(r'^Route \d+\nName +: "(.*)"\n((?:\w+ *:.*\n)+)', re.MULTILINE)
_FIELD = re.compile(r"^(\w+) *: ?(.*)$", re.MULTILINE)
_ATTRIBUTE = re.compile(r"^([A-Za-z_]\w*) = (.+)$", re.MULTILINE)
_TARGET = re.compile(r"\bTARGET\.", re.IGNORECASE)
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

    def is_expression(self, attribute: str) -> bool:
        """The route has used SET, and not EVALSET, so the value is worked out only when the job is submitted."""
        value = self.ad.get(attribute.lower(), "undefined")
        is_word = value.lower() in ("undefined", "true", "false")
        return not is_word and not STRING.fullmatch(value) and amount(value) is None

    @property
    def queue(self) -> str:
        """Empty if it names none."""
        return "" if self.route.scheduler == "htcondor" else self.text("batchqueue").partition("@")[0]


def read_routes(commands: GatewayCommands) -> list[CeRoute]:
    """In the order in which the router tries them."""
    output = commands.start(_ROUTER, "-config")
    with without_complaint(output):
        return output.parse(_routes)


def _routes(output: Output) -> list[CeRoute]:
    routes = []
    for name, lines in _ROUTE.findall(output.text()):
        fields = dict(_FIELD.findall(lines))
        target = fields.get("GridResource", "").lower().split()  # such as `batch slurm`
        scheduler = "htcondor" if fields["Universe"] == "5" else next((s for s in _SCHEDULERS if s in target[:2]), "")
        routes.append(CeRoute(name, scheduler, amount(fields["MaxJobs"]), amount(fields["MaxIdleJobs"])))
    return routes


def new_jobs(senders: Mapping[str, Sender], settings: CeSettings, commands: GatewayCommands) -> dict[str, str]:
    """By VO: the ad of a job that asks for nothing, as the CE's own schedd changes it before the router sees it."""
    ads = [_new_job(sender, number, settings) for number, sender in enumerate(senders.values(), start=1)]
    if names := settings.get("JOB_TRANSFORM_NAMES"):
        ads = _transformed(ads, names, commands, {})
    return dict(zip(senders, ads))


def unmet_requirements(ads: Mapping[str, str], settings: CeSettings, commands: GatewayCommands) -> dict[str, str]:
    """For each VO whose job the CE's schedd refuses, the setting. One that our ad cannot decide refuses none."""
    unmet: dict[str, str] = {}
    for name in rules_in_use("SUBMIT_REQUIREMENT", settings):
        if settings.get(f"{name}_IS_WARNING", "").lower() != "true":
            requirement = _TARGET.sub("", " ".join(settings[name].splitlines()))
            transform = {"_CONDOR_JOB_TRANSFORM_Requirement": f"EVALSET IsUnmet ({requirement}) =?= false"}
            for vo, ad in zip(ads, _transformed(list(ads.values()), "Requirement", commands, transform)):
                if ("IsUnmet", "true") in _ATTRIBUTE.findall(ad):
                    unmet.setdefault(vo, name)
    return unmet


def routed_jobs(
    ads: Mapping[str, str], routes: Sequence[CeRoute], commands: GatewayCommands
) -> dict[str, list[RoutedJob]]:
    """By VO: its job on each route that takes it. The tool shows only the first, so it gets one route at a time."""
    on_routes = [_on_route(route, dict(enumerate(ads.values(), start=1)), commands) for route in routes]
    return {vo: [jobs[number] for jobs in on_routes if number in jobs] for number, vo in enumerate(ads, start=1)}


def _on_route(route: CeRoute, ads: Mapping[int, str], commands: GatewayCommands) -> dict[int, RoutedJob]:
    """By the number of the ad. The tool does not see the real jobs, but our ads alone can fill a small route."""
    variables = {"_CONDOR_JOB_ROUTER_MAX_JOBS": "-1"}
    # The old syntax allows names that no list can hold. Such a route shows only the jobs for which it is the first.
    if not re.search(r"[\s,]", route.name):
        variables["_CONDOR_JOB_ROUTER_ROUTE_NAMES"] = route.name
    output = commands.start(_ROUTER, "-route-jobs", "-", "-jobads", "-", stdin=list(ads.values()), variables=variables)
    with without_complaint(output):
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


def _transformed(ads: list[str], names: str, commands: GatewayCommands, variables: Mapping[str, str]) -> list[str]:
    output = commands.start(_TRANSFORMER, "-jobtransforms", names, "-in", "-", stdin=ads, variables=variables)
    printed = b"".join(output.chunks()).decode(errors="replace")  # its exit status can be 1 when all is well
    transformed = [f"{ad}\n\n" for ad in printed.split("\n\n") if ad.strip()]
    if len(transformed) != len(ads):
        raise SchedulerError(f"{output.name} did not apply the CE's transforms or submit requirements")
    return transformed


def _routed(output: Output, route: CeRoute) -> Iterator[tuple[int, RoutedJob]]:
    for block in output.text().split("\n\n"):
        job = RoutedJob(route, {name.lower(): expression for name, expression in _ATTRIBUTE.findall(block)})
        if job.text("routename") == route.name:
            yield int(job.text("routedfromjobid").partition(".")[0]), job
