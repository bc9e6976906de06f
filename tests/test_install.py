"""One wrapper for each cluster."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.support.command import Entries, run
from tests.support.recordings import write_config
from tests.support.services import free_port


class Host:
    def __init__(self, folder, cluster):
        self.folder, self.providers = folder, folder / "gip/provider"
        self._cluster = cluster

    def config(self, recording, host):
        recorded = self._cluster(recording)
        url = {"url": f"ldap://127.0.0.1:{free_port()}"}
        batch, state = {"bin_dir": recorded.as_programs()}, self.folder / "state"
        return write_config(recorded.folder, ce={"host": host}, batch=batch, state_dir=state, information_service=url)

    def run(self, *arguments):
        return run(*arguments, "--gip-dir", self.folder / "gip", "--user", "root")

    def published(self):
        """The host that each wrapper publishes."""
        outputs = {path.name: subprocess.check_output([path], text=True) for path in self.providers.iterdir()}
        return {name: Entries.parse(ldif).of("GlueCE")[0]["HostName"] for name, ldif in outputs.items()}


@pytest.fixture
def host(tmp_path, cluster):
    return Host(tmp_path, cluster)


def test_two_clusters_get_two_wrappers_and_doctor_examines_both(host):
    one, two = host.config("slurm26.05-a", "one.example.org"), host.config("openpbs-a", "two.example.org")
    for config in (one, two, one, two):
        assert host.run("install", "-c", config)[::2] == (0, "")
    assert host.published() == {"glue-provider": "one.example.org", "glue-provider-site": "two.example.org"}
    checks = host.run("doctor", "--format", "json").json["checks"]
    wanted = [(each["config"], each["status"]) for each in checks if each["check"] in ("wrapper", "other-providers")]
    assert wanted == [(str(one), "ok")] * 2 + [(str(two), "ok")] * 2

    assert "Removed" in host.run("install", "--remove", "-c", one).stdout
    host.run("install", "-c", two)
    assert os.listdir(host.providers) == ["glue-provider-site"]


def stamps(folder):
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in (folder, *folder.rglob("*"))}


def test_a_second_install_touches_nothing_and_says_so(host):
    config = host.config("slurm26.05-a", "ce.example.org")
    assert host.run("install", "-c", config).stdout.startswith("Installed")
    before = stamps(host.folder)
    assert host.run("install", "-c", config) == (
        0,
        f"Nothing changed: {host.providers}/glue-provider is up to date.\n",
        "",
    )
    assert stamps(host.folder) == before


def test_install_repairs_a_wrapper_that_was_edited_or_lost_its_mode(host):
    config, wrapper = host.config("slurm26.05-a", "ce.example.org"), host.providers / "glue-provider"
    host.run("install", "-c", config)
    script = wrapper.read_text()
    for damage in (lambda: wrapper.chmod(0o644), lambda: wrapper.write_text(f"{script}exit 1\n")):
        damage()
        assert host.run("install", "-c", config).stdout.startswith("Installed")
        assert (wrapper.read_text(), wrapper.stat().st_mode & 0o777) == (script, 0o755)


def test_two_clusters_under_one_name_get_a_warning(host):
    host.run("install", "-c", host.config("slurm26.05-a", "ce.example.org"))
    result = host.run("install", "-c", host.config("openpbs-a", "ce.example.org"))
    assert ("the same IDs" in result.stderr, len(os.listdir(host.providers))) == (True, 2)
    checks = host.run("doctor", "--format", "json").json["checks"]
    assert {each["status"] for each in checks if each["check"] == "other-providers"} == {"failed"}


@pytest.mark.parametrize("keeps_the_old_file", [True, False])
def test_another_file_for_the_same_cluster_replaces_the_wrapper_and_says_so(host, keeps_the_old_file):
    old = host.config("slurm26.05-a", "ce.example.org")
    host.run("install", "-c", old)
    new = old.with_name("new name; x.yaml")
    new.write_text(old.read_text())
    if not keeps_the_old_file:
        old.unlink()
    assert f"replaces the wrapper that used {old}" in host.run("install", "-c", new).stdout
    assert host.published() == {"glue-provider": "ce.example.org"}


def test_a_files_name_cannot_bring_shell_syntax_into_the_wrappers_name(host):
    host.run("install", "-c", host.config("slurm26.05-a", "one.example.org"))
    config = host.config("openpbs-a", "two.example.org")
    host.run("install", "-c", config.rename(config.with_name("a b;$x~.yaml")))
    assert host.published()["glue-provider-a-b-x-"] == "two.example.org"


def test_the_wrapper_of_release_1_0_works_and_is_upgraded_in_place(host):
    config = host.config("slurm26.05-a", "ce.example.org")
    host.providers.mkdir(parents=True)
    wrapper = host.providers / "glue-provider"
    wrapper.write_text(
        "#!/bin/sh\n# Written by `glue-provider install`. BDII runs this every two minutes.\n"
        f'export PATH=/usr/bin:"$PATH"\ncd /\n'
        f'exec {shlex.quote(sys.executable)} -m glue_provider ldif -c {config} "$@"\n'
    )
    wrapper.chmod(0o755)
    assert host.published() == {"glue-provider": "ce.example.org"}
    assert host.run("install", "-c", config).status == 0
    assert host.published() == {"glue-provider": "ce.example.org"}
    config.unlink()
    assert Entries.parse(subprocess.run([wrapper], capture_output=True, text=True).stdout).ces


def test_remove_takes_only_our_wrappers_and_needs_no_configuration(host):
    assert host.run("install", "--remove")[:2] == (0, "Nothing changed: there is no wrapper to remove.\n")
    configs = [host.config("slurm26.05-a", "one.example.org"), host.config("openpbs-a", "two.example.org")]
    for config in configs:
        host.run("install", "-c", config)
        config.write_text("broken")
    (host.providers / "glue-provider-mine").write_text("#!/bin/sh\n")
    result = host.run("install", "--remove")
    assert (result.status, result.stdout.count("Removed")) == (0, 2)
    assert os.listdir(host.providers) == ["glue-provider-mine"]
