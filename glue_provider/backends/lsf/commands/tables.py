"""LSF's tables. Long values push later columns to the right, so cells are split at blanks, never by position."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Optional, TypeVar

from glue_provider.backends.shared.odd_rows import OddRows
from glue_provider.backends.shared.units import count
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import UNKNOWN, UNLIMITED, Limit
from glue_provider.runner import CommandFailed, Output

T = TypeVar("T")
Row = dict[str, str]

_NO_LIMIT = 2**31 - 1  # printed in place of `-` by some commands
# host group: No host group defined in the system
_NO_GROUPS = re.compile(r"(?:\w+ group: )?No (?:user|host|user/host) group")
# 0.5
_DECIMAL = re.compile(r"[0-9]{1,12}(\.[0-9]+)?")


def after_header(lines: Iterator[str], columns: Sequence[str]) -> list[str]:
    """Consume `lines` up to the header, and return its words. Retry messages can come before it."""
    for line in lines:
        header = line.split()
        if header[:1] == [columns[0]]:
            for column in columns:
                if column not in header:
                    raise KeyError(f"the column {column}")
            return header
    raise KeyError(f"the header ({' '.join(columns)})")


def header_unless(
    output: Output, lines: Iterator[str], columns: Sequence[str], nothing: re.Pattern[str]
) -> Optional[list[str]]:
    """None where the command says that it has `nothing` to list. The exit status for that differs between products."""
    said = False

    def watched() -> Iterator[str]:
        nonlocal said
        for line in lines:
            said = said or bool(nothing.match(line))
            yield line

    try:
        return after_header(watched(), columns)
    except (CommandFailed, KeyError):
        if output.status is not None and (said or nothing.search(output.stderr)):
            return None
        raise


def read_rows(
    output: Output,
    columns: Sequence[str],
    read_row: Callable[[Row], T],
    notices: list[Notice],
    read_odd_row: Optional[Callable[[Row], T]] = None,
) -> dict[str, T]:
    """By the first cell. The last column takes the rest of its line.

    A row that `read_row` refuses gives a notice. It is left out, unless `read_odd_row` saves a part of it.
    """
    lines = output.lines()
    header = after_header(lines, columns)
    found: dict[str, T] = {}
    odd_rows = OddRows(output, "row")
    for line in filter(str.strip, lines):
        # The mark on a figure that is over its threshold can take the place of the blank before it.
        cells = line.replace("*", " ").split(None, len(header) - 1)
        row = dict(zip(header, map(str.strip, cells)))
        try:
            found[row[header[0]]] = read_row(row)
        except (KeyError, ValueError):
            odd_rows.add(" ".join(line.split()))
            if read_odd_row and cells:
                found[cells[0]] = read_odd_row(row)
    odd_rows.report(notices, some_were_read=bool(found))
    if not found:
        raise ValueError("it has no rows")
    return found


def groups(output: Output, member_column: str) -> dict[str, list[str]]:
    """`bmgroup` or `bugroup`."""
    lines = output.lines()
    header = header_unless(output, lines, ["GROUP_NAME", member_column], _NO_GROUPS)
    if header is None:
        return {}
    found: dict[str, list[str]] = {}
    members: list[str] = []
    for line in filter(str.strip, lines):
        words = line.partition("(")[0].split()  # IBM adds the group's administrators in brackets
        if words and not line[0].isspace():
            members = found[words.pop(0).rstrip("/")] = []
            if "CONDENSE" in header and words[:1] in (["Yes"], ["No"], ["Y"], ["N"]):
                del words[0]
        members += names(words)
    return found


def names(words: list[str]) -> list[str]:
    """OpenLava spells out "all users" and "all hosts used by ..."."""
    return ["all"] if words[:2] in (["all", "users"], ["all", "hosts"]) else words


def slot_limit(text: str) -> Optional[int]:
    """None for no limit."""
    if text == "-" or count(text) >= _NO_LIMIT:
        return None
    return count(text)


def limit_or_unknown(text: str) -> Limit:
    try:
        limit = slot_limit(text)
    except ValueError:
        return UNKNOWN
    return UNLIMITED if limit is None else limit


def slots_per_cpu(text: str) -> Optional[float]:
    """A JL/P. None for no limit."""
    if text == "-":
        return None
    if not _DECIMAL.fullmatch(text):
        raise ValueError(f"{excerpt(text)} is not a number of slots")
    return float(text)
