"""The site view: waits, access and subclusters, through what is published."""

import pytest

from glue_provider import model
from glue_provider.config import Config
from glue_provider.site.builder import survey
from tests.support.command import run
from tests.support.slurm import Slurm, nodes


def test_a_job_that_waits_in_another_partition_for_the_same_nodes_is_ahead(tmp_path):
    tiers = {"high": "wn[01-02] PriorityTier=10", "low": "wn[01-02]", "wider": "ALL", "top": "wn01 PriorityTier=20"}
    partitions = "".join(f"PartitionName={name} Nodes={rest}\n" for name, rest in tiers.items())
    with Slurm(nodes("wn", 3, "CPUs=4") + partitions) as slurm:
        slurm.run_job("atlas", "-p", "high", "-n1", "-w", "wn02")
        slurm.submit("atlas", "-p", "high", "-n8")
        entries = run("ldif", "-c", slurm.config(tmp_path)).entries
        slurm.run_job("cms", "-p", "wider")  # both do start at once
        slurm.run_job("cms", "-p", "top")
    at_once = {name for name in tiers if entries.views(name)["cms"]["EstimatedResponseTime"] == 0}
    assert at_once == {name for name in tiers if entries.ces[name]["EstimatedResponseTime"] == 0} == {"wider", "top"}


@pytest.mark.parametrize("name", ["torque-empty", "openpbs-empty"])
def test_a_vo_given_by_a_pattern_is_admitted_before_its_first_job(cluster, name):
    entries = cluster(name).entries(vos={"atlas.example.org": {"groups": ["atl*"]}, "other": {"groups": ["x*"]}})
    assert list(entries.views("long")) == ["atlas.example.org"]


def test_a_configured_subcluster_keeps_its_facts_when_memory_changes_a_little(cluster):
    slurm = cluster("slurm26.05-a").replace("scontrol -a -o -d show node", "RealMemory=256000", "RealMemory=258000")
    facts = {"24cpu-250gb": {"benchmarks": {"si00": 5000}, "software": ["CUDA"]}, "24cpu-500gb": {}}
    result = slurm.run("ldif", subclusters=facts, node_defaults={"software": ["CVMFS"], "benchmarks": {"si00": 1}})
    [fat] = [each for each in result.entries.of("GlueSubCluster") if each["SMPSize"] == 24]
    assert (fat["SubClusterName"], fat["SI00"], fat.all("RunTimeEnvironment")) == (
        "24cpu-250gb",
        5000,
        ["CVMFS", "CUDA"],
    )
    assert "no published node is in subclusters.24cpu-500gb" in result.stderr


@pytest.mark.parametrize(
    ("queues", "grid", "local"), [({}, 31, 29), ({"exclude": ["ops"]}, 31, 29), ({"include": ["ops"]}, 0, None)]
)
def test_local_slots_include_other_queues_jobs_or_are_left_out(cluster, queues, grid, local):
    [manager] = cluster("slurm26.05-a").entries(vos={"atlas": {}}, queues=queues).of("GLUE2Manager")
    assert (manager["GridJobs"], manager["LocalJobs"]) == (grid, local)


@pytest.mark.parametrize("rooms", [(3, 50, 6, 2, 9), (50, 9, 3), (2, 3, 6, 7, 50)])
def test_queues_that_differ_only_in_their_room_are_each_counted_right(rooms):
    """Three users may run two jobs each, in all queues together."""
    cap = model.Cap(model.Scope.USER, model.Measure(model.Counted.RUNNING, model.JOBS), 2, "server", "Max")
    capacity = model.Capacity(64, 64, 64, 64)
    queues = tuple(
        model.Queue(
            name=f"q{number}",
            accepts_jobs=True,
            starts_jobs=True,
            state_source="up",
            nodes={"wn": capacity},
            job=model.ReferenceJob([model.Place(["wn"], {model.CPUS: room}, {model.CPUS: 1})]),
            caps=(cap,),
        )
        for number, room in enumerate(rooms)
    )
    node = model.Node("wn", model.NodeState.UP, capacity, model.Hardware(64))
    members = tuple(model.Member(model.Owner(f"cms{number}", "cms")) for number in range(3))
    snapshot = model.Snapshot("pbs", "1", 0, queues, (node,), (), members=members)
    view = survey(snapshot, Config.from_mapping({"ce": {"host": "ce"}, "vos": {"cms": {}}}), 0).view
    assert [queue.vos["cms"].free_slots for queue in view.queues] == [min(room, 6) for room in rooms]
    assert [queue.offer.free_slots for queue in view.queues] == [min(room, 6) for room in rooms]


def test_a_limit_on_each_user_bounds_a_vo_by_the_users_that_the_configuration_names(cluster):
    named = {"cms": {"users": ["pool1", "pool2"]}, "ops": {"users": ["pool9*"]}}
    views = cluster("torque-empty").entries(vos=named).views("short")
    assert (views["cms"]["FreeJobSlots"], views["ops"]["FreeJobSlots"]) == (10, 5)
