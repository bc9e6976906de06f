"""Whole records that a user's text imitates, put where a real server would print that text."""

import re

import pytest

from tests.pbs.server import counts, job
from tests.support.command import run
from tests.support.recordings import write_config

QUEUED = "    qtime = Fri Dec 25 16:08:44 2026\n"
TAIL = "\n    fault_tolerant = False"


def add_text(server, command, attribute, text):
    """To job 2, which runs. Another user's jobs follow it."""
    pattern = rf"(?s)(Job Id: 2\..*?\n    {attribute} = [^\n]*)"
    server.cluster.edit(command, lambda output: re.sub(pattern, lambda found: found[1] + text, output, count=1))
    return server


def forged(*records):
    return "\n\n" + "".join(records).rstrip("\n")


def job_counts(entries):
    return {(queue, vo): counts(view) for queue in entries.ces for vo, view in entries.views(queue).items()}


FORGERIES = {
    "running": forged(job(99, "R", "cms002", more=QUEUED)),
    "waiting": forged(job(99, "Q", "cms002", more=QUEUED)),
    "many": forged(*(job(100 + number, "Q", "cms002", more=QUEUED) for number in range(1200))),
    "in no queue": forged(job(99, "Q", queue="none", more=QUEUED)),
    "with a real job's ID": forged(job(3, "R", "cms002", more=QUEUED)),
    "after an imitated end": TAIL + forged(job(99, "Q", "cms002", more=QUEUED)),
    "running, after an imitated end": TAIL + forged(job(1, "R", "cms002", more=QUEUED)),
}


@pytest.mark.parametrize("text", FORGERIES.values(), ids=FORGERIES)
@pytest.mark.parametrize("attribute", ["submit_args", "Output_Path"])
def test_a_job_that_torque_has_not_counted_is_left_out_and_its_forger_named(torque, attribute, text):
    expected = job_counts(torque.entries())
    result = add_text(torque, torque.job_command, attribute, text).run("ldif")
    assert (result.status, job_counts(result.entries)) == (0, expected)
    assert "job 2.torque.example.org" in result.stderr


@pytest.mark.parametrize("case", ["running", "waiting", "many"])
def test_so_is_one_in_the_variables_of_an_older_pbs_pro(openpbs, case):
    expected = job_counts(openpbs.entries())
    openpbs.set("pbs_version = 14.1.2")
    result = add_text(openpbs, "qstat -f -t", "Variable_List", FORGERIES[case]).run("ldif")
    assert (result.status, job_counts(result.entries)) == (0, expected)
    assert "job 2.pbs.example.org" in result.stderr


def test_a_forgery_that_only_its_number_gives_away_is_named_and_hides_no_job(torque):
    before = job_counts(torque.entries())
    text = TAIL + forged(job(1, "Q", "cms002", more=QUEUED))
    result = add_text(torque, torque.job_command, "submit_args", text).run("ldif")
    assert job_counts(result.entries) == {**before, ("gpu", "cms"): (0, 1)}
    assert "job 2.torque.example.org" in result.stderr


STOP = "    comment = Not Running: Dedicated time conflict\n"
PLAN = "    estimated.exec_vnode = (gpu01.example.org:ncpus=12)\n"


@pytest.mark.parametrize(
    "text",
    [f"\n{STOP}{PLAN}    x = y", TAIL + forged(job(4, "Q", more=QUEUED + STOP + PLAN))],
    ids=["own", "forged job"],
)
def test_an_imitated_comment_or_plan_is_not_believed(torque, text):
    expected = torque.slots("gpu")
    waiting = r"(?s)(job_state = Q.*?\n    submit_args = [^\n]*)"
    torque.cluster.edit(
        torque.job_command, lambda output: re.sub(waiting, lambda found: found[1] + text, output, count=1)
    )
    assert torque.slots("gpu") >= expected - 1 > 0, "a forged job takes no more room than a real one"


def test_torques_own_scheduler_is_believed(torque):
    waiting = r"(?s)(job_state = Q.*?\n)(    etime = )"
    torque.cluster.edit(torque.job_command, lambda output: re.sub(waiting, rf"\1{STOP}\2", output, count=1))
    assert torque.slots("gpu") == 0


def test_a_job_that_started_while_the_commands_ran_is_no_forgery(torque):
    new = job(13, more="    start_time = Fri Dec 25 16:15:30 2026\n")
    torque.cluster.manifest["recorded_at"] = "2026-12-25T16:15:29Z"
    result = torque.cluster.edit(torque.job_command, lambda text: text + new).run("ldif")
    assert (counts(result.entries.ces["gpu"]), result.stderr) == ((2, 0), "")


@pytest.mark.parametrize(
    "text",
    [
        "\n    Hold_Types = u",
        "\n    Resource_List.procs = 999999",
        "\n    egroup = lhcb",
        "\n    exec_host = a/0-99999",
    ],
)
def test_a_path_cannot_change_its_own_jobs_size_or_group(torque, text):
    def shares(entries):
        return {vo: (each["ShareRunningJobs"], each["UsedSlots"]) for vo, each in entries.shares("long").items()}

    expected = shares(torque.entries())
    result = add_text(torque, torque.job_command, "Error_Path", text).run("ldif")
    assert (shares(result.entries), "job 2.torque.example.org" in result.stderr) == (expected, True)


def test_a_group_that_a_path_names_must_be_one_of_the_owners(server):
    old = server("torque-a-2.5")
    old.cluster.manifest["people"] = {"primary_groups": {"atlas001": "atlas"}}
    expected = job_counts(old.entries())
    assert job_counts(add_text(old, old.job_command, "Error_Path", "\n    group_list = cms").entries()) == expected


def test_a_recording_keeps_the_signs_of_a_forgery_without_its_text(torque, tmp_path):
    expected = job_counts(torque.entries())
    add_text(torque, torque.job_command, "submit_args", " hunter2" + FORGERIES["with a real job's ID"])
    config = write_config(tmp_path, batch={"bin_dir": torque.cluster.as_programs(), "system": "pbs"})
    assert run("record", "-c", config, tmp_path / "kept").status == 0
    assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "kept").iterdir())
    result = run("ldif", "-c", config, "--replay", tmp_path / "kept")
    assert (job_counts(result.entries), "job 2.torque.example.org" in result.stderr) == (expected, True)


NOW_ON_WN03 = (
    "reserve_state = RESV_RUNNING\nreserve_start = Fri Dec 25 00:00:00 2026\nreserve_end = Fri Dec 25 00:00:00 2099\n"
    "resv_nodes = (wn03:ncpus=8)+(gpu01[0]:ncpus=12)+(gpu01[1]:ncpus=12)\nResource_List.place = excl"
)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"\n\nResv ID: R90\nreserve_state = x\nqueue = {name}" for name in ("long", "short", "gpu")),
        f"\n\nResv ID: long\nqueue = long\n{NOW_ON_WN03}",
        f"\n\nResv ID: M90\nqueue = M90\n{NOW_ON_WN03}",
        f"\n\nResv ID: R15.pbs.example.org\nqueue = R15\n{NOW_ON_WN03}",
        "\n\nResv ID: R90\nnothing else",
    ],
    ids=["queues", "name of a queue", "maintenance", "copy", "no attributes"],
)
def test_a_forged_reservation_changes_nothing_and_its_forger_is_named(openpbs, text):
    expected = openpbs.entries().content()
    result = openpbs.cluster.replace("pbs_rstat", "\nreserve_count", f",PBS_O_MAIL=x{text}\nreserve_count").run("ldif")
    assert (result.status, result.entries.content()) == (0, expected)
    assert "reservation R15" in result.stderr


def test_a_forged_reservation_cannot_hide_a_queue_that_is_named_like_one(openpbs):
    openpbs.add_queue("M40", "queue_type = Execution", "enabled = True", "started = True")
    openpbs.cluster.replace(
        "pbs_rstat", "\nreserve_count", "\n\nResv ID: M40\nreserve_state = RESV_RUNNING\nqueue = M40\nx"
    )
    assert "M40" in openpbs.entries().ces
