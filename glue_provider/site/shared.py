"""What is worked out once for the whole site."""

from collections.abc import Mapping
from typing import NamedTuple

from glue_provider.model import Queue, Snapshot
from glue_provider.site.equipment import Inventory
from glue_provider.site.ledger import Ledger
from glue_provider.site.members import Population
from glue_provider.site.rivals.ahead import SiteRivals
from glue_provider.site.vo_limits import VoLimits
from glue_provider.site.waits import Estimator


class SharedByQueues(NamedTuple):
    snapshot: Snapshot
    inventory: Inventory
    queues: Mapping[str, Queue]  # as configured; a routing queue without its destinations
    population: Population
    ledger: Ledger
    rivals: SiteRivals
    estimator: Estimator
    vo_limits: VoLimits
