"""Writing LDIF. Lines are not folded, since not every reader of provider output unfolds them."""

import base64
import re
from collections.abc import Iterable

from glue_provider.ldif.entry import Change, Entry

# Printable ASCII with no space at either end, which does not start with `:` or `<`
_is_plain = re.compile(r"(?![ :<])[ -~]*(?<! )").fullmatch


def format_line(name: str, value: str) -> str:
    if _is_plain(value):
        return f"{name}: {value}\n"
    return f"{name}:: {base64.b64encode(value.encode(errors='surrogateescape')).decode()}\n"


class _EncodedLines(dict[tuple[str, str], str]):
    """Most lines of a large output are repeats."""

    def __missing__(self, pair: tuple[str, str]) -> str:
        line = self[pair] = format_line(*pair)
        return line


def format_entries(entries: Iterable[Entry]) -> str:
    """Each entry ends in a blank line, so that BDII can join our output to another provider's."""
    lines = _EncodedLines()
    parts = []
    for dn, attributes in entries:
        parts.append(format_line("dn", dn))
        parts += [lines[name, value] for name, values in attributes.items() for value in values]
        parts.append("\n")
    return "".join(parts)


def format_modification(dn: str, steps: Iterable[tuple[str, str, list[str]]]) -> str:
    """A modify record from (operation, attribute, values) steps."""
    parts = [format_line("dn", dn), "changetype: modify\n"]
    for operation, name, values in steps:
        parts += [f"{operation}: {name}\n", *(format_line(name, value) for value in values), "-\n"]
    return "".join(parts) + "\n"


def format_change(change: Change) -> str:
    if change.action == "modify":
        steps = change.attributes.items()
        return format_modification(
            change.dn, (("replace" if values else "delete", name, values) for name, values in steps)
        )
    return format_entries([Entry(change.dn, {"changetype": [change.action], **change.attributes})])
