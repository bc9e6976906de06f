"""arc.conf, read by ARC's own parser, in front of recorded schedulers. ARC does not run."""

import os
import re

import pytest
import yaml

from tests.support.command import run
from tests.support.htcondor import Pool, partitionable
from tests.support.htcondor_package import BIN
from tests.support.services import missing

SECRET = "s3cr3t-of-arc"
BY_USERS = {
    vo: {"groups": [vo], "users": [f"{vo}*"]} for vo in ("atlas", "cms", "lhcb", "ops")
}  # this machine lacks their groups
CONF = """
[common]
hostname = ce.example.org
[lrms]
lrms = {lrms}
boinc_db_pass = {secret}
{in_lrms}
[arex]
controldir = {folder}/control
{in_arex}
[arex/ws]
{in_ws}
[arex/ws/jobs]
{in_jobs}
[infosys]
[infosys/glue2]
admindomain_name = EXAMPLE-SITE
computingservice_qualitylevel = testing
[infosys/cluster]
advertisedvo = atlas
advertisedvo = cms
{queues}
"""
DOCUMENT = """<InfoRoot><Domains xmlns="http://schemas.ogf.org/glue/2009/03/spec_2.0_r1"><ComputingService>
<ComputingEndpoint><InterfaceName>org.nordugrid.arcrest</InterfaceName><HealthState>{health}</HealthState>
</ComputingEndpoint>
<ComputingShare><Name>grid</Name><MappingQueue>grid</MappingQueue><PreLRMSWaitingJobs>5</PreLRMSWaitingJobs>
</ComputingShare>
<ComputingShare><Name>grid_cms</Name><MappingQueue>grid</MappingQueue><PreLRMSWaitingJobs>3</PreLRMSWaitingJobs>
</ComputingShare>
<ApplicationEnvironment><AppName>APPS/X</AppName><AppVersion>1.0</AppVersion></ApplicationEnvironment>
</ComputingService></Domains></InfoRoot>"""


class Site:
    def __init__(self, folder, batch, lrms):
        if not os.path.exists("/usr/lib/arc/arcconfig-parser"):
            missing("ARC")
        self.folder, self._batch, self._lrms = folder, batch, lrms
        self.conf, self.path = folder / "arc.conf", folder / "ours.yaml"
        for name in ("accepting", "processing", "restarting"):
            (folder / "control" / name).mkdir(parents=True)
        self.arc()
        self.ours()

    def arc(self, queues="[queue:grid]", **gaps):
        gaps = {**dict.fromkeys(("in_lrms", "in_arex", "in_ws", "in_jobs"), ""), "lrms": self._lrms, **gaps}
        self.conf.write_text(CONF.format(folder=self.folder, secret=SECRET, queues=queues, **gaps))
        return self

    def ours(self, ce=None, **sections):
        gateways = ce if isinstance(ce, list) else {"gateway": "arc", "config": "arc.conf", **(ce or {})}
        settings = {"ce": gateways, "batch": self._batch, "state_dir": "state", **sections}
        self.path.write_text(yaml.safe_dump(settings))
        return self

    def run(self, *arguments):
        return run(*arguments, "-c", self.path)

    def entries(self):
        result = self.run("ldif")
        assert result.status == 0, result.stderr
        return result.entries

    def free(self, queue="grid", vo="cms"):
        return self.entries().views(queue)[vo]["FreeJobSlots"]

    def check(self, name):
        checks = self.run("doctor", "--format", "json", "--skip", "url", "--gip-dir", self.folder).json["checks"]
        return next(f"{each['status']}: {each['message']}" for each in checks if each["check"] == name)


@pytest.fixture
def site_of(tmp_path):
    return lambda recorded, lrms: Site(tmp_path, {"bin_dir": str(recorded.as_programs())}, lrms)


@pytest.fixture
def site(site_of, cluster):
    """Nothing waits in Slurm."""
    return site_of(
        cluster("slurm26.05-a").edit("squeue", lambda text: re.sub(r"(?m)^.*PENDING.*\n", "", text)), "slurm"
    )


def test_a_configuration_that_agrees_keeps_its_ids(site):
    site.arc("[queue:grid]\n[queue:gpu]")
    alone = site.entries()
    version = alone.ces["grid"]["ImplementationVersion"]
    typed = {"host": "ce.example.org", "version": version, "gridftp": False, "read": False}
    site.ours(typed, vos={"atlas": {}, "cms": {}}, queues={"include": ["grid", "gpu"]})
    ids = {dn for dn in alone.content() if "benchmark" not in dn}
    assert ids == site.entries().content().keys()


def test_the_service_has_arcs_own_address_and_quality_level(site):
    entries = site.arc(in_ws="wsurl = https://jobs.example.org:8443/grid").entries()
    found = {(each["EndpointURL"], each["QualityLevel"]) for each in entries.of("GLUE2ComputingEndpoint")}
    assert found == {("https://jobs.example.org:8443/grid", "testing")}


def test_the_gateway_can_only_lower_the_schedulers_limits(site):
    site.arc("[queue:grid]\nmaxwalltime = 999999\n[queue:gpu]\nmaxwalltime = 3600")
    minutes = {
        name: (ce["MaxObtainableWallClockTime"], ce["MaxWallClockTime"]) for name, ce in site.entries().ces.items()
    }
    assert minutes == {"grid": (2880, 1440), "gpu": (60, 60)}
    assert f"it comes from maxwalltime in {site.conf}" in site.run("explain", "gpu").stdout


def test_our_own_settings_win_and_doctor_reports_them(site):
    site.arc("[queue:grid]\nmaxwalltime = 3600\nadvertisedvo = atlas\nbenchmark = HEPscore23 10", in_jobs="allownew=no")
    assert site.check("gateway").startswith("ok")
    override = {"max_wall_minutes": 120, "vos": ["atlas", "cms"], "status": "Production"}
    ours = {"queues": {"include": ["grid", "ops"], "overrides": {"grid": override}}, "site": {"name": "OTHER"}}
    site.ours({"version": "5"}, vos={"cms": {}}, node_defaults={"benchmarks": {"hepscore23": 11}}, **ours)
    entries = site.entries()
    grid = entries.ces["grid"]
    assert (grid["MaxObtainableWallClockTime"], grid["StateStatus"], grid["FreeJobSlots"]) == (120, "Production", 0)
    assert (set(entries.ces), set(entries.views("grid"))) == ({"grid", "ops"}, {"atlas", "cms"})
    keys = set(re.findall(r"(?:: |; )([a-z_]+\.[\w.]+) ", site.check("gateway")))
    assert keys == {
        "ce.version", "site.name", "vos.cms", "queues.include", "node_defaults.benchmarks",
        *(f"queues.overrides.grid.{key}" for key in override),
    }  # fmt: skip


def test_the_default_memory_and_the_requirements_shape_a_configured_job_too(site):
    site.arc("[queue:grid]\nslurm_requirements = --constraint=bigmem", in_lrms="defaultmemory = 3000")
    site.ours(vos={"cms": {"job": {"cpus": 2}}})
    reasons = site.run("explain", "grid", "--vo", "cms").stdout
    assert "the one in vos.cms.job, as ARC submits it" in reasons
    assert "6,000 MB" in reasons
    assert "the feature bigmem" in reasons


def test_a_requirement_that_we_cannot_count_removes_the_figure_and_stays_secret(site, tmp_path):
    site.arc(f"[queue:grid]\nslurm_requirements = --bb={SECRET}")
    result = site.run("ldif", "--verbose")
    assert result.entries.views("grid")["cms"]["FreeJobSlots"] is None
    assert "ARC adds --bb to each job" in result.stderr
    site.run("record", tmp_path / "recorded")
    stored = [file.read_text() for folder in ("recorded", "state") for file in (tmp_path / folder).iterdir()]
    assert not [text for text in (*stored, result.stdout, result.stderr) if SECRET in text]
    assert site.ours(queues={"overrides": {"grid": {"harmless_settings": ["--bb"]}}}).free() > 0


def test_an_account_or_a_qos_that_arc_adds_decides_who_can_start_jobs(site):
    def free(requirements):
        return [site.arc(f"[queue:grid]\nslurm_requirements = {requirements}").free(vo=vo) for vo in ("atlas", "cms")]

    atlas, cms = free("--nice=10")
    assert min(atlas, cms) > 0
    assert free("--account=cms") == [0, cms]
    assert free("--qos=none") == [0, 0]


def test_each_subcluster_gets_the_facts_of_the_queue_that_knows_it_best(site):
    facts = "osname = {}\nbenchmark = HEPscore23 {}\nnodecpu = Xeon @ 2.5 GHz\n"
    site.arc(f"[queue:scavenger]\n{facts.format('Rocky', 10)}[queue:gpu]\n{facts.format('Ubuntu', 20)}")
    found = {each["SubClusterName"]: each for each in site.entries().of("GlueSubCluster")}
    with_gpus = {name for name in found if re.search(r"-\dx", name)}
    described = {
        (name in with_gpus, each["SystemName"], each["SI00"], each["ClockSpeed"]) for name, each in found.items()
    }
    assert described - {(False, None, None, None)} == {(True, "Ubuntu", 5000, 2500), (False, "Rocky", 2500, 2500)}


def test_arcs_filler_is_no_benchmark(site):
    assert site.entries().of("GLUE2Benchmark") == []


def test_runtime_environments_are_published(site):
    (site.folder / "control/rte/enabled/APPS").mkdir(parents=True)
    (site.folder / "control/rte/enabled/APPS/X-1.0").symlink_to("/dev/null")
    (site.folder / "control/rte/enabled/APPS/GONE").symlink_to("/no/such/script")
    assert [each["AppName"] for each in site.entries().of("GLUE2ApplicationEnvironment")] == ["APPS/X-1.0"]


def test_the_document_serves_where_the_jobs_cannot_be_listed(site):
    before = site.entries()
    (site.folder / "control/accepting").rmdir()
    (site.folder / "control/info.xml").write_text(DOCUMENT.format(health="ok"))
    after = site.entries()
    assert after.ces["grid"]["StateWaitingJobs"] == before.ces["grid"]["StateWaitingJobs"] + 5
    assert {vo: share["PreLRMSWaitingJobs"] for vo, share in after.shares("grid").items()} == {"atlas": 0, "cms": 3}
    assert after.views("grid")["cms"]["FreeJobSlots"] <= before.views("grid")["cms"]["FreeJobSlots"] - 3
    assert [each["AppName"] for each in after.of("GLUE2ApplicationEnvironment")] == ["APPS/X-1.0"]
    (site.folder / "control/info.xml").write_text(DOCUMENT.format(health="critical"))
    assert site.entries().ces["grid"]["StateStatus"] == "Closed"


def test_a_job_that_has_left_the_scheduler_does_not_wait(site):
    for job, state in (("a", "PREPARING"), ("b", "FINISHING"), ("c", "INLRMS")):
        (site.folder / f"control/processing/job.{job}.status").write_text(state)
    (site.folder / "control/job.b.lrms_done").touch()
    assert site.entries().of("GLUE2ComputingService")[0]["PreLRMSWaitingJobs"] == 1


def test_each_number_of_maxjobs_bounds_the_free_slots(site):
    (site.folder / "control/processing/job.a.status").write_text("INLRMS")
    running = site.entries().shares("grid")["cms"]["ShareTotalJobs"]
    numbers = ("3 -1 -1 -1 -1", "-1 2 -1 -1 -1", f"-1 -1 {running + 1} -1 -1", "-1 -1 -1 1 -1")
    assert [site.arc(in_arex=f"maxjobs = {each}").free() for each in numbers] == [2, 1, 1, 0]


def test_where_arcs_jobs_cannot_be_listed_those_in_the_scheduler_count_against_maxjobs(site):
    (site.folder / "control/accepting").rmdir()
    assert site.arc(in_arex="maxjobs = -1 5 -1 -1 -1").free() == 0


def test_a_closed_gateway_stays_open_for_the_vos_that_it_names(site):
    site.arc("[queue:grid]\n[authgroup:c]\nvoms = cms * * *", in_jobs="allownew = no\nallownew_override = c")
    statuses = {vo: view["StateStatus"] for vo, view in site.entries().views("grid").items()}
    assert statuses == {"atlas": "Draining", "cms": "Production"}


def test_vos_that_share_an_account_get_the_same_figures(site):
    site.arc("[queue:grid]\n[authgroup:all]\nall = yes\n[mapping]\nmap_to_user = all cms001")
    result = site.run("ldif")
    atlas, cms = result.entries.views("grid").values()
    assert atlas["StateRunningJobs"] == cms["StateRunningJobs"] > 0
    assert "maps cms and atlas to the same account" in result.stderr


@pytest.mark.parametrize("harm", [os.unlink, lambda path: path.write_text("")])
def test_a_gateway_that_is_no_longer_readable_is_an_outage(site, harm):
    before = site.ours({"config": None}).entries()  # the default path
    harm(site.conf)
    result = site.run("ldif")
    assert (result.status, result.entries.content()) == (1, before.content())
    assert str(site.conf) in result.stderr
    closed = site.ours({"config": None}, outage={"grace": 0}).run("ldif").entries
    assert (closed.content().keys(), closed.ces["grid"]["StateStatus"]) == (before.content().keys(), "Closed")


def test_jobs_that_can_no_longer_be_listed_are_an_outage(site):
    before = site.entries()
    (site.folder / "control/accepting").rmdir()
    result = site.run("ldif")
    assert (result.status, result.entries.content()) == (1, before.content())
    assert str(site.folder / "control") in result.stderr


def test_a_pool_that_can_no_longer_be_read_is_an_outage_until_it_is_deleted(site):
    pool = site.folder / "pool"
    site.arc(f"[queue:grid]\n[authgroup:c]\nvoms = cms * * *\n[mapping]\nmap_to_pool = c {site.folder}")
    pool.mkdir()  # not even root can read that as a file
    site.entries()
    pool.rmdir()
    pool.write_text("cms001\n")
    before = site.entries()
    pool.unlink()
    pool.mkdir()
    result = site.run("ldif")
    assert (result.status, result.entries.content()) == (1, before.content())
    assert f"cannot read {pool} any more" in result.stderr
    pool.rmdir()
    assert site.run("ldif").status == 0


def test_a_parser_that_fails_does_not_show_the_files_lines(site):
    result = site.arc(in_lrms=f"boinc_db_pass {SECRET}\nbenchmark = $EVAL{{1/0}}").run("ldif")
    assert (result.status, "arcconfig-parser` failed" in result.stderr, SECRET in result.stderr) == (1, True, False)


def test_an_arc_without_a_service_for_jobs_takes_none(site):
    site.conf.write_text(site.conf.read_text().replace("[arex/ws/jobs]", ""))
    grid = site.entries().ces["grid"]
    assert (grid["StateStatus"], grid["FreeJobSlots"]) == ("Draining", 0)


def test_a_mistake_in_our_file_keeps_the_gateways_host(site):
    before = site.entries()
    site.path.write_text(site.path.read_text() + "sight: 1\n")
    result = site.run("ldif")
    assert (result.status, result.entries.content()) == (2, before.content())


def test_a_named_file_can_be_tried_on_a_recording_without_a_gateway(site):
    assert set(site.run("ldif", "--replay", "demo").entries.ces) == {"grid"}
    assert len(site.ours({"config": None}).run("ldif", "--replay", "demo").entries.ces) > 1


def test_a_gateway_on_another_host_is_not_read(site):
    entries = site.ours({"config": None, "host": "other.example.net"}, vos={"ops": {}}).entries()
    assert (len(entries.ces), set(entries.views("grid"))) == (6, {"ops"})


def test_of_several_gateways_only_this_one_follows_its_file(site):
    site.arc(in_jobs="allownew = no")
    gateways = [{"host": host, "gateway": "arc"} for host in ("ce.example.org", "other.example.net")]
    entries = site.ours(gateways, vos={"cms": {}}).entries()
    ces = {ce["GlueCEUniqueID"]: ce for ce in entries.of("GlueCE")}
    ours, other = (ces[f"{each['host']}:2811/nordugrid-SLURM-grid"] for each in gateways)
    assert (ours["StateStatus"], ours.all("BaseRule")) == ("Draining", ["VO:atlas", "VO:cms"])
    assert (other["StateStatus"], other.all("BaseRule"), len(ces)) == ("Production", ["VO:cms"], 7)
    assert run("validate", "-", stdin=site.run("ldif").stdout.encode()).status == 0


def test_init_writes_only_what_the_gateway_does_not_say(site, monkeypatch):
    site.arc("[queue:grid]\nbenchmark = HEPSPEC 10\nadvertisedvo = belle")
    monkeypatch.setenv("PATH", f"{yaml.safe_load(site.path.read_text())['batch']['bin_dir']}:/bin:/usr/bin")
    text = run("init").stdout
    draft = yaml.safe_load(text)
    assert (draft["ce"], draft.keys()) == ({"gateway": "arc"}, {"ce", "batch", "node_defaults", "subclusters"})
    assert "the VOs belle" in " ".join(text.replace("#", "").split())
    assert "benchmarks" not in text


def test_doctor_asks_arcs_own_ldap_port(site, slapd):
    with_server = f"[queue:grid]\n[infosys/ldap]\nport = {slapd.url.rpartition(':')[2]}"
    site.arc(with_server)
    assert site.check("other-providers").startswith("ok: nothing else")
    arcs_own = re.sub(r"(?m)^.*InfoProviderName=.*\n", "", site.run("ldif").stdout)
    slapd.ldapadd(arcs_own)
    assert re.match("warning: ARC's own server .* also publishes", site.check("other-providers"))
    site.ours(vos={"alice": {}})
    assert re.match("warning: .* can lose ALICE's pilots", site.check("alice"))
    slapd.reset()
    slapd.ldapadd(arcs_own.replace("vo:cms", "vo:alice"))
    assert [site.check(name)[:3] for name in ("alice", "other-providers")] == ["ok:", "ok:"]


def test_torque_gets_the_queues_node_property(site_of, cluster):
    site = site_of(cluster("torque-manager"), "pbs").ours({"host": "ce.example.org"}, vos=BY_USERS)
    free = [site.arc(f"[queue:gpu]\npbs_queue_node = {name}").free("gpu") for name in ("gpu", "legacy")]
    assert free[0] > free[1] == 0


def test_openpbs_gets_the_queues_resources(site_of, cluster):
    site = site_of(cluster("openpbs-a"), "pbspro").ours({"host": "ce.example.org"}, vos=BY_USERS)
    free = [site.arc(f"[queue:gpu]\npbs_queue_node = arch={name}").free("gpu") for name in ("linux", "other")]
    assert free[0] > free[1] == 0


def test_lsf_reserves_no_memory_for_arc(site_of, cluster):
    site = site_of(cluster("volclava-a"), "lsf").ours({"host": "ce.example.org"}, vos=BY_USERS)
    assert site.arc("[queue:nolimit]").free("nolimit") == site.arc(
        "[queue:nolimit]", in_lrms="defaultmemory = 900000"
    ).free("nolimit")
    assert site.free("nolimit") > 0


def test_htcondor_gets_arcs_queues(tmp_path):
    with Pool({"wn1": partitionable(8, 9000), "wn2": partitionable(4, 4500)}) as pool:
        site = Site(tmp_path, {"bin_dir": str(BIN)}, "condor")
        small = '[queue:small]\ncondor_requirements = (TARGET.Machine == "wn2.example.org")'
        site.arc(f"[queue:all]\n{small}", in_lrms=f"defaultmemory = 2000\ncondor_config = {pool.env['CONDOR_CONFIG']}")
        site.ours(vos={"cms": {"users": ["man"]}})
        assert (site.free("all"), site.free("small")) == (6, 2)
        pool.run_jobs(
            "cms", '+NordugridQueue = "small"', "request_memory = 2000", 'requirements = Machine == "wn2.example.org"'
        )
        views = {queue: site.entries().views(queue)["cms"] for queue in ("all", "small")}
    found = {queue: (view["StateRunningJobs"], view["FreeJobSlots"]) for queue, view in views.items()}
    assert found == {"all": (0, 5), "small": (1, 1)}
