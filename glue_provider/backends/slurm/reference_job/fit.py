"""How the reference job fits on one node: what it takes there, and what is left."""

from typing import NamedTuple

from glue_provider.backends.slurm.commands import gres
from glue_provider.backends.slurm.nodes import NodeResources
from glue_provider.backends.slurm.queues.partitions import AllocationUnit, Partition
from glue_provider.backends.slurm.reference_job.occupancy import JobsOnNode
from glue_provider.backends.slurm.reference_job.size import Grant, JobSizing
from glue_provider.model import GPUS, MEMORY

CORES = "cores"
_ALLOWED_CPUS = "CPUs under the partition's limit"


class Space(NamedTuple):
    """One resource of a node."""

    resource: str
    taken: int  # by each job
    left: int
    size: int  # left with no job on the node


class Fit(NamedTuple):
    node: NodeResources
    grant: Grant
    spaces: list[Space]
    layers: int  # under OverSubscribe=FORCE:n, Slurm fills the node's cores n times over
    obstacle: str

    @property
    def jobs(self) -> int:
        return 0 if self.obstacle else min(space.left // space.taken for space in self.spaces)


def fit_on(node: NodeResources, running: JobsOnNode, partition: Partition, sizing: JobSizing) -> Fit:
    grant, sharing = sizing.grant(node), partition.sharing
    is_limited = allowed_cpus(node, partition) < node.cpus
    own_cores = sum(round_up(cores, grant.cores) for cores in running.own_cores)  # we do not know each job's layer
    overlaps_others = running.has_others and sharing.overlaps_other_partitions and not node.holds and not is_limited
    layers = 1 if running.has_others and not overlaps_others else sharing.running_jobs_per_core

    if layers == 1 and not overlaps_others:
        spaces = [Space(CORES, grant.cores, node.cores - node.used_cores, node.cores)]
    else:
        used = own_cores if overlaps_others else max(own_cores, node.used_cores)
        spaces = [_in_layers(CORES, grant.cores, node.cores, layers, used)]
    if is_limited:
        taken, allowed = grant.cores * node.cpus_per_core, _cpus_under_limit(node, grant, partition, sizing)
        if layers == 1:
            used = min(sum(running.own_cores), node.used_cores) * node.cpus_per_core
            spaces.append(Space(_ALLOWED_CPUS, taken, max(allowed - used, 0), allowed))
        else:
            spaces.append(_in_layers(_ALLOWED_CPUS, taken, allowed, layers, own_cores * node.cpus_per_core))
    if grant.memory:
        spaces.append(Space(MEMORY, grant.memory, max(node.memory - node.used_memory, 0), node.memory))
    if grant.gpus:
        spaces.append(Space(GPUS, grant.gpus, _free_gpus(node, sizing), node.gpus))
    for name, size, used_up in node.further:
        if name in sizing.further and used_up is not None and not gres.is_gpu_model(name):
            spaces.append(Space(name, grant.tres[name], max(size - used_up, 0), size))
    return Fit(node, grant, spaces, layers, node.obstacle or running.obstacle or _obstacle(node, partition, sizing))


def _free_gpus(node: NodeResources, sizing: JobSizing) -> int:
    """Of the job's model, if it names one. A waiting job that takes any GPU is thus taken to get one of these."""
    of_model = (each for each in node.further if each.name in sizing.further and gres.is_gpu_model(each.name))
    return min([node.gpus - node.used_gpus, *(max(each.size - (each.used or 0), 0) for each in of_model)])


def allowed_cpus(node: NodeResources, partition: Partition) -> int:
    cpus = node.cpus
    if isinstance(partition.max_cpus_per_node, int):
        cpus = min(cpus, partition.max_cpus_per_node)
    if isinstance(partition.max_cpus_per_socket, int):
        cpus = min(cpus, partition.max_cpus_per_socket * node.sockets)
    return cpus


def round_up(number: int, step: int) -> int:
    return number + -number % step


def _cpus_under_limit(node: NodeResources, grant: Grant, partition: Partition, sizing: JobSizing) -> int:
    allowed, per_socket = allowed_cpus(node, partition), partition.max_cpus_per_socket
    if isinstance(per_socket, int):
        return min(allowed, (per_socket - per_socket % node.cpus_per_core) * node.sockets)
    if partition.sharing.unit is AllocationUnit.NODE or sizing.threads_per_core:
        return allowed
    return allowed + grant.cores * node.cpus_per_core - sizing.cpus  # Slurm tests the last job before it rounds that up


def _in_layers(resource: str, taken: int, in_one_layer: int, layers: int, used: int) -> Space:
    size = in_one_layer // taken * taken * layers
    return Space(resource, taken, max(size - used, 0), size)


def _obstacle(node: NodeResources, partition: Partition, sizing: JobSizing) -> str:
    if partition.sharing.one_user_per_node and node.used_cpus:
        return "the partition gives each node to one user, and this one is in use"
    if sizing.memory_asked(1, 0) > node.memory:  # even where Slurm does not count it
        return "the node has less memory than the job asks for"
    return ""
