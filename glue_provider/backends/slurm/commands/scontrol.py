"""The forms in which scontrol prints things."""

import re
from collections.abc import Iterator
from typing import Optional

from glue_provider.backends.shared.units import count
from glue_provider.common.text import excerpt
from glue_provider.model import UNLIMITED, Limit
from glue_provider.runner import Output

Fields = dict[str, str]

NOTHING = frozenset({"", "(null)", "N/A", "None", "NONE", "Unknown"})
NO_LIMIT = NOTHING | {"UNLIMITED", "INFINITE", "N"}
# 2-00:00:00, 1:30:00, 10:00 or 90
_DURATION = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)


def records(output: Output, first_key: str, none_message: str, ragged: bool = False) -> Iterator[str]:
    """Each record starts a line with `first_key`. Other lines carry on its free text."""
    lines = (line for block in output.limited_blocks(ragged) for line in block.removesuffix("\n").split("\n"))
    record = [next(lines, "")]
    if not record[0].startswith(first_key):
        text = "\n".join([*record, *lines])  # if the command has failed, this raises its own error
        if text.startswith(none_message):
            return
        raise ValueError(f"it starts with {excerpt(text)}, not with {first_key}")
    for line in lines:
        if line.startswith(first_key):
            yield "\n".join(record)
            record = []
        record.append(line)
    yield "\n".join(record)


def fields(record: str) -> Fields:
    """Nothing is quoted, so free text can imitate a key: the first value of each counts."""
    found = {}
    for word in reversed(record.split()):
        key, equals, value = word.partition("=")
        if equals:
            found[key] = value
    return found


def names(text: str) -> list[str]:
    return [] if text in NOTHING else text.split(",")


def number_limit(text: str) -> Limit:
    return UNLIMITED if text in NO_LIMIT else count(text)


def time_limit(text: str) -> Limit:
    """`90` (minutes), `10:00` (minutes and seconds), `1:30:00` or `2-00:00:00`, in seconds."""
    if text in NO_LIMIT:
        return UNLIMITED
    match = _DURATION.fullmatch(text)
    if not match:
        raise ValueError(f"{excerpt(text)} is not a time")
    days, *given = match.groups()
    parts = [count(part) for part in given if part]
    if days is None and len(parts) < 3:
        parts.insert(0, 0)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, (3600, 60, 1)))


def timestamp(text: str) -> Optional[float]:
    return float(text) if text.isdigit() else None


def pairs(text: str) -> Fields:
    """From `cpu=4,mem=8G`."""
    return dict(item.split("=", 1) for item in names(text))
