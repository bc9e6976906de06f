"""Whom a cap binds, and how many jobs what is left of it allows."""

from glue_provider.model import CPUS, GPUS, NODES, AccessList, Counted, Limits, Scope
from tests.counting.sites import cap, free_slots, member, names, node_counted, place, queue, user_cap, users

ROOMY = place(free=60)


def test_a_cap_on_cpus_allows_whole_jobs_only():
    assert free_slots(queue(place(free=60, takes=4), caps=[cap(12, CPUS, used=1)])) == 2


def test_the_tightest_of_several_caps_decides():
    assert free_slots(queue(ROOMY, caps=[cap(5), cap(3, CPUS), cap(4)])) == 3


def test_a_cap_that_is_exceeded_allows_nothing():
    assert free_slots(queue(caps=[cap(2, used=5)])) == 0


def test_a_full_cap_on_what_the_job_does_not_take_stops_nothing():
    assert free_slots(queue(caps=[cap(1, GPUS, used=2), cap(3)])) == 3


def test_jobs_that_start_at_once_do_not_use_up_a_cap_on_waiting_jobs():
    members = [member("cms1", user_cap(1)), member("cms2")]
    assert free_slots(queue(caps=[cap(1, counted=Counted.WAITING)]), members=members) == 4


def test_a_full_cap_on_waiting_jobs_refuses_even_a_job_that_could_start():
    assert free_slots(queue(caps=[cap(1, counted=Counted.WAITING, used=1)])) == 0


def test_a_cap_that_several_members_have_is_used_up_together():
    shared = cap(5, scope=Scope.ACCOUNT)
    assert free_slots(queue(ROOMY), members=[member("cms1", user_cap(2), shared), member("cms2", shared)]) == 5


def test_a_member_at_their_own_cap_does_not_stop_the_others():
    assert free_slots(queue(), members=[member("cms1", cap(1, scope=Scope.ACCOUNT)), member("cms2")]) == 4


def test_a_cap_on_each_group_adds_up_over_groups():
    members = [member("cms1", account="a"), member("cms2", account="b"), member("cmsprd1", account="c")]
    assert free_slots(queue(ROOMY, caps=[cap(3, scope=Scope.GROUP, each=True)]), members=members) == 2 * 3


def test_a_cap_on_each_account_adds_up_over_accounts():
    members = [member("cms1", account="a"), member("cms2", account="b"), member("cmsprd1", account="c")]
    assert free_slots(queue(ROOMY, caps=[cap(3, scope=Scope.ACCOUNT, each=True)]), members=members) == 3 * 3


def test_a_cap_on_one_group_does_not_bind_the_other():
    caps = [user_cap(5), user_cap(1, owners=names(groups="cmsprd"))]
    assert free_slots(queue(ROOMY, caps=caps), members=[member("cms1"), member("cmsprd1")]) == 5 + 1


def test_a_cap_on_one_account_does_not_bind_the_other():
    caps = [user_cap(5), user_cap(1, owners=names(accounts="b"))]
    members = [member("cms1", account="a"), member("cms2", account="b")]
    assert free_slots(queue(ROOMY, caps=caps), members=members) == 5 + 1


def test_users_whom_different_caps_name_each_get_their_own():
    caps = [user_cap(5, owners=names("cms1")), user_cap(1, owners=names("cms2"))]
    assert free_slots(queue(ROOMY, caps=caps), members=users(2)) == 5 + 1


def test_only_the_exempt_user_escapes_a_cap():
    caps = [user_cap(5), user_cap(1, exempt=names("cms1"))]
    assert free_slots(queue(ROOMY, caps=caps), members=users(2)) == 5 + 1


def test_a_user_whom_the_queue_denies_adds_nothing():
    denying = queue(caps=[user_cap(1)], access_lists=(AccessList("acl", deny=names("cms2")),))
    assert free_slots(denying, members=users(3)) == 2


def test_only_the_users_whom_the_queue_allows_add_their_caps():
    allowing = queue(caps=[user_cap(1)], access_lists=(AccessList("acl", allow=names("cms1 cms3")),))
    assert free_slots(allowing, members=users(3)) == 2


def test_a_members_cap_applies_only_in_its_queues():
    members = [member("cms1", user_cap(1, queues="long"), user_cap(3, queues="grid"))]
    assert free_slots(queue(), members=members) == 3


def test_a_cap_in_the_terms_replaces_those_that_it_outranks_and_no_others():
    terms = {"caps": (user_cap(9, setting="Qos"),), "outranks": frozenset({"Max"})}
    members = [member("cms1", user_cap(1), **terms), member("cms2", user_cap(3, setting="Grp"), **terms)]
    assert free_slots(queue(ROOMY, caps=[user_cap(2)]), members=members) == 9 + 3


def test_a_member_who_may_run_no_job_adds_nothing():
    members = [member("cms1", limits=Limits(running_jobs=0)), member("cms2", user_cap(1))]
    assert free_slots(queue(), members=members) == 1


def test_a_member_who_may_submit_no_job_adds_nothing():
    members = [member("cms1", limits=Limits(total_jobs=0)), member("cms2", user_cap(1))]
    assert free_slots(queue(), members=members) == 1


def test_a_cap_on_nodes_is_charged_once_for_each_node():
    assert free_slots(queue(node_counted("wn1 wn2 wn3 wn4"), caps=[cap(3, NODES, used=1)])) == 2 * 4


def test_a_full_cap_on_nodes_still_allows_jobs_on_the_nodes_that_it_counts():
    full = cap(1, NODES, used=1, nodes_in_use={"": frozenset({"wn2"})})
    assert free_slots(queue(node_counted("wn1"), node_counted("wn2", free=3), caps=[full])) == 3


def test_a_full_cap_on_nodes_allows_nothing_if_its_nodes_are_in_another_queue():
    full = cap(1, NODES, used=1, nodes_in_use={"": frozenset({"wn9"})})
    assert free_slots(queue(node_counted("wn1"), caps=[full])) == 0


def test_a_node_that_one_users_cap_counts_is_new_to_another_users():
    full = user_cap(1, NODES, used_by={"cms1": 1, "cms2": 1}, nodes_in_use={"cms1": frozenset({"wn1"})})
    members = [member("cms1", user_cap(1)), member("cms2")]
    assert free_slots(queue(node_counted("wn1"), caps=[full]), members=members) == 1 + 0


def test_under_two_caps_on_nodes_the_node_that_both_count_comes_first():
    both = cap(2, NODES, used=2, nodes_in_use={"": frozenset({"wn1", "wn2"})})
    second = cap(1, NODES, used=1, nodes_in_use={"": frozenset({"wn2"})})
    assert free_slots(queue(node_counted("wn1"), node_counted("wn2", free=3), caps=[both, second])) == 3


def test_a_node_in_use_helps_only_if_the_scheduler_is_certain_to_choose_it():
    full = cap(1, NODES, used=1, nodes_in_use={"": frozenset({"wn2"})})
    nodes = node_counted("wn1"), node_counted("wn2", free=3)
    assert free_slots(queue(*nodes, caps=[full], first_choices=frozenset({"wn1"}))) == 0
    assert free_slots(queue(*nodes, caps=[full], first_choices=frozenset({"wn1", "wn2"}))) == 3


def test_a_cheap_node_that_comes_after_a_dear_one_is_not_used_first():
    places = place("wn1", 1), place("wn2", 4, takes=2), place("wn3", 4)
    assert free_slots(queue(*places, caps=[cap(5, CPUS)])) == 1 + 2


def test_a_cap_on_nodes_that_stops_one_member_leaves_room_on_the_counted_node_for_the_next():
    one_job_each = node_counted("wn1 wn2", caps=(user_cap(1, used=0),))
    assert free_slots(queue(one_job_each, caps=[cap(1, NODES)]), members=users(2)) == 2


def test_members_who_have_different_limits_on_one_cap_use_it_up_together():
    members = [member("cms1", cap(5, CPUS, Scope.ACCOUNT)), member("cms2", cap(10, CPUS, Scope.ACCOUNT))]
    assert free_slots(queue(place(free=64)), members=members) == 10
