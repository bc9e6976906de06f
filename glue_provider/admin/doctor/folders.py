"""Checks on the scheduler's spool and state directories. They can contain millions of files, so we see a sample."""

import contextlib
import fnmatch
import glob
import grp
import os
import pwd
import stat
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from glue_provider.admin.doctor.facts import Facts
from glue_provider.admin.doctor.verdicts import Unavailable, Verdict, failed, ok, skipped, warning, worst
from glue_provider.backends.shared.installation import Folder
from glue_provider.common.text import counted

_FOLDERS_PER_PATTERN = 20
_NAMES_PER_FOLDER = 2000
_SCRIPTS_PER_PATTERN = 5000
# A disk is nearly full if it has less than this share left, and also less than the number.
_SHORT_SHARE, _SHORT_MB, _SHORT_INODES = 0.1, 5 << 10, 100_000


class _Script(NamedTuple):
    path: str
    exposure: str  # what other users can do with it: write, read, or nothing


def _present(facts: Facts) -> list[tuple[str, Folder]]:
    if facts.replay:
        raise Unavailable("the directories of a recorded scheduler are on another machine")
    found = [
        (path, folder)
        for folder in facts.installation.folders
        if os.path.isabs(folder.pattern)
        for path in islice(glob.iglob(glob.escape(folder.pattern).replace("[*]", "*")), _FOLDERS_PER_PATTERN)
        if os.path.isdir(path)
    ]
    if not found:
        raise Unavailable("the scheduler has no directory on this machine")
    return found


def noexec(facts: Facts) -> Verdict:
    paths = [path for path, folder in _present(facts) if folder.runs_scripts]
    for path in paths:
        if os.statvfs(path).f_flag & os.ST_NOEXEC:
            return failed(f"{path} is mounted noexec, so every job script fails to start", "mount it without noexec")
    return ok(f"scripts can run from {', '.join(paths)}") if paths else skipped("no job script runs on this machine")


def space(facts: Facts) -> Verdict:
    verdicts = []
    for path, _ in _present(facts):
        disk = os.statvfs(path)
        free_mb, total_mb = (blocks * disk.f_frsize >> 20 for blocks in (disk.f_bavail, disk.f_blocks))
        verdicts.append(_supply(path, "MB of space", free_mb, total_mb, _SHORT_MB))
        verdicts.append(_supply(path, "inodes", disk.f_favail, disk.f_files, _SHORT_INODES))
    return worst(verdicts)


def _supply(path: str, unit: str, left: int, total: int, little: int) -> Verdict:
    if left >= min(total * _SHORT_SHARE, little):
        return ok("the scheduler's directories have enough space and inodes")
    remedy = "free some; a scheduler that cannot write its state refuses jobs, or stops"
    message = f"{path} has {left:,} of {total:,} {unit} left"
    return warning(message, remedy) if left else failed(message, remedy)


def job_scripts(facts: Facts) -> Verdict:
    folders = [(path, folder) for path, folder in _present(facts) if folder.scripts]
    scripts = [
        script
        for path, folder in folders
        for pattern in folder.scripts
        for script in islice(_scripts(path, pattern.split("/")), _SCRIPTS_PER_PATTERN)
    ]
    writable = [script for script in scripts if script.exposure == "write"]
    exposed = writable + [script for script in scripts if script.exposure == "read"]
    if exposed:
        first = exposed[0]
        message = f"other users can {first.exposure} {first.path}, one of {counted(len(exposed), 'unprotected file')}"
        remedy = "run `chmod go-rwx` on them, and check the daemon's umask; job scripts can contain tokens"
        return failed(message, remedy) if writable else warning(message, remedy)
    if not any(os.access(path, os.R_OK) for path, _ in folders):
        return skipped("this user cannot read the directories with the job scripts")
    return ok(f"other users cannot read or change the {counted(len(scripts), 'stored job file')} seen")


def _scripts(path: str, parts: Sequence[str], reachable: bool = True, replaceable: bool = False) -> Iterator[_Script]:
    """The flags say whether other users can get as far as `path`, and can write a directory on the way."""
    with contextlib.suppress(OSError):  # jobs end while we look
        status = os.stat(path)
        rights = _rights_of_others(status) if reachable else 0
        if not parts:
            if stat.S_ISREG(status.st_mode):
                yield _Script(path, _exposure(rights, replaceable))
            return
        can_enter = bool(rights & os.X_OK)
        replaceable |= can_enter and bool(rights & os.W_OK) and not status.st_mode & stat.S_ISVTX
        with os.scandir(path) as entries:
            names = fnmatch.filter((entry.name for entry in islice(entries, _NAMES_PER_FOLDER)), parts[0])
        for name in names:
            yield from _scripts(os.path.join(path, name), parts[1:], can_enter, replaceable)


def _rights_of_others(status: os.stat_result) -> int:
    """What someone other than the owner can do, as bits such as os.R_OK."""
    of_everyone, of_group = status.st_mode & stat.S_IRWXO, (status.st_mode & stat.S_IRWXG) >> 3
    if of_group and _group_has_others(status.st_uid, status.st_gid):
        return of_everyone | of_group
    return of_everyone


def _exposure(rights: int, replaceable: bool) -> str:
    if replaceable or rights & os.W_OK:
        return "write"
    return "read" if rights & os.R_OK else ""


@cache
def _group_has_others(uid: int, gid: int) -> bool:
    """Not root's group, and not the owner's private one."""
    try:
        return gid != 0 and grp.getgrgid(gid).gr_name != pwd.getpwuid(uid).pw_name
    except KeyError:
        return True
