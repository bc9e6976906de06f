"""A setting that could stop jobs, and that we do not count, costs the free slots until the admin settles it."""

import pytest

from tests.slurm.changes import CACHED_ASSOCIATIONS, CONFIG, figures

pytestmark = pytest.mark.usefixtures("uncapped")

DOUBTFUL = {
    "JobSubmitPlugins": lambda site: site.setting(JobSubmitPlugins="lua"),
    "CliFilterPlugins": lambda site: site.setting(CliFilterPlugins="cli_filter/lua"),
    "SelectType": lambda site: site.setting(SelectType="select/quantum"),
    "SelectTypeParameters": lambda site: site.setting(SelectTypeParameters="CR_CORE_MEMORY,CR_BOARD"),
    "AccountingStorageEnforce": lambda site: site.setting(AccountingStorageEnforce="associations,limits,wckeys"),
    "MCSParameters": lambda site: site.setting(MCSPlugin="mcs/group", MCSParameters="enforced,select:atlas|cms"),
    "MaxJobsPerRack": lambda site: site.replace(CONFIG, "MaxJobId", "MaxJobsPerRack = 2\nMaxJobId"),
    "AllocNodes": lambda site: site.partition("ops", AllocNodes="login[1-2]"),
    "MaxJobsPerNode": lambda site: site.partition("ops", MaxJobsPerNode=1),
    "LLN": lambda site: site.partition("ops", LLN="YES").qos("normal", GrpTRES="node=2"),
    "EnforceUsageThreshold": lambda site: site.qos("normal", Flags="EnforceUsageThreshold"),
    "FlagOfTheFuture": lambda site: site.qos("normal", Flags="NoDecay,FlagOfTheFuture"),
    "GrpTRESMins": lambda site: site.association("ops", GrpTRESMins="cpu=9000").fail(CACHED_ASSOCIATIONS),
    "GrpWall": lambda site: site.association("ops", GrpWall="a while"),
}
HARMLESS = {
    "a plugin that only logs": lambda site: site.setting(JobSubmitPlugins="logging"),
    "the gateway as a submit host": lambda site: site.partition("ops", AllocNodes="login1,ce[01-02]"),
    "a new limit that is off": lambda site: site.partition("ops", MaxJobsPerNode="UNLIMITED"),
    "a new key that is no limit": lambda site: site.partition("ops", Colour="green"),
    "a limit on licences": lambda site: site.qos("normal", GrpTRES="license/matlab=0"),
    "a limit on a GPU model": lambda site: site.qos("normal", GrpTRES="gres/gpu:t4=1"),
}


@pytest.mark.parametrize("setting", DOUBTFUL)
def test_a_doubt_costs_the_figure_and_names_its_remedy(quiet, setting):
    result = DOUBTFUL[setting](quiet).run("ldif")
    view = result.entries.views("ops")["ops"]
    assert view["FreeJobSlots"] is None
    assert view["EstimatedResponseTime"] > 0
    assert setting in result.stderr
    assert "harmless_settings" in result.stderr
    settled = quiet.entries(queues={"overrides": {"ops": {"harmless_settings": [setting]}}})
    assert settled.views("ops")["ops"]["FreeJobSlots"] == 8


@pytest.mark.parametrize("change", HARMLESS)
def test_other_settings_cost_nothing(quiet, change):
    result = HARMLESS[change](quiet).run("ldif", ce={"host": "ce01.example.org"})
    assert (result.stderr, *figures(result.entries.ces["ops"], "FreeJobSlots", "EstimatedResponseTime")) == ("", 8, 0)


def test_a_doubt_on_one_node_costs_that_node(quiet):
    result = quiet.node("wn002", RestrictedCoresPerGPU="2(0-3)").run("ldif")
    assert result.entries.ces["ops"]["FreeJobSlots"] == 6
    assert "RestrictedCoresPerGPU" in result.stderr
