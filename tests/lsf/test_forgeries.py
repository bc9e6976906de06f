"""A job's name can hold a date, a newline and more rows. volclava's bsub removes newlines, so the names are put in."""

import re

import pytest

from tests.lsf.master import JOBS, counts, job


def rename(lsf, number, name):
    """Give the first row of a recorded job this name."""
    row = re.compile(rf"^({number} +(?:\S+ +){{5}}).*( Dec 25 \d\d:\d\d)$", re.MULTILINE)
    lsf.cluster.edit(JOBS, lambda text: row.sub(lambda match: match[1] + name + match[2], text, count=1))


def forged(*rows):
    """The last of them gets the job's true date."""
    return "x Jan  1 00:00\n" + "".join(rows).removesuffix(" Dec 25 16:10\n")


def published(lsf):
    entries = lsf.entries()
    return {
        (queue, vo): (*counts(view), view["FreeJobSlots"], entries.shares(queue)[vo]["UsedSlots"])
        for queue in entries.ces
        for vo, view in entries.views(queue).items()
    }


FORGERIES = {
    "a running job of someone else": [job(queue="grid", id=91)],
    "a waiting job of someone else": [job("PEND", "-", queue="grid", user="lhcb003", id=91)],
    "a job in an idle queue": [job("PEND", "-", queue="retired", user="ops002", id=91)],
    "a huge job": [job(hosts="4000000*wn003", queue="grid", id=91)],
    "a job of nobody": [job(queue="grid", user="cms999", id=91)],
    "many jobs": [job(queue="grid", id=91)] * 40,
}


@pytest.mark.parametrize("rows", FORGERIES.values(), ids=FORGERIES)
def test_rows_in_a_name_change_no_figure_and_the_notice_names_the_job(lsf, rows):
    expected = published(lsf)
    rename(lsf, 15, forged(*rows))
    assert published(lsf) == expected
    assert "job '91' after job '15'" in lsf.warnings()


@pytest.mark.parametrize(
    "name",
    [
        "x Jan  1 00:00 1971\n",
        "x Jan  1 00:00 1971\n\n   9*wn003\ny",
        forged(job("DONE", queue="grid")),
        forged(job("PEND", "-", queue="retired")),
    ],
    ids=["a newline", "further hosts", "a finished job", "a waiting job"],
)
def test_a_date_in_a_name_is_not_the_jobs_time(lsf, name):
    rename(lsf, 15, name)
    assert max(tally.greatest_age or 0 for tally in lsf.snapshot().jobs) < 600


def test_a_stray_line_names_its_job_and_hides_no_other(lsf):
    expected = published(lsf)
    rename(lsf, 15, "x Jan  1 00:00\ny\nz")
    assert published(lsf) == expected
    assert "such as '15' (the name of that job" in lsf.warnings()


def test_a_job_that_started_after_the_first_count_is_not_taken_for_a_forgery(lsf):
    lsf.append(JOBS, job(queue="retired"))
    lsf.cluster.answer("bqueues -w", "QUEUE_NAME PRIO STATUS NJOBS PEND RUN\nretired 1 Closed:Inact 1 0 1\n")
    assert (counts(lsf.ce("retired")), lsf.warnings()) == ((1, 0), "")
