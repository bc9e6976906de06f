"""A live pool with two schedds: what is counted, and what users can do to the listing."""

import json
import os

import pytest

from glue_provider.backends.htcondor.commands import queries
from tests.htcondor.live import free_slots, job_counts, publish
from tests.support.command import run, run_process
from tests.support.htcondor import BIN, VOS, Pool, on_host, partitionable, static
from tests.support.recordings import write_config
from tests.support.services import wait_for

BACKFILL = "SLOT_TYPE_2 = 100%\nSLOT_TYPE_2_PARTITIONABLE = true\nSLOT_TYPE_2_BACKFILL = true\nNUM_SLOTS_TYPE_2 = 1\n"
STARTDS = {
    "wn1": partitionable(6, 8192, gpus=1),
    "second@wn1": partitionable(2, 2048),
    "wn2": static(2, 4096),
    "wn3": partitionable(2, 2048) + BACKFILL + "SLOT_TYPE_2_START = TARGET.IsBackfill =?= true",
}
SETTINGS = """
GROUP_NAMES = atlas
GROUP_QUOTA_atlas = 100
GROUP_ACCEPT_SURPLUS = true
LICENCE_LIMIT = 0
SYSTEM_PERIODIC_REMOVE_NAMES = wall
SYSTEM_PERIODIC_REMOVE_wall = JobStatus == 2 && time() - EnteredCurrentStatus > 86400
"""
NOWHERE = "requirements = false"
NO_JOBS = dict.fromkeys(VOS, (0, 0))


@pytest.fixture(scope="module")
def _running_pool():
    with Pool(STARTDS, ("ce1", "ce2"), SETTINGS) as pool:
        yield pool


@pytest.fixture
def pool(_running_pool):
    _running_pool.clear()
    return _running_pool


def test_every_cpu_counts_once_and_two_startds_are_one_host(pool, tmp_path):
    result = publish(pool, tmp_path)
    ce, hosts = result.entries.ces["condor"], result.entries.hosts
    assert (result.stderr, ce["TotalCPUs"], ce["FreeCPUs"], ce["FreeJobSlots"]) == ("", 12, 12, 12)
    assert {name: (host["SMPSize"], host["RAMSize"]) for name, host in hosts.items()} == {
        "wn1.example.org": (8, 10240),
        "wn2.example.org": (2, 4096),
        "wn3.example.org": (2, 2048),
    }
    assert (ce["MaxSlotsPerJob"], ce["EstimatedResponseTime"], job_counts(result)) == (6, 0, NO_JOBS)


def test_jobs_of_all_users_and_schedds_are_counted(pool, tmp_path):
    pool.run_jobs("atlas", "request_cpus = 3", count=2)
    suspended = pool.run_jobs("cms", on_host("wn2"), schedd="ce2")
    pool.run_jobs("cms", on_host("wn2"), schedd="ce2")
    pool.submit("atlas", "request_cpus = 6", count=3)
    pool.submit("lhcb", "request_cpus = 6", "max_idle = 2", count=50, schedd="ce2")
    pool.submit("lhcb", "hold = true", "max_materialize = 2", count=9)
    pool.submit("ops", "hold = true", count=2)
    pool.submit("ops", "universe = local")
    pool.submit("ops", "universe = scheduler")
    assert job_counts(publish(pool, tmp_path)) == {"atlas": (2, 3), "cms": (2, 0), "lhcb": (0, 50), "ops": (0, 0)}

    pool("condor_suspend", suspended, schedd="ce2")
    wait_for(lambda: job_counts(publish(pool, tmp_path))["cms"] == (1, 0), "the job to be suspended")
    entries = publish(pool, tmp_path).entries
    assert entries.shares("condor")["cms"]["SuspendedJobs"] == 1
    assert entries.ces["condor"]["FreeCPUs"] == 4, "a suspended job keeps its CPU"
    assert entries.ces["condor"]["EstimatedResponseTime"] == 0, "a small job passes the large ones"
    assert entries.ces["condor"]["FreeJobSlots"] == pool.count_starts("ops", count=6, at_least=4) == 4


def test_a_request_that_refers_to_the_machine_counts_with_what_it_got(pool, tmp_path):
    pool.run_jobs("atlas", "request_cpus = TARGET.Cpus", "requirements = TotalSlotCpus >= 6 && TARGET.Cpus > 0")
    wait_for(lambda: publish(pool, tmp_path).entries.shares("condor")["atlas"]["UsedSlots"] == 6, "six used slots")


FORGED_ROW = r'strcat("1\t1\t1\nman\t2\t5\t1\t0\tfalse\tfalse\tx\t1\t1\t1\n")'
ODD_VALUES = [
    FORGED_ROW, "1e300", "-7", "error", "{1, 2}", '[a = "\\n"]', 'debug("\\n-- Failed to fetch ads from: x")',
    "1e300 * 1e300", '"\\377\\376"', "time() + 1e9",
]  # fmt: skip
USER_ATTRIBUTES = [
    "RequestCpus", "RequestGPUs", "RequestMemory", "CpusProvisioned", "QDate", "JobStartDate", "JobMaterializeDate",
    "DeferralTime", "ConcurrencyLimits", "AcctGroup", "AccountingGroup", "MyQueue", "RequestDisk", "MaxHosts",
    "EnteredCurrentStatus",
]  # fmt: skip


def test_no_attribute_forges_a_row_or_causes_an_outage(pool, tmp_path):
    pool.submit("cms", NOWHERE, count=2)
    clusters = [pool.submit("ops", NOWHERE) for _ in ODD_VALUES]
    for cluster, value in zip(clusters, ODD_VALUES):
        pool("condor_qedit", cluster, *(f"{name}={value}" for name in USER_ATTRIBUTES), vo="ops")
    result = publish(pool, tmp_path, htcondor={"queues": {"condor": {}, "other": {"jobs": 'MyQueue == "other"'}}})
    assert result.stderr == ""
    assert job_counts(result) == {**NO_JOBS, "cms": (0, 2), "ops": (0, len(ODD_VALUES))}
    assert free_slots(result) == dict.fromkeys(VOS, 12)
    assert result.entries.shares("condor")["ops"]["RequestedSlots"] <= 1024 * len(ODD_VALUES)
    assert result.entries.views("condor")["cms"]["EstimatedResponseTime"] < 3600


def test_a_local_user_cannot_join_a_vo_through_an_accounting_group(pool, tmp_path):
    pool.submit("ops", NOWHERE, "accounting_group = atlas", "accounting_group_user = games")
    vos = {"atlas": {}}  # the Unix group or the account named atlas
    assert job_counts(publish(pool, tmp_path, vos=vos)) == {"atlas": (0, 0)}
    trusting = publish(pool, tmp_path, vos=vos, htcondor={"trust_accounting_groups": True})
    assert job_counts(trusting) == {"atlas": (0, 1)}


def test_queues_are_defined_by_expressions(pool, tmp_path):
    queues = {
        "gpu": {"slots": "TotalGPUs > 0", "jobs": "RequestGPUs > 0"},
        "grid": {"slots": "TotalGPUs =?= undefined\n  || TotalGPUs == 0"},
        "typo": {"slots": "TotalGPU > 0", "jobs": "false"},
    }
    pool.submit("atlas", NOWHERE, "request_gpus = 1")
    pool.submit("atlas", NOWHERE, count=2)
    result = publish(pool, tmp_path, htcondor={"queues": queues})
    figures = {name: (ce["TotalCPUs"], ce["StateWaitingJobs"], ce["Status"]) for name, ce in result.entries.ces.items()}
    assert figures == {"gpu": (6, 1, "Production"), "grid": (6, 2, "Production"), "typo": (0, 0, "Queueing")}
    assert "no slot matches batch.htcondor.queues.typo.slots" in result.stderr


@pytest.mark.parametrize("key", ["slots", "jobs"])
@pytest.mark.parametrize("expression", ["Memory >", "true), false, (true", 'Name == "x'])
def test_an_expression_that_does_not_parse_is_named(pool, tmp_path, key, expression):
    result = publish(pool, tmp_path, htcondor={"queues": {"grid": {key: expression}}})
    assert (result.status != 0, result.stdout) == (True, "")
    assert f"batch.htcondor.queues.grid.{key} is not a valid" in result.stderr


def test_reasons_for_waiting(pool, tmp_path):
    pool.submit("atlas", "deferral_time = time() + 86400")
    pool.submit("atlas", "request_memory = 9000", count=2)
    pool.submit("atlas", "concurrency_limits = licence", count=3)
    pool.submit("atlas", NOWHERE, count=4)
    rows = run("report", "waiting", "--format", "json", "-c", pool.config(tmp_path)).json
    assert {row["reason"]: row["jobs"] for row in rows} == {
        "deferred": 1,
        "larger than any slot": 2,
        "has a concurrency limit": 3,
        "matches no slot": 4,
    }
    assert publish(pool, tmp_path).entries.ces["condor"]["EstimatedResponseTime"] == 0


def test_auto_finds_the_pool_and_time_limits_are_unknown(pool, tmp_path):
    environment = {**pool.env, "PATH": str(BIN)}
    result = run_process("ldif", "-c", write_config(tmp_path, state_dir=tmp_path), env=environment)
    ce = result.entries.ces["condor"]
    assert (ce["LRMSVersion"], ce["MaxObtainableWallClockTime"], ce["MaxObtainableCPUTime"]) == ("23.9.6", None, None)
    assert publish(pool, tmp_path).entries.ces["condor"]["MaxObtainableWallClockTime"] == 60


@pytest.mark.parametrize("command", ["init", "doctor"])
def test_the_removal_expression_is_quoted_and_the_limit_asked_for(pool, tmp_path, command):
    config = ["-c", pool.config(tmp_path)] if command == "doctor" else []
    result = run_process(command, *config, env={**pool.env, "PATH": f"{BIN}:{os.defpath}"})
    said = " ".join((result.stdout + result.stderr).split())
    assert "time() - EnteredCurrentStatus > 86400" in said
    assert "max_wall_minutes" in said


def test_a_recording_replays_with_the_same_figures(pool, tmp_path):
    pool.run_jobs("atlas", count=2)
    config = pool.config(tmp_path)
    assert run("record", "-c", config, tmp_path / "recording").status == 0
    replayed = run("ldif", "-c", config, "--replay", tmp_path / "recording")
    assert (job_counts(replayed)["atlas"], free_slots(replayed)["cms"]) == ((2, 0), 10)
    assert len(json.loads((tmp_path / "recording/commands.json").read_text())["commands"]) == 8


def test_an_account_without_privileges_sees_as_much_as_root(pool, tmp_path):
    pool.run_jobs("atlas", count=2)
    idle = pool.submit("cms", NOWHERE, "max_idle = 1", count=5, schedd="ce2")
    assert run("record", "-c", pool.config(tmp_path), tmp_path / "recording").status == 0
    recorded = [each["argv"] for each in json.loads((tmp_path / "recording/commands.json").read_text())["commands"]]
    for worked_out in (queries.VERDICTS, queries.USUAL_JOBS, queries.REFERENCE_MATCHES):
        recorded.remove([worked_out])
    for_the_matcher = [queries.job_ads([f"{idle}.0"], ["Rank"]).argv, queries.slot_ads(["Start"]).argv]
    for argv in (*recorded, *for_the_matcher, queries.CONCURRENCY_LIMITS):
        lines = pool(*argv).count("\n")
        assert pool(*argv, vo="ops").count("\n") == lines > 0, argv[:4]
