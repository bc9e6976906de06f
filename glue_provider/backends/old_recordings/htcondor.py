"""Format 1 recordings of HTCondor."""

from glue_provider.backends.htcondor.commands import queries
from glue_provider.runner.replay import Answer, Replay


def convert(replay: Replay) -> None:
    # Some lack the number of jobs on each schedd. No published figure comes from it, so the answer is left empty.
    replay.answers.setdefault(queries.JOB_COUNTS.argv, Answer(lambda: iter(()), stderr="", status=0))
