"""The terms in one partition, under a QOS and the settings of an association: limits, reference job and caps."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.slurm.doubts import qos_doubts
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.published import NodeSizes, published_limits
from glue_provider.backends.slurm.limits.records import BUDGETS, Qos, UnreadLimit
from glue_provider.backends.slurm.limits.rules import BindingRules, Rule
from glue_provider.backends.slurm.reference_job.builder import SlurmJobBuilder
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.config import QueueOverride
from glue_provider.model import LIMIT_NAMES, UNKNOWN, Doubt, Limits, ReferenceJob, Terms

_NO_QOS = Qos("")
_USUAL_QOS = "normal"
_OTHER_ACCOUNT = "the job has another account"
_SET_BY_ACCOUNTING = [name for name in LIMIT_NAMES if name not in ("default_cpu_time", "virtual_memory")]


class AssociationSettings(NamedTuple):
    """All of an association that shapes its terms. Most caps do not, so thousands of users have the same."""

    allowed_qos: Optional[tuple[str, ...]] = None  # None: not known
    default_qos: str = ""
    rules: tuple[Rule, ...] = ()
    unread: tuple[UnreadLimit, ...] = ()
    gets_job: bool = True  # the reference job goes to this account, and not to another one of the user


class PartitionTerms:
    """For one reference job."""

    def __init__(
        self, places: PartitionPlaces, job_builder: SlurmJobBuilder, override: QueueOverride, limits: ClusterLimits
    ) -> None:
        """`places` has all the nodes of the partition."""
        self.partition = places.partition
        self.places = places
        self._override = override
        self.cluster = limits
        slots = sorted([capacity.slots for capacity in places.capacities.values()], reverse=True)
        self._sizes = NodeSizes(slots, places.cpu_rules)
        self.job_builder = job_builder
        self.of_vos: dict[str, PartitionTerms] = {}  # for the VOs that have a job of their own
        self.under = cache(self._work_out)

    def add_vo(self, vo: str, job_builder: SlurmJobBuilder) -> None:
        self.of_vos[vo] = PartitionTerms(self.places, job_builder, self._override, self.cluster)

    def for_vo(self, vo: str) -> "PartitionTerms":
        return self.of_vos.get(vo, self)

    def job(self) -> ReferenceJob:
        """For someone who has no limits of their own."""
        qos = self.cluster.qos.get(self.job_builder.options.qos, _NO_QOS)
        job = self.under(qos, AssociationSettings()).job
        return job or ReferenceJob(self.job_builder.places.places(), choice=self.job_builder.choice)

    def for_anyone(self) -> Terms:
        """Under the partition's own limits and those of its QOS."""
        return self.under(_NO_QOS, AssociationSettings())

    def of(self, settings: AssociationSettings, listed_qos: Iterable[str] = ()) -> Terms:
        """For the reference job. Rivals and reports also need the terms under the QOS that listed jobs have."""
        known = self.cluster.qos
        with_qos = {name: self.under(known[name], settings) for name in listed_qos if name in known}
        names_qos = self.job_builder.choice.usual or self.job_builder.options.qos
        terms = self._under_named_qos(settings) if names_qos else self._under_default_qos(settings)
        return replace(terms, with_qos=with_qos) if with_qos else terms

    def usable_qos(self, settings: AssociationSettings) -> list[Qos]:
        """The default comes first."""
        default = _default_qos(settings)
        names = sorted(settings.allowed_qos or [default], key=lambda name: name != default)
        if not self.cluster.conf.enforces_qos and default not in names:
            names.insert(0, default)
        allowed, denied = self.partition.allowed.get("Qos", names), self.partition.denied["Qos"]
        known = self.cluster.qos
        return [known[name] for name in names if name in known and name in allowed and name not in denied]

    def unknown(self, cause: str = "the QOS and association limits could not be read", setting: str = "") -> Terms:
        limits = Limits.of(dict.fromkeys(_SET_BY_ACCOUNTING, (UNKNOWN, cause)))
        return Terms(self.partition.name, limits, doubts=(Doubt(cause, setting),))

    def refused(self, whom: str) -> Terms:
        limits = Limits.of(dict.fromkeys(("running_jobs", "total_jobs"), (0, f"the limit for {whom}")))
        return Terms(self.partition.name, limits, ReferenceJob(refusal=f"Slurm refuses the jobs of {whom}"))

    def _under_named_qos(self, settings: AssociationSettings) -> Terms:
        name, usable = self.job_builder.options.qos, self.usable_qos(settings)
        may_name_any = settings.allowed_qos is None or not self.cluster.conf.enforces_qos
        named = self.usable_qos(settings._replace(allowed_qos=(name,))) if may_name_any else usable
        qos = next((each for each in named if each.name == name), None)
        if qos is None:
            terms = self.under(usable[0], settings) if usable else self._under_default_qos(settings)
            return _with_refusal(terms, "its user may not use the QOS of the job here")
        terms = self.under(qos, settings)
        return terms if settings.gets_job else _with_refusal(terms, _OTHER_ACCOUNT)

    def _under_default_qos(self, settings: AssociationSettings) -> Terms:
        usable = self.usable_qos(settings)
        if not usable:
            return (
                self.refused("a user with no QOS that the partition takes") if settings.allowed_qos else self.unknown()
            )
        terms = self.under(usable[0], settings)
        default, harmless = _default_qos(settings), self._override.harmless_settings
        if not settings.gets_job and self.job_builder.options.account:
            return _with_refusal(terms, _OTHER_ACCOUNT)
        if not settings.gets_job and "DefaultAccount" not in harmless:
            return _with_refusal(terms, "a job that names no account gets its user's default one (DefaultAccount)")
        if usable[0].name != default and "AllowQos" not in harmless:
            return _with_refusal(terms, f"a job that names no QOS gets {default}, which it may not use here (AllowQos)")
        return terms

    def _work_out(self, job_qos: Qos, settings: AssociationSettings) -> Terms:
        limits, partition = self.cluster, self.partition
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
                return self.unknown(doubts[-1].cause, name)

        factor = next((qos.limit_factor for qos in binding if qos.limit_factor is not None), None)
        rules = BindingRules((rule for qos in binding for rule in limits.qos_rules[qos.name]), settings.rules, factor)
        deny_on_limit = any("DenyOnLimit" in qos.flags for qos in binding)
        for qos in in_order:
            doubts += qos_doubts(qos.name, qos.flags)
            if "Relative" in qos.flags and "TRES" in partition.unreadable:
                return self.unknown(partition.unreadable["TRES"].cause, "TRES")
        return Terms(
            queue=partition.name,
            limits=published_limits(partition, rules, job_qos.flags, self._sizes, self.job_builder.places.taken),
            job=self.job_builder.job(rules, job_qos, deny_on_limit),
            caps=tuple(filter(None, map(limits.caps.cap, rules.binding))),
            doubts=tuple(dict.fromkeys(doubts)),
            outranks=frozenset(rules.decided_by_qos),
        )


def _default_qos(settings: AssociationSettings) -> str:
    if settings.default_qos:
        return settings.default_qos
    return settings.allowed_qos[0] if settings.allowed_qos and len(settings.allowed_qos) == 1 else _USUAL_QOS


def _with_refusal(terms: Terms, refusal: str) -> Terms:
    return replace(terms, job=replace(terms.job, refusal=refusal)) if terms.job else terms
