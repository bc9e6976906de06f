"""Slurm's accounts, and the users in them, each with the limits that are set there."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, Optional


class Setting(NamedTuple):
    """Such as ("GrpTRES", "cpu", 96) or ("MaxWall", "", 90). Times are in minutes."""

    name: str
    resource: str
    value: int

    @property
    def is_shared(self) -> bool:
        """Whether it is on all the jobs under its holder together."""
        return self.name.startswith("Grp")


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
        self.users: dict[str, dict[str, Records]] = defaultdict(dict)  # by account, and then by user
        self._shared: dict[tuple[str, Record], Records] = {}

    def add_account(self, name: str, parent: str, record: Record) -> None:
        self.accounts[name] = Account(name, parent, record)

    def shared(self, partition: str, record: Record) -> Records:
        """For `add_user`. All users whose association is like this one get the same object."""
        return self._shared.setdefault((partition, record), {partition: record})

    def add_user(self, user: str, account: str, records: Records) -> None:
        users = self.users[account]
        users[user] = {**users[user], **records} if user in users else records

    def record_of(self, account: str, user: str, partition: str) -> Optional[Record]:
        if user:
            return self.users.get(account, {}).get(user, {}).get(partition)
        return self.accounts[account].record if account in self.accounts else None

    @property
    def partitions(self) -> set[str]:
        """Those that have associations of their own."""
        return {partition for partition, _ in self._shared if partition}

    @property
    def records_of_users(self) -> set[Record]:
        return {record for _, record in self._shared}
