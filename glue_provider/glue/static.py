"""A site's static LDIF: which queue and VO each CE, VOView and share stands for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from glue_provider.common.errors import UsageError
from glue_provider.common.files import open_regular
from glue_provider.common.notices import Notice
from glue_provider.glue.catalogue import catalogue
from glue_provider.ldif.dn import Dn
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.reader import LdifError, read_entries


class StaticTarget(NamedTuple):
    entry: Entry
    version: int
    queues: tuple[str, ...]  # possible names, the likeliest first
    vos: tuple[str, ...]  # likewise; none for a whole queue
    is_endpoint: bool = False


def read_targets(folder: Path, warn: Callable[[Notice], None]) -> list[StaticTarget]:
    entries = dict(_static_entries(folder, warn))
    ces = {dn: entry for dn, entry in entries.items() if dn.attribute == "GlueCEUniqueID" and entry.is_a("GlueCE")}
    share_rules = _rules_by_share(entries.values())
    targets = []
    for dn, entry in entries.items():
        if dn in ces:
            targets.append(StaticTarget(entry, version=1, queues=_queue_names(dn, entry.first("GlueCEName")), vos=()))
        elif dn.attribute == "GlueVOViewLocalID" and entry.is_a("GlueVOView"):
            ce_name = ces[dn.parent].first("GlueCEName") if dn.parent in ces else ""
            vos = (*_vo_names(entry.all("GlueCEAccessControlBaseRule")), entry.first("GlueVOViewLocalID") or dn.value)
            targets.append(StaticTarget(entry, version=1, queues=_queue_names(dn.parent, ce_name), vos=vos))
        elif entry.is_a("GLUE2ComputingShare"):
            queue = entry.first("GLUE2ComputingShareMappingQueue")
            vos = _vo_names(share_rules[entry.first("GLUE2ShareID")])
            targets.append(StaticTarget(entry, version=2, queues=(queue,), vos=vos))
    if not targets:
        raise UsageError(
            f"no *.ldif file in {folder} contains a CE or a share; "
            "set plugin.static_dir to the directory with your static LDIF"
        )
    endpoints = (entry for entry in entries.values() if entry.is_a("GLUE2ComputingEndpoint"))
    return [*targets, *(StaticTarget(entry, version=2, queues=(), vos=(), is_endpoint=True) for entry in endpoints)]


def _static_entries(folder: Path, warn: Callable[[Notice], None]) -> Iterator[tuple[Dn, Entry]]:
    try:
        paths = sorted(filter(is_read_by_bdii, folder.iterdir()))
    except OSError as error:
        raise UsageError(
            f"cannot read the static LDIF in {folder}: {error.strerror}; check plugin.static_dir"
        ) from error
    for path in paths:
        try:
            with open_regular(path) as file:
                yield from _with_dns(read_entries(file))
        except (OSError, LdifError) as error:
            message = f"cannot read the static LDIF {path}: {getattr(error, 'strerror', error)}"
            warn(Notice("static-ldif-unreadable", message, "fix the file or its permissions"))


def is_read_by_bdii(path: Path) -> bool:
    return path.suffix == ".ldif" and not path.name.startswith(("#", "."))


def _with_dns(entries: Iterable[Entry]) -> Iterator[tuple[Dn, Entry]]:
    for entry in entries:
        try:
            dn = catalogue().canonical_dn(entry.dn)
        except ValueError:
            continue  # no server will take it; `validate` says why
        if dn:
            yield dn, entry


def _rules_by_share(entries: Iterable[Entry]) -> dict[str, list[str]]:
    by_share: dict[str, list[str]] = defaultdict(list)
    for policy in entries:
        for share in policy.all("GLUE2MappingPolicyShareForeignKey"):
            rules = policy.all("GLUE2PolicyRule")
            if not any(":" in rule for rule in rules):  # a rule such as ALL names no VO
                rules = [f"VO:{name.strip()}" for name in policy.all("GLUE2PolicyUserDomainForeignKey")]
            by_share[share.strip()] += rules
    return by_share


def _queue_names(ce: Dn, name: str) -> tuple[str, ...]:
    """The gateway takes the queue from the ID, `host:port/gateway-lrms-queue`. The name keeps its case."""
    _, _, path = ce.value.partition("/")
    *_, from_id = path.split("-", 2)
    if name.lower() == from_id:
        return (name,)
    return tuple(filter(None, (from_id, name)))


def _vo_names(rules: Sequence[str]) -> tuple[str, ...]:
    """Roles first, then their VO. Nothing if the rules name several VOs."""
    vos, roles = [], []
    for word in ",".join(rules).split(","):
        kind, colon, name = word.strip().partition(":")
        if colon and kind.lower() == "vo":
            vos.append(name)
        elif kind.lower() in ("voms", "fqan") and name.startswith("/"):
            roles.append(name)
    vos_of_roles = [role.split("/")[1] for role in roles]  # /atlas/Role=production
    owners = {name.lower(): name for name in (*vos, *vos_of_roles)}
    if len(owners) != 1:
        return ()
    if vos:  # the whole VO is admitted, so its roles add nothing
        return tuple(owners.values())
    return (*roles, *owners.values())
