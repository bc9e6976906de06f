"""What the scheduler's comment on a waiting job means for its next cycle."""

import re
from enum import Enum

from glue_provider.backends.pbs.jobs.comments import ARRAY_LIMIT
from glue_provider.backends.pbs.jobs.waiting import SOME_LIMIT
from glue_provider.backends.pbs.limits.rules import PbsLimits
from glue_provider.backends.pbs.settings.setup import PbsSetup

_OF_NODES = (
    "Not enough", "No available resources", "Node ", "Job is requesting an exclusive", "Placement set",
    "Can't preempt", "Specified ",
)  # fmt: skip
_OF_PLANS = ("Job would conflict with reservation", "Job would interfere with a")
_OUTDATED = ("Queue not started", "Queue not an execution", "Job not in queued state")
_SHORTAGE = re.compile(r"Insufficient amount of (server |queue )?resource: (\S+)")  # ... resource: ncpus


class WaitCause(Enum):
    NONE = "none"  # the scheduler has given none, or one that has gone
    NODES = "nodes"
    PLANS = "plans"  # it would delay a reservation or a top job
    ORDER = "order"  # it may not pass a job that waits
    LIMIT = "limit"  # of a kind that we can count
    OWN_LIMIT = "own limit"  # one that we do not count, such as that of its array
    UNSEEN = "unseen"  # such as a hook or a dynamic resource. We take it to last.


def cause_of(reason: str, queue: str, setup: PbsSetup, limits: PbsLimits) -> WaitCause:
    levels = limits.on_queue(queue)
    if not reason or reason.startswith(_OUTDATED):
        return WaitCause.NONE
    if reason in (ARRAY_LIMIT, SOME_LIMIT) or reason.startswith("Number of concurrent"):
        return WaitCause.OWN_LIMIT
    if reason.startswith("Job would break strict"):
        return WaitCause.ORDER
    if reason.startswith(_OF_PLANS):
        return WaitCause.PLANS
    if reason.startswith(_OF_NODES):
        return WaitCause.NODES
    if shortage := _SHORTAGE.match(reason):
        is_on_nodes, resource = not shortage[1], shortage[2]
        if is_on_nodes:
            return WaitCause.NODES if resource in setup.vnode_resources else WaitCause.UNSEEN
        return WaitCause.LIMIT if any(resource in rules.resources.values() for rules in levels) else WaitCause.UNSEEN
    if "limit" in reason:
        is_on_people = re.search(r"\b(?:user|group|project)\b", reason, re.IGNORECASE)
        if any(rules.limits_people if is_on_people else rules.unnamed_caps for rules in levels):
            return WaitCause.LIMIT
    return WaitCause.UNSEEN
