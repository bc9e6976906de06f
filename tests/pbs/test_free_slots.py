"""The reference job, and what holds it back. tests/cases has the sites that a live OpenPBS has judged."""

import pytest

from tests.pbs.server import job


@pytest.fixture
def site(idle):
    return idle("openpbs-empty")


@pytest.fixture
def torque_site(idle):
    return idle("torque-empty")


@pytest.mark.parametrize(
    ("settings", "slots"),
    [
        (["Priority = 5"], 16),
        (["resources_default.ncpus = 3"], 4),
        (["resources_default.select = 1:ncpus=2:mem=6gb"], 4),
        (["resources_default.select = 3:ncpus=1", "resources_default.place = pack"], 4),
        (["resources_default.select = 3:ncpus=1"], 5),
        (["resources_default.mem = 8gb", "default_chunk.mem = 1gb"], 4),
        (["resources_default.mem = 17gb"], 0),
        (["resources_default.walltime = 73:00:00"], 0),
        (["resources_min.walltime = 06:00:01"], 0),
        (["resources_min.mem = 1gb"], 16),
        (["max_run_res.walltime = [g:cms=20:00:00]"], 3),
        (["max_run = [p:_pbs_project_default=2]", "max_run = [p:PBS_GENERIC=1]"], 2),
        (["max_run = [p:astro=1]"], 16),
        (["max_running = 9", "resources_available.ncpus = 5"], 5),
        (["max_run_soft = [o:PBS_ALL=1]", "max_array_size = 1", "kill_delay = 9"], 16),
    ],
)
def test_defaults_and_limits_decide_how_many_jobs_fit(site, settings, slots):
    assert site.queue("paused", *settings).slots("paused") == slots


@pytest.mark.parametrize(
    ("asked", "slots"),
    [
        ({"cpus": 3}, 4),
        ({"memory_mb": 5000}, 6),
        ({"cpus": 9}, 0),
        ({"gpus": 1}, 0),
        ({"wall_minutes": 72 * 60}, 16),
        ({"wall_minutes": 72 * 60 + 1}, 0),
    ],
)
@pytest.mark.parametrize("name", ["openpbs-empty", "torque-empty"])
def test_the_configuration_sets_the_reference_job(idle, name, asked, slots):
    assert idle(name).slots("paused", job=asked) == slots


def test_a_configured_job_can_reach_a_minimum(site):
    site.queue("paused", "resources_min.ncpus = 4")
    assert (site.slots("paused"), site.slots("paused", job={"cpus": 4})) == (0, 4)
    assert [queue.job.smallest.cpus for queue in site.snapshot().queues if queue.job.smallest] == [4]


def test_a_configured_gpu_does_not_change_a_queues_cpus(openpbs):
    overrides = {"overrides": {"paused": {"job": {"gpus": 1}}}}
    assert openpbs.ce("paused", queues=overrides)["TotalCPUs"] == 104


@pytest.mark.parametrize(
    ("settings", "slots"),
    [
        (["resources_default.nodes = 1:ppn=3"], 4),
        (["resources_default.procs = 3"], 5),
        (["resources_default.mem = 5gb"], 6),
        (["resources_default.nodes = 1:ppn=2", "resources_default.pmem = 3gb"], 4),
        (["resources_max.mem = 5gb"], 16),
        (["resources_default.naccesspolicy = singlejob"], 2),
        (["features_required = legacy"], 8),
        (["disallowed_types = interactive"], 16),
        (["disallowed_types = batch"], 0),
        (["resources_min.procct = 2"], None),
    ],
)
def test_torque_fills_in_defaults_but_no_maximums(torque_site, settings, slots):
    assert torque_site.queue("paused", *settings).slots("paused") == slots


def test_a_torque_nodes_free_memory_comes_from_its_jobs(torque_site):
    running = "    exec_host = wn02.example.org/0-1\n    Resource_List.pmem = 4gb\n"
    torque_site.node("wn02", "jobs = 0-1/90.s").add_jobs(job(90, queue="paused", more=running))
    assert torque_site.queue("paused", "resources_default.mem = 5gb").slots("paused") == 1 + 3


@pytest.mark.parametrize(
    ("settings", "attribute", "value"),
    [
        (["resources_max.nodect = 1"], "MaxSlotsPerJob", 8),
        (["resources_max.nodect = 2", "resources_max.ncpus = 12"], "MaxSlotsPerJob", 12),
        (["max_run_res.nodect = [u:PBS_GENERIC=1]"], "MaxSlotsPerJob", 8),
        (["resources_max.pmem = 2gb", "resources_max.mem = 4gb"], "MaxMainMemory", 2048),
        (["resources_max.pvmem = 3gb"], "MaxVirtualMemory", 3072),
        (["resources_max.pcput = 01:00:00"], "MaxCPUTime", 3600),
    ],
)
def test_limits_on_nodes_and_processes_bound_a_job(site, settings, attribute, value):
    assert site.queue("paused", *settings).entries().shares("paused")["cms"][attribute] == value


def test_jobs_of_other_projects_do_not_use_the_default_projects_limit(site):
    site.add_jobs(job(90, queue="paused", more="    project = astro\n"), job(91, queue="paused"))
    assert site.queue("paused", "max_run = [p:PBS_GENERIC=3]").slots("paused") == 2


@pytest.mark.parametrize(
    ("where", "setting"),
    [
        ("queue", "max_run_per_hour = 3"),
        ("queue", "acl_projects = astro"),
        ("queue", "require_cred_enable = True"),
        ("queue", "resources_quota.ncpus = 0"),
        ("server", "acl_krb_realm_enable = True"),
        ("server", "default_qsub_arguments = -h"),
        ("server", "default_qsub_arguments = -P astro"),
    ],
)
def test_a_setting_that_we_cannot_count_leaves_the_figure_out_until_it_is_declared_harmless(site, where, setting):
    result = (site.set(setting) if where == "server" else site.queue("paused", setting)).run("ldif")
    ce, name = result.entries.ces["paused"], setting.partition(" = ")[0]
    assert (ce["FreeJobSlots"], ce["EstimatedResponseTime"] > 0) == (None, True)
    assert f"'{name}'" in result.stderr
    assert site.slots("paused", harmless_settings=[name]) == 16


@pytest.mark.parametrize("setting", ["max_jobs = 1", "sharing = by_socket", "max_running = few", "ntype = cloud"])
def test_a_nodes_setting_that_we_cannot_count_costs_that_node(site, setting):
    result = site.node("wn02", setting).run("ldif")
    assert result.entries.ces["paused"]["FreeJobSlots"] == 8
    assert setting.partition(" = ")[0] in result.stderr


@pytest.mark.parametrize(
    ("name", "slots", "setting"),
    [("dedicated", 0, "dedicated_prefix"), ("p_day", None, "primetime_prefix"), ("np_x", None, "nonprimetime_prefix")],
)
def test_a_queues_name_can_keep_it_to_certain_times(site, torque_site, name, slots, setting):
    for each in (site, torque_site):
        each.add_queue(name, "queue_type = Execution", "enabled = True", "started = True")
    assert (site.slots(name), site.slots(name, harmless_settings=[setting]), torque_site.slots(name)) == (slots, 16, 16)
    assert setting in site.run("ldif").stderr


@pytest.mark.parametrize(
    ("settings", "slots"),
    [("scheduling = True\n    state = idle", 8), ("scheduling = True\n    state = down", 0), ("scheduling = False", 0)],
)
def test_a_partition_needs_a_scheduler_that_runs(site, settings, slots):
    site.node("wn02", "partition = p1").queue("paused", "partition = p1").set("scheduling = False")
    assert site.slots("paused") is None, "without qmgr we cannot tell"
    assert site.with_schedulers(f"Sched one\n    partition = p1\n    {settings}\n\n").slots("paused") == slots


def test_a_reservation_that_repeats_on_nodes_we_cannot_see_leaves_longer_jobs_in_doubt(openpbs):
    openpbs.cluster.replace("pbs_rstat", "reserve_count = 1", "reserve_rrule = FREQ=DAILY\nreserve_count = 9")
    openpbs.cluster.replace("pbs_rstat", ":host=wn04", "")
    assert [openpbs.slots("long", job={"wall_minutes": hours * 60}) for hours in (60, 90)] == [9, None]
