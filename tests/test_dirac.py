"""A live Slurm, read through a real slapd by DIRAC's own Glue2 module."""

import re

import pytest

from tests.support.command import run
from tests.support.dirac import TOP_BDII_BASES, dirac_ces
from tests.support.slurm import Slurm, nodes

CLUSTER = (
    nodes("wn", 2, "CPUs=8 RealMemory=16000")
    + nodes("small", 1, "CPUs=4 RealMemory=4000", network=2)
    + "PartitionName=grid Nodes=wn[01-02] Default=YES MaxTime=2-00:00:00\n"
    + "PartitionName=long Nodes=wn[01-02] MaxTime=4-00:00:00 AllowGroups=games\n"
    + "PartitionName=quick Nodes=small01 MaxTime=00:48:00\n"
    + "PartitionName=retired Nodes=wn[01-02] MaxTime=9-00:00:00 State=INACTIVE\n"
)
ARC = {"host": "arc.example.org", "gateway": "arc", "version": "7.0.0"}
CONDOR = {"host": "condor.example.org", "gateway": "htcondor-ce"}


@pytest.fixture(scope="module")
def slurm():
    with Slurm(CLUSTER) as cluster:
        yield cluster


@pytest.fixture
def publish(slurm, slapd, tmp_path):
    def with_gateways(*gateways):
        config = slurm.config(tmp_path, ce=list(gateways), publish=TOP_BDII_BASES)
        result = run("publish", slapd.ldapi_uri, "-c", config)
        assert result.status == 0, result.stderr
        return result

    return with_gateways


def partition(slurm, name):
    """What DIRAC should make of a partition, from Slurm's own description of it."""
    fields = dict(re.findall(r"(\w+)=(\S*)", slurm("scontrol", "-o", "show", "partition", name)))
    days, hours, minutes = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):00", fields["MaxTime"]).groups(default="0")
    wall_minutes = int(days) * 1440 + int(hours) * 60 + int(minutes)
    return {
        "status": {"UP": "production", "INACTIVE": "closed", "DRAIN": "draining"}[fields["State"]],
        "wall": wall_minutes,
        "cpu": 47 if wall_minutes == 48 else wall_minutes,  # DIRAC would take 48 for hours
        "processors": min(int(fields["TotalCPUs"]), 8),
    }


def queues(ce):
    return {
        name: {
            "status": queue["GlueCEStateStatus"],
            "wall": int(queue["GlueCEPolicyMaxWallClockTime"]),
            "cpu": int(queue["GlueCEPolicyMaxCPUTime"]),
            "processors": queue["NumberOfProcessors"],
        }
        for name, queue in ce["Queues"].items()
    }


@pytest.mark.parametrize("version", ["6.17", "7.0.0"])
def test_behind_arc_each_vo_gets_its_partitions(slurm, slapd, publish, version):
    publish({**ARC, "version": version})
    for vo, names in (("atlas", "grid long quick retired"), ("cms", "grid quick retired")):
        [(host, ce)] = dirac_ces(slapd, vo).items()
        assert host == "arc.example.org"
        assert queues(ce) == {f"nordugrid-slurm-{name}": partition(slurm, name) for name in names.split()}
        assert {queue["GlueCEImplementationName"] for queue in ce["Queues"].values()} == {"AREX"}


def test_behind_htcondor_ce_a_vo_gets_its_longest_open_partition(slurm, slapd, publish):
    def seen(vo):
        return queues(dirac_ces(slapd, vo)["condor.example.org"])

    publish(CONDOR)
    assert (seen("atlas"), seen("cms")) == ({"condor": partition(slurm, "long")}, {"condor": partition(slurm, "grid")})
    slurm("scontrol", "update", "PartitionName=long", "State=DRAIN")
    try:
        publish(CONDOR)
        assert seen("atlas") == {"condor": partition(slurm, "grid")}
        publish({**CONDOR, "queue": "quick", "vo_queues": {"atlas": "long"}})
        assert seen("atlas") == {"condor": partition(slurm, "long")}
        assert seen("cms") == {"condor": partition(slurm, "quick")}
    finally:
        slurm("scontrol", "update", "PartitionName=long", "State=UP")


def test_a_vo_that_the_gateways_queue_refuses_gets_no_queue_and_a_warning(slapd, publish):
    assert "does not admit cms" in publish({**CONDOR, "queue": "long"}).stderr
    assert dirac_ces(slapd, "cms") == {}
    assert "did you mean 'grid'?" in publish({**CONDOR, "queue": "gird"}).stderr


@pytest.mark.parametrize("order", [(ARC, CONDOR), (CONDOR, ARC)], ids=["arc first", "htcondor-ce first"])
def test_each_of_two_gateways_is_seen_with_its_own_state(slurm, slapd, publish, order):
    publish(*order)
    ces = dirac_ces(slapd, "atlas")
    assert queues(ces["arc.example.org"])["nordugrid-slurm-long"] == partition(slurm, "long")
    assert queues(ces["condor.example.org"]) == {"condor": partition(slurm, "long")}

    broken, working = order
    publish({**broken, "probe": ["sh", "-c", "exit 2"]}, working)
    ces = dirac_ces(slapd, "atlas")
    open_hosts = {host for host, ce in ces.items() for queue in queues(ce).values() if queue["status"] == "production"}
    assert (len(ces), open_hosts) == (2, {working["host"]})


def test_a_cpu_limit_for_many_slots_gives_a_pilot_no_more_than_the_wall_time(cluster, slapd):
    assert cluster("torque-manager").run("publish", slapd.ldapi_uri, ce=ARC, publish=TOP_BDII_BASES).status == 0
    long = queues(dirac_ces(slapd, "atlas")["arc.example.org"])["nordugrid-pbs-long"]
    assert (long["wall"], long["cpu"]) == (7 * 1440, 7 * 1440), "the whole job may use 56 days"


def test_behind_arc_an_htcondor_pool_has_the_queue_name_that_arc_gives_it(cluster, slapd):
    assert cluster("htcondor-a").run("publish", slapd.ldapi_uri, ce=ARC, publish=TOP_BDII_BASES).status == 0
    assert list(dirac_ces(slapd, "atlas")["arc.example.org"]["Queues"]) == ["nordugrid-Condor-condor"]
