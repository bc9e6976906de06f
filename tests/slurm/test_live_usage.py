"""A real controller with slurmdbd, for limits whose use only the controller knows."""

import re

import pytest

from tests.slurm.changes import with_job
from tests.slurm.live import fill, publish, publish_as, starts_now
from tests.support.command import run
from tests.support.services import wait_for
from tests.support.slurm import USERS, Slurm, nodes

SETTINGS = (
    "SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=1000\nPriorityType=priority/multifactor\nGresTypes=gpu\n"
    "AccountingStorageEnforce=safe,qos\nAccountingStorageTRES=gres/gpu\n"
    + nodes("wn", 4, "CPUs=8 RealMemory=64000 Gres=gpu:4")
    + nodes("spare", 1, "CPUs=8 RealMemory=6000000", network=2)
    + "PartitionName=grid Nodes=wn[01-04] DefaultTime=10 Default=YES\nPartitionName=spare Nodes=spare01\n"
)
RECORDS = [
    "add qos shared MaxTRESPerUser=gres/gpu=5",
    "add account atlas GrpTRES=mem=9000",
    "add account cms GrpTRESMins=mem=6000000",
    "add account ops QOS=shared",
    *(f"add user {user} Account={account}" for user, account in (("games", "atlas"), ("man", "cms"), ("lp", "ops"))),
]


@pytest.fixture(scope="module")
def slurm():
    with Slurm(SETTINGS, accounting=True) as slurm:
        slurm.account(*RECORDS)
        wait_for(lambda: "UserName=lp" in slurm("scontrol", "show", "assoc_mgr"), "the controller's copy")
        slurm.run_job("atlas", "--mem=5500")
        slurm.run_job("ops", "--gres=gpu:2")
        slurm.run_job("ops", "--gpus=1")
        slurm.submit("cms", "--begin=now+1day", "-N2", "--gres=gpu:3")
        yield slurm


def test_a_report_counts_the_gpus_of_each_vo(slurm, tmp_path):
    rows = run("report", "utilization", "--format", "json", "-c", slurm.config(tmp_path)).json
    assert {row["name"]: row["used_gpus"] for row in rows if row["name"] in USERS} == {"atlas": 0, "cms": 0, "ops": 3}


def test_a_recording_keeps_the_use_of_each_limit(slurm, tmp_path):
    config = slurm.config(tmp_path, queues=with_job("grid", gpus=1))
    assert run("record", "-c", config, tmp_path / "recording").status == 0
    result = run("ldif", "-c", config, "--replay", tmp_path / "recording")
    slots = {vo: view["FreeJobSlots"] for vo, view in result.entries.views("grid").items()}
    assert (result.stderr, slots) == ("", {"atlas": 3, "cms": 13, "ops": 2})


def test_what_is_left_of_a_budget_decides(slurm, tmp_path):
    def spent():
        text = slurm("scontrol", "-o", "show", "assoc_mgr", "flags=assoc", "accounts=cms")
        return int(re.search(r"GrpTRESMins=\S*?mem=\d+\((\d+)\)", text)[1])

    job = starts_now(slurm, "man", "-pspare", "-t1", "--mem=3000000")
    wait_for(lambda: slurm("squeue", "-h", "-j", job, "-o%M").strip() != "0:00", "a second of use")
    slurm("scancel", job)
    wait_for(spent, "the controller's count")
    slurm.account(f"modify account cms set GrpTRESMins=mem={spent() + 45000}")
    wait_for(lambda: "mem=6000000(" not in slurm("scontrol", "show", "assoc_mgr"), "the controller's copy")
    assert publish(slurm, tmp_path).entries.views("grid")["cms"]["FreeJobSlots"] == fill(slurm, ["man"]) == 4


def test_a_job_gets_its_users_default_account(slurm, tmp_path):
    slurm.account("add account spare", "add user games Account=spare")
    wait_for(lambda: "Account=spare UserName=games" in slurm("scontrol", "show", "assoc_mgr"), "the controller's copy")
    settled = {"overrides": {"grid": {"harmless_settings": ["DefaultAccount"]}}}
    assert publish(slurm, tmp_path, queues=settled).entries.views("grid")["atlas"]["FreeJobSlots"] > 20
    assert publish(slurm, tmp_path).entries.views("grid")["atlas"]["FreeJobSlots"] == fill(slurm, ["games"]) == 3


def test_use_that_private_data_hides_is_unknown(tmp_path):
    with Slurm(SETTINGS + "PrivateData=usage\n", accounting=True) as slurm:
        slurm.account(*RECORDS, "modify account atlas set GrpTRES=mem=-1", "modify user games set GrpTRES=mem=9000")
        wait_for(lambda: "mem=9000(" in slurm("scontrol", "show", "assoc_mgr", "users=games"), "the controller's copy")
        slurm.run_job("cms")
        slurm.run_job("atlas", "--mem=5500")
        assert publish_as("man", slurm, tmp_path).entries.views("grid")["atlas"]["FreeJobSlots"] is None
        assert publish(slurm, tmp_path).entries.views("grid")["atlas"]["FreeJobSlots"] == fill(slurm, ["games"]) == 3
