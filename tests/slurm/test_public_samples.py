"""Output from other people's clusters, put in the place of the recorded site's."""

import pytest

from tests.slurm.changes import CONFIG, NODES, PARTITIONS, figures, job
from tests.support.recordings import public


def sample(name):
    return public(f"slurm/{name}.txt").read_text()


@pytest.mark.parametrize(
    ("name", "partition", "cpus", "host"),
    [
        ("2.3.2-scontrol-o-show-node", "grid", (0, 0), (1, None, None)),
        ("20.11.8-scontrol-show-node", "main", (80, 52), (80, 386619, 1208)),
        ("24.05.3-scontrol-show-node", "free-gpu", (40, 14), (40, 192000, 680)),
    ],
)
def test_nodes(site, name, partition, cpus, host):
    site.answer(NODES, sample(name)).replace(PARTITIONS, "PartitionName=retired", f"PartitionName={partition}")
    entries = site.entries()
    assert figures(entries.ces[partition], "TotalCPUs", "FreeCPUs") == cpus
    assert [figures(each, "SMPSize", "RAMSize", "SMPLoadLast5Min") for each in entries.hosts.values()] == [host]


def test_partitions_without_a_final_line_end(site):
    ces = site.answer(PARTITIONS, sample("22.05-scontrol-o-show-partition")).entries().ces
    assert len(ces) == 3
    assert figures(ces["batch"], "Status", "MaxWallClockTime", "MaxObtainableWallClockTime") == ("Closed", 60, 10080)


def test_configuration(site):
    assert site.answer(CONFIG, sample("23.02.2-scontrol-show-config")).entries().ces["ops"]["LRMSVersion"] == "23.02.2"


def test_gres_among_other_resources(site):
    for host, gres, used, _ in map(str.split, sample("recent-sinfo-N-O-gres").splitlines()):
        entries = site.node("gpu02", Gres=gres, GresUsed=used, NodeAddr=host).entries()
        gpus = 3 + int(gres[len("gpu:a100:")])
        assert f"TotalGPUs={gpus}" in entries.of("GLUE2ComputingManager")[0].all("OtherInfo")


def test_job_ids_states_and_reasons(site):
    rows = [line.split("|#") for line in sample("2025-squeue-O").splitlines()]
    ce = site.jobs(*(job(row[2], row[9], cpus=row[11], reason=row[27]) for row in rows)).entries().ces["ops"]
    assert figures(ce, "StateRunningJobs", "StateWaitingJobs") == (3, 3)


@pytest.mark.parametrize(("command", "name"), [("squeue", "2025-squeue-O"), (NODES, "2022-sinfo-all-fields")])
def test_other_formats_are_refused(site, command, name):
    result = site.answer(command, sample(name)).run("ldif")
    assert (result.status, result.stdout) == (1, "")
    assert f"`{command}" in result.stderr
