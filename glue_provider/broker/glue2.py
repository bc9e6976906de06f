"""Computing shares, for an index that has no GLUE 1."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from glue_provider.broker.matching import Candidate, Listing, Needs, figure
from glue_provider.directory.client import Directory
from glue_provider.glue.values import UNKNOWN_WAITING_JOBS
from glue_provider.ldif.entry import Entry

_SHARE = "GLUE2ComputingShare"
_QUERY = "(|(objectClass=GLUE2ComputingShare)(objectClass=GLUE2MappingPolicy)(objectClass=GLUE2ExecutionEnvironment))"
_OF_A_SHARE = (
    "MappingQueue", "ServingState", "RunningJobs", "WaitingJobs", "FreeSlots", "EstimatedAverageWaitingTime",
    "MaxWallTime", "MaxMainMemory", "MaxSlotsPerJob", "ExecutionEnvironmentForeignKey",
)  # fmt: skip
_ATTRIBUTES = (
    "objectClass", "GLUE2ShareID", "GLUE2ShareResourceForeignKey", "GLUE2PolicyRule", "GLUE2ResourceID",
    "GLUE2MappingPolicyShareForeignKey", "GLUE2ExecutionEnvironmentMainMemorySize",
    *(_SHARE + name for name in _OF_A_SHARE),
)  # fmt: skip


def listings(directory: Directory, bases: Sequence[str], needs: Needs) -> dict[str, Listing]:
    shares: dict[str, Entry] = {}
    rules: dict[str, list[str]] = defaultdict(list)
    memory: dict[str, int] = {}
    for entry in (entry for base in bases for entry in directory.search(base, _QUERY, _ATTRIBUTES)):
        if entry.is_a(_SHARE):
            shares.setdefault(entry.first("GLUE2ShareID"), entry)
        for share in entry.all("GLUE2MappingPolicyShareForeignKey"):
            rules[share.strip()] += entry.all("GLUE2PolicyRule")
        memory[entry.first("GLUE2ResourceID")] = figure(entry, "GLUE2ExecutionEnvironmentMainMemorySize") or 0
    return {
        name: Listing(_candidate(share, memory), not needs.vo or needs.closeness(rules[name]) > 0)
        for name, share in shares.items()
        if name
    }


def _candidate(share: Entry, memory: Mapping[str, int]) -> Candidate:
    environments = share.all(f"{_SHARE}ExecutionEnvironmentForeignKey") or share.all("GLUE2ShareResourceForeignKey")
    largest_node = max((memory.get(name.strip(), 0) for name in environments), default=0)
    wall, own_memory = figure(share, f"{_SHARE}MaxWallTime"), figure(share, f"{_SHARE}MaxMainMemory")
    is_blind = share.first(f"{_SHARE}WaitingJobs") == str(UNKNOWN_WAITING_JOBS)
    return Candidate(
        ce=share.first("GLUE2ShareID"),
        queue=share.first(f"{_SHARE}MappingQueue") or None,
        status=share.first(f"{_SHARE}ServingState").capitalize() or None,
        running=figure(share, f"{_SHARE}RunningJobs"),
        waiting=figure(share, f"{_SHARE}WaitingJobs"),
        free_slots=figure(share, f"{_SHARE}FreeSlots"),
        response_time=None if is_blind else figure(share, f"{_SHARE}EstimatedAverageWaitingTime"),
        max_wall_minutes=None if wall is None else wall // 60,
        max_memory_mb=largest_node or None if own_memory is None else own_memory,
        max_cpus=figure(share, f"{_SHARE}MaxSlotsPerJob"),
    )
