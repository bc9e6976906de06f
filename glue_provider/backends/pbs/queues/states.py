"""A queue's type, and the server's own counts of jobs."""

import re
from typing import Optional

from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.settings.product import PbsProduct
from glue_provider.model import JobTotals


def is_routing(queue: PbsRecord) -> bool:
    return queue.get("queue_type", "").lower().startswith("r")  # a new queue has no type yet


def state_counts(record: PbsRecord) -> dict[str, int]:
    """From `Transit:0 Queued:3 Held:-1 ...`. The counters can drift, even below zero."""
    pairs = re.findall(r"(\w+):(-?[0-9]{1,12})", record.get("state_count", ""))
    return {state: max(int(number), 0) for state, number in pairs}


def totals_of(record: PbsRecord) -> Optional[JobTotals]:
    counts = state_counts(record)
    if not counts.keys() >= {"Running", "Exiting", "Queued", "Waiting", "Held"}:
        return None
    return JobTotals(counts["Running"] + counts["Exiting"], counts["Queued"] + counts["Waiting"], counts["Held"])


def is_counted_by_server(job: str, has_started: bool, product: PbsProduct) -> bool:
    """Whether `state_count` and `max_queuable` count the record with this ID.

    On OpenPBS an array counts as one job, and its tasks count only once they have started.
    """
    return product.is_torque or has_started or "[" not in job or "[]" in job
