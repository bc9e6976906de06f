"""Limits, in the old style (`max_running = 20`) and the new (`max_run = [o:PBS_ALL=20]`), and access lists."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Optional

from glue_provider.backends.pbs import listing
from glue_provider.backends.pbs.listing import Record
from glue_provider.backends.units import count
from glue_provider.model import Cap, Gate, Limits, Measure, Names, Owner, Queue, Scope, Terms

_EVERYONE, _EACH = "PBS_ALL", "PBS_GENERIC"
_NEW_STYLE = {
    "max_run": Measure.RUNNING_JOBS,
    "max_queued": Measure.TOTAL_JOBS,  # running and held jobs count too
    "queued_jobs_threshold": Measure.WAITING_JOBS,
    "max_run_res.ncpus": Measure.RUNNING_CPUS,
    "max_run_res.ngpus": Measure.RUNNING_GPUS,
}
_OLD_STYLE = {
    "max_running": (Measure.RUNNING_JOBS, "o", _EVERYONE),
    "max_queuable": (Measure.TOTAL_JOBS, "o", _EVERYONE),
    "resources_available.ncpus": (Measure.RUNNING_CPUS, "o", _EVERYONE),
    "max_user_run": (Measure.RUNNING_JOBS, "u", _EACH),
    "max_user_queuable": (Measure.TOTAL_JOBS, "u", _EACH),
    "max_user_res.ncpus": (Measure.RUNNING_CPUS, "u", _EACH),
    "max_group_run": (Measure.RUNNING_JOBS, "g", _EACH),
    "max_group_res.ncpus": (Measure.RUNNING_CPUS, "g", _EACH),
}
_JOB_LIMITS = {
    "running_jobs": (Measure.RUNNING_JOBS, "o", _EVERYONE),
    "total_jobs": (Measure.TOTAL_JOBS, "o", _EVERYONE),
    "waiting_jobs": (Measure.WAITING_JOBS, "o", _EVERYONE),
    "user_running_jobs": (Measure.RUNNING_JOBS, "u", _EACH),
}
# A queue's value replaces the server's, even when it is larger.
_RESOURCE_LIMITS: dict[str, tuple[Callable[[str], int], tuple[str, ...]]] = {
    "wall_time": (listing.seconds, ("resources_max.walltime",)),
    "default_wall_time": (listing.seconds, ("resources_default.walltime",)),
    "cpu_time": (listing.seconds, ("resources_max.cput",)),
    "default_cpu_time": (listing.seconds, ("resources_default.cput",)),
    "job_slots": (count, ("resources_max.procct", "resources_max.ncpus")),
    "memory": (listing.size, ("resources_max.mem",)),
    "virtual_memory": (listing.size, ("resources_max.vmem",)),
}
_ENTRY = re.compile(r"\[ *([ougp]) *: *\"?([^=\]\"]+?)\"? *= *(\d+) *\]")


class Rules:
    """The limits that a queue, or the server, sets."""

    def __init__(self, record: Record, is_server: bool) -> None:
        self.where = "server" if is_server else "queue"
        self._queues = None if is_server else frozenset({record.name})
        self.job_limits: dict[tuple[Measure, str, str], tuple[int, str]] = {}
        for key, value in record.repeated:
            source = f"{self.where} {key}"
            if key in _OLD_STYLE:
                self.job_limits[_OLD_STYLE[key]] = (count(value), source)
            elif key in _NEW_STYLE:
                entries = _ENTRY.findall(value)
                if not entries:
                    raise ValueError(f"{key} = {value[:40]!r} is not a limit")
                for kind, name, limit in entries:
                    self.job_limits[_NEW_STYLE[key], kind, name] = (count(limit), source)
        self.resource_limits = {
            name: (read(record[key]), f"{self.where} {key}")
            for name, (read, keys) in _RESOURCE_LIMITS.items()
            for key in reversed(keys)
            if key in record
        }
        self.named_users = {name for _, kind, name in self.job_limits if kind == "u"}

    def overall_caps(self) -> Iterator[Cap]:
        return self._caps(Scope.QUEUE if self._queues else Scope.SITE, "o", _EVERYONE, None)

    def caps_on(self, owner: Owner) -> Iterator[Cap]:
        yield from self._caps(Scope.USER, "u", owner.user, None)
        if owner.group:
            yield from self._caps(Scope.GROUP, "g", owner.group, Names(groups=frozenset({owner.group})))

    def _caps(self, scope: Scope, kind: str, name: str, owners: Optional[Names]) -> Iterator[Cap]:
        for measure in _NEW_STYLE.values():
            rule = self.job_limits.get((measure, kind, name)) or self.job_limits.get((measure, kind, _EACH))
            if rule:
                yield Cap(scope, measure, *rule, queues=self._queues, owners=owners)


class Policy:
    def __init__(self, server: Rules, queues: dict[str, Rules]) -> None:
        self._server = server
        self._queues = queues
        self._terms: dict[tuple[str, Owner], Terms] = {}

    def limits(self, queue: str) -> tuple[Limits, dict[str, str]]:
        rules = self._queues[queue]
        found = {**self._server.resource_limits, **rules.resource_limits}
        found.update({name: rules.job_limits[key] for name, key in _JOB_LIMITS.items() if key in rules.job_limits})
        # The server's limit on a user covers all queues together, and so each of them.
        per_user = [self._server.job_limits.get(_JOB_LIMITS["user_running_jobs"]), found.get("user_running_jobs")]
        if any(per_user):
            found["user_running_jobs"] = min(filter(None, per_user))
        limits = Limits(**{name: limit for name, (limit, _) in found.items()})
        return limits, {name: source for name, (_, source) in found.items()}

    def caps(self, queue: str) -> tuple[Cap, ...]:
        return (*self._queues[queue].overall_caps(), *self._server.overall_caps())

    def terms(self, queue: Queue, owner: Owner) -> Terms:
        levels = (self._queues[queue.name], self._server)
        singled_out = any(owner.user in rules.named_users for rules in levels)
        key = (queue.name, Owner(owner.user if singled_out else "", owner.group))
        if key not in self._terms:
            caps = tuple(cap for rules in levels for cap in rules.caps_on(key[1]))
            own = [cap.limit for cap in caps if (cap.scope, cap.measure) == (Scope.USER, Measure.RUNNING_JOBS)]
            self._terms[key] = Terms(replace(queue.limits, user_running_jobs=min(own)) if own else queue.limits, caps)
        return self._terms[key]


def gates(record: Record) -> list[Gate]:
    """A list counts only while it is switched on."""
    found = [
        _gate(record.names(f"acl_{kind}s"), f"{kind}s")
        for kind in ("user", "group")
        if record.is_true(f"acl_{kind}_enable")
    ]
    if len(found) == 2 and record.is_true("acl_logic_or"):
        users, groups = (gate.allow for gate in found)
        return [Gate(allow=Names(users.users, groups.groups))] if users and groups else []
    return found


def _gate(entries: list[str], kind: str) -> Gate:
    """The first entry that matches decides; a lone `+` or `*` lets in everyone else."""
    verdicts: dict[str, bool] = {}
    for entry in entries:
        verdicts.setdefault(entry.lstrip("+-").partition("@")[0] or "*", not entry.startswith("-"))
    others_allowed = verdicts.pop("*", False)
    named = Names(**{kind: frozenset(name for name, allowed in verdicts.items() if allowed != others_allowed)})
    return Gate(deny=named) if others_allowed else Gate(allow=named)
