"""How many CPUs the jobs of an accounting group are sure to get: its quota, and the surplus that no other group claims.

The negotiator shares out the pool by what each group asks for. It does so before it knows whether those jobs match.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Optional

from glue_provider.backends.htcondor.jobs.listing import CondorJobs
from glue_provider.backends.htcondor.limits.accounting import CondorAccount, CondorAccounting
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.model import CPUS, Cap, Counted, Measure, NodeState, Scope

_STARTED_CPUS = Measure(Counted.STARTED, CPUS)
_ROOT = ""  # the whole pool, and the group of the jobs that name none


class GroupQuotas:
    def __init__(
        self, accounting: CondorAccounting, jobs: CondorJobs, slots: Sequence[CondorSlot], starting: Mapping[str, int]
    ) -> None:
        """`starting` has, by group, the CPUs that idle jobs can get in the next cycle."""
        self._accounting = accounting
        self._starting = starting
        self._groups = {group.name: group for group in accounting.groups}
        self._parents = {name: accounting.group_of(name.rpartition(".")[0]) for name in self._groups}
        self._children: dict[str, list[CondorAccount]] = defaultdict(list)
        for name, parent in self._parents.items():
            self._children[parent].append(self._groups[name])
        alive = [slot for slot in slots if slot.state not in (NodeState.DOWN, NodeState.ASLEEP)]
        self._size = sum(slot.size[CPUS] for slot in alive)
        self._idle_cpus = sum(slot.idle_cpus for slot in slots)
        self._used = _use_by_group(accounting, jobs.started_cpus_by_group, alive)
        self._waiting: Counter[str] = Counter()
        for idle in jobs.idle:
            self._waiting[idle.job.group] += idle.slots_wanted * idle.job.cpus
        self._waiting.update(jobs.oversized_cpus_by_group)
        self._claim = cache(self._find_claim)

    def caps(self, name: str) -> Iterator[Cap]:
        """The quotas of the group and of those above it that accept no surplus."""
        while name != _ROOT:
            group = self._groups[name]
            if group.limit is not None:
                used = sum(self._taken(each.name) for each in self._accounting.subtree(group))
                yield Cap(
                    Scope.ACCOUNT, _STARTED_CPUS, group.limit, f"accounting group {name}", "GROUP_QUOTA", used=used
                )
            name = self._parents[name]

    def surplus_cap(self, name: str) -> Optional[Cap]:
        """For the jobs that are in this very group. None if the nodes or a quota would stop them first."""
        if not self._groups:
            return None
        children = self._children[name]
        own_quota = self._quota(name) - sum(child.quota for child in children)
        share = max(own_quota, self._share(name) - sum(self._claim(child.name) for child in children), 0)
        bounds = [self._idle_cpus, *(cap.limit - (cap.used or 0) for cap in self.caps(name))]
        if share - self._taken(name) >= min(bounds):
            return None
        holder = f"accounting group {name or '<none>'}"
        setting = "quota+unclaimed surplus"
        return Cap(Scope.ACCOUNT, _STARTED_CPUS, share, holder, setting, used=self._taken(name))

    def _taken(self, name: str) -> int:
        return self._used[name] + self._starting.get(name, 0)

    def _quota(self, name: str) -> int:
        return self._size if name == _ROOT else self._groups[name].quota

    def _share(self, name: str) -> int:
        """Of the group together with those below it."""
        if name == _ROOT or self._groups[name].limit is not None:
            return self._quota(name)
        parent = self._parents[name]
        by_others = self._wanted_below(parent) - self._claim(name)
        return max(self._quota(name), self._share(parent) - by_others)

    def _find_claim(self, name: str) -> int:
        """What the group and those below it ask for, as far as a quota lets them."""
        wanted, group = self._wanted_below(name), self._groups[name]
        return wanted if group.limit is None or group.most is None else min(wanted, group.most)

    def _wanted_below(self, name: str) -> int:
        return self._used[name] + self._waiting[name] + sum(self._claim(each.name) for each in self._children[name])


def _use_by_group(
    accounting: CondorAccounting, listed: Mapping[str, int], slots: Sequence[CondorSlot]
) -> dict[str, int]:
    """The negotiator's figure is a cycle old. It counts only as far as the slots have jobs that the listing lacks."""
    busy = sum(slot.size[CPUS] - slot.left[CPUS] for slot in slots)
    unlisted = max(busy - sum(listed.values()), 0)
    used = {}
    for group in accounting.groups:
        own = listed.get(group.name, 0)
        used[group.name] = max(own, min(group.used, own + unlisted))
    # Users can make a job look as if it ran, so the slots say what the jobs without a group use.
    return {**used, _ROOT: max(busy - sum(used.values()), 0)}
