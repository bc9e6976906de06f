"""Bringing a directory that others may share in line with our entries."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from glue_provider.app.footprints import Footprint, Footprints
from glue_provider.common.errors import DirectoryError
from glue_provider.common.notices import Notice
from glue_provider.config import Config
from glue_provider.directory.changes import Tree, ancestry, branch, differences, tree
from glue_provider.directory.client import Directory, Refused
from glue_provider.glue import ownership
from glue_provider.glue.catalogue import catalogue
from glue_provider.glue.glue2 import creation_time
from glue_provider.glue.naming import information_service_url
from glue_provider.ldif.dn import Dn, Rdn, split_dn
from glue_provider.ldif.entry import Change, Entry

_CREATED = "GLUE2EntityCreationTime"
_STILL_NEW_SECONDS = 100  # less than the two minutes between a site's usual runs


class Plan(NamedTuple):
    changes: list[Change]
    notices: list[Notice]


def under_base(config: Config, base: str) -> Config:
    """A base in one version's tree gets that version; any other gets both."""
    dn = catalogue().canonical_dn(base)
    publish = config.publish
    if dn.top.rdn == Rdn("o", "glue") or any(rdn.attribute.startswith("GLUE2") for rdn in dn):
        publish = publish._replace(glue=[2], glue2_base_dn=base, base_dn="")
    elif dn.top.rdn == Rdn("o", "grid") or dn.value_of("Mds-Vo-name"):
        publish = publish._replace(glue=[1], base_dn=base, glue2_base_dn="")
    else:
        publish = publish._replace(base_dn=base, glue2_base_dn=base)
    return config._replace(publish=publish, information_service_url=str(information_service_url(config)))


def plan(directory: Directory, entries: Sequence[Entry], config: Config, footprints: Footprints) -> Plan:
    publish = config.publish
    notices: list[Notice] = []
    hosts = _our_hosts(config, footprints)
    bases = [base for base in (publish.base_dn, publish.glue2_base_dn) if base]
    bases += _former_bases(directory, hosts, footprints, notices)
    by_dn = {catalogue().canonical_dn(base): base for base in reversed(bases)}
    suffixes = [catalogue().canonical_dn(suffix) for suffix in directory.suffixes()]
    existing: dict[Dn, Entry] = {}
    branches: dict[Dn, Entry] = {}
    for base in reversed(by_dn.values()):
        if _is_held(base, suffixes) and directory.read(base):
            existing.update(tree(directory.search(base)))
        elif base in publish.bases:
            branches.update(tree(_missing_branches(directory, base, suffixes)))

    wanted = tree(entries)
    owner = ownership.Ownership(hosts, by_dn, wanted, existing)
    notices += [
        Notice("entry-of-another-provider", f"another provider publishes {existing[dn].dn}, so it is not changed")
        for dn in sorted(owner.contested & wanted.keys())
    ]
    wanted = {dn: entry for dn, entry in wanted.items() if owner.may_write(dn)}
    stale = owner.stale()
    kept = _with_others_below(stale, existing)
    wanted.update({dn: ownership.closed(existing[dn]) for dn in kept})
    notices += [
        Notice("entry-not-deleted", f"another provider has entries below {existing[dn].dn}, so it is not deleted")
        for dn in sorted(kept)
    ]
    changes = differences(existing, {**branches, **wanted}, stale - kept)
    return Plan(list(_without_needless_stamps(changes, existing, publish.validity)), notices)


def _our_hosts(config: Config, footprints: Footprints) -> set[str]:
    """The configured gateways, and those of the last run, unless another configuration has taken them over."""
    of_others = {host for footprint in footprints.in_use for host in footprint.hosts}
    return {*Footprint.of(config).hosts, *(host for host in footprints.own.hosts if host not in of_others)}


def _former_bases(
    directory: Directory, hosts: Collection[str], footprints: Footprints, notices: list[Notice]
) -> list[str]:
    """Those under which there can be entries of ours that no run keeps current."""
    bases = [base for footprint in (footprints.own, *footprints.abandoned) for base in footprint.bases]
    # A base in the URL can be one of several, but without it the configuration says where all our entries belong.
    if not directory.url.base:
        try:
            bases += _bases_of_marked_entries(directory, hosts)
        except Refused as refusal:
            message = f"{refusal}, so entries of ours under another base DN may be left behind"
            notices.append(Notice("bases-not-searched", message, "let this login search all of the server"))
    running = [footprint for footprint in footprints.in_use if not set(hosts).isdisjoint(footprint.hosts)]
    in_use = {catalogue().canonical_dn(base) for footprint in running for base in footprint.bases}
    return [base for base in bases if catalogue().canonical_dn(base) not in in_use]


def _bases_of_marked_entries(directory: Directory, hosts: Collection[str]) -> list[str]:
    marked = tree(directory.search_all(directory.glue_bases(), ownership.MARKED, ownership.MARKS))
    ours = ownership.Ownership(hosts, {dn.parent for dn in marked}, (), marked).stale()
    return sorted({split_dn(marked[dn].dn)[1] for dn in ours})


def _without_needless_stamps(changes: Iterable[Change], existing: Tree, validity: float) -> Iterator[Change]:
    """A new time stamp alone is no reason to write, as long as the old one is recent."""
    now = time.time()
    earliest, latest = creation_time(now - min(validity / 10, _STILL_NEW_SECONDS)), creation_time(now)
    for change in changes:
        if change.action == "modify" and list(change.attributes) == [_CREATED]:
            old_stamp = existing[catalogue().canonical_dn(change.dn)].first(_CREATED)
            if earliest < old_stamp <= latest:
                continue
        yield change


def _is_held(dn: str, suffixes: Sequence[Dn]) -> bool:
    """A server that hides its suffixes may hold anything."""
    return not suffixes or any(map(catalogue().canonical_dn(dn).is_within, suffixes))


def _missing_branches(directory: Directory, base: str, suffixes: Sequence[Dn]) -> Iterator[Entry]:
    held = [dn for dn in ancestry(base) if _is_held(dn, suffixes)]
    if not held:
        raise DirectoryError(
            f"{directory.url.server} has no database for {base}, only for {'; '.join(directory.suffixes())}; "
            "put a base DN under one of these in the URL"
        )
    try:
        yield from (branch(dn) for dn in held if not directory.read(dn))
    except ValueError as error:
        raise DirectoryError(f"{error}; add this entry to the server yourself") from error


def _with_others_below(stale: set[Dn], existing: Tree) -> set[Dn]:
    if not stale:
        return set()
    staying = existing.keys() - stale
    return stale & {ancestor for dn in staying for ancestor in dn.ancestors()}
