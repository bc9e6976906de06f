"""Format 1 recordings, which lack some of the commands that we run."""

import json

from tests.lsf.master import IBM


def without(lsf, command):
    manifest = lsf.cluster.manifest
    manifest["commands"] = [each for each in manifest["commands"] if each["argv"] != command.split()]
    (lsf.cluster.recording / "commands.json").write_text(json.dumps(manifest))
    return lsf


def test_the_plain_answer_stands_for_a_command_whose_option_was_refused(lsf):
    lsf.cluster.answer("lsid", IBM).answer("bhosts -w -X", "", "illegal option\n", 255)
    assert (lsf.ce("nolimit")["FreeJobSlots"], lsf.warnings()) == (23, "")


def test_without_the_long_list_of_hosts_memory_comes_from_lsload(idle):
    idle.row("lsload", "wn001", "ok 0.0 0.0 0.0 1% 0.0 0 0 20G 1000M 7000M")
    assert idle.add_queue(hosts="wn001", policies="RES_REQ:  rusage[mem=2000]").free() == 3
    assert idle.warnings() == ""


def test_a_condition_that_no_recorded_command_decides_is_unknown_although_jobs_run(lsf):
    lsf.add_queue(NJOBS=1, RUN=1, loads={"licences": "-"}, policies="RES_REQ:  select[licences>1]")
    assert lsf.free() is None


def test_a_resource_that_hosts_may_share_is_unknown_without_the_list_of_shared_ones(small):
    without(small, "bhosts -s").add_queue(policies="RES_REQ:  rusage[lic=1]")
    assert small.free() is None
    assert "does not contain `bhosts -s`" in small.warnings()


def test_without_the_reasons_jobs_still_count_as_waiting(lsf):
    expected = lsf.ce("grid")["StateWaitingJobs"]
    assert {tally.kind.reason for tally in without(lsf, "bjobs -u all -p -w").snapshot().jobs} == {""}
    assert (lsf.ce("grid")["StateWaitingJobs"], lsf.warnings()) == (expected, "")
