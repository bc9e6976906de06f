"""Who sends each VO's jobs. A route can look at the account, the certificate or the token."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from glue_provider.config import Config
from glue_provider.gateways.base import GatewayCommands
from glue_provider.gateways.htcondor_ce.jobs import CeJobs, Sender
from glue_provider.gateways.map_files import MapFiles
from glue_provider.gateways.vo_names import vo_named_in, vos_of_users
from glue_provider.model import GatewayVo

_INCLUDE = re.compile(r"^\s*@include\s+(\S+)", re.MULTILINE)
# SCITOKENS /^https\:\/\/atlas-auth\.cern\.ch\/,.*/ atlasprd
_TOKEN_RULE = re.compile(r'^\s*SCITOKENS\s+(?:/(.+)/\w*|"(.+)"|(\S+))\s+([\w.-]+)\s*$', re.MULTILINE | re.IGNORECASE)
_LITERAL = re.compile(r"[\w.:/@-]+")
_IGNORED_FILES = re.compile(r"\..*|#.*|.*(~|\.rpmsave|\.rpmnew|\.dpkg-(old|dist))")


def mapped_senders(map_file: str, files: MapFiles) -> list[Sender]:
    """Those whom the CE's map file gives an account for their token."""
    senders = []
    for text in _texts(Path(map_file), files, depth=2) if map_file else ():
        for pattern, quoted, bare, user in _TOKEN_RULE.findall(text):
            issuer, _, subject = (pattern or quoted or bare).replace("\\", "").strip("^$").partition(",")
            parts = (("AuthTokenIssuer", issuer), ("AuthTokenSubject", subject))
            senders.append(Sender(user, tuple(part for part in parts if _LITERAL.fullmatch(part[1]))))
    return senders


def _texts(path: Path, files: MapFiles, depth: int) -> Iterator[str]:
    """Of a file or a directory, and of what that includes."""
    for file in files.files_at(path):
        if not _IGNORED_FILES.fullmatch(file.name):
            text = files.text(file)
            yield text
            for included in _INCLUDE.findall(text) if depth else ():
                yield from _texts(file.parent / included, files, depth - 1)


def accounts_of(vos: Sequence[str], mapped: Sequence[Sender], jobs: CeJobs) -> dict[str, GatewayVo]:
    """Only the map file shows all of a VO's accounts."""
    in_map = {sender.user: vo for sender in mapped if (vo := _vo_named_by(sender, vos))}
    with_jobs = {sender.user: vo for _, sender in jobs.senders if (vo := _vo_named_by(sender, vos))}
    vo_of = {**with_jobs, **in_map}
    return {
        vo: GatewayVo(tuple(sorted(user for user in vo_of if vo_of[user] == vo)), vo in in_map.values()) for vo in vos
    }


def _vo_named_by(sender: Sender, vos: Sequence[str]) -> str:
    credentials = dict(sender.credentials)
    if "x509UserProxyVOName" in credentials:
        return credentials["x509UserProxyVOName"] if credentials["x509UserProxyVOName"] in vos else ""
    # One issuer can serve several VOs, so the account comes first.
    return vo_named_in(sender.user, vos) or vo_named_in(credentials.get("AuthTokenIssuer", ""), vos)


def senders_of(
    vos: dict[str, GatewayVo], mapped: Sequence[Sender], jobs: CeJobs, config: Config, commands: GatewayCommands
) -> tuple[dict[str, Sender], dict[str, str]]:
    """Return the likeliest sender of each VO that has an account, and the VO of each user."""
    routed_and_most_first = sorted(jobs.senders, key=lambda key: (not key[0], -jobs.senders[key], key))
    known = [*(sender for _, sender in routed_and_most_first), *mapped]
    vo_of = vos_of_users(
        [*(sender.user for sender in known), *(user for _, user in jobs.unsent)], config, vos, commands.people
    )
    found = _first_of_each(known, vo_of)
    if vos.keys() - found.keys():
        named = (user for vo in config.vos for user in vo.users if _LITERAL.fullmatch(user))
        others = vos_of_users(sorted({*commands.people.everyone(), *named}), config, vos, commands.people)
        found = {**_first_of_each([Sender(user) for user in others], others), **found}
    return {vo: _with_vo(found[vo], vo) for vo in vos if vo in found}, vo_of


def _first_of_each(senders: Sequence[Sender], vo_of: Mapping[str, str]) -> dict[str, Sender]:
    return {vo_of[sender.user]: sender for sender in reversed(senders)}


def _with_vo(sender: Sender, vo: str) -> Sender:
    """A pilot that comes with a token usually brings a certificate too, but only a real job shows that it does not."""
    if sender.is_seen:
        return sender
    of_certificate = (("x509UserProxyVOName", vo), ("x509UserProxyFirstFQAN", f"/{vo}/Role=NULL/Capability=NULL"))
    return sender._replace(credentials=(*sender.credentials, *of_certificate))
