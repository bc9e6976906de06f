"""What a job needs, what a CE offers, and how rules and figures are read."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Optional

from glue_provider.glue.values import means_no_limit, means_unknown
from glue_provider.ldif.entry import Entry

PRODUCTION = "Production"
# The optional end of /atlas/role=null/capability=null
_NULL_PARTS = re.compile(r"/(role|capability)=null")
_LONGEST_NUMBER = 20  # digits


@dataclass(frozen=True)
class Candidate:
    """A CE, or a GLUE 2 share. A count or time that is None is unknown; a `max_` that is None is no limit."""

    ce: str
    queue: Optional[str]
    status: Optional[str]
    running: Optional[int]
    waiting: Optional[int]
    free_slots: Optional[int]  # how many of the site's reference jobs could start now
    response_time: Optional[int]  # seconds
    max_wall_minutes: Optional[int]
    max_memory_mb: Optional[int]
    max_cpus: Optional[int]
    url: Optional[str] = None  # its GlueInformationServiceURL
    fresh: bool = False  # the figures come from there
    problem: Optional[str] = None  # why they do not
    max_gpus: int = 0  # for one job; 0 where none are published
    free_gpus: Optional[int] = None
    site: Optional[str] = None
    submission_url: Optional[str] = None
    interface: Optional[str] = None  # the GLUE 2 name of the protocol at that URL


class Access(IntEnum):
    """What access rules say about a VO or role. Of two views, the one with the greater value fits it better."""

    DENIED = -1
    NOT_NAMED = 0
    AS_VO = 1
    AS_ROLE = 2


class Needs(NamedTuple):
    vo: Optional[str] = None  # a name, or an FQAN such as /atlas/Role=production
    wall_minutes: Optional[int] = None
    memory_mb: Optional[int] = None
    cpus: Optional[int] = None
    gpus: Optional[int] = None
    any_status: bool = False

    @property
    def vo_name(self) -> str:
        vo = self.vo or ""
        return vo.split("/")[1] if vo.startswith("/") else vo

    def access(self, rules: Iterable[str]) -> Access:
        best = Access.NOT_NAMED
        for rule in (rule.strip().lower() for rule in rules):
            match = self._match(rule.removeprefix("deny:").strip())
            if match is not Access.NOT_NAMED and rule.startswith("deny:"):
                return Access.DENIED
            best = max(best, match)
        return best

    def _match(self, rule: str) -> Access:
        vo, name = (self.vo or "").lower(), self.vo_name.lower()
        if rule in (f"vo:{name}", name, "all"):
            return Access.AS_VO
        if rule.startswith(("voms:", "fqan:")):
            _, _, rule = rule.partition(":")
        elif not rule.startswith("/"):
            return Access.NOT_NAMED
        pattern = _NULL_PARTS.sub("", rule)
        own = _NULL_PARTS.sub("", vo if vo.startswith("/") else f"/{name}")
        if pattern == own:
            return Access.AS_VO if own == f"/{name}" else Access.AS_ROLE
        if pattern == f"{own}/*" or ("*" in pattern and fnmatch.fnmatchcase(own, pattern)):
            return Access.AS_VO
        return Access.NOT_NAMED


def figure(entry: Entry, name: str) -> Optional[int]:
    """None for what is absent, not a number, or a stand-in for "unknown" or "no limit"."""
    number = _whole_number(entry.first(name))
    return None if number is None or means_no_limit(number) or means_unknown(number) else number


def named_figure(values: Iterable[str], name: str) -> Optional[int]:
    """From the first value such as `FreeGPUs=4` that has this name."""
    for value in values:
        own_name, _, text = value.strip().partition("=")
        number = _whole_number(text)
        if own_name.lower() == name.lower() and number is not None:
            return number
    return None


def _whole_number(text: str) -> Optional[int]:
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= _LONGEST_NUMBER else None


def first_known(*figures: Optional[int]) -> Optional[int]:
    return next((each for each in figures if each is not None), None)


def least(*limits: Optional[int]) -> Optional[int]:
    return min((limit for limit in limits if limit is not None), default=None)
