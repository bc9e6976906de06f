"""Idle jobs go first: what the recordings in tests/cases do not show as they are."""

import json

import pytest

from glue_provider.backends.htcondor.commands.queries import VERDICTS
from glue_provider.backends.htcondor.jobs import idle
from glue_provider.backends.old_recordings import open_recording
from tests.htcondor.live import free_slots
from tests.htcondor.recorded import ACCOUNTS, DAEMONS, FACTORIES, JOBS, ce, publish_case, read_pool
from tests.htcondor.test_jobs import row
from tests.support.recordings import CASES


def test_without_verdicts_idle_jobs_match_wherever_they_fit(case):
    result = publish_case(case("unmatchable-jobs").answer(VERDICTS, "", "it is too late", status=None))
    assert (free_slots(result)["cms"], "taken to match every slot" in result.stderr) == (0, True)


@pytest.mark.parametrize("name", [path.name.removeprefix("htcondor-") for path in CASES if "htcondor" in path.name])
def test_a_failure_of_the_matcher_raises_no_figure(case, name):
    pool = case(name)
    before = free_slots(publish_case(pool))
    after = free_slots(publish_case(pool.answer(VERDICTS, "", "it is too late", status=None)))
    assert all(after[vo] <= before[vo] for vo in before), (before, after)


@pytest.mark.parametrize(("outlook", "free"), [("assumed", 7), ("unreadable", 0)])
def test_a_job_that_we_cannot_evaluate_has_no_last_word(case, outlook, free):
    slots = free_slots(publish_case(case("last-word").replace(VERDICTS, "\tnow\t", f"\t{outlook}\t")))
    assert slots["cms"] == slots["atlas"] == free


def test_a_parallel_job_has_no_last_word(case):
    assert free_slots(publish_case(case("last-word").replace(JOBS, "man\t1\t5\t", "man\t1\t11\t")))["cms"] == 7


def test_a_job_that_could_not_be_evaluated_matches_wherever_it_fits(case):
    pool = case("unmatchable-jobs").replace(VERDICTS, "\tnever\t", "\tfailed\t", 1)
    result = publish_case(pool)
    assert (free_slots(result)["cms"], "could not evaluate some idle jobs" in result.stderr) == (0, True)


def test_jobs_beyond_the_samples_match_wherever_they_fit(case, monkeypatch):
    monkeypatch.setattr(idle, "_MOST_SAMPLES_OF_A_USER", 8)
    assert free_slots(publish_case(case("idle-jobs-elsewhere")))["cms"] == 16 - 12


def test_an_old_recording_has_no_verdicts_and_no_warning(pool):
    assert ce(pool.answer(FACTORIES, "").answer(JOBS, row(cpus=2)))["FreeJobSlots"] == 4 - 2


def test_unmatchable_jobs_give_no_long_wait_on_a_full_pool(case):
    def wait(pool):
        return publish_case(pool).entries.views("condor")["cms"]["EstimatedResponseTime"]

    pool = case("unmatchable-jobs").replace("condor_status -constraint", "\t8\t16384\t", "\t0\t16384\t", 1)
    assert 0 < wait(pool) < 3600 <= wait(pool.replace(VERDICTS, "\tnever\t", "\tlater\t"))


def test_a_request_that_gives_no_number_takes_all_that_the_slot_has(case):
    pool = case("request-by-machine").replace(VERDICTS, "\t4\t", "\tundefined\t")
    assert free_slots(publish_case(pool))["cms"] == 0


def test_a_parallel_job_takes_a_slot_for_each_of_its_hosts(case):
    pool = case("request-by-machine").replace(JOBS, "\t45\t1\t", "\t45\t2\t")
    assert free_slots(publish_case(pool))["cms"] == 0


def test_a_quota_of_0_is_not_believed_before_the_negotiators_first_cycle(case):
    pool = case("soft-quota").answer(ACCOUNTS, "group_games\ttrue\t0.0\tno\tundefined\t0.0\n")
    assert free_slots(publish_case(pool))["cms"] == 8
    pool.edit(ACCOUNTS, lambda text: f"<none>\ttrue\t0.0\tbyquota\tundefined\t0.0\n{text}")
    assert free_slots(publish_case(pool))["cms"] == 2


def test_the_fraction_of_a_quota_can_start_a_job(case):
    pool = case("quota-and-ceiling").replace(ACCOUNTS, "\t2.0\tno\t", "\t2.4\tno\t")
    assert free_slots(publish_case(pool))["cms"] == 5 - 3


def test_the_last_word_is_on_one_vo_and_explain_gives_it(case):
    pool = case("last-word")
    assert free_slots(publish_case(pool)) == {"atlas": 7, "cms": 0, "lhcb": 7, "ops": 7}
    assert "two negotiation cycles" in json.dumps(publish_case(pool, "explain", "--vo", "cms", "--format", "json").json)


def test_a_slow_negotiator_has_not_had_its_last_word(case):
    pool = case("last-word").replace(DAEMONS, "\t0\tundefined\n", "\t2000\tundefined\n")
    assert free_slots(publish_case(pool))["cms"] == 7


def test_tallies_keep_their_times_when_groups_are_joined(pool):
    now = int(open_recording(pool.recording).now)
    rows = (row(cpus=cpus, submitted=now - age) for cpus, age in ((1, 20), (2, 60), (1, 10)))
    [tally] = read_pool(pool.answer(FACTORIES, "").answer(JOBS, "".join(rows))).jobs
    assert (tally.jobs, tally.cpus, tally.mean_age, tally.greatest_age) == (3, 4, 30, 60)
    assert tally.last_submitted == now - 10
