"""`qstat -f`, tallied record by record."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.pbs import listing
from glue_provider.backends.tally import Counters
from glue_provider.model import JobKind, JobState, JobTally, Obstacle, Owner, Throttle
from glue_provider.runner import Output, Runner

_HEADING = "Job Id: "
# PBS prints these before a job's variables, so anything like them afterwards is the user's own text.
_EARLY = (
    r"Job_Owner|job_state|queue|Account_Name|group_list|Hold_Types|Priority|qtime|stime|exec_host|exec_gpus"
    r"|Resource_List\.(?:ncpus|ngpus|nodes|procs)"
)
_LATE = r"egroup|etime|start_time|comment|max_run_subjobs|job_array_request"
_WANTED = re.compile(rf"\n    ({_EARLY}|{_LATE}) = (.*)")
_WANTED_LATE = re.compile(rf"\n    ({_LATE}) = (.*)")
_JOB_ID = re.compile(r"\d+(?:\[\d*\]|-\d+)?(?:[.@]\S+)? *(?:\n|$)")
_STATES: dict[str, Optional[JobState]] = {
    **dict.fromkeys("RE", JobState.RUNNING),
    **dict.fromkeys("QW", JobState.WAITING),
    **dict.fromkeys("SU", JobState.SUSPENDED),
    **dict.fromkeys("HT", JobState.HELD),
    **dict.fromkeys("CFXMB"),
}
_OWN_LIMIT = re.compile(r"\b(user|group|project)\b.*\blimit|\blimit.*\b(user|group|project)\b", re.IGNORECASE)


class Jobs(NamedTuple):
    tallies: tuple[JobTally, ...]
    throttles: tuple[Throttle, ...]
    records: int  # finished jobs and array parents too
    gpus_by_host: dict[str, int]  # Torque's nodes do not say


def job_records(output: Output) -> Iterator[tuple[str, dict[str, str]]]:
    """Each job's ID and the attributes that we use. Text that only looks like a job's start is passed over."""
    job = ""
    attributes: dict[str, str] = {}
    for text in listing.record_texts(output, _HEADING):
        early, has_variables, late = text.partition("\n    Variable_List = ")
        found = dict(reversed(_WANTED.findall(early)))
        if "job_state" not in found and has_variables and not attributes.get("Job_Owner"):
            found = dict(reversed(_WANTED.findall(text)))  # an order that no known server uses
        if _JOB_ID.match(text) and "job_state" in found and ("Job_Owner" in found or "Job_Owner" not in attributes):
            if job:
                yield job, attributes
            job, attributes = text.partition("\n")[0].strip(), found
        elif job:
            late = text
        else:
            raise ValueError("its first record is not a job")
        # The server's own late attributes follow the variables, so the last value counts.
        attributes.update(_WANTED_LATE.findall(late))
    if job:
        yield job, attributes


def redact(output: Output) -> Iterator[str]:
    """Only what we read: variables and arguments can hold tokens."""
    for job, attributes in job_records(output):
        yield "".join([f"{_HEADING}{job}\n", *(f"    {key} = {value}\n" for key, value in attributes.items()), "\n"])


def read_jobs(output: Output, runner: Runner, torque: bool, details: bool) -> Jobs:
    counters = Counters(runner.now)
    throttles: dict[str, Throttle] = {}
    gpus_by_host: dict[str, int] = {}
    records = 0
    for job, attributes in job_records(output):
        records += 1
        state = _state(attributes)
        if details:
            _note_throttle(job, attributes, state, throttles)
        if state is None or "[]" in job:  # an array's parent is listed beside its tasks
            continue
        counter = counters[_kind(attributes, state, runner, details)]
        gpus = _torque_gpus(attributes) if torque else None
        counter.add(
            1,
            _torque_cpus(attributes) if torque else _number(attributes, "Resource_List.ncpus", 1),
            _number(attributes, "Resource_List.ngpus", 0) if gpus is None else len(gpus),
        )
        submitted = listing.timestamp(attributes.get("etime") or attributes.get("qtime", ""))
        if state is JobState.RUNNING:
            started = listing.timestamp(attributes.get("stime") or attributes.get("start_time", ""))
            if submitted and started:
                counter.add_start(submitted, started)
            for host in gpus or ():
                gpus_by_host[host] = gpus_by_host.get(host, 0) + 1
        elif submitted:
            counter.add_waiting_since(submitted)
        if details and re.fullmatch(r"-?[0-9]{1,9}", attributes.get("Priority", "")):
            counter.add_priority(int(attributes["Priority"]))
    return Jobs(counters.results(), tuple(throttles.values()), records, gpus_by_host)


def _state(attributes: dict[str, str]) -> Optional[JobState]:
    letter = attributes["job_state"].strip()
    if letter not in _STATES:
        raise ValueError(f"{letter[:20]!r} is not a job state")
    # The tasks of a held OpenPBS array say Q.
    if _STATES[letter] is JobState.WAITING and attributes.get("Hold_Types", "n") != "n":
        return JobState.HELD
    return _STATES[letter]


def _kind(attributes: dict[str, str], state: JobState, runner: Runner, details: bool) -> JobKind:
    user = attributes.get("Job_Owner", "").partition("@")[0]
    group = attributes.get("egroup") or _bare(attributes.get("group_list", "")) or runner.people.primary_group(user)
    reason, obstacle = "", Obstacle.RESOURCES
    if state is JobState.HELD:
        reason = f"held ({attributes.get('Hold_Types', 'u')})"
    elif attributes["job_state"] == "W":
        reason, obstacle = "start time", Obstacle.NOT_DUE
    elif state is JobState.WAITING:
        reason, obstacle = _explanation(attributes.get("comment", ""))
    owner = Owner(user, group, attributes.get("Account_Name", ""))
    return JobKind((attributes.get("queue", ""),), owner, state, "", reason if details else "", obstacle)


def _bare(names: str) -> str:
    return names.partition(",")[0].partition("@")[0]


@lru_cache(maxsize=1024)
def _explanation(comment: str) -> tuple[str, Obstacle]:
    verdict, _, reason = comment.partition(": ")
    if verdict not in ("Not Running", "Can Never Run"):
        return "", Obstacle.RESOURCES
    reason = reason.partition(" (")[0].rstrip(". ")[:100]
    if verdict == "Can Never Run":
        return reason, Obstacle.NOT_DUE
    return reason, Obstacle.OWN_LIMIT if _OWN_LIMIT.search(reason) else Obstacle.RESOURCES


def _number(attributes: dict[str, str], key: str, default: int) -> int:
    text = attributes.get(key, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else default


def _torque_cpus(attributes: dict[str, str]) -> int:
    if "exec_host" in attributes and attributes["job_state"] in "RESU":
        return _slots_on(attributes["exec_host"])
    requested = _slots_requested(attributes.get("Resource_List.nodes", ""))
    return max(requested, *(_number(attributes, f"Resource_List.{key}", 1) for key in ("procs", "ncpus")))


@lru_cache(maxsize=1024)
def _slots_on(exec_host: str) -> int:
    """`wn1/0-1,3-4+wn2/0`."""
    return sum(map(listing.slots_in, re.findall(r"/([0-9]+(?:[-,][0-9]+)*)", exec_host))) or 1


@lru_cache(maxsize=1024)
def _slots_requested(nodes: str) -> int:
    """`2:ppn=4+wn5:ppn=8`."""
    total = 0
    for part in filter(None, nodes.split("+")):
        number = re.match(r"[0-9]{1,6}(?=:|$)", part)
        per_node = re.search(r":ppn=([0-9]{1,6})", part)
        total += (int(number[0]) if number else 1) * (int(per_node[1]) if per_node else 1)
    return total


def _torque_gpus(attributes: dict[str, str]) -> list[str]:
    """A host for each GPU, from `gpu01-gpu/0+gpu01-gpu/1`."""
    return [part.rpartition("-gpu/")[0] for part in attributes.get("exec_gpus", "").split("+") if part]


def _note_throttle(
    job: str, attributes: dict[str, str], state: Optional[JobState], throttles: dict[str, Throttle]
) -> None:
    array = job.partition("[")[0]
    limit = attributes.get("max_run_subjobs") or attributes.get("job_array_request", "").partition("%")[2]
    if limit.isascii() and limit.isdigit() and array not in throttles:
        throttles[array] = Throttle(_bare(attributes.get("Job_Owner", "")), array, int(limit), 0)
    if array in throttles and state is JobState.RUNNING and "[]" not in job:
        throttles[array] = throttles[array]._replace(running=throttles[array].running + 1)
