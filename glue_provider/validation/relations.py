"""What one entry's values must make of each other."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, Optional

from glue_provider.validation.entity import Entity
from glue_provider.validation.findings import Problem
from glue_provider.validation.values import timestamp

CREATED, VALIDITY = "GLUE2EntityCreationTime", "GLUE2EntityValidity"
_CLOCK_SLACK = 120
# Cores=7.5,Benchmark=12-HEP-SPEC06
_CORES = re.compile(r"\bCores=(?P<cores>\d{1,9}(\.\d+)?)")
_CORES_ROUNDING = 0.051  # it is an average, which people give to one decimal
_REFERENCE_JOB_CPUS = re.compile(r" *ReferenceJobCPUs=(?P<cpus>[1-9]\d{0,8}) *")
_FREE_SLOTS, _OTHER_INFO = "GLUE2ComputingShareFreeSlots", "GLUE2EntityOtherInfo"


class Relation(NamedTuple):
    needs: Sequence[str]  # it applies to entries that have all these attributes
    check: Callable[[Entity], Optional[Problem]]


def at_most(prefix: str, smaller: str, larger: str, code: str, advice: str, factor: int = 1) -> Relation:
    low, high = prefix + smaller, prefix + larger
    times = "" if factor == 1 else f"{factor} times "

    def check(entity: Entity) -> Optional[Problem]:
        part, whole = entity.figure(low), entity.figure(high)
        if part is None or whole is None or part <= whole * factor:
            return None
        return entity.problem(code, low, f"{low} is {part}, which is more than {times}{high} ({whole}); {advice}")

    return Relation((low, high), check)


def not_in_future(name: str, code: str) -> Relation:
    def check(entity: Entity) -> Optional[Problem]:
        moment = timestamp(entity.first(name))
        if moment is None or moment <= time.time() + _CLOCK_SLACK:
            return None
        message = f"{name} is {entity.first(name)}, which is in the future; give the time in UTC, and check the clock"
        return entity.problem(code, name, message)

    return Relation((name,), check)


def _job_total(prefix: str, further_states: Sequence[str] = ()) -> Relation:
    total, running, waiting = f"{prefix}TotalJobs", f"{prefix}RunningJobs", f"{prefix}WaitingJobs"
    names = [running, waiting, *(f"{prefix}{state}Jobs" for state in further_states)]

    def check(entity: Entity) -> Optional[Problem]:
        parts = {name: entity.number(name) for name in names if name in entity.positions}
        given, expected = entity.number(total), sum(filter(None, parts.values()))
        if given is None or given == expected or not parts or None in parts.values():
            return None
        needed = (running, waiting) if entity.classes else names  # a change leaves out the counts that stay
        if given > expected and not all(name in parts for name in needed):  # a missing count may be the rest
            return None
        terms = " + ".join(name.removeprefix(prefix) for name in parts)
        return entity.problem("wrong-sum", total, f"{total} is {given}, but {terms} is {expected}; publish the sum")

    return Relation((total,), check)


def _cores(entity: Entity) -> Optional[Problem]:
    match = _CORES.search(entity.first("GlueHostProcessorOtherDescription"))
    physical, logical = entity.figure("GlueSubClusterPhysicalCPUs"), entity.figure("GlueSubClusterLogicalCPUs")
    if not (match and physical and logical):
        return None
    cores = match["cores"]
    if abs(float(cores) - logical / physical) <= _CORES_ROUNDING:
        return None
    message = f"Cores={cores} times {physical} physical CPUs does not give {logical} logical CPUs; correct one of them"
    return entity.problem("wrong-sum", "GlueSubClusterLogicalCPUs", message)


def _slots_of_whole_jobs(entity: Entity) -> Optional[Problem]:
    slots = entity.figure(_FREE_SLOTS)
    job = next(filter(None, map(_REFERENCE_JOB_CPUS.fullmatch, entity.all(_OTHER_INFO))), None)
    if not (job and slots and slots % int(job["cpus"])):
        return None
    message = f"{_FREE_SLOTS} is {slots}, but each reference job takes {job['cpus']}; publish slots, not jobs"
    return entity.problem("wrong-sum", _FREE_SLOTS, message)


def _expired(entity: Entity) -> Optional[Problem]:
    created, validity = timestamp(entity.first(CREATED)), entity.first(VALIDITY).strip()
    if created is None or not validity.isdecimal() or created + float(validity) >= time.time():
        return None
    message = f"the entry was made at {entity.first(CREATED)} and expired {validity} s later"
    return entity.problem("expired", CREATED, f"{message}; check that its provider still runs")


def _parts(prefix: str, total: str, *parts: str) -> Iterator[Relation]:
    return (at_most(prefix, part, total, "above-total", "a part cannot be larger than its total") for part in parts)


def _ordered(prefix: str, *names: str) -> Iterator[Relation]:
    advice = "publish the limits that the batch system enforces, both in the same unit"
    return (at_most(prefix, low, high, "limit-order", advice) for low, high in combinations(names, 2))


_SHARE = "GLUE2ComputingShare"
_GLUE2_STATES = ("Suspended", "Staging", "PreLRMSWaiting")
_SWAPPED = "check whether the two values are swapped"
_LOWERED = "this is correct only if the limit was lowered while the jobs were running"
_RELATIONS = (
    _job_total("GlueCEState"),
    *(_job_total(f"GLUE2Computing{kind}", _GLUE2_STATES) for kind in ("Service", "Endpoint", "Share")),
    at_most("GlueCE", "StateFreeCPUs", "InfoTotalCPUs", "above-total", "put free slots in GlueCEStateFreeJobSlots"),
    *_parts("GlueCE", "PolicyAssignedJobSlots", "StateFreeJobSlots"),
    *_parts(_SHARE, "RunningJobs", "LocalRunningJobs"),
    *_parts(_SHARE, "WaitingJobs", "LocalWaitingJobs"),
    *_parts(_SHARE, "SuspendedJobs", "LocalSuspendedJobs"),
    *_parts("GlueHostMainMemory", "RAMSize", "RAMAvailable"),
    *_parts("GlueHostMainMemory", "VirtualSize", "VirtualAvailable"),
    *_parts("GlueSubCluster", "LogicalCPUs", "PhysicalCPUs"),
    *_parts("GlueSESize", "Total", "Free"),
    *_parts("GlueSA", "TotalOnlineSize", "FreeOnlineSize", "UsedOnlineSize"),
    *_parts("GlueSA", "TotalNearlineSize", "FreeNearlineSize", "UsedNearlineSize"),
    *_parts("GLUE2ExecutionEnvironment", "TotalInstances", "UsedInstances", "UnavailableInstances"),
    *_parts("GLUE2ComputingManagerWorkingArea", "Total", "Free"),
    *_parts("GLUE2ComputingManagerCache", "Total", "Free"),
    *_parts("GLUE2ApplicationEnvironment", "MaxSlots", "FreeSlots"),
    *_parts("GLUE2StorageServiceCapacity", "TotalSize", "FreeSize", "UsedSize"),
    *_parts("GLUE2StorageShareCapacity", "TotalSize", "FreeSize", "UsedSize"),
    *_parts("GLUE2DataStore", "TotalSize", "FreeSize", "UsedSize"),
    at_most("GlueCEState", "EstimatedResponseTime", "WorstResponseTime", "estimate-above-worst", _SWAPPED),
    at_most(f"{_SHARE}Estimated", "AverageWaitingTime", "WorstWaitingTime", "estimate-above-worst", _SWAPPED),
    *_ordered("GlueCEPolicyMax", "WallClockTime", "ObtainableWallClockTime"),
    *_ordered("GlueCEPolicyMax", "CPUTime", "ObtainableCPUTime"),
    *_ordered(_SHARE, "MinWallTime", "DefaultWallTime", "MaxWallTime"),
    *_ordered(_SHARE, "MinCPUTime", "DefaultCPUTime", "MaxCPUTime"),
    at_most(f"{_SHARE}Max", "CPUTime", "TotalCPUTime", "limit-order", "the first is for one slot, and not for the job"),
    at_most("GlueCE", "StateRunningJobs", "PolicyMaxRunningJobs", "over-limit", _LOWERED),
    at_most(_SHARE, "RunningJobs", "MaxRunningJobs", "over-limit", _LOWERED),
    Relation(("GlueHostProcessorOtherDescription", "GlueSubClusterPhysicalCPUs", "GlueSubClusterLogicalCPUs"), _cores),
    Relation((_FREE_SLOTS, _OTHER_INFO), _slots_of_whole_jobs),
    not_in_future(CREATED, "future-time"),
    Relation((CREATED, VALIDITY), _expired),
)


def checks_for(names: Collection[str], further: Sequence[Relation]) -> list[Callable[[Entity], Optional[Problem]]]:
    return [each.check for each in (*_RELATIONS, *further) if all(name in names for name in each.needs)]
