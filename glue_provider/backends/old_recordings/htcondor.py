"""Recordings of HTCondor in the formats 1 and 2."""

from collections.abc import Iterator
from functools import partial

from glue_provider.backends.htcondor.commands import queries
from glue_provider.runner import Output
from glue_provider.runner.replay import Answer, Replay

# By an option that only this command has. Without the ID of a job, the matcher is not asked about it.
_NEW_COLUMNS = {
    "-any": queries.CYCLE_COLUMNS,
    "-stream-results": queries.IDLE_JOB_COLUMNS,
    "-factory": queries.REFILL_COLUMNS,
}
_EMPTY = Answer(lambda: iter(()), stderr="", status=0)


def convert(replay: Replay) -> None:
    # They have no ads. So there is no usual job, and no free slots where START depends on the job.
    for name in (queries.USUAL_JOBS, queries.REFERENCE_MATCHES):
        replay.answers.setdefault((name,), _EMPTY)
    if replay.format == 1:
        # Some lack the number of jobs on each schedd. No published figure comes from it, so the answer is left empty.
        replay.answers.setdefault(queries.JOB_COUNTS.argv, _EMPTY)
    for argv in list(replay.answers):
        for option, columns in _NEW_COLUMNS.items():
            if option in argv:
                replay.convert(argv, (*argv, *columns.values()), partial(_with_undefined_cells, len(columns)))


def _with_undefined_cells(number: int, output: Output) -> Iterator[str]:
    ending = "\tundefined" * number + "\n"
    for block in output.blocks():
        yield "".join(line + (ending if "\t" in line else "\n") for line in block[:-1].split("\n"))
