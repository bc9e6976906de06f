"""The negotiator's accounts: quotas of groups, and ceilings of users."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.listing import Row, amount, as_columns, number, read_rows, safe_text
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.runner import CommandFailed, Output

_COLUMNS = {
    "Name": safe_text("Name"),  # users choose the names of submitters
    **{name: name for name in ("IsAccountingGroup", "SubtreeQuota", "SurplusPolicy", "Ceiling")},
    "Used": "WeightedResourcesUsed",
}
_WANTED = "IsAccountingGroup =?= true || Ceiling >= 0"
# The collector has only the users who are active, so we ask the negotiator.
COMMAND = ("condor_userprio", "-negotiator", "-allusers", "-constraint", _WANTED, *as_columns(_COLUMNS.values()))
_ROOT_GROUP = "<none>"
_LONGEST_REUSE_SECONDS = 900


class Account(NamedTuple):
    name: str  # group_atlas.prod, or for a user atlas001@example.org or group_atlas.prod.atlas001@example.org
    is_group: bool
    limit: Optional[int]  # in CPUs; None if it can take what others leave
    used: int  # without that of its subgroups


@dataclass(frozen=True)
class Accounting:
    groups: Sequence[Account] = ()
    ceilings: Sequence[Account] = ()
    read_at: float = 0

    @classmethod
    def from_memo(cls, memo: Mapping[str, str]) -> Optional["Accounting"]:
        try:
            groups, ceilings, read_at = json.loads(memo["accounting"])
            return cls([Account(*each) for each in groups], [Account(*each) for each in ceilings], float(read_at))
        except (KeyError, ValueError, TypeError):
            return None

    def as_memo(self) -> dict[str, str]:
        return {"accounting": json.dumps([self.groups, self.ceilings, self.read_at])}

    @cached_property
    def _families(self) -> dict[str, list[Account]]:
        """By each group's name in lower case, with the group itself first."""
        families = {group.name.lower(): [group] for group in self.groups}
        for group in self.groups:
            for parent in _beginnings(group.name.lower())[1:]:
                if parent in families:
                    families[parent].append(group)
        return families

    def family(self, group: Account) -> list[Account]:
        """The group and those below it, which share its quota."""
        return self._families[group.name.lower()]

    def group_of(self, submitter: str) -> str:
        """Of `group_atlas.prod.atlas001`, the longest beginning that is a group. Empty if there is none."""
        known = (name for name in _beginnings(submitter.lower()) if name in self._families)
        return next((self._families[name][0].name for name in known), "")

    def user_of(self, ceiling: Account) -> str:
        submitter = ceiling.name.partition("@")[0]
        group = self.group_of(submitter.rpartition(".")[0])
        return submitter[len(group) + 1 :] if group else submitter

    def used_by_family(self, group: Account, listed_cpus: Mapping[str, int]) -> int:
        """The negotiator learns of some jobs only in its next cycle, so the listing can show more."""
        return sum(max(each.used, listed_cpus.get(each.name, 0)) for each in self.family(group))

    def at_limit(self) -> Iterator[str]:
        """The groups and the users that can start no more jobs."""
        for group in self.groups:
            if group.limit is not None and self.used_by_family(group, {}) >= group.limit:
                yield from (each.name for each in self.family(group))
        for ceiling in self.ceilings:
            if ceiling.limit is not None and ceiling.used >= ceiling.limit:
                yield self.user_of(ceiling)


def _beginnings(name: str) -> list[str]:
    """For `a.b.c`: `a.b.c`, `a.b` and `a`."""
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


def answer_of(output: Output, now: float, memo: Mapping[str, str], notices: list[Notice]) -> Optional[Accounting]:
    """The negotiator of a large pool can be too busy to answer in time. Its last answer then stands for a while."""
    try:
        return output.parse(_read_accounting, now, notices)
    except SchedulerError as failure:
        is_late = isinstance(failure, CommandFailed) and failure.status is None
        earlier = Accounting.from_memo(memo)
        if not is_late or earlier is None or not 0 <= now - earlier.read_at <= _LONGEST_REUSE_SECONDS:
            earlier = None
        loss = "using the quotas and ceilings of the last run" if earlier else "quotas and ceilings are unknown"
        notices.append(Notice("command-failed", f"{failure}; {loss}", "run that command by hand to see why"))
        return earlier


def _read_accounting(output: Output, now: float, notices: list[Notice]) -> Accounting:
    accounts = [each for each in read_rows(output, _COLUMNS, _account, notices) if each.name != _ROOT_GROUP]
    groups = [each for each in accounts if each.is_group]
    return Accounting(groups, [each for each in accounts if not each.is_group], now)


def group_in(line: str) -> Optional[Account]:
    """If this line of the command's output describes a group."""
    row = dict(zip(_COLUMNS, line.split("\t")))
    return _account(row) if len(row) == len(_COLUMNS) and row["IsAccountingGroup"] == "true" else None


def _account(row: Row) -> Account:
    is_group = row["IsAccountingGroup"] == "true"
    if not is_group:
        limit = amount(row["Ceiling"]) or 0
    elif row["SurplusPolicy"] in ("byquota", "regroup"):
        limit = None
    else:
        limit = amount(row["SubtreeQuota"]) or 0
    return Account(row["Name"], is_group, limit, max(round(number(row["Used"]) or 0), 0))
