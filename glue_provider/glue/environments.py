"""The GLUE 2 attributes that describe nodes: those of an ExecutionEnvironment, and the totals of the manager."""

from collections.abc import Sequence
from typing import Optional

from glue_provider.common.figures import total
from glue_provider.config import Config, NodeFacts
from glue_provider.glue.naming import logical_cpus, physical_cpus
from glue_provider.glue.values import UNDEFINED_BOOLEAN, UNDEFINED_NUMBER, UNDEFINED_TEXT, Attributes, prefixed
from glue_provider.site.time_scaling import TimeScaling
from glue_provider.site.view import HostView, SiteView, Subcluster

_PLATFORMS = {"x86_64": "amd64", "i486": "i386", "i586": "i386", "i686": "i386", "arm64": "aarch64"}
_NEVER_SCALE_TIME = ("slurm", "htcondor")  # PBS and LSF can, in files on the nodes that we do not see


def environment(subcluster: Subcluster, facts: NodeFacts, product: str, fastest: TimeScaling) -> Attributes:
    hardware, hosts = subcluster.hardware, subcluster.hosts
    architecture = (facts.cpu_architecture or hardware.architecture or "").lower()
    sockets = (facts.cpu_sockets or hardware.sockets) if hardware.logical_cpus else None
    states_known = hosts[0].in_service is not None
    in_service = [host for host in hosts if host.in_service]
    usual_scaling = 1 if product in _NEVER_SCALE_TIME else None
    return prefixed(
        "GLUE2ExecutionEnvironment",
        Platform=_PLATFORMS.get(architecture, architecture) or UNDEFINED_TEXT,
        TotalInstances=len(hosts),
        UsedInstances=_full_nodes(hosts),
        UnavailableInstances=len(hosts) - len(in_service) if states_known else None,
        PhysicalCPUs=sockets,
        LogicalCPUs=hardware.logical_cpus,
        CPUMultiplicity=_multiplicity(sockets, hardware.logical_cpus),
        CPUVendor=facts.cpu_vendor,
        CPUModel=facts.cpu_model,
        CPUClockSpeed=facts.cpu_clock_mhz,
        CPUTimeScalingFactor=_relative(facts.time_scaling_cpu or usual_scaling, fastest.cpu),
        WallTimeScalingFactor=_relative(facts.time_scaling_wall or usual_scaling, fastest.wall),
        MainMemorySize=hardware.memory or UNDEFINED_NUMBER,
        VirtualMemorySize=facts.virtual_memory(hardware),
        OSFamily=facts.os_family or hardware.os_family or UNDEFINED_TEXT,
        OSName=facts.os_name,
        OSVersion=facts.os_release,
        ConnectivityIn=UNDEFINED_BOOLEAN if facts.network_inbound is None else facts.network_inbound,
        ConnectivityOut=UNDEFINED_BOOLEAN if facts.network_outbound is None else facts.network_outbound,
    )


def _full_nodes(hosts: Sequence[HostView]) -> Optional[int]:
    """Those in service whose jobs leave no slot for another."""
    if any(host.free_slots is None for host in hosts):
        return None
    return len([host for host in hosts if host.in_service and host.busy and not host.free_slots])


def _relative(factor: Optional[float], of_fastest: float) -> Optional[str]:
    """The published times are those of the fastest nodes, so their factor is 1."""
    return None if factor is None else f"{factor / of_fastest:g}"


def gpu_info(subcluster: Subcluster) -> list[str]:
    """The GPUs of one node, and the free GPUs of all nodes. The stock schema has no attributes for them."""
    hardware = subcluster.hardware
    if not hardware.gpus:
        return []
    info = [f"GPUs={hardware.gpus}", *(f"GPUModel={model}:{number}" for model, number in hardware.gpu_models)]
    free = total(host.free_gpus for host in subcluster.hosts)
    return info if free is None else [*info, f"FreeGPUs={free}"]


def totals(view: SiteView, config: Config) -> Attributes:
    seen = [subcluster for subcluster in view.subclusters if subcluster.hardware.logical_cpus]
    return prefixed(
        "GLUE2ComputingManager",
        TotalPhysicalCPUs=total(physical_cpus(subcluster, config) for subcluster in seen) or None,
        TotalLogicalCPUs=sum(logical_cpus(subcluster) or 0 for subcluster in seen) or None,
        TotalSlots=total(host.working_slots for subcluster in view.subclusters for host in subcluster.hosts),
        SlotsUsedByGridJobs=view.vo_slots,
        SlotsUsedByLocalJobs=view.local_slots,
        Homogeneous=len(seen) == 1 if seen else None,
    )


def total_gpu_info(view: SiteView) -> list[str]:
    gpus = sum(host.hardware.gpus or 0 for subcluster in view.subclusters for host in subcluster.hosts)
    return [f"TotalGPUs={gpus}"] if gpus else []


def _multiplicity(sockets: Optional[int], logical: Optional[int]) -> Optional[str]:
    if not sockets or not logical:
        return None
    return f"{'multi' if sockets > 1 else 'single'}cpu-{'multi' if logical > sockets else 'single'}core"
