"""A private BDII: Debian's slapd configuration and the real bdii-update, as an unprivileged user."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.command import ROOT
from tests.support.services import free_port, is_alive, listens, missing, need, start, stop, wait_for
from tests.support.slapd import served_entries

USER, GROUP = "nobody", "nogroup"
_SHIPPED = Path("/usr/share/bdii")


class Bdii:
    def __init__(self):
        need("bdii-update", "slapd")
        if os.geteuid() != 0:
            missing("root's power to run BDII as another user")
        self.folder = Path(tempfile.mkdtemp(prefix="bdii-"))
        self.gip = self.folder / "gip"
        self.conf = self.folder / "bdii.conf"
        self.slapd_conf = self.folder / "slapd.conf"
        self.port = free_port()
        self.url = f"ldap://127.0.0.1:{self.port}"
        self.path = f"{self.folder}/bin:/usr/sbin:/usr/bin:/bin"
        self._slapd = self._daemon = None

    def __enter__(self):
        folder = self.folder
        for name in ("gip/ldif", "gip/provider", "gip/plugin", "bin", "run/db", "db/grid", "db/glue", "db/stats"):
            (folder / name).mkdir(parents=True)
        shutil.copy(_SHIPPED / "default.ldif", self.gip / "ldif")
        stock = (_SHIPPED / "bdii-slapd.conf").read_text()
        self.slapd_conf.write_text(stock.replace("/var/lib/bdii", str(folder)).replace("/run/bdii", f"{folder}/run"))
        settings = {
            **{f"BDII_{kind.upper()}_DIR": self.gip / kind for kind in ("ldif", "provider", "plugin")},
            "BDII_LOG_FILE": folder / "log",
            "BDII_PID_FILE": folder / "pid",
            "BDII_LOG_LEVEL": "INFO",  # tells when an update is over
            "BDII_PORT": self.port,
            "BDII_HOSTNAME": "127.0.0.1",
            "BDII_BREATHE_TIME": 1,
            "BDII_READ_TIMEOUT": 300,
            "BDII_ARCHIVE_SIZE": 0,
            "BDII_DELETE_DELAY": 0,
            "BDII_USER": USER,
            "BDII_VAR_DIR": folder,
            "BDII_RUN_DIR": folder / "run",
            "SLAPD_CONF": self.slapd_conf,
        }
        self.conf.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        for tool in ("ldapadd", "ldapmodify", "ldapdelete", "ldapsearch"):
            self._script(folder / "bin" / tool, (ROOT / "etc" / "ldap-host-port.sh").read_text())
        for path in (folder, *folder.rglob("*")):
            shutil.chown(path, USER, GROUP)
        folder.chmod(0o755)
        return self

    def __exit__(self, *_):
        self.freeze()
        if self._slapd:
            stop(self._slapd)
        shutil.rmtree(self.folder, ignore_errors=True)

    def provide(self, ldif, kind="provider"):
        """Have a provider, or a plugin, print this from now on."""
        (self.folder / "next").write_text(ldif)
        (self.folder / "next").replace(self.folder / f"{kind}.ldif")
        if not (self.gip / kind / "fixed").exists():
            self._script(self.gip / kind / "fixed", f"#!/bin/sh\ncat {self.folder}/{kind}.ldif\n")

    def start(self):
        command = ["slapd", "-d", "0", "-f", self.slapd_conf, "-h", self.url]
        self._slapd = start(command, self.folder / "slapd.log", user=USER, group=GROUP)
        wait_for(lambda: listens(self.port), "BDII's slapd")
        self._start_daemon()
        pid = self.folder / "pid"
        self._daemon = int(wait_for(lambda: pid.exists() and pid.read_text().strip(), "bdii-update"))

    def freeze(self):
        """End the updates; the server goes on answering with what it has."""
        daemon, self._daemon = self._daemon, None
        if daemon:
            with contextlib.suppress(ProcessLookupError):
                os.kill(daemon, signal.SIGKILL)
            wait_for(lambda: not is_alive(daemon), "bdii-update to end")

    def wait_until(self, condition, what):
        """The entries as a whole update left them, once `condition` holds for them."""

        def look():
            with self.paused():
                entries = served_entries(self.url)
            with contextlib.suppress(KeyError):
                return condition(entries) and entries

        return wait_for(look, what)

    @contextlib.contextmanager
    def paused(self):
        """Between two updates. During one, the providers run and the entries change one by one."""
        wait_for(self._stop_if_asleep, "the end of BDII's update")
        try:
            yield
        finally:
            os.kill(self._daemon, signal.SIGCONT)

    def _stop_if_asleep(self):
        os.kill(self._daemon, signal.SIGSTOP)
        last_line = (self.folder / "log").read_text().rstrip().rpartition("\n")[2]
        if "Sleeping for" in last_line:
            return True
        os.kill(self._daemon, signal.SIGCONT)
        return False

    def _start_daemon(self):
        subprocess.run(
            ["bdii-update", "-c", self.conf, "-d"],
            env={"PATH": self.path},
            cwd="/",
            user=USER,
            group=GROUP,
            extra_groups=[],
            # The daemon closes every possible descriptor.
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=60,
            check=True,
        )

    @staticmethod
    def _script(path, text):
        path.write_text(text)
        path.chmod(0o755)
