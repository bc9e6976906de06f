"""Unix users and groups. Answers are kept, so that a recording can carry them to another machine."""

import os
from collections.abc import Iterable
from typing import Any, Optional

from glue_provider.common.text import checksum
from glue_provider.runner import name_service
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.known_people import KnownGroup, KnownPeople, KnownUser

_SECONDS_IN_REPLAY = 60


def _getent_in_replay(*arguments: str) -> str:
    """A recording without people gets those of this machine, but a replay has no runner that starts commands."""
    from glue_provider.runner.live import LiveRunner  # which imports this module

    runner = LiveRunner({}, Deadline(_SECONDS_IN_REPLAY))
    with runner:
        return runner.getent(*arguments)


class People:
    def __init__(
        self,
        me: Optional[str] = None,
        recorded: Optional[dict[str, Any]] = None,
        getent: name_service.Getent = _getent_in_replay,
    ) -> None:
        self.gone_users: set[str] = set()  # those that an earlier run found, and this one did not
        self.gone_groups: set[str] = set()
        self._me = me
        self._ask_system = recorded is None
        recorded = recorded or {}
        self._primary_groups: dict[str, str] = dict(recorded.get("primary_groups", {}))
        self._members: dict[str, list[str]] = dict(recorded.get("members", {}))
        self._group_names = {int(gid): str(name) for gid, name in recorded.get("group_names", {}).items()}
        self._found_groups: dict[str, int] = {}  # with their numbers
        self._known = KnownPeople()
        self._known_group_names: dict[int, str] = {}
        self._users = name_service.users(getent)
        self._groups = name_service.groups(getent)

    def fall_back_on(self, known: KnownPeople) -> None:
        """A user or a group that the database no longer has then keeps its group, or its name."""
        self._known = known
        self._known_group_names = {group.gid: name for name, group in known.groups.items()}

    @property
    def me(self) -> str:
        """The user who runs the commands."""
        self._me = self._me or self.user_name(os.geteuid()) or str(os.geteuid())
        return self._me

    def group_name(self, group: str) -> str:
        """Of a group that is given by its number or its name. The number itself for an unknown group."""
        return self._name_of_gid(int(group)) if group.isdecimal() else group

    def _name_of_gid(self, gid: int) -> str:
        if gid not in self._group_names:
            name = ""
            if self._ask_system and (group := self._groups.get(gid)):
                name = group.name
                self._found_groups[name] = gid
            elif gid in self._known_group_names:
                name = self._known_group_names[gid]
                self.gone_groups.add(name)
            self._group_names[gid] = name
        return self._group_names[gid] or str(gid)

    def primary_group(self, user: str) -> str:
        """Empty for an unknown user."""
        if self._ask_system and user not in self._primary_groups:
            entry = self._users.get(user)
            self._primary_groups[user] = self._name_of_gid(entry.gid) if entry else ""
        group = self._primary_groups.get(user, "")
        if not group and self._known.users and (known := self._known.users.get(checksum(user))):
            self.gone_users.add(user)
            group = self._primary_groups[user] = known.group
        return group

    def primary_groups(self, users: Iterable[str]) -> dict[str, str]:
        """The `primary_group` of each of `users`, in their order. One command asks for many of them."""
        names = list(users)
        if self._ask_system:
            self._users.fetch(names)
            self._groups.fetch(entry.gid for entry in map(self._users.get, names) if entry)
        return {name: self.primary_group(name) for name in names}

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
            self.primary_groups(user.name for user in self._users.listing())
        return [user for user, group in self._primary_groups.items() if group]

    def all_users(self) -> Optional[list[str]]:
        """None if there can be others that the database does not list."""
        is_complete = self._ask_system and self._users.lists_everything
        return [user.name for user in self._users.listing()] if is_complete else None

    def all_groups(self) -> Optional[list[str]]:
        """None if there can be groups that the database does not list."""
        is_complete = self._ask_system and self._groups.lists_everything
        return [group.name for group in self._groups.listing()] if is_complete else None

    def members(self, group: str) -> list[str]:
        """The users who have `group` as a further group."""
        if self._ask_system and group not in self._members:
            entry = self._groups.look_up(group)
            self._members[group] = entry.members if entry else []
            if entry:
                self._found_groups[group] = entry.number
            elif group in self._known.groups:
                self.gone_groups.add(group)
        return self._members.get(group, [])

    def uid(self, user: str) -> Optional[int]:
        entry = self._users.get(user) if self._ask_system else None
        return entry.number if entry else None

    def user_name(self, uid: int) -> str:
        """Empty for an unknown number."""
        entry = self._users.get(uid)
        return entry.name if entry else ""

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
        groups = self._found_groups if self._ask_system else self._members
        return {
            "primary_groups": primary_groups,
            "group_names": {str(gid): name for gid, name in self._group_names.items() if name},
            "members": {name: users for name, users in self._members.items() if users or name in groups},
        }
