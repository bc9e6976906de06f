"""The ways to ask `squeue`."""

from collections.abc import Sequence
from typing import NamedTuple

from glue_provider.backends.slurm.commands import Argv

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


class Form(NamedTuple):
    """One way to ask squeue."""

    argv: Argv
    columns: Sequence[str]
    separator: str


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
