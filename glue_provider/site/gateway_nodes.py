"""What gateways say about the nodes of each queue, as facts of the subclusters."""

from collections.abc import Mapping, Sequence
from typing import Any

from glue_provider.config import Config
from glue_provider.config.settings import node_facts
from glue_provider.model import EVERY
from glue_provider.site.view import SiteView

_Facts = Mapping[str, Any]  # in the keys of node_defaults


def with_node_facts(config: Config, view: SiteView) -> Config:
    """Where we give a section such as `os`, the gateway's is not used. Software adds up."""
    subclusters = dict(config.subclusters)
    for name, theirs in facts_from_gateways(config, view).items():
        ours = (config.data.get("node_defaults", {}), config.data.get("subclusters", {}).get(name, {}))
        given = {key for section in ours for key in section} - {"software"}
        subclusters[name] = node_facts({key: facts for key, facts in theirs.items() if key not in given}, *ours)
    return config._replace(subclusters=subclusters)


def facts_from_gateways(config: Config, view: SiteView) -> dict[str, _Facts]:
    """By subcluster, for those that a gateway describes."""
    described = [
        (frozenset(queue.subclusters), facts)
        for ce in config.gateways
        for queue in view.queues
        if ce.facts and (facts := ce.facts.nodes.get(queue.name) or ce.facts.nodes.get(EVERY))
    ]
    names = sorted({name for subclusters, _ in described for name in subclusters})
    return {name: _agreed([each for each in described if name in each[0]]) for name in names}


def _agreed(queues: Sequence[tuple[frozenset[str], _Facts]]) -> dict[str, Any]:
    """A queue of only these nodes knows them better than one that has others too. If equals differ, it is unknown."""
    found = {}
    for key in {key for _, facts in queues for key in facts}:
        giving = [(nodes, facts[key]) for nodes, facts in queues if key in facts]
        closest = [value for nodes, value in giving if not any(others < nodes for others, _ in giving)]
        if all(value == closest[0] for value in closest):
            found[key] = closest[0]
    return found
