"""Slurm's accounts, and the users in them, each with the limits that are set there."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, Optional


class Setting(NamedTuple):
    """Such as ("GrpTRES", "cpu", 96) or ("MaxWall", "", 90). Times are in minutes."""

    name: str
    resource: str
    value: int


class Record(NamedTuple):
    """What a QOS or an association sets. Thousands of associations share a few of these."""

    limits: tuple[Setting, ...] = ()
    unreadable: str = ""  # a limit that we could not read
    allowed_qos: Optional[tuple[str, ...]] = None  # None: not known
    default_qos: str = ""


class Account(NamedTuple):
    name: str
    parent: str
    record: Record


Records = Mapping[str, Record]  # of one user in one account, by partition; "" stands for all the other partitions


class Associations:
    def __init__(self) -> None:
        self.accounts: dict[str, Account] = {}
        self.users: dict[tuple[str, str], Records] = {}  # by user and account

    def add(self, account: str, user: str, parent: str, records: Records) -> None:
        """Thousands of users can be given one and the same `records`."""
        if not user:
            [record] = records.values()
            self.accounts[account] = Account(account, parent, record)
            return
        earlier = self.users.setdefault((user, account), records)
        if earlier is not records:
            self.users[user, account] = {**earlier, **records}

    def record_of(self, account: str, user: str, partition: str) -> Optional[Record]:
        if user:
            return self.users.get((user, account), {}).get(partition)
        return self.accounts[account].record if account in self.accounts else None

    @property
    def has_partitions(self) -> bool:
        """Whether any association is for one partition."""
        return any(partition for records in self.distinct_records for partition in records)

    @cached_property
    def distinct_records(self) -> list[Records]:
        """Of the users."""
        return list({id(records): records for records in self.users.values()}.values())
