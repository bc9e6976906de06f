"""Each check, quiet on a sound site and not on a faulty one. tests/test_bdii.py has those that need BDII's user."""

import os
import re
import shutil

import pytest

from glue_provider.admin.doctor import CHECKS
from glue_provider.backends.shared.installation import Installation
from glue_provider.common.notices import Notice
from glue_provider.common.resources import ETC_DIR, SCHEMA_DIR
from glue_provider.glue.values import PROVIDER_MARK
from tests.support.command import run
from tests.support.recordings import REFERENCE, write_config
from tests.support.services import free_port, need
from tests.support.slapd import DEBIAN_SCHEMA
from tests.support.synthetic import large_slurm
from tests.validation.samples import changed

FACTS = {"os": {"family": "linux"}, "cpu": {"architecture": "x86_64"}, "network": {"inbound": False, "outbound": True}}


class Site:
    """A recorded scheduler as programs, with its folders and a BDII's files in a scratch folder."""

    def __init__(self, cluster):
        self.cluster, self.folder = cluster, cluster.folder
        self.config = {
            "information_service": {"url": f"ldap://127.0.0.1:{free_port()}"},
            "state_dir": self.folder / "state",
            "node_defaults": FACTS,
        }
        self.slapd_conf = self.folder / "slapd.conf"
        self.slapd_conf.write_text("".join(f"include {path}\n" for path in DEBIAN_SCHEMA) + 'suffix "o=grid"\n')
        (self.folder / "bdii.conf").write_text(f"SLAPD_CONF={self.slapd_conf}\nBDII_READ_TIMEOUT=300\n")

    def arguments(self, scripts=None, batch=None, **config):
        batch = {"bin_dir": self.cluster.as_programs(**(scripts or {})), **(batch or {})}
        return ["-c", write_config(self.folder, **{**self.config, **config}, batch=batch), "--gip-dir", self.folder]

    def run(self, *options, **settings):
        return run("doctor", *self.arguments(**settings), "--bdii-conf", self.folder / "bdii.conf", *options)

    def check(self, name, **settings):
        result = self.run("--format", "json", **settings)
        checks = {check["check"]: check for check in result.json["checks"]}
        assert result.status == any(check["status"] == "failed" for check in checks.values())
        assert all(check["remedy"] for check in checks.values() if check["status"] in ("warning", "failed"))
        return f"{checks[name]['status']}: {checks[name]['message']}"


@pytest.fixture
def site(cluster):
    need("slapd")
    slurm = cluster("slurm26.05-a")
    for name in ("StateSaveLocation", "SlurmdSpoolDir"):
        (slurm.folder / name).mkdir(mode=0o755)
    paths = rf"\1 = {slurm.folder}/\1"
    slurm.edit("scontrol show config", lambda text: re.sub(r"(StateSaveLocation|SlurmdSpoolDir) .*", paths, text))
    made = Site(slurm)
    made.config["queues"] = {"exclude": ["retired"]}
    return made


def test_a_sound_site_passes_everything_and_nothing_is_written(site, slapd, monkeypatch, tmp_path):
    need("bdii-update")
    shutil.copy(ETC_DIR / "ldap-host-port.sh", tmp_path / "ldapadd")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    site.config["information_service"] = {"url": slapd.url, "upstream": [slapd.url]}
    site.config["ce"] = {"gateway": "arc", "version": "7.0.0", "probe": ["true"]}
    site.config["node_defaults"] = {**FACTS, "benchmarks": {"hepscore23": 12}}
    site.config["queues"]["overrides"] = {"*": {"max_wall_minutes": 600}}
    slapd.ldapadd(run("ldif", "--read-only", *site.arguments()).stdout)
    run("install", *site.arguments(), "--user", "root")
    # The skipped checks are about a gateway on this machine.
    assert site.run()[:2] == (0, f"{len(CHECKS) - 3} checks ok, 3 skipped; --verbose lists every check\n")
    assert not list(site.folder.glob("state/*"))


@pytest.mark.parametrize(
    ("name", "settings", "verdict"),
    [
        ("configuration", {"ce": {"hots": "x"}}, "failed: .*did you mean 'host'"),
        ("configuration", {"ce": {"host": "localhost"}}, "warning: .*cannot reach"),
        ("scheduler", {"ce": {"hots": "x"}}, "skipped"),
        ("scheduler", {"scripts": {"squeue": "echo no controller >&2; exit 1"}}, "failed: `squeue.*no controller"),
        ("scheduler", {"scripts": {"sacctmgr": "exit 1"}}, "warning: `sacctmgr"),
        ("scheduler-version", {"scripts": {"scontrol": "[ $1 = --version ] && exec echo slurm 23.11.1"}}, "warning"),
        ("scheduler-time", {"batch": {"timeout": 300}}, "warning: .*BDII ends a provider after 300"),
        ("jobs-without-vo", {"vos": {"atlas": {}, "cms": {}}}, r"warning: .*group lhcb \(11\), group ops \(2\)"),
        ("jobs-without-vo", {"vos": None}, "warning: no VO is configured"),
        ("queue-nodes", {"queues": None}, "warning: no node serves retired"),
        ("undefined-policy", {"ce": {"gateway": "cream"}}, "warning"),
        ("undefined-policy", {"ce": {"gateway": "gram"}, "publish": {"undefined": 999999999}}, "ok"),
        ("validation", {"node_defaults": {"cpu": {"sockets": 99}}}, "failed: .*PhysicalCPUs"),
        ("probe", {"ce": {"gateway": "arc", "probe": ["no-such-probe"]}}, "warning: .*did not start"),
        ("placeholders", {"site": None}, "warning"),
        (
            "probe",
            {"ce": [{"host": "a.example.org"}, {"host": "b.example.org", "probe": ["false"]}]},
            "warning: .* b.ex",
        ),
        (
            "reference-job",
            {"queues": {"overrides": {"grid": {"job": {"cpus": 9999}}}}},
            "warning: .*never start in grid",
        ),
        ("downtime", {"downtimes": [{"start": "2099-01-01T08:00:00Z", "end": "2099-01-02T08:00:00Z"}]}, "ok: .*2099"),
        ("apel", {}, "warning: APEL finds no benchmark"),
        ("dirac", {"ce": {"gateway": "arc"}}, "warning: .*ARC version"),
        ("dirac", {"ce": {"gateway": "htcondor-ce"}}, "warning: .*we guess that it is .* for atlas"),
        ("dirac", {"ce": {"gateway": "arc"}, "publish": {"glue": [1]}}, "warning: DIRAC reads GLUE 2"),
        ("scheduler", {"site": {"name": "Москва"}}, "warning: .*ASCII"),
        ("state-dir", {"state_dir": "/dev/null/state"}, "failed"),
        ("wrapper", {}, "failed: there is no wrapper"),
        ("load-names", {"publish": {"load_names": "both"}}, "failed: .*GlueHostSMPLoadMin1"),
        ("url", {}, "failed: .*cannot connect"),
    ],
)
def test_a_fault_in_the_settings_or_commands(site, name, settings, verdict):
    assert re.match(verdict, site.check(name, **settings))


def test_a_slow_scheduler(site):
    slow_once = f"mkdir {site.folder}/slept && sleep 3.1"
    assert site.check("scheduler-time", batch={"timeout": 6}, scripts={"squeue": slow_once}).startswith("warning")


@pytest.mark.parametrize(("name", "status"), [("openpbs-private", "failed"), ("openpbs-a", "ok"), ("volclava-a", "ok")])
def test_hidden_jobs(cluster, name, status):
    assert Site(cluster(name)).check("hidden-jobs").startswith(status)


@pytest.mark.parametrize(("name", "status"), [("torque-a", "warning"), ("torque-manager", "ok")])
def test_torques_hidden_neednodes(cluster, name, status):
    assert Site(cluster(name)).check("queue-nodes").startswith(status)


def test_the_add_on_schema_makes_the_min_names_known(site):
    with site.slapd_conf.open("a") as file:
        file.write(f"include {SCHEMA_DIR / 'Glue-LoadMin.schema'}\n")
    assert site.check("load-names", publish={"load_names": "min"}).startswith("ok")


def test_too_many_hosts_for_the_database(tmp_path):
    site = Site(large_slurm(tmp_path, 7000))
    assert site.check("size", publish={"hosts": True}).startswith("failed: o=grid needs")
    with site.slapd_conf.open("a") as file:
        file.write("maxsize 1073741824\n")
    assert site.check("size", publish={"hosts": True}).startswith("ok")


def test_the_options_of_bdii_6_0_0(site, tmp_path, monkeypatch):
    need("ldapadd")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for options, status in (("-h %s -p %s", "failed"), ("-H ldap://%s:%s", "ok")):
        (tmp_path / "bdii-update").write_text(f'os.popen("ldapadd -x -c {options}")')
        (tmp_path / "bdii-update").chmod(0o755)
        assert site.check("bdii-update").startswith(status)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ("GLUE2EntityCreationTime: 2020-01-01T00:00:00Z", "failed: .* has the state of 2020"),
        ("GlueCEStateStatus: Closed", "warning: .*Closed"),
        (None, "failed: .* answers, but without"),
    ],
)
def test_the_url_has_old_data_or_none(site, slapd, change, verdict):
    site.config["information_service"] = {"url": slapd.url}
    if change:
        slapd.ldapadd(changed(run("ldif", *site.arguments()).stdout, change))
    assert re.match(verdict, site.check("url"))


def test_a_spool_that_is_noexec_or_short(site, tmpfs):
    spool = tmpfs.mount(site.folder / "SlurmdSpoolDir", "size=4m,nr_inodes=50")
    assert [site.check(name)[:2] for name in ("spool-noexec", "spool-space")] == ["ok", "ok"]
    tmpfs.remount(spool, "noexec")
    assert site.check("spool-noexec").startswith("failed")
    for number in range(46):
        (spool / str(number)).touch()
    assert re.match("warning: .* of 50 inodes left", site.check("spool-space"))
    tmpfs.fill(spool)
    assert re.match("failed: .* has 0 of 4 MB", site.check("spool-space"))


def script_in(folder, relative, folder_mode, mode):
    path = folder / relative
    path.parent.mkdir(parents=True)
    path.touch()
    path.chmod(mode)
    path.parent.chmod(folder_mode)


@pytest.mark.parametrize(
    ("folder_mode", "mode", "verdict"),
    [
        (0o755, 0o700, "ok"),
        (0o700, 0o666, "ok"),
        (0o711, 0o644, "warning: other users can read"),
        (0o755, 0o602, "failed: other users can write"),
        (0o777, 0o600, "failed: other users can write"),
        (0o1777, 0o600, "ok"),
    ],
)
def test_stored_job_scripts(site, folder_mode, mode, verdict):
    script_in(site.folder, "StateSaveLocation/hash.7/job.17/script", folder_mode, mode)
    assert site.check("job-scripts").startswith(verdict)


@pytest.mark.parametrize(
    ("name", "variable", "file", "line", "script"),
    [
        ("openpbs-down", "PBS_CONF_FILE", "pbs.conf", "PBS_HOME", "mom_priv/jobs/1.server.SC"),
        ("volclava-down", "LSF_ENVDIR", "lsf.conf", "LSB_SHAREDIR", "site/logdir/info/1700000000.1"),
        ("slurm26.05-down", "SLURM_CONF", "slurm.conf", "SlurmdSpoolDir", "job00001/slurm_script"),
    ],
)
def test_folders_are_found_while_the_scheduler_is_down(cluster, tmp_path, name, variable, file, line, script):
    (tmp_path / file).write_text(f"{line}={tmp_path}/spool\n")
    script_in(tmp_path / "spool", script, 0o755, 0o644)
    batch = {"env": {variable: str(tmp_path if variable.endswith("DIR") else tmp_path / file)}}
    assert Site(cluster(name)).check("job-scripts", batch=batch).startswith("warning")


def test_a_crowded_folder_is_only_sampled(site):
    for number in range(2500):
        script_in(site.folder, f"SlurmdSpoolDir/job{number}/slurm_script", 0o700, 0o700)
    assert "the 2,000 stored job files seen" in site.check("job-scripts")


def test_a_plugin_is_judged_by_the_static_entries(site, slapd):
    static = (REFERENCE / "glue1.ldif").read_text()
    (site.folder / "ldif").mkdir()
    (site.folder / "ldif/ce.ldif").write_text(static)
    slapd.ldapadd(static)
    site.config.update(information_service={"url": slapd.url}, queues={"exclude": ["grid"]})
    run("install", "--plugin", *site.arguments(), "--user", "root")
    assert re.match("warning: .*no queue 'grid' is published", site.check("wrapper"))
    assert re.match("warning: .*Production .* but it is Closed", site.check("url"))
    assert site.check("undefined-policy").startswith("warning: old brokers for cream")


def test_each_notice_of_the_installation_is_shown_with_its_own_remedy(site, monkeypatch):
    notices = (Notice("one", "first cause", "first fix"), Notice("two", "second cause", "second fix"))
    monkeypatch.setattr(
        "glue_provider.app.collector.Collector.inspect", lambda *_: Installation(None, (), notices=notices)
    )
    assert re.search(
        r"first cause\s+-> first fix\s+scheduler-settings: second cause\s+-> second fix", site.run().stdout
    )
    draft = run("init", "--replay", "demo")
    assert all(str(notice) in draft.stderr and f"# TODO: {notice}" in draft.stdout for notice in notices)


@pytest.mark.parametrize(("host", "status"), [("ce.example.org", "failed"), ("other.example.org", "ok")])
@pytest.mark.parametrize("kind", ["provider", "ldif"])
def test_another_source_of_our_ids(site, kind, host, status):
    ldif = f"dn: GlueClusterUniqueID={host},mds-vo-name=local,o=grid\nobjectClass: GlueCluster\n"
    path = site.folder / kind / "theirs.ldif"
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\nprintf '{ldif}'" if kind == "provider" else ldif)
    path.chmod(0o755)
    assert site.check("other-providers").startswith(status)


@pytest.mark.parametrize(
    ("change", "base", "verdict"),
    [
        ("GLUE2EntityCreationTime: 2020-01-01T00:00:00Z", "", "failed: .* has the state of 2020"),
        ("GLUE2EntityCreationTime: 2020-01-01T00:00:00Z", "/o=grid", "ok: .* 5 entries"),
        ("GlueCEStateStatus: Closed", "", "warning: .*Closed"),
        (None, "", "failed: .* answers, but without ce.example.org"),
    ],
)
def test_an_upstream_bdii(site, slapd, change, base, verdict):
    site.config["information_service"]["upstream"] = [slapd.url + base]
    if change:
        slapd.ldapadd(changed(run("ldif", *site.arguments()).stdout, change))
    assert re.match(verdict, site.check("upstream"))


def test_an_upstream_bdii_that_is_down(site):
    site.config["information_service"]["upstream"] = [f"ldap://127.0.0.1:{free_port()}"]
    assert re.match("failed: .*cannot connect", site.check("upstream"))


@pytest.mark.parametrize(
    ("checks", "status", "line"),
    [
        (["scheduler"], 0, r"GLUE OK - 1 check passed \| ok=1 warning=0 failed=0 skipped=\d+"),
        (["scheduler", "apel"], 1, r"GLUE WARNING - apel: .* \| ok=1 warning=1 .*"),
        (["apel", "wrapper"], 2, r"GLUE CRITICAL - wrapper: .*; apel: .* failed=1 .*"),
    ],
)
def test_the_answer_for_nagios(site, checks, status, line):
    result = site.run("--format", "nagios", *(f"--skip={name}" for name in CHECKS if name not in checks))
    assert result.status == status
    assert re.fullmatch(f"{line}\n", result.stdout)


def listed(result):
    return re.findall(r"(?m)^(ok|warning|failed|skipped) +([a-z-]+):", result.stdout)


def test_the_text_has_the_worst_first_and_only_verbose_lists_the_rest(site):
    skips = [f"--skip={name}" for name in CHECKS if name not in ("scheduler", "apel", "wrapper")]
    short, full = site.run(*skips), site.run(*skips, "--verbose")
    assert listed(short) == [("failed", "wrapper"), ("warning", "apel")]
    assert short.stdout.splitlines()[-1] == f"1 check ok, {len(skips)} skipped; --verbose lists every check"
    assert listed(full)[:3] == [*listed(short), ("ok", "scheduler")]
    assert (short.status, full.status, len(listed(full))) == (1, 1, len(CHECKS))


def test_a_downtime_is_shown_although_it_is_no_fault(site):
    skips = [f"--skip={name}" for name in CHECKS if name != "downtime"]
    result = site.run(*skips, downtimes=[{"start": "2020-01-01T00:00Z", "end": "2999-01-01T00:00Z"}])
    assert (result.status, listed(result)) == (0, [("ok", "downtime")])


@pytest.mark.parametrize("mistake", ["--nonsense", "--skip=wraper", "--bdii-conf=/no/such/file"])
def test_a_usage_error_is_unknown_to_nagios(mistake):
    result = run("doctor", "--format", "nagios", mistake)
    assert (result.status, result.stdout.startswith("GLUE UNKNOWN")) == (3, True)


def test_local_users_jobs_are_no_cause_for_a_warning(site):
    site.cluster.answer("squeue", "1|RUNNING|grid|ann|chem|chem|normal|1|1|1|1|1:00|9|(null)|None\n")
    assert site.check("jobs-without-vo").startswith("ok")


def test_an_upstream_bdii_that_reads_another_provider(site, slapd):
    site.config["information_service"]["upstream"] = [slapd.url]
    slapd.ldapadd(run("ldif", *site.arguments()).stdout.replace(PROVIDER_MARK, "InfoProviderName=other"))
    assert re.match("failed: .* from another provider", site.check("upstream"))
