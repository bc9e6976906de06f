"""Limits that name one user. The VO cms has only the user cms001 here."""

import pytest

from glue_provider.model import Owner
from tests.pbs.server import job

VOS = {"cms": {"users": ["cms001"]}}
TOP_JOB = """    mtime = Fri Dec 25 16:08:20 2026
    Resource_List.select = 1:ncpus=1:host=wn07
    comment = Not Running: Insufficient amount of resource: host
    estimated.exec_vnode = (wn07:ncpus=1)
    estimated.start_time = {}
"""


@pytest.fixture
def site(idle):
    return idle("openpbs-empty").set("max_run")


def slots(site, queue):
    return site.entries(vos=VOS, queues={"include": [queue]}).views(queue)["cms"]["FreeJobSlots"]


def test_they_belong_to_the_member_and_not_to_the_queues(site):
    snapshot = site.set("max_run = [u:cms001=3]").queue("paused", "max_run = [u:cms001=2]").snapshot()
    member = snapshot.member(Owner("cms001", "cms"))
    assert [(cap.queues, cap.limit) for cap in member.caps] == [(None, 3), ({"paused"}, 2)]
    assert not any(cap.owners and cap.owners.users for queue in snapshot.queues for cap in queue.caps)


@pytest.mark.parametrize(
    ("on_server", "on_queue", "expected"),
    [
        ("[u:PBS_GENERIC=2],[u:cms001=5]", "[o:PBS_ALL=99]", 5),
        ("[u:PBS_GENERIC=2],[u:cms002=5]", "[o:PBS_ALL=99]", 2),
        ("[o:PBS_ALL=99]", "[u:PBS_GENERIC=2],[u:cms001=5]", 5),
        ("[u:PBS_GENERIC=3]", "[u:PBS_GENERIC=2],[u:cms001=5]", 3),
        ("[u:cms001=5]", "[u:PBS_GENERIC=2]", 2),
    ],
)
def test_a_users_own_limit_replaces_the_generic_one_of_its_level_only(site, on_server, on_queue, expected):
    site.set(f"max_run = {on_server}").queue("paused", f"max_run = {on_queue}")
    assert slots(site, "paused") == expected


def test_a_limit_in_another_queue_does_not_apply(site):
    assert slots(site.queue("long", "max_run = [u:cms001=1]"), "paused") == 16


def test_a_limit_that_has_outlived_its_account_adds_no_slots(site):
    site.set("max_run = [u:PBS_GENERIC=2]")
    expected = site.ce("paused")["FreeJobSlots"]
    assert site.set("max_run = [u:PBS_GENERIC=2],[u:gone=9]").ce("paused")["FreeJobSlots"] == expected < 9


@pytest.mark.parametrize(("start", "expected"), [("1", 3), ("Sat Dec 26 00:00:00 2099", 4)])
@pytest.mark.parametrize(("on_server", "on_queue"), [(5, 9), (9, 5)])
def test_a_top_job_uses_its_owners_limits_if_a_new_job_would_reach_it(site, on_server, on_queue, start, expected):
    site.set(f"max_run = [u:cms001={on_server}]").queue("paused", f"max_run = [u:cms001={on_queue}]")
    site.add_jobs(job(90, queue="paused"), job(91, "Q", queue="paused", more=TOP_JOB.format(start)))
    assert slots(site, "paused") == expected


def test_a_routed_job_counts_twice_under_the_servers_limit_on_queued_resources(site):
    site.set("max_queued_res.ncpus = [u:cms001=5]").queue("grid", "route_destinations = paused")
    site.add_jobs(job(90, "H", queue="long"))
    assert (slots(site, "paused"), slots(site, "grid")) == (4, 3)


@pytest.mark.parametrize(("setting", "expected"), [("max_run", 16), ("max_queued", 0)])
def test_a_routing_queues_own_limit_is_only_about_the_jobs_that_wait_in_it(site, setting, expected):
    site.queue("grid", "route_destinations = paused", f"{setting} = [u:cms001=1]")
    assert slots(site.add_jobs(job(90, "H", queue="grid")), "grid") == expected
