"""Fitting a stored site view to a configuration that has been edited since."""

from dataclasses import replace

from glue_provider.config import Config, Vo
from glue_provider.site.outage import closed_offer, without_totals
from glue_provider.site.subclusters import UNSEEN
from glue_provider.site.view import QueueView, SiteView
from glue_provider.site.vos import Patterns


def for_outage(view: SiteView, old: Config, new: Config) -> SiteView:
    """Without what `new` leaves out. Figures that it would change cannot be worked out now, so those are Closed."""
    include, exclude = Patterns(new.queues.include), Patterns(new.queues.exclude)
    kept = [queue for queue in view.queues if queue.name in include and queue.name not in exclude]
    edited = replace(view, queues=tuple(_queue(queue, old, new) for queue in kept))
    if len(kept) == len(view.queues):
        return edited
    offered = {name for queue in kept for name in queue.subclusters}
    withheld = {name for queue in view.queues for name in queue.subclusters} - offered
    subclusters = tuple(each for each in view.subclusters if each.name not in withheld)
    return replace(without_totals(edited), subclusters=subclusters)


def for_next_run(view: SiteView, old: Config, new: Config) -> SiteView:
    """Hosts keep their hardware. They lose the name of a subcluster that is no longer defined by a list of nodes."""
    dropped = {name for name, facts in old.subclusters.items() if facts.nodes and not new.facts(name).nodes}
    subclusters = (replace(each, name=UNSEEN) if each.name in dropped else each for each in view.subclusters)
    return replace(view, subclusters=tuple(subclusters))


def _queue(queue: QueueView, old: Config, new: Config) -> QueueView:
    before, after = old.queues.override(queue.name), new.queues.override(queue.name)
    is_altered = before._replace(vos=after.vos, rules=after.rules) != after
    old_vos = {vo.name: _definition(vo) for vo in old.vos}
    new_vos = {vo.name: _definition(vo) for vo in new.vos}
    vos = {}
    for name, offer in queue.vos.items():
        if name in new_vos and (after.vos is None or name in after.vos):
            is_redefined = name in old_vos and old_vos[name] != new_vos[name]
            vos[name] = closed_offer(offer) if is_altered or is_redefined else offer
    if (before.vos, before.rules) != (after.vos, after.rules):
        queue = replace(queue, admits_everyone=None)
    if is_altered:
        return replace(queue, offer=closed_offer(queue.offer), vos=vos, free_cpus=0)
    return replace(queue, vos=vos)


def _definition(vo: Vo) -> tuple[object, ...]:
    """All that its figures depend on."""
    return set(vo.groups), set(vo.accounts), set(vo.users), vo.job
