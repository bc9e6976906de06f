"""`scontrol show node`. Partition `ops` has wn001 (full), wn002 (2 cores, or 4 CPUs, idle) and fat01 (6 idle)."""

import pytest

from tests.slurm.changes import NODES, RELEASES, figures, with_job

pytestmark = pytest.mark.usefixtures("uncapped")


def free(site):
    return figures(site.entries().ces["ops"], "FreeCPUs", "FreeJobSlots")


def gpu_facts(entries):
    with_gpus = [each.all("OtherInfo") for each in entries.of("GLUE2ExecutionEnvironment") if each.all("OtherInfo")]
    return [[fact for fact in facts if not fact.startswith("Free")] for facts in with_gpus]


@pytest.mark.parametrize(
    "state",
    ["MIXED", "MIXED+PLANNED", "MIXED-", "MIXED+CLOUD", "MIXED+DYNAMIC_NORM", "MIXED+REBOOT_REQUESTED", "MIXED@"],
)
def test_healthy_states_are_free(site, state):
    assert free(site.node("wn002", State=state, Weight=2)) == (10, 8)


@pytest.mark.parametrize(
    "state",
    [
        *("DOWN", "MIXED+DRAIN", "MIXED+NOT_RESPONDING", "MIXED+MAINTENANCE", "MIXED+RESERVED", "MIXED+COMPLETING"),
        *("ALLOCATED", "UNKNOWN", "MIXED+FAIL", "IDLE+INVALID_REG", "IDLE+POWERING_DOWN", "MIXED+REBOOT_ISSUED"),
        *("IDLE*", "MIXED*+DRAIN", "MAINT", "MIXED$", "IDLE@", "IDLE%", "MIXED+FLAG_OF_THE_FUTURE", ""),
        *("IDLE+REBOOT_REQUESTED", "MIXED+DRAIN+REBOOT_REQUESTED", "IDLE+POWER_DOWN"),
    ],
)
def test_any_other_state_is_not_free_but_counts_in_the_total(site, state):
    ce = site.node("wn002", State=state).entries().ces["ops"]
    assert figures(ce, "TotalCPUs", "FreeCPUs", "FreeJobSlots") == (54, 6, 6)


@pytest.mark.parametrize(
    "state", ["IDLE+CLOUD+POWERED_DOWN", "IDLE+POWER", "IDLE~", "IDLE+POWERING_UP", "IDLE+NOT_RESPONDING+POWERING_UP"]
)
def test_a_powered_down_node_is_free_but_not_at_once(quiet, state):
    entries = quiet.node("fat01", State="DOWN").node("wn002", State=state, CPUAlloc=0, AllocMem=0).entries()
    assert entries.ces["ops"]["FreeJobSlots"] == 8
    assert entries.ces["ops"]["EstimatedResponseTime"] > 0
    assert entries.hosts["wn002"]["SMPLoadLast5Min"] is None


@pytest.mark.parametrize("key", ["Owner", "MCS_label"])
def test_a_node_held_for_one_user_or_label_is_not_free(site, key):
    assert free(site.node("wn002", **{key: "cms001(1004)"})) == (6, 6)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"AllocMem": 64000}, (10, 6)),
        ({"AllocMem": 60001}, (10, 6)),
        ({"AllocMem": 56000}, (10, 8)),
        ({"AllocMem": 56000, "MemSpecLimit": 2000}, (10, 7)),
        ({"AllocMem": 64000, "CPUAlloc": 0}, (22, 6)),
    ],
    ids=["full", "less than the default", "two defaults", "kept for the system", "held by suspended jobs"],
)
def test_slots_need_the_default_memory_for_each_thread_of_a_core(site, fields, expected):
    assert free(site.node("wn002", **fields)) == expected


def test_without_a_default_a_job_takes_all_the_memory_of_a_node(site):
    site.setting(DefMemPerCPU="UNLIMITED")
    assert free(site.node("wn002", AllocMem=1)) == (10, 0)
    assert free(site.node("wn002", AllocMem=0)) == (10, 1)
    assert site.entries(queues=with_job("ops", memory_mb=1000)).ces["ops"]["FreeJobSlots"] == 8


def test_memory_that_slurm_does_not_count_takes_no_slots_away(site):
    assert free(site.setting(SelectTypeParameters="CR_CORE").node("wn002", AllocMem=64000)) == (10, 8)


@pytest.mark.parametrize("key", ["Reason", "Comment", "Extra"])
@pytest.mark.parametrize("text", ["x CPUTot=999 State=DOWN", "é | MemSpecLimit=64000 Partitions=gpu", "a\nState=DOWN"])
def test_free_text_cannot_imitate_a_key(site, key, text):
    before = site.entries().content()
    assert site.node("wn002", **{key: text}).entries().content() == before


@pytest.mark.parametrize("release", RELEASES)
def test_specialised_cores_are_hardware_but_not_for_jobs(cluster, release):
    entries = cluster(release).entries()
    assert entries.ces["long"]["TotalCPUs"] == 44
    assert entries.hosts["fat01"]["SMPSize"] == 24


def test_before_cpuefctv_a_specialised_core_takes_all_its_threads(site):
    assert site.node("wn002", CPUEfctv=None, CoreSpecCount=1).entries().ces["ops"]["TotalCPUs"] == 52


@pytest.mark.parametrize(("release", "total", "idle"), [("slurm26.05-a", 150, 42), ("slurm20.11-a", 118, 10)])
def test_a_partition_has_the_nodes_that_are_listed_not_those_that_it_names(cluster, release, total, idle):
    assert figures(cluster(release).entries().ces["grid"], "TotalCPUs", "FreeCPUs") == (total, idle)


def test_a_future_node_does_not_exist_even_if_listed(site):
    entries = site.node("wn002", State="FUTURE").entries()
    assert "wn002" not in entries.hosts
    assert entries.ces["ops"]["TotalCPUs"] == 38


def test_nodes_count_once_however_partitions_overlap(site):
    entries = site.entries()
    assert sum(each["LogicalCPUs"] for each in entries.of("GlueSubCluster")) == 8 * 16 + 2 * 24 + 2 * 8
    working = 188 - 3 * 16 - 12  # three nodes are out of service, and 12 CPUs of a draining one are idle
    assert figures(entries.of("GLUE2ComputingManager")[0], "TotalSlots", "TotalPhysicalCPUs") == (working, 22)


def test_a_node_in_no_partition_is_a_host_of_no_queue(site):
    entries = site.node("wn002", Partitions=None).entries()
    assert "wn002" in entries.hosts
    assert entries.ces["ops"]["TotalCPUs"] == 38


def test_what_a_node_has_not_reported_is_left_out(site):
    hosts = site.node("wn001", RealMemory=1).entries().hosts
    assert figures(hosts["cloud1"], "PlatformType", "SMPLoadLast5Min", "RAMAvailable") == (None, None, None)
    assert [hosts[name]["SMPLoadLast5Min"] for name in ("wn002", "wn004", "wn005")] == [222, None, None]
    assert hosts["wn001"]["RAMSize"] is None


def test_a_record_can_go_on_in_the_next_line_after_any_value(site):
    whole = free(site)
    site.edit(NODES, lambda text: text.replace(" ", "\n"))
    assert free(site) == whole == (10, 8)


def test_a_long_name_stays_whole(site):
    assert "compute-highmem-rack12-a" in site.replace(NODES, "wn002", "compute-highmem-rack12-a").entries().hosts


@pytest.mark.parametrize("release", RELEASES)
def test_gpus_count_once_by_model(cluster, release):
    entries = cluster(release).entries()
    assert sorted(gpu_facts(entries)) == [["GPUs=3", "GPUModel=a100:2", "GPUModel=t4:1"], ["GPUs=4", "GPUModel=a100:4"]]
    assert "TotalGPUs=7" in entries.of("GLUE2ComputingManager")[0].all("OtherInfo")


@pytest.mark.parametrize(
    ("gres", "facts"),
    [
        ("gpu:2", ["GPUs=2"]),
        ("gpu:1g.10gb:7(S:0)", ["GPUs=7", "GPUModel=1g.10gb:7"]),
        ("gpu:v100:1(S:2,7),gpu:v100:1(S:0-1),mps:200", ["GPUs=2", "GPUModel=v100:2"]),
        ("scratch:100G,gpu:2080:no_consume:5,gpumem:8", ["GPUs=5", "GPUModel=2080:5"]),
    ],
)
def test_forms_of_gres(site, gres, facts):
    assert facts in gpu_facts(site.node("gpu02", Gres=gres).entries())


def test_a_cluster_without_nodes_starts_nothing(site):
    ce = site.answer(NODES, "No nodes in the system\n").entries().ces["grid"]
    assert figures(ce, "Status", "TotalCPUs", "FreeJobSlots") == ("Queueing", 0, 0)
