"""What a recording stores of Slurm's answers. A key that is not named here is left out."""

import re
from collections.abc import Iterator

from glue_provider.backends.slurm import doubts, nodes
from glue_provider.backends.slurm.commands import argv, scontrol
from glue_provider.backends.slurm.settings import read_conf
from glue_provider.common.free_text import if_plain
from glue_provider.runner import Output
from glue_provider.runner.record import UnknownCommand

# These print only the columns that we name, or figures.
_KEPT_WHOLE = ("squeue", "sacctmgr", "sprio", "sshare")
_CONFIG_KEYS = frozenset({
    "SLURM_VERSION", "AccountingStorageEnforce", "AccountingStorageType", "CliFilterPlugins", "ClusterName",
    "JobDefaults", "JobSubmitPlugins", "MCSParameters", "MCSPlugin", "PreemptMode", "PreemptType", "PriorityFlags",
    "PriorityType", "PriorityWeightFairShare", "PrivateData", "SchedulerType", "SelectType", "SelectTypeParameters",
    "SlurmUser",
})  # fmt: skip
_SCHEDULER_PARAMETER = re.compile(r"(bf_\w+|sched_interval)=-?\d+|assoc_limit_stop", re.ASCII | re.IGNORECASE)
_PARTITION_KEYS = frozenset({
    "PartitionName", "AllocNodes", "AllowAccounts", "AllowGroups", "AllowQos", "DenyAccounts", "DenyGroups", "DenyQos",
    "Exclusive", "JobDefaults", "LLN", "OverSubscribe", "PreemptMode", "PriorityTier", "QoS", "RootOnly",
    "SelectTypeParameters", "State", "TRES", "TRESBillingWeights",
})  # fmt: skip
_NODE_KEYS = frozenset({
    "NodeName", "AllocMem", "Arch", "AvailableFeatures", "CPUAlloc", "CPUEfctv", "CPULoad", "CPUTot", "CoreSpecCount",
    "CoresPerSocket", "FreeMem", "Gres", "GresUsed", "MCS_label", "MemSpecLimit", "NodeHostName", "OS", "Owner",
    "Partitions", "RealMemory", "Sockets", "State", "ThreadsPerCore", "TmpDisk", "Weight",
})  # fmt: skip
_RESERVATION_KEYS = frozenset({
    "ReservationName", "Accounts", "AllowedPartitions", "CoreCnt", "CoreIDs", "EndTime", "Flags", "Groups", "Licenses",
    "NodeName", "Nodes", "QOS", "StartTime", "State", "TRES", "Users",
})  # fmt: skip
# In the controller's copy of the accounting: the names at the start of a line, and then each limit with its use.
_HOLDER = re.compile(r"ClusterName=\S* Account=.*? UserName=\S* Partition=\S*|QOS=.*?\(\d+\)")
_LIMIT = re.compile(r"(\S+=\{)?(Grp|Max|Min)\w+=\S*|ParentAccount=\S*|\}")


def kept(output: Output) -> Iterator[str]:
    program, subject = output.argv[0], output.argv[-1]
    if program in _KEPT_WHOLE or tuple(output.argv) == argv.LICENCES:
        return output.blocks()
    if "assoc_mgr" in output.argv:
        return _limits(output)
    if subject not in _SUBJECTS:
        raise UnknownCommand
    return _SUBJECTS[subject](output)


def _config(output: Output) -> Iterator[str]:
    for key, value in sorted(read_conf(output).fields.items()):
        if key in _CONFIG_KEYS:
            yield f"{key} = {value}\n"
        elif key == "SchedulerParameters":
            yield f"{key} = {','.join(filter(_SCHEDULER_PARAMETER.fullmatch, value.split(',')))}\n"
        elif doubts.could_limit(key):
            yield f"{key} = {if_plain(value)}\n"


def _partitions(output: Output) -> Iterator[str]:
    records = scontrol.records(output, "PartitionName=", "No partitions", ragged=True)
    yield "\n".join(_words(record, _PARTITION_KEYS) for record in records) or "No partitions"
    if not output.cut_short:
        yield "\n"


def _nodes(output: Output) -> Iterator[str]:
    lines = []
    for record in scontrol.records(output, "NodeName=", "No nodes"):
        settings, reason = nodes.split_reason(record)
        lines.append(_words(settings, _NODE_KEYS) + (f" Reason={reason}\n" if reason else "\n"))
    yield from lines or ["No nodes\n"]


def _reservations(output: Output) -> Iterator[str]:
    records = scontrol.records(output, "ReservationName=", "No reservations")
    lines = [_words(_before_comment(record), _RESERVATION_KEYS) + "\n" for record in records]
    yield from lines or ["No reservations\n"]


_SUBJECTS = {"config": _config, "partition": _partitions, "node": _nodes, "reservation": _reservations}


def _limits(output: Output) -> Iterator[str]:
    for line in output.lines():
        if holder := _HOLDER.match(line):
            words = _before_comment(line[holder.end() :]).split()
            yield " ".join([holder[0], *filter(_LIMIT.fullmatch, words)]) + "\n"


def _words(record: str, keys: frozenset[str]) -> str:
    words = []
    for word in record.split():
        key, equals, value = word.partition("=")
        if equals and key in keys:
            words.append(word)
        elif equals and doubts.could_limit(key):
            words.append(f"{key}={if_plain(value)}")
    return " ".join(words)


def _before_comment(record: str) -> str:
    """A comment comes last, and can imitate any key."""
    return record.partition(" Comment=")[0]
