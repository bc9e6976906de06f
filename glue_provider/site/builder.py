"""From a Snapshot and the configuration to the site view."""

from collections.abc import Sequence
from typing import Optional

from glue_provider.config import Config
from glue_provider.model import Queue, Snapshot
from glue_provider.site import subclusters
from glue_provider.site.ledger import Ledger, count_jobs
from glue_provider.site.offers import QueueOffers
from glue_provider.site.queues import published_nodes, published_queues
from glue_provider.site.view import JobCounts, QueueView, SiteView
from glue_provider.site.vos import VoMap


def build_view(snapshot: Snapshot, config: Config, read_at: float, earlier: Optional[SiteView] = None) -> SiteView:
    vos = VoMap(config.vos)
    rosters = vos.rosters(snapshot)
    ledger = Ledger(snapshot, vos)
    queues = published_queues(snapshot, config.queues)
    nodes = {node.name: node for node in published_nodes(snapshot, queues)}
    groups = subclusters.group(nodes.values(), config.subclusters, earlier)
    subcluster_of = {host.name: subcluster.name for subcluster in groups for host in subcluster.hosts}

    views = []
    for queue in queues:
        offers = QueueOffers(queue, config.queues.override(queue.name), snapshot, nodes, ledger)
        cpus, free_cpus, slots, _ = map(sum, zip((0, 0, 0, 0), *queue.nodes.values()))
        views.append(
            QueueView(
                name=queue.name,
                offer=offers.for_everyone(),
                vos=offers.for_vos(rosters, vos),
                total_cpus=cpus,
                free_cpus=free_cpus,
                slots=slots,
                subclusters=tuple(sorted({subcluster_of[name] for name in queue.nodes})),
                priority=queue.priority,
                preemptable=queue.preemptable,
            )
        )

    names = {name for queue in queues for name in (queue.name, *queue.routes_to)}
    tallies = [tally for tally in ledger.tallies if not names.isdisjoint(tally.kind.queues)]
    jobs = _from_totals(queues) if snapshot.jobs_hidden else count_jobs(tallies)
    vo_slots = None
    if config.vos and not snapshot.jobs_hidden:
        vo_slots = count_jobs(tally for tally in tallies if vos.vo_of(tally.kind.owner)).used_slots
    return SiteView(snapshot.product, snapshot.version, read_at, tuple(views), tuple(groups), jobs, vo_slots)


def _from_totals(queues: Sequence[Queue]) -> JobCounts:
    totals = [queue.totals for queue in queues if queue.totals is not None]
    if len(totals) < len(queues):
        return JobCounts()
    return JobCounts(sum(each.running for each in totals), sum(each.waiting for each in totals))
