"""ARC's answers, put together."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Optional
from urllib.parse import urlsplit

from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.config import Ce, Config
from glue_provider.gateways.arc import control, queues
from glue_provider.gateways.arc.access import ArcAccess
from glue_provider.gateways.arc.conf import DEFAULT_PATH, ArcConf, read_conf
from glue_provider.gateways.arc.document import ArcDocument, read_document
from glue_provider.gateways.arc.health import health_of
from glue_provider.gateways.base import JOBS_UNKNOWN, GatewayCommands, NotOnThisHost, check_host
from glue_provider.gateways.vo_names import vos_of_users
from glue_provider.model import EVERY, Gateway, GatewayBacklog, GatewayCap, GatewayVo, Passage

LDAP_PORT = 2135

_WEB, _GRIDFTP = "arex/ws/jobs", "gridftpd/jobs"
_QUALITY_LEVELS = ("production", "pre-production", "testing", "development")
_VERSION = re.compile(r"\d+\.\d[\w.]*")


class _JobsInArc(NamedTuple):
    waiting: Optional[Counter[tuple[str, str]]]  # by queue and VO; None if it is not known
    in_scheduler: int
    unfinished: int


def read(ce: Ce, config: Config, commands: GatewayCommands, notices: list[Notice]) -> Gateway:
    conf = read_conf(ce.config or DEFAULT_PATH, commands)
    host = conf.get("hostname", "common") or ce.host
    url, web_host, port = _web_service(conf)
    check_host(ce, host, [web_host], conf.path)
    if conf.scheduler not in queues.SCHEDULERS:
        raise NotOnThisHost(f"{conf.path} is set up for no scheduler that we can read")

    interface = _GRIDFTP if _GRIDFTP in conf.blocks and _WEB not in conf.blocks else _WEB
    access = ArcAccess(conf, interface, [vo.name for vo in config.vos])
    vos = {vo: access.accounts(vo, commands.map_files) for vo in access.vos}
    folder = Path(conf.get("controldir", "arex"))
    document = read_document(folder)
    jobs = _jobs(folder, document, config, vos, commands)
    if jobs.waiting is None:
        message = f"cannot list ARC's jobs in {folder}, so those that wait in ARC are not counted"
        notices.append(Notice(JOBS_UNKNOWN, message, "start ARC, and let this user list that directory"))
    caps = tuple(_caps(conf, jobs, folder))
    software = {"software": control.runtime_environments(folder) or list(document.software)}
    health = health_of(conf, port, document.health, commands)
    site_name = conf.get("admindomain_name", "infosys/glue2")
    quality_level = conf.get("computingservice_qualitylevel", "infosys/glue2")
    all_vos = [*vos, *(vo.name for vo in config.vos)]
    return Gateway(
        kind=ce.gateway,
        listed_as=ce.host,
        source=conf.path,
        host=host,
        port=port,
        url=url,
        version=_version(commands),
        gridftp=_GRIDFTP in conf.blocks,
        quality_level=quality_level if quality_level in _QUALITY_LEVELS else None,
        site_name=None if site_name in ("", "UNDEFINEDVALUE") else site_name,
        batch=queues.batch_settings(conf),
        vos=vos,
        queues=tuple(conf.named("queue")),
        passages={name: _passages(conf, name, all_vos, access, interface, caps) for name in conf.named("queue")},
        backlog=_backlog(conf, jobs),
        nodes={name: {**queues.node_settings(conf, name), **software} for name in conf.named("queue")},
        health=health.state,
        health_remark=health.remark,
        ldap_port=conf.number("port", "infosys/ldap") or LDAP_PORT,  # the server can outlive its block
    )


def _web_service(conf: ArcConf) -> tuple[Optional[str], str, Optional[int]]:
    """Its URL, host and port."""
    if _WEB not in conf.blocks or not conf.get("wsurl", "arex/ws"):
        return None, "", None
    try:
        url = urlsplit(conf.get("wsurl", "arex/ws"))
        host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    except ValueError:
        host = ""
    if not re.fullmatch(r"[\w.-]+", host, re.ASCII) or not re.fullmatch(r"[\w./~-]*", url.path, re.ASCII):
        raise SchedulerError(f"wsurl in {conf.path} is not a URL such as https://ce.example.org:443/arex")
    return f"{url.scheme}://{host}:{port}{url.path}", host, port


def _version(commands: GatewayCommands) -> Optional[str]:
    program = commands.find("arched", ["/usr/sbin", "/usr/local/sbin"])
    found = _VERSION.search(commands.start(program, "--version").text()) if program else None
    return found[0] if found else None


def _jobs(
    folder: Path, document: ArcDocument, config: Config, vos: dict[str, GatewayVo], commands: GatewayCommands
) -> _JobsInArc:
    listed = control.read_jobs(folder)
    if listed is None:
        return _JobsInArc(document.waiting, document.in_scheduler, document.in_scheduler + _sum(document.waiting))
    users = {uid: commands.people.user_name(uid) for _, uid in listed.waiting}
    vo_of = vos_of_users(filter(None, users.values()), config, vos, commands.people)
    waiting: Counter[tuple[str, str]] = Counter()
    for (queue, uid), jobs in listed.waiting.items():
        waiting[queue, vo_of.get(users[uid], "")] += jobs
    return _JobsInArc(waiting, listed.in_scheduler, listed.unfinished)


def _sum(waiting: Optional[Mapping[tuple[str, str], int]]) -> int:
    return sum(waiting.values()) if waiting else 0


def _max_jobs(conf: ArcConf) -> list[Optional[int]]:
    """The bounds on unfinished jobs, those in the scheduler, those of one person, and all jobs."""
    words = [*conf.get("maxjobs", "arex").split(), "", "", "", ""][:4]
    return [int(word) if word.isdecimal() and len(word) < 10 else None for word in words]


def _caps(conf: ArcConf, jobs: _JobsInArc, folder: Path) -> Iterator[GatewayCap]:
    unfinished, in_scheduler, of_one_person, in_all = _max_jobs(conf)

    def cap(position: str, limit: int, used: int) -> GatewayCap:
        return GatewayCap(f"the {position} number of maxjobs in {conf.path} ({limit})", limit, max(limit - used, 0))

    if unfinished is not None:
        yield cap("first", unfinished, jobs.unfinished)
    if in_scheduler is not None:
        yield cap("second", in_scheduler, jobs.in_scheduler + _sum(jobs.waiting))
    if of_one_person is not None:  # all the pilots of a VO can be one person's
        yield cap("third", of_one_person, 0)._replace(counts_jobs_of_vo=True)
    if in_all is not None:
        yield cap("fourth", in_all, jobs.unfinished + control.count_finished(folder))


def _backlog(conf: ArcConf, jobs: _JobsInArc) -> Optional[tuple[GatewayBacklog, ...]]:
    if jobs.waiting is None:
        return None
    most = _max_jobs(conf)[1]
    room = _sum(jobs.waiting) if most is None else max(most - jobs.in_scheduler, 0)
    known = conf.named("queue")
    return tuple(
        GatewayBacklog(queue if queue in known else EVERY, vo, number, min(number, room))
        for (queue, vo), number in sorted(jobs.waiting.items())
    )


def _passages(
    conf: ArcConf, queue: str, vos: list[str], access: ArcAccess, interface: str, caps: tuple[GatewayCap, ...]
) -> dict[str, Passage]:
    is_closed = conf.get("allownew", interface) == "no"
    closed_by = f"[{interface}] in {conf.path} has allownew=no" if is_closed else ""
    if interface not in conf.blocks:
        closed_by = f"{conf.path} has no block [{interface}]"
    anyone = queues.passage_for_anyone(conf, queue)._replace(caps=caps, closed_by=closed_by)
    passages = {EVERY: anyone}
    for vo in vos:
        own = anyone._replace(refused_by=access.refusal(queue, vo))
        own = own._replace(closed_by="") if access.overrides_closure(vo) else own
        if own != anyone:
            passages[vo] = own
    return passages
