"""How many reference jobs some people could start: the room on the nodes, shared out under the caps."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Optional, Union

from glue_provider.common.text import counted
from glue_provider.model import UNKNOWN, Bound
from glue_provider.site.allowances import Allowances
from glue_provider.site.ledger import Ledger
from glue_provider.site.sharing import ALL_THE_ROOM, Applicant, Count, share_out
from glue_provider.site.view import Reason, Reasons


class Startable(NamedTuple):
    jobs: Union[int, Bound]  # a number, or UNKNOWN
    reasons: Reasons
    at_once: bool = False  # one of them would start on a node that is awake


class JobCounter:
    def __init__(self, ledger: Ledger) -> None:
        self._allowances = Allowances(ledger)
        self._largest: dict[Hashable, Count] = {}

    def startable_jobs(self, applicants: Sequence[Applicant]) -> Startable:
        """Never too high: those for whom something cannot be counted add nothing. If only they could, it is UNKNOWN."""
        in_order = sorted(applicants, key=lambda applicant: -applicant.room.jobs)
        sure = self._sure_count(in_order)
        doubts = [Reason(f"{cause}, which we cannot count") for cause in sure.doubts]
        on_nodes = in_order[0].room.reasons
        if not sure.jobs:
            nodes_in_doubt = any(each.room.doubts and not each.obstacle for each in in_order)
            if nodes_in_doubt or (sure.doubts and share_out(in_order, self._allowances, hopeful=True).jobs):
                return Startable(UNKNOWN, (Reason("it is not known how many jobs would start"), *doubts, *on_nodes))
        figure = counted(sure.jobs, "free slot")
        causes = [Reason(f"{figure}: {cause}") for cause in sure.causes]
        at_once = any(in_order[place].room.ready_nodes for place in sure.starters)
        return Startable(sure.jobs, (*causes, *doubts, *on_nodes), at_once)

    def _sure_count(self, applicants: Sequence[Applicant]) -> Count:
        """Going through thousands of members is slow, so one queue's count also answers for queues like it."""
        likeness, room = _likeness(applicants), applicants[0].room.jobs
        known = self._largest.get(likeness)
        if known and room <= known.jobs:
            return known._replace(jobs=room, causes=[ALL_THE_ROOM], fills_nodes=True)
        if known and not known.fills_nodes:  # the caps stop them before the nodes do
            return known
        count = share_out(applicants, self._allowances, hopeful=False)
        if likeness:
            self._largest[likeness] = count
        return count


def _likeness(applicants: Sequence[Applicant]) -> Optional[Hashable]:
    """Equal for queues that differ only in how many jobs their nodes have room for. None if more can differ."""
    parts = []
    for applicant in applicants:
        cohort, conditions, room = applicant
        if len(room.lots) != 1 or room.jobs != applicants[0].room.jobs or not room.jobs:
            return None
        [lot] = room.lots
        if lot.node or lot.pools or bool(room.ready_nodes) != bool(applicants[0].room.ready_nodes):
            return None
        rules = (conditions.caps, conditions.doubts, conditions.profile_caps)
        parts.append((cohort, applicant.obstacle, *rules, *lot.takes.items()))
    return tuple(parts)
