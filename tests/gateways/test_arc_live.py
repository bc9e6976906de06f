"""A real ARC in front of a real Slurm. Jobs are sent with arcsub, and Slurm says how many start."""

import json
import time

import pytest
import yaml

from tests.support.arc import HOST, Arc
from tests.support.command import run
from tests.support.dirac import TOP_BDII_BASES, dirac_ces
from tests.support.services import wait_for
from tests.support.slurm import USERS, Slurm, nodes

CLUSTER = (
    "SelectTypeParameters=CR_CPU_Memory\nGresTypes=gpu\nSchedulerParameters=sched_interval=1,batch_sched_delay=0\n"
    + nodes("wn", 2, "CPUs=4 RealMemory=7000")
    + nodes("gpu", 1, "CPUs=8 RealMemory=32000 Gres=gpu:2", network=2)
    + "PartitionName=grid Nodes=wn[01-02] MaxTime=2880 Default=YES\nPartitionName=gpu Nodes=gpu01 MaxTime=1440\n"
    + "PartitionName=local Nodes=ALL\n"
)
AUTHGROUPS = (
    "".join(f"[authgroup:{vo}]\nvoms = {vo} * * *\n" for vo in USERS)
    + "[mapping]\n"
    + "".join(f"map_to_user = {vo} {user}:{user}\n" for vo, user in USERS.items())
)
QUEUES = """
[infosys/glue2]
admindomain_name = EXAMPLE-SITE
[infosys/cluster]
advertisedvo = atlas
advertisedvo = cms
advertisedvo = ops
nodeaccess = outbound
[queue:grid]
maxslotsperjob = 4
osname = AlmaLinux
osversion = 9.4
benchmark = HEPSPEC 12
[queue:gpu]
allowaccess = atlas
slurm_requirements = --gres=gpu:1
"""
SKIPS = ("--skip", "url", "--skip", "wrapper", "--skip", "other-providers")
LRMS = "lrms = slurm\ndefaultmemory = 2000\nslurm_use_sacct = no"
ACCESS = "".join(f"allowaccess = {vo}\n" for vo in USERS)
BLOCKS = {"authgroups": AUTHGROUPS, "lrms": LRMS, "jobs": ACCESS, "rest": QUEUES}


class Site:
    def __init__(self, slurm, arc, folder):
        self.slurm, self.arc = slurm, arc
        self.path = folder / "site.yaml"
        self.configure()

    def configure(self, **further):
        ce = {"gateway": "arc", "config": str(self.arc.conf)}
        settings = {"ce": ce, "batch": {"env": self.slurm.env}, "state_dir": str(self.path.parent / "state"), **further}
        self.path.write_text(yaml.safe_dump(settings))

    def entries(self):
        result = run("ldif", "-c", self.path)
        assert (result.status, result.stderr) == (0, "")
        return result.entries

    def view(self, queue, vo):
        return self.entries().views(queue)[vo]

    def jobs(self, states):
        return len(self.slurm("squeue", "-h", f"-t{states}", "-o%i").split())

    def starts(self, vo, queue, count):
        """How many of these jobs start."""
        before = self.jobs("R,CF")
        assert self.arc.submit(vo, queue, count) == count
        wait_for(lambda: set(self.arc.states()) <= {"INLRMS", "PENDING:PREPARING"}, "ARC to submit the jobs")
        wait_for(lambda: "None" not in self.slurm("squeue", "-h", "-tPD", "-o%r"), "Slurm to look at the jobs")
        time.sleep(1)  # one more scheduling cycle
        return self.jobs("R,CF") - before


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The tests build on each other's jobs, in the order of this file."""
    with Slurm(CLUSTER) as slurm, Arc(slurm.env, list(USERS), **BLOCKS) as arc:
        yield Site(slurm, arc, tmp_path_factory.mktemp("site"))


def test_the_gateway_alone_describes_the_site(site):
    entries = site.entries()
    assert {queue: sorted(entries.views(queue)) for queue in entries.ces} == {"grid": list(USERS), "gpu": ["atlas"]}
    grid = entries.ces["grid"]
    assert (grid["GlueCEUniqueID"], grid["MaxSlotsPerJob"]) == (f"{HOST}:2811/nordugrid-SLURM-grid", 4)
    assert "CPUScalingReferenceSI00=3000" in grid.all("GlueCECapability")
    assert grid["ImplementationVersion"].split(".")[0] in ("6", "7")
    workers = next(each for each in entries.of("GlueSubCluster") if each["SMPSize"] == 4)
    assert (workers["OperatingSystemName"], workers["SystemRelease"], workers["OutboundIP"]) == (
        "AlmaLinux",
        "9.4",
        "TRUE",
    )
    assert entries.of("GLUE2ComputingService")[0]["AdminDomainForeignKey"] == "EXAMPLE-SITE"
    endpoints = entries.of("GLUE2ComputingEndpoint")
    assert {each["EndpointURL"] for each in endpoints} == {f"https://{HOST}:{site.arc.port}/arex"}
    assert {each["HealthState"] for each in endpoints} <= {"ok", "warning"}  # the test certificate lasts two days


def test_dirac_finds_every_share(site, slapd):
    site.configure(publish=TOP_BDII_BASES)
    assert run("publish", slapd.ldapi_uri, "-c", site.path).status == 0
    site.configure()
    queues = {vo: sorted(dirac_ces(slapd, vo)[HOST]["Queues"]) for vo in USERS}
    assert queues == {
        "atlas": ["nordugrid-slurm-gpu", "nordugrid-slurm-grid"],
        "cms": ["nordugrid-slurm-grid"],
        "ops": ["nordugrid-slurm-grid"],
    }


def test_dirac_finds_no_share_that_arc_7_publishes_itself(site, slapd):
    assert run("publish", f"{slapd.ldapi_uri}/{TOP_BDII_BASES['glue2_base_dn']}", "--replay", "demo").status == 0
    below_site = f"GLUE2GroupID=services,{TOP_BDII_BASES['glue2_base_dn'].partition(',')[2]}"
    entries = [each for each in site.arc.own_ldif().split("\n\n") if "GLUE2GroupID=services,o=glue\n" in each]
    slapd.ldapadd("\n\n".join(entries).replace("GLUE2GroupID=services,o=glue", below_site) + "\n\n")
    assert len(slapd.search(below_site, "(GLUE2PolicyRule=vo:cms)")) > 0
    is_arc_7 = site.entries().ces["grid"]["ImplementationVersion"].startswith("7")
    assert any(HOST in dirac_ces(slapd, vo) for vo in USERS) != is_arc_7


def test_a_queue_with_requirements_starts_the_published_jobs_and_refuses_other_vos(site):
    assert site.view("gpu", "atlas")["FreeJobSlots"] == site.starts("atlas", "gpu", 3) == 2
    assert site.arc.submit("cms", "gpu") == 0


def test_the_gateway_holds_jobs_back_at_its_limit(site):
    site.arc.restart(arex="maxjobs = -1 5 -1 -1 -1")
    view = site.view("grid", "cms")
    assert (view["FreeJobSlots"], view["EstimatedResponseTime"]) == (site.starts("cms", "grid", 3), 0) == (2, 0)
    entries = site.entries()
    view, share = entries.views("grid")["cms"], entries.shares("grid")["cms"]
    assert (view["StateWaitingJobs"], view["StateTotalJobs"], view["FreeJobSlots"]) == (1, 3, 0)
    assert (share["ShareWaitingJobs"], share["PreLRMSWaitingJobs"], share["ShareTotalJobs"]) == (0, 1, 3)
    assert entries.views("grid")["ops"]["EstimatedResponseTime"] > 0


def test_bdiis_user_sees_the_same(site, tmp_path):
    (tmp_path / "bdii.conf").write_text("BDII_USER=nobody\n")
    checks = run("doctor", "-c", site.path, "--bdii-conf", tmp_path / "bdii.conf", "--format", "json", *SKIPS).json
    statuses = {each["check"]: (each["status"], each["message"]) for each in checks["checks"]}
    assert statuses["gateway-access"] == ("ok", "nobody can read the gateway")


def test_a_recording_has_the_gateway(site, tmp_path):
    assert run("record", "-c", site.path, tmp_path / "recording").status == 0
    replayed = run("ldif", "--replay", tmp_path / "recording", "-c", site.path, "--read-only").entries

    def figures(entries):
        views = ((queue, vo, view) for queue in entries.ces for vo, view in entries.views(queue).items())
        return {(queue, vo): (view["FreeJobSlots"], view["StateWaitingJobs"]) for queue, vo, view in views}

    assert figures(replayed) == figures(site.entries())
    assert replayed.content().keys() == site.entries().content().keys()
    assert json.loads((tmp_path / "recording/gateways.json").read_text())[0]["kind"] == "arc"


def test_a_vo_with_running_jobs_starts_the_published_jobs(site):
    site.arc.restart(arex="")
    wait_for(lambda: site.jobs("R,CF") == 5, "the job that ARC had held back")
    assert site.view("grid", "cms")["FreeJobSlots"] == site.starts("cms", "grid", 4) == 3


def test_a_closed_gateway_is_draining(site):
    site.arc.restart(jobs=f"{ACCESS}allownew = no")
    assert {ce["StateStatus"] for ce in site.entries().ces.values()} == {"Draining"}
    assert site.arc.submit("ops", "grid") == 0


def test_a_stopped_gateway_is_closed(site):
    site.arc.stop()
    result = run("ldif", "-c", site.path)
    assert {ce["StateStatus"] for ce in result.entries.ces.values()} == {"Closed"}
    assert f"nothing listens on port {site.arc.port}" in result.stderr
