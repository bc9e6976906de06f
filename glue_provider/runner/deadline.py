"""One time limit for a whole run: commands, user look-ups, DNS, network file systems and our own computing."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from glue_provider.common.errors import SchedulerError

T = TypeVar("T")

_OPTIONAL_SHARE = 1 / 3
# A command that is stopped at the deadline needs a moment to end, and its message says more than ours.
_MARGIN_SECONDS = 2
# The kernel can give a signal to the other thread. Python then handles it only when this one wakes.
_SIGNAL_CHECK_SECONDS = 0.2


class TimedOut(SchedulerError):
    pass


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        return self._end - time.monotonic()

    def for_optional_step(self) -> "Deadline":
        """An earlier deadline, which leaves most of the time to the steps that follow."""
        return Deadline(max(self.remaining(), 0) * _OPTIONAL_SHARE)

    def run(self, what: str, work: Callable[[], T]) -> T:
        """Return the result of `work`, or raise its exception. Raises TimedOut if it takes too long.

        A call that hangs in the C library cannot be interrupted, so `work` runs in a thread that we can leave behind.
        """
        results: list[T] = []
        errors: list[BaseException] = []

        def attempt() -> None:
            try:
                results.append(work())
            except BaseException as error:
                errors.append(error)

        thread = threading.Thread(target=attempt, daemon=True)
        try:
            thread.start()
        except RuntimeError:  # a limit on processes counts threads too, and the outage output must still be made
            return work()
        last_moment = Deadline(max(self.remaining(), 0) + _MARGIN_SECONDS)
        while thread.is_alive() and last_moment.remaining() > 0:
            thread.join(_SIGNAL_CHECK_SECONDS)
        if thread.is_alive():
            _interrupt(thread)
            raise TimedOut(f"{what} did not finish in {self.seconds:.3g} s")
        if errors:
            raise errors[0]
        return results[0]


def _interrupt(thread: threading.Thread) -> None:
    """End it at its next line of Python. It would slow down the outage output, and `serve` would collect many."""
    import ctypes  # few runs need it

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit))


def local_host_name(timeout: float) -> str:
    """This machine's full name. Raises TimedOut."""
    import socket  # most sites configure the name

    return Deadline(timeout).for_optional_step().run("the DNS look-up of this machine's name", socket.getfqdn)
