"""Rows of `bjobs` that the scheduler's own counts do not allow, as when a job's name contains a whole row.

Jobs also start and end between two commands. So `bqueues` is asked both before and after `bjobs`, and a row is left
out only if `busers` lacks room for it too, or if its queue counts no such job at all.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Optional

from glue_provider.backends.lsf.jobs.listing import LsfJobListing, SuspectJob, UserInQueue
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
    # No name comes before the first row, so it is true. A command that does not count it is no witness.
    first = listing.first
    earlier = {queue.name: queue.use for queue in queues}
    if first is None or first.slots > _slots_counted(earlier, first.heading):
        return None
    audit = _SlotComparison(listing, users if users and first.heading.user in users else None)
    doubted = [each for each, rows in listing.rows.items() if rows.suspects and audit.surplus(each, earlier) > 0]
    if not doubted:
        return None
    later = {**earlier, **count_again()}

    def likelihood(heading: UserInQueue) -> tuple[int, float]:
        return audit.surplus_of_queue(heading, earlier), max(listing.rows[heading].suspects).suspicion

    removed: list[SuspectJob] = []
    for heading in sorted(doubted, key=likelihood, reverse=True):
        slots = min(audit.surplus(heading, earlier), audit.surplus(heading, later), listing.rows[heading].slots)
        if slots > 0:
            removed += _remove(listing, heading, slots)
            audit.add(heading, -slots)
    return _notice(removed) if removed else None


class _SlotComparison:
    """Compares the listed slots with the counted ones."""

    def __init__(self, listing: LsfJobListing, users: Optional[Mapping[str, BusersRow]]) -> None:
        self._users = users
        # By name, and by whether the jobs have started.
        self._by_user: dict[tuple[str, bool], int] = defaultdict(int)
        self._by_queue: dict[tuple[str, bool], int] = defaultdict(int)
        for heading, rows in listing.rows.items():
            self.add(heading, rows.slots)

    def add(self, heading: UserInQueue, slots: int) -> None:
        self._by_user[heading.user, heading.is_started] += slots
        self._by_queue[heading.queue, heading.is_started] += slots

    def surplus_of_queue(self, heading: UserInQueue, counts: QueueCounts) -> int:
        return self._by_queue[heading.queue, heading.is_started] - _slots_counted(counts, heading)

    def surplus(self, heading: UserInQueue, counts: QueueCounts) -> int:
        user, queue, is_started = heading
        of_queue = self.surplus_of_queue(heading, counts)
        if queue in counts and counts[queue] is None:
            return 0
        if queue in counts and not _slots_counted(counts, heading):
            return of_queue
        row = None if self._users is None else self._users.get(user, _NO_ROW)
        if row is None or not row.is_readable:  # we cannot tell whose rows are too many
            return 0
        of_user = self._by_user[user, is_started] - (row.use.started if is_started else row.pending_jobs)
        # Waiting jobs with several slots leave room in the queue's count. The user's own row then decides.
        if of_queue < 0 and not is_started and user in (self._users or ()):
            return of_user
        return min(of_user, of_queue)


def _slots_counted(counts: QueueCounts, heading: UserInQueue) -> int:
    use = counts.get(heading.queue) or _NO_USE
    return use.started if heading.is_started else use.pending


def _remove(listing: LsfJobListing, heading: UserInQueue, slots: int) -> list[SuspectJob]:
    """Take `slots` away: first the suspects, then jobs of the same size. Returns the likeliest culprits."""
    rows = listing.rows[heading]
    suspects = sorted(rows.suspects, key=lambda each: (each.job.slots == slots, each.suspicion), reverse=True)
    usual_size = next((each.job.slots for each in suspects if 0 < each.job.slots <= slots), 1)
    removed = []
    for suspect in suspects:
        if suspect.job.slots == usual_size and usual_size <= slots:
            listing.remove(suspect)
            removed.append(suspect)
            slots -= suspect.job.slots
    for counter in sorted(rows.counters, key=lambda each: -each.jobs):
        held = (counter.cpus or 0) if heading.is_started else counter.jobs
        taken = min(slots, held)
        if taken > 0:
            counter.jobs = min(max(counter.jobs - taken // usual_size, 1), held - taken)
            counter.cpus = held - taken if heading.is_started else None
            slots -= taken
    return removed or suspects[:1]


def _notice(removed: Sequence[SuspectJob]) -> Notice:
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
