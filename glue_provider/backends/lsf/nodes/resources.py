"""The values that the scheduler compares with a queue's conditions, and the resources that hosts share."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from typing import NamedTuple, Optional

from glue_provider.backends.base import Request
from glue_provider.backends.lsf.commands import loads, tables
from glue_provider.backends.lsf.commands.loads import (
    NO_VALUES,
    Value,
    Values,
    labelled_rows,
    least_figure,
    thresholds_in,
)
from glue_provider.backends.lsf.commands.running import LsfCommands
from glue_provider.backends.lsf.nodes.hosts import FIXED_VALUES
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.queues.res_req import ResReq
from glue_provider.runner import Output

# `lsb_sharedresourceinfo: No resource defined` or `No dynamic shared resources defined`
_NO_RESOURCES = re.compile(r"(?:\w+: )?No .*resource")
_LOSS = "conditions on loads and resources cannot be counted"


class HostLoad(NamedTuple):
    values: Values = NO_VALUES  # after what running jobs have reserved
    undefined: frozenset[str] = frozenset()  # the resources that this host does not have
    thresholds: Values = NO_VALUES


class LsfSharedResource(NamedTuple):
    """One amount, on which all of `hosts` draw. A resource can have several."""

    name: str
    left: Value
    hosts: list[str]
    reserved: Value = 0  # by running jobs; that is not in `left`


class LsfResourceKind(NamedTuple):
    is_boolean: bool
    is_text: bool
    decreases: bool


class LsfResources(NamedTuple):
    by_host: Mapping[str, HostLoad] = {}
    pools: Optional[Sequence[LsfSharedResource]] = None  # those that several hosts draw on; None: unknown
    pooled_on: Mapping[str, Set[str]] = {}  # the names of those, by host
    kinds: Mapping[str, LsfResourceKind] = {}
    texts: Optional[Mapping[str, Values]] = None  # the string resources of each host

    def load_of(self, host: str) -> HostLoad:
        return self.by_host.get(host, HostLoad())


def resources_named(queues: Sequence[LsfQueue], requirements: Mapping[str, ResReq], request: Request) -> set[str]:
    """By conditions and reservations, apart from what `lshosts -w` shows."""
    names: set[str] = set()
    for queue in queues:
        own = requirements[queue.name]
        names.update(own.selection.names, own.reserved, queue.thresholds)
    configured = [*(request.queues.override(queue.name).job for queue in queues), *(vo.job for vo in request.vos)]
    if any(job and job.memory for job in configured):
        names.add("mem")
    return names - FIXED_VALUES


def ask_for_resources(commands: LsfCommands, needed: Set[str], hosts: Collection[str], keeps_all: bool) -> LsfResources:
    """`bhosts -l` is long, so each command runs only if a condition needs it, or if the caller `keeps_all`."""
    by_host = commands.attempt("bhosts -l", _LOSS, read_host_loads) if needed or keeps_all else None
    if needed <= loads.BUILT_IN and not keeps_all:
        return LsfResources(by_host or {})

    shared = commands.attempt("bhosts -s", _LOSS, read_shared_resources)
    pools = None if shared is None else _pools(shared, hosts)
    kinds = commands.attempt("lsinfo", _LOSS, read_resource_kinds) if commands.is_installed("lsinfo") else None
    if kinds and keeps_all:
        needed = needed | (kinds.keys() - FIXED_VALUES - {"status"})
    texts = _ask_for_texts(commands, needed, kinds) if kinds else None
    return LsfResources(by_host or {}, pools, _names_by_host(pools or ()), kinds or {}, texts)


def _pools(shared: Sequence[LsfSharedResource], hosts: Collection[str]) -> list[LsfSharedResource]:
    spelled_out = (each._replace(hosts=list(hosts)) if each.hosts in (["ALL"], ["all"]) else each for each in shared)
    return [each for each in spelled_out if len(each.hosts) > 1]


def _names_by_host(pools: Sequence[LsfSharedResource]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for pool in pools:
        for host in pool.hosts:
            names[host].add(pool.name)
    return dict(names)


def _ask_for_texts(
    commands: LsfCommands, needed: Set[str], kinds: Mapping[str, LsfResourceKind]
) -> Optional[dict[str, Values]]:
    if not any(kinds[name].is_text for name in needed & kinds.keys()):
        return None
    fixed = commands.attempt("lshosts -s", _LOSS, read_shared_resources)
    changing = commands.attempt("lsload -s", _LOSS, read_shared_resources)
    return None if fixed is None or changing is None else _texts_by_host([*fixed, *changing], kinds)


def _texts_by_host(found: Sequence[LsfSharedResource], kinds: Mapping[str, LsfResourceKind]) -> dict[str, Values]:
    texts: dict[str, dict[str, Value]] = defaultdict(dict)
    for name, value, hosts, _ in found:
        if name in kinds and kinds[name].is_text and value != "-":
            for host in hosts:
                texts[host][name] = value
    return dict(texts)


def read_host_loads(output: Output) -> dict[str, HostLoad]:
    """`bhosts -l`."""
    found = {}
    for host, rows in rows_of_hosts(output):
        cells = dict(rows["Total"])
        found[host] = HostLoad(
            values={name: least_figure(cell) for name, cell in cells.items() if cell != "-"},
            undefined=frozenset(name for name, cell in cells.items() if cell == "-"),
            thresholds=thresholds_in(rows),
        )
    return found


def rows_of_hosts(output: Output) -> Iterator[tuple[str, dict[str, loads.Cells]]]:
    _, *texts = re.split(r"^HOST +(?=\S)", output.text(), flags=re.MULTILINE)
    if not texts:
        raise ValueError("it lists no host")
    return ((text.split(None, 1)[0], labelled_rows(text)) for text in texts)


def read_shared_resources(output: Output) -> list[LsfSharedResource]:
    return [
        LsfSharedResource(name, least_figure(value), hosts, loads.figure(reserved))
        for name, value, reserved, hosts in shared_rows(output)
    ]


def shared_rows(output: Output) -> list[tuple[str, str, str, list[str]]]:
    """`bhosts -s`, whose TOTAL is what is left, or `lshosts -s` and `lsload -s`, which have one VALUE:

    RESOURCE   TOTAL  RESERVED  LOCATION
    lic          2.0       1.0  wn1 wn2
                                wn3
    """
    lines = output.lines()
    header = tables.header_unless(output, lines, ["RESOURCE", "LOCATION"], _NO_RESOURCES)
    if header is None:
        return []
    found: list[tuple[str, str, str, list[str]]] = []
    for line in filter(str.strip, lines):
        cells = line.split()
        if line[0].isspace():
            *_, hosts = found[-1]
            hosts.extend(cells)
        else:
            reserved = cells[header.index("RESERVED")] if "RESERVED" in header else "0"
            found.append((cells[0], cells[1], reserved, cells[header.index("LOCATION") :]))
    return found


def read_resource_kinds(output: Output) -> dict[str, LsfResourceKind]:
    rows = rows_of_kinds(output)
    return {name: LsfResourceKind(kind == "Boolean", kind == "String", order == "Dec") for name, kind, order in rows}


def rows_of_kinds(output: Output) -> list[tuple[str, str, str]]:
    """`lsinfo`, with rows such as `lic  Numeric  Dec  Licences`."""
    lines = iter(output.text().split("\n"))
    tables.after_header(lines, ["RESOURCE_NAME", "TYPE", "ORDER"])
    return re.findall(r"^(\S+) +(Numeric|Boolean|String) +(\S+)", "\n".join(lines), re.MULTILINE)
