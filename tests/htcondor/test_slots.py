"""Slots and the reference job, on the recorded pool: wn1 has 2 CPUs and 15,744 MB left, and wn2 two static slots."""

import pytest

from glue_provider.model import CPUS, MEMORY
from tests.htcondor.recorded import ACCOUNTS, SLOTS, ce, change_slots, configure, publish, read_pool


def figures(pool, **options):
    published = ce(pool, **options)
    return published["TotalCPUs"], published["FreeCPUs"], published["FreeJobSlots"]


def test_unclaimed_is_not_free(pool):
    assert figures(pool) == (30, 4, 4)
    assert ce(pool)["EstimatedResponseTime"] == 0
    said = " ".join(pool.run("explain", "condor", "--vo", "cms").stdout.split())
    for reason in (
        "START is not true: closed.example.org",
        "the node is draining (new disk): draining.example.org",
        "the node is absent: gone.example.org",
        "too few MB of memory are free: gpu1.example.org",
    ):
        assert reason in said


@pytest.mark.parametrize(
    "cells", [{"State": "Owner"}, {"State": "Backfill"}, {"State": "New"}, {"Offline": "true"}, {"Disk": 0}], ids=str
)
def test_slots_that_take_no_job(pool, cells):
    assert figures(change_slots(pool, "wn1", **cells)) == (30, 2, 2)


def test_a_site_can_say_that_powered_down_nodes_are_woken(pool):
    change_slots(pool, "wn1", Offline="true", LastHeardFrom=1)
    assert "'Offline'" in publish(pool).stderr
    assert ce(pool, harmless=["Offline"])["FreeJobSlots"] == 4


@pytest.mark.parametrize(("silent_seconds", "free"), [(500, 4), (700, 2)])
def test_a_node_that_missed_two_reports_is_down(pool, silent_seconds, free):
    heard_at = int(pool.text(SLOTS).split("\t")[8])
    configure(change_slots(pool, "wn1", LastHeardFrom=heard_at - silent_seconds), "UPDATE_INTERVAL = 300")
    pool.edit("condor_status -any", lambda text: "".join(x for x in text.splitlines(True) if "Collector" not in x))
    assert figures(pool) == (30, free, free)
    assert ce(pool)["StateRunningJobs"] == 5, "the schedd still shows the node's jobs"


@pytest.mark.parametrize(
    ("job", "slots"),
    [({"cpus": 2}, 1), ({"cpus": 3}, 0), ({"memory_mb": 2001}, 2), ({"memory_mb": 8000}, 1), ({"gpus": 1}, 0)],
    ids=str,
)
def test_the_configured_job(pool, job, slots):
    assert figures(pool, job=job) == (30, 4, slots)


@pytest.mark.parametrize(
    ("setting", "slots"),
    [
        ("JOB_DEFAULT_REQUESTMEMORY = 8000", 1),
        ("JOB_DEFAULT_REQUESTMEMORY = ifThenElse(MemoryUsage isnt undefined, MemoryUsage, 8000)", 1),
        ("JOB_DEFAULT_REQUESTCPUS = 2", 1),
        ("JOB_DEFAULT_REQUESTDISK = 999999999999", 0),
        ("JOB_DEFAULT_REQUESTDISK = MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024", 4),
        ("MODIFY_REQUEST_EXPR_REQUESTDISK = quantize(RequestDisk - (CatalogSpace ?: 0),{Target.DiskQuantum?:1024})", 4),
        ("MODIFY_REQUEST_EXPR_REQUESTCPUS = quantize(RequestCpus, {2, 8})", 3),
        ("SCHEDD.MAX_JOBS_SUBMITTED = 18", 1),
        ("JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a @=end\n REQUIREMENTS RequestCpus > 1\n SET Big true\n@end", 4),
        ("JOB_TRANSFORM_unused = [ set_RequestCpus = 8 ]", 4),
        ("SUBMIT_REQUIREMENT_NAMES = a\nSUBMIT_REQUIREMENT_a = false\nSUBMIT_REQUIREMENT_a_IS_WARNING = true", 4),
        ("START_VANILLA_UNIVERSE = True", 4),
    ],
)
def test_settings_that_are_counted_or_harmless(pool, setting, slots):
    result = publish(configure(pool, setting))
    assert (result.entries.ces["condor"]["FreeJobSlots"], result.stderr) == (slots, "")


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ('APPEND_REQUIREMENTS = Rack == "a"', "APPEND_REQUIREMENTS"),
        ("NEGOTIATOR.NEGOTIATOR_SLOT_CONSTRAINT = Memory > 4000", "NEGOTIATOR_SLOT_CONSTRAINT"),
        ("START_VANILLA_UNIVERSE = OWNER.JobsRunning < 5", "START_VANILLA_UNIVERSE"),
        ("MAX_JOBS_PER_OWNER = 2 * 50", "MAX_JOBS_PER_OWNER"),
        ("MAX_JOBS_PER_MOON = 3", "MAX_JOBS_PER_MOON"),
        ("JOB_DEFAULT_REQUESTMEMORY = 2000 * RequestCpus", "JOB_DEFAULT_REQUESTMEMORY"),
        ("MODIFY_REQUEST_EXPR_REQUESTCPUS = max({RequestCpus, RequestMemory / 99})", "MODIFY_REQUEST_EXPR_REQUESTCPUS"),
        ("SUBMIT_ATTRS = ConcurrencyLimits", "SUBMIT_ATTRS"),
        ("SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = RequestCpus < 9", "SUBMIT_REQUIREMENT_SMALL"),
        ("JOB_TRANSFORM_NAMES = a, b\nJOB_TRANSFORM_b @=x\n SET RequestMemory 4000\n@x", "JOB_TRANSFORM_B"),
        ("JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a = [ set_Requirements = false ]", "JOB_TRANSFORM_A"),
        ("ARCH = aarch64", "ARCH"),
    ],
)
def test_a_setting_that_we_cannot_count_is_named_and_can_be_settled(pool, setting, name):
    result = publish(configure(pool, setting))
    published = result.entries.ces["condor"]
    assert (published["FreeJobSlots"], published["EstimatedResponseTime"] > 0) == (None, True)
    assert f"add '{name}' to queues.overrides.condor.harmless_settings" in result.stderr
    assert ce(pool, harmless=[name])["FreeJobSlots"] == 4


@pytest.mark.parametrize(("policy", "slots"), [("2", 3), ("quantize(target.RequestCpus,{ 1 })", 4), ("Cpus", 2)])
def test_consumption_policies(pool, policy, slots):
    assert ce(change_slots(pool, "wn1", ConsumptionCpus=policy))["FreeJobSlots"] == slots


def test_a_place_has_the_real_amounts_and_names_its_slot(pool):
    [queue] = read_pool(pool).queues
    places = {tuple(place.nodes): place for place in queue.job.places}
    left = places["wn1.example.org",].left
    assert (left[CPUS], left[MEMORY]) == (2, 15744)
    assert {place.part for place in queue.job.places if "wn2.example.org" in place.nodes} >= {"slot1@", "slot2@"}


def test_an_odd_slot_costs_only_itself(pool):
    result = publish(change_slots(pool, "wn1", Cpus="error"))
    assert (result.status, result.entries.ces["condor"]["FreeJobSlots"]) == (0, 2)
    assert "cannot read 1 line of `condor_status" in result.stderr


def test_an_old_recording_promises_nothing_where_start_names_a_user(cluster):
    """After the recording, 8 jobs of cms001 started, then 4 of ops001, then 2 of atlas001 in its group."""
    pool = cluster("htcondor-policy")
    vos = {"atlas": {}, "cms": {}, "ops": {}, "lhcb": {"users": ["lhcb001"]}}
    views = publish(pool, vos=vos).entries.views("condor")
    assert {vo: view["FreeJobSlots"] for vo, view in views.items()} == {"atlas": 2, "cms": 4, "lhcb": None, "ops": 4}
    assert (views["ops"]["EstimatedResponseTime"], views["lhcb"]["EstimatedResponseTime"] > 0) == (0, True)


def test_under_hard_quotas_a_user_whose_group_no_job_shows_is_in_doubt(cluster):
    pool = configure(cluster("htcondor-policy"), 'JOB_TRANSFORM_tag = [ set_AcctGroup = userMap("groups", Owner) ]')
    views = publish(pool).entries.views("condor")
    assert (views["atlas"]["FreeJobSlots"], views["ops"]["FreeJobSlots"]) == (2, None)


def test_quotas_on_another_weight_are_in_doubt(cluster):
    result = publish(change_slots(cluster("htcondor-policy"), "wn1", SlotWeight="Memory / 2000"))
    assert (result.entries.ces["condor"]["FreeJobSlots"], "'SLOT_WEIGHT'" in result.stderr) == (None, True)


def test_an_old_recording_promises_nothing_where_start_depends_on_what_is_left(pool):
    assert ce(change_slots(pool, "wn1", **{"START text": "NumDynamicSlots < 3"}))["FreeJobSlots"] == 4 - 2


@pytest.mark.parametrize("submitter", ["ops001", "group_atlas.ops001", "GROUP_ATLAS.ops001"])
def test_a_ceiling_binds_its_user_in_any_group(pool, submitter):
    pool.edit(ACCOUNTS, lambda text: f"{text}{submitter}@example.org\tfalse\tundefined\tundefined\t3\t2.0\n")
    assert publish(pool, vos={"ops": {"users": ["ops001"]}}).entries.views("condor")["ops"]["FreeJobSlots"] == 1
