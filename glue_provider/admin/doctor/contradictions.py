"""Where our configuration says something else than a gateway. Ours wins, so the site is then published wrongly."""

from collections.abc import Iterator, Mapping
from typing import Any

from glue_provider.app.reading import SchedulerReading
from glue_provider.common.notices import Notice
from glue_provider.config import Ce, Config
from glue_provider.config.completion import facts_of, has_members, named_queues
from glue_provider.config.settings import node_facts
from glue_provider.model import EVERY, Gateway, Owner
from glue_provider.site.gateway_nodes import facts_from_gateways

_LIMIT_WORDS = {"wall_time": "max_wall_minutes", "cpu_time": "max_cpu_minutes", "job_slots": "max_slots_per_job"}


def contradictions(config: Config, reading: SchedulerReading) -> Iterator[Notice]:
    """`config` is our own, before the gateways have completed it."""
    for ce in config.gateways:
        if gateway := facts_of(ce, reading.gateways):
            found = (
                *_in_service(config, ce, gateway),
                *_in_vos(config, gateway, reading),
                *(each for queue in reading.view.queues for each in _in_queue(config, gateway, queue.name)),
            )
            yield from (_notice(key, problem) for key, problem in dict.fromkeys(found))
    yield from (_notice(key, problem) for key, problem in dict.fromkeys(_in_nodes(reading)))


def _notice(key: str, problem: str) -> Notice:
    return Notice("gateway-contradicted", f"{key} {problem}", f"remove {key}, or change the gateway")


def _in_service(config: Config, ce: Ce, gateway: Gateway) -> Iterator[tuple[str, str]]:
    pairs = {f"ce.{key}": (getattr(ce, key), getattr(gateway, key)) for key in ce.keys if key in Gateway._fields}
    pairs.pop("ce.vo_queues", None)
    pairs["site.name"] = config.site_name, gateway.site_name
    if config.batch.system != "auto":
        pairs["batch.system"] = config.batch.system, gateway.batch.get("system")
    for key, (ours, theirs) in sorted(pairs.items()):
        if None not in (ours, theirs) and ours != theirs:
            yield key, f"is {ours}, but {gateway.source} has {theirs}"
    for vo, routed_to in gateway.vo_queues.items():
        queue = ce.vo_queues.get(vo, ce.queue)
        if vo != EVERY and queue not in (None, routed_to):
            key = f"ce.vo_queues.{vo}" if vo in ce.vo_queues else "ce.queue"
            yield key, f"is {queue}, but the job router sends the jobs of {vo} to {routed_to}"


def _in_vos(config: Config, gateway: Gateway, reading: SchedulerReading) -> Iterator[tuple[str, str]]:
    owners = {owner.user: owner for owner in reading.snapshot.owners()}
    for name, keys in config.data.get("vos", {}).items():
        if name not in gateway.vos and len(config.gateways) == 1:
            yield f"vos.{name}", f"names a VO that {gateway.source} lets into no queue"
        elif name in gateway.vos and has_members(keys):
            mapped = (owners.get(user, Owner(user)) for user in gateway.vos[name].users)
            missed = [owner.user for owner in mapped if owner.group and reading.survey.vos.vo_of(owner) != name]
            if missed:
                yield f"vos.{name}", f"does not match {missed[0]}, to which the gateway maps that VO"


def _in_queue(config: Config, gateway: Gateway, queue: str) -> Iterator[tuple[str, str]]:
    override, anyone = config.queues.override(queue), gateway.passage(queue, EVERY)
    if gateway.queues is not None and queue not in gateway.queues:
        if queue in named_queues(config) and len(config.gateways) == 1:
            key = "queues.include" if queue in config.queues.include else f"batch.htcondor.queues.{queue}"
            yield key, f"names the queue {queue}, which {gateway.source} does not have"
        return
    for vo in override.vos or ():
        if refusal := gateway.passage(queue, vo).refused_by:
            yield f"queues.overrides.{queue}.vos", f"admits {vo}, but {refusal}"
    if anyone.closed_by and override.status in ("Production", "Queueing"):
        yield f"queues.overrides.{override.status_from}.status", f"is {override.status}, but {anyone.closed_by}"
    for name, key in _LIMIT_WORDS.items():
        if name in override.limits and name in anyone.limits and override.limits[name] != anyone.limits[name].value:
            yield f"queues.overrides.{queue}.{key}", f"differs from {anyone.limits[name].source}"


def _in_nodes(reading: SchedulerReading) -> Iterator[tuple[str, str]]:
    for name, theirs in facts_from_gateways(reading.config, reading.view).items():
        own_keys: Mapping[str, Any] = reading.config.data.get("subclusters", {}).get(name, {})
        ours, of_gateway = reading.config.facts(name).benchmarks, node_facts(theirs).benchmarks
        for kind in sorted(ours.keys() & of_gateway.keys()):
            if ours[kind] != of_gateway[kind]:
                section = f"subclusters.{name}" if "benchmarks" in own_keys else "node_defaults"
                yield f"{section}.benchmarks", f"has {kind} {ours[kind]:g}, but the gateway has {of_gateway[kind]:g}"
