"""What `doctor` asks of HTCondor."""

from collections.abc import Mapping

from glue_provider.backends.htcondor.commands import queries
from glue_provider.backends.htcondor.settings.parameters import read_dump
from glue_provider.backends.shared.installation import Folder, Installation, client_version
from glue_provider.common.errors import SchedulerError
from glue_provider.runner import Runner


def inspect(runner: Runner, environment: Mapping[str, str]) -> Installation:
    version = client_version(runner, "condor_version")
    try:  # this reads the files of this machine, so it works while the daemons are down
        config = runner.start(*queries.LOCAL_FOLDERS, optional=True).parse(read_dump)
    except SchedulerError:
        return Installation(version, ())
    folders = (Folder(config.get("SPOOL", "")), Folder(config.get("EXECUTE", ""), runs_scripts=True))
    return Installation(version, tuple(folder for folder in folders if folder.pattern))
