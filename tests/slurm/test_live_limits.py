"""A real controller with slurmdbd. Each published limit is held against what Slurm starts and refuses."""

import re

import pytest

from tests.slurm.changes import figures
from tests.slurm.live import fill, listed, publish, publish_as, starts_now
from tests.support.command import run
from tests.support.services import stop, wait_for
from tests.support.slurm import USERS, Slurm, nodes

WALL = "MaxObtainableWallClockTime"
PEOPLE = {**USERS, "lhcb": "mail", "alice": "news", "banned": "uucp", "stranger": "proxy"}
ALL_VOS = {vo: {"groups": [user]} for vo, user in PEOPLE.items()}
RECORDS = """\
add qos p_timed MaxWall=100
add qos p_counted GrpJobs=5 MaxJobsPerUser=3
add qos p_stopped MaxTRESPerUser=cpu=0
add qos brief MaxWall=50
add qos over MaxWall=900 Flags=OverPartQOS,PartitionTimeLimit
add qos minutes MaxTRESMinsPerJob=cpu=45 MaxTRESPerJob=cpu=3
add account lhc GrpTRES=cpu=60
add account atlas Parent=lhc MaxWall=30 QOS=brief
add account cms Parent=lhc MaxWall=30 MaxJobs=40
add account ops QOS=normal,over DefaultQOS=over
add account lhcb QOS=minutes
add account alice GrpJobs=2 MaxJobs=2
add account banned MaxSubmitJobs=0
"""
PARTITIONS = {
    "timed": "MaxTime=600 QOS=p_timed",
    "counted": "QOS=p_counted",
    "stopped": "QOS=p_stopped",
    "picky": "AllowQos=normal DenyAccounts=cms",
    "parent": "AllowAccounts=lhc,ops",
}


@pytest.fixture(scope="module")
def slurm():
    # The others come later, since a partition's QOS must exist first.
    settings = "PrivateData=jobs\nPartitionName=plain Nodes=ALL MaxTime=600\n"
    with Slurm(nodes("wn", 8, "CPUs=16 RealMemory=64000") + settings, accounting=True) as slurm:
        users = "".join(f"add user {user} Account={vo}\n" for vo, user in PEOPLE.items() if vo != "stranger")
        slurm.account(*(RECORDS + users).splitlines())
        wait_for(lambda: "UserName=uucp" in slurm("scontrol", "show", "assoc_mgr"), "the controller's copy")
        for name, keys in PARTITIONS.items():
            slurm("scontrol", "create", f"PartitionName={name}", "Nodes=wn[01-08]", *keys.split())
        yield slurm


@pytest.fixture
def entries(slurm, tmp_path):
    return lambda: publish(slurm, tmp_path, vos=ALL_VOS).entries


def test_a_partition_admits_the_vos_whose_jobs_slurm_takes(slurm, entries):
    published = entries()
    for partition in ("picky", "parent", "stopped"):
        views = published.views(partition)
        offered = {vo for vo, view in views.items() if view["Status"] == "Production"}
        options = {"ops": ["-q", "normal"]}  # its default QOS is not one that `picky` takes
        taken = {
            vo for vo, user in PEOPLE.items() if starts_now(slurm, user, "-p", partition, "-t20", *options.get(vo, []))
        }
        assert offered == taken, partition
    assert "stranger" not in published.views("plain")
    assert published.views("plain")["banned"]["Status"] == "Draining"


@pytest.mark.parametrize(
    ("partition", "vo", "minutes"),
    [("timed", "atlas", 100), ("plain", "atlas", 50), ("plain", "cms", 30), ("timed", "ops", 900)],
    ids=["partition QOS", "job QOS", "association", "QOS over the partition"],
)
def test_the_wall_time_is_the_longest_that_starts_and_what_a_job_gets(slurm, entries, partition, vo, minutes):
    view = entries().views(partition)[vo]
    assert view[WALL] == minutes
    assert starts_now(slurm, PEOPLE[vo], "-p", partition, "-t", str(minutes))
    assert not starts_now(slurm, PEOPLE[vo], "-p", partition, "-t", str(minutes + 1))
    given = listed(slurm, starts_now(slurm, PEOPLE[vo], "-p", partition), "%l").split(":")
    assert view["MaxWallClockTime"] == sum(int(part) * unit for part, unit in zip(given[-2::-1], (1, 60)))


def test_cpu_minutes_bound_the_wall_time_and_cpus_the_size(slurm, entries):
    assert figures(entries().views("plain")["lhcb"], WALL, "MaxObtainableCPUTime", "MaxSlotsPerJob") == (45, 45, 3)
    assert [bool(starts_now(slurm, "mail", "-pplain", f"-t{minutes}")) for minutes in (45, 46)] == [True, False]
    assert [bool(starts_now(slurm, "mail", "-pplain", "-t15", f"-n{cpus}")) for cpus in (3, 4)] == [True, False]


def test_a_partitions_qos_overrides_the_caps_of_user_and_account(slurm, entries):
    assert entries().views("counted")["alice"]["FreeJobSlots"] == fill(slurm, ["news"], "-pcounted") == 3
    assert entries().views("plain")["alice"]["FreeJobSlots"] == fill(slurm, ["news"], "-pplain") == 0
    assert entries().views("counted")["cms"]["FreeJobSlots"] == fill(slurm, ["man"], "-pcounted") == 2
    assert figures(entries().ces["counted"], "FreeJobSlots", "MaxRunningJobs") == (0, 5)


@pytest.mark.parametrize(
    ("partition", "vo", "attribute", "words"),
    [
        ("counted", "cms", "FreeJobSlots", "QOS p_counted has 5 of GrpJobs=5 running"),
        ("plain", "alice", "FreeJobSlots", "of GrpJobs=2 running"),
        ("plain", "lhcb", "FreeJobSlots", "QOS minutes has MaxTRESMins cpu=45"),
        ("timed", "atlas", WALL, "QOS p_timed MaxWall"),
        ("stopped", "atlas", "Status", "QOS p_stopped MaxTRESPU cpu"),
        ("picky", "cms", "AccessControlBaseRule", "DenyAccounts=cms"),
    ],
)
def test_explain_names_the_limit_that_was_set(slurm, tmp_path, partition, vo, attribute, words):
    fill(slurm, ["news", "man"], "-pcounted")
    rows = run("explain", partition, "--vo", vo, "--format", "json", "-c", slurm.config(tmp_path, vos=ALL_VOS)).json
    [row] = [row for row in rows if row["attribute"].endswith(attribute)]
    assert words in " ".join(row["because"])


def test_a_parent_accounts_cap_is_shared_by_its_children(slurm, entries):
    assert starts_now(slurm, "games", "-pplain", "-n45")
    slots = entries().views("plain")["cms"]["FreeJobSlots"]
    assert 0 < slots == fill(slurm, ["man"], "-pplain") <= 15
    assert entries().views("plain")["atlas"]["FreeJobSlots"] == 0


def test_a_run_asks_for_nothing_that_no_limit_needs(slurm, tmp_path):
    """Before 24.05, a second squeue gives the nodes that the running jobs exclude."""
    starts_now(slurm, "games", "-pplain")  # it is refused if the jobs of other tests have used up the limit
    log = run("ldif", "--verbose", "-c", slurm.config(tmp_path)).stderr
    assert sorted(re.findall(r"ran (?!getent)(\w+)", log)) == ["sacctmgr"] * 2 + ["scontrol"] * 4 + ["squeue"] * 2
    assert "%j" not in log


def test_a_coordinator_sees_only_some_jobs_and_an_operator_all(slurm, tmp_path):
    for vo in ("atlas", "cms"):
        slurm.submit(vo, "-ptimed", "--begin=now+1day")

    def seen():
        return slurm("squeue", "-h", "-ptimed", "-tPD", "-o%u", user="backup").split()

    slurm("sacctmgr", "-i", "add", "user", "backup", "Account=atlas")
    slurm("sacctmgr", "-i", "add", "coordinator", "Account=atlas", "Names=backup")
    wait_for(lambda: seen() == ["games"], "the coordinator's view")
    assert publish_as("backup", slurm, tmp_path).entries.ces["timed"]["StateWaitingJobs"] == 444444
    slurm("sacctmgr", "-i", "modify", "user", "backup", "set", "AdminLevel=Operator")
    wait_for(lambda: len(seen()) == 2, "the operator's view")
    assert publish_as("backup", slurm, tmp_path, sees_all_jobs=True).entries.ces["timed"]["StateWaitingJobs"] == 2


def test_limits_outlive_slurmdbd(slurm, tmp_path):
    def policies(result):
        return {
            (queue, vo): figures(view, "Status", WALL, "MaxRunningJobs", "MaxSlotsPerJob", "FreeJobSlots")
            for queue in result.entries.ces
            for vo, view in result.entries.views(queue).items()
        }

    before = policies(publish(slurm, tmp_path, vos=ALL_VOS))
    stop(slurm.slurmdbd)
    try:
        result = publish(slurm, tmp_path, vos=ALL_VOS)
        fresh = publish(slurm, tmp_path, vos=ALL_VOS, state_dir=tmp_path / "no-state")
    finally:
        slurm.start_slurmdbd()
    assert "limits come from the controller's copy" in result.stderr
    assert policies(result) == before
    assert [policies(fresh)[queue, "cms"] for queue in ("plain", "timed")] == [
        before["plain", "cms"],
        before["timed", "cms"],
    ]


def test_a_cap_on_an_accounts_cpus_allows_one_job_whole_cores_and_their_memory(tmp_path):
    settings = (
        "SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=100\nPartitionName=plain Nodes=ALL MaxMemPerCPU=1000\n"
    )
    with Slurm(nodes("wn", 1, "CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000") + settings, accounting=True) as own:
        own.account("add account lhcb GrpTRES=cpu=5", "add user mail Account=lhcb")
        wait_for(lambda: "UserName=mail" in own("scontrol", "show", "assoc_mgr"), "the controller's copy")
        share = publish(own, tmp_path, vos={"lhcb": {"accounts": ["lhcb"]}}).entries.shares("plain")["lhcb"]
        assert figures(share, "MaxSlotsPerJob", "MaxMainMemory") == (4, 4000)
        assert not starts_now(own, "mail", "-pplain", "-c5")
        assert not starts_now(own, "mail", "-pplain", "--mem=4001")
        assert listed(own, starts_now(own, "mail", "-pplain", "--mem=4000"), "%C") == "4"


def test_other_kinds_of_node_in_another_partition_do_not_matter_under_a_limit_on_nodes(tmp_path):
    settings = nodes("wn", 2, "CPUs=4") + nodes("big", 1, "CPUs=8", network=2)
    settings += "PartitionName=grid Nodes=wn[01-02] Default=YES\nPartitionName=all Nodes=ALL\n"
    with Slurm(settings, accounting=True) as slurm:
        slurm.account("add account atlas GrpTRES=node=1", "add user games Account=atlas")
        wait_for(lambda: "games" in slurm("scontrol", "show", "assoc_mgr", "users=games"), "the controller's copy")
        slurm.run_job("atlas")
        assert publish(slurm, tmp_path).entries.views("grid")["atlas"]["FreeJobSlots"] == fill(slurm, ["games"]) == 3


def test_a_limit_on_cpus_is_spent_on_the_nodes_in_the_order_of_their_weights(tmp_path):
    settings = "SelectTypeParameters=CR_Core\n" + nodes("first", 1, "CPUs=1 Weight=1")
    settings += nodes("dear", 1, "Sockets=1 CoresPerSocket=2 ThreadsPerCore=2 Weight=2", network=2)
    settings += nodes("last", 1, "CPUs=4 Weight=3", network=3) + "PartitionName=grid Nodes=ALL Default=YES\n"
    with Slurm(settings, accounting=True) as slurm:
        slurm.account("add account atlas GrpTRES=cpu=5", "add user games Account=atlas")
        wait_for(lambda: "games" in slurm("scontrol", "show", "assoc_mgr", "users=games"), "the controller's copy")
        assert publish(slurm, tmp_path).entries.views("grid")["atlas"]["FreeJobSlots"] == fill(slurm, ["games"]) == 3
