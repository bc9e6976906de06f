"""Where a reference job could run, and what it would take there."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands.matcher import JobAsks
from glue_provider.backends.htcondor.nodes import DISK, CondorSlot
from glue_provider.backends.htcondor.reference_job.copies import Acceptance
from glue_provider.backends.htcondor.reference_job.size import consumed, rounded_up
from glue_provider.backends.htcondor.settings.parameters import CondorParameters
from glue_provider.backends.shared.places import merged, times_that_fit
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts, Doubt, NodeState, Place

_NO_MATCH = "the job and the slot do not match"
_POWERED_DOWN = Doubt("some nodes are powered down, and only condor_rooster would wake them", "Offline")
_OWN_POLICY = Doubt("some slots have their own consumption policy", "CONSUMPTION_POLICY")
_ASSUMED = Doubt("on some nodes, START or the job depends on what only the negotiator knows", "START")
_NOT_MATCHED = Doubt("HTCondor did not say for which jobs START is true")
# These change as jobs start on a partitionable slot.
_CHANGING = re.compile(r"\b(cpus|memory|disk|gpus|numdynamicslots|totalslots|child\w+|available\w+)\b", re.IGNORECASE)


class JobToPlace(NamedTuple):
    asks: JobAsks  # on the slots that it does not match
    accepted: Optional[tuple[tuple[Acceptance, tuple[int, ...]], ...]]  # None if HTCondor has not matched it
    unknown: frozenset[str]  # the attributes that some slot needs, and that the job may or may not have
    names_platform: bool


class _Portion(NamedTuple):
    left: Amounts
    takes: Amounts
    doubts: tuple[Doubt, ...] = ()


class SlotRooms:
    def __init__(self, parameters: CondorParameters) -> None:
        self._parameters = parameters
        self._rounded = cache(lambda asks: rounded_up(dict(asks), parameters))

    def places(self, slots: Mapping[int, CondorSlot], job: JobToPlace) -> list[Place]:
        """A host is named once for each slot that it has."""
        accepted = {number: acceptance for acceptance, numbers in job.accepted or () for number in numbers}
        found = (place for number, slot in slots.items() for place in self._places_on(slot, job, accepted.get(number)))
        return sorted(merged(found), key=lambda place: -place.takes[CPUS])

    def room_for(self, slot: CondorSlot, asks: JobAsks) -> tuple[int, Amounts]:
        """How many jobs fit, and what the first takes."""
        portions = list(self._portions(slot, asks))
        return sum(times_that_fit(each.left, each.takes) for each in portions), portions[0].takes

    def _places_on(self, slot: CondorSlot, job: JobToPlace, acceptance: Optional[Acceptance]) -> Iterator[Place]:
        doubts = tuple(self._doubts(slot, job, acceptance))
        asks, most = acceptance or Acceptance(job.asks)
        portions = list(self._portions(slot, asks))
        first = portions[0]
        if most:
            portions = [first._replace(left={**first.left, CPUS: most * first.takes[CPUS]})]
        is_refused = job.accepted is not None and not acceptance and not _unknown_on(slot, job)
        # Where the job is too large, the site view says what it lacks.
        if (is_refused and times_that_fit(slot.size, first.takes)) or (most == 0 and self.room_for(slot, asks)[0]):
            obstacle, is_asleep = slot.obstacle or _NO_MATCH, False
        elif slot.state is NodeState.ASLEEP:
            obstacle, is_asleep, doubts = "", True, (*doubts, _POWERED_DOWN)
        else:
            obstacle, is_asleep = slot.obstacle, False
        for left, takes, more_doubts in portions:
            takes = {name: taken for name, taken in takes.items() if taken}
            yield Place(
                [slot.host], left, takes, slot.size, obstacle, is_asleep, doubts=doubts + more_doubts, part=slot.part
            )

    def _doubts(self, slot: CondorSlot, job: JobToPlace, acceptance: Optional[Acceptance]) -> Iterator[Doubt]:
        if unknown := _unknown_on(slot, job):
            yield Doubt(f"START on some nodes depends on the job attribute {', '.join(unknown)}")
        elif acceptance and acceptance.asks.is_assumed:
            yield _ASSUMED
        elif job.accepted is None and (
            slot.start.needs or (slot.is_partitionable and _CHANGING.search(slot.start.text))
        ):
            yield _NOT_MATCHED
        if not job.names_platform:  # condor_submit then makes it require that of the submit host
            for name, own in zip(("ARCH", "OPSYS"), slot.platform):
                if own != (default := self._parameters.get(name, own)).upper():
                    yield Doubt(f"some nodes have {name} = {own}, but jobs ask for {default} by default", name)

    def _portions(self, slot: CondorSlot, job: JobAsks) -> Iterator[_Portion]:
        """A request that gives no number takes all that the slot has."""
        wanted = zip((CPUS, MEMORY, GPUS, DISK), job[:4])
        asks = {resource: slot.size[resource] if amount is None else amount for resource, amount in wanted}
        asks[CPUS] = max(asks[CPUS], 1)
        rounded = self._rounded(tuple(asks.items()))
        if not slot.is_partitionable:  # it runs one job, which gets all of its CPUs
            yield _Portion(slot.left, {**asks, CPUS: max(slot.size[CPUS], asks[CPUS])})
        elif slot.consumption:
            takes = consumed(rounded, slot.consumption)  # the startd rounds the request first
            yield _Portion(slot.left, asks, (_OWN_POLICY,)) if takes is None else _Portion(slot.left, takes)
        elif not times_that_fit(slot.size, rounded):
            yield _Portion(slot.left, asks)
        else:
            yield _Portion(slot.left, rounded)
            # Where the rounded request no longer fits, the startd tries the job's own.
            jobs = times_that_fit(slot.left, rounded)
            rest = {name: slot.left[name] - jobs * taken for name, taken in rounded.items()}
            if times_that_fit(rest, asks):
                yield _Portion(rest, asks)


def _unknown_on(slot: CondorSlot, job: JobToPlace) -> list[str]:
    return sorted(name for name in slot.start.job_attributes if name.lower() in job.unknown) if job.unknown else []


def matches_nowhere(places: list[Place]) -> bool:
    """Whether it matches none of the slots that are large enough."""
    others = (place for place in places if place.obstacle != _NO_MATCH)
    is_open = any(times_that_fit(place.size, place.takes) for place in others)
    return not is_open and any(place.obstacle == _NO_MATCH for place in places)
