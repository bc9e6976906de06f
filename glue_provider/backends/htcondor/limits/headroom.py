"""How far idle jobs are from their quotas and ceilings.

The caps promise no more than is sure. Here we need the opposite: the most that the negotiator could still give.
"""

from collections import Counter
from typing import Optional

from glue_provider.backends.htcondor.jobs.idle import CondorJob
from glue_provider.backends.htcondor.jobs.listing import CondorJobs
from glue_provider.backends.htcondor.limits.accounting import CondorAccounting
from glue_provider.model import Counted


class Headroom:
    """The negotiator still charges the jobs that have ended since its last cycle, so the lower of two counts holds."""

    def __init__(self, accounting: CondorAccounting, jobs: CondorJobs) -> None:
        self._of_groups: dict[str, int] = {}
        for group in accounting.groups:
            if group.limit is not None and group.most is not None:
                subtree = accounting.subtree(group)
                used = sum(min(each.used, jobs.started_cpus_by_group.get(each.name, 0)) for each in subtree)
                left = group.most - used
                for each in subtree:
                    self._of_groups[each.name] = min(left, self._of_groups.get(each.name, left))

        listed: Counter[str] = Counter()
        for tally in jobs.tallies:
            if tally.kind.state in Counted.STARTED.states:
                listed[tally.kind.owner.user] += tally.cpus or 0
        self._of_submitters: dict[tuple[str, str], int] = {}
        for ceiling in accounting.ceilings:
            in_group, user = accounting.group_and_user_of(ceiling)
            self._of_submitters[in_group, user] = (ceiling.limit or 0) - min(ceiling.used, listed[user])

    def cpus(self, job: CondorJob) -> Optional[int]:
        """None if the job is under no limit."""
        bounds = [self._of_groups.get(job.group)]
        if job.group or job.is_own_submitter:  # under any other name, a user escapes their ceiling
            bounds.append(self._of_submitters.get((job.group, job.user)))
        return min((max(each, 0) for each in bounds if each is not None), default=None)
