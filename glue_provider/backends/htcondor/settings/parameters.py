"""HTCondor's own configuration: which settings we ask for, and what we keep of each."""

import re
from collections.abc import Mapping
from typing import Optional

from glue_provider.backends.htcondor.commands.expressions import STRING, quoted
from glue_provider.backends.htcondor.commands.rows import amount
from glue_provider.backends.shared.doubts import SettingNames
from glue_provider.common.free_text import LEFT_OUT, if_plain
from glue_provider.runner import Output

CondorParameters = Mapping[str, str]  # by name in capitals; none is empty

# Each of these can hold back any job, by an expression that we do not evaluate.
APPENDED_REQUIREMENTS = ("APPEND_REQUIREMENTS", "APPEND_REQ_VANILLA")
MATCH_RESTRICTIONS = (
    "START_VANILLA_UNIVERSE", "NEGOTIATOR_JOB_CONSTRAINT", "NEGOTIATOR_SLOT_CONSTRAINT",
    "NEGOTIATOR_SUBMITTER_CONSTRAINT",
)  # fmt: skip
_RESTRICTIONS = (*APPENDED_REQUIREMENTS, *MATCH_RESTRICTIONS)
# A setting in one of these families that is not named below is new to us.
_LIMITING_FAMILIES = ("MAX_JOBS_", "JOB_DEFAULT_REQUEST", "MODIFY_REQUEST_EXPR_")
_UNDERSTOOD = {
    "MAX_JOBS_RUNNING", "MAX_JOBS_SUBMITTED", "MAX_JOBS_PER_OWNER", "MAX_JOBS_PER_SUBMISSION",
    "JOB_DEFAULT_REQUESTCPUS", "JOB_DEFAULT_REQUESTMEMORY", "JOB_DEFAULT_REQUESTDISK", "JOB_DEFAULT_REQUESTGPUS",
    "MODIFY_REQUEST_EXPR_REQUESTCPUS", "MODIFY_REQUEST_EXPR_REQUESTMEMORY", "MODIFY_REQUEST_EXPR_REQUESTDISK",
}  # fmt: skip
LIMITING_NAMES = SettingNames(re.compile("|".join(_LIMITING_FAMILIES)), known=_UNDERSTOOD, switched_off=())
# FAMILY_NAMES lists the rules that are in use, and FAMILY_rule defines one.
_FAMILIES_OF_RULES = ("JOB_TRANSFORM", "SUBMIT_REQUIREMENT", "SYSTEM_PERIODIC_REMOVE", "SYSTEM_PERIODIC_HOLD")
_OTHERS = (
    "JOB_TRANSFORM_", "SUBMIT_REQUIREMENT_", "SUBMIT_ATTRS", "SYSTEM_PERIODIC_REMOVE", "SYSTEM_PERIODIC_HOLD",
    "UPDATE_INTERVAL", "UID_DOMAIN", "ARCH$", "OPSYS$",
)  # fmt: skip
_READ = {
    *_RESTRICTIONS, *_UNDERSTOOD, *(f"{family}_NAMES" for family in _FAMILIES_OF_RULES), "UPDATE_INTERVAL",
    "UID_DOMAIN", "ARCH", "OPSYS",
}  # fmt: skip
WANTED_NAMES = rf"\b({'|'.join((*_RESTRICTIONS, *_LIMITING_FAMILIES, *_OTHERS))})"
_DAEMON_PREFIX = re.compile(r"(SCHEDD|NEGOTIATOR|STARTD|SUBMIT)\.")  # SCHEDD.MAX_JOBS_PER_OWNER

# MAX_JOBS_PER_OWNER = 100000, or JOB_TRANSFORM_groups @=end, which the value's lines and `@end` follow.
_SETTING = re.compile(r"^([\w.]+) (?:= ?([^\n]*)|@=(\w+)\n(.*?)^@\3)$", re.MULTILINE | re.DOTALL)
# Job attributes that decide where a job fits, as in `SET RequestMemory 2000` or `[ set_Requirements = ... ]`.
PLACEMENT_ATTRIBUTE = re.compile(r"(?<![a-z])(?:Request[a-z]+|Requirements|ConcurrencyLimits|JobStatus)", re.IGNORECASE)
GROUP_ATTRIBUTE = re.compile(r"AcctGroup|AccountingGroup", re.IGNORECASE)
_DECIDING_ATTRIBUTE = re.compile(f"{PLACEMENT_ATTRIBUTE.pattern}|{GROUP_ATTRIBUTE.pattern}", re.IGNORECASE)
_CONDITION_LINE = re.compile(r"^\s*REQUIREMENTS\s.*$", re.IGNORECASE | re.MULTILINE)  # REQUIREMENTS Owner == "x"

_DEFAULT_UPDATE_SECONDS = 300
_NO_LIMIT = "2147483647"


def read_parameters(output: Output) -> CondorParameters:
    """Only what we read of them, since they go into messages and recordings. A transform can set a token."""
    dumped = read_dump(output)
    in_use = {*(name for family in _FAMILIES_OF_RULES for name in rules_in_use(family, dumped)), *_FAMILIES_OF_RULES}
    found = {}
    for name, value in dumped.items():
        if name == "SUBMIT_ATTRS" or (name in in_use and name.startswith("JOB_TRANSFORM_")):
            attributes = _DECIDING_ATTRIBUTE.findall(_CONDITION_LINE.sub("", value))
            found[name] = " ".join([LEFT_OUT, *dict.fromkeys(attributes)])
        elif name in in_use or name in _READ:
            found[name] = " ".join(STRING.sub(quoted(LEFT_OUT), value).split())
        elif LIMITING_NAMES.could_limit(name) or name.endswith("_IS_WARNING"):
            found[name] = if_plain(value)
    return found


def read_dump(output: Output) -> CondorParameters:
    plain, for_daemons = {}, {}
    for name, one_line, _, many_lines in _SETTING.findall(output.text()):
        prefix = _DAEMON_PREFIX.match(name.upper())
        if prefix:
            for_daemons[name.upper()[prefix.end() :]] = one_line or many_lines
        else:
            plain[name.upper()] = one_line or many_lines
    if not plain:
        raise ValueError("it lists no setting")
    return {name: value.strip() for name, value in {**plain, **for_daemons}.items() if value.strip()}


def update_seconds(parameters: CondorParameters) -> int:
    """How often a startd reports to the collector."""
    return amount(parameters.get("UPDATE_INTERVAL", "")) or _DEFAULT_UPDATE_SECONDS


def submission_limits(parameters: CondorParameters) -> dict[str, Optional[int]]:
    """Those that are set, by name. None for one that is not a number."""
    names = ("MAX_JOBS_SUBMITTED", "MAX_JOBS_PER_OWNER")
    return {name: amount(parameters[name]) for name in names if parameters.get(name, _NO_LIMIT) != _NO_LIMIT}


def rules_in_use(family: str, parameters: CondorParameters) -> list[str]:
    """The settings that FAMILY_NAMES switches on."""
    names = parameters.get(f"{family}_NAMES", "").upper().replace(",", " ").split()
    return [f"{family}_{name}" for name in names if f"{family}_{name}" in parameters]
