"""Starting, awaiting and stopping real servers."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import pytest

os.environ["PATH"] += ":/usr/sbin"


def missing(what):
    """Skip a test for want of something, except in CI, which must have everything."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing; `make test` installs it")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(program)


def free_port():
    """From below the range that the kernel hands to clients, and a part of it that other test processes leave."""
    for _ in range(1000):
        port = next(_PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise AssertionError("no free port")


_PORTS = iter(range(10000 + os.getpid() % 50 * 400, 32768))


def wait_for(condition, what, seconds=90):
    """The first true value of `condition()`."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def start(argv, log, **options):
    with open(log, "ab") as file:
        return subprocess.Popen(
            list(map(str, argv)), stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.STDOUT, **options
        )


def stop(process):
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Tmpfs:
    """Small real file systems. Where mounting is not allowed, the test is skipped, in CI too."""

    def __init__(self):
        self.mounted = []

    def mount(self, folder, options):
        folder.mkdir(parents=True, exist_ok=True)
        if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "test", folder], capture_output=True).returncode:
            pytest.skip("this machine does not let us mount a tmpfs")
        self.mounted.append(folder)
        return folder

    @staticmethod
    def remount(folder, options):
        subprocess.run(["mount", "-o", f"remount,{options}", folder], check=True)

    @staticmethod
    def fill(folder):
        with contextlib.suppress(OSError), open(folder / "filler", "wb", buffering=0) as file:
            while file.write(bytes(4096)):
                pass


class Daemons:
    """A subclass has `_start` and `__exit__`. What has started is stopped again, even if the rest fails to start."""

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self
