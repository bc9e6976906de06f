"""The limits of lsb.resources and the ways of reserving, after IBM's manual and volclava's source.

The queue `q` has two hosts with 4 slots each. atlasgrp and cmsgrp have three users each.
"""

import pytest

from glue_provider.backends.lsf.limits.blimits import read_sections
from glue_provider.backends.lsf.recording import LsfRecording
from glue_provider.backends.old_recordings import open_recording
from tests.lsf.master import IBM, JOB_HEADER, job
from tests.lsf.test_settings import limit
from tests.support.command import run
from tests.support.recordings import write_config

MEMORY = "RES_REQ:  rusage[mem=1000]"


def free(site, *lines, policies=MEMORY):
    """For atlas and cms."""
    site.add_queue(policies=policies).cluster.answer("blimits -c", limit(*lines))
    return site.free("atlas"), site.free("cms")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["QUEUES = SHARED(q grid)", "RESOURCES = [SLOTS,5]"], (5, 5)),
        (["QUEUES = PER(all ~q)", "RESOURCES = [SLOTS,5]"], (8, 8)),
        (["USERS = PER(atlasgrp/)", "RESOURCES = [JOBS,2] [SLOTS,7]", 'DESCRIPTION = "Begin Limit"'], (6, 8)),
        (["USERS = SHARED(~atlasgrp all)", "RESOURCES = [SLOTS,3]"], (8, 3)),
        (["HOSTS = PER(all)", "RESOURCES = [SLOTS,3] [TMP,50%]"], (6, 6)),
        (["HOSTS = SHARED(wn01 wn02)", "PROJECTS = SHARED(all)", "RESOURCES = [SLOTS,3] [lic,1]"], (3, 3)),
        (["PROJECTS = PER(other)", "RESOURCES = [SLOTS,3]"], (8, 8)),
        (["PER_HOST = WN01.example.org", "SLOTS = 1"], (5, 5)),
        (["PER_HOST = all", "USERS = cmsgrp/", "SLOTS = 1"], (8, 2)),
        (["PER_HOST = all", "PER_USER = cmsgrp/", "JOBS = 1"], (8, 6)),
        (["PER_HOST = all", "QUEUES = grid", "SLOTS = 1"], (8, 8)),
        (["HOSTS = wn01", "USERS = atlasgrp/", "SLOTS = 1"], (5, 8)),
        (["QUEUES = -", "SLOTS = 1", "JOBS = -"], (1, 1)),
    ],
    ids=str,
)
def test_limits_on_slots_and_jobs_are_counted(small, lines, expected):
    assert (free(small, *lines), small.warnings()) == (expected, "")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["MEM = 2000"], (None, None)),
        (["MEM = 2000", "USERS = cmsgrp/"], (8, None)),
        (["MEM = 2000", "USERS = all ~cmsgrp"], (None, 8)),
        (["MEM = 2000", "PER_HOST = ce01"], (8, 8)),
        (["MEM = 2000", "PROJECTS = all ~default"], (8, 8)),
        (["SWP = 2000"], (8, 8)),
        (["RESOURCE = [lic,1] [scratch,1]"], (8, 8)),
        (["USERS = SHARED(cmsgrp/)", "HOSTS = PER(all)", "RESOURCES = [SLOTS_PER_PROCESSOR,0.5]"], (8, None)),
    ],
    ids=str,
)
def test_a_limit_that_we_cannot_count_costs_only_the_jobs_under_it(small, lines, expected):
    small.add_queue(policies=MEMORY, hosts="wn01 wn02").cluster.answer("blimits -c", limit(*lines))
    assert (small.free("atlas"), small.free("cms")) == expected


def test_a_limit_on_a_resource_is_in_doubt_for_a_job_that_reserves_it(small):
    assert free(small, "RESOURCES = [lic,1]", policies="RES_REQ:  rusage[lic=1]") == (None, None)


@pytest.mark.parametrize(("group", "expected"), [("students", (8, 8)), ("cms", (8, None))])
def test_a_doubt_about_a_unix_group_costs_only_its_members(small, group, expected):
    users = {f"{name}00{number}": name for name in ("atlas", "cms", "students") for number in (1, 2, 3)}
    small.cluster.manifest["people"] = {"primary_groups": users, "members": {"students": [], "cms": []}}
    assert free(small, "MEM = 2000", f"USERS = {group}") == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["QUEUES = SOME(grid q)", "SLOTS = 5"],
        ["QUEUES = grid", "    q", "SLOTS = 5"],
        ["USERS = atlas*", "SLOTS = 5"],
        ["USERS = PER(default)", "RESOURCES = [SLOTS,5]"],
        ["PER_HOST = wn[01-02]", "SLOTS = 1"],
        ["HOSTS = unlisted/", "SLOTS = 1"],
        ["RESOURCES = SLOTS:5"],
        ["RESOURCES = [SLOTS,2.5]"],
        ["RESOURCE = what"],
        ["JOBS_PER_SCHED_CYCLE = 1"],
    ],
    ids=str,
)
def test_a_limit_that_we_cannot_read_is_a_doubt(small, lines):
    assert (free(small, *lines), small.free(harmless_settings=["first"])) == ((None, None), 8)


def test_a_job_that_names_no_project_is_in_the_default_one(small):
    small.append("bparams", "    DEFAULT_PROJECT = grid\n")
    assert free(small, "PROJECTS = grid", "SLOTS = 3") == (3, 3)


def test_a_recording_of_limits_and_methods_gives_the_same_figures(small, tmp_path):
    small.append("bparams", "    DEFAULT_PROJECT = grid\n").cluster.answer("lsid", IBM)
    small.cluster.answer("bresources -s", "RESOURCE METHOD\nlic PER_JOB\n").answer("bresources -g", "No pool\n")
    small.cluster.answer("blimits -c", limit("PROJECTS = grid", "SLOTS = 4"))
    small.add_queue(policies="RES_REQ:  rusage[lic=1]")
    queues = {"overrides": {"q": {"job": {"cpus": 2}}}}
    live = write_config(tmp_path, batch={"system": "lsf", "bin_dir": small.cluster.as_programs()}, queues=queues)
    assert run("record", tmp_path / "copy", "-c", live).status == 0
    assert run("ldif", "--replay", tmp_path / "copy", "-c", live).entries.ces["q"]["FreeJobSlots"] == 2


@pytest.mark.parametrize(("hosts", "expected"), [("PER_HOST = wn01 wn02", 4), ("HOSTS = wn01 wn02", 1)])
def test_running_jobs_use_up_a_limit_on_their_hosts(small, hosts, expected):
    small.row("bhosts -w", "wn01", "ok - 4 2 2 0 0 0").add_queue(NJOBS=2, RUN=2)
    small.row("busers", "cms001", "- - 2 0 2 0 0 0 - 0 -")
    small.cluster.answer("bjobs -u all -w", JOB_HEADER + job(hosts="2*wn01"))
    small.cluster.answer("blimits -c", limit(hosts, "SLOTS = 3"))
    assert small.free() == expected


@pytest.mark.parametrize(("hosts", "expected"), [("PER_HOST = wn01 wn02", 4), ("HOSTS = wn01 wn02", 1)])
def test_waiting_jobs_use_up_a_limit_on_hosts_first(busy, hosts, expected):
    busy.master.cluster.answer("blimits -c", limit(hosts, "SLOTS = 3"))
    assert busy.waits(2).free() == expected


def test_a_recording_keeps_all_of_a_limit_but_its_description(small):
    lines = ["USERS = PER(~cms001 all)", "RESOURCES = [SLOTS,3] [lic,1] [MEM,50%]", "DESCRIPTION = SECRET", "SECRET"]

    def answer(text):
        return open_recording(small.cluster.answer("blimits -c", text).recording).start("blimits", "-c")

    sections, kept = read_sections(answer(limit(*lines))), "".join(LsfRecording().kept(answer(limit(*lines))))
    assert "SECRET" not in kept
    assert read_sections(answer(kept)) == sections


@pytest.mark.parametrize(
    ("parameter", "methods", "resource", "expected"),
    [
        ("RESOURCE_RESERVE_PER_TASK = N", None, "mem=3000", 4),
        ("RESOURCE_RESERVE_PER_TASK = Y", None, "mem=3000", 2),
        ("RESOURCE_RESERVE_PER_SLOT = N", None, "mem=3000", 4),
        ("NOT_SHOWN = 1", None, "mem=3000", 2),
        ("RESOURCE_RESERVE_PER_TASK = Y", None, "mem=3000/host", 4),
        ("RESOURCE_RESERVE_PER_TASK = N", "mem - Y", "mem=3000", 4),
        ("RESOURCE_RESERVE_PER_TASK = N", "mem PER_TASK Y", "mem=3000", 2),
        ("RESOURCE_RESERVE_PER_TASK = N", None, "lic=1", 1),
        ("RESOURCE_RESERVE_PER_TASK = N", "", "lic=1", 3),
        ("RESOURCE_RESERVE_PER_TASK = N", "lic PER_SLOT N", "lic=1", 1),
        ("RESOURCE_RESERVE_PER_TASK = Y", "lic PER_JOB N", "lic=1", 3),
    ],
)
def test_how_often_ibms_lsf_reserves_an_amount(small, parameter, methods, resource, expected):
    small.cluster.answer("lsid", IBM).answer("bparams -l", f"    MBD_SLEEP_TIME = 10\n    {parameter}\n")
    if methods is not None:
        small.cluster.answer("bresources -s", f"RESOURCE METHOD RESERVE\n{methods}\n")
        small.cluster.answer("bresources -g", "No guaranteed resource pool\n")
    small.add_queue(policies=f"RES_REQ:  rusage[{resource}] span[hosts=1]")
    assert small.free(job={"cpus": 2}) == expected


def test_a_shared_resource_that_is_reserved_on_each_host_counts_for_each(small):
    assert small.add_queue(policies="RES_REQ:  rusage[lic=1/host] span[ptile=1]").free(job={"cpus": 2}) == 1


@pytest.mark.parametrize(
    ("row", "hosts"),
    [
        ("closed_Full - 0 0 0 0 0 0", {"wn02"}),
        ("unavail - 0 0 0 0 0 0", {"wn02"}),
        ("closed_Full - 0 1 1 0 0 0", {"wn01", "wn02"}),
    ],
)
def test_a_host_without_slots_is_no_node_once_its_jobs_have_ended(small, row, hosts):
    small.add_queue(hosts="wn01 wn02").row("bhosts -w", "wn01", row)
    assert small.hosts_of() == hosts
    assert {node.name for node in small.snapshot().nodes} == hosts
