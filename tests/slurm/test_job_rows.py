"""The quick ways to cut squeue's answer must give what reading it line by line gives."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glue_provider.backends.slurm.job_forms import forms
from glue_provider.backends.slurm.job_rows import RowCutter
from tests.slurm.changes import figures, job

FORMS = forms("0123456789ab", details=False)
PLAIN = next(form for form in FORMS if "%l" in form.columns)

LINES = st.sampled_from(
    [
        *(job(str(number)) for number in range(3)),
        job("7_[1-4]"),
        job("8_2", "RUNNING"),
        job("9", account="a|b"),
        job("10", account="one\ntwo"),
        job("11", reason="see\nbelow"),
        "12|PENDING",
        "13|PENDING|ops|ops001",
        "",
        "slurm_load_jobs error",
    ]
)


def cut(blocks, joins_runs):
    """The IDs of the jobs, and the number of odd lines."""
    cutter = RowCutter(PLAIN, joins_runs)
    rows = [row for block in blocks for row in cutter.rows(block)]
    cutter.finish()
    jobs = [[row[0], *(line.partition("|")[0] for line in row[-1].splitlines())] for row in rows]
    return [each for run in jobs for each in run], cutter.odd_lines


@given(st.lists(LINES), st.integers(0, 30))
def test_it_does_not_matter_where_a_block_ends(jobs, end):
    lines = "".join(f"{each}\n" for each in jobs).splitlines(keepends=True)
    blocks = filter(None, ["".join(lines[:end]), "".join(lines[end:])])
    assert cut(blocks, joins_runs=True) == cut(lines, joins_runs=False)


def test_a_line_that_is_cut_short_does_not_take_the_next_one():
    assert cut([f"12|PENDING\n{job('13', qos='4', submitted=1, started=2)}\n"], joins_runs=True) == (["13"], 1)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: f"{len(form.columns)} columns")
def test_each_form_gives_the_same_groups(form):
    values = {"%i": "7", "%C": "8", "%V": "100", "%Q": "5"}
    line = form.separator.join(values.get(column, column) for column in form.columns)
    [(job_id, _, _, _, qos, cpus, _, submitted, started, priority, _, _, reason, _)] = RowCutter(form, True).rows(
        f"{line}\n"
    )
    assert (job_id, qos, cpus, submitted, started, priority, reason) == ("7", "%q", "8", "100", "%S", "5", "%r")


def test_long_runs_of_equal_jobs_with_arrays_among_them(site):
    singles = [job(str(number), cpus=2) for number in range(2500)]
    site.jobs(job("1_[1-10]", cpus=2), *singles, job("2_[1-5]", cpus=2), job("3_[1-5]", cpus=2), *singles)
    assert figures(site.entries().shares("ops")["ops"], "WaitingJobs", "RequestedSlots") == (5020, 10040)


def test_an_unreadable_array_costs_only_a_warning_even_if_it_is_the_only_job(site):
    result = site.jobs(job("7_[1-5,...]")).run("ldif")
    assert result.status == 0
    assert "cannot read 1 line" in result.stderr
