"""Nothing outlasts batch.timeout: neither look-ups nor the state file."""

import os
import signal
import threading

import pytest

from tests.support.command import Entries, run, run_process
from tests.support.gris import Gris
from tests.support.hanging import DNS, USERS, Hanging
from tests.support.recordings import write_config
from tests.support.services import wait_for


def config_for(cluster, tmp_path, **sections):
    batch = {"bin_dir": cluster("openpbs-a").as_programs(), "timeout": 5}
    return write_config(tmp_path, batch=batch, state_dir=tmp_path / "state", **sections)


@pytest.mark.parametrize(
    ("functions", "sections", "words"),
    [(USERS, {}, "users and groups"), (["getpwent"], {}, "users and groups"), (DNS, {"ce": None}, "DNS")],
)
def test_a_look_up_that_never_returns_gives_the_outage_output(cluster, tmp_path, functions, sections, words):
    config, hanging = config_for(cluster, tmp_path, **sections), Hanging(tmp_path, functions)
    good = run_process("ldif", "-c", config, env=hanging.env)
    hanging.switch.touch()
    result = run_process("ldif", "-c", config, env=hanging.env)
    assert (good.status, result.status, result.stderr.count("\n")) == (0, 1, 1)
    assert result.stdout == good.stdout
    assert words in result.stderr


def statuses(gris):
    return {ce["Status"] for ce in gris.entries().of("GlueCE")}


def test_serve_closes_the_queues_while_look_ups_hang_and_opens_them_again(cluster, tmp_path):
    config, hanging = config_for(cluster, tmp_path, outage={"grace": 0}), Hanging(tmp_path, USERS)
    with Gris("-c", config, env={**os.environ, **hanging.env}) as gris:
        assert "Production" in statuses(gris)
        hanging.switch.touch()
        wait_for(lambda: statuses(gris) == {"Closed"}, "the outage")
        hanging.switch.unlink()
        wait_for(lambda: "Production" in statuses(gris), "the recovery")
        assert "Traceback" not in gris.log


def test_a_state_dir_that_hangs_costs_only_a_warning(cluster, tmp_path, monkeypatch):
    released = threading.Event()

    def hang(*_arguments, **_options):
        released.wait()
        raise OSError

    monkeypatch.setattr("glue_provider.state.files.OpenDirectory", hang)
    config = write_config(tmp_path, batch={"timeout": 0.1}, state_dir=tmp_path / "state")
    result = run("ldif", "--replay", "demo", "-c", config)
    released.set()
    assert (result.status, result.entries.ces["grid"]["Status"]) == (0, "Production")
    assert "warning: cannot keep the state" in result.stderr


@pytest.mark.parametrize(("script", "status"), [("", 0), ("exit 3", 1)])
def test_an_ignored_sigchld_changes_nothing(cluster, tmp_path, script, status):
    batch = {"bin_dir": cluster("openpbs-a").as_programs(qstat=script)}
    config = write_config(tmp_path, batch=batch, state_dir=tmp_path / "state")
    result = run_process("ldif", "-c", config, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert (result.status, "Traceback" in result.stderr) == (status, False)
    assert ("status 3" in result.stderr) if script else Entries.parse(result.stdout).ces
