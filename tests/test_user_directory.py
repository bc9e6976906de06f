"""When the user database loses people, a figure is right, or it is left out."""

import json
import shutil

import pytest

from glue_provider.runner.known_people import REMEMBERED_SECONDS, KnownPeople, KnownUser
from tests.support.command import run_process
from tests.support.recordings import write_config
from tests.support.slurm import Slurm, nodes
from tests.support.user_database import UserDatabase

VOS = ("atlas", "cms", "lhcb", "ops")
EVERYONE = [""]
FIGURES = ("StateRunningJobs", "StateTotalJobs", "FreeJobSlots")
ON_EACH_SCHEDULER = ["openpbs-a", "torque-manager", "volclava-a", "htcondor-a", "slurm26.05-a"]


class Site:
    def __init__(self, recorded, folder, vos=VOS):
        self.recorded, self.folder = recorded, folder
        self.database = UserDatabase.of_pools(folder, *VOS)
        self.vos = {vo: {"groups": [vo]} for vo in vos}
        recorded.manifest.pop("people", None)  # a replay then asks the system
        (recorded.recording / "commands.json").write_text(json.dumps(recorded.manifest))

    def publish(self):
        config = write_config(self.folder, vos=self.vos, state_dir=self.folder / "state")
        result = run_process("ldif", "--replay", self.recorded.recording, "-c", config, env=self.database.env)
        assert result.status == 0, result.stderr
        return result


def figures(result):
    entries = result.entries
    offers = {(queue, vo): view for queue in entries.ces for vo, view in entries.views(queue).items()}
    offers.update({(queue, None): ce for queue, ce in entries.ces.items()})
    return {(*place, name): offer[name] for place, offer in offers.items() for name in FIGURES}


def assert_nothing_is_wrong(result, truth):
    """The same views; their job counts right or left out, and their free slots never higher."""
    found = figures(result)
    assert found.keys() == truth.keys()
    for key, value in found.items():
        is_lower = key[-1] == "FreeJobSlots" and value is not None and value <= (truth[key] or 0)
        assert value in (None, truth[key]) or is_lower, key


@pytest.mark.parametrize(
    "loss",
    [
        {"users": EVERYONE, "groups": EVERYONE},
        {"users": EVERYONE},
        {"groups": EVERYONE},
        {"users": ["atlas"], "groups": ["atlas"]},
    ],
    ids=["all", "users", "groups", "one VO"],
)
@pytest.mark.parametrize("name", ON_EACH_SCHEDULER)
def test_a_directory_that_is_down_gives_no_wrong_figure(cluster, tmp_path, name, loss):
    site = Site(cluster(name), tmp_path)
    truth = figures(site.publish())
    site.database.lose(**loss)
    for _ in range(2):
        result = site.publish()
        assert_nothing_is_wrong(result, truth)
        assert "warning: the user database no longer has the accounts or groups of atlas" in result.stderr
    site.database.lose()
    assert figures(site.publish()) == truth


@pytest.mark.parametrize("name", ON_EACH_SCHEDULER)
def test_the_jobs_of_a_deleted_account_still_count_and_nothing_is_left_out(cluster, tmp_path, name):
    site = Site(cluster(name), tmp_path)
    truth = figures(site.publish())
    site.database.lose(users=["atlas001"])
    result = site.publish()
    assert_nothing_is_wrong(result, truth)
    assert [key for key, value in figures(result).items() if value is None and truth[key] is not None] == []


def test_a_retired_vo_costs_the_others_nothing_and_is_gone_once_it_is_removed(cluster, tmp_path):
    site = Site(cluster("openpbs-a"), tmp_path)
    truth = figures(site.publish())
    site.database.lose(users=["lhcb"], groups=["lhcb"])
    found = figures(site.publish())
    assert {key: found[key] for key in found if key[1] == "cms"} == {
        key: truth[key] for key in truth if key[1] == "cms"
    }
    del site.vos["lhcb"]
    assert "accounts or groups of" not in site.publish().stderr


@pytest.mark.parametrize("name", ["openpbs-a", "volclava-a"])
def test_one_local_account_of_each_vo_does_not_hide_the_outage(cluster, tmp_path, name):
    site = Site(cluster(name), tmp_path)
    site.database = UserDatabase.of_pools(tmp_path, *VOS, local="sgm")
    truth = figures(site.publish())
    site.database.lose(users=VOS)
    for _ in range(2):
        result = site.publish()
        assert_nothing_is_wrong(result, truth)
        assert "no longer has the accounts or groups of atlas" in result.stderr


def test_deleting_the_only_member_of_a_vo_does_not_lift_their_limit(cluster, tmp_path):
    site = Site(cluster("slurm26.05-a"), tmp_path)
    truth = figures(site.publish())
    site.database.lose(users=["ops001"])
    assert_nothing_is_wrong(site.publish(), truth)


def test_an_idle_vo_keeps_its_figures_beside_the_jobs_of_strangers(cluster, tmp_path):
    site = Site(cluster("volclava-a"), tmp_path)
    site.database = UserDatabase.of_pools(tmp_path, "cms", "belle")
    site.vos = {"cms": {"groups": ["cms"]}, "belle": {"groups": ["belle*"]}}
    assert "user database" not in site.publish().stderr


@pytest.mark.parametrize("groups", [EVERYONE, []])
@pytest.mark.parametrize("name", ["volclava-a", "htcondor-a"])
def test_without_an_earlier_run_jobs_of_unknown_owners_are_not_taken_for_local_ones(cluster, tmp_path, name, groups):
    site = Site(cluster(name), tmp_path)
    site.database.lose(users=EVERYONE, groups=groups)
    result = site.publish()
    assert {view["StateRunningJobs"] for view in result.entries.of("GlueVOView")} == {None}
    assert "does not have the owners of some jobs" in result.stderr


def test_a_queue_keeps_its_vos_when_the_group_on_its_access_list_is_lost(cluster, tmp_path):
    slurm = cluster("slurm26.05-a").replace("scontrol -a -o show partition", "AllowGroups=ALL", "AllowGroups=ops")
    site = Site(slurm, tmp_path, vos=["atlas", "cms"])
    site.database.further_members["ops"] = ["atlas001"]
    site.database.lose()
    truth = figures(site.publish())
    assert ("grid", "atlas", "FreeJobSlots") in truth
    site.database.lose(groups=["ops"])
    result = site.publish()
    assert_nothing_is_wrong(result, truth)
    assert "no longer has the group ops" in result.stderr


def test_the_state_names_no_user_whom_the_database_has(cluster, tmp_path):
    Site(cluster("volclava-a"), tmp_path).publish()
    [state] = (tmp_path / "state").iterdir()
    assert "atlas001" not in state.read_text()


def test_people_are_forgotten_a_week_after_they_were_last_found():
    known = KnownPeople({"old": KnownUser("a", 0), "new": KnownUser("a", 10)})
    assert list(known.updated(KnownPeople(), REMEMBERED_SECONDS).users) == ["new"]


@pytest.mark.parametrize("members", [{"groups": ["games"]}, {"users": ["games"]}])
@pytest.mark.parametrize("has_state", [True, False])
def test_on_a_live_slurm(tmp_path, members, has_state):
    database = UserDatabase(tmp_path, {"games": (60, {"games": 5})})
    with Slurm(nodes("wn", 1, "CPUs=8") + "PartitionName=grid Nodes=ALL Default=YES\n") as slurm:
        for _ in range(3):
            slurm.run_job("atlas")
        config = slurm.config(tmp_path, vos={"atlas": members}, batch={"env": {**slurm.env, **database.env}})
        good = run_process("ldif", "-c", config, env=database.env)
        if not has_state:
            shutil.rmtree(tmp_path / "state")
        database.lose(users=EVERYONE, groups=EVERYONE)
        result = run_process("ldif", "-c", config, env=database.env)
    assert (good.stderr, good.entries.views("grid")["atlas"]["StateRunningJobs"]) == ("", 3)
    running = 3 if has_state and "groups" in members else None
    assert result.entries.views("grid")["atlas"]["StateRunningJobs"] == running, result.stderr
    assert (result.entries.ces["grid"]["StateRunningJobs"], "the user database" in result.stderr) == (3, True)
