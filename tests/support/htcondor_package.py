"""HTCondor's programs for the tests. `python -m tests.support.htcondor_package` fetches them.

Debian 12 has no HTCondor package. So Debian 13's is unpacked, not installed, and runs on its own C library.
"""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

# Every user must be able to read it, since jobs are submitted as several of them.
HOME = Path(os.environ.get("HTCONDOR_HOME", "/opt/glue-provider-test-htcondor"))
BIN = HOME / "bin"

# Of the 113 packages that apt would fetch, these are enough for a pool that authenticates by file system.
_PACKAGES = (
    "condor", "libc6", "libgcc-s1", "libgomp1", "libpcre2-8-0", "libssl3t64", "libstdc++6", "libuuid1", "libzstd1",
    "zlib1g",
)  # fmt: skip
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def unpack():
    """Does nothing if it was done before."""
    HOME.mkdir(exist_ok=True)
    HOME.chmod(0o755)
    with open(HOME / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test processes can come here at the same time
        if (HOME / "ready").exists():
            return
        with tempfile.TemporaryDirectory() as folder:
            for package in _download(Path(folder)):
                _run("dpkg-deb", "--extract", package, HOME / "root")
        _write_launchers(HOME / "root")
        (HOME / "ready").touch()


def _download(folder):
    """From the mirror that apt already uses. The system's own package lists are not touched."""
    for name in ("lists/partial", "parts"):
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {_mirror()} trixie main\n")
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "parts",
        "State::Lists": "lists",
        "State::Status": "status",
        "Cache": ".",
    }
    options = [f"-oDir::{key}={folder / name}" for key, name in places.items()]
    _run("apt-get", *options, "update")
    _run("apt-get", *options, "download", *_PACKAGES, cwd=folder)
    return sorted(folder.glob("*.deb"))


def _mirror():
    query = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not _run(*query).split():  # a fresh machine has no package lists yet
        _run("apt-get", "update")
    return _run(*query).split()[0]


def command(program):
    """A program of HTCondor's libexec directory has no launcher."""
    if (BIN / program).exists():
        return [BIN / program]
    return [*_loader(HOME / "root"), HOME / "root/usr/libexec/condor" / program]


def _loader(root):
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))
    return [str(loader), "--library-path", f"{loader.parent}:{root}/usr/lib"]


def _write_launchers(root):
    loader = " ".join(_loader(root))
    BIN.mkdir(exist_ok=True)
    BIN.chmod(0o755)
    for program in root.glob("usr/*bin/condor_*"):
        launcher = BIN / program.name
        launcher.write_text(f'#!/bin/sh\nexec {loader} --argv0 "$0" {program} "$@"\n')
        launcher.chmod(0o755)


def _run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
    return done.stdout


def can_unpack():
    return os.geteuid() == 0 and shutil.which("apt-get") is not None


if __name__ == "__main__":
    unpack()
