"""What is asked of Slurm, and in what environment. The programs are scripts that answer as recorded."""

import pytest

from tests.slurm.changes import ASSOCIATIONS, CONFIG, NODES, PARTITIONS, QOS, RESERVATIONS
from tests.support.command import run
from tests.support.recordings import RECORDINGS, write_config


def publish(site, script, **batch):
    programs = site.as_programs(scontrol=script, squeue=script, sacctmgr=script)
    return run("ldif", "-c", write_config(site.folder, batch={"system": "slurm", "bin_dir": programs, **batch}))


def test_a_run_is_seven_commands_and_asks_for_no_job_name(site, tmp_path):
    result = publish(site, f'echo "${{0##*/}} $*" >> {tmp_path}/asked')
    asked = [line.partition(" format=")[0] for line in (tmp_path / "asked").read_text().splitlines()]
    squeue = "squeue -a -h -o %i|%t|%P|%u|%G|%a|%q|%C|%V|%S|%Q|%r"
    assert sorted(asked) == sorted([CONFIG, PARTITIONS, NODES, RESERVATIONS, QOS, ASSOCIATIONS, squeue])
    assert result.entries.ces["grid"]["StateWaitingJobs"] == 94


def test_no_inherited_variable_reaches_slurm(site, tmp_path, monkeypatch):
    for name in (
        "SQUEUE_USERS",
        "SQUEUE_ARRAY",
        "SCONTROL_FUTURE",
        "SLURM_CLUSTERS",
        "SLURM_TIME_FORMAT",
        "TZ",
        "LANG",
    ):
        monkeypatch.setenv(name, "inherited")
    assert publish(site, f"env >> {tmp_path}/seen").status == 0
    seen = (tmp_path / "seen").read_text().splitlines()
    assert not [line for line in seen if line.endswith("=inherited")]
    assert {"SLURM_BITSTR_LEN=0", "SLURM_TIME_FORMAT=%s", "TZ=UTC"} <= set(seen)


@pytest.mark.parametrize(("name", "status"), [("alpha", 0), ("nosuch", 1)])
def test_a_cluster_is_chosen_by_name(site, name, status):
    answers = f"{RECORDINGS['slurm26.05-a-env']}/scontrol-SLURM_CLUSTERS-$SLURM_CLUSTERS.out"
    script = f'case "$*" in *partition) cat "{answers}"; test -s "{answers}"; exit;; esac'
    result = publish(site, script, cluster=name)
    assert (result.status, len(result.entries.ces)) == (status, 0 if status else 6)
