"""Running commands: no shell, an environment of our own, and one deadline for all of them."""

import contextlib
import fcntl
import logging
import os
import select
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timezone, tzinfo
from functools import partial
from typing import IO, Optional

from glue_provider.common.errors import SchedulerError
from glue_provider.runner.base import CHUNK_BYTES, CommandFailed, Derivation, Output, Runner
from glue_provider.runner.deadline import Deadline
from glue_provider.runner.people import People

_log = logging.getLogger(__name__)

_PIPE_BYTES = 1 << 20
# A command writes 4 kB at a time, and waking for each write slows both of us down.
_GATHER_SECONDS = 0.003
_KEPT_STDERR_BYTES = 1 << 20
_F_SETPIPE_SZ = 1031  # Linux; fcntl names it from Python 3.10
_EXIT_CHECK_MILLISECONDS = 100
_DRAIN_SECONDS = 0.5  # to read what a command printed in time, while we were busy with another
# These can change which users a process sees, as nss_wrapper does in a container. getent must see the same as we do.
_GETENT_INHERITS = ("LD_LIBRARY_PATH", "LD_PRELOAD", "NSS_WRAPPER_")
_GETENT_NOT_FOUND = 2  # its exit status if one of the keys is unknown


class LiveRunner(Runner):
    def __init__(self, environment: Mapping[str, str], deadline: Deadline, shows_arguments: bool = True) -> None:
        """`shows_arguments` is false for a command that the admin wrote, since they can include a password."""
        self.now = time.time()
        self.people = People(getent=self.getent)
        self.secret = os.urandom(6).hex()
        self.outputs: list[LiveOutput] = []
        self._environment = environment
        self._deadline = deadline
        self._shows_arguments = shows_arguments
        self._is_closed = False

    def start(self, *argv: str, optional: bool = False) -> Output:
        output = LiveOutput(argv if self._shows_arguments else argv[:1], self._deadline, optional)
        return self._launch(output, argv, self._environment)

    def derive(self, name: str, work: Derivation) -> Output:
        def lines() -> Iterable[str]:
            return work(partial(self._run_privately, self._deadline.for_optional_step()))

        return _DerivedOutput(name, lines)

    def start_privately(self, argv: Sequence[str], stdin: Iterable[str], variables: Mapping[str, str]) -> Output:
        """Messages name only the program. It gets `variables` on top of our environment."""
        output = LiveOutput(argv[:1], self._deadline, optional=False)
        return self._launch_with_input(output, argv, {**self._environment, **variables}, stdin)

    def _run_privately(self, deadline: Deadline, *argv: str, stdin: Iterable[str] = ()) -> Output:
        output = LiveOutput(argv[:1], deadline, optional=True)
        if deadline.remaining() <= 0:
            raise CommandFailed(f"no time is left to run {output.name}", None)
        return self._launch_with_input(output, argv, self._environment, stdin)

    def _launch_with_input(
        self, output: "LiveOutput", argv: Sequence[str], environment: Mapping[str, str], stdin: Iterable[str]
    ) -> Output:
        import tempfile  # few runs need it

        if not stdin:
            return self._launch(output, argv, environment)
        # The file has no name. With a pipe, we would have to write and read at the same time.
        try:
            with tempfile.TemporaryFile() as file:
                file.writelines(map(str.encode, stdin))
                file.seek(0)
                return self._launch(output, argv, environment, file)
        except OSError as error:
            raise CommandFailed(f"cannot write the input of {output.name}: {error.strerror}", None) from error

    def getent(self, database: str, *arguments: str) -> str:
        """What `getent` prints. It does not get the scheduler's environment, and no message names a user."""
        environment = {name: value for name, value in os.environ.items() if name.startswith(_GETENT_INHERITS)}
        environment.update(PATH=os.defpath, LC_ALL="C")
        output = LiveOutput(("getent", database), self._deadline, optional=False)
        try:
            printed = b"".join(self._launch(output, (*output.argv, *arguments), environment).chunks())
            if output.status not in (0, _GETENT_NOT_FOUND):
                raise CommandFailed(f"{output.name} failed with status {output.status}", output.status)
        except CommandFailed as failure:  # a backend would take it for the failure of its own command
            raise SchedulerError(f"cannot look up users and groups: {failure}") from failure
        return os.fsdecode(printed)

    def _launch(
        self,
        output: "LiveOutput",
        argv: Sequence[str],
        environment: Mapping[str, str],
        stdin: Optional[IO[bytes]] = None,
    ) -> Output:
        if self._is_closed:  # a reading that hung, and was given up, has woken
            raise CommandFailed(f"it is too late to run {argv[0]}", None)
        self.outputs.append(output)
        output.launch(argv, environment, stdin)
        return output

    def is_installed(self, program: str) -> bool:
        return shutil.which(program, path=self._environment["PATH"]) is not None

    @property
    def zone(self) -> tzinfo:
        from zoneinfo import ZoneInfo  # only LSF's reservations need it

        try:
            with open("/etc/localtime", "rb") as file:
                return ZoneInfo.from_file(file)
        except FileNotFoundError:
            return timezone.utc

    def close(self) -> None:
        self._is_closed = True
        for output in self.outputs:
            output.end()


class _DerivedOutput(Output):
    def __init__(self, name: str, lines: Callable[[], Iterable[str]]) -> None:
        super().__init__([name])
        self._lines = lines

    def chunks(self) -> Iterator[bytes]:
        for line in self._lines():
            yield f"{line}\n".encode()
        self.status = 0


class LiveOutput(Output):
    def __init__(self, argv: Sequence[str], deadline: Deadline, optional: bool) -> None:
        super().__init__(argv)
        self._deadline = deadline
        self._optional = optional
        self._started = time.monotonic()
        self._process: Optional[subprocess.Popen[bytes]] = None
        self._launch_problem = ""

    def launch(self, argv: Sequence[str], environment: Mapping[str, str], stdin: Optional[IO[bytes]]) -> None:
        try:
            self._process = subprocess.Popen(
                argv,
                env=environment,
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            where = "" if "/" in self.argv[0] else f" (searched {environment['PATH']})"
            self._launch_problem = f"{error.strerror}{where}"
            _log.info("could not start %s", shlex.join(self.argv))
            return
        assert self._process.stdout
        # A roomy pipe lets the command go on while we read another one.
        with contextlib.suppress(OSError):
            fcntl.fcntl(self._process.stdout, _F_SETPIPE_SZ, _PIPE_BYTES)

    def chunks(self) -> Iterator[bytes]:
        process = self._process
        if process is None:
            raise CommandFailed(f"cannot run {self.name}: {self._launch_problem}", None)
        deadline = self._deadline.for_optional_step() if self._optional else self._deadline
        try:
            yield from self._drain(process, deadline)
        finally:
            self.end()
            seconds = time.monotonic() - self._started
            _log.info("ran %s: %.3f s, exit status %s", shlex.join(self.argv), seconds, process.returncode)
        self.status = process.returncode

    def _drain(self, process: "subprocess.Popen[bytes]", deadline: Deadline) -> Iterator[bytes]:
        assert process.stdout and process.stderr
        stdout = process.stdout.fileno()
        open_pipes = {stdout, process.stderr.fileno()}
        poller = select.poll()
        for pipe in open_pipes:
            poller.register(pipe, select.POLLIN)
        stderr, exited = b"", False
        while True:
            # Asked first, so that an idle pipe afterwards means that all of its output was read.
            if not exited and _has_exited(process.pid):
                exited = True
                _kill_group(process.pid)  # what it left behind could go on writing
                deadline = Deadline(max(deadline.remaining(), _DRAIN_SECONDS))
            if deadline.remaining() <= 0:
                raise CommandFailed(f"{self.name} did not finish in {max(deadline.seconds, 0):.3g} s", None)
            milliseconds = _EXIT_CHECK_MILLISECONDS if open_pipes else 1
            ready = poller.poll(0 if exited else milliseconds)
            if exited and not ready:
                break
            for pipe, _ in ready:
                if self._process is None:  # the pipes are closed, and their numbers can belong to other files by now
                    raise CommandFailed(f"{self.name} was stopped", None)
                data = os.read(pipe, CHUNK_BYTES)
                if not data:
                    poller.unregister(pipe)
                    open_pipes.remove(pipe)
                elif pipe == stdout:
                    yield data
                    if len(data) < CHUNK_BYTES and not exited:
                        time.sleep(_GATHER_SECONDS)
                else:
                    stderr = (stderr + data)[-_KEPT_STDERR_BYTES:]
        self.stderr = stderr.decode(errors="replace")

    def end(self) -> None:
        """Kill the command's whole process group, and collect it."""
        process, self._process = self._process, None
        if process is None:
            return
        _kill_group(process.pid)
        # A process stuck in the kernel (a dead NFS server) must not hold us too.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
        for pipe in (process.stdout, process.stderr):
            assert pipe
            pipe.close()


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _has_exited(pid: int) -> bool:
    # Not collected yet: while the zombie stands, its number cannot name another process group.
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
