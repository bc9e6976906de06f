"""Reading a source whose failure costs a notice, not the output."""

from collections.abc import Callable
from typing import Any, Optional, TypeVar

from glue_provider.common.errors import SchedulerError
from glue_provider.common.notices import Notice
from glue_provider.runner import Output

T = TypeVar("T")


class Notices(list[Notice]):
    def attempt(self, output: Output, loss: str, parser: Callable[..., T], *arguments: Any) -> Optional[T]:
        """`loss` says what is unknown if this fails, as in "reservations are unknown"."""
        try:
            return output.parse(parser, *arguments)
        except SchedulerError as failure:
            self.append(Notice("command-failed", f"{failure}; {loss}", "run that command by hand to see why"))
            return None
