"""Asking for ClassAd expressions as columns, and reading the rows."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Optional, TypeVar

from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, excerpt
from glue_provider.runner import Output

T = TypeVar("T")
Row = Mapping[str, str]  # by the names that we give to the columns

STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')  # in an expression
_NO_VALUE = ("undefined", "error")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?", re.ASCII)  # 8, -1 or 4.17


def as_columns(expressions: Iterable[str]) -> tuple[str, ...]:
    return ("-af:t", *expressions)


def safe_text(expression: str) -> str:
    """An attribute can hold tabs and newlines, which HTCondor would print as they are."""
    return f'replaceall("[^ -~]", substr(strcat({expression}), 0, 200), "_")'


def unevaluated(attribute: str) -> str:
    """The attribute's expression on one line. HTCondor would put each item of a list on a line of its own."""
    return f'replaceall("[[:space:]]+", unparse({attribute}), " ")'


def is_unevaluated(column: str) -> bool:
    return "unparse(" in column


def is_true(expression: str) -> str:
    """Prints `true` only where HTCondor would take the value as true."""
    return f"ifThenElse(({expression}), true, false)"


def quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def literal(value: str) -> str:
    """A value from our configuration. It is a string, unless it reads as a number, true, false or undefined."""
    is_bare = _NUMBER.fullmatch(value) or value.lower() in ("true", "false", "undefined")
    return value if is_bare else quoted(value)


def text(cell: str) -> str:
    return "" if cell in _NO_VALUE else cell


def number(cell: str) -> Optional[float]:
    return float(cell) if _NUMBER.fullmatch(cell) else None


def amount(cell: str) -> Optional[int]:
    """Rounded down. None unless it is a number from 0 up."""
    value = number(cell)
    return int(value) if value is not None and value >= 0 else None


def required_amount(cell: str) -> int:
    value = amount(cell)
    if value is None:
        raise ValueError(f"{excerpt(cell)} is not an amount")
    return value


class OddRows:
    """Rows that cannot be read. Each costs only itself."""

    def __init__(self, output: Output) -> None:
        self.count = 0
        self._output = output
        self._first = ""

    def add(self, line: str) -> None:
        self.count += 1
        self._first = self._first or line

    def report(self, notices: list[Notice], some_were_read: bool) -> None:
        if not self.count:
            return
        if not some_were_read:
            raise ValueError(f"its lines look like {excerpt(self._first)}")
        message = f"left out {counted(self.count, 'line')} of {self._output.name}, such as {excerpt(self._first)}"
        notices.append(Notice("odd-row", message, "run `glue-provider record DIR` to see the complete output"))


def read_rows(output: Output, names: Iterable[str], convert: Callable[[Row], T], notices: list[Notice]) -> list[T]:
    """`convert` raises ValueError for a row that makes no sense."""
    columns = list(names)
    odd_rows = OddRows(output)
    results = []
    for line in output.lines():
        cells = line.split("\t")
        try:
            if len(cells) != len(columns):
                raise ValueError(line)
            results.append(convert(dict(zip(columns, cells))))
        except ValueError:
            odd_rows.add(line)
    odd_rows.report(notices, bool(results))
    return results
