"""The values that the scheduler compares with a queue's conditions, and the resources that hosts share."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple, Optional, TypeVar

from glue_provider.backends.lsf.commands import loads, tables
from glue_provider.backends.lsf.commands.loads import Value, Values, labelled_rows, least_figure, thresholds_in
from glue_provider.backends.lsf.commands.running import LsfCommands
from glue_provider.model import Detail
from glue_provider.runner import Output

T = TypeVar("T")

# `lsb_sharedresourceinfo: No resource defined` or `No dynamic shared resources defined`
_NO_RESOURCES = re.compile(r"(?:\w+: )?No .*resource")
_LOSS = "conditions on loads and resources cannot be counted"


class HostLoad(NamedTuple):
    values: Values  # after what running jobs have reserved
    undefined: frozenset[str]  # the resources that this host does not have
    thresholds: Values


class LsfSharedResource(NamedTuple):
    """One amount, on which all of `hosts` draw. A resource can have several."""

    name: str
    left: Value
    hosts: list[str]


class LsfResourceKind(NamedTuple):
    is_boolean: bool
    is_text: bool
    decreases: bool


class LsfResources(NamedTuple):
    by_host: Mapping[str, HostLoad] = {}
    shared: Optional[Sequence[LsfSharedResource]] = None
    kinds: Mapping[str, LsfResourceKind] = {}
    texts: Optional[Mapping[str, Values]] = None  # the string resources of each host
    were_not_recorded: bool = False  # this is a recording from before we asked for them


def read_resources(commands: LsfCommands, needed: Set[str], details: Detail) -> LsfResources:
    """`bhosts -l` is long, so each command runs only if a condition needs it, or if the answers are recorded."""
    keeps_all = details == Detail.ALL
    if not needed and not keeps_all:
        return LsfResources()
    if not commands.offers("bhosts -l"):
        return LsfResources(were_not_recorded=True)

    def ask(command: str, parser: Callable[..., T], is_needed: bool) -> Optional[T]:
        if not (is_needed or keeps_all) or not commands.offers(command):
            return None
        return commands.attempt(command, _LOSS, parser)

    has_own_resources = not needed <= loads.BUILT_IN
    by_host = ask("bhosts -l", read_host_loads, bool(needed)) or {}
    shared = ask("bhosts -s", read_shared_resources, has_own_resources)
    kinds = ask("lsinfo", read_resource_kinds, has_own_resources) or {}
    texts = None
    if any(kinds[name].is_text for name in needed & kinds.keys()):
        fixed, changing = (ask(command, read_shared_resources, True) for command in ("lshosts -s", "lsload -s"))
        if fixed is not None and changing is not None:
            texts = _texts_by_host([*fixed, *changing], kinds)
    return LsfResources(by_host, shared, kinds, texts)


def _texts_by_host(found: Sequence[LsfSharedResource], kinds: Mapping[str, LsfResourceKind]) -> dict[str, Values]:
    texts: dict[str, dict[str, Value]] = defaultdict(dict)
    for name, value, hosts in found:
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
            thresholds=thresholds_in(rows).values,
        )
    return found


def rows_of_hosts(output: Output) -> Iterator[tuple[str, dict[str, loads.Cells]]]:
    _, *texts = re.split(r"^HOST +(?=\S)", output.text(), flags=re.MULTILINE)
    if not texts:
        raise ValueError("it lists no host")
    return ((text.split(None, 1)[0], labelled_rows(text)) for text in texts)


def read_shared_resources(output: Output) -> list[LsfSharedResource]:
    return [LsfSharedResource(name, least_figure(value), hosts) for name, value, hosts in shared_rows(output)]


def shared_rows(output: Output) -> list[tuple[str, str, list[str]]]:
    """`bhosts -s`, whose TOTAL is what is left, or `lshosts -s` and `lsload -s`, which have one VALUE:

    RESOURCE   TOTAL  RESERVED  LOCATION
    lic          2.0       1.0  wn1 wn2
                                wn3
    """
    lines = output.lines()
    header = tables.header_unless(output, lines, ["RESOURCE", "LOCATION"], _NO_RESOURCES)
    if header is None:
        return []
    found: list[tuple[str, str, list[str]]] = []
    for line in filter(str.strip, lines):
        cells = line.split()
        if line[0].isspace():
            _, _, hosts = found[-1]
            hosts.extend(cells)
        else:
            found.append((cells[0], cells[1], cells[header.index("LOCATION") :]))
    return found


def read_resource_kinds(output: Output) -> dict[str, LsfResourceKind]:
    rows = rows_of_kinds(output)
    return {name: LsfResourceKind(kind == "Boolean", kind == "String", order == "Dec") for name, kind, order in rows}


def rows_of_kinds(output: Output) -> list[tuple[str, str, str]]:
    """`lsinfo`, with rows such as `lic  Numeric  Dec  Licences`."""
    lines = iter(output.text().split("\n"))
    tables.after_header(lines, ["RESOURCE_NAME", "TYPE", "ORDER"])
    return re.findall(r"^(\S+) +(Numeric|Boolean|String) +(\S+)", "\n".join(lines), re.MULTILINE)
