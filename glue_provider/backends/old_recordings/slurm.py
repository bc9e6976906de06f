"""Older recordings of Slurm. They have fewer columns of squeue, and format 1 can have fewer of sacctmgr."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Optional

from glue_provider.backends.slurm.commands import argv, squeue
from glue_provider.backends.slurm.commands.argv import Argv
from glue_provider.common.errors import SchedulerError
from glue_provider.runner import Output
from glue_provider.runner.replay import Replay

_FIRST_COLUMNS = ("JobArrayID", "State", "Partition", "UserName", "GroupName", "Account", "QOS", "NumCPUs", "NumNodes")
_SHORT_COMMAND = ("squeue", "-a", "-h", "-o", "%i|%T|%P|%u|%g|%a|%q|%C|%D|%V|%S|%l|%Q|%v|%r")
_SHORT_COLUMNS = (*_FIRST_COLUMNS, "SubmitTime", "StartTime", "TimeLimit", "PriorityLong", "Reservation", "Reason")
_LONG_COLUMNS = (
    *_FIRST_COLUMNS, "SubmitTime", "StartTime", "PriorityLong", "NodeList", "tres_alloc", "tres_per_job",
    "tres_per_node", "tres_per_task", "NumTasks", "Reason",
)  # fmt: skip
_FORMAT_2_COLUMNS = (
    "JobArrayID", "State", "Partition", "UserName", "GroupID", "Account", "QOS", "NumCPUs", "NumNodes", "NumTasks",
    "SubmitTime", "StartTime", "EndTime", "TimeLimit", "PriorityLong", "NodeList", "SchedNodes", "tres_alloc",
    "tres_per_job", "tres_per_node", "tres_per_task", "MinMemory", "Feature", "Licenses", "OverSubscribe",
    "Reservation", "Reason",
)  # fmt: skip
# A user can put any text into the account. The numbers after it show where it ends.
_PATTERNS = {
    "JobArrayID": r"\d[^|\n]*", "Account": "(?s:.*?)", "NumCPUs": r"\d+", "SubmitTime": r"\d+", "PriorityLong": r"\d+",
    "Reason": ".*",
}  # fmt: skip
_LONGEST_ROW = 8192
_BUDGET_REASON = re.compile("(?:Assoc|QOS)Grp(Wall|.*RunMinutes)")  # AssocGrpWallLimit, QOSGrpCPURunMinutesLimit


def convert(replay: Replay) -> None:
    if replay.format == 1:
        _convert_format_1(replay)
    elif (old := squeue.command_for(_FORMAT_2_COLUMNS, replay.secret)) in replay.answers:
        _convert_listing(replay, old, lambda output: _with_further_columns(output, replay.secret))


def _convert_listing(replay: Replay, old: Argv, change: Callable[[Output], Iterable[str]]) -> None:
    """The forms of today's command differ only in columns that these recordings lack. So they have no usual jobs."""
    for release in ((0,), squeue.FIRST_WITH_EXCLUDED_NODES, squeue.FIRST_WITH_EXCLUSIVE):
        replay.convert(old, squeue.command(replay.secret, release), change)
    replay.convert(old, squeue.command_for_exclusions(replay.secret), lambda output: ())


def _with_further_columns(output: Output, secret: str) -> Iterator[str]:
    separator = squeue.separator_for(secret)
    odd_lines: list[str] = []
    for cells in squeue.cells(output.lines(), separator, len(_FORMAT_2_COLUMNS), odd_lines.append):
        known = dict(zip(_FORMAT_2_COLUMNS, cells))
        yield separator.join([*(known.get(name, squeue.UNKNOWN) for name in squeue.SqueueRow._fields), "\n"])
    yield from (f"{line.replace(separator, '|')}\n" for line in odd_lines)  # the reader reports them


def _convert_format_1(replay: Replay) -> None:
    listing = _OldListing(replay)
    if listing.command:
        replay.secret = replay.secret or os.urandom(6).hex()
        _convert_listing(replay, listing.command, listing.converted)
    if old := _recorded(replay, [argv.QOS, argv.QOS_BEFORE_21_08, _without_budgets(argv.QOS)]):
        replay.answers[argv.QOS] = replay.answers[argv.QOS_BEFORE_21_08] = replay.answers[old]
    old = _recorded(replay, [argv.ASSOCIATIONS, _without_budgets(argv.ASSOCIATIONS)])
    if old and old != argv.ASSOCIATIONS:
        replay.convert(old, argv.ASSOCIATIONS, lambda output: _with_budgets(output, listing.budgets_reached()))
    if old := _recorded(replay, [argv.CONTROLLER_ACCOUNTS, argv.CONTROLLER_ASSOCIATIONS]):
        replay.answers[argv.CONTROLLER_ACCOUNTS] = replay.answers[old]


def _recorded(replay: Replay, forms: Sequence[Argv]) -> Optional[Argv]:
    """The first form that got an answer, or else the first that was tried."""
    tried = [form for form in forms if form in replay.answers]
    return min(tried, key=lambda form: replay.answers[form].status != 0, default=None)


def _without_budgets(command: Argv) -> Argv:
    return (*command[:-1], command[-1].partition(",GrpWall")[0])


def _with_budgets(output: Output, reached: dict[str, str]) -> Iterator[str]:
    """The budgets were not recorded. But a job that waits for one shows that its account has it."""
    lines = output.lines()
    header = next(lines, "")
    added = [name for name in ("GrpWall", "GrpTRESRunMins") if name not in header.split("|")]
    yield "|".join([header, *added]) + "\n"
    for line in lines:
        _, account, user, _ = line.split("|", 3)
        cells = ("unknown" if not user and reached.get(account) == name else "" for name in added)
        yield "|".join([line, *cells]) + "\n"


class _OldListing:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        separator = squeue.separator_for(replay.secret)
        long_names = f":{separator},".join(_LONG_COLUMNS).replace("_", "-")
        self.command = _recorded(replay, [("squeue", "-a", "-h", "-O", f"{long_names}:0"), _SHORT_COMMAND])
        columns, bar = (
            (_SHORT_COLUMNS, r"\|") if self.command == _SHORT_COMMAND else (_LONG_COLUMNS, re.escape(separator))
        )
        patterns = (f"(?P<{name}>{_PATTERNS.get(name, '[^|]*')})" for name in columns)
        self._row = re.compile(bar.join(patterns), re.ASCII)
        self._start_of_row = re.compile(f"{_PATTERNS['JobArrayID']}{bar}[A-Z_]+{bar}", re.ASCII)

    def converted(self, output: Output) -> Iterator[str]:
        separator = squeue.separator_for(self._replay.secret)
        unknown = dict.fromkeys(squeue.SqueueRow._fields, squeue.UNKNOWN)
        for text, row in self._rows(output):
            if row is None:
                yield f"{text}\n"  # the reader reports it
                continue
            cells = {**unknown, **row.groupdict()}
            cells["GroupID"] = cells.pop("GroupName")
            yield separator.join([*cells.values(), "\n"])

    def budgets_reached(self) -> dict[str, str]:
        """By account: the name of a budget for which one of its jobs waits."""
        reached = {}
        with contextlib.suppress(SchedulerError):  # the reader of the jobs reports it
            for line in self._replay.start(*self.command or ()).lines():
                if (reason := _BUDGET_REASON.search(line)) and (row := self._row.fullmatch(line)):
                    reached[row["Account"]] = "GrpWall" if reason[1] == "Wall" else "GrpTRESRunMins"
        return reached

    def _rows(self, output: Output) -> Iterator[tuple[str, Optional[re.Match[str]]]]:
        """An account can contain newlines. Text that is no row comes without a match."""
        unfinished = ""
        for line in output.lines():
            row = self._row.fullmatch(line)
            if unfinished and row:
                yield unfinished, None
            elif unfinished:
                line = f"{unfinished}\n{line}"
                row = self._row.fullmatch(line)
            unfinished = line if not row and self._start_of_row.match(line) and len(line) < _LONGEST_ROW else ""
            if not unfinished:
                yield line, row
        if unfinished:
            yield unfinished, None
