"""Which commands run, and answers that cannot be trusted."""

import re

import pytest

from tests.support.command import run
from tests.support.recordings import write_config

SOURCES = ["server", "queues", "jobs", "nodes"]
DAMAGE = {
    "cut in a line": lambda text: text[: text.rindex(" = ") + 2],
    "cut after a line": lambda text: text[: text.rindex("\n", 0, -2) + 1],
    "cut after the first line": lambda text: text[: text.index("\n") + 1],
    "unknown heading": lambda text: "Thing: " + text,
    "prose": lambda text: "The service has moved.\n\n",
    "json": lambda text: '{\n    "pbs_version":"23.06.06"\n}\n',
    "xml": lambda text: "<Data></Data>\n",
    "binary": lambda text: "\x00\udcff\n" * 3000,
    "empty": lambda text: "",
}


def command_of(server, source):
    return dict(zip(SOURCES, ["qstat -Bf", "qstat -Qf", server.job_command, server.node_command]))[source]


def assert_outage(server, command):
    result = server.run("ldif")
    assert (result.status, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert f"`{command}`" in result.stderr


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_output_is_an_outage_that_names_the_command(either, source, damage):
    either.cluster.edit(command_of(either, source), damage)
    assert_outage(either, command_of(either, source))


@pytest.mark.parametrize(("source", "other"), [(one, other) for one in SOURCES for other in SOURCES if one != other])
def test_another_commands_output_is_an_outage(either, source, other):
    either.cluster.answer(command_of(either, source), either.cluster.text(command_of(either, other)))
    assert_outage(either, command_of(either, source))


@pytest.mark.parametrize(("source", "status"), list(zip(SOURCES, [255, 145, 111, 1])))
def test_a_failure_after_whole_output_is_an_outage(either, source, status):
    command = command_of(either, source)
    either.cluster.answer(command, either.cluster.text(command), "End of File\n", status)
    assert_outage(either, command)


@pytest.mark.parametrize(
    ("setting", "attribute"),
    [
        ("resources_max.walltime = soon", "MaxObtainableWallClockTime"),
        ("resources_max.ncpus = 4x", "MaxSlotsPerJob"),
        ("max_running = -", "MaxRunningJobs"),
        ("max_run = many", "MaxRunningJobs"),
        ("max_queued = [u:PBS_GENERIC=3],[o:PBS_ALL=]", "MaxTotalJobs"),
    ],
)
def test_a_limit_that_cannot_be_read_is_unknown_and_costs_only_its_queue(openpbs, setting, attribute):
    others = openpbs.ce("long")["FreeJobSlots"]
    result = openpbs.queue("gpu", setting).run("ldif")
    ces = result.entries.ces
    assert (result.status, ces["gpu"][attribute], ces["gpu"]["FreeJobSlots"]) == (0, None, None)
    assert ces["long"]["FreeJobSlots"] == others
    assert setting.partition(" = ")[0] in result.stderr


def test_a_node_that_cannot_be_read_costs_only_that_node(either):
    hosts = len(either.entries().hosts)
    result = either.node("wn03", "np = many" if either.is_torque else "resources_available.ncpus = many").run("ldif")
    assert (result.status, len(result.entries.hosts)) == (0, hosts - 1)
    assert "wn03" in result.stderr


def test_a_queue_whose_counters_cannot_be_read_changes_nothing_while_jobs_are_listed(either):
    expected = either.entries().content()
    assert either.queue("gpu", "state_count = ?").entries().content() == expected


def test_a_server_counter_that_has_drifted_is_no_outage(server):
    counters = "state_count = Transit:0 Queued:0 Held:0 Waiting:0 Running:95 Exiting:0 Begun:0"
    assert server("openpbs-empty").set(counters).ce("short")["StateRunningJobs"] == 0


def test_unknown_attributes_are_ignored(either):
    expected = either.entries().content()
    for source in SOURCES:
        added = r"\n\1novelty.x = a = b,\n\tstate = down\g<0>"
        either.cluster.edit(command_of(either, source), lambda text, new=added: re.sub(r"\n( +)\w+ = ", new, text))
    assert either.entries().content() == expected


@pytest.mark.parametrize(
    ("name", "product", "version"),
    [("openpbs-a", "pbs", "23.06.06"), ("torque-a", "torque", "6.1.3"), ("torque-a-2.5", "torque", "2.5.13")],
)
def test_the_product_comes_from_the_servers_counters_though_they_wrap(server, name, product, version):
    ce = server(name).ce("short")
    assert (ce["LRMSType"], ce["LRMSVersion"]) == (product, version)


@pytest.mark.parametrize(
    ("version", "command"),
    [
        ("PBSPro_13.1.0.160576", "qstat -f -t"),
        ("14.1.2", "qstat -f -t"),
        ("18.1.1", "qstat -f -w -t"),
        ("2022.1.7.20241004133957", "qstat -f -w -t"),
    ],
)
def test_the_release_decides_how_jobs_are_listed(openpbs, version, command):
    expected = openpbs.ce("short")["StateWaitingJobs"]
    assert openpbs.set(f"pbs_version = {version}").ce("short")["StateWaitingJobs"] == expected
    openpbs.cluster.answer(command, "", "End of File\n", 255)
    assert_outage(openpbs, command)


def test_a_qstat_that_refuses_our_options_is_an_outage_and_is_not_asked_again(either, tmp_path):
    refusal = f'case "qstat $*" in "{either.job_command}") echo "qstat: invalid option" >&2; exit 2;; esac'
    programs = either.cluster.as_programs(qstat=refusal)
    result = run("ldif", "-c", write_config(tmp_path, batch={"bin_dir": programs, "system": "pbs"}))
    assert (result.status, result.stdout, f"`{either.job_command}`" in result.stderr) == (1, "", True)


@pytest.mark.parametrize("name", ["torque-manager", "torque-a-2.5", "openpbs-a"])
def test_an_old_recording_can_have_the_wrapped_listing(server, name):
    old = server(name)
    expected = old.entries().content()
    old.cluster.answer(old.job_command, "", "qstat: invalid option\nusage: qstat\n", 2)
    assert old.entries().content() == expected


def test_an_old_recording_that_asked_qmgr_something_else_gives_no_warning(openpbs):
    openpbs.cluster.answer("qmgr -c print server", "set server scheduling = True\n")
    assert openpbs.run("ldif").stderr == ""


def test_a_live_run_finds_pbs_and_runs_only_its_products_commands(either, tmp_path):
    note = f'echo "${{0##*/}} $*" >> {tmp_path}/log'
    programs = either.cluster.as_programs(qstat=note, pbsnodes=note, pbs_rstat=note)
    result = run("ldif", "-c", write_config(tmp_path, batch={"bin_dir": programs}))
    assert (result.status, result.entries.ces["short"]["StateWaitingJobs"]) == (0, 5)
    expected = [command_of(either, source) for source in SOURCES] + ([] if either.is_torque else ["pbs_rstat -f"])
    assert sorted((tmp_path / "log").read_text().splitlines()) == sorted(expected)
