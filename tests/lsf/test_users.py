"""Whom a queue admits, and the slot limits on users and groups."""

import pytest

from tests.lsf.master import counts, job

VOS = {"atlas", "cms", "lhcb", "ops"}


def test_recorded_queues_admit_the_vos_of_their_users_and_groups(lsf):
    entries = lsf.entries()
    admitted = [set(entries.views(queue)) for queue in ("ops", "atlas_multicore_production_long", "grid", "paused")]
    assert admitted == [{"ops"}, {"atlas"}, VOS - {"ops"}, {"cms"}]


@pytest.mark.parametrize(
    ("users", "admitted"),
    [
        ("all users", VOS),
        ("everyone/", VOS),
        ("all ~cmsgrp/", VOS - {"cms"}),
        ("all ~cms001", VOS),
        ("lhc/ ~atlasgrp/ ops003", {"cms", "ops"}),
        ("atlas/", {"atlas"}),
        ("all ~ops/", VOS - {"ops"}),
        ("stranger", set()),
        (None, set()),
    ],
)
def test_groups_exclusions_and_unix_groups_decide_who_is_admitted(lsf, users, admitted):
    assert set(lsf.append("bugroup", "everyone all users\n").add_queue(users=users).free_by_vo()) == admitted


def test_a_user_who_is_taken_out_by_name_is_not_admitted_through_a_unix_group(lsf):
    lsf.cluster.manifest["people"] = {"primary_groups": {"cms001": "cms", "cms002": "cms"}}
    lsf.add_queue(users="cms/ ~cms001")
    assert set(lsf.entries(vos={"one": {"users": ["cms001"]}, "two": {"users": ["cms002"]}}).views("q")) == {"two"}


def test_the_vo_comes_from_the_unix_group_and_not_from_lsfs(lsf):
    lsf.cluster.manifest["people"] = {"primary_groups": {"pilot": "lhcb"}}
    lsf.append("bugroup", "cms pilot\n").add_queue(users="cms/").add_jobs(job(user="pilot"))
    assert {vo: counts(view) for vo, view in lsf.entries().views("q").items()} == {"lhcb": (1, 0)}


def test_a_groups_limit_counts_its_running_and_suspended_slots_in_all_queues(lsf):
    lsf.row("busers", "cmsgrp", "- 10 16 9 5 0 2 0")
    assert lsf.free_by_vo("nolimit") == {"atlas": 23, "cms": 3, "lhcb": 23, "ops": 5}


def test_a_limit_on_a_group_of_everyone_holds_for_each_vo(lsf):
    lsf.append("bugroup", "everyone all users\n").append("busers", "everyone - 44 75 35 38 0 2 0\n")
    assert lsf.free_by_vo("nolimit") == dict.fromkeys(VOS, 4)


@pytest.mark.parametrize(
    ("queue", "free"),
    [
        ({"users": "atlas003"}, {"atlas": 0}),
        ({"users": "opsgrp/"}, {"ops": 5}),
        ({"users": "cms001 cms002", "JL_U": 2}, {"cms": 4}),
        ({"users": "lhcb009"}, {"lhcb": 7}),
    ],
)
def test_users_limits_add_up_where_a_queue_names_its_users(lsf, queue, free):
    assert lsf.row("busers", "default", "- 7 - - - - - -").add_queue(**queue).free_by_vo() == free


def test_without_busers_free_slots_are_unknown(lsf):
    result = lsf.cluster.answer("busers", "", "Permission denied\n", 255).run("ldif")
    assert (result.status, result.entries.ces["nolimit"]["FreeJobSlots"]) == (0, None)
    assert result.entries.views("nolimit")["cms"]["FreeJobSlots"] is None
    assert "`busers -w all`" in result.stderr


def test_a_row_of_busers_that_is_no_users_adds_nobody_to_a_vo(small):
    small.cluster.manifest.pop("people", None)  # the system's user database is then asked
    small.add_queue(JL_U=1).append("busers", "atlas_unix_group - - 0 0 0 0 0 0 - 0 -\n")
    assert small.free() == 3


def test_a_user_whom_only_the_configuration_names_has_their_row_of_busers(small):
    small.add_queue().append("busers", "guest - 3 0 0 0 0 0 0 - 0 -\n")
    assert small.entries(vos={"guests": {"users": ["guest"]}}).views("q")["guests"]["FreeJobSlots"] == 3


def test_a_max_below_the_span_closes_only_the_queue_with_that_span(small):
    small.add_queue(policies="RES_REQ:  span[ptile=4]").add_queue("plain")
    small.row("busers", "atlasgrp", "- 3 0 0 0 0 0 0 - 0 -")
    assert [small.free_by_vo(queue)["atlas"] for queue in ("q", "plain")] == [0, 3]


def test_a_row_of_busers_that_cannot_be_read_costs_only_the_people_in_it(small):
    small.add_queue().row("busers", "cmsgrp", "- many 0 0 0 0 0 0 - 0 -")
    assert (small.free("cms"), small.free("atlas")) == (None, 8)
    assert "cmsgrp" in small.warnings()


@pytest.mark.parametrize(
    ("name", "cells", "free"),
    [
        ("atlasgrp", "- - 2 2 0 0 0 0 2 1 -", 0),
        ("atlasgrp", "- - 2 2 0 0 0 0 3 1 2", 8),
        ("atlasgrp", "- - 2 2 0 0 0 0 - 1 1", 0),
        ("atlasgrp", "0.3 - 0 0 0 0 0 0 - 0 -", 4),
        ("atlasgrp", "- 5 2 0 0 0 0 2 - 0 -", 3),
    ],
)
def test_a_groups_limits_on_waiting_jobs_on_each_cpu_and_on_reserved_slots(small, name, cells, free):
    assert small.add_queue().row("busers", name, cells).free() == free


@pytest.mark.parametrize(
    ("shares", "admitted"),
    [
        ("[atlasgrp, 5] [cms001, 1]", {"atlas", "cms"}),
        ("[atlasgrp@,5]", {"atlas"}),
        ("[ops, 5]", {"ops"}),
        ("[atlasgrp,5][default,1]", VOS),
        ("[atlasgrp, 5] [others, 1]", VOS),
    ],
)
def test_only_those_with_a_share_are_admitted(small, shares, admitted):
    assert set(small.add_queue(policies=f"USER_SHARES:  {shares}").free_by_vo()) == admitted
