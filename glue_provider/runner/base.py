"""What backends see of a command, whether it runs now or was recorded."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import Any, Optional, Protocol, TypeVar

from glue_provider.common.errors import SchedulerError
from glue_provider.common.free_text import without_values
from glue_provider.runner.people import People

CHUNK_BYTES = 1 << 15  # what is made of this much text still fits in the processor's cache
MAX_LINE_BYTES = 4 << 20  # the rest of a longer line is dropped
MAX_TEXT_CHARACTERS = 256 << 20  # for answers that are read whole

T = TypeVar("T")


class CommandFailed(SchedulerError):
    def __init__(self, message: str, status: Optional[int]) -> None:
        super().__init__(message)
        self.status = status  # None: it did not start, or did not end in time


class Output(ABC):
    """The answer of one started command. It can be read once."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.argv = tuple(argv)
        self.status: Optional[int] = None
        self.stderr = ""
        self.cut_short = False

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """Yield stdout as it comes, then set `status` and `stderr`."""

    @property
    def name(self) -> str:
        """The command for a message: without formats and lists of columns, and up to the first expression."""
        plain = itertools.takewhile(lambda word: "(" not in word and "<" not in word, self.argv)
        return "`" + " ".join(word for word in plain if "%" not in word and "," not in word) + "`"

    def blocks(self, ragged: bool = False) -> Iterator[str]:
        """Yield runs of whole lines. A last line without its end is an error, unless `ragged`."""
        unfinished = b""
        for chunk in self.chunks():
            end = chunk.rfind(b"\n") + 1
            if end:
                yield (unfinished + chunk[:end]).decode(errors="replace")
                unfinished = chunk[end:]
            elif len(unfinished) < MAX_LINE_BYTES:
                unfinished += chunk
        if self.status != 0:
            said = " ".join(without_values(self.stderr).split())[:300] or "no message"
            raise CommandFailed(f"{self.name} failed with status {self.status}: {said}", self.status)
        if unfinished:
            self.cut_short = True
            if not ragged:
                raise SchedulerError(f"the output of {self.name} ends in the middle of a line")
            yield unfinished.decode(errors="replace")

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from block[:-1].split("\n")

    def text(self, ragged: bool = False) -> str:
        return "".join(self.limited_blocks(ragged))

    def limited_blocks(self, ragged: bool = False) -> Iterator[str]:
        """Like `blocks`, for an answer of which all is kept."""
        size = 0
        for block in self.blocks(ragged):
            size += len(block)
            if size > MAX_TEXT_CHARACTERS:
                raise SchedulerError(f"{self.name} printed more than {MAX_TEXT_CHARACTERS >> 20} MB")
            yield block

    def parse(self, parser: Callable[..., T], *arguments: Any) -> T:
        """Call `parser(self, ...)`; whatever it cannot make sense of is this command's failure."""
        try:
            return parser(self, *arguments)
        except KeyError as error:
            raise SchedulerError(f"cannot read the output of {self.name}: {error} is missing") from error
        except (ValueError, IndexError, OverflowError) as error:
            raise SchedulerError(f"cannot read the output of {self.name}: {str(error)[:200]}") from error


Keeper = Callable[[Output], Iterator[str]]  # gives the part of a command's answer that a recording stores


class RunPrivately(Protocol):
    """Starts a command whose arguments, input and answer are neither shown nor recorded."""

    def __call__(self, *argv: str, stdin: Iterable[str] = ()) -> Output: ...


Derivation = Callable[[RunPrivately], Iterable[str]]  # gives lines without their ends


class Runner(ABC):
    """One look at a scheduler. Leaving the `with` block ends whatever is still running."""

    now: float  # the time that the answers describe
    people: People
    # Letters and digits that no user can know beforehand, to mark off columns. Empty in a recording that has none.
    secret: str

    @abstractmethod
    def start(self, *argv: str, optional: bool = False) -> Output:
        """Start a command without waiting for it. Failures show when its output is read.

        An `optional` command cannot use up the deadline.
        """

    @abstractmethod
    def derive(self, name: str, work: Derivation) -> Output:
        """An optional answer that `work` makes from commands of its own, which can handle text that users have typed.

        A recording has only this answer, as that of a command `name`. A replay does not call `work`.
        """

    @abstractmethod
    def is_installed(self, program: str) -> bool:
        """In a replay: whether any of its commands was recorded."""

    @property
    @abstractmethod
    def zone(self) -> tzinfo:
        """The machine's time zone, for times that a daemon and not the command has formatted."""

    def close(self) -> None:  # noqa: B027 - a replay has nothing to end
        pass

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
