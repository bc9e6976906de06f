"""Finding and converting the states of earlier releases. The next good run writes the present format.

The JSON of each old format is that of the present one without the later fields, so those get their defaults.
Format 2 has no usual jobs, and is found under the present name. Format 1 has a name of its own.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Optional

from glue_provider.config import Config
from glue_provider.state.contents import StoredState
from glue_provider.state.state_file import read_state

# These went into the file's name, in this order.
_VARIABLES = (
    *("SLURM_CONF", "SLURM_CONF_SERVER"),
    *("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", "PBS_EXEC", "PBS_HOME"),
    *("LSF_ENVDIR", "LSF_BINDIR", "LSF_LIBDIR", "LSF_SERVERDIR"),
)


def read_format_1(folder: Path, config: Config, is_replay: bool, publisher: str) -> Optional[StoredState]:
    state = read_state(folder / _file_name(config, is_replay))
    # The file's name depends on the gateway's host, so a file that we find is of this publisher.
    return replace(state, publisher=publisher) if state else None


def _file_name(config: Config, is_replay: bool) -> str:
    places = ["replay"] if is_replay else [os.environ[name] for name in _VARIABLES if os.environ.get(name)]
    identity = f"{[config.fingerprint, config.ce.host, *places]!r} {os.geteuid()}"
    return f"state-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
