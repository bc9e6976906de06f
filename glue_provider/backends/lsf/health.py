"""What `doctor` asks of LSF. Its commands print their own version only, so there is none to compare."""

from collections.abc import Mapping
from pathlib import Path

from glue_provider.backends.shared.installation import Folder, Installation, read_settings
from glue_provider.runner import Runner


def inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    settings = read_settings(Path(environment.get("LSF_ENVDIR", "/etc"), "lsf.conf"))
    # volclava and OpenLava leave the cluster's name out of the path.
    scripts = ("*/logdir/info/*", "*/logdir/info/*/*", "logdir/info/*")
    return Installation(
        None, (Folder(settings.get("LSB_SHAREDIR", ""), scripts), Folder(settings.get("LSF_LOGDIR", "")))
    )
