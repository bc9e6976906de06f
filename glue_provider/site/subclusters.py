"""Sorting nodes into subclusters whose names stay the same from run to run."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Optional

from glue_provider.common.nodesets import NodeMatcher
from glue_provider.common.notices import Notice
from glue_provider.common.text import suggestion
from glue_provider.config import Config
from glue_provider.model import Hardware, Node, NodeState, Snapshot
from glue_provider.site import equipment
from glue_provider.site.view import HostView, SiteView, Subcluster

UNSEEN = "unknown"
_MEMORY_TOLERANCE = 0.05  # firmware and kernels keep different amounts of like memory for themselves
_USUAL_ARCHITECTURE = "x86_64"


def with_remembered_hardware(snapshot: Snapshot, earlier: Optional[SiteView]) -> Snapshot:
    """Give nodes that have gone silent the hardware that was last seen on them."""
    known = {host.name: host for subcluster in (earlier.subclusters if earlier else ()) for host in subcluster.hosts}
    nodes, cpus = [], {}
    for node in snapshot.nodes:
        host = known.get(node.name)
        if host and host.hardware.memory and not node.hardware.memory and not node.state.in_service:
            cpus[node.name] = host.cpus
            capacity = node.capacity._replace(cpus=host.cpus, slots=node.capacity.slots or host.slots)
            node = node._replace(hardware=host.hardware, shown_hardware=node.hardware, capacity=capacity)
        elif host and host.hardware.architecture and not node.hardware.architecture:
            seen = host.hardware
            hardware = node.hardware._replace(architecture=seen.architecture, os_family=seen.os_family)
            node = node._replace(hardware=hardware, shown_hardware=node.hardware)
        nodes.append(node)
    queues = tuple(
        replace(queue, nodes={n: o._replace(cpus=cpus[n]) if n in cpus else o for n, o in queue.nodes.items()})
        if cpus
        else queue
        for queue in snapshot.queues
    )
    return replace(snapshot, nodes=tuple(nodes), queues=queues)


def group(nodes: Sequence[Node], config: Config, earlier: Optional[SiteView]) -> list[Subcluster]:
    if len(config.gateways) > 1:
        # Each gateway can run a provider, with a past of its own. They agree only if the present alone decides.
        names = _names([node._replace(hardware=node.shown_hardware or node.hardware) for node in nodes], config, None)
    else:
        names = _names(nodes, config, earlier)
    groups: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        groups[names[node.name]].append(node)
    return [_subcluster(name, members) for name, members in sorted(groups.items())]


def _names(nodes: Iterable[Node], config: Config, earlier: Optional[SiteView]) -> dict[str, str]:
    """The subcluster of each node."""
    configured = config.subclusters
    matchers = {name: NodeMatcher(facts.nodes) for name, facts in configured.items() if facts.nodes}
    groups: dict[str, list[Node]] = {}
    others: list[Node] = []
    for node in nodes:
        name = next((name for name, matches in matchers.items() if matches(node.name)), None) if matchers else None
        if name is None and not node.hardware.logical_cpus:
            name = UNSEEN
        (others if name is None else groups.setdefault(name, [])).append(node)

    taken = {UNSEEN, *matchers}
    alike = list(_alike(others))
    for members, former in zip(alike, _former_names(alike, earlier, taken)):
        name = former or _free_name(_as_configured(_describe(members), configured.keys() - taken), taken)
        taken.add(name)
        groups[name] = members
    return {node.name: name for name, members in groups.items() for node in members}


def _alike(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    nodes_with: dict[Hardware, list[Node]] = defaultdict(list)
    for node in nodes:
        nodes_with[node.hardware].append(node)
    by_shape: dict[tuple[Any, ...], list[Hardware]] = defaultdict(list)
    for hardware in nodes_with:
        by_shape[hardware.logical_cpus, hardware.gpus or 0, hardware.gpu_models].append(hardware)
    for _, same_shape in sorted(by_shape.items()):
        for similar in _by_memory(same_shape):
            # Cloud nodes name no architecture until they boot: they go with their likes, if that is clear.
            named = {hardware.architecture for hardware in similar} - {None}
            by_architecture: dict[str, list[Node]] = defaultdict(list)
            for hardware in similar:
                key = (hardware.architecture or "") if len(named) > 1 else ""
                by_architecture[key] += nodes_with[hardware]
            yield from (members for _, members in sorted(by_architecture.items(), reverse=True))


def _by_memory(kinds: Iterable[Hardware]) -> list[list[Hardware]]:
    bands: list[list[Hardware]] = []
    for hardware in sorted(kinds, key=lambda each: -(each.memory or 0)):
        if not bands or not _similar_memory(bands[-1][0], hardware):
            bands.append([])
        bands[-1].append(hardware)
    return bands


def _similar_memory(one: Hardware, other: Hardware) -> bool:
    sizes = (one.memory or 0, other.memory or 0)
    return min(sizes) >= max(sizes) * (1 - _MEMORY_TOLERANCE)


def _former_names(groups: Sequence[list[Node]], earlier: Optional[SiteView], taken: set[str]) -> list[str]:
    """Each group's name in the last run, by the vote of its unchanged nodes, or nothing. Adds them to `taken`."""
    before = {
        host.name: (sub.name, host.hardware) for sub in (earlier.subclusters if earlier else ()) for host in sub.hosts
    }
    votes: Counter[tuple[int, str]] = Counter()
    for index, members in enumerate(groups):
        changes = Counter((*before[node.name], node.hardware) for node in members if node.name in before)
        for (name, old, now), nodes in changes.items():
            if (old.logical_cpus, old.gpus) == (now.logical_cpus, now.gpus) and _similar_memory(old, now):
                votes[index, name] += nodes
    names = [""] * len(groups)
    for (index, name), _ in votes.most_common():
        if not names[index] and name not in taken:
            names[index] = name
            taken.add(name)
    return names


def _describe(members: Sequence[Node]) -> str:
    hardware = members[0].hardware
    parts = [f"{hardware.logical_cpus}cpu"]
    if hardware.memory:
        parts.append(f"{round(hardware.memory / 1024)}gb")
    parts += {node.hardware.architecture or _USUAL_ARCHITECTURE for node in members} - {_USUAL_ARCHITECTURE}
    if hardware.gpus:
        models = (f"{number}x{'_'.join(model.lower().split())}" for model, number in hardware.gpu_models)
        parts += list(models) or [f"{hardware.gpus}gpu"]
    return "-".join(parts)


def _as_configured(name: str, configured: Collection[str]) -> str:
    """The configured name that differs only by a little memory, so that its facts outlive a firmware update."""
    if name in configured:
        return name
    before, size, after = [*re.split(r"-(\d{1,9})gb", name, maxsplit=1), "0", ""][:3]
    for other in sorted(configured):
        match = re.fullmatch(rf"{re.escape(before)}-(\d{{1,9}})gb{re.escape(after)}", other)
        if match and _similar_memory(Hardware(memory=int(size)), Hardware(memory=int(match[1]))):
            return other
    return name


def unused(configured: Iterable[str], view: SiteView) -> Iterator[Notice]:
    """A notice for each configured subcluster that no node is in."""
    known = [subcluster.name for subcluster in view.subclusters]
    for name in configured:
        if name not in known:
            message = f"no published node is in subclusters.{name}, so its facts are not used"
            hint = suggestion(name, known)
            yield Notice("unused-subcluster", message, hint or "list its nodes, or remove it")


def _free_name(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def _subcluster(name: str, members: Sequence[Node]) -> Subcluster:
    kinds = {node.hardware for node in members if node.hardware.logical_cpus and name != UNSEEN}

    def least(figure: str) -> Any:
        return min((value for kind in kinds if (value := getattr(kind, figure)) is not None), default=None)

    def common(figure: str) -> Any:
        values = {getattr(kind, figure) for kind in kinds} - {None}
        return values.pop() if len(values) == 1 else None

    hardware = Hardware(
        logical_cpus=least("logical_cpus"),
        sockets=common("sockets"),
        memory=least("memory"),
        virtual_memory=least("virtual_memory"),
        architecture=common("architecture"),
        os_family=common("os_family"),
        gpus=least("gpus"),
        gpu_models=common("gpu_models") or (),
    )
    return Subcluster(name, hardware, tuple(sorted(map(_host, members), key=lambda host: host.name)))


def _host(node: Node) -> HostView:
    return HostView(
        name=node.name,
        hostname=node.hostname,
        hardware=node.hardware,
        cpus=node.capacity.cpus,
        slots=node.capacity.slots,
        in_service=node.state.in_service,
        busy=node.used_cpus > 0,
        load=node.load,
        free_memory=node.free_memory,
        free_gpus=equipment.free_gpus(node, node.capacity.free_cpus),
        free_slots=node.capacity.free_slots,
        working_slots=_working_slots(node),
    )


def _working_slots(node: Node) -> int:
    """A reserved node works for those who have reserved it. A draining node works until its jobs end."""
    if node.state.in_service or node.state is NodeState.RESERVED:
        return node.capacity.slots
    return min(node.used_cpus, node.capacity.slots)
