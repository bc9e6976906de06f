"""What Slurm's running jobs say about a VO's next job. test_live_usual_jobs.py holds such jobs against a live Slurm.

The partition ops has two idle nodes here, each with 16 CPUs and 64,000 MB.
Only wn001 has threads, GPUs and the feature big.
"""

import json

import pytest

from tests.slurm.changes import NOW, RESERVATIONS, complete_job, job, reservation
from tests.support.command import run

LICENCES = "scontrol -o show licenses"


@pytest.fixture(autouse=True)
def idle_nodes(site, uncapped):
    for name, threads in (("wn001", 2), ("wn002", 1)):
        hardware = {"RealMemory": 64000, "CoresPerSocket": 8 // threads, "ThreadsPerCore": threads}
        site.node(name, State="IDLE", CPUAlloc=0, AllocMem=0, **hardware)
    site.node("wn001", AvailableFeatures="el9,big", TmpDisk=9000)
    site.node("wn001", Gres="gpu:a100:3,gpu:t4:2,scratch:1K,fast:no_consume:1", GresUsed="gpu:a100:1(IDX:0),scratch:24")
    site.node("wn002", AvailableFeatures="el9", TmpDisk=0).node("fat01", State="DOWN")


def running(number=10, cpus=2, memory=1000, **columns):
    usual = {"NodeList": "wn002", "MinCpus": cpus, "cpus_per_task": cpus, "EndTime": NOW + 3000, **columns}
    return [complete_job(each, "RUNNING", cpus=cpus, memory=memory, **usual) for each in range(1, number + 1)]


def slots(site, *lines, **config):
    return site.jobs(*lines).entries(**config).views("ops")["ops"]["FreeJobSlots"]


def because(site, **config):
    rows = site.run("explain", "ops", "--vo", "ops", "--format", "json", **config).json
    return next(row["because"] for row in rows if row["attribute"] == "GlueCEStateFreeJobSlots")


def test_ten_running_jobs_replace_the_job_that_asks_for_nothing(site):
    assert (slots(site, *running(9, cpus=8)), slots(site, *running(10, cpus=8))) == (24, 4)


def test_waiting_jobs_are_never_the_usual_job(site):
    assert slots(site, *(complete_job(each, cpus=8, reason="Dependency") for each in range(20))) == 24


def test_a_recording_that_lacks_the_requests_has_no_usual_job(site):
    assert slots(site, *(job(each, "RUNNING", cpus=8) for each in range(20))) == 24


def test_jobs_that_were_rounded_to_cores_are_of_one_kind_with_those_that_were_not(site):
    """Each asked for 1 CPU and 5,000 MB."""
    rounded = running(5, cpus=2, memory=5000, MinCpus=1, cpus_per_task=1, NodeList="wn001")
    assert slots(site, *rounded, *running(5, cpus=1, memory=5000)) == 8 + 12


def test_memory_for_each_cpu_grows_with_a_whole_core(site):
    assert slots(site, *running(cpus=1, memory=5000)) == 6 + 12


def test_memory_for_each_used_thread_grows_with_a_whole_node(site):
    """Each has 8,000 MB for the 4 threads that it uses of a node with 8."""
    site.node("wn001", GresUsed="gpu:0").node("wn002", RealMemory=30000)
    columns = {"Exclusive": "NODE", "SCT": "*:*:1", "MinMemory": "2000M", "MinCpus": 1, "cpus_per_task": 1}
    assert slots(site, *running(cpus=8, memory=8000, **columns)) == 1


def test_a_stranger_who_names_the_vos_account_does_not_choose_its_job(site):
    site.setting(AccountingStorageEnforce="none")
    claimed = [line.replace("|", "00|", 1) for line in running(20, cpus=16, user="local001", account="ops")]
    vos = {"ops": {}}
    assert (slots(site, *running(cpus=4), *claimed, vos=vos), slots(site, *claimed, vos=vos)) == (8, 2)


def test_cpus_for_each_gpu_are_not_taken_for_the_rounding_to_a_core(site):
    site.node("wn002", Gres="gpu:16", GresUsed="gpu:0")
    columns = {"NodeList": "wn001", "MinCpus": 1, "cpus_per_task": 1, "tres_per_job": "gres/gpu:1"}
    assert slots(site, *running(cpus_per_tres="gres/gpu:2", **columns)) == 8


def test_gpus_that_only_the_jobs_show_are_in_use(site):
    site.node("wn002", Gres="gpu:a100:6,gpu:t4:6", GresUsed="gpu:a100:0,gpu:t4:0")
    assert slots(site, *running(tres_per_job="gres/gpu:1")) == 4 + 2


def test_cpus_that_no_column_asks_for_are_taken_from_the_grant(site):
    assert slots(site, *running(cpus=4, MinCpus=1, cpus_per_task=1)) == 8


@pytest.mark.parametrize(
    ("columns", "free"),
    [
        ({"memory": 30000}, 4),
        ({"MinMemory": "0"}, 2),
        ({"Exclusive": "NODE"}, 1),  # a GPU of wn001 is in use
        ({"SCT": "*:*:1"}, 4 + 8),
        ({"SCT": "*:*:2"}, 8),
        ({"NTPerCore": 1, "NumTasks": 2, "cpus_per_task": 1}, 4 + 8),
        ({"Feature": "big"}, 8),
        ({"Feature": "el9&(big|fast)"}, 8),
        ({"Feature": "big|el9"}, 16),
        ({"Feature": "gone"}, 0),
        ({"ReqNodes": "wn002"}, 8),
        ({"ExcNodes": "wn[002-009]"}, 8),
        ({"MinTmpDisk": "8G"}, 8),
        ({"tres_per_node": "gres/gpu:1"}, 4),
        ({"tres_per_job": "gres/gpu:a100:1"}, 2),
        ({"tres_per_task": "cpu=2,gres/gpu:t4=2"}, 1),
        ({"tres_per_node": "gres:scratch:300"}, 3),
        ({"tres_per_node": "gres/fast:1"}, 8),
        ({"TimeLimit": "UNLIMITED"}, 0),
        ({"NumNodes": 2, "NumTasks": 2, "MinCpus": 8, "cpus_per_task": 8, "cpus": 16}, 2),
    ],
    ids=str,
)
def test_each_part_of_the_request_counts(site, columns, free):
    assert slots(site, *running(**columns)) == free


@pytest.mark.parametrize(
    ("columns", "option"),
    [
        ({"Feature": "[big*1&el9*1]"}, "--constraint"),
        ({"Licenses": "a|b"}, "--licenses"),
        ({"Licenses": "unlisted"}, "--licenses"),
        ({"Exclusive": "MCS"}, "--exclusive"),
        ({"NumNodes": 2, "NumTasks": 8, "MinCpus": 1, "cpus_per_task": 1, "cpus": 8}, "--nodes"),
        ({"Reservation": "r7200"}, "--reservation"),
        ({"Reservation": "ended"}, "--reservation"),
        ({"SCT": "*:8:*"}, "--sockets-per-node"),
        ({"SCT": "1:*:*", "tres_per_socket": "gres/gpu:1"}, "--sockets-per-node"),
    ],
    ids=str,
)
def test_a_part_that_cannot_be_counted_costs_only_that_vo_its_figure(site, columns, option):
    site.answer(LICENCES, "No licenses configured in Slurm.\n")
    others = site.answer(RESERVATIONS, reservation("wn001", start=7200)).jobs(*running()).entries().views("grid")
    result = site.jobs(*running(**columns)).run("ldif")
    assert result.entries.views("ops")["ops"]["FreeJobSlots"] is None
    assert f"add '{option}' to queues.overrides.ops.harmless_settings" in result.stderr
    assert result.entries.views("grid")["cms"]["FreeJobSlots"] == others["cms"]["FreeJobSlots"]


def test_licences_run_out_and_go_first_to_reservations_and_waiting_jobs(site):
    site.answer(LICENCES, "LicenseName=Solver Total=33 Used=20 Free=13 Reserved=0 Remote=no\n")
    jobs = running(Licenses="solver:2")
    assert slots(site, *jobs) == 6
    assert slots(site, *jobs, complete_job(99, user="cms001", reason="Licenses", Licenses="solver:4")) == 4
    site.answer(RESERVATIONS, reservation("(null)", start=600).replace("State=", "Licenses=solver:10 State="))
    assert slots(site, *jobs) == 1


def test_the_qos_of_the_usual_job_brings_its_limits(site):
    site.association("ops", "ops001", QOS="normal,pilot").qos("pilot", MaxJobsPU=13)
    assert (slots(site, *running(qos="pilot")), slots(site, *running(qos="normal"))) == (3, 16)
    site.association("ops", "ops001", QOS="normal")
    assert slots(site, *running(qos="pilot")) == 0


def test_a_reservation_is_in_the_way_only_of_a_long_usual_job(site):
    site.answer(RESERVATIONS, reservation("wn001", start=2400))
    assert (slots(site, *running(TimeLimit="10:00")), slots(site, *running(TimeLimit="1:00:00"))) == (16, 8)


@pytest.mark.parametrize(
    ("setting", "free"),
    [
        ({"JobSubmitPlugins": "lua,require_timelimit"}, 16),
        ({"AccountingStorageEnforce": "associations,limits,qos,wckeys"}, 16),
        ({"JobSubmitPlugins": "lua,throttle"}, None),
    ],
    ids=str,
)
def test_a_usual_job_has_passed_what_examines_each_job(site, setting, free):
    site.setting(**setting)
    assert (slots(site, *running()), slots(site, *running(9))) == (free, None)


def test_the_last_word_is_about_the_vos_own_job(site):
    stuck = complete_job(
        99, cpus=4, MinCpus=4, memory=1000, reason="Resources", submitted=NOW - 3600, TimeLimit="10:00"
    )
    site.jobs(*running(cpus=4), stuck)
    assert any("has not started the VO's waiting jobs" in sentence for sentence in because(site))
    site.jobs(*running(cpus=2), stuck)
    assert not any("has not started" in sentence for sentence in because(site))


def test_the_state_remembers_it(site, tmp_path):
    assert slots(site, *running(cpus=8), state_dir=tmp_path / "state") == 4
    assert (slots(site, state_dir=tmp_path / "state"), slots(site)) == (4, 24)


def test_the_configuration_goes_first(site):
    vos = {"ops": {"job": {"cpus": 4}}}
    assert slots(site, *running(cpus=8), vos=vos) == 8
    assert "the reference job is the one in vos.ops.job" in because(site, vos=vos)
    assert slots(site, *running(cpus=8), vos=vos, queues={"overrides": {"*": {"job": {}}}}) == 24


def test_explain_and_report_show_the_job(site):
    site.jobs(*running(11, cpus=8, Feature="big"))
    assert "the reference job asks for the feature big, the account ops, the QOS normal" in because(site)
    [row] = [row for row in site.run("report", "queues", "--format", "json").json if row["queue"] == "ops"]
    shown = row["vo_offers"]["ops"]["reference_job"]
    assert shown.pop("description").startswith("the VO's usual job: 11 such jobs ran at ")
    assert shown == {"source": "usual", "cpus": 8, "memory_mb": 1000, "gpus": 0, "wall_time": 3600}
    assert "Reference jobs" in site.run("report", "queues").stdout


def test_no_typed_text_is_shown(site):
    site.setting(AccountingStorageEnforce="none").answer(LICENCES, "No licenses configured in Slurm.\n")
    site.jobs(*running(Feature="el9|typed", Licenses="typed", qos="typed", Reservation="typed", ExcNodes="typed"))
    for command in (["ldif"], ["explain"], ["report", "queues", "--format", "json"], ["report", "--format", "html"]):
        result = site.run(*command)
        assert result.status == 0 and "typed" not in json.dumps([result.stdout, result.stderr]), command


def test_init_and_doctor_name_a_missing_default_memory(site):
    site.setting(DefMemPerCPU="UNLIMITED").jobs()
    assert "DefMemPerCPU in slurm.conf" in site.run("doctor").stdout
    draft = run("init", "--replay", site.recording).stdout
    assert "takes a whole node, because no default memory" in " ".join(draft.replace("#", "").split())
    assert "DefMemPerCPU" not in site.run("doctor", queues={"overrides": {"*": {"job": {"memory_mb": 2000}}}}).stdout


def test_a_waiting_job_that_excludes_other_nodes_than_the_usual_job_has_no_last_word(site):
    columns = {"cpus": 2, "memory": 1000, "reason": "Resources", "submitted": NOW - 3600, "TimeLimit": "10:00"}
    site.jobs(*running(), complete_job(99, ExcNodes="wn[001-002]", **columns))
    assert not any("has not started" in sentence for sentence in because(site))


def test_a_queue_is_open_before_a_maintenance_while_the_job_of_one_vo_fits(site):
    site.answer(RESERVATIONS, reservation("wn[001-002],fat01", start=2400, flags="MAINT"))
    for limit, status in (("10:00", "Production"), ("1:00:00", "Draining")):
        assert site.jobs(*running(TimeLimit=limit)).entries().ces["ops"]["Status"] == status
