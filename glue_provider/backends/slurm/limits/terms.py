"""What the reference job gets in one partition, under a QOS and the settings of an association."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.doubts import qos_doubts
from glue_provider.backends.slurm.limits.caps import CAP_KINDS, CapMaker
from glue_provider.backends.slurm.limits.published import NodeSizes, published_limits
from glue_provider.backends.slurm.limits.records import BUDGETS, TOTALS, Qos, SlurmAccounting, UnreadLimit
from glue_provider.backends.slurm.limits.rules import BindingRules, Holder, Rule
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.backends.slurm.reference_job.admission import FOR_EVER, Admission
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.config import QueueOverride
from glue_provider.model import LIMIT_NAMES, UNKNOWN, UNLIMITED, Doubt, Limits, ReferenceJob, Scope, Terms

_NO_QOS = Qos("")
_USUAL_QOS = "normal"
_SET_BY_ACCOUNTING = [name for name in LIMIT_NAMES if name not in ("default_cpu_time", "virtual_memory")]


class AssociationSettings(NamedTuple):
    """All of an association that shapes its terms. Most caps do not, so thousands of users have the same."""

    allowed_qos: Optional[tuple[str, ...]] = None  # None: not known
    default_qos: str = ""
    rules: tuple[Rule, ...] = ()
    unread: tuple[UnreadLimit, ...] = ()
    is_default_account: bool = True


class ClusterLimits:
    """What the terms of all partitions draw on."""

    def __init__(
        self, conf: SlurmConf, accounting: SlurmAccounting, partitions: Sequence[Partition], caps: CapMaker
    ) -> None:
        self.conf = conf
        self.accounting = accounting
        self.caps = caps
        self.qos = accounting.qos or {}
        self.are_enforced = conf.enforces_limits and bool(self.qos)
        self.has_limit_factor = any(qos.limit_factor is not None for qos in self.qos.values())
        self.has_deny_on_limit = any("DenyOnLimit" in qos.flags for qos in self.qos.values())
        enforced_qos = self.qos.values() if self.are_enforced else ()
        self.qos_rules = {qos.name: _rules_of(qos, partitions) for qos in enforced_qos}
        settings = accounting.all_settings() if conf.enforces_limits else ()
        on_totals = [each for each in settings if each.name in CAP_KINDS and each.resource in tres.RESOURCES]
        # The resources that any cap counts, and those that any budget counts.
        self.capped = frozenset(each.resource for each in on_totals if each.name not in BUDGETS)
        self.budgeted = tuple(sorted({each.resource for each in on_totals if each.name in BUDGETS}))


def _rules_of(qos: Qos, partitions: Sequence[Partition]) -> list[Rule]:
    under_it = frozenset(partition.name for partition in partitions if partition.qos == qos.name)
    holder = Holder(f"QOS {qos.name}", Scope.QOS, (qos.name,), queues=under_it, qos=qos.name)
    return [Rule(holder, *limit) for limit in qos.record.limits]


class PartitionTerms:
    def __init__(
        self, partition: Partition, places: PartitionPlaces, override: QueueOverride, limits: ClusterLimits
    ) -> None:
        self.partition = partition
        self.places = places
        self._override = override
        self._limits = limits
        slots = sorted([capacity.slots for capacity in places.capacities.values()], reverse=True)
        self._sizes = NodeSizes(slots, places.cpu_rules)
        self._taken = {name for name in tres.RESOURCES if all(grant.tres[name] for grant in places.all_grants)}
        self.under = cache(self._work_out)

    def for_anyone(self) -> Terms:
        """Under the partition's own limits and those of its QOS."""
        return self.under(_NO_QOS, AssociationSettings())

    def of(self, settings: AssociationSettings, reported_qos: Iterable[str] = ()) -> Terms:
        """For a job that names no QOS. A report also needs the terms under the QOS that the listed jobs have."""
        known = self._limits.qos
        with_qos = {name: self.under(known[name], settings) for name in reported_qos if name in known}
        terms = self._under_default_qos(settings)
        return replace(terms, with_qos=with_qos) if with_qos else terms

    def usable_qos(self, settings: AssociationSettings) -> list[Qos]:
        """The default comes first."""
        default = _default_qos(settings)
        names = sorted(settings.allowed_qos or [default], key=lambda name: name != default)
        if not self._limits.conf.enforces_qos and default not in names:
            names.insert(0, default)
        allowed, denied = self.partition.allowed.get("Qos", names), self.partition.denied["Qos"]
        known = self._limits.qos
        return [known[name] for name in names if name in known and name in allowed and name not in denied]

    def unknown(self, cause: str = "the QOS and association limits could not be read", setting: str = "") -> Terms:
        limits = Limits.of(dict.fromkeys(_SET_BY_ACCOUNTING, (UNKNOWN, cause)))
        return Terms(self.partition.name, limits, doubts=(Doubt(cause, setting),))

    def refused(self, whom: str) -> Terms:
        limits = Limits.of(dict.fromkeys(("running_jobs", "total_jobs"), (0, f"the limit for {whom}")))
        return Terms(self.partition.name, limits, ReferenceJob(refusal=f"Slurm refuses the jobs of {whom}"))

    def _under_default_qos(self, settings: AssociationSettings) -> Terms:
        usable = self.usable_qos(settings)
        if not usable:
            return (
                self.refused("a user with no QOS that the partition takes") if settings.allowed_qos else self.unknown()
            )
        terms = self.under(usable[0], settings)
        default, harmless = _default_qos(settings), self._override.harmless_settings
        if not settings.is_default_account and "DefaultAccount" not in harmless:
            return _with_refusal(terms, "a job that names no account gets its user's default one (DefaultAccount)")
        if usable[0].name != default and "AllowQos" not in harmless:
            return _with_refusal(terms, f"a job that names no QOS gets {default}, which it may not use here (AllowQos)")
        return terms

    def _work_out(self, job_qos: Qos, settings: AssociationSettings) -> Terms:
        limits, partition = self._limits, self.partition
        if limits.are_enforced and partition.qos and partition.qos not in limits.qos:
            return self.unknown()
        in_order = [limits.qos.get(partition.qos or "", _NO_QOS), job_qos]
        if "OverPartQOS" in job_qos.flags:
            in_order.reverse()
        binding = [qos for qos in in_order if qos.name in limits.qos_rules]
        unread = [*settings.unread, *(limit for qos in binding for limit in qos.record.unread)]
        doubts = []
        for name, text in unread:
            doubts.append(Doubt(f"the limit {name}={text} could not be read", name))
            if name not in BUDGETS:  # a budget is not published
                return self.unknown(*doubts[-1])

        factor = next((qos.limit_factor for qos in binding if qos.limit_factor is not None), None)
        rules = BindingRules((rule for qos in binding for rule in limits.qos_rules[qos.name]), settings.rules, factor)
        deny_on_limit = any("DenyOnLimit" in qos.flags for qos in binding)
        admission = Admission(partition, self.places, rules, job_qos, deny_on_limit, self._override.job.wall_time)
        doubts += self._doubts(rules, admission)
        for qos in in_order:
            doubts += qos_doubts(qos.name, qos.flags)
        return Terms(
            queue=partition.name,
            limits=published_limits(partition, rules, job_qos.flags, self._sizes, self._taken),
            job=self._reference_job(rules, admission),
            caps=tuple(filter(None, map(limits.caps.cap, rules.binding))),
            doubts=tuple(dict.fromkeys(doubts)),
            outranks=frozenset(rules.decided_by_qos),
        )

    def _reference_job(self, rules: BindingRules, admission: Admission) -> ReferenceJob:
        minutes, sharing = admission.wall_time.minutes, self.partition.sharing
        if sharing.takes_turns and minutes != FOR_EVER:  # Slurm allows for the turns of other jobs
            minutes *= sharing.jobs_per_core
        return ReferenceJob(
            places=self.places.places(self._limits.capped, self._limits.budgeted, admission.charged_minutes),
            wall_time=UNLIMITED if minutes == FOR_EVER else minutes * 60,
            pieces=admission.nodes,
            origin=self.places.sizing.origin,
            refusal=admission.refusal(),
            smallest=admission.smallest(),
            blocker=admission.blocker() or self._spent_wall_time(rules, admission),
        )

    def _spent_wall_time(self, rules: BindingRules, admission: Admission) -> str:
        """GrpWall stops all jobs or none: Slurm does not add up what the running jobs will need."""
        for rule in rules.named("GrpWall"):
            spent = self._limits.caps.spent(rule)
            needed = max(admission.minutes_against(rule), 1) if self._limits.conf.keeps_budgets_safe else 1
            if spent is not None and spent + needed > rule.value:
                return f"{rule} minutes and has used {spent}, which leaves too little for the job"
        return ""

    def _doubts(self, rules: BindingRules, admission: Admission) -> Iterator[Doubt]:
        sharing = self.partition.sharing
        if admission.nodes > 1 and sharing.unit is not AllocationUnit.NODE:
            yield Doubt(f"partition {self.partition.name} has MinNodes={admission.nodes}", "MinNodes")
        takes_gpus = any(grant.gpus for grant in self.places.all_grants)
        sizing = self.places.sizing
        if (
            sizing.gpus and self.partition.cpus_per_gpu and sharing.unit is AllocationUnit.SOCKET
        ):  # it can get several sockets
            yield Doubt(f"partition {self.partition.name} has DefCpuPerGPU under CR_Socket", "DefCpuPerGPU")
        for rule in rules.binding:
            is_budget = rule.name == "GrpWall" or (rule.name == "GrpTRESMins" and rule.resource in self._taken)
            if is_budget and self._limits.caps.spent(rule) is None:
                yield Doubt(f"{rule.holder.label} has the budget {rule.setting}, whose use is not known", rule.name)
            if rule.resource == tres.NODE and rule.name in TOTALS and (spreader := self._spreader()):
                yield Doubt(
                    f"{rule.holder.label} has a limit on nodes, and the partition spreads jobs over nodes ({spreader})",
                    spreader,
                )
            if takes_gpus and rule.resource.startswith(f"{tres.GPU}:"):  # we do not know which model the job gets
                yield Doubt(str(rule), rule.resource)

    def _spreader(self) -> str:
        """The setting by which Slurm takes an idle node before it fills one, even if that node is one too many."""
        sharing = self.partition.sharing
        if sharing.running_jobs_per_core > 1:
            return "OverSubscribe"
        return "LLN" if sharing.least_loaded_first and sharing.unit is not AllocationUnit.NODE else ""


def _default_qos(settings: AssociationSettings) -> str:
    if settings.default_qos:
        return settings.default_qos
    return settings.allowed_qos[0] if settings.allowed_qos and len(settings.allowed_qos) == 1 else _USUAL_QOS


def _with_refusal(terms: Terms, refusal: str) -> Terms:
    return replace(terms, job=replace(terms.job, refusal=refusal)) if terms.job else terms
