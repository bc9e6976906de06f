"""What `doctor` asks of Slurm."""

import re
from collections.abc import Mapping
from pathlib import Path

from glue_provider.backends.shared.installation import Folder, Installation, client_version, read_settings
from glue_provider.backends.slurm.commands import argv
from glue_provider.backends.slurm.settings import read_conf
from glue_provider.common.errors import SchedulerError
from glue_provider.runner import Runner


def inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    version = client_version(runner, "scontrol", "--version")
    try:
        settings = runner.start(*argv.CONF, optional=True).parse(read_conf).fields
    except SchedulerError:  # a full state directory is one reason for that
        settings = read_settings(Path(environment.get("SLURM_CONF", "/etc/slurm/slurm.conf")))
    settings = {name.lower(): value for name, value in settings.items()}
    state, spool = (re.sub("%[nh]", "*", settings.get(name, "")) for name in ("statesavelocation", "slurmdspooldir"))
    return Installation(
        version,
        (
            Folder(state, scripts=("hash.*/job.*/script", "hash.*/job.*/environment")),
            Folder(spool, scripts=("job*/slurm_script",), runs_scripts=True),
        ),
        hides_jobs="jobs" in settings.get("privatedata", "").lower().split(","),
    )
