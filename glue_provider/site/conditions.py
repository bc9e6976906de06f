"""All that applies to one cohort's jobs in one queue."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from glue_provider.model import Cap, Doubt, Limits, Owner, Queue, ReferenceJob, Terms

_SAME_AS_THE_QUEUE = Terms()


class CapFilter(NamedTuple):
    """Which caps of a profile apply. It is equal for most queues, which can then share results."""

    outranked: frozenset[str]  # by their settings
    queue: str  # see Terms.caps_as_in

    def in_force(self, profile_caps: Iterable[Cap]) -> list[Cap]:
        outranked, queue = self
        return [
            cap for cap in profile_caps if cap.setting not in outranked and (cap.queues is None or queue in cap.queues)
        ]


class Conditions(NamedTuple):
    limits: Limits
    job: ReferenceJob
    caps: tuple[Cap, ...]  # besides those of the members' profiles
    doubts: tuple[Doubt, ...]
    profile_caps: CapFilter

    @property
    def refusal(self) -> str:
        """Why the reference job can never start, or nothing."""
        if self.job.refusal:
            return self.job.refusal
        for name in ("total_jobs", "running_jobs"):
            limit, source = self.limits.sourced(name)
            if limit == 0:
                return f"{source} is 0"
        return ""


def conditions_in(queue: Queue, owner: Owner, terms_by_queue: Mapping[str, Terms]) -> Conditions:
    terms = terms_by_queue.get(queue.name, _SAME_AS_THE_QUEUE)
    queue_caps = [cap for cap in queue.caps_on(owner) if cap.setting not in terms.outranks]
    return Conditions(
        limits=terms.limits or queue.limits,
        job=terms.job or queue.job,
        caps=tuple(dict.fromkeys([*terms.caps, *queue_caps])),
        doubts=queue.doubts + terms.doubts,
        profile_caps=CapFilter(terms.outranks, terms.caps_as_in),
    )
