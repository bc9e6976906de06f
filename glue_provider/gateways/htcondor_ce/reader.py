"""HTCondor-CE's answers, put together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Optional

from glue_provider.backends.htcondor.commands.rows import amount
from glue_provider.common.notices import Notice
from glue_provider.config import Ce, Config
from glue_provider.gateways.base import GatewayCommands, check_host
from glue_provider.gateways.benchmarks import benchmarks_in
from glue_provider.gateways.htcondor_ce.jobs import CeJobs, Sender, read_jobs
from glue_provider.gateways.htcondor_ce.passages import RouteUse
from glue_provider.gateways.htcondor_ce.routing import (
    CeRoute,
    RoutedJob,
    new_jobs,
    read_routes,
    routed_jobs,
    unmet_requirements,
)
from glue_provider.gateways.htcondor_ce.senders import accounts_of, mapped_senders, senders_of
from glue_provider.gateways.htcondor_ce.settings import COMMAND, CeSettings, read_settings, words_in
from glue_provider.model import EVERY, Gateway, GatewayBacklog, GatewayCap, Passage

_NOBODY = Sender("nobody")
_ADDRESS = re.compile(r"(?:([A-Za-z][\w.-]*)|[\d.]+):(\d{1,5})\b")  # ce.example.org:9619
_SAMPLE_SITE_NAME = "SITENAME"
_POLLS_TO_ROUTE = 12  # a job that has waited for this many is stuck


def read(ce: Ce, config: Config, commands: GatewayCommands, notices: list[Notice]) -> Gateway:
    settings = read_settings(commands)
    address = _ADDRESS.match(settings.get("COLLECTOR_HOST", ""))
    own_name = settings.get("FULL_HOSTNAME", "")
    host = address[1] if address and "." in (address[1] or "") else own_name
    check_host(ce, host, [own_name], f"`{COMMAND}`")

    routes, jobs = read_routes(commands), read_jobs(settings, commands)
    names = list(dict.fromkeys([*words_in(settings.get("HTCONDORCE_VONAMES", "")), *(vo.name for vo in config.vos)]))
    mapped = mapped_senders(settings.get("CERTIFICATE_MAPFILE", ""), commands.map_files)
    vos = accounts_of(names, mapped, jobs)
    senders, vo_of = senders_of(vos, mapped, jobs, config, commands)
    # A VO without an account that we know gets what a route does with anyone's job.
    unknown = {vo: Sender(_NOBODY.user, (("x509UserProxyVOName", vo),)) for vo in vos if vo not in senders}
    ads = new_jobs({EVERY: _NOBODY, **senders, **unknown}, settings, commands)
    on_routes = routed_jobs(ads, routes, commands)

    use = RouteUse(jobs)
    stuck = _stuck_vos(jobs, vo_of, on_routes, use, settings, commands.now)
    backlog = _backlog(jobs, vo_of, on_routes, use)
    passages = {
        vo: _passage(vo, own, use, settings, vo in stuck, _caps_of_ce(settings, jobs, senders.get(vo, _NOBODY).user))
        for vo, own in on_routes.items()
    }
    for vo, setting in unmet_requirements(ads, settings, commands).items():
        passages[vo] = passages[vo]._replace(closed_by=f"{setting} of the CE refuses its jobs")
    site_name = " ".join(words_in(settings.get("HTCONDORCE_SITENAME", "")))
    benchmarks = benchmarks_in(settings.get("HTCONDORCE_SPEC", "").partition("#")[0])
    return Gateway(
        kind=ce.gateway,
        listed_as=ce.host,
        source=f"`{COMMAND}`",
        host=host,
        port=int(address[2]) if address else None,
        version=next(iter(words_in(settings.get("HTCONDORCEVERSION", ""))), None),
        site_name=None if site_name in ("", _SAMPLE_SITE_NAME) else site_name,
        batch=_batch_settings(routes, settings),
        vos=vos,
        vo_queues={vo: queue for vo, own in on_routes.items() if own and (queue := use.next_job(own).queue)},
        passages={EVERY: passages},
        backlog=backlog,
        nodes={EVERY: {"benchmarks": benchmarks}} if benchmarks else {},
        health="ok",
    )


def _stuck_vos(
    jobs: CeJobs,
    vo_of: Mapping[str, str],
    on_routes: Mapping[str, Sequence[RoutedJob]],
    use: RouteUse,
    settings: CeSettings,
    now: float,
) -> set[str]:
    """The router has the last word: it may be down, or it may have throttled a route whose jobs fail."""
    longest = _POLLS_TO_ROUTE * max(amount(settings.get("JOB_ROUTER_POLLING_PERIOD", "")) or 0, 10)
    late = {vo_of[user] for user, since in jobs.unrouted_since.items() if now - since > longest}
    # Behind a full route jobs wait long, and each job that ends leaves room until the next poll.
    waiting = _by_vo(jobs.unrouted, vo_of)
    return {vo for vo in late if vo and use.has_room_for(waiting[vo], on_routes[vo])}


def _by_vo(by_user: Mapping[str, int], vo_of: Mapping[str, str]) -> Counter[str]:
    found: Counter[str] = Counter()
    for user, jobs in by_user.items():
        found[vo_of[user]] += jobs
    return found


def _backlog(
    jobs: CeJobs, vo_of: Mapping[str, str], on_routes: Mapping[str, Sequence[RoutedJob]], use: RouteUse
) -> tuple[GatewayBacklog, ...]:
    backlog = [GatewayBacklog(queue, vo_of[user], number, number) for (queue, user), number in jobs.unsent.items()]
    for vo, waiting in sorted(_by_vo(jobs.unrouted, vo_of).items()):
        backlog += use.send(vo, waiting, on_routes[vo])
    return tuple(backlog)


def _passage(
    vo: str,
    on_routes: Sequence[RoutedJob],
    use: RouteUse,
    settings: CeSettings,
    is_stuck: bool,
    caps: Iterable[GatewayCap],
) -> Passage:
    passage = use.passage(vo, on_routes, amount(settings.get("ROUTED_JOB_MAX_TIME", "")))
    passage = passage._replace(caps=(*passage.caps, *caps))
    if is_stuck:
        passage = passage._replace(stopped_by="the job router leaves its jobs waiting, although a route has room")
    if settings.get("MAX_JOBS_SUBMITTED") == "0":
        passage = passage._replace(closed_by="the CE has MAX_JOBS_SUBMITTED = 0")
    return passage


def _caps_of_ce(settings: CeSettings, jobs: CeJobs, user: str) -> Iterator[GatewayCap]:
    places = 1 if "JOB_ROUTER_SCHEDD2_NAME" in settings else 2  # the copy can be in the CE's own schedd too
    for name, used, each in (
        ("JOB_ROUTER_MAX_JOBS", sum(jobs.on_route.values()) + sum(jobs.unrouted.values()), 1),
        ("MAX_JOBS_SUBMITTED", sum(jobs.senders.values()), places),
        (
            "MAX_JOBS_PER_OWNER",
            sum(number for (_, sender), number in jobs.senders.items() if sender.user == user),
            places,
        ),
    ):
        if (limit := amount(settings.get(name, ""))) is not None:
            yield GatewayCap(f"{name}={limit} of the CE", limit // each, max(limit // each - used, 0))


def _batch_settings(routes: Sequence[CeRoute], settings: CeSettings) -> dict[str, Any]:
    """A host with HTCondor-CE has HTCondor's commands, whatever its scheduler is."""
    system: Optional[str] = next((route.scheduler for route in routes if route.scheduler), None)
    schedd = settings.get("JOB_ROUTER_SCHEDD2_NAME", "")
    if system == "htcondor" and "." in schedd:
        return {"system": system, "htcondor": {"schedds": [schedd]}}
    return {"system": system} if system else {}
