"""Making other people's text safe to show."""

import hashlib
import time
from collections.abc import Iterable

_LAST_PRINTABLE_TIME = 253402300799  # the end of the year 9999


def printable(text: str) -> str:
    """Spell out control characters, so that they cannot act on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def painted(text: str, style: str, colour: bool) -> str:
    """`style` is an ANSI code, such as 1;31."""
    return f"\x1b[{style}m{printable(text)}\x1b[0m" if colour else printable(text)


def excerpt(text: str, limit: int = 60) -> str:
    return repr(text if len(text) <= limit else text[:limit] + "...")


def checksum(text: str) -> str:
    """To recognise a text that we must not store."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def utc(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(min(max(moment, 0), _LAST_PRINTABLE_TIME)))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    question = suggestion(word, choices)
    return f"; {question}" if question else ""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Such as "did you mean 'grid'?", or nothing."""
    import difflib  # only mistakes pay for the import

    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f"did you mean '{spellings[close[0]]}'?" if close else ""
