"""Opening a recording. One in an older format is converted here, so that no backend knows of older commands.

It can lack commands and columns that we now ask for. What it lacks is unknown.
"""

from pathlib import Path

from glue_provider.backends import BACKENDS
from glue_provider.backends.old_recordings import htcondor, lsf, pbs, slurm
from glue_provider.runner.replay import FORMAT, Replay

_CONVERSIONS = {"slurm": slurm.convert, "pbs": pbs.convert, "lsf": lsf.convert, "htcondor": htcondor.convert}


def open_recording(folder: Path) -> Replay:
    """Raises UsageError."""
    replay = Replay(folder)
    for name, convert in _CONVERSIONS.items():
        if replay.format < FORMAT and replay.scheduler in BACKENDS[name].products:
            convert(replay)
    return replay
