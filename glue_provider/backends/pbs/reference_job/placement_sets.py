"""OpenPBS's placement sets: the vnodes that have one value of a `node_group_key`. A job goes into one set if it can.

The vnodes without a value are a further set, unless the scheduler has `only_explicit_psets`.
"""

from collections.abc import Iterator, Sequence

from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.model import CPUS, Doubt


class PlacementSets:
    """Of one queue."""

    def __init__(self, queue: PbsRecord, setup: PbsSetup) -> None:
        keys = queue.names("node_group_key") or setup.server.names("node_group_key")
        self._keys = keys if setup.server.is_true("node_group_enable") else []
        self._queue = queue.name
        self._scheduler = setup.schedulers.scheduler_of(queue)

    def __bool__(self) -> bool:
        return bool(self._keys)

    def usable(self, suitable: list[Vnode]) -> list[Vnode]:
        """Of the vnodes that suit a job. It gets those outside the sets only if no set could ever hold it."""
        if not (self._keys and self._scheduler and self._scheduler.is_true("only_explicit_psets")):
            return suitable
        in_sets = [vnode for vnode in suitable if self._sets_of(vnode)]
        return in_sets if in_sets or self._scheduler.is_true("do_not_span_psets") else suitable

    def doubts(self, usable: Sequence[Vnode], pieces: int) -> Iterator[Doubt]:
        sets = [self._sets_of(vnode) for vnode in usable if vnode.size.get(CPUS)]
        may_be_left_out = self._scheduler is None and not all(sets)
        may_be_split = pieces > 1 and any(sets) and not set.intersection(*sets)
        if may_be_left_out or may_be_split:
            yield Doubt(f"jobs in {self._queue} must fit into a placement set", "node_group_key")

    def _sets_of(self, vnode: Vnode) -> set[tuple[str, str]]:
        return {(key, value) for key in self._keys for value in vnode.record.names(f"resources_available.{key}")}
