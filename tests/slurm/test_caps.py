"""What each cap leaves, and where its use comes from. Partition `ops` has one idle node, with room for 22 jobs.

Each job takes 1 CPU and 2000 MB for 60 minutes. The account ops has one user, ops001.
"""

import pytest

from tests.slurm.changes import ASSOCIATIONS, CACHED_ASSOCIATIONS, job, with_job

ROOM = 22
DEFAULT_ACCOUNTS = "sacctmgr -P show user format=User,DefaultAccount"


@pytest.fixture
def one_node(quiet, uncapped):
    quiet.node("wn001", Partitions="grid").node("wn002", Partitions="grid")
    quiet.node("fat01", Partitions="ops", State="IDLE", CPUAlloc=0, AllocMem=0)
    return quiet.partition("ops", DefaultTime="01:00:00", AllowGroups="ALL")


def view(site, vo="ops", **config):
    return site.entries(**config).views("ops")[vo]


def free_slots(site, vo="ops", **config):
    return view(site, vo, **config)["FreeJobSlots"]


def in_use(site, user="", partition="", **figures):
    """All that the controller shows: one association of the account ops, as in `GrpTRES="mem=N(4000)"`."""
    fields = " ".join(f"{name}={text}" for name, text in figures.items())
    return site.answer(
        CACHED_ASSOCIATIONS, f"ClusterName=alpha Account=ops UserName={user} Partition={partition} {fields}\n"
    )


def with_budget(site, minutes, spent, promised=0, user=""):
    site.association("ops", user, GrpTRESMins=f"cpu={minutes}")
    return in_use(site, user, GrpTRESMins=f"cpu={minutes}({spent})", GrpTRESRunMins=f"cpu=N({promised})")


def safe(site):
    return site.setting(AccountingStorageEnforce="associations,limits,qos,safe")


def with_association(site, account, partition="", max_jobs=""):
    """A further one of ops001."""
    return site.edit(
        ASSOCIATIONS, lambda text: f"{text}alpha|{account}|ops001|{partition}||1||||||{max_jobs}|||||normal|\n"
    )


def test_a_budget_stops_no_job_until_it_is_spent(one_node):
    assert free_slots(with_budget(one_node, 600, spent=599)) == ROOM


def test_a_budget_that_is_spent_stops_every_job(one_node):
    assert free_slots(with_budget(one_node, 600, spent=600)) == 0


def test_a_safe_budget_allows_the_jobs_that_can_run_to_their_end(one_node):
    assert free_slots(with_budget(safe(one_node), 700, spent=100)) == 600 // 60


def test_a_safe_budget_keeps_back_what_running_jobs_still_need(one_node):
    assert free_slots(with_budget(safe(one_node), 700, spent=100, promised=300)) == 300 // 60


def test_a_users_own_budget_is_used_by_their_own_association(one_node):
    assert free_slots(with_budget(safe(one_node), 700, spent=400, user="ops001")) == 300 // 60


def test_a_budget_whose_use_is_hidden_is_not_taken_as_unused(one_node):
    assert free_slots(one_node.association("ops", GrpTRESMins="cpu=600").fail(CACHED_ASSOCIATIONS)) is None


def test_a_budget_of_zero_stops_every_job_even_if_its_use_is_hidden(one_node):
    assert free_slots(one_node.association("ops", GrpTRESMins="cpu=0").fail(CACHED_ASSOCIATIONS)) == 0


def test_under_deny_on_limit_a_job_without_a_time_gets_all_the_running_minutes(one_node):
    one_node.partition("ops", DefaultTime="NONE").qos("normal", Flags="DenyOnLimit")
    one_node.association("ops", GrpTRESRunMins="cpu=80")
    assert free_slots(in_use(one_node, GrpTRESRunMins="cpu=80(0)")) == 1


def test_under_deny_on_limit_a_cap_refuses_a_request_for_memory_that_slurm_does_not_count(one_node):
    one_node.setting(SelectTypeParameters="CR_CORE").qos("normal", Flags="DenyOnLimit")
    result = view(in_use(one_node.association("ops", GrpTRES="mem=1000M"), GrpTRES="mem=1000(0)"))
    assert (result["FreeJobSlots"], result["EstimatedResponseTime"]) == (0, 24 * 3600)


def test_a_limit_factor_below_one_lowers_an_accounts_cap_on_cpus(one_node):
    assert free_slots(one_node.qos("normal", LimitFactor="0.5").association("ops", GrpTRES="cpu=10")) == 5


def test_a_users_cap_on_memory_is_used_as_the_controller_says(one_node):
    one_node.association("ops", "ops001", GrpTRES="mem=10000M")
    assert free_slots(in_use(one_node, "ops001", GrpTRES="mem=10000(4000)")) == 6000 // 2000


def test_an_association_for_one_partition_has_a_use_of_its_own(one_node):
    one_node.association("ops", "ops001", Partition="ops", GrpTRES="mem=10000M")
    assert free_slots(in_use(one_node, "ops001", "ops", GrpTRES="mem=10000(4000)")) == 6000 // 2000


def test_without_weights_billing_is_the_cpus_of_the_listed_jobs(one_node):
    one_node.association("ops", GrpTRES="billing=5").jobs(job(state="RUNNING", partition="grid", cpus=2))
    assert free_slots(one_node) == 5 - 2


def test_with_weights_billing_is_used_as_the_controller_says(one_node):
    one_node.partition("ops", TRESBillingWeights="CPU=2").association("ops", GrpTRES="billing=10")
    assert free_slots(in_use(one_node, GrpTRES="billing=10(4)")) == (10 - 4) // 2


def with_four_gpus(site):
    return site.node("fat01", Gres="gpu:a100:4", GresUsed="gpu:a100:0(IDX:N/A)")


def test_a_cap_on_gpus_is_used_as_the_controller_says(one_node):
    in_use(with_four_gpus(one_node).association("ops", GrpTRES="gres/gpu=3"), GrpTRES="gres/gpu=3(2)")
    assert free_slots(one_node, queues=with_job("ops", gpus=1)) == 3 - 2


def test_a_job_that_takes_a_whole_node_is_charged_its_gpus(one_node):
    with_four_gpus(one_node).setting(SelectType="select/linear").association("ops", GrpTRES="gres/gpu=5")
    assert free_slots(in_use(one_node, GrpTRES="gres/gpu=5(1)")) == 1
    assert free_slots(in_use(one_node, GrpTRES="gres/gpu=5(2)")) == 0


def test_a_relative_cap_is_a_percentage_of_the_partition(one_node):
    one_node.qos("pilot", Flags="Relative", GrpTRES="cpu=50", MaxJobsPU="")
    one_node.partition("ops", QoS="pilot", TRES="cpu=22,node=1")
    assert free_slots(one_node) == ROOM // 2


def test_a_cap_on_one_model_of_gpu_makes_a_gpu_jobs_free_slots_unknown(one_node):
    with_four_gpus(one_node).association("ops", GrpTRES="gres/gpu:a100=1")
    assert free_slots(one_node, queues=with_job("ops", gpus=1)) is None


def test_a_cap_on_a_resource_that_we_do_not_model_stops_no_job(one_node):
    assert free_slots(one_node.association("ops", GrpTRES="license/matlab=1")) == ROOM


def test_a_full_cap_on_nodes_leaves_the_rest_of_the_node_that_is_in_use(one_node):
    one_node.node("fat01", State="MIXED", CPUAlloc=1, AllocMem=2000).jobs(job(state="RUNNING", nodes="fat01"))
    assert free_slots(one_node.association("ops", GrpTRES="node=1")) == ROOM - 1


def test_a_cap_on_nodes_is_not_taken_as_unused_when_jobs_are_private(one_node):
    assert free_slots(one_node.association("ops", GrpTRES="node=1").setting(PrivateData="jobs")) is None


def test_a_cap_of_one_node_bounds_a_job_by_the_largest_node(one_node):
    one_node.node("wn002", Partitions="ops").association("ops", GrpTRES="node=1")
    assert view(one_node)["MaxSlotsPerJob"] == ROOM


def test_a_qos_cap_on_each_account_counts_once_for_each_account_of_a_vo(one_node):
    """The users of atlas are in the accounts atlas and atlasprd."""
    assert free_slots(one_node.qos("normal", MaxJobsPA=2), "atlas") == 2 * 2


def test_a_user_has_all_their_limits_at_once(one_node):
    assert free_slots(one_node.association("ops", "ops001", MaxJobs=4, GrpJobs=9, MaxSubmit=7)) == 4


def test_the_caps_of_the_default_qos_apply(one_node):
    one_node.qos("pilot", MaxJobsPU=4).association("ops", "ops001", QOS="normal,pilot", DefQOS="pilot")
    assert free_slots(one_node) == 4


def test_the_caps_of_a_qos_apply_where_only_limits_are_enforced(one_node):
    assert free_slots(one_node.setting(AccountingStorageEnforce="limits").qos("normal", MaxJobsPU=4)) == 4


def test_an_unreadable_cap_matters_only_where_limits_are_enforced(one_node):
    assert free_slots(one_node.association("ops", GrpJobs="many")) is None
    assert free_slots(one_node.setting(AccountingStorageEnforce="associations,qos")) == ROOM


def test_a_users_jobs_in_another_account_do_not_use_this_accounts_cap(one_node):
    with_association(one_node.association("ops", "ops001", MaxJobs=3), "cms", max_jobs=0)
    assert free_slots(one_node.jobs(job(state="RUNNING", account="cms"), job("2", "RUNNING"))) == 3 - 1


def test_only_the_default_account_of_a_user_adds_free_slots(one_node):
    with_association(one_node.association("ops", "ops001", MaxJobs=3), "cms", max_jobs=5)
    assert free_slots(one_node.answer(DEFAULT_ACCOUNTS, "User|Def Acct\nops001|ops\n")) == 3


def test_both_accounts_of_a_user_add_free_slots_if_the_gateway_names_the_account(one_node):
    with_association(one_node.association("ops", "ops001", MaxJobs=3), "cms", max_jobs=5)
    one_node.answer(DEFAULT_ACCOUNTS, "User|Def Acct\nops001|ops\n")
    assert free_slots(one_node, queues={"overrides": {"ops": {"harmless_settings": ["DefaultAccount"]}}}) == 3 + 5


def test_an_association_for_a_partition_replaces_the_general_one_there(one_node):
    with_association(one_node.association("ops", "ops001", MaxJobs=2), "ops", "ops", max_jobs=5)
    assert free_slots(one_node) == 5


def test_an_association_for_a_partition_counts_only_the_jobs_there(one_node):
    one_node.association("ops", "ops001", Partition="ops", MaxJobs=3)
    assert free_slots(one_node.jobs(job(state="RUNNING", partition="grid"), job("2", "RUNNING"))) == 3 - 1


def test_a_user_with_jobs_but_no_association_adds_no_free_slots(one_node):
    one_node.association("ops", MaxJobs=3).jobs(job(state="RUNNING", partition="grid", user="ops009"))
    assert free_slots(one_node) == 3


def test_a_member_without_jobs_is_found_by_their_unix_group(one_node):
    one_node.manifest["people"] = {"primary_groups": {"ops001": "ops"}, "members": {}}
    one_node.association("ops", "ops001", MaxJobs=2)
    assert free_slots(one_node, "monitoring", vos={"monitoring": {"groups": ["ops"]}}) == 2


def test_a_vo_known_only_from_a_job_has_the_limits_of_that_jobs_account(one_node):
    one_node.association("ops", GrpJobs=5, MaxWall="01:10:00").jobs(job(state="RUNNING", user="guest1", account="ops"))
    guest = view(one_node, "guest", vos={"guest": {}})
    assert (guest["FreeJobSlots"], guest["MaxObtainableWallClockTime"]) == (5 - 1, 70)


def with_max_job_count(site, version):
    return site.setting(SLURM_VERSION=version, MaxJobCount=5).jobs(job("1_[1-2]", partition="long"))


def test_from_25_05_jobs_can_reach_max_job_count(one_node):
    assert free_slots(with_max_job_count(one_node, "25.05.0")) == 5 - 2


def test_before_25_05_the_job_that_would_reach_max_job_count_is_refused(one_node):
    assert free_slots(with_max_job_count(one_node, "24.11.0")) == 4 - 2


def test_private_reservations_make_free_slots_unknown_unless_they_are_declared_harmless(one_node):
    one_node.setting(PrivateData="reservations").answer(
        "scontrol -o show reservation", "No reservations in the system\n"
    )
    assert free_slots(one_node) is None
    assert free_slots(one_node, queues={"overrides": {"ops": {"harmless_settings": ["reservations"]}}}) == ROOM


def test_a_declared_operator_counts_private_jobs_towards_a_cap(one_node):
    one_node.setting(PrivateData="jobs").association("ops", GrpJobs=5).jobs(job(state="RUNNING"))
    assert free_slots(one_node, batch={"sees_all_jobs": True}) == 5 - 1


def test_alloc_nodes_costs_nothing_only_if_it_names_the_gateway(one_node):
    assert free_slots(one_node.partition("ops", AllocNodes="gate"), ce={"host": "gate.example.org"}) == ROOM
    assert free_slots(one_node, ce={"host": "other.example.org"}) is None
