"""`scontrol show config`: the settings of the whole cluster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Optional

from glue_provider.backends.slurm.commands import scontrol
from glue_provider.common.notices import JOBS_HIDDEN, Notice
from glue_provider.model import JobTally, Node, SchedulingPolicy
from glue_provider.runner import Output

# PrivateData             = jobs,usage
_SETTING = re.compile(r"^(\S+) *= (.*?) *$", re.MULTILINE)
_REMEDY = "give that account AdminLevel=Operator and set batch.sees_all_jobs"


@dataclass(frozen=True)
class SlurmConf:
    fields: scontrol.Fields

    def get(self, name: str) -> str:
        return self.fields.get(name, "")

    def words(self, name: str) -> frozenset[str]:
        """The items of a list, in lower case."""
        return frozenset(word.lower() for word in scontrol.names(self.get(name)))

    @property
    def version(self) -> str:
        return self.fields["SLURM_VERSION"]

    @property
    def release(self) -> tuple[int, ...]:
        """Such as (22, 5)."""
        return tuple(int(number) for number in re.findall(r"\d+", self.version)[:2])

    @property
    def has_slurmdbd(self) -> bool:
        return "slurmdbd" in self.get("AccountingStorageType")

    @property
    def keeps_order(self) -> bool:
        return self.get("SchedulerType") == "sched/builtin"

    @property
    def scheduling_policy(self) -> Optional[SchedulingPolicy]:
        plugin = self.get("PriorityType")
        if plugin == "priority/basic":
            return SchedulingPolicy.FIRST_IN_FIRST_OUT
        # Without slurmdbd there are no shares, whatever their weight.
        uses_shares = self.has_slurmdbd and self.get("PriorityWeightFairShare") not in ("", "0")
        return SchedulingPolicy.FAIR_SHARE if plugin == "priority/multifactor" and uses_shares else None

    @property
    def enforces_associations(self) -> bool:
        return bool(self.words("AccountingStorageEnforce") - {"none", "nojobs", "nosteps"})

    @property
    def enforces_limits(self) -> bool:
        return bool(self.words("AccountingStorageEnforce") & {"limits", "safe", "all"})

    @property
    def enforces_qos(self) -> bool:
        return bool(self.words("AccountingStorageEnforce") & {"qos", "all"})

    @property
    def keeps_budgets_safe(self) -> bool:
        """Whether a job starts only if the budgets will last until its end."""
        return bool(self.words("AccountingStorageEnforce") & {"safe", "all"})


def read_conf(output: Output) -> SlurmConf:
    # The settings of plugins, such as cgroup.conf, follow under headings of their own.
    main_part = re.split(r"\n\n[^=\n]+:\n", output.text())[0]
    fields = dict(reversed(_SETTING.findall(main_part)))
    for required in ("SLURM_VERSION", "PrivateData", "AccountingStorageEnforce"):
        if required not in fields:
            raise KeyError(required)
    return SlurmConf(fields)


class Privacy:
    """What PrivateData hides from the account that we run as. Slurm hides it without a word."""

    def __init__(self, conf: SlurmConf, me: str, is_declared_operator: bool) -> None:
        self._me = me
        self._private = conf.words("PrivateData")
        slurm_user = conf.get("SlurmUser").partition("(")[0]  # slurm(64030)
        self._is_privileged = is_declared_operator or me in ("root", slurm_user)

    @property
    def hides_reservations(self) -> bool:
        return "reservations" in self._private and not self._is_privileged

    def hides_jobs(self, tallies: Sequence[JobTally], nodes: Sequence[Node]) -> bool:
        """Other people's jobs in the listing prove nothing: an account's coordinator sees some, but not all."""
        if "jobs" not in self._private:
            return False
        has_unexplained_work = not tallies and any(node.used_cpus for node in nodes)
        return has_unexplained_work or not self._is_privileged

    def notice_on_jobs(self) -> Notice:
        message = f"PrivateData=jobs hides other people's jobs from {self._me}, so job counts are unknown"
        return Notice(JOBS_HIDDEN, message, _REMEDY)

    def notice_on_reservations(self) -> Notice:
        return Notice("reservations-hidden", f"PrivateData=reservations hides reservations from {self._me}", _REMEDY)
