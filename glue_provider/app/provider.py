"""One run of the provider: from the scheduler to entries."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Optional

from glue_provider.app.collector import Collector
from glue_provider.app.outage_policy import RunOutcome
from glue_provider.app.probe import Probe
from glue_provider.common.notices import Notice
from glue_provider.config import Config
from glue_provider.glue import advice
from glue_provider.glue.glue1 import Glue1
from glue_provider.glue.glue2 import Glue2
from glue_provider.ldif.entry import Entry
from glue_provider.site.gateways import GatewayView, gateway_view
from glue_provider.site.health import NOT_PROBED, Health
from glue_provider.site.view import SiteView

if TYPE_CHECKING:
    from glue_provider.glue.static import StaticTarget


class Publication(NamedTuple):
    entries: list[Entry]  # parents first; none if an outage leaves nothing to say
    notices: tuple[Notice, ...]
    outage: Optional[Notice]
    config: Config  # completed by the gateways


class PluginChanges(NamedTuple):
    ldif: str
    notices: tuple[Notice, ...]
    outage: Optional[Notice]


class ProbedRun(NamedTuple):
    outcome: RunOutcome
    gateways: list[GatewayView]  # none if an outage leaves nothing to say
    probe_notices: Sequence[Notice] = ()


def provide(collector: Collector) -> Publication:
    run = look(collector)
    config = run.outcome.config
    if not run.gateways:
        return Publication([], (), run.outcome.outage, config)
    entries = entries_of(run.gateways, config)
    notices = list(advice.notices(run.gateways[0].site, config))
    return Publication(entries, (*_finish(run, collector), *notices), run.outcome.outage, config)


def plugin_changes(collector: Collector, targets: Sequence["StaticTarget"]) -> PluginChanges:
    from glue_provider.glue import plugin  # only plugin mode needs it

    collector = collector.configured(plugin.extended(collector.config, targets))
    run = look(collector)
    ldif, notices = plugin.changes(targets, run.gateways, run.outcome.config)
    return PluginChanges(ldif, (*_finish(run, collector), *notices), run.outcome.outage)


def probed_gateways(view: SiteView, config: Config) -> list[GatewayView]:
    """What each gateway publishes now. This runs the probes."""
    with _running_probes(config) as probes:
        return _gateway_views(view, config, [probe.health() for probe in probes])


def entries_without_probes(view: SiteView, config: Config, health: Health = NOT_PROBED) -> list[Entry]:
    """The entries, if every gateway has this health. No probe is run."""
    return entries_of(_gateway_views(view, config, [health] * len(config.gateways)), config)


def entries_of(gateways: Sequence[GatewayView], config: Config) -> list[Entry]:
    entries: list[Entry] = []
    if 1 in config.publish.versions:
        entries += Glue1(gateways, config).entries()
    if 2 in config.publish.versions:
        entries += Glue2(gateways, config).entries()
    return entries


def look(collector: Collector) -> ProbedRun:
    """The scheduler and the probes, side by side. A good run is not yet stored."""
    with _running_probes(collector.config) as probes:
        outcome = collector.outcome()
        if outcome.view is None:
            return ProbedRun(outcome, [])
        healths = outcome.healths or [probe.health() for probe in probes]
    probe_notices = [notice for probe in probes for notice in probe.notices]
    return ProbedRun(outcome, _gateway_views(outcome.view, outcome.config, healths), probe_notices)


def _finish(run: ProbedRun, collector: Collector) -> list[Notice]:
    """Store a good run, and give all its notices."""
    reading = run.outcome.reading
    not_kept = collector.keep(reading, [gateway.health for gateway in run.gateways]) if reading else []
    return [*run.outcome.notices, *not_kept, *run.probe_notices]


@contextlib.contextmanager
def _running_probes(config: Config) -> Iterator[list[Probe]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Probe(config, ce)) for ce in config.gateways]


def _gateway_views(view: SiteView, config: Config, healths: Sequence[Health]) -> list[GatewayView]:
    now = time.time()
    return [gateway_view(view, config, ce, now, health) for ce, health in zip(config.gateways, healths)]
