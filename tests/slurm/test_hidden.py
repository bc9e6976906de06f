"""What Slurm keeps from us: slurmdbd's records when it is down, and whatever PrivateData names."""

import re

import pytest

from tests.slurm.changes import ASSOCIATIONS, CACHED_ASSOCIATIONS, CACHED_QOS, QOS, RELEASES, Site, figures, job
from tests.support.recordings import RECORDINGS

WALL = "MaxObtainableWallClockTime"


def recorded_in_private(command):
    folder = RECORDINGS["slurm26.05-a-private"]
    return (folder / {ASSOCIATIONS: "sacctmgr-assoc-format.out", "squeue": "squeue-env.out"}[command]).read_text()


@pytest.mark.parametrize("release", RELEASES)
def test_the_controllers_copy_gives_what_slurmdbd_would(tmp_path, release):
    site = Site(release, tmp_path)
    before = site.entries().content()
    result = site.fail(QOS, ASSOCIATIONS).run("ldif")
    assert (result.status, result.entries.content()) == (0, before)
    assert "limits come from the controller's copy" in result.stderr


def test_the_recording_without_slurmdbd_costs_one_warning(cluster):
    result = cluster("slurm26.05-a-nodbd").run("ldif")
    assert (result.status, result.stderr.count("\n")) == (0, 1)
    assert "`sacctmgr -P show qos`" in result.stderr


def test_what_the_controllers_copy_lacks_stays_as_last_read(site, tmp_path):
    site.association("ops", "ops001", QOS="extended", DefQOS="extended").qos("extended", MaxJobsPU=1)
    before = site.entries(state_dir=tmp_path)
    assert figures(before.shares("grid")["ops"], "MaxWallTime", "MaxUserRunningJobs") == (5 * 86400, 1)
    site.fail(QOS, ASSOCIATIONS).edit(
        CACHED_QOS, lambda text: re.sub(r"(QOS=extended.*) Account Limits.*", r"\1", text) + "\n"
    )
    assert site.entries(state_dir=tmp_path).content() == before.content()


def test_failing_both_sources_limits_are_those_last_read(site, tmp_path):
    before = site.entries(state_dir=tmp_path).content()
    site.fail(QOS, ASSOCIATIONS, CACHED_QOS, CACHED_ASSOCIATIONS)
    for _ in range(2):
        result = site.run("ldif", state_dir=tmp_path)
        assert (result.status, result.entries.content()) == (0, before)
        assert "limits are those last read" in result.stderr


def test_with_nothing_stored_limits_are_unknown_not_unlimited(quiet):
    result = quiet.fail(QOS, ASSOCIATIONS, CACHED_QOS, CACHED_ASSOCIATIONS).run("ldif")
    assert "limits are unknown" in result.stderr
    entries = result.entries
    for offer in (entries.ces["grid"], entries.views("ops")["ops"]):
        assert figures(offer, WALL, "MaxRunningJobs", "FreeJobSlots") == (None, None, None)
        assert offer["EstimatedResponseTime"] > 0
    assert figures(entries.ces["ops"], WALL, "MaxObtainableCPUTime") == (90, None)


def test_a_partition_that_refuses_the_assumed_qos_has_unknown_limits(site):
    view = site.partition("ops", AllowQos="pilot").fail(QOS, ASSOCIATIONS).entries().views("ops")["ops"]
    assert figures(view, WALL, "FreeJobSlots") == (None, None)


def test_associations_hidden_without_a_word_are_not_an_absence_of_limits(site):
    result = site.answer(ASSOCIATIONS, recorded_in_private(ASSOCIATIONS)).fail(CACHED_ASSOCIATIONS).run("ldif")
    assert "slurmdbd hides the associations" in result.stderr
    assert result.entries.ces["grid"][WALL] == 2880
    assert result.entries.views("long")["lhcb"][WALL] is None


def test_a_site_without_accounting_is_not_asked_for_it(site):
    site.setting(AccountingStorageType="(null)", AccountingStorageEnforce="none").fail(QOS, ASSOCIATIONS)
    result = site.run("ldif")
    assert (result.stderr, result.entries.views("long")["lhcb"][WALL]) == ("", 20880)


@pytest.mark.parametrize(
    "listing", [[], [job(user="openldap")], [job(user="cms001")]], ids=["none", "own", "coordinated"]
)
def test_private_jobs_are_unknown_not_absent(site, listing):
    result = site.setting(PrivateData="jobs").jobs(*listing).run("ldif")
    assert "batch.sees_all_jobs" in result.stderr
    names = ("StateRunningJobs", "StateWaitingJobs", "EstimatedResponseTime", "FreeCPUs", "FreeJobSlots")
    assert figures(result.entries.ces["grid"], *names) == (None, 444444, 2146660842, 42, None)
    assert figures(result.entries.shares("grid")["cms"], "ShareRunningJobs", "ShareWaitingJobs") == (None, None)


@pytest.mark.parametrize(("user", "declared"), [("root", False), ("slurm", False), ("openldap", True)])
def test_administrators_and_declared_operators_see_private_jobs(site, user, declared):
    site.manifest["user"] = user
    result = site.setting(PrivateData="jobs,reservations").run("ldif", batch={"sees_all_jobs": declared})
    assert (result.stderr, result.entries.ces["grid"]["StateWaitingJobs"]) == ("", 94)


def test_a_declared_operator_who_sees_no_jobs_on_busy_nodes_is_not_believed(site):
    site.setting(PrivateData="jobs").answer("squeue", recorded_in_private("squeue"))
    assert site.entries(batch={"sees_all_jobs": True}).ces["grid"]["StateWaitingJobs"] == 444444


def test_private_reservations_cost_a_warning(site):
    site.setting(PrivateData="reservations").answer("scontrol -o show reservation", "No reservations in the system\n")
    result = site.run("ldif")
    assert "PrivateData=reservations" in result.stderr
    assert result.entries.ces["long"]["FreeCPUs"] == 6


@pytest.mark.parametrize(
    ("holders", "hidden"),
    [([""], ".*"), (["ops001"], ".*"), (["", "ops001"], "UserName= "), (["", "ops001"], "UserName=ops001")],
)
def test_memory_whose_use_the_controller_hides_is_not_taken_as_unused(site, uncapped, holders, hidden):
    """PrivateData=usage leaves other people's rows out, and reports no error."""
    site.jobs(job("1", "RUNNING", user="cms001"), job("2", "RUNNING"))
    for user in holders:
        site.association("ops", user, GrpTRES="mem=90000M")
    assert site.entries().views("ops")["ops"]["FreeJobSlots"] > 0
    site.edit(CACHED_ASSOCIATIONS, lambda text: re.sub(f"ClusterName=alpha Account=ops {hidden}.*\n", "", text))
    assert site.entries().views("ops")["ops"]["FreeJobSlots"] is None
