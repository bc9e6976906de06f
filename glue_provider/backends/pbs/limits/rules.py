"""What a queue, or the server, allows.

Limits on all jobs together come in an old style (`max_running = 20`) and a new one (`max_run = [o:PBS_ALL=20]`).
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.backends.shared.odd_rows import odd_row_notice
from glue_provider.backends.shared.units import count
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import CPUS, GPUS, JOBS, UNKNOWN, Cap, Counted, Measure, Names, Owner, Scope, Sourced

DEFAULT_PROJECT = "_pbs_project_default"  # of every job that names none


class LimitTarget(NamedTuple):
    kind: str  # o for overall, u for a user, g for a group, p for a project
    name: str


_ALL, _EACH = "PBS_ALL", "PBS_GENERIC"
_EVERYONE, _EACH_USER, _EACH_GROUP = LimitTarget("o", _ALL), LimitTarget("u", _EACH), LimitTarget("g", _EACH)
_NEW_STYLE = {
    "max_run": Counted.RUNNING,
    "max_run_res": Counted.RUNNING,
    "max_queued": Counted.TOTAL,  # running and held jobs count too
    "max_queued_res": Counted.TOTAL,
    "queued_jobs_threshold": Counted.QUEUED,  # held jobs count too
    "queued_jobs_threshold_res": Counted.QUEUED,
}
_OLD_STYLE = {
    "max_running": (Counted.RUNNING, _EVERYONE),
    "max_queuable": (Counted.TOTAL, _EVERYONE),
    "resources_available": (Counted.RUNNING, _EVERYONE),
    "max_user_run": (Counted.RUNNING, _EACH_USER),
    "max_user_queuable": (Counted.TOTAL, _EACH_USER),
    "max_user_res": (Counted.RUNNING, _EACH_USER),
    "max_group_run": (Counted.RUNNING, _EACH_GROUP),
    "max_group_res": (Counted.RUNNING, _EACH_GROUP),
}
LIMIT_SETTINGS = frozenset({*_NEW_STYLE, *_OLD_STYLE})
VNODE_RUN_LIMITS = {"max_running": Scope.SITE, "max_user_run": Scope.USER, "max_group_run": Scope.GROUP}
_ENTRY = re.compile(r"\[ *([ougp]) *: *\"?([^=\]\"]+?)\"? *= *\"?([^\]\" ]+)\"? *\]")  # [g:atlas=4gb]

_PUBLISHED_CAPS = {
    "running_jobs": (Counted.RUNNING, _EVERYONE),
    "total_jobs": (Counted.TOTAL, _EVERYONE),
    "waiting_jobs": (Counted.QUEUED, _EVERYONE),
    "user_running_jobs": (Counted.RUNNING, _EACH_USER),
}


class _LimitValue(NamedTuple):
    limit: int
    setting: str


class LimitRules:
    """The limits that one record sets. One that cannot be read is unknown, and puts the free slots in doubt."""

    def __init__(self, record: PbsRecord, is_server: bool) -> None:
        self.record = record
        self.holder = "server" if is_server else f"queue {record.name}"
        self._queues = None if is_server else frozenset({record.name})
        self._rules: dict[tuple[Measure, LimitTarget], list[_LimitValue]] = {}
        self.resources: dict[str, str] = {}  # PBS's name for each resource that has a limit here
        self._unknown: dict[str, Sourced] = {}  # by the names of Limits
        self.unreadable: dict[str, str] = {}  # the values, by setting
        for setting, value in record.repeated:
            family = setting.partition(".")[0]
            if family in LIMIT_SETTINGS:
                try:
                    self._add(setting, value)
                except ValueError:
                    self._add_unreadable(setting, value)
            elif family in ("resources_max", "resources_min"):
                resource = setting.partition(".")[2]
                if resources.is_always_an_amount(resource) and not resources.quantity(resource, value):
                    self._add_unreadable(setting, value)

    def _add(self, setting: str, value: str) -> None:
        family, _, resource = setting.partition(".")
        if family in _OLD_STYLE:
            counted, target = _OLD_STYLE[family]
            entries = [(target, value)]
        else:
            counted = _NEW_STYLE[family]
            entries = [(LimitTarget(kind, name), limit) for kind, name, limit in _ENTRY.findall(value)]
            if len(entries) != max(value.count("["), 1):
                raise ValueError(value)
        for target, text in entries:
            found = resources.quantity(resource, text) if resource else resources.PbsQuantity(JOBS, count(text))
            if found:
                self.resources[found.resource] = resource
                rule = _LimitValue(max(math.floor(found.amount), 0), setting)
                self._rules.setdefault((Measure(counted, found.resource), target), []).append(rule)
            elif family != "resources_available" or resources.is_always_an_amount(resource):
                raise ValueError(text)

    def _add_unreadable(self, setting: str, value: str) -> None:
        self.unreadable[setting] = excerpt(value)
        for name, (counted, target) in _PUBLISHED_CAPS.items():
            if _NEW_STYLE.get(setting) is counted or _OLD_STYLE.get(setting) == (counted, target):
                self._unknown[name] = Sourced(UNKNOWN, self._cannot_be_read(setting))

    def _cannot_be_read(self, setting: str) -> str:
        return f"{self.holder} has {setting} = {self.unreadable[setting]}, which cannot be read"

    @property
    def limits_people(self) -> bool:
        return any(target != _EVERYONE for _, target in self._rules)

    def notices(self) -> list[Notice]:
        result = "so that limit is unknown unless you set it in queues.overrides"
        return [odd_row_notice(f"{self._cannot_be_read(setting)}, {result}") for setting in self.unreadable]

    @cached_property
    def unnamed_caps(self) -> list[Cap]:
        """Those on all jobs together, on each user and on each group."""
        return [cap for caps in self._caps.values() for cap in caps if cap.owners is None]

    def names_with_caps(self, kind: str) -> list[str]:
        """The users (`u`) or the groups (`g`) that have a limit of their own."""
        return [target.name for target in self._caps if target.kind == kind and target.name != _EACH]

    def caps_naming(self, kind: str, name: str) -> Sequence[Cap]:
        return self._caps.get(LimitTarget(kind, name), ())

    def caps_on(self, owner: Owner) -> list[Cap]:
        """All but those on projects."""
        named = [*self.caps_naming("u", owner.user), *self.caps_naming("g", owner.group)]
        return [cap for cap in (*self.unnamed_caps, *named) if cap.binds(owner)]

    @cached_property
    def _caps(self) -> dict[LimitTarget, list[Cap]]:
        """All but those on projects."""
        assigned = self.record.under("resources_assigned")
        caps: dict[LimitTarget, list[Cap]] = {}
        for (measure, target), rules in self._rules.items():
            for rule in rules:
                cap = self._cap(measure, rule)
                if rule.setting.startswith("resources_available."):
                    cap = replace(cap, used=_assigned(rule.setting.partition(".")[2], assigned))
                if target.kind == "o":
                    caps.setdefault(_EVERYONE, []).append(cap)
                elif target.kind != "p":
                    caps.setdefault(target, []).append(self._on_people(cap, target))
        return caps

    @cached_property
    def projects(self) -> frozenset[str]:
        """Those that have a limit, with PBS_GENERIC."""
        return frozenset(target.name for _, target in self._rules if target.kind == "p")

    def project_caps(self, project: str, shown_as: str) -> Iterator[Cap]:
        for measure in self._measures:
            own = self._rules.get((measure, LimitTarget("p", project)))
            for rule in own or self._rules.get((measure, LimitTarget("p", _EACH)), []):
                yield replace(self._cap(measure, rule), holder=f"{shown_as} in {self.holder}")

    @cached_property
    def _measures(self) -> list[Measure]:
        return list(dict.fromkeys(measure for measure, _ in self._rules))

    def _cap(self, measure: Measure, rule: _LimitValue) -> Cap:
        scope = Scope.QUEUE if self._queues else Scope.SITE
        return Cap(scope, measure, rule.limit, self.holder, rule.setting, self._queues)

    def _on_people(self, cap: Cap, target: LimitTarget) -> Cap:
        def names(chosen: Iterable[str]) -> Names:
            return Names(users=frozenset(chosen)) if target.kind == "u" else Names(groups=frozenset(chosen))

        cap = replace(cap, scope=Scope.USER if target.kind == "u" else Scope.GROUP)
        if target.name != _EACH:
            return replace(cap, owners=names([target.name]), setting=f"{cap.setting} for {target.name}")
        named = {other.name for measure, other in self._rules if (measure, other.kind) == (cap.measure, target.kind)}
        return replace(cap, each=True, exempt=names(named - {_EACH}))

    def limits_on_jobs(self) -> dict[str, Sourced]:
        """The numbers of jobs that GLUE publishes, by the names of Limits."""
        found = {}
        for name, (counted, target) in _PUBLISHED_CAPS.items():
            if rules := self._rules.get((Measure(counted, JOBS), target)):
                rule = min(rules)
                found[name] = Sourced(rule.limit, f"{self.holder} {rule.setting}")
        return {**found, **self._unknown}


class PbsLimits:
    """The rules of the server and of all its queues."""

    def __init__(self, setup: PbsSetup) -> None:
        self.server = LimitRules(setup.server, is_server=True)
        self.queues = {name: LimitRules(queue, is_server=False) for name, queue in setup.queues.items()}
        self.all = (self.server, *self.queues.values())
        self.limits_projects = any(rules.projects for rules in self.all)
        self.named_projects = frozenset().union(*(rules.projects for rules in self.all)) - {_EACH}
        # PBS's name for each, besides those that every tally has
        self.capped_resources = {
            resource: name
            for rules in self.all
            for resource, name in rules.resources.items()
            if resource not in (JOBS, CPUS, GPUS)
        }

    def on_queue(self, name: str) -> tuple[LimitRules, LimitRules]:
        return self.queues[name], self.server


def _assigned(resource: str, assigned: Mapping[str, str]) -> Optional[int]:
    """The server's own count includes running reservations. Below zero it has drifted, and the jobs must tell."""
    found = resources.quantity(resource, assigned.get(resource, ""))
    return math.ceil(found.amount) if found and found.amount >= 0 else None
