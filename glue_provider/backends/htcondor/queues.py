"""The queues that our configuration defines, and what only the admin can tell us about them."""

from collections.abc import Iterator, Mapping, Sequence

from glue_provider.backends.htcondor.jobs.running import QueueAndVo
from glue_provider.backends.htcondor.nodes import CondorSlot, by_host, capacity
from glue_provider.backends.htcondor.reference_job.ads import PERSONAL
from glue_provider.backends.htcondor.reference_job.builder import MatchedJobs
from glue_provider.backends.htcondor.reference_job.candidates import ANYONE, AdToMatch
from glue_provider.backends.htcondor.reference_job.size import ATTRIBUTES
from glue_provider.backends.htcondor.settings.parameters import CondorParameters, rules_in_use
from glue_provider.backends.htcondor.settings.pool import CondorPool
from glue_provider.common.notices import Notice
from glue_provider.config.settings import Queues
from glue_provider.model import CPUS, MEMORY, UNKNOWN, Cap, Doubt, Limits, Queue, SchedulingPolicy, Sourced

_NO_TIME_LIMIT = Sourced(UNKNOWN, "HTCondor has no setting for it, and the configuration gives none")


def make_queue(
    name: str, pool: CondorPool, reference: MatchedJobs, caps: tuple[Cap, ...], doubts: tuple[Doubt, ...]
) -> Queue:
    slots, daemons = list(pool.slots_by_queue[name].values()), pool.daemons
    jobs = {vo: job for (queue, vo), job in reference.jobs.items() if queue == name}
    for_anyone = jobs.pop(ANYONE)
    return Queue(
        name=name,
        accepts_jobs=True,
        starts_jobs=daemons.has_negotiator,
        state_source="the pool has a negotiator" if daemons.has_negotiator else "the collector lists no negotiator",
        nodes={host: capacity(own, reference.accepting) for host, own in by_host(slots).items()},
        job=for_anyone,
        vo_jobs={vo: job for vo, job in jobs.items() if job != for_anyone},
        limits=Limits.of({"wall_time": _NO_TIME_LIMIT, "cpu_time": _NO_TIME_LIMIT, **dict(_size_limits(slots))}),
        caps=caps,
        doubts=doubts,
        scheduling_policy=SchedulingPolicy.FAIR_SHARE,  # the negotiator always serves users by their past use
    )


def _size_limits(all_slots: Sequence[CondorSlot]) -> Iterator[tuple[str, Sourced]]:
    """A job runs in one slot."""
    slots = [slot for slot in all_slots if slot.state.in_service] or all_slots
    for limit, resource in (("job_slots", CPUS), ("memory", MEMORY)):
        attribute = ATTRIBUTES[resource]
        largest = max((slot.size[resource] for slot in slots), default=0)
        sure = [slot.size[resource] for slot in slots if attribute.lower() not in map(str.lower, slot.start.needs)]
        if not largest:
            yield limit, Sourced(UNKNOWN, "the queue has no slots")
        elif largest in sure:
            yield limit, Sourced(largest, "the largest slot")
        else:
            yield limit, Sourced(UNKNOWN, f"START on the largest slot depends on {attribute}")


def configuration_notices(
    pool: CondorPool, overrides: Queues, candidates: Mapping[QueueAndVo, AdToMatch]
) -> Iterator[Notice]:
    without_limit = [queue for queue in pool.slots_by_queue if "wall_time" not in overrides.override(queue).limits]
    if without_limit:
        yield _time_limit_notice(pool.parameters, without_limit)
    unknown: set[str] = set()
    for queue, slots in pool.slots_by_queue.items():
        if not slots:
            yield Notice(
                "queue-without-slots",
                f"no slot matches batch.htcondor.queues.{queue}.slots",
                "check the expression with `condor_status -constraint`; a misspelt attribute matches nothing",
            )
        needs = {name for slot in slots.values() if not slot.obstacle for name in slot.start.job_attributes}
        of_vos = [each.ad for key, each in candidates.items() if key.queue == queue and key.vo != ANYONE and each.ad]
        for ad in of_vos or [candidates[QueueAndVo(queue, ANYONE)].ad]:
            unknown.update(name for name in needs if name.lower() not in ad and name.lower() not in PERSONAL)
    if unknown:
        yield Notice(
            "job-attribute-unknown",
            f"START on some nodes depends on the job's {', '.join(sorted(unknown))}, so they give no free slots",
            "in batch.htcondor.job_attributes, give each the value that your grid jobs have, or `undefined`",
        )


def _time_limit_notice(parameters: CondorParameters, queues: Sequence[str]) -> Notice:
    """Sites write their time limit into free-form expressions, so only the admin can say what it is."""
    names = []
    for family in ("SYSTEM_PERIODIC_REMOVE", "SYSTEM_PERIODIC_HOLD"):
        names += [name for name in (family, *rules_in_use(family, parameters)) if name in parameters]
    rules = " and ".join(f"{name} = {parameters[name]}" for name in names)
    found = f"this pool has {rules}" if names else "this pool has no SYSTEM_PERIODIC_REMOVE"
    subject = f"the queue {queues[0]}" if len(queues) == 1 else f"the queues {', '.join(queues)}"
    key = f"queues.overrides.{queues[0] if len(queues) == 1 else 'QUEUE'}.max_wall_minutes"
    return Notice(
        "time-limit-unknown",
        f"HTCondor has no setting for a time limit, so none is published for {subject} ({found})",
        f"set {key} to the limit, or to `unlimited`",
    )
