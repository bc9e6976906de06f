"""The settings of the pool that could hold back the reference job, and that we cannot count."""

import re
from collections.abc import Iterator, Sequence

from glue_provider.backends.htcondor.limits.accounting import CondorAccounting
from glue_provider.backends.htcondor.nodes import CondorSlot
from glue_provider.backends.htcondor.settings.parameters import (
    APPENDED_REQUIREMENTS,
    GROUP_ATTRIBUTE,
    LIMITING_NAMES,
    MATCH_RESTRICTIONS,
    PLACEMENT_ATTRIBUTE,
    CondorParameters,
    rules_in_use,
    submission_limits,
)
from glue_provider.backends.shared.doubts import doubt_about
from glue_provider.model import Doubt

_HOLDER = "HTCondor"
_LONGEST_VALUE = 80  # characters in a message


def doubt_about_parameter(name: str, parameters: CondorParameters, at_submission: bool = False) -> Doubt:
    value = parameters[name]
    shown = value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."
    return doubt_about(_HOLDER, name, shown)._replace(at_submission=at_submission)


def pool_doubts(
    parameters: CondorParameters, accounting: CondorAccounting, slots: Sequence[CondorSlot]
) -> Iterator[Doubt]:
    """Those that hold in every queue, for everyone."""
    for name in _uncounted_parameters(parameters):
        yield doubt_about_parameter(name, parameters)
    for name in _rules_of_submission(parameters):
        yield doubt_about_parameter(name, parameters, at_submission=True)
    yield from LIMITING_NAMES.doubts(_HOLDER, parameters)
    if not accounting.is_known:
        yield Doubt("the negotiator did not give its quotas and ceilings", "condor_userprio")
    if (accounting.has_quotas or accounting.ceilings) and not all(slot.weighs_cpus for slot in slots):
        yield Doubt("quotas and ceilings count a SLOT_WEIGHT other than Cpus", "SLOT_WEIGHT")


def group_doubts(parameters: CondorParameters, accounting: CondorAccounting) -> tuple[Doubt, ...]:
    """For a job whose ad has no accounting group: a setting could put it under any quota."""
    names = _settings_that_set(GROUP_ATTRIBUTE, parameters)
    return (doubt_about_parameter(names[0], parameters, at_submission=True),) if names and accounting.has_quotas else ()


def _uncounted_parameters(parameters: CondorParameters) -> Iterator[str]:
    yield from (name for name, limit in submission_limits(parameters).items() if limit is None)
    yield from _restricting(MATCH_RESTRICTIONS, parameters)


def _restricting(names: Sequence[str], parameters: CondorParameters) -> list[str]:
    return [name for name in names if parameters.get(name, "true").lower() != "true"]


def _rules_of_submission(parameters: CondorParameters) -> Iterator[str]:
    yield from _restricting(APPENDED_REQUIREMENTS, parameters)
    for name in rules_in_use("SUBMIT_REQUIREMENT", parameters):
        if parameters.get(f"{name}_IS_WARNING", "").lower() != "true":
            yield name
    yield from _settings_that_set(PLACEMENT_ATTRIBUTE, parameters)


def _settings_that_set(attribute: re.Pattern[str], parameters: CondorParameters) -> list[str]:
    names = ("SUBMIT_ATTRS", *rules_in_use("JOB_TRANSFORM", parameters))
    return [name for name in names if attribute.search(parameters.get(name, ""))]
