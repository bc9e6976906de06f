"""One access list. The first entry that matches decides, and a lone `+` admits everyone whom no entry matches."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.settings.product import PbsProduct
from glue_provider.common.nodesets import expand
from glue_provider.model import AccessList, Names
from glue_provider.runner.people import People

_ENTRIES_SHOWN = 8


class _AclEntry(NamedTuple):
    name: str
    admits: bool


class _Acl(NamedTuple):
    entries: list[_AclEntry]
    admits_others: bool
    source: str

    @classmethod
    def of(cls, record: PbsRecord, setting: str) -> "_Acl":
        words = record.names(setting)
        entries = [_AclEntry(word.lstrip("+-"), not word.startswith("-")) for word in words]
        lone_signs = [entry.admits for entry in entries if not entry.name]
        shown = ",".join(words[:_ENTRIES_SHOWN]) + (",..." if len(words) > _ENTRIES_SHOWN else "")
        source = f"{setting} = {shown}" if words else f"{setting} is enabled and empty"
        return cls([entry for entry in entries if entry.name], bool(lone_signs and lone_signs[-1]), source)


class AclReader:
    """Reads the lists for jobs that come from the gateways. Such a job must be admitted from every one of them."""

    def __init__(self, server: PbsRecord, gateways: Sequence[str], people: People, product: PbsProduct) -> None:
        self.gateways = gateways
        self._server_host = server.get("server_host", server.name)
        self._people = people
        self._matches = _matches_in_torque if product.is_torque else _matches_in_openpbs

    def names_host(self, entry: str, host: str) -> bool:
        """The server can know a host by its short name, and the configuration by its full one, or the reverse."""
        entry, host = entry.lower(), host.lower()
        if self._matches(entry, host) or self._matches(entry, host.partition(".")[0]):
            return True
        return "." not in host and entry.partition(".")[0] == host

    def is_the_server(self, host: str) -> bool:
        return self.names_host(self._server_host, host)

    def refused_gateways(self, record: PbsRecord) -> list[str]:
        if not record.is_true("acl_host_enable"):
            return []
        hosts = _Acl.of(record, "acl_hosts")

        def is_admitted(gateway: str) -> bool:
            if not record.names("acl_hosts"):
                return self.is_the_server(gateway)
            verdicts = (entry.admits for entry in hosts.entries if self.names_host(entry.name, gateway))
            return next(verdicts, hosts.admits_others)

        return [gateway for gateway in self.gateways if not is_admitted(gateway)]

    def closed_to(self, gateway: str, record: PbsRecord) -> AccessList:
        return AccessList(f"{_Acl.of(record, 'acl_hosts').source}, without the gateway {gateway}", allow=Names())

    def users(self, record: PbsRecord) -> AccessList:
        """An entry is `user` or `user@host`. A `*` is a wildcard in the host only."""
        users = _Acl.of(record, "acl_users")
        by_user = defaultdict(list)
        for entry in users.entries:
            user, _, host = entry.name.partition("@")
            by_user[user].append(_AclEntry(host, entry.admits))

        def is_admitted(hosts: list[_AclEntry], gateway: str) -> bool:
            verdicts = (admits for host, admits in hosts if not host or not gateway or self.names_host(host, gateway))
            return next(verdicts, users.admits_others)

        gateways = self.gateways or [""]
        admitted = {user for user, hosts in by_user.items() if all(is_admitted(hosts, each) for each in gateways)}
        if not users.admits_others:
            return AccessList(users.source, allow=Names(users=frozenset(admitted - {"*"})))
        refused = frozenset(by_user.keys() - admitted)
        return AccessList(users.source, deny=Names(users=refused, groups=self._whole_groups_among(refused)))

    def _whole_groups_among(self, users: frozenset[str]) -> frozenset[str]:
        """One user is not taken for a whole group: the user database may be unwilling to list the others."""
        if len(users) < 2:
            return frozenset()
        members = defaultdict(set)
        for user in self._people.everyone():
            members[self._people.primary_group(user)].add(user)
        return frozenset(group for group, own in members.items() if group and len(own) > 1 and own <= users)

    def groups(self, record: PbsRecord, any_group_counts: bool) -> AccessList:
        """If `any_group_counts`, a user is judged by all their Unix groups, and not only by the job's."""
        groups = _Acl.of(record, "acl_groups")
        by_group: dict[str, bool] = {}
        by_user: dict[str, bool] = {}
        for group, admits in groups.entries:
            by_group.setdefault(group, admits)
            if any_group_counts:
                for user in self._people.members(group):
                    by_user.setdefault(user, by_group.get(self._people.primary_group(user), admits))
        refused = Names(users=_with_verdict(False, by_user.items()))
        if groups.admits_others:
            refused = refused._replace(groups=_with_verdict(False, by_group.items()))
            return AccessList(groups.source, deny=refused, denies_whole_groups=True)
        admitted = Names(_with_verdict(True, by_user.items()), _with_verdict(True, by_group.items()))
        return AccessList(groups.source, admitted, refused, denies_whole_groups=True)


def _matches_in_openpbs(entry: str, host: str) -> bool:
    """Only a first `*` is a wildcard, as in `*.example.org`."""
    return host.endswith(entry[1:]) if entry.startswith("*") else entry == host


def _matches_in_torque(entry: str, host: str) -> bool:
    """An entry can have wildcards and ranges anywhere, as in `ce[01-04].*`."""
    try:
        return any(fnmatch.fnmatchcase(host, pattern) for pattern in expand(entry))
    except ValueError:
        return False


def _with_verdict(wanted: bool, verdicts: Iterable[tuple[str, bool]]) -> frozenset[str]:
    return frozenset(name for name, admits in verdicts if admits == wanted)


def either(users: AccessList, groups: AccessList) -> AccessList:
    """Torque's `acl_logic_or`. If one list admits everyone but a few, that list decides."""
    source = f"{users.source} or {groups.source}"
    if users.allow is not None and groups.allow is not None:
        return AccessList(source, Names(users.allow.users | groups.allow.users, groups.allow.groups))
    wider = users if users.allow is None else groups
    return wider._replace(source=source)
