"""The outage policy, and the state that it rests on."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from glue_provider.site.state import StateFile
from tests.support.command import COMMAND, run, run_process
from tests.support.recordings import ONE_OF_EACH, RECORDINGS, write_config

DOWN = {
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


def test_the_state_serves_only_the_configuration_that_wrote_it(site):
    site.up()
    assert site.down(ce={"host": "other.example.org"}).stdout == ""
    assert site.down(outage={"grace": 900}, batch={"timeout": 99}).stdout != ""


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


def test_a_state_of_format_1_opens(tmp_path):
    state_file = StateFile(tmp_path, "any")
    body = (STORED / "state-1.json").read_bytes()
    state_file.path.write_bytes(state_file._header(body) + body)
    view = state_file.load().view
    assert [(queue.name, queue.offer.jobs.running) for queue in view.queues][:2] == [("gpu", 2), ("grid", 12)]
    assert sum(len(subcluster.hosts) for subcluster in view.subclusters) == 12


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
    dying = f"import os, runpy; os.{moment} = lambda *_: os.kill(os.getpid(), 9); runpy.run_module('glue_provider')"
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


def test_a_node_that_goes_silent_keeps_its_hardware(cluster, tmp_path):
    lsf = cluster("volclava-a")
    before = lsf.entries(state_dir=tmp_path / "state").hosts["wn003"]

    def without(text):
        return "".join(line for line in text.splitlines(True) if not line.startswith("wn003"))

    lsf.edit("lshosts", without).edit("lsload", without)
    lsf.edit("bhosts -w", lambda text: without(text) + "wn003 unavail - 10 0 0 0 0 0\n")
    after = lsf.entries(state_dir=tmp_path / "state").hosts["wn003"]
    assert (after.dn, after["RAMSize"], after["SMPLoadLast1Min"]) == (before.dn, before["RAMSize"], None)
    shutil.rmtree(tmp_path / "state")
    assert "-unknown," in lsf.entries(state_dir=tmp_path / "state").hosts["wn003"].dn
