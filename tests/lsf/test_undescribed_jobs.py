"""A waiting job without a full description lowers the figure, by no more than that one job could."""

import json
import shutil

import pytest

from tests.lsf.waiting import LONG, NO_ROOM
from tests.support.command import run
from tests.support.recordings import CASES

ONE_HOST = "span[hosts=1]"
OPTIONAL = (LONG, "bjobs -u all -A -w", "bjobs -u all -p -w", "bhosts -s", "bhosts -l", "lsinfo")


def commands_of(case):
    return [" ".join(each["argv"]) for each in json.loads((case / "commands.json").read_text())["commands"]]


def free_slots(case):
    entries = run("ldif", "--replay", case, "-c", case / "config.yaml").entries
    return {
        (queue, vo): view["FreeJobSlots"] or 0 for queue in entries.ces for vo, view in entries.views(queue).items()
    }


def without_listing(site):
    site.cluster.answer(LONG, "", "timeout\n", 255)
    return site


@pytest.mark.parametrize("case", [each for each in CASES if LONG in commands_of(each)], ids=lambda path: path.name)
def test_no_figure_goes_up_when_an_optional_command_fails(case, tmp_path):
    before = free_slots(case)
    for place, command in enumerate(commands_of(case)):
        if command in OPTIONAL:
            copy = shutil.copytree(case, tmp_path / str(place))
            index = json.loads((copy / "commands.json").read_text())
            index["commands"][place].update(exit=1, stderr="timeout")
            (copy / index["commands"][place]["stdout"]).write_text("")
            (copy / "commands.json").write_text(json.dumps(index))
            assert [view for view, free in free_slots(copy).items() if free > before[view]] == [], command


def test_its_unknown_reason_is_still_the_last_word(busy):
    site = without_listing(busy.waits(reason=f"{NO_ROOM};\n Something new: 2 hosts").written())
    assert (site.free("cms"), site.free("atlas")) == (0, 7)


def test_its_condition_may_have_come_true(busy):
    reason = "Job's resource requirements not satisfied: 3 hosts"
    assert without_listing(busy.waits(3, reason=reason, needs="select[mem>7000]").written()).free() == 5


@pytest.mark.parametrize(("resource", "hosts"), [("lic", "wn01 wn02"), ("scratch", "wn02")])
def test_it_may_reserve_all_of_a_resource(busy, resource, hosts):
    busy.queue("q", policies=f"RES_REQ: rusage[{resource}=1]", hosts=hosts).queue("other", PRIO=9)
    assert without_listing(busy.waits(queue="other", needs=f"rusage[{resource}=3]").written()).free() == 0


def test_a_job_that_comes_between_the_listings_costs_one_description(busy):
    site = busy.waits(5, slots=5, needs=ONE_HOST, reason=NO_ROOM).written()
    site.append(LONG, "\nJob <900>, User <lhcb001>, Status <PEND>, Queue <q>,\n")
    assert site.free() == 3


def test_a_job_that_starts_between_the_listings_counts_once(busy):
    site = busy.waits().waits(5, slots=5, needs=ONE_HOST, reason=NO_ROOM).written()
    site.cluster.edit(LONG, lambda text: text.replace("<PEND>", "<RUN>", 1))
    assert site.free() == 7


def test_a_job_that_comes_after_the_counts_leaves_the_others_described(busy):
    site = busy.waits(5, slots=5, needs=ONE_HOST, reason=NO_ROOM).waits(held=1).written()
    assert site.free() == 7


def test_one_users_many_requests_do_not_crowd_out_anothers(busy, monkeypatch):
    monkeypatch.setattr("glue_provider.backends.lsf.jobs.requests.MOST_OF_USER", 2)
    monkeypatch.setattr("glue_provider.backends.lsf.jobs.requests.MOST_IN_FULL", 4)
    for memory in range(1000, 1010):
        busy.waits(slots=5, needs=f"rusage[mem={memory}] {ONE_HOST}")
    assert busy.waits(3, user="lhcb001", needs="select[maxmem>900000]").free() == 8


def test_past_the_limit_of_outlines_a_job_takes_single_slots(busy, monkeypatch):
    monkeypatch.setattr("glue_provider.backends.lsf.jobs.requests.MOST_OF_USER", 1)
    for slots in (7, 6, 5):
        busy.waits(slots=slots, needs=ONE_HOST)
    assert busy.free() == 3
