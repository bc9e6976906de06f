"""From a Snapshot and the configuration to the site view."""

from collections.abc import Sequence, Set
from typing import Optional

from glue_provider.config import Config
from glue_provider.model import JobTally, Queue, Snapshot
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
    vo_slots = local_slots = None
    if config.vos and not snapshot.jobs_hidden:
        vo_slots = count_jobs(tally for tally in tallies if vos.vo_of(tally.kind.owner)).used_slots
        others = [each for each in snapshot.queues if each.name not in names and nodes.keys() & each.nodes]
        local_slots = _local_slots([t for t in tallies if not vos.vo_of(t.kind.owner)], others, nodes.keys(), ledger)
    return SiteView(
        snapshot.product, snapshot.version, read_at, tuple(views), tuple(groups), jobs, vo_slots, local_slots
    )


def _local_slots(
    without_vo: Sequence[JobTally], unpublished: Sequence[Queue], nodes: Set[str], ledger: Ledger
) -> Optional[int]:
    used = [count_jobs(without_vo).used_slots]
    for queue in unpublished:
        slots = count_jobs(ledger.by_queue.get(queue.name, ())).used_slots
        used.append(None if slots and not nodes >= queue.nodes.keys() else slots)  # tallies do not say where jobs run
    return None if None in used else sum(filter(None, used))


def _from_totals(queues: Sequence[Queue]) -> JobCounts:
    totals = [queue.totals for queue in queues if queue.totals is not None]
    if len(totals) < len(queues):
        return JobCounts()
    return JobCounts(sum(each.running for each in totals), sum(each.waiting for each in totals))
