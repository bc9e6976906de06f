"""What is asked of Slurm, and in what environment. The programs are scripts that answer as recorded."""

import pytest

from tests.support.command import run
from tests.support.recordings import RECORDINGS, write_config


def publish(site, script, **batch):
    programs = site.as_programs(scontrol=script, squeue=script, sacctmgr=script)
    return run("ldif", "-c", write_config(site.folder, batch={"system": "slurm", "bin_dir": programs, **batch}))


def test_a_refused_listing_is_an_outage_and_is_not_asked_for_in_another_form(site, tmp_path):
    refusal = "echo 'squeue: invalid option' >&2; exit 1"
    result = publish(site, f'case $0 in *squeue) echo "$*" >> {tmp_path}/asked; {refusal};; esac')
    assert (result.status, result.stdout, (tmp_path / "asked").read_text().count("\n")) == (1, "", 1)
    assert "`squeue -a -h -O` failed with status 1: squeue: invalid option" in result.stderr


def test_refused_limits_are_an_outage_and_are_not_asked_for_with_fewer_columns(site, tmp_path):
    result = publish(
        site, f'case $0 in *sacctmgr) echo "$3" >> {tmp_path}/asked; echo Unknown field >&2; exit 1;; esac'
    )
    assert (result.status, (tmp_path / "asked").read_text().split().count("qos")) == (1, 1)
    assert "`sacctmgr -P show qos` failed with status 1: Unknown field" in result.stderr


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
