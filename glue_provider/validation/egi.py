"""The further demands of EGI's profile, with today's schedulers, systems and benchmarks accepted."""

import difflib
import re
import time
from collections.abc import Collection, Iterator
from functools import partial
from typing import Optional

from glue_provider.glue.values import LARGEST_INTEGER, means_no_limit
from glue_provider.validation.entity import Entity
from glue_provider.validation.findings import Problem
from glue_provider.validation.relations import CREATED, VALIDITY, Relation, at_most
from glue_provider.validation.values import Complaints, Rule, one_of, shaped, timestamp

# By class. An attribute's name is the class's and one of these endings.
_REQUIRED = {
    "GlueCE": "Name ImplementationName ImplementationVersion Capability AccessControlBaseRule StateTotalJobs",
    "GlueSubCluster": "Name PhysicalCPUs LogicalCPUs",
    "GlueHostMainMemory": "RAMSize VirtualSize",
    "GlueHostNetworkAdapter": "InboundIP OutboundIP",
    "GlueHostArchitecture": "PlatformType SMPSize",
    "GlueHostBenchmark": "SI00 SF00",
    "GLUE2Endpoint": "ImplementationName ImplementationVersion",
    "GLUE2Manager": "ProductVersion",
    "GLUE2ComputingManager": "TotalPhysicalCPUs TotalLogicalCPUs",
    "GLUE2ExecutionEnvironment": "OSName OSVersion VirtualMemorySize CPUTimeScalingFactor WallTimeScalingFactor",
    "GLUE2ComputingShare": (
        "DefaultWallTime DefaultCPUTime MaxSlotsPerJob MaxMainMemory GuaranteedMainMemory MaxVirtualMemory "
        "GuaranteedVirtualMemory EstimatedAverageWaitingTime EstimatedWorstWaitingTime FreeSlots UsedSlots"
    ),
}
_RECOMMENDED = {
    "GLUE2Entity": "CreationTime",
    "GLUE2ComputingService": "TotalJobs RunningJobs WaitingJobs",
    "GLUE2ComputingShare": "MaxWallTime MaxCPUTime MaxTotalJobs MaxRunningJobs TotalJobs RunningJobs WaitingJobs",
}

# By class: a key that some other entry must have to it, and what that entry is.
COMPANIONS = {
    "GLUE2Share": {"GLUE2MappingPolicyShareForeignKey": "GLUE2MappingPolicy"},
    "GLUE2Endpoint": {"GLUE2AccessPolicyEndpointForeignKey": "GLUE2AccessPolicy"},
    "GLUE2ComputingService": {"GLUE2ManagerServiceForeignKey": "GLUE2ComputingManager"},
    "GLUE2StorageService": {"GLUE2ManagerServiceForeignKey": "GLUE2StorageManager"},
    "GLUE2ComputingManager": {"GLUE2ResourceManagerForeignKey": "GLUE2ExecutionEnvironment"},
    "GLUE2AdminDomain": {
        "GLUE2LocationDomainForeignKey": "GLUE2Location",
        "GLUE2ContactDomainForeignKey": "GLUE2Contact",
    },
}


def missing_attributes(classes: Collection[str], names: Collection[str]) -> Iterator[Problem]:
    tables = ((_REQUIRED, "egi-missing-attribute", "requires"), (_RECOMMENDED, "egi-recommended", "recommends"))
    for table, code, verb in tables:
        for owner, endings in table.items():
            for name in (owner + ending for ending in endings.split() if owner in classes):
                if name not in names:
                    yield Problem(code, f"EGI {verb} {name} on a {owner}; add it", name)


def _within(lowest: int, highest: int, code: str = "egi-implausible") -> Rule:
    def rule(_name: str, _value: str, number: Optional[int]) -> Complaints:
        if number is not None and not lowest <= number <= highest and not means_no_limit(number):
            yield code, f", outside {lowest:,} to {highest:,}; check the figure and its unit"

    return rule


def _not_zero(_name: str, _value: str, number: Optional[int]) -> Complaints:
    if number == 0:
        yield "egi-value", ", so no job can run; for no limit, leave it out"


def _near_miss(_name: str, value: str, _number: Optional[int]) -> Complaints:
    """The registry is open, so only a slip in one of the usual names can be told."""
    for known in _USUAL_TYPES if value not in _USUAL_TYPES else ():
        if difflib.SequenceMatcher(None, value.lower()[:100], known.lower()).ratio() > 0.92:
            yield "egi-value", f"; did you mean '{known}'?"


_USUAL_TYPES = (
    "org.glite.ce.CREAM", "org.nordugrid.arex", "org.nordugrid.gridftpjob", "org.opensciencegrid.htcondorce",
    "org.globus.gram", "org.ogf.glue.emies.activitycreation",
)  # fmt: skip
_listed = partial(one_of, code="egi-value")
_BATCH_SYSTEMS = (
    "slurm pbs pbspro openpbs torque torquemaui lsf openlava condor htcondor sge sungridengine ge uge loadleveler bqs "
    "edges fork boinc oar"
)
_SYSTEMS = (
    "AlmaLinux Rocky RockyLinux CentOS CentOSStream RedHat RHEL RedHatEnterprise RedHatEnterpriseLinux "
    "RedHatEnterpriseServer RedHatEnterpriseAS OracleLinux Scientific ScientificLinux ScientificSL ScientificCERNSLC "
    "ScientificFermi Fedora FedoraCore Debian Ubuntu SUSE SLES openSUSE Gentoo Slackware Mandrake AIX Leopard"
)
_SHORT_TYPES = (
    "other|srm|bdii_site|bdii_top|myproxy|vobox|x?rootd?|web-?dav|davs?|https?|ldap|gsiftp|gridftp|(gsi)?dcap|nfs|occi"
    "|cdmi|iaas|lcg-[a-z-]+|data-location-interface|local-data-location-interface|msg[.a-z-]+"
)
_TERABYTES_IN_MB = 1 << 20
_RULES: dict[str, Rule] = {
    r"GlueCEInfoLRMSType": _listed(_BATCH_SYSTEMS),
    r"GLUE2ExecutionEnvironmentPlatform": _listed(
        "amd64 x86_64 i386 i686 aarch64 arm64 itanium powerpc ppc64 ppc64le riscv64 sparc", exact=True
    ),
    r"GLUE2ExecutionEnvironmentOSFamily": _listed("linux macosx solaris windows", exact=True),
    r"GLUE2ExecutionEnvironmentOSName": _listed(_SYSTEMS),
    r"GLUE2BenchmarkType": _listed("hepscore23 hep-spec06 specint2000 specfp2000 cint2006 cfp2006 linpack bogomips"),
    r"GLUE2PolicyScheme": _listed("basic gacl org.glite.standard", exact=True),
    r"GLUE2ServiceType|GLUE2EndpointInterfaceName": shaped(
        rf"(?i)(org|eu|com|net|edu|gov|int|io|[a-z]{{2}}|emi|ogf)\.[\w.-]+|{_SHORT_TYPES}",
        "a registered name, such as org.nordugrid.arex",
        "egi-value",
    ),
    r"GLUE2(ServiceType|EndpointInterfaceName)": _near_miss,
    r"GLUE2[A-Za-z]+ID": shaped(r"[^_].*", "an ID that does not start with _; is a host name missing?", "egi-value"),
    r"Glue(CE|Host|SubCluster)(?!Host(Local|Remote|File|Storage)).*": _within(-(2**31), LARGEST_INTEGER, "egi-value"),
    r"GLUE2ComputingShareMax(TotalJobs|UserRunningJobs|SlotsPerJob)": _not_zero,
    r"GLUE2ComputingShareMaxMainMemory": _within(100, 64 * _TERABYTES_IN_MB, "egi-value"),
    r"GLUE2Computing.*(Jobs|Slots|WaitingTime)": _within(0, 999_999),
    r"GLUE2ComputingManagerTotal(PhysicalCPUs|LogicalCPUs|Slots)|GLUE2.*TotalInstances": _within(1, 10_000_000),
    r"GLUE2ExecutionEnvironmentPhysicalCPUs": _within(1, 10),
    r"GLUE2ExecutionEnvironmentLogicalCPUs": _within(1, 999),
    r"GLUE2ExecutionEnvironmentCPUClockSpeed": _within(100, 10_000),
    r"GLUE2ExecutionEnvironment(Main|Virtual)MemorySize": _within(100, 64 * _TERABYTES_IN_MB),
}


def rules_for(name: str) -> Iterator[Rule]:
    return (rule for pattern, rule in _RULES.items() if re.fullmatch(pattern, name))


def _shares(name: str) -> Relation:
    def check(entity: Entity) -> Optional[Problem]:
        shares = [value[6:].rpartition(":") for value in entity.all(name) if value.startswith("Share=")]
        if not all(vo and re.fullmatch(r"\d{1,3}(\.\d+)?", percent) for vo, _, percent in shares):
            return entity.problem("egi-share", name, "write each share as Share=VO:PERCENT, from 0 to 100")
        if len({vo for vo, _, _ in shares}) < len(shares):
            return entity.problem("egi-share", name, "a VO has more than one Share=; keep one")
        total = round(sum(float(percent) for _, _, percent in shares), 6)
        return (
            entity.problem("egi-share", name, f"the shares add up to {total:g}; keep to 100") if total > 100 else None
        )

    return Relation((name,), check)


def _aged(entity: Entity) -> Optional[Problem]:
    created = timestamp(entity.first(CREATED))
    if created is None or time.time() - created < 2 * 365 * 86400:
        return None
    return entity.problem("egi-stale", CREATED, f"the entry dates from {entity.first(CREATED)}; generate it again")


def _undated(entity: Entity) -> Optional[Problem]:
    if CREATED in entity.positions or not entity.classes:
        return None
    return entity.problem("egi-stale", VALIDITY, f"{VALIDITY} says nothing without {CREATED}; add that")


_consistent = partial(at_most, code="egi-inconsistent", advice="correct one of them")
RELATIONS = (
    _consistent("GLUE2ComputingShareMax", "RunningJobs", "TotalJobs"),
    _consistent("GLUE2ComputingShareMax", "WaitingJobs", "TotalJobs"),
    _consistent("GLUE2ComputingShareMax", "UserRunningJobs", "RunningJobs"),
    _consistent("GLUE2ComputingShare", "GuaranteedMainMemory", "MaxMainMemory"),
    _consistent("GLUE2ComputingShare", "GuaranteedVirtualMemory", "MaxVirtualMemory"),
    _consistent("GLUE2ComputingShareMax", "MainMemory", "VirtualMemory"),
    _consistent("GLUE2ComputingShareGuaranteed", "MainMemory", "VirtualMemory"),
    _consistent("GLUE2ExecutionEnvironment", "MainMemorySize", "VirtualMemorySize"),
    _consistent("GLUE2ExecutionEnvironment", "PhysicalCPUs", "LogicalCPUs"),
    _consistent("GLUE2ComputingManagerTotal", "PhysicalCPUs", "LogicalCPUs"),
    _consistent("GLUE2ComputingManagerTotal", "Slots", "LogicalCPUs", factor=2),
    _consistent("GLUE2ComputingManager", "SlotsUsedByGridJobs", "TotalSlots"),
    _consistent("GLUE2ComputingManager", "SlotsUsedByLocalJobs", "TotalSlots"),
    _shares("GLUE2EntityOtherInfo"),
    _shares("GlueCECapability"),
    Relation((CREATED,), _aged),
    Relation((VALIDITY,), _undated),
)
