"""What has happened since the scheduler's last cycle. Its comments and estimates know nothing of that."""

import math
from functools import cache

from glue_provider.backends.pbs.commands.records import PbsRecord, number, timestamp
from glue_provider.backends.pbs.jobs.tallies import PbsJobs
from glue_provider.backends.pbs.settings.setup import PbsSetup

_USUAL_ITERATION = 600
_SECONDS_TO_TOP_JOBS = 60  # a cycle reads the nodes first, and comes to its top jobs a while later


class SchedulerCycles:
    def __init__(self, setup: PbsSetup, jobs: PbsJobs, now: float) -> None:
        self.longest_pause = number(setup.server.get("scheduler_iteration", "")) or _USUAL_ITERATION
        self._changes = [(_last_change(vnode.record), vnode.host) for vnode in setup.vnodes]
        self.changed_after = cache(self._changed_after)
        # The end of a job starts a cycle. So a scheduler that is idle has seen all that ended before it last acted.
        listed = setup.schedulers.listed
        self._is_idle = listed is not None and all(each.get("state") != "scheduling" for each in listed)

        written = (kind.estimate.written or -math.inf for kind in jobs.waiting.kinds if kind.estimate)
        last_cycle = max(now - self.longest_pause, jobs.on_vnodes.last_start, *written)
        self.changed_hosts = frozenset(host for change, host in self._changes if last_cycle < change < math.inf)
        in_use = {vnode.host for vnode in setup.vnodes if vnode.jobs}
        self.returned_hosts = self.changed_hosts - in_use  # they may have been out of service in the last cycle

    def _changed_after(self, written: float) -> frozenset[str]:
        """The hosts that may have changed since the scheduler wrote an estimate."""
        seen_until = written if self._is_idle else written - _SECONDS_TO_TOP_JOBS
        return frozenset(host for change, host in self._changes if change > seen_until)


def _last_change(vnode: PbsRecord) -> float:
    """When its state changed or a job ended on it. math.inf if that is not shown."""
    changed = timestamp(vnode.get("last_state_change_time", ""))
    return math.inf if changed is None else max(changed, timestamp(vnode.get("last_used_time", "")) or 0)
