"""The rivals of all partitions, in the order of their tiers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from glue_provider.backends.slurm.limits.terms import PartitionTerms
from glue_provider.backends.slurm.queues.partitions import Partition
from glue_provider.backends.slurm.rivals.ends import nodes_in
from glue_provider.backends.slurm.rivals.partition import KeptNode, PartitionRivals
from glue_provider.backends.slurm.rivals.waiting import SlurmWaitingJobs
from glue_provider.model import Owner, Queue, Rival


class SlurmRivals:
    def __init__(
        self, waiting: SlurmWaitingJobs, all_terms: Sequence[PartitionTerms], queues: Sequence[Queue], now: float
    ) -> None:
        self._waiting = waiting
        self._backfill = waiting.backfill
        self._now = now
        self._queues = {queue.name: queue for queue in queues}
        self._terms = {terms.partition: terms for terms in all_terms}
        working = sorted((each for each in self._terms if each.starts_jobs), key=lambda each: -each.priority)
        self._with_jobs = [partition for partition in working if waiting.in_partition[partition.name].kinds]
        nodes_of = {partition: len(self._queues[partition.name].nodes) for partition in working}
        self._unreached = self._backfill.unreached(nodes_of, waiting.work)

    def rivals(self, vo_of: Callable[[Owner], str]) -> Iterator[Rival]:
        kept = self._kept_nodes()
        of_partitions = {
            each: PartitionRivals(self._terms[each], self._queues[each.name], self._waiting, kept, self._now)
            for each in self._with_jobs
        }
        # The jobs of one partition can end on the nodes of another, so this comes before any plan.
        for partition, own in of_partitions.items():
            if self._behind(partition) - self._unreached:
                own.note_possible_ends()
        for partition, own in of_partitions.items():
            if unreached := self._behind(partition) & self._unreached:
                yield from own.under_main_scheduler(unreached)
            if reached := self._behind(partition) - self._unreached:
                yield from own.under_backfill(reached)
            yield from own.last_words(vo_of)

    def with_backfill_caps(self, queue: Queue) -> Queue:
        """They matter where a waiting job can stop the main scheduler."""
        caps = tuple(self._backfill.caps_in(queue.name, self._waiting.work))
        ahead = (self._queues[each.name] for each in self._with_jobs if queue.name in self._behind(each))
        if caps and any(not other.nodes.keys().isdisjoint(queue.nodes) for other in ahead):
            return replace(queue, caps=queue.caps + caps)
        return queue

    def _kept_nodes(self) -> dict[str, KeptNode]:
        """The first plan that squeue shows on each node."""
        kept: dict[str, KeptNode] = {}
        for partition in self._with_jobs if self._backfill.is_on else ():
            for nodes, plan in self._waiting.in_partition[partition.name].first_plans.items():
                this = KeptNode(plan.start, (partition.priority, plan.rank))
                for node in nodes_in(nodes):
                    kept[node] = min(this, kept.get(node, this))
        return kept

    def _behind(self, partition: Partition) -> frozenset[str]:
        """The queues whose new jobs come after those that wait in this one. A stopped one starts none anyway."""
        others = (each for each in self._terms if each.starts_jobs)
        return frozenset(each.name for each in others if self._backfill.goes_first(partition, each))
