import html.parser
import os
import pty
import re
import subprocess
from collections import Counter

import pytest

from glue_provider.output.reports import READING_ORDER, SECTIONS
from tests.support.command import COMMAND, run
from tests.support.recordings import WITH_TRUTH, WORKING, truth, write_config
from tests.support.services import need
from tests.support.slurm import Slurm, nodes
from tests.support.synthetic import large_slurm

SEEN = [name for name in WITH_TRUTH if "private" not in name]
MARKUP = "<script>document.title='x'</script>[red]\x1b[2J\"&amp;"


def rows(cluster, section):
    return cluster.run("report", section, "--format", "json").json


@pytest.mark.parametrize("name", SEEN)
def test_job_counts_are_as_submitted(cluster, name):
    report, facts = cluster(name).run("report", "--format", "json").json, truth(name)
    assert list(report) == list(SECTIONS)
    for vo, group in facts["groups"].items():
        for figure in ("running_jobs", "waiting_jobs"):
            assert sum(row[figure] for row in report["users"] if row["user"] in group["users"]) == group[figure]
        assert [row["running_jobs"] for row in report["utilization"] if row["scope"] == "vo" and row["name"] == vo] == [
            group["running_jobs"]
        ]
    waiting = Counter()
    for row in report["waiting"]:
        waiting[row["state"]] += row["jobs"]
    assert waiting["waiting"] == sum(group["waiting_jobs"] for group in facts["groups"].values())
    assert waiting["held"] == sum(queue["held_jobs"] for queue in facts["queues"].values())
    for row in report["queues"]:
        wall = next(limit["value"] for limit in row["limits"] if limit["name"] == "wall_time")
        expected = facts["queues"][row["queue"]]
        minutes = wall // 60 if isinstance(wall, int) else {"unlimited": None, None: "unknown"}[wall]
        assert (minutes, row["priority"]) == (expected["max_wall_minutes"], expected["priority"])


@pytest.mark.parametrize("name", ["slurm26.05-a", "openpbs-a", "torque-a"])
def test_nodes_and_their_use_are_as_declared(cluster, name):
    recorded = cluster(name)
    hosts = [host for host in truth(name)["hosts"].values() if not host.get("note", "").startswith("FUTURE")]
    assert {row["cpus"]: row["nodes"] for row in rows(recorded, "nodes")} == Counter(host.get("cpus") for host in hosts)
    site, *others = rows(recorded, "utilization")
    assert site["used_cpus"] == sum(host["used_cpus"] for host in hosts)
    assert site["whole_free_nodes"] == sum(host["usable"] and not host["used_cpus"] for host in hosts)
    for row in (site, *(row for row in others if row["scope"] == "queue")):
        for kind in ("cpus", "nodes"):
            assert sum(row[f"{part}_{kind}"] for part in ("used", "free", "reserved", "out_of_service")) == row[kind]
    assert site["gpus"] == sum(host["gpus"] for host in hosts)


def test_reasons_limits_and_reservations(cluster):
    report = cluster("slurm26.05-a").run("report", "--format", "json").json
    [sixteen] = [row for row in report["nodes"] if row["cpus"] == 16]
    assert sixteen["names"] == "cloud[1-2],wn[001-006]"
    assert {"state": "down", "nodes": 1, "names": "wn004", "reason": "PSU"} in sixteen["out_of_service"]
    reached = {(row["user"], limit["source"]) for row in report["users"] for limit in row["limits"] if limit["reached"]}
    assert reached >= {("cms001", "array 4106"), ("cms002", "association MaxJobs"), ("lhcb001", "account lhcb GrpJobs")}
    assert not next(row for row in report["users"] if row["user"] == "ops001")["at_limit"]
    grid = next(row for row in report["queues"] if row["queue"] == "grid")
    assert {"name": "wall_time", "value": 172800, "unit": "s", "source": "QOS p_grid MaxWall"} in grid["limits"]
    resources = next(row for row in report["waiting"] if row["reason"] == "Resources")
    assert (resources["priority"], resources["priority_factors"]["QOS"]) == ([2010, 2010], [0, 2000])
    assert [(row["names"], row["active"]) for row in report["reservations"]] == [
        ("wn006", True),
        ("fat02", True),
        ("gpu02", False),
    ]


def test_what_a_scheduler_does_not_give_is_unknown(cluster):
    assert {row["waiting_cpus"] for row in rows(cluster("volclava-a"), "users") if row["waiting_jobs"]} == {None}
    assert cluster("torque-a").run("report", "reservations").stdout == "Reservations\nunknown\n"
    hidden = cluster("openpbs-private")
    assert "unknown: the scheduler hides" in hidden.run("report", "users").stdout
    assert {row["used_cpus"] for row in rows(hidden, "utilization") if row["scope"] == "vo"} == {None}


@pytest.mark.parametrize(
    ("name", "program", "mark", "needs_it"),
    [("slurm26.05-a", "sprio", "-h", "waiting"), ("volclava-empty", "bjobs", "-A", "users")],
)
def test_further_commands_are_run_only_for_their_report(cluster, tmp_path, name, program, mark, needs_it):
    log = tmp_path / "log"
    config = write_config(tmp_path, batch={"bin_dir": cluster(name).as_programs(**{program: f'echo "$@" >> {log}'})})
    for section in SECTIONS:
        log.write_text("")
        assert run("report", section, "-c", config).status == 0
        assert (mark in log.read_text().split()) == (section == needs_it)


def test_against_a_live_slurm(tmp_path):
    settings = (
        nodes("wn", 3, "CPUs=4") + nodes("big", 1, "CPUs=16", network=2) + "PartitionName=grid Nodes=ALL Default=YES\n"
    )
    with Slurm(f"{settings}PartitionName=paused Nodes=big01 State=DOWN MaxTime=90\n") as slurm:
        slurm("scontrol", "update", "NodeName=wn03", "State=DRAIN", "Reason=new disk")
        slurm(
            "scontrol",
            "create",
            "reservation",
            "Reservation=tests",
            "Start=now",
            "Duration=60",
            "Nodes=wn02",
            "Users=lp",
        )
        slurm.run_job("atlas", "-n3", "-w", "wn01")
        slurm.submit("cms", "-p", "paused", "--array=1-5%2", "-c2")
        slurm.submit("cms", "--hold")
        report = run("report", "-c", slurm.config(tmp_path), "--format", "json").json
    parts = ("used_cpus", "free_cpus", "reserved_cpus", "out_of_service_cpus", "whole_free_nodes")
    assert [report["utilization"][0][part] for part in parts] == [3, 17, 4, 4, 1]
    assert [(row["cpus"], row["nodes"]) for row in report["nodes"]] == [(16, 1), (4, 3)]
    assert report["nodes"][1]["out_of_service"][0]["reason"] == "new disk"
    figures = ("user", "running_jobs", "running_cpus", "waiting_jobs", "waiting_cpus", "held_jobs")
    assert [[row[key] for key in figures] for row in report["users"]] == [
        ["games", 1, 3, 0, 0, 0],
        ["man", 0, 0, 5, 10, 1],
    ]
    assert report["users"][1]["limits"][0]["limit"] == 2
    assert [(row["queue"], row["status"]) for row in report["queues"]] == [
        ("grid", "Production"),
        ("paused", "Queueing"),
    ]
    assert [(row["state"], row["jobs"]) for row in report["waiting"]] == [("waiting", 5), ("held", 1)]
    assert [(row["name"], row["names"], row["owners"]) for row in report["reservations"]] == [("tests", "wn02", ["lp"])]


@pytest.mark.parametrize("name", WORKING)
def test_tables_are_plain_and_fit_80_columns(cluster, name):
    text = cluster(name).run("report").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"[\x1b…]|Producti(?!on)|Preemptab(?!le)", text)


@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_told(environment, coloured):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "report", "reservations", "--replay", "demo"]
    subprocess.run(command, stdout=theirs, env={"TERM": "xterm", **environment}, check=True)
    assert (b"\x1b[" in os.read(ours, 1 << 16)) == coloured


def test_text_from_the_scheduler_stays_text_in_tables(cluster):
    slurm = cluster("slurm26.05-a").replace("scontrol -a -o -d show node", "Reason=PSU", f"Reason={MARKUP}")
    assert MARKUP.replace("\x1b", "\\x1b") in slurm.run("report", "nodes").stdout


def test_an_unknown_section_gets_a_suggestion():
    assert run("report", "utilisation") == (
        2,
        "",
        "glue-provider: there is no section 'utilisation'; did you mean 'utilization'?\n",
    )


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_opens_in_chromium_with_5000_nodes(tmp_path):
    need("chromium")
    slurm = large_slurm(tmp_path, 5000).replace("scontrol -a -o -d show node", "Reason=PSU", f"Reason={MARKUP}")
    (tmp_path / "page.html").write_text(slurm.run("report", "--format", "html").stdout)
    options = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    command = ["chromium", *options.split(), "--disable-component-update", f"--user-data-dir={tmp_path}/profile"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.run(
        [*command, "--dump-dom", f"file://{tmp_path}/page.html"], capture_output=True, text=True, timeout=120
    )
    page = Page(dom.stdout)
    assert len([tag for tag, attributes in page.tags if tag == "i" and "title" in attributes]) == 5000
    assert [attributes["id"] for tag, attributes in page.tags if tag == "section"] == list(READING_ORDER)
    assert MARKUP.replace("\x1b", "\\x1b") in page.text
    assert "prefers-color-scheme: dark" in page.text
    assert not [tag for tag, attributes in page.tags if tag in ("script", "link") or "src" in attributes]


def test_long_tables_show_the_rows_that_matter_and_fold_the_rest(cluster):
    lines = [f"{n}|RUNNING|grid|u{n:03}|cms|cms|normal|{1 + n}|1|1|1|1:00|9|(null)|None\n" for n in range(100)]
    site = cluster("slurm26.05-a").answer("squeue", "".join(lines))
    short, whole = site.run("report", "users").stdout, site.run("report", "users", "--all").stdout
    assert "u099" in short and "75 more rows" in short
    assert "u050" not in short and "u050" in whole
    assert len(rows(site, "users")) == 100
    shown, _, folded = site.run("report", "users", "--format", "html").stdout.partition("<details>")
    assert "u050" not in shown and "u050" in folded
