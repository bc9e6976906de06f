"""Unix users and groups. Answers are kept, so that a recording can carry them to another machine."""

import contextlib
import grp
import os
import pwd
from collections.abc import Iterable
from typing import Any, Optional

from glue_provider.common.text import checksum
from glue_provider.runner import name_service
from glue_provider.runner.known_people import KnownGroup, KnownPeople, KnownUser


class People:
    def __init__(self, me: Optional[str] = None, recorded: Optional[dict[str, Any]] = None) -> None:
        self.gone_users: set[str] = set()  # those that an earlier run found, and this one did not
        self.gone_groups: set[str] = set()
        self._me = me
        self._ask_system = recorded is None
        self._primary_groups: dict[str, str] = dict((recorded or {}).get("primary_groups", {}))
        self._members: dict[str, list[str]] = dict((recorded or {}).get("members", {}))
        self._group_names: dict[int, str] = {}
        self._found_groups: dict[str, int] = {}  # with their numbers
        self._known = KnownPeople()
        self._known_group_names: dict[int, str] = {}
        self._system_users = name_service.group_ids_of_users()
        self._system_groups = name_service.names_of_groups()

    def fall_back_on(self, known: KnownPeople) -> None:
        """A user or a group that the database no longer has then keeps its group, or its name."""
        self._known = known
        self._known_group_names = {group.gid: name for name, group in known.groups.items()}

    @property
    def me(self) -> str:
        """The user who runs the commands."""
        self._me = self._me or self.user_name(os.geteuid()) or str(os.geteuid())
        return self._me

    def group_name(self, gid: int) -> str:
        if gid not in self._group_names:
            name = self._system_groups.get(gid) if self._ask_system else None
            if name:
                self._found_groups[name] = gid
            elif name := self._known_group_names.get(gid):
                self.gone_groups.add(name)
            self._group_names[gid] = name or str(gid)
        return self._group_names[gid]

    def primary_group(self, user: str) -> str:
        """Empty for an unknown user."""
        if self._ask_system and user not in self._primary_groups:
            gid = self._system_users.get(user)
            self._primary_groups[user] = "" if gid is None else self.group_name(gid)
        group = self._primary_groups.get(user, "")
        if not group and self._known.users and (known := self._known.users.get(checksum(user))):
            self.gone_users.add(user)
            group = self._primary_groups[user] = known.group
        return group

    def has_user(self, user: str) -> bool:
        """Whether the database has the user now, and has not lost their group."""
        group = self.primary_group(user)
        return bool(group) and user not in self.gone_users and group not in self.gone_groups

    def has_group(self, group: str) -> Optional[bool]:
        """None if a recording does not say."""
        self.members(group)
        if self._ask_system:
            return group in self._found_groups
        return True if group in self._members else None

    def everyone(self) -> list[str]:
        """All the users that the database will list. A directory service can keep its own to itself."""
        if self._ask_system:
            for user in self._system_users.listed_keys():
                self.primary_group(user)
        return list(self._primary_groups)

    def all_users(self) -> Optional[list[str]]:
        """None if there can be others that the database does not list."""
        return self._system_users.listed_keys() if self._ask_system and self._system_users.lists_everything else None

    def all_groups(self) -> Optional[list[str]]:
        """Likewise."""
        if not (self._ask_system and self._system_groups.lists_everything):
            return None
        return [self._system_groups.get(gid) or "" for gid in self._system_groups.listed_keys()]

    def members(self, group: str) -> list[str]:
        """The users who have `group` as a further group."""
        if self._ask_system and group not in self._members:
            try:
                entry = grp.getgrnam(group)
                self._members[group], self._found_groups[group] = entry.gr_mem, entry.gr_gid
            except (KeyError, ValueError):
                self._members[group] = []
                if group in self._known.groups:
                    self.gone_groups.add(group)
        return self._members.get(group, [])

    def uid(self, user: str) -> Optional[int]:
        with contextlib.suppress(KeyError, ValueError):
            return pwd.getpwnam(user).pw_uid if self._ask_system else None
        return None

    def user_name(self, uid: int) -> str:
        """Empty for an unknown number."""
        with contextlib.suppress(KeyError, OverflowError):
            return pwd.getpwuid(uid).pw_name
        return ""

    def found(self, job_owners: Iterable[str], now: int) -> KnownPeople:
        """The groups that this run has found, and those of `job_owners` whom it has looked up and found."""
        users = {
            checksum(user): KnownUser(self._primary_groups[user], now)
            for user in job_owners
            if self._primary_groups.get(user) and user not in self.gone_users
        }
        groups = {name: KnownGroup(gid, bool(self._members.get(name)), now) for name, gid in self._found_groups.items()}
        return KnownPeople(users, groups)

    def for_recording(self) -> dict[str, Any]:
        """Without the names that led to nothing, since any text can have been tried as one."""
        primary_groups = {user: group for user, group in self._primary_groups.items() if group}
        return {
            "primary_groups": primary_groups,
            "members": {name: users for name, users in self._members.items() if users or name in self._found_groups},
        }
