"""Completing our configuration with what the gateways say about themselves. Our own settings win."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, Optional

from glue_provider.config.merging import merged
from glue_provider.config.settings import Batch, Ce, Config, Vo, vo_named
from glue_provider.model import EVERY, Gateway, GatewayVo

_FACTS_OF_CE = ("port", "version", "gridftp", "quality_level")
_KEYS_OF_MEMBERS = ("groups", "accounts", "users")


def completed(config: Config, gateways: Sequence[Gateway]) -> Config:
    """Gateways that `config` no longer lists are left out."""
    found = [(ce, facts_of(ce, gateways)) for ce in config.gateways]
    read = [gateway for _, gateway in found if gateway]
    if not read:
        return config
    batch = _batch(config, read[0].batch)
    return config._replace(
        site_name=config.site_name or next((each.site_name for each in read if each.site_name), None),
        gateways=tuple(_ce(ce, gateway) if gateway else ce for ce, gateway in found),
        batch=batch,
        vos=completed_vos(config, [gateway.vos for gateway in read]),
        queues=replace(config.queues, offered=_offered(config, [gateway for _, gateway in found])),
    )


def facts_of(ce: Ce, gateways: Sequence[Gateway]) -> Optional[Gateway]:
    return next((each for each in gateways if ce.read and (each.kind, each.listed_as) == (ce.gateway, ce.host)), None)


def completed_vos(config: Config, of_gateways: Sequence[Mapping[str, GatewayVo]]) -> tuple[Vo, ...]:
    """Ours come first, since the first VO that matches a job gets it."""
    vos = {vo.name: vo for vo in config.vos}
    with_own_members = {name for name, keys in config.data.get("vos", {}).items() if has_members(keys)}
    for of_gateway in of_gateways:
        for name, (users, is_complete) in of_gateway.items():
            vo = vos.get(name) or vo_named(name)._replace(is_listed=False)
            if users and vo.name not in with_own_members:
                vo = vo._replace(users=tuple(dict.fromkeys([*vo.users, *users])), has_gateway_users=True)
                vo = vo._replace(groups=(), accounts=()) if is_complete else vo
            vos[name] = vo
    return tuple(vos.values())


def has_members(keys_of_vo: Mapping[str, Any]) -> bool:
    return any(keys_of_vo.get(key) for key in _KEYS_OF_MEMBERS)


def named_queues(config: Config) -> set[str]:
    """We publish these even if no gateway offers them."""
    return {*config.queues.include, *config.data.get("batch", {}).get("htcondor", {}).get("queues", ())}


def _ce(ce: Ce, gateway: Gateway) -> Ce:
    facts = {key: getattr(gateway, key) for key in _FACTS_OF_CE if key not in ce.keys}
    ce = ce._replace(facts=gateway, **{key: fact for key, fact in facts.items() if fact is not None})
    if gateway.names_itself:
        ce = ce._replace(host=gateway.host)
    if ce.queue is None:
        routed = {vo: queue for vo, queue in gateway.vo_queues.items() if vo != EVERY}
        ce = ce._replace(queue=gateway.vo_queues.get(EVERY), vo_queues={**routed, **ce.vo_queues})
    is_same_service = (ce.host, ce.port) == (gateway.host, gateway.port)
    return ce._replace(url=gateway.url if is_same_service else None)


def _batch(config: Config, of_gateway: Mapping[str, Any]) -> Batch:
    ours = {key: value for key, value in config.data.get("batch", {}).items() if (key, value) != ("system", "auto")}
    if ours.get("system", of_gateway.get("system")) != of_gateway.get("system"):
        return config.batch
    keys = merged(of_gateway, ours)
    if defined := keys.get("htcondor", {}).get("queues"):
        # One that we do not publish would take jobs and nodes from the pool's only other queue.
        included = {name: each for name, each in defined.items() if _is_included(name, config)}
        keys["htcondor"] = {**keys["htcondor"], "queues": included}
    return config.batch._replace(**keys)


def _is_included(queue: str, config: Config) -> bool:
    return queue in named_queues(config) or any(fnmatchcase(queue, each) for each in config.queues.include)


def _offered(config: Config, gateways: Sequence[Optional[Gateway]]) -> Optional[frozenset[str]]:
    offered = named_queues(config)
    for gateway in gateways:
        if gateway is None or gateway.queues is None:
            return None
        offered.update(gateway.queues)
    return frozenset(offered)
