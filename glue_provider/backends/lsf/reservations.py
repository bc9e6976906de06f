"""`brsvs`, which only IBM's LSF has:

RSVID     TYPE  USER    NCPUS  RSV_HOSTS  TIME_WINDOW
system#0  sys   system  0/16   wn1:0/8    12/25/16/10-12/26/8/0
                               wn2:0/8
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from glue_provider.backends.lsf.commands import tables, windows
from glue_provider.backends.lsf.commands.running import LsfCommands
from glue_provider.backends.lsf.commands.windows import WindowPeriod
from glue_provider.backends.shared.units import count
from glue_provider.model import CPUS, Booking, Doubt, Reservation
from glue_provider.runner import Output

# wn1:0/8, the slots that are used and those that are reserved
_HOST = re.compile(r"(?<!\S)([^\s:]+):(\d{1,9}|-)/(\d{1,9})(?!\S)")
# `12/25/16/10-12/26/8/0`, or the recurring `5:18:0-5:20:0`
_WINDOW = re.compile(r" (\d+(?:[/:]\d+)+-\d+(?:[/:]\d+)+)")
_NO_RESERVATIONS = re.compile("No reservation")


@dataclass
class LsfReservations:
    listed: list[Reservation] = field(default_factory=list)
    are_known: bool = True
    # The rest is by host.
    idle_slots: Counter[str] = field(default_factory=Counter)
    bookings: dict[str, list[Booking]] = field(default_factory=lambda: defaultdict(list))
    doubts: dict[str, Doubt] = field(default_factory=dict)


def ask_for_reservations(commands: LsfCommands, now: datetime) -> LsfReservations:
    found = commands.read_limits("brsvs", "reservations", read_reservations, now)
    return found or LsfReservations(are_known=not commands.is_installed("brsvs"))


def read_reservations(output: Output, now: datetime) -> LsfReservations:
    found = LsfReservations()
    lines = output.lines()
    columns = ["RSVID", "USER", "NCPUS", "RSV_HOSTS", "TIME_WINDOW"]
    header = tables.header_unless(output, lines, columns, _NO_RESERVATIONS)
    if header is None:
        return found
    for record in filter(str.strip, re.split(r"\n(?=\S)", "\n".join(lines))):
        row = dict(zip(header, record.split()))
        hosts = _HOST.findall(record)
        if not hosts:
            raise KeyError(f"the hosts of reservation {row['RSVID']}")
        try:
            _add(row, hosts, _periods(record, now), now.timestamp(), found)
        except (KeyError, ValueError, OverflowError):
            doubt = Doubt(f"`brsvs` shows reservation {row['RSVID']} in an unknown form", row["RSVID"])
            found.doubts.update((host, doubt) for host, _, _ in hosts)
    return found


def _add(
    row: tables.Row, hosts: list[tuple[str, str, str]], periods: list[WindowPeriod], now: float, found: LsfReservations
) -> None:
    name, (start, end) = row["RSVID"], periods[0]
    is_active, is_maintenance = start <= now < end, row.get("TYPE") == "sys"
    cpus = count(row["NCPUS"].rpartition("/")[2])
    nodes = tuple(host for host, _, _ in hosts)
    found.listed.append(Reservation(name, is_active, start, end, nodes, (row["USER"],), cpus, is_maintenance))
    for host, used, reserved in hosts:
        idle = max(int(reserved) - int(used.replace("-", "0")), 0)
        if is_active:
            found.idle_slots[host] += idle
        for period in periods:
            slots = idle if period.start <= now else int(reserved)
            takes = None if is_maintenance else {CPUS: slots}
            found.bookings[host].append(Booking(f"reservation {name}", period.start, period.end, takes))


def _periods(record: str, now: datetime) -> list[WindowPeriod]:
    match = _WINDOW.search(record)
    if not match:
        raise KeyError("a time window")
    if "/" in match[1]:
        first, last = match[1].split("-")
        return [_only_period(first, last, now)]
    return list(windows.periods(match[1], now))[:2]


def _only_period(first: str, last: str, now: datetime) -> WindowPeriod:
    # LSF drops a reservation that has ended, so one that seems long past is next year's.
    end = _moment(last, now.year, now)
    if end < now - timedelta(days=1):
        end = _moment(last, now.year + 1, now)
    start = _moment(first, end.year, now)
    crosses_new_year = start > end
    if crosses_new_year:
        start = _moment(first, end.year - 1, now)
    return WindowPeriod(start.timestamp(), end.timestamp())


def _moment(text: str, usual_year: int, now: datetime) -> datetime:
    """`[year/]month/day/hour/minute`, where the hour can be 24."""
    numbers = [int(number) for number in text.split("/")]
    year, month, day, hour, minute = numbers if len(numbers) == 5 else [usual_year, *numbers]
    return datetime(year, month, 1, tzinfo=now.tzinfo) + timedelta(days=day - 1, hours=hour, minutes=minute)
