"""The fewest changes that turn one set of entries into another, in an order that a server accepts."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from glue_provider.directory.client import Directory, Refused
from glue_provider.glue.catalogue import DnKey, catalogue
from glue_provider.ldif.dn import split_dn
from glue_provider.ldif.entry import Change, Entry

Tree = Mapping[DnKey, Entry]  # where order matters, parents come first

_BRANCH_CLASSES = {
    "o": "organization",
    "ou": "organizationalUnit",
    "dc": "domain",
    "Mds-Vo-name": "Mds",
    "GLUE2GroupID": "GLUE2Group",
    "GLUE2DomainID": "GLUE2AdminDomain",
}


def tree(entries: Iterable[Entry]) -> dict[DnKey, Entry]:
    key = catalogue().dn_key
    return {key(entry.dn): entry for entry in entries}


def ancestry(base: str) -> list[str]:
    """`base` and the DNs above it, from the top down."""
    dns = []
    while base:
        dns.append(base)
        base = split_dn(base)[1]
    return dns[::-1]


def branch(dn: str) -> Entry:
    """An entry that only holds others. Raises ValueError if its DN does not say what class it is."""
    (name, value), *others = split_dn(dn)[0]
    attribute = catalogue().attribute(name)
    if others or attribute is None or attribute.name not in _BRANCH_CLASSES:
        raise ValueError(
            f"cannot make the base entry {dn}: its name must start with one of {', '.join(_BRANCH_CLASSES)}"
        )
    return Entry(dn, {"objectClass": [_BRANCH_CLASSES[attribute.name]], attribute.name: [value]})


def differences(old: Tree, new: Tree, stale: Collection[DnKey]) -> Iterator[Change]:
    """Deletes come last, so that no key is left dangling on the way."""
    parents = {key[1:] for key in old}
    for key, entry in new.items():
        before = old.get(key)
        if before is None:
            yield Change("add", *entry)
            continue
        changed = _changed(before, entry)
        if "objectClass" in changed and key not in parents and _kinds(before) != _kinds(entry):
            # A server does not let an entry change its structural class.
            yield from (Change("delete", before.dn, {}), Change("add", *entry))
        elif changed:
            yield Change("modify", entry.dn, changed)
    yield from (Change("delete", old[key].dn, {}) for key in sorted(stale, key=lambda key: (-len(key), key)))


def apply_all(directory: Directory, changes: Iterable[Change]) -> None:
    """A refusal does not keep the other entries stale. Raises Refused for the first, afterwards."""
    refusals: list[Refused] = []
    not_added: set[str] = set()
    for change in changes:
        if not_added and split_dn(change.dn)[1] in not_added:
            not_added.add(change.dn)
            continue
        try:
            directory.apply(change)
        except Refused as refusal:
            refusals.append(refusal)
            if change.action == "add":
                not_added.add(change.dn)
    if refusals:
        others = len(refusals) - 1
        raise Refused(f"{refusals[0]}" + (f"; it refused {others:,} more" if others else ""))


def _changed(old: Entry, new: Entry) -> dict[str, list[str]]:
    if old.attributes == new.attributes:
        return {}
    left = {name.lower(): values for name, values in old.attributes.items()}
    changed = {}
    for name, values in new.attributes.items():
        before = left.pop(name.lower(), [])
        if before != values and _comparable(name, before) != _comparable(name, values):
            changed[name] = values
    return {**changed, **{name: [] for name in left}}


def _comparable(name: str, values: list[str]) -> set[str]:
    return {value.lower() for value in values} if name == "objectClass" else set(values)


def _kinds(entry: Entry) -> set[str]:
    listed = filter(None, map(catalogue().object_class, entry.all("objectClass") or entry.attributes["objectClass"]))
    return {each.name for own in listed for each in catalogue().lineage(own.name) if each.kind == "structural"}
