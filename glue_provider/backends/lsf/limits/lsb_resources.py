"""IBM's lsb.resources. `blimits -c` prints the limits as they are configured:

Begin Limit
NAME     = grid_users
PER_USER = atlas/
QUEUES   = grid
SLOTS    = 100
End Limit
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Optional

from glue_provider.backends.lsf.commands import name_lists
from glue_provider.backends.lsf.commands.name_lists import Groups
from glue_provider.backends.lsf.limits.projects import ProjectUse
from glue_provider.backends.shared.doubts import doubt_about
from glue_provider.common.free_text import if_plain
from glue_provider.model import CPUS, JOBS, Cap, Counted, Doubt, Measure, Names, Scope
from glue_provider.runner import CommandFailed, Output
from glue_provider.runner.people import People

_SECTION = re.compile(r"^ *Begin Limit *\n(.*?)^ *End Limit", re.MULTILINE | re.DOTALL | re.IGNORECASE)
# `No resource usage found.` or `lsb_hostpartinfo: No host partition in the system`
_NOTHING = re.compile(r"^(?:[\w()]+: )?(?:No |There (?:is|are) no )", re.MULTILINE)

_COUNTED = {"SLOTS": CPUS, "JOBS": JOBS}
_CONSUMERS = frozenset({"NAME", "USERS", "PER_USER", "QUEUES", "PER_QUEUE"})
_ON_RESERVATIONS = frozenset({"MEM", "SWP", "TMP", "RESOURCE", "LICENSE"})  # they hold only for jobs with rusage[]
_DEFAULT_LABEL = "default"
_ON_PROJECTS = ("PROJECTS", "PER_PROJECT")
_ON_LABELS = frozenset({*_ON_PROJECTS, "LIC_PROJECTS", "PER_LIC_PROJECT", "APPS", "PER_APP"})
_LISTS_OF_NAMES = _CONSUMERS | _ON_LABELS | {"HOSTS", "PER_HOST"}
_HARMLESS = frozenset({"INELIGIBLE", "FWD_TASKS", "CLUSTERS", "PER_CLUSTER"})


def read_listing(output: Output) -> str:
    """Empty if the command says that it has nothing to list, whatever its exit status."""
    lines: list[str] = []
    try:
        lines.extend(output.lines())
    except CommandFailed as failure:
        if failure.status is None or not _NOTHING.search("\n".join([*lines, output.stderr])):
            raise
        return ""
    text = "\n".join(lines).strip()
    return "" if _NOTHING.match(text) else text


def read_resource_limits(output: Output) -> list[Mapping[str, str]]:
    text = read_listing(output)
    sections = _SECTION.findall(text)
    if len(sections) != text.lower().count("begin limit") or (text and "begin " not in text.lower()):
        raise ValueError("it is not a list of limits")
    return [dict(map(_setting, filter(str.strip, section.split("\n")))) for section in sections]


def _setting(line: str) -> tuple[str, str]:
    name, _, value = line.partition("=")
    name, value = name.strip(), value.strip()
    return name, value if name in _LISTS_OF_NAMES else if_plain(value)


class LsbResources:
    """A limit on named users or groups belongs to those users. One on `all` or a Unix group is its queues'."""

    def __init__(
        self, sections: Sequence[Mapping[str, str]], queues: Sequence[str], user_groups: Groups, people: People
    ) -> None:
        self.caps_by_user: dict[str, list[Cap]] = defaultdict(list)
        self.caps_by_queue: dict[str, list[Cap]] = defaultdict(list)
        self._in_doubt: list[tuple[Mapping[str, str], frozenset[str]]] = []  # each with its queues
        self._of_projects: list[tuple[Mapping[str, str], frozenset[str]]] = []  # likewise, and they can be counted
        self.projects: set[str] = set()  # that limits name
        for section in sections:
            self.projects.update(projects_in(section))
            own_queues = _queues_in(_list(section, "QUEUES", "PER_QUEUE"), tuple(queues))
            if _is_plain_limit_on_projects(section):
                self._of_projects.append((section, own_queues))
            elif _uncounted_setting(section, reserves_resources=True):
                self._in_doubt.append((section, own_queues))
            if not (_uncounted_setting(section, reserves_resources=False) or _is_for_other_jobs(section, "")):
                for cap in _caps(section, own_queues, user_groups):
                    self._add(_with_unix_groups(cap, people))

    def doubts(self, queue: str, reserves_resources: bool, project: str) -> Iterator[Doubt]:
        for section, queues in self._in_doubt:
            is_concerned = queue in queues and not _is_for_other_jobs(section, project)
            if is_concerned and (setting := _uncounted_setting(section, reserves_resources)):
                name = section.get("NAME", setting)
                doubt = doubt_about(f"the limit {name} in lsb.resources", setting, section[setting][:80])
                yield doubt._replace(setting=name)

    def project_caps(self, queue: str, project: str, use: ProjectUse) -> Iterator[Cap]:
        for section, queues in self._of_projects:
            if queue in queues and project in projects_in(section):
                projects = [project] if "PER_PROJECT" in section else projects_in(section)
                for cap in _caps(section, frozenset({queue}) if "PER_QUEUE" in section else queues, {}):
                    yield replace(cap, used=use.of(projects, cap.queues or (), cap.measure.resource))

    def _add(self, cap: Cap) -> None:
        if cap.owners is None or cap.owners.groups:
            for queue in cap.queues or ():
                self.caps_by_queue[queue].append(cap)
        else:
            for user in cap.owners.users:
                self.caps_by_user[user].append(cap)


def _caps(section: Mapping[str, str], queues: frozenset[str], user_groups: Groups) -> Iterator[Cap]:
    owners, exempt = name_lists.resolve(_list(section, "USERS", "PER_USER"), user_groups).owners_and_exempt()
    scope = Scope.USER if "PER_USER" in section else Scope.GROUP if owners else Scope.SITE
    holder = f"limit {section.get('NAME', 'in lsb.resources')}"
    queues_of_each_cap = [frozenset({queue}) for queue in sorted(queues)] if "PER_QUEUE" in section else [queues]
    for setting, resource in _COUNTED.items():
        if setting in section:
            measure, limit = Measure(Counted.STARTED, resource), int(section[setting])
            for of_cap in queues_of_each_cap:
                yield Cap(scope, measure, limit, holder, setting, of_cap, owners=owners, exempt=exempt)


def _with_unix_groups(cap: Cap, people: People) -> Cap:
    """A name that is neither a user's nor that of an LSF group can be a Unix group's."""
    if cap.owners is None:
        return cap
    no_users = (name for name, group in people.primary_groups(sorted(cap.owners.users)).items() if not group)
    groups = frozenset(name for name in no_users if people.has_group(name))
    return replace(cap, owners=Names(cap.owners.users.union(*map(people.members, groups)), groups))


def _list(section: Mapping[str, str], together: str, each: str) -> tuple[str, ...]:
    """The words of whichever of the two settings is there."""
    return tuple((section.get(together) or section.get(each, "")).strip("()").split()) or ("all",)


@lru_cache(maxsize=256)
def _queues_in(words: tuple[str, ...], queues: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name_lists.resolve(words, {}).among(set(queues)))


def projects_in(section: Mapping[str, str]) -> set[str]:
    return set(_list(section, *_ON_PROJECTS)) - {"all"}


def _is_plain_limit_on_projects(section: Mapping[str, str]) -> bool:
    """On the slots or jobs of projects that it names, whoever submits them. Any job can be in `default`."""
    words = _list(section, *_ON_PROJECTS)
    rest = {name: value for name, value in section.items() if name not in _ON_PROJECTS}
    return (
        not any(word in ("all", _DEFAULT_LABEL) or word.startswith("~") for word in words)
        and rest.keys() <= {"NAME", "QUEUES", "PER_QUEUE", *_COUNTED}
        and not _uncounted_setting(rest, reserves_resources=True)
    )


def _is_for_other_jobs(section: Mapping[str, str], project: str) -> bool:
    """The reference job has no application profile. Without a project, it is in the one called `default`."""
    labels = {name: (name in _ON_PROJECTS and project) or _DEFAULT_LABEL for name in _ON_LABELS & section.keys()}
    return any({"all", label}.isdisjoint(section[name].strip("()").split()) for name, label in labels.items())


def _uncounted_setting(section: Mapping[str, str], reserves_resources: bool) -> Optional[str]:
    settings = section.keys() - _CONSUMERS - _HARMLESS
    if not reserves_resources:
        settings -= _ON_RESERVATIONS
    if settings <= {"HOSTS", "PER_HOST", *_ON_LABELS}:  # it limits nothing that the job takes
        return None
    for name in sorted(settings):
        is_counted = name in _COUNTED and section[name].isdecimal()
        if not is_counted and (name, section[name]) != ("HOSTS", "all"):
            return name
    return None
