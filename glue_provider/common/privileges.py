"""Which accounts can change a file, and how root works with no more than such an account's rights."""

import contextlib
import os
import pwd
import stat
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.common.files import MAX_LINKS, others_can_write, shared_write_bits

_NOBODY = 65534


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]

    @classmethod
    def named(cls, name: str) -> Optional["Account"]:
        try:
            entry = pwd.getpwnam(name)
        except (KeyError, ValueError):
            return None
        return cls(name, entry.pw_uid, entry.pw_gid, os.getgrouplist(name, entry.pw_gid))

    @classmethod
    def numbered(cls, uid: int) -> "Account":
        with contextlib.suppress(KeyError):
            account = cls.named(pwd.getpwuid(uid).pw_name)
            if account:
                return account
        return cls(str(uid), uid, _NOBODY, [])

    def can_change(self, path: Path) -> bool:
        """Whether it can write the file, or make the path lead somewhere else."""
        return any(map(self._can_write, _on_the_way(path)))

    def _can_write(self, status: os.stat_result) -> bool:
        bits = shared_write_bits(status)
        by_group = bits & stat.S_IWGRP and status.st_gid in self.groups
        return bool(status.st_uid == self.uid or by_group or bits & stat.S_IWOTH)


def only_root_can_change(path: Path) -> bool:
    return not any(map(others_can_write, _on_the_way(path)))


def owner_of(path: Path) -> Optional[Account]:
    """None for root. Raises OSError."""
    uid = path.stat().st_uid
    return Account.numbered(uid) if uid else None


def other_owner(path: Path) -> Account:
    """For a path that others can change: the first owner on the way who is not root, or else `nobody`."""
    owners = (status.st_uid for status in _on_the_way(path) if status.st_uid != 0)
    return Account.numbered(next(owners, _NOBODY))


@contextlib.contextmanager
def acting_as(account: Optional[Account]) -> Iterator[None]:
    """Give up root's rights for a while. A program that is started meanwhile can never get them back.

    The working directory is / meanwhile. Nothing happens if we are not root, or if there is no account.
    """
    if account is None or account.uid == 0 or os.geteuid() != 0:
        yield
        return
    with contextlib.ExitStack() as undo:
        directory = os.open(".", os.O_PATH)
        undo.callback(os.close, directory)
        undo.callback(os.fchdir, directory)
        os.chdir("/")
        undo.callback(os.setgroups, os.getgroups())
        os.setgroups(account.groups)
        undo.callback(os.setresgid, *os.getresgid())
        os.setresgid(account.gid, account.gid, account.gid)
        undo.callback(os.setresuid, *os.getresuid())
        os.setresuid(account.uid, account.uid, 0)  # exec() overwrites the last one, the saved ID, with the second
        yield


def become(account: Account) -> None:
    """Give up root's rights for the rest of this process."""
    os.setgroups(account.groups)
    os.setgid(account.gid)
    os.setuid(account.uid)


def _on_the_way(path: Path) -> Iterator[os.stat_result]:
    """Each directory and link through which the path leads, and then the file, as far as they exist."""
    names = deque(path.absolute().parts)
    current, links = Path("/"), 0
    with contextlib.suppress(OSError, ValueError):
        while names and links <= MAX_LINKS:
            step = current / names.popleft()
            status = step.lstat()
            yield status
            if stat.S_ISLNK(status.st_mode):
                links += 1
                names.extendleft(reversed(step.readlink().parts))
            else:
                current = step
