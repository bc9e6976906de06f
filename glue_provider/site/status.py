"""Whether a queue accepts and starts jobs, for everyone or for one VO."""

from typing import NamedTuple

from glue_provider.config import QueueOverride
from glue_provider.model import Limits, Queue
from glue_provider.site.view import Reason, Reasons, Status


class QueueStatus(NamedTuple):
    published: Status
    reasons: Reasons
    why_no_job_starts: list[str]  # empty if a new job can start


def queue_status(queue: Queue, override: QueueOverride, limits: Limits, has_usable_nodes: bool) -> QueueStatus:
    refusing, stopping = _why_not_accepting(queue, limits), _why_not_starting(queue, limits, has_usable_nodes)
    if override.status:
        status, cause = Status(override.status), f"queues.overrides.{override.status_from}.status sets it"
        if status is not Status.PRODUCTION:
            return QueueStatus(status, (Reason(cause),), [cause])
        # A configured status cannot make the scheduler take jobs.
        return QueueStatus(status, (Reason(cause),), [refusing or stopping] if refusing or stopping else [])
    causes = [f"it accepts no jobs: {refusing}"] if refusing else []
    if stopping:
        causes.append(f"it starts no jobs: {stopping}")
    reasons = tuple(map(Reason, causes or [f"it accepts and starts jobs: {queue.state_source}"]))
    return QueueStatus(Status.of(not refusing, not stopping), reasons, causes)


def _why_not_accepting(queue: Queue, limits: Limits) -> str:
    if not queue.accepts_jobs:
        return queue.state_source
    if queue.only_by_route:
        return "jobs reach it only through a routing queue"
    if limits.total_jobs == 0:
        return f"{limits.sourced('total_jobs').source} is 0"
    return ""


def _why_not_starting(queue: Queue, limits: Limits, has_usable_nodes: bool) -> str:
    if not queue.starts_jobs:
        return queue.state_source
    if not has_usable_nodes:
        return "none of its nodes is in service" if queue.nodes else "it has no nodes"
    if limits.running_jobs == 0:
        return f"{limits.sourced('running_jobs').source} is 0"
    return ""
