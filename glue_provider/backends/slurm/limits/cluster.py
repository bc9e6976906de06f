"""The limits of the whole cluster, and which rules are plain caps."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from glue_provider.backends.slurm.commands import gres, tres
from glue_provider.backends.slurm.limits.caps import CapMaker
from glue_provider.backends.slurm.limits.records import BUDGETS, CAP_KINDS, Qos, SlurmAccounting
from glue_provider.backends.slurm.limits.rules import UNNAMED_ASSOCIATION, Holder, Rule
from glue_provider.backends.slurm.queues.partitions import Partition
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.model import UNLIMITED, Cap, Scope


class SortedRules(NamedTuple):
    """For example, MaxWall=90 shapes the terms in each partition, but MaxJobs=5 is only a cap."""

    shaping: tuple[Rule, ...]
    caps: tuple[Cap, ...]


class ClusterLimits:
    """What the terms of all partitions draw on."""

    def __init__(
        self,
        conf: SlurmConf,
        accounting: SlurmAccounting,
        partitions: Sequence[Partition],
        caps: CapMaker,
        licences: Mapping[str, Cap],
    ) -> None:
        self.conf = conf
        self.accounting = accounting
        self.caps = caps
        self.licences = licences
        self.qos = accounting.qos or {}
        self.are_enforced = conf.enforces_limits and bool(self.qos)
        self._partitions = partitions
        self._has_limit_factor = any(qos.limit_factor is not None for qos in self.qos.values())
        self._has_deny_on_limit = any("DenyOnLimit" in qos.flags for qos in self.qos.values())
        enforced_qos = self.qos.values() if self.are_enforced else ()
        self.qos_rules = {qos.name: _rules_of(qos, partitions) for qos in enforced_qos}
        settings = accounting.all_settings() if conf.enforces_limits else ()
        on_totals = [each for each in settings if each.name in CAP_KINDS and each.resource in caps.resources]
        # The resources that any cap counts, and those that any budget counts.
        self.capped = frozenset(each.resource for each in on_totals if each.name not in BUDGETS)
        self.budgeted = tuple(sorted({each.resource for each in on_totals if each.name in BUDGETS}))

    def sort_rules(self, rules: Iterable[Rule]) -> SortedRules:
        """The rules of an association or an account."""
        if not self.are_enforced:
            return SortedRules((), ())
        shaping, caps = [], []
        for rule in rules:
            if rule.name == "GrpTRESMins" and self.caps.spent(rule) is None:  # all that is left is a doubt
                shaping.append(rule._replace(holder=UNNAMED_ASSOCIATION))
            elif self._shapes_terms(rule):
                shaping.append(rule)
            elif cap := self.caps.cap(rule):
                caps.append(cap)
                if rule.name == "GrpTRES" and rule.resource == tres.NODE:  # it also bounds the size of one job
                    shaping.append(rule._replace(holder=UNNAMED_ASSOCIATION))
        return SortedRules(tuple(dict.fromkeys(shaping)), tuple(caps))

    def _shapes_terms(self, rule: Rule) -> bool:
        """Whether the rule can change the reference job, the published limits or the doubts."""
        is_on_one_job = rule.name not in CAP_KINDS
        if is_on_one_job or rule.value == 0 or gres.is_gpu_model(rule.resource):
            return True
        if rule.name == "GrpTRES" and self._has_limit_factor:  # the job's QOS then scales it
            return True
        if not self._has_deny_on_limit:
            return False
        # With DenyOnLimit, Slurm tests memory that it does not count, and takes a job's time from a budget.
        if rule.name == "GrpTRES" and rule.resource != tres.CPU:
            return not all(partition.sharing.counts_memory for partition in self._partitions)
        return rule.name in BUDGETS and any(partition.default_time is UNLIMITED for partition in self._partitions)


def _rules_of(qos: Qos, partitions: Sequence[Partition]) -> list[Rule]:
    under_it = frozenset(partition.name for partition in partitions if partition.qos == qos.name)
    holder = Holder(f"QOS {qos.name}", Scope.QOS, (qos.name,), queues=under_it, qos=qos.name)
    return [Rule(holder, *limit) for limit in qos.record.limits]
