"""`scontrol show config`: the settings of the whole cluster."""

import re
from dataclasses import dataclass

from glue_provider.backends.slurm import scontrol
from glue_provider.runner import Output

# PrivateData             = jobs,usage
_SETTING = re.compile(r"^(\S+) *= (.*?) *$", re.MULTILINE)


@dataclass(frozen=True)
class Config:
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
    def enforces_associations(self) -> bool:
        return bool(self.words("AccountingStorageEnforce") - {"none", "nojobs", "nosteps"})

    @property
    def enforces_limits(self) -> bool:
        return bool(self.words("AccountingStorageEnforce") & {"limits", "safe", "all"})

    @property
    def keeps_budgets_safe(self) -> bool:
        """Whether a job starts only if the budgets will last until its end."""
        return bool(self.words("AccountingStorageEnforce") & {"safe", "all"})


def read_config(output: Output) -> Config:
    # The settings of plugins, such as cgroup.conf, follow under headings of their own.
    main_part = re.split(r"\n\n[^=\n]+:\n", output.text())[0]
    fields = dict(reversed(_SETTING.findall(main_part)))
    for required in ("SLURM_VERSION", "PrivateData", "AccountingStorageEnforce"):
        if required not in fields:
            raise KeyError(required)
    return Config(fields)
