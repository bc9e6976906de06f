"""What one entry's values must make of each other."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.validation.entity import Entity
from glue_provider.validation.findings import Problem
from glue_provider.validation.values import timestamp

CREATED, VALIDITY = "GLUE2EntityCreationTime", "GLUE2EntityValidity"
_CLOCK_SLACK = 120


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
        return entity.problem(code, low, f"{low} is {part}, above {times}{high} ({whole}); {advice}")

    return Relation((low, high), check)


def _job_total(prefix: str, further: Sequence[str] = ()) -> Relation:
    total, *names = (f"{prefix}{kind}Jobs" for kind in ("Total", "Running", "Waiting", *further))

    def check(entity: Entity) -> Optional[Problem]:
        parts = {name: entity.number(name) for name in names if name in entity.positions}
        given, expected = entity.number(total), sum(filter(None, parts.values()))
        is_complete = names[0] in parts and names[1] in parts
        if (
            given is None
            or not parts
            or None in parts.values()
            or given == expected
            or (given > expected and not is_complete)
        ):
            return None
        terms = " + ".join(name.removeprefix(prefix) for name in parts)
        return entity.problem("wrong-sum", total, f"{total} is {given}, but {terms} is {expected}; publish the sum")

    return Relation((total,), check)


def _cores(entity: Entity) -> Optional[Problem]:
    cores = re.search(r"\bCores=(\d{1,9}(\.\d+)?)", entity.first("GlueHostProcessorOtherDescription"))
    physical, logical = (entity.figure(f"GlueSubCluster{kind}CPUs") for kind in ("Physical", "Logical"))
    # Cores is an average, so it can have been rounded.
    if not (cores and physical and logical) or abs(float(cores[1]) - logical / physical) <= 0.051:
        return None
    message = f"Cores={cores[1]} times {physical} physical CPUs is not the {logical} logical ones; correct one of them"
    return entity.problem("wrong-sum", "GlueSubClusterLogicalCPUs", message)


def _future(entity: Entity) -> Optional[Problem]:
    created = timestamp(entity.first(CREATED))
    if created is None or created <= time.time() + _CLOCK_SLACK:
        return None
    message = f"{CREATED} {entity.first(CREATED)} is in the future; give it in UTC, and check the clock"
    return entity.problem("future-time", CREATED, message)


def _expired(entity: Entity) -> Optional[Problem]:
    created, validity = timestamp(entity.first(CREATED)), entity.first(VALIDITY).strip()
    if created is None or not validity.isdecimal() or created + float(validity) >= time.time():
        return None
    message = f"the entry of {entity.first(CREATED)} expired after {validity} s; see why its provider no longer runs"
    return entity.problem("expired", CREATED, message)


def _parts(prefix: str, total: str, *parts: str) -> Iterator[Relation]:
    return (at_most(prefix, part, total, "above-total", "count both over the same set") for part in parts)


def _ordered(prefix: str, *names: str) -> Iterator[Relation]:
    advice = "publish what the batch system enforces, in one unit"
    return (at_most(prefix, low, high, "limit-order", advice) for n, low in enumerate(names) for high in names[n + 1 :])


_SHARE = "GLUE2ComputingShare"
_GLUE2_STATES = ("Suspended", "Staging", "PreLRMSWaiting")
_SWAPPED = "they may be swapped"
_LOWERED = "that is right only while a lowered limit takes effect"
_RELATIONS = (
    _job_total("GlueCEState"),
    *(_job_total(f"GLUE2Computing{kind}", _GLUE2_STATES) for kind in ("Service", "Endpoint", "Share")),
    at_most("GlueCE", "StateFreeCPUs", "InfoTotalCPUs", "above-total", "free slots go in GlueCEStateFreeJobSlots"),
    *_parts("GlueCE", "PolicyAssignedJobSlots", "StateFreeJobSlots"),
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
    at_most("GlueCE", "StateRunningJobs", "PolicyMaxRunningJobs", "over-limit", _LOWERED),
    at_most(_SHARE, "RunningJobs", "MaxRunningJobs", "over-limit", _LOWERED),
    Relation(("GlueHostProcessorOtherDescription", "GlueSubClusterPhysicalCPUs", "GlueSubClusterLogicalCPUs"), _cores),
    Relation((CREATED,), _future),
    Relation((CREATED, VALIDITY), _expired),
)


def checks_for(names: Collection[str], further: Sequence[Relation]) -> list[Callable[[Entity], Optional[Problem]]]:
    return [each.check for each in (*_RELATIONS, *further) if all(name in names for name in each.needs)]
