"""Starting LSF's commands. They run side by side, and each is read when its answer is needed."""

from collections.abc import Callable
from typing import Any, Optional, TypeVar

from glue_provider.backends.shared.notices import Notices
from glue_provider.model import Doubt
from glue_provider.runner import CommandFailed, Output, Runner

T = TypeVar("T")


class LsfCommands:
    """A command is given as one string, such as `bhosts -w`."""

    def __init__(self, runner: Runner) -> None:
        self.notices = Notices()
        self.doubts: list[Doubt] = []  # for all queues
        self._runner = runner
        self._started: dict[str, Output] = {}

    def offers(self, command: str) -> bool:
        """Whether it is installed. In a replay: whether it was recorded."""
        return self._runner.offers(*command.split())

    def start(self, *commands: str) -> None:
        for command in commands:
            self._started[command] = self._runner.start(*command.split())

    def start_optional(self, *commands: str) -> None:
        for command in filter(self.offers, commands):
            self._started[command] = self._runner.start(*command.split(), optional=True)

    def read(self, command: str, parser: Callable[..., T], *arguments: Any) -> T:
        """A failure is an outage."""
        output = self._started.pop(command, None) or self._runner.start(*command.split())
        return output.parse(parser, *arguments)

    def attempt(self, command: str, loss: str, parser: Callable[..., T], *arguments: Any) -> Optional[T]:
        """A failure gives a notice that says what the `loss` is."""
        output = self._started.pop(command, None) or self._runner.start(*command.split(), optional=True)
        return self.notices.attempt(output, loss, parser, *arguments)

    def read_limits(self, command: str, what: str, parser: Callable[..., T], *arguments: Any) -> Optional[T]:
        """For a source of limits that not every LSF has. If it is there and fails, free slots are in doubt."""
        if not self.offers(command):
            return None
        answer = self.attempt(command, f"{what} are unknown", parser, *arguments)
        if answer is None:
            self.doubts.append(Doubt(f"`{command}` failed, so {what} may hold jobs back", command.split()[0]))
        return answer


def or_else(parser: Callable[..., T], plain: Callable[[], T]) -> Callable[..., T]:
    """A parser that asks the `plain` command if a relative of LSF refuses one of our options."""

    def read(output: Output, *arguments: Any) -> T:
        try:
            return parser(output, *arguments)
        except CommandFailed as failure:
            if failure.status is None:
                raise
        return plain()

    return read
