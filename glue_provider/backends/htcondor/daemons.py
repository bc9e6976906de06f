"""The daemons that the collector knows, and whether that is the whole pool."""

import json
import socket
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.listing import Row, amount, as_columns, read_rows, required_amount
from glue_provider.backends.htcondor.settings import Settings
from glue_provider.backends.htcondor.slots import Slot
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, utc
from glue_provider.runner import CommandFailed, Output

_COLUMNS = (
    "MyType", "Name", "Machine", "MyAddress", "CondorVersion", "LastHeardFrom", "StatsLifetime", "StatsLastUpdateTime",
    "MaxJobsRunning", "TotalRunningJobs", "ShadowsRunning", "CurbMatchmaking",
)  # fmt: skip
_KINDS = 'stringListMember(MyType, "Scheduler,Negotiator,Collector")'
_REPORT_MARGIN_SECONDS = 2
# TotalJobAds counts jobs in every state.
JOB_COUNT_COMMAND = ("condor_status", "-schedd", *as_columns(("Name", "TotalJobAds")))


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
    has_negotiator: bool
    collector_started: Optional[int]  # of the youngest one


def command(settings: Settings) -> tuple[str, ...]:
    return ("condor_status", "-any", "-constraint", _KINDS, *as_columns(_columns(settings)))


def _columns(settings: Settings) -> list[str]:
    """condor_q passes over an expression that does not parse, so we let this command check those of the queues."""
    return [*_COLUMNS, *map(_syntax_check, settings.expressions.values())]


def _syntax_check(expression: str) -> str:
    return f"false && ({expression})"


def read_daemons(output: Output, settings: Settings, notices: list[Notice]) -> Daemons:
    try:
        rows = read_rows(output, _columns(settings), dict, notices)
    except CommandFailed as failure:
        for key, expression in settings.expressions.items():
            if f"Parse error of: {_syntax_check(expression)}" in output.stderr:
                raise SchedulerError(f"{key} is not a valid ClassAd expression: {expression}") from failure
        raise
    schedds = sorted((_schedd(row) for row in rows if row["MyType"] == "Scheduler"), key=lambda each: each.name)
    starts = []
    for row in rows:
        lifetime, measured_at = amount(row["StatsLifetime"]), amount(row["StatsLastUpdateTime"])
        if row["MyType"] == "Collector" and lifetime is not None and measured_at:
            starts.append(measured_at - lifetime)
    return Daemons(schedds, any(row["MyType"] == "Negotiator" for row in rows), max(starts, default=None))


def _schedd(row: Row) -> Schedd:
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


def gateway_schedds(schedds: Sequence[Schedd], settings: Settings, submit_hosts: Collection[str]) -> list[Schedd]:
    """Those that can get the reference job. If we cannot tell, that is all of them."""
    if not schedds:
        raise SchedulerError("`condor_status` lists no schedd")
    if settings.schedds:
        by_name = {schedd.name.lower(): schedd for schedd in schedds}
        for name in settings.schedds:
            if name.lower() not in by_name:
                raise SchedulerError(f"`condor_status` does not list the schedd {name} of batch.htcondor.schedds")
        return [by_name[name.lower()] for name in settings.schedds]
    hosts = {host.lower() for host in submit_hosts}
    return [schedd for schedd in schedds if schedd.host.lower() in hosts] or list(schedds)


def read_schedds_with_jobs(output: Output, notices: list[Notice]) -> set[str]:
    return {row["Name"] for row in read_rows(output, ("Name", "Jobs"), dict, notices) if row["Jobs"] != "0"}


def idle_elsewhere(schedds: Sequence[Schedd], submit_hosts: Collection[str]) -> list[str]:
    """Those that run no job, and are not a gateway's. If we cannot tell which is, any of them can be."""
    hosts = {_short_name(host) for host in (*submit_hosts, socket.gethostname())}  # ce.host can be an alias
    of_gateways = [schedd for schedd in schedds if _short_name(schedd.host) in hosts] or schedds
    return [each.name for each in schedds if not (each.running or each.shadows or each in of_gateways)]


def _short_name(host: str) -> str:
    return host.lower().partition(".")[0]


class Census(NamedTuple):
    """Who was in the pool. The next run holds its own against it."""

    taken_at: float
    schedds: Sequence[str]
    hosts: int
    collector_started: Optional[int]
    dispensable_schedds: Sequence[str] = ()  # they can leave without changing any figure

    @classmethod
    def from_memo(cls, memo: Mapping[str, str]) -> Optional["Census"]:
        try:
            taken_at, schedds, hosts, collector_started, *dispensable = json.loads(memo["census"])
            return cls(float(taken_at), list(map(str, schedds)), int(hosts), collector_started, *dispensable)
        except (KeyError, ValueError, TypeError):
            return None

    @property
    def needed_schedds(self) -> set[str]:
        return set(self.schedds).difference(self.dispensable_schedds)

    def as_memo(self) -> dict[str, str]:
        return {"census": json.dumps(self)}


def check_schedds(now: Census, earlier: Optional[Census], settings: Settings, notices: list[Notice]) -> None:
    """A schedd that stops cleanly leaves the collector, and no command says that its jobs are missing."""
    if earlier is None:
        return
    gone = ", ".join(sorted(earlier.needed_schedds.difference(now.schedds)))
    if not gone:
        return
    # Only a good run saves its census, so the time stays the same during the outage.
    retired_at = earlier.taken_at + settings.forget_schedd_after
    if not settings.schedds and earlier.taken_at <= now.taken_at < retired_at:
        raise SchedulerError(
            f"`condor_status` no longer lists the schedd {gone}, which counts as retired from {utc(retired_at)} "
            "(to retire it now, list the others in batch.htcondor.schedds)"
        )
    notices.append(Notice("schedd-retired", f"the schedd {gone} has left the pool, and its jobs no longer count"))


def collector_time(daemons: Daemons, slots: Sequence[Slot]) -> int:
    """The collector dates the ads, so its clock decides how old they are."""
    return max(*(schedd.heard_at for schedd in daemons.schedds), *(slot.heard_at for slot in slots))


def check_collector(
    daemons: Daemons, slots: Sequence[Slot], now: Census, earlier: Optional[Census], update_seconds: int
) -> None:
    """After a restart the collector knows only those who have reported since, which looks like a smaller pool."""
    started = daemons.collector_started
    if started is None or collector_time(daemons, slots) - started > update_seconds + _REPORT_MARGIN_SECONDS:
        return
    if earlier is None:
        # A daemon that starts after the collector reports at once. One that is older waits for its next turn.
        can_be_incomplete = any(slot.startd_started < started - _REPORT_MARGIN_SECONDS for slot in slots)
    else:
        is_smaller = now.hosts < earlier.hosts or not earlier.needed_schedds.issubset(now.schedds)
        can_be_incomplete = is_smaller and earlier.collector_started != started
    if can_be_incomplete:
        raise SchedulerError(
            "the collector has just started, so `condor_status` may not list the whole pool yet "
            f"(it lists {counted(now.hosts, 'host')})"
        )
