"""How jobs are counted, and what happens when they are hidden."""

import tracemalloc

import pytest

from glue_provider.model import JobState, Obstacle
from tests.pbs.server import counts, job


def states(server, queue="gpu"):
    shares = server.entries().shares(queue).values()
    return tuple(sum(share[f"Share{kind}Jobs"] for share in shares) for kind in ("Running", "Waiting", "Suspended"))


@pytest.mark.parametrize(
    ("letters", "expected"), [("RE", (3, 0, 0)), ("QW", (1, 2, 0)), ("SU", (1, 0, 2)), ("HTCFXMB", (1, 0, 0))]
)
def test_each_state_letter_counts_where_it_belongs(either, letters, expected):
    assert states(either.add_jobs(*(job(90 + n, letter) for n, letter in enumerate(letters)))) == expected


def test_a_job_in_an_unknown_state_is_left_out_with_a_warning(either):
    result = either.add_jobs(job(90, "Z")).run("ldif")
    assert (result.status, counts(result.entries.ces["gpu"])) == (0, (1, 0))
    assert "cannot read 1 job" in result.stderr


@pytest.mark.parametrize("parent", "BQH")
def test_an_array_counts_as_its_tasks_whatever_its_parents_state(openpbs, parent):
    openpbs.add_jobs(job("90[]", parent), job("90[1]", "X"), job("90[2]", "R"), job("90[3]", "Q"))
    assert states(openpbs) == (2, 1, 0)


@pytest.mark.parametrize(("state", "hold"), [("Q", "u"), ("W", "o"), ("H", "l"), ("H", "s")])
def test_a_task_with_a_hold_does_not_wait_even_if_it_says_so(either, state, hold):
    ce = either.add_jobs(job("90[1]", state, more=f"    Hold_Types = {hold}\n")).ce("gpu")
    assert (counts(ce), ce["EstimatedResponseTime"]) == ((1, 0), 0)


def test_a_job_with_a_later_start_waits_but_delays_nobody(either):
    ce = either.add_jobs(job(90, "W")).ce("gpu")
    assert (counts(ce), ce["EstimatedResponseTime"]) == ((1, 1), 0)


def test_a_job_on_a_dead_node_still_runs(torque):
    ce = torque.node("gpu01", "state = down").ce("gpu")
    assert (counts(ce), ce["FreeCPUs"]) == ((1, 0), 0)


@pytest.mark.parametrize(
    ("more", "vo"),
    [
        ("", "ops"),
        ("    group_list = lhcb@ce.example.org,cms\n", "lhcb"),
        ("    group_list = cms\n    euser = ops002\n    egroup = lhcb\n", "lhcb"),
        ("    Variable_List = A=1\n    euser = ops002\n    egroup = lhcb\n    queue_rank = 3\n", "lhcb"),
    ],
)
def test_a_jobs_group_is_egroup_else_group_list_else_its_owners(either, more, vo):
    views = either.add_jobs(job(90, "R", "ops002", "closed", more)).entries().views("closed")
    assert [name for name, view in views.items() if view["StateRunningJobs"]] == [vo]


def test_an_owners_primary_group_is_looked_up_without_the_host(openpbs):
    openpbs.cluster.manifest["people"] = {"primary_groups": {"pilot": "lhcb"}}
    assert counts(openpbs.add_jobs(job(90, "Q", "pilot")).entries().views("gpu")["lhcb"]) == (1, 1)


@pytest.mark.parametrize(
    ("name", "state", "more", "slots"),
    [
        ("openpbs-a", "R", "exec_host = a/0*8+b/0*8\n    Resource_List.ncpus = 16", (16, 0)),
        ("torque-a", "R", "exec_host = a/0-1,3-4+b/7", (5, 0)),
        ("torque-a-2.5", "R", "exec_host = a/2+a/1+b/0", (3, 0)),
        ("torque-a", "Q", "Resource_List.nodes = 2:ppn=4+wn5:ppn=8", (0, 16)),
        ("torque-a", "Q", "Resource_List.procs = 9", (0, 9)),
    ],
)
def test_a_jobs_slots_are_read_in_each_products_form(server, name, state, more, slots):
    share = server(name).add_jobs(job(90, state, more=f"    {more}\n")).entries().shares("gpu")["cms"]
    assert (share["UsedSlots"], share["RequestedSlots"]) == slots


def test_a_jobs_age_comes_from_dates_read_as_utc(openpbs, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    openpbs.add_jobs(job(90, "Q", more="    qtime = Fri Dec 25 14:09:24 2026\n"))
    assert openpbs.snapshot().jobs[0].greatest_age == 7200


def test_a_job_that_waits_for_its_groups_limit_delays_no_other_group(openpbs):
    views = openpbs.entries().views("long")
    assert (views["atlas"]["EstimatedResponseTime"] > 0, views["cms"]["EstimatedResponseTime"]) == (True, 0)


@pytest.mark.parametrize(
    ("name", "first", "limit"),
    [
        ("openpbs-a", job("90[]", "B"), "max_run_subjobs = 2"),
        ("torque-a", job("90[0]", "C"), "job_array_request = 0-9%2"),
    ],
    ids=["openpbs", "torque"],
)
def test_an_arrays_own_limit_is_kept_for_reports(server, name, first, limit):
    changed = server(name).add_jobs(f"{first[:-1]}    {limit}\n\n", job("90[1]"), job("90[2]", "Q"))
    assert changed.snapshot().details.throttles == (("cms001", "90", 2, 1),)


@pytest.mark.parametrize("name", ["openpbs-empty", "torque-empty"])
def test_an_empty_listing_is_an_idle_server(server, name):
    result = server(name).run("ldif")
    assert {counts(ce) for ce in result.entries.ces.values()} == {(0, 0)}
    assert (result.entries.ces["short"]["EstimatedResponseTime"], result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "expected"), [("openpbs-private", [(3, 1), (5, 1), (0, 2)]), ("torque-private", [(3, 5), (3, 1), (0, 4)])]
)
def test_hidden_jobs_are_counted_as_state_count_has_them(server, name, expected):
    ces = server(name).entries().ces
    assert [counts(ces[queue]) for queue in ("short", "long", "paused")] == expected


@pytest.mark.parametrize(("queued", "slots"), [(0, 20), (1, None)])
def test_a_hidden_job_that_waits_may_have_nodes_kept_for_it(server, queued, slots):
    hidden = server("openpbs-private").set("max_run")
    hidden.queue("gpu", f"state_count = Transit:0 Queued:{queued} Held:0 Waiting:0 Running:1 Exiting:0 Begun:0")
    assert hidden.slots("gpu") == slots


def test_torque_hides_jobs_unless_told_not_to(server):
    assert "hides" in server("torque-private").set("query_other_jobs").run("ldif").stderr


def test_a_negative_counter_is_zero(server):
    counters = "state_count = Transit:0 Queued:-3 Held:0 Waiting:1 Running:-1 Exiting:0 Begun:0"
    assert counts(server("openpbs-private").queue("gpu", counters).ce("gpu")) == (0, 1)


def test_an_operator_who_sees_other_peoples_jobs_is_not_warned(either):
    expected = either.entries().content()
    result = either.set("query_other_jobs = False").run("ldif")
    assert (result.stderr, result.entries.content()) == ("", expected)


def test_our_own_large_array_does_not_pass_for_everyones_jobs(server):
    hidden = server("openpbs-private")
    hidden.cluster.manifest["user"] = "ldap"
    hidden.add_jobs(job("90[]", "Q", "ldap"), *(job(f"90[{task}]", "Q", "ldap") for task in range(50)))
    assert counts(hidden.ce("long")) == (5, 1)


def test_a_private_server_without_jobs_hides_nothing(server):
    result = server("torque-empty").set("query_other_jobs = False").run("ldif")
    assert (result.stderr, counts(result.entries.views("short")["cms"])) == ("", (0, 0))


def test_memory_does_not_grow_with_the_number_of_jobs(server):
    def peak(jobs):
        more = "    Variable_List = " + "A=1," * 100 + "\n"
        busy = server("openpbs-a").add_jobs(*(job(100 + number, "Q", more=more) for number in range(jobs)))
        tracemalloc.start()
        try:
            assert sum(tally.jobs for tally in busy.snapshot().jobs) > jobs
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12000) < peak(2000) + 300_000


def obstacles(server, queue):
    tallies = (each.kind for each in server.snapshot().jobs if each.kind.queues == (queue,))
    return {kind.obstacle for kind in tallies if kind.state is JobState.WAITING}


@pytest.mark.parametrize(("running", "obstacle"), [(2, Obstacle.OWN_LIMIT), (1, Obstacle.RESOURCES)])
def test_the_tasks_of_an_array_at_its_own_limit_are_in_nobodys_way(openpbs, running, obstacle):
    limit = f"    array_state_count = Queued:1 Running:{running} Exiting:0 Expired:0\n    max_run_subjobs = 2\n"
    assert obstacles(openpbs.add_jobs(job("90[]", "B", more=limit), job("90[3]", "Q")), "gpu") == {obstacle}


def test_tasks_without_a_comment_are_seen_to_wait_for_their_users_limit(openpbs):
    assert obstacles(openpbs, "short") == {Obstacle.OWN_LIMIT, Obstacle.NOT_DUE}


@pytest.mark.parametrize(
    ("comment", "obstacle"),
    [
        ("Can Never Run: Insufficient amount of resource: ncpus (R: 99 A: 8 T: 8)", Obstacle.NOT_DUE),
        ("Not Running: would exceed group cms's limit on resource ncpus in complex", Obstacle.OWN_LIMIT),
        ("Not Running: Queue gpu job limit has been reached.", Obstacle.RESOURCES),
    ],
)
def test_a_comment_says_what_a_job_waits_for(openpbs, comment, obstacle):
    assert obstacles(openpbs.add_jobs(job(90, "Q", more=f"    comment = {comment}\n")), "gpu") == {obstacle}
