"""Why jobs wait (`bjobs -p`), and the limits of job arrays (`bjobs -A`)."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import lru_cache

from glue_provider.backends.lsf.commands import tables
from glue_provider.backends.lsf.jobs.rows import COLUMNS, NO_JOBS, ends_with_date
from glue_provider.model import Obstacle, Throttle
from glue_provider.runner import Output

# 17  ops001  PEND  ops  ce01  probe  Dec 25 16:10
_JOB = re.compile(r"([0-9]{1,10}) +\S+ +[A-Z]+ ")
#  Job slot limit reached: 2 hosts;
_REASON = re.compile(r" +(\S.{0,200}?)(?:: (\d{1,9}) hosts?)?; *")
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

# The rest decide whether a job is a rival. A reason is as old as the last cycle, and jobs may have ended since.
_STAYS_OUT = (
    "dependency", "start time", "job's pre-exec", "no longer satisfies", "while pending", "limit defined on project",
    "job group has reached",
)  # fmt: skip
# We count these ourselves, or they concern one user or one job.
_SEEN = (
    "waiting for scheduling", "waiting for re", "just started", "job slot", "spanning", "reserving resource",
    "resource reservation", "threshold", "exclusive", "window", "inactivated", "locked", "suspended by host load",
    "same type", "batch server", "lim is unreachable", "user", "affinity", "(slots) limit defined on host",
    "not enough slots", "sla guarantees", "i/o buffers", "job file", "working director", "requeued", *_UNSUITED_HOSTS,
)  # fmt: skip
# LSF names only the hosts on which it has tried the command so far.
_ON_ANY_HOST = "pre-exec"

_PAGE = 512
_MOST_REASONS = 255


class Hindrance(Enum):
    """What the reasons of a waiting job mean for a new job. The value is one such reason."""

    NOT_DUE = "Job dependency condition not satisfied"
    ARRAY_LIMIT = "The job array has reached its running element limit"
    NO_HOST_SUITS = "Job's resource requirements not satisfied"
    SEEN = "Job slot limit reached"
    UNSEEN = "System is unable to schedule the job"


class LsfPendingReasons:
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


def read_reasons(output: Output) -> LsfPendingReasons:
    reasons = LsfPendingReasons()
    for job, given in reasons_of_jobs(output):
        if given and not reasons.of(job):
            reasons.set(job, max(given, key=_weight))
    return reasons


def reasons_of_jobs(output: Output) -> Iterator[tuple[str, list[str]]]:
    """A job's name can have several lines, which look like reasons. The date after it shows where they end."""
    lines = output.lines()
    header = tables.header_unless(output, lines, COLUMNS, NO_JOBS)
    if header is None:
        return
    job, is_in_name = "", False
    given: list[str] = []
    for line in lines:
        if is_in_name:
            is_in_name = not ends_with_date(line)
        elif row := _JOB.match(line):
            if job:
                yield job, given
            job, given = row[1], []
            is_in_name = header[-1] == "SUBMIT_TIME" and not ends_with_date(line)
        elif len(line) < 300 and (reason := _reason_in(line)):
            given.append(reason)
        elif ends_with_date(line):  # the earlier date was part of the name
            given = []
    if job:
        yield job, given


def _reason_in(line: str) -> str:
    match = _REASON.fullmatch(line)
    return match[1] if match else ""


@lru_cache(maxsize=1024)
def _weight(reason: str) -> tuple[int, bool]:
    """LSF gives a reason for each set of hosts. A host that only the user's own limit closes is free for others."""
    if any(words in reason.lower() for words in _UNSUITED_HOSTS):
        return 0, False
    return 1 if obstacle_of(reason) is Obstacle.RESOURCES else 2, _is_unseen(reason.lower())


@lru_cache(maxsize=1024)
def obstacle_of(reason: str) -> Obstacle:
    text = reason.lower()
    if any(words in text for words in (*_NOT_DUE, *_UNSUITED_HOSTS)) or _LICENCE.search(text):
        return Obstacle.NOT_DUE
    if any(words in text for words in _OWN_LIMIT):
        return Obstacle.OWN_LIMIT
    return Obstacle.RESOURCES


def reasons_in(text: str) -> dict[str, int]:
    """Each in lower case, with the number of hosts that it is about."""
    matches = filter(None, (_REASON.fullmatch(line) for line in text.split("\n") if len(line) < 300))
    return {match[1].lower(): int(match[2] or 0) for match in matches}


@lru_cache(maxsize=1024)
def hindrance_of(reasons: tuple[str, ...]) -> Hindrance:
    """`reasons` are in lower case."""

    def those_with(words: tuple[str, ...]) -> int:
        return sum(any(each in reason for each in words) for reason in reasons)

    if those_with(_STAYS_OUT):
        return Hindrance.NOT_DUE
    if those_with(("running element limit",)):
        return Hindrance.ARRAY_LIMIT
    if reasons and those_with(_UNSUITED_HOSTS) == len(reasons):
        return Hindrance.NO_HOST_SUITS
    return Hindrance.UNSEEN if any(map(_is_unseen, reasons)) else Hindrance.SEEN


def hosts_with_unseen_reason(reasons: Mapping[str, int]) -> int:
    """Their number. It is 0 if such a reason may hold for any host."""
    counts = [0 if _ON_ANY_HOST in reason else hosts for reason, hosts in reasons.items() if _is_unseen(reason)]
    return sum(counts) if all(counts) else 0


def _is_unseen(reason: str) -> bool:
    return not any(words in reason for words in _SEEN)


def read_throttles(output: Output) -> tuple[Throttle, ...]:
    lines = output.lines()
    if not tables.header_unless(output, lines, ["JOBID", "ARRAY_SPEC"], NO_JOBS):
        return ()
    found = []
    for line in lines:
        if line[:1].isdigit() and (match := _THROTTLE.search(line[-500:])):
            found.append(Throttle(match["user"], line.split()[0], int(match["limit"]), int(match["running"])))
    return tuple(found)
