"""Asking `squeue`."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import scontrol
from glue_provider.backends.slurm.commands import Argv
from glue_provider.backends.slurm.job_rows import Form, RowCutter
from glue_provider.backends.slurm.listing import Allocation, Listing, PersonalUse, Wanted
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import JobTally, Throttle
from glue_provider.runner import Output, Runner

# All forms have their columns in one order, on which job_rows relies.
# The plain forms, with `|` between the columns. Format 1 recordings have the full one.
# squeue looks a group's name up for every job, so the columns for publishing have its number.
LEAN_COLUMNS = ("%i", "%t", "%P", "%u", "%G", "%a", "%q", "%C", "%V", "%S", "%Q", "%r")
FULL_COLUMNS = ("%i", "%T", "%P", "%u", "%g", "%a", "%q", "%C", "%D", "%V", "%S", "%l", "%Q", "%v", "%r")

_PUBLISHING_COLUMNS = (*LEAN_COLUMNS[:-1], "%N", "%r")
# Only the long names, which -O takes, reach a job's GPUs.
_REPORT_COLUMNS = {
    "%i": "JobArrayID", "%T": "State", "%P": "Partition", "%u": "UserName", "%g": "GroupName", "%a": "Account",
    "%q": "QOS", "%C": "NumCPUs", "%D": "NumNodes", "%V": "SubmitTime", "%S": "StartTime", "%Q": "PriorityLong",
    "%N": "NodeList", "all": "tres-alloc", "job": "tres-per-job", "node": "tres-per-node", "task": "tres-per-task",
    "tasks": "NumTasks", "%r": "Reason",
}  # fmt: skip


class Jobs(NamedTuple):
    tallies: tuple[JobTally, ...]
    throttles: tuple[Throttle, ...]
    allocations: Optional[dict[Allocation, int]]  # with their number; None if not asked for or not listed
    people: Optional[Sequence[PersonalUse]]  # None if the tallies have every job's own owner
    notices: tuple[Notice, ...]


def command(columns: Sequence[str], separator: str = "|") -> Argv:
    # No -r: it loses the last task of a stepped range, and costs a line a task.
    return ("squeue", "-a", "-h", "-o", separator.join(columns))


def forms(secret: str, details: bool) -> list[Form]:
    """The best first. Users choose the text of some columns, but cannot put a separator there that they do not know."""
    separator = f"|{secret}"
    long_names = f":{separator},".join(_REPORT_COLUMNS.values()) + ":0"
    for_reports = [
        Form(("squeue", "-a", "-h", "-O", long_names), tuple(_REPORT_COLUMNS), separator),
        Form(command(FULL_COLUMNS), FULL_COLUMNS, "|"),
    ]
    if details:
        return for_reports
    return [
        Form(command(_PUBLISHING_COLUMNS, separator), _PUBLISHING_COLUMNS, separator),
        *for_reports,
        Form(command(LEAN_COLUMNS), LEAN_COLUMNS, "|"),
    ]


def read_jobs(output: Output, runner: Runner, wanted: Wanted) -> Jobs:
    form = next(each for each in forms(runner.secret, details=False) if each.argv == output.argv)
    cutter = RowCutter(form, joins_runs=not wanted.details)  # a report needs each task's ID
    listing = Listing(form, runner, wanted, cutter.note_odd)
    for block in output.blocks():
        listing.add(cutter.rows(block))
    cutter.finish()

    tallies = listing.counters.results()
    notices = []
    if cutter.odd_lines:
        if not tallies and not cutter.saw_job_start:
            raise ValueError(f"{excerpt(cutter.example)} is not a job")
        notices.append(scontrol.odd_rows("line", cutter.odd_lines, f"squeue printed {excerpt(cutter.example)}"))
    for state, job in listing.unknown_states.items():
        message = f"job {excerpt(job)} has the unknown state {excerpt(state)}; such jobs are left out of the counts"
        notices.append(Notice("odd-row", message, "a newer glue-provider may know this state"))
    people = listing.personal_use() if listing.is_folded else None
    return Jobs(tallies, listing.throttles.results(), listing.allocations, people, tuple(notices))
