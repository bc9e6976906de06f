"""A state on disk: a line with its format and checksum, then JSON."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Optional

from glue_provider.state import codec
from glue_provider.state.contents import StoredState
from glue_provider.state.files import modification_times, read_own_file, remove_unused_files, write_own_file
from glue_provider.state.keys import StateKey
from glue_provider.state.layout import FORMAT


def read_state(path: Path) -> Optional[StoredState]:
    """None also for a file that is damaged, is another user's, or has fields that only a later release knows."""
    header, _, body = (read_own_file(path) or b"").partition(b"\n")
    checksum = hashlib.sha256(body).hexdigest()
    if header not in (_header(path, number, checksum) for number in range(1, FORMAT + 1)):
        return None
    try:
        return codec.decode(StoredState, body)
    except (ValueError, TypeError, LookupError, AttributeError):
        return None


def write_state(path: Path, state: StoredState) -> None:
    """Raises OSError."""
    body = codec.encode(state) + b"\n"
    remove_unused_files(path.parent, keep=path)
    write_own_file(path, _header(path, FORMAT, hashlib.sha256(body).hexdigest()) + b"\n" + body, create_folder=True)


def newest_first(folders: Iterable[Path], key: StateKey) -> Iterator[StoredState]:
    """The states that match a key, in which parts can be ANY."""
    times: dict[Path, float] = {}
    for folder in folders:
        times.update(modification_times(folder, key.file_name))
    return filter(None, map(read_state, sorted(times, key=lambda path: times[path], reverse=True)))


def newest(folders: Iterable[Path], key: StateKey) -> Optional[StoredState]:
    return next(newest_first(folders, key), None)


def _header(path: Path, format_number: int, checksum: str) -> bytes:
    key = path.stem.removeprefix("state-")
    return json.dumps({"format": format_number, "key": key, "sha256": checksum}).encode()
