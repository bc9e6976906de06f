"""What EGI asks of one value."""

import difflib
import re
from functools import partial
from typing import Optional

from glue_provider.glue.values import LARGEST_INTEGER, means_no_limit
from glue_provider.validation.egi import fields
from glue_provider.validation.rules import Complaint, Rule, Value, one_of, shaped
from glue_provider.validation.values import ACCESS_RULE

# grid-admin@example.org
_MAIL_ADDRESS = re.compile(r"[\w!#$%&'*+/=^`{|}~.-]+@([A-Za-z0-9-]+\.)+[A-Za-z0-9-]{2,}")
# https://helpdesk.example.org or tel:+41-22-000
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S+")


def _within(lowest: int, highest: int, code: str = "egi-implausible") -> Rule:
    def rule(value: Value) -> Optional[Complaint]:
        if value.number is None or lowest <= value.number <= highest or means_no_limit(value.number):
            return None
        return Complaint(code, f", which is not between {lowest:,} and {highest:,}; check the number and its unit")

    return rule


def _not_zero(value: Value) -> Optional[Complaint]:
    if value.number != 0:
        return None
    return Complaint("egi-value", ", so no job can run; if there is no limit, leave the attribute out")


def _near_miss(value: Value) -> Optional[Complaint]:
    """The registry is open, so only a typing mistake in one of the usual names can be told."""
    if value.text in _USUAL_TYPES:
        return None
    for known in _USUAL_TYPES:
        if difflib.SequenceMatcher(None, value.text.lower()[:100], known.lower()).ratio() > 0.92:
            return Complaint("egi-value", f"; did you mean '{known}'?")
    return None


def _mail_addresses(value: Value) -> Optional[Complaint]:
    scheme, _, rest = value.text.partition(":")
    recipients, _, _ = rest.partition("?")  # mailto:a@example.org,b@example.org?subject=Help
    addresses = [address.strip() for address in recipients.split(",")]
    if scheme.lower() != "mailto" or not all(map(_MAIL_ADDRESS.fullmatch, addresses)):
        return Complaint("egi-value", ", but must be a mail address such as mailto:grid-admin@example.org")
    if any(address.startswith("root@") for address in addresses):
        return Complaint(
            "egi-value", ", but EGI does not accept root as a contact; give a person's or a team's address"
        )
    return None


def _contact(value: Value) -> Optional[Complaint]:
    if value.text.lower().startswith("mailto:"):
        return _mail_addresses(value)
    if _URI.fullmatch(value.text.strip()):
        return None
    return Complaint("egi-value", ", but must be a URI such as mailto:grid-admin@example.org")


_USUAL_TYPES = (
    "org.glite.ce.CREAM", "org.nordugrid.arex", "org.nordugrid.gridftpjob", "org.opensciencegrid.htcondorce",
    "org.globus.gram", "org.ogf.glue.emies.activitycreation",
)  # fmt: skip
_listed = partial(one_of, code="egi-value")
_shaped = partial(shaped, code="egi-value")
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
_url = _shaped(fields.URL, "a URL such as https://www.example.org")
_TERABYTES_IN_MB = 1 << 20
RULES: dict[str, Rule] = {
    r"GlueHostProcessorOtherDescription": fields.processor_description,
    r"GlueSiteOtherInfo": _shaped(r"[^=]+=.*", "a name and a value, as in GRID=EGI"),
    r"Glue(CE|SA)Capability|GlueSiteOtherInfo|GLUE2EntityOtherInfo": fields.known_field,
    r"GlueSite(Email|UserSupport|SysAdmin|Security)Contact": _mail_addresses,
    r"GLUE2ContactDetail": _contact,
    r"GlueSiteWeb|GlueService(Endpoint|Semantics)|GlueSE(Control|Access)ProtocolEndpoint": _url,
    r"GLUE2(DomainWWW|ServiceStatusInfo|Endpoint(WSDL|Semantics)|ApplicationEnvironmentRepository)": _url,
    r"GlueServiceStartTime": _shaped(
        r"\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-6]\d(Z|[-+]\d\d:\d\d)?", "a time such as 2026-01-31T23:59:59Z"
    ),
    r"Glue(SA|VOInfo|Service)AccessControlBaseRule": _shaped(ACCESS_RULE, "a rule such as VO:atlas or VOMS:/atlas/it"),
    r"GlueHostApplicationSoftwareRunTimeEnvironment": _shaped(r"\S+", "one tag without spaces"),
    r"GlueSEArchitecture": _listed("disk tape multidisk other"),
    r"GlueSAType": _listed("permanent durable volatile other"),
    r"GLUE2ContactType": _listed("general security sysadmin usersupport"),
    r"GlueCEInfoLRMSType": _listed(_BATCH_SYSTEMS),
    r"GLUE2ExecutionEnvironmentPlatform": _listed(
        "amd64 x86_64 i386 i686 aarch64 arm64 itanium powerpc ppc64 ppc64le riscv64 sparc", exact=True
    ),
    r"GLUE2ExecutionEnvironmentOSFamily": _listed("linux macosx solaris windows", exact=True),
    r"GLUE2ExecutionEnvironmentOSName": _listed(_SYSTEMS),
    r"GLUE2BenchmarkType": _listed("hepscore23 hep-spec06 specint2000 specfp2000 cint2006 cfp2006 linpack bogomips"),
    r"GLUE2ComputingShareSchedulingPolicy": _listed("fairshare fifo random", exact=True),
    r"GLUE2PolicyScheme": _listed("basic gacl org.glite.standard", exact=True),
    r"GLUE2ServiceType|GLUE2EndpointInterfaceName": _shaped(
        rf"(?i)(org|eu|com|net|edu|gov|int|io|[a-z]{{2}}|emi|ogf)\.[\w.-]+|{_SHORT_TYPES}",
        "a registered name, such as org.nordugrid.arex",
    ),
    r"GLUE2(ServiceType|EndpointInterfaceName)": _near_miss,
    r"GLUE2[A-Za-z]+ID": _shaped(r"[^_].*", "an ID that does not start with _; a host name may be missing"),
    r"Glue(CE|Host|SubCluster)(?!Host(Local|Remote|File|Storage)).*": _within(-(2**31), LARGEST_INTEGER, "egi-value"),
    r"GLUE2ComputingShareMax(TotalJobs|UserRunningJobs|SlotsPerJob)": _not_zero,
    r"GLUE2ComputingShareMaxMainMemory": _within(100, 64 * _TERABYTES_IN_MB, "egi-value"),
    r"GLUE2Computing.*(Jobs|Slots|WaitingTime)": _within(0, 999_999),
    r"GLUE2ComputingManagerTotal(Physical|Logical)CPUs|GLUE2.*TotalInstances": _within(1, 10_000_000),
    r"GLUE2ExecutionEnvironmentPhysicalCPUs": _within(1, 10),
    r"GLUE2ExecutionEnvironmentLogicalCPUs": _within(1, 999),
    r"GLUE2ExecutionEnvironmentCPUClockSpeed": _within(100, 10_000),
    r"GLUE2ExecutionEnvironment(Main|Virtual)MemorySize": _within(100, 64 * _TERABYTES_IN_MB),
}
