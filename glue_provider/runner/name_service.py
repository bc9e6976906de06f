"""The system's user and group databases.

Each look-up reads /etc/passwd from its start, so asking for thousands of users is slow. Listing them all is quick.
"""

import grp
import pwd
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Generic, Optional, TypeVar

K = TypeVar("K")
V = TypeVar("V")

NSSWITCH = Path("/etc/nsswitch.conf")
MOST_SINGLE_LOOK_UPS = 20  # about as costly as one listing

_LIST_EVERYTHING = {"files", "systemd", "altfiles", "extrausers", "db", "cache"}
# sssd lists nothing, or its own copy. `compat` is the files, and can go on to NIS or to the services of a line such as
# `passwd_compat`. Any other service could fetch a whole university's directory.
_LIST_QUICKLY = _LIST_EVERYTHING | {"sss", "compat"}


class Database(Generic[K, V]):
    def __init__(self, name: str, look_up: Callable[[K], V], entries: Callable[[], Iterable[tuple[K, V]]]) -> None:
        self._name = name
        self._look_up = look_up
        self._entries = entries
        self._single_look_ups = 0

    def get(self, key: K) -> Optional[V]:
        if self._single_look_ups >= MOST_SINGLE_LOOK_UPS and self._is_quick_to_list:
            found = self.listing.get(key)
            if found is not None or self._lists_everything:
                return found
        self._single_look_ups += 1
        try:
            return self._look_up(key)
        except (KeyError, ValueError):
            return None

    @cached_property
    def listing(self) -> dict[K, V]:
        """A directory service can keep its entries out of it. Of two with one key, the first counts."""
        found: dict[K, V] = {}
        for key, value in self._entries():
            found.setdefault(key, value)
        return found

    @cached_property
    def _is_quick_to_list(self) -> bool:
        return self._services <= _LIST_QUICKLY

    @cached_property
    def _lists_everything(self) -> bool:
        return bool(self._services) and self._services <= _LIST_EVERYTHING

    @cached_property
    def _services(self) -> set[str]:
        """From `passwd: files [NOTFOUND=continue] sss  # a comment`. Empty if they are not known."""
        try:
            text = NSSWITCH.read_text(errors="replace")
        except OSError:
            return set()
        lines = re.findall(rf"^\s*{self._name}(?:_compat)?\s*:([^#\n]*)", text, re.MULTILINE)
        return set(re.sub(r"\[.*?\]", " ", " ".join(lines)).split())


def group_ids_of_users() -> Database[str, int]:
    def entries() -> list[tuple[str, int]]:
        from glue_provider.runner.libc import all_users  # few runs need it

        return all_users()

    return Database("passwd", lambda user: pwd.getpwnam(user).pw_gid, entries)


def names_of_groups() -> Database[int, str]:
    def entries() -> list[tuple[int, str]]:
        from glue_provider.runner.libc import all_groups

        return [(gid, name) for name, gid in all_groups()]

    return Database("group", lambda gid: grp.getgrgid(gid).gr_name, entries)
