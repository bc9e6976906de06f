"""Finding the state when state_dir has changed, or when a mistake hides what the configuration says.

Each good run leaves a signpost to its state_dir in a directory that the next run knows without the configuration:
the one that the wrapper names, or else the default one.
"""

import contextlib
import os
from pathlib import Path

from glue_provider.common.files import OpenDirectory

# A wrapper exports these: the state_dir when it was installed, and those of the wrappers that it replaced.
STATE_DIR_HINT = "GLUE_PROVIDER_LAST_STATE_DIR"
EARLIER_STATE_DIRS = "GLUE_PROVIDER_EARLIER_STATE_DIRS"

_LONGEST_PATH = 4096


class StateDirs:
    def __init__(self, default: Path, source: str) -> None:
        """`source` stands for the configuration file, as in StateKey."""
        self._default = default
        self._home = Path(os.environ.get(STATE_DIR_HINT, default))
        earlier = filter(None, os.environ.get(EARLIER_STATE_DIRS, "").split(os.pathsep))
        self._known = {self._home, default, *map(Path, earlier)}
        self._signpost = f"state-{source}.dir"

    def all(self) -> set[Path]:
        """Those in which a state of this configuration file can be."""
        return self._known.union(*map(self._named_in, self._known))

    def point_to(self, folder: Path) -> None:
        if folder == self._home:
            return
        # The admin can have removed the wrapper's directory after the move. The default one is not ours to make.
        places = {self._home: None if self._home == self._default else 0o700, self._default: None}
        for place, create_mode in places.items():
            with contextlib.suppress(OSError), OpenDirectory(place, create_mode) as directory:
                if self._named_in(place) != [folder]:
                    directory.write(self._signpost, os.fsencode(folder), 0o600, temporary=f".{self._signpost}")
                return

    def _named_in(self, folder: Path) -> list[Path]:
        with contextlib.suppress(OSError), OpenDirectory(folder) as directory, directory.open(self._signpost) as file:
            if os.fstat(file.fileno()).st_uid == os.geteuid():
                return [Path(os.fsdecode(file.read(_LONGEST_PATH)))]
        return []
