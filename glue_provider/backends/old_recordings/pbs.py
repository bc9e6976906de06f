"""Older recordings of PBS. They lack the times at which jobs and nodes last changed, so no estimate is up to date."""

from glue_provider.backends.pbs.commands import programs
from glue_provider.backends.pbs.settings.product import product_of
from glue_provider.backends.pbs.settings.setup import read_server
from glue_provider.common.errors import SchedulerError
from glue_provider.runner.replay import Replay

# The second was run only if qstat refused the first or the third.
_JOB_COMMANDS = [("qstat", "-f", "-w", "-t"), ("qstat", "-f", "-t"), ("qstat", "-f", "-1", "-t")]
_REFUSED = 2  # qstat's exit status


def convert(replay: Replay) -> None:
    if replay.format == 1:
        _drop_other_uses_of_qmgr(replay)
        _use_the_job_listing_that_was_accepted(replay)


def _drop_other_uses_of_qmgr(replay: Replay) -> None:
    """A recording without our two questions to qmgr is like a site without qmgr."""
    for argv in list(replay.answers):
        if argv[0] == "qmgr" and argv not in (programs.SCHEDULERS, programs.RESOURCE_DEFINITIONS):
            del replay.answers[argv]


def _use_the_job_listing_that_was_accepted(replay: Replay) -> None:
    try:
        product = product_of(replay.start(*programs.SERVER).parse(read_server))
    except SchedulerError:  # the backend will report it
        return
    wanted = programs.job_command(product)
    recorded = [replay.answers[argv] for argv in (wanted, *_JOB_COMMANDS) if argv in replay.answers]
    accepted = [answer for answer in recorded if answer.status != _REFUSED]
    if accepted:
        replay.answers[wanted] = accepted[0]
