"""Reading and writing in places that another account may control. All functions raise OSError."""

import contextlib
import errno
import os
import stat
from collections import deque
from pathlib import Path
from typing import IO, Optional, Union

MAX_LINKS = 40  # in one path, as in Linux


def open_regular(path: Union[str, Path], flags: int = 0, dir_fd: Optional[int] = None) -> IO[bytes]:
    """Open a file for reading, unless it is a device or a pipe, which could be endless or never answer."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | flags, dir_fd=dir_fd)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "it is not a regular file", str(path))
    return open(descriptor, "rb")


def read_regular(path: Path, max_bytes: int) -> bytes:
    with open_regular(path) as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise OSError(errno.EFBIG, f"it is larger than {max_bytes >> 20} MB", str(path))
    return content


class OpenDirectory:
    """A directory that is held by its descriptor, so that nobody can put another one in its place.

    No link in it is followed. On the way to it, root follows only those links that nobody else can have placed.
    """

    def __init__(self, path: Path, create_mode: Optional[int] = None) -> None:
        """With `create_mode`, a missing directory is created with that mode, and its parents with the usual one."""
        self.path = path
        self.descriptor = _open_directory(path, create_mode)

    def __enter__(self) -> "OpenDirectory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self.descriptor)

    def names(self) -> list[str]:
        return sorted(os.listdir(self.descriptor))

    def status(self, name: str = ".") -> os.stat_result:
        return os.stat(name, dir_fd=self.descriptor, follow_symlinks=False)

    def open(self, name: str) -> IO[bytes]:
        return open_regular(name, os.O_NOFOLLOW, self.descriptor)

    def has(self, name: str, content: bytes, mode: int) -> bool:
        """Whether the file is as `write` would leave it."""
        with contextlib.suppress(OSError), self.open(name) as file:
            return stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode and file.read(len(content) + 1) == content
        return False

    def create(self, name: str, mode: int) -> IO[bytes]:
        """A new file, for writing and reading. Whatever had that name is removed."""
        self.remove(name)
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.descriptor)
        os.fchmod(descriptor, mode)
        return open(descriptor, "r+b")

    def write(self, name: str, content: bytes, mode: int, temporary: str) -> None:
        """A reader sees the old file or the new one, whatever happens here."""
        try:
            with self.create(temporary, mode) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, name, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
        except BaseException:
            with contextlib.suppress(OSError):
                self.remove(temporary)
            raise

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self.descriptor)


def others_can_write(status: os.stat_result) -> bool:
    """Whether anyone but root can change this file, or replace what is in this directory."""
    return status.st_uid != 0 or bool(shared_write_bits(status))


def shared_write_bits(status: os.stat_result) -> int:
    """The write permissions of the group and of others. They mean nothing on a link, and little on /tmp."""
    is_sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    if is_sticky or stat.S_ISLNK(status.st_mode):
        return 0
    return status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _open_directory(path: Path, create_mode: Optional[int]) -> int:
    names = deque(path.parts)
    links = 0
    with contextlib.ExitStack() as opened:

        def enter(name: str, parent: Optional[int]) -> int:
            descriptor = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            opened.callback(os.close, descriptor)
            return descriptor

        current = enter(path.anchor or ".", None)
        while names:
            name = names.popleft()
            if create_mode is not None:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, 0o777 if names else create_mode, dir_fd=current)
            try:
                current = enter(name, current)
            except NotADirectoryError:
                links += 1
                if links > MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP)) from None
                names.extendleft(reversed(_link_target(name, current).parts))
        return os.open(".", os.O_RDONLY, dir_fd=current)


def _link_target(name: str, parent: int) -> Path:
    link = os.stat(name, dir_fd=parent, follow_symlinks=False)
    if not stat.S_ISLNK(link.st_mode):
        raise NotADirectoryError(errno.ENOTDIR, f"'{name}' is not a directory")
    if os.geteuid() == 0 and (others_can_write(link) or others_can_write(os.fstat(parent))):
        raise OSError(errno.ELOOP, f"'{name}' is a link that another account can change, so root does not follow it")
    return Path(os.readlink(name, dir_fd=parent))
