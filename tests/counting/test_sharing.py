"""The members of a VO compete for the same nodes, even if their reference jobs differ."""

from glue_provider.model import CPUS, NODES, Doubt, Scope
from tests.counting.sites import cap, free_slots, job, member, names, node_counted, place, queue, user_cap, users


def with_two_wall_times(*places, of_first=(), of_second=(), shared=()):
    """The free slots of two users with these caps, whose jobs differ only in their wall time."""
    members = [
        member("cms1", *of_first, job=job(*places, hours=1)),
        member("cms2", *of_second, job=job(*places, hours=2)),
    ]
    return free_slots(queue(*places, caps=shared), members=members)


def test_a_node_that_goes_to_one_user_is_lost_to_the_other():
    assert with_two_wall_times(place("wn1 wn2", one_user=True), of_first=[user_cap(1)]) == 1 + 4


def test_the_one_node_that_a_cap_allows_is_filled_only_once():
    assert with_two_wall_times(node_counted("wn1 wn2"), of_first=[user_cap(1)], shared=[cap(1, NODES)]) == 4


def test_the_node_on_which_a_job_costs_least_is_filled_only_once():
    cheap, dear = place("wn1", free=1), place("wn2", takes=2)
    assert with_two_wall_times(cheap, dear, of_first=[user_cap(1)], of_second=[user_cap(1, CPUS)]) == 1


def test_a_groups_cap_on_each_node_is_shared_by_its_users():
    assert with_two_wall_times(place("wn1 wn2", caps=(cap(3, scope=Scope.GROUP, each=True),))) == 2 * 3


def test_a_users_cap_on_each_node_leaves_the_node_open_to_the_next_user():
    assert with_two_wall_times(place("wn1 wn2", caps=(user_cap(1),))) == 2 * 2


def test_a_node_that_bans_one_user_is_open_to_the_other():
    assert with_two_wall_times(place("wn1 wn2", caps=(user_cap(0, owners=names("cms1")),))) == 2 * 4


def test_a_node_that_bans_a_group_is_open_to_the_user_who_is_exempt():
    ban = cap(0, scope=Scope.GROUP, each=True, exempt=names("cms2"))
    assert with_two_wall_times(place("wn1 wn2", caps=(ban,))) == 2 * 4


def test_a_node_on_which_one_user_is_at_their_cap_is_open_to_the_next():
    nodes = place(caps=(user_cap(1, used_by={"cms1": 1}),))
    assert free_slots(queue(nodes), members=users(2)) == 0 + 1


def test_a_node_on_which_one_group_is_at_its_cap_is_open_to_the_next():
    nodes = place(caps=(cap(2, scope=Scope.GROUP, each=True, used_by={"cms": 2}),))
    assert free_slots(queue(nodes), members=[member("cms1"), member("cmsprd1")]) == 0 + 2


def test_a_node_that_is_at_its_cap_does_not_hide_the_nodes_after_it():
    assert free_slots(queue(place("wn1", caps=(cap(2, used=2),)), place("wn2", free=3))) == 3


def test_a_member_goes_on_past_a_node_that_another_has_filled():
    members = [member("cms1", user_cap(2)), member("cms2")]
    assert free_slots(queue(place("wn1", free=2), place("wn2", free=6, takes=2)), members=members) == 2 + 3


def test_what_one_user_leaves_of_a_nodes_cap_goes_to_the_next():
    members = [member("cms1", user_cap(1)), member("cms2")]
    assert free_slots(queue(place(caps=(cap(3),))), members=members) == 1 + 2


def test_a_pool_is_shared_by_all_its_nodes():
    licences = (cap(3, "licences", used=1),)
    thin = place("wn1", free=1, takes={CPUS: 1, "licences": 1}, pools=licences)
    fat = place("wn2", free=8, takes={CPUS: 2, "licences": 1}, pools=licences)
    assert free_slots(queue(thin, fat)) == 3 - 1


def test_a_pool_does_not_bind_the_nodes_outside_it():
    assert free_slots(queue(place("wn1", pools=(cap(1),)), place("wn2"))) == 1 + 4


def test_each_user_has_their_own_share_of_a_pool():
    nodes = place("wn1 wn2", pools=(user_cap(3, used_by={"cms1": 2}),))
    assert free_slots(queue(nodes), members=users(2)) == 1 + 3


def test_a_job_that_a_cap_stops_on_the_first_node_does_not_try_a_cheaper_one():
    assert free_slots(queue(place("wn1", free=8, takes=4), place("wn2"), caps=[cap(7, CPUS)])) == 1


def test_each_part_of_a_node_has_its_own_room():
    parts = [place("wn1", free=2, takes=2), place("wn1", free=3, takes=3), place("wn1", free=4, takes=4)]
    assert free_slots(queue(*parts)) == 3


def test_cpus_that_small_jobs_have_taken_are_not_there_for_large_ones():
    members = [member("cms1", user_cap(4)), member("cms2", job=job(place(free=8, takes=2)))]
    assert free_slots(queue(place(free=8)), members=members) == 4 + 2


def test_members_together_get_no_more_than_the_room_even_if_only_some_meet_caps_on_the_nodes():
    capped = job(place("wn1 wn2", caps=(cap(9),)))
    members = [member("cms1", user_cap(2)), member("cms2", user_cap(1), job=capped), member("cms3", job=capped)]
    assert free_slots(queue(place("wn1 wn2")), members=members) == 2 * 4


def test_a_node_that_one_member_has_filled_is_not_mistaken_for_another():
    thin, fat = place("wn1", free=2), place("wn2", free=12, takes=2)
    members = [member("cms1", user_cap(2)), member("cms2", job=job(fat, thin))]
    assert free_slots(queue(thin, fat), members=members) == 2 + 6


def test_a_node_has_only_what_all_earlier_members_have_left():
    members = [member("cms1", user_cap(1)), member("cms2", user_cap(1)), member("cms3")]
    assert free_slots(queue(place("wn1", free=3), place("wn2", caps=(cap(0),))), members=members) == 3


def test_the_members_with_the_smallest_job_count_first():
    members = [member("cms1", job=job(place(takes=4))), member("cms2")]
    assert free_slots(queue(), members=members) == 4


def test_no_slot_is_lost_to_rounding_when_many_users_take_one_each():
    assert free_slots(queue(place(free=10), caps=[user_cap(1)]), members=users(11)) == 10


def test_a_member_in_doubt_adds_nothing_to_the_others():
    members = [member("cms1", doubts=(Doubt("a hook"),)), member("cms2", user_cap(1))]
    assert free_slots(queue(), members=members) == 1


def test_free_slots_are_unknown_if_only_a_member_in_doubt_could_start_jobs():
    assert free_slots(queue(doubts=(Doubt("a hook"),))) is None


def test_a_doubt_does_not_matter_if_a_cap_is_reached_anyway():
    assert free_slots(queue(doubts=(Doubt("a hook"),), caps=[cap(2, used=2)])) == 0


def test_a_blocked_job_has_no_free_slots_whatever_the_room():
    assert free_slots(queue(job=job(blocker="the budget is spent"))) == 0
