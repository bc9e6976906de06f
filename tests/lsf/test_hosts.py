"""Slots, CPUs, memory, load and reservations."""

import pytest

from tests.lsf.master import BIG, JOB_HEADER, JOBS, job, room

RESERVATIONS = "RSVID TYPE USER NCPUS RSV_HOSTS TIME_WINDOW\n"


@pytest.mark.parametrize(
    ("hosts", "expected", "slots"), [("wn002", (8, 0, 2), 12), ("wn003", (16, 2, 2), 10), ("all", (68, 21, 23), 74)]
)
def test_slots_and_cpus_stay_apart(lsf, hosts, expected, slots):
    ce = lsf.add_queue(hosts=hosts).ce()
    assert (room(ce), ce["AssignedJobSlots"]) == (expected, slots)


@pytest.mark.parametrize(
    ("cells", "free", "status"),
    [
        ("ok - - 3 3 0 0 0", 13, "Production"),
        ("ok - 10 9 3 0 2 4", 1, "Production"),
        ("ok - 10 12 12 0 0 0", 0, "Production"),
        ("closed_Full - 0 1 1 0 0 0", 0, "Queueing"),
        *((f"{state} - 10 1 1 0 0 0", 0, "Production") for state in ("closed_Excl", "closed_Busy")),
        *(
            (f"{state} - 10 1 1 0 0 0", 0, "Queueing")
            for state in ("closed_Adm", "closed_Lock", "closed_Wind", "closed_LIM", "unavail", "unreach", "okay")
        ),
    ],
)
def test_bhosts_alone_says_what_is_free(lsf, cells, free, status):
    ce = lsf.row("bhosts", "wn003", cells).add_queue(hosts="wn003").ce()
    assert (room(ce), ce["Status"]) == ((16, free, free), status)


def test_a_host_never_seen_alive_has_no_figures(lsf):
    entries = lsf.row("bhosts", "wn005", "unavail - 1 0 0 0 0 0").entries()
    assert [entries.hosts["wn005"][key] for key in ("SMPSize", "RAMSize", "SMPLoadLast1Min")] == [None] * 3
    assert room(entries.ces["retired"]) == (0, 0, 0)


def test_clients_and_lost_and_found_are_no_hosts(lsf):
    expected = lsf.entries().content()
    lsf.append("bhosts", "lost_and_found closed_Adm - 1 1 1 0 0 0\n").append(
        "lshosts", "desk X86_64 PC 1.0 - - - No ()\n"
    )
    assert lsf.entries().content() == expected


def test_a_working_host_that_lshosts_lacks_has_slots_no_cpus_and_a_warning(lsf):
    result = lsf.append("bhosts", "new ok - 8 2 2 0 0 0\n").run("ldif")
    assert room(result.entries.ces["nolimit"]) == (68, 21, 29)
    assert "`lshosts -w` lacks 1 host" in result.stderr


def test_loads_are_of_one_and_fifteen_minutes(lsf):
    host = lsf.entries().hosts["wn001"]
    assert [host[f"SMPLoadLast{minutes}Min"] for minutes in (1, 5, 15)] == [790, None, 520]
    assert [host[key] for key in ("ProcessorLoadLast15Min", "RAMAvailable", "VirtualSize")] == [65, 3098, 19979]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("busy 0.0 *17.5 2.0 *99% 0.0 0 3e+5 20G 0M *12M", (1750, 200, 12)),
        ("busy 99.9*100.5 20.4*100% 0.0 0 0 20G 0M 786.8M", (10050, 2040, 786)),
        ("-ok 0.0 1e+03 0.0 1% 0.0 0 0 1T 1G 1.5G", (100000, 0, 1536)),
        ("lockU 0.0 0.5 0.5 1% 0.0 0 0 1T 1G 2048K", (50, 50, 2)),
        ("busy 999.01000.5 900.0 1% 0.0 0 0 1T 1G 1G", (None, None, None)),
        ("ok - - - - - - - - - -", (None, None, None)),
        ("unavail - - - - - - - - - -", (None, None, None)),
        ("unlicensed", (None, None, None)),
    ],
)
def test_lsloads_marks_units_and_gaps(lsf, cells, expected):
    entries = lsf.row("lsload", "wn003", cells).entries()
    assert (
        tuple(entries.hosts["wn003"][key] for key in ("SMPLoadLast1Min", "SMPLoadLast15Min", "RAMAvailable"))
        == expected
    )
    is_usable = not cells.startswith(("lockU", "unavail"))
    assert entries.ces["nolimit"]["FreeJobSlots"] == (23 if is_usable else 21)


@pytest.mark.parametrize(
    ("size", "megabytes"), [("4194304K", 4096), ("900M", 900), ("255.9G", 262041), ("1.5T", 1572864)]
)
def test_memory_is_read_in_every_unit_and_without_swap(lsf, size, megabytes):
    host = lsf.row("lshosts", "wn003", f"X86_64 EPYC 25.0 16 {size} - Dyn (a b c)").entries().hosts["wn003"]
    assert (host["RAMSize"], host["VirtualSize"], host["SMPSize"]) == (megabytes, megabytes, 16)


# The recording was made on Friday 25 December at 16:13.
@pytest.mark.parametrize(
    ("window", "active"),
    [
        ("12/25/16/0-12/25/18/0", True),
        ("12/24/8/0-1/2/8/0", True),
        ("2026/12/1/0/0-2028/1/1/0/0", True),
        ("12/26/16/0-12/26/18/0", False),
        ("1/5/0/0-1/6/0/0", False),
        ("16:0-17:0 *", True),
        ("22:0-17:0 *", True),
        ("8:0-16:0 *", False),
        ("5:16:0-5:24:0 *", True),
        ("4:20:0-1:6:0 *", True),
        ("3:16:0-3:18:0 *", False),
    ],
)
def test_the_idle_slots_of_a_reservation_are_not_free_while_it_is_active(lsf, window, active):
    lsf.cluster.answer("brsvs", f"{RESERVATIONS}r#0 user cms001 4/11 {BIG}:4/10 {window}\n      wn002:0/1\n")
    assert room(lsf.ce("nolimit")) == ((68, 15, 16) if active else (68, 21, 23))
    snapshot = lsf.snapshot()
    (booked,) = snapshot.reservations
    assert (booked.active, booked.nodes, booked.cpus, booked.owners) == (active, (BIG, "wn002"), 11, ("cms001",))
    assert booked.end > snapshot.taken_at


@pytest.mark.parametrize(
    "answer", [None, ("No reservation found\n", "", 0), ("", "No reservation found\n", 255)], ids=str
)
def test_no_brsvs_or_no_reservation_is_an_answer(lsf, answer):
    if answer:
        lsf.cluster.answer("brsvs", *answer)
    assert (lsf.snapshot().reservations, lsf.warnings()) == ((), "")


@pytest.mark.parametrize("answer", [("", "down\n", 255), ("what\n", "", 0), (f"{RESERVATIONS}r#0 user u 0/1\n", "", 0)])
def test_a_brsvs_that_fails_costs_a_warning_and_the_free_slots(lsf, answer):
    result = lsf.cluster.answer("brsvs", *answer).run("ldif")
    assert (result.status, lsf.snapshot().reservations) == (0, None)
    assert result.entries.ces["nolimit"]["FreeJobSlots"] is None
    assert "`brsvs`" in result.stderr


def test_a_reservation_with_an_unknown_window_costs_its_own_hosts(small):
    small.add_queue().cluster.answer("brsvs", f"{RESERVATIONS}r#0 user cms001 0/1 wn01:0/1 tomorrow\n")
    assert small.free() == 4


@pytest.mark.parametrize(
    ("queue", "kind", "free"),
    [
        ({"limits": " RUNLIMIT\n 60.0 min"}, "user", 5),
        ({"limits": " RUNLIMIT\n 60.0 min"}, "sys", 4),
        ({"limits": " RUNLIMIT\n 60.0 min", "JL_H": 1}, "user", 2),
        ({"limits": " RUNLIMIT\n 10.0 min"}, "sys", 8),
        ({"limits": " RUNLIMIT\n 60.0 min", "policies": "SCHEDULING POLICIES:  IGNORE_DEADLINE"}, "sys", 8),
        ({}, "sys", 8),
    ],
    ids=str,
)
def test_a_coming_reservation_stops_the_jobs_that_would_run_into_it(small, queue, kind, free):
    small.cluster.answer("brsvs", f"{RESERVATIONS}r#0 {kind} cms001 0/3 wn01:0/3 12/26/9/30-12/26/18/0\n")
    assert small.add_queue(**queue).free() == free


def test_a_row_of_lsload_whose_figures_run_together_gives_a_notice_and_keeps_its_lock(lsf):
    lsf.row("lsload", "wn003", "lockU 0.0 0.0 0.0 1% 0.0 0 12014305G 1000M 30G")
    assert lsf.ce("nolimit")["FreeJobSlots"] == 21
    assert "1 row of `lsload -w`, such as 'wn003 " in lsf.warnings()


@pytest.mark.parametrize(("priority", "free"), [(30, 4), (31, 7)])
def test_a_job_that_lsf_has_suspended_keeps_its_host_from_queues_of_no_higher_priority(small, priority, free):
    small.row("bhosts -w", "wn01", "ok - 4 1 0 1 0 0").add_queue("low", PRIO=30, NJOBS=1, SSUSP=1)
    small.cluster.answer(JOBS, JOB_HEADER + job("SSUSP", "wn01", queue="low"))
    assert small.add_queue(PRIO=priority).free() == free


def test_a_dedicated_host_takes_only_the_jobs_that_ask_for_its_resource(small):
    small.cluster.replace("lshosts -w", "(cvmfs)", "(!cvmfs)")
    small.add_queue().add_queue("asks", policies="RES_REQ:  select[cvmfs]")
    assert (small.free(), small.ce("asks")["FreeJobSlots"]) == (4, 4)


def test_hosts_of_several_types_are_in_doubt_where_lsf_does_not_know_the_gateway(small):
    small.row("lshosts -w", "wn02", "LINUX_ARM64 Slow 5.0 4 8192M 2048M Yes ()").add_queue()
    assert (small.free(), small.ce()["FreeJobSlots"]) == (4, None)
    assert "'type==local'" in small.warnings()
