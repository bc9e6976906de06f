"""CPUs, GPUs and nodes: used, free, reserved and out of service."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.common.figures import total
from glue_provider.model import Capacity, JobState, Node, NodeState
from glue_provider.output.reports.data import ReportData, Row, Section
from glue_provider.output.tables import Bar, Table

_RESOURCES = {"cpus": "CPUs", "gpus": "GPUs", "nodes": "Nodes"}
_OUT_OF_SERVICE = (NodeState.OFFLINE, NodeState.DOWN)
_PARTS = ("used", "free", "reserved", "out_of_service")


class _Split(NamedTuple):
    used: Optional[int]
    free: Optional[int]
    reserved: Optional[int]  # idle and in service, but not for ordinary jobs
    out_of_service: Optional[int]


def section(data: ReportData) -> Section:
    nodes = {node.name: node for node in data.snapshot.nodes}
    places = [_place("site", data.config.site_name or "site", [(node, node.capacity) for node in nodes.values()])]
    places += [
        _place("queue", name, [(nodes[node], offer) for node, offer in queue.nodes.items()])
        for name, queue in data.survey.queues.items()
        if queue.ordinary or data.is_published(name)
    ]
    vos = list(_vo_rows(data)) if data.config.vos else []
    tables = [_table(resource, places) for resource in _RESOURCES if resource != "gpus" or places[0]["gpus"]]
    if vos:
        cells = [
            [*(row[key] for key in ("name", "running_jobs", "used_cpus", "used_gpus", "free_slots")), share]
            for row in vos
            for share in [Bar(row["used_cpus"], places[0]["cpus"])]
        ]
        tables.append(Table("Use by VO", ["VO", "Jobs", "CPUs", "GPUs", "Could start", "Of all CPUs"], cells))
    return Section([*places, *vos], tables)


def _place(scope: str, name: str, offers: Sequence[tuple[Node, Capacity]]) -> Row:
    row: Row = {"scope": scope, "name": name}
    sizes = {
        "cpus": sum(offer.cpus for _, offer in offers),
        "gpus": total(node.hardware.gpus for node, _ in offers if node.hardware.logical_cpus),
        "nodes": len(offers),
    }
    for resource, split in zip(_RESOURCES, (_cpus, _gpus, _nodes)):
        splits = [split(node, offer) for node, offer in offers] if sizes[resource] else []
        row[resource] = sizes[resource]
        for part, figures in zip(_PARTS, zip(_Split(0, 0, 0, 0), *splits)):
            row[f"{part}_{resource}"] = None if sizes[resource] is None else total(figures)
    row["whole_free_nodes"] = row["free_nodes"]
    row["whole_free_cpus"] = sum(offer.cpus for node, offer in offers if _nodes(node, offer).free)
    return row


@lru_cache(maxsize=4096)
def _split(state: NodeState, size: int, used: int, free: int) -> _Split:
    rest = size - used - free
    is_out = state in _OUT_OF_SERVICE
    return _Split(used, free, 0 if is_out else rest, rest if is_out else 0)


def _cpus(node: Node, offer: Capacity) -> _Split:
    return _split(node.state, offer.cpus, min(node.used_cpus, offer.cpus - offer.free_cpus), offer.free_cpus)


def _gpus(node: Node, offer: Capacity) -> _Split:
    gpus = node.hardware.gpus or 0
    if node.used_gpus is None and gpus and node.used_cpus:
        return _Split(None, None, None, None)
    used = min(node.used_gpus or 0, gpus)
    # Without a CPU to go with it, a GPU cannot be had.
    return _split(node.state, gpus, used, gpus - used if offer.free_cpus else 0)


def _nodes(node: Node, offer: Capacity) -> _Split:
    """A node is free only if all of it is, as a large parallel job needs."""
    is_free = not node.used_cpus and not node.reserved_cpus and node.capacity.free_slots > 0 and offer.slots > 0
    return _split(node.state, 1, int(node.used_cpus > 0), int(is_free))


def _vo_rows(data: ReportData) -> Iterator[Row]:
    def known(figures: Iterable[Optional[int]]) -> Optional[int]:
        return None if data.snapshot.jobs_hidden else total(figures)

    running = JobState.RUNNING
    for vo in [*(vo.name for vo in data.config.vos), ""]:
        own = [tally for tally in data.survey.ledger.by_vo.get(vo, ()) if tally.kind.state is running]
        room = [queue.vos[vo].free_slots for queue in data.survey.queue_views.values() if vo in queue.vos]
        if vo or own:
            yield {
                "scope": "vo",
                "name": vo or "(no VO)",
                "running_jobs": known(tally.jobs for tally in own),
                "used_cpus": known(tally.cpus for tally in own),
                "used_gpus": known(tally.gpus for tally in own),
                "free_slots": None if None in room or not vo else max(filter(None, room), default=0),
            }


def _table(resource: str, places: Sequence[Row]) -> Table:
    rows = [
        [
            "whole site" if row["scope"] == "site" else row["name"],
            row[resource],
            *(row[f"{part}_{resource}"] for part in _PARTS),
            Bar(row[f"used_{resource}"], row[resource]),
        ]
        for row in places
        if row[resource] or resource != "gpus"
    ]
    free = "Whole free" if resource == "nodes" else "Free"
    return Table(_RESOURCES[resource], ["Queue", "All", "Used", free, "Reserved", "Out", "In use"], rows)
