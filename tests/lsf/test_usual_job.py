"""Each VO is judged by the job that it usually runs. The queue `q` has room for 8 jobs that ask for nothing."""

import pytest

from tests.lsf.master import IBM, JOBS, job
from tests.lsf.test_long_listing import recorded
from tests.lsf.waiting import BACKFILL, EARLIER, LONG

ONE_HOST = "span[hosts=1]"
EXCLUSIVE = ", Exclusive Execution"
GPU_DETAILS = "\n GPU REQUIREMENT DETAILS:\n Combined: num=1:mode=shared:mps=no"
CE = {"host": "ce01.example.org"}

REQUESTS = {
    "slots on any hosts": ({"slots": 3}, 2),
    "slots on one host": ({"slots": 3, "needs": ONE_HOST}, 2),
    "more slots than a host has": ({"slots": 5, "needs": ONE_HOST}, 0),
    "a slot on each host": ({"slots": 2, "needs": "span[ptile=1]"}, 4),
    "fewer slots than its ptile": ({"slots": 2, "needs": "span[ptile=4]"}, 2),
    "a range of slots": ({"options": ", 1-3 Task(s)"}, 2),
    "memory": ({"needs": "rusage[mem=3000.00]"}, 4),
    "memory for several slots": ({"slots": 2, "needs": "rusage[mem=5000.00]"}, 2),
    "a condition on its memory": ({"needs": "select[mem>3000] rusage[mem=3000.00]"}, 4),
    "a licence": ({"needs": "rusage[lic=1.00]"}, 3),
    "a host's own resource": ({"needs": "rusage[scratch=2.00]"}, 1),
    "a Boolean resource": ({"needs": "select[(cvmfs) && (type == any)]"}, 4),
    "a string resource": ({"needs": "select[(os == el9) && (type == any)]"}, 4),
    "a value that no host has": ({"needs": "select[os == SECRET]"}, 0),
    "hosts": ({"options": ", Specified Hosts <wn02>"}, 4),
    "a host of its own": ({"options": EXCLUSIVE}, 2),
    "two hosts of its own": ({"slots": 5, "options": EXCLUSIVE}, 1),
    "a project": ({"project": "SECRET"}, 8),
    "a memory limit": ({"limits": " MEMLIMIT\n 7 G\n"}, 8),
    "an application profile": ({"options": ", Application <SECRET>"}, None),
    "affinity": ({"needs": "affinity[SECRET(1)]"}, None),
    "several parts": ({"needs": "1*{select[cvmfs]} + 1*{select[SECRET]}"}, None),
    "an unknown resource": ({"needs": "rusage[SECRET=1]"}, None),
    "an unknown condition": ({"needs": "select[SECRET>1]"}, None),
    "an unknown host": ({"options": ", Specified Hosts <wn01>, <SECRET>"}, None),
    "a very long condition": ({"needs": f"select[{'cvmfs && ' * 300}cvmfs]"}, None),
    "a deep condition": ({"needs": f"select[{'-' * 900}1]"}, None),
}


def free_by_vo(site, **config):
    views = site.entries(**{"ce": CE, **config}).views("q")
    return views["atlas"]["FreeJobSlots"], views["cms"]["FreeJobSlots"]


def imitation(number, user="atlas001"):
    return f"\nJob <{number}>, User <{user}>, Status <RUN>, Queue <q>,\n{EARLIER}: Submitted from host\n Combined: x"


@pytest.mark.parametrize(("request_", "free"), REQUESTS.values(), ids=REQUESTS)
def test_what_it_asks_for_counts_for_its_vo_only_and_survives_a_recording(busy, request_, free, tmp_path):
    site = busy.queue("q", policies="SCHEDULING POLICIES:  EXCLUSIVE").runs(**request_).written()
    assert free_by_vo(site) == (free, 8)
    shown = [site.run(command, ce=CE) for command in ("ldif", "explain", "report")]
    assert "SECRET" not in "".join(each.stdout + each.stderr for each in shown)

    folder = recorded(site, tmp_path)
    assert "SECRET" not in "".join(path.read_text() for path in folder.iterdir())
    site.cluster.recording = folder
    assert free_by_vo(site) == (free, 8)


def test_nine_jobs_are_not_enough(busy):
    assert busy.runs(9, slots=4).runs(9, slots=2).free() == 8


def test_jobs_that_differ_in_memory_are_of_one_kind(busy):
    for memory in (7000, 3000, *range(1000, 1008)):
        busy.runs(1, needs=f"select[mem>{memory}] rusage[mem={memory}.00]")
    assert busy.free() == 4


def test_a_configured_job_wins(busy):
    site = busy.runs(slots=4).written()
    vos = {"atlas": {"groups": ["atlas"], "job": {"memory_mb": 3000}}, "cms": {"groups": ["cms"]}}
    assert (free_by_vo(site, vos=vos), site.free(job={"cpus": 8})) == ((4, 8), 1)


@pytest.mark.parametrize(
    ("of_queue", "needs", "free"),
    [
        ("select[cvmfs]", "select[os == el7]", 0),
        ("select[cvmfs]", "rusage[mem=3000]", 2),
        ("rusage[mem=4000:lic=1]", "rusage[mem=1000]", 3),
        ("rusage[mem=2000]", "rusage[mem=3000]", 0),
    ],
)
def test_the_queues_requirement_holds_too(busy, of_queue, needs, free):
    assert busy.queue("q", policies=f"RES_REQ:  {of_queue}").runs(needs=needs).free() == free


def test_it_may_reserve_more_memory_than_it_may_use(busy):
    assert busy.queue("q", limits=" MEMLIMIT\n 2097152 K").runs(needs="rusage[mem=3000]").free() == 4


def test_hosts_of_one_type_need_no_known_gateway(busy):
    assert free_by_vo(busy.runs(slots=2).written(), ce={"host": "alias.example.org"}) == (4, 8)


def test_the_admin_can_call_an_uncounted_option_harmless(busy):
    assert busy.runs(slots=2, options=", Job Group </grid>").free(harmless_settings=["usual_job"]) == 4


def test_a_gpu_job_of_ibm_lsf_counts_its_gpus(busy):
    site = busy.runs(needs=f"select[scratch>0] rusage[scratch=1.00/host]\n{GPU_DETAILS}").written()
    site.cluster.answer("lsid", IBM).answer("bhosts -w -X", site.cluster.text("bhosts -w"))
    assert site.free() == 4


@pytest.mark.parametrize(
    ("limits", "host", "free"),
    [
        (" RUNLIMIT\n 60.0 min", "ce01", 4),
        (" RUNLIMIT\n 300.0 min", "ce01", 0),
        (" RUNLIMIT\n 300.0 min", "wn02", 4),  # that is 150 minutes on wn01
        (" CPULIMIT                 RUNLIMIT\n 900.0 min of wn02        300.0 min of wn02", "ce01", 4),
        (" CPULIMIT\n 60.0 min", "ce01", 0),
    ],
)
def test_its_run_limit_decides_whether_it_backfills(busy, limits, host, free):
    assert busy.queue("q", policies=BACKFILL).reserves_wn01().runs(limits=limits, host=host).free() == free


@pytest.mark.parametrize(("host", "free"), [("wn02", 8), ("unknown", 8), ("wn01", 0)])
def test_it_is_too_long_for_its_queue_unless_a_slow_host_explains_that(busy, host, free):
    busy.queue("q", limits=" RUNLIMIT\n 100.0 min")
    assert busy.runs(limits=" RUNLIMIT\n 200.0 min", host=host).free() == free


@pytest.mark.parametrize(
    ("usual", "waiting", "free"),
    [
        ({"needs": "rusage[lic=1]"}, {"needs": "rusage[lic=2]"}, 1),
        ({"needs": "rusage[mem=3000]"}, {"needs": "rusage[mem=5000]"}, 2),
        ({"needs": "select[os == el7] rusage[scratch=1]"}, {"needs": "rusage[scratch=2]"}, 1),
        ({"needs": "select[os == el7] rusage[scratch=1]"}, {"needs": "rusage[a=1||b=1]"}, 0),
        ({"options": EXCLUSIVE}, {}, 1),
        ({"options": EXCLUSIVE}, {"jobs": 2}, 0),
        ({"slots": 4, "needs": ONE_HOST}, {"jobs": 2}, 0),
        ({"slots": 2, "needs": "span[ptile=1]"}, {"jobs": 3}, 1),
    ],
)
def test_waiting_jobs_take_what_it_needs(busy, usual, waiting, free):
    assert busy.queue("q", policies="SCHEDULING POLICIES:  EXCLUSIVE").runs(**usual).waits(**waiting).free() == free


@pytest.mark.parametrize(("running", "free"), [(10, 0), (0, 6)])
def test_the_last_word_is_about_the_vos_own_job(busy, running, free):
    busy.runs(running, slots=2, needs=ONE_HOST)
    assert busy.waits(slots=2, needs=ONE_HOST, user="atlas002", reason="Something new: 2 hosts").free() == free


@pytest.mark.parametrize(
    ("setting", "of_waiting_job", "free"),
    [
        ("PROJECTS = prod", "<default>", 3),
        ("PROJECTS = prod", "<prod>", 2),
        ("PROJECTS = prod", "<imitated>, Project <prod>", 2),
        ("PROJECTS = prod test", "<default>", 2),
        ("PER_PROJECT = prod test", "<default>", 3),
        ("PROJECTS = test", "<default>", 7),
        ("PROJECTS = prod\nPER_USER = all", "<default>", None),
    ],
)
def test_a_limit_on_its_project(busy, setting, of_waiting_job, free, tmp_path):
    site = busy.runs(project="prod").runs(1, project="test", user="lhcb001").waits().written()
    site.cluster.answer("blimits -c", f"Begin Limit\nNAME = p\n{setting}\nSLOTS = 13\nEnd Limit\n")
    site.cluster.answer(LONG, site.cluster.text(LONG).replace("<default>", of_waiting_job))
    assert free_by_vo(site) == (free, 7)
    site.cluster.recording = recorded(site, tmp_path)
    assert free_by_vo(site) == (free, 7)


def test_a_listing_with_half_a_request_teaches_nothing(busy):
    site = busy.runs(slots=4, needs="rusage[mem=3000]").written()
    site.cluster.replace(LONG, " Combined:", " Other:")
    assert site.free() == 8


def test_imitated_jobs_with_unlisted_ids_change_nothing(busy):
    text = "".join(map(imitation, range(900, 930)))
    assert busy.runs(1, user="cms001", options=text).runs(slots=4).free() == 2


def test_jobs_that_have_ended_cannot_be_passed_off_as_another_vos(busy):
    site = busy.runs(30, user="cms001").runs(slots=4).written()
    site.cluster.replace(LONG, "User <cms001>", "User <atlas001>")
    assert site.free() == 2


def test_imitations_of_a_vos_own_jobs_make_its_figure_unknown(busy):
    text = "".join(map(imitation, range(101, 111)))
    assert free_by_vo(busy.runs(1, user="cms001", options=text).runs(slots=4).written()) == (None, 8)


def test_imitations_in_both_listings_make_its_figure_unknown(busy):
    site = busy.runs(slots=4).written()
    numbers = range(900, 930)
    site.append(JOBS, *(job(hosts="ce01", user="atlas001", id=number) for number in numbers))
    site.append(LONG, *map(imitation, numbers), "\n")
    assert site.free() is None


def test_it_is_remembered_when_none_of_its_jobs_runs(busy, tmp_path):
    site = busy.runs(slots=2, needs="select[os == el7] rusage[scratch=2]").written()
    assert free_by_vo(site, state_dir=tmp_path / "state") == (1, 8)
    site.cluster.answer(JOBS, "", "No unfinished job found\n", 255).answer(LONG, "", "it was asked\n", 255)
    site.cluster.edit("bqueues -l", lambda text: text.replace(" 20 0 20 ", " 0 0 0 "))
    assert free_by_vo(site, state_dir=tmp_path / "state") == (1, 8)
    assert "it was asked" not in site.warnings(state_dir=tmp_path / "state")


def test_the_remembered_job_serves_while_the_listing_fails(busy, tmp_path):
    site = busy.runs(slots=4).written()
    assert free_by_vo(site, state_dir=tmp_path / "state") == (2, 8)
    site.cluster.answer(LONG, "", "timeout\n", 255)
    assert (free_by_vo(site, state_dir=tmp_path / "state"), free_by_vo(site)) == ((2, 8), (None, 8))


def test_a_full_site_is_asked_for_the_listing_only_to_renew_it(busy, tmp_path):
    busy.master.row("bhosts -w", "wn01", "closed_Full - 4 4 4 0 0 0").row("bhosts -w", "wn02", "unavail - 4 0 0 0 0 0")
    site = busy.runs(slots=4).written()
    site.entries(state_dir=tmp_path / "state")
    site.cluster.answer(LONG, "", "it was asked\n", 255)
    assert "it was asked" in site.warnings()
    assert "it was asked" not in site.warnings(state_dir=tmp_path / "state")
