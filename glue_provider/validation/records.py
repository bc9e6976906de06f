"""What kind of record a block of lines is, and which of its lines are attributes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from glue_provider.common.text import excerpt
from glue_provider.ldif.reader import Block, LdifError, parse_line
from glue_provider.validation.findings import Problem
from glue_provider.validation.lines import resolve

_SEARCH_TRAILER = ("search:", "result:", "ref:", "control:", "pagedresults:")
_RENAMING = ("newrdn:", "deleteoldrdn:", "newsuperior:")


class LineProblem(NamedTuple):
    line: Optional[int]
    problem: Problem


class _Assignment(NamedTuple):
    """A line of a modify record that gives a value."""

    text: str
    number: Optional[int]
    attribute: str


class Record(NamedTuple):
    dn: Optional[str]  # None: there is nothing more to check
    lines: Sequence[str] = ()
    numbers: Sequence[Optional[int]] = ()
    is_change: bool = False
    problems: Sequence[LineProblem] = ()


def read_record(block: Block) -> Record:
    problems = []
    for comment in block.comments:
        if "dn:" in comment.text:
            message = "this comment contains `dn:`, which BDII takes for the start of an entry; remove `dn:` from it"
            problems.append(LineProblem(comment.number, Problem("dn-in-comment", message)))
    if not block.lines:
        return Record(None, problems=problems)
    first, number = block.lines[0], block.numbers[0]
    if first.startswith(_SEARCH_TRAILER):
        return Record(None, problems=[*problems, *_search_failures(block)])
    dn = _dn(first)
    if dn is None:
        message = f"an entry must start with `dn:`, not {excerpt(first, 40)}; check for an extra blank line above it"
        return Record(None, problems=[*problems, _syntax(number, message)])
    if not first.startswith("dn:"):
        message = "write `dn:` in lower case and without a space, or BDII joins this entry to the one before it"
        problems.append(LineProblem(number, Problem("dn-spelling", message)))
    if block.joined:
        problems.append(_syntax(number, "put an empty line before this `dn:`; a line with spaces in it is not empty"))
    start = 1
    while start < len(block.lines) and block.lines[start].startswith("control:"):
        start += 1
    lines, numbers = block.lines[start:], block.numbers[start:]
    if lines and lines[0].lower().startswith("changetype:"):
        return _change(dn, lines, numbers, problems)
    return Record(dn, lines, numbers, problems=problems)


def _dn(line: str) -> Optional[str]:
    if line.startswith("dn: "):  # as nearly all are
        return line.removeprefix("dn:").lstrip(" \t")
    try:
        name, value = parse_line(line)
    except LdifError:
        return None
    return value if name.lower() == "dn" else None


def _syntax(line: Optional[int], message: str, attribute: Optional[str] = None) -> LineProblem:
    return LineProblem(line, Problem("ldif-syntax", message, attribute))


def _search_failures(block: Block) -> Iterator[LineProblem]:
    for line, number in zip(block.lines, block.numbers):
        if line.startswith("result:") and line.split()[1:2] != ["0"]:  # result: 0 Success
            message = f"the search that made this file ended with {excerpt(line)}; repeat it until it succeeds"
            yield LineProblem(number, Problem("unreadable", message))


def _change(dn: str, lines: Sequence[str], numbers: Sequence[Optional[int]], problems: list[LineProblem]) -> Record:
    kind = lines[0].lower().removeprefix("changetype:").strip()
    body, body_numbers = lines[1:], numbers[1:]
    if kind == "add":
        return Record(dn, body, body_numbers, problems=problems)
    if kind == "modify":
        return _modification(dn, body, body_numbers, problems)
    is_deletion = kind == "delete" and not body
    is_renaming = kind in ("modrdn", "moddn") and all(line.lower().startswith(_RENAMING) for line in body)
    if not (is_deletion or is_renaming):
        message = "changetype must be add, modify, modrdn or delete, and no line may follow delete"
        problems.append(_syntax(numbers[0], message, "changetype"))
    return Record(dn, is_change=True, problems=problems)


def _modification(
    dn: str, lines: Sequence[str], numbers: Sequence[Optional[int]], problems: list[LineProblem]
) -> Record:
    """The values that it sets, as a partial entry."""
    kept: list[_Assignment] = []
    operation = target = ""
    for line, number in zip(lines, numbers):
        name, _, value = (part.strip() for part in line.partition(":"))
        if name == "-":
            operation = ""
        elif operation and name.lower() == target.lower():
            if operation != "delete":
                kept.append(_Assignment(line, number, target.lower()))
        elif name.lower() in ("add", "replace", "delete", "increment"):
            if operation:
                problems.append(_syntax(number, "put a line with only `-` before this one, to end the previous step"))
            operation, target = name.lower(), value
            if operation != "add":
                kept = [each for each in kept if each.attribute != target.lower()]
            _, problem = resolve(target)
            if problem and operation == "delete":  # otherwise the value's own line says so
                problems.append(LineProblem(number, problem))
        else:
            expected = f"a value of {target} or `-`" if operation else "add:, replace: or delete:"
            problems.append(_syntax(number, f"expected {expected}, but found {excerpt(line, 40)}"))
    lines, numbers = [each.text for each in kept], [each.number for each in kept]
    return Record(dn, lines, numbers, is_change=True, problems=problems)
