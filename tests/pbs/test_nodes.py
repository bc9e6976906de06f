"""Hosts, their free CPUs, and the queues that they serve."""

import pytest

from tests.pbs.server import cpus


def hosts_of(server, queue):
    (found,) = (each for each in server.snapshot().queues if each.name == queue)
    return {name.removesuffix(".example.org") for name in found.nodes}


@pytest.mark.parametrize(
    "state",
    [
        "job-busy", "job-exclusive", "job-sharing", "busy", "resv-exclusive", "reserve", "offline", "down",
        "down,offline", "free,offline", "state-unknown,down", "Stale", "maintenance", "provisioning", "sleep",
        "unresolvable", "<various>", "hibernating", "free,hibernating", "",
    ],
)  # fmt: skip
def test_only_a_free_node_has_free_cpus(either, state):
    ce = either.node("wn03" if either.is_torque else "wn04", f"state = {state}").ce("drain")
    assert (*cpus(ce), ce["FreeJobSlots"]) == (8, 0, 0)


@pytest.mark.parametrize(("state", "status"), [("job-exclusive", "Production"), ("offline", "Queueing")])
def test_a_full_node_is_in_service_and_an_offline_one_is_not(torque, state, status):
    assert torque.node("gpu01", f"state = {state}").ce("gpu")["Status"] == status


def test_a_node_that_is_powered_down_is_not_free(torque):
    assert cpus(torque.node("gpu01", "power_state = Hibernate").ce("gpu")) == (12, 0)


def test_a_node_that_takes_one_job_at_a_time_is_full_with_one(openpbs):
    assert cpus(openpbs.node("wn04", "sharing = force_excl").ce("drain")) == (8, 0)


@pytest.mark.parametrize(("assigned", "free"), [(7, 1), (12, 0)])
def test_assigned_cpus_are_not_free_even_without_jobs_as_in_a_running_reservation(openpbs, assigned, free):
    assert cpus(openpbs.node("wn04", "jobs", f"resources_assigned.ncpus = {assigned}").ce("drain")) == (8, free)


def test_openpbs_offers_the_cpus_that_it_is_told_to_whatever_the_hardware(openpbs):
    assert cpus(openpbs.node("wn04", "pcpus = 4", "resources_available.ncpus = 6").ce("drain")) == (6, 4)


@pytest.mark.parametrize(("slots", "expected"), [(16, (12, 10, 16, 14)), (6, (6, 4, 6, 4))])
def test_torques_slots_can_be_more_or_fewer_than_its_cpus(torque, slots, expected):
    torque.queue("short", "started = False").queue("long", "started = False")  # their jobs would go first
    ce = torque.node("gpu01", f"np = {slots}").ce("gpu")
    assert (*cpus(ce), ce["AssignedJobSlots"], ce["FreeJobSlots"]) == expected


@pytest.mark.parametrize(
    ("jobs", "used"),
    [("2/3.s,0-1,3-4/4.s", 5), ("0/3.s, 1/3.s, 2/7[2].s1", 3), ("0,2,4/3,1/4", 4), ("0-11/3.s-1.example.org", 12)],
)
def test_slots_in_use_are_counted_through_ranges(torque, jobs, used):
    assert cpus(torque.node("gpu01", f"jobs = {jobs}").ce("gpu")) == (12, 12 - used)


def test_vnodes_are_one_host_with_their_gpus(openpbs):
    entries = openpbs.entries()
    assert [name for name in entries.hosts if "gpu" in name] == ["gpu01"]
    assert entries.hosts["gpu01"]["UniqueID"] == "gpu01.example.org"
    assert ["GPUs=4", "FreeGPUs=3"] in [each.all("OtherInfo") for each in entries.of("GLUE2ExecutionEnvironment")]


def test_gpus_in_use_come_from_the_vnodes_or_from_torques_jobs(either):
    node = either.nodes()["gpu01"]
    assert (node.hardware.gpus, node.used_gpus) == (2 if either.is_torque else 4, 1)


def test_one_vnode_can_be_offline_alone(openpbs):
    ce = openpbs.node("gpu01[1]", "state = offline").ce("gpu")
    assert (ce["Status"], *cpus(ce)) == ("Production", 24, 8)


def test_a_free_parent_does_not_keep_offline_vnodes_in_service(openpbs):
    ce = openpbs.node("gpu01[0]", "state = offline").node("gpu01[1]", "state = down").ce("gpu")
    assert (ce["Status"], *cpus(ce)) == ("Queueing", 24, 0)


def test_memory_that_vnodes_point_at_is_counted_once(openpbs):
    openpbs.node("gpu01", "resources_available.mem = 100gb")
    for vnode in ("gpu01[0]", "gpu01[1]"):
        openpbs.node(vnode, "resources_available.mem = @gpu01", "resources_assigned.mem = @gpu01")
    assert openpbs.entries().hosts["gpu01"]["RAMSize"] == 102400


def test_a_node_never_heard_from_has_no_figures(either):
    host = either.entries().hosts["wn07.example.org" if either.is_torque else "wn08"]
    assert (host["RAMSize"], host["SMPSize"], host["SMPLoadLast1Min"]) == (None, None, None)


def test_torque_gives_a_one_minute_load_and_swap_but_no_stale_load(torque):
    hosts = torque.entries().hosts
    keys = ("SMPLoadLast1Min", "ProcessorLoadLast1Min", "SMPLoadLast5Min", "VirtualSize", "PlatformType")
    assert [hosts["wn05.example.org"][key] for key in keys] == [411, 26, None, 68096, "x86_64"]
    assert hosts["wn04.example.org"]["SMPLoadLast1Min"] is None


def test_figures_that_a_mom_cannot_measure_are_left_out(torque):
    entries = torque.node("gpu01", "status = physmem=? 15205,totmem=,ncpus=? 0,loadave=? 15205,state=free").entries()
    host = entries.hosts["gpu01.example.org"]
    assert (host["RAMSize"], host["SMPLoadLast1Min"], *cpus(entries.ces["gpu"])) == (None, None, 12, 10)


def test_a_comment_of_several_lines_adds_no_node_and_frees_none(openpbs):
    expected = openpbs.entries().content()
    openpbs.node("wn06", "comment = disk\n\nsee the ticket\n     state = free")
    assert openpbs.entries().content() == expected


def test_a_vnode_with_a_queue_serves_that_queue_alone_and_it_uses_no_other(openpbs):
    ces = openpbs.node("wn03", "queue = long").queue("long", "hasnodes = True").entries().ces
    assert [cpus(ces[name]) for name in ("long", "short", "paused")] == [(8, 5), (24, 6), (96, 33)]


def test_one_hosts_vnodes_can_serve_different_queues(openpbs):
    ces = openpbs.node("gpu01[1]", "resources_available.Qlist = drain").entries().ces
    assert (cpus(ces["gpu"]), cpus(ces["drain"])) == ((12, 8), (20, 18))


@pytest.mark.parametrize(
    ("asked", "offered"),
    [
        ("default_chunk.at_queue = b", "at_queue = a,b"),
        ("default_chunk.pool = 24h", "pool = 24h"),
        ("default_chunk.Qlist = 24", "Qlist = 24,48"),
        ("default_chunk.fast = True", "fast = True"),
        ("resources_default.pool = b", "pool = b"),
    ],
)
def test_any_resource_that_a_queue_asks_for_picks_its_nodes(openpbs, asked, offered):
    openpbs.queue("paused", asked).node("wn03", f"resources_available.{offered}")
    assert cpus(openpbs.ce("paused")) == (8, 5)


@pytest.mark.parametrize(
    "asked",
    [
        "default_chunk.mem = 2gb", "default_chunk.ncpus = 2", "default_chunk.ngpus = 0", "default_chunk.broken = False",
        "resources_default.place = scatter", "resources_default.mem = 2gb",
    ],
)  # fmt: skip
def test_amounts_and_job_wide_defaults_pick_no_nodes(openpbs, asked):
    assert cpus(openpbs.queue("paused", asked).ce("paused")) == (104, 38)


def test_a_queue_whose_jobs_get_a_gpu_has_only_the_hosts_with_one(openpbs):
    assert hosts_of(openpbs.queue("paused", "default_chunk.ngpus = 1"), "paused") == {"gpu01"}


def test_the_servers_default_chunk_holds_where_a_queue_has_none(openpbs):
    openpbs.set("default_chunk.Qlist = gpu")
    assert (hosts_of(openpbs, "paused"), hosts_of(openpbs, "drain")) == ({"gpu01"}, {"wn04"})


def test_a_partition_keeps_its_nodes_to_its_queues(openpbs):
    openpbs.node("wn03", "partition = p1").queue("paused", "partition = p1")
    assert hosts_of(openpbs, "paused") == {"wn03"}
    assert "wn03" not in hosts_of(openpbs, "short")


def test_hosts_that_queues_share_count_once_for_the_site(openpbs):
    assert openpbs.entries().of("GLUE2ComputingManager")[0]["TotalLogicalCPUs"] == 104


@pytest.mark.parametrize(
    ("needed", "hosts"),
    [
        ("mcore:ib", {"wn05", "wn06"}),
        ("1:ppn=2:legacy#shared", {"wn03"}),
        ("legacy+gpu", {"wn03", "gpu01"}),
        ("wn02.example.org", {"wn02"}),
        ("mcore:gpu", set()),
    ],
)
def test_neednodes_picks_nodes_by_property_or_name(torque, needed, hosts):
    assert hosts_of(torque.queue("long", f"resources_default.neednodes = {needed}"), "long") == hosts


@pytest.mark.parametrize("override", [{"node_properties": ["legacy"]}, {"nodes": ["wn03*"]}])
def test_a_setting_stands_in_for_neednodes_which_only_managers_see(server, override):
    unprivileged = server("torque-a")
    assert cpus(unprivileged.ce("drain")) == (84, 34)
    assert cpus(unprivileged.ce("drain", queues={"overrides": {"drain": override}})) == (8, 7)


@pytest.mark.parametrize(
    ("settings", "total"),
    [
        (["acl_hosts = wn05.example.org,wn02", "acl_host_enable = False"], 24),
        (["acl_hosts = +gpu*,-wn05"], 12),
        (["acl_hosts = wn05.example.org,wn02.elsewhere.example"], 16),
        (["acl_hosts = *"], 84),
        (["acl_hosts = ce.example.org"], 84),
        (["acl_hosts = wn05.example.org", "acl_host_enable = True"], 84),
    ],
)
def test_a_list_of_nodes_that_is_switched_off_is_the_queues_own(torque, settings, total):
    assert torque.queue("long", *settings).ce("long")["TotalCPUs"] == total


def test_a_server_without_nodes_starts_no_jobs(either):
    ce = either.cluster.answer(either.node_command, "", "pbsnodes: Server has no node list\n", 1).entries().ces["gpu"]
    assert (ce["Status"], *cpus(ce)) == ("Queueing", 0, 0)


def test_a_host_that_is_given_no_cpus_is_no_node(idle):
    site = idle("openpbs-empty").node("wn02", "resources_available.ncpus = 0", "resources_available.mem = 250gb")
    assert (list(site.nodes()), site.ce("paused")["TotalCPUs"]) == (["wn03"], 8)
