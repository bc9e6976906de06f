"""Each user's jobs, and the limits on them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Optional

from glue_provider.model import Cap, JobState, JobTally, Obstacle, Owner, Scope, Throttle
from glue_provider.output.reports.data import JOBS_HIDDEN, ReportData, Row, Section
from glue_provider.output.tables import Bar, Cell, Table
from glue_provider.site.conditions import caps_on_listed_jobs

_OWN = ("user", "array")
_FIGURES = ("running_jobs", "running_cpus", "waiting_jobs", "waiting_cpus", "held_jobs")
_KEYS = {  # of a row, for the jobs in each state and for their CPUs
    JobState.RUNNING: ("running_jobs", "running_cpus"),
    JobState.WAITING: ("waiting_jobs", "waiting_cpus"),
    JobState.HELD: ("held_jobs", None),
    JobState.SUSPENDED: ("suspended_jobs", None),
}
_NO_JOBS = {key: 0 for keys in _KEYS.values() for key in keys if key}
# A job that is too large for the room left waits although the limit is not quite reached.
_HELD_BACK = (JobState.WAITING, Obstacle.OWN_LIMIT)
_LIMIT_HEADERS = ("Limit", "Counts", "Used", "Of", "In use")


def section(data: ReportData) -> Section:
    users = _Users(data)
    by_user = defaultdict(list)
    for tally in data.survey.ledger.tallies:
        by_user[tally.kind.owner.user].append(tally)
    rows = [users.row(user, tallies) for user, tallies in by_user.items()]
    rows.sort(key=lambda row: (-(row["running_cpus"] or 0), -row["waiting_jobs"], row["user"]))
    jobs = [
        [row["user"], row["vo"] or "", *(row[key] for key in _FIGURES), "yes" if row["at_limit"] else ""]
        for row in rows
    ]
    headers = ["User", "VO", "Running", "CPUs", "Waiting", "CPUs", "Held", "At a limit"]
    if_empty = JOBS_HIDDEN if data.snapshot.jobs_hidden else "Nobody has a job."
    tables = [Table("Users", headers, jobs, if_empty, folds=True)]

    own = [(row["user"], limit) for row in rows for limit in row["limits"] if limit["scope"] in _OWN]
    if own:
        own.sort(key=lambda pair: -_fullness(pair[1]))
        cells = [[user, *_cells(limit)] for user, limit in own]
        tables.append(Table("Limits on each user", ["User", *_LIMIT_HEADERS], cells, folds=True))
    shared = sorted(users.shared_limits.values(), key=lambda limit: (-_fullness(limit), limit["source"]))
    if shared:
        tables.append(Table("Limits that users share", _LIMIT_HEADERS, list(map(_cells, shared)), folds=True))
    return Section(rows, tables)


def _fullness(limit: Row) -> float:
    return 1 if limit["reached"] else Bar(limit["used"], limit["limit"]).share or 0


def _cells(limit: Row) -> list[Cell]:
    return [limit["source"], limit["counts"], limit["used"], limit["limit"], Bar(limit["used"], limit["limit"])]


class _Users:
    def __init__(self, data: ReportData) -> None:
        self._data = data
        self.shared_limits: dict[tuple[Cap, str], Row] = {}
        self._throttles: dict[str, list[Throttle]] = defaultdict(list)
        for throttle in data.snapshot.details.throttles:
            self._throttles[throttle.user].append(throttle)

    def row(self, user: str, tallies: Sequence[JobTally]) -> Row:
        row: Row = {"user": user, "vo": self._data.survey.vos.vo_of(tallies[0].kind.owner) or None}
        row.update(_NO_JOBS)
        is_held_back = False
        for tally in tallies:
            kind = tally.kind
            jobs_key, cpus_key = _KEYS[kind.state]
            row[jobs_key] += tally.jobs
            if cpus_key:
                row[cpus_key] = None if None in (row[cpus_key], tally.cpus) else row[cpus_key] + tally.cpus
            if (kind.state, kind.obstacle) == _HELD_BACK:
                is_held_back = True
        limits = [self._limit_of(cap, owner) for cap, owner in self._caps(tallies).items()]
        for throttle in self._throttles.get(user, ()):
            limits.append(_limit(f"array {throttle.array}", "array", "running tasks", throttle.limit, throttle.running))
        row.update(limits=limits, at_limit=is_held_back or any(limit["reached"] for limit in limits))
        return row

    def _caps(self, tallies: Sequence[JobTally]) -> dict[Cap, Owner]:
        """Those that these jobs are under, each with an owner of such a job."""
        queues = self._data.survey.queues
        uses = {(tally.kind.owner, queue, tally.kind.qos): None for tally in tallies for queue in tally.kind.queues}
        found: dict[Cap, Owner] = {}
        for owner, queue, qos in uses:
            if queue not in queues:
                continue
            for cap in caps_on_listed_jobs(queues[queue], self._data.snapshot.member(owner), qos):
                if cap.scope is not Scope.SITE:
                    found.setdefault(cap, owner)
        return found

    def _limit_of(self, cap: Cap, owner: Owner) -> Row:
        key = (cap, cap.share_of(owner))
        limit = self.shared_limits.get(key)
        if limit is None:
            used = self._data.survey.ledger.used(cap, owner)
            limit = _limit(cap.source, cap.scope.value, _counts(cap, owner), cap.limit, used)
            if cap.scope is not Scope.USER:
                self.shared_limits[key] = limit
        return limit


def _counts(cap: Cap, owner: Owner) -> str:
    whose = sorted(cap.owners.groups) if cap.owners else []
    if cap.each and cap.scope is not Scope.USER:
        whose = [cap.share_of(owner)]
    where = f" in {', '.join(sorted(cap.queues))}" if cap.queues else ""
    return cap.measure.label + (f" of {', '.join(whose)}" if whose else "") + where


def _limit(source: str, scope: str, counts: str, limit: int, used: Optional[int]) -> Row:
    reached = None if used is None else used >= limit
    return {"source": source, "scope": scope, "counts": counts, "limit": limit, "used": used, "reached": reached}
