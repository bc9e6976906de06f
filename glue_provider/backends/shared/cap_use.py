"""The use of a cap, where the scheduler charges more to it than the listed jobs show.

A cap that has no use of its own needs none of this: the site view adds up the tallies for it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from glue_provider.model import Cap, JobTally


def use_by_share(cap: Cap, tallies: Iterable[JobTally]) -> Counter[str]:
    """By `Cap.share_of`. A job of unknown size counts as 1."""
    use: Counter[str] = Counter()
    for tally in tallies:
        if cap.counts(tally.kind):
            amount = tally.amount(cap.measure.resource)
            use[cap.share_of(tally.kind.owner)] += tally.jobs if amount is None else amount
    return use


def with_use(cap: Cap, use: Mapping[str, int]) -> Cap:
    """`use` is by `Cap.share_of`."""
    return replace(cap, used_by=use) if cap.is_on_each else replace(cap, used=use.get("", 0))
