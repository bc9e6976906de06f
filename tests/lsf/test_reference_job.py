"""What a queue's RES_REQ, thresholds and windows, and the configured job, mean for its free slots."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glue_provider.backends.lsf.queues.res_req import SizeUnit, read_requirements
from glue_provider.model import MEMORY
from tests.lsf.master import IBM


@pytest.mark.parametrize(
    ("requirements", "free"),
    [
        ("select[cvmfs]", 4),
        ("cvmfs", 4),
        ("select[!cvmfs && !bigmem]", 4),
        ("select[type==any] order[-slots]", 8),
        ("select[model == 'Slow' || (cpuf > 6 && ncpus >= 4)]", 8),
        ("select[hname!=wn01]", 4),
        ("select[maxmem/ncpus>2048]", 0),
        ("select[mem>7GB]", 8),
        ("select[defined(scratch) && scratch>1]", 4),
        ("select[slots>2]", 4),
        ("rusage[mem=3000]", 4),
        ("rusage[mem=3GB:duration=10:decay=1]", 4),
        ("select[mem>4000] rusage[mem=2000]", 4),
        ("rusage[lic=1]", 3),
        ("rusage[lic=0.5, mem=3000]", 4),
        ("rusage[scratch=1]", 4),
        ("rusage[scratch=2]", 1),
        ("span[hosts=1] same[model]", 8),
    ],
)
def test_plain_requirements_are_counted(small, requirements, free):
    assert small.add_queue(policies=f"RES_REQ:  {requirements}").free() == free


@pytest.mark.parametrize(
    "requirements",
    [
        "select[mystery>1]",
        "select[!r1m>1]",
        "select[r1m>1 ? 1 : 0]",
        "rusage[mystery=1]",
        "rusage[lic=1||tok=1]",
        "affinity[core(2)]",
        "cu[excl]",
        "1*{select[cvmfs]} + 2*{select[bigmem]}",
    ],
)
def test_other_requirements_make_free_slots_unknown_until_the_admin_settles_them(small, requirements):
    small.add_queue(policies=f"RES_REQ:  {requirements}")
    assert (small.free(), small.free(harmless_settings=["RES_REQ"])) == (None, 8)
    assert "add 'RES_REQ' to queues.overrides.q.harmless_settings" in small.warnings()


@given(st.lists(st.sampled_from([*"()[]!<>=&|,:'\"-*/. 1", "select", "rusage", "span", "mem", "defined", "any", "1G"])))
def test_no_requirement_raises_an_error(parts):
    for text in ("".join(parts), f"select[{''.join(parts)}]"):
        selection = read_requirements(text, SizeUnit("MB", applies_to_maxima=True)).selection
        assert selection.holds({"mem": 1.0, "any": "x"}, (), {}) in (True, False, None)


def test_hosts_that_select_can_never_choose_are_not_the_queues(small):
    small.add_queue(policies="RES_REQ:  select[cvmfs && mem>9000]")
    assert (small.hosts_of(), small.free()) == ({"wn01"}, 0)


def test_a_rounded_size_counts_as_the_least_that_it_can_be(small):
    small.cluster.replace("bhosts -l", "7988M", "  16G").replace("lsload -w", "7988M", "  16G")
    assert small.add_queue(policies="RES_REQ:  rusage[mem=8000]").free() == 2


def test_memory_that_the_scheduler_has_not_yet_seen_go_is_not_free(small):
    small.cluster.replace("lsload -w", "7988M", "4000M")
    assert small.add_queue(policies="RES_REQ:  rusage[mem=3000]").free() == 2


def test_a_place_has_the_memory_that_its_host_has_left(small):
    [place] = small.add_queue(hosts="wn01", policies="RES_REQ:  rusage[mem=3000]").snapshot().queues[-1].job.places
    assert (place.nodes, place.left[MEMORY], place.takes[MEMORY]) == (["wn01"], 7988, 3000)


def test_a_size_that_may_be_in_gb_is_in_doubt_until_the_unit_is_given(small):
    small.add_queue(policies="RES_REQ:  rusage[mem=3]")
    assert small.free() is None
    assert small.entries(batch={"env": {"LSF_UNIT_FOR_LIMITS": "GB"}}).ces["q"]["FreeJobSlots"] == 4


def test_if_bhosts_cannot_show_the_loads_each_running_job_is_taken_to_reserve_memory(small):
    small.row("bhosts -w", "wn01", "ok - 4 1 1 0 0 0").cluster.answer("bhosts -l", "", "down\n", 255)
    assert small.add_queue(policies="RES_REQ:  rusage[mem=3000]").free() == 1 + 2
    assert "`bhosts -l` failed" in small.warnings()


@pytest.mark.parametrize(
    ("loads", "requirements", "free"),
    [
        ({"r1m": "2.0"}, "", 8),
        ({"mem": "8000M"}, "", 0),
        ({"mem": "5000M"}, "rusage[mem=2000]", 4),
        ({"mystery": "1.0"}, "", None),
    ],
    ids=str,
)
def test_a_threshold_holds_after_each_jobs_reservation(small, loads, requirements, free):
    assert small.add_queue(loads=loads, policies=f"RES_REQ:  {requirements}").free() == free


@pytest.mark.parametrize(
    ("window", "limits", "free"),
    [
        ("RUN_WINDOW: 8:00-12:00", " RUNLIMIT\n 60.0 min", 8),
        ("RUN_WINDOW: 8:00-10:00", " RUNLIMIT\n 60.0 min", 0),
        ("RUN_WINDOW: 8:00-10:00", " CPULIMIT\n 60.0 min", 0),
        ("RUN_WINDOW: 8:00-10:00", "", 8),
        ("RUN_WINDOWS:  8:00-10:00 10:00-12:00", " RUNLIMIT\n 60.0 min", 8),
        ("RUN_WINDOW: 5:19:00-1:8:30", " RUNLIMIT\n 600.0 min", 8),
        ("RUN_WINDOW: 20-10", " RUNLIMIT\n 60.0 min", 0),
        ("DISPATCH_WINDOW: 8:00-10:00", " RUNLIMIT\n 60.0 min", 8),
        ("RUN_WINDOW: mornings", "", None),
    ],
)
def test_a_job_must_end_before_the_run_window_does(small, window, limits, free):
    assert small.add_queue(policies=window, limits=limits).free() == free


def test_the_wait_lasts_until_the_window_opens(small):
    small.add_queue(policies="RUN_WINDOW: 8:00-10:00", limits=" RUNLIMIT\n 60.0 min")
    assert small.ce()["EstimatedResponseTime"] > 22 * 3600


@pytest.mark.parametrize(("seconds", "free"), [(0, 8), (20, 6), (300, 2)])
def test_only_the_jobs_that_a_host_accepts_within_a_minute_count(small, seconds, free):
    assert small.add_queue(limits=f"Interval for a host to accept two jobs is {seconds} seconds").free() == free


@pytest.mark.parametrize(
    ("queue", "job", "free"),
    [
        ({}, {"cpus": 3}, 2),
        ({"limits": " PROCLIMIT\n 1 2 4"}, {}, 4),
        ({"limits": " PROCLIMIT\n 4 4 8"}, {}, 0),
        ({"limits": " PROCLIMIT\n 4 4 8"}, {"cpus": 4}, 2),
        ({"policies": "RES_REQ:  span[hosts=1]"}, {"cpus": 5}, 0),
        ({"policies": "RES_REQ:  span[ptile=1]"}, {"cpus": 2}, 4),
        ({"policies": "RES_REQ:  span[ptile=1]"}, {"cpus": 3}, 0),
        ({"policies": "RES_REQ:  rusage[lic=1]"}, {"cpus": 2}, 3),
        ({"policies": "RES_REQ:  rusage[mem=3000/task] span[hosts=1]"}, {"cpus": 2}, 2),
        ({"policies": "RES_REQ:  rusage[mem=3000]"}, {"memory_mb": 2000}, 6),
        ({"policies": "RES_REQ:  rusage[mem=3000]"}, {"memory_mb": 4000}, 0),
        ({"policies": "RUN_WINDOW: 8:00-10:00", "limits": " RUNLIMIT\n 60.0 min"}, {"wall_minutes": 20}, 8),
        ({}, {"gpus": 1}, None),
    ],
    ids=str,
)
def test_the_size_of_the_reference_job(small, queue, job, free):
    assert small.add_queue(**queue).free(job=job) == free


def test_ibms_lsf_starts_a_job_that_is_smaller_than_the_ptile(small):
    small.cluster.answer("lsid", IBM)
    assert small.add_queue(policies="RES_REQ:  span[ptile=24]").free() == 8


def test_a_queue_with_a_minimum_says_what_to_ask_for(small):
    job = small.add_queue(limits=" PROCLIMIT\n 4 8").snapshot().queues[-1].job
    assert (job.smallest.cpus, job.refusal) == (4, "it has 1 slot, and the minimum of PROCLIMIT is 4")


@pytest.mark.parametrize(
    ("queue", "words"),
    [
        ({"loads": {"mem": "8000M"}}, "mem is below the threshold of 8000"),
        ({"policies": "RES_REQ:  select[mem>9000]"}, "does not meet select[mem>9000]"),
        ({"policies": "RES_REQ:  rusage[lic=1]"}, "resource lic"),
        ({"policies": "RUN_WINDOW: 8:00-10:00", "limits": " RUNLIMIT\n 60.0 min"}, "RUN_WINDOW 8:00-10:00"),
        ({"policies": "USER_SHARES:  [cmsgrp,1]"}, "atlas is not admitted: USER_SHARES: [cmsgrp,1]"),
    ],
    ids=str,
)
def test_explain_names_the_setting(small, queue, words):
    rows = small.add_queue(**queue).run("explain", "q", "--vo", "atlas", "--format", "json").json
    assert any(words in reason for row in rows for reason in row["because"])


@pytest.mark.parametrize(("is_ibm", "free"), [(False, 2), (True, 4)])
def test_volclava_needs_a_whole_ptile_free_under_the_queues_limit_on_each_host(small, is_ibm, free):
    """Each host has 8 slots, of which the queue may have 4. After one job of 2, no whole ptile of those is left."""
    if is_ibm:
        small.cluster.answer("lsid", IBM)
    for host in ("wn01", "wn02"):
        small.row("bhosts -w", host, "ok - 8 0 0 0 0 0")
    assert small.add_queue(policies="RES_REQ:  span[ptile=4]", JL_H=4).free(job={"cpus": 2}) == free
