"""All that applies to one cohort's jobs in one queue."""

from dataclasses import replace
from typing import NamedTuple, Optional

from glue_provider.model import Cap, Doubt, Limits, Member, Owner, Queue, ReferenceJob, Terms

_NO_TERMS = Doubt("the scheduler lists no member of the VO, so the limits on the VO's own job are not known")


class CapFilter(NamedTuple):
    """Which of a member's own caps apply."""

    queues: frozenset[str]  # those that the job passes through
    outranked: frozenset[str]  # by their settings

    def in_force(self, member: Member) -> list[Cap]:
        in_these_queues = [cap for cap in member.caps if cap.queues is None or not cap.queues.isdisjoint(self.queues)]
        return [cap for cap in in_these_queues if cap.setting not in self.outranked]


class Conditions(NamedTuple):
    limits: Limits
    job: ReferenceJob
    caps: tuple[Cap, ...]  # besides each member's own
    doubts: tuple[Doubt, ...]
    cap_filter: CapFilter
    reachable: tuple[Queue, ...] = ()  # for a routing queue: itself, and all the queues that it can pass these jobs to

    def caps_on(self, member: Member) -> list[Cap]:
        return [*self.caps, *self.cap_filter.in_force(member)]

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


def conditions_in(queue: Queue, owner: Owner, terms: Optional[Terms], job: ReferenceJob) -> Conditions:
    """`job` is the queue's for the owner's VO. The terms can change it."""
    terms = terms or Terms(queue.name)
    doubts = queue.doubts + terms.doubts
    if terms.job and terms.job.choice == job.choice:
        job = terms.job
    elif terms.job and terms.job.refusal:
        job = replace(job, refusal=terms.job.refusal)
    elif terms.job:
        doubts += (_NO_TERMS,)
    job_caps = [cap for cap in job.caps if cap.binds(owner)]
    queue_caps = [cap for cap in queue.caps_on(owner) if cap.setting not in terms.outranks]
    return Conditions(
        limits=terms.limits or queue.limits,
        job=job,
        caps=tuple(dict.fromkeys([*terms.caps, *queue_caps, *job_caps])),
        doubts=doubts + job.doubts,
        cap_filter=CapFilter(frozenset({queue.name}), terms.outranks),
    )


def caps_on_listed_jobs(
    queue: Queue, member: Member, qos: str, job_caps: Optional[tuple[Cap, ...]] = None
) -> list[Cap]:
    """For jobs that are already in the queue. They can have another QOS, or other caps, than the reference job."""
    job = queue.job if job_caps is None else replace(queue.job, caps=job_caps)
    terms = next((each for each in member.terms if each.queue == queue.name), None)
    return conditions_in(queue, member.owner, terms and terms.with_qos.get(qos, terms), job).caps_on(member)
