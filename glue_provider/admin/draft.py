"""A first configuration, from what this machine and its scheduler show."""

import glob
import json
import os
import re
import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Optional

from glue_provider import backends
from glue_provider.admin.guesses import VoGuess, groups_of_known_vos, guess_vos, local_queues
from glue_provider.admin.jobs import as_yaml, missing_defaults, suggested_job
from glue_provider.app.reading import SchedulerReading
from glue_provider.backends import Backend
from glue_provider.common.nodesets import fold
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, printable
from glue_provider.config import Config
from glue_provider.gateways.arc.conf import DEFAULT_PATH
from glue_provider.gateways.htcondor_ce import settings
from glue_provider.model import UNKNOWN, Node, Queue, Snapshot
from glue_provider.runner.people import People
from glue_provider.site.builder import Survey, survey
from glue_provider.site.gateway_nodes import facts_from_gateways
from glue_provider.site.view import QueueView, SiteView
from glue_provider.state.recorded_gateways import read_recorded_gateways

_GATEWAY_SIGNS = {  # a file that only such a gateway has
    "arc": DEFAULT_PATH,
    "cream": "/etc/glite-ce-cream",
    "gram": "/etc/grid-services",
}
_MAX_LOCAL_VOS = 20
_NEEDS_NO_QUOTES = re.compile(r"[\w/][\w./-]*", re.ASCII)  # atlas, /opt/pbs/bin

_INTRODUCTION = """\
# A draft by `glue-provider init`. Check it before you publish.
#   GUESS marks what was guessed from the scheduler and this machine.
#   TODO marks what only you know.
# `glue-provider schema` describes every key."""

_NODE_FACTS = {
    "os": '{family: linux, name: AlmaLinux, release: "9.4"}',
    "cpu": "{architecture: x86_64}",
    "benchmarks": "{hepscore23: 15}    # for one CPU",
    "network": "{inbound: false, outbound: true}",
}


def guessed_gateway(replay: Optional[Path]) -> str:
    if replay:
        return next((gateway.kind for gateway in read_recorded_gateways(replay)), "none")
    if shutil.which(settings.COMMAND):
        return "htcondor-ce"
    return next((name for name, path in _GATEWAY_SIGNS.items() if os.path.exists(path)), "none")


def draft(reading: SchedulerReading, notices: Sequence[Notice], is_live: bool) -> str:
    """It has only what the gateway does not say."""
    snapshot, config = reading.snapshot, reading.config
    gateway = config.ce.facts
    vos = guess_vos(snapshot, groups_of_known_vos(People()) if is_live else ())
    is_chosen_by_us = config.queues.offered is None
    published = {queue.name for queue in reading.view.queues} - {config.ce.queue, *config.ce.vo_queues.values()}
    local = {name: why for name, why in local_queues(snapshot, vos).items() if is_chosen_by_us and name in published}
    kept = reading.survey
    if local:  # their nodes are not published either, which changes the subclusters
        queues = replace(config.queues, exclude=[glob.escape(name) for name in local])
        kept = survey(snapshot, config._replace(queues=queues), reading.view.read_at)
    lines = [_INTRODUCTION]
    lines += (line for notice in (*notices, *missing_defaults(kept)) for line in _paragraph(f"TODO: {notice}."))
    if not config.site_name:
        lines += ["site:", "  # name: MY-SITE    # TODO: the site's name in the grid's registry"]
    lines += [*_gateway(config), *_batch(reading, gateway.batch if gateway else {}, is_live)]
    if is_chosen_by_us:
        lines += ["", *_queues(snapshot, kept, local, suggests_jobs=gateway is None)]
    if not config.vos:
        lines += ["", *_vos(vos)]
    lines += ["", *_node_defaults(config, kept.view), *_subclusters(kept.view)]
    return "\n".join(lines) + "\n"


def _gateway(config: Config) -> Iterator[str]:
    ce = config.ce
    if ce.facts:
        said = [f"the host {ce.host}", *([f"the site name {config.site_name}"] if config.site_name else [])]
        said += [f"the queues {', '.join(ce.facts.queues)}"] if ce.facts.queues else []
        said += [f"the VOs {', '.join(ce.facts.vos)}"] if ce.facts.vos else []
        yield from _paragraph(f"Each run reads {ce.facts.source}. Today it gives {'; '.join(said)}.")
        yield from ("ce:", f"  gateway: {ce.gateway}")
        return
    yield "ce:"
    yield f"  host: {_quoted(ce.host)}    # GUESS: the name to which jobs are sent"
    yield f"  gateway: {ce.gateway}    # GUESS: none, arc, htcondor-ce, cream or gram"
    if ce.gateway == "arc":
        yield '  # version: "7.0.0"    # TODO: the version of ARC, which decides the published endpoints'
    if ce.gateway == "htcondor-ce":
        yield "  # queue: grid    # TODO: the queue to which HTCondor-CE submits"


def _batch(reading: SchedulerReading, of_gateway: Mapping[str, Any], is_live: bool) -> list[str]:
    snapshot = reading.snapshot
    system = _commented(f"  system: {reading.backend.name}", f"{snapshot.product} {snapshot.version}")
    lines = [] if "system" in of_gateway else [system]
    lines += _whereabouts(reading.backend, reading.config, of_gateway) if is_live else ()
    return ["batch:", *lines] if lines else []


def _whereabouts(backend: Backend, config: Config, of_gateway: Mapping[str, Any]) -> Iterator[str]:
    """BDII does not have the environment of a login shell."""
    environment = backends.environment(backend, config.batch)
    program = shutil.which(backend.commands[0], path=environment["PATH"])
    folder = Path(os.path.abspath(program)).parent if program else None
    if folder and folder not in (Path("/usr/bin"), Path("/bin")) and "bin_dir" not in of_gateway:
        yield f"  bin_dir: {_quoted(str(folder))}"
    names = [name for name in backends.inherited(backend.inherited) if name not in of_gateway.get("env", ())]
    if names:
        yield "  env:"
        yield from (f"    {name}: {_quoted(environment[name])}" for name in names)


def _node_defaults(config: Config, view: SiteView) -> Iterator[str]:
    of_gateway = facts_from_gateways(config, view).values()
    missing = [key for key in _NODE_FACTS if not (of_gateway and all(key in facts for facts in of_gateway))]
    if missing:
        yield "# TODO: only you know these facts about the nodes. A subcluster can set the same keys for itself."
        yield "node_defaults:"
        yield from (f"  # {key}: {_NODE_FACTS[key]}" for key in missing)


def _queues(snapshot: Snapshot, kept: Survey, local: Mapping[str, str], suggests_jobs: bool) -> Iterator[str]:
    published = [queue.name for queue in kept.view.queues]
    yield from _paragraph(f"These queues are published: {', '.join(published) or 'none'}.")
    yield "# A queue that you create later is published too, unless you exclude it."
    special = sorted({queue.name for queue in snapshot.queues}.difference(published, local))
    if special:
        yield from _paragraph(f"These are not published, because they run no ordinary jobs: {', '.join(special)}.")
    yield "queues:"
    if local:
        yield "  exclude:    # TODO: delete a line to publish that queue, and add others that are not for the grid"
        for name, reason in sorted(local.items()):
            yield f"    - {_quoted(glob.escape(name))}    # GUESS: {reason}"
    else:
        yield "  exclude: []    # TODO: list the queues that are not for the grid"
    nodes = {node.name: node for node in snapshot.nodes}
    overrides = []
    for queue in kept.view.queues if suggests_jobs else ():
        keys = list(_override(kept.queues[queue.name], queue, nodes))
        if keys:
            overrides += [f"    {_quoted(glob.escape(queue.name))}:", *keys]
    if overrides:
        yield "  overrides:    # `job` replaces the usual job of every VO. Delete it once they run jobs there."
        yield from overrides


def _override(queue: Queue, view: QueueView, nodes: Mapping[str, Node]) -> Iterator[str]:
    job = suggested_job(queue, nodes)
    if job and not any(each.choice.usual for each in queue.all_jobs):
        yield f"      job: {as_yaml(job.request)}    # GUESS: {job.reason}"
    if view.offer.limits.wall_time is UNKNOWN:
        yield "      # max_wall_minutes: 4320    # TODO: the scheduler does not show this queue's time limit"


def _vos(vos: Mapping[str, VoGuess]) -> Iterator[str]:
    grid = sorted(name for name, vo in vos.items() if vo.looks_like_grid)
    local = sorted(vos.keys() - grid, key=lambda name: (-len(vos[name].people), name))
    if not grid:
        yield "# TODO: no group or account looks like a grid VO. A broker chooses only queues that admit its VO."
    yield "vos:"
    for name in grid:
        yield f"  {_vo_line(name, vos[name])}    # GUESS"
    if not vos:
        yield '  # atlas: {groups: [atlas], accounts: [atlas], users: ["atlas*"]}'
    if local:
        yield "  # GUESS: these look local, so they are switched off. For a grid VO, remove the # and check the name."
        yield from (f"  # {_vo_line(name, vos[name])}" for name in local[:_MAX_LOCAL_VOS])
    if len(local) > _MAX_LOCAL_VOS:
        yield f"  # ... and {len(local) - _MAX_LOCAL_VOS:,} more"


def _vo_line(name: str, vo: VoGuess) -> str:
    keys = {"groups": vo.groups, "accounts": vo.accounts, "users": vo.users}
    lists = [f"{key}: [{', '.join(map(_quoted, sorted(names)))}]" for key, names in keys.items() if names]
    return f"{_quoted(name)}: {{{', '.join(lists)}}}"


def _subclusters(view: SiteView) -> Iterator[str]:
    yield "subclusters:"
    for subcluster in view.subclusters:
        names = fold(host.name for host in subcluster.hosts)
        yield _commented(f"  {_quoted(subcluster.name)}:", f"{counted(len(subcluster.hosts), 'node')}: {names}")


def _quoted(text: str) -> str:
    return text if _NEEDS_NO_QUOTES.fullmatch(text) and text != "null" else json.dumps(text)


def _commented(line: str, comment: str) -> str:
    return f"{line}    # {_for_comment(comment[:100])}"


def _paragraph(text: str) -> list[str]:
    return textwrap.wrap(_for_comment(text), 110, initial_indent="# ", subsequent_indent="# ")


def _for_comment(text: str) -> str:
    return printable(text).encode("ascii", errors="backslashreplace").decode()
