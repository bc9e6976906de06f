"""`check`, as an admin, Puppet and Ansible call it."""

import pytest

from tests.support.command import run
from tests.support.config_files import ConfigFiles

ONLY_ATLAS = "queues: {overrides: {grid: {vos: [atlas]}}}\n"
PUPPETS_ENDING = "20270112-4711-1x2y3z"


@pytest.fixture
def site(tmp_path):
    return ConfigFiles(tmp_path)


@pytest.fixture
def replace(tmp_path):
    """As Ansible does it, with a file in another directory."""

    def check(destination, text):
        (tmp_path / "ansible").mkdir(exist_ok=True)
        (tmp_path / "ansible/source").write_text(text)
        return run("check", "-c", tmp_path / "ansible/source", "--as", destination)

    return check


def test_it_needs_no_dns_runs_nothing_and_writes_nothing(site, tmp_path, monkeypatch):
    for name in ("socket.getfqdn", "subprocess.Popen"):
        monkeypatch.delattr(name)
    site.main.write_text("ce: {gateway: arc, probe: [/no/probe]}\nbatch: {bin_dir: /no/bin}\nstate_dir: kept\n")
    assert run("check", "-c", site.main) == (0, f"{site.main} is valid.\n", "")
    assert list(tmp_path.iterdir()) == [site.main]


def test_without_a_file_the_defaults_are_valid_but_a_named_file_must_exist(site):
    assert run("check").status == 0
    assert run("check", "-c", site.main.with_name("typo.yaml")).status == 2
    assert run("check", "-c", site.drop_in_dir / "typo.yaml").status == 2


def test_a_mistake_has_the_message_of_a_run(site):
    site.add("vos.yaml", "voss: {}")
    assert run("check", "-c", site.main) == (2, "", site.ldif().stderr)


def test_a_drop_in_is_checked_with_its_main_file(site):
    path = site.add("queues.yaml", ONLY_ATLAS)
    assert run("check", "-c", path) == (0, f"{site.main} is valid.\n{path} is valid.\n", "")


def test_a_main_file_in_a_directory_such_as_clusters_d_stands_alone(tmp_path):
    (tmp_path / "clusters.d").mkdir()
    (tmp_path / "clusters.d/other.yaml").write_text("typo: 1")
    assert run("check", "-c", ConfigFiles(tmp_path / "clusters.d").main).status == 0


def test_puppets_temporary_file_takes_the_place_of_its_target(site):
    site.add("queues.yaml", "typo: 1")
    assert run("check", "-c", site.add(f"queues.yaml{PUPPETS_ENDING}", ONLY_ATLAS)).status == 0
    needing = site.add("queues.yaml", ONLY_ATLAS)
    new_main = site.main.with_name(f"config.yaml{PUPPETS_ENDING}")
    new_main.write_text("vos: {cms: }")
    result = run("check", "-c", new_main)
    assert (result.status, f"{needing}:1: " in result.stderr) == (2, True)


def test_a_file_elsewhere_needs_as_to_see_the_other_files(site, replace, tmp_path):
    assert replace(site.drop_in_dir / "queues.yaml", ONLY_ATLAS).status == 0
    alone = run("check", "-c", tmp_path / "ansible/source")
    assert (alone.status, "add --as" in alone.stderr) == (2, True)


def test_a_new_drop_in_takes_its_place_in_the_order(site, replace):
    site.add("5.yaml", "ce: {gateway: htcondor-ce, queue: grid}")
    assert [replace(site.drop_in_dir / name, "ce: {gateway: arc}").status for name in ("1.yaml", "9.yaml")] == [0, 2]


def test_the_first_file_of_a_new_host_can_be_a_drop_in(site, replace):
    site.main.unlink()
    assert replace(site.drop_in_dir / "vos.yaml", "vos: {cms: }").status == 0


def test_the_mistake_of_another_file_does_not_block_a_repair(site, replace):
    first, second = site.add("1.yaml", "typo: 1"), site.add("2.yaml", "typo: 2")
    assert replace(second, "typo: 3").status == 2
    for repaired, other in ((first, second), (second, first)):
        result = replace(repaired, ONLY_ATLAS)
        assert (result.status, f"warning: {other}:1: typo" in result.stderr) == (0, True)


def test_nor_does_the_conflict_of_another_file_but_its_own_old_conflict_does(site, replace):
    conflicting = "queues: {overrides: {%s: {vos: [cms]}}}"
    first, second = site.add("1.yaml", conflicting % "grid"), site.add("2.yaml", conflicting % "long")
    assert [replace(path, "queues:").status for path in (first, second)] == [0, 0]
    assert replace(first, first.read_text()).status == 2


def test_an_empty_file_may_not_replace_settings(site, replace):
    assert [replace(path, "# nothing\n").status for path in (site.main, site.drop_in_dir / "new.yaml")] == [2, 0]


def test_files_that_would_not_be_read_are_named(site, replace):
    site.main.with_suffix(".d").mkdir()
    assert "config.d is not read; rename it to config.yaml.d" in run("check", "-c", site.main).stderr
    path = site.add("vos.yml", "vos: {cms: }")
    assert f"warning: {path} is not read" in run("check", "-c", site.main).stderr
    assert replace(path, "vos: {cms: }").status == 2
