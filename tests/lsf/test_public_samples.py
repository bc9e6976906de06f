"""Real sites' output from IBM's LSF, in the place of a recording's."""

import re
from datetime import datetime, timezone

import pytest

from tests.lsf.master import JOBS, room
from tests.support.recordings import public

POLICY = ("Priority", "MaxRunningJobs", "MaxObtainableWallClockTime", "MaxObtainableCPUTime", "MaxSlotsPerJob")


def sample(name):
    return public(f"lsf/{name}.txt").read_text()


def with_samples(lsf, **samples):
    for command, name in samples.items():
        lsf.cluster.answer(command, sample(name))
    return lsf


@pytest.mark.parametrize(("name", "version"), [("sanger-lsid", "9.1.3.0"), ("lsf10-lsid", "10.1.0.11")])
def test_the_version_is_lsfs_and_not_its_suites(lsf, name, version):
    assert with_samples(lsf, lsid=name).ce("grid")["LRMSVersion"] == version


@pytest.mark.parametrize(
    ("name", "policy", "per_user", "memory", "hosts", "factors"),
    [
        ("sanger", [500, 20, 2880, -1, 8], 8, 256000, 8, [0.302, 0.301]),
        ("lsf10", [30, -1, -1, -1, -1], "unlimited", "unlimited", 8, [0.333, 0.333]),
        ("old-manual", [40, 100, 342800, 20, 3], 50, 4, 1, []),
        ("ustc", [57, 720, -1, -1, 24], 120, "unlimited", 1, []),
    ],
)
def test_whole_queues(lsf, name, policy, per_user, memory, hosts, factors):
    with_samples(lsf, bqueues=f"{name}-bqueues-l").append(
        "bhosts", "hostD ok - 4 0 0 0 0 0\nnode12 ok - 64 0 0 0 0 0\n"
    )
    if name == "old-manual":
        lsf.append("bugroup", "groupA atlas001\n")
    (ce,), snapshot = lsf.entries().ces.values(), lsf.snapshot()
    (queue,) = snapshot.queues
    assert (ce["Status"], [ce[key] for key in POLICY]) == ("Production", policy)
    assert (queue.limits.user_running_jobs, queue.limits.memory, len(queue.nodes)) == (per_user, memory, hosts)
    assert [share.factor for share in snapshot.details.fair_shares] == factors


@pytest.mark.parametrize(("name", "minutes"), [("cern", (10080, 30240)), ("kek", (720, 1440))])
def test_limits_on_lines_of_their_own(lsf, name, minutes):
    ce = lsf.add_queue(limits=sample(f"{name}-bqueues-l-fragment")).ce()
    assert (ce["MaxObtainableCPUTime"], ce["MaxObtainableWallClockTime"]) == minutes


def test_excluded_users_and_preferred_hosts(lsf):
    text = sample("university-bqueues-l-fragment")
    lsf.add_queue(policies=text[text.index("SCHEDULING POLICIES") :], users=None, hosts=None)
    lsf.append("bugroup", "test ops001 ops002 ops003\n").append("bmgroup", "f05l wn001\n")
    lsf.append("bhosts", "f01 ok - 1 0 0 0 0 0\nf05s ok - 1 0 0 0 0 0\n")
    assert (set(lsf.free_by_vo()), lsf.hosts_of()) == ({"atlas", "cms", "lhcb"}, {"f01", "f05s", "wn001"})
    assert lsf.snapshot().details.fair_shares[-1].factor == 202255.328


def test_reserved_slots_are_not_free(lsf):
    entries = with_samples(lsf, bhosts="sanger-bhosts-w", lshosts="sanger-lshosts").entries()
    assert (room(entries.ces["nolimit"]), entries.ces["nolimit"]["AssignedJobSlots"]) == ((160, 38, 38), 128)
    assert [(host["RAMSize"], host["VirtualSize"]) for host in entries.hosts.values()] == [(262041, 262041 + 32665)] * 5


def test_a_master_without_slots(lsf):
    entries = with_samples(lsf, bhosts="lsf10-bhosts-w", lsload="lsf10-lsload-w").entries()
    assert (entries.ces["nolimit"]["AssignedJobSlots"], entries.ces["nolimit"]["FreeJobSlots"]) == (16, 16)
    assert "lsfmaster" not in entries.hosts


def test_dynamic_hosts(lsf):
    names = [f"icgen2host-XXX-YYY-ZZZ-{number}" for number in (37, 46)]
    with_samples(lsf, lshosts="lsf10-lshosts-w").append("bhosts", *(f"{name} ok - - 0 0 0 0 0\n" for name in names))
    hosts = lsf.entries().hosts
    assert [(hosts[name]["SMPSize"], hosts[name]["RAMSize"]) for name in names] == [(4, 15769), (16, 128716)]


def test_loads_with_a_sites_own_column(lsf):
    with_samples(lsf, lsload="lsf9-lsload-l").append("bhosts", "ma1arms4 closed_Busy - 4 0 0 0 0 0\n")
    host = lsf.entries().hosts["ma1arms4"]
    assert (host["SMPLoadLast1Min"], host["RAMAvailable"]) == (770, 1638)


@pytest.mark.parametrize(("name", "queue"), [("lsf10-bjobs-w", "normal"), ("ondemand-bjobs-capW", "sn_xlong")])
def test_one_running_job(lsf, name, queue):
    share = lsf.add_queue(queue).cluster.answer(JOBS, sample(name)).entries(vos=None).shares(queue)[""]
    assert (share["RunningJobs"], share["UsedSlots"]) == (1, 1)


def test_a_host_group_with_an_administrators_column(lsf):
    lsf.append("bhosts", *(f"{name} ok - 1 0 0 0 0 0\n" for name in ["-", *(f"dm{n:03}" for n in range(11))]))
    assert len(with_samples(lsf, bmgroup="lsfmonitor-bmgroup-w-r").add_queue(hosts="pd/").hosts_of()) == 7


def test_a_users_limit(idle):
    with_samples(idle, busers="euler-busers").row("bhosts", "wn001", "ok - 100 0 0 0 0 0").add_queue(users="user1")
    assert idle.entries(vos={"one": {"users": ["user1"]}}).views("q")["one"]["FreeJobSlots"] == 48


def test_a_reservation_on_two_lines(lsf):
    (booked,) = with_samples(lsf, brsvs="ncar-brsvs").snapshot().reservations
    times = [f"{datetime.fromtimestamp(each, timezone.utc):%d %b %H:%M}" for each in (booked.start, booked.end)]
    assert (booked.name, booked.owners, booked.cpus, len(booked.nodes)) == ("wrfrt", ("wrfrt",), 10560, 2)
    assert times == ["30 Mar 21:40", "31 Mar 01:55"]


def _without_waiting_slots(row):
    return f"{row[1]} {int(row[2]) - int(row[3])} 0"


def test_free_slots_of_a_site_with_2126_hosts_and_limits_on_each(idle):
    """bqueues counts a job more than bjobs in some queues, which costs one slot.

    The sample has no loads and no gateway, so the queues' conditions are unknown unless they are called harmless.
    It lists only the running jobs.
    """
    for command, name in {JOBS: "bjobs-r", "bqueues": "bqueues-l", "bhosts": "bhosts", "lsid": "lsid"}.items():
        idle.cluster.answer(command, sample(f"cern7-{name}"))
    with_samples(idle, lshosts="cern7-lshosts-w", bmgroup="cern7-bmgroup-r")
    idle.cluster.edit(
        "bqueues", lambda text: re.sub(r"(:\w+(?: +[-\d.]+){4}) +(\d+) +(\d+)", _without_waiting_slots, text)
    )
    expected = {"grid_cms": 789, "grid_atlas": 878, "2nd": 890, "1nw": 371, "1nd": 938, "cmsinter": 0}
    overrides = {name: {"harmless_settings": ["RES_REQ", "type==local"]} for name in expected}
    entries = idle.entries(vos=None, queues={"overrides": overrides})
    assert entries.ces["grid_cms"]["StateRunningJobs"] == 265
    assert entries.ces["8nh"]["FreeJobSlots"] is None
    assert {name: entries.ces[name]["FreeJobSlots"] for name in expected} == expected


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("bqueues", "euler-bqueues"),
        ("bqueues", "lsf10-bqueues-json"),
        (JOBS, "lsf10-bjobs-json"),
        (JOBS, "aiida-bjobs-o"),
    ],
)
def test_forms_that_we_do_not_ask_for_are_an_outage(lsf, command, name):
    result = lsf.cluster.answer(command, sample(name)).run("ldif")
    assert (result.status, result.stdout) == (1, "")
