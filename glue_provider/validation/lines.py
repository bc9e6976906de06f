"""One `name: value` line, as slapd would judge it."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple, Optional

from glue_provider.common.text import did_you_mean, excerpt
from glue_provider.glue.catalogue import Attribute, catalogue
from glue_provider.ldif.reader import LdifError, UrlValue, parse_line
from glue_provider.validation import egi, values
from glue_provider.validation.findings import Problem
from glue_provider.validation.rules import Rule, Value, select

CLASS_MARK = "objectClass="
# Of the standard schemas that every BDII loads, what turns up on the entries above GLUE's.
STANDARD = frozenset({"c", "l", "st", "uid", "street", "postalcode", "postaladdress", "telephonenumber", "seealso"})

_OPERATIONAL = frozenset({
    "creatorsname", "createtimestamp", "modifiersname", "modifytimestamp", "entrydn", "entryuuid", "entrycsn",
    "contextcsn", "structuralobjectclass", "subschemasubentry", "hassubordinates",
})  # fmt: skip
# Proposals that GLUE refused, by a pattern for the names that people give them.
_REFUSED = {
    # GlueClusterNumberOfNodes, GlueClusterCPUCount
    r"cluster.*(numberof|num|total|count).*(node|cpu|host|processor)|cluster.*(node|cpu|host)s?(count|number)": (
        "a cluster has no node or CPU count; publish GlueHost entries for readers to count, "
        "or publish GlueSubClusterLogicalCPUs"
    ),
    # GlueHostBenchmarkBogoMips
    r"bogo": "BogoMips is not a benchmark; publish GlueHostBenchmarkSI00 and GlueHostBenchmarkSF00",
    # GlueCEStateAvailableCPUs
    r"(free|available|usable|idle)(cpu|node|processor|slot)": (
        "GlueCEStateFreeCPUs counts idle CPUs; publish how many jobs could start in GlueCEStateFreeJobSlots"
    ),
    # GlueClusterCapacity
    r"(ce|cluster).*(capacity|power|rank)": (
        "GLUE has no figure for ranking; brokers rank by GlueCEStateEstimatedResponseTime and GlueCEStateFreeJobSlots"
    ),
}
# gluehostsmploadload1min
_OLD_LOAD = re.compile(r"gluehost(?P<family>smp|processor)?(load){1,2}(?P<minutes>1|5|15)min")
# -1 or 160, but not 0160
_is_integer = re.compile(r"0|-?[1-9][0-9]*").fullmatch
# 20260131235959Z or 2026013123+0100
_is_time = re.compile(
    r"\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])([0-5]\d([0-5]\d|60)?)?([.,]\d+)?(Z|[-+]\d\d(\d\d)?)",
    re.ASCII,
).fullmatch
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_CACHED_LINES = 100_000


class Line(NamedTuple):
    name: str  # as the schema spells it, or CLASS_MARK and the class; empty if it has no part in the entry
    value: str
    number: Optional[int]
    problems: tuple[Problem, ...]


class LineChecks(dict[str, Line]):
    """The verdict on each line, by its text."""

    def __init__(self, is_wanted: Callable[[Problem], bool]) -> None:
        super().__init__()
        self._is_wanted = is_wanted

    def __missing__(self, text: str) -> Line:
        if len(self) > _CACHED_LINES:
            self.clear()
        line = _judge(text)
        if line.problems:
            problems = (_blaming_trailing_space(text, problem) for problem in line.problems)
            line = line._replace(problems=tuple(filter(self._is_wanted, problems)))
        self[text] = line
        return line


def _blaming_trailing_space(text: str, problem: Problem) -> Problem:
    """Nobody sees a space at the end of a line, so say so where that is the whole fault."""
    trimmed = text.rstrip(" \t")
    if trimmed == text or any(each.code == problem.code for each in _judge(trimmed).problems):
        return problem
    return problem._replace(message=f"{excerpt(trimmed, 100)} has a space at the end of the line; remove the space")


def _judge(text: str) -> Line:
    try:
        name, value = parse_line(text)
    except LdifError as error:
        code = "url-value" if isinstance(error, UrlValue) else "ldif-syntax"
        return Line("", "", None, (Problem(code, f"{excerpt(text, 40)}: {error}"),))
    attribute, problem = resolve(name)
    if problem:
        return Line("", value, None, (problem,))
    if attribute is None:
        return Line(name.lower(), value, None, ())
    if attribute.type == "class":
        return _class_line(value)
    fault = syntax_fault(attribute, value)
    if fault:
        message = f"{attribute.name} is {excerpt(value)}, but {fault}"
        return Line(attribute.name, value, None, (Problem("value-syntax", message, attribute.name),))
    number = int(value) if attribute.type == "integer" and len(value) < 100 else None
    _, semicolon, options = name.partition(";")
    problems = _meaning(Value(attribute.name, value, number))
    return Line(attribute.name + semicolon + options.lower(), value, number, problems)


def _meaning(value: Value) -> tuple[Problem, ...]:
    name = value.attribute
    problems = []
    if "dn:" in value.text:
        message = f"{name} contains `dn:`, which BDII takes for the start of a new entry; change the value"
        problems.append(Problem("dn-in-value", message, name))
    for rule in _rules(name):
        complaint = rule(value)
        if complaint:
            shown = excerpt(value.text) if value.number is None else value.number
            problems.append(Problem(complaint.code, f"{name} is {shown}{complaint.ending}", name))
            break
    return tuple(problems)


@cache
def _rules(name: str) -> list[Rule]:
    rules = [*select(values.RULES, name), *select(egi.RULES, name)]
    is_integer = catalogue().attributes[name].type == "integer"
    return [values.number, *rules] if is_integer else rules


def _class_line(value: str) -> Line:
    known = catalogue().object_class(value)
    if known:
        return Line(CLASS_MARK + known.name, known.name, None, ())
    hint = did_you_mean(value[:80], catalogue().classes) or "; remove it"
    problem = Problem("unknown-class", f"there is no object class {excerpt(value)}{hint}", "objectClass")
    return Line(CLASS_MARK, value, None, (problem,))


def syntax_fault(attribute: Attribute, value: str) -> Optional[str]:
    if attribute.type == "ascii":
        return None if value.isascii() else "GLUE 1 text must be ASCII; replace the other characters"
    if attribute.type in ("integer", "opaque-integer"):
        return None if _is_integer(value) else "must be a whole number, with no unit, space, `+` or leading zero"
    if attribute.type == "boolean":
        return None if value in ("TRUE", "FALSE") else "must be TRUE or FALSE, in capitals"
    if attribute.type == "time":
        return None if _is_time(value) else "must be a time such as 20260131235959Z"
    if not value:
        return "cannot be empty; leave the attribute out"
    if not value.isascii() and _UNDECODED_BYTE.search(value):
        return "must be UTF-8; save the file as UTF-8"
    return None


@lru_cache(maxsize=4096)
def resolve(name: str) -> tuple[Optional[Attribute], Optional[Problem]]:
    """The attribute of this name, or why there is none. Neither for a standard one that we do not check."""
    base, *options = name.lower().split(";")
    attribute = catalogue().attribute(base)
    if attribute and all(option.startswith("lang-") for option in options):
        return attribute, None
    if base in STANDARD:
        return None, None
    if base in _OPERATIONAL:
        return None, Problem("operational-attribute", f"the server sets {name} itself; remove it", name)
    old_load = _OLD_LOAD.fullmatch(base)
    if old_load:
        family = "GlueHostSMPLoad" if old_load["family"] == "smp" else "GlueHostProcessorLoad"
        minutes = old_load["minutes"]
        advice = f"use {family}Last{minutes}Min, or {family}Min{minutes} with the add-on schema"
        return None, Problem("renamed-attribute", f"{name} was renamed; {advice}", name)
    return None, _unknown(name, base)


def _unknown(name: str, base: str) -> Problem:
    is_glue = base.startswith(("glu", "mds")) and len(base) < 100
    if is_glue and not base.startswith("glue2"):
        for pattern, advice in _REFUSED.items():
            if re.search(pattern, base.removeprefix("glue")):
                return Problem("refused-attribute", f"GLUE has no {name}: {advice}", name)
    hint = did_you_mean(name, catalogue().attributes) if is_glue else ""
    return Problem("unknown-attribute", f"there is no attribute {name[:100]}{hint or '; remove it'}", name)
