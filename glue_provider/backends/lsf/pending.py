"""Why jobs wait (`bjobs -p`), and the limits of job arrays (`bjobs -A`)."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Optional

from glue_provider.backends.lsf import tables
from glue_provider.backends.lsf.job_rows import COLUMNS, NO_JOBS
from glue_provider.model import Obstacle, Throttle
from glue_provider.runner import Output

# 17  ops001  PEND  ops  ce01  probe  Dec 25 16:10
_JOB = re.compile(r"([0-9]{1,10}) +\S+ +[A-Z]+ ")
#  Job slot limit reached: 2 hosts;
_REASON = re.compile(r" +(\S.{0,200}?)(?:: \d+ hosts?)?; *")
# 7  dirac[1-10]%3 lhcb001  NJOBS PEND DONE RUN EXIT SSUSP USUSP PSUSP
_THROTTLE = re.compile(r"\]%(?P<limit>\d{1,9}) +(?P<user>\S+)(?: +\d+){3} +(?P<running>\d{1,9})(?: +\d+){4} *$")

# Words of LSF's reasons, in lower case.
_NOT_DUE = ("dependency", "start time", "postponed", "pre-exec command", "no longer satisfies", "while pending")
_OWN_LIMIT = (
    "running element limit", "per-user", "the user has", "user's groups", "user's per-cpu", "user group's",
    "limit defined on user", "limit defined on project", "job group has reached",
)  # fmt: skip
# A reason that is about some hosts only. Any other reason of the same job says more; without one, no host suits it.
_UNSUITED_HOSTS = (
    "requirements not satisfied", "not usable to the queue", "not specified in job", "closed by",
    "load information unavailable",
)  # fmt: skip
# Job's requirements for reserving resource (matlab) not satisfied
_LICENCE = re.compile(r"reserving resource \((?!(mem|swp|tmp)\))")

_PAGE = 512
_MOST_REASONS = 255


class Reasons:
    """A reason for each job ID, in one byte. An array's tasks share their ID, and so the first task's reason."""

    def __init__(self) -> None:
        self._texts = [""]
        self._numbers = {"": 0}
        self._pages: dict[int, bytearray] = {}

    def of(self, job: str) -> str:
        if not (job.isascii() and job.isdigit()) or len(job) > 10:
            return ""
        page, place = divmod(int(job), _PAGE)
        return self._texts[self._pages[page][place]] if page in self._pages else ""

    def set(self, job: str, text: str) -> None:
        if text not in self._numbers and len(self._texts) <= _MOST_REASONS:
            self._numbers[text] = len(self._texts)
            self._texts.append(text)
        page, place = divmod(int(job), _PAGE)
        if page not in self._pages:
            self._pages[page] = bytearray(_PAGE)
        self._pages[page][place] = self._numbers.get(text, 0)


def read_reasons(output: Output) -> Reasons:
    reasons = Reasons()
    job: Optional[str] = None
    for line in _lines_below(output, COLUMNS):
        if row := _JOB.match(line):
            job = None if reasons.of(row[1]) else row[1]
        elif job and len(line) < 300 and (reason := _reason_in(line)):
            earlier = reasons.of(job)
            if not earlier or _weight(reason) > _weight(earlier):
                reasons.set(job, reason)
    return reasons


@lru_cache(maxsize=4096)
def _reason_in(line: str) -> str:
    match = _REASON.fullmatch(line)
    return match[1] if match else ""


@lru_cache(maxsize=1024)
def _weight(reason: str) -> int:
    """LSF gives a reason for each set of hosts. A host that only the user's own limit closes is free for others."""
    if any(words in reason.lower() for words in _UNSUITED_HOSTS):
        return 0
    return 1 if obstacle_of(reason) is Obstacle.RESOURCES else 2


@lru_cache(maxsize=1024)
def obstacle_of(reason: str) -> Obstacle:
    text = reason.lower()
    if any(words in text for words in (*_NOT_DUE, *_UNSUITED_HOSTS)) or _LICENCE.search(text):
        return Obstacle.NOT_DUE
    if any(words in text for words in _OWN_LIMIT):
        return Obstacle.OWN_LIMIT
    return Obstacle.RESOURCES


def read_throttles(output: Output) -> tuple[Throttle, ...]:
    found = []
    for line in _lines_below(output, ["JOBID", "ARRAY_SPEC"]):
        if match := _THROTTLE.search(line[-500:]):
            found.append(Throttle(match["user"], line.split()[0], int(match["limit"]), int(match["running"])))
    return tuple(found)


def _lines_below(output: Output, columns: list[str]) -> Iterator[str]:
    lines = output.lines()
    if tables.header_unless(output, lines, columns, NO_JOBS):
        yield from lines
