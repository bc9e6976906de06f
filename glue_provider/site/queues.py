"""Which queues are published, and how the configuration changes them."""

import fnmatch
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from glue_provider.common.nodesets import NodeMatcher
from glue_provider.common.notices import Notice
from glue_provider.common.text import suggestion
from glue_provider.config.settings import QueueOverride, Queues
from glue_provider.model import (
    CPUS,
    JOBS,
    Cap,
    Counted,
    Measure,
    Member,
    Node,
    Place,
    Queue,
    ReferenceJob,
    Scope,
    Snapshot,
    Terms,
)
from glue_provider.site import routing
from glue_provider.site.limits import CONFIGURATION
from glue_provider.site.vos import Patterns

_OVERRIDDEN_CAPS = {"running_jobs": Measure(Counted.RUNNING, JOBS), "total_jobs": Measure(Counted.TOTAL, JOBS)}


def configured(snapshot: Snapshot, settings: Queues) -> Snapshot:
    """With the configured nodes and caps. Limits are overridden last, when each VO's are known."""
    queues, choices = [], {}
    for queue in snapshot.queues:
        override = settings.override(queue.name)
        if override.nodes or override.node_properties:
            choices[queue.name] = _NodeChoice(queue, override, snapshot.nodes)
            queue = replace(queue, nodes=choices[queue.name].capacities)
        caps = tuple(
            Cap(Scope.QUEUE, measure, limit, "", CONFIGURATION, frozenset({queue.name}))
            for name, measure in _OVERRIDDEN_CAPS.items()
            if isinstance(limit := override.limits.get(name), int)
        )
        queues.append(replace(queue, caps=queue.caps + caps) if caps else queue)
    snapshot = replace(snapshot, queues=tuple(queues))
    return _on_chosen_nodes(snapshot, choices) if choices else snapshot


def _on_chosen_nodes(snapshot: Snapshot, choices: Mapping[str, "_NodeChoice"]) -> Snapshot:
    def changed_job(queue: str, job: ReferenceJob) -> ReferenceJob:
        job = replace(job, routed={name: changed_job(name, each) for name, each in job.routed.items()})
        return choices[queue].applied_to(job) if queue in choices else job

    @cache
    def changed_terms(all_terms: frozenset[Terms]) -> frozenset[Terms]:
        return frozenset(
            replace(terms, job=changed_job(terms.queue, terms.job)) if terms.job else terms for terms in all_terms
        )

    def changed(members: Iterable[Member]) -> tuple[Member, ...]:
        return tuple(member._replace(terms=changed_terms(member.terms)) for member in members)

    def changed_queue(queue: Queue) -> Queue:
        vo_jobs = {vo: changed_job(queue.name, job) for vo, job in queue.vo_jobs.items()}
        return replace(queue, job=changed_job(queue.name, queue.job), vo_jobs=vo_jobs)

    queues = tuple(map(changed_queue, snapshot.queues))
    return replace(
        snapshot, queues=queues, members=changed(snapshot.members), other_people=changed(snapshot.other_people)
    )


class _NodeChoice:
    """The nodes that the configuration gives to a queue."""

    def __init__(self, queue: Queue, override: QueueOverride, nodes: Sequence[Node]) -> None:
        matches = NodeMatcher(override.nodes or ["*"])
        chosen = [node for node in nodes if matches(node.name) and node.properties.issuperset(override.node_properties)]
        self.capacities = {node.name: queue.nodes.get(node.name, node.capacity) for node in chosen}
        self._added = [node for node in chosen if node.name not in queue.nodes]

    def applied_to(self, job: ReferenceJob) -> ReferenceJob:
        added = [_added_place(node, job) for node in self._added]
        routed = {name: each.on_nodes(self.capacities) for name, each in job.routed.items()}
        return replace(job, places=[*job.on_nodes(self.capacities).places, *added], routed=routed)


def _added_place(node: Node, job: ReferenceJob) -> Place:
    """The backend has not described this node for the queue, so we know only its free slots."""
    takes = job.places[0].takes if job.places else {CPUS: 1}
    takes_more = any(place.takes.get(name) for place in job.places for name in place.left if name != CPUS)
    needs_more = takes_more or bool(job.wants)
    obstacle = "only the configuration adds the node to this queue, and the job needs more than CPUs"
    return Place((node.name,), {CPUS: node.capacity.free_slots}, takes, obstacle=obstacle if needs_more else "")


def published_names(queues: Mapping[str, Queue], settings: Queues) -> list[str]:
    include, exclude = Patterns(settings.include), Patterns(settings.exclude)
    usual = {name for name, queue in queues.items() if queue.ordinary}.union(routing.entrances(queues))
    usual = {*(usual if settings.offered is None else settings.offered), *settings.static}
    return [
        name
        for name in sorted(queues)
        if (name in include.literals or (name in usual and name in include)) and name not in exclude
    ]


def published_nodes(snapshot: Snapshot, published: Collection[Queue]) -> list[Node]:
    """All but those that only queues which the site keeps to itself can use."""
    offered = set().union(*(queue.nodes for queue in published))
    names = {queue.name for queue in published}
    withheld = set().union(*(queue.nodes for queue in snapshot.queues if queue.ordinary and queue.name not in names))
    return [node for node in snapshot.nodes if node.name in offered or node.name not in withheld]


def misnamed_queues(snapshot: Snapshot, settings: Queues) -> Iterator[Notice]:
    """A notice for each configured name or pattern that matches none of the scheduler's queues."""
    known = [queue.name for queue in snapshot.queues]
    for key, patterns in (
        ("include", settings.include),
        ("exclude", settings.exclude),
        ("overrides", settings.overrides),
    ):
        for name in patterns:
            if name != "*" and name not in known and not fnmatch.filter(known, name):
                message = f"queues.{key} names '{name}', but there is no such queue"
                hint = suggestion(name, known)
                yield Notice("no-such-queue", message, hint or "correct the name, or remove it")
