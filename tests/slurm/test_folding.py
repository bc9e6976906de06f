"""A site with very many kinds of job is tallied by VO. Only the response times may differ for it."""

import re

import pytest
import yaml

from glue_provider.backends.base import Request
from glue_provider.backends.slurm import BACKEND, listing
from glue_provider.model import Owner
from glue_provider.runner.replay import Replay
from tests.slurm.changes import ASSOCIATIONS, CACHED_ASSOCIATIONS, job, without_estimates
from tests.support.recordings import REFERENCE

CHANGES = {
    "as recorded": lambda site: site,
    "no accounting": lambda site: site.setting(AccountingStorageType="(null)", AccountingStorageEnforce="none"),
    "caps on each user of a partition": lambda site: site.qos("p_grid", MaxJobsPU=5, MaxTRESPU="cpu=12"),
    "caps on each account of a QOS": lambda site: site.qos("normal", MaxJobsPA=9, MaxSubmitPA=69),
    "caps on accounts": lambda site: site.association("atlas", GrpTRES="cpu=30").association("cms", GrpSubmit=68),
    "a cap on nodes, which are not listed": lambda site: site.association("ops", GrpTRES="node=1"),
    "a cap on nodes": lambda site: site.association("ops", GrpTRES="node=1").jobs_with_nodes(
        (job("1", "RUNNING"), "wn002"), (job("2", "RUNNING", "grid", "cms001"), "wn003"), (job("3"), "")
    ),
    "caps that each user has from their own association": lambda site: site.association(
        "atlas", "atlas001", GrpTRES="cpu=13"
    ).association("atlas", "atlas002", GrpTRES="cpu=13"),
    "a user with two accounts": lambda site: site.edit(
        ASSOCIATIONS, lambda text: text + "alpha|cms|lhcb001|||1||||||1|||||normal|\n"
    ),
    "an association for one partition": lambda site: site.edit(
        ASSOCIATIONS, lambda text: text + "alpha|cms|cms001|gpu||1||||||2|||||normal|\n"
    ),
}
VOS = {
    "as the reference site has them": yaml.safe_load((REFERENCE / "site.yaml").read_text())["vos"],
    "by group": {vo: {"groups": [vo]} for vo in ("atlas", "cms", "ops")},
    "by account": {vo: {"accounts": [f"{vo}*"]} for vo in ("atlas", "cms", "ops")},
    "by user, across accounts": {"first": {"users": ["*001"]}, "second": {"users": ["atlas002", "cms002"]}},
    "in all three ways": {"cms": {"groups": ["cms"]}, "prd": {"accounts": ["atlasprd"]}, "first": {"users": ["*001"]}},
}


@pytest.mark.parametrize("vos", VOS)
@pytest.mark.parametrize("change", CHANGES)
def test_counts_and_free_slots_are_the_same(site, change, vos, monkeypatch):
    CHANGES[change](site).partition("long", State="UP").partition("scavenger", State="UP", DefaultTime="10:00")
    whole = without_estimates(site.entries(vos=VOS[vos]))
    monkeypatch.setattr(listing, "MOST_KINDS", 0)
    assert without_estimates(site.entries(vos=VOS[vos])) == whole


@pytest.mark.parametrize("most_kinds", [0, listing.MOST_KINDS])
@pytest.mark.parametrize(
    ("holders", "hidden"),
    [([""], ".*"), (["ops001"], ".*"), (["", "ops001"], "UserName= "), (["", "ops001"], "UserName=ops001")],
)
def test_memory_whose_use_the_controller_hides_is_not_taken_as_unused(
    site, uncapped, monkeypatch, most_kinds, holders, hidden
):
    """PrivateData=usage leaves other people's rows out, and reports no error."""
    monkeypatch.setattr(listing, "MOST_KINDS", most_kinds)
    site.jobs(job("1", "RUNNING", user="cms001"), job("2", "RUNNING"))
    for user in holders:
        site.association("ops", user, GrpTRES="mem=90000M")
    assert site.entries().views("ops")["ops"]["FreeJobSlots"] > 0
    site.edit(CACHED_ASSOCIATIONS, lambda text: re.sub(f"ClusterName=alpha Account=ops {hidden}.*\n", "", text))
    assert site.entries().views("ops")["ops"]["FreeJobSlots"] is None


def test_the_number_of_tallies_does_not_grow_with_the_users(site, monkeypatch):
    monkeypatch.setattr(listing, "MOST_KINDS", 10)
    site.jobs(*(job(str(number), user=f"ops{number}") for number in range(500)))
    tallies = BACKEND.read(Replay(site.recording), Request(stand_in=lambda _: Owner(group="ops"))).jobs
    assert (len(tallies), sum(tally.jobs for tally in tallies)) == (11, 500)
