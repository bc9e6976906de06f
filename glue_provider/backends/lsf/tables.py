"""LSF's tables. Long values push later columns to the right, so cells are split at blanks, never by position."""

import re
from collections.abc import Iterator, Sequence
from typing import Optional

from glue_provider.backends.units import count
from glue_provider.model import UNLIMITED, Limit
from glue_provider.runner import CommandFailed, Output

Row = dict[str, str]

_NO_GROUPS = re.compile(r"(?:\w+ group: )?No (?:user|host|user/host) group")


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


def rows(output: Output, columns: Sequence[str], shortest: int = 0) -> list[Row]:
    """The last column takes the rest of its line. A row needs `shortest` cells, by default all of `columns`."""
    lines = output.lines()
    header = after_header(lines, columns)
    shortest = shortest or max(map(header.index, columns)) + 1
    found = []
    for line in filter(str.strip, lines):
        # The mark on a figure that is over its threshold can take the place of the blank before it.
        cells = line.replace("*", " ").split(None, len(header) - 1)
        if len(cells) < shortest:
            raise ValueError(f"the row {line[:60]!r} is too short")
        found.append(dict(zip(header, map(str.strip, cells))))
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


def slot_limit(text: str) -> Limit:
    return UNLIMITED if text == "-" else count(text)
