"""A slapd of our own: anyone may read it, and only this Unix user may write, over a private socket."""

import contextlib
import ctypes
import fcntl
import os
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from glue_provider.common.errors import DirectoryError
from glue_provider.directory.changes import Tree
from glue_provider.glue.catalogue import GLUE, LOAD_MIN, ROOTS, catalogue
from glue_provider.ldif.url import LdapUrl
from glue_provider.ldif.writer import format_entries

_PREFIX = "glue-provider-gris-"
_PROGRAM_FOLDERS = ("/usr/sbin", "/usr/local/sbin", "/usr/local/libexec", "/usr/libexec")
_MODULE_FOLDERS = ("lib/ldap", "lib64/openldap", "lib/openldap", "libexec/openldap")
_DATABASE_BYTES = 4 << 30  # address space only; 50,000 hosts take under a twentieth
_INDEXED = (
    "objectClass", "GlueCEUniqueID", "GlueCEAccessControlBaseRule", "GlueCEStateStatus", "GlueVOViewLocalID",
    "GlueClusterUniqueID", "GlueSubClusterUniqueID", "GlueHostUniqueID", "GlueHostName", "GlueChunkKey",
    "GlueForeignKey", "GLUE2ServiceID", "GLUE2EndpointID", "GLUE2ShareID", "GLUE2ResourceID", "GLUE2PolicyRule",
    "GLUE2MappingPolicyShareForeignKey",
)  # fmt: skip
_LONGEST_SOCKET_FOLDER = 60  # a socket's whole path has about 100 bytes
_START_SECONDS = 30
_PORT_ATTEMPTS = 4  # the slapd of a killed run can take a moment to go
_IDLE_SECONDS = 30
_OPEN_FILES = 16384  # one for each connection; slapd reserves memory for all of them at its start
_PR_SET_PDEATHSIG = 1


class Vanished(DirectoryError):
    """Something has removed our files, and would remove new ones too."""


class Slapd:
    """Its files last as long as the `with` block."""

    def __init__(self, listen: LdapUrl, suffixes: Sequence[str], log: Callable[[str], None]) -> None:
        program = shutil.which("slapd", path=os.pathsep.join([os.environ.get("PATH", ""), *_PROGRAM_FOLDERS]))
        if program is None:
            raise DirectoryError("found no slapd; install the package slapd (Debian) or openldap-servers (EL)")
        self._program = program
        self._listen = listen
        self._suffixes = suffixes
        self._log = log
        self._stopping = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._has_exited = threading.Event()
        self._prctl = ctypes.CDLL(None).prctl

    def __enter__(self) -> "Slapd":
        _check_port(self._listen)
        parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < _LONGEST_SOCKET_FOLDER else "/tmp"
        _remove_abandoned(Path(parent))
        try:
            self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            self._lock = os.open(self._folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            try:
                self._write_configuration()
            except OSError:
                self.__exit__()
                raise
        except OSError as error:
            raise DirectoryError(
                f"cannot create slapd's files in {parent}: {error.strerror}; set TMPDIR to another directory"
            ) from error
        self.private_url = LdapUrl("ldapi", str(self._folder / "ldapi"), None)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._supervisor.is_alive():
            self._supervisor.join()
        shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._lock)

    def start(self, entries: Tree) -> None:
        """Filled before it listens, so that no reader finds it half empty."""
        for suffix in self._suffixes:
            top = catalogue().canonical_dn(suffix)
            ldif = format_entries(entry for dn, entry in entries.items() if dn.is_within(top))
            command = [self._program, "-T", "add", "-q", "-f", "slapd.conf", "-b", suffix]
            done = subprocess.run(command, input=ldif.encode(), cwd=self._folder, capture_output=True, check=False)
            if done.returncode:
                raise DirectoryError(f"slapd could not load {suffix}: {_last_words(done.stderr)}")
        self._supervisor.start()
        end = time.monotonic() + _START_SECONDS
        while not self._answers():
            if self._has_exited.wait(0.02) or time.monotonic() > end:
                raise DirectoryError(f"slapd did not start on {self._listen.server}: {self._said()}")

    def check(self) -> None:
        """Raises DirectoryError if it can no longer be started again."""
        if not (self._folder / "slapd.conf").exists():
            raise Vanished(
                f"slapd's directory {self._folder} was removed; "
                "set TMPDIR to a directory that is not cleaned automatically"
            )
        if not self._supervisor.is_alive():
            raise DirectoryError("slapd has ended, and could not be started again")

    def _answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self.private_url.host) == 0

    def _said(self) -> str:
        log = self._folder / "log"
        return _last_words(log.read_bytes()[-4096:] if log.exists() else b"")

    def _supervise(self) -> None:
        try:
            self._keep_running()
        except (OSError, subprocess.SubprocessError) as error:
            self._log(f"cannot start slapd: {error}")
            self._has_exited.set()

    def _keep_running(self) -> None:
        command = [self._program, "-d", "none", "-f", "slapd.conf", "-h"]
        command.append(f"{self._listen.server} {self.private_url.server}")
        pause = 0.0
        while not self._stopping.wait(pause) and self._folder.exists():
            started = time.monotonic()
            with (self._folder / "log").open("wb") as log:
                process = subprocess.Popen(
                    command,
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=self._prepare_child,
                )
            while process.poll() is None:
                if self._stopping.wait(0.1):
                    _stop(process)
                    return
            self._has_exited.set()
            died_at_once = time.monotonic() - started < 10
            pause = min(2 * pause + 0.2, 30) if died_at_once else 0.2
            if not self._stopping.wait(0.1) and self._folder.exists():
                self._log(f"slapd ended with status {process.returncode} ({self._said()}); starting it again")

    def _prepare_child(self) -> None:
        self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # the kernel ends it when this thread ends, even by kill -9
        # Under systemd's usual soft limit of 1024, that many idle connections would shut all readers out.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))

    def _write_configuration(self) -> None:
        (self._folder / "glue.schema").write_text(catalogue().ldap_schema(ROOTS, GLUE, LOAD_MIN))
        lines = ["include glue.schema"]
        # Some builds have the database as a module.
        modules = (Path(self._program).resolve().parents[1] / folder for folder in _MODULE_FOLDERS)
        module_path = next((folder for folder in modules if (folder / "back_mdb.la").exists()), None)
        if module_path:
            lines += [f'modulepath "{module_path}"', "moduleload back_mdb"]
        lines += [
            "loglevel 0",
            "allow bind_v2",
            "sizelimit unlimited",
            f"idletimeout {_IDLE_SECONDS}",
            "writetimeout 120",
            "access to * by * read",
        ]
        for number, suffix in enumerate(self._suffixes):
            (self._folder / f"db{number}").mkdir()
            quoted = suffix.replace("\\", "\\\\").replace('"', '\\"')
            lines += [
                "database mdb",
                f'suffix "{quoted}"',
                f"directory db{number}",
                f"maxsize {_DATABASE_BYTES}",
                "dbnosync",
                f'rootdn "gidNumber={os.getegid()}+uidNumber={os.geteuid()},cn=peercred,cn=external,cn=auth"',
                f"index {','.join(_INDEXED)} eq",
            ]
        (self._folder / "slapd.conf").write_text("\n".join(lines) + "\n")


def _check_port(url: LdapUrl) -> None:
    """slapd's own complaint is hard to read."""
    for attempt in range(1, _PORT_ATTEMPTS + 1):
        try:
            family, _, _, _, address = socket.getaddrinfo(url.host, url.port, type=socket.SOCK_STREAM)[0]
            socket.create_server(address, family=family).close()
            return
        except OSError as error:
            if attempt == _PORT_ATTEMPTS:
                reason = (error.strerror or "").partition(" (while")[0]
                raise DirectoryError(
                    f"cannot listen on {url.server}: {reason}; give another address with --listen"
                ) from error
            time.sleep(0.2)


def _remove_abandoned(parent: Path) -> None:
    """A folder whose lock nobody holds is what kill -9 left."""
    for configuration in parent.glob(f"{_PREFIX}*/slapd.conf"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            lock = os.open(configuration.parent, os.O_RDONLY | os.O_NOFOLLOW)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(lock).st_uid == os.geteuid():
                shutil.rmtree(configuration.parent)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _last_words(output: bytes) -> str:
    return " ".join(output.decode(errors="replace").split())[-300:] or "no message"
