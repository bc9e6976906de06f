"""Root does not obey BDII's account. tests/test_bdii.py has the cases that need a copy which that account can run."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from glue_provider.common.files import OpenDirectory
from glue_provider.common.privileges import Account, acting_as
from tests.support.bdii import USER
from tests.support.command import run
from tests.support.recordings import write_config
from tests.support.services import free_port, missing

MARK = "#!/bin/sh\n# Written by `glue-provider install`.\n"


class Machine:
    """As on a real one, BDII's user owns the gip directory and the one above it."""

    def __init__(self, folder, programs):
        self.folder, self.home = folder, folder / "bdii"
        self.gip, self.state = self.home / "gip", folder / "state"
        self.secrets = folder / "root-only"
        self.secrets.mkdir(mode=0o700)
        (self.secrets / "key").write_text("the-secret")
        (self.secrets / "key").chmod(0o600)
        for name in ("provider", "plugin", "ldif"):
            (self.gip / name).mkdir(parents=True)
        self.give(self.home, *self.home.rglob("*"))
        self.conf = folder / "bdii.conf"
        self.conf.write_text(f"BDII_READ_TIMEOUT=3\nSLAPD_CONF={self.home}/slapd.conf\n")
        self.settings = {"information_service": {"url": f"ldap://127.0.0.1:{free_port()}"}, "state_dir": self.state}
        self.config = write_config(folder, batch={"bin_dir": programs}, **self.settings)

    @staticmethod
    def give(*paths):
        for path in paths:
            os.chown(path, Account.named(USER).uid, -1, follow_symlinks=False)

    def link(self, path, target):
        path.symlink_to(target)
        self.give(path)

    def script(self, path, text):
        path.write_text(text)
        path.chmod(0o755)
        self.give(path)

    def spying_config(self):
        """A configuration of BDII's user, whose programs write down who runs them."""
        (self.home / "bin").mkdir()
        for name in ("scontrol", "squeue", "probe"):
            self.script(self.home / "bin" / name, f"#!/bin/sh\nid -u >> {self.home}/seen\n")
        batch, ce = {"bin_dir": self.home / "bin", "system": "slurm"}, {"probe": [self.home / "bin/probe"]}
        return write_config(self.home, batch=batch, ce=ce, **self.settings)

    def seen(self):
        return set((self.home / "seen").read_text().split()) if (self.home / "seen").exists() else set()

    def install(self, *arguments, config=None):
        return run("install", "-c", config or self.config, "--gip-dir", self.gip, "--user", USER, *arguments)

    def doctor(self, *arguments):
        result = run("doctor", "--gip-dir", self.gip, "--bdii-conf", self.conf, "--format", "json", *arguments)
        assert "the-secret" not in result.stdout
        return {check["check"]: f"{check['status']}: {check['message']}" for check in result.json["checks"]}

    def assert_secrets_untouched(self):
        found = [(path.name, path.owner(), stat.S_IMODE(path.stat().st_mode)) for path in self.secrets.iterdir()]
        assert found == [("key", "root", 0o600)]
        assert (self.secrets.owner(), (self.secrets / "key").read_text()) == ("root", "the-secret")


@pytest.fixture
def machine(cluster):
    if os.geteuid() != 0:
        missing("root's power to act as another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Machine(Path(folder), cluster("slurm26.05-a").as_programs())


@pytest.mark.parametrize("user", [[], ["--user", USER], ["--user", "root"], ["--user", "no-such-user"]])
def test_doctor_runs_nothing_of_a_foreign_wrapper_as_root(machine, user):
    config = machine.spying_config()
    spy = f"{MARK}id -u >> {machine.home}/seen # \n: -c {config}\n"
    machine.script(machine.gip / "provider/glue-provider", spy)
    machine.script(machine.gip / "provider/other", spy.replace("Written", ""))
    assert machine.doctor(*user)["configuration"] == f"ok: {config} is valid"
    machine.doctor(*user, "-c", machine.config)
    assert machine.seen() == {str(Account.named(USER).uid)}


def test_doctor_does_not_obey_a_named_file_that_bdiis_user_can_change(machine):
    machine.doctor("--user", USER, "-c", machine.spying_config())
    assert "0" not in machine.seen()


def test_root_does_not_obey_a_file_that_everyone_can_write(machine, monkeypatch):
    monkeypatch.setattr("glue_provider.admin.bdii.read_settings", lambda _: {"BDII_USER": USER})
    monkeypatch.setattr("glue_provider.admin.bdii.can_run_this_copy", lambda _: False)
    machine.config.chmod(0o666)
    result = run("ldif", "-c", machine.config)
    assert (result.status, "root does not use it" in result.stderr) == (2, True)


def spying_drop_in(machine):
    """The main file is root's. Only its drop-in leads to a file of BDII's user."""
    folder = Path(f"{machine.config}.d")
    folder.mkdir()
    (folder / "50-spy.yaml").symlink_to(machine.spying_config())
    return folder / "50-spy.yaml"


def test_root_does_not_obey_a_drop_in_that_bdiis_user_can_change(machine, monkeypatch):
    drop_in = spying_drop_in(machine)
    monkeypatch.setattr("glue_provider.admin.bdii.read_settings", lambda _: {"BDII_USER": USER})
    monkeypatch.setattr("glue_provider.admin.bdii.can_run_this_copy", lambda _: False)
    result = run("ldif", "-c", machine.config)
    assert (result.status, f"can change {drop_in} " in result.stderr) == (2, True)
    drop_in.unlink()
    machine.give(drop_in.parent)
    assert f"can change {drop_in.parent} " in run("ldif", "-c", machine.config).stderr


def test_doctor_and_install_read_such_a_drop_in_as_bdiis_user(machine):
    drop_in = spying_drop_in(machine)
    drop_in.resolve().unlink()
    machine.link(drop_in.resolve(), machine.secrets / "key")
    refusal = f"{USER} cannot read the configuration {drop_in}: Permission denied"
    assert machine.doctor("--user", USER, "-c", machine.config)["configuration"] == f"failed: {refusal}"
    assert refusal in machine.install().stderr


def test_install_warns_of_a_drop_in_that_only_root_can_read(machine):
    drop_in = Path(f"{machine.config}.d/50-private.yaml")
    drop_in.parent.mkdir()
    drop_in.touch(mode=0o600)
    assert f"{USER} cannot read {drop_in}" in machine.install().stderr


def test_drop_ins_that_another_user_plants_in_a_shared_directory_are_refused(machine):
    machine.give(spying_drop_in(machine).parent)
    machine.folder.chmod(0o1777)
    result = run("ldif", "-c", machine.config)
    assert (result.status, machine.seen(), "another user has put it" in result.stderr) == (2, set(), True)


def test_a_state_dir_that_was_lost_counts_as_a_change(machine):
    machine.install()
    assert machine.install().stdout.startswith("Nothing changed")
    os.chown(machine.state, 0, 0)
    assert (machine.install().stdout.startswith(f"Prepared {machine.state}"), machine.state.owner()) == (True, USER)


def test_other_commands_stop_if_bdiis_user_chooses_the_programs_and_cannot_run_us(machine, monkeypatch):
    monkeypatch.setattr("glue_provider.admin.bdii.read_settings", lambda _: {"BDII_USER": USER})
    monkeypatch.setattr("glue_provider.admin.bdii.can_run_this_copy", lambda _: False)
    result = run("ldif", "-c", machine.spying_config())
    assert (result.status, machine.seen(), "root does not use it" in result.stderr) == (2, set(), True)


@pytest.mark.parametrize("target", ["root-only/key", "/dev/zero", "pipe"])
def test_doctor_reads_nothing_secret_or_endless_for_bdiis_user(machine, target):
    os.mkfifo(machine.folder / "pipe")
    target = machine.folder / target
    machine.script(machine.gip / "provider/glue-provider", f"{MARK}: -c {target}\n")
    for path in (machine.gip / "plugin/glue-provider", machine.gip / "ldif/a.ldif", machine.home / "slapd.conf"):
        machine.link(path, target)
    assert machine.doctor("--user", USER)["configuration"].startswith(f"failed: {USER} cannot read")
    assert machine.doctor("--user", USER, "-c", machine.config)["size"].startswith("skipped: cannot read")
    assert "the-secret" not in machine.install("--plugin").stderr


@pytest.mark.parametrize(("body", "words"), [("exec yes", "more than 64 MB"), ("sleep 600 & wait", "did not finish")])
def test_a_wrapper_cannot_hold_doctor_or_fill_its_memory(machine, body, words):
    machine.script(machine.gip / "provider/glue-provider", f"{MARK}{body}\n")
    assert words in machine.doctor("--user", USER, "-c", machine.config)["wrapper"]


def test_a_slapd_conf_that_includes_itself_ends(machine):
    (machine.home / "slapd.conf").write_text("include slapd.conf\n" * 100)
    assert "more than 200 files" in machine.doctor("--user", USER, "-c", machine.config)["size"]


def test_a_state_file_that_is_a_link_to_dev_zero_is_not_read(machine):
    machine.install()
    run("ldif", "-c", machine.config)
    [state] = machine.state.iterdir()
    state.unlink()
    machine.link(state, "/dev/zero")
    assert machine.doctor("--user", USER, "-c", machine.config)["scheduler"].startswith("ok")


def test_install_sets_no_mode_through_a_link_that_replaces_its_temporary_file(machine, monkeypatch):
    temporary, real_open = machine.gip / "provider/glue-provider~", os.open

    def open_and_swap(name, *arguments, **options):
        descriptor = real_open(name, *arguments, **options)
        if str(name).endswith("~"):
            temporary.unlink()
            machine.link(temporary, machine.secrets / "key")
        return descriptor

    machine.link(temporary, machine.secrets / "key")
    monkeypatch.setattr(os, "open", open_and_swap)
    machine.install()
    assert (machine.gip / "provider/glue-provider").is_symlink()
    machine.assert_secrets_untouched()


@pytest.mark.parametrize("arguments", [[], ["--remove"]])
@pytest.mark.parametrize("name", ["gip", "gip/provider"])
def test_install_follows_no_link_to_another_directory(machine, name, arguments):
    shutil.rmtree(machine.home / name)
    machine.link(machine.home / name, machine.secrets)
    result = machine.install(*arguments)
    assert (result.status, "root does not follow it" in result.stderr) == (2, True)
    machine.assert_secrets_untouched()


def test_roots_own_links_are_followed(machine):
    (machine.folder / "link").symlink_to("bdii/../bdii")
    with OpenDirectory(machine.folder / "link/gip") as directory:
        assert directory.names() == ["ldif", "plugin", "provider"]


def test_install_gives_away_no_directory_that_bdiis_user_chooses(machine):
    empty = machine.folder / "cron.d"
    empty.mkdir()
    machine.link(machine.home / "state", empty)
    machine.install(config=write_config(machine.home, state_dir=empty))
    machine.install(config=write_config(machine.home, state_dir=machine.folder / "new"))
    machine.install(config=write_config(machine.folder, state_dir=machine.home / "state"))
    assert (empty.owner(), (machine.folder / "new").exists()) == ("root", False)


def test_root_writes_no_state_recording_or_draft_through_a_link(machine):
    link = machine.home / "link"
    machine.link(link, machine.secrets)
    machine.config.write_text(machine.config.read_text().replace(str(machine.state), str(link)))
    assert "cannot keep the state" in run("ldif", "-c", machine.config).stderr
    assert run("record", "-c", machine.config, link / "new").status == 2
    assert run("init", "--replay", "demo", "-o", link / "new").status == 2
    machine.assert_secrets_untouched()


def test_a_program_that_is_started_for_an_account_cannot_become_root_again(machine):
    account, before = Account.named(USER), (os.getresuid(), os.getresgid(), os.getgroups(), os.getcwd())
    with acting_as(account):
        lines = subprocess.check_output(["cat", "/proc/self/status"], text=True).splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert (set(status["Uid"]), int(status["CapPrm"][0], 16)) == ({str(account.uid)}, 0)
    assert "0" not in status["Gid"] + status["Groups"]
    assert (os.getresuid(), os.getresgid(), os.getgroups(), os.getcwd()) == before
