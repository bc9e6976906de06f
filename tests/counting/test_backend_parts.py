"""What all backends share to describe a cluster: tallies, merged places and the use of caps."""

from glue_provider.backends.shared.cap_use import use_by_share, with_use
from glue_provider.backends.shared.places import merged
from glue_provider.backends.shared.tally import TallyBuilder
from glue_provider.model import CPUS, MEMORY, NODES, Doubt, JobState
from tests.counting.sites import booking, cap, free_slots, place, queue, tally, user_cap


def builder():
    return TallyBuilder(tally(0).kind)


def test_a_tally_adds_up_jobs_and_what_they_take():
    jobs = builder()
    jobs.add(2, cpus_each=4, gpus_each=1)
    jobs.add(3, cpus_each=1, gpus_each=2)
    jobs.add_resource(MEMORY, 100)
    jobs.add_resource(MEMORY, 50)
    for priority in (5, 9, 7):
        jobs.add_priority(priority)
    undated = jobs.result(now=0)
    jobs.add_times(0)
    for result in (undated, jobs.result(now=0)):
        assert (result.jobs, result.cpus, result.gpus) == (2 + 3, 8 + 3, 2 + 6)
        assert (result.amount(MEMORY), result.priorities) == (150, (5, 9))


def test_one_job_of_unknown_size_makes_the_sum_unknown():
    jobs = builder()
    for size in (1, None, 1):
        jobs.add(1, size, size)
    result = jobs.result(now=0)
    assert (result.jobs, result.cpus, result.gpus) == (3, None, None)


def test_each_task_of_an_array_counts_in_the_mean_age():
    jobs = builder()
    jobs.add_times(submitted=900)
    jobs.add_times(submitted=500, jobs=3)
    result = jobs.result(now=1000)
    assert (result.mean_age, result.greatest_age) == ((100 + 3 * 500) / 4, 500)


def test_a_job_from_the_future_has_the_age_zero():
    jobs = builder()
    jobs.add_times(submitted=1010)
    result = jobs.result(now=1000)
    assert (result.mean_age, result.greatest_age) == (0, 0)


def test_jobs_that_wait_have_no_start():
    jobs = builder()
    jobs.add_times(submitted=500)
    result = jobs.result(now=1000)
    assert (result.first_started, result.last_started) == (None, None)


def test_of_jobs_submitted_together_the_earliest_start_counts():
    jobs = builder()
    for submitted, started in ((20, 70), (20, 50), (20, 60), (10, 40), (10, 30), (10, None)):
        jobs.add_times(submitted, started)
    result = jobs.result(now=100)
    assert (result.first_submitted, result.first_started) == (10, 30)
    assert (result.last_submitted, result.last_started) == (20, 50)


def test_nodes_that_are_alike_become_one_place():
    booked = {"bookings": (booking(1, 2),)}
    assert merged([place("wn1", **booked), place("wn2", **booked)]) == [place("wn1 wn2", **booked)]


def test_nodes_that_differ_in_anything_stay_apart():
    differences = [
        {}, {"free": 3}, {"takes": 2}, {"size": 8}, {"obstacle": "it is down"}, {"asleep": True}, {"one_user": True},
        {"caps": (cap(1),)}, {"pools": (cap(1),)}, {"takes_once": {NODES: 1}}, {"doubts": (Doubt("a hook"),)},
        {"bookings": (booking(1, 2),)}, {"bookings": (booking(1, 3),)}, {"bookings": (booking(1, 2, takes=1),)},
        {"bookings": (booking(1, 2, takes=2),)},
    ]  # fmt: skip
    places = [place(f"wn{number}", **difference) for number, difference in enumerate(differences)]
    assert merged(places) == places


def test_a_job_of_unknown_size_uses_one_of_a_cap():
    jobs = [tally(2, cpus=8), tally(3, cpus=None), tally(1, "cms2", cpus=4), tally(9, state=JobState.WAITING, cpus=9)]
    assert use_by_share(user_cap(20, CPUS), jobs) == {"cms1": 8 + 3, "cms2": 4}


def test_a_use_that_the_backend_gives_replaces_that_of_the_listing():
    assert free_slots(queue(caps=[with_use(cap(4), {"": 3})]), jobs=[tally(1)]) == 4 - 3
    assert free_slots(queue(caps=[with_use(cap(4), {})]), jobs=[tally(1)]) == 4
    assert free_slots(queue(caps=[with_use(user_cap(4), {"cms1": 2, "cms2": 3})]), jobs=[tally(1)]) == 4 - 2
