"""Waiting jobs go first. tests/cases has the busy sites that a live OpenPBS has judged.

The queue `paused` gives 6 hours, on wn02 and wn03 with 8 CPUs each. cms is judged, and most waiting jobs are atlas's.
"""

import pytest

from glue_provider.backends.shared.rivals import MOST_KINDS
from tests.pbs.server import job, waiting
from tests.support.command import run
from tests.support.recordings import write_config

# The recording is from 16:08:22.
LONG_AGO, EARLIER, LAST_CYCLE, SINCE_THEN = (
    f"Fri Dec 25 {time} 2026" for time in ("12:00:00", "16:08:10", "16:08:15", "16:08:20")
)
IN_TWO_HOURS, TOMORROW = "Fri Dec 25 18:08:15 2026", "Sat Dec 26 16:00:00 2026"
NO_CPUS = "Insufficient amount of resource: ncpus"
CONFLICT = "Job would conflict with reservation or top job"
STRICT = "Job would break strict sorted order"


@pytest.fixture
def site(idle):
    site = idle("openpbs-empty").with_schedulers("Sched default\n    state = idle\n\n")
    for name in ("wn02", "wn03"):
        site.node(name, f"last_state_change_time = {LONG_AGO}")
    return site


@pytest.fixture
def busy(site):
    """Each node has 6 CPUs free. The other two end on wn02 in two hours, and on wn03 in three."""
    for number, (name, hours) in enumerate([("wn02", 2), ("wn03", 3)], start=1):
        site.node(name, "resources_assigned.ncpus = 2", f"jobs = {number}.s/0, {number}.s/1")
        run = {"exec_vnode": f"({name}:ncpus=2)", "stime": EARLIER}
        site.add_jobs(waiting("", number=number, state="R", more=run, ncpus=2, walltime=f"{hours}:00:00"))
    return site


@pytest.fixture
def torque_site(idle):
    return idle("torque-empty")


def top_job(vnodes="(wn02:ncpus=8)", start=IN_TWO_HOURS, written=LAST_CYCLE, **options):
    estimate = {"mtime": written, "estimated.exec_vnode": vnodes, "estimated.start_time": start}
    return waiting(NO_CPUS, more=estimate, **{"ncpus": 8, **options})


@pytest.mark.parametrize(
    ("asked", "slots"),
    [
        ({"ncpus": 3}, 13),
        ({"select": "2:ncpus=3"}, 10),
        ({"select": "1:ncpus=1:mem=16gb"}, 15),
        ({"select": "1:ncpus=9"}, 16),
        ({"select": "3:ncpus=1", "place": "scatter"}, 16),
        ({"select": "3:ncpus=3", "place": "pack"}, 16),
        ({"select": "1:ncpus=1", "place": "excl"}, 8),
        ({"select": "1:ncpus=2:host=wn03"}, 14),
        ({"select": "1:ncpus=2:host=wn07"}, 16),
        ({"select": "1:ncpus=1+1:ncpus=2"}, 0),
        ({"select": "1:ncpus=8+2:ncpus=5", "ncpus": 18}, 16),
    ],
    ids=str,
)
def test_a_job_that_waits_for_the_next_cycle_takes_what_it_asks_for(site, asked, slots):
    assert site.add_jobs(waiting(NO_CPUS, walltime="07:00:00", **asked)).slots("paused") == slots


def test_it_gets_its_queues_default_chunk(site):
    site.queue("paused", "default_chunk.mem = 4gb").add_jobs(waiting("", select="1:ncpus=1"))
    assert site.slots("paused") == 7


def test_no_job_joins_an_exclusive_one(site):
    site.add_jobs(waiting("", place="excl"), waiting("", number=91, ncpus=2))
    assert site.slots("paused") == 6


@pytest.mark.parametrize(
    "record",
    [
        waiting("", state="H"),
        waiting("", state="W"),
        waiting("", more={"Hold_Types": "u"}),
        waiting("", queue="drain"),
        waiting("", queue="grid"),
        waiting("", state="S", more={"substate": 43, "exec_vnode": "(wn02:ncpus=1)"}),
        waiting("Insufficient amount of server resource: matlab", matlab=1),
    ],
    ids=["held", "deferred", "held task", "stopped queue", "routing queue", "suspended by hand", "licence"],
)
def test_a_job_that_is_not_due_takes_no_room(site, record):
    assert site.queue("drain", "started = False").add_jobs(record).slots("paused") == 16


def test_a_suspended_job_resumes_on_its_own_node(site):
    site.add_jobs(waiting(NO_CPUS, state="S", ncpus=5, more={"substate": 45, "exec_vnode": "(wn03:ncpus=5)"}))
    assert (site.slots("paused"), site.slots("paused", nodes=["wn02"])) == (11, 8)


@pytest.mark.parametrize(("limit", "slots"), [(0, 16), (2, 14)])
def test_jobs_start_only_as_far_as_their_limit_allows(site, limit, slots):
    comment = "Queue paused job limit reached for user atlas001"
    site.queue("paused", f"max_run = [u:atlas001={limit}]").add_jobs(*(waiting(comment, number=n) for n in range(5)))
    assert site.slots("paused") == slots


def test_the_limit_of_the_default_project_does_not_stop_another(site):
    site.queue("long", "max_run = [p:_pbs_project_default=1]")
    site.add_jobs(*(waiting("", "long", n, more={"project": "astro"}) for n in range(3)))
    assert site.slots("paused") == 13


def test_too_many_kinds_of_job_that_fit_take_all_room(site):
    site.add_jobs(*(waiting(NO_CPUS, "long", n, select=f"1:ncpus=0:mem={n + 1}mb") for n in range(MOST_KINDS + 1)))
    assert site.slots("paused") == 0


@pytest.mark.parametrize(
    ("comment", "cpus", "slots"),
    [(NO_CPUS, 8, 12), (NO_CPUS, 4, 0), ("User has reached server running job limit.", 4, 12)],
)
def test_past_thousands_of_shapes_a_job_counts_by_its_rough_size(busy, comment, cpus, slots):
    others = [waiting(NO_CPUS, "long", n, ncpus=8, mem=f"{n}mb") for n in range(100, 2200)]
    assert busy.add_jobs(*others, waiting(comment, "long", 9999, ncpus=cpus)).slots("paused") == slots


@pytest.mark.parametrize(("start", "slots"), [(IN_TWO_HOURS, 6), (TOMORROW, 12)])
def test_a_top_job_keeps_its_vnodes_from_jobs_that_would_delay_it(busy, start, slots):
    assert busy.add_jobs(top_job(start=start)).slots("paused") == slots


def test_a_top_job_first_takes_what_running_jobs_will_have_freed(busy):
    assert busy.add_jobs(top_job("(wn02:ncpus=7)", ncpus=7)).slots("paused") == 7


def test_a_plan_is_no_earliest_start_since_jobs_end_before_their_time(busy):
    plan = top_job("(wn02:ncpus=8)+(wn03:ncpus=8)", select="2:ncpus=8", walltime="9999:00:00")
    ce = busy.add_jobs(plan).ce("paused")
    assert ce["FreeJobSlots"] == 0
    assert 0 < ce["EstimatedResponseTime"] < 9999 * 3600


def test_a_job_that_would_delay_a_top_job_takes_no_room_from_a_short_one(busy):
    busy.add_jobs(top_job("(wn02:ncpus=8)+(wn03:ncpus=8)", select="2:ncpus=8"), waiting(CONFLICT, number=91))
    assert busy.slots("paused", job={"wall_minutes": 60}) == 12


@pytest.mark.parametrize(
    "change",
    [
        lambda site: site.node("wn03", f"last_used_time = {SINCE_THEN}"),
        lambda site: site.node("wn03", f"last_state_change_time = {SINCE_THEN}"),
        lambda site: site.node("wn03", "last_state_change_time"),
        lambda site: site.add_jobs(waiting("", number=91, ncpus=7)),
        lambda site: site.add_jobs(top_job(number=91, state="H", written=SINCE_THEN)),
        lambda site: site.set("backfill_depth = 2").add_jobs(waiting(NO_CPUS, number=91, ncpus=7)),
    ],
    ids=["a job ended", "a node came back", "no times", "a new job", "a top job was held", "a top job is missing"],
)
def test_after_a_change_the_next_plan_could_be_on_any_node(busy, change):
    change(busy.add_jobs(top_job()))
    assert busy.slots("paused", nodes=["wn03"]) == 0
    assert busy.slots("paused", job={"wall_minutes": 60}) == 12, "no job can start before a running one ends"


@pytest.mark.parametrize(("depth", "slots"), [(1, 6), (2, 0)])
def test_plans_that_are_not_shown_take_no_more_nodes_than_the_top_jobs_have_chunks(busy, depth, slots):
    busy.set(f"backfill_depth = {depth}").add_jobs(*(waiting("", number=n, ncpus=7) for n in (90, 91, 92)))
    assert busy.slots("paused") == slots


@pytest.mark.parametrize(("place", "slots"), [("free", 8), ("scatter", 0), ("group=os", 0)])
def test_a_new_job_of_several_chunks_needs_no_plan_if_it_is_sure_to_start(busy, place, slots):
    assert busy.add_jobs(waiting("", select="2:ncpus=2", place=place)).slots("paused") == slots


def test_a_cycle_that_is_under_way_may_have_missed_a_change(busy):
    busy.node("wn03", f"last_used_time = {EARLIER}").add_jobs(top_job())
    assert busy.slots("paused") == 6
    assert busy.with_schedulers("Sched default\n    state = scheduling\n\n").slots("paused", nodes=["wn03"]) == 0


@pytest.mark.parametrize(("written", "slots"), [(LONG_AGO, 6), (EARLIER, 0)])
def test_an_estimate_past_the_depth_is_dropped_only_if_it_is_much_older(busy, written, slots):
    busy.add_jobs(top_job(), top_job("(wn03:ncpus=8)", number=91, written=written))
    assert busy.slots("paused") == slots


@pytest.mark.parametrize(("other", "slots"), [("", 6), (NO_CPUS, 12)])
def test_a_new_job_may_become_a_top_job_unless_the_scheduler_has_none(busy, other, slots):
    assert busy.add_jobs(waiting("", ncpus=8), waiting(other, number=91, ncpus=7)).slots("paused") == slots


def test_a_new_express_job_may_preempt_at_once(busy):
    busy.queue("long", "Priority = 150").add_jobs(waiting(NO_CPUS, ncpus=7), waiting("", "long", 91, ncpus=8))
    assert busy.slots("paused", job={"wall_minutes": 60}) == 0


@pytest.mark.parametrize(
    ("on_server", "in_long", "in_short", "slots"), [(0, "", "", 0), (0, "", 1, 12), (5, 0, "", 12), (5, "", "", 12)]
)
def test_without_backfill_a_waiting_job_blocks_the_queues_that_have_none(busy, on_server, in_long, in_short, slots):
    busy.set(f"backfill_depth = {on_server}").add_jobs(waiting(NO_CPUS, "long", ncpus=8))
    for name, depth in (("long", in_long), ("short", in_short)):
        if depth != "":
            busy.queue(name, f"backfill_depth = {depth}")
    assert busy.slots("paused") == slots


@pytest.mark.parametrize(("comment", "slots"), [(NO_CPUS, 12), (STRICT, 0)])
def test_the_admin_can_rule_out_strict_ordering_until_the_scheduler_shows_it(busy, comment, slots):
    busy.set("backfill_depth = 0").add_jobs(waiting(comment, ncpus=8))
    assert busy.slots("paused", harmless_settings=["backfill_depth"]) == slots


@pytest.mark.parametrize(
    ("record", "slots"),
    [
        (waiting("Insufficient amount of server resource: matlab (R: 1 A: 0 T: 5)"), 0),
        (waiting("PBS Error: rejected by a hook", walltime="01:00:00"), 0),
        (waiting("PBS Error: rejected by a hook", walltime="07:00:00"), 16),
        (waiting("PBS Error: rejected by a hook", queue="long"), 16),
        (waiting("Not enough free nodes available"), 0),
        (waiting("Queue not started."), 15),
        (waiting(STRICT, queue="long", ncpus=20), 0),
        (waiting("Job would cross dedicated time boundary", queue="long", walltime="05:00:00"), 0),
        (waiting("Job would cross dedicated time boundary", queue="long", walltime="07:00:00"), None),
    ],
    ids=lambda value: value.splitlines()[-2][27:60] if isinstance(value, str) else None,
)
def test_a_comment_outranks_our_count_if_it_holds_for_the_reference_job(site, record, slots):
    assert site.add_jobs(record).slots("paused") == slots


def test_a_limit_that_only_a_comment_shows_stops_everyone(site):
    site.set("max_run").add_jobs(waiting("User has reached server running job limit."))
    assert site.slots("paused") == 0


@pytest.mark.parametrize(("submitted", "slots"), [(EARLIER, 15), (LONG_AGO, 0)])
def test_a_node_that_came_back_explains_a_comment_but_not_a_long_wait(site, submitted, slots):
    site.node("wn03", f"last_state_change_time = {SINCE_THEN}").add_jobs(waiting(NO_CPUS, more={"etime": submitted}))
    assert (site.slots("paused", "atlas"), site.slots("paused", "cms")) == (slots, 15)


@pytest.mark.parametrize("comment", ["Job will run in primetime only", "PBS Error: rejected by a hook"])
def test_explain_quotes_the_comment(site, comment):
    rows = site.add_jobs(waiting(comment)).run("explain", "paused", "--vo", "atlas", "--format", "json").json
    assert any(f"job 90.s: {comment}" in " ".join(row["because"]) for row in rows)


def test_a_job_with_another_shape_says_nothing_about_the_reference_job(site):
    site.queue("paused", "resources_default.select = 2:ncpus=1")
    record = waiting("PBS Error: rejected by a hook", ncpus=2, nodect=2, select="2:ncpus=1", place="scatter")
    assert site.add_jobs(record).slots("paused") == 8


@pytest.mark.parametrize(
    ("nodes", "slots"), [("1:ppn=3", 13), ("1:ppn=9", 16), ("wn03.example.org:ppn=8", 8), ("2:ppn=2", 0)]
)
def test_on_torque_a_job_that_fits_takes_its_room(torque_site, nodes, slots):
    record = job(90, "Q", "atlas001", "paused", f"    Resource_List.nodes = {nodes}\n")
    assert torque_site.set("next_job_number").add_jobs(record).slots("paused") == slots


def test_on_torque_a_job_that_must_wait_may_have_any_of_its_nodes_reserved(torque_site):
    for name in ("wn02", "wn03"):
        torque_site.node(name, "jobs = 0/1.s")
    assert torque_site.slots("paused") == 14
    record = job(90, "Q", "atlas001", "paused", "    Resource_List.nodes = 1:ppn=8\n")
    assert torque_site.set("next_job_number").add_jobs(record).slots("paused", job={"wall_minutes": 1}) == 0


@pytest.mark.parametrize("needs", [{"ngpus": 1}, {"arch": "sparc"}])
def test_past_thousands_of_shapes_a_job_still_needs_its_gpus_and_labels(site, needs):
    [(name, value)] = needs.items()
    site.node("wn02", "resources_available.ngpus = 4", "resources_assigned.ngpus = 4")
    backlog = [
        waiting(NO_CPUS, "long", n, select=f"1:ncpus=1:mem={n}mb:{name}={value}", **needs) for n in range(100, 2200)
    ]
    assert site.add_jobs(*backlog).slots("paused") == 16


@pytest.mark.parametrize(
    ("recording", "asked", "slots"),
    [
        ("openpbs-empty", {"select": "1:ncpus=4:host=WN02.secret.org"}, 12),
        ("torque-empty", {"nodes": "1:ppn=4", "naccesspolicy": "SINGLEJOB"}, 8),
    ],
)
def test_a_recording_keeps_what_a_waiting_job_means(idle, recording, asked, slots):
    cluster = idle(recording).add_jobs(waiting("", **asked)).cluster
    batch, copy = {"system": "pbs", "bin_dir": cluster.as_programs()}, cluster.folder / "copy"
    config = write_config(cluster.folder, batch=batch)
    run("record", "-c", config, copy)
    assert run("ldif", "-c", config, "--replay", copy).entries.views("paused")["cms"]["FreeJobSlots"] == slots
    assert not any("secret.org" in path.read_text() for path in copy.iterdir())
