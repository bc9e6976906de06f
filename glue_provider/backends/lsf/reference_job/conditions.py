"""Whether a host meets the load thresholds and a job's requirements, and for how many jobs it would go on doing so."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.commands.loads import Value, Values, number
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.queues.definitions import LsfQueue
from glue_provider.backends.lsf.reference_job.asked import LsfAskedJob
from glue_provider.model import Doubt

_SAME_TYPE = "type==local"


class HostVerdict(NamedTuple):
    jobs: int
    obstacle: str = ""  # why it is none
    doubt: Optional[Doubt] = None


_PASSES = HostVerdict(1)


class HostConditions:
    def __init__(self, queue: LsfQueue, hosts: Sequence[LsfHost], cluster: LsfCluster, job: LsfAskedJob) -> None:
        self._queue, self._cluster, self._values = queue, cluster, cluster.values
        self._selection, self._condition = job.requirements.selection, job.condition
        self.resources = {*self._selection.names, *queue.thresholds}  # those that the conditions name
        # A job runs on the submit host's type only, unless select[] names a type, a model or a Boolean resource.
        self._keeps_type = not self._selection.has_words and self._selection.names.isdisjoint(self._values.booleans)
        # LSF writes that rule into a job's select[] as `type == local`.
        self._keeps_type |= self._selection.has_local_type and "type" not in self._values.of_submit_host
        types = {host.static.values.get("type") for host in hosts if host.unused_slots or host.batch.reserved} - {None}
        self._has_mixed_types = len(types) > 1

    def judge(self, host: LsfHost, takes: Mapping[str, float], most: int) -> HostVerdict:
        """How many jobs, up to `most`, would start one after the other if each reserves `takes`."""
        verdict = self._fill(host, takes, most)
        return (self._by_kind_of_host(host, verdict.jobs) or verdict) if verdict.jobs else verdict

    def _by_kind_of_host(self, host: LsfHost, jobs: int) -> Optional[HostVerdict]:
        dedicated = {name[1:] for name in host.static.resources if name.startswith("!")}
        if dedicated and dedicated.isdisjoint(self._selection.names):
            return HostVerdict(0, f"the host is only for jobs that ask for {min(dedicated)}")
        own_type, wanted = host.static.values.get("type"), self._values.of_submit_host.get("type")
        if not self._keeps_type or own_type is None:
            return None
        if wanted and own_type != wanted:
            return HostVerdict(0, f"the host is of type {own_type}, and jobs run on the gateway's type, {wanted}")
        if wanted or not self._has_mixed_types:
            return None
        cause = "jobs run only on hosts of the gateway's type, and `lshosts` does not list ce.host"
        return HostVerdict(jobs, doubt=Doubt(cause, _SAME_TYPE))

    def _fill(self, host: LsfHost, takes: Mapping[str, float], most: int) -> HostVerdict:
        names = {*self.resources, *takes}
        values = {name: value for name in names if (value := self._values.current(host, name)) is not None}
        lacking = frozenset(name for name in names if self._values.lacks(host, name))
        # The host's status already shows whether it is within its own thresholds now.
        of_host = self._cluster.resources.load_of(host.name).thresholds
        thresholds = [*self._queue.thresholds.items(), *((name, of_host[name]) for name in of_host if name in takes)]
        changing = {name: amount for name, amount in takes.items() if amount and number(values.get(name)) is not None}
        in_conditions = {*self._selection.names, *dict(thresholds)}
        doubt = None
        for started in range(most):
            for verdict in (
                self._by_thresholds(values, lacking, thresholds),
                self._by_selection(values, lacking),
                self._by_reservations(values, lacking, takes),
            ):
                if verdict.obstacle:
                    return HostVerdict(started, "" if started else verdict.obstacle, doubt)
                doubt = doubt or verdict.doubt
            if changing.keys().isdisjoint(in_conditions):
                return HostVerdict(self._until_used_up(values, changing, most), doubt=doubt)
            for name, amount in changing.items():
                values[name] = float(values[name]) + (amount if self._values.decreases(name) is False else -amount)
        return HostVerdict(most, doubt=doubt)

    def _until_used_up(self, values: Values, takes: Mapping[str, float], most: int) -> int:
        """How many jobs, up to `most`, find what they reserve."""
        for name, amount in takes.items():
            if self._values.decreases(name) is not False:
                left, jobs = float(values[name]), 0
                while jobs < most and left >= amount:
                    left -= amount
                    jobs += 1
                most = jobs
        return most

    def _by_thresholds(
        self, values: Values, lacking: frozenset[str], thresholds: Iterable[tuple[str, Value]]
    ) -> HostVerdict:
        doubt = None
        for name, threshold in thresholds:
            if name in lacking:
                continue
            value, limit, decreases = number(values.get(name)), number(threshold), self._values.decreases(name)
            if value is None or limit is None or decreases is None:
                doubt = Doubt(f"queue {self._queue.name} has a threshold on {name}, whose value is unknown", name)
            elif decreases and value < limit:
                return HostVerdict(0, f"{name} is below the threshold of {limit:g} (loadSched)")
            elif not decreases and value > limit:
                return HostVerdict(0, f"{name} is above the threshold of {limit:g} (loadSched)")
        return HostVerdict(1, doubt=doubt) if doubt else _PASSES

    def _by_selection(self, values: Values, lacking: frozenset[str]) -> HostVerdict:
        # If the gateway's type is unknown, _by_kind_of_host decides whether that matters.
        local = {"type": values.get("type", ""), **self._values.of_submit_host}
        holds = self._selection.holds(values, lacking, local)
        if holds:
            return _PASSES
        missing = self._selection.names - values.keys()
        if holds is False or not missing.isdisjoint(lacking):
            return HostVerdict(0, f"the host does not meet {self._condition}")
        cause = f"queue {self._queue.name} has {self._condition}, with a value that is unknown"
        return HostVerdict(1, doubt=Doubt(cause, "RES_REQ"))

    def _by_reservations(self, values: Values, lacking: frozenset[str], takes: Mapping[str, float]) -> HostVerdict:
        doubt = None
        for name, amount in takes.items():
            left = number(values.get(name))
            if name in lacking:
                return HostVerdict(0, f"the host has no {name}, which each job reserves")
            if left is None:
                doubt = Doubt(f"jobs in {self._queue.name} reserve {name}, whose amount is unknown", "RES_REQ")
            elif left < amount and self._values.decreases(name) is not False:
                return HostVerdict(0, f"too little {name} is left, and each job reserves {amount:g}")
        return HostVerdict(1, doubt=doubt) if doubt else _PASSES
