"""Figures as schedulers print them. Each reader raises ValueError for anything else."""

import re
from typing import Optional

_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?(?:e\+?\d{1,2})?) ?([kmgtpe]?)([bw]?)", re.ASCII)
_LOAD = re.compile(r"\d{1,7}(?:\.\d+)?(?:e\+?0?[0-6])?", re.ASCII)  # 0.52 or 1e+02
_WORD_BYTES = 8


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit()) or len(text) > 15:
        raise ValueError(f"{text[:40]!r} is not a count")
    return int(text)


def megabytes(text: str, bare_unit: str = "m") -> int:
    """`62.50G`, `16384000 K`, `64gb` or `2mw`, in steps of 1024 and rounded down."""
    match = _SIZE.fullmatch(text.lower())
    if not match:
        raise ValueError(f"{text[:40]!r} is not a size")
    number, prefix, unit = match.groups()
    power = " kmgtpe".index(prefix or (" " if unit or bare_unit == "b" else bare_unit))
    return int(float(number) * 1024**power * (_WORD_BYTES if unit == "w" else 1)) >> 20


def load_average(text: str) -> Optional[float]:
    """None for the various ways to say that there is no figure."""
    return float(text) if _LOAD.fullmatch(text) else None
