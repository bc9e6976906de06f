"""Where a queue's reference job could run, and what it would take there."""

from collections.abc import Iterator, Sequence

from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.reference_job.size import CondorJobSize, consumed
from glue_provider.backends.htcondor.reference_job.start import StartVerdict
from glue_provider.backends.htcondor.settings.parameters import CondorParameters
from glue_provider.backends.shared.places import merged, times_that_fit
from glue_provider.model import CPUS, Amounts, Doubt, NodeState, Place

_POWERED_DOWN = Doubt("some nodes are powered down, and only condor_rooster would wake them", "Offline")
_OWN_POLICY = Doubt("some slots have their own consumption policy", "CONSUMPTION_POLICY")


def places(
    slots: Sequence[CondorSlot], verdicts: Sequence[StartVerdict], job: CondorJobSize, parameters: CondorParameters
) -> list[Place]:
    """`verdicts` are those of the slots' START expressions. A host is named once for each slot that it has."""
    found = (place for slot, verdict in zip(slots, verdicts) for place in _places_on(slot, verdict, job, parameters))
    return sorted(merged(found), key=lambda place: -place.takes[CPUS])


def _places_on(
    slot: CondorSlot, verdict: StartVerdict, job: CondorJobSize, parameters: CondorParameters
) -> Iterator[Place]:
    obstacle = slot.obstacle or ("START is not true for this job" if verdict.is_refused else "")
    doubts = (*filter(None, [verdict.doubt]), *_platform_doubts(slot, parameters))
    is_asleep = slot.state is NodeState.ASLEEP and not verdict.is_refused
    if is_asleep:
        obstacle, doubts = "", (*doubts, _POWERED_DOWN)

    def place(left: Amounts, takes: Amounts, *more_doubts: Doubt) -> Place:
        takes = {name: taken for name, taken in takes.items() if taken}
        return Place(
            [slot.host], left, takes, slot.size, obstacle, asleep=is_asleep, doubts=doubts + more_doubts, part=slot.part
        )

    if not slot.is_partitionable:  # it runs one job, which gets all of its CPUs
        yield place(slot.left, {**job.asks, CPUS: max(slot.size[CPUS], job.asks[CPUS])})
    elif slot.consumption:
        takes = consumed(job.rounded, slot.consumption)  # the startd rounds the request first
        if takes is None:
            yield place(slot.left, job.asks, _OWN_POLICY)
        else:
            yield place(slot.left, takes)
    elif not times_that_fit(slot.size, job.rounded):
        yield place(slot.left, job.asks)
    else:
        yield place(slot.left, job.rounded)
        # Where the rounded request no longer fits, the startd tries the job's own.
        jobs = times_that_fit(slot.left, job.rounded)
        rest = {name: slot.left[name] - jobs * taken for name, taken in job.rounded.items()}
        if times_that_fit(rest, job.asks):
            yield place(rest, job.asks)


def _platform_doubts(slot: CondorSlot, parameters: CondorParameters) -> Iterator[Doubt]:
    """Unless a job names a platform, condor_submit makes it require that of the submit host."""
    for name, own in zip(("ARCH", "OPSYS"), slot.platform):
        if own != parameters.get(name, own).upper():
            yield Doubt(f"some nodes have {name} = {own}, but jobs ask for {parameters[name]} by default", name)
