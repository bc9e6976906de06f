"""Response times from one listing: each term of the pressure, each floor, and odd times."""

import math

import pytest

from glue_provider.backends.shared.tally import Tallies
from glue_provider.model import JobKind, JobState, JobTotals, Obstacle, Owner
from glue_provider.site.room import Opening
from glue_provider.site.view import JobCounts, Status
from glue_provider.site.waits.scale import DAY, HOUR
from tests.support.waits import NOW, Job, Site, running, waiting


def level(seconds):
    return math.log(1 + seconds / 60)


def at(pressure):
    return pytest.approx(60 * (math.exp(pressure) - 1), rel=0.02)


ONE_USER = 1.1 * math.log(2)


def estimate(*jobs, vo="atlas", **facts):
    return Site().run(jobs, **facts)[vo].estimated


def test_a_job_that_would_start_now_waits_0():
    assert Site().run([running("cms1", HOUR, waited=600)])["atlas"][:2] == (0, 0)


@pytest.mark.parametrize("users", [1, 2, 9])
def test_each_blocked_user_adds_to_the_wait(users):
    assert estimate(*(waiting(f"cms{n}", 0) for n in range(users))) == at(1.1 * math.log(1 + users))


def test_many_jobs_of_one_user_count_once():
    assert estimate(*[waiting("cms1", 0)] * 500) == at(ONE_USER)


def test_the_age_of_blocked_jobs_counts_for_everyone_and_more_for_their_own_vo():
    published = Site().run([waiting("atlas1", HOUR)])
    assert published["cms"].estimated == at(ONE_USER + 0.15 * level(HOUR))
    assert published["atlas"].estimated == published[None].estimated == at(ONE_USER + 0.55 * level(HOUR))


def test_the_wait_of_the_newest_running_job_counts():
    jobs = [running("cms2", 5 * HOUR, waited=0), running("cms2", 2 * HOUR, waited=HOUR), waiting("cms1", 0)]
    assert estimate(*jobs) == at(ONE_USER + 0.15 * level(HOUR))


def test_a_full_queue_adds_to_the_wait():
    assert estimate(waiting("cms1", 0), free=0, cpus=10_000) == at(ONE_USER + 2)


def test_a_small_full_queue_waits_until_a_job_is_likely_to_end():
    waits = Site(wall_time=8 * HOUR).run([running("cms1", 60)] * 4, free=0, cpus=4)["atlas"]
    assert waits.estimated == pytest.approx(HOUR, rel=0.01)


def test_a_vo_at_its_limit_waits_until_one_of_its_own_jobs_is_likely_to_end():
    at_limit = {"free_slots": 0, "has_ready_slot": False, "jobs": JobCounts(running=2, waiting=0)}
    assert Site(wall_time=8 * HOUR).run([], for_atlas=at_limit)["atlas"].estimated == pytest.approx(2 * HOUR, rel=0.01)


def test_jobs_that_were_overtaken_do_not_count_but_rule_out_0():
    assert estimate(waiting("atlas1", 9 * DAY), running("atlas2", HOUR)) == 10


def test_a_vo_is_judged_against_its_own_running_jobs():
    assert estimate(waiting("atlas1", HOUR), running("cms1", 60)) == at(0.4 * level(HOUR))


def test_a_users_stuck_job_does_not_age_their_new_one():
    jobs = [running("atlas2", HOUR), waiting("atlas1", 60)]
    assert estimate(*jobs, waiting("atlas1", 9 * DAY)) == estimate(*jobs)


def test_the_running_tasks_of_an_array_have_not_overtaken_the_others():
    assert estimate(running("cms1", HOUR), waiting("cms1", HOUR)) == at(ONE_USER + 0.15 * level(HOUR))


@pytest.mark.parametrize(
    "job",
    [
        waiting("atlas1", DAY, Obstacle.NOT_DUE),
        waiting("atlas1", DAY, Obstacle.OWN_LIMIT),
        Job("atlas1", JobState.HELD, NOW - DAY),
    ],
)
def test_a_job_that_waits_for_reasons_of_its_own_delays_nobody(job):
    assert {waits.estimated for waits in Site().run([job]).values()} == {0}
    others = [running("atlas2", 2 * DAY), waiting("cms1", 600)]
    assert estimate(*others, job, free=0) == estimate(*others, free=0)


def test_a_throttled_arrays_late_task_says_nothing_about_the_queue():
    array = [running("atlas1", DAY, waited=DAY - 60), waiting("atlas1", DAY, Obstacle.OWN_LIMIT)]
    assert estimate(*array, waiting("cms1", 0)) == at(ONE_USER)


@pytest.mark.parametrize("free", [0, 50])
def test_a_vo_at_its_limit_waits_behind_its_own_jobs(free):
    jobs = [waiting("atlas1", HOUR, Obstacle.OWN_LIMIT)]
    published = Site().run(jobs, free=free, cpus=10_000, for_atlas={"free_slots": 0, "has_ready_slot": False})
    assert published["atlas"].estimated == at(2 + 0.4 * level(HOUR))
    assert published["cms"].estimated == (0 if free else at(2))


@pytest.mark.parametrize(("priority", "expected"), [(0, 0), (1, 10), (2, at(ONE_USER + 0.15 * level(HOUR)))])
def test_jobs_of_another_queue_count_by_its_priority(priority, expected):
    site = Site(priorities={"grid": 1, "other": priority})
    assert site.run([waiting("cms1", HOUR)._replace(queue="other")])["atlas"].estimated == expected


def test_hidden_jobs_are_judged_by_the_schedulers_totals():
    published = Site(wall_time=2 * HOUR).run([], free=0, totals=JobTotals(running=100, waiting=300, held=0))
    assert published[None].estimated == at(ONE_USER + 0.55 * level(3 * HOUR) + 2)


def test_without_a_count_of_waiting_jobs_the_times_are_unknown():
    assert Site().run([], for_atlas={"jobs": JobCounts()})["atlas"][:2] == (None, None)


@pytest.mark.parametrize(
    ("known", "least", "cause"),
    [
        ({"has_ready_slot": False}, 60, "no slot is known to be ready"),
        ({"has_ready_slot": False, "free_slots": None}, 60, "no slot is known to be ready"),
        ({"status": Status.QUEUEING}, DAY, "the status is Queueing"),
        ({"status": Status.DRAINING}, DAY, "the status is Draining"),
        ({"status": Status.CLOSED}, DAY, "the status is Closed"),
        ({"has_ready_slot": False, "refusal": "it is too large"}, DAY, "it is too large"),
        ({"opening": Opening(NOW + 11 * HOUR, "reservation upgrade")}, 11 * HOUR, "reservation upgrade"),
        ({"opening": Opening(NOW + 200 * DAY, "reservation move")}, 200 * DAY, "reservation move"),
        ({"opening": Opening(math.inf, "reservation broken")}, 3650 * DAY, "no end in sight"),
    ],
)
def test_what_is_known_outranks_a_history_of_short_waits(known, least, cause):
    site = Site()
    site.teach(wait=0)
    waits = site.run([], for_atlas={key: _later(value, site.now - NOW) for key, value in known.items()})["atlas"]
    assert (waits.estimated, cause in waits.estimated_reasons[0].text) == (least, True)
    assert least <= waits.worst < 2**31


def _later(value, seconds):
    return value._replace(time=value.time + seconds) if isinstance(value, Opening) else value


@pytest.mark.parametrize("others", [[], [running("cms2", 6 * HOUR)]])
def test_a_queue_that_starts_nothing_waits_at_least_as_long_again(others):
    assert estimate(*others, waiting("cms1", 5 * HOUR), free=0, cpus=10_000) == 5 * HOUR


@pytest.mark.parametrize(
    ("users", "free", "is_stalled"),
    [
        (["cms1", "cms2"], 50, True),
        (["cms1", "cms2"], 100, True),
        (["atlas1", "atlas1"], 100, True),
        (["cms1", "cms1"], 50, False),
        (["cms1"], 100, False),
    ],
)
def test_free_slots_do_not_make_a_queue_attractive_whose_scheduler_has_stopped(users, free, is_stalled):
    assert (estimate(*(waiting(user, 5 * HOUR) for user in users), free=free) == 5 * HOUR) == is_stalled


@pytest.mark.parametrize("queue", ["grid", "other"])
@pytest.mark.parametrize("jobs", [1, 2, 500])
def test_one_users_jobs_that_wait_beside_idle_nodes_delay_nobody_else(jobs, queue):
    site = Site(priorities={"grid": 1, "other": 2})
    published = site.run([waiting("cms1", 20 * HOUR)._replace(queue=queue)] * jobs, free=100)
    assert (published["atlas"][:2], published[None][:2]) == ((0, 0), (0, 0))
    assert (published["cms"].estimated > 0) == (queue == "grid")


def test_stuck_jobs_do_not_lend_their_age_to_a_job_that_has_just_come():
    fresh = waiting("atlas1", 5)
    assert estimate(fresh, *[waiting("cms1", 20 * HOUR)] * 2, free=100) == estimate(fresh, free=100)


def test_the_stuck_jobs_of_several_users_delay_nobody_once_a_later_job_was_seen_to_start():
    site, stuck = Site(), [waiting("cms1", 20 * HOUR), waiting("cms2", 20 * HOUR)]
    site.teach(wait=0, users=["atlas1"], beside=stuck, free=100)
    assert site.run(stuck, after=600, free=100)["atlas"].estimated == 0
    assert site.run(stuck, after=2 * HOUR, free=100)["atlas"].estimated > 0  # the scheduler may have stopped since


def test_the_worst_time_is_at_least_twice_the_estimate():
    assert Site().run([], for_atlas={"status": Status.DRAINING})["atlas"][:2] == (DAY, 2 * DAY)


def test_a_recent_start_shows_that_the_queue_is_not_stalled():
    jobs = [running("cms2", 6 * HOUR, waited=6 * HOUR - 60), waiting("cms1", 5 * HOUR)]
    assert estimate(*jobs, free=0, cpus=10_000) < 2 * HOUR


def test_the_worst_time_of_a_full_queue_is_at_least_its_wall_time():
    assert Site(wall_time=4 * DAY).run([], free=0, cpus=100_000)["atlas"].worst == 4 * DAY


def test_the_estimate_ends_at_11_days():
    waits = Site().run([waiting(f"atlas{n}", 20 * DAY) for n in range(3000)], free=0)["atlas"]
    assert (waits.estimated, waits.worst) == (11 * DAY, 11 * DAY)


BUSY = [running("atlas1", HOUR, waited=300), waiting("atlas1", 900), waiting("atlas2", 600), waiting("cms1", 700)]


@pytest.mark.parametrize("vo", [None, "atlas"])
@pytest.mark.parametrize("user", ["atlas1", "atlas9"])
@pytest.mark.parametrize("age", [NOW, 80 * DAY, -DAY, -NOW])
@pytest.mark.parametrize("job", [waiting, running])
def test_one_users_odd_time_moves_the_estimate_little(job, age, user, vo):
    assert 0.5 < estimate(*BUSY, job(user, age), vo=vo) / estimate(*BUSY, vo=vo) < 2


def test_an_incredible_age_counts_for_nothing_even_if_it_is_the_only_one():
    assert estimate(waiting("atlas1", NOW - 400 * DAY)) == at(ONE_USER)


def test_an_age_counts_up_to_two_days():
    assert estimate(waiting("atlas1", 80 * DAY)) == at(ONE_USER + 0.55 * level(2 * DAY))


def test_a_job_that_was_held_until_now_does_not_bring_its_age():
    site = Site()
    site.run([Job("atlas1", JobState.HELD, NOW - 9 * DAY)])
    assert site.run([waiting("atlas1", 9 * DAY)], after=120)["atlas"].estimated < 300


@pytest.mark.parametrize("jump", [HOUR, DAY, 30 * DAY, -HOUR, -DAY, -400 * DAY])
def test_a_clock_that_jumps_moves_the_estimate_little_and_leaves_no_trace(jump):
    site = Site()
    before = site.run(BUSY)["atlas"].estimated
    assert 0.4 < site.run(BUSY, after=jump)["atlas"].estimated / before < 1.5
    assert site.run(BUSY, after=-jump)["atlas"].estimated == pytest.approx(before, rel=0.3)


def test_the_tally_keeps_the_first_and_last_job_in_any_order():
    jobs = [(10, 50), (30, 31), (10, 12), (20, 99), (30, 35), (30, None)]
    for listing in (jobs, jobs[::-1]):
        counters = Tallies(100)
        for submitted, started in listing:
            counters[JobKind(("grid",), Owner(), JobState.RUNNING)].add_times(submitted, started)
        [tally] = counters.results()
        assert (tally.first_submitted, tally.first_started, tally.last_submitted, tally.last_started) == (
            10,
            12,
            30,
            31,
        )
