"""From a Snapshot and the configuration to the site view."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Optional

from glue_provider.common.notices import Notice
from glue_provider.config import Config
from glue_provider.model import Doubt, Queue, Snapshot
from glue_provider.site import equipment, routing, subclusters
from glue_provider.site.gaps import without_guesses
from glue_provider.site.ledger import Ledger
from glue_provider.site.members import Population
from glue_provider.site.offers import OfferMaker, QueueOffers
from glue_provider.site.queues import configured, misnamed_queues, published_names, published_nodes
from glue_provider.site.rivals.ahead import SiteRivals
from glue_provider.site.shared import SharedByQueues
from glue_provider.site.time_scaling import fastest_scaling
from glue_provider.site.totals import site_totals
from glue_provider.site.view import QueueView, SiteView
from glue_provider.site.vo_limits import VoLimits
from glue_provider.site.vos import VoMap
from glue_provider.site.waits import Estimator, History


class Survey(NamedTuple):
    """The site view, and what reports need beside it."""

    view: SiteView
    queues: Mapping[str, Queue]  # as configured; the unpublished ones too, if they were asked for
    queue_views: Mapping[str, QueueView]  # of the same queues
    refusals: Mapping[str, str]  # by queue: why its reference job can never start
    vos: VoMap
    ledger: Ledger
    notices: tuple[Notice, ...]
    history: History  # for the next run


def survey(
    snapshot: Snapshot,
    config: Config,
    read_at: float,
    earlier: Optional[SiteView] = None,
    every_queue: bool = False,
    history: Optional[History] = None,
) -> Survey:
    snapshot = configured(snapshot, config.queues)
    vos = VoMap(config.vos)
    ledger = Ledger(snapshot, vos)
    site = SharedByQueues(
        snapshot=snapshot,
        inventory=equipment.Inventory(snapshot.nodes),
        queues={queue.name: queue for queue in snapshot.queues},
        population=Population(snapshot, vos),
        ledger=ledger,
        rivals=SiteRivals(snapshot, ledger, vos),
        estimator=Estimator(snapshot, ledger, history or History()),
        vo_limits=VoLimits(),
    )
    published = published_names(site.queues, config.queues)
    queues = {
        name: routing.with_destinations(site.queues[name], site.queues)
        for name in (sorted(site.queues) if every_queue else published)
    }
    published_queues = [queues[name] for name in published]
    nodes = published_nodes(snapshot, published_queues)
    groups = subclusters.group(nodes, config, earlier)
    subcluster_of = {host.name: subcluster.name for subcluster in groups for host in subcluster.hosts}
    scaling = fastest_scaling(groups, config)
    earlier_views = {queue.name: queue for queue in earlier.queues} if earlier else {}
    views, doubts, refusals = {}, {}, {}
    for name, queue in queues.items():
        override = config.queues.override(name)
        offers = OfferMaker(queue, override, site, scaling).offers()
        counted = _queue_view(queue, offers, site, subcluster_of)
        views[name] = without_guesses(counted, queue, override, snapshot.people_gaps, earlier_views.get(name))
        doubts[name] = offers.doubts
        if offers.refusal:
            refusals[name] = offers.refusal

    totals = site_totals(snapshot, ledger, published_queues, subcluster_of.keys(), bool(config.vos))
    view = SiteView(
        product=snapshot.product,
        version=snapshot.version,
        read_at=read_at,
        queues=tuple(views[name] for name in published),
        subclusters=tuple(groups),
        jobs=totals.jobs,
        grid_jobs=totals.grid_jobs,
        vo_slots=totals.grid_jobs.used_slots,
        local_slots=totals.local_slots,
        clock_offset=snapshot.taken_at - read_at,
    )
    notices = (
        *snapshot.notices,
        *misnamed_queues(snapshot, config.queues),
        *subclusters.unused(config.subclusters, view),
        *_doubt_notices({name: doubts[name] for name in published}),
    )
    return Survey(view, queues, views, refusals, vos, ledger, notices, site.estimator.history())


def _queue_view(queue: Queue, offers: QueueOffers, site: SharedByQueues, subcluster_of: Mapping[str, str]) -> QueueView:
    free_gpus, job_gpus = site.inventory.gpus_of(queue)
    return QueueView(
        name=queue.name,
        offer=offers.everyone,
        vos=offers.vos,
        total_cpus=queue.capacity.cpus,
        free_cpus=queue.capacity.free_cpus,
        slots=queue.capacity.slots,
        subclusters=tuple(sorted(filter(None, set(map(subcluster_of.get, queue.nodes))))),
        priority=queue.priority,
        preemptable=queue.preemptable,
        maintenance=equipment.maintenance(queue, site.snapshot),
        free_gpus=free_gpus,
        job_gpus=job_gpus,
        min_wall_time=queue.min_wall_time,
        scheduling_policy=queue.scheduling_policy,
        admits_everyone=offers.admits_everyone,
        access=offers.access,
    )


def _doubt_notices(doubts_by_queue: Mapping[str, Iterable[Doubt]]) -> Iterator[Notice]:
    queues_by_doubt: dict[Doubt, list[str]] = defaultdict(list)
    for name, doubts in doubts_by_queue.items():
        for doubt in doubts:
            if doubt.setting:
                queues_by_doubt[doubt].append(name)
    for doubt, names in queues_by_doubt.items():
        key = f"queues.overrides.{names[0] if len(names) == 1 else 'QUEUE'}.harmless_settings"
        loss = f"the free slots of {', '.join(names)} are lowered or left out"
        exception = ", except for VOs that have a usual job there" if doubt.at_submission else ""
        yield Notice(
            "uncounted-setting",
            f"{doubt.cause}, which we cannot count, so {loss}{exception}",
            f"if it does not hold back your grid jobs, add '{doubt.setting}' to {key}",
        )
