"""The whole path: a live Slurm, the installed wrapper, the real BDII as an unprivileged user, and a broker."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.agreement import assert_versions_agree
from tests.support.bdii import GROUP, USER, Bdii
from tests.support.command import run
from tests.support.gris import Gris
from tests.support.installed import install, source_copy
from tests.support.recordings import WORKING, Cluster, write_config
from tests.support.services import stop, wait_for
from tests.support.slurm import Slurm, nodes

CLUSTER = nodes("wn", 2, "CPUs=4 RealMemory=8000") + "PartitionName=grid Nodes=ALL Default=YES MaxTime=48:00:00\n"


@pytest.fixture(scope="module")
def program():
    """Installed from git with the system's Python, as the README has it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield install("/usr/bin/python3", f"git+file://{source_copy(folder)}", folder)


@pytest.fixture
def slurm():
    with Slurm(CLUSTER) as cluster:
        yield cluster


@pytest.fixture
def bdii():
    with Bdii() as server:
        yield server


def as_admin(program, slurm, bdii, *arguments):
    environment = {"PATH": bdii.path, **slurm.env}
    return subprocess.run([program, *map(str, arguments)], env=environment, cwd="/", capture_output=True, text=True)


def doctor(program, slurm, bdii):
    result = as_admin(program, slurm, bdii, "doctor", "--bdii-conf", bdii.conf, "--format", "json")
    return {check["check"]: check for check in json.loads(result.stdout)["checks"]}


def site_config(slurm, bdii, **sections):
    return slurm.config(
        slurm.folder, information_service={"url": bdii.url}, state_dir=slurm.folder / "kept", **sections
    )


def set_up_site(program, slurm, bdii, config):
    installed = as_admin(program, slurm, bdii, "install", "-c", config, "--gip-dir", bdii.gip, "--user", USER)
    assert (installed.returncode, installed.stderr) == (0, "")


def test_from_init_to_the_bdii_and_through_an_outage(program, slurm, bdii):
    slurm.run_job("atlas", "-n2", "-A", "atlas")
    config = slurm.folder / "config.yaml"
    assert as_admin(program, slurm, bdii, "init", "-o", config).returncode == 0
    with config.open("a") as file:
        file.write(f"information_service: {{url: '{bdii.url}'}}\nstate_dir: kept\noutage: {{grace: 0}}\n")
    set_up_site(program, slurm, bdii, config)
    bdii.start()
    entries = bdii.wait_until(lambda found: found.shares("grid")["atlas"] and len(found.hosts) == 2, "the site")
    assert (entries.views("grid")["atlas"]["StateRunningJobs"], entries.ces["grid"]["FreeCPUs"]) == (1, 6)
    assert_versions_agree(entries)
    with bdii.paused():
        assert [path.owner() for path in (slurm.folder / "kept").iterdir()] == [USER]
    checks = doctor(program, slurm, bdii)
    assert [check for check in checks.values() if check["status"] == "failed"] == []
    assert {checks[name]["status"] for name in ("wrapper", "hidden-jobs", "state-dir", "url", "bdii-update")} == {"ok"}

    slurm.run_job("atlas", "-n3", "-A", "atlas")
    bdii.wait_until(lambda found: found.ces["grid"]["StateRunningJobs"] == 2, "the new job")
    stop(slurm.controller)

    def is_closed(found):
        return (found.ces["grid"]["Status"], found.shares("grid")["atlas"]["ServingState"]) == ("Closed", "closed")

    closed = bdii.wait_until(is_closed, "the outage")
    assert {entry.dn for entry in closed} == {entry.dn for entry in entries}


def test_doctor_sees_what_only_bdiis_user_meets(program, bdii):
    with Slurm(f"{CLUSTER}PrivateData=jobs\n") as slurm:
        config = site_config(slurm, bdii)
        set_up_site(program, slurm, bdii, config)
        assert doctor(program, slurm, bdii)["hidden-jobs"]["status"] == "failed"
        assert not list((slurm.folder / "kept").iterdir()), "doctor only reads"
        shutil.chown(slurm.folder / "kept", "root")
        config.chmod(0o600)
        checks = doctor(program, slurm, bdii)
    assert (checks["state-dir"]["status"], checks["wrapper"]["status"]) == ("failed", "failed")
    assert "Permission denied" in checks["wrapper"]["message"]


def test_a_typo_keeps_the_site_in_the_bdii_and_closes_it_after_the_grace_period(program, slurm, bdii):
    config = site_config(slurm, bdii, outage={"grace": 15})
    set_up_site(program, slurm, bdii, config)
    bdii.start()
    good = bdii.wait_until(lambda found: found.shares("grid")["atlas"] and len(found.hosts) == 2, "the site")
    text = config.read_text()
    config.write_text(text.replace("state_dir:", "stat_dir"))

    def is_whole_and_closed(entries):
        assert {entry.dn for entry in entries} == {entry.dn for entry in good}
        return entries.ces["grid"]["Status"] == "Closed"

    bdii.wait_until(is_whole_and_closed, "the end of the grace period")
    assert doctor(program, slurm, bdii)["configuration"]["status"] == "failed"
    config.write_text(text)
    bdii.wait_until(lambda found: found.ces["grid"]["Status"] == "Production", "the fix")


def test_doctor_reads_the_scheduler_as_bdiis_user_if_that_user_could_choose_the_file(program, slurm, bdii):
    programs = slurm.folder / "bin"
    programs.mkdir()
    (programs / "squeue").write_text(f'#!/bin/sh\nid -u >> {bdii.folder}/seen\nexec {shutil.which("squeue")} "$@"\n')
    (programs / "squeue").chmod(0o755)
    batch = {"bin_dir": programs, "system": "slurm"}
    set_up_site(program, slurm, bdii, site_config(slurm, bdii, batch=batch))
    assert doctor(program, slurm, bdii)["scheduler"]["status"] == "ok"
    assert set((bdii.folder / "seen").read_text().split()) == {str(pwd.getpwnam(USER).pw_uid)}


@pytest.mark.parametrize("given", ["site.yaml", "bin"])
def test_root_goes_on_as_bdiis_user_if_that_user_chooses_the_programs(program, bdii, given):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        programs = Cluster("openpbs-a", Path(folder)).as_programs(qstat=f"id -u >> {bdii.folder}/seen")
        config = write_config(folder, batch={"bin_dir": programs}, state_dir=bdii.folder / "state")
        shutil.chown(Path(folder, given), USER)
        script = (
            "import sys; from glue_provider import cli; from glue_provider.admin import bdii; "
            f"bdii.read_settings = lambda _: dict(BDII_USER='{USER}'); sys.exit(cli.main())"
        )
        argv = [program.with_name("python"), "-c", script, "ldif", "-c", config]
        result = subprocess.run(argv, env={"PATH": bdii.path}, cwd="/", capture_output=True, text=True)
    assert (result.returncode, "runs as that user" in result.stderr, "dn:" in result.stdout) == (0, True, True)
    assert set((bdii.folder / "seen").read_text().split()) == {str(pwd.getpwnam(USER).pw_uid)}


def test_root_can_look_at_the_state_that_bdiis_user_keeps(program, slurm, bdii):
    config = site_config(slurm, bdii)
    set_up_site(program, slurm, bdii, config)
    published = subprocess.check_output([bdii.gip / "provider/glue-provider"], user=USER, group=GROUP, text=True)
    stop(slurm.controller)
    assert as_admin(program, slurm, bdii, "ldif", "-c", config, "--read-only").stdout == published


def test_both_versions_of_every_recording_load(cluster, bdii):
    sites = [
        cluster(name).run("ldif", ce={"host": f"ce{n}.example.org", "gateway": "arc"}) for n, name in enumerate(WORKING)
    ]
    bdii.provide("".join(site.stdout for site in sites))
    bdii.start()
    expected = {dn: attributes for site in sites for dn, attributes in site.entries.content().items()}
    loaded = bdii.wait_until(lambda found: expected.keys() <= found.content().keys(), "all entries").content()
    assert {dn: loaded[dn] for dn in expected} == expected


def test_a_broker_gets_the_present_state_past_a_stale_index(program, slurm, bdii):
    def gris(name):
        folder = Path(bdii.folder, name)
        folder.mkdir()
        shutil.chown(folder, USER)
        config = slurm.config(folder, ce={"host": f"{name}.example.org"}, information_service=None)
        return Gris("-c", config, command=[program], cwd="/", user=USER, group=GROUP)

    def query(*options):
        result = run("query", f"{bdii.url}/o=grid", "--vo", "atlas", "--timeout", 2, "--format", "json", *options)
        return [(each["running"], each["free_slots"], each["fresh"]) for each in result.json]

    with gris("one") as one, gris("two") as two:
        pull = ["ldapsearch", "-xLLL", "-b", "mds-vo-name=resource,o=grid", "(objectClass=GlueTop)", "-H"]
        bdii.provide("".join(subprocess.check_output([*pull, site.url], text=True) for site in (one, two)))
        bdii.start()
        bdii.wait_until(lambda found: len(found.of("GlueVOView")) == 6, "both sites")
        bdii.freeze()
        slurm.run_job("atlas", "-n3")
        wait_for(lambda: query() == [(1, 5, True)] * 2, "the new state")
        assert query("--no-follow") == [(0, 8, False)] * 2

        stop(one.process)
        hanging = two.slapd_pid()
        os.kill(hanging, signal.SIGSTOP)
        try:
            assert query() == [(0, 8, False)] * 2
        finally:
            os.kill(hanging, signal.SIGCONT)
