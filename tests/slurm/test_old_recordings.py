"""Format 1 has fewer columns."""

import pytest

from glue_provider.backends.slurm.commands import argv
from tests.slurm.changes import NOW, figures
from tests.support.command import run
from tests.support.recordings import RECORDINGS

pytestmark = pytest.mark.usefixtures("uncapped")


def old_job(id="1", state="PENDING", partition="ops", account="ops", reason="None"):
    return f"{id}|{state}|{partition}|ops001|ops|{account}|normal|1|1|{NOW - 60}|N/A|1:00:00|10|(null)|{reason}\n"


def ops(site, *lines):
    result = site.answer("squeue", "".join(lines)).run("ldif")
    assert result.status == 0
    return result.entries.views("ops")["ops"], result.stderr


@pytest.mark.parametrize("text", ["a|b", "|||", "one\ntwo", "a|\n\n|b"])
def test_an_account_is_free_text(site, text):
    view, warnings = ops(site.setting(AccountingStorageEnforce="none"), old_job(account=text), old_job(reason="a|b"))
    assert (view["StateWaitingJobs"], warnings) == (2, "")


@pytest.mark.parametrize("line", ["12|PENDING|ops|ops001\n", "CLUSTER: alpha\n"])
def test_a_line_that_is_no_job_costs_only_itself(site, line):
    view, warnings = ops(site, line, old_job(), line)
    assert view["StateWaitingJobs"] == 1
    assert "cannot read 2 lines" in warnings


@pytest.mark.parametrize(
    ("reason", "budget"), [("AssocGrpWallLimit", "GrpWall"), ("QOSGrpCPURunMinutesLimit", "GrpTRESRunMins")]
)
def test_a_budget_that_was_not_recorded_is_unknown_if_a_job_waits_for_it(site, reason, budget):
    view, warnings = ops(site, old_job(reason=reason))
    assert figures(view, "FreeJobSlots", "MaxObtainableWallClockTime") == (None, 90)
    assert f"the limit {budget}=unknown could not be read" in warnings


def test_the_nodes_of_running_jobs_are_unknown(site):
    site.association("ops", GrpTRES="node=1")
    assert ops(site, old_job(state="RUNNING"))[0]["FreeJobSlots"] is None
    assert ops(site, old_job(state="RUNNING", account="cms"))[0]["FreeJobSlots"] > 0


def test_the_gpus_of_jobs_are_unknown_where_there_are_any(site):
    site.answer("squeue", old_job(state="RUNNING", partition="gpu"))
    rows = site.run("report", "utilization", "--format", "json").json
    assert [row["used_gpus"] for row in rows if row["name"] == "ops" and row["scope"] == "vo"] == [None]


def test_a_form_that_was_refused_gives_way_to_the_one_that_answered(site):
    before = site.entries().content()
    site.answer(" ".join(argv.QOS), "", "Unknown field", 1).answer(" ".join(argv.ASSOCIATIONS), "", "Unknown field", 1)
    assert site.entries().content() == before


def test_both_formats_of_one_moment_give_the_same_entries():
    def published(name):
        result = run("ldif", "--replay", RECORDINGS[name], "-c", RECORDINGS[name] / "site.yaml")
        return result.stderr, result.entries.content()

    assert published("slurm22.05-limits-format-1") == published("slurm22.05-limits")
