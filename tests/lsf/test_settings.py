"""Settings that only IBM's LSF has, written after its manual: counted, harmless, or a cause for "unknown"."""

import pytest

from tests.lsf.master import IBM


def limit(*lines):
    return "\n".join(["Begin Limit", "NAME = first", *lines, "End Limit", ""])


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("SLOT_POOL: poolA", "SLOT_POOL"),
        ("CHUNK_JOB_SIZE: 4", "CHUNK_JOB_SIZE"),
        ("GPU_REQ:  num=1", "GPU_REQ"),
        ("JOB_SIZE_LIST: 4 2 8", "JOB_SIZE_LIST"),
        ("MAX_NOVEL_JOBS: 3", "MAX_NOVEL_JOBS"),
        ("SCHEDULING POLICIES:  BACKFILL NOVEL", "NOVEL"),
        ("Schedule delay for a new job is 600 seconds", "NEW_JOB_SCHED_DELAY"),
    ],
)
def test_an_uncounted_setting_leaves_out_the_free_slots_and_names_its_override(small, line, name):
    small.add_queue(policies=line)
    assert (small.free(), small.free(harmless_settings=[name])) == (None, 8)
    assert small.ce()["EstimatedResponseTime"] > 0
    assert f"add '{name}' to queues.overrides.q.harmless_settings" in small.warnings()


def test_the_settings_of_an_ordinary_site_cost_nothing(small):
    policies = """SCHEDULING POLICIES:  FAIRSHARE  NO_INTERACTIVE BACKFILL EXCLUSIVE[rack] PREEMPTABLE
USER_SHARES:  [default, 1]
PRE_EXEC: /bin/true
REQUEUE_EXIT_VALUES:  EXCLUDE( 240 )
Maximum slot reservation time: 14400 seconds
MAX_JOB_REQUEUE: 5
RESRSV_LIMIT: [mem=10,100]
HOSTLIMIT_PER_JOB: 2
RERUNNABLE :  yes"""
    small.add_queue(policies=policies, limits=" FILELIMIT PROCESSLIMIT\n 100 K 50")
    small.append("bparams", "    MAX_PEND_JOBS = 2147483647\n    MAX_SBD_CONNS = 100\n    DEFAULT_JOBGROUP = \n")
    small.cluster.answer("lsid", IBM).answer("blimits -c", "No resource usage found.\n")
    small.cluster.answer("bhpart", "", "No host partition in the system\n", 255)
    assert (small.free(), small.warnings()) == (8, "")


@pytest.mark.parametrize("parameter", ["DEFAULT_APPLICATION = app", "MAX_RUN_JOBS = 5", "MAX_PEND_JOBS = many"])
def test_an_uncounted_parameter_concerns_every_queue(small, parameter):
    assert small.add_queue().append("bparams", f"    {parameter}\n").free() is None


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("bparams -l", ("", "down\n", 255)),
        ("blimits -c", ("what\n", "", 0)),
        ("bresources -g", ("POOL_NAME TYPE STATUS\npool slots ok\n", "", 0)),
        ("bhpart", ("HOST_PARTITION_NAME: part\nHOSTS: all\n", "", 0)),
    ],
)
def test_limits_that_we_cannot_see_or_count_leave_out_the_free_slots(small, command, answer):
    small.add_queue().cluster.answer(command, *answer)
    assert (small.free(), small.free(harmless_settings=[command.split()[0]])) == (None, 8)


@pytest.mark.parametrize(
    ("lines", "free"),
    [
        (["SLOTS = 5", "QUEUES = q grid"], 5),
        (["JOBS = 2", "PER_USER = all", "PER_QUEUE = all ~grid"], 6),
        (["SLOTS = 1", "USERS = atlasgrp/", "HOSTS = all"], 1),
        (["SLOTS = 1", "USERS = all ~atlasgrp"], 8),
        (["SLOTS = 1", "QUEUES = grid"], 8),
        (["SLOTS = 2", "PER_USER = atlasgrp/", "PER_QUEUE = all"], 6),
        (["SLOTS = 2", "PER_USER = atlasgrp/", "QUEUES = grid"], 8),
        (["JOBS = 4", "USERS = atlas001 atlas002 atlas003", "QUEUES = q"], 4),
        (["SLOTS = 1", "PROJECTS = secret"], 8),
        (["MEM = 50%", "PER_HOST = all"], 8),
        (["SLOTS = 1", "PER_HOST = all"], 2),
        (["SLOTS_PER_PROCESSOR = 0.5", "PER_HOST = all"], None),
    ],
    ids=str,
)
def test_the_limits_of_lsb_resources(small, lines, free):
    small.add_queue().cluster.answer("blimits -c", limit(*lines))
    assert small.free() == free


def test_a_limit_on_one_user_belongs_to_that_member_and_one_on_all_to_the_queue(small):
    text = limit("SLOTS = 1", "USERS = atlas001", "QUEUES = q") + limit("JOBS = 7", "PER_USER = all")
    small.add_queue().cluster.answer("blimits -c", text)
    snapshot = small.snapshot()
    of_members = [(member.owner.user, cap.limit, cap.queues) for member in snapshot.members for cap in member.caps]
    assert of_members == [("atlas001", 1, {"q"})]
    assert [cap.limit for cap in snapshot.queues[-1].caps] == [7]


@pytest.mark.parametrize("group", ["atlas", "pilots"])
def test_a_limit_can_name_a_primary_or_a_further_unix_group(small, group):
    users = ["atlas001", "atlas002", "atlas003"]
    members = {"atlas": [], "pilots": users}
    small.cluster.manifest["people"] = {"primary_groups": dict.fromkeys(users, "atlas"), "members": members}
    small.add_queue().cluster.answer("blimits -c", limit("SLOTS = 3", f"USERS = {group}"))
    assert (small.free(), small.free("cms")) == (3, 8)
