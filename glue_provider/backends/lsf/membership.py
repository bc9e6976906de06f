"""Lists of hosts or users, such as `all ~himem/ wn1+2`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Groups = Mapping[str, Sequence[str]]


class Members(NamedTuple):
    """Either everyone but `excluded`, or only `named`."""

    everyone: bool
    named: frozenset[str]
    excluded: frozenset[str]


def name_in(word: str) -> str:
    return word.strip(",").lstrip("~").partition("+")[0].rstrip("/!")


def resolve(words: Iterable[str], groups: Groups, seen: tuple[str, ...] = ()) -> Members:
    """From left to right: each word adds its members, or with `~` takes them away."""
    everyone = False
    exceptions: set[str] = set()  # those who are out if `everyone`, else those who are in
    for word in words:
        # A preference (`+2`) takes the place of a group's slash, so any word can be a group.
        name = name_in(word)
        if name in groups and name not in seen:
            inner = resolve(groups[name], groups, (*seen, name))
            is_all, listed = inner.everyone, inner.named | inner.excluded
        else:
            is_all = name in ("all", "others")
            listed = frozenset(() if is_all else (name,))
        adds = not word.startswith("~")
        if is_all:  # only those whom the word leaves out stay as they were
            exceptions = exceptions & listed if adds == everyone else set(listed - exceptions)
            everyone = adds
        elif adds == everyone:
            exceptions -= listed
        else:
            exceptions |= listed
    nobody: frozenset[str] = frozenset()
    return Members(True, nobody, frozenset(exceptions)) if everyone else Members(False, frozenset(exceptions), nobody)
