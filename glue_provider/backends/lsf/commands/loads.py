"""Loads and load thresholds, as several commands print them."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Optional, Union

Value = Union[float, str]  # text for a string resource, or for a figure that cannot be read
Values = Mapping[str, Value]
Cells = list[tuple[str, str]]  # each with the name above it
NO_VALUES: Values = MappingProxyType({})

SIZES = ("mem", "swp", "tmp")  # in MB
DECREASING = frozenset({*SIZES, "it", "slots"})  # the more jobs, the lower the value
INCREASING = frozenset({"r15s", "r1m", "r15m", "ut", "pg", "io", "ls"})
BUILT_IN = DECREASING | INCREASING

# `0.7`, `3e+05`, `53%`, `786.8M` or `16G`
_FIGURE = re.compile(r"(-?\d{1,15}(?:\.(\d+))?(?:e[+-]?\d\d?)?)(%|[KMGTPE]|)B?", re.ASCII)
_MEGABYTES = {unit: 1024.0**power for power, unit in enumerate("KMGTPE", start=-1)}


def figure(text: str) -> Value:
    match = _FIGURE.fullmatch(text)
    if not match:
        return text
    number, unit = float(match[1]), match[3]
    return number / 100 if unit == "%" else number * _MEGABYTES.get(unit, 1)


def least_figure(text: str) -> Value:
    """`16G` is rounded, and can stand for as little as 15.5 GB."""
    value, match = figure(text), _FIGURE.fullmatch(text)
    if isinstance(value, str) or not match or _MEGABYTES.get(match[3], 1) <= 1:
        return value
    last_digit = _MEGABYTES[match[3]] * 0.1 ** len(match[2] or "")
    return max(value - last_digit / 2, 0)


def read_thresholds(text: str) -> Values:
    return thresholds_in(labelled_rows(text))


def thresholds_in(rows: Mapping[str, Cells]) -> Values:
    """No job starts on a host whose load is beyond one of these. They come from tables such as:

               r15s   r1m   mem
    loadSched     -   2.0  500M
    loadStop      -     -     -
    """
    # A job that is beyond loadStop would be suspended at once, so that counts where there is no loadSched.
    limits = {name: cell for name, cell in (*rows["loadStop"], *rows["loadSched"]) if cell != "-"}
    return {name: figure(cell) for name, cell in limits.items()}


def labelled_rows(text: str) -> dict[str, Cells]:
    """By the label that starts the rows."""
    rows: dict[str, Cells] = {"Total": [], "Reserved": [], "loadSched": [], "loadStop": []}
    names: list[str] = []
    for line in text.replace("*", " ").split("\n"):
        words = line.split()
        if not words or words[0] not in rows:
            names = words
            continue
        label, *cells = words
        if len(cells) != len(names) and set(cells) != {"-"}:
            cells = ["?"] * len(names)  # wide figures have run together
        rows[label] += zip(names, cells)
    return rows


def number(value: Optional[Value]) -> Optional[float]:
    return None if value is None or isinstance(value, str) else value
