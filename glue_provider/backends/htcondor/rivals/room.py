"""Where idle jobs fit now, and what they take there."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.jobs.idle import IdleGroup
from glue_provider.backends.htcondor.jobs.verdicts import MatchVerdict, Outlook, RequestOnSlots
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.reference_job.size import consumed, rounded_up
from glue_provider.backends.htcondor.settings.parameters import CondorParameters
from glue_provider.backends.shared.places import pieces_that_fit
from glue_provider.model import CPUS, MEMORY, Amounts, Place

_Pairs = tuple[tuple[str, int], ...]  # Amounts that can be the key of a cache


class RivalRoom:
    """Groups of jobs that match alike share one."""

    def __init__(self, places: Sequence[Place]) -> None:
        self.places = places
        self.fewest_cpus = min((place.takes[CPUS] for place in places), default=1)
        self.most_on_one_slot = max(map(pieces_that_fit, places), default=0)
        self.most_jobs = sum(pieces_that_fit(place) * len(place.nodes) for place in places)
        self.most_cpus = max((place.takes[CPUS] for place in places), default=1)


class _AlikeSlots(NamedTuple):
    first: CondorSlot
    left: Amounts
    hosts: Sequence[str]


class RivalRooms:
    def __init__(self, slots: Sequence[CondorSlot], parameters: CondorParameters) -> None:
        self._slots = slots
        self._with_room = tuple(number for number, slot in enumerate(slots) if slot.idle_cpus)
        self._alike = cache(self._find_alike)
        self._where_it_matches = cache(self._find_where_it_matches)
        self._wherever_it_fits = cache(self._find_wherever_it_fits)
        self._rounded = cache(lambda asks: rounded_up(dict(asks), parameters))

    def of(self, group: IdleGroup, verdict: Optional[MatchVerdict]) -> RivalRoom:
        if verdict and verdict.outlook is not Outlook.UNREADABLE:
            return self._where_it_matches(verdict.requests)
        # Even a deferred job counts here, since it can take its slot some time before it is due.
        least, most = (tuple(each.items()) for each in group.least_and_most)
        # Where the matcher has failed, the request can be larger on a slot than the listing shows.
        takes_whole_slot = group.sample is not None or group.job.has_unknown_size
        return self._wherever_it_fits(least, None if takes_whole_slot else most)

    def _find_where_it_matches(self, requests: Sequence[RequestOnSlots]) -> RivalRoom:
        places: list[Place] = []
        for request in requests:
            for slots in self._alike(request.slots):
                asks = {name: slots.left[name] if each is None else each for name, each in request.amounts.items()}
                asks[CPUS] = max(asks[CPUS], 1)
                places += self._place(slots, asks, asks)
        return RivalRoom(places)

    def _find_wherever_it_fits(self, least: _Pairs, most: Optional[_Pairs]) -> RivalRoom:
        places = (
            self._place(slots, dict(least), dict(most) if most else slots.left)
            for slots in self._alike(self._with_room)
        )
        return RivalRoom([place for each in places for place in each])

    def _find_alike(self, numbers: Sequence[int]) -> list[_AlikeSlots]:
        alike: dict[Hashable, list[CondorSlot]] = defaultdict(list)
        for slot in (self._slots[number] for number in numbers):
            alike[(slot.part, slot.is_partitionable, *slot.rough_left.items(), *slot.consumption.items())].append(slot)
        found = (_AlikeSlots(same[0], same[0].rough_left, [slot.host for slot in same]) for same in alike.values())
        # By default the negotiator prefers the slot that has the fewest CPUs left, and then the least memory.
        return sorted(found, key=lambda each: (each.left[CPUS], each.left[MEMORY]))

    def _place(self, slots: _AlikeSlots, least: Amounts, most: Amounts) -> Iterator[Place]:
        """A job fits if `least` does, and can then take `most`, as the slot rounds it up."""
        slot, left, hosts = slots
        if any(least[name] > left[name] for name in least):
            return
        if not slot.is_partitionable:
            yield Place(hosts, left, left, part=slot.part)
            return
        takes = consumed(self._rounded(tuple(most.items())), slot.consumption) or left
        # Where the rounded request no longer fits, the startd tries the job's own. That can be one more job.
        yield Place(hosts, {name: left[name] + takes[name] - least[name] for name in takes}, takes, part=slot.part)
