"""GLUE 2.0: its values, its agreement with 1.3, and the searches of those who read either."""

import re
import time

import pytest

from glue_provider.validation.values import timestamp
from tests.support.agreement import assert_versions_agree, reference_job
from tests.support.command import run
from tests.support.dirac import TOP_BDII_BASES
from tests.support.recordings import WORKING

GATEWAYS = ["none", "gram", "cream", "arc", "htcondor-ce"]
FACTS = {"benchmarks": {"hep-spec06": 12, "hepscore23": 13.5}, "software": ["CVMFS"]}


@pytest.fixture
def slurm(cluster):
    return cluster("slurm26.05-a")


@pytest.mark.parametrize("name", WORKING)
def test_the_versions_agree(cluster, name):
    assert_versions_agree(cluster(name).entries())


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_every_gateway_loads_and_its_keys_resolve(slurm, slapd, gateway):
    result = slurm.run("ldif", ce={"gateway": gateway}, node_defaults=FACTS)
    slapd.ldapadd(result.stdout)
    entries = result.entries.of("GLUE2Entity")
    ids = {entry.all(entry.dn.partition("=")[0])[0] for entry in entries}
    keys = {(n, v) for entry in entries for n, values in entry.attributes.items() for v in values if n.endswith("Key")}
    assert {value for name, value in keys if "Domain" not in name} <= ids
    assert len(result.entries.of("GLUE2AccessPolicy")) == len(result.entries.of("GLUE2Endpoint"))
    assert bool(result.entries.of("GLUE2Endpoint")) == (gateway != "none")


def test_seconds_not_minutes_and_no_limit_is_left_out(slurm):
    entries = slurm.entries(queues={"overrides": {"gpu": {"max_wall_minutes": 48 * 60}}})
    assert (entries.ces["gpu"]["MaxWallClockTime"], entries.shares("gpu")["cms"]["MaxWallTime"]) == (2880, 172800)
    assert entries.shares("retired")["cms"]["MaxWallTime"] is None
    assert not re.search(r"^GLUE2\w+: -1$", slurm.run("ldif").stdout, re.MULTILINE)


def test_missing_limits_get_the_bounds_of_wall_time_and_nodes_in_glue_2_only(slurm):
    entries = slurm.entries(queues={"overrides": {"gpu": {"max_wall_minutes": 5760, "default_wall_minutes": 60}}})
    ce, share = entries.ces["gpu"], entries.shares("gpu")["cms"]
    assert (ce["MaxObtainableCPUTime"], ce["MaxCPUTime"]) == (-1, -1)
    assert (share["MaxCPUTime"], share["DefaultCPUTime"], share["MaxTotalCPUTime"]) == (345600, 3600, None)
    long = entries.ces["long"]
    assert (long["MaxSlotsPerJob"], entries.shares("long")["cms"]["MaxSlotsPerJob"]) == (-1, long["AssignedJobSlots"])


@pytest.mark.parametrize(
    ("override", "guaranteed"),
    [({}, 0), ({"job": {"memory_mb": 2000}}, 2000), ({"guaranteed_memory_mb": 10**6, "max_memory_mb": 4000}, 4000)],
)
def test_guaranteed_memory_is_only_what_the_site_promises(slurm, override, guaranteed):
    entries = slurm.entries(queues={"overrides": {"grid": override}}, node_defaults={"virtual_memory_mb": 300000})
    share = entries.shares("grid")["cms"]
    assert (share["GuaranteedMainMemory"], share["GuaranteedVirtualMemory"]) == (guaranteed, guaranteed)
    assert share["MaxVirtualMemory"] == 300000


def test_free_gpus_are_in_both_versions_and_a_broker_finds_them(slurm, slapd):
    def gpu_fields(values):
        fields = (each.partition("=") for each in values)
        return {name: int(number) for name, _, number in fields if name in ("FreeGPUs", "MaxGPUsPerJob")}

    result = slurm.run("ldif")
    entries = result.entries
    free = sum(gpu_fields(each.all("OtherInfo")).get("FreeGPUs", 0) for each in entries.of("GLUE2Resource"))
    assert free == 4
    assert gpu_fields(entries.ces["gpu"].all("Capability")) == {"FreeGPUs": free, "MaxGPUsPerJob": 2}
    assert gpu_fields(entries.shares("gpu")["cms"].all("OtherInfo")) == {"FreeGPUs": free, "MaxGPUsPerJob": 2}
    assert gpu_fields(entries.ces["long"].all("Capability")) == {}
    slapd.ldapadd(result.stdout)
    matches = run("query", slapd.url, "--vo=cms", "--gpus=2", "--no-follow", "--format=json").json
    assert "gpu" in {each["queue"] for each in matches}
    assert "long" not in {each["queue"] for each in matches}


def test_a_vo_sees_its_own_jobs_only(slurm):
    jobs = [("RUNNING", "atlas")] * 3 + [("RUNNING", "cms")] + [("PENDING", "cms")] * 2
    lines = (
        f"{n}|{state}|grid|{vo}001|{vo}|{vo}|normal|1|1|1|1|1:00|9|(null)|None\n" for n, (state, vo) in enumerate(jobs)
    )
    entries = slurm.answer("squeue", "".join(lines)).entries()
    offers = {"all": entries.ces["grid"], **entries.views("grid")}
    counts = {name: (each["StateRunningJobs"], each["StateWaitingJobs"]) for name, each in offers.items()}
    assert counts == {"all": (4, 2), "atlas": (3, 0), "cms": (1, 2), "lhcb": (0, 0), "ops": (0, 0)}
    assert_versions_agree(entries)


def idle_nodes(slurm, number, **fields):
    fields = {"CPUAlloc": 0, "AllocMem": 0, "State": "IDLE", "Partitions": "gpu", **fields}
    [line] = re.findall(r"^NodeName=wn002 .*\n", slurm.text("scontrol -a -o -d show node"), re.MULTILINE)
    for name, value in fields.items():
        line = re.sub(rf"\b{name}=\S+", f"{name}={value}", line)
    slurm.replace("scontrol -a -o show partition", "MaxCPUsPerNode=6", "MaxCPUsPerNode=UNLIMITED").answer("squeue", "")
    return slurm.answer("scontrol -a -o -d show node", "".join(line.replace("wn002", f"n{n}") for n in range(number)))


def test_slots_are_what_the_scheduler_may_use_not_threads(slurm):
    entries = idle_nodes(slurm, 2, CPUEfctv=12).entries(vos=None)
    assert entries.of("GLUE2Manager")[0]["TotalSlots"] == 24
    assert entries.ces["gpu"]["FreeJobSlots"] == 12, "each job gets a whole core with two threads"
    assert (entries.shares("gpu")[""]["FreeSlots"], reference_job(entries.shares("gpu")[""])["CPUs"]) == (24, 2)
    assert entries.shares("gpu")[""]["AverageWaitingTime"] == 0


def test_figures_are_per_node_on_the_environment_and_totals_on_the_manager(slurm):
    entries = idle_nodes(slurm, 10, Arch="X86_64").entries()
    [environment], [manager] = entries.of("GLUE2Resource"), entries.of("GLUE2Manager")
    names = ("LogicalCPUs", "TotalInstances", "MainMemorySize", "Platform", "OSFamily")
    assert [environment[name] for name in names] == [16, 10, 64000, "amd64", "linux"]
    assert manager["TotalLogicalCPUs"] == entries.of("GlueSubCluster")[0]["LogicalCPUs"] == 160


def test_benchmarks_software_gpus_and_time_stamps(slurm):
    before = time.time()
    entries = slurm.entries(node_defaults=FACTS, publish={"validity": 900})
    scores = {(each["BenchmarkType"], each["BenchmarkValue"]) for each in entries.of("GLUE2Benchmark")}
    assert scores == {("hep-spec06", 12), ("hepscore23", "13.5")}
    assert [each["AppName"] for each in entries.of("GLUE2ApplicationEnvironment")] == ["CVMFS"]
    assert ["GPUs=4", "GPUModel=a100:4"] in [each.all("OtherInfo")[:2] for each in entries.of("GLUE2Resource")]
    [(created, validity)] = {(each["CreationTime"], each["Validity"]) for each in entries.of("GLUE2Entity")}
    assert validity == 900
    assert int(before) <= timestamp(created) <= time.time()


@pytest.mark.parametrize(
    ("probe", "health"),
    [
        (None, "unknown"),
        (["true"], "ok"),
        (["false"], "warning"),
        (["sh", "-c", "echo 'down | dn: x'; exit 2"], "critical"),
        (["no-such-probe"], "unknown"),
        (["sleep", "600"], "unknown"),
    ],
)
def test_endpoint_health_comes_from_the_probe(slurm, probe, health):
    entries = slurm.entries(ce={"gateway": "htcondor-ce", "probe": probe}, batch={"timeout": 1})
    assert entries.of("GLUE2Endpoint")[0]["HealthState"] == health


@pytest.fixture
def top_bdii(slurm, slapd, tmp_path):
    """Load the site where a top BDII holds it."""

    def load(gateway):
        result = slurm.run(
            "publish", slapd.ldapi_uri, ce={"gateway": gateway}, publish=TOP_BDII_BASES, node_defaults=FACTS
        )
        assert result.status == 0, result.stderr
        return slapd

    return load


def shares_by_rule(server, rule_filter):
    policies = server.search("o=glue", f"(&(objectClass=GLUE2MappingPolicy){rule_filter})")
    wanted = "".join(f"(GLUE2ShareID={policy['ShareForeignKey']})" for policy in policies)
    return {
        share["MappingQueue"]: share for share in server.search("o=glue", f"(&(objectClass=GLUE2Share)(|{wanted}))")
    }


def test_jalien_finds_the_endpoint_and_counts(top_bdii):
    server = top_bdii("arc")
    grid = shares_by_rule(server, "(GLUE2PolicyRule=*:atlas)")["grid"]
    [key] = [key for key in grid.all("ComputingEndpointForeignKey") if "ce.example.org:2811" in key]
    [endpoint] = server.search("o=glue", f"(GLUE2EndpointID={key})")
    assert endpoint["EndpointURL"] == "gsiftp://ce.example.org:2811/jobs"
    assert (grid["ShareRunningJobs"], grid["ShareWaitingJobs"]) == (4, 36)


@pytest.mark.parametrize(
    ("gateway", "ce"), [("gram", ":2119/jobmanager-slurm-grid"), ("cream", ":8443/cream-slurm-grid")]
)
def test_apel_finds_the_benchmark_both_ways(top_bdii, gateway, ce):
    server, base = top_bdii(gateway), "mds-vo-name=EXAMPLE-SITE,mds-vo-name=local,o=grid"
    scaled = server.search(base, "(&(objectClass=GlueCE)(GlueCECapability=CPUScalingReferenceSI00=3000))")
    assert scaled.ces["grid"]["GlueCEUniqueID"] == f"ce.example.org{ce}"
    subcluster = server.search(base, "(objectClass=GlueSubCluster)")[0]
    [cluster] = server.search(base, f"(GlueClusterName={subcluster['ChunkKey'].partition('=')[2]})")
    assert subcluster["BenchmarkSI00"] == 3000
    assert f"GlueCEUniqueID=ce.example.org{ce}" in cluster.all("ForeignKey")


def test_lcg_infosites_and_a_broker_find_views_and_memory(top_bdii):
    server = top_bdii("cream")
    found = server.search("o=grid", "(GlueCEAccessControlBaseRule=VO*:ops)")
    assert set(found.ces) == {"grid", "ops", "retired", "scavenger"}
    assert (found.ces["ops"]["TotalCPUs"], found.views("ops")["ops"]["StateRunningJobs"]) == (54, 1)
    subclusters = server.search("o=grid", f"(GlueChunkKey={found.ces['ops'].all('ForeignKey')[0]})")
    assert {each["RAMSize"] for each in subclusters} == {64000, 128000, 256000}
    matches = run("query", server.url, "--vo=ops", "--no-follow", "--format=json").json
    assert {each["queue"] for each in matches} == {"grid", "ops"}


def test_virtual_memory_below_a_nodes_main_memory_is_not_published(slurm):
    result = slurm.run("ldif", node_defaults={"virtual_memory_mb": 72000})
    entries = result.entries
    for kind, main, virtual in (
        ("GLUE2ExecutionEnvironment", "MainMemorySize", "VirtualMemorySize"),
        ("GlueSubCluster", "RAMSize", "VirtualSize"),
        ("GlueHost", "RAMSize", "VirtualSize"),
    ):
        assert {each[main]: each[virtual] for each in entries.of(kind)} == {64000: 72000, 128000: None, 256000: None}
    assert "set subclusters.24cpu-250gb.virtual_memory_mb" in result.stderr
