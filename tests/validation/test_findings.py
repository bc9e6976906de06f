"""Each code is raised by its fault alone, and by nothing in a clean file."""

import re

import pytest

from glue_provider.validation.findings import CODES
from tests.support.command import ROOT
from tests.support.recordings import REFERENCE, WORKING
from tests.validation.samples import changed, codes, findings, glue1, glue2, without_entry

SHARE = "GLUE2ComputingShare"
IN_SHARE = f"{SHARE}ServingState: production\n"  # the line after this goes into the share
FAULTS = [
    (glue1, "+no colon here", "ldif-syntax"),
    (glue1, "GlueCEInfoHostName:: not base64!", "ldif-syntax"),
    (glue1, "GlueCEInfoHostName:< file:///no/such/file", "url-value"),
    (glue1, "GlueCEUniqueID: another", "rdn-mismatch"),
    (glue1, "+objectClass: GlueCEStat", "unknown-class"),
    (glue1, "+objectClass: GlueSETop", "class-structure"),
    (glue1, "+GlueCEStateRuningJobs: 1", "unknown-attribute"),
    (glue1, "+GlueHostSMPLoadLoad1Min: 1", "renamed-attribute"),
    (glue1, "+GlueClusterNumberOfNodes: 1", "refused-attribute"),
    (glue1, "+entryDN: o=grid", "operational-attribute"),
    (glue1, "+GlueSEName: x", "attribute-not-allowed"),
    (glue1, "-GlueSchemaVersionMinor", "missing-attribute"),
    (glue1, "+GlueCEName: other", "multiple-values"),
    (glue1, "+GlueCEAccessControlBaseRule: vo:ATLAS", "duplicate-value"),
    (glue1, "GlueCEInfoTotalCPUs: 0160", "value-syntax"),
    (glue1, "GlueHostNetworkAdapterInboundIP: false", "value-syntax"),
    (glue1, "GlueHostProcessorModel: Xeon®", "value-syntax"),
    (glue1, "GlueCEName: fqdn: x", "dn-in-value"),
    (glue1, "GlueCEName:: ZnFkbjogeA==", "dn-in-value"),
    (glue1, "+# the fqdn: of the CE", "dn-in-comment"),
    (glue1, "+objectClass: GlueHostSMPLoadMin", "add-on-schema"),
    (glue1, "GlueCEPolicyMaxTotalJobs: -2", "negative-policy"),
    (glue1, "GlueCEStateFreeCPUs: -1", "negative-number"),
    (glue2, f"{SHARE}MaxWallTime: -1", "negative-number"),
    (glue1, "-GlueInformationServiceURL", "missing-url"),
    (glue1, "GlueInformationServiceURL: ce.example.org:2170", "bad-url"),
    (glue1, "GlueInformationServiceURL: ldap://ce:2170/mds-vo-name=a b,o=grid", "bad-url"),
    (glue1, "GlueCEStateStatus: Open", "bad-enumeration"),
    (glue2, f"{SHARE}ServingState: Production", "bad-enumeration"),
    (glue1, "GlueCEAccessControlBaseRule: atlas", "bad-format"),
    (glue2, "GLUE2EntityCreationTime: 2026-13-01T00:00:00Z", "bad-format"),
    (glue2, "GLUE2PolicyUserDomainForeignKey: atlas ", "stray-space"),
    (glue1, "-GlueCEUniqueID", "rdn-missing"),
    (glue1, "GlueCEStateTotalJobs: 121", "wrong-sum"),
    (glue2, f"{SHARE}TotalJobs: 119", "wrong-sum"),
    (glue1, "GlueCEStateTotalJobs: 5 & -GlueCEStateWaitingJobs", "wrong-sum"),
    (glue2, f"{SHARE}FreeSlots: 161", "above-total"),
    (glue2, f"{SHARE}FreeSlots: 3 & {IN_SHARE}GLUE2EntityOtherInfo: ReferenceJobCPUs=8", "wrong-sum"),
    (glue2, f"{IN_SHARE}{SHARE}LocalRunningJobs: 101", "above-total"),
    (glue2, f"{IN_SHARE}{SHARE}FreeSlotsWithDuration: 8:1h", "bad-format"),
    (glue2, f"{IN_SHARE}{SHARE}SchedulingPolicy: backfill", "egi-value"),
    (glue2, f"{SHARE}MaxTotalCPUTime: 60", "limit-order"),
    (glue2, "+GLUE2EntityOtherInfo: ReferenceJobCPUs=0", "egi-value"),
    (glue1, "GlueClusterService: ce.example.org:8443/cream-pbs-gone", "dangling-key"),
    (glue1, "GlueInformationServiceURL: ldap://..../", "bad-url"),
    (glue2, "GLUE2PolicyRule: any VO", "bad-format"),
    (glue2, "GLUE2ServiceType: org.glite.ce.CRAEM", "egi-value"),
    (glue1, "GlueCEStateFreeCPUs: 161", "above-total"),
    (glue1, "GlueCEStateEstimatedResponseTime: 7201", "estimate-above-worst"),
    (glue2, f"{SHARE}EstimatedWorstWaitingTime: 1", "estimate-above-worst"),
    (glue2, f"{SHARE}DefaultWallTime: 172801", "limit-order"),
    (glue1, "GlueCEPolicyMaxRunningJobs: 99", "over-limit"),
    (glue1, "GlueCEStateWaitingJobs: 444444 & -GlueCEStateTotalJobs", "placeholder"),
    (glue1, "GlueCEStateEstimatedResponseTime: 2146660842", "placeholder"),
    (glue2, f"{SHARE}MaxWallTime: 999999999", "undefined-value"),
    (glue1, "GlueCEStateStatus: Unknown", "undefined-value"),
    (glue2, "GLUE2EntityCreationTime: 2020-01-01T00:00:00Z", "expired"),
    (glue2, "GLUE2EntityCreationTime: 2999-01-01T00:00:00Z", "future-time"),
    (glue1, "GlueForeignKey: GlueClusterUniqueID=elsewhere", "dangling-key"),
    (glue2, "GLUE2ShareServiceForeignKey: urn:ogf:ComputingManager:ce.example.org:slurm", "dangling-key"),
    (glue2, "GLUE2ShareServiceForeignKey: URN:ogf:ComputingService:ce.example.org:arex", "dangling-key"),
    (glue1, "-GlueCEImplementationName", "egi-missing-attribute"),
    (glue2, f"-{SHARE}FreeSlots", "egi-missing-attribute"),
    (glue2, f"-{SHARE}MaxTotalJobs", "egi-recommended"),
    (glue2, "GLUE2ExecutionEnvironmentPlatform: X86_64", "egi-value"),
    (glue2, f"{SHARE}MaxSlotsPerJob: 0", "egi-value"),
    (glue2, "GLUE2ComputingManagerTotalSlots: 321", "egi-inconsistent"),
    (glue1, "+GlueCECapability: Share=a:60 & +GlueCECapability: Share=b:41", "egi-share"),
    (glue2, "GLUE2ExecutionEnvironmentCPUClockSpeed: 2", "egi-implausible"),
    (glue2, "GLUE2EntityCreationTime: 2020-01-01T00:00:00Z & -GLUE2EntityValidity", "egi-stale"),
]
OF_WHOLE_FILES = {
    "unreadable": lambda: "",
    "bad-dn": lambda: glue1() + "\ndn: o=a,,o=b\nobjectClass: organization\no: a\n",
    "dn-spelling": lambda: glue1().replace("dn: GlueVOView", "DN: GlueVOView"),
    "duplicate-dn": lambda: f"{glue1()}\n" + glue1().split("\n\n")[1].replace("dn: Glue", "dn:  GLUE"),
    "no-access-rule": lambda: changed(glue1(), "-GlueCEAccessControlBaseRule").replace(
        "objectClass: GlueCEAccessControlBase\n", "", 1
    ),
    "missing-parent": lambda: glue1().replace("atlas,GlueCEUniqueID=ce", "atlas,GlueCEUniqueID=gone"),
    "duplicate-id": lambda: f"{glue2()}\n" + re.sub(",GLUE2ShareID=[^,]*", "", glue2().strip().split("\n\n")[-1]),
    "domain-mismatch": lambda: glue2().replace("=resource,", "=resource,GLUE2DomainID=OTHER,"),
    "egi-missing-entity": lambda: without_entry(glue2(), "GLUE2MappingPolicy"),
}


@pytest.mark.parametrize(("sample", "change", "code"), FAULTS)
def test_a_fault_in_one_line(sample, change, code):
    text, profile = changed(sample(), change), CODES[code].profile
    assert codes(text, "--profile", profile) == [code]
    assert codes(text, "--profile", profile, "--ignore", code) == []
    if profile != "schema":
        assert code not in codes(text, "--profile", "schema" if profile == "glue" else "glue")


@pytest.mark.parametrize("code", OF_WHOLE_FILES)
def test_a_fault_between_entries(code):
    assert codes(OF_WHOLE_FILES[code](), "--profile", CODES[code].profile) == [code]


def test_the_manual_lists_every_code():
    rows = [f"| `{name}` | {code.profile} | {code.severity} | {code.meaning} |" for name, code in CODES.items()]
    assert (ROOT / "docs" / "validate.md").read_text().splitlines()[-len(rows) :] == rows


def test_every_code_has_a_case():
    assert {code for _, _, code in FAULTS} | set(OF_WHOLE_FILES) == set(CODES)


@pytest.mark.parametrize(
    ("sample", "change"),
    [
        (glue1, "GlueCEPolicyMaxTotalJobs: -1 & GlueCEPolicyMaxRunningJobs: 999999999 & GlueCEPolicyPriority: -20"),
        (glue1, "GlueCEInfoLRMSType: slurm & GlueCEStateStatus: production"),
        (glue1, "GlueCEUniqueID: CE.example.org:8443/cream-pbs-grid"),
        (glue1, "GlueForeignKey: glueclusteruniqueid=CE.example.org"),
        (glue1, "GlueInformationServiceURL: ldaps://[2001:db8::1]:2170/o=a%20b??sub?(objectClass=*)"),
        (glue2, "GLUE2ExecutionEnvironmentOSName: AlmaLinux & GLUE2ExecutionEnvironmentPlatform: aarch64"),
        (glue2, "GLUE2BenchmarkType: hepscore23 & GLUE2ExecutionEnvironmentCPUModel: Xeon®"),
        (glue2, "+GLUE2PolicyRule: vo:ATLAS & GLUE2ComputingManagerSlotsUsedByGridJobs: 160"),
    ],
)
def test_no_false_alarm(sample, change):
    assert findings(changed(sample(), change), "--profile", "egi") == []


def test_the_references():
    [finding] = findings((REFERENCE / "glue1.ldif").read_text(), "--profile", "egi")
    assert (finding["code"], finding["dn"][:14]) == ("missing-url", "GlueSubCluster")
    assert codes((REFERENCE / "glue1-host.ldif").read_text()) == ["missing-url"]
    assert findings(glue2(), "--profile", "egi") == []


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("GlueHostSMPLoadLoad15Min", "GlueHostSMPLoadLast15Min"),
        ("GlueHostProcessorLoadLoad1Min", "GlueHostProcessorLoadLast1Min"),
        ("GlueClusterNumberOfCPUs", "GlueHost entries"),
        ("GlueHostBenchmarkBogoMips", "GlueHostBenchmarkSI00"),
        ("GlueCEStateAvailableCPUs", "GlueCEStateFreeJobSlots"),
        ("GlueClusterCapacity", "rank by"),
        ("GlueCEStateRuningJobs", "did you mean 'GlueCEStateRunningJobs'?"),
        ("GlueHostSMPLoadLast1Min", "add objectClass GlueHostSMPLoad"),
    ],
)
def test_a_finding_has_its_place_and_says_what_to_use(name, advice):
    text = changed(glue1(), f"+{name}: 1")
    [finding] = findings(text)
    assert list(finding) == ["code", "severity", "file", "line", "dn", "attribute", "message"]
    assert text.splitlines()[finding["line"] - 1] == f"{name}: 1"
    assert (finding["attribute"], finding["dn"][:14]) == (name, "GlueCEUniqueID")
    assert advice in finding["message"]


@pytest.mark.parametrize("name", WORKING)
@pytest.mark.parametrize("gateway", ["none", "arc"])
def test_our_own_output_is_clean(cluster, name, gateway):
    found = findings(cluster(name).run("ldif", ce={"gateway": gateway}).stdout)
    assert {each["code"] for each in found if each["severity"] != "info"} == (
        {"placeholder"} if "private" in name else set()
    )
