"""The resources, besides CPUs and memory, that a rival takes away from a reference job. Both must name them alike."""

from glue_provider.backends.lsf.nodes.resources import LsfSharedResource
from glue_provider.backends.lsf.reference_job.size import LsfJobSize
from glue_provider.model import Cap, Counted, Measure, Scope

STARTS = "job starts in the next minute"
IDLE_HOSTS = "idle hosts"  # for exclusive jobs


def slots_of_queue(queue: str) -> str:
    return f"slots under the JL/H or JL/P of queue {queue}"


def places_under_conditions(resource: str, amount: float) -> str:
    """For reference jobs that reserve `amount` of a host's resource. With 0, they only have a condition on it."""
    return f"places for {amount:g} {resource}" if amount else f"places under the conditions on {resource}"


def shares_of_pool(resource: str, size: LsfJobSize) -> str:
    """Each piece of a reference job takes one. So a job in four pieces does not count as four licences."""
    return f"portions of {size.amount(resource, size.slots) / size.pieces:g} {resource}"


def pool_cap(pool: LsfSharedResource, shares: str, left: int) -> Cap:
    holder = f"resource {pool.name} of {pool.hosts[0]} and other hosts"
    return Cap(Scope.SITE, Measure(Counted.STARTED, shares), left, holder, "available", used=0)
