"""A VO runs eleven jobs on a live Slurm. As many more of them start as it has free slots."""

import pytest

from tests.slurm.judge import judge, one_slurmdbd
from tests.slurm.sites import Site
from tests.slurm.usual_sites import PLUGIN, draw_usual_site
from tests.support.slurm import nodes


@pytest.fixture(scope="module")
def slurm():
    with one_slurmdbd() as slurm:
        yield slurm


@pytest.mark.parametrize(
    ("name", "options", "change", "started"),
    [
        ("wide", "-N1 -n8 --mem=2000", "", 1),
        ("gpu", "--gres=gpu:1 --mem=2000", "", 5),
        ("feature", "-c2 -Cel9 --mem=2000", "", 13),
        ("qos", "--qos=few --mem=2000", "", 8),
        ("licence", "-Lsolver --mem=2000", "", 4),
        ("memory", "--mem=12000", "", 9),
        ("plugin", "", "job.min_mem_per_node = 12000; job.exc_nodes = 'wn01'", 4),
    ],
)
def test_each_part_of_a_request(slurm, name, options, change, started, tmp_path):
    site = Site(name, usual_jobs={"cms": options}, plugin=change and PLUGIN.format(change))
    site.settings = [
        "SelectTypeParameters=CR_Core_Memory\nGresTypes=gpu\nLicenses=solver:15",
        nodes("wn", 2, "CPUs=24 RealMemory=64000 Feature=el9 Gres=gpu:8"),
        nodes("old", 2, "CPUs=24 RealMemory=64000", network=2) + "PartitionName=grid Nodes=ALL",
    ]
    site.records = ["add account cms QOS=normal", "add user man Account=cms"]
    if name == "qos":
        site.records += ["add qos few GrpJobs=19", "modify account where name=cms set QOS+=few"]
    [verdict] = judge(slurm, site, tmp_path)
    assert (verdict.published, verdict.started) == (started, started)


# The second has jobs that use one thread of each core, under CR_CPU and MaxCPUsPerNode.
@pytest.mark.parametrize("seed", [4, 106])
def test_a_drawn_site(slurm, seed, tmp_path):
    site = draw_usual_site(seed)
    verdicts = judge(slurm, site, tmp_path)
    assert verdicts and all(verdict.exact for verdict in verdicts), f"{verdicts}\n{site}"
