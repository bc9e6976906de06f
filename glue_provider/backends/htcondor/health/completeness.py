"""Whether the collector lists the whole pool. HTCondor's commands succeed even if a part of it is missing."""

import json
import socket
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.base import Request
from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.commands.rows import read_rows
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.settings.daemons import Daemons, Schedd
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.backends.shared.notices import Notices
from glue_provider.common.errors import SchedulerError
from glue_provider.common.nodesets import short_name
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, utc
from glue_provider.runner import Output, Runner

_MEMO_KEY = "census"  # stored states have it under this name
_REPORT_MARGIN_SECONDS = 2


class PoolSummary(NamedTuple):
    """What was in the pool. The next run compares its own summary with it."""

    taken_at: float
    schedds: Sequence[str]
    hosts: int
    collector_started: Optional[int]
    dispensable_schedds: Sequence[str] = ()  # they can leave without changing any figure

    @classmethod
    def from_memo(cls, memo: Mapping[str, str]) -> Optional["PoolSummary"]:
        try:
            taken_at, schedds, hosts, collector_started, *dispensable = json.loads(memo[_MEMO_KEY])
            return cls(float(taken_at), list(map(str, schedds)), int(hosts), collector_started, *dispensable)
        except (KeyError, ValueError, TypeError):
            return None

    @property
    def needed_schedds(self) -> set[str]:
        return set(self.schedds).difference(self.dispensable_schedds)

    def as_memo(self) -> dict[str, str]:
        return {_MEMO_KEY: json.dumps(self)}


def summary_of(
    daemons: Daemons, slots: Sequence[CondorSlot], runner: Runner, request: Request, notices: Notices
) -> PoolSummary:
    return PoolSummary(
        taken_at=runner.now,
        schedds=[schedd.name for schedd in daemons.schedds],
        hosts=len({slot.host for slot in slots}),
        collector_started=daemons.collector_started,
        dispensable_schedds=_dispensable_schedds(daemons.schedds, request.submit_hosts, runner, notices),
    )


def _dispensable_schedds(
    schedds: Sequence[Schedd], submit_hosts: Collection[str], runner: Runner, notices: Notices
) -> list[str]:
    """Asks only if the answer matters: the gateway's schedd and one that runs jobs are always needed."""
    candidates = _idle_elsewhere(schedds, submit_hosts)
    if not candidates:
        return []
    output = runner.start(*queries.JOB_COUNTS.argv, optional=True)
    loss = "a schedd that runs no job is taken to have none"
    with_jobs = notices.attempt(output, loss, _read_schedds_with_jobs, notices) or ()
    return [name for name in candidates if name not in with_jobs]


def _read_schedds_with_jobs(output: Output, notices: list[Notice]) -> set[str]:
    rows = read_rows(output, queries.JOB_COUNTS.columns, dict, notices)
    return {row["Name"] for row in rows if row["TotalJobAds"] != "0"}


def _idle_elsewhere(schedds: Sequence[Schedd], submit_hosts: Collection[str]) -> list[str]:
    """Those that run no job, and are not a gateway's. If we cannot tell which is, any of them can be."""
    hosts = {short_name(host) for host in (*submit_hosts, socket.gethostname())}  # ce.host can be an alias
    of_gateways = [schedd for schedd in schedds if short_name(schedd.host) in hosts] or schedds
    return [each.name for each in schedds if not (each.running or each.shadows or each in of_gateways)]


def check_schedds(
    now: PoolSummary, earlier: Optional[PoolSummary], options: CondorOptions, notices: list[Notice]
) -> None:
    """A schedd that stops cleanly leaves the collector, and no command says that its jobs are missing."""
    if earlier is None:
        return
    gone = ", ".join(sorted(earlier.needed_schedds.difference(now.schedds)))
    if not gone:
        return
    # Only a good run saves its summary, so the time stays the same during the outage.
    retired_at = earlier.taken_at + options.forget_schedd_after
    if not options.schedds and earlier.taken_at <= now.taken_at < retired_at:
        raise SchedulerError(
            f"`condor_status` no longer lists the schedd {gone}, which counts as retired from {utc(retired_at)} "
            "(to retire it now, list the others in batch.htcondor.schedds)"
        )
    notices.append(Notice("schedd-retired", f"the schedd {gone} has left the pool, and its jobs no longer count"))


def collector_time(daemons: Daemons, slots: Sequence[CondorSlot]) -> int:
    """The collector dates the ads, so its clock decides how old they are."""
    return max(*(schedd.heard_at for schedd in daemons.schedds), *(slot.heard_at for slot in slots))


def check_collector(
    daemons: Daemons, slots: Sequence[CondorSlot], now: PoolSummary, earlier: Optional[PoolSummary], update_seconds: int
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
