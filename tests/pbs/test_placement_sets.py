"""Placement sets, after the source of OpenPBS's scheduler. The queue has two nodes of 8 CPUs."""

import pytest

EXPLICIT, NO_SPANNING = "only_explicit_psets", "do_not_span_psets"


@pytest.fixture
def site(idle):
    return idle("openpbs-empty").set("node_group_enable = True", "node_group_key = fabric")


def with_scheduler(site, *switches):
    return site.with_schedulers(
        "Sched default\n" + "".join(f"    {each} = True\n" for each in ("scheduling", *switches))
    )


def with_fabrics(site, *fabrics):
    for node, fabric in zip(("wn02", "wn03"), fabrics):
        site.node(node, f"resources_available.fabric = {fabric}")
    return site


@pytest.mark.parametrize(
    ("switches", "fabrics", "slots"),
    [
        ([], ["east"], 16),
        ([EXPLICIT], ["east"], 8),
        ([EXPLICIT], ["east", "west"], 16),
        ([EXPLICIT], [], 16),
        ([EXPLICIT, NO_SPANNING], [], 0),
    ],
    ids=str,
)
def test_a_node_outside_the_explicit_sets_counts_only_if_no_set_suits_the_job(site, switches, fabrics, slots):
    assert with_fabrics(with_scheduler(site, *switches), *fabrics).slots("paused") == slots


def test_a_queues_own_key_replaces_the_servers(site):
    with_fabrics(with_scheduler(site, EXPLICIT, NO_SPANNING), "east", "west").queue("paused", "node_group_key = rack")
    assert site.node("wn02", "resources_available.rack = 1").slots("paused") == 8


@pytest.mark.parametrize(("fabrics", "slots"), [(["east", "west"], None), (["east,all", "west,all"], 8), ([], 8)])
def test_a_job_of_several_chunks_is_in_doubt_unless_one_set_has_all_the_nodes(site, fabrics, slots):
    with_fabrics(with_scheduler(site), *fabrics).queue("paused", "resources_default.select = 2:ncpus=1")
    assert site.slots("paused") == slots


@pytest.mark.parametrize(("fabrics", "slots"), [(["east"], None), (["east", "west"], 16)])
def test_without_the_schedulers_settings_a_node_outside_the_sets_is_in_doubt(site, fabrics, slots):
    with_scheduler(site).cluster.answer("qmgr -c list sched", "", "Unauthorized Request\n", 1)
    assert with_fabrics(site, *fabrics).slots("paused") == slots
