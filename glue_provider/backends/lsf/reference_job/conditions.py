"""Whether a host meets a queue's load thresholds and RES_REQ, and for how many jobs it would go on doing so."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.loads import Value, Values, number
from glue_provider.backends.lsf.nodes.hosts import FIXED_VALUES, LsfHost
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.model import Doubt

_SAME_TYPE = "type==local"


class HostVerdict(NamedTuple):
    jobs: int
    obstacle: str = ""  # why it is none
    doubt: Optional[Doubt] = None


_PASSES = HostVerdict(1)


class _Situation(NamedTuple):
    """All about a host that a verdict depends on."""

    values: tuple[tuple[str, Value], ...]
    lacking: frozenset[str]
    thresholds: tuple[tuple[str, Value], ...]


def could_ever_suit(hosts: Iterable[LsfHost], queue: LsfQueue, cluster: LsfCluster) -> Iterator[LsfHost]:
    """Without those that select[] rules out whatever their load."""
    selection = cluster.requirements[queue.name].selection
    names = selection.names & (FIXED_VALUES | cluster.booleans)
    verdicts: dict[tuple[Optional[Value], ...], Optional[bool]] = {}
    for host in hosts:
        key = tuple(cluster.fixed_value(host, name) for name in names)
        if key not in verdicts:
            values = {name: value for name, value in zip(names, key) if value is not None}
            lacking = {name for name in names & cluster.booleans if cluster.lacks(host, name)}
            verdicts[key] = selection.holds(values, lacking, cluster.submit_host)
        if verdicts[key] is not False:
            yield host


class HostConditions:
    def __init__(self, queue: LsfQueue, hosts: Sequence[LsfHost], cluster: LsfCluster) -> None:
        self.assumed: set[str] = set()  # conditions that a recording cannot decide, and that were taken to hold
        self._queue, self._cluster = queue, cluster
        self._selection = cluster.requirements[queue.name].selection
        self._verdicts: dict[object, HostVerdict] = {}
        # An early recording has no `bhosts -l`. Jobs that run in the queue show that its conditions can be met.
        self._may_assume = cluster.resources.were_not_recorded and bool(queue.use and queue.use.started)
        # A job runs on the submit host's type only, unless select[] names a type, a model or a Boolean resource.
        self._keeps_type = not self._selection.has_words and self._selection.names.isdisjoint(cluster.booleans)
        self._has_mixed_types = (
            len({host.static.values.get("type") for host in hosts if host.unused_slots} - {None}) > 1
        )

    def judge(self, host: LsfHost, takes: Mapping[str, float], most: int) -> HostVerdict:
        """How many jobs, up to `most`, would start one after the other if each reserves `takes`."""
        load = self._cluster.resources.by_host.get(host.name)
        own_thresholds = {name: value for name, value in load.thresholds.items() if name in takes} if load else {}
        names = {*self._selection.names, *self._queue.thresholds.values, *takes}
        values = ((name, self._cluster.value(host, name)) for name in names)
        situation = _Situation(
            values=tuple((name, value) for name, value in values if value is not None),
            lacking=frozenset(name for name in names if self._cluster.lacks(host, name)),
            thresholds=(*self._queue.thresholds.values.items(), *own_thresholds.items()),
        )
        key = (situation, most, *takes.items())
        verdict = self._verdicts.get(key)
        if verdict is None:
            verdict = self._verdicts[key] = self._fill(situation, takes, most)
        return (self._refusal_by_kind(host, verdict.jobs) or verdict) if verdict.jobs else verdict

    def _refusal_by_kind(self, host: LsfHost, jobs: int) -> Optional[HostVerdict]:
        dedicated = {name[1:] for name in host.static.resources if name.startswith("!")}
        if dedicated and dedicated.isdisjoint(self._selection.names):
            return HostVerdict(0, f"the host is only for jobs that ask for {min(dedicated)}")
        own_type, wanted = host.static.values.get("type"), self._cluster.submit_host.get("type")
        if not self._keeps_type or own_type is None:
            return None
        if wanted and own_type != wanted:
            return HostVerdict(0, f"the host is of type {own_type}, and jobs run on the gateway's type, {wanted}")
        if wanted or not self._has_mixed_types:
            return None
        if self._may_assume:
            self.assumed.add(_SAME_TYPE)
            return None
        cause = "jobs run only on hosts of the gateway's type, and `lshosts` does not list ce.host"
        return HostVerdict(jobs, doubt=Doubt(cause, _SAME_TYPE))

    def _fill(self, situation: _Situation, takes: Mapping[str, float], most: int) -> HostVerdict:
        values = dict(situation.values)
        changing = {name: amount for name, amount in takes.items() if amount and number(values.get(name)) is not None}
        in_conditions = {*self._selection.names, *dict(situation.thresholds)}
        doubt = None
        for started in range(most):
            for verdict in (
                self._by_thresholds(values, situation),
                self._by_selection(values, situation.lacking),
                self._by_reservations(values, situation.lacking, takes),
            ):
                if verdict.obstacle:
                    return HostVerdict(started, "" if started else verdict.obstacle, doubt)
                doubt = doubt or verdict.doubt
            if changing.keys().isdisjoint(in_conditions):
                return HostVerdict(self._until_used_up(values, changing, most), doubt=doubt)
            for name, amount in changing.items():
                values[name] = float(values[name]) + (amount if self._cluster.decreases(name) is False else -amount)
        return HostVerdict(most, doubt=doubt)

    def _until_used_up(self, values: Values, takes: Mapping[str, float], most: int) -> int:
        """How many jobs, up to `most`, find what they reserve."""
        for name, amount in takes.items():
            if self._cluster.decreases(name) is not False:
                left, jobs = float(values[name]), 0
                while jobs < most and left >= amount:
                    left -= amount
                    jobs += 1
                most = jobs
        return most

    def _by_thresholds(self, values: Values, situation: _Situation) -> HostVerdict:
        doubt = None
        for name, threshold in situation.thresholds:
            if name in situation.lacking:
                continue
            value, limit, decreases = number(values.get(name)), number(threshold), self._cluster.decreases(name)
            if value is None or limit is None or decreases is None:
                doubt = Doubt(f"queue {self._queue.name} has a threshold on {name}, whose value is unknown", name)
            elif decreases and value < limit:
                return HostVerdict(0, f"{name} is below the threshold of {limit:g} (loadSched)")
            elif not decreases and value > limit:
                return HostVerdict(0, f"{name} is above the threshold of {limit:g} (loadSched)")
        return HostVerdict(1, doubt=doubt) if doubt else _PASSES

    def _by_selection(self, values: Values, lacking: frozenset[str]) -> HostVerdict:
        holds = self._selection.holds(values, lacking, self._cluster.submit_host)
        if holds:
            return _PASSES
        missing = self._selection.names - values.keys()
        if holds is False or not missing.isdisjoint(lacking):
            return HostVerdict(0, f"the host does not meet select[{self._selection.text}]")
        if self._may_assume and missing and missing <= self._queue.thresholds.indices | FIXED_VALUES:
            self.assumed |= missing
            return _PASSES
        cause = f"queue {self._queue.name} has select[{self._selection.text}], with a value that is unknown"
        return HostVerdict(1, doubt=Doubt(cause, "RES_REQ"))

    def _by_reservations(self, values: Values, lacking: frozenset[str], takes: Mapping[str, float]) -> HostVerdict:
        doubt = None
        for name, amount in takes.items():
            left = number(values.get(name))
            if name in lacking:
                return HostVerdict(0, f"the host has no {name}, which each job reserves")
            if left is None:
                doubt = Doubt(f"jobs in {self._queue.name} reserve {name}, whose amount is unknown", "RES_REQ")
            elif left < amount and self._cluster.decreases(name) is not False:
                return HostVerdict(0, f"too little {name} is left, and each job reserves {amount:g}")
        return HostVerdict(1, doubt=doubt) if doubt else _PASSES
