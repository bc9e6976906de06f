"""Each VO is judged by the job that it usually runs. tests/cases has the sites that a live OpenPBS has judged.

The queue `paused` gives 6 hours, on wn02 and wn03 with 8 CPUs and 16 GB each. The usual jobs fill a third node.
"""

import pytest

from tests.pbs.server import job, waiting
from tests.support.command import run
from tests.support.recordings import write_config
from tests.test_secrets import COMMANDS, markers_in

_ATTRIBUTES = ("project", "exec_host", "Account_Name")
LONG_AGO = "Fri Dec 25 12:00:00 2026"
DEFINITIONS = {"matlab": "long", "scratch": "size\n    flag = nh", "os": "string\n    flag = h", "note": "string"}


@pytest.fixture
def site(idle):
    site = idle("openpbs-empty").with_schedulers("Sched default\n    state = idle\n\n")
    definitions = "".join(f"Resource {name}\n    type = {kind}\n\n" for name, kind in DEFINITIONS.items())
    site.cluster.answer("qmgr -c list resource", definitions)
    offers = ("ngpus = 3", "scratch = 100gb", "ib = True", "os = el9", "vmem = 20gb")
    return site.node("wn02", *(f"resources_available.{each}" for each in offers))


@pytest.fixture
def torque_site(idle):
    return idle("torque-empty").node("wn02", "properties = lcgpro,el9", "gpus = 3")


def runs(site, *requests, owner="cms001", queue="paused", first=100):
    """Each request is a job's Resource_List, and can have the _ATTRIBUTES."""
    numbers, records = range(first, first + len(requests)), []
    for number, asked in zip(numbers, requests):
        keys = {name: name if name in _ATTRIBUTES else f"Resource_List.{name}" for name in asked}
        records.append(job(number, "R", owner, queue, "".join(f"    {keys[name]} = {asked[name]}\n" for name in asked)))
    slots = ",".join(f"{slot}/{n}.s" if site.is_torque else f"{n}.s/{slot}" for slot, n in enumerate(numbers))
    node = f"full{first}\n     state = job-busy\n     np = 99\n     jobs = {slots}\n\n"
    site.cluster.edit(site.node_command, lambda text: text + node)
    return site.add_jobs(*records)


def usually(site, owner="cms001", queue="paused", first=100, **asked):
    return runs(site, *[asked] * 10, owner=owner, queue=queue, first=first)


@pytest.mark.parametrize(
    ("asked", "slots"),
    [
        ({"select": "1:ncpus=3"}, 4),
        ({"select": "1:ncpus=1:mem=5gb"}, 6),
        ({"select": "3:ncpus=1"}, 5),
        ({"select": "3:ncpus=1", "place": "pack"}, 4),
        ({"select": "1:ncpus=2+3:ncpus=1", "place": "pack"}, 2),
        ({"select": "2:ncpus=8", "place": "scatter"}, 1),
        ({"select": "3:ncpus=1", "place": "scatter"}, 0),
        ({"select": "1:ncpus=1", "place": "excl"}, 2),
        ({"select": "4:ncpus=2", "place": "free:excl"}, 2),
        ({"select": "5:ncpus=2", "place": "exclhost"}, 1),
        ({"select": "2:ncpus=1", "place": "scatter:excl"}, 1),
        ({"select": "1:ncpus=4+1:ncpus=3"}, 2),
        ({"select": "1:ncpus=1:ngpus=1"}, 3),
        ({"select": "1:ncpus=1:scratch=45gb"}, 2),
        ({"select": "1:ncpus=1:vmem=5gb"}, 4),
        ({"select": "1:ncpus=2:ib=True"}, 4),
        ({"select": "1:ncpus=4:ib=False"}, 2),
        ({"select": "1:ncpus=1:os=el9"}, 8),
        ({"select": "1:ncpus=1:host=wn03.example.org"}, 8),
        ({"select": "1:ncpus=2:mpiprocs=2:unchecked=word"}, 8),
        ({"select": "1:ncpus=1:os=el9+1:ncpus=1"}, None),
        ({"select": "2:ncpus=1", "place": "group=os"}, None),
        ({"select": "1:ncpus=1", "matlab": 1}, None),
    ],
    ids=str,
)
def test_a_vos_slots_are_for_its_usual_job_and_no_other_vo_is_touched(site, asked, slots):
    usually(site, **asked)
    assert (site.slots("paused"), site.slots("paused", "atlas")) == (slots, 16)


@pytest.mark.parametrize(
    ("asked", "slots"),
    [
        ({"nodes": "1:ppn=3"}, 4),
        ({"nodes": "2:ppn=8"}, 1),
        ({"nodes": "1:ppn=2:el9"}, 4),
        ({"nodes": "1:ppn=2", "feature": "el9"}, 4),
        ({"nodes": "1:ppn=1:gpus=1:exclusive_process"}, 3),
        ({"nodes": "1:ppn=2", "pmem": "3gb"}, 4),
        ({"nodes": "1:ppn=2", "mem": "3gb"}, 8),
        ({"nodes": "1", "naccesspolicy": "singlejob"}, 2),
        ({"procs": 3}, 5),
        ({"ncpus": 3}, 4),
        ({"nodes": "1:el9+1:lcgpro"}, None),
        ({"nodes": "1", "gres": "matlab:1"}, None),
    ],
    ids=str,
)
def test_so_on_torque(torque_site, asked, slots):
    usually(torque_site, **asked)
    assert (torque_site.slots("paused"), torque_site.slots("paused", "atlas")) == (slots, 16)


def test_nine_jobs_are_not_enough_and_waiting_ones_do_not_count(site):
    runs(site, *[{"select": "1:ncpus=4"}] * 9).add_jobs(waiting("", state="H", owner="cms001", select="1:ncpus=4"))
    assert site.slots("paused") == 16


def test_a_stranger_who_names_the_vos_account_does_not_choose_its_job(site):
    usually(site, select="1:ncpus=2")
    runs(site, *[{"select": "1:ncpus=8", "Account_Name": "cms"}] * 20, owner="local001", first=200)
    vos = {"cms": {"users": ["cms*"], "accounts": ["cms"]}}
    assert site.entries(vos=vos).views("paused")["cms"]["FreeJobSlots"] == 8


def test_sizes_times_and_notes_make_no_kind_and_one_job_in_ten_may_be_larger(site):
    site.queue("paused", "resources_max.cput = 99:00:00")
    requests = [
        {
            "select": f"ncpus=1:vmem={n}gb:mem={n}mb",
            "cput": f"{n}:00:00",
            "note": f"run{n}",
            "place": "pack" if n % 2 else "free",
        }
        for n in (1, 2, 3, 4, 1, 2, 3, 4, 5, 20)
    ]
    assert runs(site, *requests).slots("paused") == 4


def test_a_job_with_the_queues_memory_is_ranked_among_the_others(site):
    site.queue("paused", "default_chunk.mem = 8gb")
    assert runs(site, *[{"select": "1:ncpus=1"}, {"select": "1:ncpus=1:mem=1gb"}] * 5).slots("paused") == 4


def test_a_licence_is_counted_with_those_that_waiting_jobs_will_take(site):
    usually(site.set("resources_available.matlab = 29"), select="1:ncpus=1", matlab=2)
    assert (site.slots("paused"), site.add_jobs(waiting("", matlab=3)).slots("paused")) == (4, 3)


def test_a_licence_is_kept_for_a_reservation_that_only_the_longer_job_runs_into(site):
    reservation = {
        "reserve_state": "RESV_CONFIRMED",
        "reserve_start": "Fri Dec 25 18:08:15 2026",
        "reserve_end": "Sat Dec 26 16:00:00 2026",
        "queue": "R9",
        "Resource_List.matlab": 3,
        "resv_nodes": "(elsewhere:ncpus=1)",
    }
    lines = "".join(f"{key} = {value}\n" for key, value in reservation.items())
    site.cluster.answer("pbs_rstat -f", f"Resv ID: R9.s\n{lines}\n")
    usually(site.set("resources_available.matlab = 26"), select="1:ncpus=1", matlab=1, walltime="01:00:00")
    usually(site, "atlas001", first=200, select="1:ncpus=1", matlab=1, walltime="09:00:00")
    site.add_jobs(waiting("", owner="lhcb001", matlab=1, walltime="01:00:00"))
    assert (site.slots("paused"), site.slots("paused", "atlas")) == (5, 2)


def test_a_resource_that_nothing_offers_can_be_called_harmless(site):
    assert usually(site, select="1:ncpus=2", matlab=1).slots("paused", harmless_settings=["matlab"]) == 8


@pytest.mark.parametrize("limit", ["[p:higgs=15]", "[p:PBS_GENERIC=15]"])
def test_the_job_is_under_its_projects_limit(site, limit):
    usually(site.set(f"max_run = {limit}"), select="1:ncpus=1", project="higgs")
    assert site.slots("paused") == 5
    site.add_jobs(waiting("", more={"project": "higgs"}), waiting("", number=91, more={"project": "other"}))
    assert site.slots("paused") == 4


def test_jobs_that_wait_for_their_projects_limit_take_no_room(site):
    usually(site.set("max_run = [p:higgs=10]"), select="1:ncpus=1", project="higgs")
    site.add_jobs(waiting("Project higgs has reached server running job limit", ncpus=8, more={"project": "higgs"}))
    assert (site.slots("paused"), site.slots("paused", "atlas")) == (0, 16)


def test_thousands_of_projects_do_not_hide_the_use_of_one(site):
    held = (waiting("", number=1000 + n, state="H", more={"project": f"p{n}"}) for n in range(2100))
    usually(site.set("max_queued = [p:higgs=13]"), select="1:ncpus=1", project="higgs").add_jobs(*held)
    assert site.slots("paused") == 3


def test_an_older_recording_without_the_project_has_no_usual_job_if_projects_have_limits(site):
    assert usually(site, select="1:ncpus=4", project="...").slots("paused") == 4
    assert site.set("max_run = [p:higgs=15]").slots("paused") == 16


def test_the_job_is_refused_by_a_maximum_but_not_by_one_on_each_process(torque_site):
    usually(torque_site.queue("paused", "resources_max.pmem = 2gb"), nodes="1:ppn=4", pmem="1gb")
    assert torque_site.slots("paused") == 4
    assert torque_site.queue("paused", "resources_max.procct = 2").slots("paused") == 0


def test_its_wall_time_decides_whether_it_passes_a_top_job(site):
    plan = {"estimated.exec_vnode": "(wn02:ncpus=8)+(wn03:ncpus=1)", "estimated.start_time": "Fri Dec 25 18:08:15 2026"}
    for name in ("wn02", "wn03"):
        site.node(name, f"last_state_change_time = {LONG_AGO}")
    more = {**plan, "mtime": "Fri Dec 25 16:08:15 2026"}
    site.add_jobs(waiting("Insufficient amount of server resource: matlab", more=more, matlab=1))
    usually(site, select="1:ncpus=1", walltime="01:00:00")
    usually(site, "lhcb001", first=200, select="1:ncpus=1", place="excl")
    for name in ("full100", "full200"):
        site.node(name, f"last_state_change_time = {LONG_AGO}")
    assert [site.slots("paused", vo) for vo in ("cms", "atlas", "lhcb")] == [16, 7, 0]


def test_a_routing_queue_takes_the_job_from_its_destinations(site):
    switches = ("enabled = True", "started = True")
    site.add_queue("small", "queue_type = Execution", "resources_max.ncpus = 1", "max_running = 1", *switches)
    site.add_queue("entry", "queue_type = Route", "route_destinations = small,paused", *switches)
    usually(site, select="1:ncpus=4")
    assert (site.slots("entry"), site.slots("entry", "atlas")) == (4, 1)


@pytest.mark.parametrize(
    ("owner", "asked", "slots"),
    [
        ("cms002", {"select": "1:ncpus=4:mpiprocs=4", "ncpus": 4, "note": "a"}, 0),
        ("cms002", {"select": "1:ncpus=5", "ncpus": 5}, 2),
        ("cms002", {"select": "1:ncpus=1:nowhere=word"}, 3),
        ("atlas001", {"select": "1:ncpus=4", "ncpus": 4}, 3),
    ],
    ids=str,
)
def test_a_long_wait_is_held_against_the_usual_job_of_the_same_vo(site, owner, asked, slots):
    usually(site, select="1:ncpus=4:mpiprocs=4")
    site.add_jobs(waiting("", owner=owner, more={"qtime": LONG_AGO}, **asked))
    assert site.slots("paused") == slots


def test_two_small_chunks_are_not_less_than_one_large_one(site):
    usually(site, select="1:ncpus=4")
    site.add_jobs(waiting("", owner="cms002", more={"qtime": LONG_AGO}, select="2:ncpus=1", ncpus=2, nodect=2))
    assert "asks for no more" not in " ".join(site.run("explain", "paused", "--vo", "cms").stdout.split())


def test_a_comment_holds_for_each_vo_whose_job_is_no_smaller(site):
    usually(site, select="1:ncpus=4").add_jobs(waiting("Rejected by a hook", owner="lhcb001", ncpus=2))
    assert (site.slots("paused"), site.slots("paused", "atlas")) == (0, 16)


def test_a_torque_job_that_has_more_than_it_seems_to_ask_for_teaches_nothing(torque_site):
    usually(torque_site, walltime="01:00:00", mem="8gb", exec_host="full100/0-3")
    assert torque_site.slots("paused") == 16


def test_imitations_of_running_jobs_teach_nothing(torque_site):
    usually(torque_site, owner="atlas001", nodes="1")
    torque_site.add_jobs(
        *(job(n, "R", "cms001", "paused", "    Resource_List.nodes = 1:ppn=8\n") for n in range(90, 110))
    )
    assert torque_site.slots("paused") == 16


def test_the_job_is_remembered_with_all_that_it_asked_for(site, tmp_path):
    usually(site.set("max_run = [p:higgs=13]"), select="1:ncpus=1:os=el9", project="higgs")

    def slots():
        config = write_config(tmp_path, batch={"bin_dir": site.cluster.as_programs()}, state_dir=tmp_path / "state")
        return run("ldif", "-c", config).entries.views("paused")["cms"]["FreeJobSlots"]

    assert slots() == 3
    site.cluster.answer(site.job_command, "")
    assert slots() == 8


def test_typed_words_reach_no_output_and_a_recording_replays_alike(site, tmp_path):
    site.set("max_run = [p:PBS_GENERIC=13]").add_jobs(
        waiting("", state="H", place="free:SECRETplace:group=SECRETgroup")
    )
    usually(site, select="1:ncpus=1:ib=True:os=el9:rack=SECRETrack", note="SECRETnote", project="SECRETproject")
    assert shown_and_replayed(site, tmp_path) == 3
    assert "asks for ib=True, a certain os, unnamed project 1" in " ".join(site.run("explain", "paused").stdout.split())


def test_so_on_torque_too(torque_site, tmp_path):
    torque_site.add_jobs(waiting("", state="H", nodes="1:SECRETproperty:SECRETkey=SECRETvalue#SECRETend"))
    usually(torque_site, nodes="1:ppn=2:el9", feature="lcgpro")
    usually(torque_site, "atlas001", first=200, nodes="1:SECRETa+1:SECRETb", gres="SECRETgres")
    assert shown_and_replayed(torque_site, tmp_path) == 4
    assert "asks for property el9, property lcgpro" in " ".join(torque_site.run("explain", "paused").stdout.split())


def shown_and_replayed(site, folder):
    """The free slots of cms in a new recording of the site. No command may show a SECRET, or record one."""
    config = write_config(folder, batch={"bin_dir": site.cluster.as_programs()})
    results = [site.run(*command.split()) for command in COMMANDS]
    results.append(run("record", "-c", config, folder / "new"))
    texts = [
        *(each.stdout + each.stderr for each in results),
        *(path.read_text() for path in (folder / "new").iterdir()),
    ]
    assert not markers_in("".join(texts))
    return run("ldif", "-c", config, "--replay", folder / "new").entries.views("paused")["cms"]["FreeJobSlots"]
