"""The reference job in one partition under the rules that bind it, and the doubts about it."""

from collections.abc import Iterator

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.records import TOTALS
from glue_provider.backends.slurm.limits.rules import BindingRules
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.backends.slurm.reference_job.admission import FOR_EVER, Admission
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.model import UNLIMITED, Doubt, ReferenceJob


class SlurmJobBuilder:
    def __init__(self, partition: Partition, places: PartitionPlaces, limits: ClusterLimits) -> None:
        self._partition = partition
        self._places = places
        self._limits = limits

    def job(self, rules: BindingRules, admission: Admission) -> ReferenceJob:
        minutes, sharing = admission.wall_time.minutes, self._partition.sharing
        if sharing.takes_turns and minutes != FOR_EVER:  # Slurm allows for the turns of other jobs
            minutes *= sharing.jobs_per_core
        return ReferenceJob(
            places=self._places.places(self._limits.capped, self._limits.budgeted, admission.charged_minutes),
            wall_time=UNLIMITED if minutes == FOR_EVER else minutes * 60,
            pieces=admission.nodes,
            origin=self._places.sizing.origin,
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

    def doubts(self, rules: BindingRules, admission: Admission) -> Iterator[Doubt]:
        sharing = self._partition.sharing
        if admission.nodes > 1 and sharing.unit is not AllocationUnit.NODE:
            yield Doubt(f"partition {self._partition.name} has MinNodes={admission.nodes}", "MinNodes")
        takes_gpus = any(grant.gpus for grant in self._places.all_grants)
        sizing = self._places.sizing
        if (
            sizing.gpus and self._partition.cpus_per_gpu and sharing.unit is AllocationUnit.SOCKET
        ):  # it can get several sockets
            yield Doubt(f"partition {self._partition.name} has DefCpuPerGPU under CR_Socket", "DefCpuPerGPU")
        for rule in rules.binding:
            is_budget = rule.name == "GrpWall" or (rule.name == "GrpTRESMins" and rule.resource in self._places.taken)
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
        sharing = self._partition.sharing
        if sharing.running_jobs_per_core > 1:
            return "OverSubscribe"
        return "LLN" if sharing.least_loaded_first and sharing.unit is not AllocationUnit.NODE else ""
