"""`bjobs`: how jobs are counted, whatever their names."""

import tracemalloc

import pytest

from glue_provider.model import Detail, JobState, Obstacle
from tests.lsf.master import JOB_HEADER, JOBS, Master, counts, job

NAMES = {
    "states and dates": 'RUN "a|b" PEND Dec 24 10:15',
    "a command": "#!/bin/sh; cd /data && ./run 3*x > out:1",
    "odd bytes": "\x00\x1b[0m\udce9\r\x0c\u2028",
    "long": "x" * 6_000_000,
    "line ends": "a\n\n b\nc",
    "a row": "a\n91 atlas001 RUN q ce01 wn001 b",
    "a date and a line end": "Dec 24 10:15\nb",
    "the message for no jobs": "a\nNo unfinished job found\n",
}


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("RUN UNKWN PROV", [3, 0, 0]),
        ("PEND WAIT", [0, 2, 0]),
        ("USUSP SSUSP", [0, 0, 2]),
        ("PSUSP DONE EXIT ZOMBI", [0, 0, 0]),
    ],
)
def test_each_state_counts_where_it_belongs_though_the_rows_share_an_id(lsf, states, expected):
    share = lsf.add_queue().add_jobs(*map(job, states.split())).entries().shares("q")["cms"]
    assert [share[f"{kind}Jobs"] for kind in ("Running", "Waiting", "Suspended")] == expected


def test_a_job_in_an_unknown_state_is_left_out_with_a_warning(lsf):
    result = lsf.add_queue().add_jobs(job("NAP"), job()).run("ldif")
    assert (result.status, counts(result.entries.ces["q"])) == (0, (1, 0))
    assert "'90' (that job is in the unknown state 'NAP'" in result.stderr


@pytest.mark.parametrize(
    ("row", "slots"),
    [
        (job(hosts="n1:n1:n2"), 3),
        (job(hosts="3*h1:3*h2:h3"), 7),
        (job(hosts="2*n1") + "                    3*n2\n                    n3\n", 6),
        (job(hosts=":".join(["wn003"] * 200_000)), 200_000),
        (job(user="cms_production_account_012"), 1),
    ],
    ids=["repeated", "short list", "further lines", "long list", "long user"],
)
def test_a_job_is_one_job_on_any_number_of_slots(lsf, row, slots):
    share = lsf.add_queue().add_jobs(row).entries().shares("q")["cms"]
    assert (share["RunningJobs"], share["UsedSlots"]) == (1, slots)


@pytest.mark.parametrize("hosts", ["-", ""])
def test_a_waiting_job_has_no_known_slots_and_its_name_is_no_host(lsf, hosts):
    share = lsf.add_queue().add_jobs(job("PEND", hosts, "8*x")).entries().shares("q")["cms"]
    assert (share["WaitingJobs"], share["UsedSlots"], share["RequestedSlots"]) == (1, 0, None)


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_a_name_changes_no_count(lsf, name):
    ces = lsf.add_queue().add_jobs(job(name=name)).append(JOBS, job("PEND", "", name)).entries().ces
    assert (counts(ces["q"]), counts(ces["ops"])) == ((1, 1), (1, 1))


@pytest.mark.parametrize(
    ("date", "age"),
    [
        ("Dec 25 14:13", 7244),
        ("Dec 25 14:13:00 2026", 7244),
        ("Dec  5 16:13 2026", 20 * 86400 + 44),
        ("25/12 14:13", None),
    ],
)
def test_the_wait_comes_from_the_date_at_the_end(lsf, date, age):
    (tally,) = lsf.add_queue().add_jobs(job("PEND", "-", "Dec 1 10:15", date=date)).tallies()
    assert tally.greatest_age == age


def test_a_date_that_is_still_to_come_is_last_years(lsf):
    lsf.cluster.manifest["recorded_at"] = "2027-01-01T01:00:00Z"
    assert lsf.add_queue().add_jobs(job("PEND", date="Dec 31 23:00")).tallies()[0].greatest_age == 7200


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (JOB_HEADER.replace("\n", " FINISH_TIME SLOTS\n"), job(hosts="4*n1", date="01/05-09:00:07 -  4")),
        (JOB_HEADER.replace("EXEC_HOST", "SLOTS EXEC_HOST"), job(hosts="4 4*n1")),
    ],
    ids=["after the name", "before the hosts"],
)
def test_further_columns_are_ignored(lsf, header, row):
    share = lsf.add_queue().cluster.answer(JOBS, header + row * 2).entries().shares("q")["cms"]
    assert (share["RunningJobs"], share["UsedSlots"]) == (2, 8)


@pytest.mark.parametrize("status", [0, 254, 255])
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_no_unfinished_job_is_an_answer_with_any_exit_status(idle, stream, status):
    said = {"stdout": "", stream: "No unfinished job found\n"}
    ces = idle.cluster.answer(JOBS, status=status, **said).entries().ces
    assert ({counts(ce) for ce in ces.values()}, idle.warnings()) == ({(0, 0)}, "")


@pytest.mark.parametrize("own", ["", job(user="openldap", queue="grid"), job("PEND", user="openldap", queue="grid")])
def test_slots_in_use_without_other_peoples_jobs_are_unknown_counts(lsf, own):
    lsf.cluster.answer(JOBS, own and JOB_HEADER + own, "" if own else "No unfinished job found\n")
    result = lsf.run("ldif")
    ces = result.entries.ces
    assert (counts(ces["grid"]), ces["grid"]["EstimatedResponseTime"]) == ((None, 444444), 2146660842)
    assert (counts(ces["retired"]), ces["ops"]["FreeJobSlots"]) == ((0, 0), None)
    assert "SECURE_JOB_INFO_LEVEL" in result.stderr


def test_our_own_jobs_alone_are_not_a_hidden_listing(idle):
    idle.add_queue(NJOBS=9, PEND=8, RUN=1).cluster.answer(
        JOBS, JOB_HEADER + job(user="openldap") + job("PEND", user="openldap")
    )
    assert counts(idle.ce()) == (1, 1)


def test_reasons_and_array_limits_are_kept_for_reports(lsf):
    snapshot = lsf.snapshot()
    reasons = {tally.kind.reason: tally.jobs for tally in snapshot.jobs if tally.kind.queues == ("grid",)}
    assert reasons["The job array has reached its running element limit"] == 7
    assert snapshot.details.throttles == (("lhcb001", "7", 3, 3),)


@pytest.mark.parametrize(
    ("reasons", "obstacle"),
    [
        (["Job dependency condition not satisfied"], Obstacle.NOT_DUE),
        (["The job has a specified start time"], Obstacle.NOT_DUE),
        (["The job array has reached its running element limit"], Obstacle.OWN_LIMIT),
        (["User has reached the per-user job slot limit of the queue"], Obstacle.OWN_LIMIT),
        (["One of the user's groups has reached its job slot limit"], Obstacle.OWN_LIMIT),
        (["Job slot limit reached", "Host's per-user job slot limit reached"], Obstacle.OWN_LIMIT),
        (["Job's resource requirements not satisfied", "Job slot limit reached"], Obstacle.RESOURCES),
        (["The queue has reached its job slot limit"], Obstacle.RESOURCES),
    ],
    ids=str,
)
def test_publishing_knows_what_a_job_waits_for(lsf, reasons, obstacle):
    lsf.add_queue(NJOBS=1, PEND=1).add_jobs(job("PEND", "-"))
    lsf.append("bjobs -u all -p", job("PEND", ""), *(f" {reason}: 2 hosts;\n" for reason in reasons))
    (kind,) = (tally.kind for tally in lsf.snapshot(Detail.NONE).jobs if tally.kind.queues == ("q",))
    assert (kind.reason, kind.obstacle) == (reasons[-1], obstacle)


def test_running_jobs_give_their_submit_times(lsf):
    (tally,) = lsf.add_queue().add_jobs(job(date="Dec 25 10:00"), job(date="Dec 25 12:00")).tallies()
    assert (tally.kind.state, tally.last_submitted - tally.first_submitted) == (JobState.RUNNING, 7200)


def test_an_idle_cluster_has_no_reasons_no_arrays_and_no_failure(idle):
    snapshot = idle.snapshot()
    assert (snapshot.jobs, snapshot.details.throttles) == ((), ())
    assert not snapshot.notices


def test_memory_does_not_grow_with_the_number_of_jobs(cluster):
    def peak(jobs):
        rows = (job(hosts=f"{number}*{'n' * 200}", id=number) for number in range(1, jobs + 1))
        waiting = (job("PEND", "", id=number) + " Job slot limit reached: 1 host;\n" for number in range(jobs))
        busy = Master(cluster("volclava-a")).add_jobs(*rows).append("bjobs -u all -p", *waiting)
        tracemalloc.start()
        try:
            assert sum(tally.jobs for tally in busy.snapshot(details=Detail.NONE).jobs) == jobs + 33
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(15000) < peak(3000) + 300_000
