"""A VO has the limits of its typical member, and the job limits of its groups and accounts together."""

from glue_provider.model import CPUS, UNKNOWN, UNLIMITED, Counted, CpuRules, Limits, Scope, Sourced
from tests.counting.sites import cap, member, offer, queue, site, user_cap, views


def limits_of(*members, **of_queue):
    return offer(queue(**of_queue), members=members).limits


def with_wall_time(user, seconds, *caps, **others):
    return member(user, *caps, limits=Limits(wall_time=seconds, **others))


def account_cap(limit, **others):
    return cap(limit, scope=Scope.ACCOUNT, **others)


def test_most_members_decide_even_for_the_looser_limit():
    assert limits_of(with_wall_time("cms1", 60), with_wall_time("cms2", 90), with_wall_time("cms3", 90)).wall_time == 90


def test_a_tie_goes_to_a_number_before_unknown_and_to_unknown_before_unlimited():
    unlimited, unknown = with_wall_time("cms1", UNLIMITED), with_wall_time("cms2", UNKNOWN)
    assert limits_of(unlimited, unknown).wall_time is UNKNOWN
    assert limits_of(unlimited, unknown, with_wall_time("cms3", 90), with_wall_time("cms4", 60)).wall_time == 60


def test_members_with_the_same_terms_vote_together_though_their_own_caps_differ():
    short = [with_wall_time(user, 60) for user in ("cms1", "cms2")]
    long = [with_wall_time(f"cms{jobs}", 90, user_cap(jobs)) for jobs in (3, 4, 5)]
    limits = limits_of(*short, *long)
    assert (limits.wall_time, limits.user_running_jobs) == (90, 3)


def test_members_who_come_to_the_same_limits_by_different_ways_vote_together():
    by_terms = [member(user, limits=Limits(user_running_jobs=5)) for user in ("cms1", "cms2")]
    by_cap = [member(user, user_cap(5)) for user in ("cms3", "cms4")]
    others = [member(user, limits=Limits(user_running_jobs=2)) for user in ("cms5", "cms6", "cms7")]
    assert limits_of(*by_terms, *by_cap, *others).user_running_jobs == 5


def test_caps_that_allow_the_same_whole_cores_vote_together():
    members = [member(f"cms{number}", user_cap(cpus, CPUS)) for number, cpus in enumerate((2, 4, 5))]
    assert limits_of(*members, cpu_rules=CpuRules(step=2)).job_slots == 4


def test_a_cap_on_cpus_bounds_the_memory_that_goes_with_them():
    rules = CpuRules(memory_for_each=Sourced(2000, "MaxMemPerCPU"))
    assert limits_of(member("cms1", user_cap(3, CPUS)), cpu_rules=rules).memory == 6000


def test_members_who_cannot_run_jobs_do_not_speak_for_one_who_can():
    stopped = [with_wall_time(user, 60, running_jobs=0) for user in ("cms1", "cms2")]
    assert limits_of(*stopped, with_wall_time("cms3", 90, running_jobs=1, total_jobs=1)).wall_time == 90


def test_members_who_cannot_submit_do_not_speak_for_one_whose_jobs_only_wait():
    refused = [with_wall_time(user, 60, total_jobs=0) for user in ("cms1", "cms2")]
    assert limits_of(*refused, with_wall_time("cms3", 90, running_jobs=0)).wall_time == 90


def test_a_cap_in_the_terms_replaces_the_queues_lower_limit_on_each_user():
    assert limits_of(member("cms1", caps=(user_cap(9),)), limits=Limits(user_running_jobs=2)).user_running_jobs == 9


def test_a_members_own_cap_replaces_the_queues_lower_limit_on_each_user():
    assert limits_of(member("cms1", user_cap(9)), limits=Limits(user_running_jobs=2)).user_running_jobs == 9


def test_a_members_own_cap_does_not_lift_a_cap_of_the_queue():
    assert limits_of(member("cms1", user_cap(9)), caps=[user_cap(2)]).user_running_jobs == 2


def test_a_members_own_cap_does_not_make_an_unknown_limit_known():
    assert limits_of(member("cms1", user_cap(9)), limits=Limits(user_running_jobs=UNKNOWN)).user_running_jobs is UNKNOWN


def test_a_members_cap_in_one_queue_is_a_limit_only_there():
    members = [member("cms1", user_cap(3, queues="long"))]
    found = views(site(queue(), queue(name="long"), queue(name="short"), members=members))
    limits = {name: view.vos["cms"].limits.user_running_jobs for name, view in found.items()}
    assert limits == {"grid": UNLIMITED, "long": 3, "short": UNLIMITED}


def test_the_job_limits_of_a_vos_accounts_add_up():
    assert limits_of(member("cms1", account_cap(3)), member("cms2", account_cap(4))).running_jobs == 3 + 4


def test_a_cap_over_two_accounts_bounds_their_sum():
    parent = account_cap(5)
    assert limits_of(member("cms1", account_cap(3), parent), member("cms2", account_cap(4), parent)).running_jobs == 5


def test_one_member_without_a_cap_lifts_the_vos_job_limit():
    assert limits_of(member("cms1", account_cap(3)), member("cms2")).running_jobs is UNLIMITED


def test_a_limit_on_each_group_counts_once_for_each_group():
    members = [member("cms1"), member("cms2"), member("cmsprd1")]
    assert limits_of(*members, caps=[cap(3, scope=Scope.GROUP, each=True)]).running_jobs == 2 * 3


def test_a_limit_on_each_account_counts_once_for_each_account():
    members = [member("cms1", account="a"), member("cms2", account="a"), member("cms3", account="b")]
    assert limits_of(*members, caps=[account_cap(3, each=True)]).running_jobs == 2 * 3


def test_caps_on_started_and_on_submitted_jobs_give_different_limits():
    limits = limits_of(member("cms1", account_cap(3, counted=Counted.STARTED), account_cap(8, counted=Counted.TOTAL)))
    assert (limits.running_jobs, limits.total_jobs) == (3, 8)


def test_a_cap_on_the_site_on_each_user_or_on_cpus_is_no_job_limit_of_the_vo():
    caps = [cap(3, scope=Scope.SITE), user_cap(3), cap(3, CPUS)]
    assert limits_of(member("cms1"), caps=caps).running_jobs is UNLIMITED
    assert limits_of(member("cms1", *caps)).running_jobs is UNLIMITED


def test_a_member_who_can_run_nothing_does_not_lift_the_vos_limit_on_running_jobs():
    members = [member("cms1", cap(3, scope=Scope.ACCOUNT)), member("cms2", user_cap(0))]
    assert offer(queue(), members=members).limits.running_jobs == 3
