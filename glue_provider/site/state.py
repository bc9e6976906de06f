"""The state of the last good run, on disk: a line with its format and checksum, then JSON."""

import contextlib
import errno
import hashlib
import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Optional

from glue_provider.common.files import OpenDirectory, open_regular
from glue_provider.runner.known_people import KnownPeople
from glue_provider.site import codec
from glue_provider.site.health import Health
from glue_provider.site.view import SiteView
from glue_provider.site.waits import History

# The JSON mirrors State and the classes in it. A new field goes last and has a default;
# any other change needs a new format number and a migration.
FORMAT = 2
MAX_BYTES = 64 << 20
_ABANDONED_SECONDS = 3600
_UNUSED_SECONDS = 90 * 86400  # for the state of a configuration that no longer runs
# state-359f07bac6172c87.json in format 1, and state-0a1b2c3d4e-5f60718293-a4b5c6d7e8.json now.
# The notes of `publish` have `published` as their first part.
_ANY_STATE = re.compile(r"state(-[0-9a-f]{16}|(-published|-[0-9a-f]{10})(-[0-9a-f]{10}){2})\.json")


@dataclass(frozen=True)
class State:
    backend: str
    view: SiteView
    memo: dict[str, str]
    history: History = field(default_factory=History)
    settings: Optional[Mapping[str, Any]] = None  # the configuration; format 1 did not keep it
    publisher: str = ""  # as in StateKey
    healths: tuple[Health, ...] = ()  # of the gateways
    people: KnownPeople = field(default_factory=KnownPeople)


class StateKey(NamedTuple):
    """Whose state it is. Each part is a `digest`, and together they make the file's name."""

    source: str  # the configuration file's path
    cluster: str  # the settings that decide which cluster answers
    publisher: str  # the gateway under whose name the entries went out


def digest(*facts: object) -> str:
    """Different for each user, since users do not share states."""
    return hashlib.sha256(json.dumps([os.geteuid(), *facts], sort_keys=True).encode()).hexdigest()[:10]


class StateFile:
    def __init__(self, folder: Path, key: StateKey, format_1_identity: str) -> None:
        self.key = key
        self.path = folder / _name(key)
        format_1_key = hashlib.sha256(f"{format_1_identity} {os.geteuid()}".encode()).hexdigest()[:16]
        self._format_1_path = folder / f"state-{format_1_key}.json"

    def candidates(self) -> Iterator[State]:
        """The states of this cluster, the most fitting first. Files that are damaged or foreign are left out."""
        own = _read(self.path, FORMAT)
        if own:
            yield own
        released = _read(self._format_1_path, 1)
        if released:
            yield State(released.backend, released.view, released.memo, publisher=self.key.publisher)
        # The configuration has been moved, or names another gateway.
        for pattern in (self.key._replace(source="*"), StateKey("*", self.key.cluster, "*")):
            yield from _newest_first([self.path.parent], pattern)

    def save(self, state: State) -> None:
        """Raises OSError. A reader sees the old file or the new one, whatever happens here."""
        body = codec.encode(state) + b"\n"
        content = _header(self.path, FORMAT, body) + body
        if len(content) > MAX_BYTES:
            raise OSError(errno.EFBIG, f"it would be larger than {MAX_BYTES >> 20} MB")
        with OpenDirectory(self.path.parent, create_mode=0o700) as directory:
            self._remove_abandoned(directory)
            directory.write(self.path.name, content, 0o600, temporary=f".state-{os.urandom(8).hex()}")

    def _remove_abandoned(self, directory: OpenDirectory) -> None:
        for name in directory.names():
            is_temporary = name.startswith(".state-")
            if is_temporary or (_ANY_STATE.fullmatch(name) and name != self.path.name):
                with contextlib.suppress(OSError):
                    age = abs(time.time() - directory.status(name).st_mtime)
                    if age > (_ABANDONED_SECONDS if is_temporary else _UNUSED_SECONDS):
                        directory.remove(name)


def latest_of_key(folders: Iterable[Path], key: StateKey) -> Optional[State]:
    return next(_newest_first(folders, key), None)


def latest_of_source(folders: Iterable[Path], source: str) -> Optional[State]:
    """The last state that a configuration file gave, whatever its settings were."""
    return latest_of_key(folders, StateKey(source, "*", "*"))


def _name(key: StateKey) -> str:
    return f"state-{'-'.join(key)}.json"


def _header(path: Path, version: int, body: bytes) -> bytes:
    header = {"format": version, "key": path.stem.removeprefix("state-"), "sha256": hashlib.sha256(body).hexdigest()}
    return json.dumps(header).encode() + b"\n"


def _newest_first(folders: Iterable[Path], key: StateKey) -> Iterator[State]:
    written = {}
    for folder in folders:
        with contextlib.suppress(OSError):  # the directory cannot be read, or a file has just been removed
            for path in folder.glob(_name(key)):
                written[path] = path.lstat().st_mtime
    states = (_read(path, FORMAT) for path in sorted(written, key=written.__getitem__, reverse=True))
    return filter(None, states)


def _read(path: Path, version: int) -> Optional[State]:
    """Another account may control the directory, so only a regular file of our own will do, and no link."""
    try:
        with open_regular(path, os.O_NOFOLLOW) as file:
            facts = os.fstat(file.fileno())
            if facts.st_uid != os.geteuid() or facts.st_size > MAX_BYTES:
                return None
            header, newline, body = file.read(facts.st_size).partition(b"\n")
        return codec.decode(State, body) if header + newline == _header(path, version, body) else None
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None
