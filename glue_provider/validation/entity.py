"""An entry as the checks see it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Optional

from glue_provider.glue.values import means_no_limit, means_unknown
from glue_provider.validation.findings import Location, Problem

_SMALLEST_PLACEHOLDER = 99999


class Entity(NamedTuple):
    place: Location
    classes: frozenset[str]  # with those that they derive from; none for a partial entry
    positions: Mapping[str, Sequence[int]]  # of each attribute's lines
    values: Sequence[str]
    numbers: Sequence[Optional[int]]
    line_numbers: Sequence[Optional[int]]

    def all(self, name: str) -> list[str]:
        return [self.values[index] for index in self.positions.get(name, ())]

    def first(self, name: str) -> str:
        return self.values[self.positions[name][0]]

    def number(self, name: str) -> Optional[int]:
        return self.numbers[self.positions[name][0]]

    def figure(self, name: str) -> Optional[int]:
        """A number that can be compared: not a placeholder, and not a stand-in for no limit."""
        number = self.numbers[self.positions[name][0]]
        if number is None or number < 0:
            return None
        is_placeholder = number >= _SMALLEST_PLACEHOLDER and (means_no_limit(number) or means_unknown(number))
        return None if is_placeholder else number

    def problem(self, code: str, name: str, message: str) -> Problem:
        return Problem(code, message, name, self.positions[name][0])

    def place_of(self, index: Optional[int]) -> Location:
        return self.place if index is None else Location(self.place.file, self.line_numbers[index], self.place.dn)
