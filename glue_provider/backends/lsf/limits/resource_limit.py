"""One limit of lsb.resources: which jobs it is on, and how much of it we can count."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Optional

from glue_provider.backends.lsf.commands import name_lists
from glue_provider.backends.lsf.commands.name_lists import Groups
from glue_provider.backends.lsf.limits import blimits
from glue_provider.backends.lsf.limits.blimits import HOSTS, OTHER_LABELS, PROJECTS, QUEUES, USERS, Section, words_of
from glue_provider.backends.shared.doubts import doubt_about
from glue_provider.common.nodesets import short_name
from glue_provider.model import CPUS, JOBS, Cap, Counted, Doubt, Measure, Names, Scope
from glue_provider.runner.people import People

DEFAULT_LABEL = "default"  # of a job that names no project or application profile

_COUNTED = {"SLOTS": CPUS, "JOBS": JOBS}
_SIZES = frozenset({"MEM", "SWP", "TMP"})
_NO_AMOUNTS = blimits.LISTS_OF_NAMES | {"NAME", "INELIGIBLE", "FWD_TASKS", "CLUSTERS", "PER_CLUSTER"}
_PLAIN_NAME = re.compile(r"~?[\w.:-]+/?")


@dataclass(frozen=True, eq=False)
class ResourceLimit:
    """A list that we cannot read is taken to name everything."""

    section: Section
    queues: frozenset[str]
    hosts: Optional[frozenset[str]]  # None: all
    owners: Optional[Names]  # None: anyone
    exempt: Names
    unread_lists: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.section.get("NAME", "")

    @property
    def is_on_everyone(self) -> bool:
        return self.owners is None and not any(self.exempt)

    @property
    def is_on_hosts(self) -> bool:
        return self.hosts is not None or "PER_HOST" in self.section

    @cached_property
    def labels(self) -> list[str]:
        """Its settings that choose jobs by project or application profile. `bjobs -w` shows neither."""
        names = [name for pair in (PROJECTS, *OTHER_LABELS) for name in pair if name in self.section]
        return [name for name in names if (name, self.section[name]) != ("PROJECTS", "all")]

    @cached_property
    def is_only_on_projects(self) -> bool:
        """On projects that it names, whoever submits to them. Any job can be in `default`."""
        words = words_of(self.section, PROJECTS)
        is_named = not any(word in ("all", DEFAULT_LABEL) or word.startswith("~") for word in words)
        is_on_people = "PER_USER" in self.section or not self.is_on_everyone
        return is_named and len(self.labels) == 1 and not (is_on_people or self.is_on_hosts or self.unread_lists)

    def caps(self) -> Iterator[Cap]:
        """On slots and jobs, whatever its hosts and labels are."""
        scope = Scope.USER if "PER_USER" in self.section else Scope.GROUP if self.owners else Scope.SITE
        holder = f"limit {self.name or 'in lsb.resources'}"
        separate = [frozenset({queue}) for queue in sorted(self.queues)]
        for setting, resource in _COUNTED.items():
            if self._is_counted(setting):
                measure, limit = Measure(Counted.STARTED, resource), int(self.section[setting])
                for queues in separate if "PER_QUEUE" in self.section else [self.queues]:
                    yield Cap(scope, measure, limit, holder, setting, queues, owners=self.owners, exempt=self.exempt)

    def doubt(
        self, queue: str, hosts: Collection[str], reserved: Collection[str], projects: Collection[str]
    ) -> Optional[Doubt]:
        """For a job of its owners that can run on `hosts`, reserves these resources, and is in one of `projects`."""
        is_elsewhere = queue not in self.queues or (self.hosts is not None and self.hosts.isdisjoint(hosts))
        amounts = [name for name in sorted(self.section.keys() - _NO_AMOUNTS) if self._is_taken(name, reserved)]
        if is_elsewhere or not amounts or not self._has_labels_of(projects):
            return None
        uncounted = [*self.unread_lists, *(name for name in amounts if not self._is_counted(name))]
        uncounted += () if self.is_only_on_projects else self.labels
        if not uncounted:
            return None
        setting, name = uncounted[0], self.name or uncounted[0]
        doubt = doubt_about(f"the limit {name} in lsb.resources", setting, self.section[setting][:80])
        return doubt._replace(setting=name)

    def _is_counted(self, setting: str) -> bool:
        return setting in _COUNTED and self.section.get(setting, "").isdecimal()

    def _is_taken(self, setting: str, reserved: Collection[str]) -> bool:
        if setting in _SIZES:
            return setting.lower() in reserved
        if setting in blimits.LISTS_OF_RESOURCES:
            named = blimits.resources_in(self.section[setting])
            return any(name in reserved for name in named) if named else bool(reserved)
        return True

    def _has_labels_of(self, projects: Collection[str]) -> bool:
        """A reference job has no application profile."""
        own = ((name, projects if name in PROJECTS else [DEFAULT_LABEL]) for name in self.labels)
        return bool(self.unread_lists) or all(
            name_lists.resolve(words_of(self.section, (name, name)), {}).among(labels) for name, labels in own
        )


class ResourceLimitReader:
    """It knows the names that a limit can use."""

    def __init__(
        self, queues: Collection[str], hosts: Collection[str], host_groups: Groups, user_groups: Groups, people: People
    ) -> None:
        self._queues, self._hosts, self._user_groups, self._people = set(queues), hosts, user_groups, people
        self._host_groups = host_groups

    def read(self, section: Section) -> ResourceLimit:
        unread = [name for name in sorted(blimits.LISTS_OF_NAMES & section.keys()) if not self._can_read(name, section)]
        if blimits.ODD_LINE in section:  # it can be the rest of any list
            unread = [blimits.ODD_LINE, *sorted(blimits.LISTS_OF_NAMES & section.keys())]
        readable = {name: value for name, value in section.items() if name not in unread}
        owners, exempt = name_lists.resolve(words_of(readable, USERS), self._user_groups).owners_and_exempt()
        return ResourceLimit(
            section=section,
            queues=frozenset(name_lists.resolve(words_of(readable, QUEUES), {}).among(self._queues)),
            hosts=self._hosts_in(words_of(readable, HOSTS)),
            owners=owners and self._with_unix_groups(owners),
            exempt=exempt,
            unread_lists=tuple(unread),
        )

    def _can_read(self, name: str, section: Section) -> bool:
        words = words_of(section, (name, name))
        if name in HOSTS and any(word.endswith("/") and word.strip("~/") not in self._host_groups for word in words):
            return False
        # volclava takes `default` among users and hosts, and its manual does not say what that means.
        return all(map(_PLAIN_NAME.fullmatch, words)) and not (name in (*USERS, *HOSTS) and "default" in words)

    def _hosts_in(self, words: tuple[str, ...]) -> Optional[frozenset[str]]:
        hosts = name_lists.resolve(map(self._as_listed, words), self._host_groups).among(self._hosts)
        return None if len(hosts) == len(self._hosts) else frozenset(hosts)

    def _as_listed(self, word: str) -> str:
        """The admin can write a host in any case, and with or without its domain."""
        name = name_lists.name_in(word)
        if name in self._hosts or name in self._host_groups or name == "all":
            return word
        return word.replace(name, self._by_short_name.get(short_name(name), name))

    @cached_property
    def _by_short_name(self) -> Mapping[str, str]:
        return {short_name(host): host for host in self._hosts}

    def _with_unix_groups(self, owners: Names) -> Names:
        """A name that is neither a user's nor that of an LSF group can be a Unix group's."""
        people = self._people
        no_users = (name for name, group in people.primary_groups(sorted(owners.users)).items() if not group)
        groups = frozenset(name for name in no_users if people.has_group(name))
        return Names(owners.users.union(*map(people.members, groups)), groups)
