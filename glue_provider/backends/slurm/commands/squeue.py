"""Asking squeue for the jobs, and cutting its answer into rows.

Users choose the text of some columns, such as the account. So each column ends with a secret that is new in each run,
and no text can imitate a column or a further job.
"""

from collections.abc import Iterator
from typing import NamedTuple

from glue_provider.backends.shared.odd_rows import OddRows
from glue_provider.backends.slurm.commands.argv import Argv
from glue_provider.runner import Output

UNKNOWN = "N/A"
_LONGEST_ROW = 1 << 16


class SqueueRow(NamedTuple):
    """One job, or all the waiting tasks of an array. The fields have squeue's own names.

    No figure uses a job's time limit, end, planned nodes, memory, features, licences, sharing or reservation. They are
    here so that recordings have the whole request and Slurm's plan. Other columns need a new recording format.
    """

    JobArrayID: str  # 4117, 77_5, 77_[6-9%2] or 9+1
    State: str
    Partition: str
    UserName: str
    GroupID: str  # for the name, squeue would ask the user database once for every job
    Account: str
    QOS: str
    NumCPUs: str
    NumNodes: str
    NumTasks: str
    SubmitTime: str
    StartTime: str
    EndTime: str
    TimeLimit: str
    PriorityLong: str
    NodeList: str
    SchedNodes: str
    tres_alloc: str
    tres_per_job: str
    tres_per_node: str
    tres_per_task: str
    MinMemory: str
    Feature: str
    Licenses: str
    OverSubscribe: str
    Reservation: str
    Reason: str


def separator_for(secret: str) -> str:
    return f"|{secret}"


def command(secret: str) -> Argv:
    columns = (f"{name.replace('_', '-')}:{separator_for(secret)}" for name in SqueueRow._fields)
    # No -r: it loses the last task of a stepped range, and costs a line for each task.
    return ("squeue", "-a", "-h", "-O", ",".join(columns))


def rows(output: Output, secret: str, odd_rows: OddRows) -> Iterator[SqueueRow]:
    """A row goes on over several lines if an account or a reason contains a newline."""
    separator, columns = separator_for(secret), len(SqueueRow._fields)
    unfinished = ""
    for line in output.lines():
        if unfinished and line.count(separator) < columns:
            line = f"{unfinished}\n{line}"
        elif unfinished:
            odd_rows.add(unfinished)
        unfinished = ""
        cells = line.split(separator)[:-1]
        if len(cells) == columns:
            yield SqueueRow._make(cells)
        elif 0 < len(cells) < columns and len(line) < _LONGEST_ROW:
            unfinished = line
        else:
            odd_rows.add(line)
    if unfinished:
        odd_rows.add(unfinished)
