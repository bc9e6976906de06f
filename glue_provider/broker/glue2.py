"""Computing shares, and the endpoints through which they are reached."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from glue_provider.broker import endpoints
from glue_provider.broker.endpoints import JobEndpoint
from glue_provider.broker.listing import Listing, ShareFacts
from glue_provider.broker.matching import Access, Candidate, Needs, figure, first_known, least, named_figure
from glue_provider.directory.client import Directory
from glue_provider.glue.values import UNDEFINED_TEXT, UNKNOWN_WAITING_JOBS
from glue_provider.ldif.entry import Entry

_SHARE = "GLUE2ComputingShare"
_NODE_MEMORY = "GLUE2ExecutionEnvironmentMainMemorySize"
_OTHER_INFO = "GLUE2EntityOtherInfo"
_DOMAIN_KEY = "GLUE2ServiceAdminDomainForeignKey"
_ENDPOINT_KEYS = (f"{_SHARE}ComputingEndpointForeignKey", "GLUE2ShareEndpointForeignKey")
_CLASSES = ("GLUE2ComputingService", endpoints.CLASS, _SHARE, "GLUE2MappingPolicy", "GLUE2ExecutionEnvironment")
_QUERY = "(|{})".format("".join(f"(objectClass={name})" for name in _CLASSES))
_OF_A_SHARE = (
    "MappingQueue", "ServingState", "RunningJobs", "WaitingJobs", "PreLRMSWaitingJobs", "FreeSlots",
    "FreeSlotsWithDuration", "EstimatedAverageWaitingTime", "MinWallTime", "MaxWallTime", "MaxMainMemory",
    "MaxSlotsPerJob", "ExecutionEnvironmentForeignKey",
)  # fmt: skip
_ATTRIBUTES = (
    "GLUE2ServiceID", _DOMAIN_KEY, "GLUE2ShareID", "GLUE2ShareServiceForeignKey", "GLUE2ShareResourceForeignKey",
    *_ENDPOINT_KEYS, "GLUE2PolicyRule", "GLUE2MappingPolicyShareForeignKey", "GLUE2ResourceID", _NODE_MEMORY,
    _OTHER_INFO, *(_SHARE + name for name in _OF_A_SHARE), *endpoints.ATTRIBUTES,
)  # fmt: skip
# `16:3600` for 16 slots that are free for an hour, or `16` for slots that are free with no end
_SLOTS_WITH_DURATION = re.compile(r"(?P<slots>[0-9]{1,20})(?::(?P<seconds>[0-9]{1,20}))?")


class ComputingServices:
    """What a server holds in GLUE 2."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.endpoints: dict[str, JobEndpoint] = {}
        self.sites: dict[str, Optional[str]] = {}  # by service
        self._shares: dict[str, Entry] = {}
        self._rules: dict[str, list[str]] = defaultdict(list)
        self._environments: dict[str, Entry] = {}
        self._endpoints_by_service: dict[str, list[JobEndpoint]] = defaultdict(list)
        for entry in entries:
            self._add(entry)

    @classmethod
    def read(cls, directory: Directory, bases: Sequence[str]) -> "ComputingServices":
        return cls(directory.search_all(bases, _QUERY, _ATTRIBUTES))

    def _add(self, entry: Entry) -> None:
        # The object classes are not asked for: they would be a large part of the answer.
        if shares := entry.all("GLUE2MappingPolicyShareForeignKey"):
            for share in shares:
                self._rules[share.strip()] += entry.all("GLUE2PolicyRule")
        elif name := entry.first("GLUE2ShareID"):
            self._shares.setdefault(name, entry)
        elif name := entry.first("GLUE2ResourceID"):
            self._environments[name] = entry
        elif name := entry.first("GLUE2ServiceID"):
            self.sites[name] = self.sites.get(name) or _site(entry)
        elif entry.first("GLUE2EndpointID") and (endpoint := endpoints.job_endpoint(entry)):
            self.endpoints.setdefault(endpoint.id, endpoint)
            self._endpoints_by_service[endpoint.service].append(endpoint)

    def shares(self, needs: Needs) -> list[Listing]:
        return [self._listing(name, share, needs) for name, share in self._shares.items()]

    def _listing(self, name: str, share: Entry, needs: Needs) -> Listing:
        service = endpoints.service_of(share, "GLUE2ShareServiceForeignKey")
        candidate = _candidate(share, self._environments, self.sites.get(service) or _site(share))
        admits_vo = not needs.vo or needs.access(self._rules[name]) >= Access.AS_VO
        cannot_count_jobs = share.first(f"{_SHARE}WaitingJobs") == str(UNKNOWN_WAITING_JOBS)
        listing = Listing.for_job(needs, _for_wall_time(candidate, share, needs), admits_vo, cannot_count_jobs)
        min_wall_time = figure(share, f"{_SHARE}MinWallTime") or 0
        return listing._replace(glue2=ShareFacts(self._endpoints_of(share, service), min_wall_time, admits_vo))

    def _endpoints_of(self, share: Entry, service: str) -> Sequence[JobEndpoint]:
        """Keys are believed only if all of them lead to job endpoints. ARC's name some that it does not publish."""
        keys = {key.strip() for attribute in _ENDPOINT_KEYS for key in share.all(attribute)}
        named = [self.endpoints[key] for key in sorted(keys) if key in self.endpoints]
        return named if keys and len(named) == len(keys) else [*named, *self._endpoints_by_service[service]]


def _site(entry: Entry) -> Optional[str]:
    """A site BDII writes the site's registered name into the DN. ARC puts `urn:ad:` before a name."""
    name = entry.parsed_dn().value_of("GLUE2DomainID") or entry.first(_DOMAIN_KEY)
    name = name.removeprefix("urn:ad:")
    return None if name in ("", UNDEFINED_TEXT) else name


def _candidate(share: Entry, environments: Mapping[str, Entry], site: Optional[str]) -> Candidate:
    keys = share.all(f"{_SHARE}ExecutionEnvironmentForeignKey") or share.all("GLUE2ShareResourceForeignKey")
    nodes = [environments[key] for key in map(str.strip, keys) if key in environments]
    node_memory = max((figure(node, _NODE_MEMORY) or 0 for node in nodes), default=0)
    node_gpus = max((named_figure(node.all(_OTHER_INFO), "GPUs") or 0 for node in nodes), default=0)
    gpu_limit = named_figure(share.all(_OTHER_INFO), "MaxGPUsPerJob")
    wall = figure(share, f"{_SHARE}MaxWallTime")
    return Candidate(
        ce=share.first("GLUE2ShareID"),
        queue=share.first(f"{_SHARE}MappingQueue") or None,
        status=share.first(f"{_SHARE}ServingState").capitalize() or None,
        running=figure(share, f"{_SHARE}RunningJobs"),
        waiting=_waiting_jobs(share),
        free_slots=_jobs_that_could_start(share),
        response_time=figure(share, f"{_SHARE}EstimatedAverageWaitingTime"),
        max_wall_minutes=None if wall is None else wall // 60,
        max_memory_mb=first_known(figure(share, f"{_SHARE}MaxMainMemory"), node_memory or None),
        max_cpus=figure(share, f"{_SHARE}MaxSlotsPerJob"),
        max_gpus=node_gpus if gpu_limit is None else gpu_limit,
        # Not the environments' free GPUs: the share may not be allowed to use them all.
        free_gpus=named_figure(share.all(_OTHER_INFO), "FreeGPUs"),
        site=site,
    )


def _waiting_jobs(share: Entry) -> Optional[int]:
    """As in GLUE 1.3, with those that wait in the gateway."""
    in_scheduler = figure(share, f"{_SHARE}WaitingJobs")
    in_gateway = figure(share, f"{_SHARE}PreLRMSWaitingJobs") if share.all(f"{_SHARE}PreLRMSWaitingJobs") else 0
    return None if in_scheduler is None or in_gateway is None else in_scheduler + in_gateway


def _reference_job_cpus(share: Entry) -> Optional[int]:
    return named_figure(share.all(_OTHER_INFO), "ReferenceJobCPUs")


def _jobs_that_could_start(share: Entry) -> Optional[int]:
    """GLUE 2 counts slots, and GLUE 1.3 jobs. Where the share names no reference job, a job takes one slot."""
    slots = figure(share, f"{_SHARE}FreeSlots")
    return None if slots is None else slots // (_reference_job_cpus(share) or 1)


def _for_wall_time(ce: Candidate, share: Entry, needs: Needs) -> Candidate:
    """Only slots that stay free for long enough count. A figure for a reference job stands, as it does in GLUE 1.3."""
    words = " ".join(share.all(f"{_SHARE}FreeSlotsWithDuration")).split()
    pairs = [match for match in map(_SLOTS_WITH_DURATION.fullmatch, words) if match]
    if needs.wall_minutes is None or not pairs or _reference_job_cpus(share):
        return ce
    long_enough = (pair for pair in pairs if not pair["seconds"] or int(pair["seconds"]) >= needs.wall_minutes * 60)
    # Not the sum: the slots of one pair can include those of another.
    slots = max((int(pair["slots"]) for pair in long_enough), default=0)
    response_time = None if ce.response_time == 0 and not slots else ce.response_time
    return replace(ce, free_slots=least(ce.free_slots, slots), response_time=response_time)
