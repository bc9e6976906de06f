"""Reading the answer of `squeue`."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.slurm import scontrol
from glue_provider.backends.slurm.job_forms import forms
from glue_provider.backends.slurm.job_owners import PersonalUse
from glue_provider.backends.slurm.job_rows import RowCutter
from glue_provider.backends.slurm.listing import Allocation, Listing, Wanted
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import JobTally, Throttle
from glue_provider.runner import Output, Runner


class Jobs(NamedTuple):
    tallies: tuple[JobTally, ...]
    throttles: tuple[Throttle, ...]
    allocations: Optional[dict[Allocation, int]]  # with their number; None if not asked for or not listed
    people: Optional[Sequence[PersonalUse]]  # None if the tallies have every job's own owner
    notices: tuple[Notice, ...]


def read_jobs(output: Output, runner: Runner, wanted: Wanted) -> Jobs:
    form = next(each for each in forms(runner.secret, details=False) if each.argv == output.argv)
    cutter = RowCutter(form, joins_runs=not wanted.details)  # a report needs each task's ID
    listing = Listing(form, runner, wanted, cutter.note_odd)
    for block in output.blocks():
        listing.add(cutter.rows(block))
    cutter.finish()

    tallies = listing.counters.results()
    notices = []
    if cutter.odd_lines:
        if not tallies and not cutter.saw_job_start:
            raise ValueError(f"{excerpt(cutter.example)} is not a job")
        notices.append(scontrol.odd_rows("line", cutter.odd_lines, f"squeue printed {excerpt(cutter.example)}"))
    for state, job in listing.unknown_states.items():
        message = f"job {excerpt(job)} has the unknown state {excerpt(state)}; such jobs are left out of the counts"
        notices.append(Notice("odd-row", message, "a newer glue-provider may know this state"))
    people = listing.personal_use() if listing.is_folded else None
    return Jobs(tallies, listing.throttles.results(), listing.allocations, people, tuple(notices))
