"""Our own configuration: the keys of `batch.htcondor`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Optional

DEFAULT_QUEUE = "condor"


class CondorQueueDefinition(NamedTuple):
    """HTCondor has no queues, so each is defined by ClassAd expressions."""

    name: str
    slots: Optional[str]  # None: every slot
    jobs: Optional[str]  # None: the jobs that fit no other queue
    job_attributes: Mapping[str, str]  # what the gateway puts into each job


class CondorOptions(NamedTuple):
    queues: Sequence[CondorQueueDefinition]
    schedds: Sequence[str]
    forget_schedd_after: float
    trust_accounting_groups: bool

    @classmethod
    def from_mapping(cls, keys: Mapping[str, Any]) -> "CondorOptions":
        queues = keys.get("queues") or {DEFAULT_QUEUE: {}}
        return cls(
            queues=[_queue(name, own, keys.get("job_attributes", {})) for name, own in queues.items()],
            schedds=keys.get("schedds", ()),
            forget_schedd_after=keys.get("forget_schedd_after", 3600),
            trust_accounting_groups=keys.get("trust_accounting_groups", False),
        )

    @property
    def expressions(self) -> dict[str, str]:
        """By their keys in the configuration."""
        return {
            f"batch.htcondor.queues.{queue.name}.{key}": expression
            for queue in self.queues
            for key, expression in (("slots", queue.slots), ("jobs", queue.jobs))
            if expression
        }

    @property
    def queue_for_other_jobs(self) -> str:
        return next((queue.name for queue in self.queues if queue.jobs is None), self.queues[0].name)


def _queue(name: str, keys: Mapping[str, Any], common_attributes: Mapping[str, str]) -> CondorQueueDefinition:
    attributes = {**common_attributes, **keys.get("job_attributes", {})}
    return CondorQueueDefinition(name, _expression(keys.get("slots")), _expression(keys.get("jobs")), attributes)


def _expression(value: Optional[str]) -> Optional[str]:
    """On one line, even if the file has it on several."""
    if value is None:
        return None
    return " ".join(line.strip() for line in value.strip().splitlines())
