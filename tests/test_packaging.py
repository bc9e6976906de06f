"""The wheel and a git install, outside the checkout, on the oldest Python that we support."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import ROOT, Entries
from tests.support.installed import checked, install, source_copy
from tests.support.recordings import write_config


@pytest.fixture(scope="module")
def python_39():
    candidates = [shutil.which("python3.9"), *Path.home().glob(".pyenv/versions/3.9*/bin/python")]
    for python in filter(None, candidates):
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return python
    pytest.skip("there is no Python 3.9 here, and Debian 12 has no package of it")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_every_command_runs_from_an_installation(python_39, cluster, slapd, tmp_path, way):
    source = source_copy(tmp_path)
    requirement = f"git+file://{source}"
    if way == "wheel":
        checked(sys.executable, "-m", "build", "--outdir", tmp_path, source)  # by way of the sdist
        [requirement] = tmp_path.glob("*.whl")
    program = install(python_39, requirement, tmp_path)
    shutil.rmtree(source)

    def output(*arguments, **options):
        return checked(program, *arguments, cwd="/", **options)

    for name in ("slurm26.05-a", "openpbs-a", "volclava-a"):
        recorded = cluster(name)
        config = write_config(tmp_path, batch={"bin_dir": recorded.as_programs()}, state_dir=tmp_path / name)
        ldif = output("ldif", "-c", config)
        assert Entries.parse(ldif).ces.keys() == recorded.entries().ces.keys()
        assert " 0 warnings" in output("validate", "-", input=ldif)
        assert "<h2>waiting</h2>" in output("report", "-c", config, "--format", "html")
        recorded.as_programs(scontrol="exit 1", qstat="exit 1", lsid="exit 1")
        assert subprocess.run([program, "ldif", "-c", config], capture_output=True, text=True).stdout == ldif
    assert "Installed" in output("install", "-c", config, "--gip-dir", tmp_path / "gip", "--user", "root")
    assert "vos:" in output("init", "--replay", "demo")
    assert "GlueHostSMPLoadMin1" in output("schema", "ldap")
    assert " added" in output("publish", "--replay", "demo", slapd.ldapi_uri)
    assert "jobmanager-slurm-grid" in output("query", slapd.url, "--no-follow")
    doctor = subprocess.run([program, "doctor", "--replay", "demo", "--format", "json"], capture_output=True)
    assert "validation" in [check["check"] for check in json.loads(doctor.stdout)["checks"]]


def test_make_demo_prints_ldif_alone_from_a_fresh_checkout(tmp_path):
    demo = subprocess.run(["make", "-s", "demo"], cwd=source_copy(tmp_path), capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert len(Entries.parse(demo.stdout).ces) == 3
    assert "setuptools" not in demo.stderr
    assert "Try these next" in demo.stderr


def test_every_lower_bound_is_the_version_that_the_oldest_run_tests():
    required = (ROOT / "setup.cfg").read_text().partition("install_requires")[2].partition("\n\n")[0]
    bounds = set(re.findall(r"(\S+)>=(\S+)", required))
    assert ("ldap3", "2.8.1") in bounds
    assert bounds <= set(re.findall(r"(\S+)==(\S+)", (ROOT / "packaging/el9-versions.txt").read_text()))
