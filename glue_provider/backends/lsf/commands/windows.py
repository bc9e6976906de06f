"""Times that recur each day (`20:00-8:30`) or each week (`5:19:00-1:8:30`, where Sunday is day 0)."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

# `8`, `8:30` or `1:8:30`
_TIME = re.compile(r"(?:(?:(?P<day>[0-7]):(?=\d+:))?(?P<hour>\d\d?))(?::(?P<minute>\d\d?))?", re.ASCII)
_LOOK_AHEAD = timedelta(days=15)  # so that every period of the week is seen once from its start to its end


class WindowPeriod(NamedTuple):
    start: float
    end: float


def periods(window: str, now: datetime) -> Iterator[WindowPeriod]:
    """The present and coming periods of one window. Raises ValueError if it is none."""
    opening, closing = (_TIME.fullmatch(text) for text in window.split("-"))
    if not opening or not closing or bool(opening["day"]) != bool(closing["day"]):
        raise ValueError(f"{window[:40]!r} is not a time window")
    origin = now.replace(hour=0, minute=0, second=0, microsecond=0)
    step = timedelta(days=1)
    if opening["day"]:
        origin -= timedelta(days=now.isoweekday() % 7)
        step = timedelta(days=7)
    start, end = origin + _offset(opening) - step, origin + _offset(closing) - step
    if end <= start:
        end += step
    while start < now + _LOOK_AHEAD:
        if end > now:
            yield WindowPeriod(start.timestamp(), end.timestamp())
        start, end = start + step, end + step


def _offset(time: re.Match[str]) -> timedelta:
    return timedelta(days=int(time["day"] or 0), hours=int(time["hour"]), minutes=int(time["minute"] or 0))


def closed_periods(windows: str, now: datetime) -> list[WindowPeriod]:
    """The times, from now on, at which none of these windows is open."""
    closed = []
    open_until = now.timestamp()
    for period in sorted(period for window in windows.split() for period in periods(window, now)):
        if period.start > open_until:
            closed.append(WindowPeriod(open_until, period.start))
        open_until = max(open_until, period.end)
    return closed
