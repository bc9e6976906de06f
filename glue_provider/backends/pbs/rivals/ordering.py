"""What `strict_ordering` does in each queue. No command shows whether it is on.

With it, the first `backfill_depth` jobs that cannot start are top jobs, for which room is kept. With a depth of 0, no
job passes one that cannot start.
"""

from collections.abc import Collection

from glue_provider.backends.base import Request
from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.settings.schedulers import partition_of
from glue_provider.backends.pbs.settings.setup import PbsSetup

_SETTING = "backfill_depth"


def priority_of(queue: PbsRecord) -> int:
    return number(queue.get("Priority", "")) or 0


class StrictOrdering:
    def __init__(self, queues: Collection[str], setup: PbsSetup, request: Request) -> None:
        """`queues` are those whose jobs the scheduler starts."""
        self._request = request
        self._own_depths = {name: number(setup.queues[name].get(_SETTING, "")) for name in queues}
        self._server_depth = number(setup.server.get(_SETTING, ""))
        self._partitions = {name: partition_of(setup.queues[name]) for name in queues}

    def depth_in(self, queue: str) -> int:
        return next(depth for depth in (self._own_depths[queue], self._server_depth, 1) if depth is not None)

    def shares_depth(self, queue: str) -> frozenset[str]:
        """The queues whose top jobs are counted together with those of this one."""
        if self._own_depths[queue] is not None:
            return frozenset({queue})
        return frozenset(name for name in self._with_same_scheduler(queue) if self._own_depths[name] is None)

    def blocked_by(self, queue: str, is_confirmed: bool) -> frozenset[str]:
        """The queues in which no new job passes one that waits in `queue`.

        `is_confirmed` if the scheduler says of that job that it may not pass another.
        """
        near = self._with_same_scheduler(queue)
        if self._server_depth == 0 and not any(self._own_depths[name] for name in near):
            blocked = near
        elif self._own_depths[queue] == 0:
            blocked = [queue]
        else:  # old releases can switch backfill off in sched_config
            blocked = near if is_confirmed else []
        return frozenset(name for name in blocked if is_confirmed or not self._is_ruled_out(name))

    def _with_same_scheduler(self, queue: str) -> list[str]:
        return [name for name, partition in self._partitions.items() if partition == self._partitions[queue]]

    def _is_ruled_out(self, queue: str) -> bool:
        return _SETTING in self._request.queues.override(queue).harmless_settings
