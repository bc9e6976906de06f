"""What a waiting job needs, from what it asks for. Where we cannot tell, it can start in more places."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands import name_lists
from glue_provider.backends.lsf.commands.cluster import LsfCluster
from glue_provider.backends.lsf.jobs.long_listing import LsfRequest
from glue_provider.backends.lsf.nodes.hosts import LsfHost
from glue_provider.backends.lsf.nodes.likeness import HostLikeness
from glue_provider.backends.lsf.queues.res_req import SMALLEST_USUAL_MB, ResReq, Rusage, read_requirements
from glue_provider.backends.lsf.queues.selection import SelectCondition
from glue_provider.backends.lsf.queues.slots import SlotsOnHost

_LONGEST_CONDITION = 400  # characters; a user could nest a longer one too deeply to evaluate
_ROUNDING = 1.05


class LsfNeeds(NamedTuple):
    slots: int
    span: Optional[int]  # the most slots on one host; None if they can lie anywhere
    reserved: Mapping[str, Rusage]
    selection: SelectCondition
    hides_amounts: bool = False  # it may reserve any amount of any resource
    least_memory: float = 0  # on each of its hosts, whatever the unit and the number of its slots there

    @property
    def hosts_needed(self) -> int:
        return math.ceil(self.slots / self.span) if self.span else 1


class NeedsFinder:
    def __init__(
        self, cluster: LsfCluster, slots: Mapping[str, Mapping[str, SlotsOnHost]], likeness: HostLikeness
    ) -> None:
        """`slots` has the hosts of each queue."""
        self._cluster, self._slots = cluster, slots
        self._requirements = cache(self._read)
        self._least_memory = cache(self._find_least_memory)
        self._selected = cache(self._select)
        self._likeness = likeness

    def of(self, queue: str, request: LsfRequest) -> LsfNeeds:
        own, of_queue = self._requirements(request.requirement), self._cluster.requirements[queue]
        span = request.slots if own.on_one_host else own.slots_per_host
        is_compound = "{" in request.requirement
        return LsfNeeds(
            slots=request.slots,
            span=min(span, request.slots) if span and not is_compound else None,
            reserved={**of_queue.reserved, **own.reserved},
            selection=own.selection,
            hides_amounts=is_compound or own.hides_amounts,
            least_memory=0 if is_compound or own.hides_amounts else self._least_memory(request.requirement),
        )

    def hosts(self, queue: str, request: LsfRequest) -> list[LsfHost]:
        """Those that it could use, whatever their load."""
        needs = self.of(queue, request)
        hosts = self._selected(queue, needs.selection.text, request.hosts, needs.span or 1)
        return [host for host in hosts if most_memory(host) >= needs.least_memory] if needs.least_memory else hosts

    def _find_least_memory(self, requirement: str) -> float:
        memory = read_requirements(requirement, self._cluster.job_unit).reserved.get("mem")
        return memory.amount if memory else 0

    def _read(self, requirement: str) -> ResReq:
        requirements = read_requirements(requirement, self._cluster.job_unit)
        memory = requirements.reserved.get("mem")
        if memory and memory.amount < SMALLEST_USUAL_MB and self._cluster.job_unit.is_assumed:
            requirements.reserved["mem"] = memory._replace(amount=memory.amount * 1024)
        # Each part of a compound requirement has its own select[].
        if "{" in requirement or len(requirements.selection.text) > _LONGEST_CONDITION:
            requirements.selection = SelectCondition("")
        return requirements

    def _select(self, queue: str, condition: str, asked: tuple[str, ...], slots: int) -> list[LsfHost]:
        cluster, selection = self._cluster, SelectCondition(condition)
        names = list(self._slots[queue])
        is_known = all(name_lists.name_in(word) in cluster.hosts or word in cluster.host_groups for word in asked)
        if asked and is_known:
            names = name_lists.resolve(asked, cluster.host_groups).among(self._slots[queue])
        # `type == local` means the job's own submit host, which we do not read.
        hosts = (cluster.hosts[name] for name in self._likeness.selectable(names, selection, {}))
        return [host for host in hosts if host.slots >= slots]


def most_memory(host: LsfHost) -> float:
    """`lshosts` rounds it."""
    return host.static.hardware.memory * _ROUNDING if host.static.hardware.memory else math.inf
