"""glue-provider installed as a site would install it, where any user can run it."""

import subprocess
from pathlib import Path

from tests.support.command import ROOT


def checked(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
    return done.stdout


def source_copy(folder):
    """A repository with the files as they are now, committed or not."""
    source = Path(folder) / "source"
    source.mkdir()
    parts = ("glue_provider", "schema", "etc", "setup.cfg", "pyproject.toml", "README.md", "Makefile", ".gitignore")
    checked("cp", "-r", *(ROOT / part for part in parts), source)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Copy"]):
        checked("git", *command, cwd=source)
    return source


def install(python, requirement, folder):
    """The path of the command, in a new virtual environment."""
    checked(python, "-m", "venv", Path(folder) / "venv")
    checked(Path(folder) / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement)
    return Path(folder) / "venv/bin/glue-provider"
