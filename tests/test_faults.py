"""Whatever happens to a command's output, the result is whole LDIF that slapd accepts, or the outage output."""

import os
import random
import re

import pytest

from glue_provider.runner import replay
from tests.support.command import run
from tests.support.recordings import WORKING, write_config
from tests.support.services import is_alive, wait_for
from tests.validation.samples import codes

# EXAMPLES makes this a long search: the seeds go on where CI's stop.
ROUNDS = max(int(os.environ.get("EXAMPLES", 0)) // 100, 2)
NOISE = [
    b"\xff\xfe",
    b"\0",
    b"\n",
    b"\n\n",
    b"|",
    b"=",
    b" ",
    b"\r",
    b"dn: x",
    b"\x1b[2J",
    "é²٣".encode(),
    b"-",
    b"[",
    b"9" * 5000,
]
NUMBERS = [b"", b"-1", b"0", b"4294967295", b"9" * 19, b"1e999", b"nan", b"N/A", "²".encode()]


def cut(data, chance):
    return data[: chance.randint(0, len(data))]


def noisy(data, chance):
    for _ in range(chance.randint(1, 4)):
        place = chance.randint(0, len(data))
        data = data[:place] + chance.choice(NOISE) + data[place + chance.choice([0, 0, 1, 9]) :]
    return data


def odd_numbers(data, chance):
    return re.sub(
        rb"\d+", lambda number: chance.choice(NUMBERS) if chance.random() < 300 / len(data) ** 1.5 else number[0], data
    )


def shuffled_lines(data, chance):
    lines = data.splitlines(keepends=True) or [b""]
    lines.insert(chance.randrange(len(lines)), chance.choice(lines))
    del lines[chance.randrange(len(lines))]
    return b"".join(lines)


def commands_run(cluster, monkeypatch):
    """Those of the recording whose answers a report reads."""
    opened = set()
    with monkeypatch.context() as patch:
        patch.setattr(replay, "open_regular", lambda path: opened.add(path.name) or path.open("rb"))
        cluster.run("report")
    return sorted({" ".join(each["argv"]) for each in cluster.manifest["commands"] if each["stdout"] in opened})


@pytest.mark.parametrize("name", WORKING)
def test_damaged_output(cluster, slapd, monkeypatch, name):
    site = cluster(name)
    accepted = set(site.run("ldif").stdout.split("\n\n"))
    for command in commands_run(site, monkeypatch):
        whole = site.path(command).read_bytes()
        for damage in (cut, noisy, odd_numbers, shuffled_lines):
            for seed in (f"{name} {command} {damage.__name__} {number}" for number in range(ROUNDS)):
                site.answer(command, damage(whole, random.Random(seed)))
                result = site.run("ldif", publish={"validity": 9999})
                if result.status:
                    assert (result.status, result.stdout, result.stderr.count("\n")) == (1, "", 1), seed
                    continue
                assert result.stdout.endswith("\n\n"), seed
                entries = {re.sub(r"GLUE2EntityCreationTime.*\n", "", each) for each in result.stdout.split("\n\n")}
                if not entries <= accepted:
                    accepted |= entries
                    assert "negative-number" not in codes(result.stdout), seed
                    slapd.reset()
                    slapd.ldapadd(result.stdout)
                if seed.endswith("0"):
                    assert site.run("report", "--format", "html").status in (0, 1), seed
        site.answer(command, whole)


@pytest.mark.parametrize("name", WORKING)
def test_a_command_that_fails_is_never_silent(cluster, monkeypatch, name):
    for command in commands_run(cluster(name), monkeypatch):
        site = cluster(name)
        result = site.answer(command, site.path(command).read_bytes(), "it broke\n\x1b", 1).run(
            "report", "--format", "json"
        )
        if not (name.endswith("nodbd") and command.startswith("sacctmgr -P show assoc")):  # its twin failed first
            has_nothing_to_list = site.text(command).startswith("No dynamic")  # LSF says so with any exit status
            assert "it broke" in result.stderr or "assoc_mgr" in command or has_nothing_to_list, command
        assert (result.status, bool(result.stdout)) in ((0, True), (1, False))


@pytest.mark.parametrize("name", ["slurm26.05-a", "openpbs-a", "torque-a", "volclava-a"])
def test_each_command_that_hangs_is_ended_and_the_last_state_stands(cluster, monkeypatch, tmp_path, name):
    site, pids = cluster(name), tmp_path / "pids"

    def publish(timeout, **scripts):
        batch = {"bin_dir": site.as_programs(**scripts), "timeout": timeout}
        return run("ldif", "-c", write_config(tmp_path, batch=batch, state_dir=tmp_path / "state"))

    good = publish(60).entries
    for command in commands_run(site, monkeypatch):
        program, *words = command.partition(" -o %")[0].partition(" format=")[0].split()
        hang = f'case "$*" in "{" ".join(words)}"*) printf x; sleep 600 & echo $! $$ >> {pids}; wait;; esac'
        assert [entry.dn for entry in publish(0.5, **{program: hang}).entries] == [entry.dn for entry in good], command
    wait_for(lambda: not any(map(is_alive, pids.read_text().split())), "the children to go", 10)


def test_another_schedulers_commands_do_not_answer_for_one_that_is_down(cluster, tmp_path):
    programs = cluster("slurm26.05-a").as_programs()
    for program in cluster("torque-a").as_programs().iterdir():
        (programs / program.name).symlink_to(program)
    config = write_config(tmp_path, batch={"bin_dir": programs}, state_dir=tmp_path / "state")
    good = run("ldif", "-c", config)
    (programs / "scontrol").write_text("#!/bin/sh\necho 'Unable to contact slurm controller' >&2; exit 1\n")
    down = run("ldif", "-c", config)
    assert (good.status, down.status) == (0, 1)
    assert {ce["LRMSType"] for ce in down.entries.ces.values()} == {"slurm"}
