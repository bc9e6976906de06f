"""`busers`: the limits of lsb.users, which hold across queues. Its rows are users, groups and `default`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands import name_lists, tables
from glue_provider.backends.lsf.commands.name_lists import ExpandedList, Groups
from glue_provider.backends.lsf.queues.definitions import SlotCounts, use_in
from glue_provider.backends.shared.members import unix_owners
from glue_provider.backends.shared.units import count
from glue_provider.common.notices import Notice
from glue_provider.model import CPUS, JOBS, Cap, Counted, Doubt, JobTally, Measure, Member, Names, Owner, Scope, Terms
from glue_provider.runner import Output
from glue_provider.runner.people import People

STARTED_SLOTS = Measure(Counted.STARTED, CPUS)
_MEASURES = {"MAX": STARTED_SLOTS, "MPEND": Measure(Counted.QUEUED, CPUS), "MPJOBS": Measure(Counted.QUEUED, JOBS)}


class BusersRow(NamedTuple):
    limits: Mapping[str, int] = {}  # by column
    slots_per_cpu: Optional[float] = None
    use: SlotCounts = SlotCounts(0, 0)
    pending_jobs: int = 0  # the pending slots, where the jobs are not shown
    is_readable: bool = True

    def limit(self, column: str) -> Optional[float]:
        return self.slots_per_cpu if column == "JL/P" else self.limits.get(column)

    def used(self, column: str) -> int:
        return {"MAX": self.use.started, "MPEND": self.use.pending, "MPJOBS": self.pending_jobs}[column]


class UserLimit(NamedTuple):
    amount: float
    group: str  # whose members share it; empty if each user has it alone
    owners: Optional[Names]  # None: anyone
    exempt: Names = Names()

    def cap(self, slots: int, setting: str, used_by: Mapping[str, int]) -> Cap:
        """For the same people, on other slots than those that `busers` counts."""
        cap = Cap(Scope.USER, STARTED_SLOTS, slots, "user", setting, owners=self.owners, exempt=self.exempt)
        if not self.group:
            return replace(cap, used_by=used_by)
        used = sum(own for user, own in used_by.items() if cap.binds(Owner(user)))
        return replace(cap, scope=Scope.GROUP, holder=f"group {self.group}", used=used)


def read_user_rows(output: Output, notices: list[Notice]) -> dict[str, BusersRow]:
    columns = ["USER/GROUP", "MAX", "NJOBS", "PEND"]
    rows = tables.read_rows(output, columns, _user_row, notices, lambda _: BusersRow(is_readable=False))
    return {name.rstrip("/"): row for name, row in rows.items()}


def _user_row(row: tables.Row) -> BusersRow:
    cells = {column: cell.split()[0] for column, cell in row.items()}
    if "RSV" not in cells:
        raise ValueError("the row is too short")
    use = SlotCounts(0, 0) if cells["NJOBS"] == "-" else use_in(cells)
    limits = {column: tables.slot_limit(cells.get(column, "-")) for column in _MEASURES}
    return BusersRow(
        limits={column: limit for column, limit in limits.items() if limit is not None},
        slots_per_cpu=tables.slots_per_cpu(cells.get("JL/P", "-")),
        use=use,
        pending_jobs=use.pending if cells.get("PJOBS", "-") == "-" else count(cells["PJOBS"]),
    )


class UserLimits:
    def __init__(self, rows: Mapping[str, BusersRow], groups: Groups) -> None:
        self._group_rows = {name: row for name, row in rows.items() if name in groups}
        self._user_rows = {name: row for name, row in rows.items() if name not in groups and name != "default"}
        self._default = rows.get("default", BusersRow())
        self._members = {name: name_lists.resolve([name], groups) for name in groups}

    @property
    def users_in_groups(self) -> set[str]:
        return set().union(*(members.named for members in self._members.values()))

    def in_column(self, column: str) -> list[UserLimit]:
        users_by_amount = defaultdict(set)
        for user, row in self._user_rows.items():
            users_by_amount[row.limit(column)].add(user)
        found = [
            UserLimit(amount, "", Names(frozenset(users)))
            for amount, users in users_by_amount.items()
            if amount is not None
        ]
        if (amount := self._default.limit(column)) is not None:
            found.append(UserLimit(amount, "", None, exempt=Names(frozenset(self._user_rows))))
        for group, row in self._group_rows.items():
            if (amount := row.limit(column)) is not None:
                found.append(UserLimit(amount, group, *owners_and_exempt(self._members[group])))
        return found

    def members(self, queues: Sequence[str], tallies: Sequence[JobTally], people: People) -> list[Member]:
        """The user "" stands for everyone who has no row and is in no group by name."""
        used_by = self._use_by_user(tallies)
        users = {"", *self._user_rows, *self.users_in_groups}
        users.update(*(members.excluded for members in self._members.values()))
        caps: dict[str, list[Cap]] = {user: [] for user in users}
        in_doubt = set()
        for group, row in self._group_rows.items():
            group_caps = list(self._group_caps(group, row))
            for user in self._members[group].among(users):
                caps[user] += group_caps
                if not row.is_readable:
                    in_doubt.add(user)
        own_caps: dict[tuple[str, int], Cap] = {}
        for user in users:
            row = self._user_rows.get(user, self._default)
            if not row.is_readable:
                in_doubt.add(user)
            for column, limit in row.limits.items():
                if (column, limit) not in own_caps:
                    cap = Cap(Scope.USER, _MEASURES[column], limit, "user", column, used_by=used_by[column])
                    own_caps[column, limit] = cap
                caps[user].append(own_caps[column, limit])
        unknown = unknown_limits(queues)
        return [
            Member(owner, unknown if owner.user in in_doubt else frozenset(), tuple(caps[owner.user]))
            for owner in unix_owners(users, people)
        ]

    def _group_caps(self, group: str, row: BusersRow) -> Iterator[Cap]:
        owners, exempt = owners_and_exempt(self._members[group])
        for column, limit in row.limits.items():
            measure, used = _MEASURES[column], row.used(column)
            yield Cap(Scope.GROUP, measure, limit, f"group {group}", column, owners=owners, exempt=exempt, used=used)

    def _use_by_user(self, tallies: Sequence[JobTally]) -> dict[str, Counter[str]]:
        """By column. busers also counts jobs that are hidden from us, but need not list every user."""
        used_by: dict[str, Counter[str]] = {column: Counter() for column in _MEASURES}
        limited = {column for row in (self._default, *self._user_rows.values()) for column in row.limits}
        for column in limited:
            measure = _MEASURES[column]
            states = measure.counted.states
            for tally in tallies:
                if tally.kind.state in states:
                    used_by[column][tally.kind.owner.user] += tally.amount(measure.resource) or tally.jobs
        for user, row in self._user_rows.items():
            for column, used in used_by.items():
                used[user] = max(used[user], row.used(column))
        return used_by


def unknown_limits(queues: Sequence[str]) -> frozenset[Terms]:
    return frozenset(Terms(queue, doubts=(Doubt("the limits of `busers` could not be read"),)) for queue in queues)


def owners_and_exempt(members: ExpandedList) -> tuple[Optional[Names], Names]:
    """As a Cap takes them."""
    if members.everyone:
        return None, Names(frozenset(members.excluded))
    return Names(frozenset(members.named)), Names()
