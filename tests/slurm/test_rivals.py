"""Which waiting jobs go first. test_judge.py holds the same rules against a live Slurm.

The partition ops has two nodes of 16 CPUs here. wn001 has 4 free, and wn002 has 6. Its reference job lasts 90 minutes.
The partition grid has the same nodes and a lower tier.
"""

import pytest

from tests.slurm.changes import NOW, complete_job, job, reservation

HOUR = 3600
RESERVATIONS = "scontrol -o show reservation"


@pytest.fixture
def busy(site, uncapped):
    for name, used in (("wn001", 12), ("wn002", 10)):
        site.node(name, State="MIXED", CPUAlloc=used, AllocMem=2000 * used, ThreadsPerCore=1, CoresPerSocket=8)
    site.node("fat01", State="DOWN").node("wn002", AvailableFeatures="el9,big")
    return site.setting(SchedulerParameters="(null)", PreemptType="preempt/none", AccountingStorageEnforce="none")


def running(wn001=1, wn002=1):
    """A job on each node, which ends in so many hours."""
    ends = {"wn001": wn001, "wn002": wn002}
    return [
        complete_job(number, "RUNNING", "grid", "cms001", cpus=10, NodeList=node, EndTime=NOW + hours * HOUR)
        for number, (node, hours) in enumerate(ends.items(), 1)
    ]


def waiting(id=10, partition="ops", user="atlas001", cpus=8, reason="Resources", **columns):
    return complete_job(id, "PENDING", partition, user, cpus=cpus, reason=reason, **columns)


def planned(nodes, hours=1, **columns):
    start = int(NOW + hours * HOUR)
    return waiting(SchedNodes=nodes, started=start, **{"EndTime": start + HOUR, **columns})


def new(**columns):
    return waiting(**{"reason": "None", "cpus": 2, **columns})


def free(site, *jobs, ends=(1, 1), **sections):
    return site.jobs(*running(*ends), *jobs).entries(**sections).views("ops")["ops"]["FreeJobSlots"]


def test_with_no_waiting_job_all_room_is_free(busy):
    assert free(busy) == 10


def test_backfill_keeps_the_planned_nodes(busy):
    assert (free(busy, planned("wn001")), free(busy, planned("wn[001-002]"))) == (6, 0)


def test_a_job_that_ends_well_before_the_plan_still_counts(busy):
    assert (free(busy, planned("wn001", hours=1.6)), free(busy, planned("wn001", hours=1.52))) == (10, 6)


def test_a_plan_counts_whatever_reason_its_job_shows(busy):
    assert free(busy, planned("wn001", reason="ReqNodeNotAvail, May be reserved for other job")) == 6


def test_a_start_time_without_nodes_keeps_nothing(busy):
    assert free(busy, waiting(started=NOW + HOUR)) == 10


@pytest.mark.parametrize("rival", [planned("fat01", id="10_[1-5]"), planned("fat01", partition="ops,grid"), waiting()])
def test_plans_that_are_not_shown_can_be_on_any_node_where_a_job_ends_in_time(busy, rival):
    assert [free(busy, rival, rival, ends=ends) for ends in ((1, 1), (1, 5), (5, 5))] == [0, 6, 10]


def test_a_node_is_kept_only_once_enough_of_its_jobs_have_ended(busy):
    small = complete_job(3, "RUNNING", "grid", "cms001", cpus=2, NodeList="wn001", EndTime=NOW + HOUR)
    assert [free(busy, small, waiting(cpus=cpus), ends=(5, 5)) for cpus in (6, 7)] == [0, 10]


def test_a_job_has_only_one_plan_in_a_partition_and_an_array_has_one_for_each_task(busy):
    assert [free(busy, waiting()), free(busy, planned("fat01", id="10_[1-2]")), free(busy, waiting(id="10_[1-2]"))] == [
        4,
        4,
        0,
    ]
    assert free(busy.setting(SchedulerParameters="bf_max_job_array_resv=1"), waiting(id="10_[1-50]")) == 4


def test_before_23_02_the_start_time_of_an_array_is_not_that_of_its_first_task(busy):
    array = planned("fat01", hours=5, id="10_[1-9]")
    assert (free(busy, array), free(busy.setting(SLURM_VERSION="22.05.8"), array.replace("NO|", "OK|"))) == (10, 0)


def test_a_job_on_several_nodes_can_have_any_of_them_kept(busy):
    assert free(busy, waiting(NumNodes=2, NumTasks=2, cpus=16), ends=(1, 5)) == 0


def test_nothing_is_kept_beyond_the_window_of_backfill(busy):
    assert free(busy.setting(SchedulerParameters="bf_window=30"), waiting()) == 10


@pytest.mark.parametrize(
    ("needs", "left"),
    [({"Feature": "big&el9"}, 4), ({"Feature": "big|amd"}, 0), ({"Feature": "[big*1]"}, 0), ({"ReqNodes": "wn001"}, 6)],
)
def test_only_nodes_that_suit_the_job_can_be_kept_for_it(busy, needs, left):
    assert free(busy, waiting(**needs), waiting(**needs)) == left


@pytest.mark.parametrize(("tier", "state", "left"), [(1, "UP", 10), (10, "UP", 6), (20, "DRAIN", 6), (20, "DOWN", 10)])
def test_a_job_of_another_partition_goes_first_from_the_same_tier(busy, tier, state, left):
    assert free(busy.partition("grid", PriorityTier=tier, State=state), planned("wn001", partition="grid")) == left


def test_under_preemption_by_qos_a_lower_tier_can_go_first(busy):
    assert free(busy.setting(PreemptType="preempt/qos"), planned("wn001", partition="grid")) == 6


@pytest.mark.parametrize("reason", ["Dependency", "BeginTime", "AssocGrpCpuLimit", "QOSGrpMemLimit", "Licenses"])
def test_a_job_that_is_not_due_takes_no_room(busy, reason):
    assert free(busy.setting(SchedulerType="sched/builtin"), waiting(cpus=2, reason=reason)) == 10


def test_under_assoc_limit_stop_a_job_at_its_limit_holds_up_the_others(busy):
    busy.setting(SchedulerType="sched/builtin", SchedulerParameters="assoc_limit_stop")
    assert free(busy, waiting(reason="AssocGrpJobsLimit")) == 0


@pytest.mark.parametrize("setting", [{"SchedulerType": "sched/builtin"}, {"SchedulerParameters": "bf_interval=-1"}])
def test_without_backfill_no_job_passes(busy, setting):
    busy.setting(**setting)
    assert [free(busy, each, ends=(5, 5)) for each in (waiting(), waiting(ReqNodes="wn001"), new())] == [0, 6, 8]


@pytest.mark.parametrize("limit", ["bf_max_job_test=3,bf_node_space_size=99", "bf_max_job_part=3"])
def test_backfill_does_not_reach_a_job_behind_a_long_backlog(busy, limit):
    busy.setting(SchedulerParameters=limit)
    assert [free(busy, *[planned("wn001", hours=5)] * jobs) for jobs in (2, 3)] == [10, 0]


def test_backfill_stops_when_its_table_is_full(busy):
    busy.setting(SchedulerParameters="bf_max_job_test=8")
    backlog = [planned("wn001", hours=hours) for hours in (5, 7, 9, 11)]
    assert (free(busy, *backlog[:3]), free(busy, *backlog)) == (10, 0)


def test_jobs_at_a_limit_on_jobs_do_not_use_up_the_tests_of_backfill(busy):
    busy.setting(SchedulerParameters="bf_max_job_test=4")
    limited = [[waiting(reason=reason)] * 3 for reason in ("AssocMaxJobsLimit", "AssocGrpCpuLimit")]
    assert [free(busy, planned("wn001", hours=5), *each) for each in limited] == [10, 0]


def test_a_user_whose_jobs_use_up_their_tests_starts_none(busy):
    busy.setting(SchedulerParameters="bf_max_job_user=2")
    assert [free(busy, *[planned("wn001", hours=5, user=user)] * 2) for user in ("atlas001", "ops001")] == [10, 0]


@pytest.mark.parametrize("reason", ["None", "Priority"])
def test_new_jobs_that_fit_take_their_room_and_no_more(busy, reason):
    assert free(busy, new(reason=reason), new(reason=reason, cpus=3)) == 5


def test_a_new_array_takes_only_what_its_throttle_allows(busy):
    assert free(busy, new(id="10_[1-50%2]")) == 6


def test_a_new_job_takes_its_memory(busy):
    assert free(busy, new(cpus=1, memory=43000)) == 4


def test_a_job_that_asks_for_all_memory_needs_a_node_with_none_in_use(busy):
    assert free(busy, new(user="ops001", cpus=1, MinMemory=0, submitted=NOW - HOUR), ends=(5, 5)) == 10


def test_a_new_job_may_spread_its_tasks_unless_it_needs_them_on_one_node(busy):
    jobs = [new(cpus=8, NumTasks=8, MinCpus=least, TimeLimit="5:00:00") for least in (1, 8)]
    assert [free(busy, each, ends=(5, 5)) for each in jobs] == [2, 10]


def test_spread_tasks_share_their_cores(busy):
    for name in ("wn001", "wn002"):
        busy.node(name, ThreadsPerCore=2, CoresPerSocket=4)
    assert free(busy, new(cpus=8, NumTasks=8, TimeLimit="5:00:00"), ends=(5, 5)) == 1


def test_the_jobs_that_find_no_node_for_all_their_tasks_may_spread_them(busy):
    assert free(busy, *[new(cpus=5, NumTasks=5, TimeLimit="5:00:00")] * 2, ends=(5, 5)) == 0


@pytest.mark.parametrize(("other", "left"), [("gpu", 6), ("scavenger", 6), ("grid", 0)])
def test_the_shown_plan_is_a_partitions_own_if_no_other_could_have_it(busy, other, left):
    assert free(busy, planned("wn001", partition=f"ops,{other}")) == left


def test_a_new_job_that_uses_one_thread_of_each_core_takes_whole_cores(busy):
    for name in ("wn001", "wn002"):
        busy.node(name, ThreadsPerCore=2, CoresPerSocket=4)
    assert [free(busy, new(SCT=shape)) for shape in ("*:*:*", "*:*:1")] == [4, 3]


def test_a_new_job_can_take_a_whole_node(busy):
    busy.node("wn001", State="IDLE", CPUAlloc=0, AllocMem=0)
    assert free(busy, new(cpus=1, Exclusive="NODE")) == 6
    assert free(busy.setting(SLURM_VERSION="25.11.0"), new(cpus=1, Exclusive="NO")) == 6
    assert free(busy, new(cpus=1, Exclusive="OK")) == 21


@pytest.mark.parametrize("cores", ["", "CoreCnt=16"])
def test_a_new_job_starts_on_a_node_only_if_it_ends_before_the_reservation(busy, cores):
    busy.answer(RESERVATIONS, reservation("wn002", start=2 * HOUR, cores=cores))
    assert [free(busy, new(cpus=5, TimeLimit=limit), ends=(5, 5)) for limit in ("1-00:00:00", "30:00")] == [10, 5]


def test_a_job_that_fits_but_would_delay_an_earlier_one_takes_no_room(busy):
    wide = planned("wn[001-002]", hours=5, id=10, cpus=32, NumNodes=2)
    later = planned("wn001", hours=6, id=11, cpus=2, TimeLimit="1-00:00:00", reason="Priority")
    assert free(busy, wide, later) == 10


def test_a_planned_job_for_which_room_has_come_free_takes_it(busy):
    assert free(busy, planned("wn001", hours=5, cpus=5)) == 5


def test_the_vo_has_no_free_slots_if_its_reference_jobs_do_not_start(busy):
    def behind(**columns):
        return free(busy, new(**{"user": "ops001", "cpus": 1, "submitted": NOW - HOUR, **columns}))

    assert behind() == 0
    assert [behind(user="atlas001"), behind(EligibleTime=NOW), behind(TimeLimit="2:00:00"), behind(cpus=2)] == [
        9,
        9,
        9,
        8,
    ]


def test_a_job_whose_request_is_unknown_can_take_any_node_from_its_start_time(busy):
    assert [free(busy, job(10, reason="Priority", started=start)) for start in ("N/A", NOW + 5 * HOUR)] == [0, 10]
    assert free(busy, new(MinMemory="much")) == 0


def test_many_kinds_of_job_take_only_the_nodes_that_suit_them(busy):
    backlog = [waiting(Feature="big", TimeLimit=f"{minutes}:00") for minutes in range(1, 450)]
    assert free(busy, *backlog) == 4


def test_very_many_kinds_of_job_take_all_nodes(busy):
    backlog = [waiting(Feature=f"rack{number}") for number in range(401)]
    assert (free(busy, *backlog[1:]), free(busy, *backlog)) == (10, 0)


@pytest.mark.parametrize(
    "needs", [{"memory": 100_000}, {"cpus": 20}, {"tres_per_node": "gres/gpu:a100:1"}, {"Reservation": "r-3600"}]
)
def test_no_node_is_kept_for_jobs_that_could_never_run_there(busy, needs):
    busy.answer(RESERVATIONS, reservation("fat01")).node("wn001", Gres="gpu:t4:2")
    assert free(busy, waiting(id="10_[1-9]", **needs)) == 10


def test_without_backfill_a_job_in_a_reservation_closes_only_that_unless_it_is_flexible(busy):
    busy.setting(SchedulerType="sched/builtin")
    job_in_it = waiting(Reservation="r-3600")
    figures = [free(busy.answer(RESERVATIONS, reservation("fat01", flags=each)), job_in_it) for each in ("", "FLEX")]
    assert figures == [10, 0]


def test_jobs_that_wait_for_a_licence_can_have_idle_nodes_kept(busy):
    assert free(busy, planned("fat01", id="10_[1-9]", cpus=4, Licenses="matlab", reason="Licenses"), ends=(5, 5)) == 0


def test_before_23_02_4_the_throttle_of_an_array_does_not_limit_its_plans(busy):
    array = planned("fat01", id="10_[1-9%1]", Exclusive="MCS")
    assert (free(busy, array), free(busy.setting(SLURM_VERSION="22.05.8"), array)) == (10, 0)


@pytest.mark.parametrize("setting", ["bf_max_job_user=1", "bf_job_part_count_reserve=1", "bf_min_age_reserve=86400"])
def test_settings_that_limit_the_plans(busy, setting):
    backlog = [planned("wn001"), *[waiting(reason="Priority")] * 30]
    assert (free(busy, *backlog), free(busy.setting(SchedulerParameters=setting), *backlog)) == (0, 6)


def test_jobs_beyond_their_users_limit_are_not_tested(busy):
    busy.setting(SchedulerParameters="bf_max_job_user=1,bf_max_job_test=20")
    assert free(busy, planned("wn001"), *[waiting(reason="Priority")] * 30) == 6


def test_arrays_of_long_tasks_get_only_a_few_plans(busy):
    arrays = [planned("fat01", id=f"{job}_[1-99]", cpus=20, TimeLimit="2-00:00:00") for job in range(10, 40)]
    assert free(busy, *arrays) == 10


def test_a_job_on_several_nodes_takes_them_as_soon_as_they_are_free(busy):
    assert free(busy, planned("wn[001-002]", hours=5, cpus=8, NumNodes=2, NumTasks=2)) == 2


def test_jobs_at_a_limit_get_what_has_come_free_of_it(busy):
    busy.setting(AccountingStorageEnforce="associations,limits,qos").association("ops", GrpJobs=3)
    reasons = ("AssocGrpJobsLimit", "QOSGrpJobsLimit")
    assert [free(busy, waiting(id="10_[1-2]", user="ops001", reason=reason)) for reason in reasons] == [1, 3]
