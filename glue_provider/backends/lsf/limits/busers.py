"""`busers`: the limits of lsb.users, which hold across queues. Its rows are users, groups and `default`."""

from collections.abc import Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands import name_lists, tables
from glue_provider.backends.lsf.commands.name_lists import Groups
from glue_provider.backends.lsf.queues.definitions import SlotCounts, use_in
from glue_provider.backends.shared.units import count
from glue_provider.common.notices import Notice
from glue_provider.model import CPUS, JOBS, Counted, Measure
from glue_provider.runner import Output

STARTED_SLOTS = Measure(Counted.STARTED, CPUS)
MEASURES = {"MAX": STARTED_SLOTS, "MPEND": Measure(Counted.QUEUED, CPUS), "MPJOBS": Measure(Counted.QUEUED, JOBS)}


class BusersRow(NamedTuple):
    limits: Mapping[str, int] = {}  # by column
    slots_per_cpu: Optional[float] = None
    use: SlotCounts = SlotCounts(0, 0)
    pending_jobs: int = 0  # the pending slots, where the jobs are not shown
    is_readable: bool = True

    def used(self, column: str) -> int:
        return {"MAX": self.use.started, "MPEND": self.use.pending, "MPJOBS": self.pending_jobs}[column]


def read_user_rows(output: Output, notices: list[Notice]) -> dict[str, BusersRow]:
    columns = ["USER/GROUP", "MAX", "NJOBS", "PEND"]
    rows = tables.read_rows(output, columns, _user_row, notices, lambda _: BusersRow(is_readable=False))
    return {name.rstrip("/"): row for name, row in rows.items()}


def _user_row(row: tables.Row) -> BusersRow:
    cells = {column: cell.split()[0] for column, cell in row.items()}
    if "RSV" not in cells:
        raise ValueError("the row is too short")
    use = SlotCounts(0, 0) if cells["NJOBS"] == "-" else use_in(cells)
    limits = {column: tables.slot_limit(cells.get(column, "-")) for column in MEASURES}
    return BusersRow(
        limits={column: limit for column, limit in limits.items() if limit is not None},
        slots_per_cpu=tables.slots_per_cpu(cells.get("JL/P", "-")),
        use=use,
        pending_jobs=use.pending if cells.get("PJOBS", "-") == "-" else count(cells["PJOBS"]),
    )


class BusersLimits:
    """The rows, sorted into those of users and those of groups. Only `bugroup` can tell them apart."""

    def __init__(self, rows: Optional[Mapping[str, BusersRow]], groups: Groups) -> None:
        """`rows` is None if `busers` failed. Everyone's limits are then unknown."""
        self.was_read = rows is not None
        rows = rows or {}
        self.groups = {name: name_lists.resolve([name], groups) for name in groups}
        self.group_rows = {name: row for name, row in rows.items() if name in groups}
        self.user_rows = {name: row for name, row in rows.items() if name not in groups and name != "default"}
        self.default = rows.get("default", BusersRow(is_readable=self.was_read))

    def row_of(self, user: str) -> BusersRow:
        return self.user_rows.get(user, self.default)

    def named_users(self) -> set[str]:
        """Those who have a row, or whom a group includes or excludes by name."""
        return set(self.user_rows).union(*(group.named | group.excluded for group in self.groups.values()))
