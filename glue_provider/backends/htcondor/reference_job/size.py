"""What the reference job asks for, and what a partitionable slot rounds that up to."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple, Optional

from glue_provider.backends.htcondor.commands.rows import amount
from glue_provider.backends.htcondor.doubts import doubt_about_parameter
from glue_provider.backends.htcondor.nodes import DISK
from glue_provider.backends.htcondor.settings.parameters import CondorParameters
from glue_provider.model import CPUS, GPUS, MEMORY, Amounts, Doubt, JobChoice

ATTRIBUTES = {CPUS: "RequestCpus", MEMORY: "RequestMemory", GPUS: "RequestGPUs", DISK: "RequestDisk"}
_UNITS = {CPUS: 1, MEMORY: 1, GPUS: 1, DISK: 1024}  # HTCondor counts disk in kB
_WITHOUT_SETTING = {CPUS: 1, MEMORY: 128, GPUS: 0, DISK: 1}

# HTCondor's own defaults, without spaces. They follow the size of the job's files, which we take to be small.
_STOCK_DEFAULTS = {
    "ifthenelse(memoryusage=!=undefined,memoryusage,(imagesize+1023)/1024)": 128,
    "diskusage": 1,
    "max({1024,(transferinputsizemb+1)*1.25})*1024": 1024,
}
# ifThenElse(MemoryUsage =!= undefined, MemoryUsage, 2000): a new job has no usage yet.
_UNTIL_MEASURED = re.compile(r"ifthenelse\((\w+usage)(?:=!=|isnt)undefined,\1,(\d+)\)")
# quantize(RequestMemory, {128}), quantize(TARGET.RequestCpus, {1, 4, 8}) or quantize(RequestMemory, 256)
_QUANTIZE = re.compile(r"quantize\((?:target\.|my\.)?(\w+),\{?(\d{1,9}(?:,\d{1,9})*)\}?\)")
# From 24.12 a slot can have its own step. From 25.12 a job pays nothing for the shared files (catalogs) that the slot
# already has. Without these two, it is the older expression.
_DISK_REFINEMENTS = re.compile(r"target\.diskquantum\?:|-\w*\([^+*]*catalog[^+*]*\)(?=,\{)")


class CondorJobSize(NamedTuple):
    asks: Amounts
    origin: str
    doubts: tuple[Doubt, ...]


def job_size(choice: JobChoice, parameters: CondorParameters) -> CondorJobSize:
    request = choice.request
    configured = {CPUS: request.cpus, MEMORY: request.memory, GPUS: request.gpus}
    asks, doubts = {}, []
    for resource, attribute in ATTRIBUTES.items():
        default_name, rounding_name = (
            f"{family}{attribute.upper()}" for family in ("JOB_DEFAULT_", "MODIFY_REQUEST_EXPR_")
        )
        wanted = configured.get(resource)
        if wanted is None and default_name in parameters:
            wanted = _default(parameters[default_name], resource)
            if wanted is None:
                doubts.append(doubt_about_parameter(default_name, parameters, at_submission=True))
        asks[resource] = _WITHOUT_SETTING[resource] if wanted is None else wanted
        if resource == CPUS:  # HTCondor gives every job at least one
            asks[resource] = max(asks[resource], 1)
        if _rounded(parameters.get(rounding_name, attribute), resource, asks[resource]) is None:
            doubts.append(doubt_about_parameter(rounding_name, parameters))
    is_configured = any(each is not None for each in configured.values())
    source = "the configured request" if is_configured else "HTCondor's default request"
    origin = f"{'the usual request' if choice.usual else source}, as the slots round it up"
    return CondorJobSize(asks, origin, tuple(doubts))


def rounded_up(asks: Amounts, parameters: CondorParameters) -> dict[str, int]:
    """What a partitionable slot makes of any job's request. If we cannot tell, the reference job has a doubt."""
    takes = dict(asks)
    for resource, attribute in ATTRIBUTES.items():
        expression = parameters.get(f"MODIFY_REQUEST_EXPR_{attribute.upper()}", attribute)
        takes[resource] = max(_rounded(expression, resource, asks[resource]) or 0, asks[resource])
    return takes


def consumed(asks: Amounts, policy: Mapping[str, str]) -> Optional[dict[str, int]]:
    """What the job takes of a slot that has a consumption policy. None if we cannot tell."""
    takes = dict(asks)
    for resource, expression in policy.items():
        taken = _rounded(expression, resource, asks[resource])
        if taken is None:
            return None
        takes[resource] = max(taken, asks[resource])
    return takes


def _compact(expression: str) -> str:
    return "".join(expression.lower().split())


def _default(expression: str, resource: str) -> Optional[int]:
    compact = _compact(expression)
    if compact in _STOCK_DEFAULTS:
        return _STOCK_DEFAULTS[compact]
    until_measured = _UNTIL_MEASURED.fullmatch(compact)
    return _constant(until_measured[2] if until_measured else compact, resource)


def _constant(compact: str, resource: str) -> Optional[int]:
    value = amount(compact)
    return None if value is None else math.ceil(value / _UNITS[resource])


def _rounded(expression: str, resource: str, asked: int) -> Optional[int]:
    compact = _DISK_REFINEMENTS.sub("", _compact(expression)) if resource == DISK else _compact(expression)
    attribute = ATTRIBUTES[resource].lower()
    if compact in (attribute, f"target.{attribute}"):
        return asked
    match = _QUANTIZE.fullmatch(compact)
    if not match or match[1] != attribute:
        return _constant(compact, resource)
    # The first step that is large enough, or else a multiple of the last one.
    steps = [max(math.ceil(int(step) / _UNITS[resource]), 1) for step in match[2].split(",")]
    return next((step for step in steps if step >= asked), math.ceil(asked / steps[-1]) * steps[-1])
