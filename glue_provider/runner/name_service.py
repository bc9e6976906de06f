"""The system's users and groups, as `getent` prints them.

Each look-up reads /etc/passwd from its start, so thousands of them are slow. Local files are therefore listed once.
A directory service such as LDAP can be huge, or list nobody, so it is asked for the names that we need.
"""

import grp
import pwd
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Generic, NamedTuple, Optional, TypeVar, Union

Getent = Callable[..., str]  # runs `getent` with these arguments, and gives its output
Key = Union[str, int]  # a name or a number

NSSWITCH = Path("/etc/nsswitch.conf")
KEYS_PER_COMMAND = 1000
MOST_SINGLE_COMMANDS = 20

_LOCAL_SERVICES = {"files", "systemd", "altfiles", "extrausers", "db", "cache"}
# getent takes a name such as 1234 or +1 for a number, and a command line cannot hold every text.
_NAME_FOR_GETENT = re.compile(r"(?![-+]?[0-9]+$)[!-~]{1,256}")


class User(NamedTuple):
    name: str
    number: int
    gid: int


class Group(NamedTuple):
    name: str
    number: int
    members: list[str]  # besides those whose primary group it is


Entry = TypeVar("Entry", User, Group)


class Database(Generic[Entry]):
    def __init__(
        self, name: str, getent: Getent, parse: Callable[[str], list[Entry]], ask_python: Callable[[Key], Entry]
    ) -> None:
        self._name = name
        self._getent = getent
        self._parse: Callable[[str], list[Entry]] = parse
        self._ask_python: Callable[[Key], Entry] = ask_python
        self._answers: dict[Key, Optional[Entry]] = {}
        self._listing: Optional[list[Entry]] = None
        self._single_commands = 0

    def get(self, key: Key) -> Optional[Entry]:
        self.fetch([key])
        return self._answers[key]

    def fetch(self, keys: Iterable[Key]) -> None:
        """Look up many at once, so that `get` has their answers."""
        missing = [key for key in dict.fromkeys(keys) if key not in self._answers]
        if not missing:
            return
        self._answers.update((key, self._local_entries[key]) for key in missing if key in self._local_entries)
        missing = [key for key in missing if key not in self._answers]
        if self.lists_everything:
            self._answers.update(dict.fromkeys(missing))
            return
        together = list(filter(_suits_getent, missing))
        if len(together) > 1:
            for start in range(0, len(together), KEYS_PER_COMMAND):
                self._answers.update(self._look_up_together(together[start : start + KEYS_PER_COMMAND]))
        self._answers.update((key, self.look_up(key)) for key in missing if key not in self._answers)

    def look_up(self, key: Key) -> Optional[Entry]:
        """Ask the system now. Unlike a listing, this joins the members that a group has in several services."""
        if _suits_getent(key) and self._single_commands < MOST_SINGLE_COMMANDS:
            self._single_commands += 1
            return next(iter(self._run("--", str(key))), None)
        # A reader of jobs can meet thousands of a directory's users one by one, and a process for each is too slow.
        try:
            return self._ask_python(key)
        except (KeyError, ValueError, OverflowError):
            return None

    def listing(self) -> list[Entry]:
        """All that the system will list. A directory service can leave out its own."""
        if self._listing is None:
            self._listing = self._run()
            # Under `sss files`, a look-up finds the directory's entry, but the listing can have only the file's.
            # systemd is last by default, and its few accounts have names and numbers of their own.
            services = [service for service in self._services if service != "systemd"]
            if _LOCAL_SERVICES.issuperset(services[:-1]):
                self._answers = {**_by_key(self._listing), **self._answers}
        return self._listing

    @cached_property
    def lists_everything(self) -> bool:
        return _LOCAL_SERVICES.issuperset(self._services)

    @cached_property
    def _local_entries(self) -> dict[Key, Entry]:
        """Those that a look-up would find before it asks a directory service."""
        if self.lists_everything:
            return _by_key(self.listing())
        if self._services[0] in ("files", "compat"):
            return _by_key(self._run("--service=files"))
        return {}

    @cached_property
    def _services(self) -> list[str]:
        """In the order in which they are asked. `compat` is the files, and then perhaps a directory service."""
        try:
            text = NSSWITCH.read_text(errors="replace")
        except OSError:
            text = ""
        # passwd: files [NOTFOUND=continue] sss  # a comment
        lines = re.findall(rf"^\s*{self._name}\s*:([^#\n]*)", text, re.MULTILINE)
        return re.sub(r"\[.*?\]", " ", " ".join(lines)).split() or ["compat"]

    def _look_up_together(self, keys: Sequence[Key]) -> dict[Key, Optional[Entry]]:
        """Leaves out the keys whose answers we cannot tell apart."""
        # getent answers in the order of the keys, and prints nothing for one that it does not find.
        entries = self._run("--", *map(str, keys))
        if len(entries) == len(keys):
            return dict(zip(keys, entries))
        printed = _by_key(entries)
        found: dict[Key, Optional[Entry]] = {key: printed[key] for key in keys if key in printed}
        if len(found) < len(entries):  # a directory can answer for `Ann` with `ann` or `ann@example.org`
            return found
        return {key: found.get(key) for key in keys}

    def _run(self, *arguments: str) -> list[Entry]:
        return self._parse(self._getent(self._name, *arguments))


def users(getent: Getent) -> Database[User]:
    return Database("passwd", getent, _parse_users, _user_from_python)


def groups(getent: Getent) -> Database[Group]:
    return Database("group", getent, _parse_groups, _group_from_python)


def _suits_getent(key: Key) -> bool:
    return isinstance(key, int) or _NAME_FOR_GETENT.fullmatch(key) is not None


def _by_key(entries: Iterable[Entry]) -> dict[Key, Entry]:
    """Of two entries with one name or number, the first counts."""
    found: dict[Key, Entry] = {}
    for entry in entries:
        found.setdefault(entry.name, entry)
        found.setdefault(entry.number, entry)
    return found


def _parse_users(text: str) -> list[User]:
    """From `atlas001:x:7001:7000:Pool account:/home/atlas001:/bin/sh`."""
    rows = re.findall(r"^([^:\n]+):[^:\n]*:([0-9]+):([0-9]+):", text, re.MULTILINE)
    return [User(name, int(uid), int(gid)) for name, uid, gid in rows]


def _parse_groups(text: str) -> list[Group]:
    """From `atlas:x:7000:ann,bob`."""
    rows = re.findall(r"^([^:\n]+):[^:\n]*:([0-9]+):(.*)", text, re.MULTILINE)
    return [Group(name, int(gid), members.split(",") if members else []) for name, gid, members in rows]


def _user_from_python(key: Key) -> User:
    user = pwd.getpwuid(key) if isinstance(key, int) else pwd.getpwnam(key)
    return User(user.pw_name, user.pw_uid, user.pw_gid)


def _group_from_python(key: Key) -> Group:
    group = grp.getgrgid(key) if isinstance(key, int) else grp.getgrnam(key)
    return Group(group.gr_name, group.gr_gid, group.gr_mem)
