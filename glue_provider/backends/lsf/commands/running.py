"""Starting LSF's commands. They run side by side, and each is read when its answer is needed."""

import re
from collections.abc import Callable
from typing import Any, Optional, TypeVar

from glue_provider.backends.lsf.settings import LsfProduct
from glue_provider.backends.shared.notices import Notices
from glue_provider.model import Doubt
from glue_provider.runner import CommandFailed, Output, Runner

T = TypeVar("T")

BJOBS = "bjobs -u all -w"
BJOBS_PENDING = "bjobs -u all -p -w"
BJOBS_LONG = "bjobs -u all -UF"
BJOBS_ARRAYS = "bjobs -u all -A -w"

# `No resource usage found.` or `lsb_hostpartinfo: No host partition in the system`
_NOTHING = re.compile(r"^(?:[\w()]+: )?(?:No |There (?:is|are) no )", re.MULTILINE)


def bhosts(product: LsfProduct) -> str:
    """Without -X, IBM's bhosts prints one row for a condensed group. The others have no such groups, and no -X."""
    return "bhosts -w -X" if product.is_ibm else "bhosts -w"


def busers(product: LsfProduct) -> str:
    """With -w, it also shows the limits on waiting jobs. OpenLava and volclava 1 have no -w."""
    has_wide_form = product.is_ibm or (product.is_volclava and product.major_version >= 2)
    return "busers -w all" if has_wide_form else "busers all"


def read_listing(output: Output) -> str:
    """Empty if the command says that it has nothing to list, whatever its exit status."""
    lines: list[str] = []
    try:
        lines.extend(output.lines())
    except CommandFailed as failure:
        if failure.status is None or not _NOTHING.search("\n".join([*lines, output.stderr])):
            raise
        return ""
    text = "\n".join(lines).strip()
    return "" if _NOTHING.match(text) else text


class LsfCommands:
    """A command is given as one string, such as `bhosts -w`."""

    def __init__(self, runner: Runner) -> None:
        self.notices = Notices()
        self.doubts: list[Doubt] = []  # for all queues
        self._runner = runner
        self._started: dict[str, Output] = {}

    def is_installed(self, program: str) -> bool:
        return self._runner.is_installed(program)

    def start(self, *commands: str) -> None:
        for command in commands:
            self._started[command] = self._runner.start(*command.split())

    def start_optional(self, *commands: str) -> None:
        for command in commands:
            if self.is_installed(_program(command)):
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
        if not self.is_installed(_program(command)):
            return None
        answer = self.attempt(command, f"{what} are unknown", parser, *arguments)
        if answer is None:
            self.doubts.append(Doubt(f"`{command}` failed, so {what} may hold jobs back", _program(command)))
        return answer


def _program(command: str) -> str:
    return command.split()[0]
