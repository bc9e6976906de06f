"""Slurm's limits on many jobs together, as the model's caps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Optional

from glue_provider.backends.shared.cap_use import with_use
from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.limits.records import BUDGETS, CAP_KINDS
from glue_provider.backends.slurm.limits.rules import Rule
from glue_provider.backends.slurm.limits.usage import Usage
from glue_provider.backends.slurm.reference_job.occupancy import SlurmOccupancy
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import CPUS, JOBS, NODES, Cap, Counted, Measure, Scope

# The reason that a waiting job shows, by whether the limit is a QOS's, and by its setting.
_REASONS = {
    (False, "GrpJobs"): "AssocGrpJobsLimit",
    (False, "MaxJobs"): "AssocMaxJobsLimit",
    (False, "GrpTRES cpu"): "AssocGrpCpuLimit",
    (True, "GrpJobs"): "QOSGrpJobsLimit",
    (True, "GrpTRES cpu"): "QOSGrpCpuLimit",
    (True, "MaxJobsPU"): "QOSMaxJobsPerUserLimit",
    (True, "MaxTRESPU cpu"): "QOSMaxCpuPerUserLimit",
    (True, "MaxJobsPA"): "MaxJobsPerAccount",
    (True, "MaxTRESPA cpu"): "MaxCpuPerAccount",
}


class CapMaker:
    """Most caps get no use of their own, since the tallies show it."""

    def __init__(
        self, usage: Usage, occupancy: SlurmOccupancy, conf: SlurmConf, billing_is_cpus: bool, further: Iterable[str]
    ) -> None:
        """Some reference job takes the `further` resources, such as a licence."""
        self.resources = frozenset({*tres.RESOURCES, *further})
        self._usage = usage
        self._occupancy = occupancy
        self._keeps_budgets_safe = conf.keeps_budgets_safe
        self._billing_is_cpus = billing_is_cpus
        self.cap = cache(self._make)
        self._with_nodes_in_use = cache(self._count_nodes)

    def spent(self, rule: Rule) -> Optional[int]:
        """Of a budget, by Slurm's own count. None if that is not known."""
        if not rule.value:
            return 0
        figures = self._usage.of(rule.holder.key, rule.name, rule.resource)
        return None if figures is None else figures.get(rule.holder.user)

    def _make(self, rule: Rule) -> Optional[Cap]:
        """None for a rule that is no cap, or cannot stop the reference job."""
        holder, kind = rule.holder, CAP_KINDS.get(rule.name)
        if kind is None or not holder.makes_caps or (rule.resource and rule.resource not in self.resources):
            return None
        cap = Cap(
            scope=kind.each or holder.scope,
            measure=Measure(kind.counted, self._resource(rule)),
            limit=rule.value,
            holder=holder.label,
            setting=rule.setting,
            queues=holder.queues,
            qos=holder.qos,
            owners=holder.owners,
            each=kind.each is Scope.ACCOUNT,
            reason=_REASONS.get((holder.scope is Scope.QOS, rule.setting), ""),
        )
        if cap.measure.resource == NODES:  # its use is the same whatever the limit
            return replace(self._with_nodes_in_use(replace(cap, limit=0)), limit=cap.limit)
        if rule.name == "GrpTRESMins":
            committed = self._committed(rule)
            return None if committed is None else with_use(cap, {holder.user: committed})
        use = self._usage.of(holder.key, rule.name, rule.resource)
        is_shown = use is not None and (kind.each or holder.user in use)  # the controller can hide an association
        return with_use(cap, use or {}) if is_shown else cap

    def _resource(self, rule: Rule) -> str:
        if rule.name in BUDGETS:
            return tres.minutes_of(rule.resource)
        if rule.resource == tres.BILLING and self._billing_is_cpus:
            return CPUS
        return tres.resource_of(rule.resource) if rule.resource else JOBS

    def _count_nodes(self, cap: Cap) -> Cap:
        in_use = self._occupancy.nodes_in_use(cap)
        if in_use is None:
            return cap
        return with_use(replace(cap, nodes_in_use=in_use), {share: len(nodes) for share, nodes in in_use.items()})

    def _committed(self, rule: Rule) -> Optional[int]:
        """What is gone of GrpTRESMins. None if that is unknown, or if the budget stops no job now."""
        spent = self.spent(rule)
        if spent is None or spent >= rule.value:
            return spent
        if not self._keeps_budgets_safe:  # any number of jobs start until the budget is spent
            return None
        return spent + (self.spent(rule._replace(name="GrpTRESRunMins")) or 0)


def caps_of_cluster(conf: SlurmConf) -> Iterator[Cap]:
    if conf.get("MaxJobCount").isdigit():
        limit = int(conf.get("MaxJobCount"))
        if conf.release < (25, 5):  # the job that would reach the count is refused
            limit -= 1
        yield Cap(Scope.SITE, Measure(Counted.TOTAL, JOBS), limit, "", "MaxJobCount")
