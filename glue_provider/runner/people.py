"""Unix users and groups. Answers are kept, so that a recording can carry them to another machine."""

import grp
import os
import pwd
from typing import Any, Optional

from glue_provider.runner import name_service


class People:
    def __init__(self, me: Optional[str] = None, recorded: Optional[dict[str, Any]] = None) -> None:
        self._me = me
        self._ask_system = recorded is None
        self._primary_groups: dict[str, str] = dict((recorded or {}).get("primary_groups", {}))
        self._members: dict[str, list[str]] = dict((recorded or {}).get("members", {}))
        self._group_names: dict[int, str] = {}
        self._system_users = name_service.group_ids_of_users()
        self._system_groups = name_service.names_of_groups()

    @property
    def me(self) -> str:
        """The user who runs the commands."""
        self._me = self._me or _user_name(os.geteuid())
        return self._me

    def group_name(self, gid: int) -> str:
        if gid not in self._group_names:
            self._group_names[gid] = self._system_groups.get(gid) or str(gid)
        return self._group_names[gid]

    def primary_group(self, user: str) -> str:
        """Empty for an unknown user."""
        if self._ask_system and user not in self._primary_groups:
            gid = self._system_users.get(user)
            self._primary_groups[user] = "" if gid is None else self.group_name(gid)
        return self._primary_groups.get(user, "")

    def everyone(self) -> list[str]:
        """All the users that the database will list. A directory service can keep its own to itself."""
        if self._ask_system:
            for user in self._system_users.listed_keys():
                self.primary_group(user)
        return list(self._primary_groups)

    def members(self, group: str) -> list[str]:
        """The users who have `group` as a further group."""
        if self._ask_system and group not in self._members:
            try:
                self._members[group] = grp.getgrnam(group).gr_mem
            except (KeyError, ValueError):
                self._members[group] = []
        return self._members.get(group, [])

    def for_recording(self) -> dict[str, Any]:
        return {"primary_groups": self._primary_groups, "members": self._members}


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
