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

from glue_provider import backends
from glue_provider.admin.guesses import VoGuess, guess_vos, local_queues
from glue_provider.admin.jobs import as_yaml, missing_defaults, suggested_job
from glue_provider.app.reading import SchedulerReading
from glue_provider.backends import Backend
from glue_provider.common.nodesets import fold
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, printable
from glue_provider.config import Config
from glue_provider.model import UNKNOWN, Node, Queue, Snapshot
from glue_provider.site.builder import Survey, survey
from glue_provider.site.view import QueueView, SiteView

_GATEWAY_SIGNS = {  # a file that only such a gateway has
    "htcondor-ce": "/etc/condor-ce",
    "arc": "/etc/arc.conf",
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

_NODE_DEFAULTS = """\
# TODO: the scheduler does not know these facts about the nodes. A subcluster can set the same keys for itself.
node_defaults:
  # os: {family: linux, name: AlmaLinux, release: "9.4"}
  # cpu: {architecture: x86_64}
  # benchmarks: {hepscore23: 15}    # for one CPU
  # network: {inbound: false, outbound: true}"""


def draft(reading: SchedulerReading, config: Config, notices: Sequence[Notice], is_live: bool) -> str:
    snapshot = reading.snapshot
    vos = guess_vos(snapshot)
    published = {queue.name for queue in reading.view.queues}
    local = {name: reason for name, reason in local_queues(snapshot, vos).items() if name in published}
    kept = reading.survey
    if local:  # their nodes are not published either, which changes the subclusters
        queues = replace(config.queues, exclude=[glob.escape(name) for name in local])
        kept = survey(snapshot, config._replace(queues=queues), reading.view.read_at)
    lines = [
        _INTRODUCTION,
        *(line for notice in (*notices, *missing_defaults(kept)) for line in _paragraph(f"TODO: {notice}.")),
        "site:",
        "  # name: MY-SITE    # TODO: the site's name in the grid's registry",
        *_gateway(config, is_live),
        "batch:",
        _commented(f"  system: {reading.backend.name}", f"{snapshot.product} {snapshot.version}"),
    ]
    if is_live:
        lines += _whereabouts(reading.backend, config)
    lines += ["", *_queues(snapshot, kept, local), "", *_vos(vos), "", _NODE_DEFAULTS, *_subclusters(kept.view)]
    return "\n".join(lines) + "\n"


def _gateway(config: Config, is_live: bool) -> Iterator[str]:
    found = [name for name, path in _GATEWAY_SIGNS.items() if is_live and os.path.exists(path)]
    gateway = found[0] if found else "none"
    yield "ce:"
    yield f"  host: {_quoted(config.ce.host)}    # GUESS: the name to which jobs are sent"
    yield f"  gateway: {gateway}    # GUESS: none, arc, htcondor-ce, cream or gram"
    if gateway == "arc":
        yield '  # version: "7.0.0"    # TODO: the version of ARC, which decides the published endpoints'
    if gateway == "htcondor-ce":
        yield "  # queue: grid    # TODO: the queue to which HTCondor-CE submits"


def _whereabouts(backend: Backend, config: Config) -> Iterator[str]:
    """BDII does not have the environment of a login shell."""
    environment = backends.environment(backend, config.batch)
    program = shutil.which(backend.commands[0], path=environment["PATH"])
    folder = Path(os.path.abspath(program)).parent if program else None
    if folder and folder not in (Path("/usr/bin"), Path("/bin")):
        yield f"  bin_dir: {_quoted(str(folder))}"
    names = list(backends.inherited(backend.inherited))
    if names:
        yield "  env:"
        yield from (f"    {name}: {_quoted(environment[name])}" for name in names)


def _queues(snapshot: Snapshot, kept: Survey, local: Mapping[str, str]) -> Iterator[str]:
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
    for queue in kept.view.queues:
        keys = list(_override(kept.queues[queue.name], queue, nodes))
        if keys:
            overrides += [f"    {_quoted(glob.escape(queue.name))}:", *keys]
    if overrides:
        yield "  overrides:    # `job` replaces the usual job of every VO. Delete it once they run jobs there."
        yield from overrides


def _override(queue: Queue, view: QueueView, nodes: Mapping[str, Node]) -> Iterator[str]:
    job = suggested_job(queue, nodes)
    if job:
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
