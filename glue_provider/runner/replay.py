"""Answering from a recording: a directory with commands.json and a file for each command's stdout."""

import json
import logging
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import IO, Any, NamedTuple, Optional

from glue_provider.common.errors import UsageError
from glue_provider.common.files import open_regular, read_regular
from glue_provider.runner.base import CHUNK_BYTES, CommandFailed, Derivation, Output, Runner
from glue_provider.runner.people import People

_log = logging.getLogger(__name__)

MANIFEST = "commands.json"
FORMAT = 3
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"
_MAX_MANIFEST_BYTES = 64 << 20


class Answer(NamedTuple):
    stdout: Callable[[], Iterator[bytes]]
    stderr: str
    status: Optional[int]  # None: the command did not run to its end, and `stderr` says why


class Replay(Runner):
    def __init__(self, folder: Path) -> None:
        try:
            manifest = json.loads(read_regular(folder / MANIFEST, _MAX_MANIFEST_BYTES))
            self.format = manifest.get("format", 1)
            if self.format > FORMAT:
                raise UsageError(f"{folder} was recorded by a newer glue-provider; upgrade to replay it")
            self.scheduler = str(manifest["scheduler"])
            self.now = datetime.strptime(manifest["recorded_at"], TIME_FORMAT).timestamp()
            self.people = People(manifest.get("user", "the recording account"), manifest.get("people"))
            self.secret = str(manifest.get("secret", ""))
            self._zone = timezone(timedelta(seconds=manifest.get("utc_offset", 0)))
            # Of a command recorded twice, the run with settings of its own is the one that we would make.
            commands = sorted(manifest["commands"], key=lambda command: _fidelity(command.get("env", {})))
            self.answers = {tuple(command["argv"]): _answer(folder, command) for command in commands}
        except OSError as error:
            raise UsageError(
                f"cannot replay {error.filename}: {error.strerror}; make a recording with `glue-provider record DIR`"
            ) from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{folder / MANIFEST} is damaged ({error!r}); record it again") from error

    def start(self, *argv: str, optional: bool = False) -> Output:
        return RecordedOutput(argv, self.answers.get(argv))

    def derive(self, name: str, work: Derivation) -> Output:
        return self.start(name)

    def is_installed(self, program: str) -> bool:
        return any(argv[0] == program for argv in self.answers)

    def convert(self, old: Sequence[str], new: Sequence[str], change: Callable[[Output], Iterable[str]]) -> None:
        """Answer the command `new` with the text that `change` makes of the answer to `old`. A failure stays one."""
        answer = self.answers[tuple(old)]

        def changed() -> Iterator[bytes]:
            return map(str.encode, change(RecordedOutput(old, answer)))

        self.answers[tuple(new)] = answer._replace(stdout=changed) if answer.status == 0 else answer

    @property
    def zone(self) -> tzinfo:
        return self._zone


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def _answer(folder: Path, command: dict[str, Any]) -> Answer:
    stdout = folder / Path(command["stdout"]).name
    return Answer(lambda: chunks_of(open_regular(stdout)), str(command["stderr"]), command["exit"])


def _fidelity(environment: dict[str, str]) -> int:
    """Runs that print epoch times rank first, then plain runs, then runs under other settings."""
    if "%s" in environment.values():
        return 2
    return 0 if environment else 1


class RecordedOutput(Output):
    def __init__(self, argv: Sequence[str], answer: Optional[Answer]) -> None:
        super().__init__(argv)
        self._answer = answer

    def chunks(self) -> Iterator[bytes]:
        if self._answer is None:
            raise CommandFailed(f"the recording does not contain {self.name}", None)
        if self._answer.status is None:
            raise CommandFailed(self._answer.stderr, None)
        started = time.monotonic()
        try:
            yield from self._answer.stdout()
        except OSError as error:
            raise CommandFailed(f"cannot read {error.filename}: {error.strerror}", None) from error
        self.status, self.stderr = self._answer.status, self._answer.stderr
        _log.info("replayed %s: %.3f s, exit status %s", shlex.join(self.argv), time.monotonic() - started, self.status)
