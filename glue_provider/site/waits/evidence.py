"""From the jobs of one queue to the signs that each VO can see in them."""

import math
from collections.abc import Mapping, Sequence
from typing import Optional

from glue_provider.model import JobTally, Queue
from glue_provider.site.waits.backlog import Backlog, Blocked
from glue_provider.site.waits.clock import Clock
from glue_provider.site.waits.history import NO_VO, Forecast
from glue_provider.site.waits.pressure import Signs
from glue_provider.site.waits.prospect import Prospect
from glue_provider.site.waits.scale import MINUTE

_AGEING_ON_TRUST = 5 * MINUTE  # from one run to the next, if no submission or start shows that time has passed


class Evidence:
    def __init__(
        self,
        queue: Queue,
        tallies_by_vo: Mapping[str, Sequence[JobTally]],
        clock: Clock,
        last_forecasts: Mapping[str, Forecast],
        last_run: float,
    ) -> None:
        self._clock = clock
        self._last_forecasts = last_forecasts
        self._time_passed = max(clock.last_activity - last_run, 0) + _AGEING_ON_TRUST
        self._cpus = queue.capacity.cpus
        self._free_cpus = queue.capacity.free_cpus
        self._of_vo = {vo: Backlog(clock.now, tallies) for vo, tallies in tallies_by_vo.items()}
        self._no_jobs = Backlog(clock.now)
        self._whole = Backlog(clock.now)
        for backlog in self._of_vo.values():
            self._whole.include(backlog)
        users, age = self._whole.blocked()
        self._blocked = Blocked(users, self._possible_age(age, None))
        self._jobs = self._whole.jobs()
        self._newest_wait = self._whole.newest_wait()
        self.is_contested = self._jobs > 0  # other jobs want the nodes that a new one would get

    def queue_behind(self, rivals: Sequence[Blocked]) -> None:
        """Of a queue in which nothing waits: the jobs of other queues that go first count as its own."""
        if rivals:
            self.is_contested = True
            self._blocked = max(rivals)

    def assume_from_totals(self, prospect: Prospect) -> None:
        """Where the jobs are hidden, take them to have waited for as long as the queue needs to work them off."""
        self._jobs = prospect.jobs.waiting or 0
        self.is_contested = self._jobs > 0
        if self.is_contested:
            slots = max((prospect.jobs.running or 0) + (prospect.free_slots or 0), 1)
            self._blocked = Blocked(1, self._jobs / slots * prospect.longest_job / 2)

    def signs(self, prospect: Prospect) -> Signs:
        is_full = prospect.free_slots == 0
        if prospect.vo is None:
            own_jobs, at_limit = self._jobs, False
            own_age = self._blocked.age if own_jobs else 0
        else:
            own = self._of_vo.get(prospect.vo, self._no_jobs)
            # If the nodes are full too, one member's limit need not be what stops the others.
            at_limit = is_full and (bool(prospect.ready_nodes) or own.are_all_users_limited())
            own_jobs = own.jobs(with_limited=at_limit)
            own_age = self._possible_age(own.blocked(with_limited=at_limit).age, prospect.vo)
        return Signs(
            blocked_users=self._blocked.users,
            own_age=own_age,
            queue_age=self._blocked.age,
            newest_wait=self._newest_wait,
            is_full=is_full,
            turnover=self._turnover(prospect) if is_full else 0,
            own_jobs=own_jobs,
            at_limit=at_limit,
            free_cpus=self._free_cpus,
            cpus=self._cpus,
        )

    def oldest_age(self, vo: Optional[str]) -> float:
        backlog = self._whole if vo is None else self._of_vo.get(vo, self._no_jobs)
        return self._possible_age(backlog.oldest_age, vo)

    def stalled_for(self, prospect: Prospect) -> float:
        """For how long jobs have been blocked while none has started, if a new job would be stuck as well."""
        if not self._whole.waiting:
            return 0
        if not self._whole.running:
            # Beside a free slot, the fault can lie in one user's jobs. It is the scheduler's if more are stuck.
            is_idle = self._free_cpus == self._cpus
            are_all_stuck = self._blocked.users > 1 or (is_idle and self._jobs > 1)
            return self._blocked.age if are_all_stuck or not prospect.has_ready_slot else 0
        if prospect.has_ready_slot or self._whole.last_start == -math.inf:
            return 0
        return max(min(self._blocked.age, self._clock.now - self._whole.last_start), 0)

    def _turnover(self, prospect: Prospect) -> float:
        """Running jobs are half-way on average. If the nodes have room, only jobs under the same limit make room."""
        running = prospect.jobs.running if prospect.ready_nodes else self._cpus - self._free_cpus
        return prospect.longest_job / 2 / running if running else 0

    def _possible_age(self, age: float, vo: Optional[str]) -> float:
        """No job has waited longer than the oldest one of the last run, plus the time since then.

        A greater age is that of a job which was held until now, or comes from a false time or a clock that jumped.
        """
        last = self._last_forecasts.get(vo or NO_VO)
        return age if last is None else min(age, last.oldest_age + self._time_passed)
