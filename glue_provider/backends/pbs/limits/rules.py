"""What a queue, or the server, allows.

Limits on all jobs together come in an old style (`max_running = 20`) and a new one (`max_run = [o:PBS_ALL=20]`).
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.shared.units import count
from glue_provider.common.notices import Notice
from glue_provider.common.text import excerpt
from glue_provider.model import (
    JOBS,
    NODES,
    UNKNOWN,
    Cap,
    Capacity,
    Counted,
    Doubt,
    Limits,
    Measure,
    Names,
    Scope,
    Sourced,
)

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
SETTINGS = frozenset({*_NEW_STYLE, *_OLD_STYLE})
_ENTRY = re.compile(r"\[ *([ougp]) *: *\"?([^=\]\"]+?)\"? *= *\"?([^\]\" ]+)\"? *\]")  # [g:atlas=4gb]

_PUBLISHED_CAPS = {
    "running_jobs": (Counted.RUNNING, _EVERYONE),
    "total_jobs": (Counted.TOTAL, _EVERYONE),
    "waiting_jobs": (Counted.QUEUED, _EVERYONE),
    "user_running_jobs": (Counted.RUNNING, _EACH_USER),
}
# A limit on each process (pcput, pmem, pvmem) ends a job of one process just as a limit on the job does.
_JOB_LIMITS: dict[str, tuple[Callable[[str], int], tuple[str, ...]]] = {
    "wall_time": (resources.seconds, ("resources_max.walltime",)),
    "default_wall_time": (resources.seconds, ("resources_default.walltime",)),
    "cpu_time": (resources.seconds, ("resources_max.cput", "resources_max.pcput")),
    "default_cpu_time": (resources.seconds, ("resources_default.cput", "resources_default.pcput")),
    "job_slots": (count, ("resources_max.procct", "resources_max.ncpus")),
    "memory": (resources.size, ("resources_max.mem", "resources_max.pmem")),
    "virtual_memory": (resources.size, ("resources_max.vmem", "resources_max.pvmem")),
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
        self._unreadable: dict[str, str] = {}  # the cause, by setting
        for setting, value in record.repeated:
            family = setting.partition(".")[0]
            if family in SETTINGS:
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
        cause = self._unreadable[setting] = f"{self.holder} has {setting} = {excerpt(value)}"
        for name, (counted, target) in _PUBLISHED_CAPS.items():
            if _NEW_STYLE.get(setting) is counted or _OLD_STYLE.get(setting) == (counted, target):
                self._unknown[name] = Sourced(UNKNOWN, f"{cause}, which cannot be read")

    @property
    def limits_people(self) -> bool:
        return any(target != _EVERYONE for _, target in self._rules)

    def doubts(self) -> list[Doubt]:
        return [Doubt(cause, setting) for setting, cause in self._unreadable.items()]

    def notices(self) -> list[Notice]:
        remedy = "the limit is published as unknown; you can set it in queues.overrides"
        return [Notice("odd-row", f"{cause}, which cannot be read", remedy) for cause in self._unreadable.values()]

    @cached_property
    def caps(self) -> list[Cap]:
        """All but those on projects."""
        return list(self._caps())

    def _caps(self) -> Iterator[Cap]:
        assigned = self.record.under("resources_assigned")
        for (measure, target), rules in self._rules.items():
            for rule in rules:
                cap = self._cap(measure, rule)
                if rule.setting.startswith("resources_available."):
                    yield replace(cap, used=_assigned(rule.setting.partition(".")[2], assigned))
                elif target.kind == "o":
                    yield cap
                elif target.kind != "p":
                    yield self._on_people(cap, target)

    def project_caps(self) -> Iterator[Cap]:
        """Those on the default project, which the reference job is in."""
        for measure in dict.fromkeys(measure for measure, _ in self._rules):
            own = self._rules.get((measure, LimitTarget("p", DEFAULT_PROJECT)))
            for rule in own or self._rules.get((measure, LimitTarget("p", _EACH)), []):
                yield replace(self._cap(measure, rule), holder=f"project {DEFAULT_PROJECT} in {self.holder}")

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


def _assigned(resource: str, assigned: Mapping[str, str]) -> Optional[int]:
    """The server's own count includes running reservations. Below zero it has drifted, and the jobs must tell."""
    found = resources.quantity(resource, assigned.get(resource, ""))
    return math.ceil(found.amount) if found and found.amount >= 0 else None


def limits_of(queue: LimitRules, server: LimitRules, nodes: Mapping[str, Capacity]) -> Limits:
    limits = Limits.of(queue.limits_on_jobs())
    for name, (read, settings) in _JOB_LIMITS.items():
        for setting in settings:
            if found := _own_or_inherited(setting, read, queue, server):
                limits = limits.tightened({name: found})
    # The server's limit on a user covers all queues together, and so each of them.
    if on_each_user := server.limits_on_jobs().get("user_running_jobs"):
        limits = limits.tightened({"user_running_jobs": on_each_user})
    for most_nodes, source in _limits_on_nodes(queue, server):
        largest = sorted((capacity.slots for capacity in nodes.values()), reverse=True)
        if most_nodes is UNKNOWN:
            limits = limits.tightened({"job_slots": (UNKNOWN, source)})
        elif isinstance(most_nodes, int) and any(largest):
            slots = sum(largest[:most_nodes])
            limits = limits.tightened({"job_slots": (slots, f"{source} = {most_nodes}, on the largest nodes")})
    return limits


def _limits_on_nodes(queue: LimitRules, server: LimitRules) -> Iterator[Sourced]:
    if found := _own_or_inherited("resources_max.nodect", count, queue, server):
        yield found
    for cap in (*queue.caps, *server.caps):
        is_inescapable = cap.owners is None and not any(cap.exempt)
        if cap.measure.resource == NODES and is_inescapable and cap.setting != "resources_available.nodect":
            yield Sourced(cap.limit, cap.source)


def _own_or_inherited(
    setting: str, read: Callable[[str], int], queue: LimitRules, server: LimitRules
) -> Optional[Sourced]:
    """A queue's value replaces the server's, even when it is larger."""
    rules = queue if setting in queue.record else server
    if setting not in rules.record:
        return None
    value = rules.record[setting]
    try:
        return Sourced(read(value), f"{rules.holder} {setting}")
    except ValueError:
        return Sourced(UNKNOWN, f"{rules.holder} has {setting} = {excerpt(value)}, which cannot be read")
