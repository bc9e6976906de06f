"""How OpenPBS turns a request and the defaults into chunks: the pieces of a job that each run on one host."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from glue_provider.backends.pbs.commands import resources
from glue_provider.backends.pbs.commands.records import PbsRecord, number
from glue_provider.backends.pbs.commands.resources import ResourceList
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.reference_job.demand import PbsDemand, SourcedResources, VnodeSharing
from glue_provider.backends.pbs.settings.schedulers import partition_of
from glue_provider.backends.pbs.settings.setup import PbsSetup
from glue_provider.common.text import excerpt
from glue_provider.model import CPUS, GPUS, Doubt, JobRequest

# PBS's own resources of vnodes. The scheduler checks the second kind only at sites that ask it to.
_ALWAYS_CHECKED = frozenset({"ncpus", "mem", "ngpus", "arch", "host", "vnode", "aoe", "eoe"})
_CHECKED_IF_OFFERED = frozenset({
    "vmem", "hbmem", "mpiprocs", "ompthreads", "vntype", "naccelerators", "accelerator", "accelerator_model",
    "accelerator_memory", "accelerator_group",
})  # fmt: skip
_SIZE_OF_A_CHUNK = frozenset({"ncpus", "mem", "ngpus"})
# Options of qsub that do not change when a job starts. Of -W, only these attributes are harmless.
_HARMLESS_OPTIONS = frozenset("ACNMRSVcejkmoprvzf")
_HARMLESS_ATTRIBUTES = ("umask=", "sandbox=", "stagein=", "stageout=", "block=")
_SIMPLE_NODES = re.compile(r"([1-9][0-9]{0,5})(?::ppn=([1-9][0-9]{0,5}))?(#excl|#shared)?")  # 2:ppn=4#excl


class _Chunks(NamedTuple):
    number: int
    chunk: dict[str, str]
    place: list[str]  # such as scatter and excl
    doubts: list[Doubt]


def openpbs_demand(queue: PbsRecord, asked: JobRequest, setup: PbsSetup) -> PbsDemand:
    server = setup.server
    job = SourcedResources.asked(asked)
    doubts = list(_add_qsub_arguments(job, server))
    asks_for_a_size = not _SIZE_OF_A_CHUNK.isdisjoint(job.values)
    job.add(queue.under("resources_default"), f"queue {queue.name}'s resources_default")
    job.add(server.under("resources_default"), "the server's resources_default")
    # A job that has neither a request nor a default gets the maximum.
    for record, holder in ((queue, f"queue {queue.name}"), (server, "the server")):
        most = {name: value for name, value in record.under("resources_max").items() if name not in ("select", "place")}
        job.add(most, f"{holder}'s resources_max")
    if asks_for_a_size:
        job.values.pop("select", None)
        job.values.pop("nodes", None)

    chunks = _chunks(job, queue, setup)
    _add_up(job, chunks)
    # With `pack`, all the chunks share one host, and so are like one large chunk.
    times, pieces = (chunks.number, 1) if "pack" in chunks.place else (1, chunks.number)
    amounts, labels = amounts_and_labels(chunks.chunk, setup)
    amounts[CPUS] = max(amounts.get(CPUS, 1), 1)
    doubts += [*chunks.doubts, *job.doubts(), *_placement_doubts(chunks, pieces, labels, queue, setup)]
    return PbsDemand(
        resources=job.values,
        chunk={resource: amount * times for resource, amount in amounts.items() if amount},
        labels=labels,
        on_gpu_hosts=_gives_gpus(queue, server),
        pieces=pieces,
        one_piece_per_host=pieces > 1 and not {"scatter", "vscatter"}.isdisjoint(chunks.place),
        sharing=sharing_asked(chunks.place),
        refusal=job.breach(queue, server),
        doubts=tuple(doubts),
    )


def openpbs_vnodes(queue: PbsRecord, demand: PbsDemand, setup: PbsSetup) -> list[Vnode]:
    own = [vnode for vnode in setup.vnodes if vnode.record.get("queue") == queue.name]
    if not own and not queue.is_true("hasnodes"):
        own = [vnode for vnode in setup.vnodes if "queue" not in vnode.record]
    partition = partition_of(queue)
    for resource, wanted in demand.labels.items():
        key = f"resources_available.{resource}"
        own = [vnode for vnode in own if resources.provides(vnode.record.get(key, ""), wanted)]
    own = [vnode for vnode in own if partition_of(vnode.record) == partition]
    if demand.on_gpu_hosts:
        with_gpus = {vnode.host for vnode in setup.vnodes if vnode.size.get(GPUS)}
        own = [vnode for vnode in own if vnode.host in with_gpus]
    # A parent without CPUs matches any queue that asks for nothing, and does not add its host to the queue.
    serving = {vnode.host for vnode in own if vnode.size.get(CPUS)}
    working = {vnode.host for vnode in setup.vnodes if vnode.size.get(CPUS)}
    return [vnode for vnode in own if vnode.host in serving or vnode.host not in working]


def default_chunk_of(queue: PbsRecord, server: PbsRecord) -> dict[str, str]:
    return {**server.under("default_chunk"), **queue.under("default_chunk")}


def amounts_and_labels(chunk: ResourceList, setup: PbsSetup) -> tuple[dict[str, int], dict[str, str]]:
    """What a chunk takes of a host, and the strings and booleans that the host must have."""
    checked = {name: value for name, value in chunk.items() if _is_checked(name, setup)}
    labels = {name: value for name, value in checked.items() if _is_a_label(name, value, setup)}
    return resources.amounts_taken({name: value for name, value in checked.items() if name not in labels}), labels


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
            yield Doubt(f"the server's {setting} has the option -{option}", setting)


def _chunks(job: SourcedResources, queue: PbsRecord, setup: PbsSetup) -> _Chunks:
    place = job.values.get("place", "").split(":")
    defaults = default_chunk_of(queue, setup.server)
    default_count = number(defaults.pop("nchunk", "")) or 1
    chunk = {name: value for name, value in job.values.items() if _is_of_vnodes(name, setup)}
    count, doubts = 1, []
    if "select" in job.values:
        first, plus, _ = job.values["select"].partition("+")
        count, chunk = number(first.partition(":")[0]) or default_count, resources.settings_in(first)
        if plus:
            doubts.append(Doubt(f"{job.sources['select']} selects chunks of several kinds", "select"))
    elif "nodes" in job.values:
        if match := _SIMPLE_NODES.fullmatch(job.values["nodes"]):
            count, place = int(match[1]), ["scatter", (match[3] or "").lstrip("#")]
            if match[2]:
                chunk["ncpus"] = match[2]
        else:
            doubts.append(Doubt(f"{job.sources['nodes']} sets nodes to {excerpt(job.values['nodes'])}", "nodes"))
    else:
        # The server ignores a default place for a job without a select statement, but gateways often send one.
        place = [word for word in place if word not in ("shared", "share")]
    return _Chunks(max(count, 1), {**defaults, **chunk}, place, doubts)


def _add_up(job: SourcedResources, chunks: _Chunks) -> None:
    """The job's own figures become the sums over its chunks."""
    for name, value in {**chunks.chunk, "nodect": "1"}.items():
        found = resources.quantity(name, value)
        if job.values.get(name) != value or chunks.number > 1:
            job.sources[name] = "its chunks"
        if found is None:
            if resources.is_always_an_amount(name):
                job.values[name] = value
        elif chunks.number > 1 and not value.replace(".", "").isdigit():
            job.values[name] = f"{round(found.amount * chunks.number * 1024)}kb"
        else:
            job.values[name] = value if chunks.number == 1 else f"{found.amount * chunks.number:.15g}"


def _gives_gpus(queue: PbsRecord, server: PbsRecord) -> bool:
    """Whether jobs get a GPU by default. A maximum, or the configuration, does not change a queue's hosts."""
    for family in ("resources_default", "default_chunk"):
        if default := queue.get(f"{family}.ngpus") or server.get(f"{family}.ngpus"):
            return default != "0"
    return False


def _is_of_vnodes(resource: str, setup: PbsSetup) -> bool:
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


def sharing_asked(place: list[str]) -> VnodeSharing:
    if "exclhost" in place:
        return VnodeSharing.OWN_HOST
    if "excl" in place:
        return VnodeSharing.OWN_VNODE
    return VnodeSharing.SHARED if "shared" in place else VnodeSharing.AS_THE_NODE_SAYS


def _placement_doubts(
    chunks: _Chunks, pieces: int, labels: ResourceList, queue: PbsRecord, setup: PbsSetup
) -> Iterator[Doubt]:
    for resource in ("aoe", "eoe"):
        if resource in labels:
            yield Doubt(f"jobs in {queue.name} ask for {resource}, so their nodes may need provisioning", resource)
    if any(word.startswith("group=") for word in chunks.place):
        yield Doubt(f"jobs in {queue.name} get place = {':'.join(chunks.place)}", "place")
    # Placement sets cannot keep one chunk from a node, unless the scheduler uses no nodes outside them.
    if setup.server.is_true("node_group_enable") and ("node_group_key" in queue or "node_group_key" in setup.server):
        scheduler = setup.schedulers.scheduler_of(queue)
        if pieces > 1 or (scheduler is not None and scheduler.is_true("only_explicit_psets")):
            yield Doubt(f"jobs in {queue.name} must fit into a placement set", "node_group_key")
