"""Whether something else on this host publishes entries with our IDs. Readers would get either's values."""

import contextlib
import io
import os
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Optional

from glue_provider.admin.bdii import MAX_OUTPUT_BYTES, Bdii
from glue_provider.admin.doctor.arc_ldap import ask_arc
from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.served import is_marked
from glue_provider.admin.doctor.verdicts import Severity, Unavailable, Verdict, from_notices, news, ok, skipped
from glue_provider.admin.wrappers import is_run_by_bdii
from glue_provider.common.errors import UsageError
from glue_provider.common.files import read_regular
from glue_provider.common.notices import Notice
from glue_provider.common.privileges import acting_as
from glue_provider.glue.static import is_read_by_bdii
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.reader import LdifError, read_entries

_GLOBAL_IDS = frozenset(
    {"glueceuniqueid", "glueclusteruniqueid", "gluesubclusteruniqueid"}
    | {"glue2serviceid", "glue2endpointid", "glue2shareid", "glue2managerid", "glue2resourceid"}
)
_CODE = "same-ids"


def other_providers(facts: Facts) -> Verdict:
    if facts.is_plugin:
        return skipped("a plugin only updates the entries of others")
    ours = {_id(entry) for entry in facts.entries} - {""}
    is_only_a_replay = facts.replay and not (facts.wrapper or facts.bdii.gip_dir)
    in_bdii = [] if is_only_a_replay else list(_in_bdii(facts, ours))
    if in_bdii:
        return from_notices(in_bdii, Severity.FAILED)
    return _in_arc(facts, ours) or ok("nothing else on this host publishes entries with our IDs")


def _id(entry: Entry) -> str:
    """Empty for an entry whose ID need not be unique in the grid."""
    dn = entry.parsed_dn()
    return f"{dn.attribute}={dn.value}".lower() if dn.attribute.lower() in _GLOBAL_IDS else ""


def _in_bdii(facts: Facts, ours: Set[str]) -> Iterator[Notice]:
    remedy = "remove or disable that file; if it describes another cluster, give ours another ce.host"
    for path, ldif in _other_providers(facts):
        if shared := _first_shared_id(ldif, ours):
            yield Notice(_CODE, f"{path} also publishes {shared}", remedy)
    remedy = "remove that file, or keep it and run `glue-provider install --plugin`"
    for path, ldif in _static_files(facts.bdii):
        if shared := _first_shared_id(ldif, ours):
            yield Notice(_CODE, f"{path} also contains {shared}", remedy)


def _first_shared_id(ldif: bytes, ours: Set[str]) -> Optional[str]:
    with contextlib.suppress(LdifError):  # `validate` is for the mistakes of others
        for entry in read_entries(io.BytesIO(ldif)):
            if _id(entry) in ours:
                return entry.parsed_dn().value
    return None


def _other_providers(facts: Facts) -> Iterator[tuple[Path, bytes]]:
    bdii = facts.bdii
    try:
        wrappers = {wrapper.path: wrapper for wrapper in bdii.wrappers()}
    except UsageError as error:
        raise Unavailable(str(error)) from error
    for path in _files(bdii, bdii.folder("provider")):
        if path not in wrappers:
            if is_run_by_bdii(path.name):
                yield path, bdii.run_provider(path).stdout
        elif wrappers[path] != facts.wrapper:
            yield path, bdii.run_provider(path, "--read-only").stdout


def _static_files(bdii: Bdii) -> Iterator[tuple[Path, bytes]]:
    for path in _files(bdii, bdii.folder("ldif")):
        if is_read_by_bdii(path):
            try:
                with acting_as(bdii.account_for(path)):
                    ldif = read_regular(path, MAX_OUTPUT_BYTES)
            except OSError:
                continue  # nor can BDII read it
            yield path, ldif


def _files(bdii: Bdii, folder: Path) -> list[Path]:
    try:
        with acting_as(bdii.account_for(folder)):
            return [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def _in_arc(facts: Facts, ours: Set[str]) -> Optional[Verdict]:
    server = ask_arc(facts)
    shared = [entry for entry in server.entries if _id(entry) in ours and not is_marked(entry)] if server else []
    if not server or not shared:
        return None
    message = f"ARC's own server on port {server.port} also publishes {shared[0].parsed_dn().value}"
    if server.serves_alice:
        return news(f"{message}; ALICE needs that, but the site BDII must not read this port")
    remedy = "take that port out of the site BDII; if no client reads it, stop and disable arc-infosys-ldap"
    return from_notices([Notice(_CODE, message, remedy)])
