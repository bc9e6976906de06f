"""What a waiting job asks for, and whether that is more than the reference job does."""

from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.jobs.sizes import size_of
from glue_provider.backends.pbs.jobs.waiting import JobShape
from glue_provider.backends.pbs.reference_job.chunks import (
    chunks_in,
    default_chunk_of,
    parts_of,
    select_of,
    sharing_asked,
)
from glue_provider.backends.pbs.reference_job.demand import NodeWishes, PbsDemand, VnodeSharing
from glue_provider.backends.pbs.reference_job.torque import nodes_asked, torque_parts
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.model import JOBS, Amounts


class WaitingRequest(NamedTuple):
    parts: tuple[PbsDemand, ...]  # one for each kind of chunk
    total: Amounts  # what the whole job takes of caps


def request_of(shape: JobShape, queue: PbsRecord, setup: PbsSetup) -> WaitingRequest:
    asked = dict(shape.resources)
    attributes = {"job_state": "Q", **{f"Resource_List.{name}": value for name, value in asked.items()}}
    total = {**resources.amounts_taken(asked), **size_of(attributes, setup.product), JOBS: 1}
    if setup.product.is_torque:
        # Maui and Moab can put several of a job's "nodes" on one host.
        return WaitingRequest(tuple(torque_parts(nodes_asked(asked), asked, setup.server)), total)
    if shape.suspended_on:
        return WaitingRequest(_suspended_parts(asked, shape.suspended_on), total)
    return WaitingRequest(_openpbs_parts(asked, queue, setup), total)


def _openpbs_parts(asked: ResourceList, queue: PbsRecord, setup: PbsSetup) -> tuple[PbsDemand, ...]:
    chunks = chunks_in(select_of(asked), default_chunk_of(queue, setup.server))
    # Since the job was accepted, the scheduler may well ignore a label that no vnode has.
    return tuple(
        part._replace(
            of_nodes=NodeWishes(tuple(each for each in part.of_nodes.labels if each[0] in setup.vnode_resources))
        )
        for part in parts_of(chunks, asked.get("place", "").split(":"), setup)
    )


def _suspended_parts(asked: ResourceList, exec_vnode: str) -> tuple[PbsDemand, ...]:
    sharing = sharing_asked(asked.get("place", "").split(":"))
    parts = resources.by_vnode(exec_vnode).items()
    return tuple(PbsDemand({}, amounts, NodeWishes((("vnode", vnode),)), sharing=sharing) for vnode, amounts in parts)


def asks_for_no_more(job: ResourceList, wall_time: float, demand: PbsDemand) -> bool:
    """Whether the reference job, whose demand this is, could not start where such a job cannot."""
    asked = dict(job)
    if not asked or wall_time > resources.wall_time_in(demand.resources):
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
    pairs = [*asked.items(), *([] if has_same_shape else resources.settings_in(select).items())]
    return all(_is_within(name, value, known.get(name)) for name, value in pairs)


def _is_within(resource: str, value: str, reference: Optional[str]) -> bool:
    if reference is None or value == reference:
        return value == reference
    own, most = resources.quantity(resource, value), resources.quantity(resource, reference)
    return own is not None and most is not None and own.amount <= most.amount
