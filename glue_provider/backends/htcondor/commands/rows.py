"""Cutting an answer into rows, and reading their cells."""

from collections.abc import Callable, Collection, Mapping
from typing import Optional, TypeVar

from glue_provider.backends.htcondor.commands.expressions import NUMBER
from glue_provider.backends.shared.odd_rows import read_each
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.runner import Output

T = TypeVar("T")
Cells = Mapping[str, str]  # of one row, by the names of the columns

_NO_VALUE = ("undefined", "error")


def cells_of(line: str, names: Collection[str]) -> Cells:
    cells = line.split("\t")
    if len(cells) != len(names):
        raise ValueError("the number of columns is wrong")
    return dict(zip(names, cells))


def read_rows(output: Output, names: Collection[str], convert: Callable[[Cells], T], notices: list[Notice]) -> list[T]:
    """`convert` raises ValueError for a row that makes no sense."""
    return read_each(output, output.lines(), lambda line: convert(cells_of(line, names)), notices)


def text(cell: str) -> str:
    return "" if cell in _NO_VALUE else cell


def number(cell: str) -> Optional[float]:
    return float(cell) if NUMBER.fullmatch(cell) else None


def amount(cell: str) -> Optional[int]:
    """Rounded down. None unless it is a number from 0 up."""
    value = number(cell)
    return int(value) if value is not None and value >= 0 else None


def required_amount(cell: str) -> int:
    value = amount(cell)
    if value is None:
        raise ValueError(f"{excerpt(cell)} is not an amount")
    return value
