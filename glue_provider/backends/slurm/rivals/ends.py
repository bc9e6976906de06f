"""When the started jobs end. Before a job ends on a node, backfill finds no new room there."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from glue_provider.backends.slurm.commands import scontrol, squeue
from glue_provider.backends.slurm.commands.squeue import SqueueRow
from glue_provider.common import nodesets

_STEP = 300  # seconds; ends are rounded down to it, so that memory does not grow with the jobs


class JobEnds:
    def __init__(self, now: float) -> None:
        self._now = now
        self._first_by_range: dict[str, float] = {}
        self._cpus_until: dict[str, Counter[float]] = defaultdict(Counter)  # by node, of the jobs that run only there

    def add(self, row: SqueueRow, cpus: int) -> None:
        end = math.inf if row.EndTime == "NONE" else scontrol.timestamp(row.EndTime) or self._now
        if end <= self._first_by_range.get(row.NodeList, math.inf):
            self._first_by_range[row.NodeList] = end
        if row.State == "RUNNING" and row.NumNodes == "1":
            self._cpus_until[row.NodeList][end - end % _STEP if end < math.inf else end] += cpus

    def add_possible(self, nodes: Iterable[str], end: float) -> None:
        """For a job that could start on any of these nodes. It comes after all calls of `add`."""
        for node in nodes:
            self._first_by_node[node] = min(end, self._first_by_node.get(node, end))

    def first_on(self, node: str) -> float:
        return min(self._first_by_node.get(node, math.inf), self._first_by_range.get(squeue.UNKNOWN, math.inf))

    def time_of_use(self, node: str, most_in_use: int) -> float:
        """The earliest time at which the jobs on the node use no more than so many CPUs."""
        in_use = 0
        for end, cpus in sorted(self._cpus_until.get(node, {}).items(), reverse=True):
            in_use += cpus
            if in_use > most_in_use:
                return end
        return self._now

    @cached_property
    def _first_by_node(self) -> dict[str, float]:
        latest_first = sorted(self._first_by_range.items(), key=lambda item: item[1], reverse=True)
        return {node: end for nodes, end in latest_first for node in nodes_in(nodes)}


def nodes_in(text: str) -> list[str]:
    """None, if the text is not a range of nodes."""
    try:
        return nodesets.expand(text)
    except ValueError:
        return []
