"""`glue-provider serve`, and servers that misbehave."""

import contextlib
import socket
import tempfile
import threading
from pathlib import Path

from tests.support.command import COMMAND
from tests.support.services import free_port, need, start, stop, wait_for
from tests.support.slapd import served_entries


class Gris:
    def __init__(self, *arguments, port=None, command=COMMAND, **options):
        need("slapd")
        self.port = port or free_port()
        self.url = f"ldap://127.0.0.1:{self.port}"
        self._argv = [*command, "serve", "--listen", self.url, "--interval", "0.5", *arguments]
        self._options = options

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.process = start(self._argv, self._log, **self._options)
        wait_for(lambda: "serving" in self.log or self.process.poll() is not None, "the GRIS")
        assert self.process.poll() is None, self.log
        return self

    def __exit__(self, *_):
        stop(self.process)
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    def slapd_pid(self):
        for children in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            for pid in children.read_text().split():
                with contextlib.suppress(OSError):
                    if Path(f"/proc/{pid}/comm").read_text() == "slapd\n":
                        return int(pid)
        return None

    def entries(self):
        return served_entries(self.url)


@contextlib.contextmanager
def odd_server(behave):
    """Calls `behave` with each connection. Gives its URL, and a list of the connections so far."""
    connections = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                connections.append(listener.accept()[0])
                with contextlib.suppress(OSError):
                    behave(connections[-1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"ldap://127.0.0.1:{listener.getsockname()[1]}", connections
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            for connection in connections:
                connection.close()
