"""`qstat -f`, tallied record by record."""

import re
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.pbs import listing
from glue_provider.backends.pbs.job_records import job_records
from glue_provider.backends.tally import Counters
from glue_provider.model import JobKind, JobState, JobTally, Obstacle, Owner, Throttle
from glue_provider.runner import Output, Runner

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
    in_state_count: int  # how many of them the server's own counters include
    in_unknown_states: int
    gpus_by_host: dict[str, int]  # Torque's nodes do not say


def read_jobs(output: Output, runner: Runner, torque: bool, details: bool) -> Jobs:
    counters = Counters(runner.now)
    throttles: dict[str, Throttle] = {}
    gpus_by_host: dict[str, int] = {}
    records = in_state_count = in_unknown_states = 0
    for job, attributes in job_records(output):
        records += 1
        state = _state(attributes)
        if details:
            _note_throttle(job, attributes, state, throttles)
        if state is None:
            # No outage: a user who can imitate a record could then close the site.
            in_unknown_states += attributes["job_state"].strip() not in _STATES
            continue
        # OpenPBS counts an array that has not begun as one job, and of the others only the started tasks.
        is_parent = "[]" in job
        in_state_count += torque or is_parent or "[" not in job or state in (JobState.RUNNING, JobState.SUSPENDED)
        if is_parent:  # it is listed beside its tasks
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
    return Jobs(counters.results(), tuple(throttles.values()), records, in_state_count, in_unknown_states, gpus_by_host)


def _state(attributes: dict[str, str]) -> Optional[JobState]:
    state = _STATES.get(attributes["job_state"].strip())
    # The tasks of a held OpenPBS array say Q.
    if state is JobState.WAITING and attributes.get("Hold_Types", "n") != "n":
        return JobState.HELD
    return state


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


def _slots_on(exec_host: str) -> int:
    """`wn1/0-1,3-4+wn2/0`."""
    return sum(map(listing.slots_in, re.findall(r"/([0-9]{1,6}(?:[-,][0-9]{1,6})*)", exec_host))) or 1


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
    if re.fullmatch(r"[0-9]{1,9}", limit) and array not in throttles:
        throttles[array] = Throttle(_bare(attributes.get("Job_Owner", "")), array, int(limit), 0)
    if array in throttles and state is JobState.RUNNING and "[]" not in job:
        throttles[array] = throttles[array]._replace(running=throttles[array].running + 1)
