"""OpenPBS's `select` and `place`. A chunk is a piece of a job that runs on one host."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.reference_job.demand import NodeWishes, PbsDemand, VnodeSharing
from glue_provider.backends.pbs.settings.setup import PbsSetup

ARRANGEMENTS = frozenset({"free", "pack", "scatter", "vscatter"})
SHARINGS = frozenset({"excl", "exclhost", "shared"})
# PBS's own resources of vnodes. The scheduler checks the second kind only at sites that ask it to.
_ALWAYS_CHECKED = frozenset({"ncpus", "mem", "ngpus", "arch", "host", "vnode", "aoe", "eoe"})
_CHECKED_IF_OFFERED = frozenset({
    "vmem", "hbmem", "mpiprocs", "ompthreads", "vntype", "naccelerators", "accelerator", "accelerator_model",
    "accelerator_memory", "accelerator_group",
})  # fmt: skip


class Chunks(NamedTuple):
    """One part of a select statement, such as `2:ncpus=4:mem=1gb`."""

    number: int
    settings: ResourceList


def default_chunk_of(queue: PbsRecord, server: PbsRecord) -> Chunks:
    settings = {**server.under("default_chunk"), **queue.under("default_chunk")}
    return Chunks(number(settings.pop("nchunk", "")) or 1, settings)


def select_of(asked: ResourceList) -> str:
    """Of a listed job. Very old servers do not write a select statement for a job that came without one."""
    return asked.get("select") or ":".join(f"{name}={asked[name]}" for name in ("ncpus", "mem") if name in asked)


def chunks_in(select: str, default: Chunks) -> list[Chunks]:
    """Each kind of chunk once."""
    numbers: Counter[tuple[tuple[str, str], ...]] = Counter()
    for text in select.split("+"):
        settings = {**default.settings, **resources.settings_in(text)}
        numbers[tuple(settings.items())] += max(number(text.partition(":")[0]) or default.number, 1)
    return [Chunks(count, dict(settings)) for settings, count in numbers.items()]


def parts_of(all_chunks: Iterable[Chunks], place: Sequence[str], setup: PbsSetup) -> list[PbsDemand]:
    """One for each kind of chunk. `place` has words such as scatter and excl."""
    parts = []
    for count, settings in all_chunks:
        checked = {name: value for name, value in settings.items() if _is_checked(name, setup)}
        labels = {name: value for name, value in checked.items() if _is_a_label(name, value, setup)}
        amounts = resources.amounts_taken({name: value for name, value in checked.items() if name not in labels})
        # With `pack`, the chunks share one host, and so are like one large chunk.
        times, pieces = (count, 1) if "pack" in place else (1, count)
        parts.append(
            PbsDemand(
                resources={},
                chunk={resource: amount * times for resource, amount in amounts.items() if amount},
                of_nodes=NodeWishes(tuple(sorted(labels.items()))),
                pieces=pieces,
                one_piece_per_host=pieces > 1 and "scatter" in place,
                sharing=sharing_asked(place),
            )
        )
    return parts


def sharing_asked(place: Sequence[str]) -> VnodeSharing:
    if "exclhost" in place:
        return VnodeSharing.OWN_HOST
    if "excl" in place:
        return VnodeSharing.OWN_VNODE
    return VnodeSharing.SHARED if "shared" in place else VnodeSharing.AS_THE_NODE_SAYS


def is_of_vnodes(resource: str, setup: PbsSetup) -> bool:
    if resource in _ALWAYS_CHECKED or resource in _CHECKED_IF_OFFERED:
        return True
    definition = setup.schedulers.definitions.get(resource)
    return resource in setup.vnode_resources if definition is None else "h" in definition.get("flag", "")


def _is_checked(resource: str, setup: PbsSetup) -> bool:
    return resource not in _CHECKED_IF_OFFERED or resource in setup.vnode_resources


def _is_a_label(resource: str, value: str, setup: PbsSetup) -> bool:
    definition = setup.schedulers.definitions.get(resource)
    if definition is not None:
        return definition.get("type", "string") in ("string", "string_array", "boolean")
    if resources.is_always_an_amount(resource):
        return False
    return resource.lower() == "qlist" or resources.quantity(resource, value) is None
