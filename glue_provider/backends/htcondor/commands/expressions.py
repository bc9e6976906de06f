"""Writing ClassAd expressions."""

import re
from collections.abc import Iterable

STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?", re.ASCII)  # 8, -1 or 4.17


def safe_text(expression: str) -> str:
    """An attribute can hold tabs and newlines, which HTCondor would print as they are."""
    return f'replaceall("[^ -~]", substr(strcat({expression}), 0, 200), "_")'


def unevaluated(attribute: str) -> str:
    """The attribute's expression on one line. HTCondor would put each item of a list on a line of its own."""
    return f'replaceall("[[:space:]]+", unparse({attribute}), " ")'


def is_unevaluated(column: str) -> bool:
    return "unparse(" in column


def ad_with(attributes: Iterable[str]) -> str:
    """Prints the ad on one line. A daemon sends the attributes that a column names, and all that those refer to."""
    names = ", ".join(f"'{name}'" for name in sorted(set(attributes)))
    return f"ifThenElse(isClassAd(MY), strcat(MY), isUndefined({{{names}}}))"


def is_true(expression: str) -> str:
    """Prints `true` only where HTCondor would take the value as true."""
    return f"ifThenElse(({expression}), true, false)"


def quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def literal(value: str) -> str:
    """A value from our configuration. It is a string, unless it reads as a number, true, false or undefined."""
    is_bare = NUMBER.fullmatch(value) or value.lower() in ("true", "false", "undefined")
    return value if is_bare else quoted(value)
