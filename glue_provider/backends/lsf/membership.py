"""Lists of hosts or users, such as `all ~himem/ wn1+2`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class Members(NamedTuple):
    everyone: bool
    named: frozenset[str]
    excluded: frozenset[str]


def resolve(words: Iterable[str], groups: Mapping[str, Sequence[str]], seen: tuple[str, ...] = ()) -> Members:
    everyone = False
    named: set[str] = set()
    excluded: set[str] = set()
    for word in words:
        # A preference (`+2`) takes the place of a group's slash, so any word can be a group.
        name = word.strip(",").lstrip("~").partition("+")[0].rstrip("/!")
        if name in groups and name not in seen:
            inner = resolve(groups[name], groups, (*seen, name))
        else:
            inner = Members(name in ("all", "others"), frozenset({name}), frozenset())
        if word.startswith("~"):
            excluded |= inner.named - inner.excluded
        elif inner.everyone:
            everyone = True
            excluded |= inner.excluded - named
        else:
            named |= inner.named - inner.excluded
            excluded -= inner.named - inner.excluded
    return Members(everyone, frozenset(named - excluded), frozenset(excluded))
