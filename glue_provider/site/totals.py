"""The job counts of the site as a whole, in which each job counts once."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from typing import NamedTuple, Optional

from glue_provider.common.figures import total
from glue_provider.model import JobTally, Queue, Snapshot
from glue_provider.site.ledger import Ledger, count_jobs, summed
from glue_provider.site.view import JobCounts


class SiteTotals(NamedTuple):
    """SiteView describes the fields."""

    jobs: JobCounts
    grid_jobs: JobCounts = JobCounts()
    local_slots: Optional[int] = None


def site_totals(
    snapshot: Snapshot, ledger: Ledger, published: Collection[Queue], nodes: Set[str], has_vos: bool
) -> SiteTotals:
    """`nodes` are the published ones."""
    covered = {name for queue in published for name in (queue.name, *queue.routes_to)}
    if snapshot.jobs_hidden:
        return SiteTotals(_from_totals([queue for queue in snapshot.queues if queue.name in covered]))
    by_vo = {vo: _jobs_in(covered, tallies) for vo, tallies in ledger.by_vo.items()}
    jobs = summed(by_vo.values())
    if not has_vos or snapshot.people_gaps.uncounted_vos:
        return SiteTotals(jobs)
    grid_jobs = summed([counts for vo, counts in by_vo.items() if vo])
    local_in_covered = by_vo[""].used_slots if "" in by_vo else 0
    other_queues = [queue for queue in snapshot.queues if queue.name not in covered]
    return SiteTotals(jobs, grid_jobs, total([local_in_covered, *_slots_on_nodes(other_queues, nodes, ledger)]))


def _jobs_in(queues: Set[str], tallies: Iterable[JobTally]) -> JobCounts:
    """Each job once, even if it waits in several."""
    return count_jobs(tally for tally in tallies if not queues.isdisjoint(tally.kind.queues))


def _slots_on_nodes(queues: Iterable[Queue], nodes: Set[str], ledger: Ledger) -> Iterator[Optional[int]]:
    """What each of these queues uses on these nodes."""
    for queue in queues:
        if not nodes.isdisjoint(queue.nodes):
            slots = count_jobs(ledger.in_queues([queue.name])).used_slots
            # Tallies do not say where jobs run.
            yield None if slots and not nodes >= queue.nodes.keys() else slots


def _from_totals(queues: Sequence[Queue]) -> JobCounts:
    totals = [queue.totals for queue in queues if queue.totals is not None]
    if len(totals) < len(queues):
        return JobCounts()
    return JobCounts(sum(each.running for each in totals), sum(each.waiting for each in totals))
