"""Saving a scheduler's answers while they are read."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import Any

from glue_provider.common.errors import SchedulerError
from glue_provider.common.files import OpenDirectory
from glue_provider.common.free_text import without_values
from glue_provider.runner.base import Derivation, Keeper, Output, Runner
from glue_provider.runner.replay import FORMAT, MANIFEST, Answer, RecordedOutput, chunks_of

_PRIVATE = 0o600


class UnknownCommand(ValueError):
    """A Keeper raises this rather than let an answer through."""

    def __init__(self) -> None:
        super().__init__("we do not know which part of it is safe to record")


class Recorder(Runner):
    """Writes each answer to `folder` and serves it from there, so what was read is what will replay."""

    def __init__(self, source: Runner, folder: Path, scheduler: str, keeper: Keeper) -> None:
        self.now, self.people, self.secret = source.now, source.people, source.secret
        self._source = source
        self._directory = OpenDirectory(folder)
        self._user = ""
        self._scheduler = scheduler
        self._keeper = keeper
        self._commands: list[dict[str, Any]] = []

    def start(self, *argv: str, optional: bool = False) -> Output:
        self._user = self.people.me  # a look-up can hang, and close() runs after the deadline
        live = self._source.start(*argv, optional=optional)
        return _SavedOutput(argv, lambda: self._save(live))

    def derive(self, name: str, work: Derivation) -> Output:
        live = self._source.derive(name, work)
        return _SavedOutput(live.argv, lambda: self._save(live))

    def is_installed(self, program: str) -> bool:
        return self._source.is_installed(program)

    @property
    def zone(self) -> tzinfo:
        return self._source.zone

    def _save(self, live: Output) -> Answer:
        stem = re.sub(r"\W+", "-", live.name).strip("-")[:60]
        name = f"{len(self._commands) + 1:02}-{stem}.out"
        problem = ""
        with self._directory.create(name, _PRIVATE) as file:
            try:
                live.parse(lambda output: file.writelines(map(str.encode, self._keeper(output))))
            except SchedulerError as error:
                problem = "" if live.status else f"{error}"
        stderr = problem or without_values(live.stderr)
        answer = Answer(lambda: chunks_of(self._directory.open(name)), stderr, None if problem else live.status)
        self._commands.append({"argv": live.argv, "stdout": name, "stderr": answer.stderr, "exit": answer.status})
        return answer

    def close(self) -> None:
        self._source.close()
        offset = datetime.fromtimestamp(self.now, self.zone).utcoffset()
        manifest = {
            "format": FORMAT,
            "scheduler": self._scheduler,
            "recorded_at": f"{datetime.fromtimestamp(self.now, timezone.utc):%Y-%m-%dT%H:%M:%SZ}",
            "utc_offset": offset.total_seconds() if offset else 0,
            "user": self._user,
            "secret": self.secret,
            "people": self.people.for_recording(),
            "commands": self._commands,
        }
        with self._directory, self._directory.create(MANIFEST, _PRIVATE) as file:
            file.write(json.dumps(manifest, indent=1).encode() + b"\n")


class _SavedOutput(RecordedOutput):
    def __init__(self, argv: Sequence[str], save: Callable[[], Answer]) -> None:
        super().__init__(argv, None)
        self._save = save

    def chunks(self) -> Iterator[bytes]:
        self._answer = self._save()
        return super().chunks()
