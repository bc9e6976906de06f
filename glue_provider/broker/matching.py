"""What a job needs, what a CE offers, and which CE comes first."""

import fnmatch
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Optional

from glue_provider.glue.values import means_no_limit, means_unknown
from glue_provider.ldif.entry import Entry

PRODUCTION = "Production"


@dataclass(frozen=True)
class Candidate:
    """A CE, or a GLUE 2 share. A count or time that is None is unknown; a `max_` that is None is no limit."""

    ce: str
    queue: Optional[str]
    status: Optional[str]
    running: Optional[int]
    waiting: Optional[int]
    free_slots: Optional[int]
    response_time: Optional[int]  # seconds
    max_wall_minutes: Optional[int]
    max_memory_mb: Optional[int]
    max_cpus: Optional[int]
    url: Optional[str] = None  # its GlueInformationServiceURL
    fresh: bool = False  # the figures come from there
    problem: Optional[str] = None  # why they do not


class Listing(NamedTuple):
    candidate: Candidate
    admits_vo: bool


class Needs(NamedTuple):
    vo: Optional[str] = None  # a name, or an FQAN such as /atlas/Role=production
    wall_minutes: Optional[int] = None
    memory_mb: Optional[int] = None
    cpus: Optional[int] = None
    any_status: bool = False

    @property
    def vo_name(self) -> str:
        vo = self.vo or ""
        return vo.split("/")[1] if vo.startswith("/") else vo

    def met_by(self, listing: Listing) -> bool:
        offer = listing.candidate
        pairs = zip(
            (self.wall_minutes, self.memory_mb, self.cpus),
            (offer.max_wall_minutes, offer.max_memory_mb, offer.max_cpus),
        )
        fits = all(need is None or most is None or need <= most for need, most in pairs)
        return fits and listing.admits_vo and (self.any_status or offer.status == PRODUCTION)

    def closeness(self, rules: Iterable[str]) -> int:
        """2 if a rule names our role, 1 if one names our VO, 0 if none does, and -1 if one denies us."""
        best = 0
        for rule in (rule.strip().lower() for rule in rules):
            match = self._match(rule.removeprefix("deny:").strip())
            if match and rule.startswith("deny:"):
                return -1
            best = max(best, match)
        return best

    def _match(self, rule: str) -> int:
        vo, name = (self.vo or "").lower(), self.vo_name.lower()
        if rule in (f"vo:{name}", name, "all"):
            return 1
        kind, _, pattern = (f"voms:{rule}" if rule.startswith("/") else rule).partition(":")
        if kind not in ("voms", "fqan"):
            return 0
        pattern, own = _short_fqan(pattern), _short_fqan(vo if vo.startswith("/") else f"/{name}")
        if pattern == own:
            return 1 if own == f"/{name}" else 2
        return int(pattern == f"{own}/*" or ("*" in pattern and fnmatch.fnmatchcase(own, pattern)))


def _short_fqan(fqan: str) -> str:
    return re.sub(r"/(role|capability)=null", "", fqan)


def figure(entry: Entry, name: str) -> Optional[int]:
    """None for what is absent, not a number, or a stand-in for "unknown" or "no limit"."""
    text = entry.first(name)
    if not re.fullmatch(r"[0-9]{1,20}", text) or means_no_limit(int(text)) or means_unknown(int(text)):
        return None
    return int(text)


def least(*limits: Optional[int]) -> Optional[int]:
    return min((limit for limit in limits if limit is not None), default=None)


def rank(candidate: Candidate) -> tuple[object, ...]:
    """Lowest first."""
    wait = math.inf if candidate.response_time is None else candidate.response_time
    free = -1 if candidate.free_slots is None else candidate.free_slots
    return candidate.status != PRODUCTION, wait, -free, not candidate.fresh, candidate.ce
