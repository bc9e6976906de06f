"""What users type into `bjobs -UF` forges no job, raises no figure, and is not recorded."""

import pytest

from glue_provider import backends
from glue_provider.backends.old_recordings import open_recording
from glue_provider.runner.record import Recorder
from tests.lsf.master import JOBS
from tests.lsf.waiting import BACKFILL, EARLIER, LONG
from tests.support.command import ROOT, run
from tests.support.recordings import write_config

DEPENDS = " PENDING REASONS:\n Job dependency condition not satisfied;\n"
SUBMITTED = f"{EARLIER}: Submitted from host"
IMITATIONS = {
    "a state": ", Status <PSUSP>, Queue <q>,",
    "a size": ", 64 Task(s)",
    "hosts": ", Specified Hosts <ce01>",
    "an exclusive job": ", Exclusive Execution",
    "a reason": f";\n{DEPENDS}\n",
    "a requirement": ";\n Combined: select[maxmem>900000]\n",
    "a new job": f";\n{DEPENDS}\nJob <999>, User <SECRET>, Status <RUN>, Queue <SECRET>,",
    "the next job": f";\n{DEPENDS}\nJob <101>, User <cms002>, Status <PSUSP>, Queue <q>,\n{SUBMITTED}",
    "a reservation": f";\n{EARLIER}: Reserved <1> job slot on host <SECRET>",
}


def recorded(site, folder):
    config = write_config(folder, batch={"bin_dir": site.cluster.as_programs()})
    assert run("record", "-c", config, folder / "new").status == 0
    return folder / "new"


@pytest.mark.parametrize("text", IMITATIONS.values(), ids=IMITATIONS)
def test_a_job_takes_its_slot_whatever_its_file_name_imitates(busy, text, tmp_path):
    site = busy.waits(options=f", Error File <SECRET>{text}").waits(user="cms002").written()
    assert site.free() == (5 if "Reserved" in text else 6)  # that one also counts as a spare slot of PEND
    assert "SECRET" not in "".join(path.read_text() for path in recorded(site, tmp_path).iterdir())


def test_a_recording_keeps_how_many_hosts_an_unknown_reason_is_about(busy, tmp_path):
    folder = recorded(busy.waits(reason="Something new: 1 host").written(), tmp_path)
    assert any("job: 1 hosts;" in path.read_text() for path in folder.iterdir())


def test_an_imitated_job_takes_no_room(busy):
    text = f"\nJob <999>, User <cms002>, Status <PEND>, Queue <q>,\n{EARLIER}: Submitted from host, 4 Task(s)"
    assert busy.waits(options=text).free() == 7


def test_a_repeated_job_gives_a_warning(busy):
    site = busy.waits(options=IMITATIONS["the next job"]).waits(user="cms002").written()
    assert "shows job 101 too often" in site.warnings()


def test_an_imitated_start_time_lets_nothing_backfill(busy):
    busy.queue("q", policies=BACKFILL, limits=" RUNLIMIT\n 30.0 min")
    assert busy.reserves_wn01("", options=";\nSat Dec 26 12:00:00: Will be started;\n").free() == 0


def test_a_job_cannot_offer_the_slots_that_another_has_reserved(busy):
    events = f"{EARLIER}: Reserved <4> job slots on host(s) <4*wn01>;\nSat Dec 26 12:00:00: Will be started;\n"
    busy.queue("q", policies=BACKFILL, limits=" RUNLIMIT\n 30.0 min").reserves_wn01("")
    assert busy.waits(slots=8, queue="wide", user="cms002", events=events).free() == 0


def test_a_job_without_a_description_may_reserve_any_memory(busy):
    assert busy.waits(options=IMITATIONS["a requirement"]).free(job={"memory_mb": 3000}) == 2


def test_if_the_listing_fails_all_waiting_slots_are_taken(busy):
    site = busy.waits(slots=5, needs="span[hosts=1]").written()
    site.cluster.answer(LONG, "", "bjobs: illegal option -- U\n", 255)
    assert site.free() == 3
    assert "waiting jobs are taken to use all the room" in site.warnings()


def test_a_full_site_is_not_asked_for_it(busy):
    busy.master.row("bhosts -w", "wn01", "closed_Full - 4 4 4 0 0 0").row("bhosts -w", "wn02", "unavail - 4 0 0 0 0 0")
    site = busy.waits().written()
    site.cluster.answer(LONG, "", "it was asked\n", 255)
    assert "it was asked" not in site.warnings()


def test_an_array_with_more_tasks_than_a_byte_counts(busy):
    site = busy.waits(300, id=7, slots=5, needs="span[hosts=1]").written()
    assert site.cluster.text(JOBS).count("\n7 ") == 300
    assert site.free() == 8


@pytest.mark.parametrize("name", ["lsf-imitated-details", "lsf-reserved-slots", "lsf-busy-control", "lsf-array-limit"])
def test_a_new_recording_of_a_live_site_has_no_typed_text_and_the_same_figures(name, tmp_path):
    case = ROOT / "tests/cases" / name
    replay, backend = open_recording(case), backends.BACKENDS["lsf"]
    recorder = Recorder(replay, tmp_path, "lsf", backend.keeper(replay.people))
    backend.read(recorder, backends.Request())
    recorder.close()
    assert "SECRET" not in "".join(path.read_text() for path in tmp_path.iterdir())
    old, new = (run("ldif", "--replay", each, "-c", case / "config.yaml").entries for each in (case, tmp_path))
    assert new.content() == old.content()


@pytest.mark.parametrize(
    "needs", [f"select[{'-' * 900}1]", "select[1/0]", "rusage[mem=1||lic=2]", "span[", "2*{a}+{b}"]
)
def test_no_requirement_causes_an_outage(busy, needs):
    assert busy.waits(needs=needs).free() == 7


def test_a_tiny_amount_causes_no_outage(busy):
    assert busy.waits(needs=f"rusage[lic=0.{'0' * 315}1]").free() == 7
