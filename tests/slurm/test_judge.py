"""FreeJobSlots of drawn sites, held against the jobs that a real Slurm with slurmdbd then starts."""

import pytest

from tests.slurm.busy_sites import BusySite, draw_busy_site
from tests.slurm.judge import judge, judge_busy, one_slurmdbd
from tests.slurm.sites import draw_site
from tests.support.slurm import nodes


@pytest.fixture(scope="module")
def slurm():
    with one_slurmdbd() as slurm:
        yield slurm


# Among them: shared cores, an exclusive partition, a magnetic reservation, GPUs, budgets, caps on nodes, weights,
# and users with different wall times or usage factors who compete for one node.
@pytest.mark.parametrize("seed", [2, 11, 15, 17, 18, 21, 47, 10129, 20117, 20289])
def test_as_many_jobs_start_as_there_were_free_slots(slurm, seed, tmp_path):
    site = draw_site(seed)
    verdicts = judge(slurm, site, tmp_path)
    assert [verdict.published for verdict in verdicts] == [verdict.started for verdict in verdicts], str(site)


# Wide jobs and named nodes at three tiers; sched/builtin; a backlog that fills backfill's table.
@pytest.mark.parametrize("seed", [2, 11, 135])
def test_on_a_busy_site_too(slurm, seed, tmp_path):
    site = draw_busy_site(seed)
    [verdict] = judge_busy(slurm, site, tmp_path)
    assert verdict.exact and not verdict.false_zero, f"{verdict}\n{site}"


@pytest.mark.parametrize(("pilots", "minutes", "started"), [(12, 1200, 0), (1, 1200, 12), (12, 10, 16)])
def test_four_nodes_with_16_free_cpus_on_which_pilots_wait(slurm, pilots, minutes, started, tmp_path):
    site = BusySite(f"{pilots}x{minutes}", cycle=1, vo="cms", reference_job={"wall_minutes": minutes})
    site.settings = [
        nodes("wn", 4, "CPUs=16") + "PartitionName=grid Nodes=ALL",
        "SchedulerParameters=bf_interval=1,batch_sched_delay=0\nAccountingStorageEnforce=nojobs",
    ]
    site.running = [("root", f"-pgrid -wwn0{number} -c12 -t{number}:00:00") for number in range(1, 5)]
    site.backlog = [("games", "-pgrid -c8 -t1-0")] * pilots
    site.records = ["add account cms,atlas", "add user man Account=cms", "add user games Account=atlas"]
    [verdict] = judge_busy(slurm, site, tmp_path)
    assert (verdict.published, verdict.started, verdict.wait > 0) == (started, started, True)
