"""The free slots of some people in a queue: how many reference jobs they could start, and why not more."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

from glue_provider.common.text import counted
from glue_provider.site.allowances import Allowances
from glue_provider.site.room import description_of
from glue_provider.site.sharing import Applicant, ShareOut
from glue_provider.site.view import Reason, Reasons


class FreeSlots(NamedTuple):
    jobs: Optional[int]  # None: unknown
    reasons: Reasons
    at_once: bool = False  # one of them would start on a node that is awake


def count_free_slots(applicants: Sequence[Applicant], allowances: Allowances) -> FreeSlots:
    """Never too high: those for whom something cannot be counted add nothing. If only they could, it is unknown."""
    in_order = sorted(applicants, key=lambda applicant: -applicant.room.jobs)
    certain = ShareOut(in_order, allowances)
    doubts = [Reason(f"{cause}, which we cannot count") for cause in certain.doubts()]
    on_nodes = (*description_of(in_order[0].conditions.job), *in_order[0].room.reasons)
    if not certain.jobs:
        nodes_in_doubt = any(each.room.doubts and not each.obstacle for each in in_order)
        if nodes_in_doubt or (doubts and ShareOut(in_order, allowances, ignore_doubts=True).jobs):
            return FreeSlots(None, (Reason("it is not known how many jobs would start"), *doubts, *on_nodes))
    causes = [Reason(f"{counted(certain.jobs, 'free slot')}: {cause}") for cause in certain.causes()]
    at_once = any(applicant.room.ready_nodes for applicant in certain.starters)
    return FreeSlots(certain.jobs, (*causes, *doubts, *on_nodes), at_once)
