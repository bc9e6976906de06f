from typing import NamedTuple


class Entry(NamedTuple):
    """In entries that were read, from a file or a server, attribute names are in lower case."""

    dn: str
    attributes: dict[str, list[str]]

    def all(self, name: str) -> list[str]:
        return self.attributes.get(name.lower(), [])

    def first(self, name: str) -> str:
        return next(iter(self.all(name)), "").strip()

    def is_a(self, object_class: str) -> bool:
        return object_class.lower() in (name.strip().lower() for name in self.all("objectClass"))


class Change(NamedTuple):
    """One step towards a directory's new content."""

    action: str  # add, modify or delete
    dn: str
    attributes: dict[str, list[str]]  # for modify: the new values, or none to remove the attribute
