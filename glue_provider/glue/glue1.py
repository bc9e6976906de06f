"""GLUE 1.3: CE, VOView, Cluster, SubCluster and Host."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from glue_provider.common.figures import total
from glue_provider.config import Ce, Config, NodeFacts
from glue_provider.glue.gateways import GATEWAYS, contact_string, submission_port
from glue_provider.glue.naming import Naming, information_service_url, logical_cpus, physical_cpus
from glue_provider.glue.values import (
    LARGEST_INTEGER,
    PROVIDER_MARK,
    UNKNOWN_RESPONSE_TIME,
    UNKNOWN_WAITING_JOBS,
    Attributes,
    Fields,
    Id,
    Rendered,
    ascii_text,
    field_values,
    queue_gpu_info,
    render,
)
from glue_provider.ldif.dn import child_dn
from glue_provider.ldif.entry import Entry
from glue_provider.model import UNKNOWN, Hardware, Limit, Limits, first_number
from glue_provider.site.gateways import GatewayView
from glue_provider.site.view import HostView, Offer, QueueView, Subcluster

AUTO_HOST_LIMIT = 2000  # a stock BDII's database can be full at 5,800 hosts

_SCHEMA_VERSION = {"GlueSchemaVersionMajor": ["1"], "GlueSchemaVersionMinor": ["3"]}
_LOAD_NAMES = {"last": ("Last{}Min",), "min": ("Min{}",), "both": ("Last{}Min", "Min{}")}
# An entry gets each of these auxiliary classes if it has an attribute whose name starts so. Longer names come first.
_FAMILIES = (
    "GlueCEAccessControlBase", "GlueCEInfo", "GlueCEPolicy", "GlueCEState", "GlueHostApplicationSoftware",
    "GlueHostArchitecture", "GlueHostBenchmark", "GlueHostMainMemory", "GlueHostNetworkAdapter",
    "GlueHostOperatingSystem", "GlueHostProcessorLoadMin", "GlueHostProcessorLoad", "GlueHostProcessor",
    "GlueHostSMPLoadMin", "GlueHostSMPLoad", "GlueInformationService",
)  # fmt: skip


def state_attributes(offer: Offer, free_cpus: int) -> Attributes:
    running, waiting = offer.jobs.running, total([offer.jobs.waiting, offer.jobs.in_gateway or 0])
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
    """The state and policy of a CE or a VOView. None marks an attribute that must not be published."""
    return _own_attributes(offer, queue) | _policy_attributes(offer.limits, queue, undefined)


def _own_attributes(offer: Offer, queue: QueueView) -> Attributes:
    """Those that do not follow from the limits alone."""
    most = offer.limits.running_jobs
    # Some people can be exempt from the limit, and the free slots are then theirs.
    assigned = min(queue.slots, max(most, offer.free_slots or 0)) if isinstance(most, int) else queue.slots
    return {**state_attributes(offer, queue.free_cpus), "GlueCEPolicyAssignedJobSlots": assigned}


def _policy_attributes(limits: Limits, queue: QueueView, undefined: int) -> Attributes:
    def policy(limit: Limit, unit: int = 1) -> Optional[int]:
        if limit is UNKNOWN:
            return None
        return limit // unit if isinstance(limit, int) and limit // unit < LARGEST_INTEGER else undefined

    return {
        "GlueCEInfoTotalCPUs": queue.total_cpus,
        "GlueCEPolicyMaxWallClockTime": policy(limits.default_wall_time, 60),
        "GlueCEPolicyMaxObtainableWallClockTime": policy(limits.wall_time, 60),
        "GlueCEPolicyMaxCPUTime": policy(limits.default_cpu_time, 60),
        "GlueCEPolicyMaxObtainableCPUTime": policy(limits.cpu_time, 60),
        "GlueCEPolicyMaxRunningJobs": policy(limits.running_jobs),
        "GlueCEPolicyMaxWaitingJobs": policy(limits.waiting_jobs),
        "GlueCEPolicyMaxTotalJobs": policy(limits.total_jobs),
        "GlueCEPolicyMaxSlotsPerJob": policy(limits.job_slots),
        "GlueCEPolicyPriority": undefined if queue.priority is None else queue.priority,
        "GlueCEPolicyPreemption": None if queue.preemptable is None else int(queue.preemptable),
    }


def memory_info(offer: Offer) -> Fields:
    return {"MaxMemoryMB": first_number(offer.limits.memory)}


def _response_time(seconds: Optional[int]) -> int:
    return UNKNOWN_RESPONSE_TIME if seconds is None else seconds


class Glue1:
    def __init__(self, gateways: Sequence[GatewayView], config: Config) -> None:
        self._gateways = gateways
        self._view = gateways[0].site
        self._config = config
        self._names = Naming(self._view, config)
        self._cluster = Id(config.ce.host)
        self._url = Id(str(information_service_url(config)))
        self._vo_rules = {vo.name: [Id(f"VO:{self._names.vos[vo.name]}"), *vo.rules] for vo in config.vos}
        self._classes: dict[tuple[str, ...], list[str]] = {}  # by the attributes that an entry has

    def entries(self) -> Iterator[Entry]:
        for gateway in self._gateways:
            for queue in gateway.view.queues:
                ce_id = self._names.ce_id(gateway.ce, queue.name)
                entry = self._ce(gateway.ce, queue, ce_id)
                yield entry
                yield from self._vo_views(queue, ce_id, entry.dn)
        cluster = self._cluster_entry()
        yield cluster
        host_ids = self._names.hosts() if self._publishes_hosts() else {}
        for subcluster in self._view.subclusters:
            subcluster_id = Id(f"{self._cluster}-{self._names.subclusters[subcluster.name]}")
            entry = self._subcluster(subcluster, subcluster_id, cluster.dn)
            yield entry
            if host_ids:
                yield from self._hosts(subcluster, subcluster_id, host_ids, entry.dn)

    def _publishes_hosts(self) -> bool:
        if self._config.publish.hosts == "auto":
            return sum(len(subcluster.hosts) for subcluster in self._view.subclusters) <= AUTO_HOST_LIMIT
        return bool(self._config.publish.hosts)

    def _entry(self, classes: tuple[str, str], name: str, entity_id: Id, parent: str, attributes: Rendered) -> Entry:
        names = (name, *attributes)
        if names not in self._classes:
            families = {next(filter(attribute.startswith, _FAMILIES), "") for attribute in names} - {""}
            self._classes[names] = [*classes, *sorted(families), "GlueKey", "GlueSchemaVersion"]
        head = {"objectClass": self._classes[names], name: [str(entity_id)]}
        return Entry(child_dn(name, entity_id, parent), {**head, **attributes, **_SCHEMA_VERSION})

    def _ce(self, ce: Ce, queue: QueueView, ce_id: Id) -> Entry:
        config, names = self._config, self._names
        pledges = [f"Share={names.vos[vo.name]}:{vo.share}" for vo in config.vos if vo.share and vo.name in queue.vos]
        vo_rules = [rule for vo in queue.vos for rule in self._vo_rules[vo]]
        attributes: Attributes = {
            "GlueCEName": queue.name,
            "GlueCEHostingCluster": self._cluster,
            "GlueCEImplementationName": GATEWAYS[ce.gateway].implementation,
            "GlueCEImplementationVersion": ce.version,
            "GlueCECapability": [
                *names.scaling_info(queue, ce),
                *field_values(memory_info(queue.offer) | queue_gpu_info(queue)),
                *pledges,
                PROVIDER_MARK,
            ],
            "GlueCEAccessControlBaseRule": [*vo_rules, *config.queues.override(queue.name).rules],
            "GlueCEInfoHostName": ce.host,
            "GlueCEInfoGatekeeperPort": submission_port(ce),
            "GlueCEInfoContactString": contact_string(ce, names.lrms),
            "GlueCEInfoJobManager": names.lrms,
            "GlueCEInfoLRMSType": "condor" if self._view.product == "htcondor" else self._view.product,
            "GlueCEInfoLRMSVersion": self._view.version,
            **dynamic_attributes(queue.offer, queue, config.publish.undefined),
            "GlueForeignKey": Id(f"GlueClusterUniqueID={self._cluster}"),
            "GlueInformationServiceURL": self._url,
        }
        base = config.publish.base_dn
        return self._entry(("GlueCETop", "GlueCE"), "GlueCEUniqueID", ce_id, base, _render(attributes))

    def _vo_views(self, queue: QueueView, ce_id: Id, parent: str) -> Iterator[Entry]:
        """Most VOs of a queue have the same limits, which are rendered once."""
        key = _render({"GlueChunkKey": Id(f"GlueCEUniqueID={ce_id}")})
        policies: dict[Limits, Rendered] = {}
        for vo, offer in queue.vos.items():
            limits = offer.limits
            if limits not in policies:
                policy = _policy_attributes(limits, queue, self._config.publish.undefined)
                if limits.memory != queue.offer.limits.memory:
                    policy["GlueCECapability"] = field_values(memory_info(offer))
                policies[limits] = _render(policy)
            own = {"GlueCEAccessControlBaseRule": self._vo_rules[vo], **_own_attributes(offer, queue)}
            attributes = {**_render(own), **policies[limits], **key}
            local_id = Id(self._names.vos[vo])
            yield self._entry(("GlueCETop", "GlueVOView"), "GlueVOViewLocalID", local_id, parent, attributes)

    def _cluster_entry(self) -> Entry:
        config = self._config
        ces = [self._names.ce_id(each.ce, queue.name) for each in self._gateways for queue in each.view.queues]
        site = [f"GlueSiteUniqueID={config.site_name}"] if config.site_name else []
        attributes: Attributes = {
            "GlueClusterName": self._cluster,  # APEL finds benchmarks only if the name is the ID
            "GlueClusterService": ces,
            "GlueForeignKey": [*site, *(Id(f"GlueCEUniqueID={ce}") for ce in ces)],
            "GlueInformationServiceURL": self._url,
        }
        classes, base = ("GlueClusterTop", "GlueCluster"), config.publish.base_dn
        return self._entry(classes, "GlueClusterUniqueID", self._cluster, base, _render(attributes))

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
            "GlueHostMainMemoryVirtualSize": facts.virtual_memory(hardware),
            "GlueHostOperatingSystemName": facts.os_name,
            "GlueHostOperatingSystemRelease": facts.os_release,
            "GlueHostOperatingSystemVersion": facts.os_version,
            "GlueHostProcessorVendor": facts.cpu_vendor,
            "GlueHostProcessorModel": facts.cpu_model,
            "GlueHostProcessorClockSpeed": facts.cpu_clock_mhz,
            "GlueHostProcessorOtherDescription": _processor_description(logical, physical, facts),
            "GlueHostBenchmarkSI00": facts.si00,
            "GlueHostBenchmarkSF00": round(sf00) if sf00 else None,
            "GlueHostNetworkAdapterInboundIP": facts.network_inbound,
            "GlueHostNetworkAdapterOutboundIP": facts.network_outbound,
            "GlueHostApplicationSoftwareRunTimeEnvironment": facts.software,
            "GlueChunkKey": Id(f"GlueClusterUniqueID={self._cluster}"),
            "GlueInformationServiceURL": self._url,
        }
        classes = ("GlueClusterTop", "GlueSubCluster")
        return self._entry(classes, "GlueSubClusterUniqueID", subcluster_id, parent, _render(attributes))

    def _hosts(
        self, subcluster: Subcluster, subcluster_id: Id, host_ids: Mapping[str, str], parent: str
    ) -> Iterator[Entry]:
        """What the hosts have in common is rendered once."""
        facts = self._config.facts(subcluster.name)
        kinds = {host.hardware for host in subcluster.hosts}
        of_kind = {hardware: _render(_host_hardware(hardware, facts)) for hardware in kinds}
        key = Id(f"GlueSubClusterUniqueID={subcluster_id}")
        links = _render({"GlueChunkKey": key, "GlueInformationServiceURL": self._url})
        for host in subcluster.hosts:
            name = _render({"GlueHostName": host.name})
            attributes = {**name, **of_kind[host.hardware], **_render(self._use(host)), **links}
            host_id = Id(host_ids[host.name])
            yield self._entry(("GlueClusterTop", "GlueHost"), "GlueHostUniqueID", host_id, parent, attributes)

    def _use(self, host: HostView) -> Attributes:
        attributes: Attributes = {}
        if host.free_memory is not None:
            memory = host.hardware.memory or host.free_memory
            attributes["GlueHostMainMemoryRAMAvailable"] = min(host.free_memory, memory)
        for minutes, load in zip((1, 5, 15), host.load):
            if load is None:
                continue
            for template in _LOAD_NAMES[self._config.publish.load_names]:
                ending = template.format(minutes)
                attributes[f"GlueHostSMPLoad{ending}"] = round(load * 100)
                if host.hardware.logical_cpus:
                    attributes[f"GlueHostProcessorLoad{ending}"] = round(load * 100 / host.hardware.logical_cpus)
        return attributes


def _render(attributes: Attributes) -> Rendered:
    return render(attributes, ascii_text)


def _host_hardware(hardware: Hardware, facts: NodeFacts) -> Attributes:
    attributes: Attributes = {}
    if hardware.logical_cpus or hardware.architecture:
        attributes["GlueHostArchitecturePlatformType"] = hardware.architecture or facts.cpu_architecture
        attributes["GlueHostArchitectureSMPSize"] = hardware.logical_cpus
    if hardware.memory:
        attributes["GlueHostMainMemoryRAMSize"] = hardware.memory
        attributes["GlueHostMainMemoryVirtualSize"] = hardware.virtual_memory or facts.virtual_memory(hardware)
    return attributes


def _processor_description(logical: Optional[int], physical: Optional[int], facts: NodeFacts) -> str:
    # Readers expect Cores x PhysicalCPUs = LogicalCPUs.
    parts = [f"Cores={round(logical / physical, 2):g}"] if logical and physical else []
    if "hep-spec06" in facts.benchmarks:
        parts.append(f"Benchmark={facts.benchmarks['hep-spec06']:g}-HEP-SPEC06")
    return ",".join(parts)
