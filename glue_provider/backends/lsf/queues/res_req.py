"""A queue's RES_REQ, such as `select[cvmfs && mem>2000] rusage[mem=2000:lic=1] span[hosts=1]`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.lsf.commands.loads import SIZES
from glue_provider.backends.lsf.queues.selection import SelectCondition
from glue_provider.backends.lsf.settings import LsfParameters, LsfProduct
from glue_provider.backends.shared.units import megabytes

# rusage[mem=2000]
_SECTION = re.compile(r"\b([a-z]+) *\[([^\[\]]*)\]")
# `lic=1`, `mem=2GB` or `mem=2000/task`
_RESERVATION = re.compile(r"([A-Za-z_]\w*)=(\d{1,12}(?:\.\d{,9})?)([KMGT]B?)?(?:/(task|host|job))?", re.ASCII | re.I)
# `mem > 2000` or `maxmem>=4GB`
_SIZE_CONDITION = re.compile(r"\b((?:max)?(?:mem|swp|swap|tmp))( *[<>=!]=? *)(\d{1,12}(?:\.\d*)?)([KMGT]B?\b)?")
# ptile=8
_SPAN = re.compile(r"hosts=(-?1)|ptile=([1-9]\d{0,5})")
UNIT_SETTING = "LSF_UNIT_FOR_LIMITS"
SMALLEST_USUAL_MB = 256  # a smaller size of memory may be meant in GB

_condition = lru_cache(maxsize=256)(SelectCondition)  # jobs that differ in their amounts share it


class SizeUnit(NamedTuple):
    """That of sizes which are written without one."""

    name: str
    applies_to_maxima: bool  # to maxmem, maxswp and maxtmp too
    is_assumed: bool = False


class Rusage(NamedTuple):
    amount: float
    per: str = ""  # task, host or job, where the queue says so


@dataclass
class ResReq:
    selection: SelectCondition = field(default_factory=lambda: _condition(""))
    reserved: dict[str, Rusage] = field(default_factory=dict)
    on_one_host: bool = False
    slots_per_host: Optional[int] = None  # ptile
    wants_alike_hosts: bool = False  # same[]
    bare_sizes: list[float] = field(default_factory=list)  # of memory, as written without a unit
    uncounted: list[str] = field(default_factory=list)  # the parts that we do not understand

    @property
    def span_section(self) -> str:
        if self.on_one_host:
            return "span[hosts=1]"
        return f"span[ptile={self.slots_per_host}]" if self.slots_per_host else ""

    @property
    def hides_amounts(self) -> bool:
        """Whether a job could reserve any amount of any resource."""
        return any(part.startswith("rusage") or "{" in part for part in self.uncounted)


def size_unit(environment: Mapping[str, str], parameters: LsfParameters, product: LsfProduct) -> SizeUnit:
    name = environment.get(UNIT_SETTING) or parameters.values.get(UNIT_SETTING, "")
    is_given = re.fullmatch("[KMGTPE]B?", name.upper()) is not None
    return SizeUnit(name if is_given else "MB", applies_to_maxima=product.is_ibm, is_assumed=not is_given)


def unit_of_jobs(of_queues: SizeUnit, product: LsfProduct) -> SizeUnit:
    """volclava prints what a job reserves in MB, whatever the site's unit is."""
    return SizeUnit("MB", applies_to_maxima=False) if product.is_volclava else of_queues


def read_requirements(text: str, unit: SizeUnit) -> ResReq:
    requirements = ResReq()
    sections = _SECTION.findall(text)
    rest = _SECTION.sub(" ", text).strip()
    if rest:  # the word `select` can be left out
        sections.append(("select", rest))
    conditions = []
    for name, content in sections:
        try:
            if name == "select":
                conditions.append(_condition(_with_sizes_in_mb(content, unit, requirements)))
            elif name == "rusage":
                _read_rusage(content, unit, requirements)
            elif name == "span":
                _read_span(content, requirements)
            elif name == "same":
                requirements.wants_alike_hosts = True
            elif name != "order":
                raise ValueError("it is a section that we do not count")
        except ValueError:
            requirements.uncounted.append(content if content is rest else f"{name}[{content}]")
    if len(conditions) > 1:
        requirements.uncounted.append("more than one select[]")
    elif conditions:
        requirements.selection = conditions[0]
    return requirements


def _with_sizes_in_mb(condition: str, unit: SizeUnit, requirements: ResReq) -> str:
    def converted(match: re.Match[str]) -> str:
        name, sign, number, own_unit = match.groups()
        return f"{name}{sign}{_in_mb(name, number, own_unit, unit, requirements):.10g}"

    return _SIZE_CONDITION.sub(converted, condition)


def _read_rusage(content: str, unit: SizeUnit, requirements: ResReq) -> None:
    for part in filter(None, re.split("[:,]", content.replace(" ", ""))):
        # A reservation that ends or decays later is whole when the job starts.
        if re.fullmatch(r"(duration|decay)=[\w.]+", part):
            continue
        match = _RESERVATION.fullmatch(part)
        if not match:
            raise ValueError("it is not a plain reservation")
        name, number, own_unit, per = match.groups()
        name = "swp" if name == "swap" else name
        amount = _in_mb(name, number, own_unit, unit, requirements) if name in SIZES else float(number)
        if amount:
            requirements.reserved[name] = Rusage(amount, (per or "").lower())


def _in_mb(name: str, number: str, own_unit: Optional[str], unit: SizeUnit, requirements: ResReq) -> float:
    if not own_unit and name.startswith("max") and not unit.applies_to_maxima:
        return float(number)
    if not own_unit and "mem" in name:
        requirements.bare_sizes.append(float(number))
    return float(number) * megabytes(f"1024{own_unit or unit.name}") / 1024


def _read_span(content: str, requirements: ResReq) -> None:
    match = _SPAN.fullmatch(content.replace(" ", ""))
    if not match:
        raise ValueError("it is not a plain span")
    requirements.on_one_host = match[1] == "1"
    requirements.slots_per_host = int(match[2]) if match[2] else None
