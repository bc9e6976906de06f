"""Rows of `bjobs` that the scheduler's own counts do not allow, as when a job's name contains a whole row.

Jobs also start and end between two commands. So `bqueues` is asked both before and after `bjobs`, and a row is left
out only if `busers` lacks room for it too, or if its queue counts no such job at all.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Optional

from glue_provider.backends.lsf.jobs.listing import LsfJobListing, SlotCountKey, SuspectRow
from glue_provider.backends.lsf.limits.busers import BusersRow
from glue_provider.backends.lsf.queues.definitions import LsfQueue, SlotCounts
from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, excerpt

_JOBS_NAMED = 5
_NO_USE, _NO_ROW = SlotCounts(0, 0), BusersRow()

QueueCounts = Mapping[str, Optional[SlotCounts]]


def remove_forged_rows(
    listing: LsfJobListing,
    queues: Sequence[LsfQueue],
    users: Optional[Mapping[str, BusersRow]],
    count_again: Callable[[], QueueCounts],
) -> Optional[Notice]:
    # No name comes before the first row, so it is true. A command that does not count it cannot be used as a check.
    first = listing.first
    earlier = {queue.name: queue.use for queue in queues}
    if first is None or first.slots > _slots_counted(earlier, first.key):
        return None
    comparison = _SlotComparison(listing, users if users and first.key.user in users else None)
    doubted = [each for each, rows in listing.rows.items() if rows.suspects and comparison.surplus(each, earlier) > 0]
    if not doubted:
        return None
    later = {**earlier, **count_again()}

    def likelihood(key: SlotCountKey) -> tuple[int, float]:
        return comparison.surplus_of_queue(key, earlier), max(listing.rows[key].suspects).suspicion

    removed: list[SuspectRow] = []
    for key in sorted(doubted, key=likelihood, reverse=True):
        slots = min(comparison.surplus(key, earlier), comparison.surplus(key, later), listing.rows[key].slots)
        if slots > 0:
            removed += _remove(listing, key, slots)
            comparison.add(key, -slots)
    return _notice(removed) if removed else None


class _SlotComparison:
    """Compares the listed slots with the counted ones."""

    def __init__(self, listing: LsfJobListing, users: Optional[Mapping[str, BusersRow]]) -> None:
        self._users = users
        # By name, and by whether the jobs have started.
        self._by_user: dict[tuple[str, bool], int] = defaultdict(int)
        self._by_queue: dict[tuple[str, bool], int] = defaultdict(int)
        for key, rows in listing.rows.items():
            self.add(key, rows.slots)

    def add(self, key: SlotCountKey, slots: int) -> None:
        self._by_user[key.user, key.is_started] += slots
        self._by_queue[key.queue, key.is_started] += slots

    def surplus_of_queue(self, key: SlotCountKey, counts: QueueCounts) -> int:
        return self._by_queue[key.queue, key.is_started] - _slots_counted(counts, key)

    def surplus(self, key: SlotCountKey, counts: QueueCounts) -> int:
        user, queue, is_started = key
        of_queue = self.surplus_of_queue(key, counts)
        if queue in counts and counts[queue] is None:
            return 0
        if queue in counts and not _slots_counted(counts, key):
            return of_queue
        row = None if self._users is None else self._users.get(user, _NO_ROW)
        if row is None or not row.is_readable:  # we cannot tell whose rows are too many
            return 0
        of_user = self._by_user[user, is_started] - (row.use.started if is_started else row.pending_jobs)
        # Waiting jobs with several slots leave room in the queue's count. The user's own row then decides.
        if of_queue < 0 and not is_started and user in (self._users or ()):
            return of_user
        return min(of_user, of_queue)


def _slots_counted(counts: QueueCounts, key: SlotCountKey) -> int:
    use = counts.get(key.queue) or _NO_USE
    return use.started if key.is_started else use.pending


def _remove(listing: LsfJobListing, key: SlotCountKey, slots: int) -> list[SuspectRow]:
    """Take `slots` away: first the suspects, then jobs of the same size. Returns the likeliest false rows."""
    rows = listing.rows[key]
    suspects = sorted(rows.suspects, key=lambda each: (each.job.slots == slots, each.suspicion), reverse=True)
    usual_size = next((each.job.slots for each in suspects if 0 < each.job.slots <= slots), 1)
    removed = []
    for suspect in suspects:
        if suspect.job.slots == usual_size and usual_size <= slots:
            listing.remove(suspect)
            removed.append(suspect)
            slots -= suspect.job.slots
    for tally in sorted(rows.tallies, key=lambda each: -each.jobs):
        held = (tally.cpus or 0) if key.is_started else tally.jobs
        taken = min(slots, held)
        if taken > 0:
            tally.jobs = min(max(tally.jobs - taken // usual_size, 1), held - taken)
            tally.cpus = held - taken if key.is_started else None
            slots -= taken
    return removed or suspects[:1]


def _notice(removed: Sequence[SuspectRow]) -> Notice:
    in_order = sorted(removed, key=lambda each: each.place)
    named = [f"job {excerpt(each.job.id)} after job {excerpt(each.before.id)}" for each in in_order[:_JOBS_NAMED]]
    if len(removed) > _JOBS_NAMED:
        named.append(counted(len(removed) - _JOBS_NAMED, "more row"))
    return Notice(
        "forged-row",
        "`bjobs` lists more jobs than `bqueues` and `busers` count, so the surplus is left out; "
        f"the likely false rows are {', '.join(named)}",
        f"run `bjobs -l` on job {excerpt(in_order[0].before.id)} to see whether its name contains a row of `bjobs`",
    )
