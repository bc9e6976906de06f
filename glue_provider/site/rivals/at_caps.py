"""Jobs that wait for a cap under which room has come free since the scheduler last looked. They get that room first."""

from collections.abc import Callable, Iterable, Sequence

from glue_provider.model import CPUS, JOBS, Cap, JobState, JobTally, Owner
from glue_provider.site.allowances import Allowances, CapUse, Spending
from glue_provider.site.lots import Lot


def use_by_jobs_at_caps(
    tallies: Iterable[JobTally], allowances: Allowances, caps_on: Callable[[str, Owner, str], Sequence[Cap]]
) -> CapUse:
    """They count only if we know the very cap that they wait for. Otherwise nothing would seem to stop them."""
    spending = Spending(ignore_doubts=False)
    for tally in tallies:
        kind = tally.kind
        caps = caps_on(kind.queues[0], kind.owner, kind.qos)
        named = [cap for cap in caps if cap.reason == kind.reason]
        if named and any(cap.counts(kind._replace(state=JobState.RUNNING)) for cap in named):
            one_job = Lot(tally.jobs, {JOBS: 1, CPUS: (tally.cpus or tally.jobs) // tally.jobs})
            own = allowances.of(caps, kind.owner)
            jobs, _ = spending.allowed(own, one_job, tally.jobs)
            if jobs:
                spending.spend(own, one_job, jobs)
    return allowances.use_by(spending)
