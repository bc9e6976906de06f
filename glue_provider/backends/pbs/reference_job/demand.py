"""What a new job would ask for in one queue, once the server has filled in its defaults."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT
from glue_provider.common.free_text import if_plain
from glue_provider.common.text import excerpt
from glue_provider.model import CPUS, GPUS, MEMORY, UNLIMITED, Amounts, Doubt, JobRequest, Limit

# These describe a job's shape. The server compares what they add up to, and never their text.
_SHAPES = frozenset({"select", "place", "nodes", "neednodes"})
PROJECT = "-P"  # among the options of a usual job. All the others are its Resource_List.
USUAL_JOB = "the VO's usual job"


class VnodeSharing(Enum):
    """What a job asks about other jobs on its nodes. A node's own `sharing` can overrule it."""

    AS_THE_NODE_SAYS = 0
    SHARED = 1
    OWN_VNODE = 2
    OWN_HOST = 3


# What a vnode does by itself, and whether a job's own wish can change that
SHARING_OF_VNODES: Mapping[str, tuple[VnodeSharing, bool]] = {
    "default_shared": (VnodeSharing.SHARED, True),
    "default_excl": (VnodeSharing.OWN_VNODE, True),
    "default_exclhost": (VnodeSharing.OWN_HOST, True),
    "ignore_excl": (VnodeSharing.SHARED, False),
    "force_excl": (VnodeSharing.OWN_VNODE, False),
    "force_exclhost": (VnodeSharing.OWN_HOST, False),
}


class NodeWishes(NamedTuple):
    """All of a request that decides which of a queue's vnodes it may use."""

    labels: tuple[tuple[str, str], ...] = ()  # OpenPBS's strings and booleans
    specs: tuple[str, ...] = ()  # Torque's, such as `2:ppn=4:fast`. A node must suit each.
    on_gpu_hosts: bool = False  # the queue's defaults keep the job to them
    in_placement_sets: bool = False  # not for a waiting job, which may be too large for any set


class PbsDemand(NamedTuple):
    resources: ResourceList  # the whole job's, as Resource_List would show them
    chunk: Amounts  # what each piece takes of one host
    of_nodes: NodeWishes
    pieces: int = 1
    one_piece_per_host: bool = False
    sharing: VnodeSharing = VnodeSharing.AS_THE_NODE_SAYS
    project: str = DEFAULT_PROJECT
    wants: tuple[str, ...] = ()  # as in ReferenceJob
    refusal: str = ""
    doubts: tuple[Doubt, ...] = ()

    @property
    def labels(self) -> ResourceList:
        return dict(self.of_nodes.labels)

    @property
    def wall_time(self) -> Limit:
        text = self.resources.get("walltime") or self.resources.get("max_walltime", "")
        found = resources.quantity("walltime", text)
        return int(found.amount) if found else UNLIMITED

    def end_if_started(self, now: float) -> float:
        return now + self.wall_time if isinstance(self.wall_time, int) else math.inf


def with_like_pieces(parts: Sequence[PbsDemand]) -> Optional[PbsDemand]:
    """Each piece is as large as the largest, so no more jobs fit than really do. None if they need different hosts."""
    first = parts[0]
    if any((part.of_nodes, part.chunk.keys()) != (first.of_nodes, first.chunk.keys()) for part in parts):
        return None
    largest = {resource: max(part.chunk[resource] for part in parts) for resource in first.chunk}
    return first._replace(chunk=largest, pieces=sum(part.pieces for part in parts))


class SourcedResources(NamedTuple):
    """A job's resources, and the setting that each one came from."""

    values: dict[str, str]
    sources: dict[str, str]

    @classmethod
    def asked(cls, job: JobRequest) -> "SourcedResources":
        filled = cls({}, {})
        if job.options:
            filled.add({name: value for name, value in job.options if name != PROJECT}, USUAL_JOB)
            return filled
        memory = None if job.memory is None else f"{job.memory}mb"
        given = {"ncpus": job.cpus, "mem": memory, "ngpus": job.gpus, "walltime": job.wall_time}
        filled.add({name: str(value) for name, value in given.items() if value is not None}, "the configuration")
        return filled

    def add(self, defaults: ResourceList, source: str) -> None:
        for resource, value in defaults.items():
            if resource not in self.values:
                self.values[resource], self.sources[resource] = value, source

    def doubts(self) -> Iterator[Doubt]:
        for resource, value in self.values.items():
            if resources.is_always_an_amount(resource) and not resources.quantity(resource, value):
                yield Doubt(f"{self.sources[resource]} sets {resource} to {excerpt(value)}", resource)

    def breach(self, queue: PbsRecord, server: PbsRecord) -> str:
        """The minimum or maximum that these resources break, if any. A queue's maximum replaces the server's."""
        least = queue.under("resources_min")
        most = {**server.under("resources_max"), **queue.under("resources_max")}
        for resource, value in self.values.items():
            if resource in _SHAPES:
                continue
            if resource in least and _is_less(resource, value, least[resource]):
                broken = f"below resources_min.{resource} = {if_plain(least[resource])}"
            elif resource in most and _is_less(resource, most[resource], value):
                broken = f"above resources_max.{resource} = {if_plain(most[resource])}"
            else:
                continue
            given = f"{resource} = {if_plain(value)} from {self.sources[resource]}"
            return f"the job gets {given}, which is {broken} in {queue.name}"
        return ""


def _is_less(resource: str, one: str, other: str) -> bool:
    first, second = resources.quantity(resource, one), resources.quantity(resource, other)
    if first and second:
        return first.amount < second.amount
    if resources.is_always_an_amount(resource):  # it cannot be read, and is in doubt for that
        return False
    if one.lower() in ("true", "false"):  # a boolean must be the same as its limit
        return one.lower() != other.lower()
    return one < other


def smallest_job(queue: PbsRecord, demand: PbsDemand) -> Optional[JobRequest]:
    """What to ask for, where a job that asks for nothing is below the queue's minimum."""
    has = resources.amounts_taken(demand.resources)
    least = resources.amounts_taken(queue.under("resources_min"))
    needs = {resource: amount for resource, amount in least.items() if has.get(resource, math.inf) < amount}
    job = JobRequest(needs.get(CPUS), needs.get(MEMORY), needs.get(GPUS), needs.get("seconds of walltime"))
    return job if any(job) else None
