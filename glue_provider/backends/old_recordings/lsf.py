"""Older recordings of LSF. The earliest lack some of the commands that we run, and the options of others."""

from collections.abc import Callable, Iterable, Iterator

from glue_provider.common.errors import SchedulerError
from glue_provider.runner import Output
from glue_provider.runner.replay import Answer, Replay


def convert(replay: Replay) -> None:
    if replay.format == 1:
        _convert_format_1(replay)
    # What the waiting jobs ask for is unknown, and so is what they would reserve.
    if not _has(replay, "bjobs -u all -UF"):
        _answer_if_missing(replay, "bjobs -u all -UF", "No unfinished job found\n")
        _answer_if_missing(replay, "bjobs -u all -A -w", "No unfinished job found\n")


def _convert_format_1(replay: Replay) -> None:
    # Without -X, a condensed group is one row, which cannot be read. Without -w, no limit on waiting jobs is shown.
    _use_plain_form(replay, "bhosts -w -X", "bhosts -w")
    _use_plain_form(replay, "busers -w all", "busers all")
    # The first count of the slots stands for the second.
    _derive(replay, "bqueues -w", "bqueues -l", _slot_counts)
    # No group is known to divide its share.
    _derive(replay, "bugroup -l", "bugroup -r -w", _groups_without_shares)
    # Each waiting job has no reason, which means that it is unknown.
    _answer_if_missing(replay, "bjobs -u all -p -w", "No pending job found\n")
    # Who shares a resource matters only if a queue reserves it and `bhosts -l` shows its amount.
    if not _has(replay, "bhosts -l") or not _reserves_resources(replay):
        _answer_if_missing(replay, "bhosts -s", "No shared resource\n")
    _derive(replay, "bhosts -l", "bhosts -w", _hosts_without_loads)


def _has(replay: Replay, command: str) -> bool:
    return tuple(command.split()) in replay.answers


def _use_plain_form(replay: Replay, command: str, plain: str) -> None:
    """If `command` was not run, or was refused."""
    answer = replay.answers.get(tuple(command.split()))
    if _has(replay, plain) and (answer is None or answer.status):
        replay.answers[tuple(command.split())] = replay.answers[tuple(plain.split())]


def _derive(replay: Replay, command: str, source: str, change: Callable[[Output], Iterable[str]]) -> None:
    if _has(replay, source) and not _has(replay, command):
        replay.convert(source.split(), command.split(), change)


def _answer_if_missing(replay: Replay, command: str, text: str) -> None:
    replay.answers.setdefault(tuple(command.split()), Answer(lambda: iter([text.encode()]), "", 0))


def _reserves_resources(replay: Replay) -> bool:
    try:
        return "rusage" in replay.start("bqueues", "-l").text()
    except SchedulerError:  # the replay is an outage, which the backend reports
        return False


def _slot_counts(output: Output) -> Iterator[str]:
    from glue_provider.backends.lsf.queues.definitions import read_queues  # a run loads one scheduler's code only

    yield "QUEUE_NAME NJOBS PEND\n"
    for queue in read_queues(output):
        if queue.use:
            yield f"{queue.name} {queue.use.started + queue.use.pending} {queue.use.pending}\n"


def _hosts_without_loads(output: Output) -> Iterator[str]:
    """The loads then come from `lsload`."""
    return (f"HOST {name}\n" for name in _names(output))


def _groups_without_shares(output: Output) -> Iterator[str]:
    return (f"GROUP_NAME: {name}\n" for name in _names(output))


def _names(output: Output) -> list[str]:
    """The first word of each row below the header."""
    return [line.split()[0] for line in output.lines() if line.strip()][1:]
