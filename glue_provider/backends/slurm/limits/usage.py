"""How much of a limit is in use, where squeue does not show it: `scontrol show assoc_mgr`."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Optional

from glue_provider.backends.shared.notices import Notices
from glue_provider.backends.slurm.commands import argv
from glue_provider.backends.slurm.limits.records import BUDGETS, TOTALS, Associations, Setting, SlurmAccounting
from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.runner import Output, Runner

# ClusterName=alpha Account=cms UserName=cms001(1004) Partition= Priority=0 ...
_ASSOCIATION = re.compile(r"ClusterName=\S* Account=(.*?) UserName=([^ (]*)\S* Partition=(\S*)")
# QOS=normal(1) UsageRaw=0.000000 ...
_QOS = re.compile(r"QOS=(.*?)\(\d+\)")
# cms001(1004)={MaxJobsPU=N(6) MaxTRESPU=cpu=48(8),mem=N(16000)}; 20.11 has the user's number only.
_PER_USER_OR_ACCOUNT = re.compile(r"(\S+?)(?:\(\d+\))?=\{([^}]*)\}")


Key = tuple[str, ...]  # the name of a QOS, or the account and partition of an association
_Association = tuple[str, str, str]  # its account, user and partition
_Needs = set[tuple[str, str]]  # the names of limits whose use we need, each with its resource


class Usage:
    """Each figure is by user or account, or under "" where all share it."""

    def __init__(self) -> None:
        self._figures: dict[tuple[Key, str, str], dict[str, int]] = {}

    def of(self, key: Key, name: str, resource: str) -> Optional[Mapping[str, int]]:
        """None if it is not known."""
        return self._figures.get((key, name, resource))

    def read_qos(self, output: Output, wanted: Mapping[Key, _Needs]) -> None:
        for line in output.lines():
            match = _QOS.match(line)
            if not match:
                continue
            key = (match[1].lower(),)
            for name, resource in wanted.get(key, ()):
                parts = [("", line)] if name.startswith("Grp") else _PER_USER_OR_ACCOUNT.findall(line)
                uses = {who: _use(text, name, resource) for who, text in parts if f" {name}=" in text}
                if name.endswith("PA"):
                    uses = {account.lower(): use for account, use in uses.items()}
                has_user_numbers = name.endswith("PU") and any(who.isdigit() and use for who, use in uses.items())
                if not has_user_numbers and (uses or not name.startswith("Grp")):
                    self._figures[key, name, resource] = uses

    def read_associations(self, output: Output, wanted: Mapping[_Association, _Needs]) -> None:
        """PrivateData=usage leaves other people's associations out, with no error."""
        for line in output.lines():
            match = _ASSOCIATION.match(line)
            if not match:
                continue
            account, user, partition = match[1].lower(), match[2], match[3].lower()
            for name, resource in wanted.get((account, user, partition), ()):
                self._figures.setdefault(((account, partition), name, resource), {})[user] = _use(line, name, resource)


def read_usage(
    runner: Runner, accounting: SlurmAccounting, taken: Collection[str], unlisted: Collection[str], notices: Notices
) -> Usage:
    """Asks only if a limit needs it. Jobs take the resources `taken`, and squeue does not show the `unlisted` ones."""

    @cache
    def needs(limits: tuple[Setting, ...]) -> _Needs:
        found = set()
        for name, resource, value in limits:
            is_budget = name in BUDGETS and (resource in taken or not resource)
            if value and (is_budget or (name in TOTALS and resource in unlisted)):
                found.add((name, resource))
            if value and is_budget and name == "GrpTRESMins":  # running jobs hold a part of the budget
                found.add(("GrpTRESRunMins", resource))
        return found

    of_qos: dict[Key, _Needs] = {}
    for qos in (accounting.qos or {}).values():
        if needed := needs(qos.record.limits):
            of_qos[(qos.name,)] = needed
    of_associations = {}
    for association, record in (accounting.associations or Associations()).all():
        if needed := needs(record.limits):
            of_associations[association] = needed

    usage = Usage()
    try:
        if of_qos:
            runner.start(*argv.CONTROLLER_QOS, optional=True).parse(usage.read_qos, of_qos)
        if of_associations:
            needs_users = any(user for _, user, _ in of_associations)
            command = argv.CONTROLLER_ASSOCIATIONS if needs_users else argv.CONTROLLER_ACCOUNTS
            runner.start(*command, optional=True).parse(usage.read_associations, of_associations)
    except SchedulerError as failure:
        message = f"{failure}; it is unknown how much of the budgets and of the limits on memory or GPUs is in use"
        remedy = "if PrivateData has `usage` or `users`, give this account AdminLevel=Operator"
        notices.append(Notice("usage-unread", message, remedy))
    return usage


def _use(text: str, name: str, resource: str) -> int:
    """From `GrpWall=60(0.50)` or `GrpTRES=cpu=96(28),mem=N(56000)`."""
    value = text.partition(f" {name}=")[2].partition(" ")[0]
    if resource:
        value = f",{value.lower()}".partition(f",{resource}=")[2]
    return int(float(value.partition("(")[2].partition(")")[0]))
