"""What a check can say."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple, Optional

from glue_provider.common.notices import Notice


class Severity(IntEnum):
    SKIPPED = 0
    OK = 1
    WARNING = 2
    FAILED = 3

    @property
    def word(self) -> str:
        return self.name.lower()


class Verdict(NamedTuple):
    severity: Severity
    message: str
    remedy: Optional[str] = None
    notices: Sequence[Notice] = ()  # where there are several things to fix: each with its own remedy
    is_news: bool = False  # no fault, but the admin should see it without --verbose


class Unavailable(Exception):
    """A check cannot be made, because of a problem that another check reports."""


def ok(message: str) -> Verdict:
    return Verdict(Severity.OK, message)


def news(message: str) -> Verdict:
    return Verdict(Severity.OK, message, is_news=True)


def warning(message: str, remedy: str) -> Verdict:
    return Verdict(Severity.WARNING, message, remedy)


def failed(message: str, remedy: str) -> Verdict:
    return Verdict(Severity.FAILED, message, remedy)


def skipped(message: str) -> Verdict:
    return Verdict(Severity.SKIPPED, message)


def from_notices(notices: Sequence[Notice], severity: Severity = Severity.WARNING) -> Verdict:
    message = "; ".join(notice.message for notice in notices)
    remedy = "; ".join(dict.fromkeys(notice.remedy for notice in notices if notice.remedy))
    return Verdict(severity, message, remedy or "`glue-provider explain` shows which values this affects", notices)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: verdict.severity)
