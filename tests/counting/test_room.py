"""How many reference jobs the nodes have room for, and from when. The job runs for an hour unless a test says so."""

from dataclasses import replace

from glue_provider.model import CPUS, GPUS, MEMORY, UNKNOWN, Doubt, Limits, NodeState
from glue_provider.site.view import Status
from tests.counting.sites import (
    HOUR,
    booking,
    free_slots,
    job,
    member,
    names,
    offer,
    place,
    queue,
    site,
    user_cap,
    views,
)

DAY = 24 * HOUR


def booked(*bookings, **others):
    return place(size=4, bookings=bookings, **others)


def test_what_is_left_on_two_nodes_does_not_add_up_to_a_job():
    assert free_slots(queue(place("wn1 wn2", free=7, takes=4))) == 2


def test_the_scarcest_resource_of_a_node_decides():
    assert free_slots(queue(place(free={MEMORY: 5000, CPUS: 8}, takes={CPUS: 1, MEMORY: 2000}))) == 2


def test_a_resource_that_the_job_does_not_take_does_not_matter():
    result = offer(queue(place(free={GPUS: 0, CPUS: 4}, size={GPUS: 0, CPUS: 4})))
    assert (result.free_slots, result.estimated_wait) == (4, 0)


def test_a_node_of_which_we_do_not_know_what_is_free_has_no_room():
    assert free_slots(queue(place(free={}))) == 0


def test_a_node_with_an_obstacle_has_no_room():
    assert free_slots(queue(place("wn1", obstacle="it is down"), place("wn2", free=1))) == 1


def test_a_node_in_doubt_is_left_out():
    assert free_slots(queue(place("wn1", doubts=(Doubt("a hook"),)), place("wn2", free=1))) == 1


def test_free_slots_are_unknown_if_all_the_room_is_in_doubt():
    assert free_slots(queue(place(doubts=(Doubt("a hook"),)))) is None


def test_a_node_whose_doubt_is_configured_as_harmless_counts():
    config = {"queues": {"overrides": {"grid": {"harmless_settings": ["hook"]}}}}
    assert free_slots(queue(place(doubts=(Doubt("a hook", "hook"),))), config=config) == 4


def test_a_job_may_end_just_as_a_booking_starts():
    assert free_slots(queue(booked(booking(1, 2)))) == 4


def test_a_job_that_would_run_into_a_booking_does_not_start():
    assert free_slots(queue(booked(booking(0.99, 2)))) == 0


def test_a_booking_that_has_just_ended_is_not_in_the_way():
    assert free_slots(queue(booked(booking(-1, 0)))) == 4


def test_a_job_without_a_wall_time_runs_into_any_booking():
    assert free_slots(queue(job=job(booked(booking(9000, 9001)), hours=None))) == 0


def test_bookings_that_overlap_add_up():
    assert free_slots(queue(booked(booking(-1, 0.5, takes=1), booking(0.25, 2, takes=2)))) == 4 - 1 - 2


def test_bookings_that_follow_one_another_use_the_same_cpus():
    assert free_slots(queue(booked(booking(-1, 0.5, takes=2), booking(0.5, 2, takes=1)))) == 4 - 2


def test_a_booking_can_leave_room_for_exactly_one_job():
    assert free_slots(queue(booked(booking(-1, 2, takes=2), takes=2))) == 1


def test_a_booking_of_more_than_is_free_takes_nothing_from_other_nodes():
    assert free_slots(queue(booked(booking(0.5, 2, takes=4), free=2), place("wn2", free=3))) == 3


def test_a_booking_of_one_resource_leaves_the_others():
    assert free_slots(queue(booked(booking(-1, 2, takes={GPUS: 1})))) == 4


def test_a_booking_is_open_only_to_its_own_people():
    reserved = queue(booked(booking(-1, 2, open_to=names("cms1"))), caps=[user_cap(1)])
    assert free_slots(reserved, members=[member("cms1"), member("cms2")]) == 1


def test_only_the_member_whose_job_ends_before_a_booking_has_room():
    nodes = booked(booking(2, 3))
    members = [member("cms1"), member("cms2", job=job(nodes, hours=4))]
    assert free_slots(queue(nodes, caps=[user_cap(1)]), members=members) == 1


def test_a_window_that_closes_for_one_members_job_leaves_the_others():
    members = [member("cms1"), member("cms2", job=job(bookings=(booking(-1, 2),)))]
    assert free_slots(queue(caps=[user_cap(1)]), members=members) == 1


def test_a_queue_whose_nodes_are_all_reserved_starts_the_jobs_of_the_reservations_people():
    own, foreign = booking(-1, 2, open_to=names(groups="cms")), booking(-1, 3)
    snapshot = site(
        queue(booked(own, nodes="wn1"), booked(foreign, nodes="wn2")), members=[member("cms1"), member("atlas1")]
    )
    reserved = replace(snapshot, nodes=tuple(node._replace(state=NodeState.RESERVED) for node in snapshot.nodes))
    offers = views(reserved)["grid"].vos
    assert (offers["cms"].status, offers["cms"].free_slots) == (Status.PRODUCTION, 4)
    assert (offers["atlas"].status, offers["atlas"].free_slots) == (Status.QUEUEING, 0)


def wait_for(*places):
    """With no job in the system, only what is in the way makes it more than a few minutes."""
    return offer(queue(*places)).estimated_wait


def test_a_node_that_is_asleep_has_free_slots_but_a_wait():
    result = offer(queue(place(asleep=True)))
    assert result.free_slots == 4
    assert result.estimated_wait > 0


def test_a_job_that_is_larger_than_any_node_waits_a_day():
    assert wait_for(place(free=4, size=4, takes=5)) == DAY


def test_a_job_that_just_fits_on_a_busy_node_waits_less_than_a_day():
    assert 0 < wait_for(place("wn1", free=0, size=4, takes=4), place("wn2", free=2, size=2, takes=4)) < DAY


def test_the_wait_lasts_until_the_first_node_is_no_longer_booked():
    assert wait_for(booked(booking(-1, 50), nodes="wn1"), booked(booking(-1, 30), nodes="wn2")) == 30 * HOUR


def test_a_node_that_is_down_or_too_small_does_not_shorten_the_wait():
    down, small = place("wn2", obstacle="it is down"), place("wn3", free=1, size=1, takes=2)
    assert wait_for(booked(booking(-1, 30)), down, small) == 30 * HOUR


def test_the_wait_goes_on_over_gaps_that_are_too_short_for_the_job():
    assert wait_for(booked(booking(30.5, 50), booking(9.5, 30), booking(-1, 9))) == 50 * HOUR


def test_the_wait_ends_at_a_gap_that_is_just_long_enough():
    assert wait_for(booked(booking(-1, 30), booking(31, 50))) == 30 * HOUR


def test_a_booking_that_leaves_room_for_the_job_neither_adds_to_the_wait_nor_ends_it():
    assert wait_for(booked(booking(-2, 50, takes=3), booking(-1, 30, takes=4))) == 30 * HOUR


def test_a_booking_of_gpus_sets_no_wait_for_a_job_that_needs_all_the_cpus():
    busy = place(free=0, takes=4, size={CPUS: 4, GPUS: 1}, bookings=(booking(-1, 30, takes={GPUS: 1}),))
    assert wait_for(busy) < DAY


def test_a_plan_that_can_move_takes_the_room_but_sets_no_earliest_start():
    result = offer(queue(booked(booking(-1, 30, is_fixed=False))))
    assert result.free_slots == 0
    assert result.estimated_wait < DAY


def test_a_node_that_short_jobs_have_filled_is_not_given_to_long_jobs_again():
    places = place("wn1"), place("wn2", bookings=(booking(2, 5),))
    members = [member("cms1", user_cap(4), job=job(*places, hours=1)), member("cms2", job=job(*places, hours=3))]
    assert free_slots(queue(*places), members=members) == 4


def test_a_harmless_setting_does_not_hide_an_unknown_limit():
    grid = queue(limits=Limits(running_jobs=UNKNOWN), doubts=(Doubt("it has Colour=green", "Colour"),))
    assert free_slots(grid, config={"queues": {"overrides": {"grid": {"harmless_settings": ["Colour"]}}}}) is None
