"""`bqueues -l`: status, limits and hosts."""

import pytest

from tests.lsf.master import BIG, IBM, job, room
from tests.support.recordings import truth

WORKERS = {"wn001", "wn002", "wn003", "wn004", "wn005", BIG}
LIMITS = ("MaxWallTime", "DefaultWallTime", "MaxCPUTime", "MaxSlotsPerJob", "MaxMainMemory", "MaxVirtualMemory")


def test_defaults_and_limits_on_jobs_and_users_are_as_configured(lsf):
    entries = lsf.entries()
    for name, facts in truth("volclava-a")["queues"].items():
        ce, shares = entries.ces[name], list(entries.shares(name).values())
        assert ce["MaxWallClockTime"] == (facts.get("default_wall_minutes") or facts["max_wall_minutes"] or -1), name
        assert ce["PolicyMaxCPUTime"] == (facts.get("default_cpu_minutes") or facts["max_cpu_minutes"] or -1), name
        bounds = [facts["max_slots_per_job"], facts["max_user_slots"], max(ce["MaxRunningJobs"], 0)]
        assert ce["MaxSlotsPerJob"] == min(filter(None, bounds), default=-1), name
        assert shares[0]["MaxUserRunningJobs"] == facts["max_user_slots"], name
        assert sum(share["UsedSlots"] for share in shares) == facts["running_slots"], name
        assert lsf.hosts_of(name) == set(facts["hosts"]) - {"ce01"}, name  # the master has no slots


def test_the_unscaled_default_memory_is_not_taken_for_the_maximum(lsf):
    share = lsf.entries().shares("grid")["cms"]
    assert (share["MaxMainMemory"], share["MaxVirtualMemory"]) == (4000, 8000)


@pytest.mark.parametrize(
    ("status", "published"),
    [
        ("Open:Active", "Production"),
        ("Open:Inact", "Queueing"),
        ("Open:Inact_Win", "Queueing"),
        ("Open:Dormant", "Queueing"),
        ("Closed:Active", "Draining"),
        ("Closed:Inact_A", "Closed"),
    ],
)
def test_status_is_matched_by_its_start(lsf, status, published):
    assert lsf.add_queue(STATUS=status).ce()["Status"] == published


@pytest.mark.parametrize("column", ["MAX", "JL_H", "JL_P"])
def test_a_limit_of_zero_starts_no_job(lsf, column):
    ce = lsf.add_queue(**{column: "0.0" if column == "JL_P" else 0}).ce()
    assert (ce["Status"], ce["FreeJobSlots"], ce["MaxRunningJobs"]) == ("Queueing", 0, 0 if column == "MAX" else -1)


def test_max_less_the_started_and_reserved_slots_bounds_free_slots(lsf):
    lsf.add_queue(MAX=100005, NJOBS=100002, PEND=2, RUN=99990, SSUSP=4, RSV=6, PJOBS=2)
    assert room(lsf.ce()) == (68, 21, 3)  # the two that wait go first


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        (" RUNLIMIT\n 90.5 min of EPYC_7302", {"MaxWallTime": 5430, "DefaultWallTime": 5430, "MaxCPUTime": 5430}),
        (" CPULIMIT\n 1.0 min of 2620v3\n\n PROCLIMIT\n 2 16", {"MaxCPUTime": 60, "MaxSlotsPerJob": 16}),
        (" CPULIMIT TASKLIMIT\n 1000000.0 min of h1 1 2 64", {"MaxCPUTime": 60_000_000, "MaxSlotsPerJob": 64}),
        (" PROCLIMIT MEMLIMIT PROCESSLIMIT\n 2 4 8 2 G 500", {"MaxSlotsPerJob": 8, "MaxMainMemory": 2048}),
        (" PROCESSLIMIT THREADLIMIT\n 5 6", {}),
        (" CORELIMIT MEMLIMIT SWAPLIMIT\n 0 M 1.5 G 1 T", {"MaxMainMemory": 1536, "MaxVirtualMemory": 1 << 20}),
        ("DEFAULT LIMITS:\n RUNLIMIT\n 10.0 min\n\nMAXIMUM LIMITS:", {"DefaultWallTime": 600}),
        (" NOVELTY CPULIMIT\n high 2.0 min", {"MaxCPUTime": 120}),
        (" GPULIMIT\n two at most", {}),
    ],
)
def test_limits_are_read_in_order_with_their_units(lsf, limits, expected):
    share = lsf.add_queue(limits=limits).entries().shares("q")["lhcb"]
    of_the_hosts = {"MaxMainMemory": 515630, "MaxSlotsPerJob": 74}
    assert {key: share[key] for key in LIMITS} == {**dict.fromkeys(LIMITS), **of_the_hosts, **expected}


def test_a_description_of_several_lines_sets_nothing(lsf):
    about = "See below\n RUNLIMIT\n 5.0 min\nHOSTS: wn001\nUSERS: ops001\nQUEUE: the old one"
    entries = lsf.add_queue(about=about).entries()
    ce = entries.ces["q"]
    assert (len(entries.ces), ce["MaxWallClockTime"], ce["TotalCPUs"], len(entries.views("q"))) == (8, -1, 68, 4)


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        ("wn001+2 wn002+1 wn003", {"wn001", "wn002", "wn003"}),
        ("himem+2 rack1/+1 ce01!", {BIG, "wn001", "wn002"}),
        ("wn001, wn002,\n     wn003", {"wn001", "wn002", "wn003"}),
        ("wn001+1 others", WORKERS),
        ("all hosts used by the OpenLava system", WORKERS),
        ("all ~rack2/ ~ce01 ~himem", {"wn001", "wn002"}),
        ("workers/ ~rack1/ wn002", WORKERS - {"wn001"}),
        ("not1/", WORKERS - {"wn001"}),
        ("not1/ not2/", WORKERS),
        ("workers/ ~not1/", {"wn001"}),
        ("every/ ~ce01", WORKERS),
        ("loop/", {"wn004"}),
        ("none", set()),
        (None, set()),
    ],
)
def test_hosts_are_found_through_groups_preferences_and_exclusions(lsf, hosts, expected):
    groups = "not1 all ~wn001\nnot2 all ~wn002 ( - )\nevery all hosts used by the batch system\nloop loop/ wn004\n"
    assert lsf.append("bmgroup", groups).add_queue(hosts=hosts).hosts_of() == expected


def test_a_host_group_that_bmgroup_lacks_is_pointed_out(lsf):
    result = lsf.add_queue(hosts="wn003 unit1/").run("ldif")
    assert (result.status, result.entries.ces["q"]["TotalCPUs"]) == (0, 16)
    assert "unit1" in result.stderr


@pytest.mark.parametrize(("columns", "slots"), [({"JL_H": 3}, 6), ({"JL_P": "0.5"}, 9), ({"JL_P": "0.1"}, 2)])
def test_limits_per_host_and_per_cpu_bound_slots_and_not_cpus(idle, columns, slots):
    assert room(idle.add_queue(hosts="wn001 wn003", **columns).ce()) == (24, 18, slots)


@pytest.mark.parametrize(("hosts", "free"), [(f"3*{BIG}", 3), ("wn003:wn003:wn003", 5), ("3*condensed", 3)])
def test_a_limit_per_host_counts_the_queues_own_jobs_there(lsf, hosts, free):
    lsf.add_queue(hosts=f"wn003 {BIG}", JL_H=4, NJOBS=3, RUN=3).add_jobs(job(hosts=hosts))
    assert lsf.ce()["FreeJobSlots"] == free


def test_ibms_limit_per_cpu_counts_cpus_and_not_slots(idle):
    idle.cluster.answer("lsid", IBM)
    assert idle.add_queue(hosts="wn001 wn003", JL_P="0.5").ce()["FreeJobSlots"] == 12


@pytest.mark.parametrize(
    ("queue", "slots"),
    [
        ({}, -1),
        ({"MAX": 5}, 5),
        ({"MAX": 5, "JL_U": 3}, 3),
        ({"limits": " PROCLIMIT\n 64"}, 8),
        ({"JL_H": 3}, 6),
        ({"policies": "RES_REQ:  span[hosts=1]"}, 4),
    ],
    ids=str,
)
def test_the_slots_of_a_job_are_a_size_that_could_run(small, queue, slots):
    assert small.add_queue(**queue).ce()["MaxSlotsPerJob"] == slots


@pytest.mark.parametrize(
    ("reference", "absolute", "minutes"), [("wn02", "N", 30), ("wn01", "N", 60), ("wn02", "Y", 60)]
)
def test_the_wall_time_is_what_a_job_gets_on_the_fastest_host(small, reference, absolute, minutes):
    small.add_queue(limits=f" RUNLIMIT\n 60.0 min of {reference}").append("bparams", f"    ABS_RUNLIMIT = {absolute}\n")
    assert (small.ce()["MaxObtainableWallClockTime"], small.warnings()) == (minutes, "")


def test_a_notice_says_where_times_are_scaled_by_an_unknown_factor(small):
    assert "CPU factor" in small.add_queue(limits=" RUNLIMIT\n 60.0 min of Gone").warnings()
    assert small.warnings(queues={"overrides": {"q": {"harmless_settings": ["cpuf"]}}}) == ""


@pytest.mark.parametrize(
    ("printed", "policy"), [("FAIRSHARE", "fairshare"), ("FAIRSAHRE", "fairshare"), ("BACKFILL", None)]
)
def test_the_scheduling_policy(small, printed, policy):
    entries = small.add_queue(policies=f"SCHEDULING POLICIES:  {printed}").entries()
    assert entries.shares("q")["atlas"]["SchedulingPolicy"] == policy


def test_lost_and_found_is_no_ce(lsf):
    lsf.add_queue("lost_and_found", STATUS="Closed:Inact_A", MAX=0, JL_P="0.0", users=None, hosts="lost_and_found")
    assert set(lsf.add_jobs(job(queue="lost_and_found")).entries().ces) == set(truth("volclava-a")["queues"])


def test_preemption_is_not_denied_below_a_preemptive_queue(lsf):
    lsf.add_queue("urgent", PRIO=45, policies="SCHEDULING POLICIES:  PREEMPTIVE")
    ces = lsf.add_queue(policies="SCHEDULING POLICIES:  FAIRSHARE PREEMPTABLE").entries().ces
    assert [ces[name]["Preemption"] for name in ("ops", "urgent", "grid", "q")] == [0, 0, None, 1]


def test_fair_shares_of_users_and_groups_are_kept_for_reports(lsf):
    shares = lsf.snapshot().details.fair_shares
    assert (len(shares), shares[0], shares[-1]) == (8, ("atlasgrp", "grid", 50, 1.849), ("lhcb001", "grid", 5, 0.413))
