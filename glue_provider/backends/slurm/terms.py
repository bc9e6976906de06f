"""What one kind of user gets in one partition."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import tres
from glue_provider.backends.slurm.accounting import Qos
from glue_provider.backends.slurm.admission import FOR_EVER, Trial
from glue_provider.backends.slurm.caps import CapMaker
from glue_provider.backends.slurm.doubts import qos_doubts
from glue_provider.backends.slurm.limits import NodeSizes, published_limits
from glue_provider.backends.slurm.partitions import Partition, Unit
from glue_provider.backends.slurm.places import Layout
from glue_provider.backends.slurm.rules import Rule, Rules
from glue_provider.model import LIMIT_NAMES, UNKNOWN, UNLIMITED, Doubt, JobRequest, Limits, ReferenceJob, Terms

NO_QOS = Qos("")
_USUAL_QOS = "normal"
_POLICY = [name for name in LIMIT_NAMES if name not in ("default_cpu_time", "virtual_memory")]
_ON_ALL_JOBS = ("GrpTRES", "MaxTRESPU", "MaxTRESPA")
_UNREAD = "the QOS and association limits could not be read"


class Standing(NamedTuple):
    """All of an association that shapes its terms. Plain caps are not in it, so thousands of users have the same."""

    allowed_qos: Optional[tuple[str, ...]] = None  # None: not known
    default_qos: str = ""
    rules: tuple[Rule, ...] = ()
    unreadable: str = ""
    doubt: Optional[Doubt] = None
    is_passed_over: bool = False  # a job that names no account gets another
    by_partition: bool = False  # the user has associations for single partitions in this account


class Book(NamedTuple):
    """What the terms of all partitions draw on."""

    qos: Mapping[str, Qos]
    qos_rules: Mapping[str, Sequence[Rule]]  # empty unless Slurm enforces limits
    caps: CapMaker
    capped: frozenset[str]  # the resources that any cap counts
    budgeted: tuple[str, ...]  # those that any budget counts
    safe: bool
    enforces_qos: bool
    ordinary_partitions: Sequence[str]  # those that have no associations of their own


def unknown_terms(cause: str = _UNREAD, setting: str = "") -> Terms:
    return Terms(Limits.of(dict.fromkeys(_POLICY, (UNKNOWN, cause))), doubts=(Doubt(cause, setting),))


def refused_terms(cause: str) -> Terms:
    limits = Limits.of(dict.fromkeys(("running_jobs", "total_jobs"), (0, f"the limit for a user {cause}")))
    return Terms(limits, ReferenceJob(refusal=f"Slurm refuses the jobs of a user {cause}"))


class PartitionTerms:
    def __init__(
        self, partition: Partition, layout: Layout, request: JobRequest, harmless: Collection[str], book: Book
    ) -> None:
        self.partition = partition
        self._layout = layout
        self._request = request
        self._harmless = harmless
        self._book = book
        slots = sorted([capacity.slots for capacity in layout.capacities.values()], reverse=True)
        self._sizes = NodeSizes(slots, layout.cpu_rules)
        self._taken = {name for name in tres.RESOURCES if all(grant.tres[name] for grant in layout.all_grants)}
        ordinary = book.ordinary_partitions
        self._caps_as_in = ordinary[0] if partition.name in ordinary else partition.name
        self._terms: dict[tuple[Standing, str], Terms] = {}

    def for_anyone(self) -> Terms:
        """Under the partition's own limits and those of its QOS."""
        return self._under(NO_QOS, Standing())

    def of(self, standing: Standing, qos: str = "") -> Terms:
        """Under the QOS `qos`, or else the default one."""
        key = (standing, qos)
        if key not in self._terms:
            self._terms[key] = self._work_out(standing, qos)
        return self._terms[key]

    def usable_qos(self, standing: Standing) -> list[Qos]:
        """The default comes first."""
        default = _default_qos(standing)
        names = sorted(standing.allowed_qos or [default], key=lambda name: name != default)
        if not self._book.enforces_qos and default not in names:
            names.insert(0, default)
        allowed, denied = self.partition.allowed.get("Qos", names), self.partition.denied["Qos"]
        known = self._book.qos
        return [known[name] for name in names if name in known and name in allowed and name not in denied]

    def _work_out(self, standing: Standing, qos: str) -> Terms:
        if qos in self._book.qos:
            return self._under(self._book.qos[qos], standing)
        usable = self.usable_qos(standing)
        if not usable:
            return refused_terms("with no QOS that the partition takes") if standing.allowed_qos else unknown_terms()
        default, refusal = _default_qos(standing), ""
        if usable[0].name != default and "AllowQos" not in self._harmless:
            refusal = f"a job that names no QOS gets {default}, which it may not use here (AllowQos)"
        if standing.is_passed_over and "DefaultAccount" not in self._harmless:
            refusal = "a job that names no account gets its user's default one (DefaultAccount)"
        return self._under(usable[0], standing, refusal) if refusal else self.of(standing, usable[0].name)

    def _under(self, job_qos: Qos, standing: Standing, refusal: str = "") -> Terms:
        book, partition = self._book, self.partition
        if partition.qos and partition.qos not in book.qos and book.qos_rules:
            return unknown_terms()
        order = [book.qos.get(partition.qos or "", NO_QOS), job_qos]
        if "OverPartQOS" in job_qos.flags:
            order.reverse()
        binding = [qos for qos in order if qos.name in book.qos_rules]
        for unreadable in (standing.unreadable, *(qos.record.unreadable for qos in binding)):
            if unreadable:
                return unknown_terms(f"the limit {unreadable} could not be read", unreadable.partition("=")[0])
        factor = next((qos.limit_factor for qos in binding if qos.limit_factor is not None), None)
        rules = Rules((rule for qos in binding for rule in book.qos_rules[qos.name]), standing.rules, factor)
        deny_on_limit = any("DenyOnLimit" in qos.flags for qos in binding)
        trial = Trial(partition, self._layout, rules, job_qos, deny_on_limit, self._request.wall_time)

        minutes = trial.wall_time.minutes
        if partition.sharing.takes_turns and minutes != FOR_EVER:  # Slurm allows for the turns of other jobs
            minutes *= partition.sharing.jobs_per_core
        job = ReferenceJob(
            places=self._layout.places(book.capped, book.budgeted, trial.charged_minutes),
            wall_time=UNLIMITED if minutes == FOR_EVER else minutes * 60,
            pieces=trial.nodes,
            origin=self._layout.sizing.origin,
            refusal=refusal or trial.refusal(),
            smallest=trial.smallest(),
            blocker=trial.blocker() or self._spent_wall_time(rules, trial),
        )
        doubts = list(self._doubts(rules, trial))
        if standing.doubt:
            doubts.append(standing.doubt)
        for qos in order:
            doubts += qos_doubts(qos.name, qos.flags)
        return Terms(
            limits=published_limits(partition, rules, job_qos.flags, self._sizes, self._taken),
            job=job,
            caps=tuple(filter(None, map(book.caps.cap, rules.binding))),
            doubts=tuple(dict.fromkeys(doubts)),
            outranks=frozenset(rules.decided_by_qos),
            caps_as_in=self._caps_as_in if standing.by_partition else "",
        )

    def _spent_wall_time(self, rules: Rules, trial: Trial) -> str:
        """GrpWall stops all jobs or none: Slurm does not add up what the running jobs will need."""
        for rule in rules.named("GrpWall"):
            spent = self._book.caps.spent(rule)
            needed = max(trial.minutes_against(rule), 1) if self._book.safe else 1
            if spent is not None and spent + needed > rule.value:
                return f"{rule} minutes and has used {spent}, which leaves too little for the job"
        return ""

    def _doubts(self, rules: Rules, trial: Trial) -> Iterator[Doubt]:
        if trial.nodes > 1 and self.partition.sharing.unit is not Unit.NODE:
            yield Doubt(f"partition {self.partition.name} has MinNodes={trial.nodes}", "MinNodes")
        takes_gpus = any(grant.gpus for grant in self._layout.all_grants)
        sizing = self._layout.sizing
        if sizing.gpus and sizing.cpus_per_gpu and sizing.sharing.unit is Unit.SOCKET:  # it can get several sockets
            yield Doubt(f"partition {self.partition.name} has DefCpuPerGPU under CR_Socket", "DefCpuPerGPU")
        for rule in rules.binding:
            is_budget = rule.name == "GrpWall" or (rule.name == "GrpTRESMins" and rule.resource in self._taken)
            if is_budget and self._book.caps.spent(rule) is None:
                yield Doubt(f"{rule.holder.label} has the budget {rule.setting}, whose use is not known", rule.name)
            if rule.resource == tres.NODE and rule.name in _ON_ALL_JOBS and (spreader := self._spreader()):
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
        return "LLN" if sharing.least_loaded_first and sharing.unit is not Unit.NODE else ""


def _default_qos(standing: Standing) -> str:
    if standing.default_qos:
        return standing.default_qos
    return standing.allowed_qos[0] if standing.allowed_qos and len(standing.allowed_qos) == 1 else _USUAL_QOS
