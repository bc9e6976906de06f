"""The daemons that the collector knows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.rows import Cells, amount, read_rows, required_amount
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.runner import CommandFailed, Output


class Schedd(NamedTuple):
    name: str
    host: str
    address: str
    version: str
    heard_at: int
    max_running: Optional[int]
    running: int  # as its jobs' status says, which users can set
    shadows: int  # one for each job that really runs
    is_curbed: bool  # it asks for no new matches


class Daemons(NamedTuple):
    schedds: Sequence[Schedd]
    gateway_schedds: Sequence[Schedd]  # those that can get the reference job
    has_negotiator: bool
    collector_started: Optional[int]  # of the youngest one
    cycle_seconds: int  # from one negotiation cycle to the next; 0 if that is not known


def read_daemons(
    output: Output, options: CondorOptions, submit_hosts: Collection[str], notices: list[Notice]
) -> Daemons:
    try:
        rows = read_rows(output, queries.daemons(options).columns, dict, notices)
    except CommandFailed as failure:
        for key, expression in options.expressions.items():
            if f"Parse error of: {queries.syntax_check(expression)}" in output.stderr:
                raise SchedulerError(f"{key} is not a valid ClassAd expression: {expression}") from failure
        raise
    schedds = sorted((_schedd(row) for row in rows if row["MyType"] == "Scheduler"), key=lambda each: each.name)
    starts = []
    for row in rows:
        lifetime, measured_at = amount(row["StatsLifetime"]), amount(row["StatsLastUpdateTime"])
        if row["MyType"] == "Collector" and lifetime is not None and measured_at:
            starts.append(measured_at - lifetime)
    return Daemons(
        schedds=schedds,
        gateway_schedds=_gateway_schedds(schedds, options, submit_hosts),
        has_negotiator=any(row["MyType"] == "Negotiator" for row in rows),
        collector_started=max(starts, default=None),
        cycle_seconds=max(amount(row[name]) or 0 for row in rows for name in queries.CYCLE_COLUMNS),
    )


def _schedd(row: Cells) -> Schedd:
    return Schedd(
        name=row["Name"],
        host=row["Machine"],
        address=row["MyAddress"],
        version=row["CondorVersion"].split()[1],  # $CondorVersion: 23.9.6 2024-08-08 BuildID: 748275 $
        heard_at=required_amount(row["LastHeardFrom"]),
        max_running=amount(row["MaxJobsRunning"]),
        running=amount(row["TotalRunningJobs"]) or 0,
        shadows=amount(row["ShadowsRunning"]) or 0,
        is_curbed=row["CurbMatchmaking"] == "true",
    )


def _gateway_schedds(schedds: Sequence[Schedd], options: CondorOptions, submit_hosts: Collection[str]) -> list[Schedd]:
    """If we cannot tell which they are, that is all of them."""
    if not schedds:
        raise SchedulerError("`condor_status` lists no schedd")
    if options.schedds:
        by_name = {schedd.name.lower(): schedd for schedd in schedds}
        for name in options.schedds:
            if name.lower() not in by_name:
                raise SchedulerError(f"`condor_status` does not list the schedd {name} of batch.htcondor.schedds")
        return [by_name[name.lower()] for name in options.schedds]
    hosts = {host.lower() for host in submit_hosts}
    return [schedd for schedd in schedds if schedd.host.lower() in hosts] or list(schedds)
