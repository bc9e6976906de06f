"""Listing users and groups through the C library.

pwd.getpwall() would keep all other threads waiting while it hangs, and with them the deadline. ctypes does not.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

_LIBC = ctypes.CDLL(None)
_ONE_LISTING_AT_A_TIME = threading.Lock()  # the C library has one place in the list for all threads


class _User(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("password", ctypes.c_char_p),
        ("uid", ctypes.c_uint32),
        ("gid", ctypes.c_uint32),
    )


class _Group(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("password", ctypes.c_char_p), ("gid", ctypes.c_uint32))


_LIBC.getpwent.restype = ctypes.POINTER(_User)
_LIBC.getgrent.restype = ctypes.POINTER(_Group)


def all_users() -> list[tuple[str, int]]:
    return _names_and_group_ids(_LIBC.setpwent, _LIBC.getpwent, _LIBC.endpwent)


def all_groups() -> list[tuple[str, int]]:
    return _names_and_group_ids(_LIBC.setgrent, _LIBC.getgrent, _LIBC.endgrent)


def _names_and_group_ids(
    start: Callable[[], object], next_entry: Callable[[], Any], end: Callable[[], object]
) -> list[tuple[str, int]]:
    found = []
    with _ONE_LISTING_AT_A_TIME:
        start()
        while pointer := next_entry():
            entry = pointer.contents
            found.append((os.fsdecode(entry.name), entry.gid))
        end()
    return found
