"""A throw-away Debian system: a minimal root directory, with its own mounts and processes."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.installed import checked
from tests.support.services import missing, need

_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive", "LANG": "C.UTF-8"}
_START = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && echo ready && exec cat'


class DebianRoot:
    """It has only apt and the essential packages, so a dependency that we forgot is really missing."""

    def __init__(self, folder, release="bookworm"):
        need("mmdebstrap", "unshare", "nsenter")
        if os.geteuid() != 0:
            missing("root's power to install packages")
        self.folder = Path(folder)
        self._release = release

    def __enter__(self):
        options = ["--variant=apt", "--skip=cleanup/apt/lists", "--dpkgopt=force-unsafe-io"]
        checked("mmdebstrap", *options, self._release, self.folder, *_apt_sources(self._release))
        self.write("/etc/hosts", f"127.0.0.1 ce.example.org {socket.gethostname()} localhost\n")
        # No package may start its service, which would listen on the machine's ports.
        self.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n").chmod(0o755)
        # When the first process ends, the kernel ends all the others and drops the mounts.
        self._namespaces = subprocess.Popen(
            ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", _START, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._namespaces.stdout.readline() == b"ready\n"
        return self

    def __exit__(self, *_):
        self._namespaces.communicate()
        shutil.rmtree(self.folder)

    def path(self, name):
        return self.folder / str(name).lstrip("/")

    def write(self, name, text):
        self.path(name).write_text(text)
        return self.path(name)

    def shell(self, script):
        """The output of a script that must succeed."""
        namespaces = f"/proc/{self._namespaces.pid}/ns"
        enter = [shutil.which("nsenter"), f"--mount={namespaces}/mnt", f"--pid={namespaces}/pid_for_children"]
        return checked(*enter, "chroot", self.folder, "sh", "-ec", script, env=_ENVIRONMENT, stdin=subprocess.DEVNULL)


def _apt_sources(release):
    """The Debian mirrors that this machine uses."""
    query = ("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main", "Origin: Debian")
    if not checked(*query):  # a fresh machine has no package lists yet
        checked("apt-get", "update")
    return sorted(set(checked(*query).replace(" bookworm", f" {release}").splitlines()))
