"""The scheduler's last word: jobs that fit by our count, ask for no more than the reference job, and yet wait."""

from collections.abc import Iterator, Mapping

from glue_provider.backends.pbs.jobs.waiting import PbsWaitingKind, WaitingSums
from glue_provider.backends.pbs.reference_job.demand import PbsDemand
from glue_provider.backends.pbs.rivals.cycles import SchedulerCycles
from glue_provider.backends.pbs.rivals.kinds import KindsOfRival
from glue_provider.backends.pbs.rivals.reasons import WaitCause
from glue_provider.backends.pbs.rivals.requests import asks_for_no_more
from glue_provider.model import Owner, Plan, Rival

_COUNTED_ELSEWHERE = (WaitCause.LIMIT, WaitCause.OWN_LIMIT, WaitCause.ORDER)


def last_words(
    fitting: Mapping[PbsWaitingKind, WaitingSums],
    kinds: KindsOfRival,
    cycles: SchedulerCycles,
    demands: Mapping[str, PbsDemand],
    now: float,
) -> Iterator[Rival]:
    """A comment holds for every VO in its queue. A long wait without one holds only for the job's own VO."""
    blockers: dict[tuple[str, Owner], str] = {}
    closed_queues: dict[str, None] = {}
    for kind, sums in fitting.items():
        cause = kinds.cause(kind)
        if cause in _COUNTED_ELSEWHERE or not asks_for_no_more(
            kind.shape, sums.shortest_wall_time, demands[kind.queue]
        ):
            continue
        has_new_room = not cycles.changed_hosts.isdisjoint(kinds.usable_hosts(kind))
        if cause is WaitCause.UNSEEN or (cause is not WaitCause.NONE and not has_new_room):
            why = f"the scheduler says of job {sums.first_job}: {kind.reason}"
            closed_queues[kind.queue] = None
        elif sums.first_submitted < now - cycles.longest_pause:
            why = f"job {sums.first_job} has waited for longer than a scheduling cycle"
        else:
            continue
        blockers.setdefault((kind.queue, kind.owner), f"{why}, and that job asks for no more than the reference job")
    for (queue, owner), blocker in blockers.items():
        yield Rival(queue, frozenset({queue}), owner, blocker=blocker)
    for queue in closed_queues:
        yield Rival(queue, frozenset({queue}), plans=[Plan(kinds.hosts.of_queue(queue), now)])
