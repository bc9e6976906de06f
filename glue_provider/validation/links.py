"""What entries say about each other: parents, keys and global IDs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.common.text import excerpt
from glue_provider.glue.catalogue import catalogue
from glue_provider.glue.values import UNDEFINED_TEXT
from glue_provider.ldif.dn import Dn
from glue_provider.validation import egi
from glue_provider.validation.entity import Entity
from glue_provider.validation.findings import Location, Problem
from glue_provider.validation.lines import STANDARD

# Others publish the entries that are named by these.
_ROOT_NAMES = STANDARD | {"o", "ou", "dc", "cn", "Mds-Vo-name", "GLUE2GroupID", "GLUE2DomainID", "GlueSiteUniqueID"}
_COMMON_BRANCHES = ("resource", "local", "grid", "glue")
_ELSEWHERE = frozenset({
    "GLUE2ServiceServiceForeignKey", "GLUE2ToStorageServiceStorageServiceForeignKey",
    "GLUE2ToComputingServiceComputingServiceForeignKey",
})  # fmt: skip
# GlueCEUniqueID or GLUE2ShareID, but not GlueVOViewLocalID
_is_global = re.compile(
    r"Glue(CE|Cluster|SubCluster|Host|SE|SL|Service|Site)UniqueID|GLUE2(?!Group|Extension).*"
).fullmatch
_TOTAL_SLOTS, _FREE_SLOTS = "GLUE2ComputingManagerTotalSlots", "GLUE2ComputingShareFreeSlots"
_DOMAIN_KEY = "GLUE2ServiceAdminDomainForeignKey"


class _LinkedEntry(NamedTuple):
    place: Location
    classes: frozenset[str]
    dn: Dn


class _Key(NamedTuple):
    attribute: str
    value: str
    line: Optional[int]
    owner: _LinkedEntry


class _PublishedSlots(NamedTuple):
    place: Location
    service: Dn
    slots: int


class Located(NamedTuple):
    place: Location
    problem: Problem


class Links:
    def __init__(self) -> None:
        self._nodes: dict[Dn, _LinkedEntry] = {}
        self._by_id: dict[str, list[_LinkedEntry]] = {}  # GLUE 2 IDs as they are; GLUE 1 IDs as keys, in lower case
        self._keys: list[_Key] = []
        self._total_slots: dict[Dn, list[Optional[int]]] = {}  # of each service's managers
        self._free_slots: list[_PublishedSlots] = []  # of shares

    def add(self, entity: Entity, dn: Dn, keys: Sequence[str]) -> None:
        node = _LinkedEntry(entity.place, entity.classes, dn)
        if self._nodes.setdefault(dn, node) is node:
            for identifier in _identifiers(entity, dn):
                self._by_id.setdefault(identifier, []).append(node)
        if _TOTAL_SLOTS in entity.positions:
            self._total_slots.setdefault(dn.parent, []).append(entity.figure(_TOTAL_SLOTS))
        if _FREE_SLOTS in entity.positions and (free := entity.figure(_FREE_SLOTS)):
            self._free_slots.append(_PublishedSlots(entity.place_of(entity.positions[_FREE_SLOTS][0]), dn.parent, free))
        for name in keys:
            for index in entity.positions[name]:
                self._keys.append(_Key(name, entity.values[index].strip(), entity.line_numbers[index], node))

    def problems(self, is_whole: bool) -> Iterator[Located]:
        """Nothing is missing from inputs that are not whole, but changes to a directory."""
        yield from self._duplicate_ids()
        yield from self._slots_above_total()
        if not is_whole:
            return
        tops = [node for dn, node in self._nodes.items() if dn.parent not in self._nodes]
        tops_per_file = Counter(node.place.file for node in tops)
        # The only top of an input is where its search began: what lies above was not asked for.
        search_bases = [node for node in tops if tops_per_file[node.place.file] == 1]
        yield from self._missing_parents([node for node in tops if tops_per_file[node.place.file] > 1])
        yield from self._dangling_keys(search_bases)
        yield from self._missing_companions()

    def _missing_parents(self, orphans: Sequence[_LinkedEntry]) -> Iterator[Located]:
        sites = {dn.rdn for dn in self._nodes if dn.attribute in _ROOT_NAMES and dn.value not in _COMMON_BRANCHES}
        for node in orphans:
            parent = node.dn.parent
            if parent.rdn in sites:
                remedy = "that entry is in another branch, so correct this DN"
            elif parent and parent.attribute not in _ROOT_NAMES:
                remedy = "add the parent"
            else:
                continue
            cause = f"the parent entry ({parent.attribute} {excerpt(parent.value)}) is missing"
            yield Located(node.place, Problem("missing-parent", f"{cause}, so slapd refuses this entry; {remedy}"))

    def _slots_above_total(self) -> Iterator[Located]:
        for free in self._free_slots:
            totals = self._total_slots.get(free.service)
            if totals and None not in totals and free.slots > sum(filter(None, totals)):
                message = (
                    f"{_FREE_SLOTS} is {free.slots}, which is more than the manager's {_TOTAL_SLOTS}; "
                    "count both on the same nodes"
                )
                yield Located(free.place, Problem("above-total", message, _FREE_SLOTS))

    def _duplicate_ids(self) -> Iterator[Located]:
        for identifier, nodes in self._by_id.items():
            if len(nodes) == 1:
                continue
            first: dict[tuple[str, bool], _LinkedEntry] = {}
            for node in nodes:
                name = node.dn.attribute
                # A site BDII has its own entries twice: under `resource`, and in the site's branch.
                earlier = first.setdefault((name, _is_under_resource(node.dn)), node)
                if earlier is not node and _is_global(name):
                    where = f"{earlier.place.file}:{earlier.place.line}" if earlier.place.line else earlier.place.dn
                    message = f"{excerpt(identifier, 120)} is also the ID of the entry at {where}; make it unique"
                    yield Located(node.place, Problem("duplicate-id", message, name))

    def _dangling_keys(self, search_bases: Sequence[_LinkedEntry]) -> Iterator[Located]:
        # A search from one entity down leaves the rest of the site on the server.
        from_servers = (base for base in search_bases if base.place.line is None)
        incomplete_inputs = {base.place.file for base in from_servers if base.dn.attribute not in _ROOT_NAMES}
        above = {_as_key(rdn.attribute, rdn.value) for base in search_bases for rdn in base.dn.parent}
        has_sites = any("GlueSite" in node.classes for node in self._nodes.values())
        for key in self._keys:
            if key.attribute.startswith("GLUE2"):
                problem = self._glue2_key(key, above)
            else:
                problem = self._glue1_key(key, above, has_sites)
            if problem and key.owner.place.file not in incomplete_inputs:
                yield Located(key.owner.place._replace(line=key.line), problem)

    def _glue1_key(self, key: _Key, above: set[str], has_sites: bool) -> Optional[Problem]:
        if key.attribute == "GlueClusterService":  # a CE's ID, without the attribute's name
            name, value = "GlueCEUniqueID", key.value
            if "/" not in value:  # some providers give the host
                return None
        else:
            name, _, value = key.value.partition("=")
        target = catalogue().attribute(name.strip())
        if target is None or (target.name == "GlueSiteUniqueID" and not has_sites):
            return None
        wanted = _as_key(target.name, target.normalise(value))
        if key.attribute == "GlueChunkKey" and wanted in self._by_id:
            in_dn = key.owner.dn.parent.value_of(target.name)
            parent = _as_key(target.name, in_dn) if in_dn else wanted
            if parent != wanted and parent in self._by_id:
                message = f"the key and the DN have different values for {target.name}; correct the key"
                return Problem("dangling-key", message, key.attribute)
        if wanted in self._by_id or wanted in above:
            return None
        message = f"no entry has {target.name} {excerpt(value, 120)}; correct the key, or add that entry"
        return Problem("dangling-key", message, key.attribute)

    def _glue2_key(self, key: _Key, above: set[str]) -> Optional[Problem]:
        if key.attribute == _DOMAIN_KEY:
            return _domain_mismatch(key)
        target = _target(key.attribute)
        if target is None or key.value in above:
            return None
        found = self._by_id.get(key.value, ())
        for node in found:
            # An entry without known classes has been reported already.
            if target in node.classes or target == "GLUE2Entity" or "GLUE2Entity" not in node.classes:
                return None
        remedy = "that ID belongs to an entry of another class" if found else "correct the key, or add that entry"
        return Problem("dangling-key", f"no {target} has the ID {excerpt(key.value, 120)}; {remedy}", key.attribute)

    def _missing_companions(self) -> Iterator[Located]:
        named = {(key.attribute, key.value) for key in self._keys}
        for node in self._nodes.values():
            for kind in node.classes.intersection(egi.COMPANIONS):
                for key, companion in egi.COMPANIONS[kind].items():
                    if (key, node.dn.value) not in named:
                        message = f"EGI requires a {companion} for each {kind}; add one with this entry's ID in {key}"
                        yield Located(node.place, Problem("egi-missing-entity", message))


def _identifiers(entity: Entity, dn: Dn) -> set[str]:
    found = {_as_key(dn.attribute, dn.value)}
    for each in _id_attributes(entity.classes):
        if each in entity.positions:
            found.add(_as_key(each, catalogue().attributes[each].normalise(entity.first(each))))
    return found


def _is_under_resource(dn: Dn) -> bool:
    return any(above.value == "resource" and above.parent == dn.top for above in dn.ancestors())


def _as_key(name: str, normalised: str) -> str:
    return normalised if name.startswith("GLUE2") else f"{name}={normalised}"


@cache
def _id_attributes(classes: frozenset[str]) -> list[str]:
    required = (name for each in classes for name in catalogue().classes[each].must)
    return [name for name in required if name.endswith("ID") and name != "GLUE2StorageShareSharingID"]


@cache
def _target(key: str) -> Optional[str]:
    """GLUE 2 keys are named for their own class and their target's. None for a target that others publish."""
    owner = next(each.name for each in catalogue().classes.values() if key in (*each.must, *each.may))
    target = "GLUE2" + key.removeprefix(owner).removesuffix("ForeignKey")
    return None if target.endswith("Domain") or key in _ELSEWHERE else target


def _domain_mismatch(key: _Key) -> Optional[Problem]:
    domains = [rdn.value for rdn in key.owner.dn if rdn.attribute == "GLUE2DomainID"]
    if not domains or key.value in domains:
        return None
    given = "no domain" if key.value == UNDEFINED_TEXT else f"the domain {excerpt(key.value)}"
    message = f"the service names {given}, but is under {excerpt(domains[0])}; use the site's name in both"
    return Problem("domain-mismatch", message, key.attribute)
