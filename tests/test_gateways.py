"""Several gateways in front of one cluster, and the endpoints of each kind."""

import re

import pytest

from tests.support.bdii import Bdii
from tests.support.command import run
from tests.test_downtimes import downtime
from tests.validation.samples import codes

ONE = {"host": "one.example.org", "gateway": "arc", "version": "7.0.0"}
TWO = {"host": "two.example.org", "gateway": "htcondor-ce", "version": "24.0.2"}
THREE = {"host": "three.example.org", "gateway": "arc", "version": "6.17"}
ALL_FACTS = {
    "os": {"family": "linux", "name": "AlmaLinux", "release": "9.4"},
    "cpu": {"architecture": "x86_64"},
    "benchmarks": {"hepscore23": 12, "sf00": 2800},
    "network": {"inbound": False, "outbound": True},
    "virtual_memory_mb": 300000,
}


@pytest.fixture
def slurm(cluster):
    return cluster("slurm26.05-a")


def test_the_cluster_and_its_jobs_count_once_and_the_first_gateway_keeps_its_ids(slurm, slapd):
    alone, result = slurm.entries(ce=[ONE]), slurm.run("ldif", ce=[ONE, TWO, THREE])
    together = result.entries
    assert alone.content().keys() < together.content().keys()
    for kind in ("GlueSubCluster", "GlueHost", "GLUE2Manager", "GLUE2Resource"):
        assert type(alone)(together.of(kind)).content() == type(alone)(alone.of(kind)).content()
    for kind in ("GlueCE", "GlueVOView", "GLUE2Share"):
        assert len(together.of(kind)) == 3 * len(alone.of(kind))
    [service], [cluster] = together.of("GLUE2Service"), together.of("GlueCluster")
    assert service["TotalJobs"] == alone.of("GLUE2Service")[0]["TotalJobs"]
    assert cluster.all("GlueClusterService") == [ce["GlueCEUniqueID"] for ce in together.of("GlueCE")]
    assert codes(result.stdout) == []
    slapd.ldapadd(result.stdout)


def test_each_gateway_has_its_own_downtimes_and_probe(slurm):
    gateways = [
        {**ONE, "downtimes": [downtime(-1, 1)]},
        {**TWO, "probe": ["true"]},
        {**THREE, "probe": ["sh", "-c", "exit 2"]},
    ]
    entries = slurm.entries(ce=gateways)
    assert [ce["Status"] for ce in entries.of("GlueCE") if ce["CEName"] == "grid"] == ["Closed", "Production", "Closed"]
    endpoints = [
        (each["HealthState"], each["ServingState"], bool(each["DowntimeEnd"])) for each in entries.of("GLUE2Endpoint")
    ]
    assert endpoints == [("unknown", "closed", True), ("ok", "production", False), *[("critical", "closed", False)] * 3]


def test_a_bdii_merges_what_two_hosts_publish_from_the_same_file(slurm, monkeypatch):
    outputs = []
    for gateway in (ONE, TWO):
        monkeypatch.setattr("socket.getfqdn", lambda host=gateway["host"]: host)
        outputs.append(slurm.run("ldif", ce=[ONE, TWO], information_service=None))
    expected = outputs[0].entries.content()
    assert outputs[1].entries.content() == expected
    with Bdii() as bdii:
        bdii.provide("".join(output.stdout for output in outputs))
        bdii.start()
        loaded = bdii.wait_until(lambda found: expected.keys() <= found.content().keys(), "all entries").content()
    assert {dn: loaded[dn] for dn in expected} == expected


@pytest.mark.parametrize("versions", [[1], [2]])
@pytest.mark.parametrize(
    ("before", "after"),
    [([[ONE], [TWO]], [ONE, TWO]), ([[ONE, TWO]], [ONE]), ([[ONE, TWO]], [TWO]), ([[TWO]], [TWO, ONE])],
    ids=["joined", "second removed", "first removed", "arc added"],
)
def test_publish_follows_a_change_of_gateways_and_leaves_other_sites_alone(slurm, slapd, before, after, versions):
    def publish(gateways):
        result = slurm.run("publish", slapd.ldapi_uri, ce=gateways, publish={"glue": versions})
        assert (result.status, result.stderr) == (0, "")

    publish([THREE])
    others = slapd.entries().content()
    for gateways in (*before, after):
        publish(gateways)
    assert slapd.entries().content() == {**others, **slurm.entries(ce=after, publish={"glue": versions}).content()}


@pytest.mark.parametrize(
    ("keys", "interfaces", "port"),
    [
        ({"version": "7.1.0"}, ["arcrest"], 443),
        ({"version": "ARC 10", "gridftp": True, "port": 8443}, ["arcrest"], 8443),
        ({"version": "6.17"}, ["activitycreation", "arcrest", "gridftpjob"], 2811),
        ({"version": "6.17", "gridftp": False}, ["activitycreation", "arcrest"], 443),
        ({"version": "5.4"}, ["activitycreation", "gridftpjob"], 2811),
        ({}, ["activitycreation", "arcrest", "gridftpjob"], 2811),
    ],
)
def test_arc_advertises_the_interfaces_of_its_version(slurm, keys, interfaces, port):
    entries = slurm.entries(ce={"gateway": "arc", **keys})
    assert [each["InterfaceName"].rpartition(".")[2] for each in entries.of("GLUE2Endpoint")] == interfaces
    assert entries.ces["grid"]["GatekeeperPort"] == port
    assert entries.ces["grid"]["GlueCEUniqueID"] == "ce.example.org:2811/nordugrid-SLURM-grid"


def egi_warnings(cluster, facts, **settings):
    queues = {"exclude": ["retired"], "overrides": {"*": {"max_wall_minutes": 2880}}}  # retired has no nodes
    ldif = cluster.run("ldif", node_defaults=facts, queues=queues, **settings).stdout
    result = run("validate", "--profile", "egi", "--format", "json", "-", stdin=ldif.encode())
    return [each for each in result.json["findings"] if each["severity"] != "info"]


@pytest.mark.parametrize("gateways", [[ONE], [TWO], [ONE, TWO]], ids=["arc", "htcondor-ce", "both"])
def test_a_fully_described_site_passes_the_egi_profile(slurm, gateways):
    assert egi_warnings(slurm, ALL_FACTS, ce=gateways) == []


def test_under_pbs_only_the_nodes_that_were_never_seen_get_egi_warnings(cluster):
    facts = {**ALL_FACTS, "time_scaling": {"cpu": 1, "wall": 1.5}, "cpu": {"architecture": "x86_64", "sockets": 1}}
    entries = {each["dn"].partition(",")[0] for each in egi_warnings(cluster("torque-manager"), facts, ce=ONE)}
    assert entries == {"GlueSubClusterUniqueID=one.example.org-unknown"}


def with_a_larger_node(slurm):
    return slurm.replace("scontrol -a -o -d show node", "RealMemory=64000", "RealMemory=65000", 1)


def with_a_silent_node(lsf):
    def without(text):
        return "".join(line for line in text.splitlines(True) if not line.startswith("wn003"))

    lsf.edit("lshosts", without).edit("lsload", without)
    return lsf.edit("bhosts -w", lambda text: without(text) + "wn003 unavail - 10 0 0 0 0 0\n")


def with_unnamed_architecture(slurm):
    return slurm.edit("scontrol -a -o -d show node", lambda text: re.sub(r"Arch=\S+ ", "", text))


@pytest.mark.parametrize("is_past", [True, False])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("slurm26.05-a", with_a_larger_node),
        ("slurm26.05-a", with_unnamed_architecture),
        ("volclava-a", with_a_silent_node),
    ],
)
def test_gateways_publish_the_same_ids_whatever_each_saw_before(cluster, tmp_path, name, change, is_past):
    past, present = cluster(name), cluster(name)
    if change is with_unnamed_architecture:
        for each in (past, present):
            each.replace("scontrol -a -o -d show node", "Arch=x86_64", "Arch=aarch64")
    change(past if is_past else present)
    old_host = {"ce": [ONE, TWO], "state_dir": tmp_path / "state"}
    assert past.entries(**old_host).content().keys() != present.entries(ce=[ONE, TWO]).content().keys()
    for _ in range(2):
        assert present.entries(**old_host).content().keys() == present.entries(ce=[ONE, TWO]).content().keys()


def test_with_several_gateways_a_silent_node_still_counts_in_its_queues(cluster, tmp_path):
    lsf, settings = cluster("volclava-a"), {"ce": [ONE, TWO], "state_dir": tmp_path / "state"}
    before = {name: ce["TotalCPUs"] for name, ce in lsf.entries(**settings).ces.items()}
    with_a_silent_node(lsf)
    for _ in range(2):
        assert {name: ce["TotalCPUs"] for name, ce in lsf.entries(**settings).ces.items()} == before
