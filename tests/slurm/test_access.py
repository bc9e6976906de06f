"""Which VOs a partition admits."""

import pytest

from tests.slurm.changes import RELEASES, Site, figures, job

EVERYONE = ["atlas", "cms", "lhcb", "ops"]


def admitted(site, queue, **config):
    entries = site.entries(**config)
    rules = entries.ces[queue].all("AccessControlBaseRule")
    assert sorted(entries.views(queue)) == sorted(entries.shares(queue)) == [rule[3:] for rule in rules]
    return sorted(entries.views(queue))


@pytest.mark.parametrize("release", [*RELEASES, "slurm26.05-a-nodbd"])
def test_the_recorded_access_lists(cluster, release):
    site = cluster(release)
    assert {queue: admitted(site, queue) for queue in ("grid", "ops", "gpu", "long", "scavenger")} == {
        "grid": EVERYONE,
        "ops": ["ops"],
        "gpu": ["atlas", "cms"],
        "long": ["atlas", "cms", "lhcb"],
        "scavenger": EVERYONE,
    }


@pytest.mark.parametrize(
    ("fields", "vos"),
    [
        ({"RootOnly": "YES"}, []),
        ({"ReqResv": "YES"}, []),
        ({"AllowQos": "pilot"}, ["atlas", "cms"]),
        ({"AllowQos": None, "DenyQos": "normal,pilot"}, ["atlas"]),
        ({"AllowGroups": "cms,lhcb", "AllowAccounts": "atlas,cms"}, ["cms"]),
        ({"AllowAccounts": None, "DenyAccounts": "atlas,lhcb"}, ["cms", "ops"]),
        ({"AllowAccounts": "atlasprd"}, ["atlas"]),
    ],
)
def test_a_vo_must_pass_every_list(site, fields, vos):
    assert admitted(site.partition("scavenger", **fields), "scavenger") == vos


def test_a_partition_for_root_has_no_free_slots(site):
    assert site.partition("ops", RootOnly="YES").entries().ces["ops"]["FreeJobSlots"] == 0


@pytest.mark.parametrize(("release", "vos"), [("slurm20.11-a", []), ("slurm25.11-a", ["production"])])
def test_allowing_an_account_covers_its_children_in_later_releases(cluster, release, vos):
    assert admitted(cluster(release), "gpu", vos={"production": {"accounts": ["atlasprd"]}}) == vos


@pytest.mark.parametrize(("enforced", "vos"), [("associations", []), ("none", ["alice"])])
def test_a_vo_without_an_association_is_refused_if_slurm_demands_one(site, enforced, vos):
    site.setting(AccountingStorageEnforce=enforced)
    assert admitted(site, "scavenger", vos={"alice": {"groups": ["alice"]}}) == vos


def test_a_vo_known_only_from_its_jobs_group_is_admitted(tmp_path):
    site = Site("slurm26.05-a", tmp_path)
    site.manifest["people"] = {"primary_groups": {"cms001": "users"}}
    site.jobs(job(partition="gpu", user="cms001", group="higgs"))
    assert admitted(site, "gpu", vos={"physics": {"groups": ["higgs"]}}) == ["physics"]


def test_an_association_for_one_partition_opens_no_other(site):
    site.association("ops", "ops001", Partition="ops")
    assert (admitted(site, "ops"), admitted(site, "grid")) == (["ops"], ["atlas", "cms", "lhcb"])


def test_a_member_without_an_association_here_adds_no_free_slots(quiet):
    view = quiet.association("cms", "cms001", Partition="grid").entries().views("gpu")["cms"]
    assert figures(view, "FreeJobSlots", "MaxRunningJobs") == (1, 25)
