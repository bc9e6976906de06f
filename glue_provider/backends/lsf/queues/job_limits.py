"""The limits on each job in `bqueues -l`. A line of names is followed by its values, in order:

DEFAULT LIMITS:
 RUNLIMIT
 60.0 min of hostA

MAXIMUM LIMITS:
 CPULIMIT             PROCLIMIT
 1440.0 min of hostA  1 2 8
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from glue_provider.backends.shared.units import count, megabytes
from glue_provider.common.text import excerpt
from glue_provider.model import UNKNOWN, Sourced

_HEADING = re.compile(r" *(DEFAULT|MAXIMUM) LIMITS:")
_NAMES = re.compile(r"[A-Z_ ]*LIMIT[A-Z_ ]*")
# `90.5 min of hostA`, `250 G`, `8`, or any other word
_VALUE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(min|[KMGTPE]B?|)(?: of (\S+))?(?!\S)|\S+")

_SLOT_LIMITS = ("PROCLIMIT", "TASKLIMIT")
_TIME_LIMITS = ("RUNLIMIT", "CPULIMIT")
# The fields of Limits.
_MAXIMA = {
    "RUNLIMIT": "wall_time",
    "CPULIMIT": "cpu_time",
    "PROCLIMIT": "job_slots",
    "TASKLIMIT": "job_slots",
    "MEMLIMIT": "memory",
    "SWAPLIMIT": "virtual_memory",
}
_DEFAULTS = {"RUNLIMIT": "default_wall_time", "CPULIMIT": "default_cpu_time"}


class _LimitCell(NamedTuple):
    number: str
    unit: str
    reference_host: str


@dataclass
class LsfJobLimits:
    by_field: dict[str, Sourced] = field(default_factory=dict)  # of Limits
    minimum_slots: int = 1
    default_slots: int = 1
    reference_host: str = ""  # the host or model on which the times hold as printed
    other_names: list[str] = field(default_factory=list)  # of the limits that are not published


def read_job_limits(text: str) -> LsfJobLimits:
    limits = LsfJobLimits()
    fields = _MAXIMA
    lines = iter(text.split("\n"))
    for line in lines:
        heading = _HEADING.match(line)
        if heading:
            fields = _DEFAULTS if heading[1] == "DEFAULT" else _MAXIMA
        names = line[heading.end() :] if heading else line  # LSF 10.1.0.16 starts the names on the heading's line
        if len(names) < 1000 and _NAMES.fullmatch(names):
            _read_line(names.split(), next(lines, ""), fields, limits)
    return limits


def _read_line(names: list[str], line: str, fields: dict[str, str], limits: LsfJobLimits) -> None:
    values = _values_by_name(names, line)
    for name in names:
        if name not in _MAXIMA:
            limits.other_names.append(name)
        if name not in fields:
            continue
        source = f"default {name}" if fields is _DEFAULTS else name
        amounts = _amounts(name, values.get(name, []))
        if not amounts:
            limits.by_field[fields[name]] = Sourced(UNKNOWN, f"{source} cannot be read from {excerpt(line.strip())}")
            continue
        limits.by_field[fields[name]] = Sourced(amounts[-1], source)
        limits.reference_host = limits.reference_host or values[name][0].reference_host
        if len(amounts) > 1:  # `minimum maximum`, or `minimum default maximum`
            limits.minimum_slots, limits.default_slots = amounts[0], amounts[-2]


def _values_by_name(names: list[str], line: str) -> dict[str, list[_LimitCell]]:
    """Nothing, if the values do not fit the names. Only the slot limit can have more than one value."""
    values = [_LimitCell(*groups) for groups in _VALUE.findall(line)]
    spare = len(values) - len(names)
    most_spare = 2 if any(name in _SLOT_LIMITS for name in names) else 0
    if not 0 <= spare <= most_spare:
        return {}
    found = {}
    for name in names:
        taken = 1 + spare if name in _SLOT_LIMITS else 1
        found[name], values = values[:taken], values[taken:]
    return found


def _amounts(name: str, values: list[_LimitCell]) -> Optional[list[int]]:
    try:
        return [_amount(name, value) for value in values]
    except ValueError:
        return None


def _amount(name: str, value: _LimitCell) -> int:
    if name in _SLOT_LIMITS:
        return count(value.number + value.unit)
    if name not in _TIME_LIMITS:
        return megabytes(value.number + value.unit, bare_unit="k")
    if value.unit != "min":
        raise ValueError(f"{name} is not in minutes")
    return round(float(value.number) * 60)
