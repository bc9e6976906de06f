import re
import socket

import pytest
import yaml

from tests.support.command import ROOT, run
from tests.support.recordings import ONE_OF_EACH, WORKING

VO_LINE = re.compile(r"(?m)^  (?:# )?(\w+): \{(?:groups|accounts|users)")  # switched on or off


def drafted(cluster, path):
    assert run("init", "--replay", cluster.recording, "-o", path).status == 0
    return run("ldif", "--replay", cluster.recording, "-c", path)


@pytest.mark.parametrize("name", WORKING)
def test_the_draft_works_as_it_is(cluster, tmp_path, name):
    recorded = cluster(name)
    result = drafted(recorded, tmp_path / "etc/config.yaml")
    closed_to_vos = {"local"} if name == "demo" else set()
    assert (result.status, set(result.entries.ces)) == (0, set(recorded.entries().ces) - closed_to_vos)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_guessed_vos_count_as_the_real_ones(cluster, tmp_path, name):
    def counts(entries):
        return {(q, vo): view["StateTotalJobs"] for q in entries.ces for vo, view in entries.views(q).items()}

    recorded = cluster(name)
    real = recorded.entries(ce={"host": socket.getfqdn()})  # an access list can name the gateway
    assert counts(drafted(recorded, tmp_path / "config.yaml").entries) == counts(real)


def test_odd_names_stay_in_their_comments_and_values(cluster, tmp_path):
    slurm = cluster("slurm26.05-a").replace("scontrol -a -o show partition", "=retired", "=x\rsite:{\x1bé")
    slurm.replace("squeue", "|cms|cms|", "|null|a: b|").replace("scontrol -a -o -d show node", "gpu:t4", "gpu:#[t")
    assert drafted(slurm, tmp_path / "config.yaml").status == 0
    assert '  # "null": {groups: ["null"]}\n' in (tmp_path / "config.yaml").read_text()


def test_where_the_scheduler_is_is_written_down(cluster, monkeypatch, tmp_path):
    programs = cluster("openpbs-a").as_programs()
    monkeypatch.setenv("PATH", f"{programs}:/bin")
    monkeypatch.setenv("PBS_SERVER", "pbs: 1")
    monkeypatch.setattr("glue_provider.admin.draft._GATEWAY_SIGNS", {"cream": tmp_path / "absent", "arc": tmp_path})
    draft = yaml.safe_load(run("init").stdout)
    assert draft["batch"] == {"system": "pbs", "bin_dir": str(programs), "env": {"PBS_SERVER": "pbs: 1"}}
    assert draft["ce"]["gateway"] == "arc"


def test_it_overwrites_nothing_and_writes_nothing_in_an_outage(cluster, tmp_path):
    (tmp_path / "mine").write_text("mine")
    assert run("init", "--replay", "demo", "-o", tmp_path / "mine").status == 2
    assert (tmp_path / "mine").read_text() == "mine"
    assert run("init", "--replay", cluster("torque-down").recording, "-o", tmp_path / "new").status == 1
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("owner", "vos"),
    [("user1|users|user1", []), ("user1|user1|(null)", []), ("u|pilotatlas|(null)", []), ("u|pileup|x", ["pileup"])],
)
def test_no_vo_is_made_of_a_person_or_half_a_word(cluster, owner, vos):
    slurm = cluster("slurm26.05-a").answer("squeue", f"1|RUNNING|grid|{owner}|normal|1|1|1|1|1:00|9|(null)|None\n")
    guessed = VO_LINE.findall(run("init", "--replay", slurm.recording).stdout)
    assert guessed == ["atlas", "cms", "lhcb", "ops", *vos]


def test_what_looks_local_is_switched_off(cluster, tmp_path):
    slurm = cluster("slurm26.05-a")
    slurm.replace("scontrol -a -o show partition", "=retired", "=debug[1]")
    jobs = [("grid", "atlas001|atlas|atlas"), ("grid", "ann|chem|chem"), ("long", "bob|chem|chem")]
    rows = (f"{n}|RUNNING|{queue}|{who}|normal|1|1|1|1|1:00|9|(null)|None\n" for n, (queue, who) in enumerate(jobs, 1))
    result = drafted(slurm.answer("squeue", "".join(rows)), tmp_path / "config.yaml")
    assert set(result.entries.ces) == {"gpu", "grid", "ops", "scavenger"}
    assert set(result.entries.views("grid")) == {"atlas", "cms", "lhcb", "ops"}
    draft = (tmp_path / "config.yaml").read_text()
    assert "- long    # GUESS: it has only local jobs" in draft
    assert "# chem: {groups: [chem], accounts: [chem]}" in draft


def test_a_queue_that_admits_no_grid_vo_is_switched_off(cluster):
    slurm = cluster("slurm26.05-a").answer("squeue", "")
    slurm.edit("scontrol -a -o show partition", lambda text: re.sub(r"(=long AllowGroups=)\S+", r"\1chem", text))
    assert yaml.safe_load(run("init", "--replay", slurm.recording).stdout)["queues"]["exclude"] == ["long"]


def test_a_gpu_queue_gets_a_job_with_a_gpu():
    assert yaml.safe_load(run("init", "--replay", "demo").stdout)["queues"]["overrides"] == {
        "gpu": {"job": {"gpus": 1}}
    }


def test_a_queue_with_a_minimum_size_gets_a_job_that_can_start(tmp_path):
    source = ("--replay", ROOT / "tests/cases/pbs-min-ncpus")

    def verdict(*config):
        checks = run("doctor", *source, *config, "--gip-dir", tmp_path, "--format", "json").json["checks"]
        return next(check for check in checks if check["check"] == "reference-job")

    assert "for example {cpus: " in verdict()["remedy"]
    run("init", *source, "-o", tmp_path / "draft.yaml")
    assert "GUESS: it refuses smaller jobs" in (tmp_path / "draft.yaml").read_text()
    assert verdict("-c", tmp_path / "draft.yaml")["status"] == "ok"
