"""Each rule about waiting jobs, on two hosts with 4 slots each. tests/cases has sites that a live volclava judged."""

import pytest

from glue_provider.backends.lsf.nodes.likeness import HostLikeness
from tests.lsf.master import IBM
from tests.lsf.waiting import BACKFILL, NO_ROOM, RESERVING

ONE_HOST = "span[hosts=1]"
EXCLUSIVE = "SCHEDULING POLICIES:  EXCLUSIVE"
HALF_AN_HOUR = " RUNLIMIT\n 30.0 min"
ARRAYS = "JOBID ARRAY_SPEC OWNER NJOBS PEND DONE RUN EXIT SSUSP USUSP PSUSP\n"
UNSEEN = "The queue's pre-exec command exited with non-zero status: 1 host"


def interval(seconds):
    return f"Interval for a host to accept two jobs is {seconds} seconds"


@pytest.mark.parametrize(("priority", "free"), [(6, 5), (5, 5), (4, 8)])
def test_jobs_of_the_same_or_a_higher_priority_go_first(busy, priority, free):
    assert busy.queue("other", PRIO=priority).waits(3, queue="other").free() == free


def test_a_job_that_found_no_room_in_the_last_cycle_takes_what_has_become_free(busy):
    assert busy.waits(slots=3, reason=NO_ROOM).free() == 5


def test_a_job_that_does_not_fit_is_passed(busy):
    assert busy.waits(slots=5, needs=ONE_HOST).waits(slots=9).free() == 8


def test_a_job_with_a_range_of_sizes_takes_all_that_it_can(busy):
    assert busy.waits(options=", 2-6 Task(s)", held=-5).free() == 2


def test_ptile_needs_that_many_slots_on_each_of_several_hosts(busy):
    assert busy.waits(slots=6, needs="span[ptile=2]").waits(slots=4, needs="span[ptile=2]").free() == 4


@pytest.mark.parametrize(
    "job",
    [
        {"state": "PSUSP", "reason": "The job was suspended by the user while pending"},
        {"reason": "Job dependency condition not satisfied"},
        {"reason": "The job has a specified start time"},
        {"reason": "Job's resource requirements not satisfied: 3 hosts", "needs": "select[unheard_of]"},
        {"reason": NO_ROOM, "needs": "select[maxmem>900000]"},
    ],
)
def test_jobs_that_cannot_start_take_no_room(busy, job):
    assert busy.waits(3, **job).free() == 8


def test_a_condition_on_a_load_may_have_come_true(busy):
    reason = "Job's resource requirements not satisfied: 3 hosts"
    assert busy.waits(3, reason=reason, needs="select[mem>7000]").free() == 5


def test_jobs_of_an_inactive_queue_take_no_room(busy):
    assert busy.queue("other", PRIO=9, STATUS="Open:Inact_Adm").waits(3, queue="other").free() == 8


def test_waiting_jobs_stop_at_the_limit_of_their_user(busy):
    assert busy.queue("other", PRIO=9, JL_U=2).waits(5, queue="other").free() == 6


def test_waiting_jobs_use_up_the_limit_on_each_host_of_their_own_queue_only(busy):
    assert busy.queue("q", JL_H=2).queue("other", PRIO=9, JL_H=1).waits(5, queue="other").waits().free() == 3


def test_an_array_starts_tasks_up_to_its_limit(busy):
    site = busy.waits(6, id=7, reason="The job array has reached its running element limit").written()
    site.cluster.answer("bjobs -u all -A -w", ARRAYS + "7 a[1-9]%2 cms001 9 6 3 0 0 0 0 0\n")
    assert site.free() == 6


@pytest.mark.parametrize(("reason", "free"), [("Job slot limit reached: 1 host", 4), (NO_ROOM, 2)])
def test_a_list_of_hosts_counts_if_the_reasons_agree(busy, reason, free):
    assert busy.waits(6, options=", Specified Hosts <wn01>", reason=reason).free() == free


def test_an_exclusive_job_takes_a_whole_idle_host(busy):
    reason = "Job's requirement for exclusive execution not satisfied: 2 hosts"
    assert busy.queue("q", policies=EXCLUSIVE).waits(options=", Exclusive Execution", reason=reason).free() == 4


def test_waiting_jobs_take_their_memory(busy):
    assert busy.waits(needs="rusage[mem=5000.00]").free(job={"memory_mb": 3000}) == 2


def test_a_small_size_without_a_known_unit_may_be_gigabytes(busy):
    site = busy.waits(needs="rusage[mem=5.00]").written()
    site.cluster.answer("lsid", IBM).answer("bhosts -w -X", site.cluster.text("bhosts -w"))
    assert site.free(job={"memory_mb": 3000}) == 2


def test_waiting_jobs_take_licences_as_long_as_there_are_any(busy):
    assert busy.waits(6, needs="rusage[lic=1.00]").free() == 5


def test_waiting_jobs_leave_fewer_licences(busy):
    assert busy.queue("q", policies="RES_REQ: rusage[lic=1]").waits(needs="rusage[lic=2.00]").free() == 1


def test_waiting_jobs_take_a_resource_of_the_host(busy):
    busy.queue("q", policies="RES_REQ: rusage[scratch=1]", hosts="wn02")
    assert busy.waits(needs="rusage[scratch=2.00]").free() == 1


def test_waiting_jobs_use_up_the_starts_of_the_next_minute(busy):
    assert busy.queue("q", limits=interval(20)).waits(3).free() == 3


def test_lower_queues_fill_the_hosts_while_ours_must_pause(busy):
    assert busy.queue("q", limits=interval(20)).queue("other", PRIO=1).waits(8, queue="other").free() == 0


def test_volclava_prints_no_interval_of_one_cycle(small):
    small.cluster.replace("bparams -l", "MBD_SLEEP_TIME = 1 ", "MBD_SLEEP_TIME = 30 ")
    assert small.add_queue().free() == 2


def test_a_new_job_of_a_reserving_queue_keeps_the_slots_that_are_too_few_for_it(busy):
    busy.master.row("bhosts -w", "wn02", "closed_Adm - 4 0 0 0 0 0")
    assert busy.queue("wide", PRIO=9, policies=RESERVING).waits(slots=6, queue="wide").free() == 0


@pytest.mark.parametrize(
    ("queue", "start", "free"),
    [
        ({"policies": BACKFILL, "limits": HALF_AN_HOUR}, "Sat Dec 26 12:00:00", 4),
        ({"policies": BACKFILL, "limits": HALF_AN_HOUR}, "Sat Dec 26 09:30:00", 0),
        ({"policies": BACKFILL, "limits": HALF_AN_HOUR}, "Fri Jan  1 00:30:00", 4),
        ({"policies": BACKFILL, "limits": HALF_AN_HOUR}, "", 0),
        ({"policies": BACKFILL}, "Sat Dec 26 12:00:00", 0),
        ({"limits": HALF_AN_HOUR}, "Sat Dec 26 12:00:00", 0),
    ],
)
def test_a_backfill_job_uses_reserved_slots_if_it_ends_in_time(busy, queue, start, free):
    assert busy.queue("q", **queue).reserves_wn01(start).free() == free


def test_nothing_backfills_when_the_job_can_now_start(busy):
    busy.queue("q", policies=BACKFILL, limits=HALF_AN_HOUR).reserves_wn01()
    busy.master.row("bhosts -w", "wn02", "ok - 4 0 0 0 0 0")
    assert busy.free() == 0


def test_waiting_backfill_jobs_go_first_on_reserved_slots(busy):
    assert busy.queue("q", policies=BACKFILL, limits=HALF_AN_HOUR).reserves_wn01().waits(3).free() == 1


@pytest.mark.parametrize(("is_ibm", "free"), [(False, 4), (True, 0)])
def test_only_volclava_gives_reserved_slots_to_a_higher_queue(busy, is_ibm, free):
    site = busy.queue("q", PRIO=10).reserves_wn01().written()
    if is_ibm:
        site.cluster.answer("lsid", IBM).answer("bhosts -w -X", site.cluster.text("bhosts -w"))
    assert site.free() == free


def test_a_vo_whose_jobs_wait_for_an_unknown_reason_has_no_free_slots(busy):
    site = busy.waits(reason=UNSEEN).written()
    assert (site.free("cms"), site.free("atlas")) == (0, 7)


@pytest.mark.parametrize(
    "job",
    [
        {"reason": UNSEEN, "submitted": "Sat Dec 26 09:04:00"},
        {"reason": UNSEEN, "needs": "select[cvmfs]"},
        {"reason": "Resource limit defined on user: 1 host"},
    ],
)
def test_a_new_job_a_special_job_or_one_users_limit_is_not_the_last_word(busy, job):
    busy.master.cluster.replace("bparams -l", "MBD_SLEEP_TIME = 1 ", "MBD_SLEEP_TIME = 60 ")
    assert busy.waits(**job).free("cms") == 7


def test_slots_that_bqueues_counts_and_bjobs_no_longer_lists_are_taken(busy):
    assert busy.queue("q", NJOBS=4, PEND=4).waits().free() == 4


def test_with_too_many_kinds_of_job_a_queue_takes_all_its_hosts(busy, monkeypatch):
    monkeypatch.setattr("glue_provider.backends.shared.rivals.MOST_KINDS", 1)
    assert busy.waits().waits(slots=2).free() == 0


@pytest.mark.parametrize(("memory", "free"), [(20000, 8), (8000, 5)])
def test_a_job_takes_no_room_on_a_host_that_could_never_hold_it(busy, memory, free):
    assert busy.waits(3, needs=f"rusage[mem={memory}]").free() == free


@pytest.mark.parametrize(
    "reason",
    [
        "Affinity resource requirement cannot be met because there are not enough processor units",
        "Resource (slots) limit defined on host(s) and/or host group has been reached",
        "Not enough slots or resources for whole duration of the job",
        "Host is reserved to honor SLA guarantees",
        "Unable to open job's I/O buffers",
    ],
)
def test_a_full_host_or_a_jobs_own_fault_is_not_the_last_word(busy, reason):
    assert busy.waits(reason=f"{reason}: 2 hosts").free("cms") == 7


@pytest.mark.parametrize(("hosts", "free"), [(": 1 host", 7), (": 2 hosts", 0), ("", 0)])
def test_an_unknown_reason_must_be_about_as_many_hosts_as_have_room(busy, hosts, free):
    assert busy.waits(reason=f"Something new{hosts}").free("cms") == free


def test_a_condition_is_evaluated_once_for_like_hosts(busy, monkeypatch):
    asked = []
    monkeypatch.setattr(HostLikeness, "_could_be_selected", lambda *each: asked.append(each) or True)
    busy.waits(needs="select[mem>1000]").free()
    assert len([each for each in asked if each[2].text == "mem>1000"]) == 1


@pytest.mark.parametrize(("is_ibm", "free"), [(False, 8), (True, 5)])
def test_on_volclava_a_job_that_is_too_wide_for_its_user_reserves_nothing(busy, is_ibm, free):
    site = busy.queue("wide", PRIO=9, policies=RESERVING, JL_U=3).waits(slots=6, queue="wide").written()
    if is_ibm:
        site.cluster.answer("lsid", IBM).answer("bhosts -w -X", site.cluster.text("bhosts -w"))
    assert site.free() == free
