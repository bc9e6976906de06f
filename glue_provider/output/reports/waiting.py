"""Why jobs wait."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Optional

from glue_provider.common.figures import total
from glue_provider.model import Details, JobState, JobTally
from glue_provider.output.reports.data import JOBS_HIDDEN, ReportData, Row, Section
from glue_provider.output.tables import Cell, Figure, Table, duration

_Range = Sequence[float]
_NOT_STARTED = (JobState.WAITING, JobState.HELD)


def section(data: ReportData) -> Section:
    groups: dict[tuple[JobState, str], list[JobTally]] = defaultdict(list)
    for tally in data.survey.ledger.tallies:
        if tally.kind.state in _NOT_STARTED:
            groups[tally.kind.state, tally.kind.reason].append(tally)
    details = data.snapshot.details
    rows = [_row(state, reason, tallies, details) for (state, reason), tallies in groups.items()]
    rows.sort(key=lambda row: (row["state"] == "held", -row["jobs"], row["reason"] or ""))
    cells: list[list[Cell]] = [
        [
            row["reason"] or "none given",
            row["state"],
            row["jobs"],
            row["cpus"],
            duration(row["mean_age"]),
            duration(row["greatest_age"]),
            _span(row["priority"]),
        ]
        for row in rows
    ]
    headers = ["Reason", "State", "Jobs", "CPUs", "Mean age", "Oldest", "Priority"]
    if_empty = JOBS_HIDDEN if data.snapshot.jobs_hidden else "No job waits."
    tables = [Table("Why jobs wait", headers, cells, if_empty, folds=True)]
    waiting_jobs: dict[str, int] = defaultdict(int)
    for tallies in groups.values():
        for tally in tallies:
            waiting_jobs[tally.kind.owner.user] += tally.jobs
    factors = _factors(details.priority_factors, details)
    shown = [name for name, span in factors.items() if span and any(span)]
    if shown:
        users = sorted(details.priority_factors, key=lambda user: (-waiting_jobs[user], user))
        by_user = [[user, *(_span(details.priority_factors[user].get(name)) for name in shown)] for user in users]
        headers = ["User", *(name[0].upper() + name[1:] for name in shown)]
        tables.append(Table("Priority factors", headers, by_user, folds=True))
    shares = list(dict.fromkeys(tuple(share.values()) for row in rows for share in row["fair_shares"]))
    if shares:
        shares.sort(key=lambda share: (-waiting_jobs[share[0]], *share[:2]))
        tables.append(Table("Fair shares", ["Name", "Within", "Shares", "Factor"], shares, folds=True))
    return Section(rows, tables)


def _row(state: JobState, reason: str, tallies: Sequence[JobTally], details: Details) -> Row:
    users = {tally.kind.owner.user for tally in tallies}
    queues = {queue for tally in tallies for queue in tally.kind.queues}
    dated = [tally for tally in tallies if tally.mean_age is not None]
    ages = sum((tally.mean_age or 0) * tally.jobs for tally in dated)
    return {
        "reason": reason or None,
        "state": state.value,
        "jobs": sum(tally.jobs for tally in tallies),
        "cpus": total(tally.cpus for tally in tallies),
        "mean_age": round(ages / max(sum(tally.jobs for tally in dated), 1)) if dated else None,
        "greatest_age": round(max(tally.greatest_age or 0 for tally in dated)) if dated else None,
        "priority": _hull(tally.priorities for tally in tallies),
        "queues": sorted(queues),
        "users": sorted(users),
        "priority_factors": _factors(sorted(users), details),
        "fair_shares": [each._asdict() for each in details.fair_shares if each.name in users or each.within in queues],
    }


def _factors(users: Iterable[str], details: Details) -> dict[str, Optional[_Range]]:
    known = [details.priority_factors[user] for user in users if user in details.priority_factors]
    return {name: _hull(of.get(name) for of in known) for of in known[:1] for name in of}


def _hull(ranges: Iterable[Optional[_Range]]) -> Optional[_Range]:
    ends = [end for span in ranges if span for end in span]
    return (min(ends), max(ends)) if ends else None


def _span(span: Optional[_Range]) -> Optional[Figure]:
    return None if span is None else Figure(" to ".join(f"{end:.0f}" for end in dict.fromkeys(span)))
