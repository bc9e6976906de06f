"""Settings that could keep a job from starting, and that we do not count.

Each list here names what is counted or does not matter. Whatever else turns up in a family of limits is a doubt.
"""

import re
from collections.abc import Iterable, Iterator, Sequence, Set

from glue_provider.backends.shared.doubts import SettingNames, doubt_about
from glue_provider.backends.slurm.commands import scontrol
from glue_provider.backends.slurm.settings import SlurmConf
from glue_provider.common import nodesets
from glue_provider.model import Doubt

_FAMILY_OF_LIMITS = re.compile("Max|Min|Def|Allow|Deny|Req|Grp|Exclusive|Restrict|.*Limit")
_SWITCHED_OFF = {value.lower() for value in scontrol.NO_LIMIT} | {"no", "off", "all", "0"}

_MEMORY_KEYS = frozenset({"DefMemPerCPU", "DefMemPerNode", "MaxMemPerCPU", "MaxMemPerNode"})
_CLUSTER_KEYS = _MEMORY_KEYS | {
    "AllowSpecResourcesUsage", "DefaultStorageHost", "DefaultStorageLoc", "DefaultStoragePort", "DefaultStorageType",
    "DefaultStorageUser", "DefRuntimePlugin", "EnforcePartLimits", "InactiveLimit", "MaxArraySize", "MaxBatchRequeue",
    "MaxDBDMsgs", "MaxJobCount", "MaxJobId", "MaxNodeCount", "MaxStepCount", "MaxTasksPerNode",
    "MemLimitEnforce", "MinJobAge", "OverTimeLimit", "PriorityMaxAge", "PropagateResourceLimits",
    "PropagateResourceLimitsExcept", "RequeueExit", "RequeueExitHold",
}  # fmt: skip
_PARTITION_KEYS = _MEMORY_KEYS | {
    "AllowAccounts", "AllowGroups", "AllowQos", "Default", "DefaultTime", "DenyAccounts", "DenyQos", "Exclusive",
    "ExclusiveTopo", "ExclusiveUser", "MaxCPUsPerNode", "MaxCPUsPerSocket", "MaxNodes", "MaxTime", "MinNodes",
    "OverTimeLimit", "ReqResv",
}  # fmt: skip
_OF_CLUSTER = SettingNames(_FAMILY_OF_LIMITS, _CLUSTER_KEYS, _SWITCHED_OFF)
_OF_PARTITION = SettingNames(_FAMILY_OF_LIMITS, _PARTITION_KEYS, _SWITCHED_OFF)
_OF_NODE = SettingNames(_FAMILY_OF_LIMITS, {"MemSpecLimit"}, _SWITCHED_OFF)
_QOS_FLAGS = {
    "DenyOnLimit", "NoDecay", "NoReserve", "OverPartQOS", "PartQOS", "PartitionMaxNodes", "PartitionMinNodes",
    "PartitionTimeLimit", "Relative", "RequiresReservation", "UsageFactorSafe",
}  # fmt: skip
_SELECT_PARAMETERS = {
    "cr_core", "cr_core_memory", "cr_cpu", "cr_cpu_memory", "cr_memory", "cr_socket", "cr_socket_memory",
    "cr_core_default_dist_block", "cr_lln", "cr_no_dist_topo_block", "cr_one_task_per_core", "cr_pack_nodes",
    "enforce_binding_gres", "ll_shared_gres", "multiple_sharing_gres_pj", "one_task_per_sharing_gres",
    "other_cons_res", "other_cons_tres",
}  # fmt: skip
# The items of these lists are known one by one, in lower case.
_CLUSTER_LISTS = {
    "AccountingStorageEnforce": {"none", "associations", "limits", "qos", "safe", "nojobs", "nosteps", "tres"},
    "CliFilterPlugins": {"syslog", "user_defaults"},
    "JobSubmitPlugins": {"all_partitions", "logging", "partition", "pbs"},
    "SelectType": {"select/cons_tres", "select/cons_res", "select/linear"},
    "SelectTypeParameters": _SELECT_PARAMETERS,
}
_PARTITION_CHOICES = {"Exclusive": {"NO", "NODE", "TOPO", "USER"}}


def could_limit(key: str) -> bool:
    return _FAMILY_OF_LIMITS.match(key) is not None


def cluster_doubts(conf: SlurmConf) -> Iterator[Doubt]:
    yield from _OF_CLUSTER.doubts("slurm.conf", conf.fields)
    for name, known in _CLUSTER_LISTS.items():
        if (
            unknown := {word.removeprefix("job_submit/").removeprefix("cli_filter/") for word in conf.words(name)}
            - known
        ):
            doubt = doubt_about("slurm.conf", name, conf.get(name))
            yield doubt._replace(at_submission=_examine_each_job(name, unknown))
    # Each node then goes to one security label, and we do not know which label a job would get.
    mcs_modes = conf.get("MCSParameters").partition(":")[0].split(",")  # enforced,select:atlas|cms
    if "select" in mcs_modes and conf.get("MCSPlugin") not in {"mcs/none", *scontrol.NOTHING}:
        yield doubt_about("slurm.conf", "MCSParameters", conf.get("MCSParameters"))


def partition_doubts(fields: scontrol.Fields, submit_hosts: Sequence[str]) -> Iterator[Doubt]:
    holder = f"partition {fields['PartitionName']}"
    yield from _OF_PARTITION.doubts(holder, fields)
    for name, known in _PARTITION_CHOICES.items():
        if name in fields and fields[name] not in known:
            yield doubt_about(holder, name, fields[name])
    parameters = fields.get("SelectTypeParameters", "")
    if not _SELECT_PARAMETERS.issuperset(map(str.lower, scontrol.names(parameters))):
        yield doubt_about(holder, "SelectTypeParameters", parameters)
    allowed = fields.get("AllocNodes", "ALL")
    if allowed != "ALL" and not _names_all(allowed, submit_hosts):
        yield doubt_about(holder, "AllocNodes", allowed)._replace(at_submission=True)


def node_doubts(fields: scontrol.Fields) -> tuple[Doubt, ...]:
    return tuple(_OF_NODE.doubts("the node", fields))


def qos_doubts(name: str, flags: Iterable[str]) -> Iterator[Doubt]:
    for flag in sorted(set(flags) - _QOS_FLAGS):
        yield Doubt(f"QOS {name} has the flag {flag}", flag)


def _examine_each_job(name: str, items: Set[str]) -> bool:
    """Whether these items of a list only change or refuse a job when it is submitted. `throttle` counts the jobs."""
    if name == "AccountingStorageEnforce":
        return items <= {"wckeys", "all"}
    return name.endswith("Plugins") and "throttle" not in items


def _names_all(node_range: str, hosts: Sequence[str]) -> bool:
    try:
        names = set(nodesets.expand(node_range))
    except ValueError:
        return False
    return bool(hosts) and all(host in names or host.partition(".")[0] in names for host in hosts)
