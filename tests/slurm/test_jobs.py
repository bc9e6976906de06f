"""squeue's listing. Partition `ops` has free slots and no QOS, so it shows the listing alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glue_provider.backends import Request
from glue_provider.backends.old_recordings import open_recording
from glue_provider.backends.slurm import BACKEND
from glue_provider.model import Overtaking
from tests.slurm.changes import NOW, RELEASES, SECRET, Site, figures, job

COUNTS = ("ShareRunningJobs", "ShareWaitingJobs", "SuspendedJobs")


def counts(site, queue="ops", vo="ops"):
    return figures(site.entries().shares(queue)[vo], *COUNTS)


@pytest.mark.parametrize(
    ("tasks", "number"),
    [("7", 1), ("3-9,20%2", 8), ("0-90:3", 31), ("1-10:4%1", 3), ("1-2,4,7-8", 5), ("0-3999999", 4_000_000)],
)
def test_each_waiting_task_of_an_array_is_a_job_whatever_its_throttle(site, tasks, number):
    share = site.jobs(job(f"77_[{tasks}]", cpus=2)).entries().shares("ops")["ops"]
    assert figures(share, "WaitingJobs", "RequestedSlots") == (number, 2 * number)


@given(st.sets(st.integers(0, 60), min_size=1))
def test_any_set_of_tasks_is_counted(tmp_path_factory, tasks):
    firsts, lasts = sorted(n for n in tasks if n - 1 not in tasks), sorted(n for n in tasks if n + 1 not in tasks)
    spans = ",".join(f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts))
    site = Site("slurm26.05-a", tmp_path_factory.mktemp("site")).jobs(job(f"5_[{spans}]"))
    assert site.entries(publish={"glue": [1], "hosts": False}).ces["ops"]["StateWaitingJobs"] == len(tasks)


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("RUNNING CONFIGURING COMPLETING RESIZING SIGNALING STAGE_OUT", (6, 0, 0)),
        ("PENDING REQUEUED REQUEUE_FED", (0, 3, 0)),
        ("SUSPENDED STOPPED", (0, 0, 2)),
        ("SPECIAL_EXIT REQUEUE_HOLD RESV_DEL_HOLD", (0, 0, 0)),
        ("COMPLETED CANCELLED FAILED TIMEOUT NODE_FAIL PREEMPTED OUT_OF_MEMORY REVOKED", (0, 0, 0)),
    ],
)
def test_states(site, states, expected):
    assert counts(site.jobs(*(job(state=state) for state in states.split()))) == expected


@pytest.mark.parametrize(
    "reason", ["JobHeldUser", "JobHeldAdmin", "job requeued in held state", "JobHeldUser,JobHeldAdmin"]
)
def test_priority_zero_means_held_whatever_the_reason(site, reason):
    ce = site.jobs(job("1_[1-4]", priority=0, reason=reason)).entries().ces["ops"]
    assert figures(ce, "StateWaitingJobs", "EstimatedResponseTime") == (0, 0)


def test_a_suspended_job_has_priority_zero_but_is_not_held(site):
    assert counts(site.jobs(job(state="SUSPENDED", priority=0))) == (0, 0, 1)


@pytest.mark.parametrize(
    ("priority", "reason"), [(10, "QOSGrpJobsLimit,JobHeldAdmin"), (0, "JobHeldUser,Priority"), (10, "BeginTime,None")]
)
def test_an_array_line_waits_if_any_of_its_tasks_does(site, priority, reason):
    ce = site.jobs(job("1_[5-16]", priority=priority, reason=reason)).entries().ces["ops"]
    assert ce["StateWaitingJobs"] == 12
    assert ce["EstimatedResponseTime"] > 0


@pytest.mark.parametrize("reason", ["ReqNodeNotAvail, UnavailableNodes:wn[004,006],fat02", "a|b|c", "Zürich", ""])
def test_a_reason_is_free_text(site, reason):
    assert counts(site.jobs(job(reason=reason), job(reason=reason, priority=0))) == (0, 1, 0)


@pytest.mark.parametrize("account", ["a|b", "|||", "one\ntwo", "a|\n\n|b", "x y=z", "(null)"])
def test_an_account_is_free_text_without_accounting(site, account):
    site.setting(AccountingStorageEnforce="none")
    assert counts(site.jobs(job(account=account), job(state="RUNNING"), job(account=account))) == (1, 2, 0)


def test_a_job_sent_to_two_partitions_waits_in_each_and_once_in_the_site(site):
    entries = site.jobs(job(partition="grid,long", user="cms001")).entries()
    assert [entries.ces[queue]["StateWaitingJobs"] for queue in ("grid", "long", "ops")] == [1, 1, 0]
    assert entries.of("GLUE2ComputingService")[0]["WaitingJobs"] == 1


def test_partitions_that_share_nodes_do_not_claim_each_others_jobs(site):
    ces = site.jobs(job(state="RUNNING", partition="grid", cpus=4)).entries().ces
    assert [ces[queue]["StateRunningJobs"] for queue in ("grid", "ops", "scavenger")] == [1, 0, 0]


def test_each_component_of_a_heterogeneous_job_counts(site):
    share = site.jobs(job("9+0", "RUNNING", cpus=2), job("9+1", "RUNNING", cpus=3)).entries().shares("ops")["ops"]
    assert figures(share, "ShareRunningJobs", "UsedSlots") == (2, 5)


@pytest.mark.parametrize(
    ("owner", "vo"),
    [({"account": "cms"}, "atlas"), ({"group": "staff", "account": "monitor"}, "ops"), ({"group": "staff"}, "atlas")],
)
def test_a_jobs_vo_is_by_group_then_account_then_user(site, owner, vo):
    vos = {"atlas": {"groups": ["atlas"], "users": ["atlas*"]}, "cms": {}}
    vos["ops"] = {"groups": ["ops"], "accounts": ["monitor"], "users": ["ops*"]}
    views = site.jobs(job(partition="grid", user="atlas001", **owner)).entries(vos=vos).views("grid")
    assert [name for name, view in views.items() if view["StateWaitingJobs"]] == [vo]


@pytest.mark.parametrize(
    "reason",
    [
        *("Dependency", "DependencyNeverSatisfied", "BeginTime", "JobArrayTaskLimit", "Licenses"),
        *("PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxCpuPerNode", "QOSMinGRES"),
        *("AccountNotAllowed", "QOSNotAllowed", "Job's account not permitted to use this partition"),
    ],
)
def test_the_age_of_a_job_that_is_not_due_says_nothing(site, reason):
    ce = site.jobs(job(reason=reason)).entries().ces["ops"]
    assert figures(ce, "StateWaitingJobs", "EstimatedResponseTime") == (1, 0)


def test_a_forecast_is_not_a_start(site):
    plain = site.jobs(job(reason="Priority")).entries().ces["ops"]["EstimatedResponseTime"]
    assert plain > 0
    assert site.jobs(job(reason="Priority", started=NOW + 1)).entries().ces["ops"]["EstimatedResponseTime"] == plain


@pytest.mark.parametrize(
    ("reason", "delays_others"),
    [("Resources", True), ("QOSGrpMemLimit", True), ("AssocGrpCpuLimit", False), ("QOSMaxJobsPerUserLimit", False)],
)
def test_a_job_behind_its_own_limit_does_not_delay_another_vo(site, reason, delays_others):
    views = site.jobs(job(partition="gpu", user="atlas001", reason=reason)).entries().views("gpu")
    assert (views["cms"]["EstimatedResponseTime"] > 0) == delays_others


def test_a_reason_with_newlines_costs_no_job(site):
    result = site.jobs(job("1", reason="burst_buffer/lua: no pool\n\nsee above"), job("2")).run("ldif")
    assert (result.stderr, result.entries.ces["ops"]["StateWaitingJobs"]) == ("", 2)


def test_an_account_cannot_forge_a_job(site):
    forged = job("2", "RUNNING").replace(SECRET, "")
    assert counts(site.jobs(job(account=f"ops|normal\n{forged}\n"))) == (0, 1, 0)


def test_an_unreadable_array_costs_only_a_warning_even_if_it_is_the_only_job(site):
    result = site.jobs(job("7_[1-5,...]")).run("ldif")
    assert result.status == 0
    assert "cannot read 1 line" in result.stderr


@pytest.mark.parametrize(
    ("columns", "gpus"),
    [
        ({"tres_alloc": "cpu=1,gres/gpu=2,gres/gpu:t4=2"}, 2),
        ({"tres_alloc": "cpu=1", "tres_per_job": "gres/gpu:3"}, 3),
        ({"tres_alloc": "cpu=2", "tres_per_node": "gres:gpu:2", "NumNodes": "2"}, 4),
        ({"tres_alloc": "cpu=5", "tres_per_task": "gres/gpu=1", "NumTasks": "5"}, 5),
        ({"tres_alloc": "cpu=1"}, 0),
        ({}, None),
    ],
)
def test_a_jobs_gpus_come_from_its_allocation_or_else_its_request(site, columns, gpus):
    site.jobs(job(state="RUNNING", partition="gpu", **columns))
    [tally] = BACKEND.read(open_recording(site.recording), Request()).jobs
    assert tally.gpus == gpus


@pytest.mark.parametrize("release", RELEASES)
def test_used_slots_are_the_cpus_granted_to_running_jobs(cluster, release):
    shares = cluster(release).entries().shares("grid")
    assert {vo: share["UsedSlots"] for vo, share in shares.items()} == {"atlas": 21, "cms": 12, "lhcb": 6, "ops": 0}


def test_a_job_that_waits_for_the_same_nodes_in_a_higher_tier_is_ahead(quiet):
    quiet.partition("scavenger", State="UP", PriorityTier=20)
    assert quiet.entries().ces["gpu"]["EstimatedResponseTime"] == 0
    quiet.jobs(job(partition="scavenger", reason="Resources"))
    assert quiet.entries().ces["gpu"]["EstimatedResponseTime"] > 0


def test_only_the_backfill_scheduler_lets_a_job_pass_another(site):
    def overtaking():
        return BACKEND.read(open_recording(site.recording), Request()).overtaking

    assert overtaking() is Overtaking.WITHOUT_DELAY
    site.setting(SchedulerType="sched/builtin")
    assert overtaking() is Overtaking.NEVER
