"""HTCondor is the judge: we read FreeJobSlots, then submit more jobs than that and count those that start."""

import pytest

from tests.htcondor.judge import judge
from tests.htcondor.live import free_slots, publish
from tests.htcondor.sites import idle_site
from tests.support.htcondor import DOMAIN, USERS, Pool, partitionable
from tests.support.services import wait_for

EXACT_QUOTAS = "CLAIM_PARTITIONABLE_LEFTOVERS = false\n"


@pytest.mark.parametrize("seed", [2, 3])  # the second has a usual job
def test_drawn_idle_pools(tmp_path, seed):
    site = idle_site(seed)
    assert judge(site, tmp_path).exact, site


def test_start_is_evaluated_for_each_vo(tmp_path):
    startds = {
        "cms": partitionable(3, 4096) + f'START = member(TARGET.Owner, {{"{USERS["cms"]}", "root"}})',
        "others": partitionable(2, 4096) + f'START = !regexp("^{USERS["ops"]}$", Owner) && RequestCpus < 2',
    }
    with Pool(startds) as pool:
        result = publish(pool, tmp_path)
        assert free_slots(result) == {"atlas": 2, "cms": 5, "lhcb": 2, "ops": 0}
        assert (result.entries.ces["condor"]["FreeJobSlots"], result.stderr) == (5, "")
        assert free_slots(publish(pool, tmp_path, job={"cpus": 2}))["atlas"] == 0
        assert pool.count_starts("ops", count=3) == 0
        assert pool.count_starts("atlas", count=3, at_least=2) == 2
        assert pool.count_starts("cms", count=4, at_least=3) == 3


def test_start_on_the_jobs_own_attributes_and_on_what_the_slot_has_left(tmp_path):
    startds = {
        "custom": partitionable(2, 1024) + 'START = TARGET.Flavour =?= "short"',
        "indirect": partitionable(4, 1024) + 'STARTD_ATTRS = Ok\nOk = TARGET.Owner =!= "games"\nSTART = Ok',
        "changing": partitionable(8, 1024) + "START = PartitionableSlot =!= true || NumDynamicSlots < 3",
    }
    with Pool(startds) as pool:
        result = publish(pool, tmp_path)
        assert free_slots(result) == {"atlas": 3, "cms": 4 + 3, "lhcb": 4 + 3, "ops": 4 + 3}
        assert "depends on the job's Flavour" in result.stderr
        for flavour, slots in (("short", 2 + 3), ("long", 3), ("undefined", 3)):
            told = publish(pool, tmp_path, htcondor={"job_attributes": {"flavour": flavour}})
            assert (free_slots(told)["atlas"], "Flavour" in told.stderr) == (slots, False)
        assert pool.count_starts("atlas", '+Flavour = "short"', count=8, at_least=5) == 5


def test_the_last_of_a_node_goes_to_a_job_that_fits_only_without_rounding(tmp_path):
    with Pool({"wn1": partitionable(8, 6100)}) as pool:
        assert free_slots(publish(pool, tmp_path, job={"memory_mb": 2000}))["ops"] == 3
        assert pool.count_starts("ops", "request_memory = 2000", count=5, at_least=3) == 3


def test_a_consumption_policy(tmp_path):
    policy = "CONSUMPTION_POLICY = true\nCONSUMPTION_MEMORY = quantize(target.RequestMemory, {1024})"
    with Pool({"wn1": partitionable(8, 3500) + policy}) as pool:
        assert free_slots(publish(pool, tmp_path))["ops"] == 3
        assert pool.count_starts("ops", count=5, at_least=3) == 3


def test_a_consumption_policy_starts_from_the_rounded_request(tmp_path):
    rules = "CONSUMPTION_POLICY = true\nMODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {1024})"
    with Pool({"wn1": partitionable(8, 3072)}, settings=rules) as pool:
        assert free_slots(publish(pool, tmp_path))["ops"] == 3
        assert pool.count_starts("ops", count=5, at_least=3) == 3


def test_each_schedd_has_its_own_limits(tmp_path):
    settings = "MAX_JOBS_RUNNING = 3\nMAX_JOBS_PER_OWNER = 4"
    with Pool({"wn1": partitionable(8, 8192)}, ("ce1", "ce2"), settings) as pool:
        pool.run_jobs("atlas", count=2, schedd="ce2")
        pool.submit("cms", "hold = true", count=3)
        assert free_slots(publish(pool, tmp_path))["ops"] == 1, "the gateway could use either schedd"
        own = free_slots(publish(pool, tmp_path, ce={"host": f"ce1.{DOMAIN}"}))
        assert (own["ops"], own["cms"]) == (3, 1)
        assert pool.count_starts("ops", count=4, at_least=3) == 3


def test_quotas_and_ceilings(tmp_path):
    quotas = "GROUP_NAMES = group_a, group_a.prod\nGROUP_QUOTA_group_a = 3\nGROUP_QUOTA_group_a.prod = 1\n"
    with Pool(
        {"wn1": partitionable(12, 8192)}, settings=EXACT_QUOTAS + quotas + "GROUP_ACCEPT_SURPLUS_group_a.prod = true"
    ) as pool:
        pool("condor_userprio", "-setceiling", f"{USERS['cms']}@{DOMAIN}", 2)
        group = "accounting_group = group_a.prod"
        pool.run_jobs("atlas", group)
        wait_for(lambda: free_slots(publish(pool, tmp_path))["ops"] == 11, "the negotiator")
        assert free_slots(publish(pool, tmp_path)) == {"atlas": 2, "cms": 2, "lhcb": 11, "ops": 11}
        assert pool.count_starts("atlas", group, count=4, at_least=2) == 2
        assert pool.count_starts("cms", count=4, at_least=2) == 2
        wait_for(lambda: free_slots(publish(pool, tmp_path))["ops"] == 7, "the slots")
        result = publish(pool, tmp_path)
        assert free_slots(result) == {"atlas": 0, "cms": 0, "lhcb": 7, "ops": 7}
        assert result.entries.views("condor")["ops"]["EstimatedResponseTime"] == 0
