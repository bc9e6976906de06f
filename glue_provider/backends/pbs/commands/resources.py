"""PBS's resources and their values, such as `mem = 2gb`, `walltime = 12:00:00` or `Qlist = short,long`."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Optional

from glue_provider.backends.shared.units import count, megabytes
from glue_provider.model import CPUS, GPUS, MEMORY, NODES

ResourceList = Mapping[str, str]  # by PBS's names, with values as PBS prints them

_NAMES = {"ncpus": CPUS, "procct": CPUS, "ngpus": GPUS, "mem": MEMORY, "nodect": NODES}
_SIZES = frozenset({"mem", "vmem", "pmem", "pvmem", "file", "hbmem", "accelerator_memory"})
_TIMES = frozenset({"walltime", "cput", "pcput", "min_walltime", "max_walltime", "soft_walltime"})
_SIZE = re.compile(r"([0-9]{1,20})([kmgtp]?)([bw])", re.IGNORECASE)  # 16777216kb
_NUMBER = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,15})?")  # 4 or 0.5
_TIME = re.compile(r"(?:[0-9]{1,9}:){0,3}[0-9]{1,12}(?:\.[0-9]+)?")  # 3072:00:00
_WORD_BYTES = 8


class PbsQuantity(NamedTuple):
    resource: str  # the model's name, which includes the unit
    amount: float


@lru_cache(maxsize=4096)
def quantity(resource: str, text: str) -> Optional[PbsQuantity]:
    """None for a value that is no amount: a string, a boolean, or a mistake."""
    if resource in _TIMES:
        return PbsQuantity(f"seconds of {resource}", seconds(text)) if _TIME.fullmatch(text) else None
    if resource in _SIZES and text.isdigit():
        text += "b"
    if match := _SIZE.fullmatch(text):
        number, prefix, unit = match[1], match[2].lower(), match[3].lower()
        in_bytes = int(number) * 1024 ** " kmgtp".index(prefix or " ") * (_WORD_BYTES if unit == "w" else 1)
        return PbsQuantity(_NAMES.get(resource, f"MB of {resource}"), in_bytes / 2**20)
    if _NUMBER.fullmatch(text) and resource not in _SIZES:
        return PbsQuantity(_NAMES.get(resource, resource), float(text))
    return None


def is_always_an_amount(resource: str) -> bool:
    return resource in _NAMES or resource in _SIZES or resource in _TIMES


def is_size_or_time(resource: str) -> bool:
    return resource in _SIZES or resource in _TIMES


def sum_of(resource: str, terms: Sequence[tuple[int, str]]) -> str:
    """Of so many times each value. If one is no amount, that one."""
    total = 0.0
    for times, text in terms:
        found = quantity(resource, text)
        if found is None or (times == 1 and len(terms) == 1):
            return text
        total += times * found.amount
    return f"{math.ceil(total * 1024)}kb" if resource in _SIZES or text[-1].isalpha() else f"{total:.15g}"


def amounts_taken(values: ResourceList) -> dict[str, int]:
    """What a job takes is rounded up, and what there is to take is rounded down, so no count is too high."""
    found = (quantity(resource, text) for resource, text in values.items())
    return {each.resource: max(math.ceil(each.amount), 0) for each in found if each}


def amounts_offered(values: ResourceList) -> dict[str, int]:
    found = (quantity(resource, text) for resource, text in values.items())
    return {each.resource: max(math.floor(each.amount), 0) for each in found if each}


def wall_time_in(values: ResourceList) -> float:
    """math.inf if there is none."""
    found = quantity("walltime", values.get("walltime") or values.get("max_walltime", ""))
    return found.amount if found else math.inf


def seconds(text: str) -> int:
    """`[[hours:]minutes:]seconds[.fraction]`."""
    parts = text.partition(".")[0].split(":")
    return sum(count(part) * unit for part, unit in zip(reversed(parts), (1, 60, 3600, 86400)))


def size(text: str) -> int:
    return megabytes(text, bare_unit="b")


@lru_cache(maxsize=4096)
def provides(available: str, wanted: str) -> bool:
    """For strings and booleans. A boolean that is not set is False."""
    if wanted.lower() in ("true", "false"):
        return wanted.lower() == (available.lower() or "false")
    return not set(available.split(",")).isdisjoint(wanted.split(","))


def settings_in(chunk: str) -> dict[str, str]:
    """From `2:ncpus=4:mem=1gb` or `wn01:ncpus=4`."""
    pairs = (word.partition("=") for word in chunk.split(":"))
    return {resource: value.strip("\"'") for resource, equals, value in pairs if equals}


def by_vnode(exec_vnode: str) -> dict[str, dict[str, int]]:
    """What `(wn01:ncpus=2)+(gpu01[0]:ncpus=4+gpu01[1]:mem=1gb)` takes of each vnode."""
    taken: dict[str, dict[str, int]] = {}
    for part in exec_vnode.split("+"):
        chunk = part.strip("()")
        vnode, colon, _ = chunk.partition(":")
        if colon:
            own = taken.setdefault(vnode, {})
            for resource, amount in amounts_taken(settings_in(chunk)).items():
                own[resource] = own.get(resource, 0) + amount
    return taken
