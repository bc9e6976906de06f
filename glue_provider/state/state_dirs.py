"""Finding the state when state_dir has changed, or when a mistake hides what the configuration says.

Each good run leaves a signpost to its state_dir in a directory that the next run knows without the configuration:
the one that the wrapper names, or else the default one.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from glue_provider.common.files import open_regular
from glue_provider.config.files import MAX_BYTES, files_of
from glue_provider.state.files import read_own_file, write_own_file

# A wrapper exports these: the state_dir when it was installed, and those of the wrappers that it replaced.
STATE_DIR_HINT = "GLUE_PROVIDER_LAST_STATE_DIR"
EARLIER_STATE_DIRS = "GLUE_PROVIDER_EARLIER_STATE_DIRS"

_WORD = re.compile(r"""[^\s:=,{}"']+""")  # state_dir /var/lib/x
_VALUE = re.compile(r""":[ \t"']*([^\n"'#:]+)""")  # state_dir: "/var/lib/my state"


class StateDirs:
    def __init__(self, default: Path, config_file: str) -> None:
        """`config_file` is as in StateKey."""
        self._default = default
        self._home = Path(os.environ.get(STATE_DIR_HINT, default))
        earlier = filter(None, os.environ.get(EARLIER_STATE_DIRS, "").split(os.pathsep))
        self._known = {self._home, default, *map(Path, earlier)}
        self._signpost = f"state-{config_file}.dir"

    def all(self) -> set[Path]:
        """Those in which a state of this configuration file can be."""
        return self._known.union(*map(self._named_in, self._known))

    def point_to(self, folder: Path) -> None:
        if folder == self._home:
            return
        for place in (self._home, self._default):
            with contextlib.suppress(OSError):
                if self._named_in(place) != [folder]:
                    # The admin can have removed the wrapper's directory. The default one is not ours to make.
                    write_own_file(place / self._signpost, os.fsencode(folder), create_folder=place != self._default)
                return

    def _named_in(self, folder: Path) -> list[Path]:
        name = read_own_file(folder / self._signpost)
        return [Path(os.fsdecode(name))] if name and b"\0" not in name else []


def folders_mentioned_in(config_path: Path) -> Iterator[Path]:
    """We need its state_dir, but cannot parse it. So any directory that one of its files mentions may be the one."""
    source = b""
    for path in files_of(config_path):
        with contextlib.suppress(OSError), open_regular(path) as file:
            source += file.read(max(MAX_BYTES - len(source), 0)) + b"\n"
    text = os.fsdecode(source).replace("\0", "")
    for word in {*_WORD.findall(text), *map(str.strip, _VALUE.findall(text))}:
        folder = config_path.parent / (os.path.expanduser(word) if word.startswith("~/") else word)
        if os.path.isdir(folder):
            yield folder
