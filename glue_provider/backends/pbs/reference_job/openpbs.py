"""What a new job gets from OpenPBS, and the vnodes that it may use."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.limits.rules import DEFAULT_PROJECT
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.reference_job.chunks import Chunks, chunks_in, default_chunk_of, is_of_vnodes, parts_of
from glue_provider.backends.pbs.reference_job.demand import (
    PROJECT,
    NodeWishes,
    PbsDemand,
    SourcedResources,
    with_like_pieces,
)
from glue_provider.backends.pbs.reference_job.placement_sets import PlacementSets
from glue_provider.backends.pbs.settings.schedulers import partition_of
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.nodesets import short_name
from glue_provider.common.text import excerpt
from glue_provider.model import CPUS, GPUS, Doubt, JobRequest

OF_ONE_HOST = ("host", "vnode")
SHOWN_RESOURCES = ("arch", "qlist", *OF_ONE_HOST)  # the admin's values of other strings are neither shown nor recorded
_SIZE_OF_A_CHUNK = frozenset({"ncpus", "mem", "ngpus"})
# Options of qsub that do not change when a job starts. Of -W, only these attributes are harmless.
_HARMLESS_OPTIONS = frozenset("ACNMRSVcejkmoprvzf")
_HARMLESS_ATTRIBUTES = ("umask=", "sandbox=", "stagein=", "stageout=", "block=")
_SIMPLE_NODES = re.compile(r"([1-9][0-9]{0,5})(?::ppn=([1-9][0-9]{0,5}))?(#excl|#shared)?")  # 2:ppn=4#excl


class _Selection(NamedTuple):
    chunks: list[Chunks]
    place: list[str]  # such as scatter and excl
    doubts: tuple[Doubt, ...] = ()


def openpbs_demand(queue: PbsRecord, asked: JobRequest, setup: PbsSetup) -> PbsDemand:
    server = setup.server
    job = SourcedResources.asked(asked)
    doubts = list(_add_qsub_arguments(job, server))
    asks_for_a_size = not asked.option("select") and not _SIZE_OF_A_CHUNK.isdisjoint(job.values)
    job.add(queue.under("resources_default"), f"queue {queue.name}'s resources_default")
    job.add(server.under("resources_default"), "the server's resources_default")
    # A job that has neither a request nor a default gets the maximum.
    for record, holder in ((queue, f"queue {queue.name}"), (server, "the server")):
        most = {name: value for name, value in record.under("resources_max").items() if name not in ("select", "place")}
        job.add(most, f"{holder}'s resources_max")
    if asks_for_a_size:
        job.values.pop("select", None)
        job.values.pop("nodes", None)

    selection = _selection(job, queue, setup)
    _add_up(job, selection.chunks)
    parts = parts_of(selection.chunks, selection.place, setup)
    like = _on_one_host(parts) if "pack" in selection.place else with_like_pieces(parts)
    if like is None:
        like = parts[0]
        doubts.append(Doubt(f"{job.sources['select']} selects chunks for different kinds of node", "select"))
    sets = PlacementSets(queue, setup)
    on_gpu_hosts = not asked.options and _gives_gpus(queue, server)
    wishes = like.of_nodes._replace(on_gpu_hosts=on_gpu_hosts, in_placement_sets=bool(sets))
    if sets:
        doubts += sets.doubts(openpbs_vnodes(queue, wishes, setup), like.pieces)
    return like._replace(
        resources=job.values,
        chunk={**like.chunk, CPUS: like.chunk.get(CPUS, 1)},
        of_nodes=wishes,
        one_piece_per_host=like.pieces > 1 and not {"scatter", "vscatter"}.isdisjoint(selection.place),
        project=asked.option(PROJECT) or DEFAULT_PROJECT,
        wants=tuple(_wanted_of_nodes(like.labels, setup)),
        refusal=job.breach(queue, server),
        doubts=(*doubts, *selection.doubts, *job.doubts(), *_placement_doubts(selection.place, like, queue)),
    )


def openpbs_vnodes(queue: PbsRecord, wishes: NodeWishes, setup: PbsSetup) -> list[Vnode]:
    own = [vnode for vnode in setup.vnodes if vnode.record.get("queue") == queue.name]
    if not own and not queue.is_true("hasnodes"):
        own = [vnode for vnode in setup.vnodes if "queue" not in vnode.record]
    partition = partition_of(queue)
    for resource, wanted in wishes.labels:
        own = [vnode for vnode in own if has_label(vnode, resource, wanted)]
    own = [vnode for vnode in own if partition_of(vnode.record) == partition]
    if wishes.on_gpu_hosts:
        with_gpus = {vnode.host for vnode in setup.vnodes if vnode.size.get(GPUS)}
        own = [vnode for vnode in own if vnode.host in with_gpus]
    if wishes.in_placement_sets:
        own = PlacementSets(queue, setup).usable(own)
    # A parent without CPUs matches any queue that asks for nothing, and does not add its host to the queue.
    serving = {vnode.host for vnode in own if vnode.size.get(CPUS)}
    working = {vnode.host for vnode in setup.vnodes if vnode.size.get(CPUS)}
    return [vnode for vnode in own if vnode.host in serving or vnode.host not in working]


def has_label(vnode: Vnode, resource: str, wanted: str) -> bool:
    key = f"resources_available.{resource}"
    if resource in OF_ONE_HOST:
        return short_name(vnode.record.get(key, vnode.name)) == short_name(wanted)
    return resources.provides(vnode.record.get(key, ""), wanted)


def qsub_options(text: str) -> list[tuple[str, str]]:
    """Each letter with the word that follows, from `-k doe -l walltime=1:00:00,mem=1gb`. Raises ValueError."""
    words = shlex.split(text)
    pairs = zip(words, [*words[1:], ""])
    return [(word[1:2], word[2:] or next_word) for word, next_word in pairs if word.startswith("-")]


def has_harmless_attributes(value: str) -> bool:
    """For the value of qsub's -W."""
    return all(each.startswith(_HARMLESS_ATTRIBUTES) for each in value.split(","))


def _add_qsub_arguments(job: SourcedResources, server: PbsRecord) -> Iterator[Doubt]:
    setting = "default_qsub_arguments"
    try:
        options = qsub_options(server.get(setting, ""))
    except ValueError:
        yield Doubt(f"the server's {setting} has a quote that is not closed", setting)
        return
    for option, value in options:
        if option == "l":
            pairs = (each.partition("=") for each in value.split(","))
            job.add({resource: amount for resource, _, amount in pairs}, f"the server's {setting}")
        elif option not in _HARMLESS_OPTIONS and not (option == "W" and has_harmless_attributes(value)):
            yield Doubt(f"the server's {setting} has the option -{option}", setting, at_submission=option == "P")


def _selection(job: SourcedResources, queue: PbsRecord, setup: PbsSetup) -> _Selection:
    place = job.values.get("place", "").split(":")
    default = default_chunk_of(queue, setup.server)
    if "select" in job.values:
        return _Selection(chunks_in(job.values["select"], default), place)
    chunk = {**default.settings, **{name: value for name, value in job.values.items() if is_of_vnodes(name, setup)}}
    if "nodes" not in job.values:
        # The server ignores a default place for a job without a select statement, but gateways often send one.
        return _Selection([Chunks(1, chunk)], [word for word in place if word not in ("shared", "share")])
    if match := _SIMPLE_NODES.fullmatch(job.values["nodes"]):
        if match[2]:
            chunk["ncpus"] = match[2]
        return _Selection([Chunks(int(match[1]), chunk)], ["scatter", (match[3] or "").lstrip("#")])
    doubt = Doubt(f"{job.sources['nodes']} sets nodes to {excerpt(job.values['nodes'])}", "nodes")
    return _Selection([Chunks(1, chunk)], place, (doubt,))


def _add_up(job: SourcedResources, all_chunks: Sequence[Chunks]) -> None:
    """The job's own figures become the sums over its chunks."""
    terms: dict[str, list[tuple[int, str]]] = {}
    for count, settings in all_chunks:
        for name, value in {**settings, "nodect": "1"}.items():
            if resources.is_always_an_amount(name) or resources.quantity(name, value):
                terms.setdefault(name, []).append((count, value))
    for name, own in terms.items():
        total = resources.sum_of(name, own)
        if job.values.get(name) != total:
            job.values[name], job.sources[name] = total, "its chunks"


def _on_one_host(parts: Sequence[PbsDemand]) -> Optional[PbsDemand]:
    """None if they ask for different values of one label."""
    labels = sorted({label for part in parts for label in part.of_nodes.labels})
    if len(labels) > len(dict(labels)):
        return None
    chunk = sum((Counter(part.chunk) for part in parts), Counter())
    return parts[0]._replace(chunk=dict(chunk), of_nodes=NodeWishes(tuple(labels)))


def _wanted_of_nodes(labels: ResourceList, setup: PbsSetup) -> Iterator[str]:
    """A user can have typed a value, so it is shown only as a node has it."""
    for resource, wanted in labels.items():
        vnode = next((each for each in setup.vnodes if has_label(each, resource, wanted)), None)
        if wanted.lower() in ("true", "false"):
            yield f"{resource}={wanted.capitalize()}"
        elif vnode and resource.lower() in SHOWN_RESOURCES:
            own = vnode.record.names(f"resources_available.{resource}")
            yield f"{resource}={next((word for word in own if word in wanted.split(',')), ','.join(own))}"
        else:
            yield f"a certain {resource}"


def _gives_gpus(queue: PbsRecord, server: PbsRecord) -> bool:
    """Whether jobs get a GPU by default. A maximum, or the configuration, does not change a queue's hosts."""
    for family in ("resources_default", "default_chunk"):
        if default := queue.get(f"{family}.ngpus") or server.get(f"{family}.ngpus"):
            return default != "0"
    return False


def _placement_doubts(place: Sequence[str], like: PbsDemand, queue: PbsRecord) -> Iterator[Doubt]:
    for resource in ("aoe", "eoe"):
        if resource in like.labels:
            yield Doubt(f"jobs in {queue.name} ask for {resource}, so their nodes may need provisioning", resource)
    if any(word.startswith("group=") for word in place):
        yield Doubt(f"jobs in {queue.name} ask for a group of nodes, with place = group", "place")
