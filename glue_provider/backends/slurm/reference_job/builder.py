"""The reference job in one partition under the rules that bind it, and the doubts about it."""

from collections.abc import Iterator

from glue_provider.backends.slurm.commands import gres, tres
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.records import TOTALS, Qos
from glue_provider.backends.slurm.limits.rules import BindingRules
from glue_provider.backends.slurm.queues.partitions import AllocationUnit
from glue_provider.backends.slurm.reference_job.admission import FOR_EVER, Admission
from glue_provider.backends.slurm.reference_job.asked import doubts_of, wants_of
from glue_provider.backends.slurm.reference_job.options import JobOptions
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.model import UNLIMITED, Doubt, JobChoice, ReferenceJob

_NO_NODES = "no node of the partition has the features and resources that it asks for"
_DEFAULT_MEMORY = "DefMemPerCPU in slurm.conf"


class SlurmJobBuilder:
    def __init__(self, choice: JobChoice, places: PartitionPlaces, limits: ClusterLimits) -> None:
        self.choice = choice
        self.options = JobOptions.of(choice.request)
        self.places = places
        self._partition = places.partition
        self._limits = limits
        self._wants = tuple(wants_of(self.options, places.nodes, limits))
        self._own_doubts = tuple(doubts_of(choice, places, limits))
        self._has_no_nodes = bool(choice.request.options) and not places.nodes

    def job(self, rules: BindingRules, job_qos: Qos, deny_on_limit: bool) -> ReferenceJob:
        admission = Admission(self._partition, self.places, rules, job_qos, deny_on_limit, self.choice)
        minutes, sharing = admission.wall_time.minutes, self._partition.sharing
        if sharing.takes_turns and minutes != FOR_EVER:  # Slurm allows for the turns of other jobs
            minutes *= sharing.jobs_per_core
        return ReferenceJob(
            places=self.places.places(self._limits.capped, self._limits.budgeted, admission.charged_minutes),
            wall_time=UNLIMITED if minutes == FOR_EVER else minutes * 60,
            pieces=admission.nodes,
            on_separate_nodes=True,
            origin=self.places.sizing.origin,
            refusal=_NO_NODES if self._has_no_nodes else admission.refusal(),
            smallest=admission.smallest(),
            blocker=admission.blocker() or self._spent_wall_time(rules, admission),
            choice=self.choice,
            wants=self._wants,
            caps=tuple(cap for name, cap in self._limits.licences.items() if name in self.places.taken),
            doubts=tuple(dict.fromkeys([*self._own_doubts, *self._doubts(rules, admission)])),
            missing_default=_DEFAULT_MEMORY if self._lacks_default_memory else "",
        )

    @property
    def _lacks_default_memory(self) -> bool:
        shares_nodes = self._partition.sharing.unit is not AllocationUnit.NODE
        return shares_nodes and self.places.sizing.takes_all_memory and not self.choice.usual

    def _spent_wall_time(self, rules: BindingRules, admission: Admission) -> str:
        """GrpWall stops all jobs or none: Slurm does not add up what the running jobs will need."""
        for rule in rules.named("GrpWall"):
            spent = self._limits.caps.spent(rule)
            needed = max(admission.minutes_against(rule), 1) if self._limits.conf.keeps_budgets_safe else 1
            if spent is not None and spent + needed > rule.value:
                return f"{rule} minutes and has used {spent}, which leaves too little for the job"
        return ""

    def _doubts(self, rules: BindingRules, admission: Admission) -> Iterator[Doubt]:
        sharing = self._partition.sharing
        if admission.nodes > self.options.number_of_nodes and sharing.unit is not AllocationUnit.NODE:
            yield Doubt(f"partition {self._partition.name} has MinNodes={admission.nodes}", "MinNodes")
        sizing = self.places.sizing
        has_only_its_model = any(map(gres.is_gpu_model, sizing.further)) and sharing.unit is not AllocationUnit.NODE
        takes_any_model = any(grant.gpus for grant in self.places.all_grants) and not has_only_its_model
        # It can then get several sockets.
        if sizing.gpus and self._partition.cpus_per_gpu and sharing.unit is AllocationUnit.SOCKET:
            yield Doubt(f"partition {self._partition.name} has DefCpuPerGPU under CR_Socket", "DefCpuPerGPU")
        if sizing.gpus and "JobDefaults" in self._partition.unreadable:
            yield self._partition.unreadable["JobDefaults"]
        limited = {*self._limits.capped, *self._limits.budgeted, *(rule.resource for rule in rules.binding)}
        for resource, weight in self._partition.billing_weights.items() if tres.BILLING in limited else ():
            if weight is None or (weight and takes_any_model and gres.is_gpu_model(resource)):
                cause = f"a limit on billing applies, and partition {self._partition.name} has a weight for {resource}"
                yield Doubt(cause, "TRESBillingWeights")
        for rule in rules.binding:
            is_budget = rule.name == "GrpWall" or (rule.name == "GrpTRESMins" and rule.resource in self.places.taken)
            if is_budget and self._limits.caps.spent(rule) is None:
                yield Doubt(f"{rule.holder.label} has the budget {rule.setting}, whose use is not known", rule.name)
            if rule.resource == tres.NODE and rule.name in TOTALS and (spreader := self._spreader()):
                yield Doubt(
                    f"{rule.holder.label} has a limit on nodes, and the partition spreads jobs over nodes ({spreader})",
                    spreader,
                )
            if takes_any_model and gres.is_gpu_model(rule.resource):
                yield Doubt(str(rule), rule.resource)

    def _spreader(self) -> str:
        """The setting by which Slurm takes an idle node before it fills one, even if that node is one too many."""
        sharing = self._partition.sharing
        if sharing.running_jobs_per_core > 1:
            return "OverSubscribe"
        return "LLN" if sharing.least_loaded_first and sharing.unit is not AllocationUnit.NODE else ""
