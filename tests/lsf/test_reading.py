"""Which commands run, and answers that cannot be trusted."""

import re

import pytest

from tests.lsf.master import IBM, JOB_HEADER, JOBS, job
from tests.support.command import run
from tests.support.recordings import write_config

TABLES = ["bhosts -w", "lshosts -w", "lsload -w", "bmgroup -r -w", "bugroup -r -w", JOBS]
REQUIRED = ["lsid", "bqueues -l", *TABLES]
DAMAGE = {
    "cut in a line": lambda text: text.rstrip()[:-3],
    "unknown header": lambda text: re.sub("HOST_NAME|GROUP_NAME|JOBID|PRIO|cluster", "THING", text),
    "prose": lambda text: "LSF is down. Please wait ...\n",
    "json": lambda text: '{\n  "JOBS":0,\n  "RECORDS":[\n  ]\n}\n',
    "binary": lambda text: "\x00\udcff\n" * 100,
    "empty": lambda text: "",
}


def assert_outage(lsf, command):
    result = lsf.run("ldif")
    assert (result.status, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert f"`{command}`" in result.stderr


@pytest.mark.parametrize("command", REQUIRED)
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_output_is_an_outage_that_names_the_command(lsf, command, damage):
    lsf.cluster.edit(command, damage)
    assert_outage(lsf, command)


@pytest.mark.parametrize("command", REQUIRED)
def test_another_commands_output_is_an_outage(lsf, command):
    others = [lsf.cluster.text(other) for other in (*REQUIRED, "busers", "bjobs -u all -p") if other != command]
    for text in others:
        lsf.cluster.answer(command, text)
        assert_outage(lsf, command)


@pytest.mark.parametrize("command", REQUIRED)
def test_a_failure_after_whole_output_is_an_outage(lsf, command):
    lsf.cluster.answer(command, lsf.cluster.text(command), "Connection refused by server\n", 255)
    assert_outage(lsf, command)


@pytest.mark.parametrize("command", ["bhosts -w", "lshosts -w", "lsload -w", JOBS])
def test_a_table_that_ends_after_its_header_is_an_outage(lsf, command):
    lsf.cluster.answer(command, lsf.cluster.text(command).splitlines(keepends=True)[0])
    assert_outage(lsf, command)


@pytest.mark.parametrize("cells", [3, 5])
def test_a_listing_of_jobs_that_ends_within_a_row_is_an_outage(lsf, cells):
    assert_outage(lsf.append(JOBS, " ".join(job().split()[:cells]) + "\n"), JOBS)


@pytest.mark.parametrize(("command", "free"), [("bhosts -w", 21), ("lshosts -w", 23), ("lsload -w", 23)])
def test_a_short_row_costs_that_row(lsf, command, free):
    assert lsf.row(command, "wn003", "ok -").ce("nolimit")["FreeJobSlots"] == free
    assert f"cannot read 1 row of `{command}`" in lsf.warnings()


def test_a_queue_that_is_cut_after_any_line_before_its_hosts_is_an_outage(lsf):
    text = lsf.cluster.text("bqueues")
    start = text.rindex("-" * 79)
    for line in re.finditer("\n", text[start : text.rindex("HOSTS:")]):
        lsf.cluster.answer("bqueues", text[: start + line.end()])
        assert_outage(lsf, "bqueues -l")


@pytest.mark.parametrize(
    ("queue", "unknown"),
    [
        ({"limits": " RUNLIMIT\n 5 hours"}, "MaxObtainableWallClockTime"),
        ({"limits": " RUNLIMIT\n soon"}, "MaxObtainableWallClockTime"),
        ({"limits": " CPULIMIT RUNLIMIT\n 5.0 min"}, "MaxObtainableCPUTime"),
        ({"limits": " PROCLIMIT\n 5 min"}, "MaxSlotsPerJob"),
        ({"limits": " PROCLIMIT\n 5 min"}, "FreeJobSlots"),
        ({"MAX": "many"}, "MaxRunningJobs"),
        ({"MAX": ""}, "MaxRunningJobs"),
        ({"JL_U": "many"}, "FreeJobSlots"),
        ({"JL_H": "many"}, "FreeJobSlots"),
        ({"JL_P": "nan"}, "FreeJobSlots"),
    ],
    ids=str,
)
def test_a_limit_that_cannot_be_read_is_unknown_and_costs_no_other_queue(lsf, queue, unknown):
    ces = lsf.add_queue(**queue).entries().ces
    assert (ces["q"][unknown], ces["q"]["Status"], ces["nolimit"]["FreeJobSlots"]) == (None, "Production", 23)
    assert "queue q" in lsf.warnings()


@pytest.mark.parametrize(
    "header", ["JOBID STAT USER QUEUE FROM_HOST EXEC_HOST", "JOBID USER STAT QUEUE JOB_NAME EXEC_HOST"]
)
def test_columns_of_a_sites_own_bjobs_format_are_an_outage(lsf, header):
    lsf.cluster.answer(JOBS, f"{header}\n{job()}")
    assert_outage(lsf, JOBS)


def test_a_condensed_group_is_not_taken_for_a_host(lsf):
    assert "rack9" not in lsf.append("bhosts", "rack9 ok 3/0/0/0 - 24 2 2 0 0 0\n").entries().hosts
    assert "rack9" in lsf.warnings()


def test_retry_messages_before_a_header_are_ignored(lsf):
    expected = lsf.entries().content()
    for command in REQUIRED:
        lsf.cluster.edit(command, lambda text: "batch system daemon not responding ... still trying\n" + text)
    assert lsf.entries().content() == expected


@pytest.mark.parametrize("place", [2, 99])
def test_unknown_columns_and_lines_are_ignored(lsf, place):
    def widened(text):
        rows = [line.split() for line in text.splitlines()]
        return "".join(" ".join([*row[:place], "7" if n else "NEW", *row[place:]]) + "\n" for n, row in enumerate(rows))

    expected = lsf.entries().content()
    for command in ("bhosts", "lshosts", "lsload", "busers"):
        lsf.cluster.edit(command, widened)
    lsf.cluster.replace("bqueues", "\nUSERS:", "\nNOVELTY: 12 min\nUSERS:")
    assert lsf.entries().content() == expected


def test_a_cluster_without_groups_is_no_outage(lsf, cluster):
    for answer in cluster("volclava-no-groups").manifest["commands"]:
        lsf.cluster.answer(" ".join(answer["argv"]), "", answer["stderr"], answer["exit"])
    assert lsf.ce("nolimit")["FreeJobSlots"] == 23


@pytest.mark.parametrize(
    ("product", "version", "commands"),
    [
        ("IBM Spectrum LSF Standard", "10.1.0.9", {"bhosts -w -X", "busers -w all"}),
        ("volclava project", "2.2", {"bhosts -w", "busers -w all"}),
        ("volclava project", "1.0", {"bhosts -w", "busers all"}),
        ("OpenLava project", "4.0", {"bhosts -w", "busers all"}),
    ],
)
def test_each_product_is_asked_once_with_the_options_that_it_has(lsf, tmp_path, product, version, commands):
    lsf.cluster.answer("lsid", IBM.replace("IBM Spectrum LSF Standard 10.1.0.9", f"{product} {version}"))
    programs = lsf.cluster.as_programs(**{name: f'echo "{name} $*" >> {tmp_path}/log' for name in ("bhosts", "busers")})
    ce = run("ldif", "-c", write_config(tmp_path, batch={"bin_dir": programs})).entries.ces["nolimit"]
    assert (ce["LRMSType"], str(ce["LRMSVersion"]), ce["FreeJobSlots"]) == ("lsf", version, 23)
    for_waiting_jobs = {"bhosts -l", "bhosts -s"}
    assert sorted((tmp_path / "log").read_text().splitlines()) == sorted(commands | for_waiting_jobs)


@pytest.mark.parametrize(("command", "status"), [("bhosts -w -X", 1), ("busers -w all", 0)])
def test_a_command_that_refuses_an_option_is_named_and_not_asked_again(lsf, tmp_path, command, status):
    program, _, options = command.partition(" ")
    refusal = f'echo "$*" >> {tmp_path}/log; echo illegal option >&2; exit 255'
    programs = lsf.cluster.answer("lsid", IBM).as_programs(**{program: refusal})
    result = run("ldif", "-c", write_config(tmp_path, batch={"bin_dir": programs, "system": "lsf"}))
    assert (result.status, (tmp_path / "log").read_text()) == (status, f"{options}\n")
    assert f"`{command}` failed" in result.stderr


def test_commands_get_one_try_the_sites_folder_and_no_format(lsf, tmp_path, monkeypatch):
    for name in ("LSB_BJOBS_FORMAT", "LSB_DISPLAY_YEAR", "LSB_NTRIES", "LSF_ENVDIR"):
        monkeypatch.setenv(name, "set")
    programs = lsf.cluster.as_programs(bjobs=f"env > {tmp_path}/env")
    assert run("ldif", "-c", write_config(tmp_path, batch={"bin_dir": programs})).status == 0
    seen = {line for line in (tmp_path / "env").read_text().splitlines() if line.startswith(("LS", "LC_"))}
    assert seen == {"LSB_NTRIES=1", "LSF_ENVDIR=set", "LC_ALL=C"}


def test_a_command_that_waits_for_a_dead_daemon_is_ended_by_the_deadline(lsf, tmp_path):
    programs = lsf.cluster.as_programs(bjobs=f"printf '{JOB_HEADER}'; exec sleep 600")
    result = run("ldif", "-c", write_config(tmp_path, batch={"bin_dir": programs, "timeout": 2, "system": "lsf"}))
    assert (result.status, result.stdout) == (1, "")
    assert f"`{JOBS}` did not finish" in result.stderr


def test_a_recording_keeps_what_any_reference_job_needs(small, tmp_path):
    config = write_config(tmp_path, batch={"bin_dir": small.add_queue().cluster.as_programs()})
    assert run("record", "-c", config, tmp_path / "new").status == 0
    config = write_config(tmp_path, queues={"overrides": {"q": {"job": {"memory_mb": 3000}}}})
    assert run("ldif", "-c", config, "--replay", tmp_path / "new").entries.ces["q"]["FreeJobSlots"] == 4


def test_a_cluster_without_conditions_is_not_asked_for_the_long_list_of_hosts(small, tmp_path):
    programs = small.cluster.as_programs(bhosts=f'echo "$*" >> {tmp_path}/log')
    assert run("ldif", "-c", write_config(tmp_path, batch={"bin_dir": programs}, vos=None)).stderr == ""
    assert (tmp_path / "log").read_text() == "-w\n"
