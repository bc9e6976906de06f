"""Mistakes in a configuration that a JSON Schema cannot describe."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Optional

from glue_provider.common.nodesets import NodeMatcher
from glue_provider.common.text import did_you_mean
from glue_provider.config.scalars import parse_time
from glue_provider.config.settings import READ_GATEWAYS
from glue_provider.config.violations import KeyPath
from glue_provider.ldif.dn import parse_dn
from glue_provider.ldif.url import LdapUrl

Section = Mapping[str, Any]

_KEYS_OF_ONE_GATEWAY = {"queue": "htcondor-ce", "vo_queues": "htcondor-ce", "config": "arc"}
_CAN_SHARE_A_HOST = frozenset({"arc", "htcondor-ce", "cream"})  # their IDs have different forms


class Conflict(NamedTuple):
    path: KeyPath
    problem: str


def conflicts(data: Section) -> Iterator[Conflict]:
    """`data` must be valid by the JSON Schema."""
    vos, ce = data.get("vos", {}), data.get("ce", {})
    gateways = ce if isinstance(ce, list) else [ce]
    could_be_read = any(each.get("gateway") in READ_GATEWAYS and each.get("read", True) for each in gateways)
    all_vos = None if could_be_read else vos  # the gateway can name further ones
    information_service = data.get("information_service", {})
    yield from _unparsable(information_service, ("information_service",), "url", LdapUrl.parse_published)
    yield from _unparsable(information_service, ("information_service",), "upstream", _parse_urls)
    for key in ("base_dn", "glue2_base_dn"):
        yield from _unparsable(data.get("publish", {}), ("publish",), key, _parse_base)
    for name, subcluster in data.get("subclusters", {}).items():
        yield from _unparsable(subcluster, ("subclusters", name), "nodes", NodeMatcher)
    for name, override in data.get("queues", {}).get("overrides", {}).items():
        path = ("queues", "overrides", name)
        yield from _unparsable(override, path, "nodes", NodeMatcher)
        yield from _unknown_vos(override, path, "vos", all_vos)
    if sum(vo.get("share", 0) for vo in vos.values()) > 100:
        yield Conflict(("vos",), "the shares add up to more than 100")
    yield from _in_downtimes(data, ())
    yield from _in_gateways(ce, all_vos)


def _unparsable(section: Section, path: KeyPath, key: str, parse: Callable[[Any], object]) -> Iterator[Conflict]:
    if key in section:
        try:
            parse(section[key])
        except ValueError as error:
            yield Conflict((*path, key), str(error))


def _parse_urls(urls: list[str]) -> None:
    for url in urls:
        LdapUrl.parse_published(url)


def _parse_base(dn: str) -> None:
    parse_dn(dn)
    if not (dn.isascii() and dn.isprintable()) or "dn:" in dn:
        raise ValueError("a base DN can contain only printable ASCII characters, and must not contain 'dn:'")


def _unknown_vos(section: Section, path: KeyPath, key: str, vos: Optional[Section]) -> Iterator[Conflict]:
    for vo in section.get(key, ()):
        if vos is not None and vo not in vos:
            yield Conflict((*path, key), f"'{vo}' is not listed under vos{did_you_mean(vo, vos)}")


def _in_downtimes(section: Section, parent: KeyPath) -> Iterator[Conflict]:
    for index, downtime in enumerate(section.get("downtimes", ())):
        path = (*parent, "downtimes", index)
        bad_times = [
            each for key in ("start", "end", "announced") for each in _unparsable(downtime, path, key, parse_time)
        ]
        yield from bad_times
        if not bad_times and parse_time(downtime["end"]) <= parse_time(downtime["start"]):
            yield Conflict((*path, "end"), "the end of a downtime must be later than its start")


def _in_gateways(ce: Any, vos: Optional[Section]) -> Iterator[Conflict]:
    gateways: dict[KeyPath, Section] = {("ce",): ce}
    if isinstance(ce, list):
        gateways = {("ce", index): gateway for index, gateway in enumerate(ce)}
    kinds_by_host: dict[str, list[str]] = {}
    for path, gateway in gateways.items():
        yield from _in_downtimes(gateway, path)
        yield from _unknown_vos(gateway, path, "vo_queues", vos)
        kind = gateway.get("gateway", "none")
        for key, only_for in _KEYS_OF_ONE_GATEWAY.items():
            if key in gateway and kind != only_for:
                yield Conflict((*path, key), f"this key is only for `gateway: {only_for}`; remove it")
        if len(gateways) > 1 and "host" not in gateway:
            yield Conflict(path, "each gateway in a list needs a `host`")
        kinds = kinds_by_host.setdefault(gateway.get("host", "").lower(), [])
        kinds.append(kind)
        if len(kinds) > 1 and len(_CAN_SHARE_A_HOST.intersection(kinds)) < len(kinds):
            advice = "one host can have only one each of arc, htcondor-ce and cream"
            yield Conflict(path, f"{gateway.get('host')} is listed twice; {advice}")
