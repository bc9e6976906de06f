"""Slurm's QOS, its accounts and the users in them, each with the limits that are set there."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from glue_provider.common.notices import Notice
from glue_provider.model import Counted, Scope


class CapKind(NamedTuple):
    counted: Counted = Counted.STARTED
    each: Optional[Scope] = None  # None: it is for everyone under its holder together


# The limits on many jobs together. A name without TRES is a limit on the number of jobs.
CAP_KINDS = {
    "GrpJobs": CapKind(),
    "MaxJobs": CapKind(each=Scope.USER),
    "MaxJobsPU": CapKind(each=Scope.USER),
    "MaxJobsPA": CapKind(each=Scope.ACCOUNT),
    "GrpSubmit": CapKind(Counted.TOTAL),
    "MaxSubmit": CapKind(Counted.TOTAL, Scope.USER),
    "MaxSubmitPU": CapKind(Counted.TOTAL, Scope.USER),
    "MaxSubmitPA": CapKind(Counted.TOTAL, Scope.ACCOUNT),
    "GrpTRES": CapKind(),
    "MaxTRESPU": CapKind(each=Scope.USER),
    "MaxTRESPA": CapKind(each=Scope.ACCOUNT),
    "GrpTRESMins": CapKind(),
    "GrpTRESRunMins": CapKind(),
    "MaxTRESRunMinsPU": CapKind(each=Scope.USER),
    "MaxTRESRunMinsPA": CapKind(each=Scope.ACCOUNT),
}
# The limits on time that is used up, or promised to running jobs.
BUDGETS = frozenset({"GrpWall", "GrpTRESMins", "GrpTRESRunMins", "MaxTRESRunMinsPU", "MaxTRESRunMinsPA"})
# The limits on the resources of all the jobs of a QOS, an account or a user together.
TOTALS = frozenset({"GrpTRES", "MaxTRESPU", "MaxTRESPA"})


class Setting(NamedTuple):
    """Such as ("GrpTRES", "cpu", 96) or ("MaxWall", "", 90). Times are in minutes."""

    name: str
    resource: str
    value: int

    @property
    def is_shared(self) -> bool:
        """Whether it is on all the jobs under its holder together."""
        return self.name.startswith("Grp")


class UnreadLimit(NamedTuple):
    name: str
    text: str


class LimitRecord(NamedTuple):
    """What a QOS or an association sets."""

    limits: tuple[Setting, ...] = ()
    unread: tuple[UnreadLimit, ...] = ()
    allowed_qos: Optional[tuple[str, ...]] = None  # None: not known
    default_qos: str = ""


class Qos(NamedTuple):
    name: str
    record: LimitRecord = LimitRecord()
    flags: frozenset[str] = frozenset()
    limit_factor: Optional[float] = None
    usage_factor: float = 1


class SlurmAccount(NamedTuple):
    name: str
    parent: str
    record: LimitRecord


UserRecords = dict[str, LimitRecord]  # of one user in one account, by partition; "" stands for all the other partitions


class Associations:
    """The names of accounts and partitions are in lower case."""

    def __init__(self) -> None:
        self.accounts: dict[str, SlurmAccount] = {}
        self.users: dict[tuple[str, str], UserRecords] = defaultdict(dict)  # by account and user

    def add(self, account: str, user: str, partition: str, parent: str, record: LimitRecord) -> None:
        if user:
            self.users[account.lower(), user][partition.lower()] = record
        else:
            self.accounts[account.lower()] = SlurmAccount(account.lower(), parent.lower(), record)

    def all(self) -> Iterator[tuple[tuple[str, str, str], LimitRecord]]:
        """Each with its account, user and partition."""
        for account in self.accounts.values():
            yield (account.name, "", ""), account.record
        for (name, user), records in self.users.items():
            for partition, record in records.items():
                yield (name, user, partition), record


@dataclass(frozen=True)
class SlurmAccounting:
    """None stands for records that exist but could not be read."""

    qos: Optional[Mapping[str, Qos]] = field(default_factory=dict)
    associations: Optional[Associations] = field(default_factory=Associations)
    notices: tuple[Notice, ...] = ()
    memo: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_known(self) -> bool:
        return self.qos is not None and self.associations is not None

    def all_settings(self) -> set[Setting]:
        records = {qos.record for qos in (self.qos or {}).values()}
        records.update(record for _, record in (self.associations or Associations()).all())
        return {setting for record in records for setting in record.limits}
