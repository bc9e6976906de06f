"""A CE or share as it was read for one job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.broker.endpoints import JobEndpoint, reached_through
from glue_provider.broker.matching import PRODUCTION, Candidate, Needs


class ShareFacts(NamedTuple):
    """What only GLUE 2 can say. A CE gets it from the shares of its queue."""

    endpoints: Sequence[JobEndpoint] = ()
    min_wall_time: int = 0  # seconds
    admits_vo: bool = False  # also by being open to everyone


class Listing(NamedTuple):
    published: Candidate  # the queue's own word, whatever its endpoints say
    admits_vo: Optional[bool]  # None if it has no rule at all
    has_room: bool  # its free slots are of use to this job
    glue2: ShareFacts = ShareFacts()

    @classmethod
    def for_job(cls, needs: Needs, ce: Candidate, admits_vo: Optional[bool], cannot_count_jobs: bool) -> "Listing":
        # A wait of 0 is published for the site's usual job. It does not hold for one that must wait for GPUs.
        lacks_gpus = (needs.gpus or 0) > (ce.free_gpus or 0)
        # A provider that cannot count waiting jobs cannot estimate the wait, whatever it says.
        if cannot_count_jobs or (lacks_gpus and ce.response_time == 0):
            ce = replace(ce, response_time=None)
        has_room = (ce.free_slots or 0) >= (needs.cpus or 1) and not lacks_gpus and not cannot_count_jobs
        return cls(ce, admits_vo, has_room)

    @property
    def candidate(self) -> Candidate:
        return reached_through(self.published, self.glue2.endpoints)

    def meets(self, needs: Needs) -> bool:
        ce = self.candidate
        return (
            (self.glue2.admits_vo if self.admits_vo is None else self.admits_vo)
            and (needs.any_status or ce.status == PRODUCTION)
            and (needs.wall_minutes is None or needs.wall_minutes * 60 >= self.glue2.min_wall_time)
            and _fits(needs.wall_minutes, ce.max_wall_minutes)
            and _fits(needs.memory_mb, ce.max_memory_mb)
            and _fits(needs.cpus, ce.max_cpus)
            and _fits(needs.gpus, ce.max_gpus)
        )


def _fits(need: Optional[int], limit: Optional[int]) -> bool:
    return need is None or limit is None or need <= limit
