"""Partition `ops` has 4 idle CPUs (2 cores) on wn002 and 6 on fat01, and gives a job 90 minutes."""

import pytest

from tests.slurm.changes import RELEASES, RESERVATIONS, figures, reservation


def free(site, *reservations):
    site.answer(RESERVATIONS, "".join(reservations))
    return figures(site.entries().ces["ops"], "FreeCPUs", "FreeJobSlots")


@pytest.mark.parametrize("release", RELEASES)
def test_a_busy_reserved_node_is_not_free_even_where_its_state_does_not_say(cluster, release):
    assert cluster(release).entries().ces["long"]["FreeCPUs"] == 6


@pytest.mark.parametrize(
    ("nodes", "left"), [("wn002", 6), ("wn[001-003]", 6), ("fat01,wn[002,008-010]", 0), ("wn2", 10), ("(null)", 10)]
)
def test_an_active_reservation_takes_the_nodes_that_it_names(site, nodes, left):
    assert free(site, reservation(nodes)) == (left, left)


@pytest.mark.parametrize(("cores", "left"), [(["0"], 8), (["0-1,5"], 6), (["0", "1"], 6), (["(null)"], 6)])
def test_a_partial_reservation_takes_the_threads_of_its_cores(site, cores, left):
    site.node("wn002", State="MIXED+RESERVED")
    parts = [reservation("wn002", cores=f"NodeName=wn002 CoreIDs={each}") for each in cores]
    assert free(site, *parts) == (left, left)


@pytest.mark.parametrize(("cores", "left"), [(1, 8), (8, 6)])
def test_where_the_cores_are_not_listed_their_number_counts(site, cores, left):
    assert free(site, reservation("wn002", cores=f"CoreCnt={cores}")) == (left, left)


@pytest.mark.parametrize(("start", "slots"), [(3600, 6), (4 * 3600, 10), (-4 * 3600, 10)])
def test_a_job_does_not_start_if_it_would_run_into_a_reservation(site, start, slots):
    assert free(site, reservation("wn002", start)) == (10, slots)


def test_a_job_without_a_time_limit_runs_into_any_reservation(quiet):
    assert quiet.entries().ces["gpu"]["FreeJobSlots"] == 6, "gpu02 has a downtime in 60 days"
    assert quiet.partition("gpu", DefaultTime="1-00:00:00").entries().ces["gpu"]["FreeJobSlots"] == 8


def test_coming_reservations_of_some_cores_leave_the_others(site):
    parts = [reservation("wn002", start, "NodeName=wn002 CoreIDs=3") for start in (1800, 3600)]
    assert free(site, *parts) == (10, 8)


def test_the_hours_before_a_downtime_do_not_attract_jobs(quiet):
    assert quiet.entries().ces["ops"]["EstimatedResponseTime"] == 0
    ce = quiet.answer(RESERVATIONS, reservation("fat01,wn[001-002]", 3600)).entries().ces["ops"]
    assert figures(ce, "Status", "FreeJobSlots") == ("Production", 0)
    assert ce["EstimatedResponseTime"] > 0


def test_a_comment_cannot_imitate_a_key(site):
    assert free(site, reservation("wn002").replace("\n", " Comment=NodeName=wn002 CoreIDs=0\n")) == (6, 6)


def test_no_reservations_is_no_cause_for_a_warning(site):
    result = site.answer(RESERVATIONS, "No reservations in the system\n").run("ldif")
    assert (result.status, result.stderr) == (0, "")


def test_without_the_listing_the_nodes_own_flag_counts(site):
    result = site.fail(RESERVATIONS).run("ldif")
    assert (result.status, result.entries.ces["long"]["FreeCPUs"]) == (0, 6)
    assert "reservations are unknown" in result.stderr
