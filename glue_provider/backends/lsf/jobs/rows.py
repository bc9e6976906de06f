"""Splitting `bjobs -w` into rows.

JOBID  USER    STAT  QUEUE  FROM_HOST  EXEC_HOST  JOB_NAME  SUBMIT_TIME
90     cms001  RUN   grid   ce01       wn1:wn1    any text  Dec 25 16:10

A job's name can hold anything, newlines too. Only the cells before the name, and the date that ends the row's
last line, are LSF's own.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Optional

from glue_provider.backends.lsf.commands import tables
from glue_provider.common.text import excerpt
from glue_provider.runner import Output

COLUMNS = ["JOBID", "USER", "STAT", "QUEUE"]
# `No unfinished job found` or `Job array is not found`
NO_JOBS = re.compile(r"No (unfinished |pending )?job|Job array.* not found")

# `Dec 25 16:10`, `Dec  5 16:10:07 2026`
_DATE = re.compile(r"(?P<day>[A-Z][a-z]{2} +\d\d?) (?P<hour>\d\d):(?P<minute>\d\d)(?::\d\d)?(?: (?P<year>\d{4}))? *$")
# 16:10, in a date of any form
_TIME = re.compile(r"\d:\d\d")
_DATE_WIDTH = 24
_CLIPPED_LINE = 1 << 20  # the runner drops a part of the longest lines, which can be the date


@dataclass
class BjobsRow:
    job: str
    user: str
    status: str
    queue: str
    hosts: list[str]  # the first is the EXEC_HOST cell, and the others come from lines of their own
    end: str  # the part of its last line that holds the date
    has_stray_line: bool = False  # a line that is no row follows the date


def read_rows(output: Output) -> Iterator[BjobsRow]:
    lines = output.lines()
    header = tables.header_unless(output, lines, [*COLUMNS, "EXEC_HOST"], NO_JOBS)
    if header is None:
        return
    host_column = header.index("EXEC_HOST")
    if header[:4] != COLUMNS or "JOB_NAME" in header[:host_column]:
        raise ValueError("its columns are not those of -w")
    has_dates = header[-1] == "SUBMIT_TIME"

    row: Optional[BjobsRow] = None
    is_in_name = False  # the row has had no date yet, so the next line belongs to its name
    for line in filter(str.strip, lines):
        cells, end = line.split(None, host_column + 1), line[-_DATE_WIDTH:]
        has_date = not has_dates or ends_with_date(line)
        if row and is_in_name:
            row.end = end
            is_in_name = not has_date
        elif len(cells) >= host_column and line[0].isdigit() and cells[2].isupper():
            if row:
                yield row
            job, user, status, queue = cells[:4]
            row = BjobsRow(job, user, status, queue, cells[host_column : host_column + 1], end)
            is_in_name = not has_date
        elif row is None:
            raise ValueError(f"a line that starts with {excerpt(cells[0])} is not a job")
        elif len(cells) == 1 and line[0] == " " and not row.has_stray_line:
            row.hosts += cells  # `          3*wn2`
        else:
            # The date before this line was part of the name, and so were any further hosts.
            row.end, row.has_stray_line = end, True
            del row.hosts[1:]
    if row is None:
        raise ValueError("it has no rows")
    if is_in_name or (row.has_stray_line and not has_date):
        raise ValueError("its last row is cut short")
    yield row


def ends_with_date(line: str) -> bool:
    return _TIME.search(line[-_DATE_WIDTH:]) is not None or len(line) > _CLIPPED_LINE


def date_in(row: BjobsRow) -> str:
    match = _DATE.search(row.end)
    return match[0] if match else ""


def slots_by_host(exec_hosts: str) -> Counter[str]:
    """`n1:n1:n2` or `2*n1:n2`."""
    found: Counter[str] = Counter()
    for part in exec_hosts.split(":"):
        slots, _, host = part.rpartition("*")
        found[host] += int(slots) if slots.isascii() and slots.isdigit() and len(slots) < 8 else 1
    return found


def submit_time(row: BjobsRow, now: float) -> Optional[float]:
    match = _DATE.search(row.end)
    if match is None:
        return None
    midnight = _start_of_day(match["day"], match["year"], now)
    return None if midnight is None else midnight + int(match["hour"]) * 3600 + int(match["minute"]) * 60


@lru_cache(maxsize=4096)
def _start_of_day(date: str, printed_year: Optional[str], now: float) -> Optional[float]:
    """A date without a year is the latest one that is not in the future."""
    tomorrow = datetime.fromtimestamp(now, timezone.utc) + timedelta(days=1)
    years = [int(printed_year)] if printed_year else [tomorrow.year, tomorrow.year - 1]
    for year in years:
        try:
            moment = datetime.strptime(f"{year} {date} +0000", "%Y %b %d %z")
        except ValueError:
            continue
        if moment <= tomorrow:
            return moment.timestamp()
    return None
