"""`bjobs -w`: a line for each job or array task. The other commands count slots."""

import re
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Optional

from glue_provider.backends.lsf import tables
from glue_provider.backends.tally import Counters
from glue_provider.model import JobKind, JobState, JobTally, Owner, Throttle
from glue_provider.runner import CommandFailed, Output, Runner

_COLUMNS = ["JOBID", "USER", "STAT", "QUEUE"]
_STATES: dict[str, Optional[JobState]] = {
    **dict.fromkeys(("RUN", "UNKWN", "PROV"), JobState.RUNNING),
    **dict.fromkeys(("PEND", "WAIT"), JobState.WAITING),
    **dict.fromkeys(("USUSP", "SSUSP"), JobState.SUSPENDED),
    "PSUSP": JobState.HELD,
    **dict.fromkeys(("DONE", "EXIT", "ZOMBI")),
}
_DATE = re.compile(r"([A-Z][a-z]{2} +\d\d? \d\d:\d\d)(?::\d\d)?(?: (\d{4}))? *$")

Reasons = dict[str, str]  # by job ID, which an array's tasks share


def read_jobs(output: Output, runner: Runner, reasons: Reasons) -> tuple[JobTally, ...]:
    counters = Counters(runner.now)
    kinds: dict[tuple[str, ...], JobKind] = {}
    for cells, line in _job_lines(output):
        job, user, status, queue = cells[:4]
        state = _STATES[status]
        if state is None:
            continue
        started = state in (JobState.RUNNING, JobState.SUSPENDED)
        key = (user, status, queue, "" if started else reasons.get(job, ""))
        if key not in kinds:
            kinds[key] = JobKind((queue,), Owner(user, runner.people.primary_group(user)), state, reason=key[3])
        counter = counters[kinds[key]]
        # A job that waits shows no slots, and names can hold anything: only the date at the end is safe.
        counter.add(1, _slots(cells[5]) if started and len(cells) > 5 else None)
        submitted = None if started else _submitted(line[-21:], runner.now)
        if submitted:
            counter.add_waiting_since(submitted)
    return counters.results()


def _job_lines(output: Output) -> Iterator[tuple[list[str], str]]:
    lines = output.lines()
    try:
        if tables.after_header(lines, _COLUMNS)[:4] != _COLUMNS:
            raise ValueError("its first columns are not " + " ".join(_COLUMNS))
    except (CommandFailed, KeyError):
        if _says_no_jobs(output):
            return
        raise
    job: Optional[tuple[list[str], str]] = None
    for line in lines:
        cells = line.split(None, 6)
        if len(cells) >= 5 and cells[2] in _STATES and line[0].isdigit():
            if job:
                yield job
            job = (cells, line)
        elif job and len(cells) == 1 and line[0] == " " and len(job[0]) > 5:
            job[0][5] += f":{cells[0]}"  # a further host, on a line of its own
        elif job and not _DATE.search(job[1][-21:]):
            job = (job[0], line)  # the rest of a name that holds a line end
        elif cells:
            raise ValueError(f"{line[:60]!r} is not a job")
    if job is None:
        raise ValueError("it has no rows")
    yield job


def _says_no_jobs(output: Output) -> bool:
    """The exit status for this differs between products and settings."""
    return re.search(r"No (unfinished |pending )?job|No job array|array.* not found", output.stderr) is not None


@lru_cache(maxsize=4096)
def _slots(exec_host: str) -> int:
    """`n1:n1:n2` or `2*n1:n2`."""
    return sum(int(match[1]) if (match := re.match(r"([0-9]{1,7})\*", part)) else 1 for part in exec_host.split(":"))


@lru_cache(maxsize=4096)
def _submitted(line_end: str, now: float) -> Optional[float]:
    match = _DATE.search(line_end)
    if not match:
        return None
    tomorrow = datetime.fromtimestamp(now, timezone.utc) + timedelta(days=1)
    for year in [int(match[2])] if match[2] else [tomorrow.year, tomorrow.year - 1]:
        try:
            moment = datetime.strptime(f"{year} {match[1]} +0000", "%Y %b %d %H:%M %z")
        except ValueError:
            continue
        if moment <= tomorrow:
            return moment.timestamp()
    return None


def read_reasons(output: Output) -> Reasons:
    """`bjobs -p`: each job's first reason."""
    reasons: Reasons = {}
    job = ""
    try:
        for line in output.lines():
            if line[:1].isdigit():
                job = line.split()[0]
            elif job and line.startswith(" "):
                reasons.setdefault(job, sys.intern(re.sub(r"(: \d+ hosts?)?; *$", "", line.strip())))
    except CommandFailed:
        if not _says_no_jobs(output):
            raise
    return reasons


def read_throttles(output: Output) -> tuple[Throttle, ...]:
    """`bjobs -A`: `7  dirac[1-10]%3 lhcb001  NJOBS PEND DONE RUN ...`."""
    try:
        text = output.text()
    except CommandFailed:
        if not _says_no_jobs(output):
            raise
        return ()
    rows = re.findall(r"^(\d+) .*\]%(\d+) +(\S+)(?: +\d+){3} +(\d+)(?: +\d+){4} *$", text, re.MULTILINE)
    return tuple(Throttle(user, array, int(limit), int(running)) for array, limit, user, running in rows)
