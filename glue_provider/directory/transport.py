"""What ldap3 leaves open: it neither verifies certificates, nor bounds how long or how much a server may send."""

import socket
import ssl
import time
from typing import Any, NamedTuple, Optional

import ldap3


class Budget(NamedTuple):
    """For all of one connection."""

    seconds: float
    bytes: int


class Meter:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._end = time.monotonic() + budget.seconds
        self._received = 0
        self.failure: Optional[str] = None  # ldap3 rewords the exceptions that pass through it

    def seconds_left(self) -> float:
        left = self._end - time.monotonic()
        if left <= 0:
            raise self.timed_out()
        return left

    def timed_out(self) -> OSError:
        return self.fail(f"no complete answer in {self._budget.seconds:g} s")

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
        self.plain.settimeout(self._meter.seconds_left())
        try:
            data = self.plain.recv(size)
        except socket.timeout as error:
            raise self._meter.timed_out() from error
        if not data:
            raise self._meter.fail("the server closed the connection")
        self._meter.count(len(data))
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self.plain, name)


class VerifiedTls(ldap3.Tls):
    def __init__(self, host: str, ca_file: Optional[str], meter: Meter) -> None:
        super().__init__()
        self._host, self._ca_file, self._meter = host, ca_file, meter

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        plain = getattr(connection.socket, "plain", connection.socket)
        plain.settimeout(self._meter.seconds_left())
        context = ssl.create_default_context(cafile=self._ca_file)
        try:
            secured = context.wrap_socket(plain, server_hostname=self._host)
        except ssl.SSLCertVerificationError as error:
            raise self._meter.fail(f"its certificate is not trusted: {error.verify_message}") from error
        except OSError as error:
            raise self._meter.fail(f"the TLS handshake failed: {error}") from error
        connection.socket = MeteredSocket(secured, self._meter)
