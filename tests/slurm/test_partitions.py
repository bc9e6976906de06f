"""A partition's own settings. `ops` has wn001 (full), wn002 (4 of 16 CPUs idle) and fat01 (6 of 22)."""

import re

import pytest

from tests.slurm.changes import PARTITIONS, RELEASES, RESERVATIONS, figures, job

pytestmark = pytest.mark.usefixtures("uncapped")


@pytest.mark.parametrize(
    ("state", "status", "slots"),
    [("DOWN", "Queueing", 0), ("DRAIN", "Draining", 0), ("INACTIVE", "Closed", 0), ("NEW_STATE", "Closed", 0)],
)
def test_states(site, state, status, slots):
    entries = site.partition("ops", State=state).entries()
    assert figures(entries.ces["ops"], "Status", "FreeJobSlots") == (status, slots)
    assert entries.ces["ops"]["EstimatedResponseTime"] > 0
    assert entries.shares("ops")["ops"]["ServingState"] == status.lower()


@pytest.mark.parametrize("release", RELEASES)
def test_an_empty_partition_starts_nothing_even_when_up(cluster, release):
    ce = cluster(release).replace(PARTITIONS, "State=INACTIVE", "State=UP").entries().ces["retired"]
    assert figures(ce, "Status", "TotalCPUs", "FreeJobSlots") == ("Queueing", 0, 0)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("10:00", 600), ("00:10:00", 600), ("2-00:00:00", 172800), ("365-01:02:00", 31539720), ("UNLIMITED", None)],
)
def test_durations(site, text, seconds):
    entries = site.partition("ops", MaxTime=text).entries()
    assert entries.shares("ops")["ops"]["MaxWallTime"] == seconds
    assert entries.ces["ops"]["MaxObtainableWallClockTime"] == (seconds // 60 if seconds else -1)


@pytest.mark.parametrize("release", RELEASES)
def test_the_recorded_defaults_sizes_and_preemption(cluster, release):
    entries = cluster(release).entries()
    names = ("MaxWallClockTime", "MaxSlotsPerJob", "AssignedJobSlots", "Preemption", "Capability")
    assert {queue: figures(entries.ces[queue], *names) for queue in ("ops", "gpu", "long", "scavenger")} == {
        "ops": (90, -1, 54, 0, "MaxMemoryMB=251904"),
        "gpu": (-1, 12, 12, 0, "MaxMemoryMB=128000"),
        "long": (10080, -1, 44, 0, "MaxMemoryMB=176000"),
        "scavenger": (720, -1, 112, 1, "MaxMemoryMB=128000"),
    }
    share = entries.shares("grid")["cms"]
    assert figures(share, "DefaultWallTime", "MaxSlotsPerJob", "Preemption") == (86400, 22 + 16, "FALSE")


@pytest.mark.parametrize(("mode", "preemptable"), [("GANG", 0), ("GANG,SUSPEND", 1), ("CANCEL", 1)])
def test_gang_scheduling_alone_is_not_preemption(site, mode, preemptable):
    assert site.partition("ops", PreemptMode=mode).entries().ces["ops"]["Preemption"] == preemptable


@pytest.mark.parametrize(
    ("own", "expected"),
    [({"Hidden": "NO"}, 9000), ({"MaxMemPerNode": 20000}, 20000), ({"MaxMemPerNode": None, "MaxMemPerCPU": 100}, 2200)],
)
def test_the_clusters_memory_limit_applies_unless_the_partition_has_one(site, own, expected):
    site.setting(MaxMemPerNode=9000).partition("ops", **own)
    assert site.entries().shares("ops")["ops"]["MaxMainMemory"] == expected


def test_a_partitions_default_memory_goes_before_the_clusters(site):
    assert site.partition("ops", DefMemPerNode=100000).entries().ces["ops"]["FreeJobSlots"] == 2


@pytest.mark.parametrize(("running", "slots"), [(0, 6 + 2), (4, 4 + 2), (8, 4 + 0)])
def test_max_cpus_per_node_is_used_up_by_the_partitions_own_jobs(site, running, slots):
    site.answer(RESERVATIONS, "No reservations in the system\n")
    site.jobs(*[job(state="RUNNING", partition="gpu", user="cms001")] * running)
    assert figures(site.entries().ces["gpu"], "FreeCPUs", "FreeJobSlots") == (8, slots)


def test_max_cpus_per_socket_bounds_slots_and_job_size(quiet):
    ce = quiet.partition("ops", MaxCPUsPerSocket=1).entries().ces["ops"]
    assert figures(ce, "AssignedJobSlots", "MaxSlotsPerJob", "FreeJobSlots") == (6, 6, 2)


@pytest.mark.parametrize(
    ("fields", "slots"),
    [
        ({"OverSubscribe": "EXCLUSIVE"}, 1),
        ({"Exclusive": "NODE"}, 1),
        ({"Exclusive": None, "ExclusiveTopo": "YES"}, 1),
        ({"Exclusive": "USER"}, 8),
        ({"Exclusive": None, "ExclusiveUser": "YES"}, 8),
    ],
)
def test_an_exclusive_partition_offers_only_idle_nodes(site, fields, slots):
    site.node("wn001", State="IDLE", CPUAlloc=0, AllocMem=0).partition("ops", **fields)
    assert figures(site.entries().ces["ops"], "FreeCPUs", "FreeJobSlots") == (16, slots)


def test_select_linear_makes_every_partition_exclusive(site):
    assert site.setting(SelectType="select/linear").entries().ces["grid"]["FreeJobSlots"] == 2


def test_jobs_that_need_two_nodes_are_counted_only_if_they_take_them_whole(site):
    assert figures(site.partition("ops", MinNodes=2).entries().ces["ops"], "FreeCPUs", "FreeJobSlots") == (10, None)
    for node in ("wn001", "wn002", "fat01"):
        site.node(node, State="IDLE", CPUAlloc=0, AllocMem=0)
    assert site.partition("ops", OverSubscribe="EXCLUSIVE").entries().ces["ops"]["FreeJobSlots"] == 1


def test_max_job_count_bounds_free_slots_only(site):
    ce = site.setting(MaxJobCount=5).jobs(job("1_[1-3]", partition="long")).entries().ces["ops"]
    assert figures(ce, "FreeJobSlots", "MaxTotalJobs") == (2, -1)


@pytest.mark.parametrize(
    ("plugin", "weight", "policy"),
    [("multifactor", 1000, "fairshare"), ("multifactor", 0, None), ("basic", 1000, "fifo")],
)
def test_the_scheduling_policy(cluster, plugin, weight, policy):
    def with_priorities(text):
        others = re.sub(r"(?m)^Priority(Type|WeightFairShare) .*\n", "", text)
        return f"PriorityType = priority/{plugin}\nPriorityWeightFairShare = {weight}\n{others}"

    slurm = cluster("slurm26.05-a").edit("scontrol show config", with_priorities)
    assert slurm.entries().shares("ops")["ops"]["SchedulingPolicy"] == policy
