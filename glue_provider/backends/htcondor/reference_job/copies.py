"""How many copies of a job each slot accepts, one after another.

START and a job's Requirements can depend on what a partitionable slot has left. So HTCondor also matches the job
against the slot as it would be before the last copy that fits. If that fails, we halve the range until we know.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands.ads import ClassAd, only
from glue_provider.backends.htcondor.commands.matcher import SLOT_ATTRIBUTES, JobAsks, Matcher, Matches
from glue_provider.backends.htcondor.jobs.ads import emptied, with_left
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.reference_job.size import ATTRIBUTES
from glue_provider.model import Amounts

_COUNTED_BY_US = {attribute.lower() for attribute in ATTRIBUTES.values()}
# How many jobs fit on a slot, and what each takes.
RoomFor = Callable[[CondorSlot, JobAsks], tuple[int, Amounts]]


class Acceptance(NamedTuple):
    asks: JobAsks
    most: Optional[int] = None  # copies that match now; None for all that fit


@dataclass
class _Search:
    """For one job on one slot."""

    asks: JobAsks
    takes: Amounts
    matching: int  # so many copies are known to match
    at_most: int
    trying: int


def accepted_copies(
    jobs: Mapping[str, ClassAd],
    slots: Mapping[int, tuple[CondorSlot, ClassAd]],
    room_for: RoomFor,
    matcher: Matcher[str],
) -> dict[str, dict[int, Acceptance]]:
    """By job and slot, for the slots that match now or when they are empty. A job without an answer is left out."""
    with_room = {number: with_left(slot.rough_left, ad) for number, (slot, ad) in slots.items() if slot.idle_cpus}
    now = matcher.match(jobs, with_room)
    when_empty = matcher.match(
        {name: jobs[name] for name in now}, {number: emptied(*slot) for number, slot in slots.items()}
    )
    found: dict[str, dict[int, Acceptance]] = {}
    searches: dict[str, dict[int, _Search]] = {}
    for name, matches in when_empty.items():
        found[name] = {n: Acceptance(asks, 0 if n in with_room else None) for n, asks in _by_slot(matches).items()}
        searches[name] = {}
        for number, asks in _by_slot(now[name]).items():
            fitting, takes = room_for(slots[number][0], asks)
            found[name][number] = Acceptance(asks, 1 if fitting > 1 else None)
            if fitting > 1 and not _looks_at_its_jobs(slots[number][1]):
                searches[name][number] = _Search(asks, takes, matching=1, at_most=fitting, trying=fitting)

    is_first_round = True
    while searches := {name: own for name, own in searches.items() if own}:
        answers = _try(searches, jobs, slots, matcher)
        for name, own in searches.items():
            for number, search in list(own.items()):
                if answers.get((name, number)) == search.asks:
                    search.matching = search.trying
                    found[name][number] = Acceptance(search.asks, None if is_first_round else search.matching)
                else:
                    search.at_most = search.trying - 1 if (name, number) in answers else search.matching
                search.trying = (search.matching + search.at_most + 1) // 2
                if search.matching == search.at_most:
                    del own[number]
        is_first_round = False
    return found


def _by_slot(matches: Matches) -> dict[int, JobAsks]:
    return {number: asks for asks, numbers in matches.items() for number in numbers}


def _looks_at_its_jobs(slot_ad: ClassAd) -> bool:
    """We cannot tell how lists such as ChildCpus would change, so only the first copy is sure there."""
    return any(name.startswith("child") for name in only(SLOT_ATTRIBUTES, slot_ad))


def _try(
    searches: Mapping[str, Mapping[int, _Search]],
    jobs: Mapping[str, ClassAd],
    slots: Mapping[int, tuple[CondorSlot, ClassAd]],
    matcher: Matcher[str],
) -> dict[tuple[str, int], Optional[JobAsks]]:
    """What the copy that is tried asks for, by job and slot. None if it does not match."""
    numbers: dict[Hashable, int] = {}  # many jobs leave a slot in the same state
    states: dict[int, ClassAd] = {}
    state_of: dict[str, dict[int, int]] = {name: {} for name in searches}
    for name, own in searches.items():
        others = frozenset(each for each in jobs[name] if each.startswith("requ")) - _COUNTED_BY_US
        for number, search in own.items():
            state = numbers.setdefault((number, search.trying, others, *search.takes.items()), len(numbers))
            if state not in states:
                states[state] = _after(search.trying - 1, search.takes, others, *slots[number])
            state_of[name][number] = state
    only_on = {name: frozenset(own.values()) for name, own in state_of.items()}
    answers: dict[tuple[str, int], Optional[JobAsks]] = {}
    for name, matches in matcher.match({name: jobs[name] for name in searches}, states, only_on).items():
        by_state = _by_slot(matches)
        answers.update({(name, number): by_state.get(state) for number, state in state_of[name].items()})
    return answers


def _after(copies: int, takes: Amounts, other_requests: frozenset[str], slot: CondorSlot, ad: ClassAd) -> ClassAd:
    """The slot when so many copies have started. `other_requests` has the job's attributes such as RequestFPGAs."""
    left = {resource: amount - copies * takes.get(resource, 0) for resource, amount in slot.left.items()}
    changed = {name: f"({ad[name]}) + {copies}" for name in ("numdynamicslots", "totalslots") if name in ad}
    for request in other_requests:
        if (resource := request.removeprefix("request")) != request and resource in ad:
            changed[resource] = f"({ad[resource]}) - {copies} * (TARGET.{request} ?: 0)"
    if "requiregpus" in other_requests and "availablegpus" in ad:  # not all of a slot's GPUs need be alike
        enough = f"countMatches(TARGET.RequireGPUs, MY.AvailableGPUs) >= {copies + 1} * TARGET.RequestGPUs"
        changed["requirements"] = f"({ad['requirements']}) && {enough}"
    return with_left(slot._replace(left=left).rough_left, {**ad, **changed})
