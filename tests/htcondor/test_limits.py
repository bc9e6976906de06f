"""Whose each cap is, and how much of it is in use, on the recorded pool. Its schedds run 4 and 2 jobs."""

import pytest

from glue_provider.model import Owner
from tests.htcondor.live import free_slots
from tests.htcondor.recorded import ACCOUNTS, FACTORIES, JOBS, change_slots, configure, publish, read_pool

CHOOSES_GROUPS = 'JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a = [ set_AcctGroup = userMap("groups", Owner) ]'
WAITING, RUNNING, COMPLETED, HELD, SUSPENDED = 1, 2, 4, 5, 7


def job(user, status=RUNNING, cpus=1, group="undefined"):
    return f"{user}\t{status}\t5\t{cpus}\tundefined\tundefined\tfalse\t{group}\t1\tundefined\tundefined\n"


def ceiling(submitter, limit, used=0):
    return f"{submitter}@example.org\tfalse\tundefined\tundefined\t{limit}\t{used}\n"


def quota(group, limit, used=0, surplus="no"):
    return f"{group}\ttrue\t{limit}\t{surplus}\tundefined\t{used}\n"


def answering(pool, accounts, jobs):
    return pool.answer(ACCOUNTS, accounts).answer(JOBS, jobs).answer(FACTORIES, "")


def snapshot(pool, accounts="", jobs=""):
    return read_pool(answering(pool, accounts, jobs))


def queue_caps(found, setting):
    return [cap for cap in found.queues[0].caps if cap.setting == setting]


def test_a_ceiling_binds_its_user_but_does_not_show_that_they_exist(pool):
    found = snapshot(pool, quota("group_a", 9) + ceiling("cms001", 3) + ceiling("group_a.cms001", 2))
    assert [cap.limit for cap in found.member(Owner("cms001", "cms")).caps] == [3, 2]
    assert found.members == ()
    assert queue_caps(found, "Ceiling") == []


@pytest.mark.parametrize(("by_negotiator", "used"), [(1, 5), (6, 6)])
def test_a_ceiling_is_used_by_the_started_cpus_of_its_user(pool, by_negotiator, used):
    jobs = job("cms001", cpus=2) + job("cms001", SUSPENDED, 3) + job("cms001", WAITING) + job("cms002")
    member = snapshot(pool, ceiling("cms001", 9, by_negotiator), jobs).member(Owner("cms001"))
    assert [cap.used_by for cap in member.caps] == [{"cms001": used}]


def test_a_quota_is_used_by_its_subgroups_and_binds_the_vos_whose_jobs_name_it(pool):
    accounts = quota("group_a", 6, used=2) + quota("group_a.prod", 1, surplus="byquota") + quota("group_lhcb", 1)
    jobs = job("cms001", cpus=3, group="group_a.prod.cms001") + job("ops001", HELD, group="group_a.ops001")
    assert free_slots(publish(answering(pool, accounts, jobs))) == {"atlas": 4, "cms": 1, "lhcb": 4, "ops": 1}


def test_only_a_job_in_a_group_settles_which_group_a_transform_chooses(pool):
    jobs = job("cms001", group="group_a.cms001") + job("ops001")
    result = publish(answering(configure(pool, CHOOSES_GROUPS), quota("group_a", 9), jobs))
    assert free_slots(result) == {"atlas": None, "cms": 4, "lhcb": None, "ops": None}
    assert "'JOB_TRANSFORM_A'" in result.stderr


@pytest.mark.parametrize(
    ("own_quota", "other", "waiting", "free"),
    [
        (0, quota("group_b", 1, surplus="byquota"), 0, 4),
        (0, quota("group_b", 1, surplus="byquota"), 1, 0),
        (13, quota("group_b", 1, surplus="byquota"), 1, 3),
        (0, quota("group_b", 1), 1, 4),
    ],
    ids=["unclaimed", "claimed", "its own quota stays", "a hard quota bounds the claim"],
)
def test_surplus_that_another_groups_waiting_jobs_claim_is_not_free(pool, own_quota, other, waiting, free):
    accounts = quota("group_a", own_quota, used=10, surplus="byquota") + other
    jobs = job("cms001", group="group_a.cms001") + job("ops001", WAITING, 64, "group_b.ops001") * waiting
    view = cms_view(pool, accounts, jobs)
    assert (view["FreeJobSlots"], view["MaxSlotsPerJob"]) == (free, 8)


@pytest.mark.parametrize(("listed", "used"), [(0, [4, 2]), (9, [7, 5]), (1000, [22, 22])])
def test_a_schedd_runs_what_the_others_do_not_but_no_more_than_the_slots_show(pool, listed, used):
    change_slots(change_slots(pool, "wn1", NumDynamicSlots=20), "gpu1", NumDynamicSlots=2)
    change_slots(change_slots(pool, "wn2", State="Owner"), "draining", NumDynamicSlots=0)
    found = snapshot(pool, jobs=job("cms001") * listed + job("cms001", WAITING))
    assert [cap.used for cap in queue_caps(found, "MAX_JOBS_RUNNING")] == used


def test_limits_on_submitted_jobs_count_all_that_the_schedd_has(pool):
    configure(pool, "MAX_JOBS_SUBMITTED = 50\nMAX_JOBS_PER_OWNER = 5")
    found = snapshot(pool, jobs=job("cms001", COMPLETED) + job("cms001", HELD) + job("ops001"))
    assert [cap.used for cap in queue_caps(found, "MAX_JOBS_SUBMITTED")] == [3]
    assert [cap.used_by for cap in queue_caps(found, "MAX_JOBS_PER_OWNER")] == [{"cms001": 2, "ops001": 1}]


@pytest.mark.parametrize(("limit", "caps"), [(31, 1), (32, 0)])
def test_a_limit_on_each_owner_is_left_out_if_the_pools_30_cpus_fill_first(pool, limit, caps):
    found = snapshot(configure(pool, f"MAX_JOBS_PER_OWNER = {limit}"), jobs=job("cms001") * 2 + job("ops001"))
    assert len(queue_caps(found, "MAX_JOBS_PER_OWNER")) == caps


def test_a_limit_on_each_owner_that_nobody_can_reach_is_left_out(pool):
    assert queue_caps(snapshot(configure(pool, "MAX_JOBS_PER_OWNER = 30")), "MAX_JOBS_PER_OWNER") == []


def test_jobs_that_a_schedds_ad_does_not_show_yet_count_towards_its_limit(pool):
    change_slots(pool, "wn1", NumDynamicSlots=20)
    found = snapshot(pool, jobs=job("cms001") * 9)
    assert [cap.used for cap in queue_caps(found, "MAX_JOBS_RUNNING")] == [9 - 2, 9 - 4]


def cms_view(pool, accounts="", jobs="", **sections):
    """The VO has the users cms001 and cms002, and the nodes have room for 4 jobs."""
    return publish(answering(pool, accounts, jobs), **sections).entries.views("condor")["cms"]


def test_max_jobs_submitted_bounds_free_slots_only(pool):
    view = cms_view(configure(pool, "MAX_JOBS_SUBMITTED = 5"), jobs=job("cms001", HELD) + job("ops001", HELD))
    assert (view["FreeJobSlots"], view["MaxTotalJobs"]) == (5 - 2, -1)


def test_max_jobs_per_owner_adds_up_over_the_users_of_a_vo(pool):
    view = cms_view(configure(pool, "MAX_JOBS_PER_OWNER = 4"), jobs=job("cms001", HELD) * 3 + job("cms002", HELD) * 2)
    assert view["FreeJobSlots"] == (4 - 3) + (4 - 2)


def test_a_user_whose_ceiling_is_zero_adds_no_free_slots(pool):
    assert cms_view(pool, ceiling("cms001", 0) + ceiling("cms002", 1))["FreeJobSlots"] == 0 + 1


def test_a_quota_binds_a_vo_that_is_configured_by_its_accounting_group(pool):
    vos = {"cms": {"groups": ["pool"], "accounts": ["group_a"]}}
    assert cms_view(pool, quota("group_a", 3, used=1), vos=vos)["FreeJobSlots"] == 3 - 1
