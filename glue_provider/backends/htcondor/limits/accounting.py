"""The negotiator's accounts: quotas of groups, and ceilings of users."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.rows import Cells, amount, number, read_rows
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.runner import CommandFailed, Output

_ROOT_GROUP = "<none>"
_LONGEST_REUSE_SECONDS = 900


class CondorAccount(NamedTuple):
    name: str  # group_atlas.prod, or for a user atlas001@example.org or group_atlas.prod.atlas001@example.org
    is_group: bool
    limit: Optional[int]  # in CPUs; None if it can take what others leave
    used: int  # without that of its subgroups
    most: Optional[int] = None  # that limit or quota rounded up, not down; None if it is not known
    quota: int = 0  # of a group, even if it can take more


@dataclass(frozen=True)
class CondorAccounting:
    groups: Sequence[CondorAccount] = ()
    ceilings: Sequence[CondorAccount] = ()
    read_at: float = 0
    is_known: bool = True  # False if the negotiator did not answer

    @classmethod
    def from_memo(cls, memo: Mapping[str, str]) -> Optional["CondorAccounting"]:
        try:
            groups, ceilings, read_at = json.loads(memo["accounting"])
            return cls(
                [CondorAccount(*each) for each in groups], [CondorAccount(*each) for each in ceilings], float(read_at)
            )
        except (KeyError, ValueError, TypeError):
            return None

    def as_memo(self) -> dict[str, str]:
        """Nothing, unless a negotiator gave these."""
        return {"accounting": json.dumps([self.groups, self.ceilings, self.read_at])} if self.read_at else {}

    @property
    def has_quotas(self) -> bool:
        return any(group.limit is not None for group in self.groups)

    @cached_property
    def _subtrees(self) -> dict[str, list[CondorAccount]]:
        """By each group's name in lower case, with the group itself first."""
        subtrees = {group.name.lower(): [group] for group in self.groups}
        for group in self.groups:
            for parent in _prefixes(group.name.lower())[1:]:
                if parent in subtrees:
                    subtrees[parent].append(group)
        return subtrees

    def subtree(self, group: CondorAccount) -> list[CondorAccount]:
        """The group and those below it, which share its quota."""
        return self._subtrees[group.name.lower()]

    def group_of(self, submitter: str) -> str:
        """Of `group_atlas.prod.atlas001`, the longest prefix that is a group. Empty if there is none."""
        known = (name for name in _prefixes(submitter.lower()) if name in self._subtrees)
        return next((self._subtrees[name][0].name for name in known), "")

    def group_and_user_of(self, ceiling: CondorAccount) -> tuple[str, str]:
        submitter = ceiling.name.partition("@")[0]
        group = self.group_of(submitter.rpartition(".")[0])
        return group, submitter[len(group) + 1 :] if group else submitter

    def user_of(self, ceiling: CondorAccount) -> str:
        return self.group_and_user_of(ceiling)[1]

    def at_limit(self) -> Iterator[str]:
        """The groups and the users that can start no more jobs."""
        for group in self.groups:
            if group.limit is not None and sum(each.used for each in self.subtree(group)) >= group.limit:
                yield from (each.name for each in self.subtree(group))
        for ceiling in self.ceilings:
            if ceiling.limit is not None and ceiling.used >= ceiling.limit:
                yield self.user_of(ceiling)


def _prefixes(name: str) -> list[str]:
    """For `a.b.c`: `a.b.c`, `a.b` and `a`."""
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


def accounting_from(output: Output, now: float, memo: Mapping[str, str], notices: list[Notice]) -> CondorAccounting:
    """The negotiator of a large pool can be too busy to answer in time. Its last answer then stands for a while."""
    try:
        return output.parse(_read_accounting, now, notices)
    except SchedulerError as failure:
        is_late = isinstance(failure, CommandFailed) and failure.status is None
        earlier = CondorAccounting.from_memo(memo)
        if not is_late or earlier is None or not 0 <= now - earlier.read_at <= _LONGEST_REUSE_SECONDS:
            earlier = None
        loss = "using the quotas and ceilings of the last run" if earlier else "quotas and ceilings are unknown"
        notices.append(Notice("command-failed", f"{failure}; {loss}", "run that command by hand to see why"))
        return earlier or CondorAccounting(is_known=False)


def _read_accounting(output: Output, now: float, notices: list[Notice]) -> CondorAccounting:
    listed = read_rows(output, queries.ACCOUNTS.columns, _account, notices)
    accounts = [each for each in listed if each.name != _ROOT_GROUP]
    groups = [each for each in accounts if each.is_group]
    # After a restart or a condor_reconfig, every quota is 0 until the next cycle, even that of the whole pool.
    if any(each.name == _ROOT_GROUP and not each.most for each in listed):
        groups = [each._replace(most=None) for each in groups]
    return CondorAccounting(groups, [each for each in accounts if not each.is_group], now)


def group_in(line: str) -> Optional[CondorAccount]:
    """If this line of the command's output describes a group."""
    names = queries.ACCOUNTS.columns
    row = dict(zip(names, line.split("\t")))
    return _account(row) if len(row) == len(names) and row["IsAccountingGroup"] == "true" else None


def _account(row: Cells) -> CondorAccount:
    is_group = row["IsAccountingGroup"] == "true"
    if not is_group:
        limit = amount(row["Ceiling"]) or 0
    elif row["SurplusPolicy"] in ("byquota", "regroup"):
        limit = None
    else:
        limit = amount(row["SubtreeQuota"]) or 0
    used = max(round(number(row["WeightedResourcesUsed"]) or 0), 0)
    most = math.ceil(number(row["SubtreeQuota"]) or 0) if is_group else limit
    return CondorAccount(row["Name"], is_group, limit, used, most, amount(row["SubtreeQuota"]) or 0)
