"""Waiting jobs go first."""

from glue_provider import model
from glue_provider.model import CPUS, MEMORY, Counted, JobState, Scope
from tests.counting.sites import (
    HOUR,
    NOW,
    cap,
    free_slots,
    job,
    member,
    offer,
    owner,
    place,
    queue,
    site,
    tally,
    user_cap,
    views,
)


def rival(*places, jobs=1, user="atlas1", waits_in="grid", ahead_of="grid", **others):
    return model.Rival(waits_in, frozenset(ahead_of.split()), owner(user), jobs, places, **others)


def plan(nodes, hours=0, **others):
    return model.Plan(nodes.split(), NOW + hours * HOUR, **others)


def reasons(result):
    return [reason.text for reason in result.reasons["free_slots"]]


def test_a_plan_books_its_nodes():
    assert free_slots(queue(place("wn1 wn2 wn3")), rivals=[rival(plans=[plan("wn1 wn3", 0.5)])]) == 4


def test_a_job_that_ends_before_the_plan_still_counts():
    rivals = [rival(plans=[plan("wn1", 2), plan("wn2", 0.5)])]
    assert free_slots(queue(place("wn1 wn2")), rivals=rivals) == 4


def test_members_with_different_wall_times_meet_different_plans():
    members = [member("cms1", job=job(hours=3)), member("atlas1", job=job(hours=1))]
    vos = views(site(queue(), members=members, rivals=[rival(plans=[plan("wn1", 2)])]))["grid"].vos
    assert (vos["cms"].free_slots, vos["atlas"].free_slots) == (0, 4)


def test_a_plan_can_take_a_part_of_a_node():
    assert free_slots(queue(), rivals=[rival(plans=[plan("wn1", takes={CPUS: 3})])]) == 1


def test_plans_of_which_only_the_number_is_known_take_the_nodes_with_most_room():
    grid = queue(place("wn1", 1), place("wn2", 2), place("wn3", 4), place("wn4", 8), place("wn5", 16))
    anywhere = [plan("wn1 wn2 wn3 wn4 other"), plan("wn5", 2)]
    one = rival(plans=anywhere, most_nodes=1)
    assert free_slots(grid, rivals=[one]) == 31 - 8
    assert free_slots(grid, rivals=[one, rival(plans=anywhere, most_nodes=1, user="atlas2")]) == 31 - 8 - 4
    assert free_slots(grid, rivals=[one, rival(plans=[plan("wn4")])]) == 31 - 8 - 4


def test_a_plan_that_is_overdue_still_holds_and_one_that_has_ended_does_not():
    assert free_slots(queue(), rivals=[rival(plans=[plan("wn1", -1)])]) == 0
    assert free_slots(queue(), rivals=[rival(plans=[plan("wn1", -2, end=NOW - HOUR)])]) == 4


def test_only_rivals_that_are_ahead_of_the_queue_count():
    behind = rival(place(), waits_in="low", ahead_of="low", plans=[plan("wn1")])
    assert free_slots(queue(), queue(name="low"), rivals=[behind]) == 4


def test_rivals_that_fit_take_their_room_first():
    assert free_slots(queue(place("wn1 wn2")), rivals=[rival(place("wn1 wn2", takes=3), jobs=9)]) == 2


def test_a_rival_takes_memory_too():
    left = {CPUS: 8, MEMORY: 8000}
    ours, theirs = (place(free=left, takes={CPUS: 1, MEMORY: memory}) for memory in (1000, 5000))
    assert free_slots(queue(ours), rivals=[rival(theirs, jobs=2)]) == 3


def test_a_rival_of_several_pieces_starts_only_if_all_fit():
    def behind(pieces):
        return free_slots(queue(), rivals=[rival(place("wn1 other", takes=3), pieces=pieces)])

    assert (behind(2), behind(3)) == (1, 4)


def test_the_plan_of_a_rival_that_starts_now_lapses():
    def behind(jobs):
        return free_slots(
            queue(place("wn1 wn2")), rivals=[rival(place("wn1", takes=3), jobs=jobs, plans=[plan("wn2")])]
        )

    assert (behind(1), behind(2)) == (5, 1)


def test_the_plan_of_a_rival_that_fits_only_on_a_closed_node_holds():
    def behind(hours):
        rivals = [rival(plans=[plan("other", hours)]), rival(place("other"), plans=[plan("wn1")])]
        return free_slots(queue(), rivals=rivals)

    assert (behind(0), behind(5)) == (0, 4)


def test_a_rival_that_can_use_other_nodes_too_is_taken_to_choose_ours():
    assert free_slots(queue(), rivals=[rival(place("other wn1"), jobs=3)]) == 1


def test_a_rival_is_not_taken_to_start_on_a_node_that_is_booked_anyway():
    rivals = [rival(plans=[plan("wn1")]), rival(place("wn1 wn2"), jobs=3)]
    assert free_slots(queue(place("wn1 wn2")), rivals=rivals) == 1


def test_small_rivals_can_be_spread_so_that_no_wide_job_fits():
    assert free_slots(queue(place("wn1 wn2 wn3", takes=4)), rivals=[rival(place("wn1 wn2 wn3"), jobs=2)]) == 1


def test_rivals_can_take_the_nodes_in_turn_whatever_their_room():
    def behind(spreads):
        ours, theirs = ([place("wn1", 4, takes), place("wn2", 4, takes), place("wn3", 9, takes)] for takes in (4, 1))
        return free_slots(queue(*ours), rivals=[rival(*theirs, jobs=2, spreads=spreads)])

    assert (behind(False), behind(True)) == (3, 2)


def test_a_rival_can_have_any_number_of_pieces():
    theirs = place("wn1 wn2", {"tokens": 10**12}, {"tokens": 1})
    assert free_slots(queue(), rivals=[rival(theirs, pieces=10**12)]) == 4


def test_small_rivals_can_be_packed_so_that_a_wide_rival_fits():
    rivals = [rival(place("wn1 wn2"), jobs=2), rival(place("wn1 wn2", takes=4))]
    assert free_slots(queue(place("wn1 wn2")), rivals=rivals) == 2


def test_a_wide_rival_can_have_the_higher_priority():
    assert free_slots(queue(), rivals=[rival(place(takes=1)), rival(place(takes=4), user="atlas2")]) == 0


def test_a_rival_takes_one_part_of_a_node_and_leaves_the_other():
    parts = [place(part="slot1"), place(part="slot2")]
    assert free_slots(queue(*parts), rivals=[rival(place(part="slot1"), jobs=9)]) == 4
    assert free_slots(queue(*parts), rivals=[rival(place(), jobs=9)]) == 0


def test_a_node_that_goes_to_one_user_is_lost_to_the_first_rival():
    assert free_slots(queue(place("wn1 wn2", one_user=True)), rivals=[rival(place("wn1"))]) == 4
    assert free_slots(queue(place("wn1 wn2")), rivals=[rival(place("wn1", one_user=True))]) == 4


def test_rivals_start_only_as_far_as_their_own_cap_allows():
    members = [member("cms1"), member("atlas1", user_cap(3))]
    assert free_slots(queue(), members=members, jobs=[tally(2, "atlas1")], rivals=[rival(place(), jobs=9)]) == 3


def test_a_rival_can_exceed_its_cap():
    members = [member("cms1"), member("atlas1", user_cap(1))]
    assert free_slots(queue(), members=members, rivals=[rival(place(), jobs=3, exceeds_caps=True)]) == 1


def test_rivals_that_start_use_up_a_shared_cap():
    result = offer(queue(place(free=9), caps=[cap(5)]), jobs=[tally(1)], rivals=[rival(place(free=9), jobs=3)])
    assert result.free_slots == 1
    assert "1 free slot: server has 1 of Max=5 running, and waiting jobs will take 3 more" in reasons(result)


def test_a_plan_can_keep_room_under_a_cap_from_a_job_that_would_run_into_it():
    def behind(hours):
        planned = rival(plans=[plan("other", hours)], keeps={CPUS: 3})
        return free_slots(queue(caps=[cap(4, CPUS)]), rivals=[planned])

    assert (behind(0.5), behind(2)) == (1, 4)


def test_a_cap_on_submitted_jobs_counts_a_rival_once():
    grid = queue(place(free=9), caps=[cap(5, counted=Counted.TOTAL)])
    assert free_slots(grid, jobs=[tally(3, "atlas1", JobState.WAITING)], rivals=[rival(place(free=9), jobs=3)]) == 2


def test_rivals_use_up_the_cap_of_the_node_on_which_they_start():
    node = place(free=9, caps=(cap(3, scope=Scope.SITE, used=0),))
    assert free_slots(queue(node), rivals=[rival(node, jobs=2)]) == 1


def test_the_scheduler_has_the_last_word_on_the_vo_whose_jobs_wait():
    members = [member("cms1"), member("atlas1")]
    vos = views(site(queue(), members=members, rivals=[rival(place(), blocker="its jobs wait")]))["grid"].vos
    assert (vos["atlas"].free_slots, vos["cms"].free_slots) == (0, 3)
    assert vos["atlas"].estimated_wait > 0
    assert "0 free slots: its jobs wait" in reasons(vos["atlas"])


def test_the_last_word_holds_only_in_the_queue_where_the_jobs_wait():
    elsewhere = rival(user="cms1", waits_in="high", ahead_of="high grid", blocker="its jobs wait")
    assert free_slots(queue(), queue(name="high"), rivals=[elsewhere]) == 4


def test_the_wait_is_not_0_where_rivals_take_all_room():
    result = offer(queue(), queue(name="high"), rivals=[rival(waits_in="high", plans=[plan("wn1")])])
    assert (result.free_slots, result.estimated_wait > 0) == (0, True)


def test_a_plan_that_is_only_possible_keeps_the_wait_from_0_but_does_not_make_it_long():
    def wait(**others):
        return offer(queue(), rivals=[rival(plans=[plan("wn1")], **others)]).estimated_wait

    assert 0 < wait(most_nodes=1) < 60 < wait()


def test_jobs_that_wait_for_a_cap_get_what_has_come_free_of_it():
    def behind(running, reason="AtMax", cpus=1):
        waiting = tally(9, "cms2", JobState.WAITING, cpus=9 * cpus)
        jobs = [
            tally(running, cpus=running),
            waiting._replace(kind=waiting.kind._replace(reason=reason, obstacle=model.Obstacle.OWN_LIMIT)),
        ]
        return free_slots(queue(place(free=20), caps=[cap(20, CPUS, reason="AtMax")]), jobs=jobs)

    assert [behind(17), behind(17, cpus=8), behind(10, cpus=8), behind(17, reason="AtAnother")] == [0, 3, 2, 3]


def test_jobs_that_one_cap_still_stops_take_nothing_of_another():
    waiting = tally(9, "atlas1", JobState.WAITING, cpus=9)
    jobs = [
        tally(2, "atlas1"),
        waiting._replace(kind=waiting.kind._replace(reason="AtMax", obstacle=model.Obstacle.OWN_LIMIT)),
    ]
    members = [member("cms1"), member("atlas1", user_cap(2, reason="AtMax"))]
    assert free_slots(queue(caps=[cap(5, reason="AtMax")]), members=members, jobs=jobs) == 3


def test_the_reasons_say_how_much_room_was_taken_and_where_the_jobs_wait():
    rivals = [
        rival(place("wn1"), waits_in="high"),
        rival(plans=[plan("wn2")]),
        rival(waits_in="x", plans=[plan("wn1", 9)]),
    ]
    result = offer(queue(place("wn1 wn2")), queue(name="high"), rivals=rivals)
    assert result.free_slots == 3
    assert "jobs that wait in queues grid, high go first, and take the room of 5 of them" in reasons(result)


def test_hidden_jobs_make_the_figure_unknown_unless_the_totals_show_that_none_waits():
    def with_totals(totals):
        return free_slots(queue(totals=totals), jobs_hidden=True)

    assert [with_totals(each) for each in (None, model.JobTotals(1, 1, 0), model.JobTotals(1, 0, 3))] == [None, None, 4]
