"""Plugin mode: the dynamic attributes for a site's static entries, as changes that BDII merges in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.common.notices import Notice
from glue_provider.config.settings import Config, vo_named
from glue_provider.glue import glue1, glue2, shares
from glue_provider.glue.static import StaticTarget
from glue_provider.glue.values import (
    Attributes,
    Fields,
    ascii_text,
    field_values,
    means_no_limit,
    means_unknown,
    plain_text,
    queue_gpu_info,
    render,
)
from glue_provider.ldif.entry import Entry
from glue_provider.ldif.writer import format_modification
from glue_provider.model import Limits
from glue_provider.site.gateways import GatewayView
from glue_provider.site.health import NOT_PROBED
from glue_provider.site.view import Offer, QueueView, Status

_CLOSED = Offer(Status.CLOSED, Limits())


def extended(config: Config, targets: Sequence[StaticTarget]) -> Config:
    """A queue or a VO that has a static entry counts as configured. Such a VO is the Unix group of its name."""
    vos = list(config.vos)
    for target in targets:
        if target.vos and _find(target.vos, (vo.name for vo in vos)) is None:
            vos.append(vo_named(next((name for name in target.vos if "/" not in name), target.vos[0])))
    queues = replace(config.queues, static=[name for target in targets for name in target.queues])
    return config._replace(vos=tuple(vos), queues=queues, fingerprint=f"{config.fingerprint} plugin")


def changes(
    targets: Sequence[StaticTarget], gateways: Sequence[GatewayView], config: Config
) -> tuple[str, list[Notice]]:
    """The LDIF, and notices. Without gateways all is closed, because readers would believe the static values."""
    queues = {gateway.ce.host: {queue.name: queue for queue in gateway.view.queues} for gateway in gateways}
    records: list[str] = []
    notices: list[Notice] = []
    for target in targets:
        if target.version not in config.publish.versions:
            continue
        gateway = _gateway_of(target.entry, gateways) if gateways else None
        if target.is_endpoint:
            attributes = _endpoint_attributes(gateway) if gateway else {}
        else:
            attributes = _queue_attributes(target, gateway, queues[gateway.ce.host] if gateway else {}, config, notices)
        if attributes:
            records.append(format_modification(target.entry.dn, _steps(target, attributes)))
    return "".join(records), list(dict.fromkeys(notices))


def _gateway_of(entry: Entry, gateways: Sequence[GatewayView]) -> GatewayView:
    """The one whose host is in the entry's ID, or else in its parents' IDs, or else the first."""
    # A longer host name can contain a shorter one.
    longest_first = sorted(gateways, key=lambda gateway: -len(gateway.ce.host))
    for rdn in entry.dn.lower().split(","):
        for gateway in longest_first:
            if gateway.ce.host.lower() in rdn:
                return gateway
    return gateways[0]


def _endpoint_attributes(gateway: GatewayView) -> Attributes:
    """A static endpoint stays as it is, unless there is a downtime or a probe."""
    attributes = glue2.downtime_attributes(gateway.downtime)
    if gateway.health != NOT_PROBED:
        attributes.update(
            GLUE2EndpointHealthState=gateway.health.state, GLUE2EndpointHealthStateInfo=gateway.health.remark
        )
    if attributes:
        attributes["GLUE2EndpointServingState"] = glue2.serving_state(gateway.view)
    return attributes


def _queue_attributes(
    target: StaticTarget,
    gateway: Optional[GatewayView],
    queues: Mapping[str, QueueView],
    config: Config,
    notices: list[Notice],
) -> Attributes:
    """For a CE, a VOView or a share. Adds to `notices`."""
    queue = queues.get(_find(target.queues, queues) or "")
    vo = _find(target.vos, (each.name for each in config.vos))
    if gateway is None or queue is None or (vo and vo not in queue.vos):
        wanted = next(iter(target.queues), "")
        cause = f"queue '{queue.name}' does not admit {vo}" if queue else f"no queue '{wanted}' is published"
        notices.append(Notice("static-entry-closed", f"{cause}, so this static entry is closed: {target.entry.dn}"))
        return glue1.state_attributes(_CLOSED, 0) if target.version == 1 else shares.state(_CLOSED)
    if vo and target.vos[0].startswith("/") and not vo.startswith("/"):
        message = f"the role {target.vos[0]} is not listed under vos, so it gets the counts of all {vo} jobs"
        notices.append(Notice("role-not-configured", message))
    offer = queue.vos[vo] if vo else queue.offer
    if target.version == 1:
        return _glue1_attributes(target.entry, offer, queue, gateway, config)
    return _share_attributes(target.entry, offer, queue, gateway)


def _find(candidates: Sequence[str], names: Iterable[str]) -> Optional[str]:
    """The first candidate that is one of the names, if necessary in another case."""
    known = list(names)
    for candidate in candidates:
        if candidate in known:
            return candidate
        for name in known:
            if name.lower() == candidate.lower():
                return name
    return None


def _glue1_attributes(
    static: Entry, offer: Offer, queue: QueueView, gateway: GatewayView, config: Config
) -> Attributes:
    attributes = glue1.dynamic_attributes(offer, queue, config.publish.undefined)
    if static.is_a("GlueCE"):
        attributes.update(_with_fields(static, "GlueCECapability", glue1.memory_info(offer) | queue_gpu_info(queue)))
        attributes["GlueCEInfoLRMSVersion"] = gateway.view.version
    return attributes


def _share_attributes(static: Entry, offer: Offer, queue: QueueView, gateway: GatewayView) -> Attributes:
    attributes = shares.policy(offer.limits, queue, gateway.ce) | shares.state(offer)
    # Where the scheduler does not show these, the site knows better than we do.
    attributes.update({name: value for name, value in shares.queue_policy(queue).items() if value is not None})
    published = {name.lower() for name in attributes}
    attributes.update({name: None for name in _placeholders(static) if name not in published})
    fields = queue_gpu_info(queue) | shares.reference_job_info(offer.job)
    attributes.update(_with_fields(static, "GLUE2EntityOtherInfo", fields))
    attributes["GLUE2EntityCreationTime"] = glue2.creation_time(gateway.view.read_at)
    return attributes


def _with_fields(static: Entry, attribute: str, fields: Fields) -> Attributes:
    """The site's own values stay. One with the name of a field of ours goes, even if we have no figure for it now."""
    names = {name.lower() for name in fields}
    kept = [value for value in static.all(attribute) if value.partition("=")[0].strip().lower() not in names]
    return {attribute: [*kept, *field_values(fields)]}


def _placeholders(share: Entry) -> Iterator[str]:
    """The attributes with values such as 999999999 and 444444, which a static file has for a plugin to replace."""
    for name in share.attributes:
        value = share.first(name)
        is_number = name.startswith("glue2computingshare") and value.removeprefix("-").isdecimal() and len(value) < 25
        if is_number and (means_no_limit(int(value)) or means_unknown(int(value))):
            yield name


def _steps(target: StaticTarget, attributes: Attributes) -> Iterator[tuple[str, str, list[str]]]:
    # BDII drops a `replace` of an attribute that the entry lacks, and `add` would give it a second value.
    static = target.entry
    values = render(attributes, ascii_text if target.version == 1 else plain_text)
    for name in attributes:
        if name in values:
            yield "replace" if static.all(name) else "add", name, values[name]
        elif static.all(name):
            yield "delete", name, []
