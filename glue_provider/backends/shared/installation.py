"""How a scheduler is set up on this machine, as far as that can be told while it is down."""

import re
from pathlib import Path
from typing import NamedTuple, Optional

from glue_provider.common.errors import SchedulerError
from glue_provider.common.files import read_regular
from glue_provider.common.notices import Notice
from glue_provider.runner import Runner

_LARGEST_SETTINGS_FILE = 16 << 20  # bytes


class Folder(NamedTuple):
    pattern: str  # an absolute path, which can hold `*`; it need not exist here
    scripts: tuple[str, ...] = ()  # patterns for the job scripts below it
    runs_scripts: bool = False


class Installation(NamedTuple):
    client_version: Optional[str]
    folders: tuple[Folder, ...]
    hides_jobs: bool = False  # from ordinary users
    notices: tuple[Notice, ...] = ()  # what the configuration should say, since the scheduler does not


def client_version(runner: Runner, *argv: str) -> Optional[str]:
    output = runner.start(*argv, optional=True)
    try:
        match = re.search(r"\d+(\.\d+)+", output.text(ragged=True) + output.stderr)
    except SchedulerError:
        return None
    return match[0] if match else None


def read_settings(path: Path) -> dict[str, str]:
    """From a file of NAME=value lines; nothing if it cannot be read."""
    try:
        text = read_regular(path, _LARGEST_SETTINGS_FILE).decode(errors="replace")
    except OSError:
        return {}
    return dict(re.findall(r"""^\s*(\w+)\s*=\s*["']?([^#\s"']+)""", text, re.MULTILINE))
