"""Slurm's limits on many jobs together, as the model's caps."""

from typing import NamedTuple, Optional

from glue_provider.backends.slurm import tres
from glue_provider.backends.slurm.associations import Setting
from glue_provider.backends.slurm.headcount import Headcount
from glue_provider.backends.slurm.holders import SOME_ASSOCIATION
from glue_provider.backends.slurm.occupancy import Occupancy
from glue_provider.backends.slurm.rules import Rule
from glue_provider.backends.slurm.usage import Usage
from glue_provider.model import CPUS, JOBS, NODES, Cap, Counted, Measure, Scope


class _Kind(NamedTuple):
    counted: Counted = Counted.STARTED
    each: Optional[Scope] = None  # None: it is for everyone under its holder together
    in_minutes: bool = False


KINDS = {
    "GrpJobs": _Kind(),
    "MaxJobs": _Kind(each=Scope.USER),
    "MaxJobsPU": _Kind(each=Scope.USER),
    "MaxJobsPA": _Kind(each=Scope.ACCOUNT),
    "GrpSubmit": _Kind(Counted.TOTAL),
    "MaxSubmit": _Kind(Counted.TOTAL, Scope.USER),
    "MaxSubmitPU": _Kind(Counted.TOTAL, Scope.USER),
    "MaxSubmitPA": _Kind(Counted.TOTAL, Scope.ACCOUNT),
    "GrpTRES": _Kind(),
    "MaxTRESPU": _Kind(each=Scope.USER),
    "MaxTRESPA": _Kind(each=Scope.ACCOUNT),
    "GrpTRESMins": _Kind(in_minutes=True),
    "GrpTRESRunMins": _Kind(in_minutes=True),
    "MaxTRESRunMinsPU": _Kind(each=Scope.USER, in_minutes=True),
    "MaxTRESRunMinsPA": _Kind(each=Scope.ACCOUNT, in_minutes=True),
}


class CapMaker:
    def __init__(
        self, usage: Usage, occupancy: Occupancy, headcount: Optional[Headcount], safe: bool, billing_is_cpus: bool
    ) -> None:
        """`safe` stands for that word in AccountingStorageEnforce."""
        self._usage = usage
        self._occupancy = occupancy
        self._headcount = headcount
        self._safe = safe
        self._billing_is_cpus = billing_is_cpus
        self._caps: dict[Rule, Optional[Cap]] = {}

    def cap(self, rule: Rule) -> Optional[Cap]:
        """None for a rule that is no cap, or cannot stop the reference job."""
        if rule not in self._caps:
            is_cap = rule.name in KINDS and (not rule.resource or rule.resource in tres.RESOURCES)
            self._caps[rule] = self._make(rule) if is_cap and rule.holder is not SOME_ASSOCIATION else None
        return self._caps[rule]

    def spent(self, rule: Rule, name: str = "") -> Optional[int]:
        """Of a budget, by Slurm's own count. `name` chooses another figure of the same holder."""
        if not rule.value:
            return 0
        figures = self._usage.of(rule.holder.key, name or rule.name, rule.resource)
        return None if figures is None else figures.get(rule.holder.user)

    def is_counted_by_association(self, limit: Setting) -> bool:
        """Whether we need the use of this limit from the controller, which lists it by association."""
        if limit.name == "GrpTRES" and self._headcount and limit.resource in tres.RESOURCES:
            return not self._headcount.counts(self._measure(limit.name, limit.resource))
        return limit.is_shared and limit.name not in ("GrpJobs", "GrpSubmit")

    def _make(self, rule: Rule) -> Optional[Cap]:
        kind, holder = KINDS[rule.name], rule.holder
        scope = kind.each or holder.scope
        each = scope.value if kind.each or scope is Scope.USER else ""
        measure = self._measure(rule.name, rule.resource)
        nodes_in_use = self._occupancy.nodes_in_use(holder, each) if measure.resource == NODES else None
        used_by = self._usage.of(holder.key, rule.name, rule.resource)
        if used_by is not None and not kind.each and holder.user not in used_by:  # the controller hides this one
            used_by = None
        if nodes_in_use is not None:
            used_by = {who: len(nodes) for who, nodes in nodes_in_use.items()}
            nodes_in_use = {who: nodes & self._occupancy.first_choices for who, nodes in nodes_in_use.items()}
        elif rule.name == "GrpTRESMins":
            committed = self._committed(rule)
            if committed is None:
                return None
            used_by = {holder.user: committed}
        elif self._headcount and self._headcount.counts(measure):
            used_by = self._headcount.used(holder, measure, each) if each or holder.owners else None
        return Cap(
            scope=scope,
            measure=measure,
            limit=rule.value,
            holder=holder.label,
            setting=rule.setting,
            queues=holder.queues,
            qos=holder.qos,
            owners=holder.owners,
            each=each == "account",
            used=None if used_by is None or each else used_by.get("", 0),
            used_by=used_by if each else None,
            nodes_in_use=nodes_in_use or {},
        )

    def _measure(self, name: str, resource: str) -> Measure:
        kind = KINDS[name]
        if kind.in_minutes:
            return Measure(kind.counted, tres.minutes_of(resource))
        if resource == tres.BILLING and self._billing_is_cpus:
            return Measure(kind.counted, CPUS)
        return Measure(kind.counted, tres.RESOURCES[resource] if resource else JOBS)

    def _committed(self, rule: Rule) -> Optional[int]:
        """What is gone of GrpTRESMins. None if that is unknown, or if the budget stops no job now."""
        spent = self.spent(rule)
        if spent is None or spent >= rule.value:
            return spent
        # Without `safe`, any number of jobs start until the budget is spent.
        return spent + (self.spent(rule, "GrpTRESRunMins") or 0) if self._safe else None
