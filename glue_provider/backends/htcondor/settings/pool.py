"""All of the pool but its jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from glue_provider.backends.htcondor.limits.accounting import CondorAccounting
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.settings.daemons import Daemons
from glue_provider.backends.htcondor.settings.options import CondorOptions
from glue_provider.backends.htcondor.settings.parameters import CondorParameters


@dataclass(frozen=True)
class CondorPool:
    options: CondorOptions
    daemons: Daemons
    parameters: CondorParameters
    accounting: CondorAccounting
    slots: Sequence[CondorSlot]

    @cached_property
    def slots_by_queue(self) -> Mapping[str, Mapping[int, CondorSlot]]:
        """Each slot is under its position in the listing."""
        numbered = list(enumerate(self.slots))
        return {
            queue.name: {number: slot for number, slot in numbered if queue.name in slot.queues}
            for queue in self.options.queues
        }

    @cached_property
    def needs(self) -> frozenset[str]:
        """The attributes that some slot looks for in a job, in lower case."""
        return frozenset(name.lower() for slot in self.slots for name in slot.start.job_attributes)
