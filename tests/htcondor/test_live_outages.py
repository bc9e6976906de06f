"""A part of the pool that is missing is an outage, and never a smaller site."""

import signal

import pytest

from tests.htcondor.live import free_slots, job_counts, publish
from tests.support.htcondor import Pool, partitionable
from tests.support.services import wait_for

STARTDS = {"wn1": partitionable(2, 2048), "wn2": partitionable(2, 2048)}


@pytest.fixture
def pool(tmp_path):
    """With waiting jobs on both schedds, and one good run behind it."""
    with Pool(STARTDS, ("ce1", "ce2")) as pool:
        pool.submit("atlas", "requirements = false", count=2)
        pool.submit("cms", "requirements = false", count=3, schedd="ce2")
        assert waiting(publish(pool, tmp_path)) == 5
        yield pool


def waiting(result):
    return result.entries.ces["condor"]["StateWaitingJobs"]


def assert_outage(result, words):
    assert (result.status, result.stderr.count("\n"), waiting(result)) == (1, 1, 5), result.stderr
    assert result.entries.ces["condor"]["TotalCPUs"] == 4
    assert words in result.stderr


@pytest.mark.parametrize("name", ["ce1", "ce2"])
def test_a_killed_schedd(pool, tmp_path, name):
    """condor_q's exit status depends on which of them fails."""
    pool.kill(name)
    assert_outage(publish(pool, tmp_path), name)
    closed = publish(pool, tmp_path, outage={"grace": 0}).entries.ces["condor"]
    assert (closed["Status"], closed["FreeJobSlots"]) == ("Closed", 0)


def test_the_gateways_schedd_is_killed_while_it_has_no_jobs(tmp_path):
    with Pool(STARTDS) as pool:
        pool.kill("ce1")
        result = publish(pool, tmp_path)
        assert (result.status, result.stdout, "condor_config_val" in result.stderr) == (1, "", True)


def test_a_schedd_that_stops_is_missed_until_it_counts_as_retired(pool, tmp_path):
    pool.kill("ce2", signal.SIGTERM)
    wait_for(lambda: len(pool.ads("Name", kind="-schedd")) == 1, "the schedd to leave")
    assert_outage(publish(pool, tmp_path), "no longer lists the schedd ce2.example.org")
    expected = publish(pool, tmp_path, htcondor={"schedds": ["ce2.example.org"]})
    assert (expected.status, "does not list the schedd ce2.example.org" in expected.stderr) == (1, True)
    assert publish(pool, tmp_path, htcondor={"schedds": ["ce1.example.org"]}).status == 0


def test_a_schedd_that_hangs_ends_at_the_deadline(pool, tmp_path):
    pool.daemons["ce2"].send_signal(signal.SIGSTOP)
    assert_outage(publish(pool, tmp_path, timeout=3), "did not finish")


def test_a_collector_that_dies_and_comes_back(pool, tmp_path):
    pool.kill("collector")
    assert_outage(publish(pool, tmp_path), "`condor_status")

    late = [pool.daemons[name] for name in ("wn1", "wn2")]
    for startd in late:
        startd.send_signal(signal.SIGSTOP)
    pool.start_daemon("collector", "collector")
    wait_for(lambda: len(pool.ads("Name", kind="-schedd")) == 2, "the schedds")
    assert_outage(publish(pool, tmp_path), "lists no slot")

    for startd in late:
        startd.send_signal(signal.SIGCONT)
    wait_for(lambda: len(pool.ads("Name")) == 2 and pool.ads("Name", kind="-negotiator"), "the whole pool")
    wait_for(lambda: publish(pool, tmp_path).status == 0, "a good run")
    assert job_counts(publish(pool, tmp_path))["cms"] == (0, 3)


def test_a_collector_that_knows_half_of_the_pool(tmp_path):
    with Pool(STARTDS, settings="SCHEDD.UPDATE_INTERVAL = 300") as pool:
        assert publish(pool, tmp_path).status == 0
        started = pool.ads("MyCurrentTime", kind="-collector")[0]["MyCurrentTime"]
        wait_for(lambda: pool.ads("LastHeardFrom")[0]["LastHeardFrom"] > started + 1, "the clock to move on")
        pool.kill("collector")
        pool.daemons["wn2"].send_signal(signal.SIGSTOP)
        pool.start_daemon("collector", "collector")
        kinds = ("-slot", "-schedd", "-collector")
        wait_for(lambda: all(pool("condor_status", kind, "-af", "Name", check=False) for kind in kinds), "ads")
        result = publish(pool, tmp_path)
        assert (result.status, result.entries.ces["condor"]["TotalCPUs"]) == (1, 4)
        assert "the collector has just started" in result.stderr


def test_no_job_starts_without_a_negotiator(pool, tmp_path):
    pool.daemons["negotiator"].send_signal(signal.SIGSTOP)
    busy = publish(pool, tmp_path, timeout=6)
    assert (free_slots(busy)["ops"], "quotas and ceilings of the last run" in busy.stderr) == (4, True)
    pool.kill("negotiator")
    result = publish(pool, tmp_path)
    assert (free_slots(result)["ops"], "condor_userprio" in result.stderr) == (None, True)
    pool.start_daemon("negotiator", "negotiator")
    wait_for(lambda: free_slots(publish(pool, tmp_path))["ops"] == 4, "the negotiator")
    pool.kill("negotiator", signal.SIGTERM)
    wait_for(lambda: not pool.ads("Name", kind="-negotiator"), "the negotiator to leave")
    ce = publish(pool, tmp_path).entries.ces["condor"]
    assert (ce["Status"], ce["FreeJobSlots"]) == ("Queueing", 0)


@pytest.mark.parametrize(("host", "status"), [("ce1.example.org", 0), ("ce2", 1), ("alias.example.org", 1)])
def test_a_schedd_without_jobs_can_leave_unless_it_is_the_gateways(tmp_path, host, status):
    settings = {"ce": {"host": host}, "outage": {"grace": 0}}
    with Pool(STARTDS, ("ce1", "ce2")) as pool:
        pool.submit("atlas", "requirements = false", count=2)
        assert publish(pool, tmp_path, **settings).status == 0
        pool.kill("ce2", signal.SIGTERM)
        wait_for(lambda: len(pool.ads("Name", kind="-schedd")) == 1, "the schedd to leave")
        result = publish(pool, tmp_path, **settings)
    assert (result.status, result.entries.ces["condor"]["Status"]) == (status, "Closed" if status else "Production")
    assert status or waiting(result) == 2
