"""`bjobs -UF`, which shows what each job asks for.

    Job <7>, Job Name <any text>, User <cms001>, Project <default>, Status <PEND>, Queue <wide>, Command <any text>
    Thu Dec 31 12:33:12: Submitted from host <ce01>, CWD <any text>, 16 Task(s), Specified Hosts <wn01>, <wn02>;
    Thu Dec 31 12:33:15: Reserved <10> job slots on host(s) <2*wn02> <8*wn01>;
    Thu Dec 31 17:33:24: Will be started;
     PENDING REASONS:
     Job slot limit reached: 2 hosts;

     RESOURCE REQUIREMENT DETAILS:
     Combined: select[type == local] order[r15s:pg] span[ptile=8]

What users type can imitate any of this, but it cannot remove what LSF prints. So a job is believed only if each part
is there once, and if the next `Job <` line belongs to a job that `bjobs -w` has listed.
"""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.jobs.ids import ListedIds
from glue_provider.backends.lsf.jobs.pending import Hindrance, hindrance_of, hosts_with_unseen_reason, reasons_in
from glue_provider.backends.lsf.jobs.rows import NO_JOBS, slots_by_host
from glue_provider.backends.lsf.jobs.running_details import RunningDetails, running_details
from glue_provider.runner import CommandFailed, Output

_NAME = r"([^\s<>]{1,256})"
# Thu Dec 31 12:33:12, maybe with a year. A newline is quicker to search for than `^`.
_EVENT = r"\n([A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(?: \d{4})?): "
_FIRST_LINE = re.compile(r"\nJob <([0-9]{1,10})(?:\[[0-9]{1,10}\])?>,")
_USER = re.compile(f" User <{_NAME}>,")
_PROJECT = re.compile(r", Project <([^<>\n]{1,256})>(?=,)")
_STATUS = re.compile(f" Status <([A-Z]{{3,5}})>, Queue <{_NAME}>,")
_SUBMITTED = re.compile(_EVENT + "Submitted from host")
_RESERVED = re.compile(_EVENT + r"Reserved <\d+> job slots? on host(?:\(s\))? (<.*>)")
_PLANNED = re.compile(_EVENT + "(?:Will be started|Job will start no sooner than indicated time stamp)[;.]")
_SLOTS = re.compile(r", ([1-9][0-9]{0,6})(?:-([1-9][0-9]{0,6}))? (?:Task\(s\)|Processors Requested)")
_HOSTS = re.compile(r", Specified Hosts (<[^\s<>]+>(?:, <[^\s<>]+>)*)")
_REASONS = re.compile(r"\n PENDING REASONS:((?:\n (?!PENDING REASONS:)\S.*)*)")
_REQUIREMENT = re.compile(r"\n Combined: (?!num=)(.*)")  # `num=` begins that of `bsub -gpu`
_IN_BRACKETS = re.compile(f"<{_NAME}>")
NOT_ALONE = "Job's requirement for exclusive execution not satisfied"
OTHER_HOSTS = "Not specified in job submission"
_REASONS_OF_HOSTS = ("job slot limit", "not enough job slot", "not enough processors", "just started", "closed by")
_LONGEST_JOB = 1 << 20  # characters
_LONGEST_REQUIREMENT = 2000
_UNREAD = "{}"  # like a compound requirement, it can stand for anything


class LsfRequest(NamedTuple):
    slots: int = 1
    most_slots: int = 1  # `bsub -n 4,16` takes up to 16
    requirement: str = ""  # the job's and its queue's together
    hosts: tuple[str, ...] = ()  # of `bsub -m`
    is_exclusive: bool = False
    is_surely_exclusive: bool = False  # the reasons say so too; a file's name can imitate the option


class DescribedJob(NamedTuple):
    user: str
    queue: str
    status: str
    request: LsfRequest
    project: str = ""  # empty if it is not clear
    hindrance: Hindrance = Hindrance.SEEN
    submitted: str = ""  # dates are as printed
    reserved: tuple[tuple[str, int], ...] = ()  # slots, by host
    planned_start: str = ""
    unseen_on: int = 0  # the number of hosts that an UNSEEN hindrance is about; 0: all
    running: Optional[RunningDetails] = None  # if it runs, and all that it asks for is shown

    @property
    def is_pending(self) -> bool:
        return self.status in ("PEND", "PSUSP")


class LongEntry(NamedTuple):
    id: int
    job: Optional[DescribedJob]  # None: it is not believed
    is_repeated: bool = False  # so an earlier entry was false, and we cannot tell which


class _AmbiguousText(ValueError):
    pass


def read_entries(output: Output, listed: ListedIds) -> Iterator[LongEntry]:
    """It uses `listed` up. A job that `bjobs -w` has not listed is left out."""
    before: Optional[LongEntry] = None
    for job, text in _texts_of_jobs(output):
        is_new = listed.take(job)
        if before:
            yield before if is_new else before._replace(job=None)
        before = None if is_new is None else LongEntry(int(job), _job_in(text), is_repeated=not is_new)
    if before:
        yield before


def time_of(date: str, now: datetime) -> Optional[float]:
    """Of `Thu Dec 31 12:33:12`, in the time zone of `now`. Without a year, the weekday shows which one it is."""
    weekday, *rest = date.split() or [""]
    for year in rest[3:] or (str(now.year), str(now.year + 1), str(now.year - 1)):
        try:
            moment = datetime.strptime(" ".join([*rest[:3], year]), "%b %d %H:%M:%S %Y").replace(tzinfo=now.tzinfo)
            if f"{moment:%a}" == weekday:
                return moment.timestamp()
        except (ValueError, OverflowError):
            continue
    return None


def _texts_of_jobs(output: Output) -> Iterator[tuple[str, str]]:
    job, text = "", ""
    try:
        for block in output.blocks():
            rest, *parts = _FIRST_LINE.split("\n" + block[:-1])
            if len(text) <= _LONGEST_JOB:
                text += rest
            for number, next_text in zip(parts[::2], parts[1::2]):
                if job:
                    yield job, text
                job, text = number, next_text
    except CommandFailed:
        if job or not NO_JOBS.search(output.stderr + text):
            raise
    if job:
        yield job, text
    elif not NO_JOBS.search(output.stderr + text):
        raise ValueError("it lists no job")


def _job_in(text: str) -> Optional[DescribedJob]:
    if len(text) > _LONGEST_JOB:
        return None
    try:
        user, state, requirement = _once(_USER, text), _once(_STATUS, text), _once(_REQUIREMENT, text)
        is_too_long = requirement is not None and len(requirement[1]) > _LONGEST_REQUIREMENT
        if not user or not state or (is_too_long and state[1] != "RUN"):
            return None
        request = LsfRequest(requirement=_UNREAD if is_too_long else requirement[1] if requirement else "")
        projects = _PROJECT.findall(text)
        job = DescribedJob(user[1], state[2], state[1], request, projects[0] if len(projects) == 1 else "")
        if job.is_pending:
            return _with_waiting_details(job, text)
    except _AmbiguousText:
        return None
    return _with_running_details(job, text) if job.status == "RUN" and requirement else job


def _with_running_details(job: DescribedJob, text: str) -> DescribedJob:
    try:
        if _once(_SUBMITTED, text):
            return job._replace(request=_with_options(job.request, text), running=running_details(text))
    except _AmbiguousText:
        pass
    return job


def _with_options(request: LsfRequest, text: str) -> LsfRequest:
    slots, hosts = _once(_SLOTS, text), _once(_HOSTS, text)
    return LsfRequest(
        slots=int(slots[1]) if slots else 1,
        most_slots=max(int(number) for number in slots.groups() if number) if slots else 1,
        requirement=request.requirement,
        hosts=tuple(_IN_BRACKETS.findall(hosts[1])) if hosts else (),
        is_exclusive=", Exclusive Execution" in text,
    )


def _with_waiting_details(job: DescribedJob, text: str) -> Optional[DescribedJob]:
    submitted, reasons = _once(_SUBMITTED, text), _once(_REASONS, text)
    if not submitted or not reasons:
        return None
    reserved, planned = _once(_RESERVED, text), _once(_PLANNED, text)
    if planned and not (reserved and submitted.start() < reserved.start() < planned.start() < reasons.start()):
        planned = None
    given, request = reasons_in(reasons[1]), _with_options(job.request, text)
    if request.hosts or request.is_exclusive:
        is_surely_exclusive = request.is_exclusive and NOT_ALONE.lower() in given
        request = request._replace(
            hosts=_confirmed_hosts(request.hosts, given), is_surely_exclusive=is_surely_exclusive
        )
    hindrance = Hindrance.NOT_DUE if job.status == "PSUSP" else hindrance_of(tuple(given))
    return job._replace(
        request=request,
        hindrance=hindrance,
        unseen_on=hosts_with_unseen_reason(given) if hindrance is Hindrance.UNSEEN else 0,
        submitted=submitted[1],
        reserved=tuple(_reserved_slots(reserved[2]).items()) if reserved else (),
        planned_start=planned[1] if planned else "",
    )


def _once(part: re.Pattern[str], text: str) -> Optional[re.Match[str]]:
    match = part.search(text)
    if match and part.search(text, match.start() + 1):
        raise _AmbiguousText
    return match


def _confirmed_hosts(hosts: tuple[str, ...], reasons: dict[str, int]) -> tuple[str, ...]:
    """A file's name can imitate the list, so it counts only if the reasons show that LSF keeps to it."""
    if any(OTHER_HOSTS.lower() in reason for reason in reasons):
        return hosts
    are_of_hosts = all(reason.startswith(_REASONS_OF_HOSTS) for reason in reasons)
    return hosts if are_of_hosts and 0 < sum(reasons.values()) <= len(hosts) else ()


def _reserved_slots(text: str) -> Counter[str]:
    return slots_by_host(":".join(_IN_BRACKETS.findall(text)))
