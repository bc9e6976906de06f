"""The gateways of one run, live or from a recording, and what an admin should know about them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Optional

from glue_provider.common.notices import Notice
from glue_provider.common.text import suggestion
from glue_provider.config import Config
from glue_provider.gateways import GatewayReading, read_gateways
from glue_provider.model import Gateway, Snapshot
from glue_provider.runner.deadline import Deadline
from glue_provider.state.recorded_gateways import read_recorded_gateways


def look_at_gateways(
    config: Config, replay: Optional[Path], earlier: Sequence[Gateway], deadline: Deadline
) -> GatewayReading:
    if not replay:
        return read_gateways(config, earlier, deadline)
    # The machine that replays has another name, and may have another configuration.
    by_kind = {gateway.kind: gateway for gateway in read_recorded_gateways(replay)}
    recorded = tuple(
        gateway._replace(listed_as=ce.host, names_itself="host" not in ce.keys)
        for ce in config.gateways
        if ce.read and (gateway := by_kind.get(ce.gateway))
        if "host" not in ce.keys or ce.host in (gateway.listed_as, gateway.host)
    )
    # A file that the configuration names can be tried on a recording of the scheduler alone.
    named = tuple(ce for ce in config.gateways if ce.config and not by_kind)
    return read_gateways(config._replace(gateways=named), earlier, deadline) if named else GatewayReading(recorded)


def about_gateways(config: Config, snapshot: Snapshot) -> Iterator[Notice]:
    """With the snapshot's own notices, except those that a gateway has answered."""
    gateways = [ce.facts for ce in config.gateways if ce.facts]
    has_time_limits = bool(gateways) and all(map(_has_time_limits, gateways))
    yield from (each for each in snapshot.notices if not (has_time_limits and each.code == "time-limit-unknown"))
    known = [queue.name for queue in snapshot.queues]
    for gateway in gateways:
        for name in gateway.queues or ():
            if name not in known:
                message = f"{gateway.source} has the queue '{name}', but the scheduler does not"
                yield Notice("gateway-queue", message, suggestion(name, known) or "remove it there")
        if gateway.health == "critical":
            message = f"{gateway.host} is critical ({gateway.health_remark}), so its queues are published as Closed"
            yield Notice("gateway-critical", message)
    if gateways and not config.vos:
        yield Notice(
            "gateway-without-vos", "the gateway names no VO, so no broker will find the site", "list them under vos"
        )
    yield from _unknown_vos(config)
    yield from _shared_accounts(config)


def _has_time_limits(gateway: Gateway) -> bool:
    passages = (each for by_vo in gateway.passages.values() for each in by_vo.values())
    return all("wall_time" in each.limits for each in passages if each.job)


def _unknown_vos(config: Config) -> Iterator[Notice]:
    """The configuration alone cannot show these, since a gateway can add VOs."""
    known = [vo.name for vo in config.vos]
    named = [(f"queues.overrides.{queue}.vos", each.vos or ()) for queue, each in config.queues.overrides.items()]
    for key, vos in (*named, *(("ce.vo_queues", ce.vo_queues) for ce in config.gateways)):
        for vo in vos:
            if vo not in known:
                message = f"{key} has '{vo}', which is neither listed under vos nor a VO of the gateway"
                yield Notice("unknown-vo", message, suggestion(vo, known) or "add it to vos")


def _shared_accounts(config: Config) -> Iterator[Notice]:
    first_vo: dict[str, str] = {}
    for vo in (each for each in config.vos if each.has_gateway_users):
        for other in sorted({first_vo.setdefault(user, vo.name) for user in vo.users} - {vo.name}):
            message = f"the gateway maps {vo.name} and {other} to the same account, so their jobs are counted together"
            yield Notice("gateway-shared-account", message, "give each VO accounts of its own")
