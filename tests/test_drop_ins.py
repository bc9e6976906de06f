"""The files FILE.d/*.yaml. tests/test_privileges.py has those that another account can change."""

import os
import shutil

import pytest

from glue_provider.config.loader import load_config
from tests.support.command import run
from tests.support.config_files import ConfigFiles
from tests.support.gris import Gris
from tests.support.services import wait_for

NO_GPU = "queues: {exclude: [gpu]}\n"


@pytest.fixture
def site(tmp_path):
    return ConfigFiles(tmp_path)


def test_mappings_merge_and_all_else_is_replaced_in_the_order_of_the_names(site):
    site.add("9-last.yaml", "vos: {atlas: {groups: [last]}}")
    site.add("10-first.yaml", "vos: {atlas: {groups: [first], share: 10}, cms: }\nce: {gateway: arc}")
    config = load_config(site.main)
    assert [(vo.name, list(vo.groups), vo.share) for vo in config.vos] == [
        ("atlas", ["last"], 10),
        ("cms", ["cms"], None),
    ]
    assert (config.ce.host, config.ce.gateway) == ("ce.example.org", "arc")


def test_files_of_editors_and_package_managers_are_ignored(site):
    for name in (".#a.yaml", "a.yaml~", "a.yaml.rpmnew", "README"):
        site.add(name, "not: [valid")
    assert site.ldif().status == 0
    assert run("check", "-c", site.main) == (0, f"{site.main} is valid.\n", "")


def test_a_relative_path_starts_at_the_main_file(site):
    site.add("state.yaml", "state_dir: elsewhere")
    assert load_config(site.main).state_dir == site.main.parent / "elsewhere"


def test_drop_ins_need_no_main_file(site, monkeypatch):
    monkeypatch.setattr("glue_provider.config.loader.DEFAULT_PATH", site.main)
    site.main.rename(site.add("all.yaml", ""))
    assert load_config().ce.host == "ce.example.org"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nvos:\n  cms: {gruops: [cms]}", "3: vos.cms.gruops: unknown key"),
        ("vos:\n\tcms:", "2: not valid YAML"),
        ("\nqueues:\n  overrides: {grid: {vos: [cms]}}", "3: queues.overrides.grid.vos: 'cms' is not listed"),
        ("\nvos: {a: {share: 60}, b: {share: 60}}", "2: vos: the shares add up"),
        ("ce:\n- host: a.example.org\n- gateway: arc", "3: ce: each gateway"),
    ],
)
def test_a_mistake_has_its_own_file_and_line(site, text, message):
    wrong = site.add("20-wrong.yaml", text)
    site.add("30-right.yaml", "vos: {lhcb: }\nqueues: {overrides: {grid: {status: Closed}}}")
    assert site.ldif().stderr.startswith(f"glue-provider: {wrong}:{message}")


def test_a_conflict_between_two_files_names_both(site):
    first = site.add("1.yaml", "ce:\n  gateway: htcondor-ce\n  queue: grid")
    second = site.add("2.yaml", "ce: {gateway: arc}")
    stderr = site.ldif().stderr
    assert (f"{first}:3: ce.queue:" in stderr, f"(together with {second})" in stderr) == (True, True)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("gone")])
def test_a_drop_in_that_cannot_be_read_is_a_mistake(site, make):
    path = site.add("odd.yaml", "")
    path.unlink()
    make(path)
    result = site.ldif()
    assert (result.status, f"cannot read the configuration {path}" in result.stderr) == (2, True)


def test_the_size_limit_is_for_all_files_together(site):
    site.add("1.yaml", "#" * 600_000)
    second = site.add("2.yaml", "#" * 600_000)
    assert f"{second}: with it, the configuration is over 1 MB" in site.ldif().stderr


@pytest.mark.parametrize(
    "text", ["", "# Managed by Puppet\n---\n", "--- {}\n", "queus: {}", "queues: {include: [gird]}"]
)
def test_an_emptied_or_mistyped_drop_in_gives_the_last_good_output(site, text):
    path = site.add("queues.yaml", NO_GPU)
    good = site.ldif()
    path.write_text(text)
    for result in (site.ldif(), site.ldif()):
        assert (result.status, result.stdout) == (2, good.stdout)
        assert result.stderr.startswith(f"glue-provider: {path}")


def test_the_main_file_is_protected_although_drop_ins_remain(site):
    site.add("state.yaml", "state_dir: kept")
    good = site.ldif()
    for lose in (lambda: site.main.write_text(""), site.main.unlink):
        lose()
        result = site.ldif()
        assert (result.status, result.stdout, f"{site.main} has lost all" in result.stderr) == (2, good.stdout, True)


def test_the_state_is_found_through_a_broken_drop_in(site):
    path = site.add("state.yaml", "state_dir: elsewhere\n")
    good = site.ldif()
    path.write_text("statedir: elsewhere\n")
    assert site.ldif()[:2] == (2, good.stdout)


def test_a_drop_in_can_be_added_empty_be_left_with_a_bare_key_and_be_removed(site):
    def has_gpu_queue():
        result = site.ldif()
        assert result.status == 0, result.stderr
        return "gpu" in result.entries.ces

    seen = [has_gpu_queue()]
    for text in ("", NO_GPU, "queues:\n", NO_GPU):
        path = site.add("queues.yaml", text)
        seen.append(has_gpu_queue())
    path.unlink()
    assert [*seen, has_gpu_queue()] == [True, True, False, True, False, True]


def test_all_settings_can_move_into_a_drop_in(site):
    site.ldif()
    site.add("all.yaml", site.main.read_text())
    site.main.write_text("")
    assert site.ldif().status == 0


def test_diff_gives_a_copy_the_originals_drop_ins_unless_it_has_its_own(site):
    site.add("queues.yaml", NO_GPU)
    copy = shutil.copy(site.main, site.main.with_name("new.yaml"))
    assert site.ldif("--diff", copy).stdout == "Entries: 0 added, 0 removed, 0 changed.\n"
    os.mkdir(f"{copy}.d")
    assert "added: GlueCEUniqueID=ce.example.org:2119/jobmanager-slurm-gpu" in site.ldif("--diff", copy).stdout


def test_serve_follows_a_new_drop_in_and_outlasts_its_emptying(site):
    with Gris("--replay", "demo", "-c", site.main) as gris:
        path = site.add("queues.yaml", NO_GPU)
        wait_for(lambda: "gpu" not in gris.entries().ces, "the new drop-in")
        path.write_text("")
        wait_for(lambda: f"{path} has lost all its settings" in gris.log, "the complaint")
        assert "gpu" not in gris.entries().ces
        path.unlink()
        wait_for(lambda: "gpu" in gris.entries().ces, "the removal")
