"""Lists of hosts or users, such as `all ~himem/ wn1+2`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Optional

from glue_provider.model import Names

Groups = Mapping[str, Sequence[str]]


@dataclass
class ExpandedList:
    """Either everyone but `excluded`, or only `named`."""

    everyone: bool = False
    named: set[str] = field(default_factory=set)
    excluded: set[str] = field(default_factory=set)

    def add(self, other: "ExpandedList") -> None:
        if self.everyone and other.everyone:
            self.excluded &= other.excluded
        elif self.everyone:
            self.excluded -= other.named
        elif other.everyone:
            self.everyone, self.excluded, self.named = True, other.excluded - self.named, set()
        else:
            self.named |= other.named

    def remove(self, other: "ExpandedList") -> None:
        if self.everyone and other.everyone:
            self.everyone, self.named, self.excluded = False, other.excluded - self.excluded, set()
        elif self.everyone:
            self.excluded |= other.named
        elif other.everyone:
            self.named &= other.excluded
        else:
            self.named -= other.named

    def among(self, names: Collection[str]) -> list[str]:
        if self.everyone:
            return sorted(name for name in names if name not in self.excluded)
        return sorted(name for name in self.named if name in names)

    def owners_and_exempt(self) -> tuple[Optional[Names], Names]:
        """A list of users, as a Cap takes it."""
        if self.everyone:
            return None, Names(frozenset(self.excluded))
        return Names(frozenset(self.named)), Names()


def name_in(word: str) -> str:
    return word.strip(",").lstrip("~").partition("+")[0].rstrip("/!")


def resolve(words: Iterable[str], groups: Groups, enclosing: tuple[str, ...] = ()) -> ExpandedList:
    """From left to right: each word adds its members, or with `~` takes them away."""
    members = ExpandedList()
    for word in words:
        # A preference (`+2`) takes the place of a group's slash, so any word can be a group.
        name = name_in(word)
        if name in groups and name not in enclosing:
            meant = resolve(groups[name], groups, (*enclosing, name))
        elif name in ("all", "others"):
            meant = ExpandedList(everyone=True)
        else:
            meant = ExpandedList(named={name})
        if word.startswith("~"):
            members.remove(meant)
        else:
            members.add(meant)
    return members
