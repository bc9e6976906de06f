"""HTCondor's own configuration: the settings that we count, and those that put free slots in doubt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from glue_provider.backends.htcondor.listing import STRING, amount, quoted
from glue_provider.common.free_text import LEFT_OUT, if_plain
from glue_provider.common.notices import Notice
from glue_provider.model import Doubt
from glue_provider.runner import Output

Parameters = Mapping[str, str]  # by name in capitals; none is empty

# Each of these can hold back any job, by an expression that we do not evaluate.
_RESTRICTIONS = (
    "APPEND_REQUIREMENTS", "APPEND_REQ_VANILLA", "START_VANILLA_UNIVERSE", "NEGOTIATOR_JOB_CONSTRAINT",
    "NEGOTIATOR_SLOT_CONSTRAINT", "NEGOTIATOR_SUBMITTER_CONSTRAINT",
)  # fmt: skip
# A setting in one of these families that is not named below is new to us.
_LIMITING_FAMILIES = ("MAX_JOBS_", "JOB_DEFAULT_REQUEST", "MODIFY_REQUEST_EXPR_")
_UNDERSTOOD = {
    "MAX_JOBS_RUNNING", "MAX_JOBS_SUBMITTED", "MAX_JOBS_PER_OWNER", "MAX_JOBS_PER_SUBMISSION",
    "JOB_DEFAULT_REQUESTCPUS", "JOB_DEFAULT_REQUESTMEMORY", "JOB_DEFAULT_REQUESTDISK", "JOB_DEFAULT_REQUESTGPUS",
    "MODIFY_REQUEST_EXPR_REQUESTCPUS", "MODIFY_REQUEST_EXPR_REQUESTMEMORY", "MODIFY_REQUEST_EXPR_REQUESTDISK",
}  # fmt: skip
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
_WANTED = rf"\b({'|'.join((*_RESTRICTIONS, *_LIMITING_FAMILIES, *_OTHERS))})"
_DAEMON_PREFIX = re.compile(r"(SCHEDD|NEGOTIATOR|STARTD|SUBMIT)\.")  # SCHEDD.MAX_JOBS_PER_OWNER

# MAX_JOBS_PER_OWNER = 100000, or JOB_TRANSFORM_groups @=end, which the value's lines and `@end` follow.
_SETTING = re.compile(r"^([\w.]+) (?:= ?([^\n]*)|@=(\w+)\n(.*?)^@\3)$", re.MULTILINE | re.DOTALL)
# Job attributes that decide where a job fits, as in `SET RequestMemory 2000` or `[ set_Requirements = ... ]`.
_PLACEMENT_ATTRIBUTE = re.compile(
    r"(?<![a-z])(?:Request[a-z]+|Requirements|ConcurrencyLimits|JobStatus)", re.IGNORECASE
)
_GROUP_ATTRIBUTE = re.compile(r"AcctGroup|AccountingGroup", re.IGNORECASE)
_DECIDING_ATTRIBUTE = re.compile(f"{_PLACEMENT_ATTRIBUTE.pattern}|{_GROUP_ATTRIBUTE.pattern}", re.IGNORECASE)
_CONDITION_LINE = re.compile(r"^\s*REQUIREMENTS\s.*$", re.IGNORECASE | re.MULTILINE)  # REQUIREMENTS Owner == "x"

_DEFAULT_UPDATE_SECONDS = 300


def command(schedd_address: str) -> tuple[str, ...]:
    return ("condor_config_val", "-address", schedd_address, "-schedd", "-expand", "-dump", _WANTED)


def read_parameters(output: Output) -> Parameters:
    """Only what we read of them, since they go into messages and recordings. A transform can set a token."""
    dumped = read_dump(output)
    in_use = {*(name for family in _FAMILIES_OF_RULES for name in _rules(family, dumped)), *_FAMILIES_OF_RULES}
    found = {}
    for name, value in dumped.items():
        if name == "SUBMIT_ATTRS" or (name in in_use and name.startswith("JOB_TRANSFORM_")):
            attributes = _DECIDING_ATTRIBUTE.findall(_CONDITION_LINE.sub("", value))
            found[name] = " ".join([LEFT_OUT, *dict.fromkeys(attributes)])
        elif name in in_use or name in _READ:
            found[name] = " ".join(STRING.sub(quoted(LEFT_OUT), value).split())
        elif name.startswith(_LIMITING_FAMILIES) or name.endswith("_IS_WARNING"):
            found[name] = if_plain(value)
    return found


def read_dump(output: Output) -> Parameters:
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


def update_seconds(parameters: Parameters) -> int:
    """How often a startd reports to the collector."""
    return amount(parameters.get("UPDATE_INTERVAL", "")) or _DEFAULT_UPDATE_SECONDS


def uncounted(name: str, parameters: Parameters) -> Doubt:
    value = parameters[name]
    return Doubt(f"HTCondor has {name} = {value[:80]}{'...' if len(value) > 80 else ''}", name)


def doubts(parameters: Parameters) -> Iterator[Doubt]:
    for name, value in parameters.items():
        is_restriction = name in _RESTRICTIONS and value.lower() != "true"
        if is_restriction or (name.startswith(_LIMITING_FAMILIES) and name not in _UNDERSTOOD):
            yield uncounted(name, parameters)
    for name in _rules("SUBMIT_REQUIREMENT", parameters):
        if parameters.get(f"{name}_IS_WARNING", "").lower() != "true":
            yield uncounted(name, parameters)
    for name in _settings_that_set(_PLACEMENT_ATTRIBUTE, parameters):
        yield uncounted(name, parameters)


def group_assignment(parameters: Parameters) -> Optional[Doubt]:
    """The setting that puts new jobs into accounting groups, if there is one."""
    return next((uncounted(name, parameters) for name in _settings_that_set(_GROUP_ATTRIBUTE, parameters)), None)


def time_limit_notice(parameters: Parameters, queues: Sequence[str]) -> Notice:
    """Sites write their time limit into free-form expressions, so only the admin can say what it is."""
    names = []
    for family in ("SYSTEM_PERIODIC_REMOVE", "SYSTEM_PERIODIC_HOLD"):
        names += [name for name in (family, *_rules(family, parameters)) if name in parameters]
    rules = " and ".join(f"{name} = {parameters[name]}" for name in names)
    found = f"this pool has {rules}" if names else "this pool has no SYSTEM_PERIODIC_REMOVE"
    subject = f"the queue {queues[0]}" if len(queues) == 1 else f"the queues {', '.join(queues)}"
    key = f"queues.overrides.{queues[0] if len(queues) == 1 else 'QUEUE'}.max_wall_minutes"
    return Notice(
        "time-limit-unknown",
        f"HTCondor has no setting for a time limit, so none is published for {subject} ({found})",
        f"set {key} to the limit, or to `unlimited`",
    )


def _rules(family: str, parameters: Parameters) -> list[str]:
    """The settings that FAMILY_NAMES switches on."""
    names = parameters.get(f"{family}_NAMES", "").upper().replace(",", " ").split()
    return [f"{family}_{name}" for name in names if f"{family}_{name}" in parameters]


def _settings_that_set(attribute: re.Pattern[str], parameters: Parameters) -> Iterator[str]:
    for name in ("SUBMIT_ATTRS", *_rules("JOB_TRANSFORM", parameters)):
        if attribute.search(parameters.get(name, "")):
            yield name
