"""Status, limits and access lists."""

import pytest

from tests.pbs.server import counts, cpus, job

VOS = {"atlas", "cms", "lhcb", "ops"}


def free_slots(entries, queue):
    return {vo: view["FreeJobSlots"] for vo, view in entries.views(queue).items()}


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        (["enabled = False"], "Draining"),
        (["started = False"], "Queueing"),
        (["enabled", "started"], "Closed"),
        (["enabled", "started", "queue_type"], "Closed"),
        (["from_route_only = True"], "Draining"),
        (["max_running = 0"], "Queueing"),
        (["max_run = [o:PBS_ALL=0]"], "Queueing"),
    ],
)
def test_a_queue_that_is_not_fully_open_promises_no_start(either, settings, status):
    ce = either.queue("gpu", *settings).ce("gpu")
    assert ce["Status"] == status
    assert ce["EstimatedResponseTime"] > 0
    assert ce["FreeJobSlots"] == 0


@pytest.mark.parametrize("state", ["Active", "Idle"])
def test_no_queue_starts_jobs_while_scheduling_is_off(either, state):
    ces = either.set("scheduling = False", f"server_state = {state}").entries().ces
    assert {(ce["Status"], ce["FreeJobSlots"]) for ce in ces.values()} == {("Queueing", 0), ("Closed", 0)}


def test_a_job_that_asks_for_no_time_gets_the_queues_default_or_the_servers_within_the_ceiling(either):
    entries = either.entries()
    defaults = {name: ce["MaxWallClockTime"] for name, ce in entries.ces.items()}
    assert defaults == {"short": 60, "long": 2880, "gpu": 720, "drain": 720, "paused": 360, "closed": 10}
    share = entries.shares("short")["cms"]
    assert [share[key] for key in ("MaxWallTime", "DefaultWallTime", "MaxCPUTime")] == [7200, 3600, 5400]


@pytest.mark.parametrize(("text", "seconds"), [("00:30:00", 1800), ("soon", None)])
def test_the_shortest_wall_time(either, text, seconds):
    entries = either.queue("gpu", f"resources_min.walltime = {text}").entries()
    assert (entries.shares("gpu")["cms"]["MinWallTime"], entries.shares("long")["cms"]["MinWallTime"]) == (
        seconds,
        None,
    )


def test_a_default_is_no_limit(either):
    ce = either.set("resources_max.walltime").ce("paused")
    assert (ce["MaxWallClockTime"], ce["MaxObtainableWallClockTime"]) == (360, -1)


def test_without_a_default_a_job_gets_the_ceiling(either):
    assert either.set("resources_default.walltime").ce("drain")["MaxWallClockTime"] == 2160


@pytest.mark.parametrize(
    ("setting", "attribute", "value"),
    [
        ("resources_max.walltime = 3072:00:00", "MaxWallTime", 3072 * 3600),
        ("resources_max.cput = 90:30", "MaxCPUTime", 5430),
        ("resources_max.mem = 2147483648b", "MaxMainMemory", 2048),
        ("resources_max.mem = 3145728kb", "MaxMainMemory", 3072),
        ("resources_max.mem = 256mw", "MaxMainMemory", 2048),
        ("resources_max.vmem = 1tb", "MaxVirtualMemory", 1024 * 1024),
        ("resources_max.ncpus = 6", "MaxSlotsPerJob", 6),
        ("resources_max.procct = 7", "MaxSlotsPerJob", 7),
    ],
)
def test_a_queue_inherits_the_servers_times_and_sizes(openpbs, setting, attribute, value):
    assert openpbs.set(setting).entries().shares("gpu")["cms"][attribute] == value


def test_a_queues_own_size_limits_replace_smaller_ones_of_the_server(openpbs):
    share = openpbs.set("resources_max.mem = 1gb", "resources_max.ncpus = 2").entries().shares("long")["cms"]
    assert (share["MaxMainMemory"], share["MaxSlotsPerJob"]) == (65536, 32)


@pytest.mark.parametrize(
    "settings",
    [
        ["max_run = [o:PBS_ALL=6]", "max_run = [u:PBS_GENERIC=3]", "max_run = [p:other=1]"],
        ["max_run = [u:PBS_GENERIC=3]", "max_run = [o:PBS_ALL=6]", "max_run_soft = [o:PBS_ALL=1]"],
        ["max_run = [u:PBS_GENERIC=3],[o:PBS_\n\tALL=6]"],
        ["max_running = 6", "max_user_run = 3", "max_user_run_soft = 1"],
    ],
)
def test_every_entry_of_a_limit_is_read_in_either_style(openpbs, settings):
    entries = openpbs.queue("gpu", *settings).entries()
    assert (entries.ces["gpu"]["MaxRunningJobs"], entries.ces["gpu"]["FreeJobSlots"]) == (6, 5)
    assert entries.shares("gpu")["cms"]["MaxUserRunningJobs"] == 3
    assert free_slots(entries, "gpu") == {"cms": 3, "lhcb": 2}, "one user of each is admitted; lhcb001 runs a job"


@pytest.mark.parametrize("setting", ["max_running = 11", "max_run = [o:PBS_ALL=11]", "resources_available.ncpus = 38"])
def test_a_cap_on_the_server_bounds_free_slots_only(openpbs, setting):
    ce = openpbs.set(setting).ce("gpu")
    assert (ce["FreeJobSlots"], ce["MaxRunningJobs"]) == (2, -1)


@pytest.mark.parametrize("setting", ["max_queuable = 9", "max_queued = [o:PBS_ALL=9]"])
def test_running_held_and_suspended_jobs_count_towards_a_total(openpbs, setting):
    ce = openpbs.queue("long", setting).ce("long")
    assert (ce["MaxTotalJobs"], ce["FreeJobSlots"]) == (9, 2)


def test_completed_jobs_do_not_count_towards_a_total(torque):
    assert torque.queue("short", "max_queuable = 10").ce("short")["FreeJobSlots"] == 2


def test_a_group_has_its_own_limit_or_else_the_generic_one(openpbs):
    entries = openpbs.entries()
    assert {vo: view["MaxRunningJobs"] for vo, view in entries.views("long").items()} == {"atlas": 3, "cms": 10}
    assert {vo: share["MaxRunningJobs"] for vo, share in entries.shares("long").items()} == {"atlas": 3, "cms": 10}
    assert free_slots(entries, "long") == {"atlas": 0, "cms": 9}
    assert entries.views("long")["atlas"]["EstimatedResponseTime"] > 0


def test_a_groups_cpu_limit_bounds_its_free_slots(openpbs):
    assert free_slots(openpbs.queue("long", "max_run_res.ncpus = [g:cms=18]").entries(), "long")["cms"] == 2


def test_the_old_group_limit_holds_for_each_group(torque):
    assert free_slots(torque.queue("short", "max_group_run = 4").entries(), "short") == {
        **dict.fromkeys(VOS, 4),
        "cms": 0,  # it has three, and a waiting job takes the fourth
    }


def test_a_named_users_limit_is_theirs_alone(openpbs):
    openpbs.queue("gpu", "max_run = [u:PBS_GENERIC=2]", "max_run = [u:cms002=7]")
    assert free_slots(openpbs.entries(), "gpu") == {"cms": 7, "lhcb": 1}


def test_a_negative_priority_is_published_as_it_is(either):
    assert either.queue("gpu", "Priority = -20").ce("gpu")["Priority"] == -20


def test_an_access_list_counts_only_while_it_is_switched_on(either):
    entries = either.entries()
    admitted = {queue: set(entries.views(queue)) for queue in ("long", "gpu", "paused")}
    assert admitted == {"long": {"atlas", "cms"}, "gpu": {"cms", "lhcb"}, "paused": VOS}
    assert entries.ces["long"].all("AccessControlBaseRule") == ["VO:atlas", "VO:cms"]


@pytest.mark.parametrize(
    ("settings", "admitted"),
    [
        (["acl_groups = +atlas,-cms,lhcb"], {"atlas", "lhcb"}),
        (["acl_groups = +,-cms"], VOS - {"cms"}),
        (["acl_groups = -cms"], set()),
        (["acl_groups"], set()),
        (["acl_groups = atlas,\n\tlh\n\tcb"], {"atlas", "lhcb"}),
        (["acl_user_enable = True", "acl_users = +cms001@ce.example.org,-atlas001,ops001@*"], {"cms"}),
        (["acl_user_enable = True", "acl_users = -cms001,+"], {"atlas", "cms"}),
        (["acl_user_enable = True", "acl_users = ops001", "acl_logic_or = True"], {"atlas", "cms", "ops"}),
    ],
)
def test_signs_hosts_and_two_lists_decide_who_is_admitted(torque, settings, admitted):
    assert set(torque.queue("long", *settings).entries().views("long")) == admitted


def test_the_servers_list_of_users_holds_for_every_queue(either):
    entries = either.set("acl_user_enable = True", "acl_users = cms002").entries()
    assert {vo for queue in entries.ces for vo in entries.views(queue)} == {"cms"}


def test_a_routing_queue_is_published_only_by_name_and_with_the_servers_ceiling(either):
    either.add_jobs(job(90, "Q", queue="grid"))
    usual = either.entries().ces
    assert "grid" not in usual
    assert (usual["short"]["StateWaitingJobs"], usual["long"]["StateWaitingJobs"]) == (5, 1)
    ce = either.ce("grid", queues={"include": ["grid"]})
    assert (ce["MaxObtainableWallClockTime"], counts(ce)[1]) == (4320, 7)


def test_a_reservations_queue_is_published_only_by_name_and_with_its_own_nodes(openpbs):
    assert "R15" not in openpbs.entries().ces
    assert cpus(openpbs.ce("R15", queues={"include": ["R15"]})) == (8, 0)


def test_a_reservation_is_read_with_its_hosts_and_times(openpbs):
    openpbs.cluster.replace("pbs_rstat", "(wn04:ncpus=8)", "(gpu01[0]:ncpus=4+gpu01[1]:ncpus=2)+(wn04:ncpus=2)")
    (booked,) = openpbs.snapshot().reservations
    assert (booked.name, booked.active, booked.owners, booked.cpus) == ("R15", False, ("atlas001",), 8)
    assert (booked.nodes, booked.start, booked.end - booked.start) == (("gpu01", "wn04"), 1798387680, 4 * 3600)


@pytest.mark.parametrize(
    ("name", "sign"),
    [("R7", "acl_user_enable = True"), ("S8", "acl_group_enable = True"), ("M9", "resources_available.ncpus = 4")],
)
def test_a_name_like_a_reservations_hides_a_queue_only_with_a_further_sign(openpbs, name, sign):
    openpbs.add_queue(name, "queue_type = Execution").set("acl_user_enable = True", "acl_users = +")
    assert name in openpbs.entries().ces
    assert name not in openpbs.queue(name, sign).entries().ces


def test_without_pbs_rstat_there_is_a_warning_and_no_slot_on_a_node_that_has_a_reservation(openpbs):
    before = openpbs.queue("short", "max_run").entries().ces  # four waiting tasks then go first
    result = openpbs.cluster.answer("pbs_rstat", "", "Connection refused", 162).run("ldif")
    assert (result.status, set(result.entries.ces)) == (0, set(before))
    assert (before["short"]["FreeJobSlots"], result.entries.ces["short"]["FreeJobSlots"]) == (7, 1)
    assert "`pbs_rstat -f`" in result.stderr
