"""Which limit wins.

Slurm asks the partition's QOS, the job's QOS, the user's association and then its accounts. The first that sets
a limit decides, not the smallest. The partition's own limits apply on top.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Optional

from glue_provider.model import Names, Scope

# A QOS's limit on each user or account also replaces the association's own.
_ALSO_REPLACES = {
    "MaxJobsPU": "MaxJobs", "MaxJobsPA": "MaxJobs", "MaxSubmitPU": "MaxSubmit", "MaxSubmitPA": "MaxSubmit",
}  # fmt: skip
_SCALED_BY_LIMIT_FACTOR = ("GrpTRES", "MaxTRES")


class Holder(NamedTuple):
    """A QOS or an association, and the jobs that its caps count."""

    label: str
    scope: Scope
    key: tuple[str, ...] = ()  # to look up its use: the name of a QOS, or an association's account and partition
    user: str = ""  # if the use is looked up for one user
    queues: Optional[frozenset[str]] = None
    qos: Optional[str] = None
    owners: Optional[Names] = None
    makes_caps: bool = True


# For a user who has one association only. All their jobs count towards its caps, so it needs no name.
OWN_ASSOCIATION = Holder("association", Scope.USER)
# For what a limit means for one job, or for a doubt. There it does not matter which association has the limit.
UNNAMED_ASSOCIATION = Holder("an association", Scope.ACCOUNT, makes_caps=False)


class Rule(NamedTuple):
    """One limit of one holder."""

    holder: Holder
    name: str
    resource: str
    value: int

    @property
    def setting(self) -> str:
        """Such as `GrpTRES cpu`."""
        return f"{self.name} {self.resource}" if self.resource else self.name

    @property
    def source(self) -> str:
        return f"{self.holder.label} {self.setting}"

    def __str__(self) -> str:
        return f"{self.holder.label} has {self.setting}={self.value}"


class BindingRules:
    """The limits that bind a job."""

    def __init__(
        self, of_qos: Iterable[Rule], of_association: Iterable[Rule] = (), limit_factor: Optional[float] = None
    ) -> None:
        self.binding: list[Rule] = []
        self.decided_by_qos: set[str] = set()
        for rule in of_qos:
            if rule.setting not in self.decided_by_qos:
                self.binding.append(rule)
                self.decided_by_qos.update((rule.setting, _ALSO_REPLACES.get(rule.name, rule.setting)))
        for rule in of_association:
            if rule.setting in self.decided_by_qos:
                continue
            if limit_factor and limit_factor > 0 and rule.name in _SCALED_BY_LIMIT_FACTOR:
                rule = rule._replace(value=int(rule.value * limit_factor))
            self.binding.append(rule)

    def named(self, *names: str, resource: Optional[str] = None) -> Sequence[Rule]:
        return [rule for rule in self.binding if rule.name in names and resource in (None, rule.resource)]
