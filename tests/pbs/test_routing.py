"""Routing queues. `grid` leads to `short` (2 hours) and then to `long` (168 hours, for atlas and cms)."""

import pytest

from tests.pbs.server import counts, cpus

ONLY_GRID = {"include": ["grid"]}


@pytest.fixture
def site(server):
    return server("openpbs-empty").queue("short", "max_run = [o:PBS_ALL=3]").queue("long", "max_run = [o:PBS_ALL=5]")


def route(server, name, destinations, *settings):
    usual = ("queue_type = Route", "enabled = True", "started = True")
    return server.add_queue(name, *usual, f"route_destinations = {destinations}", *settings)


def test_it_is_published_unasked_only_as_the_way_into_a_queue(either):
    assert "grid" not in either.entries().ces
    ces = either.queue("long", "from_route_only = True").entries().ces
    assert (ces["grid"]["Status"], ces["long"]["Status"]) == ("Production", "Draining")
    assert "grid" not in either.entries(queues={"exclude": ["grid"]}).ces


@pytest.mark.parametrize(
    ("short", "asked", "slots"),
    [
        ([], {}, 3),
        ([], {"wall_minutes": 121}, 5),
        (["resources_default.walltime"], {}, 5),
        (["enabled = False"], {}, 5),
        (["max_queued = [o:PBS_ALL=0]"], {}, 5),
        (["acl_group_enable = True", "acl_groups = ops"], {}, 5),
        (["started = False"], {}, 0),
    ],
)
def test_a_job_stays_in_the_first_destination_that_accepts_it(site, short, asked, slots):
    assert site.queue("short", "Priority = 1", *short).slots("grid", job=asked) == slots


def test_its_own_limits_come_first_but_its_defaults_do_not_follow_the_job(site):
    assert site.queue("grid", "resources_default.walltime = 30:00:00", "max_running = 1").slots("grid") == 3
    assert site.queue("grid", "resources_max.walltime = 20:00:00").slots("grid") == 0


def test_each_vo_gets_the_limits_of_the_destinations_that_admit_it(site):
    entries = site.entries(queues=ONLY_GRID)
    limits = {vo: view["MaxObtainableWallClockTime"] for vo, view in entries.views("grid").items()}
    assert limits == {"atlas": 4320, "cms": 4320, "lhcb": 120, "ops": 120}, "the server allows grid 72 hours"
    assert (entries.ces["grid"]["MaxWallClockTime"], entries.ces["grid"]["MaxRunningJobs"]) == (60, 8)


@pytest.mark.parametrize(
    ("on_server", "in_grid", "total"),
    [("[o:PBS_ALL=99]", "[g:cms=4]", 14), ("[g:cms=12]", "[g:cms=4]", 12), ("[o:PBS_ALL=99]", "[g:lhcb=4]", -1)],
)
def test_a_vo_can_have_the_jobs_that_all_destinations_and_the_routing_queue_keep(site, on_server, in_grid, total):
    site.set(f"max_queued = {on_server}").queue("grid", f"max_queued = {in_grid}")
    site.queue("short", "max_queued = [g:cms=3]", "max_run = [g:cms=2]")
    site.queue("long", "max_queued = [g:PBS_GENERIC=7]", "max_run = [g:cms=5]")
    view = site.entries(queues=ONLY_GRID).views("grid")["cms"]
    assert (view["MaxTotalJobs"], view["MaxRunningJobs"]) == (total, 7)


def test_it_starts_no_jobs_if_no_destination_does(site):
    ce = site.queue("short", "started = False").queue("long", "enabled = False").ce("grid", queues=ONLY_GRID)
    assert (ce["Status"], ce["FreeJobSlots"], ce["FreeCPUs"], ce["TotalCPUs"] > 0) == ("Queueing", 0, 0, True)


def test_destinations_that_admit_nobody_offer_no_slots(site):
    site.queue("grid", "route_destinations = short").queue("short", "acl_user_enable = True")
    assert site.ce("grid", queues=ONLY_GRID)["FreeJobSlots"] == 0


@pytest.mark.parametrize(
    ("destinations", "slots"),
    [
        ("gone,long", 5),
        ("long@pbs.example.org", 5),
        ("long@other.example.org,short", None),
        ("short,long@other.example.org", 3),
        ("inner,short", 5),
        ("gone", 0),
    ],
)
def test_destinations_can_be_missing_remote_nested_or_in_a_circle(site, destinations, slots):
    route(site, "inner", "outer,long", "from_route_only = True")
    assert route(site, "outer", destinations).slots("outer") == slots


def test_the_configuration_can_give_it_fewer_nodes(site):
    site.queue("short", "max_run")
    assert site.slots("grid", nodes=["wn03"]) == 8
    assert cpus(site.ce("grid", queues={**ONLY_GRID, "overrides": {"grid": {"nodes": ["wn03"]}}})) == (8, 8)


def test_with_hidden_jobs_it_has_its_destinations_counts(server):
    assert counts(server("torque-private").ce("grid", queues=ONLY_GRID)) == (6, 6)
