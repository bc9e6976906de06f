"""Reading, writing and removing the files in a state_dir. Another account may control that directory."""

import contextlib
import errno
import fnmatch
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Optional, TypeVar

from glue_provider.common.files import OpenDirectory
from glue_provider.runner.deadline import Deadline, TimedOut

T = TypeVar("T")

MAX_BYTES = 64 << 20

_TEMPORARY_PREFIX = ".state-"
_TEMPORARY_SECONDS = 3600  # an older temporary file is from a run that was killed
_UNUSED_SECONDS = 90 * 86400  # an older state is from a configuration that no longer runs
# state-0a1b2c3d4e-5f60718293-a4b5c6d7e8.json, or state-359f07bac6172c87.json in format 1.
# A footprint has `published` as its first part.
_STATE_OR_FOOTPRINT = re.compile(r"state(-[0-9a-f]{16}|(-published|-[0-9a-f]{10})(-[0-9a-f]{10}){2})\.json")


def read_own_file(path: Path) -> Optional[bytes]:
    """None unless it is a regular file of this user, and no link."""
    with contextlib.suppress(OSError), OpenDirectory(path.parent) as directory, directory.open(path.name) as file:
        status = os.fstat(file.fileno())
        if status.st_uid == os.geteuid() and status.st_size <= MAX_BYTES:
            return file.read(status.st_size)
    return None


def write_own_file(path: Path, content: bytes, create_folder: bool) -> None:
    """Raises OSError. A reader sees the old file or the new one, whatever happens here."""
    if len(content) > MAX_BYTES:
        raise OSError(errno.EFBIG, f"it would be larger than {MAX_BYTES >> 20} MB")
    with OpenDirectory(path.parent, create_mode=0o700 if create_folder else None) as directory:
        directory.write(path.name, content, 0o600, temporary=_TEMPORARY_PREFIX + os.urandom(8).hex())


def modification_times(folder: Path, pattern: str) -> dict[Path, float]:
    """Of the files whose names match a shell pattern. A directory that cannot be read has none."""
    times = {}
    with contextlib.suppress(OSError), OpenDirectory(folder) as directory:
        for name in fnmatch.filter(directory.names(), pattern):
            with contextlib.suppress(OSError):  # another run has just removed it
                times[folder / name] = directory.status(name).st_mtime
    return times


def remove_unused_files(folder: Path, keep: Path) -> None:
    for path, modified in modification_times(folder, "*state-*").items():
        if path != keep and _is_unused(path.name, age=abs(time.time() - modified)):
            with contextlib.suppress(OSError), OpenDirectory(folder) as directory:
                directory.remove(path.name)


def unless_it_hangs(work: Callable[[], T], deadline: Deadline) -> Optional[T]:
    """A state_dir can be on a network file system that does not answer."""
    try:
        return deadline.for_optional_step().run("reading the state", work)
    except TimedOut:
        return None


def _is_unused(name: str, age: float) -> bool:
    if name.startswith(_TEMPORARY_PREFIX):
        return age > _TEMPORARY_SECONDS
    return bool(_STATE_OR_FOOTPRINT.fullmatch(name)) and age > _UNUSED_SECONDS
