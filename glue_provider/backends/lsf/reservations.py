"""`brsvs`, which only IBM's LSF has."""

import re
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from glue_provider.backends.lsf import tables
from glue_provider.backends.units import count
from glue_provider.model import Reservation
from glue_provider.runner import CommandFailed, Output

_HOST = re.compile(r"(\S+):(\d+|-)/(\d+)")
_WINDOW = re.compile(r" (\d+(?:[/:]\d+)+)-(\d+(?:[/:]\d+)+)")


class Reservations(NamedTuple):
    listed: tuple[Reservation, ...]
    idle_slots: dict[str, int]  # by host, now


def read_reservations(output: Output, now: datetime) -> Reservations:
    try:
        text = output.text()
    except CommandFailed:
        text = ""
        if "No reservation" not in output.stderr:
            raise
    if "No reservation" in text + output.stderr:
        return Reservations((), {})
    lines = iter(text.split("\n"))
    header = tables.after_header(lines, ["RSVID", "USER", "NCPUS", "RSV_HOSTS", "TIME_WINDOW"])
    listed = []
    idle: Counter[str] = Counter()
    for record in filter(str.strip, re.split(r"\n(?=\S)", "\n".join(lines))):
        row = dict(zip(header, record.split()))
        name, owner = row["RSVID"], row["USER"]
        hosts = _HOST.findall(record)
        start, end = _window(record, now)
        active = start <= now < end
        cpus = count(row["NCPUS"].rpartition("/")[2])
        nodes = tuple(host for host, _, _ in hosts)
        listed.append(Reservation(name, active, start.timestamp(), end.timestamp(), nodes, (owner,), cpus))
        for host, used, total in hosts if active else ():
            idle[host] += max(int(total) - int(used.replace("-", "0")), 0)
    return Reservations(tuple(listed), idle)


def _window(record: str, now: datetime) -> tuple[datetime, datetime]:
    """The present or next period of `[year/]month/day/hour/minute-...` or of a recurring `[day:]hour:minute-...`."""
    match = _WINDOW.search(record)
    if not match:
        raise KeyError("a reservation's time window")
    first, last = ([int(number) for number in re.split("[/:]", bound)] for bound in match.groups())
    if "/" in match[1]:
        return _once(first, last, now)
    period = timedelta(days=7 if len(first) == 3 else 1)
    origin = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if len(first) == 3:
        origin -= timedelta(days=now.isoweekday() % 7)  # weeks start on Sunday
    start, end = (origin + timedelta(**dict(zip(("minutes", "hours", "days"), bound[::-1]))) for bound in (first, last))
    if end <= start:
        end += period
    return next((start + n * period, end + n * period) for n in (-1, 0, 1, 2) if end + n * period > now)


def _once(first: list[int], last: list[int], now: datetime) -> tuple[datetime, datetime]:
    def moment(numbers: list[int], usual_year: int) -> datetime:
        year, month, day, hour, minute = [usual_year, *numbers][-5:]
        return datetime(year, month, 1, tzinfo=now.tzinfo) + timedelta(days=day - 1, hours=hour, minutes=minute)

    # LSF drops a reservation that has ended, so one that seems long past is next year's.
    year = now.year + (moment(last, now.year) < now - timedelta(days=1))
    end = moment(last, year)
    return moment(first, end.year - (first[-4:] > last[-4:])), end
