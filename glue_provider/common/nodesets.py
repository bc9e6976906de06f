"""Numbers in ranges (`0-3,8`), and node names in ranges (`wn[008-010]`) and patterns (`gpu*`)."""

import fnmatch
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glue_provider.common.text import excerpt

MAX_NODES = 1_000_000

_SPAN = re.compile(r"(\d{1,18})(?:-(\d{1,18})(?:[:/]([1-9]\d{0,17}))?)?", re.ASCII)  # 7, 08-12 or 0-90:3
_NAME_PATTERN = re.compile(r"(?:\[[^\]]*\]|[^,])+")  # r[1,3]n[01-08] in r[1,3]n[01-08],gpu1
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_LAST_NUMBER = re.compile(r"([\w.-]*?)(\d{1,9})([A-Za-z_.-]*)", re.ASCII)  # r0012n, 07 and .org in r0012n07.org


class _Span(NamedTuple):
    numbers: range
    width: int  # Slurm pads every number to the width of the first, so 09-100 is 09, 10, ... 100


def _spans(text: str) -> Iterator[_Span]:
    for part in text.split(","):
        match = _SPAN.fullmatch(part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{excerpt(part)} is not a number, or a range such as 1-8")
        first, last, step = match.groups()
        yield _Span(range(int(first), int(last or first) + 1, int(step or 1)), len(first))


def range_size(text: str) -> int:
    """`0-1,4-8:2` has five numbers. It does not list them, so any size is quick. Raises ValueError."""
    return sum(len(span.numbers) for span in _spans(text))


def expand(ranges: str) -> list[str]:
    """Raises ValueError for a malformed or absurdly large range."""
    # The pieces of `r[1-2]n[1-8]` are r, 1-2, n, 1-8 and nothing: text and ranges in turn.
    patterns = [_BRACKETS.split(pattern) for pattern in _NAME_PATTERN.findall(ranges)]
    if any("[" in text or "]" in text for pieces in patterns for text in pieces[::2]):
        raise ValueError(f"the brackets in {excerpt(ranges)} do not match")
    if sum(math.prod(map(range_size, pieces[1::2])) for pieces in patterns) > MAX_NODES:
        raise ValueError(f"{excerpt(ranges)} stands for more than {MAX_NODES:,} nodes")
    names: list[str] = []
    for pieces in patterns:
        choices = [_numbers(piece) if place % 2 else [piece] for place, piece in enumerate(pieces)]
        names += map("".join, itertools.product(*choices))
    return list(dict.fromkeys(names))


def _numbers(text: str) -> list[str]:
    return [str(number).zfill(span.width) for span in _spans(text) for number in span.numbers]


def fold(names: Iterable[str]) -> str:
    """By the last number in each name. To fold on several, as NodeSet does, takes far more than linear time."""
    from ClusterShell.RangeSet import RangeSet  # `ldif` folds nothing

    numbers = defaultdict(list)
    folded = []
    for name in set(names):
        if match := _LAST_NUMBER.fullmatch(name):
            numbers[match[1], match[3]].append(match[2])
        else:
            folded.append(name)
    for (before, after), own in numbers.items():
        middle = f"[{RangeSet(','.join(own))}]" if len(own) > 1 else own[0]
        folded.append(f"{before}{middle}{after}")
    return ",".join(sorted(folded))


class NodeMatcher:
    """Tells whether configured names, ranges and patterns cover a node, by its full or its short name."""

    def __init__(self, selectors: Iterable[str]) -> None:
        names = expand(",".join(selectors))
        patterns = [fnmatch.translate(name) for name in names if "*" in name or "?" in name]
        self._names = frozenset(names)
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def __call__(self, node: str) -> bool:
        return any(
            name in self._names or bool(self._pattern and self._pattern.match(name))
            for name in (node, node.partition(".")[0])
        )


def short_name(host: str) -> str:
    """In lower case and without its domain, for comparing."""
    return host.lower().partition(".")[0]
