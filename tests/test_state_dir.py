"""The state is found again after a change of state_dir."""

import shutil
import subprocess

import pytest

from tests.support.command import run
from tests.support.recordings import write_config


class Host:
    """A scheduler that can be stopped, and a wrapper."""

    def __init__(self, folder, slurm):
        self.folder, self.down = folder, folder / "down"
        self._programs = slurm.as_programs(squeue=f"[ -e {self.down} ] && exit 1")

    def use(self, state_dir, **sections):
        folder = state_dir and self.folder / state_dir
        self.config = write_config(self.folder, batch={"bin_dir": self._programs}, state_dir=folder, **sections)
        return self

    def install(self):
        assert run("install", "-c", self.config, "--gip-dir", self.folder / "gip", "--user", "root").status == 0
        return self

    def wrapper(self):
        return subprocess.run([self.folder / "gip/provider/glue-provider"], capture_output=True, text=True).stdout

    def ldif(self):
        return run("ldif", "-c", self.config).stdout


@pytest.fixture
def host(tmp_path, cluster):
    return Host(tmp_path, cluster("slurm26.05-a"))


@pytest.mark.parametrize("installs_again", [False, True])
def test_the_wrapper_finds_the_state_after_changes_during_an_outage(host, installs_again):
    good = host.use("first").install().wrapper()
    host.down.touch()
    for name in ("second", "third"):
        host.use(name)
        if installs_again:
            host.install()
        assert host.wrapper() == good != ""


@pytest.mark.parametrize("installs_again", [False, True])
def test_the_wrapper_finds_a_state_dir_that_it_was_never_told_of(host, installs_again):
    host.use("first").install()
    good = host.use("second").wrapper()
    host.down.touch()
    host.use("third")
    if installs_again:
        host.install()
    assert host.wrapper() == good != ""


def test_the_old_directory_can_be_removed_during_the_outage(host):
    good = host.use("first").install().wrapper()
    host.down.touch()
    host.use("second").wrapper()
    shutil.rmtree(host.folder / "first")
    assert host.wrapper() == good != ""


def test_the_directory_that_the_wrapper_names_can_be_long_gone(host):
    host.use("first").install()
    shutil.rmtree(host.folder / "first")
    good = host.use("second").wrapper()
    host.down.touch()
    assert host.use("third").wrapper() == good != ""


@pytest.mark.parametrize(("before", "after"), [(None, "own"), ("own", None), ("own", "other")])
def test_without_a_wrapper_the_default_directory_leads_to_the_state(host, before, after):
    (host.folder / "default-state").mkdir()
    good = host.use(before).ldif()
    host.down.touch()
    assert host.use(after).ldif() == good != ""


def test_an_old_state_in_the_new_directory_does_not_hide_the_latest(host):
    (host.folder / "default-state").mkdir()
    host.use("first", queues={"exclude": ["gpu"]}).ldif()
    host.use("second").ldif()
    host.down.touch()
    assert "GlueCEName: gpu" in host.use("first", outage={"grace": 0}).ldif()


def test_another_file_does_not_get_this_ones_state(host):
    host.use(None).ldif()
    host.down.touch()
    other = host.use("own").config.rename(host.folder / "other.yaml")
    assert run("ldif", "-c", other).stdout == ""


@pytest.mark.parametrize("damage", [b"", b"\0" * 40, b"/" + b"x" * 5000], ids=["empty", "zeros", "too long"])
def test_a_damaged_signpost_is_ignored(host, damage):
    (host.folder / "default-state").mkdir()
    host.use("own").ldif()
    [signpost] = (host.folder / "default-state").glob("*.dir")
    signpost.write_bytes(damage)
    result = run("ldif", "-c", host.use("other").config)
    assert (result.status, signpost.read_text()) == (0, str(host.folder / "other"))
