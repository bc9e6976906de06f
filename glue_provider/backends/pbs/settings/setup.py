"""What the admin has set up in PBS, as opposed to the jobs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from glue_provider.backends.pbs.commands.records import PbsRecord, read_records
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.queues.states import is_routing, totals_of
from glue_provider.backends.pbs.settings.product import PbsProduct
from glue_provider.backends.pbs.settings.schedulers import PbsSchedulers
from glue_provider.runner import Output


@dataclass(frozen=True, eq=False)
class PbsSetup:
    product: PbsProduct
    server: PbsRecord
    queues: Mapping[str, PbsRecord]
    vnodes: Sequence[Vnode]
    schedulers: PbsSchedulers

    @cached_property
    def vnode_resources(self) -> frozenset[str]:
        """Those that some vnode offers."""
        return frozenset(resource for vnode in self.vnodes for resource in vnode.record.under("resources_available"))

    @cached_property
    def slots_by_job(self) -> Mapping[str, int]:
        """As the vnodes list them, by short job ID."""
        slots: Counter[str] = Counter()
        for vnode in self.vnodes:
            slots.update(vnode.jobs)
        return slots

    @cached_property
    def started_queues(self) -> frozenset[str]:
        """The execution queues whose jobs a scheduler starts."""
        started = (queue for queue in self.queues.values() if queue.is_true("started") and not is_routing(queue))
        return frozenset(queue.name for queue in started if not self.schedulers.why_stopped(queue, self.server))


def read_server(output: Output) -> PbsRecord:
    servers = read_records(output, "Server: ", required="pbs_version")
    if not servers:
        raise ValueError("it is empty")
    if totals_of(servers[0]) is None:
        raise KeyError("state_count")
    return servers[0]


def read_queues(output: Output) -> dict[str, PbsRecord]:
    records = read_records(output, "Queue: ", required="state_count")
    if not records:
        raise ValueError("it lists no queue")
    return {record.name: record for record in records}
