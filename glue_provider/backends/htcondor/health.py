"""What `doctor` asks of HTCondor."""

from collections.abc import Mapping

from glue_provider.backends.htcondor import parameters
from glue_provider.backends.shared.installation import Folder, Installation, client_version
from glue_provider.common.errors import SchedulerError
from glue_provider.runner import Runner

_COMMAND = ("condor_config_val", "-expand", "-dump", "^(SPOOL|EXECUTE)$")


def inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    version = client_version(runner, "condor_version")
    try:  # this reads the files of this machine, so it works while the daemons are down
        config = runner.start(*_COMMAND, optional=True).parse(parameters.read_dump)
    except SchedulerError:
        return Installation(version, ())
    folders = (Folder(config.get("SPOOL", "")), Folder(config.get("EXECUTE", ""), runs_scripts=True))
    return Installation(version, tuple(folder for folder in folders if folder.pattern))
