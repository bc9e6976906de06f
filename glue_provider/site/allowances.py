"""How much of each cap is left: now, and after the jobs that we count as started."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Optional

from glue_provider.model import JOBS, NODES, Cap, Counted, JobState, Owner, Scope
from glue_provider.site.ledger import Ledger
from glue_provider.site.lots import Lot

CapShare = tuple[Cap, str, str]
CapUse = Mapping[CapShare, int]


def cap_share(cap: Cap, owner: Owner, node: str = "") -> CapShare:
    """The same for all who use up a cap together, whatever limit each has. `node` is for a cap on each node."""
    return cap.without_limit, cap.share_of(owner), node


@dataclass(frozen=True, eq=False)
class Allowance:
    """What is left of one cap, or of one share of a cap that is on each user, group or account."""

    cap: Cap
    share: str
    left: int
    counter: int  # the same number for allowances that count the same use against different limits
    is_known: bool  # otherwise `left` is the most that it can be
    counted_nodes: frozenset[str]  # under a cap on nodes: those on which a further job costs nothing
    by_rivals: int  # what waiting jobs will take of it; that is not in `left`

    @property
    def resource(self) -> str:
        return self.cap.measure.resource

    @property
    def counts_running_jobs(self) -> bool:
        """Otherwise a job that starts at once needs room under the cap, but does not use it up."""
        return JobState.RUNNING in self.cap.measure.counted.states

    def in_words(self) -> str:
        """Such as `account lhcb has 3 of GrpJobs=2 running`."""
        cap = self.cap
        who, setting = cap.holder or "the site", cap.setting
        if cap.is_on_each:
            who, setting = f"{cap.scope.value} {self.share}", cap.source
        kind = cap.measure.counted
        state = {Counted.STARTED: "running", Counted.TOTAL: "submitted"}.get(kind, kind.value)
        what = state if self.resource == JOBS else f"{self.resource} in {state} jobs"
        next_ones = f", and waiting jobs will take {self.by_rivals} more" if self.by_rivals else ""
        return f"{who} has {cap.limit - self.left - self.by_rivals} of {setting}={cap.limit} {what}{next_ones}"


class Allowances:
    """For one queue. It gives the same Allowance to all who share it."""

    def __init__(
        self, ledger: Ledger, first_choices: Optional[frozenset[str]] = None, by_rivals: Optional[CapUse] = None
    ) -> None:
        """`by_rivals` is the use by waiting jobs that will start before a new one."""
        self._ledger = ledger
        self._first_choices = first_choices
        self._by_rivals = by_rivals or {}
        self._found: dict[tuple[Cap, str, str], Allowance] = {}
        self._counters: dict[CapShare, int] = {}

    def of(self, caps: Iterable[Cap], owner: Owner, node: str = "") -> list[Allowance]:
        """`node` is for caps that each node has to itself."""
        allowances = []
        for cap in caps:
            key = (cap, cap.share_of(owner), node)
            allowance = self._found.get(key)
            if allowance is None:
                allowance = self._found[key] = self._work_out(cap, owner, node)
            allowances.append(allowance)
        return allowances

    def of_lot(self, lot: Lot, owner: Owner) -> list[Allowance]:
        of_node = self.of([cap for cap in lot.caps if cap.binds(owner)], owner, lot.node)
        return of_node + self.of([cap for cap in lot.pools if cap.binds(owner)], owner)

    def use_by(self, spending: "Spending") -> CapUse:
        return {key: spending.spent[counter] for key, counter in self._counters.items() if counter in spending.spent}

    def _work_out(self, cap: Cap, owner: Owner, node: str) -> Allowance:
        share, used = cap.share_of(owner), self._ledger.used(cap, owner)
        # A ceiling on the whole site's jobs is there to protect the scheduler, and is far from reached.
        is_known = used is not None or (cap.scope is Scope.SITE and cap.measure == (Counted.TOTAL, JOBS))
        nodes = cap.nodes_in_use.get(share, frozenset())
        if self._first_choices is not None:
            nodes &= self._first_choices
        key = cap_share(cap, owner, node)
        counter = self._counters.setdefault(key, len(self._counters))
        by_rivals = self._by_rivals.get(key, 0) if self._by_rivals else 0
        return Allowance(cap, share, cap.limit - (used or 0) - by_rivals, counter, is_known, nodes, by_rivals)


class Spending:
    """What the jobs of one count have taken of the allowances."""

    def __init__(self, ignore_doubts: bool) -> None:
        """Unless `ignore_doubts`, an allowance whose use is not known allows nothing."""
        self._ignore_doubts = ignore_doubts
        self.spent: dict[int, int] = {}  # by counter
        self._nodes: dict[int, set[str]] = {}

    def allowed(self, allowances: Iterable[Allowance], lot: Lot, wanted: int) -> tuple[int, Optional[Allowance]]:
        """How many of the `wanted` jobs these allow, and the one that allows fewest if that is not all."""
        tightest = None
        for allowance in allowances:
            each_job, once = lot.takes.get(allowance.resource, 0), self._for_a_new_node(allowance, lot)
            if not each_job and not once:
                continue
            left = allowance.left - self.spent.get(allowance.counter, 0) - once
            if left < each_job or not (allowance.is_known or self._ignore_doubts):
                return 0, allowance
            if each_job and allowance.counts_running_jobs and left // each_job < wanted:
                wanted, tightest = left // each_job, allowance
        return wanted, tightest

    def spend(self, allowances: Iterable[Allowance], lot: Lot, jobs: int) -> None:
        for counter, allowance in {each.counter: each for each in allowances}.items():
            if allowance.counts_running_jobs:
                amount = jobs * lot.takes.get(allowance.resource, 0) + self._for_a_new_node(allowance, lot)
                self.spent[counter] = self.spent.get(counter, 0) + amount
                if allowance.resource in lot.takes_once:
                    self._nodes_of(allowance).add(lot.node)

    def nodes_counted_by(self, allowances: Iterable[Allowance]) -> set[str]:
        """The nodes that every cap on nodes among these has already paid for."""
        of_each = [self._nodes_of(allowance) for allowance in allowances if allowance.resource == NODES]
        return set.intersection(*of_each) if of_each else set()

    def _nodes_of(self, allowance: Allowance) -> set[str]:
        if allowance.counter not in self._nodes:
            self._nodes[allowance.counter] = set(allowance.counted_nodes)
        return self._nodes[allowance.counter]

    def _for_a_new_node(self, allowance: Allowance, lot: Lot) -> int:
        """What the next job takes on top, if it is the first on its node."""
        amount = lot.takes_once.get(allowance.resource, 0)
        return 0 if not amount or lot.node in self._nodes_of(allowance) else amount
