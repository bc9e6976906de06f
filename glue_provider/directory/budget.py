"""Bounds on how long a server may take and how much it may send. ldap3 has neither."""

import contextlib
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Optional

# A stopped clock can stay just before its end for a long time, and shorter waits would then keep the CPU busy.
SHORTEST_WAIT = 0.02
# Servers that send without end cannot keep a WaitingClock stopped for ever.
MOST_REAL_SECONDS_PER_SECOND = 10


class ConnectionClock:
    """Counts all time, whether we work or wait."""

    def __init__(self) -> None:
        self._start = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def working(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def waiting(self) -> contextlib.AbstractContextManager[None]:
        """A pause within `working`."""
        return contextlib.nullcontext()


class WaitingClock(ConnectionClock):
    """For the connections of many threads. It stops while any of them works.

    Python decodes one answer at a time, and the others lie unread meanwhile. That delay is not their servers' fault.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._workers = 0
        self._waited = 0.0
        self._last_change = self._start

    def elapsed(self) -> float:
        return max(self.waited(), super().elapsed() / MOST_REAL_SECONDS_PER_SECOND)

    def waited(self) -> float:
        return self._update(more_workers=0)

    def working(self) -> contextlib.AbstractContextManager[None]:
        return self._with(more_workers=1)

    def waiting(self) -> contextlib.AbstractContextManager[None]:
        return self._with(more_workers=-1)

    @contextlib.contextmanager
    def _with(self, more_workers: int) -> Iterator[None]:
        self._update(more_workers)
        try:
            yield
        finally:
            self._update(-more_workers)

    def _update(self, more_workers: int) -> float:
        with self._lock:
            now = time.monotonic()
            if not self._workers:
                self._waited += now - self._last_change
            self._last_change = now
            self._workers += more_workers
            return self._waited


class Budget(NamedTuple):
    """For all of one connection."""

    seconds: float
    bytes: int
    clock: Optional[ConnectionClock] = None  # where connections share their time


class Meter:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.clock = budget.clock or ConnectionClock()
        self._received = 0
        self.failure: Optional[str] = None  # ldap3 rewords the exceptions that pass through it

    def seconds_left(self) -> float:
        left = self._budget.seconds - self.clock.elapsed()
        if left <= 0:
            raise self.fail(f"no complete answer in {self._budget.seconds:g} s")
        return max(left, SHORTEST_WAIT)

    def count(self, size: int) -> None:
        self._received += size
        if self._received > self._budget.bytes:
            raise self.fail(f"the answer is over the limit of {self._budget.bytes >> 20:,} MB")

    def fail(self, reason: str) -> OSError:
        self.failure = reason
        return OSError(reason)


class MeteredSocket:
    def __init__(self, plain: socket.socket, meter: Meter) -> None:
        self.plain = plain
        self._meter = meter

    def recv(self, size: int) -> bytes:
        with self._meter.clock.waiting():
            data = self._wait_for_data(size)
        if not data:
            raise self._meter.fail("the server closed the connection")
        self._meter.count(len(data))
        return data

    def _wait_for_data(self, size: int) -> bytes:
        while True:  # the socket's own timeout comes too early if the clock has stopped meanwhile
            self.plain.settimeout(self._meter.seconds_left())
            try:
                return self.plain.recv(size)
            except socket.timeout as error:
                if error.errno:  # the kernel has given the connection up
                    raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self.plain, name)
