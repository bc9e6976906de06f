"""What a waiting job asks for, and whether that is more than the reference job does."""

import math
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.jobs.sizes import memory_per_slot, node_requests, size_of
from glue_provider.backends.pbs.jobs.waiting import JobShape
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, VnodeSharing
from glue_provider.backends.pbs.reference_job.openpbs import amounts_and_labels, default_chunk_of, sharing_asked
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.model import CPUS, GPUS, JOBS, MEMORY, Amounts


class WaitingRequest(NamedTuple):
    parts: tuple[PbsDemand, ...]  # one for each kind of chunk
    total: Amounts  # what the whole job takes of caps


def request_of(shape: JobShape, queue: PbsRecord, setup: PbsSetup) -> WaitingRequest:
    asked = dict(shape.resources)
    attributes = {"job_state": "Q", **{f"Resource_List.{name}": value for name, value in asked.items()}}
    total = {**resources.amounts_taken(asked), **size_of(attributes, setup.product), JOBS: 1}
    if setup.product.is_torque:
        return WaitingRequest(_torque_parts(asked, total, setup), total)
    if shape.suspended_on:
        return WaitingRequest(_suspended_parts(asked, shape.suspended_on), total)
    return WaitingRequest(_openpbs_parts(asked, queue, setup), total)


def _openpbs_parts(asked: ResourceList, queue: PbsRecord, setup: PbsSetup) -> tuple[PbsDemand, ...]:
    place = asked.get("place", "").split(":")
    defaults = default_chunk_of(queue, setup.server)
    default_count = number(defaults.pop("nchunk", "")) or 1
    select = asked.get("select") or ":".join(f"{name}={asked[name]}" for name in ("ncpus", "mem") if name in asked)
    counts: dict[tuple[tuple[str, str], ...], int] = {}
    for text in select.split("+"):
        chunk = tuple({**defaults, **resources.settings_in(text)}.items())
        counts[chunk] = counts.get(chunk, 0) + max(number(text.partition(":")[0]) or default_count, 1)
    parts = []
    for chunk, count in counts.items():
        amounts, labels = amounts_and_labels(dict(chunk), setup)
        times, pieces = (count, 1) if "pack" in place else (1, count)
        parts.append(
            PbsDemand(
                resources=asked,
                chunk={resource: amount * times for resource, amount in amounts.items() if amount},
                # Since the job was accepted, the scheduler may well ignore a label that no vnode has.
                labels={name: value for name, value in labels.items() if name in setup.vnode_resources},
                pieces=pieces,
                one_piece_per_host=pieces > 1 and "scatter" in place,
                sharing=sharing_asked(place),
            )
        )
    return tuple(parts)


def _suspended_parts(asked: ResourceList, exec_vnode: str) -> tuple[PbsDemand, ...]:
    sharing = sharing_asked(asked.get("place", "").split(":"))
    parts = resources.by_vnode(exec_vnode).items()
    return tuple(PbsDemand(asked, amounts, {"vnode": vnode}, sharing=sharing) for vnode, amounts in parts)


def _torque_parts(asked: ResourceList, total: Amounts, setup: PbsSetup) -> tuple[PbsDemand, ...]:
    """Maui and Moab can put several of a job's "nodes" on one host, and its `procs` anywhere."""
    requests = node_requests(asked.get("nodes", "1")) or node_requests("1")
    if total[CPUS] > sum(each.nodes * each.slots_each for each in requests):
        pieces, slots = (total[CPUS], 1) if "procs" in asked else (1, total[CPUS])
        requests = (requests[0]._replace(nodes=pieces, slots_each=slots),)
    memory = memory_per_slot(asked.get("mem", ""), asked.get("pmem", ""), total[CPUS])
    policy = asked.get("naccesspolicy", "").lower()
    is_exclusive = policy.startswith("single") or setup.server.is_true("job_exclusive_on_use")
    return tuple(
        PbsDemand(
            resources={"nodes": ":".join(sorted(each.names))},  # all that decides which nodes it may use
            chunk={CPUS: each.slots_each, MEMORY: math.ceil(memory * each.slots_each), GPUS: each.gpus_each},
            labels={},
            pieces=each.nodes,
            sharing=VnodeSharing.OWN_HOST if is_exclusive else VnodeSharing.SHARED,
        )
        for each in requests
    )


def asks_for_no_more(shape: JobShape, wall_time: float, demand: PbsDemand) -> bool:
    """Whether the reference job, whose demand this is, could not start where such a job cannot."""
    asked = dict(shape.resources)
    if not asked or shape.suspended_on or shape.is_rough or wall_time > resources.wall_time_in(demand.resources):
        return False
    asked.pop("walltime", None)
    place = asked.pop("place", "")
    if "group=" in place or ("excl" in place and demand.sharing not in (VnodeSharing.OWN_VNODE, VnodeSharing.OWN_HOST)):
        return False
    for name in ("nodes", "neednodes"):
        if asked.get(name) in ("1", "1:ppn=1"):
            del asked[name]
    select = asked.pop("select", "")
    # Jobs of several chunks can be compared only if they have the same shape.
    has_same_shape = select == demand.resources.get("select", "") and place == demand.resources.get("place", "free")
    if (demand.pieces > 1 or asked.get("nodect", "1") != "1") and not has_same_shape:
        return False
    known = {**demand.resources, **demand.labels}
    pairs = (*asked.items(), *resources.settings_in(select).items())
    return all(_is_within(name, value, known.get(name)) for name, value in pairs)


def _is_within(resource: str, value: str, reference: Optional[str]) -> bool:
    if reference is None or value == reference:
        return value == reference
    own, most = resources.quantity(resource, value), resources.quantity(resource, reference)
    return own is not None and most is not None and own.amount <= most.amount
