"""A real job router in front of a real pool. Jobs are sent to the router's schedd, and the pool says how many start."""

import os

import pytest
import yaml

from tests.support.command import run
from tests.support.dirac import TOP_BDII_BASES, dirac_ces
from tests.support.htcondor import USERS, Pool, partitionable
from tests.support.htcondor_ce import HOST, POOL_SETTINGS, HtcondorCe, routes
from tests.support.htcondor_package import BIN
from tests.support.services import wait_for
from tests.support.slurm import Slurm, nodes

SECRET = "s3cr3t-of-the-route"
SITE = """
HTCONDORCE_VONames = atlas, cms, lhcb, ops
HTCONDORCE_SiteName = EXAMPLE-SITE
HTCONDORCE_SPEC = [ hep_spec06 = 10.5; specint2000 = 2625 ] # for one CPU
CERTIFICATE_MAPFILE = {folder}/map
"""
MAP = "".join(rf"SCITOKENS /^https\:\/\/{vo}-auth\.example\.org\/,.*/ {user}" "\n" for vo, user in USERS.items())
TO_POOL = {
    "atlas": f'REQUIREMENTS Owner == "games"\nTargetUniverse = 5\nMaxJobs = 2\nSET Token "{SECRET}"',
    "large": 'REQUIREMENTS Owner == "man"\nTargetUniverse = 5\ndefault_maxMemory = 3000\n'
    'SET Requirements Machine != "wn2.example.org"',
    "plain": 'REQUIREMENTS Owner == "news"\nTargetUniverse = 5',
}


class Site:
    def __init__(self, ce, environment, folder):
        self.ce, self.path = ce, folder / "site.yaml"
        self._environment = {"PATH": f"{ce.bin}:{BIN}:{os.defpath}", **environment}
        (ce.folder / "map").write_text(MAP)
        self.configure()

    def route(self, further="", **bodies):
        self.ce.configure(SITE.format(folder=self.ce.folder) + routes(**bodies) + further)

    def configure(self, **further):
        own = {"batch": {"env": self._environment}, "state_dir": str(self.path.parent / "state")}
        self.path.write_text(yaml.safe_dump({"ce": {"gateway": "htcondor-ce"}, **own, **further}))

    def entries(self):
        result = run("ldif", "-c", self.path)
        assert (result.status, result.stderr) == (0, "")
        return result.entries

    def view(self, vo, queue="condor"):
        return self.entries().views(queue)[vo]


@pytest.fixture(scope="module")
def pool():
    with Pool({"wn1": partitionable(16, 14500), "wn2": partitionable(4, 4500)}, settings=POOL_SETTINGS) as started:
        yield started


@pytest.fixture(scope="module")
def site(pool, tmp_path_factory):
    """The tests build on each other's jobs, in the order of this file."""
    with HtcondorCe(pool) as ce:
        made = Site(ce, pool.env, tmp_path_factory.mktemp("site"))
        made.route(**TO_POOL)
        yield made
        ce.kill("router")
        pool.clear()  # its jobs work in the gateway's directory


def starts(site, pool, vo, count, routed=None):
    """How many of these jobs start. Those that wait in the pool are removed."""

    def running():
        return pool("condor_q", "-allusers", "-af", "JobStatus").split().count("2")

    before, cluster = running(), site.ce.send(vo, count=count)
    wait_for(lambda: site.ce.routed(cluster) == (count if routed is None else routed), "the router")
    pool.wait_until_quiet()
    idle = pool("condor_q", "-allusers", "-constraint", "JobStatus == 1", "-af", "RoutedFromJobId").split()
    if idle:
        site.ce("condor_rm", *idle)
        wait_for(lambda: "1" not in pool("condor_q", "-allusers", "-af", "JobStatus").split(), "the idle jobs to go")
    pool.settle()
    return running() - before


def test_the_gateway_alone_describes_the_site(site):
    entries = site.entries()
    [ce] = entries.ces.values()
    assert (ce["HostName"], ce["ImplementationVersion"], ce["MaxWallClockTime"]) == (HOST, "24.0.2", 4320)
    assert "CPUScalingReferenceSI00=2625" in ce.all("GlueCECapability")
    assert entries.of("GLUE2ComputingService")[0]["AdminDomainForeignKey"] == "EXAMPLE-SITE"
    free = {vo: view["FreeJobSlots"] for vo, view in entries.views("condor").items()}
    assert (free, ce["FreeJobSlots"]) == ({"atlas": 2, "cms": 4, "lhcb": 9, "ops": 0}, 9)


def test_dirac_finds_every_share(site, slapd):
    site.configure(publish=TOP_BDII_BASES)
    assert run("publish", slapd.ldapi_uri, "-c", site.path).status == 0
    site.configure()
    assert {vo: list(dirac_ces(slapd, vo)[HOST]["Queues"]) for vo in USERS} == {vo: ["condor"] for vo in USERS}


def test_a_recording_has_the_gateway_and_none_of_its_secrets(site, tmp_path):
    assert run("record", "-c", site.path, tmp_path / "recording").status == 0
    replayed = run("ldif", "--replay", tmp_path / "recording", "-c", site.path, "--read-only")
    assert {vo: view["FreeJobSlots"] for vo, view in replayed.entries.views("condor").items()} == {
        "atlas": 2, "cms": 4, "lhcb": 9, "ops": 0,
    }  # fmt: skip
    stored = [file.read_text() for folder in (tmp_path, site.path.parent) for file in folder.glob("*/*")]
    printed = run("explain", "-c", site.path, "--verbose")
    assert not [text for text in (*stored, printed.stdout, printed.stderr) if SECRET in text]


def test_a_full_route_starts_no_more_and_its_jobs_wait_in_the_gateway(site, pool):
    assert site.view("atlas")["FreeJobSlots"] == starts(site, pool, "atlas", 5, routed=2) == 2
    entries = site.entries()
    view, share = entries.views("condor")["atlas"], entries.shares("condor")["atlas"]
    assert (view["FreeJobSlots"], view["StateWaitingJobs"], view["StateRunningJobs"]) == (0, 3, 2)
    assert view["EstimatedResponseTime"] > 0
    assert (share["ShareWaitingJobs"], share["PreLRMSWaitingJobs"]) == (0, 3)


def test_a_vo_without_a_route_starts_nothing(site, pool):
    assert site.view("ops")["FreeJobSlots"] == starts(site, pool, "ops", 1, routed=0) == 0
    view = site.view("ops")
    assert (view["StateStatus"], view["StateWaitingJobs"], view["EstimatedResponseTime"]) == ("Queueing", 1, 86400)


def test_jobs_that_the_router_has_not_seen_yet_go_first(site, pool):
    site.ce.kill("router")
    before = site.view("lhcb")["FreeJobSlots"]
    cluster = site.ce.send("lhcb", count=2)
    assert site.view("lhcb")["FreeJobSlots"] == before - 2
    site.route(**TO_POOL)
    wait_for(lambda: site.ce.running(cluster) == 2, "the jobs to start")
    pool.settle()


def test_a_route_with_its_own_job_starts_the_published_jobs(site, pool):
    assert site.view("cms")["FreeJobSlots"] == starts(site, pool, "cms", 5) > 0


def test_a_vo_with_running_jobs_starts_the_published_jobs(site, pool):
    assert site.view("lhcb")["FreeJobSlots"] == starts(site, pool, "lhcb", 5)


def test_a_gateway_that_no_longer_answers_gives_the_last_state(site):
    before = site.entries()
    site.ce.kill("gate")
    result = run("ldif", "-c", site.path)
    assert (result.status, result.entries.content()) == (1, before.content())
    assert "condor_ce_q" in result.stderr


def test_a_route_to_slurm_gives_the_queue_and_the_job(tmp_path):
    cluster = "SelectTypeParameters=CR_CPU_Memory\n" + nodes("wn", 2, "CPUs=16 RealMemory=20000")
    partitions = "PartitionName=grid Nodes=ALL MaxTime=5000\nPartitionName=long Nodes=ALL\n"
    partitions += "PartitionName=short Nodes=ALL MaxTime=60\n"
    to_slurm = 'TargetUniverse = 9\nGridResource = "batch slurm"\n'
    with Slurm(cluster + partitions) as slurm, HtcondorCe() as ce:
        site = Site(ce, slurm.env, tmp_path)
        site.route(
            wide=f'{to_slurm}REQUIREMENTS Owner == "games"\ndefault_queue = long\ndefault_xcount = 8',
            short=f'{to_slurm}REQUIREMENTS Owner == "lp"\ndefault_queue = short',
            others=f"{to_slurm}default_queue = grid",
        )
        sent = ce.send("cms", count=3)
        wait_for(lambda: ce.routed(sent) == 3, "the router")
        entries = site.entries()
    found = {
        vo: (queue, entries.views(queue)[vo]["FreeJobSlots"], entries.views(queue)[vo]["StateWaitingJobs"])
        for queue in entries.ces
        for vo, share in entries.shares(queue).items()
        if share["GLUE2ShareEndpointForeignKey"]
    }
    # No grid manager runs, so the three jobs of cms have not reached Slurm. The route of ops asks for too much time.
    assert found == {"atlas": ("long", 2, 0), "cms": ("grid", 17, 3), "lhcb": ("grid", 17, 0), "ops": ("short", 0, 0)}
