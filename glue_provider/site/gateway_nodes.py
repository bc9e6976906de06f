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
    described = [
        (frozenset(queue.subclusters), facts)
        for ce in config.gateways
        for queue in view.queues
        if ce.facts and (facts := ce.facts.nodes.get(queue.name) or ce.facts.nodes.get(EVERY))
    ]
    if not described:
        return config
    subclusters = dict(config.subclusters)
    for name in (each.name for each in view.subclusters):
        ours = (config.data.get("node_defaults", {}), config.data.get("subclusters", {}).get(name, {}))
        theirs = _agreed([each for each in described if name in each[0]])
        kept = {
            key: facts for key, facts in theirs.items() if key == "software" or not any(key in each for each in ours)
        }
        subclusters[name] = node_facts(kept, *ours)
    return config._replace(subclusters=subclusters)


def _agreed(queues: Sequence[tuple[frozenset[str], _Facts]]) -> dict[str, Any]:
    """A queue of only these nodes knows them better than one that has others too. If equals differ, it is unknown."""
    found = {}
    for key in {key for _, facts in queues for key in facts}:
        giving = [(nodes, facts[key]) for nodes, facts in queues if key in facts]
        closest = [value for nodes, value in giving if not any(others < nodes for others, _ in giving)]
        if all(value == closest[0] for value in closest):
            found[key] = closest[0]
    return found
