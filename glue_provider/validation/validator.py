"""Taking each record through the checks."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from glue_provider.common.errors import DirectoryError
from glue_provider.common.text import excerpt
from glue_provider.glue.catalogue import BRANCH_ATTRIBUTES, catalogue
from glue_provider.ldif.dn import MAX_RDN_BYTES, Dn, Rdn, rdn_bytes, split_dn
from glue_provider.ldif.reader import Block, LdifError
from glue_provider.validation.entity import Entity
from glue_provider.validation.findings import CODES, PROFILES, UNIGNORABLE, Finding, Location, Problem
from glue_provider.validation.lines import STANDARD, LineChecks, syntax_fault
from glue_provider.validation.links import Links
from glue_provider.validation.records import Record, read_record
from glue_provider.validation.shapes import Shape

MAX_FINDINGS = 2_000_000
_DEEPEST_DN = 100


class Validator:
    def __init__(self, profile: str = "glue", ignored: Collection[str] = (), partial: bool = False) -> None:
        profiles = PROFILES[: PROFILES.index(profile) + 1]
        self._codes = {name for name, code in CODES.items() if code.profile in profiles and name not in ignored}
        self._codes.add(UNIGNORABLE)
        self._partial = partial
        self._lines = LineChecks(self._is_wanted)
        self._shape = lru_cache(maxsize=10_000)(self._new_shape)
        self._links = Links()
        self._in_this_input: dict[Dn, Location] = {}  # whole entries only
        self._in_any_file: dict[Dn, Location] = {}
        self._taken_for_partial: list[Location] = []
        self._has_changes = False
        self._files: dict[str, int] = {}
        self._findings: list[Finding] = []
        self.entries = 0

    def read(self, file: str, blocks: Iterable[Block]) -> None:
        self._files.setdefault(file, len(self._files))
        entries_before = self.entries
        self._in_this_input = {}
        self._taken_for_partial = []
        try:
            for block in blocks:
                record = read_record(block)
                for line, problem in record.problems:
                    self._report(Location(file, line, record.dn), problem)
                if record.dn is not None:
                    self.entries += 1
                    self._check(record, Location(file, block.numbers[0], record.dn))
                if len(self._findings) > MAX_FINDINGS:
                    raise LdifError(f"there are more than {MAX_FINDINGS:,} findings, so the rest was not read")
            if self._in_this_input:  # then it is no plugin's output, since a plugin prints no whole entries
                for place in self._taken_for_partial:
                    self._report(place, Problem("class-structure", "the entry has no objectClass; add its classes"))
            if self.entries == entries_before:
                raise LdifError(
                    "the input has no entries; BDII would delete everything that this provider published before"
                )
        except (LdifError, DirectoryError) as error:
            self._report(Location(file, None, None), Problem(UNIGNORABLE, str(error)))

    def finish(self) -> list[Finding]:
        """In the order of the inputs and their lines."""
        for place, problem in self._links.problems(is_whole=not self._has_changes):
            self._report(place, problem)
        return sorted(self._findings, key=lambda finding: (self._files[finding.file], finding.line or 0))

    def _is_wanted(self, problem: Problem) -> bool:
        return problem.code in self._codes

    def _report(self, place: Location, problem: Problem) -> None:
        if problem.code in self._codes:
            self._findings.append(Finding.at(place, problem))

    def _new_shape(self, names: Sequence[str], rdn_names: Sequence[str], partial: bool) -> Shape:
        shape = Shape(names, rdn_names, partial)
        shape.problems = list(filter(self._is_wanted, shape.problems))
        return shape

    def _check(self, record: Record, place: Location) -> None:
        dn = self._dn(record.dn or "", place)
        rdn = dn.rdn.pairs() if dn else ()
        lines = list(map(self._lines.__getitem__, record.lines))
        names, values, numbers, line_problems = zip(*lines) if lines else ((), (), (), ())
        is_declared_partial = self._partial or record.is_change
        shape = self._shape(names, tuple([pair.attribute for pair in rdn]), is_declared_partial)
        entity = Entity(place, shape.classes, shape.positions, values, numbers, record.numbers)

        problems = [*shape.problems, *_rdn_problems(entity, rdn)]
        if any(line_problems):
            for position, found in enumerate(line_problems):
                problems += [problem._replace(position=position) for problem in found]
        for name in shape.repeatable:
            problems += _repeats(entity, name)
        problems += [problem for check in shape.checks if (problem := check(entity))]
        if record.is_change:
            self._has_changes = True
        if shape.partial and not is_declared_partial:
            self._taken_for_partial.append(place)
        if dn and not shape.partial:
            self._check_unique(dn, place)
            self._links.add(entity, dn, shape.keys)
        for problem in problems:
            self._report(entity.place_of(problem.position), problem)

    def _dn(self, text: str, place: Location) -> Dn:
        """Empty if slapd would refuse it."""
        if "dn:" in text:
            message = "the DN contains `dn:`, which BDII takes for the start of a new entry; change the ID"
            self._report(place, Problem("dn-in-value", message, "dn"))
        try:
            return _checked_dn(text)
        except ValueError as error:
            self._report(place, Problem("bad-dn", str(error), "dn"))
            return Dn()

    def _check_unique(self, dn: Dn, place: Location) -> None:
        """BDII joins its files, and uses only one of the entries. A server is not joined to anything."""
        earlier = self._in_this_input.setdefault(dn, place)
        if earlier is place and place.line and dn.attribute not in BRANCH_ATTRIBUTES:  # any file may repeat a branch
            earlier = self._in_any_file.setdefault(dn, place)
        if earlier is place:
            return
        where = f"the entry at {earlier.file}:{earlier.line}" if earlier.line else "an earlier entry"
        self._report(place, Problem("duplicate-dn", f"{where} has the same DN; keep only one of them", "dn"))


@lru_cache(maxsize=4096)  # a parent is usually an entry that was just read
def _checked_dn(dn: str) -> Dn:
    """Raises ValueError for a DN that slapd would refuse."""
    if dn.count(",") > _DEEPEST_DN:
        raise ValueError(f"the DN has more than {_DEEPEST_DN} parts")
    rdn, parent = split_dn(dn)
    for name, value, _ in rdn.pairs():
        attribute = catalogue().attribute(name)
        if attribute is None and name.lower() not in STANDARD:
            raise ValueError(f"the DN uses {name[:100]}, but there is no such attribute; use the entry's ID attribute")
        if len(name) + 1 + rdn_bytes(value) > MAX_RDN_BYTES:
            raise ValueError(f"{name[:100]} and its value are longer than {MAX_RDN_BYTES} bytes; use a shorter ID")
        fault = attribute and syntax_fault(attribute, value)
        if fault:
            raise ValueError(f"{name} in the DN is {excerpt(value)}, but {fault}")
    above = _checked_dn(parent) if parent else Dn()
    return above.child(catalogue().canonical_rdn(rdn))


def _rdn_problems(entity: Entity, rdn: Sequence[Rdn]) -> Iterator[Problem]:
    for name, wanted, _ in rdn:
        attribute = catalogue().attributes.get(name)
        values = entity.all(name)
        if attribute is None or wanted in values or wanted in map(attribute.normalise, values):
            continue
        if name in entity.positions and not attribute.many:
            message = f"{name} is {excerpt(entity.first(name), 120)}, but the DN has {excerpt(wanted, 120)}"
            yield entity.problem("rdn-mismatch", name, f"{message}; make them the same")
        elif entity.classes and name.startswith(("Glue", "GLUE")):
            yield Problem("rdn-missing", f"{name} is only in the DN; add it as an attribute too", name)


def _repeats(entity: Entity, name: str) -> Iterator[Problem]:
    values = entity.all(name)
    attribute = catalogue().attribute(name.partition(";")[0])
    if attribute:
        values = list(map(attribute.normalise, values))
    if len(set(values)) == len(values):
        return
    first: dict[str, int] = {}
    for index, value in zip(entity.positions[name], values):
        if first.setdefault(value, index) != index:
            yield Problem("duplicate-value", f"{name} has {excerpt(entity.values[index])} twice; keep one", name, index)
