"""Asking squeue for the jobs, and cutting its answer into rows.

Users choose the text of some columns, such as the account. So each column ends with a secret that is new in each run,
and no text can imitate a column or a further job.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from glue_provider.backends.shared.odd_rows import OddRows
from glue_provider.backends.slurm.commands.argv import Argv
from glue_provider.runner import Output

UNKNOWN = "N/A"
FIRST_WITH_EXCLUDED_NODES = (24, 5)
FIRST_WITH_EXCLUSIVE = (26, 5)
_LONGEST_ROW = 1 << 16


class SqueueRow(NamedTuple):
    """One job, or all the waiting tasks of an array. The fields have squeue's own names.

    Other columns need a new recording format.
    """

    JobArrayID: str  # 4117, 77_5, 77_[6-9%2] or 9+1
    State: str
    Partition: str
    UserName: str
    GroupID: str  # for the name, squeue would ask the user database once for every job
    Account: str
    QOS: str
    NumCPUs: str
    MinCpus: str  # on each node
    SCT: str  # sockets on each node, cores on each socket, and threads that it uses of each core, as in *:*:1
    NTPerCore: str  # tasks on each core
    NumNodes: str
    MaxNodes: str  # NumNodes, if the job sets none
    NumTasks: str
    cpus_per_task: str
    cpus_per_tres: str  # such as gres/gpu:4, also from DefCpuPerGPU
    SubmitTime: str
    EligibleTime: str
    StartTime: str
    EndTime: str
    TimeLimit: str
    PriorityLong: str
    NodeList: str
    SchedNodes: str
    ReqNodes: str
    ExcNodes: str  # before 24.05, the column JobID, by which `exclusions` gives them
    tres_alloc: str
    tres_per_job: str
    tres_per_node: str
    tres_per_socket: str
    tres_per_task: str
    MinMemory: str
    MinTmpDisk: str
    Feature: str
    Licenses: str
    Exclusive: str  # before 26.05, the column OverSubscribe
    Reservation: str
    Reason: str


def separator_for(secret: str) -> str:
    return f"|{secret}"


def command(secret: str, release: tuple[int, ...]) -> Argv:
    older_names = {}
    if release < FIRST_WITH_EXCLUDED_NODES:
        older_names["ExcNodes"] = "JobID"
    if release < FIRST_WITH_EXCLUSIVE:
        older_names["Exclusive"] = "OverSubscribe"
    return command_for([older_names.get(name, name) for name in SqueueRow._fields], secret)


def command_for(names: Iterable[str], secret: str) -> Argv:
    columns = (f"{name.replace('_', '-')}:{separator_for(secret)}" for name in names)
    # No -r: it loses the last task of a stepped range, and costs a line for each task.
    return ("squeue", "-a", "-h", "-O", ",".join(columns))


def command_for_exclusions(secret: str) -> Argv:
    """Before 24.05, only -o shows the nodes that a job excludes. It lacks other columns that we need."""
    separator = separator_for(secret)
    return ("squeue", "-a", "-h", "-t", "RUNNING,CONFIGURING", "-o", f"%A{separator}%x{separator}")


def exclusions(output: Output, secret: str) -> dict[str, str]:
    """A range of nodes, by JobID."""
    found = cells(output.lines(), separator_for(secret), 2, report=lambda line: None)
    return {job: nodes for job, nodes in found if nodes}


def exclusive_of(row: SqueueRow, release: tuple[int, ...]) -> str:
    """What the job keeps to itself, in the words of 26.05: NO, NODE, USER, MCS or TOPO."""
    if release >= FIRST_WITH_EXCLUSIVE:
        return row.Exclusive
    return {"NO": "NODE", "OK": "NO", "YES": "NO"}.get(row.Exclusive, row.Exclusive)


def rows(output: Output, secret: str, odd_rows: OddRows) -> Iterator[SqueueRow]:
    return map(SqueueRow._make, cells(output.lines(), separator_for(secret), len(SqueueRow._fields), odd_rows.add))


def cells(lines: Iterable[str], separator: str, columns: int, report: Callable[[str], None]) -> Iterator[list[str]]:
    """Those of each row. It goes on over several lines if an account or a reason contains a newline."""
    unfinished = ""
    for line in lines:
        if unfinished and line.count(separator) < columns:
            line = f"{unfinished}\n{line}"
        elif unfinished:
            report(unfinished)
        unfinished = ""
        found = line.split(separator)[:-1]
        if len(found) == columns:
            yield found
        elif 0 < len(found) < columns and len(line) < _LONGEST_ROW:
            unfinished = line
        else:
            report(line)
    if unfinished:
        report(unfinished)
