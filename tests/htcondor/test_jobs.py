"""Jobs and schedds, on the recorded pool."""

import time
import tracemalloc

import pytest

from glue_provider.backends import Request
from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.reader import read
from glue_provider.backends.old_recordings import open_recording
from glue_provider.model import JobState, Obstacle
from tests.htcondor.recorded import DAEMONS, FACTORIES, JOBS, SLOTS, ce, change_slots, move_clock, publish, read_pool
from tests.support.htcondor_listings import with_many_jobs


def row(user="ops001", status=1, universe=5, cpus=1, submitted="undefined", started="undefined"):
    return f"{user}\t{status}\t{universe}\t{cpus}\tundefined\tundefined\tfalse\tundefined\t1\t{submitted}\t{started}\n"


def snapshot(pool, *rows):
    return read_pool(pool.answer(JOBS, "".join(rows)).answer(FACTORIES, ""))


@pytest.mark.parametrize(
    ("status", "state"),
    [(1, "waiting"), (2, "running"), (3, None), (4, None), (5, "held"), (6, "running"), (7, "suspended"), (9, None)],
)
def test_states(pool, status, state):
    assert [tally.kind.state.value for tally in snapshot(pool, row(status=status)).jobs] == [state] * bool(state)


def test_jobs_that_use_no_slot_are_left_out(pool):
    assert snapshot(pool, *(row(status=2, universe=universe) for universe in (7, 9, 12))).jobs == ()


@pytest.mark.parametrize(("cpus", "counted"), [("undefined", 1), ("error", 1), (-(2**63), 1), (0, 1), (10**9, 8)])
def test_odd_cpus_get_a_default(pool, cpus, counted):
    assert [tally.cpus for tally in snapshot(pool, row(status=2, cpus=cpus)).jobs] == [counted]


def test_times_that_cannot_be_true_are_no_evidence(pool):
    now = int(open_recording(pool.recording).now)
    odd = [row(submitted=value) for value in (1, -5, now + 86400, now - 400 * 86400, "error")]
    has_run_before = row(submitted=now - 9000, started=now - 8000)
    [tally] = snapshot(pool, *odd, has_run_before, row(submitted=now - 60)).jobs
    assert (tally.jobs, tally.greatest_age) == (7, 60)


def test_a_large_job_is_ahead_of_a_new_one_only_when_the_pool_is_full(pool):
    assert [tally.kind.obstacle for tally in snapshot(pool, row(cpus=8)).jobs] == [Obstacle.NOT_DUE]
    change_slots(change_slots(pool, "wn1", Cpus=0), "wn2", State="Claimed")
    assert [tally.kind.obstacle for tally in snapshot(pool, row(cpus=8)).jobs] == [Obstacle.RESOURCES]


def test_a_waiting_job_that_fits_is_ahead_of_a_new_one(pool):
    assert ce(pool.answer(JOBS, row(submitted=int(open_recording(pool.recording).now))))["EstimatedResponseTime"] > 0


def test_jobs_not_yet_made_are_bounded_and_hold_up_nobody_else(pool):
    pool.answer(JOBS, "").answer(FACTORIES, row(status="undefined", submitted=10**14) * 3)
    [tally] = read_pool(pool).jobs
    assert (tally.jobs, tally.kind.state, tally.kind.obstacle) == (1_000_000, JobState.WAITING, Obstacle.OWN_LIMIT)


def test_jobs_that_only_claim_to_run_do_not_use_up_the_schedd(pool):
    assert ce(pool.answer(JOBS, row(status=2) * 10_000))["FreeJobSlots"] == 4


def test_the_line_for_an_empty_pool_is_no_job(pool):
    result = publish(pool.answer(JOBS, "All queues are empty\n").answer(FACTORIES, "All queues are empty\n"))
    assert (result.stderr, result.entries.ces["condor"]["StateTotalJobs"]) == ("", 0)


def test_an_odd_job_costs_only_itself_and_its_text_is_not_shown(pool):
    result = publish(pool.answer(JOBS, row() + "ops001\tSECRET\n").answer(FACTORIES, ""))
    assert result.entries.ces["condor"]["StateWaitingJobs"] == 1
    assert ("cannot read 1 line of `condor_q" in result.stderr, "SECRET" in result.stderr) == (True, False)


def test_a_failed_schedd_is_an_outage_even_with_exit_status_0(pool):
    said = "\n-- Failed to fetch ads from: <192.0.2.7:9618> : ce2.example.org\nCEDAR:6001:Failed to connect\n"
    result = publish(pool.answer(JOBS, pool.text(JOBS), said))
    assert (result.status, result.stdout, "schedd on ce2.example.org" in result.stderr) == (1, "", True)


@pytest.mark.parametrize("command", [DAEMONS, SLOTS])
def test_an_empty_collector_is_an_outage(pool, command):
    assert publish(pool.answer(command, ""))[:2] == (1, "")


def test_a_curbed_schedd_starts_nothing(pool):
    assert ce(pool.replace(DAEMONS, "\tfalse\n", "\ttrue\n"))["FreeJobSlots"] == 0


def test_a_retired_schedd_does_not_close_the_site_for_ever(pool, tmp_path):
    def after(seconds):
        move_clock(pool, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(recorded_at + seconds)))
        return publish(pool, state_dir=tmp_path / "state")

    recorded_at = open_recording(pool.recording).now
    assert after(0).status == 0
    pool.edit(DAEMONS, lambda text: "".join(line for line in text.splitlines(True) if "\tce2." not in line))
    assert [after(seconds).status for seconds in (60, 3500)] == [1, 1]
    retired = after(3700)
    assert (retired.status, "ce2.example.org has left the pool" in retired.stderr) == (0, True)
    assert after(3800).stderr == ""


@pytest.mark.parametrize(("jobs", "status"), [(0, 0), (3, 1)])
def test_a_schedd_that_runs_nothing_is_missed_if_it_had_jobs(pool, tmp_path, jobs, status):
    settings = {"state_dir": tmp_path / "state", "ce": {"host": "ce1.example.org"}}
    pool.replace(DAEMONS, "\t10000\t2\t2\t", "\t10000\t0\t0\t")
    pool.answer(" ".join(queries.JOB_COUNTS.argv), f"ce1.example.org\t9\nce2.example.org\t{jobs}\n")
    assert publish(pool, **settings).status == 0
    pool.edit(DAEMONS, lambda text: "".join(line for line in text.splitlines(True) if "\tce2." not in line))
    assert publish(pool, **settings).status == status


@pytest.mark.parametrize(("recording_format", "warns"), [(1, False), (2, True)])
def test_only_an_old_recording_may_lack_the_job_counts_of_schedds(pool, recording_format, warns):
    pool.manifest["format"] = recording_format
    result = publish(pool.replace(DAEMONS, "\t10000\t2\t2\t", "\t10000\t0\t0\t"), ce={"host": "ce1.example.org"})
    assert (result.status, "`condor_status -schedd" in result.stderr) == (0, warns)


def test_a_new_collector_with_old_daemons_is_an_outage_on_the_first_run(pool):
    change_slots(pool, "wn1", DaemonStartTime=1_000_000_000)
    assert publish(pool).status == 0
    pool.replace("condor_config_val", "UPDATE_INTERVAL = 2", "UPDATE_INTERVAL = 300")
    assert "the collector has just started" in publish(pool).stderr


def test_memory_does_not_grow_with_jobs_that_all_differ(tmp_path):
    def peak(jobs):
        recording = with_many_jobs(tmp_path / str(jobs), jobs).recording
        tracemalloc.start()
        try:
            assert sum(tally.jobs for tally in read(open_recording(recording), Request()).jobs) == jobs
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(21_000) < 1.2 * peak(7_000)
