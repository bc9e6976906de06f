"""A reference job of two pieces, which can go to any nodes."""

from glue_provider.model import CPUS, GPUS, NODES
from tests.counting.sites import cap, free_slots, job, member, node_counted, place, queue, user_cap


def in_pairs(*places, caps=()):
    return free_slots(queue(job=job(*places, pieces=2), caps=caps))


def test_the_pieces_on_all_nodes_add_up_to_whole_jobs():
    assert in_pairs(place("wn1 wn2", free=3), place("wn3", free=1)) == (3 + 3 + 1) // 2


def test_a_cap_on_jobs_counts_a_job_once():
    assert in_pairs(place(free=20), caps=[cap(3)]) == 3


def test_a_cap_on_cpus_counts_every_piece_as_the_largest():
    assert in_pairs(place("wn1", free=30, takes=3), place("wn2", free=30), caps=[cap(13, CPUS)]) == 13 // (2 * 3)


def test_a_cap_on_what_the_pieces_take_none_of_stops_nothing():
    assert in_pairs(place(takes={CPUS: 1, GPUS: 0}), caps=[cap(1, GPUS, used=1)]) == 2


def test_a_cap_on_nodes_counts_a_new_node_for_every_piece():
    assert in_pairs(node_counted("wn1 wn2 wn3 wn4 wn5 wn6", free=1), caps=[cap(5, NODES)]) == 2


def test_a_pool_counts_every_piece():
    assert in_pairs(place(free=20, pools=(cap(7, CPUS, used=1),))) == (7 - 1) // 2


def test_a_nodes_cap_on_jobs_counts_every_piece():
    assert in_pairs(place("wn1 wn2", free=20, caps=(cap(3, used=0),))) == 2 * 3 // 2


def test_a_nodes_cap_on_cpus_allows_the_whole_pieces_that_fit_in_what_is_left():
    assert in_pairs(place("wn1 wn2 wn3 wn4", free=20, takes=2, caps=(cap(8, CPUS, used=3),))) == 4 * 2 // 2


def test_a_nodes_cap_does_not_add_to_its_room():
    assert in_pairs(place(free=4, caps=(cap(20, CPUS, used=0),))) == 2


def test_a_nodes_cap_on_each_user_leaves_what_it_leaves_to_the_busiest():
    limit = user_cap(5, CPUS, used_by={"atlas1": 1, "cms1": 3})
    assert in_pairs(place("wn1 wn2", free=20, caps=(limit,))) == 2 * (5 - 3) // 2


def test_a_node_that_is_over_its_cap_adds_nothing_and_takes_nothing_away():
    assert in_pairs(place("wn1 wn2", caps=(cap(1, used=3),)), place("wn3")) == 2


def test_a_member_whose_job_has_two_pieces_does_not_get_the_room_of_one_whose_job_has_one():
    members = [member("cms1", user_cap(2)), member("cms2", job=job(place(free=8), pieces=2))]
    assert free_slots(queue(place(free=8)), members=members) == 2 + 6 // 2
