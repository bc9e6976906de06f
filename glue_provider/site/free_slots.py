"""The free slots of some people in a queue: the jobs that are certain to start, and the reasons in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.common.text import counted
from glue_provider.model import ReferenceJob, Scope
from glue_provider.site.allowances import Allowance, Allowances
from glue_provider.site.job_summary import cpus_of, description_of
from glue_provider.site.sharing import Applicant, ShareOut, Stop, share_out
from glue_provider.site.view import Reason, Reasons

_NO_ROOM = "no node has room for the reference job"
_ALL_TAKEN = "waiting jobs go first, and leave no room for the reference job"
_CAPS_NAMED = 5


class FreeSlots(NamedTuple):
    jobs: Optional[int]  # None: unknown
    reasons: Reasons
    job: ReferenceJob  # the narrowest that starts, or else that of the applicant with most room
    at_once: bool = False  # one of the jobs would start on a node that is awake


def count_free_slots(applicants: Sequence[Applicant], allowances: Allowances) -> FreeSlots:
    """Applicants under a doubt add nothing, so the figure is never too high. If only they have room, it is unknown."""
    in_order = sorted(applicants, key=lambda applicant: -applicant.room.jobs)
    certain = share_out(in_order, allowances)
    deciding = _deciding_allowances([*certain.stops, *_also_reached(certain.without_turn, allowances)])
    doubts = [Reason(f"{cause}, which we cannot count") for cause in _doubts(certain, deciding)]
    job = in_order[0].conditions.job
    on_nodes = (*description_of(job), *in_order[0].room.reasons)
    if not certain.jobs:
        nodes_in_doubt = any(each.room.doubts and not each.hindrance for each in in_order)
        if nodes_in_doubt or (doubts and share_out(in_order, allowances, ignore_doubts=True).jobs):
            return FreeSlots(None, (Reason("it is not known how many jobs would start"), *doubts, *on_nodes), job)
    causes = [Reason(f"{counted(certain.jobs, 'free slot')}: {cause}") for cause in _causes(certain, deciding)]
    at_once = any(applicant.room.ready_nodes for applicant in certain.starters)
    # People can get different defaults. With the narrowest job, the CPUs of all that start are never too many.
    narrowest = min((each.conditions.job for each in certain.starters), key=lambda own: cpus_of(own) or 0, default=job)
    return FreeSlots(certain.jobs, (*causes, *doubts, *on_nodes), narrowest, at_once)


def most_of(counts: Sequence[FreeSlots]) -> FreeSlots:
    """Of people with different reference jobs. An unknown figure could be more than 0, so it goes before 0."""
    best = max(counts, key=lambda count: (count.jobs or 0, count.jobs is None))
    return best._replace(at_once=any(count.at_once for count in counts))


def _also_reached(without_turn: Sequence[Applicant], allowances: Allowances) -> Iterator[Stop]:
    """An admin who removes a hindrance should not be surprised by a shared cap that is reached too."""
    for cohort, conditions, _ in without_turn:
        member = cohort.members[0]
        shared = [cap for cap in conditions.caps_on(member) if cap.limit and cap.scope is not Scope.USER]
        yield from (Stop(allowance) for allowance in allowances.of(shared, member.owner) if allowance.left <= 0)


def _deciding_allowances(stops: Sequence[Stop]) -> list[Allowance]:
    """Where a shared cap is reached, it does not matter who reached a cap of their own on the way."""
    shared = {stop.allowance for stop in stops if stop.allowance.cap.scope is not Scope.USER}
    deciding = (stop.allowance for stop in stops if stop.allowance in shared or shared.isdisjoint(stop.others))
    return list(dict.fromkeys(deciding))


def _causes(certain: ShareOut, deciding: Sequence[Allowance]) -> list[str]:
    """What kept the number from being higher."""
    if certain.fills_nodes:
        is_shared = any(applicant.room.before_rivals for applicant in certain.starters)
        return ["that is all the room that waiting jobs leave" if is_shared else "that is all the room on the nodes"]
    reached = [allowance for allowance in deciding if allowance.is_known]
    named = [allowance.in_words() for allowance in reached[:_CAPS_NAMED]]
    if len(reached) > _CAPS_NAMED:
        named.append(f"{counted(len(reached) - _CAPS_NAMED, 'further limit')} would be reached")
    hindrances = list(dict.fromkeys(map(_why_no_turn, certain.without_turn)))
    if certain.jobs:  # what stops some people matters less than what limits those who can start jobs
        return [*named, *hindrances] or ["only these are certain to start"]
    return [*hindrances, *named] or [_NO_ROOM]


def _why_no_turn(applicant: Applicant) -> str:
    return applicant.hindrance or (_ALL_TAKEN if applicant.room.before_rivals else _NO_ROOM)


def _doubts(certain: ShareOut, deciding: Sequence[Allowance]) -> list[str]:
    """What could not be counted."""
    hidden = [allowance.cap for allowance in deciding if not allowance.is_known]
    of_use = [f"the scheduler does not show how much of {cap.source}={cap.limit} is in use" for cap in hidden]
    return list(dict.fromkeys([*(doubt.cause for doubt in certain.doubts), *of_use]))
