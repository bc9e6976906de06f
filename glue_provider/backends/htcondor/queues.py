"""The queues that our configuration defines, and what only the admin can tell us about them."""

from collections.abc import Iterator, Mapping, Sequence

from glue_provider.backends.htcondor.nodes import CondorSlot, by_host, capacity
from glue_provider.backends.htcondor.reference_job.size import ATTRIBUTES
from glue_provider.backends.htcondor.reference_job.start import StartAnswers, depends_on, unknown_attributes
from glue_provider.backends.htcondor.settings.daemons import Daemons
from glue_provider.backends.htcondor.settings.parameters import CondorParameters, rules_in_use
from glue_provider.common.notices import Notice
from glue_provider.config.settings import Queues
from glue_provider.model import CPUS, MEMORY, UNKNOWN, Cap, Doubt, Limits, Queue, ReferenceJob, Sourced

_NO_TIME_LIMIT = Sourced(UNKNOWN, "HTCondor has no setting for it, and the configuration gives none")


def make_queue(
    name: str,
    slots: Sequence[CondorSlot],
    job: ReferenceJob,
    caps: tuple[Cap, ...],
    doubts: tuple[Doubt, ...],
    start: StartAnswers,
    daemons: Daemons,
) -> Queue:
    """`slots` are the queue's."""
    return Queue(
        name=name,
        accepts_jobs=True,
        starts_jobs=daemons.has_negotiator,
        state_source="the pool has a negotiator" if daemons.has_negotiator else "the collector lists no negotiator",
        nodes={host: capacity(own, start.free_cpus(own)) for host, own in by_host(slots).items()},
        job=job,
        limits=Limits.of({"wall_time": _NO_TIME_LIMIT, "cpu_time": _NO_TIME_LIMIT, **dict(_size_limits(slots))}),
        caps=caps,
        doubts=doubts,
    )


def _size_limits(all_slots: Sequence[CondorSlot]) -> Iterator[tuple[str, Sourced]]:
    """A job runs in one slot."""
    slots = [slot for slot in all_slots if slot.state.in_service] or all_slots
    for limit, resource in (("job_slots", CPUS), ("memory", MEMORY)):
        attribute = ATTRIBUTES[resource]
        largest = max((slot.size[resource] for slot in slots), default=0)
        sure = [slot.size[resource] for slot in slots if not depends_on(slot.start, {attribute.lower()})]
        if not largest:
            yield limit, Sourced(UNKNOWN, "the queue has no slots")
        elif largest in sure:
            yield limit, Sourced(largest, "the largest slot")
        else:
            yield limit, Sourced(UNKNOWN, f"START on the largest slot depends on {attribute}")


def configuration_notices(
    slots_by_queue: Mapping[str, Sequence[CondorSlot]],
    overrides: Queues,
    start: StartAnswers,
    parameters: CondorParameters,
) -> Iterator[Notice]:
    without_limit = [queue for queue in slots_by_queue if "wall_time" not in overrides.override(queue).limits]
    if without_limit:
        yield _time_limit_notice(parameters, without_limit)
    unknown: set[str] = set()
    for queue, slots in slots_by_queue.items():
        if not slots:
            yield Notice(
                "queue-without-slots",
                f"no slot matches batch.htcondor.queues.{queue}.slots",
                "check the expression with `condor_status -constraint`; a misspelt attribute matches nothing",
            )
        for expression in {slot.start for slot in slots if not slot.obstacle}:
            unknown.update(unknown_attributes(expression, start.ads[queue]))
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
