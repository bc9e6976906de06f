"""Single values of the configuration: giving them their type, and reading times."""

import re
from datetime import datetime
from typing import Any

from glue_provider.common.text import excerpt
from glue_provider.config.schema import Schema

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# -1 or 22.5
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]+)?")
# 2027-01-12T08:00:00Z, 2027-01-12 8:00 UTC or 2027-01-12 09:00:00.000 +01:00
_TIME = re.compile(
    r"(?P<day>\d{4}-\d\d?-\d\d?)(?:(?:T| +)(?P<clock>\d\d?:\d\d)(?P<seconds>:\d\d)?(?:\.\d+)?)? *"
    r"(?P<zone>[A-Z][A-Z_/]*|[-+]\d\d(?::?\d\d)?)?",
    re.ASCII,
)
_UTC_NAMES = ("Z", "UTC", "GMT")


def typed(text: str, schema: Schema) -> Any:
    """`text` as the type that `schema` wants. Text that does not fit stays text, and jsonschema refuses it."""
    if schema.get("type") == "string":
        return text
    word = text.strip().lower()
    choices = [choice for option in schema.get("anyOf", [schema]) for choice in option.get("enum", [])]
    for choice in choices:
        if isinstance(choice, str) and choice.lower() == word:
            return choice
    if word in _BOOLEANS and (schema.get("type") == "boolean" or any(choice is True for choice in choices)):
        return _BOOLEANS[word]
    if _NUMBER.fullmatch(word):
        number = float(word)
        return int(number) if number.is_integer() else number
    return text


def parse_time(text: str) -> float:
    """Seconds since 1970. Raises ValueError with a message for the admin."""
    match = _TIME.fullmatch(text.strip().upper())
    if match is None:
        raise ValueError(f"{excerpt(text)} is not a time; write it as in 2027-01-12T08:00:00Z")
    local = f"{match['day']}T{match['clock'] or '00:00'}{match['seconds'] or ':00'}"
    zone = match["zone"]
    advice = f"write {local}Z for UTC, or give the offset from UTC, as in {local}+01:00"
    if match["clock"] is None:
        raise ValueError(f"{excerpt(text)} has no time of day and no time zone; {advice}")
    if zone is None:
        raise ValueError(f"{excerpt(text)} has no time zone; {advice}")
    if zone in _UTC_NAMES:
        zone = "+00"
    elif zone[0].isalpha():
        raise ValueError(f"the provider does not know time zones by name, such as {excerpt(zone)}; {advice}")
    offset = zone.replace(":", "").ljust(len("+0100"), "0")
    try:
        moment = datetime.strptime(local + offset, "%Y-%m-%dT%H:%M:%S%z")
    except ValueError:
        raise ValueError(f"{excerpt(text)} does not exist; the order is year-month-day, then hours:minutes") from None
    if not 1970 < moment.year < 9999:
        raise ValueError(f"{excerpt(text)} is too far from today; check the year")
    return moment.timestamp()
