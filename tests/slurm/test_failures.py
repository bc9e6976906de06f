"""Answers that are missing, cut short or not what was asked for."""

import pytest

from tests.slurm.changes import ASSOCIATIONS, CONFIG, NODES, PARTITIONS, QOS, RESERVATIONS, job

NEEDED = [CONFIG, PARTITIONS, NODES, "squeue"]
DAMAGE = {
    "cut in a line": lambda text: text[: text.index("\n", len(text) // 2) + 25].rstrip("\n"),
    "a web page": lambda _: "<html><body>502 Bad Gateway</body></html>\n",
    "binary": lambda _: "\0\x01\udcff|\udcfe=\n",
    "a message": lambda _: "Partition x not found\n",
}


def assert_outage(site, command):
    result = site.run("ldif")
    assert (result.status, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert f"`{command}" in result.stderr
    return result.stderr


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("command", NEEDED)
def test_damaged_output_is_an_outage_that_names_the_command(site, command, damage):
    assert_outage(site.edit(command, DAMAGE[damage]), command)


@pytest.mark.parametrize(("command", "other"), [(a, b) for a in NEEDED for b in NEEDED if a != b])
def test_another_commands_output_is_an_outage(site, command, other):
    assert_outage(site.answer(command, site.text(other)), command)


@pytest.mark.parametrize("command", NEEDED[:3])
def test_scontrol_never_says_nothing(site, command):
    assert_outage(site.answer(command, ""), command)


@pytest.mark.parametrize("command", NEEDED)
def test_whole_output_with_a_failing_status_is_an_outage(site, command):
    assert "Zero Bytes" in assert_outage(site.answer(command, site.text(command), "Zero Bytes\n", 1), command)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("command", [RESERVATIONS, QOS, ASSOCIATIONS])
def test_damage_to_an_optional_source_costs_a_warning(site, command, damage):
    result = site.edit(command, DAMAGE[damage]).run("ldif")
    assert (result.status, result.entries.views("long")["lhcb"]["MaxRunningJobs"]) == (0, 2)
    assert f"`{command}" in result.stderr


@pytest.mark.parametrize(
    "line",
    [
        job("4125_[1-2,4,7,11,16,22,29,37,46"),
        job("4125_[1-2,4,...]"),
        job("1_[1-9:0]"),
        job(state="DREAMING"),
        job(submitted="2026-12-25T16:20:14"),
        job(cpus=""),
        job(cpus=-1),
        job()[:30],
        "CLUSTER: alpha",
        "JOBID|STATE|PARTITION|USER|GROUP|ACCOUNT|QOS|CPUS|NODES|SUBMIT_TIME|START_TIME|TIME_LIMIT|PRIORITY|RESV|REASON",
    ],
)
@pytest.mark.parametrize("place", [0, 1], ids=["first", "last"])
def test_a_line_that_is_not_a_whole_job_is_not_skipped(site, line, place):
    lines = [job("2")]
    lines.insert(place, line)
    assert_outage(site.jobs(*lines), "squeue")


@pytest.mark.parametrize("fields", [{"CPUTot": "8+"}, {"CPUAlloc": -4}, {"RealMemory": None}, {"State": None}])
def test_a_node_figure_that_is_not_exact_is_not_guessed(site, fields):
    assert_outage(site.node("wn002", **fields), NODES)


@pytest.mark.parametrize("fields", [{"MaxTime": "14-12:00:"}, {"MaxTime": "infinite"}, {"State": None}])
def test_a_partition_setting_that_cannot_be_read_is_not_unlimited(site, fields):
    assert_outage(site.partition("ops", **fields), PARTITIONS)


def test_squeue_may_complain_on_stderr_and_still_be_right(site):
    site.answer("squeue", site.text("squeue"), "slurm_load_partitions: Access/permission denied\n")
    assert site.entries().ces["grid"]["StateRunningJobs"] == 12


@pytest.mark.parametrize(
    ("name", "command", "cause"),
    [
        ("slurm26.05-down", CONFIG, "Unable to contact slurm controller"),
        ("slurm26.05-hung", CONFIG, "Socket timed out"),
        ("slurm26.05-a-private", PARTITIONS, "permission denied"),
    ],
)
def test_the_recorded_failures_give_slurms_own_words(cluster, name, command, cause):
    assert cause in assert_outage(cluster(name), command)
