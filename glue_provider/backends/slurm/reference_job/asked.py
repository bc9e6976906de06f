"""One request in one partition: where it could run, and which parts of it we can show or count."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from glue_provider.backends.slurm.commands import gres, tres
from glue_provider.backends.slurm.jobs.cells import features_in, licences_in
from glue_provider.backends.slurm.limits.cluster import ClusterLimits
from glue_provider.backends.slurm.limits.licences import tres_name
from glue_provider.backends.slurm.nodes import SlurmNode
from glue_provider.backends.slurm.queues.partitions import AllocationUnit
from glue_provider.backends.slurm.reference_job.options import JobOptions, as_asked
from glue_provider.backends.slurm.reference_job.places import PartitionPlaces
from glue_provider.backends.slurm.reference_job.size import JobSizing
from glue_provider.common.text import counted
from glue_provider.model import Doubt, JobChoice, JobRequest


def further_resources(options: JobOptions) -> dict[str, int]:
    """All that a job takes besides CPUs, memory and GPUs, by their names in limits. Licences are for the whole job."""
    licences = licences_in(options.licences) or Counter()
    return {**tres.amounts(options.gres), **{tres_name(name): number for name, number in licences.items()}}


class PlacesByRequest:
    """Of one partition. VOs whose jobs differ only in time, account and QOS get the same."""

    def __init__(self, for_anyone: PartitionPlaces, limits: ClusterLimits) -> None:
        self._for_anyone = for_anyone
        self._limits = limits
        self._places = cache(self._work_out)

    def of(self, request: JobRequest) -> PartitionPlaces:
        options = JobOptions.of(request)._replace(account="", qos="")
        return self._places(request._replace(wall_time=None, options=()), options)

    def _work_out(self, request: JobRequest, options: JobOptions) -> PartitionPlaces:
        number = options.number_of_nodes
        cpus, gpus = (math.ceil((amount or 0) / number) for amount in (request.cpus, request.gpus))
        per_cpu = (request.memory or 0) // cpus if request.memory_follows_cpus else 0
        partition = as_asked(self._for_anyone.partition, options.exclusive, per_cpu, bool(options.all_memory))
        if options.nodes:  # a real job already has this default in its CPUs
            partition = replace(partition, cpus_per_gpu=0)
        further = tres.amounts(options.gres)
        for name, amount in further_resources(options).items():
            if name in self._limits.licences:
                further[name] = math.ceil(amount / number)
        nodes = options.suitable(self._for_anyone.nodes)
        size = JobRequest(cpus, None if per_cpu else request.memory, gpus)
        sizing = JobSizing(partition, size, self._limits.conf, nodes, further, int(options.threads_per_core or 0))
        return self._for_anyone.for_another_job(partition, nodes, sizing)


def wants_of(options: JobOptions, nodes: Sequence[SlurmNode], limits: ClusterLimits) -> Iterator[str]:
    """A user typed the options, so a name is shown only if Slurm has it too."""
    if options.number_of_nodes > 1:
        yield counted(options.number_of_nodes, "node")
    known_features = frozenset().union(*(node.node.properties for node in nodes)) if options.features else frozenset()
    for choices in features_in(options.features) or ():
        yield (
            f"the feature {' or '.join(sorted(choices & known_features))}" if choices & known_features else "a feature"
        )
    if options.required or options.excluded:
        yield "certain nodes"
    if options.disk:
        yield f"{int(options.disk):,} MB of disk"
    if limits.accounting.associations and options.account in limits.accounting.associations.accounts:
        yield f"the account {options.account}"
    if options.qos in limits.qos:
        yield f"the QOS {options.qos}"


def doubts_of(choice: JobChoice, places: PartitionPlaces, limits: ClusterLimits) -> Iterator[Doubt]:
    options = JobOptions.of(choice.request)
    job = f"the job that {choice.gateway.source} submits" if choice.gateway else "the usual job of a VO"
    licences, further = licences_in(options.licences), tres.amounts(options.gres)
    has_whole_nodes = places.partition.sharing.unit is AllocationUnit.NODE
    uncounted: Mapping[tuple[str, str], object] = {
        ("a complex expression of features", "--constraint"): features_in(options.features) is None,
        ("a reservation", "--reservation"): options.reservation,
        ("a part of a GPU, or several models", "--gres"): (
            any(map(gres.is_part_of_gpu, further)) or sum(map(gres.is_gpu_model, further)) > 1
        ),
        ("a choice of licences, or one that Slurm does not list for all nodes", "--licenses"): (
            licences is None or not all(tres_name(name) in limits.licences for name in licences)
        ),
        ("several nodes, without the number of tasks on each", "--nodes"): options.is_uneven and not has_whole_nodes,
        ("several nodes, and names some", "--nodelist"): options.required and options.number_of_nodes > 1,
        ("all the nodes of a switch, or of an MCS label", "--exclusive"): options.exclusive in ("TOPO", "MCS"),
        ("cores or GPUs on each socket", "--sockets-per-node"): options.is_placed_by_socket,
        ("several components", "hetjob"): options.is_heterogeneous,
    }
    for (what, setting), is_asked in uncounted.items():
        if is_asked:
            yield Doubt(f"{job} asks for {what} ({setting})", setting)
