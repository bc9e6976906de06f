"""A job that waits for a reason of its own says nothing about anyone else's wait.

On the two recorded sites, a plain job that was submitted next started at once.
"""

import re
import time
from unittest import mock

import pytest

from glue_provider.backends.lsf.jobs.pending import obstacle_of
from glue_provider.backends.old_recordings import open_recording
from glue_provider.backends.pbs.jobs.comments import read_comment
from glue_provider.backends.slurm.jobs.states import status_of
from glue_provider.model import Obstacle
from tests.htcondor.recorded import FACTORIES, JOBS, ce
from tests.htcondor.test_jobs import row
from tests.pbs.server import Server
from tests.slurm.live import listed, publish
from tests.support.services import wait_for
from tests.support.slurm import Slurm, nodes

WAITS = ("EstimatedResponseTime", "WorstResponseTime")


@pytest.mark.parametrize("name", ["openpbs-stuck", "volclava-stuck"])
def test_on_a_recorded_site(cluster, name):
    views = cluster(name).entries().views("grid")
    assert (views["atlas"]["StateWaitingJobs"], [views["cms"][each] for each in WAITS]) == (2, [0, 0])


@pytest.mark.parametrize(
    "obstacle",
    [
        status_of("PD", "ReqNodeNotAvail, Reserved for maintenance", True).obstacle,
        status_of("PD", "ReqNodeNotAvail, UnavailableNodes:wn1,wn2", True).obstacle,
        read_comment("Not Running: Job would conflict with reservation or top job").obstacle,
        read_comment("Not Running: Job would cross dedicated time boundary").obstacle,
        read_comment("Not Running: Insufficient amount of resource: host ").obstacle,
        read_comment("Not Running: Insufficient amount of server resource: matlab (R: 1 A: 0 T: 1)").obstacle,
        obstacle_of("Load information unavailable"),
        obstacle_of("Closed by LSF administrator"),
        obstacle_of("Job's requirements for reserving resource (matlab) not satisfied"),
    ],
)
def test_reasons_of_the_jobs_own(obstacle):
    assert obstacle is Obstacle.NOT_DUE


@pytest.mark.parametrize(
    "obstacle",
    [
        status_of("PD", "Resources", True).obstacle,
        read_comment("Not Running: Insufficient amount of resource: ncpus (R: 10 A: 6 T: 12)").obstacle,
        read_comment("Not Running: Insufficient amount of queue resource: ncpus (R: 1 A: 0 T: 8)").obstacle,
        obstacle_of("Job requirements for reserving resource (mem) not satisfied"),
    ],
)
def test_reasons_that_a_new_job_would_have_too(obstacle):
    assert obstacle is Obstacle.RESOURCES


@pytest.mark.parametrize(("jobs", "is_at_once"), [(2, True), (50, False)])
def test_htcondor_passes_over_old_jobs_although_it_has_room_for_them_all(cluster, jobs, is_at_once):
    pool = cluster("htcondor-a")
    submitted = int(open_recording(pool.recording).now) - 20 * 3600
    pool.answer(FACTORIES, "").answer(JOBS, row(submitted=submitted) * jobs)
    assert (ce(pool)["EstimatedResponseTime"] == 0) == is_at_once


def test_an_htcondor_pool_that_starts_nobodys_jobs_is_not_attractive(cluster):
    pool = cluster("htcondor-a")
    submitted = int(open_recording(pool.recording).now) - 20 * 3600
    pool.answer(FACTORIES, "").answer(JOBS, "".join(row(user, submitted=submitted) for user in ("games", "man")))
    assert ce(pool)["EstimatedResponseTime"] >= 20 * 3600


def test_a_job_that_waits_for_a_licence_can_still_hold_up_a_pbs_without_backfill(cluster):
    server = Server(cluster("openpbs-a")).set("backfill_depth = 0")
    licence = "Not Running: Insufficient amount of server resource: matlab"
    server.cluster.edit("qstat -f", lambda text: re.sub("Not Running: .*", licence, text))
    assert (server.slots("long"), server.slots("long", harmless_settings=["backfill_depth"]) > 0) == (0, True)


def test_no_job_passes_a_stuck_one_where_slurm_keeps_the_order(tmp_path):
    settings = nodes("wn", 2, "CPUs=4") + "PartitionName=grid Nodes=ALL Default=YES\nSchedulerType=sched/builtin\n"
    settings += "SchedulerParameters=sched_interval=1\n"
    with Slurm(settings) as slurm:
        slurm("scontrol", "update", "NodeName=wn02", "State=DRAIN", "Reason=repair")
        first, _ = (slurm.submit("atlas", "-N2") for _ in range(2))
        wait_for(lambda: listed(slurm, first, "%r").startswith("Nodes required"), "the scheduler's first round")
        later = time.time() + 20 * 3600
        with mock.patch("time.time", lambda: later):
            estimate = publish(slurm, tmp_path).entries.views("grid")["cms"]["EstimatedResponseTime"]
        plain = slurm.submit("cms")
        wait_for(lambda: listed(slurm, plain, "%r") == "Priority", "the plain job to be held back")
    assert estimate > 60


@pytest.mark.parametrize("flags", ["WEEKLY,MAINT", "WEEKLY"])
@pytest.mark.parametrize("is_idle", [True, False])
def test_long_jobs_before_a_weekly_reservation_on_a_live_slurm(tmp_path, flags, is_idle):
    partition = (
        "PartitionName=grid Nodes=ALL Default=YES DefaultTime=60 MaxTime=30-0\nSchedulerParameters=bf_interval=1\n"
    )
    with Slurm(nodes("wn", 1, "CPUs=8") + partition) as slurm:
        if not is_idle:
            slurm.run_job("ops", "-t", "2-0")
        weekly = ("StartTime=now+3days", "Duration=120", "Users=root", "Nodes=ALL", f"Flags={flags}")
        slurm("scontrol", "create", "reservation", *weekly)
        jobs = [slurm.submit("atlas", "-t", "30-0") for _ in range(2)]
        wait_for(lambda: all(listed(slurm, job, "%r") != "None" for job in jobs), "the scheduler's reasons")
        later = time.time() + 20 * 3600
        with mock.patch("time.time", lambda: later):
            view = publish(slurm, tmp_path).entries.views("grid")["cms"]
        assert [view[each] for each in WAITS] == [0, 0], [listed(slurm, job, "%r") for job in jobs]
        plain = slurm.submit("cms")
        wait_for(lambda: listed(slurm, plain, "%t") == "R", "the plain job to start")
