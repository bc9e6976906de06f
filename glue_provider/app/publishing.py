"""Bringing a directory that others may share in line with our entries."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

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
from glue_provider.state.footprints import Footprint, ServerFootprints, seconds_until_abandoned

_CREATED = "GLUE2EntityCreationTime"
_MODIFIED = "modifyTimestamp"
_LDAP_TIME = "%Y%m%d%H%M%SZ"
_STILL_NEW_SECONDS = 100  # less than the two minutes between a site's usual runs


class DirectoryUpdate(NamedTuple):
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


def plan(
    directory: Directory, entries: Sequence[Entry], config: Config, footprints: ServerFootprints
) -> DirectoryUpdate:
    publish = config.publish
    notices: list[Notice] = []
    bases = [base for base in (publish.base_dn, publish.glue2_base_dn) if base]
    wanted = tree(entries)
    bases += _former_bases(directory, wanted, config, footprints, notices)
    by_dn = {catalogue().canonical_dn(base): base for base in reversed(bases)}
    suffixes = [catalogue().canonical_dn(suffix) for suffix in directory.suffixes()]
    existing: dict[Dn, Entry] = {}
    branches: dict[Dn, Entry] = {}
    for base in reversed(by_dn.values()):
        if _is_held(base, suffixes) and directory.read(base):
            existing.update(tree(directory.search(base)))
        elif base in publish.bases:
            branches.update(tree(_missing_branches(directory, base, suffixes)))

    owner = ownership.Ownership(_our_hosts(config, footprints), by_dn, wanted, existing)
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
    return DirectoryUpdate(list(_without_needless_stamps(changes, existing, publish.validity)), notices)


def _our_hosts(config: Config, footprints: ServerFootprints) -> set[str]:
    """The configured gateways, and those of the last run, unless another configuration has taken them over."""
    of_others = {host for footprint in footprints.in_use for host in footprint.hosts}
    former = footprints.own.hosts if footprints.own else ()
    return {*Footprint.of(config).hosts, *(host for host in former if host not in of_others)}


def _former_bases(
    directory: Directory, wanted: Tree, config: Config, footprints: ServerFootprints, notices: list[Notice]
) -> list[str]:
    """Those under which there can be entries of ours that no run keeps current."""
    bases = list(footprints.own.bases) if footprints.own else []
    # Without a state, the configuration alone says where our entries belong.
    is_only_place = footprints.own is None and not directory.url.base
    abandoned_before = time.strftime(_LDAP_TIME, time.gmtime(time.time() - seconds_until_abandoned(config)))
    try:
        for base, written in _bases_with_our_ids(directory, wanted).items():
            if is_only_place or "" < written < abandoned_before:
                bases.append(base)
    except Refused as refusal:
        message = f"{refusal}, so entries of ours under another base DN may be left behind"
        notices.append(Notice("bases-not-searched", message, "let this login search all of the server"))
    hosts = _our_hosts(config, footprints)
    running = [footprint for footprint in footprints.in_use if not hosts.isdisjoint(footprint.hosts)]
    in_use = {catalogue().canonical_dn(base) for footprint in running for base in footprint.bases}
    return [base for base in bases if catalogue().canonical_dn(base) not in in_use]


def _bases_with_our_ids(directory: Directory, wanted: Tree) -> dict[str, str]:
    """Each with the time at which the last of those CEs or services was written. Empty if the server hides that."""
    ids = {dn.rdn for dn in wanted}
    found: dict[str, str] = {}
    for dn, entry in tree(directory.search_all(directory.glue_bases(), ownership.MARKED, [_MODIFIED])).items():
        if dn.rdn in ids:
            base = split_dn(entry.dn)[1]
            found[base] = max(found.get(base, ""), entry.first(_MODIFIED))
    return found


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
