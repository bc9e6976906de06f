"""The limits that are published for a partition, under some QOS and association rules."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from glue_provider.backends.slurm.commands import tres
from glue_provider.backends.slurm.limits.records import TOTALS
from glue_provider.backends.slurm.limits.rules import BindingRules, Rule
from glue_provider.backends.slurm.queues.partitions import Partition
from glue_provider.model import NO_LIMIT, UNKNOWN, UNLIMITED, CpuRules, Limits, Scope, Sourced, is_tighter, tightest

# One job cannot have more than all the jobs of its user, account or QOS together.
_BOUND_ONE_JOB = ("MaxTRES", *TOTALS)


class NodeSizes(NamedTuple):
    cpus: Sequence[int]  # that the partition can use on each node, the largest first
    cpu_rules: CpuRules


def published_limits(
    partition: Partition, rules: BindingRules, qos_flags: Collection[str], sizes: NodeSizes, taken: Collection[str]
) -> Limits:
    """`taken` are the resources that every job takes."""
    zeros = [rule for rule in rules.binding if _stops_every_job(rule, taken)]
    on_submission = [rule for rule in zeros if "Submit" in rule.name]
    # An association's Grp limits are shared with other queues: they are caps, not this queue's policy.
    of_qos = [rule for rule in rules.binding if rule.holder.scope is Scope.QOS]
    candidates = {
        **_times(partition, rules, "PartitionTimeLimit" in qos_flags),
        **_sizes(partition, rules, "PartitionMaxNodes" in qos_flags, sizes),
        "running_jobs": _sourced([*_named(of_qos, "GrpJobs"), *(rule for rule in zeros if rule not in on_submission)]),
        "total_jobs": _sourced([*_named(of_qos, "GrpSubmit"), *on_submission]),
        "user_running_jobs": _sourced(rules.named("MaxJobsPU", "MaxJobs")),
    }
    winners = {name: _tightest(options) for name, options in candidates.items()}
    return Limits.of({name: winner for name, winner in winners.items() if winner.value is not UNLIMITED})


def _stops_every_job(rule: Rule, taken: Collection[str]) -> bool:
    """Sites stop a user, an account or a QOS by setting any limit that every job meets to 0."""
    if rule.value or rule.name == "MinTRES" or (rule.resource and rule.resource not in taken):
        return False
    # A cap on the whole site bounds the free slots only.
    return rule.holder.scope is not Scope.SITE or rule.name not in ("GrpJobs", "GrpSubmit", "GrpTRES")


def _times(partition: Partition, rules: BindingRules, may_exceed_max_time: bool) -> dict[str, list[Sourced]]:
    # MaxTRESMins limits CPUs x wall time, and a job has one CPU at least.
    cpu_time = _sourced(rules.named("MaxTRESMins", resource=tres.CPU), unit=60)
    wall_time = [*_sourced(rules.named("MaxWall"), unit=60), *cpu_time]
    max_time = Sourced(partition.max_time, "MaxTime")
    default = Sourced(partition.default_time, "DefaultTime")
    if not may_exceed_max_time:
        wall_time.append(max_time)
    elif partition.default_time is UNLIMITED and not rules.named("MaxWall"):
        default = max_time
    return {"wall_time": wall_time, "cpu_time": cpu_time, "default_wall_time": [default]}


def _sizes(
    partition: Partition, rules: BindingRules, may_exceed_max_nodes: bool, sizes: NodeSizes
) -> dict[str, list[Sourced]]:
    def per_job(resource: str) -> list[Sourced]:
        return _sourced(rules.named(*_BOUND_ONE_JOB, resource=resource))

    max_nodes = Sourced(UNLIMITED if may_exceed_max_nodes else partition.max_nodes, "MaxNodes")
    nodes = _tightest([max_nodes, *per_job(tres.NODE)])
    per_node = _tightest(
        [
            Sourced(partition.max_cpus_per_node, "MaxCPUsPerNode"),
            *_sourced(rules.named("MaxTRESPerNode", resource=tres.CPU)),
        ]
    )
    cpus = [Sourced(sizes.cpu_rules.usable(limit), source) for limit, source in per_job(tres.CPU)]
    memory = [
        *per_job(tres.MEM),
        *_sourced(rules.named("MaxTRESPerNode", resource=tres.MEM)),
        Sourced(partition.max_memory.per_node, "MaxMemPerNode"),
    ]

    shaping = [nodes, per_node, Sourced(partition.max_cpus_per_socket, "MaxCPUsPerSocket")]
    shaping = [each for each in shaping if each.value is not UNLIMITED]
    if sizes.cpus and shaping:
        source = " and ".join(each.source for each in shaping)
        largest = sizes.cpus[: nodes.value] if isinstance(nodes.value, int) else sizes.cpus
        if isinstance(per_node.value, int):
            largest = [min(each, per_node.value) for each in largest]
        is_known = all(each.value is not UNKNOWN for each in shaping)
        cpus.append(Sourced(sum(largest) if is_known else UNKNOWN, source))
    if sizes.cpus:
        on_one_node = tightest(sizes.cpus[0], per_node.value, _tightest(cpus).value)
        memory.append(sizes.cpu_rules.memory_with(on_one_node))
    return {"job_slots": cpus, "memory": memory}


def _named(rules: Iterable[Rule], name: str) -> list[Rule]:
    return [rule for rule in rules if rule.name == name]


def _sourced(rules: Iterable[Rule], unit: int = 1) -> list[Sourced]:
    return [Sourced(rule.value * unit, rule.source) for rule in rules]


def _tightest(options: Sequence[Sourced]) -> Sourced:
    found = NO_LIMIT
    for option in options:
        if option.value is UNKNOWN:
            return Sourced(UNKNOWN, f"{option.source} could not be read")
        if is_tighter(option.value, found.value):
            found = option
    return found
