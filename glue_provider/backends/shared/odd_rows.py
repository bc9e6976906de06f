"""Rows of an answer that cannot be read. Each costs only itself, and all of them give one notice."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from glue_provider.common.notices import Notice
from glue_provider.common.text import counted, excerpt
from glue_provider.runner import Output

Row = TypeVar("Row")
T = TypeVar("T")


class OddRows:
    def __init__(self, output: Output, noun: str = "line") -> None:
        self.count = 0
        self._output = output
        self._noun = noun
        self._example = ""

    def add(self, row: str, cause: str = "") -> None:
        self.count += 1
        self._example = self._example or excerpt(row) + (f" ({cause})" if cause else "")

    def report(self, notices: list[Notice], some_were_read: bool) -> None:
        """Raises ValueError if there are only odd rows, since the whole answer is then something else."""
        if not self.count:
            return
        if not some_were_read:
            raise ValueError(f"no {self._noun} can be read; the first is {self._example}")
        rows = counted(self.count, self._noun)
        notices.append(odd_row_notice(f"cannot read {rows} of {self._output.name}, such as {self._example}"))


def _first_word(row: object) -> str:
    return "".join(str(row).split()[:1])


def read_each(
    output: Output,
    rows: Iterable[Row],
    read: Callable[[Row], T],
    notices: list[Notice],
    noun: str = "line",
    name_of: Callable[[Row], str] = _first_word,
) -> list[T]:
    """`read` raises KeyError or ValueError for an odd row. The notice shows only the row's name."""
    found, odd_rows = [], OddRows(output, noun)
    for row in rows:
        try:
            found.append(read(row))
        except (KeyError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            odd_rows.add(name_of(row), cause)
    odd_rows.report(notices, some_were_read=bool(found))
    return found


def odd_row_notice(message: str) -> Notice:
    return Notice("odd-row", message, "if this goes on, save the answers with `glue-provider record` and report it")
