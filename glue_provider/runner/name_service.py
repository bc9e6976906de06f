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
# `compat` is the files, and can go on to NIS or to the services of a line such as `passwd_compat`.
_LOCAL = _LIST_EVERYTHING | {"compat"}
# sssd lists nothing, or its own copy. Any other service could fetch a whole university's directory.
_LIST_QUICKLY = _LOCAL | {"sss"}


class Database(Generic[K, V]):
    def __init__(self, name: str, look_up: Callable[[K], V], entries: Callable[[], Iterable[tuple[K, V]]]) -> None:
        self._name = name
        self._look_up = look_up
        self._entries = entries
        self._single_look_ups = 0
        self._was_listed = False

    def get(self, key: K) -> Optional[V]:
        if self._is_worth_listing() and self._listing_agrees_with_look_ups:
            found = self._listing.get(key)
            if found is not None or self.lists_everything:
                return found
        self._single_look_ups += 1
        try:
            return self._look_up(key)
        except (KeyError, ValueError):
            return None

    def listed_keys(self) -> list[K]:
        """A directory service can keep its own out of them."""
        self._was_listed = True
        return list(self._listing)

    def _is_worth_listing(self) -> bool:
        return self._was_listed or (self._single_look_ups >= MOST_SINGLE_LOOK_UPS and self._is_quick_to_list)

    @cached_property
    def _listing(self) -> dict[K, V]:
        """Of two entries with one key, the first counts."""
        found: dict[K, V] = {}
        for key, value in self._entries():
            found.setdefault(key, value)
        return found

    @cached_property
    def _is_quick_to_list(self) -> bool:
        return set(self._services) <= _LIST_QUICKLY

    @cached_property
    def lists_everything(self) -> bool:
        return bool(self._services) and set(self._services) <= _LIST_EVERYTHING

    @cached_property
    def _listing_agrees_with_look_ups(self) -> bool:
        """Under `sss files`, a look-up finds the directory's entry, but a listing can have only the file's."""
        # systemd is last by default, and its few accounts have names and numbers of their own.
        services = [service for service in self._services if service != "systemd"]
        return all(service in _LOCAL for service in services[:-1])

    @cached_property
    def _services(self) -> list[str]:
        """In the order in which they are asked. Empty if they are not known."""
        try:
            text = NSSWITCH.read_text(errors="replace")
        except OSError:
            return []
        services = []
        for service in _services_of(self._name, text):
            services.append(service)
            if service == "compat":
                services += _services_of(f"{self._name}_compat", text)
        return services


def _services_of(database: str, nsswitch: str) -> list[str]:
    """From `passwd: files [NOTFOUND=continue] sss  # a comment`."""
    lines = re.findall(rf"^\s*{database}\s*:([^#\n]*)", nsswitch, re.MULTILINE)
    return re.sub(r"\[.*?\]", " ", " ".join(lines)).split()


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
