"""Response times from the site's own waits: what is recorded, how it is weighed, and how it is kept."""

import math
from datetime import datetime, timedelta, timezone

import pytest

from glue_provider.model import JobState, Obstacle
from glue_provider.site.waits.experience import Experience
from glue_provider.site.waits.history import Forecast, History, QueueHistory, Sample, Situation
from glue_provider.site.waits.scale import DAY, HOUR
from glue_provider.state import codec
from tests.support.waits import NOW, Job, Site, running, waiting


def follow(*listings, gap=120):
    """The waits that are recorded from these listings, which come `gap` seconds apart after an empty one."""
    site = Site()
    site.run([])
    for jobs in listings:
        site.run(jobs, after=gap)
    return site.waits


NEW = waiting("atlas1", -20)


def started(job, after):
    return job._replace(state=JobState.RUNNING, started=None if after is None else job.submitted + after)


def test_a_job_is_followed_until_it_starts_and_recorded_once():
    assert follow([NEW], [NEW], [started(NEW, 300)], [started(NEW, 300)]) == [300]


def test_a_job_that_starts_between_two_runs_is_recorded():
    assert follow([started(NEW, 3)]) == [3]


def test_jobs_from_before_the_first_run_are_not_recorded():
    old = waiting("atlas1", 600)
    assert follow([old], [started(old, 800)]) == []


def test_without_start_times_the_start_lies_between_two_runs():
    [wait] = follow([NEW], [NEW], [started(NEW, None)])
    assert 220 < wait < 340


def test_without_start_times_a_long_gap_teaches_nothing():
    assert follow([NEW], [started(NEW, None)], gap=DAY) == []
    assert follow([NEW], [started(NEW, DAY + 5)], gap=DAY) == [DAY + 5]


@pytest.mark.parametrize("waited", [-DAY, DAY])
def test_an_impossible_start_time_counts_as_unknown(waited):
    assert follow([started(NEW, waited)]) == follow([started(NEW, None)])


def test_a_job_that_disappears_may_have_been_cancelled():
    assert follow([NEW], []) == []


@pytest.mark.parametrize(
    "change", [{"state": JobState.HELD}, {"obstacle": Obstacle.NOT_DUE}, {"obstacle": Obstacle.OWN_LIMIT}]
)
def test_a_job_that_waited_for_reasons_of_its_own_is_not_recorded(change):
    assert follow([NEW], [NEW._replace(**change)], [NEW], [started(NEW, 400)]) == []


def test_the_first_and_the_last_job_of_a_burst_are_recorded():
    burst = [waiting("atlas1", -second) for second in range(1, 100)]
    first_runs = [started(burst[0], 150), *burst[1:]]
    assert follow(burst, first_runs, [started(job, 250) for job in burst]) == [150, 250]


def test_a_job_between_two_waiting_ones_still_waits_unless_a_later_one_runs():
    stuck, later, latest = waiting("atlas1", DAY), waiting("atlas1", -130), waiting("atlas1", -140)
    other = running("atlas1", HOUR)
    assert follow([stuck, NEW, other], [stuck, NEW, latest, other]) == []
    assert len(follow([stuck, NEW, other], [stuck, started(later, 1), latest, other])) == 1


def test_pooled_jobs_are_not_taken_for_one_users():
    assert follow([running("atlas", -20)]) == []


def test_a_user_is_sampled_every_ten_minutes():
    listings = ([running("atlas1", -120 * run - 100)] for run in range(10))
    assert follow(*listings) == [0, 0]


def test_a_run_picks_from_twenty_users_at_most():
    assert len(follow([running(f"atlas{n}", -20) for n in range(100)])) == 20


def test_ten_waiting_jobs_of_a_user_are_followed_at_most_and_not_for_ever():
    site, jobs = Site(), []
    for _ in range(15):
        jobs.append(Job("atlas1", JobState.WAITING, site.now + 1))
        site.run(jobs, after=700)
    assert len(site.history.queues["grid"].waiting) == 10
    site.run(jobs, after=30 * DAY)
    assert (site.history.queues["grid"].waiting, site.waits) == ((), [])


def test_the_history_stays_small_and_names_nobody():
    site, jobs = Site(), []
    for run in range(70):
        jobs = [Job(f"atlas{run}{n:03}", JobState.RUNNING, site.now + 1, site.now + 1) for n in range(40)]
        site.run(jobs, after=120)
    assert len(site.waits) == 1000
    for _ in range(60):
        jobs += [Job(f"cms{len(jobs) + n}", JobState.WAITING, site.now + 1) for n in range(20)]
        site.run(jobs, after=120)
    assert len(site.history.queues["grid"].waiting) == 1000
    stored = codec.encode(site.history)
    assert (len(stored) < 250_000, b"atlas1" in stored, b"cms1" in stored) == (True, False, False)


USUAL = Situation(pressure=2, free=0.5, backlog=1, at_limit=False)


def sample(wait, user=0, vo="atlas", age=0, ends_burst=False, limited=False, **situation):
    forecast = Forecast(USUAL._replace(**situation), 0, estimated=540, worst=HOUR)
    return Sample(user, vo, NOW - age, forecast, ends_burst, limited, wait)


def expectation(*samples, vo="atlas", **situation):
    return Experience(samples, NOW).expectation(vo, USUAL._replace(**situation))


def test_a_busy_queue_does_not_push_out_a_quiet_ones_waits():
    busy = QueueHistory({}, started=tuple(map(sample, range(1500))))
    queues = History.bounded(NOW, {"busy": busy, "quiet": QueueHistory({}, started=(sample(0),) * 10)}).queues
    assert (len(queues["quiet"].started), len(queues["busy"].started)) == (10, 990)
    assert queues["busy"].started[-1].wait == 1499


def test_the_estimate_is_three_parts_history_and_one_part_pressure():
    assert expectation(sample(HOUR)).estimated == pytest.approx(60 * math.expm1(0.75 * math.log(61) + 0.25 * 2))


@pytest.mark.parametrize(
    ("difference", "weight"),
    [
        ({"pressure": 4}, math.exp(-1.2)),
        ({"free": 0.25}, math.exp(-2)),
        ({"backlog": 2.5}, math.exp(-1.5)),
        ({"vo": "cms"}, math.exp(-3)),
        ({"age": 49 * HOUR}, 50**-0.3),
        ({"ends_burst": True}, 0.5),
    ],
)
def test_each_difference_lowers_a_waits_weight(difference, weight):
    def median(unlike):
        others = (sample(DAY, user=n + 1, **difference) for n in range(unlike))
        return expectation(sample(HOUR), *others).typical_wait

    too_few = math.floor(1 / weight)
    assert (median(too_few), median(too_few + 1)) == (pytest.approx(HOUR), pytest.approx(DAY))


def test_one_busy_user_does_not_outweigh_a_few_others():
    others = [sample(HOUR, user=n + 1) for n in range(6)]
    assert expectation(*others, *[sample(DAY)] * 25).typical_wait == pytest.approx(HOUR)


def test_waits_from_quite_another_situation_leave_it_to_the_pressure():
    unlike = expectation(sample(DAY, free=0, backlog=4))
    assert (unlike.estimated, unlike.typical_wait) == (expectation().estimated, None)


def test_waits_at_a_vos_limit_count_only_for_that_vo_at_its_limit():
    limited = sample(DAY, limited=True, at_limit=True)
    assert expectation(limited, at_limit=True).waits == 1
    assert expectation(limited).waits == expectation(limited, vo="cms", at_limit=True).waits == 0


def test_the_worst_time_is_twice_a_long_wait_and_ten_minutes():
    samples = [sample(HOUR * n, user=n) for n in range(1, 51)]
    assert expectation(*samples).worst == pytest.approx(2 * 49 * HOUR + 600)


def test_without_history_the_worst_time_allows_for_the_pressure_being_wrong():
    assert expectation().worst == pytest.approx(2 * 60 * math.expm1(2 + 3) + 600)


def test_the_estimate_follows_the_sites_waits_and_explains_itself():
    site = Site()
    cold = site.run([], free=0)["atlas"]
    site.teach(wait=5 * HOUR, free=0)
    warm = site.run([], free=0)["atlas"]
    assert (cold.estimated < 600, warm.estimated > 1.5 * HOUR, warm.worst) == (True, True, 10 * HOUR + 600)
    assert [reason.text for reason in warm.estimated_reasons] == [
        "the present jobs alone suggest 6 minutes: no slot is free",
        "by the 3 waits recorded in this queue, a job waits about 5 hours in a situation like this one",
        "for half of this queue's last 3 recorded waits, the estimate was right within a factor of 2.5",
    ]
    assert warm.worst_reasons[-1].text == "3 of this queue's last 3 recorded waits ended within the worst time"


@pytest.mark.parametrize("jump", [DAY, 400 * DAY, -DAY, -400 * DAY])
def test_a_clock_that_jumps_does_not_spoil_the_history(jump):
    site = Site()
    site.teach(wait=HOUR, free=0)
    jobs = [Job(user, JobState.RUNNING, site.now - 9, site.now - 9) for user in ("cms1", "cms2")]
    before = site.run(jobs, free=0)["atlas"].estimated
    for after in (jump, -jump, 120):
        assert site.run(jobs, after=after, free=0)["atlas"].estimated == pytest.approx(before, rel=0.1)
    assert [wait for wait in site.waits if wait] == [HOUR] * 3


def test_waits_are_kept_through_an_edit_and_an_outage(cluster, tmp_path):
    slurm, state = cluster("slurm26.05-a"), tmp_path / "state"
    begin = datetime(2027, 1, 1, tzinfo=timezone.utc)

    def look(minutes, listing):
        slurm.manifest["recorded_at"] = f"{begin + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"
        return slurm.answer("squeue", listing).entries(state_dir=state)

    submitted = int(begin.timestamp()) + 30
    look(0, "")
    look(9, f"1|RUNNING|gpu|cms001|cms|cms|normal|1|1|{submitted}|{submitted + 400}|1:00|9|(null)|None\n")
    assert cluster("slurm26.05-down").run("ldif", state_dir=state).status == 1
    rows = slurm.run("explain", "gpu", "--format", "json", state_dir=state, publish={"validity": 99}).stdout
    assert "last 1 recorded wait" in rows
