"""The QOS flag Relative, with which limits on resources are percentages."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.limits.records import Qos, SlurmAccounting
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.queues.partitions import Partition


def in_absolute_figures(
    accounting: SlurmAccounting, partitions: Sequence[Partition], nodes: Sequence[SlurmNode]
) -> SlurmAccounting:
    """A partition's QOS has percentages of that partition. Any other has percentages of the cluster."""
    if accounting.qos is None:
        return accounting
    every_qos = dict(accounting.qos)
    for name, qos in accounting.qos.items():
        if "Relative" in qos.flags:
            whole = next((partition.totals for partition in partitions if partition.qos == name), None)
            every_qos[name] = _worked_out(qos, whole or _totals(nodes))
    return replace(accounting, qos=every_qos)


def _totals(nodes: Iterable[SlurmNode]) -> tres.Tres:
    totals: Counter[str] = Counter()
    for node in nodes:
        own = node.resources
        memory = node.node.hardware.memory or 0
        totals.update({tres.CPU: own.cpus, tres.BILLING: own.cpus, tres.MEM: memory, tres.GPU: own.gpus})
        totals[tres.NODE] += 1
    return totals


def _worked_out(qos: Qos, whole: tres.Tres) -> Qos:
    limits = []
    for limit in qos.record.limits:
        if limit.resource:
            limit = limit._replace(value=min(limit.value, 100) * whole.get(limit.resource, 0) // 100)
        limits.append(limit)
    return qos._replace(record=qos.record._replace(limits=tuple(limits)))
