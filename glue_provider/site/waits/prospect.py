"""What the estimator is asked, and what it answers."""

from collections.abc import Set
from typing import NamedTuple, Optional

from glue_provider.model import Limits, Queue
from glue_provider.site.room import Opening
from glue_provider.site.view import JobCounts, Reasons, Status
from glue_provider.site.waits.scale import DAY


class Prospect(NamedTuple):
    """What is known of a reference job that would be submitted now."""

    queue: Queue
    vo: Optional[str]  # None: by anyone
    status: Status
    limits: Limits
    jobs: JobCounts
    free_slots: Optional[int]  # None: unknown
    has_ready_slot: bool  # one of the free slots is on a node that is awake
    ready_nodes: Set[str]  # those that are awake and have room for it
    unused_nodes: Set[str]  # likewise, if no waiting job went first
    opening: Optional[Opening]  # it cannot start before then
    refusal: str  # why it can never start, or empty
    # The fields above leave aside the plans that the scheduler does not show. Those could take every free slot.
    may_be_crowded_out: bool = False

    @property
    def longest_job(self) -> int:
        """A day, where there is no wall time limit that we know."""
        return self.limits.wall_time if isinstance(self.limits.wall_time, int) else DAY


class Waits(NamedTuple):
    estimated: Optional[int]
    worst: Optional[int]
    estimated_reasons: Reasons
    worst_reasons: Reasons
