"""QOS and association limits. Partition `grid` has the QOS p_grid; `long` and `ops` have none."""

import re

import pytest

from tests.slurm.changes import ASSOCIATIONS, CACHED_QOS, RELEASES, figures, job

WALL = "MaxObtainableWallClockTime"


@pytest.mark.parametrize("release", [*RELEASES, "slurm26.05-a-nodbd"])
def test_the_recorded_limits_of_each_vo(cluster, release):
    entries = cluster(release).entries()
    names = (WALL, "MaxRunningJobs")
    assert {vo: figures(view, *names) for vo, view in entries.views("long").items()} == {
        "atlas": (20880, -1),
        "cms": (20880, 25),
        "lhcb": (1440, 2),
    }
    names = ("MaxWallTime", "MaxTotalCPUTime", "MaxRunningJobs", "MaxTotalJobs", "MaxUserRunningJobs")
    assert figures(entries.shares("grid")["lhcb"], *names) == (2880 * 60, 23040 * 60, 40, 500, 20)
    assert figures(entries.shares("ops")["ops"], "MaxUserRunningJobs", "FreeSlots") == (3, 2)


def test_a_suspended_job_counts_towards_grpjobs(site):
    assert site.qos("p_grid", GrpJobs=20).entries().ces["grid"]["FreeJobSlots"] == 20 - 12 - 1


@pytest.mark.parametrize(
    ("partition_qos", "job_qos", "flags", "minutes"),
    [
        ("01:40:00", "00:50:00", "", 100),
        ("01:40:00", "03:20:00", "", 100),
        ("", "00:50:00", "", 50),
        ("", "", "", 30),
        ("01:40:00", "03:20:00", "OverPartQOS", 200),
        ("01:40:00", "", "OverPartQOS", 100),
        ("", "5-00:00:00", "", 4320),
        ("", "5-00:00:00", "PartitionTimeLimit", 7200),
    ],
)
def test_the_first_to_set_a_limit_decides_not_the_smallest(site, partition_qos, job_qos, flags, minutes):
    site.qos("p_grid", MaxWall=partition_qos).qos("pilot", MaxWall=job_qos, Flags=flags)
    site.association("ops", "ops001", MaxWall="00:30:00", QOS="normal,pilot", DefQOS="pilot")
    assert site.entries().views("grid")["ops"][WALL] == minutes


@pytest.mark.parametrize(
    ("qos", "default", "ceiling"),
    [
        ({"MaxWall": "00:40:00"}, 40, 40),
        ({"MaxWall": "15:00:00", "Flags": "PartitionTimeLimit"}, 900, 900),
        ({"Flags": "PartitionTimeLimit"}, 90, -1),
        ({"MaxTRESMins": "cpu=45"}, 45, 45),
    ],
)
def test_what_a_job_gets_without_a_default_time(site, qos, default, ceiling):
    assert figures(site.qos("normal", **qos).entries().views("ops")["ops"], "MaxWallClockTime", WALL) == (
        default,
        ceiling,
    )


@pytest.mark.parametrize(("enforced", "binds"), [("none", False), ("associations,qos", False), ("safe", True)])
def test_limits_bind_only_when_enforced(site, enforced, binds):
    view = site.setting(AccountingStorageEnforce=enforced).entries().views("grid")["lhcb"]
    assert figures(view, WALL, "MaxRunningJobs") == ((2880, 40) if binds else (4320, -1))


def test_a_time_limit_that_nobody_escapes_is_the_queues(site):
    site.qos("normal", MaxWall="01:00:00")
    assert site.entries().ces["gpu"][WALL] == 7200, "that of the most generous QOS"
    assert site.partition("gpu", AllowAccounts="lhcb").entries().ces["gpu"][WALL] == 60


@pytest.mark.parametrize("holder", ["root", "qos"])
def test_a_cap_that_nobody_escapes_bounds_the_queues_free_slots(site, uncapped, holder):
    site.jobs(job(state="RUNNING", partition="long", user="cms001")).partition("ops", AllowAccounts="ops,lhcb")
    site.association("root", GrpJobs=4) if holder == "root" else site.qos("normal", GrpJobs=4)
    assert figures(site.entries().ces["ops"], "FreeJobSlots", "MaxRunningJobs") == (3, -1)


def test_a_grp_limit_binds_at_every_level_and_counts_child_accounts(site):
    site.association("atlas", GrpTRES="cpu=12").association("atlasprd", GrpTRES="cpu=100")
    site.jobs(job(state="RUNNING", partition="long", user="atlas003", account="atlasprd", cpus=9))
    assert figures(site.entries().views("gpu")["atlas"], "FreeJobSlots", "MaxSlotsPerJob") == (3, 12)


def test_partitions_with_one_qos_share_its_caps(site):
    site.partition("ops", QoS="p_grid", DefaultTime="10:00").jobs(
        job("1_[1-498]", partition="grid", user="atlas001", priority=0)
    )
    assert site.entries().ces["ops"]["FreeJobSlots"] == 2


@pytest.mark.parametrize(
    ("limit", "slots"),
    [({"MaxJobsPU": 2}, 3), ({"MaxTRESPU": "cpu=3"}, 3), ({"MaxSubmitPU": 2}, 2), ({"MaxJobsPA": 2}, 1)],
)
def test_caps_on_each_user_or_account_add_up_over_a_vo(site, limit, slots):
    site.qos("normal", **limit).partition("gpu", AllowAccounts="lhcb", QoS="N/A").association("lhcb", GrpJobs="")
    site.jobs(job(state="RUNNING", user="lhcb001", cpus=3), job(user="lhcb002"))
    assert site.entries().views("gpu")["lhcb"]["FreeJobSlots"] == slots


def test_a_user_with_two_accounts_has_a_qos_cap_once(quiet):
    quiet.qos("normal", MaxJobsPU=2).edit(ASSOCIATIONS, lambda text: text + "alpha|cms|ops001|||1|||||||||||normal|\n")
    assert quiet.entries().views("ops")["ops"]["FreeJobSlots"] == 2


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        *(({name: 0}, "Queueing") for name in ("GrpJobs", "MaxJobsPU", "MaxJobsPA")),
        *(({name: "cpu=0"}, "Queueing") for name in ("GrpTRES", "MaxTRES", "MaxTRESPU")),
        ({"GrpTRES": "node=0"}, "Queueing"),
        *(({name: 0}, "Draining") for name in ("GrpSubmit", "MaxSubmitPU")),
    ],
)
def test_any_limit_of_zero_stops_a_partition(quiet, limit, status):
    entries = quiet.qos("p_gpu", **limit).entries()
    for offer in (entries.ces["gpu"], entries.views("gpu")["atlas"]):
        assert figures(offer, "Status", "FreeJobSlots") == (status, 0)
        assert offer["EstimatedResponseTime"] > 0


def test_a_ban_on_gpus_stops_no_other_job(quiet):
    assert quiet.qos("p_gpu", MaxTRES="gres/gpu=0").entries().ces["gpu"]["EstimatedResponseTime"] == 0


def test_a_vo_is_stopped_only_when_all_its_members_are(quiet):
    quiet.association("cms", "cms001", MaxJobs=0)
    assert figures(quiet.entries().views("gpu")["cms"], "Status", "FreeJobSlots") == ("Production", 1)
    quiet.association("cms", "cms002", MaxJobs=0)
    assert figures(quiet.entries().views("gpu")["cms"], "Status", "FreeJobSlots") == ("Queueing", 0)


@pytest.mark.parametrize(("limit", "slots"), [("mem=8000", 4), ("node=1", 6), ("billing=3", 3)])
def test_a_cap_whose_use_was_not_recorded_counts_only_while_no_job_is_under_it(quiet, limit, slots):
    quiet.qos("p_gpu", GrpTRES=limit).fail(CACHED_QOS).partition("ops", TRESBillingWeights="CPU=2")
    assert quiet.entries().ces["gpu"]["FreeJobSlots"] == slots
    ce = quiet.jobs(job(state="RUNNING", partition="gpu", user="cms001")).entries().ces["gpu"]
    assert ce["FreeJobSlots"] is None
    assert ce["EstimatedResponseTime"] > 0


@pytest.mark.parametrize(
    ("limit", "slots", "memory"),
    [
        ({"MaxTRES": "cpu=4,mem=62.50G"}, 4, 64000),
        ({"MaxTRES": "mem=96500M,node=1"}, 22, 96500),
        ({"MaxTRESPerNode": "cpu=2,mem=1T"}, 6, 251904),
        ({"MaxTRESPU": "cpu=8,mem=8G"}, 8, 8192),
        ({"MaxTRES": "cpu=0.03K"}, 30, 251904),
    ],
)
def test_the_size_of_one_job(site, limit, slots, memory):
    share = site.qos("normal", **limit).entries().shares("ops")["ops"]
    assert figures(share, "MaxSlotsPerJob", "MaxMainMemory") == (slots, memory)


@pytest.mark.parametrize(
    ("user", "cells"),
    [("", {}), ("ops001", {}), ("ops001", {"Partition": "ops"})],
    ids=["account", "user", "user in the partition"],
)
@pytest.mark.parametrize(("cap", "memory"), [("cpu=5", 16000), ("cpu=5,mem=9000M", 9000), ("cpu=5,mem=17000M", 16000)])
def test_a_cap_on_cpus_allows_one_job_whole_cores_and_their_memory(site, user, cells, cap, memory):
    site.node("fat01", Partitions="grid").partition("ops", MaxMemPerNode=None, MaxMemPerCPU=4000)
    share = site.association("ops", user, GrpTRES=cap, **cells).entries().shares("ops")["ops"]
    assert figures(share, "MaxSlotsPerJob", "MaxMainMemory") == (4, memory)


def test_a_vos_limits_are_its_typical_members(site):
    site.association("atlas", "atlas001", MaxWall="01:00:00")
    assert site.entries().views("long")["atlas"][WALL] == 20880
    site.association("atlas", "atlas002", MaxWall="01:00:00")
    assert site.entries().views("long")["atlas"][WALL] == 60


def with_ops_users(site, *associations):
    """In place of ops001. Each association is a user, a partition and MaxJobs."""
    rows = "".join(f"alpha|ops|{user}|{part}||1||||||{jobs}|||||normal|\n" for user, part, jobs in associations)
    site.edit(ASSOCIATIONS, lambda text: re.sub(r"alpha\|ops\|ops001.*\n", rows, text))
    return site.partition("scavenger", State="UP", DefaultTime="10:00", AllowGroups="ALL", QoS="N/A")


@pytest.mark.parametrize(
    ("associations", "in_ops", "in_scavenger"),
    [
        ([("ops001", "", 2), ("ops001", "ops", 1)], (1, 1), (2, 2)),
        ([("ops001", "scavenger", 1), ("ops001", "ops", 2)], (2, 2), (1, 1)),
        ([("ops001", "ops", 1), ("ops002", "ops", 1), ("ops003", "scavenger", 1)], (1, 2), (1, 1)),
    ],
)
def test_an_association_for_one_partition_limits_only_that_one(quiet, associations, in_ops, in_scavenger):
    entries = with_ops_users(quiet, *associations).entries()
    assert figures(entries.shares("ops")["ops"], "MaxUserRunningJobs", "FreeSlots") == in_ops
    assert figures(entries.shares("scavenger")["ops"], "MaxUserRunningJobs", "FreeSlots") == in_scavenger


def test_the_most_common_limit_is_found_across_people_who_are_treated_differently(site):
    everywhere = [("ops001", "", 10), ("ops002", "", 10), ("ops003", "", 10), ("ops004", "", 20), ("ops005", "", 20)]
    with_ops_users(site, *everywhere, ("ops006", "scavenger", 20), ("ops007", "scavenger", 20))
    assert site.entries().shares("scavenger")["ops"]["MaxUserRunningJobs"] == 20


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("one", "other", "limits"),
    [
        ({"MaxTRES": "cpu=2"}, {"MaxTRES": "cpu=4"}, (2, None)),
        ({"MaxTRES": "cpu=2"}, {"Share": 2}, (2, None)),
        ({"MaxTRES": "cpu=4"}, {"MaxJobs": 4}, (None, 4)),
    ],
)
def test_a_tie_goes_to_the_stricter_limits_whoever_is_listed_first(site, order, one, other, limits):
    with_ops_users(site, ("ops001", "", ""), ("ops002", "", "")).association("ops", MaxJobs="", MaxSubmit="")
    unlimited = site.entries().shares("scavenger")["ops"]["MaxSlotsPerJob"]
    for user, cells in zip(order(["ops001", "ops002"]), (one, other)):
        site.association("ops", user, **cells)
    slots, jobs = limits
    share = site.entries().shares("scavenger")["ops"]
    assert figures(share, "MaxSlotsPerJob", "MaxUserRunningJobs") == (slots or unlimited, jobs)


def test_members_who_cannot_submit_do_not_close_the_queue_to_those_who_can(site):
    with_ops_users(site, ("ops001", "", ""), ("ops002", "ops", ""), ("ops003", "ops", "")).association("ops", GrpJobs=0)
    assert site.entries().shares("scavenger")["ops"]["ServingState"] == "queueing"


def test_a_vo_whose_default_qos_is_refused_gets_the_limits_of_one_that_is_not(site):
    assert site.partition("long", AllowQos="pilot").entries().views("long")["cms"][WALL] == 2160


def test_another_clusters_associations_do_not_apply(site):
    before = site.entries().content()
    site.edit(ASSOCIATIONS, lambda text: text + "beta|ops|ops001|||1||||||0||00:01:00|||normal|\n")
    assert site.entries().content() == before
