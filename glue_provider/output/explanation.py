"""Each published figure of a queue, with what decided it."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, Optional, Union

from glue_provider.common.nodesets import fold
from glue_provider.config import Config
from glue_provider.glue.glue1 import dynamic_attributes
from glue_provider.glue.values import name_tokens
from glue_provider.model import UNKNOWN, UNLIMITED, Sourced
from glue_provider.output.tables import Cell, Figure, Table, duration
from glue_provider.site.view import Offer, QueueView, Reason

STATUS = "GlueCEStateStatus"
ACCESS = "GlueCEAccessControlBaseRule"
FREE_SLOTS = "GlueCEStateFreeJobSlots"
ESTIMATED_WAIT = "GlueCEStateEstimatedResponseTime"
WORST_WAIT = "GlueCEStateWorstResponseTime"
_MEMORY = "GlueCECapability"

_FIGURES = {STATUS: "status", FREE_SLOTS: "free_slots", ESTIMATED_WAIT: "estimated_wait", WORST_WAIT: "worst_wait"}
_LIMITS = {
    "GlueCEPolicyMaxObtainableWallClockTime": "wall_time",
    "GlueCEPolicyMaxWallClockTime": "default_wall_time",
    "GlueCEPolicyMaxObtainableCPUTime": "cpu_time",
    "GlueCEPolicyMaxCPUTime": "default_cpu_time",
    "GlueCEPolicyMaxRunningJobs": "running_jobs",
    "GlueCEPolicyMaxWaitingJobs": "waiting_jobs",
    "GlueCEPolicyMaxTotalJobs": "total_jobs",
    "GlueCEPolicyMaxSlotsPerJob": "job_slots",
}
_NO_LIMIT = "nothing sets a limit"
_MOST_NODES_NAMED = 40  # in one reason


class Explanation(NamedTuple):
    queue: str
    vo: Optional[str]  # None: the CE itself
    attribute: str  # of GLUE 1.3
    value: Union[int, str, None]  # as published; None if it is left out
    because: list[str]


class Explainer:
    def __init__(self, config: Config) -> None:
        self._undefined = config.publish.undefined
        self._vo_tokens = name_tokens(vo.name for vo in config.vos)
        self._sentence = cache(_sentence)  # many offers share a reason with thousands of nodes

    def explain(self, queue: QueueView, vo: Optional[str] = None) -> Iterator[Explanation]:
        """For one VO, or else for the CE and all VOs."""
        if vo is None:
            yield from self._offer(queue, None, queue.offer)
            if not queue.access:
                yield Explanation(queue.name, None, ACCESS, None, ["no VO is configured"])
        for name in queue.access if vo is None else [vo]:
            rule = f"VO:{self._vo_tokens[name]}" if name in queue.vos else None
            yield Explanation(queue.name, name, ACCESS, rule, self.sentences(queue.access[name]))
            if name in queue.vos:
                yield from self._offer(queue, name, queue.vos[name])

    def sentences(self, reasons: Sequence[Reason]) -> list[str]:
        return [self._sentence(reason) for reason in reasons]

    def _offer(self, queue: QueueView, vo: Optional[str], offer: Offer) -> Iterator[Explanation]:
        published = dynamic_attributes(offer, queue, self._undefined)
        because = {attribute: self.sentences(offer.reasons[figure]) for attribute, figure in _FIGURES.items()}
        because.update({attribute: [_why(offer.limits.sourced(name))] for attribute, name in _LIMITS.items()})
        for attribute, sentences in because.items():
            value = published[attribute]
            assert value is None or isinstance(value, (int, str))
            yield Explanation(queue.name, vo, attribute, value, sentences)
        # A view has the memory only where it differs from its CE's.
        memory = offer.limits.sourced("memory")
        if isinstance(memory.value, int) and (vo is None or memory.value != queue.offer.limits.memory):
            yield Explanation(queue.name, vo, _MEMORY, f"MaxMemoryMB={memory.value}", [_why(memory)])


def _sentence(reason: Reason) -> str:
    if not reason.nodes:
        return reason.text
    nodes = sorted(set(reason.nodes))
    names = fold(nodes[:_MOST_NODES_NAMED])
    if len(nodes) > _MOST_NODES_NAMED:
        names += f" and {len(nodes) - _MOST_NODES_NAMED:,} more"
    return f"{reason.text}: {names}"


def _why(limit: Sourced) -> str:
    if limit.value is UNKNOWN:
        return f"it is unknown: {limit.source or 'the scheduler does not show it'}"
    if limit.value is UNLIMITED:
        return f"{limit.source} sets no limit" if limit.source else _NO_LIMIT
    return f"it comes from {limit.source}"


def tables(explanations: Sequence[Explanation]) -> list[Table]:
    """One for each queue and VO. A VO's limits are shown where they differ from the CE's."""
    of_ces = {(each.queue, each.attribute): (each.value, each.because) for each in explanations if each.vo is None}
    rows: dict[tuple[str, Optional[str]], list[list[Cell]]] = {}
    for each in explanations:
        is_repeated = each.vo is not None and of_ces.get((each.queue, each.attribute)) == (each.value, each.because)
        if is_repeated and each.attribute in _LIMITS:
            continue
        name = each.attribute.removeprefix("GlueCE").removeprefix("State").removeprefix("Policy")
        first, *further = each.because
        own = rows.setdefault((each.queue, each.vo), [])
        own.append([name, _shown(each), first])
        own += [["", "", sentence] for sentence in further]
    return [
        Table(f"Queue {queue}, {f'VO {vo}' if vo else 'for everyone'}", ["Attribute", "Value", "Why"], cells)
        for (queue, vo), cells in rows.items()
    ]


def _shown(explanation: Explanation) -> Cell:
    value = explanation.value
    if value is None:
        return "left out"
    if isinstance(value, int) and value >= 60 and explanation.attribute in (ESTIMATED_WAIT, WORST_WAIT):
        return Figure(f"{value} ({duration(value)})")
    return Figure(value)
