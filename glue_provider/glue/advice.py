"""Notices about settings that cannot be published as they are written."""

from collections.abc import Iterator

from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt, suggestion
from glue_provider.config import Ce, Config, NodeFacts
from glue_provider.glue import dirac
from glue_provider.glue.values import has_ascii_spelling
from glue_provider.site.view import SiteView


def notices(view: SiteView, config: Config) -> Iterator[Notice]:
    yield from _too_little_virtual_memory(view, config)
    if 1 in config.publish.versions:
        for key, text in dict.fromkeys(_glue1_texts(config)):
            if not has_ascii_spelling(text):
                message = f"GLUE 1.3 allows only ASCII, so {excerpt(text)} in {key} is published with % codes there"
                yield Notice("text-not-ascii", message, "write it in Latin letters")
    if 2 in config.publish.versions:
        for ce in config.gateways:
            yield from _unusable_submission_queues(view, ce)


def _too_little_virtual_memory(view: SiteView, config: Config) -> Iterator[Notice]:
    for subcluster in view.subclusters:
        configured, memory = config.facts(subcluster.name).virtual_memory_mb, subcluster.hardware.memory
        if configured and memory and configured < memory:
            yield Notice(
                "virtual-memory-too-small",
                f"virtual_memory_mb is not used for {subcluster.name}, whose nodes have {memory} MB even without swap",
                f"set subclusters.{subcluster.name}.virtual_memory_mb to their memory plus swap",
            )


def _glue1_texts(config: Config) -> Iterator[tuple[str, str]]:
    """The configured texts that GLUE 1.3 publishes, each with its key."""
    yield "site.name", config.site_name or ""
    for ce in config.gateways:
        yield "ce.version", ce.version or ""
    for vo in config.vos:
        yield from (("vos", text) for text in vo.rules)
    for override in config.queues.overrides.values():
        yield from (("queues.overrides", text) for text in override.rules)
    default_texts = _node_texts(config.node_defaults)
    yield from (("node_defaults", text) for text in default_texts)
    for name, facts in config.subclusters.items():
        yield from (("subclusters", text) for text in (name, *_node_texts(facts)) if text not in default_texts)


def _node_texts(facts: NodeFacts) -> list[str]:
    return [*(fact for fact in facts if isinstance(fact, str)), *facts.software]


def _unusable_submission_queues(view: SiteView, ce: Ce) -> Iterator[Notice]:
    queues = {queue.name: queue for queue in view.queues}
    for name in dict.fromkeys([ce.queue, *ce.vo_queues.values()]):
        if name and name not in queues:
            message = f"{ce.host} submits to the queue '{name}', which is not published, so DIRAC does not see it"
            hint = suggestion(name, queues)
            yield Notice("gateway-queue", message, hint or "correct ce.queue or ce.vo_queues")
    for vo in sorted({vo for queue in view.queues for vo in queue.vos}):
        queue = queues.get(dirac.configured_queue(ce, vo) or "")
        if queue and vo not in queue.vos:
            message = f"{ce.host} submits to the queue '{queue.name}', which does not admit {vo}"
            yield Notice("gateway-queue", f"{message}, so DIRAC sees no queue for {vo}", f"set ce.vo_queues.{vo}")
