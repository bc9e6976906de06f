"""The wall time that the reference job gets, and the limits on one job that keep it from starting."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.limits.records import TOTALS, Qos
from glue_provider.backends.slurm.limits.rules import BindingRules, Rule
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.backends.slurm.reference_job.options import JobOptions
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.common.text import counted
from glue_provider.model import JobChoice, JobRequest, Scope

FOR_EVER = 0xFFFFFFFF  # minutes: what Slurm reckons with for a job without a time limit

_TRES_MINUTES = ("MaxTRESMins", "GrpTRESMins", "GrpTRESRunMins", "MaxTRESRunMinsPA", "MaxTRESRunMinsPU")


class WallTimeOrigin(Enum):
    REQUEST = "the request or DefaultTime"
    LIMIT = "a limit of a QOS or an association"
    NONE = "nothing, until the job starts with MaxTime"


class WallTime(NamedTuple):
    minutes: int
    source: str
    origin: WallTimeOrigin = WallTimeOrigin.REQUEST


class Admission:
    """One reference job, as Slurm examines it when it is submitted and before it starts."""

    def __init__(
        self,
        partition: Partition,
        places: PartitionPlaces,
        rules: BindingRules,
        job_qos: Qos,
        deny_on_limit: bool,
        choice: JobChoice,
    ) -> None:
        self._partition = partition
        self._places = places
        self._rules = rules
        self._qos = job_qos
        self._deny_on_limit = deny_on_limit
        self._asked_nodes = JobOptions.of(choice.request).number_of_nodes
        self.nodes = max(1 if "PartitionMinNodes" in job_qos.flags else partition.min_nodes, self._asked_nodes)
        self.wall_time = self._wall_time(choice)

    @property
    def charged_minutes(self) -> int:
        """What a budget must have for each job. Slurm tests one figure and then books another: this is the larger."""
        return max(self._minutes_times_tres, int(self.wall_time.minutes * self._qos.usage_factor))

    @property
    def _minutes_times_tres(self) -> int:
        """A job that has no time limit until it starts counts as endless against limits such as MaxTRESMins."""
        return self._weighted(FOR_EVER if self.wall_time.origin is WallTimeOrigin.NONE else self.wall_time.minutes)

    def _weighted(self, minutes: int) -> int:
        return int(minutes * self._qos.usage_factor) if "UsageFactorSafe" in self._qos.flags else minutes

    def refusal(self) -> str:
        """Why the job can never start."""
        if cause := next(self._general_objections(), ""):
            return cause
        causes = [self._objection_to(grant.tres) for grant in self._places.all_grants]
        return causes[0] if causes and all(causes) else ""

    def blocker(self) -> str:
        """Slurm chooses a node first. If the job is then over a limit, it waits, and no other node is tried."""
        return next(filter(None, (self._objection_to(grant.tres) for grant in self._places.grants)), "")

    def smallest(self) -> Optional[JobRequest]:
        """What a job must ask for to satisfy MinTRES."""
        least = {rule.resource: rule.value for rule in self._rules.named("MinTRES")}
        return JobRequest(least.get(tres.CPU), least.get(tres.MEM), least.get(tres.GPU)) if least else None

    def _general_objections(self) -> Iterator[str]:
        partition, time = self._partition, self.wall_time
        if partition.closed_by:
            yield f"the partition has {partition.closed_by}"
        if "RequiresReservation" in self._qos.flags:
            yield f"QOS {self._qos.name} has the flag RequiresReservation"
        most_nodes = partition.max_nodes
        if (
            isinstance(most_nodes, int)
            and self._asked_nodes > most_nodes
            and "PartitionMaxNodes" not in self._qos.flags
        ):
            yield f"the job asks for {counted(self._asked_nodes, 'node')}, but the partition has MaxNodes={most_nodes}"
        if partition.default_time == 0 and not time.minutes:
            yield "the partition has DefaultTime=0, so a job must ask for a time"
        given = "no time limit" if time.minutes == FOR_EVER else f"{time.minutes} minutes ({time.source})"
        may_exceed = "PartitionTimeLimit" in self._qos.flags
        if isinstance(partition.max_time, int) and time.minutes * 60 > partition.max_time and not may_exceed:
            yield f"the job gets {given}, but the partition has MaxTime={partition.max_time // 60} minutes"
        for rule in self._rules.named("MaxWall"):
            if self.minutes_against(rule) > rule.value:
                yield f"the job gets {given}, but {rule} minutes"
        sizing, most = self._places.sizing, partition.max_memory.per_node
        cpus = sizing.cpus
        if partition.sharing.unit is AllocationUnit.NODE:
            cpus = max((grant.cpus for grant in self._places.all_grants), default=cpus)
        memory = sizing.memory_asked(cpus, sizing.first_node_memory)
        if isinstance(most, int) and memory > most:
            yield f"the job asks for {memory} MB, but the partition has MaxMemPerNode={most}"
        if self._deny_on_limit:  # Slurm then also tests the request, before any rounding
            yield from self._size_objections(self._asked, self._rules.named("MaxTRES", *TOTALS))

    def minutes_against(self, rule: Rule) -> int:
        """Slurm lowers a time that it has taken from one limit to fit the others."""
        minutes = self.wall_time.minutes
        return self._weighted(min(minutes, rule.value) if self.wall_time.origin is WallTimeOrigin.LIMIT else minutes)

    def _objection_to(self, on_one_node: Mapping[str, int]) -> str:
        job = {name: amount * self.nodes for name, amount in on_one_node.items()}
        budgets = ("GrpTRESRunMins", "MaxTRESRunMinsPA", "MaxTRESRunMinsPU")
        for rule in self._rules.named("MaxTRESMins", *budgets):
            amount = job.get(rule.resource, 0)
            if amount * self._minutes_times_tres > rule.value:
                is_endless = self.wall_time.origin is WallTimeOrigin.NONE
                given = "no time limit (there is no DefaultTime)" if is_endless else f"{self.wall_time.minutes} minutes"
                return f"the job gets {rule.resource}={amount} and {given}, but {rule}"
        return next(self._size_objections(job, self._rules.named("MaxTRES")), "")

    def _size_objections(self, job: Mapping[str, int], maximums: Iterable[Rule]) -> Iterator[str]:
        over = [rule for rule in maximums if job.get(rule.resource, 0) > rule.value]
        per_node = self._rules.named("MaxTRESPerNode")
        over += [rule for rule in per_node if job.get(rule.resource, 0) // self.nodes > rule.value]
        under = [rule for rule in self._rules.named("MinTRES") if job.get(rule.resource, 0) < rule.value]
        for rule in (*over, *under):
            yield f"the job gets {rule.resource}={job.get(rule.resource, 0)}, but {rule}"

    @property
    def _asked(self) -> dict[str, int]:
        sizing = self._places.sizing
        memory = sizing.memory_asked(sizing.cpus, sizing.first_node_memory)
        billing = sizing.billing(sizing.cpus, memory, sizing.gpus)
        job = {tres.CPU: sizing.cpus, tres.MEM: memory, tres.NODE: 1, tres.GPU: sizing.gpus, tres.BILLING: billing}
        return {name: amount * self.nodes for name, amount in {**job, **sizing.further}.items()}

    def _wall_time(self, choice: JobChoice) -> WallTime:
        if asked := choice.request.wall_time:
            return WallTime(-(-asked // 60), _asker(choice))
        if isinstance(self._partition.default_time, int):
            return WallTime(self._partition.default_time // 60, "DefaultTime")
        found = self._times_from_limits()
        if found:
            # An association lowers a time that is already set only under DenyOnLimit.
            lowering = [each for each in found if self._deny_on_limit or each[0].holder.scope is Scope.QOS]
            rule, minutes = min([found[0], *lowering], key=lambda each: each[1])
            return WallTime(minutes, rule.source, WallTimeOrigin.LIMIT)
        most = self._partition.max_time
        return WallTime(most // 60 if isinstance(most, int) else FOR_EVER, "MaxTime", WallTimeOrigin.NONE)

    def _times_from_limits(self) -> Sequence[tuple[Rule, int]]:
        """In Slurm's order."""
        found = []
        for rule in self._rules.binding:
            if rule.name in ("MaxWall", "GrpWall"):
                found.append((rule, rule.value))
            elif self._deny_on_limit and rule.name in _TRES_MINUTES and self._asked.get(rule.resource):
                found.append((rule, rule.value // self._asked[rule.resource]))
        return found


def _asker(choice: JobChoice) -> str:
    if choice.gateway and choice.gateway.request.wall_time == choice.request.wall_time:
        return choice.gateway.source
    return "as the VO's usual job" if choice.usual else "the configuration"
