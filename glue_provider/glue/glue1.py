"""GLUE 1.3: CE, VOView, Cluster, SubCluster and Host."""

from collections.abc import Iterator, Sequence
from typing import Optional

from glue_provider.config import Config, NodeFacts
from glue_provider.glue.naming import Naming, information_service_url, logical_cpus, physical_cpus
from glue_provider.glue.values import (
    LARGEST_INTEGER,
    PROVIDER_MARK,
    UNKNOWN_RESPONSE_TIME,
    UNKNOWN_WAITING_JOBS,
    Id,
    Value,
    ascii_text,
    make_entry,
)
from glue_provider.ldif.dn import child_dn
from glue_provider.ldif.entry import Entry
from glue_provider.model import UNKNOWN, Limit
from glue_provider.site.view import Host, Offer, QueueView, SiteView, Subcluster

AUTO_HOST_LIMIT = 2000  # a stock BDII's database can be full at 5,800 hosts

Attributes = dict[str, Value]

_LOAD_NAMES = {"last": ("Last{}Min",), "min": ("Min{}",), "both": ("Last{}Min", "Min{}")}
# An attribute family that an entry uses brings its auxiliary class.
_FAMILIES = (
    "GlueCEAccessControlBase", "GlueCEInfo", "GlueCEPolicy", "GlueCEState", "GlueHostApplicationSoftware",
    "GlueHostArchitecture", "GlueHostBenchmark", "GlueHostMainMemory", "GlueHostNetworkAdapter",
    "GlueHostOperatingSystem", "GlueHostProcessorLoadMin", "GlueHostProcessorLoad", "GlueHostProcessor",
    "GlueHostSMPLoadMin", "GlueHostSMPLoad", "GlueInformationService",
)  # fmt: skip


def state_attributes(offer: Offer, free_cpus: int) -> Attributes:
    running, waiting = offer.jobs.running, offer.jobs.waiting
    return {
        "GlueCEStateStatus": offer.status.value,
        "GlueCEStateRunningJobs": running,
        "GlueCEStateWaitingJobs": UNKNOWN_WAITING_JOBS if waiting is None else waiting,
        "GlueCEStateTotalJobs": None if running is None or waiting is None else running + waiting,
        "GlueCEStateFreeCPUs": free_cpus,
        "GlueCEStateFreeJobSlots": offer.free_slots,
        "GlueCEStateEstimatedResponseTime": _response_time(offer.estimated_wait),
        "GlueCEStateWorstResponseTime": _response_time(offer.worst_wait),
    }


def dynamic_attributes(offer: Offer, queue: QueueView, undefined: int) -> Attributes:
    """The state and policy of a CE or a VOView. None marks what must not be there."""

    def policy(limit: Limit, unit: int = 1) -> Optional[int]:
        if limit is UNKNOWN:
            return None
        return limit // unit if isinstance(limit, int) and limit // unit < LARGEST_INTEGER else undefined

    limits = offer.limits
    return {
        "GlueCEInfoTotalCPUs": queue.total_cpus,
        **state_attributes(offer, queue.free_cpus),
        "GlueCEPolicyMaxWallClockTime": policy(limits.default_wall_time, 60),
        "GlueCEPolicyMaxObtainableWallClockTime": policy(limits.wall_time, 60),
        "GlueCEPolicyMaxCPUTime": policy(limits.default_cpu_time, 60),
        "GlueCEPolicyMaxObtainableCPUTime": policy(limits.cpu_time, 60),
        "GlueCEPolicyMaxRunningJobs": policy(limits.running_jobs),
        "GlueCEPolicyMaxWaitingJobs": policy(limits.waiting_jobs),
        "GlueCEPolicyMaxTotalJobs": policy(limits.total_jobs),
        "GlueCEPolicyMaxSlotsPerJob": policy(limits.job_slots),
        "GlueCEPolicyAssignedJobSlots": queue.slots,
        "GlueCEPolicyPriority": undefined if queue.priority is None else queue.priority,
        "GlueCEPolicyPreemption": None if queue.preemptable is None else int(queue.preemptable),
    }


def memory_capability(offer: Offer) -> list[str]:
    return [f"MaxMemoryMB={offer.limits.memory}"] if isinstance(offer.limits.memory, int) else []


def _response_time(seconds: Optional[int]) -> int:
    return UNKNOWN_RESPONSE_TIME if seconds is None else seconds


class Glue1:
    def __init__(self, view: SiteView, config: Config) -> None:
        self._view = view
        self._config = config
        self._names = Naming(view, config)
        self._cluster = Id(config.ce.host)
        self._url = Id(str(information_service_url(config)))
        self._classes: dict[tuple[str, ...], list[str]] = {}

    def entries(self) -> Iterator[Entry]:
        for queue in self._view.queues:
            ce = self._ce(queue)
            yield ce
            yield from (self._vo_view(queue, vo, ce.dn) for vo in queue.vos)
        cluster = self._cluster_entry()
        yield cluster
        wanted = self._config.publish.hosts
        if wanted == "auto":
            wanted = sum(len(subcluster.hosts) for subcluster in self._view.subclusters) <= AUTO_HOST_LIMIT
        host_ids = self._names.hosts() if wanted else {}
        for subcluster in self._view.subclusters:
            subcluster_id = Id(f"{self._cluster}-{self._names.subclusters[subcluster.name]}")
            entry = self._subcluster(subcluster, subcluster_id, cluster.dn)
            yield entry
            key = Id(f"GlueSubClusterUniqueID={subcluster_id}")
            for host in subcluster.hosts if wanted else ():
                yield self._host(host, Id(host_ids[host.name]), key, entry.dn)

    def _entry(self, classes: tuple[str, str], name: str, value: Id, parent: str, attributes: Attributes) -> Entry:
        dn, rendered = make_entry(child_dn(name, value, parent), {name: value, **attributes}, ascii_text)
        shape = tuple(rendered)
        if shape not in self._classes:
            families = {next(filter(attribute.startswith, _FAMILIES), "") for attribute in shape} - {""}
            self._classes[shape] = [*classes, *sorted(families), "GlueKey", "GlueSchemaVersion"]
        version = {"GlueSchemaVersionMajor": ["1"], "GlueSchemaVersionMinor": ["3"]}
        return Entry(dn, {"objectClass": self._classes[shape], **rendered, **version})

    def _rules(self, vos: Sequence[str]) -> list[str]:
        further = [rule for vo in self._config.vos if vo.name in vos for rule in vo.rules]
        return [*(Id(f"VO:{self._names.vos[vo]}") for vo in vos), *further]

    def _ce(self, queue: QueueView) -> Entry:
        config, names = self._config, self._names
        ce = names.ce(queue.name)
        has_gateway = names.gateway.implementation is not None
        reference = names.scaling_reference(queue)
        shares = [f"Share={names.vos[vo.name]}:{vo.share}" for vo in config.vos if vo.share and vo.name in queue.vos]
        attributes: Attributes = {
            "GlueCEName": queue.name,
            "GlueCEHostingCluster": self._cluster,
            "GlueCEImplementationName": names.gateway.implementation,
            "GlueCEImplementationVersion": config.ce.version,
            "GlueCECapability": [
                *([f"CPUScalingReferenceSI00={reference}"] if reference else []),
                *memory_capability(queue.offer),
                *shares,
                PROVIDER_MARK,
            ],
            "GlueCEAccessControlBaseRule": [*self._rules(list(queue.vos)), *config.queues.override(queue.name).rules],
            "GlueCEInfoHostName": config.ce.host,
            "GlueCEInfoGatekeeperPort": names.ce_port if has_gateway else None,
            "GlueCEInfoJobManager": names.lrms,
            "GlueCEInfoLRMSType": self._view.product,
            "GlueCEInfoLRMSVersion": self._view.version,
            **dynamic_attributes(queue.offer, queue, config.publish.undefined),
            "GlueForeignKey": Id(f"GlueClusterUniqueID={self._cluster}"),
            "GlueInformationServiceURL": self._url,
        }
        return self._entry(("GlueCETop", "GlueCE"), "GlueCEUniqueID", ce, config.publish.base_dn, attributes)

    def _vo_view(self, queue: QueueView, vo: str, parent: str) -> Entry:
        offer = queue.vos[vo]
        differs = offer.limits.memory != queue.offer.limits.memory
        attributes: Attributes = {
            "GlueCEAccessControlBaseRule": self._rules([vo]),
            "GlueCECapability": memory_capability(offer) if differs else None,
            **dynamic_attributes(offer, queue, self._config.publish.undefined),
            "GlueChunkKey": Id(f"GlueCEUniqueID={self._names.ce(queue.name)}"),
        }
        return self._entry(
            ("GlueCETop", "GlueVOView"), "GlueVOViewLocalID", Id(self._names.vos[vo]), parent, attributes
        )

    def _cluster_entry(self) -> Entry:
        ces = [self._names.ce(queue.name) for queue in self._view.queues]
        site = [f"GlueSiteUniqueID={self._config.site_name}"] if self._config.site_name else []
        attributes: Attributes = {
            "GlueClusterName": self._cluster,  # APEL finds benchmarks only if the name is the ID
            "GlueClusterService": ces,
            "GlueForeignKey": [*site, *(Id(f"GlueCEUniqueID={ce}") for ce in ces)],
            "GlueInformationServiceURL": self._url,
        }
        base = self._config.publish.base_dn
        return self._entry(("GlueClusterTop", "GlueCluster"), "GlueClusterUniqueID", self._cluster, base, attributes)

    def _subcluster(self, subcluster: Subcluster, subcluster_id: Id, parent: str) -> Entry:
        facts, hardware = self._config.facts(subcluster.name), subcluster.hardware
        logical, physical = logical_cpus(subcluster), physical_cpus(subcluster, self._config)
        sf00 = facts.benchmarks.get("sf00")
        attributes: Attributes = {
            "GlueSubClusterName": subcluster.name,
            "GlueSubClusterPhysicalCPUs": physical,
            "GlueSubClusterLogicalCPUs": logical,
            "GlueHostArchitecturePlatformType": facts.cpu_architecture or hardware.architecture,
            "GlueHostArchitectureSMPSize": hardware.logical_cpus,
            "GlueHostMainMemoryRAMSize": hardware.memory,
            "GlueHostMainMemoryVirtualSize": facts.virtual_memory_mb or hardware.virtual_memory,
            "GlueHostOperatingSystemName": facts.os_name,
            "GlueHostOperatingSystemRelease": facts.os_release,
            "GlueHostOperatingSystemVersion": facts.os_version,
            "GlueHostProcessorVendor": facts.cpu_vendor,
            "GlueHostProcessorModel": facts.cpu_model,
            "GlueHostProcessorClockSpeed": facts.cpu_clock_mhz,
            "GlueHostProcessorOtherDescription": _processor_description(logical, physical, facts),
            "GlueHostBenchmarkSI00": facts.si00,
            "GlueHostBenchmarkSF00": sf00 and round(sf00),
            "GlueHostNetworkAdapterInboundIP": facts.network_inbound,
            "GlueHostNetworkAdapterOutboundIP": facts.network_outbound,
            "GlueHostApplicationSoftwareRunTimeEnvironment": facts.software,
            "GlueChunkKey": Id(f"GlueClusterUniqueID={self._cluster}"),
            "GlueInformationServiceURL": self._url,
        }
        classes = ("GlueClusterTop", "GlueSubCluster")
        return self._entry(classes, "GlueSubClusterUniqueID", subcluster_id, parent, attributes)

    def _host(self, host: Host, host_id: Id, subcluster_key: Id, parent: str) -> Entry:
        hardware = host.hardware
        attributes: Attributes = {
            "GlueHostName": host.name,
            "GlueHostArchitecturePlatformType": hardware.architecture,
            "GlueHostArchitectureSMPSize": hardware.logical_cpus,
            "GlueHostMainMemoryRAMSize": hardware.memory,
            "GlueHostMainMemoryRAMAvailable": host.free_memory
            and min(host.free_memory, hardware.memory or host.free_memory),
            "GlueHostMainMemoryVirtualSize": hardware.virtual_memory,
        }
        for minutes, load in zip((1, 5, 15), host.load):
            if load is not None:
                for template in _LOAD_NAMES[self._config.publish.load_names]:
                    suffix = template.format(minutes)
                    attributes[f"GlueHostSMPLoad{suffix}"] = round(load * 100)
                    if hardware.logical_cpus:
                        attributes[f"GlueHostProcessorLoad{suffix}"] = round(load * 100 / hardware.logical_cpus)
        attributes.update(GlueChunkKey=subcluster_key, GlueInformationServiceURL=self._url)
        return self._entry(("GlueClusterTop", "GlueHost"), "GlueHostUniqueID", host_id, parent, attributes)


def _processor_description(logical: Optional[int], physical: Optional[int], facts: NodeFacts) -> str:
    # Readers expect Cores x PhysicalCPUs = LogicalCPUs.
    parts = [f"Cores={round(logical / physical, 2):g}"] if logical and physical else []
    if "hep-spec06" in facts.benchmarks:
        parts.append(f"Benchmark={facts.benchmarks['hep-spec06']:g}-HEP-SPEC06")
    return ",".join(parts)
