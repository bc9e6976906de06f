"""Cutting a ClassAd into its attributes. Their expressions stay text: we only look for the names in them."""

import re
import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

ClassAd = Mapping[str, str]  # expressions, by the attribute's name in lower case

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_PUNCTUATION = re.compile(rf"{_QUOTED}|[\[\];]")
_ATTRIBUTE = re.compile(r" ?([A-Za-z_]\w*) = (.+)", re.ASCII)
_NAME = re.compile(rf"{_QUOTED}|\b(?:MY|TARGET)(?=\.)|(\.?)\b([A-Z_]\w*)", re.ASCII | re.IGNORECASE)


class NamesInUse(NamedTuple):
    """In lower case. Those of functions, and words such as `true`, are among them."""

    all: frozenset[str]
    bare: frozenset[str]  # without MY. or TARGET.


def read_ad(printed: str) -> ClassAd:
    """From `[ Cpus = 8; Start = Owner isnt "x" ]`. Raises ValueError, which never repeats the text."""
    if not (printed.startswith("[") and printed.endswith("]")):
        raise ValueError("it is no ClassAd")
    inner = printed[1:-1]
    depth, start, attributes = 0, 0, []
    for token in _PUNCTUATION.finditer(inner):
        depth += {"[": 1, "]": -1}.get(token[0], 0)
        if token[0] == ";" and not depth:
            attributes.append(inner[start : token.start()])
            start = token.end()
    ad = {}
    for attribute in (*attributes, inner[start:].rstrip()):
        found = _ATTRIBUTE.fullmatch(attribute)
        if not found:
            raise ValueError("an attribute has an odd name")
        ad[sys.intern(found[1].lower())] = sys.intern(found[2])  # most slots have the same
    return ad


def as_text(ad: ClassAd) -> str:
    """Without its brackets."""
    return "; ".join(f"{name} = {expression}" for name, expression in sorted(ad.items()))


def names_in(ad: ClassAd) -> NamesInUse:
    found = [_names_in_expression(expression) for expression in ad.values()]
    return NamesInUse(
        frozenset().union(*(each.all for each in found)), frozenset().union(*(each.bare for each in found))
    )


@lru_cache(maxsize=4096)  # most slots have the same expressions
def _names_in_expression(expression: str) -> NamesInUse:
    found = [(dot, name.lower()) for dot, name in _NAME.findall(expression) if name]
    return NamesInUse(frozenset(name for _, name in found), frozenset(name for dot, name in found if not dot))


def only(names: Iterable[str], ad: ClassAd) -> ClassAd:
    """These attributes, and all that they refer to."""
    kept: dict[str, str] = {}
    wanted = set(names)
    while found := {name: ad[name] for name in wanted if name in ad and name not in kept}:
        kept.update(found)
        wanted = {name for expression in found.values() for name in _names_in_expression(expression).all}
    return kept
