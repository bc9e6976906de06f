"""The outage policy, and the state that it rests on."""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from glue_provider.app.collector import Collector
from glue_provider.app.provider import provide
from glue_provider.ldif.writer import format_entries
from glue_provider.state import files
from tests.support.command import COMMAND, run, run_process
from tests.support.recordings import ONE_OF_EACH, RECORDINGS, write_config

DOWN = {
    "htcondor-a": "htcondor-down",
    "slurm26.05-a": "slurm26.05-down",
    "openpbs-a": "openpbs-down",
    "torque-manager": "torque-down",
    "volclava-a": "volclava-mbatchd-down",
}
STORED = Path(__file__).parent / "stored"


class Site:
    def __init__(self, folder, monkeypatch):
        self.folder, self.state, self._monkeypatch = folder, folder / "state", monkeypatch

    def arguments(self, recording, **config):
        return [
            "ldif",
            "--replay",
            RECORDINGS[recording],
            "-c",
            write_config(self.folder, state_dir=self.state, **config),
        ]

    def up(self, name="slurm26.05-a", **config):
        return run(*self.arguments(name, **config))

    def down(self, name="slurm26.05-a", after=0, **config):
        now = time.time
        with self._monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: now() + after)
            result = run(*self.arguments(DOWN[name], **config))
        assert (result.status, result.stderr.count("\n")) == (1, 1)
        return result


@pytest.fixture
def site(tmp_path, monkeypatch):
    return Site(tmp_path, monkeypatch)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_within_grace_the_last_state_stands_with_its_own_time(site, name):
    good = site.up(name)
    assert site.down(name, after=500).stdout == good.stdout


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_after_grace_the_same_entries_are_closed(site, slapd, name):
    good, result = site.up(name).entries, site.down(name, after=700)
    entries = result.entries
    assert [entry.dn for entry in entries] == [entry.dn for entry in good]
    names = ("Status", "FreeCPUs", "FreeJobSlots", "StateWaitingJobs", "EstimatedResponseTime", "StateRunningJobs")
    for entry in entries.of("GlueCE") + entries.of("GlueVOView"):
        assert [entry[name] for name in names] == ["Closed", 0, 0, 444444, 2146660842, None]
    for share in entries.of("GLUE2ComputingShare"):
        assert (share["ServingState"], share["FreeSlots"], share["ShareWaitingJobs"]) == ("closed", 0, None)
    assert "LoadLast" not in result.stdout
    slapd.ldapadd(result.stdout)


def test_a_clock_that_jumps_back_closes_rather_than_trusts(site):
    site.up()
    assert site.down(after=-86400).entries.ces["grid"]["Status"] == "Closed"


def test_the_state_is_private_and_names_no_user(site):
    site.up("openpbs-a")
    [path] = site.state.iterdir()
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(site.state.stat().st_mode)) == (0o600, 0o700)
    assert "atlas001" not in path.read_text()


def test_the_state_is_not_published_under_another_gateways_name(site):
    site.up()
    assert site.down(ce={"host": "other.example.org"}).stdout == ""


@pytest.mark.parametrize(
    "edit",
    [
        {"outage": {"grace": 900}, "batch": {"timeout": 99}},
        {"publish": {"validity": 1234}},
        {"batch": {"system": "slurm"}},
        {"site": {"name": "OTHER"}},
    ],
)
def test_the_state_outlives_an_edit(site, edit):
    site.up()
    assert site.down(**edit).entries.ces["grid"]["StateRunningJobs"] == 12


def test_the_state_follows_a_configuration_that_is_moved(site):
    good = site.up()
    site.folder = site.folder / "elsewhere"
    site.folder.mkdir()
    assert site.down().stdout == good.stdout


def test_two_configurations_of_one_cluster_each_keep_their_own_state(site):
    first, second = site.folder, site.folder / "second"
    good = site.up()
    site.folder = second
    second.mkdir()
    site.up(queues={"include": ["gpu"]})
    site.folder = first
    assert site.down().stdout == good.stdout


@pytest.mark.parametrize("batch", [{"cluster": "other"}, {"env": {"SLURM_CONF": "/other"}}, {"system": "pbs"}])
def test_another_cluster_gets_only_the_closed_entries_of_its_own_file(site, cluster, monkeypatch, batch):
    monkeypatch.setenv("PATH", str(cluster("slurm26.05-a").as_programs()))
    assert run("ldif", "-c", write_config(site.folder)).status == 0
    monkeypatch.setenv("PATH", str(cluster("slurm26.05-down").as_programs()))
    assert run("ldif", "-c", write_config(site.folder)).stdout != ""
    entries = run("ldif", "-c", write_config(site.folder, batch=batch)).entries
    assert {(ce["Status"], ce["StateRunningJobs"]) for ce in entries.of("GlueCE")} == {("Closed", None)}
    (site.folder / "other").mkdir()
    assert run("ldif", "-c", write_config(site.folder / "other", batch=batch)).stdout == ""


@pytest.mark.parametrize("after", [0, 700])
@pytest.mark.parametrize(
    "edit",
    [
        {"queues": {"exclude": ["gpu"]}},
        {"queues": {"include": ["gpu"]}},
        {"queues": {"overrides": {"grid": {"vos": ["cms"]}}}},
        {"vos": {"cms": {"groups": ["cms"], "users": ["cms*"]}}},
        {"vos": None},
    ],
)
def test_an_outage_publishes_nothing_that_an_edit_has_excluded(site, slapd, edit, after):
    site.up()
    during = site.down(after=after, **edit)
    assert [entry.dn for entry in during.entries] == [entry.dn for entry in site.up(**edit).entries]
    assert during.entries.ces.popitem()[1]["Status"] == "Closed" or not after
    slapd.ldapadd(during.stdout)


@pytest.mark.parametrize("edit", [{"groups": ["other"]}, {"job": {"cpus": 8}}], ids=str)
def test_an_outage_closes_only_what_an_edit_would_change(site, edit):
    site.up(vos={"atlas": {}, "cms": {}})
    vos = {"atlas": edit, "cms": {}, "new": {}}
    entries = site.down(vos=vos, queues={"overrides": {"gpu": {"max_wall_minutes": 5}}}).entries
    assert (entries.ces["gpu"]["Status"], entries.ces["grid"]["Status"]) == ("Closed", "Production")
    assert {vo: view["Status"] for vo, view in entries.views("grid").items()} == {
        "atlas": "Closed",
        "cms": "Production",
    }


def test_a_subcluster_that_is_taken_out_of_the_configuration_loses_its_name(site):
    plain = site.up().entries.hosts["wn001"].dn
    assert "-mine," in site.up(subclusters={"mine": {"nodes": ["wn*"]}}).entries.hosts["wn001"].dn
    assert site.up().entries.hosts["wn001"].dn == plain


@pytest.mark.parametrize("mistake", [("vos:", "vos"), ("state_dir:", "stat_dir:"), ("state_dir:", "state_dir")])
def test_a_file_with_a_mistake_gets_the_outage_output_of_its_last_good_run(site, mistake):
    good = site.up(site={"name": "BEFORE"})
    path = site.folder / "site.yaml"
    path.write_text(path.read_text().replace(*mistake))
    publication = provide(Collector.after_mistake(path, "a typo", RECORDINGS["slurm26.05-a"]))
    assert format_entries(publication.entries) == good.stdout
    assert str(publication.outage).startswith("a typo; publishing the state of")


def test_a_file_that_never_worked_has_no_last_good_run(site):
    site.up()
    other = (site.folder / "site.yaml").rename(site.folder / "other.yaml")
    assert Collector.after_mistake(other, "a typo", RECORDINGS["slurm26.05-a"]) is None


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-50], lambda data: data.replace(b"150", b"950"), lambda _: b"\xff\0"],
)
def test_a_damaged_state_counts_as_none(site, damage):
    site.up()
    [path] = site.state.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert site.down().stdout == ""
    assert site.up().status == 0
    assert site.down().stdout != ""


@pytest.fixture(params=["format-1", "format-2", "format-3"])
def upgraded(request, tmp_path, monkeypatch):
    """A site with the files that a release left, run by root with the default state_dir. Gives its arguments."""
    if os.geteuid():
        pytest.skip("the stored file's name is that of root's state")
    shutil.copytree(STORED / request.param, tmp_path / "default-state")
    monkeypatch.setenv("SLURM_CONF", "/etc/slurm/slurm.conf")
    return ["ldif", "-c", tmp_path / "default-state" / "site.yaml"]


def test_the_state_of_a_release_carries_the_site_through_an_outage(upgraded, cluster, monkeypatch):
    monkeypatch.setenv("PATH", str(cluster("slurm26.05-down").as_programs()))
    [path] = upgraded[-1].parent.glob("state-*")
    view = json.loads(path.read_text().splitlines()[1])["view"]
    [running] = [queue["offer"]["jobs"]["running"] for queue in view["queues"] if queue["name"] == "grid"]
    monkeypatch.setattr(time, "time", lambda: view["read_at"] + 60)
    result = run(*upgraded)
    grid = result.entries.ces["grid"]
    assert (result.status, grid["Status"], grid["StateRunningJobs"]) == (1, "Production", running)
    assert (len(result.entries.hosts), list(result.entries.views("grid"))) == (12, ["atlas", "cms"])


def test_a_good_run_carries_the_state_of_a_release_over(upgraded, cluster, monkeypatch):
    slurm = cluster("slurm26.05-a")
    slurm.edit("scontrol -a -o -d show node", lambda text: re.sub(r"Arch=\S+ ", "", text))
    monkeypatch.setenv("PATH", str(slurm.as_programs()))
    [old] = upgraded[-1].parent.glob("state-*")
    assert run(*upgraded).status == 0
    old.unlink()
    [new] = old.parent.glob("state-*")
    assert json.loads(new.read_text().splitlines()[0])["format"] == 3
    assert run(*upgraded).entries.hosts["wn001"]["PlatformType"] == "x86_64"  # known from the old file alone


@pytest.mark.parametrize("kind", ["link to a good state", "link to /dev/zero", "pipe", "directory", "too large"])
def test_only_a_regular_file_of_a_sane_size_is_read(site, monkeypatch, kind):
    site.up()
    [path] = site.state.iterdir()
    moved = path.rename(site.folder / "moved")
    if kind.startswith("link"):
        path.symlink_to("/dev/zero" if "zero" in kind else moved)
    elif kind == "pipe":
        os.mkfifo(path)
    elif kind == "directory":
        path.mkdir()
    else:
        monkeypatch.setattr(files, "MAX_BYTES", moved.stat().st_size - 1)
        moved.rename(path)
    assert site.down().stdout == ""


def test_only_states_that_are_long_unused_are_removed(site):
    site.up()
    old = ["state-0123456789abcdef.json", "state-0123456789-0123456789-0123456789.json", "state-of-the-art.json"]
    recent = site.state / "state-fedcba9876543210.json"
    recent.touch()
    for name in old:
        (site.state / name).touch()
        os.utime(site.state / name, (0, 0))
    site.up()
    assert ([(site.state / name).exists() for name in old], recent.exists()) == ([False, False, True], True)


def test_a_state_that_could_not_be_read_again_is_not_written(site, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    assert "warning: cannot keep the state" in site.up().stderr


def test_an_unwritable_state_dir_costs_a_warning(site):
    site.state.write_text("a file")
    result = site.up()
    assert (result.status, len(result.entries.ces)) == (0, 6)
    assert "warning: cannot keep the state" in result.stderr


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_failing_disk_keeps_the_old_state(site, tmpfs, fault):
    site.state = tmpfs.mount(site.folder / "disk", "size=256k")
    good = site.up()
    if fault == "full":
        tmpfs.fill(site.state)
    else:
        tmpfs.remount(site.state, "ro")
    again = site.up()
    assert (again.status, again.entries.content()) == (0, good.entries.content())
    assert "warning: cannot keep the state" in again.stderr
    assert site.down().stdout == good.stdout
    assert not list(site.state.glob(".state-*"))


@pytest.mark.parametrize("moment", ["fsync", "replace"])
def test_kill_9_while_the_state_is_written_keeps_the_old_one(site, moment):
    good = site.up()
    dying = (
        f"import os, runpy; os.{moment} = lambda *_, **__: os.kill(os.getpid(), 9); runpy.run_module('glue_provider')"
    )
    assert subprocess.run([sys.executable, "-c", dying, *site.arguments("slurm26.05-a")]).returncode == -signal.SIGKILL
    assert site.down().stdout == good.stdout
    [abandoned] = site.state.glob(".state-*")
    os.utime(abandoned, (0, 0))
    site.up()
    assert not abandoned.exists()


def test_runs_at_once_all_finish_and_leave_one_whole_state(site):
    arguments = site.arguments("slurm26.05-a")
    runs = [subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(5)]
    outputs = [each.communicate() for each in runs]
    assert [stderr for _, stderr in outputs] == [b""] * 5
    assert site.down().stdout.encode() in [stdout for stdout, _ in outputs]
    assert len(list(site.state.iterdir())) == 1


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full", "| true"])
def test_a_closed_or_full_stdout_gives_no_traceback_and_keeps_the_state(site, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, *site.arguments("slurm26.05-a")]
    stderr = subprocess.run(command, capture_output=True, text=True).stderr
    assert stderr == "" or (stderr.startswith("glue-provider: cannot write") and stderr.count("\n") == 1)
    assert site.down().stdout != ""


def test_a_replay_does_not_feed_the_live_state(site):
    site.up()
    config = write_config(site.folder, state_dir=site.state)
    assert run_process("ldif", "-c", config, env={"PATH": os.devnull}).stdout == ""


def test_read_only_leaves_no_state(site):
    assert run(*site.arguments("slurm26.05-a"), "--read-only").status == 0
    assert not site.state.exists()


def test_a_node_that_goes_silent_keeps_its_hardware_through_an_edit(cluster, tmp_path):
    lsf = cluster("volclava-a")
    before = lsf.entries(state_dir=tmp_path / "state").hosts["wn003"]

    def without(text):
        return "".join(line for line in text.splitlines(True) if not line.startswith("wn003"))

    lsf.edit("lshosts", without).edit("lsload", without)
    lsf.edit("bhosts -w", lambda text: without(text) + "wn003 unavail - 10 0 0 0 0 0\n")
    after = lsf.entries(state_dir=tmp_path / "state", publish={"validity": 1234}).hosts["wn003"]
    assert (after.dn, after["RAMSize"], after["SMPLoadLast1Min"]) == (before.dn, before["RAMSize"], None)
    shutil.rmtree(tmp_path / "state")
    assert "-unknown," in lsf.entries(state_dir=tmp_path / "state").hosts["wn003"].dn
