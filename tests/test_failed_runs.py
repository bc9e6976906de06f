"""However a run fails, it ends in the outage output and one line."""

import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from glue_provider.glue.glue2 import Glue2
from tests.support.command import COMMAND, run
from tests.support.recordings import REFERENCE, Cluster, write_config
from tests.support.services import missing, need, wait_for

STAGES = [
    "app.reading.survey",
    "app.reading.with_further_members",
    "backends.slurm.reader.SlurmMembers",
    "config.loader.parse_config",
    "app.provider.advice.notices",
]


@pytest.fixture
def arguments(tmp_path):
    return ["--replay", "demo", "-c", write_config(tmp_path, state_dir=tmp_path / "state")]


@pytest.fixture
def break_once():
    def break_stage(stage, error):
        def fail(*_arguments, **_options):
            patch.undo()
            raise error

        patch.setattr(f"glue_provider.{stage}", fail)

    with pytest.MonkeyPatch.context() as patch:
        yield break_stage


@pytest.mark.parametrize("error", [KeyError("odd"), MemoryError(), OSError(24, "Too many\nopen files")])
@pytest.mark.parametrize("stage", STAGES)
def test_an_unexpected_exception_gives_the_last_good_output(arguments, stage, error, break_once):
    good = run("ldif", *arguments)
    break_once(stage, error)
    result = run("ldif", *arguments)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (1, good.stdout, 1)
    assert f"unexpected failure ({type(error).__name__}" in result.stderr


def test_only_verbose_shows_the_traceback(arguments, break_once):
    good = run("ldif", *arguments)
    break_once(STAGES[0], ZeroDivisionError())
    result = run("ldif", *arguments, "--verbose")
    assert (result.stdout, result.stderr.count("Traceback")) == (good.stdout, 1)


def test_a_reading_that_gives_no_entries_does_not_replace_the_state(cluster, tmp_path, monkeypatch):
    slurm = cluster("slurm26.05-a")
    good = slurm.run("ldif", state_dir=tmp_path / "state")
    slurm.replace("scontrol show config", "26.05.3", "poison")
    start = Glue2.__init__

    def choke(self, gateways, config):
        assert gateways[0].view.version != "poison"
        start(self, gateways, config)

    monkeypatch.setattr(Glue2, "__init__", choke)
    for _ in range(2):
        assert slurm.run("ldif", state_dir=tmp_path / "state")[:2] == (1, good.stdout)


def test_a_plugin_and_the_metrics_outlast_a_fault_too(tmp_path, break_once):
    (tmp_path / "static").mkdir()
    shutil.copy(REFERENCE / "glue1.ldif", tmp_path / "static")
    config = write_config(tmp_path, state_dir=tmp_path / "state", plugin={"static_dir": "static"})
    arguments = ["--replay", "demo", "-c", config]
    good = run("ldif", "--plugin", *arguments)
    break_once(STAGES[0], KeyError())
    assert run("ldif", "--plugin", *arguments)[:2] == (1, good.stdout)

    run("ldif", *arguments)
    break_once(STAGES[0], KeyError())
    metrics = run("report", "--format", "prometheus", *arguments)
    assert (metrics.status, 'queue="grid"' in metrics.stdout) == (1, True)


@pytest.mark.parametrize("command", ["ldif", "explain", "report"])
def test_without_a_state_a_fault_is_still_one_line(arguments, command, break_once):
    break_once(STAGES[0], KeyError())
    result = run(command, *arguments)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (1, "", 1)


def test_the_deadline_ends_our_own_computing(tmp_path, monkeypatch):
    def compute_for_ever(*_):
        threads.append(threading.current_thread())
        while True:
            sum(range(1000))

    threads = []
    arguments = ["ldif", "--replay", "demo", "-c", tmp_path / "site.yaml"]
    write_config(tmp_path, state_dir=tmp_path / "state")
    good = run(*arguments)
    write_config(tmp_path, state_dir=tmp_path / "state", batch={"timeout": 1})
    monkeypatch.setattr("glue_provider.app.reading.survey", compute_for_ever)
    result = run(*arguments)
    assert (result.status, result.stdout, "did not finish in 1 s" in result.stderr) == (1, good.stdout, True)
    wait_for(lambda: not threads[0].is_alive(), "the computing to end")


def test_a_limit_on_processes_gives_the_last_good_output():
    need("prlimit", "setpriv")
    if os.geteuid():
        missing("root's power to run as another user")
    # The limit does not bind root. The other user can read every file, since our Python may be in root's home.
    reader = "+dac_read_search"
    user = ["setpriv", "--reuid=61234", "--regid=61234", "--clear-groups", f"--inh-caps={reader}"]
    user.append(f"--ambient-caps={reader}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chown(folder, 61234, 61234)
        programs = Cluster("openpbs-a", folder / "pbs").as_programs()
        ldif = [*COMMAND, "ldif", "-c", write_config(folder, batch={"bin_dir": programs}, state_dir=folder / "state")]
        good = subprocess.run([*user, *ldif], capture_output=True, text=True)
        limited = subprocess.run([*user, "prlimit", "--nproc=1", *ldif], capture_output=True, text=True)
    assert (good.returncode, "GlueCEStateStatus: Production" in good.stdout) == (0, True), good.stderr
    assert (limited.returncode, limited.stdout, limited.stderr.count("\n")) == (1, good.stdout, 1)
