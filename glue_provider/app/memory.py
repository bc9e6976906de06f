"""Which stored state belongs to a configuration."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

from glue_provider import backends
from glue_provider.app.state_dirs import StateDirs
from glue_provider.common.files import open_regular
from glue_provider.config import Config
from glue_provider.config.loader import MAX_BYTES
from glue_provider.site.state import State, StateFile, StateKey, digest, latest_of_source

# These went into the name of a format 1 file, in this order.
_FORMAT_1_VARIABLES = (
    *("SLURM_CONF", "SLURM_CONF_SERVER"),
    *("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", "PBS_EXEC", "PBS_HOME"),
    *("LSF_ENVDIR", "LSF_BINDIR", "LSF_LIBDIR", "LSF_SERVERDIR"),
)
_WORD = re.compile(r"""[^\s:=,{}"']+""")  # state_dir /var/lib/x
_VALUE = re.compile(r""":[ \t"']*([^\n"'#:]+)""")  # state_dir: "/var/lib/my state"


def state_key(config: Config, is_replay: bool) -> StateKey:
    """A replay never shares a state with the live cluster."""
    batch = config.batch
    # These variables can point one configuration at different clusters.
    variables = backends.inherited(name for backend in backends.BACKENDS.values() for name in backend.inherited)
    cluster = digest("replay") if is_replay else digest(batch.cluster, batch.bin_dir, {**variables, **batch.env})
    is_plugin = bool(config.queues.static)
    return StateKey(_source(config.path, is_replay), cluster, digest(config.ce.host, is_plugin))


def state_file(folder: Path, config: Config, is_replay: bool) -> StateFile:
    places = ["replay"] if is_replay else [os.environ[name] for name in _FORMAT_1_VARIABLES if os.environ.get(name)]
    return StateFile(folder, state_key(config, is_replay), repr([config.fingerprint, config.ce.host, *places]))


def last_good_state(path: Optional[Path], default_folder: Path, is_replay: bool) -> Optional[State]:
    """Of a configuration file that now has a mistake."""
    source = _source(path, is_replay)
    folders = StateDirs(default_folder, source).all()
    if path:
        folders.update(_named_folders(path))
    return latest_of_source(folders, source)


def _source(path: Optional[Path], is_replay: bool) -> str:
    return digest(os.path.abspath(path) if path else None, is_replay)


def _named_folders(path: Path) -> Iterator[Path]:
    """We need the file's state_dir, but cannot parse it. So any directory that it mentions may be the one."""
    text = ""
    with contextlib.suppress(OSError), open_regular(path) as file:
        text = os.fsdecode(file.read(MAX_BYTES)).replace("\0", "")
    for word in {*_WORD.findall(text), *map(str.strip, _VALUE.findall(text))}:
        folder = path.parent / (os.path.expanduser(word) if word.startswith("~/") else word)
        if os.path.isdir(folder):
            yield folder
