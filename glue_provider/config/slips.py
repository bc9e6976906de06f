"""Slips of the hand and of word processors that are valid YAML, and would be read as another value."""

import re
import unicodedata
from typing import Optional

from glue_provider.common.text import excerpt

_QUOTES = "\"'\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_IN_QUOTES = re.compile(f"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]")
# 3.000 is three in English, and three thousand in German.
_THOUSANDS_OR_DECIMALS = re.compile(r"\+?([1-9][0-9]{0,2})\.([0-9]{3})")
_NUMBERS_WITH_DECIMALS = frozenset({"hep-spec06", "hepscore23", "cpu", "wall", "drain_hours"})
# The items of these lists are compared with the names that the scheduler prints.
_LISTS_OF_NAMES = frozenset({"groups", "accounts", "users", "include", "exclude", "node_properties", "schedds"})
_SECOND_RULE = re.compile(r"\s(VO|VOMS|DENY):")


def tidied(unquoted: str) -> str:
    """Without the no-break spaces, invisible characters and curly quotes around it, which YAML does not know."""
    text = _trimmed(unquoted)
    in_quotes = _IN_QUOTES.fullmatch(text)
    return in_quotes[1] if in_quotes else text


def is_in_quotes(unquoted: str) -> bool:
    return _IN_QUOTES.fullmatch(_trimmed(unquoted)) is not None


def slip_in_unquoted(text: str) -> Optional[str]:
    if text and _is_invisible(text[0]) and _trimmed(text).startswith(("[", "{")):
        return f"{_named(text[0])} stands before the bracket, so this is not read as a list; type a normal space"
    for before, char in zip(text, text[1:]):
        if char == "#" and _is_invisible(before):
            return f"{_named(before)} stands before the #, so the comment is part of the value; type a normal space"
    return None


def slip_in_number(key: str, text: str) -> Optional[str]:
    match = _THOUSANDS_OR_DECIMALS.fullmatch(text.strip())
    if match is None or key in _NUMBERS_WITH_DECIMALS:
        return None
    thousands = match[1] + match[2]
    decimals = f"{float(text):g}" if text.endswith("0") else f"{text}0"
    return (
        f"{excerpt(text)} can mean two numbers, because a point can separate thousands; write {thousands} or {decimals}"
    )


def slip_in_item(key: str, text: str, is_quoted: bool, in_brackets: bool) -> Optional[str]:
    """For one item of the list `key`."""
    could_be_two = key in _LISTS_OF_NAMES or (key == "software" and in_brackets)
    if not is_quoted and ((could_be_two and " " in text) or (key == "rules" and _SECOND_RULE.search(text))):
        return f"{excerpt(text)} contains a space; write several values as [a, b], and one with a space as ['a b']"
    if key in _LISTS_OF_NAMES and text != text.strip():
        return f"{excerpt(text)} starts or ends with a space; remove it"
    for char in text if key in _LISTS_OF_NAMES else "":
        is_typographic = not char.isascii() and unicodedata.category(char)[0] not in "LMN"
        if is_typographic or char in ";\"'":
            return f"{excerpt(text)} contains {_named(char)}; type the name again, with a comma between two names"
    return None


def _trimmed(text: str) -> str:
    visible = [place for place, char in enumerate(text) if char != " " and not _is_invisible(char)]
    return text[visible[0] : visible[-1] + 1] if visible else ""


def _is_invisible(char: str) -> bool:
    return char != " " and unicodedata.category(char) in ("Zs", "Cf")


def _named(char: str) -> str:
    return f"the {unicodedata.name(char, 'character').lower()} (U+{ord(char):04X})"
